"""A Hamiltonian Monte Carlo move of all the mixture's Gaussians, at fixed hyperparameters.

The data fix a few combinations of the Gaussians far better than the prior fixes the rest. A random
walk then needs the square of that ratio in steps, and a trajectory only the ratio itself.
"""

import numpy as np
from numpy.random import Generator

from losvd import Floats
from losvd.kernels import leaf_kernel

from .mixture_moves import (
    CENTRE,
    CENTRE_SPREAD,
    LOG_WEIGHT,
    LOG_WIDTH,
    SHARED_ROWS,
    STUDENT_FREEDOM,
    TYPICAL,
    WEIGHT,
    WIDTH,
    WIDTH_SPREAD,
    Constants,
)
from .mixture_table import add_from, chi2_gradient, slopes_along

_PATH_LENGTH, _MOST_STEPS = 0.5, 60


@leaf_kernel
def _kick(
    mixture: Floats,
    table: Floats,
    constants: Constants,
    power: float,
    step_sizes: tuple[float, float, float],
    momentum: Floats,
    total: Floats,
    gradient: Floats,
) -> None:
    """Add the log posterior's gradient, times the `step_sizes`, to the (C, 3) `momentum`.

    It leaves the mixture's coordinates in `total`.
    """
    for k in range(len(total)):
        total[k] = 0
    for c in range(len(momentum)):
        add_from(table, mixture[c, WEIGHT], mixture[c, CENTRE], mixture[c, LOG_WIDTH], total)
    chi2_gradient(total, gradient)
    spread = STUDENT_FREEDOM * mixture[CENTRE_SPREAD, WIDTH] ** 2
    above = (constants.broad_scale * mixture[WIDTH_SPREAD, WIDTH]) ** -2
    below = (constants.narrow_scale * mixture[WIDTH_SPREAD, WIDTH]) ** -2
    for c in range(len(momentum)):
        by_weight, by_centre, by_width = slopes_along(
            table, mixture[c, CENTRE], mixture[c, LOG_WIDTH], gradient
        )
        pull = 0.5 * power * mixture[c, WEIGHT]
        offset = mixture[c, CENTRE] - mixture[TYPICAL, CENTRE]
        excess = mixture[c, LOG_WIDTH] - mixture[TYPICAL, LOG_WIDTH]
        to_centre = (STUDENT_FREEDOM + 1) * offset / (spread + offset**2)
        to_typical = excess * (above if excess > 0 else below)
        lighter = mixture[c, WEIGHT] - constants.concentration
        momentum[c, 0] -= step_sizes[0] * (pull * by_weight + lighter)
        momentum[c, 1] -= step_sizes[1] * (pull * by_centre + to_centre)
        momentum[c, 2] -= step_sizes[2] * (pull * by_width + to_typical)


@leaf_kernel
def _stable_step(wanted: float, prior_scale: float) -> float:
    """Return a step that neither the likelihood nor the prior makes unstable."""
    return 1 / np.sqrt(wanted**-2 + (0.6 * prior_scale) ** -2)


@leaf_kernel
def leapfrog(
    mixture: Floats,
    table: Floats,
    constants: Constants,
    power: float,
    step: float,
    momentum: Floats,
    total: Floats,
    gradient: Floats,
    rng: Generator,
) -> float:
    """Follow a leapfrog trajectory in place, and return the fall in kinetic energy.

    Args:
        step: the size of a leapfrog step, as a fractional change in the Gaussians.
        momentum, total, gradient: workspaces; `total` ends as the mixture's coordinates.
    """
    step *= 0.6 + 0.8 * rng.random()
    step_sizes = (
        _stable_step(step, 0.7 / np.sqrt(constants.concentration)),
        _stable_step(step * mixture[TYPICAL, WIDTH], mixture[CENTRE_SPREAD, WIDTH]),
        _stable_step(
            step, min(constants.broad_scale, constants.narrow_scale) * mixture[WIDTH_SPREAD, WIDTH]
        ),
    )
    halves = (step_sizes[0] / 2, step_sizes[1] / 2, step_sizes[2] / 2)
    energy = 0.0
    for c in range(len(mixture) - SHARED_ROWS):
        for k in range(3):
            momentum[c, k] = rng.standard_normal()
            energy += 0.5 * momentum[c, k] ** 2
    steps = min(int(_PATH_LENGTH / step) + 2, _MOST_STEPS)
    for taken in range(steps + 1):
        for c in range(len(momentum) if taken else 0):
            mixture[c, LOG_WEIGHT] += step_sizes[0] * momentum[c, 0]
            mixture[c, WEIGHT] = np.exp(mixture[c, LOG_WEIGHT])
            mixture[c, CENTRE] += step_sizes[1] * momentum[c, 1]
            mixture[c, LOG_WIDTH] += step_sizes[2] * momentum[c, 2]
            # A trajectory that has diverged must not reach the table as NaN.
            if not abs(momentum[c, 0]) + abs(momentum[c, 1]) + abs(momentum[c, 2]) < 100:
                return -np.inf
        kicks = step_sizes if 0 < taken < steps else halves
        _kick(mixture, table, constants, power, kicks, momentum, total, gradient)
    for c in range(len(momentum)):
        mixture[c, WIDTH] = np.exp(mixture[c, LOG_WIDTH])
        for k in range(3):
            energy -= 0.5 * momentum[c, k] ** 2
    return energy
