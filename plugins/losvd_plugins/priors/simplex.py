"""Exact Hamiltonian Monte Carlo for a Gaussian confined to the simplex (Pakman & Paninski 2014).

The path is mean + velocity sin t + offset cos t, reflected wherever a value reaches zero. In
terms of tan(t / 2), the time to each wall is the root of a quadratic.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from losvd.arrays import Floats
from losvd.compiled import cholesky, leaf_kernel, solve_lower, solve_upper

_MOST_BOUNCES = 100_000


class SimplexGaussian(NamedTuple):
    """The density exp(-x' precision x / 2 + shift' x) in V dimensions, and room to sample it."""

    precision: Floats  # (V, V)
    shift: Floats  # (V,)
    covariance: Floats  # (V, V)
    vectors: Floats  # (4, V)

    @classmethod
    def empty(cls, size: int) -> "SimplexGaussian":
        return cls(
            np.empty((size, size)), np.empty(size), np.empty((size, size)), np.empty((4, size))
        )


@leaf_kernel
def _remove_sum(vector: Floats, towards_sum: Floats, target: float) -> None:
    """Condition on the sum being `target`; `towards_sum` is the regression on the sum."""
    excess = -target
    for value in vector:
        excess += value
    for j in range(len(vector)):
        vector[j] -= excess * towards_sum[j]


@leaf_kernel
def _invert(factor: Floats, inverse: Floats) -> None:
    """Fill `inverse` with (L L')^-1, for the lower triangle L of `factor`, row by row."""
    size = len(factor)
    for row in range(size):
        for j in range(size):
            inverse[row, j] = 1.0 if j == row else 0.0
        for k in range(row):
            _subtract(inverse[row], factor[row, k], inverse[k])
        _divide(inverse[row], factor[row, row])
    for row in range(size - 1, -1, -1):
        for k in range(row + 1, size):
            _subtract(inverse[row], factor[k, row], inverse[k])
        _divide(inverse[row], factor[row, row])


@leaf_kernel
def _subtract(target: Floats, factor: float, source: Floats) -> None:
    for j in range(len(target)):
        target[j] -= factor * source[j]


@leaf_kernel
def _divide(target: Floats, divisor: float) -> None:
    for j in range(len(target)):
        target[j] /= divisor


@leaf_kernel
def move_on_simplex(gaussian: SimplexGaussian, point: Floats, rng: Generator) -> None:
    """Move (V,) `point` for a quarter period. The precision and the shift are overwritten."""
    factor, mean, covariance, vectors = gaussian
    towards_sum, velocity, position, time_to = vectors[0], vectors[1], vectors[2], vectors[3]
    size = len(point)
    cholesky(factor)
    _invert(factor, covariance)
    solve_lower(factor, mean)
    solve_upper(factor, mean)
    variance_of_sum = 0.0
    for j in range(size):
        velocity[j], position[j], towards_sum[j] = rng.standard_normal(), point[j], 0.0
        for k in range(size):
            towards_sum[j] += covariance[j, k]
        variance_of_sum += towards_sum[j]
    solve_upper(factor, velocity)
    _divide(towards_sum, variance_of_sum)
    _remove_sum(mean, towards_sum, 1.0)
    _remove_sum(velocity, towards_sum, 0.0)
    for j in range(size):
        _remove_sum(covariance[j], towards_sum, 0.0)

    remaining = 1.0  # tan of half the time left
    for _ in range(_MOST_BOUNCES):
        for j in range(size):
            # The first positive root of curve u^2 + 2 velocity u + position, in its stable form.
            curve = 2 * mean[j] - position[j]
            discriminant = velocity[j] ** 2 - curve * position[j]
            reach = np.sqrt(abs(discriminant)) + abs(velocity[j])
            leaving = velocity[j] > 0
            numerator = reach if leaving else position[j]
            denominator = -curve if leaving else reach
            time_to[j] = numerator / denominator if min(discriminant, denominator) > 0 else np.inf
        wall, time = -1, remaining
        for j in range(size):
            if time_to[j] < time:
                wall, time = j, time_to[j]

        sine, cosine = 2 * time / (1 + time**2), (1 - time**2) / (1 + time**2)
        for j in range(size):
            offset = position[j] - mean[j]
            position[j] = max(mean[j] + velocity[j] * sine + offset * cosine, 0.0)
            velocity[j] = velocity[j] * cosine - offset * sine
        if wall < 0:
            total = 0.0
            for value in position:
                total += value
            for j in range(size):
                point[j] = position[j] / total
            return
        position[wall] = 0.0
        _subtract(velocity, 2 * velocity[wall] / covariance[wall, wall], covariance[wall])
        remaining = (remaining - time) / (1 + remaining * time)
