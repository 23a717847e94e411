"""One spectrum's narrow emission lines: how they are found, and what is reported of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from losvd import (
    EmissionLine,
    Floats,
    Measured,
    Pixels,
    Proposal,
    Residuals,
    SparseRows,
    TermPosterior,
    TermPrior,
)

from .line_shapes import LineShapes
from .profiles import ProfilePrior, Profiles, dispersion

_SEARCH_RANGE = 1200.0  # km/s from the stars
_FIRST_SIGMAS = (40.0, 120.0, 250.0)  # km/s
_FURTHER_SIGMAS, _FURTHER_RANGE = (40.0, 120.0, 250.0, 450.0), 700.0  # km/s
_WORTH_FITTING = 12.0  # twice the log of the evidence, at one velocity
_FAINT_FAMILY = 0.15  # of the brightest family's flux
_DISTINCT_VELOCITY = 300.0  # km/s
# Lines too faint to detect move with the stars, and have about this width and equivalent width.
_UNDETECTED_SIGMA, _UNDETECTED_FLUX = 80.0, 0.15
# Templates differ by this equivalent width under any line, whatever the S/N.
_FLUX_FLOOR = 0.03  # angstroms
_RESOLUTION_ERROR = 0.03
_UNRESOLVED = 0.04  # of the instrument's dispersion
_BLEND_SCATTER = 0.1  # of the ratio of a blended line to the one that it follows
_DETECTED = 4.0  # sigma
# Lines of ions that take over 35 eV to make: [Ne V], [Ne III], [O III], He II and [Fe VII].
_HIGH_IONISATION = np.array([3425.9, 3868.8, 4363.2, 4685.7, 4958.9, 5006.8, 6087.0])


@dataclass(frozen=True, eq=False)
class NarrowLines(Profiles):
    """The families are recombination, low-ionisation and high-ionisation lines, as far as present.

    Attributes:
        has_high: whether the last of several families is that of high ionisation.
    """

    scales = ProfilePrior(
        (0.0, 90.0, 600.0), 200.0, (0.06, 0.03, 0.05), (0.0, 2.0), (0.7, 1.5), 0.035, most=4
    )

    has_high: bool = False

    @classmethod
    def of(
        cls,
        lines: Sequence[EmissionLine],
        pixels: Pixels,
        velocity: float,
        one_family: bool = False,
    ) -> Self:
        """Return the term before any gas is detected."""
        shapes = LineShapes(lines, pixels.rest, pixels.fwhm)
        high = np.abs([line.wavelengths[0] - _HIGH_IONISATION for line in lines]).min(axis=1) < 2
        high &= not one_family
        kinds = np.where(high, 2, [int(not (line.is_permitted or one_family)) for line in lines])
        family = np.unique(kinds, return_inverse=True)[1][shapes.owners]
        typical = np.zeros(len(family))
        typical[: len(lines)] = [line.typical for line in lines]
        has_high = bool(high.any() and not high.all())
        return cls(pixels, shapes, family, typical / typical.max(), velocity, has_high=has_high)

    def with_doublets(self, fluxes: Floats) -> Floats:
        """Return all E fluxes, given the L lines'."""
        return np.append(fluxes, np.zeros(len(self.family) - len(fluxes)))

    def flux_prior(self, fluxes: Floats) -> TermPrior:
        """Return a prior so wide that the data alone determine each flux."""
        return self._tied_prior(0 * fluxes, np.full(len(fluxes), 3 * fluxes.max()), fluxes)

    def _tied_prior(self, centre: Floats, scale: Floats, fluxes: Floats) -> TermPrior:
        """Return priors that are independent, except for the ratios within doublets and blends."""
        lines, least = self.shapes.lines, 0.01 * fluxes.max()
        names, contrasts = [line.name for line in lines], np.eye(len(fluxes))
        centre, scale = centre.copy(), scale.copy()
        for place, owner in enumerate(self.shapes.owners[len(lines) :], len(lines)):
            scale[place] = lines[owner].leeway * max(fluxes[owner], least)
        for place, line in enumerate(lines):
            if line.follows in names:
                leader = names.index(line.follows)
                ratio = line.typical / lines[leader].typical
                contrasts[place, leader], centre[place] = -ratio, 0
                scale[place] = _BLEND_SCATTER * ratio * max(fluxes[leader], least)
        unbounded = np.full(len(fluxes), np.inf)
        return TermPrior(contrasts / scale[:, None], centre / scale, -unbounded, unbounded)

    def accepted(self) -> Self:
        has_flux = self.fluxes.max(initial=0) > 0
        return self.with_parameters(self.components, self.fluxes) if has_flux else self

    def proposals(self, residuals: Residuals) -> Sequence[Proposal]:
        if not self.parameters.size:
            return self._detections(residuals)
        centre = self.galaxy_velocity() or 0.0
        trials = trial_kinematics(centre, _FURTHER_SIGMAS, _FURTHER_RANGE, self.shapes.sharpest)
        fluxes = self.fluxes.clip(0) * (self.typical > 0)
        found = self.further_gaussian(residuals, trials, fluxes)
        # A family may lie so far from the others that it has no flux yet.
        light = self.gaussian_fluxes().sum(axis=1)
        apart = [light < _FAINT_FAMILY * light.max()]
        if self.has_high and not apart[0][-1]:
            apart.append(np.arange(len(light)) == len(light) - 1)
        for families in filter(np.any, apart):
            own = np.maximum(fluxes, 0.2 * fluxes.max() * self.typical) * families[self.family]
            found += self.further_gaussian(residuals, trials, own, is_added=True)
        lines = self.components.size + np.arange(len(self.shapes.lines))
        errors = np.sqrt(np.diag(residuals.covariance(self)))[lines]
        if np.max(self.parameters[lines] / errors) < _DETECTED:
            found.append(Proposal(self.absent(), _WORTH_FITTING))
        return found + self.without_empty_gaussians()

    @property
    def is_highly_ionised(self) -> bool:
        """Whether the high-ionisation lines outshine the others, as in a Seyfert galaxy."""
        if not (self.parameters.size and self.has_high):
            return False
        light = self.gaussian_fluxes().sum(axis=1)
        return bool(light[-1] > light[0])

    def _detections(self, residuals: Residuals) -> list[Proposal]:
        """Propose the best velocity and, in case that is a cosmic ray, the best distinct one."""
        trials = trial_kinematics(self.velocity, _FIRST_SIGMAS, _SEARCH_RANGE, self.shapes.sharpest)
        velocity, variance = trials[0], trials[1] ** 2
        data = residuals.pull[None], residuals.weight[None]
        overlap, power = (
            sums[0] for sums in self.shapes.matches(*data, velocity[None], variance[None])
        )
        overlap = self._within_decrement(overlap, power)
        evidence, amplitude, fluxes = weigh_matches(overlap, power, self.typical[: power.shape[1]])
        evidence -= 4 * np.log1p(((velocity - self.velocity) / self.scales.offset) ** 2 / 3)
        found = []
        for _ in range(2):
            best = int(np.argmax(evidence))
            if evidence[best] < _WORTH_FITTING:
                break
            start = self.with_doublets(fluxes[best])
            # Detection assumes typical line ratios, so that one line is not mistaken for another.
            expected = amplitude[best] * self.typical
            gaussian = self.with_initial_profile(velocity[best], variance[best], start).components
            gas = self.with_parameters(gaussian, start, self._tied_prior(expected, expected, start))
            # Until it is known to be a line, it may be no sharper than the instrument allows.
            low = gas.prior.low.copy()
            low[: gaussian.size].reshape(gaussian.shape)[-1] = np.log(self.shapes.sharpest)
            found.append(Proposal(replace(gas, prior=replace(gas.prior, low=low)), evidence[best]))
            evidence[np.abs(velocity - velocity[best]) < _DISTINCT_VELOCITY] = 0
        return found

    def _within_decrement(self, overlap: Floats, power: Floats) -> Floats:
        """Return (n, L) `overlap`, with hydrogen lines capped at about twice the case B ratios."""
        hydrogen = np.array([line.kind == "hydrogen" for line in self.shapes.lines])
        typical = self.typical[: len(hydrogen)] * hydrogen
        first = int(np.argmax(typical))
        if not typical[first]:
            return overlap
        known = power[:, first, None] + 1e-100
        most = (
            2 * (overlap[:, first, None].clip(0) / known + known**-0.5) * typical / typical[first]
        )
        return np.where(hydrogen, np.minimum(overlap, most * power), overlap)

    def undetected(self) -> SparseRows:
        """Return faint lines at the stars' velocity or, once there is gas, its faint wings."""
        if not self.parameters.size:
            rows = self.shapes.single(self.velocity, _UNDETECTED_SIGMA**2)
            return rows.scaled(_UNDETECTED_FLUX * np.where(self.typical > 0, 1, 0.1))
        return super().undetected()

    def wings(self) -> Floats:
        """Allow stronger wings in lines far broader than an H II region's, as is usual in them."""
        wings = super().wings()
        wings[0] *= np.interp(np.exp(wings[-1, 0] / 2) / 2, [130, 260], [1, 3])
        return wings

    def report(self, posterior: TermPosterior) -> dict[str, Any]:
        floor = _FLUX_FLOOR * self.unit * posterior.systematics
        if not self.parameters.size:
            return self._limits(posterior, floor)
        fluxes = {
            f"flux_{name}": flux._replace(error=np.hypot(flux.error, floor))
            for name, flux in self.reported_fluxes(posterior).items()
        }
        return fluxes | self.reported_kinematics(posterior)

    def significances(self, posterior: TermPosterior) -> Floats:
        """Return the (L,) fluxes over their errors."""
        lines = slice(self.components.size, self.components.size + len(self.shapes.lines))
        fluxes = self.parameters[lines] + posterior.step[lines]
        return fluxes / np.sqrt(np.diag(posterior.covariance)[lines])

    def reported_kinematics(self, posterior: TermPosterior) -> dict[str, float]:
        """Return the recombination lines' kinematics or, if undetected, the strongest line's."""
        size, lines = len(posterior.step), range(len(self.shapes.lines))
        strength = self.significances(posterior)
        best = max(
            lines, key=lambda n: (self.family[n] == 0 and strength[n] > _DETECTED, strength[n])
        )
        median, *ranges = self.kinematics(self.family[best], size)
        values = dict(zip(("gas_v", "gas_v_err"), posterior.of(median), strict=True))
        blur = 2 * _RESOLUTION_ERROR * self.shapes.instrumental[best] * posterior.systematics
        for name, square, stretch, factor in zip(
            ("gas_sigma", "gas_w80"), ranges, (1, 1.2816**2), (1, 2), strict=True
        ):
            width, error = dispersion(*posterior.of(square._replace(error=blur * stretch)))
            # The data cannot constrain the profile's shape within a resolution element.
            if self.components.shape[2] > 1:
                error = np.hypot(error, _UNRESOLVED * self.shapes.instrumental[best] ** 0.5)
            values |= {name: factor * width, f"{name}_err": factor * error}
        return values

    def _limits(self, posterior: TermPosterior, floor: float) -> dict[str, Measured]:
        """Return the fluxes and errors of undetected lines, from which upper limits follow."""
        # The tight prior on undetected lines protects the stellar fit; remove it from the fluxes.
        freed = np.linalg.inv(
            (1 + 1e-9) * np.eye(len(posterior.step)) - posterior.covariance * 0.9999
        )
        scale = _UNDETECTED_FLUX * self.unit
        fluxes = scale * freed @ posterior.step
        errors = scale * np.sqrt(np.abs(np.diag(freed @ posterior.covariance)))
        covered = self.covered(self.shapes.single(self.velocity, _UNDETECTED_SIGMA**2), posterior)
        return {
            f"flux_{self.shapes.lines[line].name}": Measured(
                fluxes[line], 0 * fluxes, float(np.hypot(errors[line], floor))
            )
            for line in covered
        }


