"""An active nucleus: broad permitted lines, Fe II and a featureless continuum."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from losvd import (
    NO_PRIOR,
    Column,
    EmissionLine,
    Floats,
    Pixels,
    Proposal,
    Residuals,
    Run,
    SparseRows,
    Term,
    TermModel,
    TermPosterior,
    TermPrior,
)

from .gas import flux_column, lines_on
from .iron import IRON_LINES
from .line_shapes import LineShapes
from .narrow_lines import NarrowLines
from .profiles import COST_OF_A_GAUSSIAN, ProfilePrior, Profiles, dispersion

_BROAD_SIGMAS = (550.0, 900.0, 1500.0, 2400.0, 3800.0)  # km/s
_BROAD_OFFSETS = (-0.6, 0.0, 0.6)  # of the dispersion
_IRON_SIGMAS = (350.0, 700.0, 1400.0)  # km/s
_WIDE = 250.0  # km/s; a Gaussian of the narrow lines with a larger dispersion may be a broad line
_OWN_COLUMNS = ("Ha", "Hb")
# The flux of He I and He II relative to H-alpha in a broad-line region, with a scatter of 100%.
_HELIUM = 0.03
_DECREMENT_SCATTER = 0.2
# The least equivalent width of broad H-alpha; template mismatch or flux calibration can mimic less.
_WEAKEST = 6.0  # angstroms
_PEDESTAL, _PEDESTAL_SIGMA = 0.07, 4500.0  # of the flux, and km/s
# The two peaks of an accretion disk lie about this far from the stars, and are this wide.
_DISK_PEAKS, _PEAK_SIGMA = (-5000.0, -3500.0, -2200.0, 2200.0, 3500.0, 5000.0), 1100.0  # km/s
_DETECTED = 5.0  # sigma


@dataclass(frozen=True)
class Nucleus(Term):
    """An active nucleus's broad lines, Fe II and continuum, each only where the data demand it."""

    name = "nucleus"

    def prepare(self, run: Run) -> Term:
        permitted = tuple(line for line in run.lines if line.is_permitted)
        return _NucleusOfRun(permitted, run.line_flux_unit, run.settings.systematics)

    def start(self, pixels: Pixels, velocity: float) -> Sequence[TermModel]:
        return [FeaturelessContinuum(np.log(pixels.rest / np.median(pixels.rest)))]


@dataclass(frozen=True)
class _NucleusOfRun(Nucleus):
    lines: tuple[EmissionLine, ...]
    unit: str
    dilutes: bool

    def declarations(self) -> Sequence[Column]:
        if not self.lines:
            return ()
        fluxes = [flux_column(line, self.unit) for line in self.lines if line.name in _OWN_COLUMNS]
        return [
            Column(
                "gas_broad_v",
                "km/s",
                "median velocity of a nucleus's broad lines; blank if none are detected",
                has_error=True,
                decimals=1,
                symbol="Broad gas $V$",
                colours="velocity",
            ),
            Column(
                "gas_broad_sigma",
                "km/s",
                "half of their 16-84% range",
                has_error=True,
                decimals=1,
                symbol=r"Broad gas $\sigma$",
            ),
            Column(
                "gas_broad_share",
                "",
                "their share of the flux of the strongest hydrogen line",
                symbol="Broad share of the gas",
                decimals=2,
                colours="probability",
            ),
            *(
                replace(
                    flux,
                    name=f"{flux.name}_broad",
                    meaning=f"the broad lines' part of `{flux.name}`",
                    symbol=f"Broad {flux.symbol}",
                    wavelengths=(),
                )
                for flux in fluxes
            ),
        ]

    def start(self, pixels: Pixels, velocity: float) -> Sequence[TermModel]:
        parts = list(super().start(pixels, velocity) if self.dilutes else ())
        lines = lines_on(pixels, self.lines)
        if any(line.kind == "hydrogen" for line in lines):
            parts.append(BroadLines.of(lines, pixels, velocity))
            if iron := lines_on(pixels, IRON_LINES):
                shapes = LineShapes(iron, pixels.rest, pixels.fwhm)
                typical = np.array([line.typical for line in iron])
                parts.append(IronLines(pixels, shapes, 0 * shapes.owners, typical, velocity))
        return parts


