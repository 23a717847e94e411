"""Unweighted least-squares fits of simple shapes to each LOSVD draw."""

import numpy as np

from losvd.base.arrays import Floats
from losvd.kernels import (
    cholesky,
    dot,
    hermite_slopes,
    hermite_terms,
    kernel,
    leaf_kernel,
    solve_lower,
    solve_upper,
)
from losvd.sampling.posterior import true_moments

_MOST_STEPS = 60
_TOLERANCE = 2e-6  # on the fall in the squared misfit, relative to the LOSVD's own square


def gauss_hermite(losvd: Floats, velocity: Floats) -> Floats:
    """Return (n, 4): V and sigma in km/s, h3 and h4, of (n, V) LOSVDs.

    The amplitude is free, and each fit starts from the draw's mean and dispersion.
    """
    step = velocity[1] - velocity[0]
    mean, std = true_moments(losvd, velocity)
    std = np.maximum(std, step / 2)
    height = step / (np.sqrt(2 * np.pi) * std)
    start = np.column_stack([height, mean, std, np.zeros((len(losvd), 2))])
    return _fit_each(np.ascontiguousarray(losvd), velocity, start)[:, 1:]


def gauss_hermite_slopes(velocity: Floats, v: float, sigma: float, h3: float, h4: float) -> Floats:
    """Return the (4, V) derivatives of a normalised series by V, sigma, h3 and h4."""
    rows = np.zeros((6, len(velocity)))
    _evaluate(np.array([1, v, sigma, h3, h4]), np.zeros(len(velocity)), velocity, rows)
    series, slopes = rows[0] / rows[0].sum(), rows[1:5] / rows[0].sum()
    return slopes - slopes.sum(axis=1, keepdims=True) * series


def losvd_slopes(velocity: Floats, losvd: Floats, v: float, sigma: float) -> Floats:
    """Return the (4, V) derivatives of a (V,) LOSVD of any shape by V, sigma, h3 and h4.

    The first two shift it and stretch it, and the others add a term of the series.
    """
    wavenumber = 2j * np.pi * np.fft.rfftfreq(len(velocity), velocity[1] - velocity[0])
    flows = np.array([losvd, losvd * (velocity - v) / sigma])
    moved = -np.fft.irfft(wavenumber * np.fft.rfft(flows), len(velocity))
    return np.vstack([moved, gauss_hermite_slopes(velocity, v, sigma, 0.0, 0.0)[2:]])


def two_gaussians(losvd: Floats, velocity: Floats, split: float) -> Floats:
    """Return (n, 2, 3): the velocity, dispersion and share of the light of two Gaussians.

    Each fit starts from the moments of its draw on either side of the `split` velocity. The
    Gaussian of lower velocity comes first.
    """
    step = velocity[1] - velocity[0]
    below = velocity < split
    start = []
    for side in (losvd * below, losvd * ~below):
        light = side.sum(axis=1)
        mean, std = true_moments(side / light[:, None], velocity)
        std = np.maximum(std, step / 2)
        start += [light * step / (np.sqrt(2 * np.pi) * std), mean, std]
    fitted = _fit_each(np.ascontiguousarray(losvd), velocity, np.column_stack(start))
    height, centre, sigma = fitted.reshape(-1, 2, 3).transpose(2, 0, 1)
    light = height * sigma
    peaks = np.stack([centre, sigma, light / light.sum(axis=1, keepdims=True)], axis=-1)
    return np.take_along_axis(peaks, np.argsort(centre, axis=1)[..., None], axis=1)