def trial_kinematics(
    centre: float, sigmas: Sequence[float], half_range: float, least: float
) -> Floats:
    """Return (2, n) velocities and dispersions, close enough together for any line to match one.

    `least` is the spectrograph's variance.
    """
    steps = np.sqrt(np.square(sigmas) + least)
    offsets = [np.arange(-(half_range // step), half_range // step + 1) * step for step in steps]
    return np.array([centre + np.concatenate(offsets), np.repeat(sigmas, list(map(len, offsets)))])


def weigh_matches(overlap: Floats, power: Floats, typical: Floats) -> tuple[Floats, Floats, Floats]:
    """Combine (..., L) `LineShapes.matches`, given (L,) typical ratios with a scatter of 100%.

    Returns:
        (...) twice the log of the evidence for lines, (...) their amplitude, and (..., L) fluxes.
    """
    # The floor keeps finite the flux of a line that barely reaches a usable pixel.
    power = power + 1e-4 * power.max(axis=-1, keepdims=True) + 1e-100
    squares = np.maximum(overlap.clip(0) ** 2 / power - 1, 0).sum(axis=-1)
    amplitude = np.sqrt(squares / (power @ typical**2)) + 1e-30
    mean = amplitude[..., None] * typical
    spread = 1 + power * mean**2
    fluxes = (mean + overlap * mean**2) / spread
    gain = ((overlap * mean) ** 2 + 2 * overlap * mean - mean**2 * power) / spread - np.log(spread)
    # Emission is not negative, so a dip is no evidence for it.
    against = 2 * overlap * mean - mean**2 * power
    gain = np.where(overlap > 0, gain, np.maximum(against, -np.log(spread) - 2))
    return gain.sum(axis=-1), amplitude, fluxes.clip(0)
