"""The mixture's native sampler: Hamiltonian and Metropolis moves, on tabulated Gaussians."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from losvd import Floats, Ints, Likelihood
from losvd.kernels import leaf_kernel

from . import mixture_moves as moves
from .mixture_hmc import leapfrog
from .mixture_moves import (
    CENTRE,
    COLUMNS,
    LOG_WEIGHT,
    LOG_WIDTH,
    SHARED_ROWS,
    WEIGHT,
    WIDTH,
    Constants,
)
from .mixture_table import Tables, add_from, chi2_at, tabulate

_HMC, _REDRAW, _SPREAD, _SHARED = range(4)
# The likelihood is tempered during warm-up, so that the chain does not stick where it began.
_WARMUP_POWERS = np.repeat([0.03, 0.1, 0.3, 1.0], [2, 2, 2, 10])
# The initial leapfrog step, in units of `_relative_precision`; the warm-up then tunes it.
_FIRST_STEP, _TARGET_ACCEPTANCE, _TUNING_RATE = 1.5, 0.72, 0.12


class _State(NamedTuple):
    """The current mixture, a proposed one, and preallocated arrays for comparing them."""

    mixture: Floats  # see `mixture_moves`
    trial: Floats
    total: Floats  # (n,) the mixture's coordinates; see `Tables`
    change: Floats  # (n,) what the proposal adds to them
    gradient: Floats  # (n,) workspace
    momentum: Floats  # (C, 3) workspace
    curve: Floats  # (V,) workspace, padded
    step: Floats  # (1,) see `_FIRST_STEP`
    schedule: Ints  # see `_schedule`


class MixtureChain:
    """One chain, started from Gaussians of equal weight at `centres`, `width` km/s wide."""

    def __init__(
        self,
        likelihood: Likelihood,
        constants: Constants,
        centres: Floats,
        width: float,
        rng: Generator,
    ) -> None:
        velocity, step = likelihood.velocity, likelihood.velocity[1] - likelihood.velocity[0]
        mixture = np.empty((len(centres) + SHARED_ROWS, COLUMNS))
        mixture[:, WEIGHT] = constants.concentration
        mixture[:, CENTRE] = (np.pad(centres, (0, SHARED_ROWS), "mean") - velocity[0]) / step
        mixture[:, WIDTH] = width / step
        mixture[moves.WIDTH_SPREAD, WIDTH] = 1.0
        mixture[:, [LOG_WEIGHT, LOG_WIDTH]] = np.log(mixture[:, [WEIGHT, WIDTH]])
        self._tables = tabulate(likelihood)
        total, change, gradient = np.zeros((3, self._tables.coordinates.shape[2]), "f4")
        self._state = _State(
            *(mixture, mixture.copy(), total, change, gradient, np.zeros((len(centres), 3))),
            np.zeros(self._tables.curves.shape[2], "f4"),
            np.array([_FIRST_STEP]),
            _schedule(len(centres)),
        )
        self._constants, self._rng, self._size = constants, rng, len(velocity)
        self._precision = _relative_precision(likelihood.form, likelihood.rough_losvd)
        self._warmup = _WARMUP_POWERS

    def advance(self, draws: int, thin: int) -> Floats:
        light, warmup, self._warmup = np.zeros((draws, self._size)), self._warmup, np.empty(0)
        settings = self._constants, self._precision, warmup, thin
        _sample(self._state, self._tables, *settings, light, self._rng)
        return light / light.sum(axis=1, keepdims=True)


@cache
def _schedule(count: int) -> Ints:
    """Return a sweep's (moves, 3): the kind, and the first and last of the rows that it changes.

    A fixed order mixes as well as a random one, and avoids mispredicted branches.
    """
    last = count + SHARED_ROWS - 1
    shared = [(_SHARED, row, row) for row in range(count, last + 1)] * 2
    one_round = [(_HMC, 0, count - 1), *shared, (_SPREAD, 0, last), *shared]
    redraws = [(_REDRAW, c, c) for c in range(count)]
    return np.array([*one_round, *one_round, *redraws] * 2)


def _relative_precision(form: Floats, losvd: Floats) -> float:
    """Return the error on the LOSVD's position, in units of the width of its features."""
    slope = np.convolve(losvd, [1, 0, -1], "same")
    slope -= slope.sum() * losvd
    change = slope * np.linalg.norm(losvd) / np.linalg.norm(slope) / np.sqrt(2)
    return float(1 / np.sqrt(change @ form @ change + 4))


