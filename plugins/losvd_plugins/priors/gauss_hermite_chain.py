"""The Gauss-Hermite prior's native sampler: random-walk Metropolis, tuned during the warm-up."""

import numpy as np
from numpy.random import Generator

from losvd import Floats, Likelihood
from losvd.kernels import dot, hermite_terms, kernel, leaf_kernel

_MOVES_PER_SWEEP = 25
_WARMUP_ROUNDS = 4
_SWEEPS_PER_ROUND = 40


class GaussHermiteChain:
    """One chain over (V, log sigma, h3, h4), from `start`."""

    def __init__(self, likelihood: Likelihood, start: Floats, rng: Generator) -> None:
        self._velocity, self._parameters, self._rng = likelihood.velocity, start, rng
        self._form = likelihood.form
        self._steps = np.diag([10, 0.05, 0.03, 0.03])
        for _ in range(_WARMUP_ROUNDS):
            visited = self._run(_SWEEPS_PER_ROUND, 1)[1][_SWEEPS_PER_ROUND // 4 :]
            previous = self._steps @ self._steps.T
            self._steps = np.linalg.cholesky(np.cov(visited.T) + 0.02 * previous)

    def advance(self, draws: int, thin: int) -> Floats:
        return self._run(draws, thin)[0]

    def _run(self, count: int, thin: int) -> tuple[Floats, Floats]:
        draws = np.empty((count, len(self._velocity)))
        model = self._parameters, self._steps, self._velocity, self._form
        return draws, _sample(*model, thin, draws, self._rng)


@leaf_kernel
def _fill_losvd(parameters: Floats, velocity: Floats, losvd: Floats) -> None:
    sigma, total = np.exp(parameters[1]), 0.0
    for j in range(len(velocity)):
        w = (velocity[j] - parameters[0]) / sigma
        third, fourth = hermite_terms(w)
        losvd[j] = np.exp(-0.5 * w**2) * max(1 + parameters[2] * third + parameters[3] * fourth, 0)
        total += losvd[j]
    for j in range(len(velocity)):
        losvd[j] /= total


@leaf_kernel
def _log_posterior(parameters: Floats, velocity: Floats, form: Floats, losvd: Floats) -> float:
    """Return the log density; `losvd` is workspace."""
    centre, log_sigma, h3, h4 = parameters[0], parameters[1], parameters[2], parameters[3]
    half_step = (velocity[1] - velocity[0]) / 2
    if not velocity[0] < centre < velocity[-1] or log_sigma < np.log(half_step):
        return -np.inf
    _fill_losvd(parameters, velocity, losvd)
    chi2 = 0.0
    for j in range(len(losvd)):
        chi2 += losvd[j] * dot(form[j], losvd)
    return -0.5 * (chi2 + (log_sigma - 4.9) ** 2 + (h3 / 0.1) ** 2 + (h4 / 0.1) ** 2)


@kernel
def _sample(
    parameters: Floats,
    steps: Floats,
    velocity: Floats,
    form: Floats,
    thin: int,
    draws: Floats,
    rng: Generator,
) -> Floats:
    """Fill `draws`, and return the (draws, 4) parameters behind them."""
    visited = np.empty((len(draws), 4))
    losvd, trial, noise = np.empty(len(velocity)), np.empty(4), np.empty(4)
    for row in range(len(visited)):
        for _ in range(thin):
            current = _log_posterior(parameters, velocity, form, losvd)
            for _ in range(_MOVES_PER_SWEEP):
                size = 0.2 + 1.3 * rng.random()
                for k in range(4):
                    noise[k] = size * rng.standard_normal()
                for k in range(4):
                    trial[k] = parameters[k] + dot(steps[k], noise)
                proposed = _log_posterior(trial, velocity, form, losvd)
                if -rng.standard_exponential() < proposed - current:
                    current = proposed
                    for k in range(4):
                        parameters[k] = trial[k]
        _fill_losvd(parameters, velocity, draws[row])
        for k in range(4):
            visited[row, k] = parameters[k]
    return visited
