"""Gaussians tabulated by centre and width, so that a move of the mixture costs a few look-ups.

Chi-squared has only a few dozen directions that the data constrain. Each tabulated Gaussian is
stored by its coordinates along them, and the mixture's coordinates are their weighted sum.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from losvd import Floats, Likelihood
from losvd.kernels import leaf_kernel

# Each Gaussian is widened by this many grid steps, so that none can fall between two points.
WIDTH_FLOOR = 0.4
LANES = 32  # rows are padded to a multiple of this length, so that loops over them vectorise
# The coordinate that is linear in chi-squared is scaled down by this factor. Otherwise, in single
# precision, its square would swamp those of the others.
LINEAR_UNIT = 1 / 64
# A component is two Gaussians, each this share of its width from its centre. Its top is then a
# little flat, so that sums of them have negative h4 as often as positive.
HALF_GAP = 0.7
_CENTRES_PER_STEP = 3
_LEAST_LOG_WIDTH = -2.0
_LOG_WIDTH_STEP = 0.125
# A weaker direction changes chi-squared by less than this across the whole simplex.
_WEAKEST = 0.1
# Unsigned indices spare each look-up the test for negative ones.
_ONE = np.uint32(1)


class Tables(NamedTuple):
    """Each is (centres, widths, n), in single precision; n is a multiple of `LANES`.

    Attributes:
        curves: the Gaussians on the grid, without the light that falls beyond it.
        coordinates: each Gaussian's total light, then its linear term in chi-squared, and then
            the projections whose squares sum to the quadratic term.
    """

    curves: Floats
    coordinates: Floats


@lru_cache(maxsize=1)
def tabulate(likelihood: Likelihood) -> Tables:
    """Return the tables, which all the chains of one likelihood share."""
    rough, size = likelihood.rough_losvd, len(likelihood.velocity)
    # Rows of `away` @ light are the light's departure from the rough LOSVD, scaled to match it.
    away = np.eye(size) - rough[:, None]
    strength, directions = np.linalg.eigh(away.T @ likelihood.form @ away)
    strong = strength > _WEAKEST
    rows = [np.ones(size), 2 * LINEAR_UNIT * rough @ likelihood.form @ away]
    projection = np.column_stack([*rows, directions[:, strong] * np.sqrt(strength[strong])])
    curves = _curves(size)
    padding = [(0, curves.shape[2] - size), (0, -projection.shape[1] % LANES)]
    coordinates = curves.reshape(-1, curves.shape[2]) @ np.pad(projection, padding).astype("f4")
    return Tables(curves, coordinates.reshape(*curves.shape[:2], -1))


@lru_cache(maxsize=4)
def _curves(size: int) -> Floats:
    widths = np.exp(np.arange(_LEAST_LOG_WIDTH, np.log(size), _LOG_WIDTH_STEP))
    half_gap = HALF_GAP * widths[:, None]
    # Interpolating between centres supplies part of the floor.
    floor = WIDTH_FLOOR**2 - 1 / (6 * _CENTRES_PER_STEP**2)
    sigma = np.sqrt(widths**2 * (1 - HALF_GAP**2) + floor)[:, None]
    curves = np.zeros((size, _CENTRES_PER_STEP, len(widths), size + -size % LANES), "f4")
    for phase in range(_CENTRES_PER_STEP):
        offset = np.arange(1 - size, size) - phase / _CENTRES_PER_STEP
        square = (np.array([offset - half_gap, offset + half_gap]) / sigma) ** 2
        halves = np.where(square < 40, np.exp(-0.5 * np.minimum(square, 40)) / sigma, 0)
        component = halves.sum(axis=0, dtype="f4")
        curves[::-1, phase, :, :size] = sliding_window_view(component, size, axis=1).swapaxes(0, 1)
    return curves.reshape(size * _CENTRES_PER_STEP, len(widths), -1)


@leaf_kernel
def _cell(
    table: Floats, centre: float, log_width: float
) -> tuple[np.uint32, np.uint32, np.float32, np.float32]:
    """Return a Gaussian's cell of the table, and its place within it. Centres stay on the grid."""
    along = min(max(centre * _CENTRES_PER_STEP, 0.0), len(table) - _CENTRES_PER_STEP)
    across = min(max((log_width - _LEAST_LOG_WIDTH) / _LOG_WIDTH_STEP, 0.0), table.shape[1] - 1.001)
    i, j = np.uint32(along), np.uint32(across)
    return i, j, np.float32(along - i), np.float32(across - j)


@leaf_kernel
def add_from(table: Floats, weight: float, centre: float, log_width: float, row: Floats) -> None:
    """Add `weight` times the table's interpolated row to `row`."""
    i, j, further, wider = _cell(table, centre, log_width)
    near, far = np.float32(weight) * (np.float32(1) - further), np.float32(weight) * further
    narrower, beyond, broader = np.float32(1) - wider, i + _ONE, j + _ONE
    for k in range(len(row)):
        row[k] += narrower * (near * table[i, j, k] + far * table[beyond, j, k]) + wider * (
            near * table[i, broader, k] + far * table[beyond, broader, k]
        )


@leaf_kernel
def slopes_along(
    table: Floats, centre: float, log_width: float, direction: Floats
) -> tuple[float, float, float]:
    """Return an interpolated row's product with `direction`, and its two derivatives."""
    i, j, further, wider = _cell(table, centre, log_width)
    beyond, broader = i + _ONE, j + _ONE
    here = along = across = opposite = np.float32(0)
    for k in range(len(direction)):
        here += direction[k] * table[i, j, k]
        along += direction[k] * table[beyond, j, k]
        across += direction[k] * table[i, broader, k]
        opposite += direction[k] * table[beyond, broader, k]
    narrow, wide = here + further * (along - here), across + further * (opposite - across)
    by_centre = along - here + wider * (opposite - across - along + here)
    on_grid = 0 < centre * _CENTRES_PER_STEP < len(table) - _CENTRES_PER_STEP
    by_width = (wide - narrow) / _LOG_WIDTH_STEP if log_width > _LEAST_LOG_WIDTH else 0.0
    value = np.float64(narrow + wider * (wide - narrow))
    return value, np.float64(by_centre * _CENTRES_PER_STEP * on_grid), np.float64(by_width)


@leaf_kernel
def chi2_at(total: Floats, change: Floats) -> float:
    """Return chi-squared at the coordinates `total` + `change`, up to a constant."""
    squares = np.float32(0)
    for k in range(len(total)):
        squares += (total[k] + change[k]) ** 2
    light, linear = total[0] + change[0], (total[1] + change[1]) / LINEAR_UNIT
    return (linear + (squares - light**2 - (linear * LINEAR_UNIT) ** 2) / light) / light


@leaf_kernel
def chi2_gradient(total: Floats, gradient: Floats) -> None:
    """Fill `gradient` with the derivatives of chi-squared at the coordinates `total`."""
    squares, per_light = np.float32(0), np.float32(1) / total[0]
    factor = np.float32(2) * per_light * per_light
    for k in range(len(total)):
        squares += total[k] * total[k]
        gradient[k] = factor * total[k]
    squares -= total[0] * total[0] + total[1] * total[1]
    gradient[0] = -(total[1] / LINEAR_UNIT + 2 * squares * per_light) * per_light**2
    gradient[1] = per_light / LINEAR_UNIT
