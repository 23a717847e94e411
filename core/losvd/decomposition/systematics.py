"""Template mismatch and errors of calibration, which are much the same in every bin.

A fit allows for them in each bin, as if they were that bin's alone. Pooling would then average
them away, and a false second component would be the cheapest way to explain them. So each of their
coefficients is a part that all bins share, plus a smaller one that is the bin's own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Floats, Ints
from losvd.model.broadening import broaden
from losvd.model.terms import Equations, Marginal, Term

# Of a term's prior in the fit. Their squares sum to 1, so a lone spectrum keeps that prior.
_OWN, _COMMON = 0.6, 0.8
# Libraries differ in the wings of the lines that tell populations apart, such as Balmer's.
_WING_WIDTHS = (130.0, 300.0)  # km/s
_WING_SCALE = 0.15  # of the library's scatter in a component


class Systematics(NamedTuple):
    """The m shared coefficients u, in units of their priors. With each bin's y, they add

        u' precision u - 2 u' sum(cross y)

    to chi-squared.

    Attributes:
        cross: (B, m, N + 1).
        precision: (m, m), summed over the bins.
        term: (m,) the number of each coefficient's term.
    """

    cross: Floats
    precision: Floats
    term: Ints


def wings_of_components(convolved: Floats, rest: Floats, multiplier: Floats) -> Term:
    """Return the term that lets each of the library's (P, K) components have wings of its own.

    Without it, an error in those wings looks like a hot component of another population.
    """
    pixel = np.gradient(SPEED_OF_LIGHT * np.log(rest))
    convolved = np.ascontiguousarray(convolved)
    wings = [broaden(convolved, width / pixel, 1) - convolved for width in _WING_WIDTHS]
    return Term("mismatch of components", multiplier[:, None] * np.hstack(wings), _WING_SCALE)


def own_part(equations: Equations, shared: tuple[str, ...]) -> Equations:
    """Narrow the priors of the terms whose names begin with `shared`, to the bin's own part."""
    terms = [
        term._replace(scale=_OWN * term.scale) if term.name.startswith(shared) else term
        for term in equations.terms
    ]
    return equations._replace(terms=terms)


def systematics_of_bin(
    marginal: Marginal, shared: tuple[str, ...], to_weights: Floats
) -> tuple[dict[str, int], dict[str, Floats]]:
    """Return the size of each shared term, and arrays for a `SystematicsBuilder`.

    They say how chi-squared changes as the means of those terms' priors leave zero.
    """
    rows = marginal.named(shared)
    scale = marginal.scale[rows]
    root = marginal.root[:, rows] / scale**2
    sizes = {
        name: place.stop - place.start
        for name, place in marginal.places.items()
        if name.startswith(shared)
    }
    return sizes, {
        "cross": (marginal.regression[rows] @ to_weights / scale[:, None] ** 2).astype(np.float32),
        "precision": np.diag(scale**-2.0) - root.T @ root,
        "scale": scale,
    }


class SystematicsBuilder:
    """Joins the bins' systematics one by one, though a bin may lack some terms or coefficients."""

    def __init__(self, sizes: Sequence[dict[str, int]], length: int) -> None:
        """Make room for each bin's `sizes`, and for vectors y of this `length`."""
        most: dict[str, int] = {}
        for name, size in (item for one in sizes for item in one.items()):
            most[name] = max(most.get(name, 0), size)
        starts = dict(zip(most, np.cumsum([0, *most.values()]), strict=False))
        self._rows = [
            [starts[name] + row for name, size in one.items() for row in range(size)]
            for one in sizes
        ]
        self._term = np.repeat(np.arange(len(most)), np.array([*most.values()], int))
        count = len(self._term)
        self._cross = np.zeros((len(sizes), count, length), np.float32)
        self._precision = np.zeros((count, count))
        self._scales = np.full((len(sizes), count), np.nan)

    def add(self, place: int, arrays: dict[str, Floats]) -> None:
        rows = self._rows[place]
        self._cross[place, rows], self._scales[place, rows] = arrays["cross"], arrays["scale"]
        self._precision[np.ix_(rows, rows)] += arrays["precision"]

    def joined(self) -> Systematics:
        """Return the systematics of all the bins. Call it once."""
        scale = _COMMON / _OWN * np.nanmedian(self._scales, axis=0)
        self._cross *= scale[:, None]
        return Systematics(self._cross, self._precision * np.outer(scale, scale), self._term)
