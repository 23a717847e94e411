"""A proposal close to the posterior: a mixture, thinned by an interpolant of the density.

The interpolant only shapes the proposal, whose density is known exactly, so its errors cost
time and not accuracy. Points lie in the unit box.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from losvd import Floats

from .mixture import Mixture

_DEPTH = 20.0
"""Points farther than this below the highest log density say nothing useful about the peak."""
_KERNEL_LENGTH = 6.0
_KERNEL_VARIANCE = 300.0
"""The length is in standard deviations of the points, the variance in squared log density."""
_LEAST, _MOST = 0.04, 20.0
"""Limits on the factor by which the interpolant may change the mixture's density."""
_BLOCK = 128
"""Points interpolated at a time, so that their kernel stays in the processor's cache."""
_TYPICAL = 150
_EXPLORING = 0.6
"""The next mixture is fitted to this power of the density, so that it covers the far tails."""


class Interpolant:
    """A quadratic plus a kernel regression through (n, D) points and their log densities."""

    def __init__(self, points: Floats, log_values: Floats) -> None:
        self._highest = log_values.max()
        depth = self._highest - log_values
        near = depth <= max(_DEPTH, np.median(depth))
        self._mean = points[near].mean(axis=0)
        self._whiten = np.linalg.inv(np.linalg.cholesky(np.cov(points[near].T))).T
        self._pairs = np.transpose(
            list(combinations_with_replacement(range(points.shape[1] + 1), 2))
        )
        self._fit(points[near], depth[near])
        # The depths of the other points matter only where the fit would take them for good ones.
        cut = depth[near].max()
        mistaken = ~near & (self._highest - self(points) < cut)
        if mistaken.any():
            self._fit(points[near | mistaken], np.minimum(depth, 1.5 * cut)[near | mistaken])

    def _fit(self, points: Floats, depth: Floats) -> None:
        self._nodes = (points - self._mean) @ self._whiten
        monomials = self._monomials(self._nodes)
        covariance = _KERNEL_VARIANCE * self._kernel(self._nodes) + monomials @ monomials.T
        # Points of low density get large errors, so that a sharp drop does not cause ringing.
        covariance.flat[:: len(depth) + 1] += (0.03 + (depth / 20) ** 2) ** 2
        self._level = depth.mean()
        weights = cho_solve(cho_factor(covariance, check_finite=False), self._level - depth)
        self._weights, self._coefficients = _KERNEL_VARIANCE * weights, monomials.T @ weights

    def __call__(self, points: Floats) -> Floats:
        whitened = (points - self._mean) @ self._whiten
        fitted = [
            self._kernel(block) @ self._weights + self._monomials(block) @ self._coefficients
            for block in np.array_split(whitened, len(points) // _BLOCK + 1)
        ]
        return self._highest + np.minimum(np.concatenate(fitted) - self._level, 1)

    def _monomials(self, whitened: Floats) -> Floats:
        padded = np.column_stack([whitened, np.ones(len(whitened))])
        return padded[:, self._pairs[0]] * padded[:, self._pairs[1]]

    def _kernel(self, whitened: Floats) -> Floats:
        """Return the (m, n) inverse multiquadric, from one matrix product."""
        own, nodes = whitened / _KERNEL_LENGTH, self._nodes / _KERNEL_LENGTH
        left = np.column_stack([-2 * own, (own**2).sum(axis=1) + 1, np.ones(len(own))])
        right = np.column_stack([nodes, np.ones(len(nodes)), (nodes**2).sum(axis=1)])
        squared = left @ right.T
        return np.reciprocal(np.sqrt(squared, out=squared), out=squared)


class Round:
    """Draws from the mixture times a bounded factor, towards a `power` of any interpolant.

    Attributes:
        points: about `count` independent draws, made by thinning the mixture's.
    """

    def __init__(
        self,
        mixture: Mixture,
        interpolant: Interpolant | None,
        power: float,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self._mixture, self._interpolant, self._power = mixture, interpolant, power
        self._trials, tried = np.empty((0, mixture.centres.shape[1])), 0
        while len(self._trials) < _MOST * count:
            batch = mixture.draw(8 * count, rng)
            self._trials = np.concatenate([self._trials, batch[((batch > 0) & (batch < 1)).all(1)]])
            tried += len(batch)
        self._log_offered = mixture.log_density(self._trials)
        ratio = self._log_ratio(self._trials, self._log_offered)
        self._log_mean_ratio = np.logaddexp.reduce(_capped(ratio)) - np.log(len(ratio))
        factor = np.exp(self._bounded(ratio))
        rate = min(count / factor.sum(), 1 / _MOST)
        self._log_rate = np.log(rate * tried)
        self.points = self._trials[rng.random(len(factor)) < rate * factor]

    def log_intensity(self, points: Floats) -> Floats:
        """Return the log of the expected draws per unit volume, at (n, D) points in the box."""
        offered = self._mixture.log_density(points)
        return self._log_rate + offered + self._bounded(self._log_ratio(points, offered))

    def resampled(self, interpolant: Interpolant, rng: np.random.Generator) -> Floats:
        """Return (n, D) rough draws from a flattened interpolant, for fitting the next mixture."""
        weights = softmax(_capped(_EXPLORING * interpolant(self._trials) - self._log_offered))
        return rng.choice(self._trials, _TYPICAL, p=weights)

    def _log_ratio(self, points: Floats, log_offered: Floats) -> Floats:
        if self._interpolant is None:
            return np.zeros(len(points))
        return self._power * self._interpolant(points) - log_offered

    def _bounded(self, log_ratio: Floats) -> Floats:
        return np.clip(log_ratio - self._log_mean_ratio, np.log(_LEAST), np.log(_MOST))


def _capped(log_ratio: Floats) -> Floats:
    """Limit the few largest ratios, which are often the interpolant's own errors."""
    rank = len(log_ratio) - len(log_ratio) // 200 - 1
    return np.minimum(log_ratio, np.partition(log_ratio, rank)[rank])