@leaf_kernel
def _add_gaussian(table: Floats, mixture: Floats, c: int, sign: float, row: Floats) -> None:
    add_from(table, sign * mixture[c, WEIGHT], mixture[c, CENTRE], mixture[c, LOG_WIDTH], row)


@leaf_kernel
def _clear(row: Floats) -> None:
    for k in range(len(row)):
        row[k] = 0


@leaf_kernel
def _copy_row(source: Floats, target: Floats, row: int) -> None:
    for column in range(COLUMNS):
        target[row, column] = source[row, column]


@leaf_kernel
def _sweep(
    state: _State,
    table: Floats,
    constants: Constants,
    precision: float,
    power: float,
    tuning: float,
    rng: Generator,
) -> None:
    """Make the schedule's moves, with the likelihood raised to `power`."""
    mixture, trial, total, change, gradient, momentum, _, step, schedule = state
    count, precision = len(mixture) - SHARED_ROWS, min(precision / np.sqrt(power), 0.5)
    # The LOSVD does not depend on the total weight, so that is drawn from its prior.
    factor = rng.standard_gamma(count * constants.concentration) / moves.moments(mixture)[0]
    _clear(total)
    _clear(change)
    for c in range(count):
        mixture[c, WEIGHT] *= factor
        mixture[c, LOG_WEIGHT] = np.log(mixture[c, WEIGHT])
        _copy_row(mixture, trial, c)
        _add_gaussian(table, mixture, c, 1.0, total)

    log_prior, chi2 = moves.log_prior(mixture, constants), chi2_at(total, change)
    for move in range(len(schedule)):
        kind, first, last = schedule[move, 0], schedule[move, 1], schedule[move, 2]
        if kind == _SHARED:
            log_ratio = moves.nudge_shared(trial, first - len(trial), constants, rng)
        elif kind == _HMC:
            stride = step[0] * precision
            log_ratio = leapfrog(
                trial, table, constants, power, stride, momentum, change, gradient, rng
            )
        elif kind == _SPREAD:
            log_ratio = moves.change_spreads(trial, precision, rng)
        else:
            log_ratio = moves.redraw_one(trial, first, constants, rng)
        trial_log_prior, trial_chi2 = moves.log_prior(trial, constants), chi2
        if kind != _SHARED and log_ratio > -np.inf:
            if kind != _HMC:
                _clear(change)
                for c in range(count):
                    _add_gaussian(table, trial, c, 1.0, change)
            for k in range(len(total)):
                change[k] -= total[k]
            trial_chi2 = chi2_at(total, change)
        log_ratio += trial_log_prior - log_prior - 0.5 * power * (trial_chi2 - chi2)
        accepted = -rng.standard_exponential() < log_ratio
        if accepted:
            log_prior, chi2 = trial_log_prior, trial_chi2
            for k in range(len(total) if kind != _SHARED else 0):
                total[k] += change[k]
            for c in range(first, last + 1):
                _copy_row(trial, mixture, c)
        else:
            for c in range(first, last + 1):
                _copy_row(mixture, trial, c)
        if kind == _HMC:
            step[0] *= 1 + tuning * (accepted - _TARGET_ACCEPTANCE)


@leaf_kernel
def _sample(
    state: _State,
    tables: Tables,
    constants: Constants,
    precision: float,
    warmup: Floats,
    thin: int,
    light: Floats,
    rng: Generator,
) -> None:
    """Sweep once for each power of the `warmup`, and then fill each row of `light` with a draw."""
    mixture, curve = state.mixture, state.curve
    for sweep in range(-len(warmup), len(light) * thin):
        power, tuning = (warmup[sweep], _TUNING_RATE) if sweep < 0 else (1.0, 0.0)
        _sweep(state, tables.coordinates, constants, precision, power, tuning, rng)
        if sweep >= 0 and (sweep + 1) % thin == 0:
            _clear(curve)
            for c in range(len(mixture) - SHARED_ROWS):
                _add_gaussian(tables.curves, mixture, c, 1.0, curve)
            for j in range(light.shape[1]):
                light[sweep // thin, j] = curve[j]