def _trials(centre: float, sigmas: Sequence[float], offsets: Sequence[float]) -> Floats:
    return np.transpose(
        [(centre + offset * sigma, sigma) for sigma in sigmas for offset in offsets]
    )


@dataclass(frozen=True, eq=False)
class _TiedRatios(Profiles):
    """Lines whose ratios to the strongest have priors centred on their typical values."""

    @abstractmethod
    def scatter(self) -> Floats:
        """Return the (E,) fractional scatter of each ratio."""

    def with_initial_profile(self, velocity: float, variance: float, fluxes: Floats) -> Self:
        """Start with a core and wings, since the continuum would otherwise absorb the wings."""
        gaussians = [[0.7, 0.3], [velocity] * 2, np.log(variance * np.array([0.75, 3]))]
        return self.with_parameters(
            np.repeat(np.array(gaussians)[:, None], self.family.max() + 1, 1), fluxes
        )

    def flux_prior(self, fluxes: Floats) -> TermPrior:
        first = int(np.argmax(self.typical))
        weakest = _WEAKEST * self.typical[first]
        ratios, size = self.typical / self.typical[first], max(fluxes[first], weakest)
        contrasts, scale = np.eye(len(ratios)), size * ratios * self.scatter()
        contrasts[:, first] = -ratios
        contrasts[first, first], scale[first] = 1, 2 * size
        low = np.where(np.arange(len(ratios)) == first, weakest, 0)
        return TermPrior(contrasts / scale[:, None], 0 * scale, low, low + np.inf)

    def accepted(self) -> Self:
        return self.with_parameters(self.components, self.fluxes) if self.parameters.size else self

    def removal(self, residuals: Residuals) -> list[Proposal]:
        """Propose to remove the lines, if they are no longer significant."""
        first = self.components.size + int(np.argmax(self.typical))
        error = np.sqrt(residuals.covariance(self)[first, first])
        if self.parameters[first] - self.prior.low[first] > _DETECTED * error:
            return []
        return [Proposal(self.absent(), COST_OF_A_GAUSSIAN)]


@dataclass(frozen=True, eq=False)
class BroadLines(_TiedRatios):
    """The families are the strongest hydrogen line, and the other permitted lines."""

    scales = ProfilePrior(
        (280.0, 1300.0, 5000.0), 300.0, (0.06, 0.03, 0.08), (10.0, 0.0), (1.4, 0.5), 0.04, most=4
    )

    @classmethod
    def of(cls, lines: Sequence[EmissionLine], pixels: Pixels, velocity: float) -> Self:
        """Return the term before any broad lines are detected."""
        lines = [replace(line, leeway=0.0) if line.leeway else line for line in lines]
        typical = np.array(
            [
                line.typical
                if line.kind == "hydrogen"
                else min(line.typical + _HELIUM / 3, _HELIUM)
                for line in lines
            ]
        )
        family = (np.arange(len(lines)) != np.argmax(typical)).astype(np.int64)
        return cls(pixels, LineShapes(lines, pixels.rest, pixels.fwhm), family, typical, velocity)

    def wings(self) -> Floats:
        """Add a very broad pedestal, since Lorentzian wings are degenerate with the continuum."""
        near = super().wings()
        return np.column_stack([near, [_PEDESTAL, near[1].mean(), np.log(_PEDESTAL_SIGMA**2)]])

    def scatter(self) -> Floats:
        hydrogen = [line.kind == "hydrogen" for line in self.shapes.lines]
        return np.where(hydrogen, _DECREMENT_SCATTER, 1.0)

    def proposals(self, residuals: Residuals) -> Sequence[Proposal]:
        narrow = next((one for one in residuals.terms if isinstance(one, NarrowLines)), None)
        if narrow is not None and not narrow.parameters.size:
            narrow = None
        if not self.parameters.size:
            broad = replace(self, is_expected=bool(narrow and narrow.is_highly_ionised))
            trials = _trials(self.velocity, _BROAD_SIGMAS, [0])
            return broad.first_blend(residuals, trials) + broad._taken_from(narrow)
        trials = _trials(self.components[1, 0, 0], (350.0, *_BROAD_SIGMAS), _BROAD_OFFSETS)
        peaks = [np.add(_DISK_PEAKS, self.velocity), np.full(len(_DISK_PEAKS), _PEAK_SIGMA)]
        return [
            *self.further_gaussian(residuals, np.hstack([trials, peaks]), self.fluxes),
            *self._taken_from(narrow),
            *self.removal(residuals),
        ]

    def _taken_from(self, narrow: NarrowLines | None) -> list[Proposal]:
        """Propose to treat as broad any wide Gaussian that is mostly in the recombination lines."""
        if narrow is None:
            return []
        weight, velocity, log_variance = narrow.components[:, 0]
        wide = np.exp(log_variance) > _WIDE**2 + narrow.shapes.sharpest
        light = narrow.gaussian_fluxes()[:, wide].sum(axis=1)
        if not light[0] > light[1:].sum():
            return []
        variance = np.average(np.exp(log_variance[wide]), weights=weight[wide])
        centre = np.average(velocity[wide], weights=weight[wide])
        fluxes = light[0] * self.typical / self.typical.sum()
        if not self.parameters.size:
            broad = self.with_initial_profile(centre, variance, fluxes)
        else:
            share = np.full(self.family.max() + 1, light[0] / (light[0] + self.fluxes.sum()))
            broad = self.with_gaussian(share, centre, variance, self.fluxes + fluxes)
        return [Proposal(broad, np.inf, (narrow, narrow.keeping(~wide)))]

    def report(self, posterior: TermPosterior) -> dict[str, Any]:
        if not self.parameters.size:
            return {}
        fluxes = self.reported_fluxes(posterior)
        values: dict[str, Any] = {f"flux_{name}": flux for name, flux in fluxes.items()}
        values |= {f"flux_{name}_broad": fluxes[name] for name in _OWN_COLUMNS if name in fluxes}
        values["gas_broad_v"], square, _ = self.kinematics(0, len(posterior.step))
        values["gas_broad_sigma"], values["gas_broad_sigma_err"] = dispersion(*posterior.of(square))
        strongest = self.shapes.lines[int(np.argmax(self.typical))].name
        if strongest in fluxes:
            broad = posterior.of(fluxes[strongest])[0]
            values["gas_broad_share"] = lambda row: min(broad / row[f"flux_{strongest}"], 1.0)
        return values


