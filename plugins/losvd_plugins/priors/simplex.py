"""Exact Hamiltonian Monte Carlo for a Gaussian confined to the simplex (Pakman & Paninski 2014).

The path is mean + velocity sin t + offset cos t, reflected wherever a value reaches zero. In
terms of tan(t / 2), the time to each wall is the root of a quadratic.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from losvd import Floats
from losvd.kernels import dot, leaf_kernel, padded

_MOST_BOUNCES = 100_000


class SimplexGaussian(NamedTuple):
    """The density exp(-x' precision x / 2 + shift' x) in V dimensions, with workspace.

    The last axis of each array is padded with zeros, for speed.
    """

    precision: Floats  # (V, V)
    shift: Floats  # (V,)
    vectors: Floats  # (6, V) workspace

    @classmethod
    def empty(cls, size: int) -> "SimplexGaussian":
        width = padded(size)
        return cls(np.zeros((size, width)), np.zeros(width), np.zeros((6, width)))


@leaf_kernel
def _invert(matrix: Floats, momentum: Floats, pivot_row: Floats, rng: Generator) -> None:
    """Invert `matrix` in place by Gauss-Jordan elimination, and draw `momentum` from N(0, matrix).

    Each pivot's row is, from the diagonal on, a column of the Cholesky factor.
    """
    size, width = matrix.shape
    for j in range(width):
        momentum[j] = 0.0
    for k in range(size):
        pivot = matrix[k, k]
        kick = rng.standard_normal() / np.sqrt(pivot)
        for j in range(width):
            momentum[j] += kick * matrix[k, j] if j >= k else 0.0
            pivot_row[j] = (1.0 if j == k else matrix[k, j]) / pivot
        for i in range(size):
            factor = matrix[i, k]
            for j in range(width):
                matrix[i, j] = (0.0 if j == k else matrix[i, j]) - factor * pivot_row[j]
        for j in range(width):
            matrix[k, j] = pivot_row[j]


@leaf_kernel
def _condition_on_sum(covariance: Floats, regression: Floats) -> None:
    """Fix the sum in `covariance`, and leave in `regression` each value's slope against the sum."""
    size, width = covariance.shape
    variance = 0.0
    for j in range(width):
        regression[j] = 0.0
    for i in range(size):
        for j in range(width):
            regression[j] += covariance[i, j]
            variance += covariance[i, j]
    for j in range(width):
        regression[j] /= variance
    for i in range(size):
        factor = variance * regression[i]
        for j in range(width):
            covariance[i, j] -= factor * regression[j]


@leaf_kernel
def _first_wall(mean: Floats, position: Floats, velocity: Floats, nearness: Floats) -> int:
    """Fill `nearness` with 1 / tan(t / 2) for the time to each wall, and return the nearest."""
    for j in range(len(mean)):
        # The first positive root of curve u^2 + 2 velocity u + position, in its stable form.
        curve = 2 * mean[j] - position[j]
        discriminant = velocity[j] ** 2 - curve * position[j]
        reach = np.sqrt(abs(discriminant)) + abs(velocity[j])
        leaving = velocity[j] > 0
        inverse = (-curve if leaving else reach) / (reach if leaving else position[j])
        nearness[j] = inverse if (discriminant > 0) & (inverse > 0) else 0.0
    wall = 0
    for j in range(len(mean)):
        if nearness[j] > nearness[wall]:
            wall = j
    return wall


@leaf_kernel
def move_on_simplex(gaussian: SimplexGaussian, point: Floats, rng: Generator) -> None:
    """Move (V,) `point` for a quarter period. The precision is overwritten."""
    covariance, shift, vectors = gaussian
    mean, position, velocity = vectors[0], vectors[1], vectors[2]
    momentum, regression, scratch = vectors[3], vectors[4], vectors[5]
    size, width = covariance.shape
    _invert(covariance, momentum, scratch, rng)
    _condition_on_sum(covariance, regression)
    for j in range(size):
        mean[j] = regression[j] + dot(covariance[j], shift)
        velocity[j] = dot(covariance[j], momentum)
        position[j] = point[j]

    remaining = 1.0  # tan of half the time left
    for _ in range(_MOST_BOUNCES):
        wall = _first_wall(mean, position, velocity, scratch)
        arrived = scratch[wall] * remaining <= 1
        time = remaining if arrived else 1 / scratch[wall]
        sine, cosine = 2 * time / (1 + time**2), (1 - time**2) / (1 + time**2)
        for j in range(width):
            offset = position[j] - mean[j]
            position[j] = max(mean[j] + velocity[j] * sine + offset * cosine, 0.0)
            velocity[j] = velocity[j] * cosine - offset * sine
        if arrived:
            total = 0.0
            for j in range(width):
                total += position[j]
            for j in range(size):
                point[j] = position[j] / total
            return
        position[wall] = 0.0
        push = 2 * velocity[wall] / covariance[wall, wall]
        for j in range(width):
            velocity[j] -= push * covariance[wall, j]
        remaining = (remaining - time) / (1 + remaining * time)
