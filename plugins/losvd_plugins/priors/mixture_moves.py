"""The mixture's prior density, and the proposals that explore it.

A mixture of C Gaussians is a (C + 3, 5) array, in steps of the grid from its first velocity. Row c
holds Gaussian c. The last three rows hold the hyperparameters: the centre and width about which
they scatter, the spread of their centres, and the spread of their log widths. Weights are
independent gamma variables, which makes their shares Dirichlet. Densities are with respect to log
weights, centres and log widths. Each proposal edits a mixture in place and returns its log Hastings
ratio.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from losvd import Floats
from losvd.kernels import leaf_kernel

COLUMNS = 5
WEIGHT, LOG_WEIGHT, CENTRE, WIDTH, LOG_WIDTH = range(COLUMNS)
SHARED_ROWS = 3
TYPICAL, CENTRE_SPREAD, WIDTH_SPREAD = range(-SHARED_ROWS, 0)
STUDENT_FREEDOM = 7


class Constants(NamedTuple):
    """The prior's constants; see `Mixture`. The last two are in steps of the grid."""

    concentration: float
    log_offset_scale: float
    offset_scatter: float
    narrow_scale: float
    broad_scale: float
    width_scatter: float
    typical_log_width: float
    last_velocity: float


@leaf_kernel
def moments(mixture: Floats) -> tuple[float, float, float]:
    """Return the total weight, the mean and the variance."""
    total = first = second = 0.0
    for c in range(len(mixture) - SHARED_ROWS):
        weight, centre = mixture[c, WEIGHT], mixture[c, CENTRE]
        total += weight
        first += weight * centre
        second += weight * (centre**2 + mixture[c, WIDTH] ** 2)
    return total, first / total, second / total - (first / total) ** 2


@leaf_kernel
def log_prior(mixture: Floats, constants: Constants) -> float:
    """Return the log prior density, up to a constant."""
    count = len(mixture) - SHARED_ROWS
    location, log_width = mixture[TYPICAL, CENTRE], mixture[TYPICAL, LOG_WIDTH]
    if not 0 < location < constants.last_velocity:
        return -np.inf
    log_offset, log_unevenness = mixture[CENTRE_SPREAD, LOG_WIDTH], mixture[WIDTH_SPREAD, LOG_WIDTH]
    offset_precision = 1 / (STUDENT_FREEDOM * mixture[CENTRE_SPREAD, WIDTH] ** 2)
    above, below = 1 / constants.broad_scale, 1 / constants.narrow_scale
    # A product, so that one logarithm serves all the Gaussians.
    student, weights, widths = 1.0, 0.0, 0.0
    for c in range(count):
        weights += constants.concentration * mixture[c, LOG_WEIGHT] - mixture[c, WEIGHT]
        student *= 1 + (mixture[c, CENTRE] - location) ** 2 * offset_precision
        excess = mixture[c, LOG_WIDTH] - log_width
        widths += (excess * (above if excess > 0 else below)) ** 2
    shared = (
        (log_width - constants.typical_log_width) ** 2
        + ((log_offset - log_width - constants.log_offset_scale) / constants.offset_scatter) ** 2
        + (log_unevenness / constants.width_scatter) ** 2
    )
    return (
        weights
        - ((STUDENT_FREEDOM + 1) / 2 * np.log(student) + count * log_offset)
        - (0.5 * widths / mixture[WIDTH_SPREAD, WIDTH] ** 2 + count * log_unevenness)
        - 0.5 * shared
    )


@leaf_kernel
def _scale_width(mixture: Floats, row: int, log_factor: float) -> None:
    mixture[row, LOG_WIDTH] += log_factor
    mixture[row, WIDTH] = np.exp(mixture[row, LOG_WIDTH])


@leaf_kernel
def _jump(rng: Generator) -> float:
    """Draw a symmetric step of order 1, which is often much smaller and at most 3."""
    uniform = 2 * rng.random() - 1
    return uniform * (0.9 + 2.1 * uniform**4)


@leaf_kernel
def redraw_one(mixture: Floats, c: int, constants: Constants, rng: Generator) -> float:
    """Draw Gaussian c's centre and width afresh, which lets a faint one go anywhere."""
    location, log_width = mixture[TYPICAL, CENTRE], mixture[TYPICAL, LOG_WIDTH]
    # A Cauchy proposal finds a distant satellite more often than a draw from the prior would.
    spread = mixture[CENTRE_SPREAD, WIDTH]
    unevenness = constants.broad_scale * mixture[WIDTH_SPREAD, WIDTH]
    old_offset = (mixture[c, CENTRE] - location) / spread
    old_width = (mixture[c, LOG_WIDTH] - log_width) / unevenness
    offset, width = rng.standard_normal() / rng.standard_normal(), rng.standard_normal()
    mixture[c, CENTRE] = location + spread * offset
    _scale_width(mixture, c, unevenness * (width - old_width))
    return np.log((1 + offset**2) / (1 + old_offset**2)) + 0.5 * (width**2 - old_width**2)


@leaf_kernel
def _move_all(mixture: Floats, old_mean: float, new_mean: float, log_stretch: float) -> float:
    """Stretch the Gaussians and their hyperparameters about the mean; return the log Jacobian."""
    stretch = np.exp(log_stretch)
    for row in range(len(mixture) - 1):
        mixture[row, LOG_WIDTH] += log_stretch
        mixture[row, WIDTH] *= stretch
        mixture[row, CENTRE] = new_mean + stretch * (mixture[row, CENTRE] - old_mean)
    # The centres and their location are stretched about the mean, which fixes one direction.
    return (len(mixture) - SHARED_ROWS) * log_stretch


@leaf_kernel
def change_spreads(mixture: Floats, precision: float, rng: Generator) -> float:
    """Scale the scatter of the centres and of the log widths, keeping the mean and the variance.

    The hyperparameter changes along with the scatter, since the two are strongly correlated.
    `precision` is the smallest fractional change in the LOSVD that the data can detect.
    """
    count, (_, mean, variance) = len(mixture) - SHARED_ROWS, moments(mixture)
    size = min(10 * precision, 0.5)
    apart, uneven = size * _jump(rng), size * _jump(rng)
    _scale_width(mixture, CENTRE_SPREAD, apart)
    _scale_width(mixture, WIDTH_SPREAD, uneven)
    further, wider = np.expm1(apart), np.expm1(uneven)
    for c in range(count):
        mixture[c, CENTRE] += further * (mixture[c, CENTRE] - mixture[TYPICAL, CENTRE])
        _scale_width(mixture, c, wider * (mixture[c, LOG_WIDTH] - mixture[TYPICAL, LOG_WIDTH]))
    _, new_mean, new_variance = moments(mixture)
    restored = _move_all(mixture, new_mean, mean, 0.5 * np.log(variance / new_variance))
    return count * (apart + uneven) + restored


@leaf_kernel
def nudge_shared(mixture: Floats, row: int, constants: Constants, rng: Generator) -> float:
    """Change one row of hyperparameters, which leaves the LOSVD as it is."""
    size = 1.6 / np.sqrt(len(mixture) - SHARED_ROWS)
    if row == TYPICAL:
        mixture[row, CENTRE] += size * _jump(rng) * mixture[CENTRE_SPREAD, WIDTH]
        size *= constants.narrow_scale * mixture[WIDTH_SPREAD, WIDTH]
    _scale_width(mixture, row, 0.7 * size * _jump(rng))
    return 0.0
