"""Offsets between the wavelength scales of a spectrograph's arms, which are fitted if significant.

The arm that best constrains the stellar velocity is the reference. The model is linear in an offset
only over a fraction of a line's width, so the caller shifts the arm's wavelengths and fits again.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Floats, Ints
from losvd.data.sparse_rows import SparseRows
from losvd.data.term_model import Measured, TermModel, TermPosterior, TermPrior
from losvd.inference.background import TERMS
from losvd.inference.linearisation import Linearisation, with_terms
from losvd.inference.term_fit import TermFit

_SCALE = 50.0  # km/s
_DETECTED = 4.0  # sigma
# Smaller offsets can come from the templates, or from dust that weights the gas unevenly.
_LEAST = 25.0  # km/s
_TAPS = 12  # either side


def _derivative(values: Floats) -> Floats:
    """Return the (P,) derivative per pixel. A tapered sinc stays accurate for narrow lines."""
    lags = np.arange(1, _TAPS + 1)
    taps = (-1.0) ** (lags + 1) / lags * np.exp(-((2.5 * lags / _TAPS) ** 2))
    padded = np.pad(values, _TAPS, "reflect", reflect_type="odd")
    return np.convolve(padded, np.concatenate([taps[::-1], [0], -taps]), "valid")


@dataclass(frozen=True, eq=False)
class ArmOffsets(TermModel):
    """The residual velocity offsets of n arms, in km/s.

    Attributes:
        arms: (n,) their numbers.
        applied: (n,) the offsets that have already been removed from their wavelengths.
        slopes: (n, P) the change in the model for each km/s.
    """

    arms: Ints
    applied: Floats
    slopes: Floats
    parameters: Floats
    prior: TermPrior

    @classmethod
    def of(cls, about: Linearisation, arm: Ints, applied: Mapping[int, float]) -> Self:
        """Return the term for pixels in these (P,) arms, of which some were already moved."""
        model, log_wavelength = about.model, np.log(about.model.pixels.rest)
        whole, added = about.spectra(about.losvd)

        def slope(fluxes: list[Floats]) -> Floats:
            parts = zip(fluxes, model.spans, strict=True)
            by_log = [_derivative(flux) / np.gradient(log_wavelength[span]) for flux, span in parts]
            return -model.joined(by_log) / SPEED_OF_LIGHT

        stars = slope([one - light for one, light in zip(whole, added, strict=True)])
        information = np.bincount(arm, about.fit.weight * stars**2)
        information[list(applied)] = -1
        arms = np.setdiff1d(arm, np.argmax(information))
        moved, zeros = np.array([applied.get(number, 0.0) for number in arms]), np.zeros(len(arms))
        prior = TermPrior.independent(-moved, zeros + _SCALE)
        return cls(arms, moved, slope(whole) * (arm == arms[:, None]), zeros, prior)

    def light(self) -> tuple[Floats, SparseRows]:
        return self.parameters @ self.slopes, SparseRows.of(self.slopes)

    def at(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)

    def report(self, posterior: TermPosterior) -> dict[str, Any]:
        offsets = self.applied + self.parameters
        largest = int(np.argmax(np.abs(offsets)))
        return {"arm_offset": Measured(offsets[largest], np.eye(len(offsets))[largest])}

    def significant(self, about: Linearisation) -> dict[int, float]:
        """Return the total offset, in km/s, of each arm whose residual offset is significant."""
        fit = TermFit(about.fit.background, [self, *about.fit.terms])
        marginal, count = with_terms(fit, []), len(self.arms)
        own = slice(first := marginal.place(TERMS).start, first + count)
        # The LOSVD was a compromise between the arms, so it must be free to move too.
        losvd, form = about.losvd, marginal.form
        shift = np.gradient(losvd)
        shift -= shift.sum() * losvd
        variance = 1 / max(float(shift @ form @ shift), 1.0)
        best = losvd - shift * variance * (shift @ form @ losvd)
        steps, coupled = marginal.regression[own] @ best, marginal.regression[own] @ shift
        errors = np.sqrt(np.diag(marginal.covariance(own)) + variance * coupled**2)
        is_moved = self.applied != 0
        wanted = np.abs(steps) > np.where(is_moved, 2 * errors, _DETECTED * errors)
        wanted &= np.abs(steps) > np.where(is_moved, _LEAST / 5, _LEAST)
        return dict(zip(self.arms[wanted].tolist(), (self.applied + steps)[wanted], strict=True))
