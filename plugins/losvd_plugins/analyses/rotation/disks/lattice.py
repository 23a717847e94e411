"""A squared-exponential process as a sum of Gaussian basis functions ("bumps") on a lattice.

Positions are (2, N), in units of the correlation length. Bumps exp(-d^2) with independent
normal heights have the covariance exp(-d^2 / 2), to within about 2 exp(-pi^2 / 2 step^2). Bumps
factorise along the two axes, so sums over points are products of small matrices.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from losvd import Floats, Ints
from losvd.kernels import kernel, leaf_kernel

_MARGIN = 2.2
"""Correlation lengths beyond the points; farther bumps hold under 1e-5 of the variance."""
_TAIL = 3.3
"""Correlation lengths from its node at which a bump is cut off, at 2e-5 of its height."""
_BLOCK = 512
"""Points handled at a time, so that their bumps stay in the processor's cache."""
_NEGLIGIBLE_EXPONENT = -80.0
"""Exponents are held above this, since underflow is slow."""


@dataclass(frozen=True)
class Lattice:
    """Nodes at whole multiples of `step`.

    Attributes:
        rows, columns: the multiples along the first and the second axis.
    """

    step: float
    rows: Ints
    columns: Ints

    @classmethod
    def around(cls, points: Floats, step: float) -> "Lattice":
        """Return the lattice whose bumps reach the points."""
        first = np.ceil((points.min(axis=1) - _MARGIN) / step).astype(int)
        last = np.floor((points.max(axis=1) + _MARGIN) / step).astype(int)
        return cls(step, np.arange(first[0], last[0] + 1), np.arange(first[1], last[1] + 1))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def evaluate(self, heights: Floats, points: Floats) -> Floats:
        """Return (N,) the sum of bumps with (rows, columns) heights."""
        return _evaluate(heights, self._in_steps(points), self.step)

    def project(self, values: Floats, points: Floats) -> Floats:
        """Return (rows, columns) the sum of (N,) values times each bump."""
        return _project(values, self._in_steps(points), self.step, self.shape)

    def _in_steps(self, points: Floats) -> Floats:
        return np.ascontiguousarray(points / self.step - [self.rows[:1], self.columns[:1]])

    def normal_equations(
        self, weights: Floats, values: Floats, points: Floats, reach: int
    ) -> tuple[Floats, Floats]:
        """Return B'WB and B'W values, for the (N, M) bumps B and the (N,) weights W.

        Args:
            values: (C, N).
            reach: bumps more than this many rows apart are taken not to overlap.

        Returns:
            (M, band) whose row m holds the elements m, m + 1, ... of column m; and (C, M).
        """
        rows, columns = self.shape
        # The product of two bumps is a narrower one midway between them, times a constant.
        # So every element follows from sums on a lattice of half the step.
        midway = np.zeros((2 * rows - 1 + reach, 2 * columns - 1))
        projected = np.zeros((len(values), rows, columns))
        for at, down, across in self._bumps(points):
            midway[: 2 * rows - 1] += self._midway(down) * weights[at] @ self._midway(across).T
            for total, row in zip(projected, values[:, at] * weights[at], strict=True):
                total += down * row @ across.T

        apart = np.arange(reach + 1)
        exists = np.arange(rows)[:, None] + apart < rows
        sums = sliding_window_view(midway, reach + 1, axis=0)[::2].transpose(0, 2, 1)
        sums = sums * (exists * self._overlap(apart))[:, :, None]
        width = (reach + 1) * columns
        band = np.zeros((rows, columns, width))
        for column in range(columns):
            overlap = self._overlap(np.arange(columns) - column)
            elements = (sums[:, :, column : column + columns] * overlap).reshape(rows, width)
            band[:, column, : width - column] = elements[:, column:]
        return band.reshape(-1, width), projected.reshape(len(values), -1)

    def _bumps(self, points: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield blocks of points, with their (rows, n) and (columns, n) factors of the bumps."""
        log_height = np.log(2 * self.step**2 / np.pi) / 4
        for first in range(0, points.shape[1], _BLOCK):
            at = slice(first, first + _BLOCK)
            factors = []
            for nodes, coordinate in zip((self.rows, self.columns), points[:, at], strict=True):
                exponent = log_height - (self.step * nodes[:, None] - coordinate) ** 2
                factors.append(np.exp(np.maximum(exponent, _NEGLIGIBLE_EXPONENT, out=exponent)))
            yield at, factors[0], factors[1]

    def _overlap(self, nodes_apart: Ints) -> Floats:
        return np.exp(np.maximum(-0.5 * (self.step * nodes_apart) ** 2, _NEGLIGIBLE_EXPONENT))

    def _midway(self, factors: Floats) -> Floats:
        narrow = np.empty((2 * len(factors) - 1, factors.shape[1]))
        np.square(factors, out=narrow[::2])
        np.multiply(factors[:-1], factors[1:] * np.exp(0.5 * self.step**2), out=narrow[1::2])
        return narrow


@leaf_kernel
def _nearby_bumps(place: float, step: float, nodes: int, factors: Floats) -> tuple[int, int]:
    """Fill `factors` along one axis for the nodes near a `place`; return the first and a count."""
    first = max(int(np.ceil(place - _TAIL / step)), 0)
    count = min(int(place + _TAIL / step) + 1, nodes) - first
    # The ratio of neighbouring values changes by a constant factor.
    value = np.sqrt(step * np.sqrt(2 / np.pi)) * np.exp(-((step * (first - place)) ** 2))
    ratio, change = np.exp(-(step**2) * (2 * (first - place) + 1)), np.exp(-2 * step**2)
    for node in range(count):
        factors[node] = value
        value *= ratio
        ratio *= change
    return first, count


@kernel
def _evaluate(heights: Floats, places: Floats, step: float) -> Floats:
    rows, columns = heights.shape
    down, across, total = np.empty(rows), np.empty(columns), np.zeros(places.shape[1])
    for n in range(len(total)):
        top, tall = _nearby_bumps(places[0, n], step, rows, down)
        left, wide = _nearby_bumps(places[1, n], step, columns, across)
        for i in range(tall):
            along = 0.0
            for j in range(wide):
                along += heights[top + i, left + j] * across[j]
            total[n] += down[i] * along
    return total


@kernel
def _project(values: Floats, places: Floats, step: float, shape: tuple[int, int]) -> Floats:
    down, across, total = np.empty(shape[0]), np.empty(shape[1]), np.zeros(shape)
    for n in range(len(values)):
        top, tall = _nearby_bumps(places[0, n], step, shape[0], down)
        left, wide = _nearby_bumps(places[1, n], step, shape[1], across)
        for i in range(tall):
            for j in range(wide):
                total[top + i, left + j] += values[n] * down[i] * across[j]
    return total


@dataclass(frozen=True)
class RandomField:
    """One draw of the process, of unit prior variance, over the whole plane.

    Attributes:
        heights: of the bumps of `lattice`, which covers the data.
        elsewhere: prior heights that tile the rest of the plane. Being drawn beforehand, they
            make the field the same whichever points are asked for.
    """

    lattice: Lattice
    heights: Floats
    elsewhere: Floats

    @classmethod
    def extend(cls, lattice: Lattice, heights: Floats, rng: np.random.Generator) -> "RandomField":
        """Continue the heights beyond their lattice with draws from the prior."""
        side = 2 * max(lattice.shape)
        return cls(lattice, heights, rng.standard_normal((side, side)))

    def __call__(self, points: Floats) -> Floats:
        """Return the (N,) values at (2, N) points."""
        own, wanted = self.lattice, Lattice.around(points, self.lattice.step)
        side = len(self.elsewhere)
        heights = self.elsewhere[wanted.rows % side][:, wanted.columns % side]
        rows, columns = wanted.rows - own.rows[0], wanted.columns - own.columns[0]
        inner_rows = (rows >= 0) & (rows < own.shape[0])
        inner_columns = (columns >= 0) & (columns < own.shape[1])
        known = self.heights[rows[inner_rows]][:, columns[inner_columns]]
        heights[np.ix_(inner_rows, inner_columns)] = known
        return wanted.evaluate(heights, points)
