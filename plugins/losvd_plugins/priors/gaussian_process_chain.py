"""The Gaussian-process prior's native sampler.

The n coefficients are those of the columns of a `Process`. Given the amplitude and
length, their posterior is roughly normal: the prior times a Gaussian fit to the likelihood.
Hamiltonian Monte Carlo runs in the coordinates that make that normal a unit one, and the amplitude
and length are changed with those coordinates held, which suits strong and weak data alike.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from losvd import Floats, Likelihood
from losvd.kernels import cholesky, dot, kernel, leaf_kernel, solve_lower, solve_upper

from .gaussian_process import Process

_PATH_LENGTH = 1.5
_MOST_STEPS = 60
_SCALE_MOVES = 2
_WARMUP_ROUNDS, _SWEEPS_PER_ROUND = 5, 15
_ACCEPTANCE = 0.88


class _Problem(NamedTuple):
    form: Floats
    process: Process
    curvature: Floats  # (n, n); the log likelihood is approximated as -x' curvature x / 2 + pull' x
    pull: Floats


class _Normal(NamedTuple):
    """The prior and the approximate posterior, for one amplitude and length."""

    prior_mean: Floats  # (n,)
    prior_precision: Floats  # (n,)
    mean: Floats  # (n,)
    factor: Floats  # (n, n), the lower Cholesky factor of the precision


class ProcessChain:
    """One chain, started from the rough fit."""

    def __init__(self, likelihood: Likelihood, process: Process, rng: Generator) -> None:
        self._likelihood, self._process, self._rng = likelihood, process, rng
        self._scales = process.prior_centre[2:] + rng.normal(0, 0.3, 2)
        self._coefficients = self._start()
        self._step = 0.2
        visited = self._coefficients[None]
        for _ in range(_WARMUP_ROUNDS):
            self._problem = self._linearised(visited)
            _, visited, acceptance = self._run(_SWEEPS_PER_ROUND, 1)
            self._step = min(self._step * np.exp(1.5 * (acceptance - _ACCEPTANCE)), 0.5)

    def advance(self, draws: int, thin: int) -> Floats:
        return self._run(draws, thin)[0]

    def _run(self, count: int, thin: int) -> tuple[Floats, Floats, float]:
        light = np.empty((count, len(self._likelihood.velocity)))
        visited = np.empty((count, len(self._coefficients)))
        state = self._coefficients, self._scales, self._step
        return light, visited, _sample(self._problem, *state, thin, light, visited, self._rng)

    def _start(self) -> Floats:
        """Return coefficients that follow the rough fit wherever it has light."""
        process, rough = self._process, self._likelihood.rough_losvd
        weight = np.sqrt(100 * rough / rough.max() + 0.01)
        columns = np.column_stack([process.columns, np.ones(len(rough))]) * weight[:, None]
        variance = np.r_[
            process.prior_scale[:2] ** 2, _wave_variance(process.frequency, self._scales)
        ]
        normal = columns.T @ columns + np.diag(np.append(1 / variance, 0))
        return np.linalg.solve(normal, (np.log(rough + 1e-6) * weight) @ columns)[:-1]

    def _linearised(self, visited: Floats) -> _Problem:
        """Return the problem, with a Gauss-Newton likelihood averaged over (draws, n) values."""
        form, columns = self._likelihood.form, self._process.columns
        logarithm = visited @ columns.T
        light = np.exp(logarithm - logarithm.max(axis=1, keepdims=True))
        light /= light.sum(axis=1, keepdims=True)
        slopes = light[..., None] * (columns - light[:, None] @ columns)
        pulled = (form @ slopes).swapaxes(1, 2)
        curvature = pulled @ slopes
        pull = curvature @ visited[..., None] - pulled @ light[..., None]
        return _Problem(form, self._process, curvature.mean(axis=0), pull.mean(axis=0)[:, 0])


@kernel
def _wave_variance(frequency: Floats, scales: Floats) -> Floats:
    """Return the spectral density of a Matern 5/2 process of this log amplitude and log length."""
    variance, length = np.empty(len(frequency)), np.exp(scales[1])
    height = np.exp(2 * scales[0]) * length * 16 * 5**2.5 / 3
    for k in range(len(frequency)):
        variance[k] = height / (5 + (length * frequency[k]) ** 2) ** 3
    return variance


@kernel
def _normal(problem: _Problem, scales: Floats) -> _Normal:
    process, size = problem.process, len(problem.pull)
    variance = _wave_variance(process.frequency, scales)
    normal = _Normal(np.empty(size), np.empty(size), np.empty(size), problem.curvature.copy())
    for k in range(size):
        normal.prior_mean[k] = process.prior_centre[k] if k < 2 else 0.0
        normal.prior_precision[k] = 1 / (process.prior_scale[k] ** 2 if k < 2 else variance[k - 2])
        normal.factor[k, k] += normal.prior_precision[k]
        normal.mean[k] = problem.pull[k] + normal.prior_precision[k] * normal.prior_mean[k]
    cholesky(normal.factor)
    solve_lower(normal.factor, normal.mean)
    solve_upper(normal.factor, normal.mean)
    return normal


@leaf_kernel
def _log_density(
    problem: _Problem,
    normal: _Normal,
    coefficients: Floats,
    light: Floats,
    work: Floats,
    slope: Floats,
) -> float:
    """Return the log density given the scales; fill `light`, and `slope` with its gradient."""
    columns, highest, total, chi2 = problem.process.columns, -np.inf, 0.0, 0.0
    for j in range(len(light)):
        light[j] = dot(columns[j], coefficients)
        highest = max(highest, light[j])
    for j in range(len(light)):
        light[j] = np.exp(max(light[j] - highest, -60.0))
        total += light[j]
    for j in range(len(light)):
        light[j] /= total
    for j in range(len(light)):
        work[j] = dot(problem.form[j], light)
        chi2 += work[j] * light[j]

    density = -0.5 * chi2
    for k in range(len(slope)):
        offset = coefficients[k] - normal.prior_mean[k]
        square = offset**2 * normal.prior_precision[k]
        # The first two have Student-t priors.
        density -= 2 * np.log1p(square / 3) if k < 2 else square / 2
        slope[k] = -offset * normal.prior_precision[k] * (4 / (3 + square) if k < 2 else 1.0)
    for j in range(len(light)):
        by_logarithm = light[j] * (chi2 - work[j])
        for k in range(len(slope)):
            slope[k] += by_logarithm * columns[j, k]
    return density


@leaf_kernel
def _log_volume(process: Process, normal: _Normal, scales: Floats) -> float:
    """Return the scales' log prior, the waves' normalisation and the coordinates' log Jacobian."""
    ratio, squares = 1.0, 0.0
    for k in range(len(normal.mean)):
        ratio *= np.sqrt(normal.prior_precision[k]) / normal.factor[k, k]
    for k in range(2):
        squares += ((scales[k] - process.prior_centre[2 + k]) / process.prior_scale[2 + k]) ** 2
    return np.log(ratio) - 0.5 * squares


