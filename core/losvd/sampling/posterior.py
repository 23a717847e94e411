"""The draws that a sampler returns, and their convergence diagnostics."""

from typing import NamedTuple

import numpy as np

from losvd.base.arrays import Floats
from losvd.base.diagnostics import convergence

_WATCHED_SHARE_OF_PEAK = 0.05


class Posterior(NamedTuple):
    """A sampler's draws. The last two counts are Stan's, and zero for native chains."""

    losvd: Floats  # (chain, draw, V)
    ess: float
    rhat: float
    divergences: int = 0
    max_treedepth_hits: int = 0


def true_moments(losvd: Floats, velocity: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the dispersion, in km/s, of (..., V) LOSVDs."""
    mean = losvd @ velocity
    return mean, np.sqrt(np.maximum(losvd @ velocity**2 - mean**2, 0))


def worst_convergence(losvd: Floats, velocity: Floats) -> tuple[float, float]:
    """Return the lowest ESS and the highest R-hat of (chain, draw, V) draws.

    They are taken over the mean, the dispersion and the velocities with over 5% of the peak.
    """
    average = losvd.mean(axis=(0, 1))
    bright = losvd[..., average > _WATCHED_SHARE_OF_PEAK * average.max()]
    ess, rhat = convergence(np.dstack([bright, *true_moments(losvd, velocity)]))
    # A chain that never moved has undefined diagnostics, which must count as the worst.
    return float(np.nan_to_num(ess, nan=0).min()), float(np.nan_to_num(rhat, nan=np.inf).max())
