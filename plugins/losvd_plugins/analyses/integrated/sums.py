"""Lambda_R, V/sigma and the aperture dispersion, with their errors.

Noise in V biases all three upwards, since they sum |V| or V^2, and draws of each bin's posterior
would add that noise a second time. So the bias is found by Monte Carlo: noise is added to draws of
the true velocity field, and the change in each sum is subtracted from the measured value.
"""

from typing import NamedTuple

import numpy as np

from losvd import Floats, Ints
from losvd.stats import median_and_error

from .aperture import Weights

SUMS = ("lambda_r", "v_over_sigma", "sigma_aperture")
DRAWS = 600
_BLOCK = 100  # draws
_BINS_PER_RING = 25
_MOST_RINGS = 10
_TRIAL_SPREADS = 300


class Kinematics(NamedTuple):
    """The (n,) bins' values in km/s, and their (n,) radii.

    `v` is relative to the systemic velocity, so its systematic error cancels. `v_error` and
    `sigma_error` are independent from bin to bin, and `sigma_shared` is fully correlated.
    `expected` is a smooth field about which the true velocities scatter.
    """

    v: Floats
    expected: Floats
    v_error: Floats
    sigma: Floats
    sigma_error: Floats
    sigma_shared: Floats
    radius: Floats


def aperture_sums(
    bins: Kinematics, weights: Weights, rng: np.random.Generator
) -> dict[str, Floats]:
    """Return the (A,) values of `SUMS`, each with its `_err` and `_syserr`."""
    spreads, ring = _true_spreads(bins, rng)
    departure, changes = bins.v - bins.expected, []
    for spread in np.split(spreads, DRAWS // _BLOCK):
        shrinkage = 1 / (1 + (bins.v_error / spread[:, ring]) ** 2)
        normal, v_noise, sigma_noise = rng.standard_normal((3, *shrinkage.shape), np.float32)
        true_v = bins.expected + shrinkage * departure + np.sqrt(shrinkage) * bins.v_error * normal
        noisy = true_v + bins.v_error * v_noise, bins.sigma + bins.sigma_error * sigma_noise
        changes.append(plain_sums(*noisy, weights) - plain_sums(true_v, bins.sigma, weights))
    value, own = median_and_error(plain_sums(bins.v, bins.sigma, weights) - np.concatenate(changes))
    lower, higher = (
        plain_sums(bins.v, bins.sigma + side * bins.sigma_shared, weights) for side in (-1, 1)
    )
    shared = np.abs(higher - lower) / 2
    columns = {}
    for place, name in enumerate(SUMS):
        columns[name] = value[place].clip(0, 1 if name == "lambda_r" else None)
        columns[f"{name}_err"] = np.hypot(own[place], shared[place])
        columns[f"{name}_syserr"] = shared[place]
    return columns


def plain_sums(v: Floats, sigma: Floats, weights: Weights) -> Floats:
    """Return the (..., 3, A) values of `SUMS` for (..., n) fields; NaN in an empty aperture."""
    light, by_radius = weights.light.T, weights.light_by_radius.T
    ordered, random = v**2, np.broadcast_to(sigma**2, v.shape)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean, ordered_mean, random_mean = (
            values @ light / light.sum(axis=0) for values in (v, ordered, random)
        )
        spin = (np.abs(v) @ by_radius) / (np.sqrt(ordered + random) @ by_radius)
        ratio = np.sqrt(ordered_mean / random_mean)
    return np.stack([spin, ratio, np.sqrt((ordered_mean - mean**2).clip(0) + random_mean)], -2)


def _true_spreads(bins: Kinematics, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Return (DRAWS, rings) draws of the true rms about `expected`, and each bin's (n,) ring."""
    count = np.clip(len(bins.v) // _BINS_PER_RING, 1, _MOST_RINGS)
    values, ring = np.empty((DRAWS, count)), np.empty(len(bins.v), int)
    for number, members in enumerate(np.array_split(np.argsort(bins.radius), count)):
        v, error = (bins.v - bins.expected)[members], bins.v_error[members]
        # The grid is finer near zero, where a galaxy that does not rotate has its posterior.
        steps = np.linspace(0, 1, _TRIAL_SPREADS + 1)[1:]
        trials = 3 * (np.hypot(v, error).max() + 1e-3) * steps**2
        variance = trials[:, None] ** 2 + error**2
        cost = np.sum(v**2 / variance + np.log(variance), axis=1)
        probability = steps * np.exp(-0.5 * (cost - cost.min()))
        values[:, number] = rng.choice(trials, DRAWS, p=probability / probability.sum())
        ring[members] = number
    return values, ring
