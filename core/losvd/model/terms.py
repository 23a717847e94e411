"""Everything in a spectrum but the LOSVD, as linear terms that integrate out.

With the (P, V) `misfit` of each velocity alone and the terms' columns N, all divided by the noise,

    chi2 = |misfit B + N c|^2 + |c / scale|^2.

Integrating over the coefficients c leaves a quadratic form in the LOSVD B.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import Bools, Floats, Ints
from losvd.model.least_squares import add_products, inverse_root


class Term(NamedTuple):
    """Columns whose n coefficients have independent normal priors about zero.

    Attributes:
        name: terms of one name, in different segments of a spectrum, share their coefficients.
        columns: (P, n) the change in the model for a unit change in each coefficient.
        scale: the priors' standard deviation, a number or (n,); infinite for a flat prior.
        included: (n,) the coefficients' values in the model that the columns are changes to.
        local: whether each column is zero at most pixels, which saves time.
    """

    name: str
    columns: Floats
    scale: float | Floats = np.inf
    included: Floats | None = None
    local: bool = False


class Equations(NamedTuple):
    """One segment's part of the problem.

    Attributes:
        stars: (P, V) the model if all the light were at each velocity.
        flux: (P,).
        terms: what may be added to the model.
        whiten: turns the noise in (P, n) values into independent unit normals, in place.
    """

    stars: Floats
    flux: Floats
    terms: Sequence[Term]
    whiten: Callable[[Floats], Floats]


class _Stacked(NamedTuple):
    white: Floats  # (P, n) the whitened columns of all of a segment's terms
    places: Ints  # (n,) their places among all the coefficients
    stars: Floats  # (P, V), less what the terms include


@dataclass(frozen=True)
class Marginal:
    """The outcome of integrating out N coefficients, for V velocities.

    Attributes:
        form: (V, V); chi-squared is B' form B.
        regression: (N, V); the coefficients' posterior mean is regression @ B.
        root: (N, N); their posterior covariance, given B, is root' root.
        scale: (N,) of their priors.
        places: of each term among the coefficients.
        equations: what was integrated, by segment.
    """

    form: Floats
    regression: Floats
    root: Floats
    scale: Floats
    places: dict[str, slice]
    equations: Sequence[Equations]
    _stacked: list[_Stacked]

    @cached_property
    def measured(self) -> Floats:
        """(N,) the share of each coefficient's prior variance that the data remove, given B."""
        return 1 - np.einsum("ij,ij->j", self.root, self.root) / self.scale**2

    def coefficients(self, name: str, losvd: Floats) -> Floats:
        """Return the (..., n) posterior mean of a term's coefficients, given (..., V) LOSVDs."""
        return losvd @ self.regression[self.places[name]].T

    def covariance(self, name: str) -> Floats:
        """Return the (n, n) posterior covariance of a term's coefficients, given the LOSVD."""
        part = self.root[:, self.places[name]]
        return part.T @ part

    def model(self, segment: int, losvd: Floats) -> Floats:
        """Return a segment's (P,) best model for a (V,) LOSVD."""
        return self._stacked[segment].stars @ losvd + self.part(segment, "", losvd)

    def part(self, segment: int, prefix: str, losvd: Floats) -> Floats:
        """Return the (P,) part of a segment's best model from the terms whose names so begin."""
        coefficients, total = self.regression @ losvd, np.zeros(len(self.equations[segment].flux))
        for term in self.equations[segment].terms:
            if term.name.startswith(prefix):
                total += term.columns @ coefficients[self.places[term.name]]
        return total

    def named(self, prefix: str | tuple[str, ...]) -> Bools:
        """Return (N,), true for the coefficients of the terms whose names so begin."""
        chosen = np.zeros(len(self.scale), bool)
        for name, place in self.places.items():
            chosen[place] = name.startswith(prefix)
        return chosen

    def unexplained(
        self, extra: Sequence[Floats], residuals: Sequence[Floats]
    ) -> tuple[Floats, Floats]:
        """Return the (n,) products of further columns with the residuals, and with themselves.

        Both leave out what the terms can absorb. Columns are (P, n) and residuals (P,), by segment.
        """
        overlap, power = np.zeros((2, extra[0].shape[1]))
        products = np.zeros((len(self.scale), len(power)))
        for number, (more, residual) in enumerate(zip(extra, residuals, strict=True)):
            one, whiten = self._stacked[number], self.equations[number].whiten
            white = whiten(more.copy())
            reached = white.any(axis=1)
            white = white[reached]
            overlap += whiten(residual[:, None].copy())[reached, 0] @ white
            power += np.einsum("pi,pi->i", white, white)
            products[one.places] += one.white[reached].T @ white
        absorbed = np.sum((self.root @ products) ** 2, axis=0)
        return overlap, np.maximum(power - absorbed, 1e-12 * power + 1e-300)

    def fitted_directions(self, segment: int) -> Floats:
        """Return (P, N) columns D, with D D' the covariance of a segment's whitened model."""
        one = self._stacked[segment]
        return np.matmul(one.white, self.root[:, one.places].T, dtype=np.float32)


def included(terms: Sequence[Term]) -> Floats | float:
    """Return the (P,) part of the model that these terms' present coefficients make."""
    return sum((term.columns @ term.included for term in terms if term.included is not None), 0.0)


def integrate_out(segments: Sequence[Equations]) -> Marginal:
    """Integrate over the coefficients of all the segments' terms."""
    places: dict[str, slice] = {}
    scales, count = [np.empty(0)], 0
    for term in (term for segment in segments for term in segment.terms):
        if term.name not in places:
            places[term.name] = slice(count, count := count + term.columns.shape[1])
            scales.append(np.full(term.columns.shape[1], term.scale))
    scale, index = np.concatenate(scales), np.arange(count + segments[0].stars.shape[1])

    products, stacked = np.zeros((len(index), len(index))), []
    for stars, flux, terms, whiten in segments:
        terms = sorted(terms, key=lambda term: not term.local)
        stars = stars - np.reshape(included(terms), (-1, 1))
        # The LOSVD sums to 1, so the data can be taken from every velocity's column.
        white = whiten(np.hstack([*(term.columns for term in terms), stars - flux[:, None]]))
        own = np.concatenate([index[places[term.name]] for term in terms])
        local = sum(term.columns.shape[1] for term in terms if term.local)
        add_products(white, local, np.append(own, index[count:]), products)
        stacked.append(_Stacked(white[:, : len(own)], own, stars))

    root = inverse_root(products[:count, :count], scale)
    absorbed = root @ products[:count, count:]
    form = products[count:, count:] - absorbed.T @ absorbed
    return Marginal(form, -root.T @ absorbed, root, scale, places, segments, stacked)
