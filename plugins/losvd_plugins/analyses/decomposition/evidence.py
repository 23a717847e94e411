"""Asks whether the two components that were fitted are distinct ones.

Two Gaussians can fit one oddly shaped peak better than a Gauss-Hermite series does, so the odds of
two components against one are not enough. The two must also form a LOSVD that one cannot have, or
differ in both velocity and population. All probabilities here are conditional on two components.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from losvd import Floats

from . import parameters as at
from .parameters import by_component, shares
from .populations import Surface

_LEAST_SHARE = 0.07
# Ashman's D, the gap in velocity over the rms dispersion. The halves of a flat top are 2 apart.
_CLEAR_SEPARATION = 2.3
# Populations that differ only in dispersion cannot be distinguished from template mismatch.
_LEAST_SEPARATION = 0.5
# A narrow peak on a base this many times broader counts as two, if each has this share of light.
_WIDTH_RATIO, _CLEAR_SHARE = 2.5, 0.15
# Two components must be detected in this fraction of the bins, or in 20 if that is fewer, so that
# a small core in a large field counts.
_EXTENT, _ENOUGH_BINS = 0.05, 20
# The systematic error of a difference in age or metallicity, in units of the prior's width.
_POPULATION_FLOOR = 0.15
_LEAST_SPIN = 0.25  # of a component's dispersion


class Signs(NamedTuple):
    """The kinematic signs of two components. Both require each to have some of a bin's light.

    Attributes:
        differ: (B,) the probability that their velocities differ, or that they are `shaped`.
        shaped: (B,) the probability that they are well separated, or are a narrow peak on a much
            broader base.
    """

    differ: Floats
    shaped: Floats


def signs_in_bins(draws: Floats, resolution: float) -> Signs:
    """Return the signs in (n, B, D) draws; peaks much closer than `resolution` km/s are one."""
    own, least = by_component(draws), shares(draws).min(axis=-1)
    sigma = np.hypot(np.exp(own[..., at.LOG_SIGMA]), resolution / 2)
    separation = np.ptp(own[..., at.V], axis=-1) / np.sqrt(np.mean(sigma**2, axis=-1))
    apart = (separation > _CLEAR_SEPARATION) & (least > _LEAST_SHARE)
    on_base = (sigma.max(axis=-1) > _WIDTH_RATIO * sigma.min(axis=-1)) & (least > _CLEAR_SHARE)
    offset = (separation > _LEAST_SEPARATION) & (least > _LEAST_SHARE)
    return Signs(np.mean(offset | on_base, axis=0), np.mean(apart | on_base, axis=0))


def populations_differ(draws: Floats, differ: Floats, surface: Surface) -> float:
    """Return the probability that the populations differ, from even odds.

    It is the Savage-Dickey ratio for their mean difference, over the bins that contain both.
    """
    weight = shares(draws).prod(axis=-1).mean(axis=0) * (differ + 1e-6) + 1e-30
    contrast = np.diff(by_component(draws)[..., at.POPULATION], axis=2)[:, :, 0]
    spread = np.array([one.spread for one in surface.priors])
    contrast = np.tensordot(weight / weight.sum(), contrast, (0, 1)) / spread
    mean, covariance = contrast.mean(axis=0), np.cov(contrast.T) + _POPULATION_FLOOR**2 * np.eye(2)
    # In these units, the prior of the difference has a variance of 2.
    log_odds = mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance / 2)[1]
    return float(special.expit(log_odds / 2))


def in_bins(signs: Signs, populations: float) -> Floats:
    """Return the (B,) probability that two components show in each bin."""
    return signs.shaped + populations * (signs.differ - signs.shaped)


def in_galaxy(probabilities: Floats) -> float:
    """Return the probability that is reached in enough of the bins; in a field, two at least."""
    count = np.clip(np.ceil(_EXTENT * len(probabilities)), 2, _ENOUGH_BINS)
    return float(np.sort(probabilities)[-int(count) :][0])


def spins_opposed(draws: Floats, position: Floats, differ: Floats) -> float:
    """Return the probability that both components rotate, about axes over 120 degrees apart."""
    radius = np.hypot(*position.T)
    design = np.column_stack([position / np.maximum(radius, 1e-9)[:, None], np.ones(len(radius))])
    weight = np.sqrt(differ + 1e-6)
    # A component's spin is the dipole of its velocities, where both components show.
    dipole = np.linalg.pinv(design * weight[:, None], rtol=0.05)[:2] * weight
    own = by_component(draws)
    spins = (dipole @ own[..., at.V]).mT
    sigma = np.exp(np.average(own[..., at.LOG_SIGMA].mean(axis=0), 0, weight**2))
    speeds = np.linalg.norm(spins, axis=-1)
    opposed = np.sum(spins.prod(axis=1), axis=-1) < -0.5 * speeds.prod(axis=1)
    return float(np.mean(opposed & (speeds > _LEAST_SPIN * sigma).all(axis=1)))
