"""Finds the dip between an LOSVD's two peaks.

Under a prior with no smoothing every draw has dips, but their positions vary between draws.
So a dip counts only if it is at the same velocity, between the same two peaks, in most draws.
"""

import numpy as np

from losvd.base.arrays import Bools, Floats

_LEAST_LIGHT = 0.03
_LEAST_DIP = 0.10
_LEAST_HEIGHT = 0.02  # of the highest peak


def find_dip(losvd: Floats) -> tuple[Bools, int]:
    """Return which of (n, V) draws have the most probable dip, and its place on the grid.

    It lies 10% below both peaks, and at least 3% of the light is on either side of it.
    """
    padded = np.pad(losvd, [(0, 0), (1, 1)], "edge")
    smoothed = (padded[:, :-2] + 2 * losvd + padded[:, 2:]) / 4
    below = np.cumsum(losvd, axis=1) - losvd / 2
    parts_light = (below > _LEAST_LIGHT) & (below < 1 - _LEAST_LIGHT)
    found = np.hstack([_dips(draws) & parts_light for draws in (losvd, smoothed)])
    # Among equally probable dips, take the deepest.
    best = int(np.argmax(found.sum(axis=0) - np.tile(losvd.mean(axis=0), 2)))
    return found[:, best], best % losvd.shape[1]


def _dips(losvd: Floats) -> Bools:
    """Return (n, V): whether each velocity lies below the most significant peak on each side."""
    mean, covariance, kept = losvd.mean(axis=0), np.cov(losvd.T), 1 - _LEAST_DIP
    variance = np.diag(covariance)
    scatter = kept**2 * variance + variance[:, None] - 2 * kept * covariance
    # Rows are dips, and columns are peaks.
    significance = (kept * mean - mean[:, None]) / np.sqrt(np.maximum(scatter, 1e-30))
    bright = mean > _LEAST_HEIGHT * mean.max()
    # Light that piles up at an end of the grid is not a peak.
    bright[[0, -1]] = False
    bluer = np.tri(len(mean), k=-1, dtype=bool)
    dips = np.ones(losvd.shape, bool)
    for side in (bluer & bright, bluer.T & bright):
        peak = np.argmax(np.where(side, significance, -np.inf), axis=1)
        dips &= (losvd < kept * losvd[:, peak]) & side.any(axis=1)
    return dips
