"""Posterior draws of one spectrum, and when they suffice."""

from typing import NamedTuple, Protocol

import numpy as np

from losvd.arrays import Floats
from losvd.diagnostics import convergence

_WATCHED_SHARE_OF_PEAK = 0.05


class Draws(NamedTuple):
    """Draws along the leading axes: (draw,) from one chain, (chain, draw) from several.

    Attributes:
        losvd: (..., V).
        coefficients: (..., K).
        noise_scale: (...) the factor by which the noise exceeds the stated errors.
    """

    losvd: Floats
    coefficients: Floats
    noise_scale: Floats


class Chain(Protocol):
    """A native Markov chain, already warmed up."""

    def advance(self, draws: int, thin: int) -> Draws:
        """Take `draws` x `thin` further steps, and return every `thin`-th."""


class Posterior(NamedTuple):
    """What an engine returns. The last two counts are Stan's, and zero for native chains."""

    draws: Draws
    ess: float
    rhat: float
    divergences: int = 0
    max_treedepth_hits: int = 0


def true_moments(losvd: Floats, velocity: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the dispersion, in km/s, of (..., V) LOSVDs."""
    mean = losvd @ velocity
    return mean, np.sqrt(np.maximum(losvd @ velocity**2 - mean**2, 0))


def worst_convergence(losvd: Floats, velocity: Floats) -> tuple[float, float]:
    """Return the least ESS and the greatest R-hat of (chain, draw, V) draws.

    They are taken over the mean, the dispersion and the velocities with over 5% of the peak.
    """
    average = losvd.mean(axis=(0, 1))
    bright = losvd[..., average > _WATCHED_SHARE_OF_PEAK * average.max()]
    ess, rhat = convergence(np.dstack([bright, *true_moments(losvd, velocity)]))
    # A chain that never moved has undefined diagnostics, which must count as the worst.
    return float(np.nan_to_num(ess, nan=0).min()), float(np.nan_to_num(rhat, nan=np.inf).max())
