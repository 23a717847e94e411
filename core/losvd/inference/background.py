"""The likelihood of the terms' light, with the stars and the continuum integrated out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import Floats, Ints
from losvd.data.sparse_rows import SparseRows
from losvd.kernels import kernel
from losvd.model.least_squares import inverse_root
from losvd.model.marginal import Key, Marginal
from losvd.model.priors import Nuisance

TERMS = Nuisance("terms", np.inf, systematic=False)


class Projected(NamedTuple):
    """n rows, whitened, and their (n, N) coordinates in the space that the background absorbs.

    Attributes:
        with_stars: (n, V) their products with the whitened columns of the velocities.
    """

    white: SparseRows
    absorbed: Floats
    with_stars: Floats


class Background:
    """The stars and the continuum as N linear coefficients, on the P pixels of all the segments.

    Attributes:
        residual: (P,) the data minus the stellar model; no term is subtracted.
        lines: (P,) the change in the model as the stars' lines are diluted away.
    """

    def __init__(
        self,
        marginal: Marginal,
        losvd: Floats,
        residual: Floats,
        units: Sequence[float] = (1.0,),
        lines: Floats | None = None,
        robust: bool = True,
    ) -> None:
        """The data in the `marginal`'s equations must be the stellar model for this (V,) LOSVD.

        `units` convert the `residual` to the flux unit of each segment.
        """
        self.residual, self.robust, self._marginal = residual, robust, marginal
        self.lines = np.zeros(len(residual)) if lines is None else lines
        taps = [one.taps * unit for one, unit in zip(marginal.equations, units, strict=False)]
        self._firsts = np.cumsum([0, *map(len, taps)]).tolist()
        self.taps = np.zeros((len(residual), max(one.shape[1] for one in taps)))
        for first, one in zip(self._firsts, taps, strict=False):
            self.taps[first : first + len(one), : one.shape[1]] = one
        count = len(marginal.scale)
        # How far the coefficients would move, towards their priors, even with no residual.
        pulled = (
            marginal.products[:count, count:] + (marginal.included / marginal.scale**2)[:, None]
        )
        self._absorbed_stars = marginal.root @ pulled
        self._offset = self._absorbed_stars @ losvd

    def project(self, rows: SparseRows) -> Projected:
        """Whiten the rows, and find what the background can absorb of them."""
        white, count = SparseRows(*_whiten_rows(*rows, self.taps)), len(self._marginal.scale)
        products = np.zeros((rows.size, len(self._marginal.products)))
        for first, (columns, places) in zip(
            self._firsts[:-1], self._marginal.whitened, strict=False
        ):
            _add_row_products(*white, first, columns, places, products)
        return Projected(white, products[:, :count] @ self._marginal.root.T, products[:, count:])

    def products(self, left: Projected, right: Projected) -> Floats:
        """Return the (n, m) products of two sets of rows, with the background projected out."""
        whole = _products_of_rows(*left.white, *right.white, len(self.residual))
        return whole - left.absorbed @ right.absorbed.T

    def powers(self, rows: Projected) -> Floats:
        """Return the (n,) diagonal of `products`."""
        squares = np.append(0, np.cumsum(rows.white.values**2))
        return np.diff(squares[rows.white.starts]) - np.sum(rows.absorbed**2, axis=1)

    def with_residual(self, rows: SparseRows, light: Floats) -> Projected:
        """Project the rows and, as one more, the residual that the terms' (P,) `light` leaves."""
        residual = SparseRows.of((self.residual - light)[None])
        projected = self.project(SparseRows.stacked([rows, residual]))
        projected.absorbed[-1] -= self._offset
        return projected

    def left_over(self, projected: Projected) -> Floats:
        """Return the (P,) whitened residual of `with_residual`, once the background is fitted."""
        marginal, (_, pixels, values) = self._marginal, projected.white.last(1)
        residual, change = np.zeros(len(self.residual)), np.zeros(len(marginal.products))
        residual[pixels] = values
        change[: len(marginal.scale)] = projected.absorbed[-1] @ marginal.root
        for first, (columns, places) in zip(self._firsts[:-1], marginal.whitened, strict=False):
            residual[first : first + len(columns)] -= columns @ change[places].astype(columns.dtype)
        return residual

    def form_given(self, projected: Projected) -> Floats:
        """Return the (V, V) form of chi-squared for `with_residual`, up to a constant."""
        absorbed = projected.absorbed[-1] + self._offset
        crossed = projected.with_stars[-1] - absorbed @ self._absorbed_stars
        return self._marginal.form - crossed - crossed[:, None]

    def marginal_with(self, projected: Projected, gradient: Floats, precision: Floats) -> Marginal:
        """Integrate out the n rows of `with_residual` too, as the further coefficients `TERMS`.

        Their prior has this (n,) gradient of the log density and (n, n) precision.
        """
        before, stars = self._marginal, self._absorbed_stars
        form, absorbed = self.form_given(projected), projected.absorbed.copy()
        absorbed[-1] += self._offset
        projected = projected._replace(absorbed=absorbed)
        among = self.products(projected, projected)
        crossed = projected.with_stars - absorbed @ stars
        # An upper bound on the prior's contribution is added, so that chi-squared stays positive.
        constant = among[-1, -1] + 4 * len(gradient)
        own_root = inverse_root(among[:-1, :-1] + precision)
        taken = own_root @ (crossed[:-1] - (among[:-1, -1] + gradient)[:, None])
        form += constant - taken.T @ taken
        steps, coupling = -own_root.T @ taken, absorbed @ before.root
        regression = before.regression + coupling[-1, :, None] - coupling[:-1].T @ steps
        count, size = len(before.scale), len(gradient)
        root = np.zeros((count + size, count + size))
        root[:count, :count], root[count:, count:] = before.root, own_root
        root[count:, :count] = -own_root @ coupling[:-1]
        return replace(
            before,
            form=form,
            regression=np.vstack([regression, steps]),
            root=root,
            scale=np.append(before.scale, np.diag(precision) ** -0.5),
            included=np.append(before.included, np.zeros(size)),
            places={**before.places, Key(TERMS): slice(count, count + size)},
        )


