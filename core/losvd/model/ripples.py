"""Ripples in the continuum, finer than its polynomial.

Flux calibration and template mismatch leave ripples of a few tenths of a percent, which a fit
would otherwise explain with false wings on the LOSVD. A polynomial high enough to follow them
would waste information where there are none. So they are cosines with a normal prior, whose
amplitude each spectrum sets for itself.
"""

import numpy as np

from losvd.arrays import SPEED_OF_LIGHT, Floats

_SHORTEST_PERIOD = 3000.0  # km/s
_MOST_TERMS = 100
_VARIANCES = np.append(0, np.geomspace(0.1, 1e4, 31))  # in units of the best-measured term's


def ripple_shapes(rest: Floats, degree: int) -> Floats:
    """Return (P, m) cosines beyond a polynomial of `degree`, weaker as they grow finer."""
    position = np.log(rest / rest[0]) / np.log(rest[-1] / rest[0])
    span = SPEED_OF_LIGHT * np.log(rest[-1] / rest[0])
    first = degree // 2 + 1
    half_waves = np.arange(first, min(2 * span / _SHORTEST_PERIOD, first + _MOST_TERMS))
    return np.cos(np.pi * np.outer(position, half_waves)) / half_waves


def ripple_amplitude(shapes: Floats, residual: Floats, fitted: Floats, pixels: int) -> float:
    """Return the prior amplitude of greatest marginal likelihood, relative to the noise scale.

    Args:
        shapes, residual: (P, m) and (P,), in units of the error and zero at unused pixels.
        fitted: (P, n) orthonormal directions that a fit has already removed from the residual.
        pixels: how many are used.
    """
    if not shapes.size:
        return 0.0
    rest = shapes - fitted @ (fitted.T @ shapes)
    strength, directions = np.linalg.eigh(rest.T @ rest)
    variance = _VARIANCES[:, None] / strength[-1]
    explained = variance * (residual @ rest @ directions) ** 2 / (1 + variance * strength)
    unexplained = residual @ residual - explained.sum(axis=1)
    cost = (pixels - fitted.shape[1]) * np.log(unexplained) + np.log1p(variance * strength).sum(
        axis=1
    )
    return float(np.sqrt(variance[np.argmin(cost), 0]))
