"""A term's model in one bin: a spectrum with parameters, their prior, and alternative forms.

The fit refines all the terms' parameters together, with the stars and the continuum integrated out.
It then tries what the terms propose, and keeps a proposal if the evidence rises.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import lgamma
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from losvd.base.arrays import Bools, Floats, Ints
from losvd.data.sparse_rows import SparseRows

# The Student-t's degrees of freedom. Its heavy tails let the data overrule a prior that is wrong.
_FREEDOM = 3.0
_LOG_NORM = 2 * (lgamma(_FREEDOM / 2) - lgamma((_FREEDOM + 1) / 2)) + np.log(_FREEDOM / 2)


@dataclass(frozen=True)
class Pixels:
    """The P pixels of one bin that are fitted, in ascending order. They may have gaps.

    Attributes:
        number: of the bin.
        index: (P,) their places on the wavelength axis of the binned spectra.
        rest, fwhm: (P,) wavelength and resolution, in rest-frame air angstroms.
        usable: (P,) false at bad and masked pixels.
        unit: the stars' median flux, in the input's unit. Terms give their light in units of it.
    """

    number: int
    redshift: float
    index: Ints
    rest: Floats
    fwhm: Floats
    usable: Bools
    unit: float


@dataclass(frozen=True)
class TermPrior:
    """A prior on n parameters x: each of `contrasts @ x - centre` is a Student-t(3) variable.

    Attributes:
        contrasts: (n, n), each row divided by its scale.
        centre: (n,) in the same units.
        low, high: (n,) bounds on x.
        penalty: minus twice the log of the prior odds of the term having this form at all.
    """

    contrasts: Floats
    centre: Floats
    low: Floats
    high: Floats
    penalty: float = 0.0

    @classmethod
    def independent(
        cls,
        centre: Sequence[float] | Floats,
        scale: Sequence[float] | Floats,
        low: Sequence[float] | float = -np.inf,
        high: Sequence[float] | float = np.inf,
        penalty: float = 0.0,
    ) -> "TermPrior":
        """Return the prior of parameters that each have their own centre and scale."""
        weight = 1 / np.array(scale, float)
        ones = np.ones(len(weight))
        return cls(np.diag(weight), weight * centre, ones * low, ones * high, penalty)

    def expansion(self, parameters: Floats) -> tuple[float, Floats, Floats]:
        """Return minus twice the log density, and its Gaussian approximation at `parameters`.

        The approximation is given as the (n,) gradient of the log density and an (n, n) precision.
        """
        score = self.contrasts @ parameters - self.centre
        weighted = self.contrasts.T * ((_FREEDOM + 1) / (_FREEDOM + score**2))
        cost = (_FREEDOM + 1) * np.log1p(score**2 / _FREEDOM).sum() + self._constant
        return cost, -weighted @ score, weighted @ self.contrasts

    @cached_property
    def _constant(self) -> float:
        log_volume = np.linalg.slogdet(self.contrasts)[1]
        return float(len(self.centre) * _LOG_NORM - 2 * log_volume + self.penalty)


NO_PRIOR = TermPrior.independent([], [])


class Proposal(NamedTuple):
    """An alternative form of a term, such as one with a further component.

    Attributes:
        gain: the expected decrease in chi-squared, minus the penalty from its prior.
        instead: another of the bin's terms and its new form, if light is to be taken from it.
    """

    model: "TermModel"
    gain: float
    instead: "tuple[TermModel, TermModel] | None" = None


class Residuals(Protocol):
    """A bin's P pixels after subtracting the stars, the continuum and the current terms."""

    @property
    def terms(self) -> Sequence["TermModel"]:
        """All of the bin's terms."""

    @property
    def weight(self) -> Floats:
        """(P,) the effective inverse variance for a feature that is several pixels wide."""

    @property
    def pull(self) -> Floats:
        """(P,) the gradient of the log likelihood: about the residual times the weight."""

    def test(self, rows: SparseRows, dilutes: bool = False) -> tuple[Floats, Floats]:
        """Return the (n,) best amplitudes and their errors, if each row alone were added."""

    def covariance(self, term: "TermModel") -> Floats:
        """Return the (n, n) posterior covariance of a term's parameters."""


class Measured(NamedTuple):
    """A column's value near a term's present parameters. Several terms' values of one name add up.

    Attributes:
        gradient: (n + m,) with respect to the parameters, then the `undetected` amplitudes.
        error: any further error, added in quadrature.
    """

    value: float
    gradient: Floats
    error: float = 0.0


@dataclass(frozen=True)
class TermPosterior:
    """The normal posterior of a term's n parameters and m undetected amplitudes.

    Attributes:
        step: (n + m,) the posterior mean minus the current values.
        covariance: (n + m, n + m), marginalised over the rest of the model, including the LOSVD.
        calibration: (P,) the fractional error of the flux calibration, as in a telluric band.
        systematics: whether errors are to allow for the templates and the resolution.
    """

    step: Floats
    covariance: Floats
    calibration: Floats
    systematics: bool

    def of(self, measured: Measured) -> tuple[float, float]:
        """Return a quantity's posterior mean and its error."""
        value, gradient, error = measured
        variance = gradient @ self.covariance @ gradient + error**2
        return float(value + gradient @ self.step), float(np.sqrt(variance))


class TermModel(ABC):
    """One term of one bin. It is immutable, and has no parameters until it is detected.

    Attributes:
        parameters: (n,).
        dilutes: if true, its `light` is the share of the continuum that is featureless, which
            weakens the stars' lines. Otherwise its light is added to the model.
        array: the name of a declared `BinArray` to which its light is added, if any.
    """

    parameters: Floats
    prior: TermPrior
    dilutes: ClassVar[bool] = False
    array: ClassVar[str] = ""

    @abstractmethod
    def light(self) -> tuple[Floats, SparseRows]:
        """Return its (P,) spectrum, and its derivatives with respect to the n parameters."""

    @abstractmethod
    def at(self, parameters: Floats) -> "TermModel":
        """Return the same term with other (n,) parameters."""

    def stride(self) -> Floats:
        """Return the (n,) changes in the parameters over which its light is about linear."""
        return np.full(len(self.parameters), np.inf)

    def proposals(self, residuals: Residuals) -> Sequence[Proposal]:
        """Return richer or simpler forms that are worth trying."""
        return ()

    def accepted(self) -> "TermModel":
        """Return the term to use once its proposal is accepted. Only the prior may differ."""
        return self

    def undetected(self) -> SparseRows:
        """Return m undetected features, with N(0, 1) amplitudes, for the errors to include."""
        return SparseRows.none()

    def galaxy_velocity(self) -> float | None:
        """Return its velocity in km/s, if it is present and moves with the galaxy."""
        return None

    def variance(self) -> Floats | float:
        """Return the (P,) variance that its light adds to the noise."""
        return 0.0

    def report(self, posterior: TermPosterior) -> Mapping[str, Any]:
        """Return values by their declared names; any that is left out stays blank.

        A column's value is a number, a `Measured`, or a function of the other values by name. A
        flag's value is the note that says why it applies.
        """
        return {}
