"""Everything in a spectrum but the LOSVD, as linear coefficients that integrate out.

With the (P, V) `misfit` of each velocity alone and the coefficients' columns A, all divided by the
noise,

    chi2 = |misfit B + A c|^2 + |c / scale|^2.

Integrating over the coefficients c leaves a quadratic form in the LOSVD B.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from losvd.base.arrays import Bools, Floats, Ints
from losvd.model.least_squares import add_products, inverse_root, put_columns
from losvd.model.noise import unwhiten, whiten
from losvd.model.priors import Nuisance

_PROBES = 8


class Block(NamedTuple):
    """The n columns of one `Nuisance` in one segment: `shapes` times `factor`.

    Attributes:
        shapes, factor: (P, n) and (P,); the change in the model for a unit of each coefficient.
        included: (n,) the coefficients' values in the model that the columns are changes to.
        local: whether each column is zero at most pixels, which saves time.
    """

    nuisance: Nuisance
    shapes: Floats
    factor: Floats
    included: Floats | None = None
    local: bool = False


class Key(NamedTuple):
    """Names a set of coefficients; `segment` is None if all segments share them."""

    nuisance: Nuisance
    segment: int | None = None

    @classmethod
    def of(cls, nuisance: Nuisance, segment: int) -> "Key":
        return cls(nuisance, segment if nuisance.per_segment else None)


class Equations(NamedTuple):
    """One segment's part of the problem.

    Attributes:
        stars: (P, V) the model if all the light were at each velocity.
        flux: (P,).
        blocks: what may be added to the model.
        taps: (P, lags) of the filter that whitens the noise; see `noise.whiten`.
    """

    stars: Floats
    flux: Floats
    blocks: Sequence[Block]
    taps: Floats


class Whitened(NamedTuple):
    """A segment's (P, n + V) whitened columns, and their places among the N + V of the problem."""

    columns: Floats
    places: Ints


@dataclass(frozen=True)
class Marginal:
    """The result of marginalising over N coefficients, for V velocities.

    Attributes:
        form: (V, V); chi-squared is B' form B.
        regression: (N, V); the coefficients' posterior mean is regression @ B.
        root: (N, N); their posterior covariance, given B, is root' root.
        scale: (N,) the standard deviations of their priors.
        included: (N,) their values in the model about which the equations are linear.
        places: each set's slice of the coefficients.
        equations, whitened: each segment's equations, and their whitened columns.
        products: (N + V, N + V) the normal matrix of those columns, without the priors.
    """

    form: Floats
    regression: Floats
    root: Floats
    scale: Floats
    included: Floats
    places: Mapping[Key, slice]
    equations: Sequence[Equations]
    whitened: Sequence[Whitened]
    products: Floats

    @cached_property
    def measured(self) -> Floats:
        """(N,) the share of each coefficient's prior variance that the data remove, given B."""
        return 1 - np.einsum("ij,ij->j", self.root, self.root) / self.scale**2

    @property
    def systematic(self) -> Bools:
        """(N,), true for the coefficients whose errors are shared by bins of similar stars."""
        chosen = np.zeros(len(self.scale), bool)
        for key, place in self.places.items():
            chosen[place] = key.nuisance.systematic
        return chosen

    def place(self, nuisance: Nuisance, segment: int = 0) -> slice:
        """Return where a set lies among the coefficients."""
        return self.places[Key.of(nuisance, segment)]

    def coefficients(self, nuisance: Nuisance, losvd: Floats, segment: int = 0) -> Floats:
        """Return the (..., n) posterior mean of a set of coefficients, given (..., V) LOSVDs."""
        return losvd @ self.regression[self.place(nuisance, segment)].T

    def covariance(self, chosen: slice | Ints) -> Floats:
        """Return the posterior covariance of the `chosen` coefficients, given the LOSVD."""
        part = self.root[:, chosen]
        return part.T @ part

    def model(self, segment: int, losvd: Floats) -> Floats:
        """Return the (P,) best model that a segment's equations give for a (V,) LOSVD."""
        stars, _, blocks, _ = self.equations[segment]
        change = self.regression @ losvd - self.included
        total = stars @ losvd
        for block in blocks:
            own = change[self.place(block.nuisance, segment)].astype(block.shapes.dtype)
            total += block.factor * (block.shapes @ own)
        return total

    @cached_property
    def _draws(self) -> Floats:
        return self.root.T @ _signs(len(self.root), _PROBES) / np.sqrt(_PROBES)

    def model_noise(self, segment: int) -> Floats:
        """Return (P, n) columns D; at the pixels in use, D D' estimates the model's covariance."""
        columns, places = self.whitened[segment]
        own = len(places) - len(self.form)
        total = columns[:, :own] @ self._draws[places[:own]].astype(columns.dtype)
        unwhiten(self.equations[segment].taps, total)
        return total


@lru_cache(maxsize=16)
def _signs(rows: int, columns: int) -> Floats:
    return np.random.default_rng(0).integers(2, size=(rows, columns)) * 2.0 - 1


def integrate_out(
    segments: Sequence[Equations],
    scales: Mapping[Key, float | Floats] | None = None,
    precision: DTypeLike = np.float64,
) -> Marginal:
    """Integrate over the coefficients of all the segments' blocks.

    Args:
        scales: the widths of the priors, where they differ from those in `Priors`.
        precision: the columns' type. Single precision is enough if `flux` is near the stars' model.
    """
    places: dict[Key, slice] = {}
    count, found = 0, []
    for number, segment in enumerate(segments):
        for block in segment.blocks:
            if (key := Key.of(block.nuisance, number)) not in places:
                places[key] = slice(count, count := count + block.shapes.shape[1])
                found.append(block)
    scale, included = np.empty(count), np.zeros(count)
    for (key, place), block in zip(places.items(), found, strict=True):
        scale[place] = (scales or {}).get(key, key.nuisance.scale)
        if block.included is not None:
            included[place] = block.included

    index = np.arange(count + segments[0].stars.shape[1])
    products, whitened = np.zeros((len(index), len(index))), []
    for number, (stars, flux, blocks, taps) in enumerate(segments):
        blocks = sorted(blocks, key=lambda block: not block.local)
        own = [index[places[Key.of(block.nuisance, number)]] for block in blocks]
        own_places, first = np.concatenate([*own, index[count:]]), 0
        columns = np.empty((len(flux), len(own_places)), precision)
        for block in blocks:
            first = put_columns(block.shapes, block.factor, first, columns)
        # The LOSVD sums to 1, so the data can be subtracted from every velocity's column.
        np.subtract(stars, flux[:, None], out=columns[:, first:], casting="same_kind")
        local = sum(block.shapes.shape[1] for block in blocks if block.local)
        whiten(taps, columns)
        add_products(columns, local, own_places, products)
        whitened.append(Whitened(columns, own_places))

    root = inverse_root(products[:count, :count], scale, np.finfo(precision).eps)
    # The columns are changes to the `included` values, which the priors pull back to zero.
    pulled = included / scale**2
    absorbed = root @ (products[:count, count:] + pulled[:, None])
    form = products[count:, count:] + pulled @ included - absorbed.T @ absorbed
    regression = included[:, None] - root.T @ absorbed
    return Marginal(form, regression, root, scale, included, places, segments, whitened, products)