@leaf_kernel
def _fill_gaussian(centre: float, sigma: float, row: Floats) -> None:
    """Fill a row with a Gaussian of height 1, by a recurrence outwards from its peak."""
    peak = min(max(int(centre + 0.5), 0), len(row) - 1)
    decay, tilt = np.exp(-1 / sigma**2), np.exp((centre - peak) / sigma**2)
    row[peak] = np.exp(-0.5 * ((peak - centre) / sigma) ** 2)
    for direction in (1, -1):
        # The ratio of neighbouring values changes by a constant factor.
        value, ratio = row[peak], np.sqrt(decay) * (tilt if direction > 0 else 1 / tilt)
        for j in range(peak + direction, len(row) if direction > 0 else -1, direction):
            value, ratio = (value * ratio, ratio * decay) if value > 1e-12 else (0.0, 0.0)
            row[j] = value


@leaf_kernel
def _evaluate(parameters: Floats, losvd: Floats, velocity: Floats, rows: Floats) -> float:
    """Fill `rows` with the derivatives and, last, the residual; return its sum of squares.

    Five parameters are (height, V, sigma, h3, h4), and six are two of (height, V, sigma).
    """
    hermite = len(parameters) == 5
    h3, h4 = (parameters[3], parameters[4]) if hermite else (0.0, 0.0)
    residual = rows[len(parameters)]
    for j in range(len(velocity)):
        residual[j] = losvd[j]
    for first in range(0, 3 if hermite else 6, 3):
        height, centre, sigma = parameters[first], parameters[first + 1], parameters[first + 2]
        # Narrower shapes could hide between the grid's points, and others beyond its ends.
        step, span = velocity[1] - velocity[0], velocity[-1] - velocity[0]
        on_grid = 0.25 * step < sigma < span and velocity[0] - step < centre < velocity[-1] + step
        if not (height > 0 and on_grid):
            return np.inf
        gaussian = rows[first + 2]
        _fill_gaussian((centre - velocity[0]) / step, sigma / step, gaussian)
        for j in range(len(velocity)):
            w, value = (velocity[j] - centre) / sigma, gaussian[j]
            third, fourth = hermite_terms(w)
            third_slope, fourth_slope = hermite_slopes(w)
            series = 1 + h3 * third + h4 * fourth
            series_slope = h3 * third_slope + h4 * fourth_slope
            by_centre = height * value * (w * series - series_slope) / sigma
            residual[j] -= height * value * series
            rows[first, j] = value * series
            rows[first + 1, j] = by_centre
            rows[first + 2, j] = by_centre * w
            if hermite:
                rows[3, j] = height * value * third
                rows[4, j] = height * value * fourth
    return dot(residual, residual)


@kernel
def _fit_each(losvd: Floats, velocity: Floats, parameters: Floats) -> Floats:
    """Refine each row of (n, 5 or 6) `parameters` in place, by Levenberg-Marquardt."""
    size = parameters.shape[1]
    rows, trial_rows = np.empty((size + 1, len(velocity))), np.empty((size + 1, len(velocity)))
    normal, change, trial = np.empty((size, size)), np.empty(size), np.empty(size)
    for draw in range(len(losvd)):
        target, best = losvd[draw], parameters[draw]
        misfit, damping = _evaluate(best, target, velocity, rows), 0.01
        for _ in range(_MOST_STEPS):
            for a in range(size):
                change[a] = dot(rows[a], rows[size])
                for b in range(a + 1):
                    normal[a, b] = dot(rows[a], rows[b])
                normal[a, a] *= 1 + damping
            cholesky(normal)
            solve_lower(normal, change)
            is_last = dot(change, change) < _TOLERANCE * dot(target, target)
            solve_upper(normal, change)
            for a in range(size):
                trial[a] = best[a] + change[a]
            # So small a step needs no check, unless the shape is too narrow to fix the width.
            if is_last:
                if abs(change[2]) < 0.01 * best[2] and abs(change[1]) < 0.01 * best[2]:
                    for a in range(size):
                        best[a] = trial[a]
                break
            trial_misfit = _evaluate(trial, target, velocity, trial_rows)
            if trial_misfit < misfit:
                for a in range(size):
                    best[a] = trial[a]
                rows, trial_rows = trial_rows, rows
                misfit, damping = trial_misfit, damping / 5
            else:
                damping = max(damping * 5, 0.01)
    return parameters
