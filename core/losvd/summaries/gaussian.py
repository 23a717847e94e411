"""The single Gaussian LOSVD that fits a spectrum best, which is what surveys tabulate."""

import numpy as np

from losvd.base.arrays import Floats
from losvd.data.likelihood import Likelihood
from losvd.model.grid import gaussian

_MOST_STEPS = 20
_NARROWEST = 0.4  # grid steps


def best_gaussian(
    likelihood: Likelihood, v: float, sigma: float, excess: float
) -> dict[str, float]:
    """Return `v_gauss`, `sigma_gauss` and their errors, by Gauss-Newton steps from a guess.

    All are in km/s. The templates are broader than the data by `excess`, which is added back.
    """
    velocity, form = likelihood.velocity, likelihood.form
    least = (_NARROWEST * (velocity[1] - velocity[0])) ** 2
    variance = max(sigma**2 - excess**2, 2 * least)
    for _ in range(_MOST_STEPS):
        losvd, offset = gaussian(velocity, v, np.sqrt(variance)), (velocity - v) / variance
        slopes: Floats = losvd * np.array([offset, offset**2 / 2])
        slopes -= slopes.sum(axis=1, keepdims=True) * losvd
        pulled = slopes @ form
        # A prior as wide as the grid keeps the errors finite if the data give no constraint.
        span = np.ptp(velocity) ** np.array([-2.0, -4.0])
        covariance = np.linalg.inv(pulled @ slopes.T + np.diag(span))
        step, error = -covariance @ pulled @ losvd, np.sqrt(np.diag(covariance))
        moved = np.clip(step[0], -np.sqrt(variance) / 2, np.sqrt(variance) / 2)
        widened = np.clip(step[1], max(-variance / 2, least - variance), variance)
        v = float(np.clip(v + moved, velocity[0], velocity[-1]))
        variance = min(variance + widened, np.ptp(velocity) ** 2 / 4)
        if max(abs(moved) / error[0], abs(widened) / error[1]) < 0.05:
            break
    low, middle, high = np.sqrt(np.maximum(variance + error[1] * np.arange(-1, 2), 0) + excess**2)
    return {
        "v_gauss": v,
        "v_gauss_err": float(error[0]),
        "sigma_gauss": float(middle),
        "sigma_gauss_err": float(high - low) / 2,
    }