@kernel
def _sample(
    problem: _Problem,
    coefficients: Floats,
    scales: Floats,
    step: float,
    thin: int,
    light: Floats,
    visited: Floats,
    rng: Generator,
) -> float:
    """Fill (draws, V) `light` and (draws, n) `visited`; return the share of paths accepted."""
    size, accepted = len(coefficients), 0
    trial, momentum, slope, move = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    work, normal = np.empty(light.shape[1]), _normal(problem, scales)
    for sweep in range(len(light) * thin):
        row = light[sweep // thin]
        density = _log_density(problem, normal, coefficients, row, work, slope)
        for k in range(size):
            trial[k], momentum[k] = coefficients[k], rng.standard_normal()
        energy = 0.5 * dot(momentum, momentum) - density
        # The step size is random, since the posterior's curvature varies, mostly in the wings.
        length = step * (0.4 + rng.random())
        steps, trial_density = min(int(_PATH_LENGTH / length) + 1, _MOST_STEPS), density
        for done in range(steps + 1):
            solve_lower(normal.factor, slope)
            for k in range(size):
                momentum[k] += length * slope[k] * (1.0 if 0 < done < steps else 0.5)
                move[k] = length * momentum[k]
            if done < steps:
                solve_upper(normal.factor, move)
                for k in range(size):
                    trial[k] += move[k]
                trial_density = _log_density(problem, normal, trial, row, work, slope)
        if -rng.standard_exponential() < energy + trial_density - 0.5 * dot(momentum, momentum):
            density, accepted = trial_density, accepted + 1
            for k in range(size):
                coefficients[k] = trial[k]

        for _ in range(_SCALE_MOVES):
            trial_scales, proposal_scale = scales.copy(), 0.1 + 0.6 * rng.random()
            for k in range(2):
                trial_scales[k] += proposal_scale * rng.standard_normal()
            other = _normal(problem, trial_scales)
            for k in range(size):
                trial[k] = 0.0
                for i in range(k, size):
                    trial[k] += normal.factor[i, k] * (coefficients[i] - normal.mean[i])
            solve_upper(other.factor, trial)
            for k in range(size):
                trial[k] += other.mean[k]
            trial_density = _log_density(problem, other, trial, row, work, slope)
            gain = trial_density + _log_volume(problem.process, other, trial_scales)
            gain -= density + _log_volume(problem.process, normal, scales)
            if -rng.standard_exponential() < gain:
                normal, density = other, trial_density
                scales[0], scales[1] = trial_scales[0], trial_scales[1]
                for k in range(size):
                    coefficients[k] = trial[k]
        _log_density(problem, normal, coefficients, row, work, slope)
        for k in range(size):
            visited[sweep // thin, k] = coefficients[k]
    return accepted / (len(light) * thin)