@kernel
def _whiten_rows(
    starts: Ints, pixels: Ints, values: Floats, taps: Floats
) -> tuple[Ints, Ints, Floats]:
    """Return `SparseRows` filtered as `noise.whiten` would, with one entry for each pixel."""
    size, lags = taps.shape
    new_starts, work = np.zeros(len(starts), np.int64), np.zeros(size)
    room = min(len(values) * lags, size * (len(starts) - 1))
    new_pixels, new_values, count = np.empty(room, np.int64), np.empty(room), 0
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            pixel = pixels[entry]
            for lag in range(min(lags, size - pixel)):
                work[pixel + lag] += taps[pixel + lag, lag] * values[entry]
        for entry in range(starts[row], starts[row + 1]):
            for pixel in range(pixels[entry], min(pixels[entry] + lags, size)):
                if work[pixel] != 0:
                    new_pixels[count], new_values[count], work[pixel] = pixel, work[pixel], 0
                    count += 1
        new_starts[row + 1] = count
    return new_starts, new_pixels[:count], new_values[:count]


@kernel
def _add_row_products(
    starts: Ints,
    pixels: Ints,
    values: Floats,
    first: int,
    columns: Floats,
    places: Ints,
    products: Floats,
) -> None:
    """Add each row's products with the `columns`, which begin at the pixel `first`, at `places`."""
    total = np.empty(len(places))
    for row in range(len(starts) - 1):
        total[:] = 0
        for entry in range(starts[row], starts[row + 1]):
            if 0 <= pixels[entry] - first < len(columns):
                value, at_pixel = values[entry], columns[pixels[entry] - first]
                for column in range(len(total)):
                    total[column] += value * at_pixel[column]
        for column in range(len(total)):
            products[row, places[column]] += total[column]


@kernel
def _products_of_rows(
    starts: Ints,
    pixels: Ints,
    values: Floats,
    other_starts: Ints,
    other_pixels: Ints,
    other_values: Floats,
    size: int,
) -> Floats:
    """Return the products of two sets of `SparseRows`, by sorting the second by pixel."""
    firsts = np.zeros(size + 2, np.int64)
    for pixel in other_pixels:
        firsts[pixel + 2] += 1
    for pixel in range(size):
        firsts[pixel + 2] += firsts[pixel + 1]
    owners, by_pixel = np.empty(len(other_values), np.uint32), np.empty(len(other_values))
    for other in range(len(other_starts) - 1):
        for entry in range(other_starts[other], other_starts[other + 1]):
            place = firsts[other_pixels[entry] + 1]
            owners[place], by_pixel[place] = other, other_values[entry]
            firsts[other_pixels[entry] + 1] += 1
    products = np.zeros((len(starts) - 1, len(other_starts) - 1))
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            for place in range(firsts[pixels[entry]], firsts[pixels[entry] + 1]):
                products[row, owners[place]] += values[entry] * by_pixel[place]
    return products
