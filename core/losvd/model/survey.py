"""A first look at one bin, which needs no prior: where its light is, and what its noise is like."""

from collections.abc import Callable
from functools import partial

import numpy as np

from losvd.base.arrays import Floats
from losvd.model.gas import Gas
from losvd.model.gas_search import (
    find_broader,
    find_first,
    find_leftover,
    free_profile,
    give_up,
    split_first,
    without_match,
)
from losvd.model.grid import GridRule, gaussian
from losvd.model.linear_model import LinearModel
from losvd.model.search import Lines, Pursuit

_MOST_ROUNDS = 8
_MOST_FALSE_STARTS = 3
# Of the gas lines' variance, between rounds. One component converges quadratically, and more steps
# follow. Two trade light slowly, as the outliers in their wings come back.
_SETTLED = {1: 0.15, 2: 0.03, 3: 0.03}
_STRAY, _STRAY_SIGMAS = 300.0, 1.7  # rms about the first match: km/s, and its sigmas
_NOISIER, _FAR_NOISIER = 1.1, 2.0  # than without the gas's pixels


class Survey:
    """Settles a model by Gauss-Newton steps.

    Attributes:
        velocity, losvd: (V,) a wide grid, and a rough LOSVD on it.
    """

    def __init__(self, model: LinearModel, rule: GridRule, lines: Lines, gas: Gas | None) -> None:
        self._model, self.velocity = model, rule.survey(lines.velocity, lines.sigma)
        step = self.velocity[1] - self.velocity[0]
        self.losvd: Floats = gaussian(self.velocity, lines.velocity, max(lines.sigma, step))
        self._lines, self._first_losvd, self._widest = lines, self.losvd, np.inf
        self._pursue = Pursuit(self.velocity)
        # Until the noise is known, no second Gaussian can be judged.
        self._step(reshape=False)
        self._settle(1 if model.is_precise else 2)
        self._noise_without_gas = self._noise_scales()
        if gas is not None:
            self._fit_gas(gas)
        for number, segment in enumerate(model.all_segments):
            segment.learn_correlation(self._fits[number], self._marginal.fitted_directions(number))

    def _step(self, reshape: bool = True) -> bool:
        """Take one step; return whether the outliers or the gas changed."""
        model, gas = self._model, self._model.gas
        self._marginal = model.linearise(self.velocity, self.losvd)
        if reshape:
            self._take(self._pursue(self._marginal.form))
        before = gas.variance if gas else 0.0
        self._fits = model.update(self._marginal, self.losvd)
        changed = [
            one.learn_outliers(fit) for one, fit in zip(model.all_segments, self._fits, strict=True)
        ]
        moved = np.abs(gas.variance - before) / gas.observed_variance() if gas else np.zeros(1)
        return any(changed) or moved.max() > _SETTLED[len(moved)]

    def _settle(self, least: int) -> None:
        for done in range(1, _MOST_ROUNDS):
            if not self._step() and done >= least:
                return

    def _noise_scales(self) -> Floats:
        return np.array([segment.noise_scale for segment in self._model.all_segments])

    def _take(self, losvd: Floats) -> None:
        """Move to this (V,) LOSVD or, if it strays too far from the first match, back to that."""
        strays = losvd @ (self.velocity - self._lines.velocity) ** 2 > self._widest**2
        self.losvd = self._first_losvd if strays else losvd

    def _fit_gas(self, gas: Gas) -> None:
        # A very broad LOSVD can stand in for emission that is not yet modelled, and hide it.
        self._widest = max(_STRAY, _STRAY_SIGMAS * self._lines.sigma)
        self._take(self.losvd)
        self._add_gas(gas)
        if gas.detected:
            self._complete_gas(gas)
        self._widest = np.inf
        if self.losvd is self._first_losvd:
            self._settle(2)

    def _add_gas(self, gas: Gas) -> None:
        stellar_velocity, searched = float(self.losvd @ self.velocity), self._fits
        self._model.gas = gas
        undo = self._undoing(gas)
        for _ in range(_MOST_FALSE_STARTS):
            find_first(gas, searched, stellar_velocity)
            if self._keeps_another(gas, partial(split_first, gas, searched, stellar_velocity)):
                return
            searched = without_match(gas, searched)
            self._refit_with(gas)
            if not gas.detected or gas.is_real(0):
                break
            # It may have been a cosmic ray, which must neither stay in the fit nor hide real lines.
            undo()
        else:
            give_up(gas, stellar_velocity)
            self._refit_with(gas)
        if not gas.detected:
            give_up(gas, stellar_velocity)
        elif not self._keeps_another(gas, lambda: find_leftover(gas, self._fits, stellar_velocity)):
            self._add_broader(gas)

    def _complete_gas(self, gas: Gas) -> None:
        """Add an active nucleus's broad lines, and whatever else two Gaussians cannot describe."""
        if free_profile(gas, self._marginal, self.losvd):
            self._model.forget_scales("gas profiles", "ripples")
            self._settle(3)
            # A wide component may only have stood in for the departures.
            if len(gas.velocity) > 1 and not gas.is_real(1):
                gas.keep([0])
                self._settle(1)
        if gas.departures or len(gas.velocity) > 1:
            self._add_broader(gas)

    def _add_broader(self, gas: Gas) -> None:
        # Left to set their own amplitude, the ripples would take a broad line for continuum.
        calm = self._model.with_weak_ripples(self.velocity, self.losvd) or self._marginal
        self._keeps_another(gas, lambda: find_broader(gas, calm, self.losvd))

    def _keeps_another(self, gas: Gas, start: Callable[[], bool]) -> bool:
        """Fit the components that `start` may find; undo it all if they fit badly or are alike.

        Two alike are degenerate, and can run far from the data.
        """
        undo = self._undoing(gas)
        if not start():
            return False
        tolerable = np.maximum(self._noise_scales(), _FAR_NOISIER * self._noise_without_gas)
        self._model.forget_scales("gas profiles")
        self._refit_with(gas)
        if (order := gas.distinct_order()) and np.all(self._noise_scales() < tolerable):
            gas.keep(order)
            return True
        undo()
        return False

    def _undoing(self, gas: Gas) -> Callable[[], None]:
        """Return a function that brings back the present estimate."""
        # Steps replace these objects' attributes, and change none in place.
        before = [(one, vars(one).copy()) for one in (self, self._model, gas, *gas.segments)]

        def undo() -> None:
            for one, attributes in before:
                vars(one).update(attributes)

        return undo

    def _refit_with(self, gas: Gas) -> None:
        for number, segment in enumerate(gas.segments):
            segment.restore(gas.spectrum(number))
        before = self._noise_scales()
        changed = self._step(reshape=False)
        misfit = self._noise_scales() > _NOISIER * before
        # Further steps about a cosmic ray would only disguise it.
        if len(gas.velocity) > 1 or ((changed or misfit.any()) and not gas.is_spike(0)):
            self._settle(1)