def _has_broad_lines(residuals: Residuals) -> bool:
    return any(isinstance(term, BroadLines) and term.parameters.size for term in residuals.terms)


@dataclass(frozen=True, eq=False)
class IronLines(_TiedRatios):
    """The optical multiplets of Fe II, which share one profile."""

    scales = ProfilePrior(
        (200.0, 700.0, 3000.0), 300.0, (1.0, 1.0, 1.0), (6.0, 0.0), (1.4, 0.5), 0.0, most=2
    )

    def scatter(self) -> Floats:
        return np.full(len(self.typical), 0.5)

    def proposals(self, residuals: Residuals) -> Sequence[Proposal]:
        if not _has_broad_lines(residuals):
            return [Proposal(self.absent(), COST_OF_A_GAUSSIAN)] if self.parameters.size else []
        if self.parameters.size:
            return []
        return self.first_blend(residuals, _trials(self.velocity, _IRON_SIGMAS, [0]))


@dataclass(frozen=True, eq=False)
class FeaturelessContinuum(TermModel):
    """A share of the light that has no lines, and that share's slope with log wavelength."""

    dilutes = True

    log_wavelength: Floats
    parameters: Floats = field(default_factory=lambda: np.empty(0))
    prior: TermPrior = NO_PRIOR

    def light(self) -> tuple[Floats, SparseRows]:
        shapes = np.array([np.ones(len(self.log_wavelength)), self.log_wavelength])
        return self.parameters @ shapes, SparseRows.of(shapes)

    def at(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)

    def proposals(self, residuals: Residuals) -> Sequence[Proposal]:
        if self.parameters.size:
            return []
        # Broad lines are themselves evidence for a continuum, which is otherwise rare.
        penalty = -10.0 if _has_broad_lines(residuals) else 12.0
        ones = SparseRows.of(np.ones((1, len(self.log_wavelength))))
        (share,), (error,) = residuals.test(ones, dilutes=True)
        prior = TermPrior.independent([0.25, -0.3], [0.3, 0.4], [0, -2], [1, 1], penalty)
        start = replace(self, parameters=np.array([np.clip(share, 0, 0.9), 0]), prior=prior)
        return [Proposal(start, max(share / error, 0) ** 2 - penalty - 5)]
