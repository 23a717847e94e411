"""LOSVDs as the fraction of the light in each velocity bin, rather than as densities."""

import numpy as np

from losvd import Fit, Floats, Ints

ERROR_FLOOR = 0.05
"""The least error that is exported, as a share of the greatest in the same LOSVD."""
_SMALLEST_ERROR = 1e-6
_BLOCK = 500  # bins


def bin_integrals(density: Floats) -> Floats:
    """Integrate (..., V) densities over each step of the grid. The sum is kept.

    The rule is exact for a parabola through each three points, and gives nothing negative.
    """
    padded = np.concatenate([density[..., :1], density, density[..., -1:]], axis=-1)
    return (padded[..., :-2] + 22 * density + padded[..., 2:]) / 24


def histogram_errors(fit: Fit, numbers: Ints, floor: float) -> Floats:
    """Return the (n, V) errors of the bins' `bin_integrals` that no other bin shares, floored."""
    smoothing, variances = bin_integrals(np.eye(len(fit.velocity))), []
    for block in np.split(numbers, range(_BLOCK, len(numbers), _BLOCK)):
        covariance = fit.losvd_covariance[block].astype(float)
        if "losvd_syserr" in fit.other_arrays:
            whole = covariance.diagonal(axis1=1, axis2=2).clip(1e-30)
            own = np.sqrt((1 - fit.array("losvd_syserr")[block] ** 2 / whole).clip(0.05))
            covariance *= own[:, :, None] * own[:, None, :]
        variances.append(np.einsum("nij,ij->nj", covariance @ smoothing, smoothing))
    return floored(np.sqrt(np.concatenate(variances).clip(0)), floor)


def floored(errors: Floats, floor: float = ERROR_FLOOR) -> Floats:
    """Raise (..., V) errors to `floor` times the greatest of the same LOSVD.

    In the empty wings a prior can make them vanish, and those would then rule a chi-squared.
    """
    return np.maximum(errors, (floor * errors.max(axis=-1, keepdims=True)).clip(_SMALLEST_ERROR))
