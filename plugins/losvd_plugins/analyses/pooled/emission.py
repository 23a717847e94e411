"""Finds which emission lines a galaxy shows, so that their pixels can be left out."""

import numpy as np
from scipy import ndimage, spatial

from losvd import SPEED_OF_LIGHT, Bools, Floats

_BEYOND_THE_STARS = 280.0  # km/s; gas rotates faster than stars do, and its lines have wings
_DETECTED, _WING = 5.5, 2.5  # sigma


def near_lines(rest: Floats, lines: Floats, velocities: tuple[float, float]) -> Bools:
    """Return (L, P), true where each line could show, among stars that span these velocities."""
    offset = SPEED_OF_LIGHT * np.log(rest / lines[:, None])
    return (offset > velocities[0] - _BEYOND_THE_STARS) & (
        offset < velocities[1] + _BEYOND_THE_STARS
    )


def emitting_pixels(excess: Floats, position: Floats, near: Bools, width: float) -> Bools:
    """Return (P,), true around each line that is detected anywhere in the field, and its wings.

    Args:
        excess: (B, P) the data minus the stellar model, in units of the error.
        position: (B, 2).
        near: (L, P) from `near_lines`.
        width: the dispersion of a narrow line, in pixels.
    """
    smoothed, clear = ndimage.gaussian_filter1d(excess, width), ~near.any(axis=0)
    if not clear.any():
        return np.zeros(excess.shape[1], bool)
    # The emission may be in one bin, in one region, or faint but everywhere.
    neighbours = spatial.KDTree(position).query(position, range(1, len(position) // 12 + 2))[1]
    together = np.zeros((len(position),) * 2)
    np.put_along_axis(together, neighbours, 1, axis=1)
    sums = np.vstack([smoothed, together @ smoothed, smoothed.sum(axis=0)])
    scatter = 1.4826 * np.median(np.abs(sums[:, clear & excess.any(axis=0)]), axis=1, keepdims=True)
    # One row's scatter is noisy, and the most underestimated of many would give a false detection.
    for rows in np.split(scatter, [len(position), 2 * len(position)]):
        rows[:] = np.maximum(rows, np.median(rows))
    significance = sums / scatter.clip(1e-30)
    detected = near[np.any(near & (significance.max(axis=0) > _DETECTED), axis=1)].any(axis=0)
    emitting = (significance[-1] > _WING) | (significance.max(axis=0) > _DETECTED)
    return ndimage.binary_propagation(detected, mask=detected | emitting)
