"""What the residuals of a rough fit tell about the noise: outliers, and correlation."""

import numpy as np
from scipy import linalg

from losvd.base.arrays import Bools, Floats
from losvd.base.robust import robust_deviation
from losvd.kernels import kernel

_OUTLIER_SIGMAS = 4.5
_WING_SIGMAS = 1.5
# Running means of these lengths find cosmic rays, sky residuals and gas lines in turn.
_OUTLIER_WIDTHS = (1, 3, 7)
_LONGEST_LAG = 3


def find_outliers(residual: Floats, usable: Bools, typical: Floats) -> Bools:
    """Return (P,), true across each feature that stands out of (P,) residuals in units of error.

    The threshold follows the scatter of the `typical` residuals at each width, so it holds for
    errors that are misstated or correlated.
    """
    remaining = np.where(usable, residual, 0)
    found = np.zeros_like(usable)
    for width in _OUTLIER_WIDTHS:
        smoothed = np.convolve(remaining, np.ones(width), "same")
        ordinary = usable & ~found
        scatter = robust_deviation(
            np.convolve(typical * ordinary, np.ones(width), "same")[ordinary]
        )
        strength = np.abs(smoothed) / scatter
        cores = np.flatnonzero(strength > _OUTLIER_SIGMAS)
        if not cores.size:
            continue
        # A feature extends for as long as its wings stay noticeable.
        run = np.cumsum(strength <= _WING_SIGMAS)
        feature = np.isin(run, run[cores]) & (strength > _WING_SIGMAS)
        found |= np.convolve(feature, np.ones(3), "same") > 0
        remaining[found] = 0
    return found & usable


def autocorrelation(residual: Floats, used: Bools, fitted: Floats) -> Floats:
    """Return the noise's autocorrelation at lags 0, 1, ..., as far as the data demand.

    Args:
        residual: (P,) in units of error.
        used: (P,) the pixels that were fitted.
        fitted: (P, n) the directions that the fit removed from the residuals. Being
            smooth, they took positively correlated noise with them, which is put back.
    """
    residual = np.where(used, residual, 0)
    count = used.sum()
    variance = residual @ residual / (count - np.vdot(fitted, fitted))
    correlation = np.ones(_LONGEST_LAG + 1)
    for lag in range(1, _LONGEST_LAG + 1):
        pairs = max((used[lag:] & used[:-lag]).sum(), 1)
        removed = np.vdot(fitted[lag:], fitted[:-lag])
        correlation[lag] = (residual[lag:] @ residual[:-lag] / variance + removed) / pairs

    # Choose the order of the autoregression by Akaike's criterion.
    best_order, best_score = 0, 0.0
    for order in range(1, _LONGEST_LAG + 1):
        innovation = _predictor(correlation[: order + 1])[1]
        if not innovation > 0.01:
            break
        if (score := count * np.log(innovation) + 2 * order) < best_score:
            best_order, best_score = order, score
    return correlation[: best_order + 1]


def whitening_taps(error: Floats, used: Bools, correlation: Floats) -> Floats:
    """Return (P, lags) weights of each pixel and its predecessors, for `whiten`.

    Each pixel is reduced by what its unbroken run of predecessors predicts for it.
    """
    pixel, lags = np.arange(len(used)), len(correlation)
    last_gap = np.maximum.accumulate(np.where(used, -1, pixel))
    by_run = np.zeros((lags + 1, lags))
    for known in range(lags):
        prediction, innovation = _predictor(correlation[: known + 1])
        by_run[known + 1, : known + 1] = np.append(1, -prediction) / np.sqrt(innovation)
    return by_run[np.minimum(pixel - last_gap, lags)] / error[pixel[:, None] - np.arange(lags)]


@kernel
def whiten(taps: Floats, values: Floats) -> Floats:
    """Make the noise in (P, n) `values` independent unit normals, in place; 0 where unused."""
    for pixel in range(len(values) - 1, -1, -1):
        tap, row = taps[pixel, 0], values[pixel]
        for column in range(len(row)):
            row[column] = tap * row[column] if tap != 0 else 0.0
        for lag in range(1, taps.shape[1]):
            tap, earlier = taps[pixel, lag], values[pixel - lag]
            if tap != 0:
                for column in range(len(row)):
                    row[column] += tap * earlier[column]
    return values


def _predictor(correlation: Floats) -> tuple[Floats, float]:
    """Return the Yule-Walker coefficients, and the share of the variance that they leave."""
    if len(correlation) == 1:
        return np.empty(0), 1.0
    coefficients = np.linalg.solve(linalg.toeplitz(correlation[:-1]), correlation[1:])
    return coefficients, float(1 - coefficients @ correlation[1:])
