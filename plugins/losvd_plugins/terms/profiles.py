"""Emission lines whose profile is a sum of as many Gaussians as the data require.

The lines fall into families, such as recombination and forbidden lines. Each family has its own
copy of every Gaussian, tied to the previous family's by a heavy-tailed prior. So the families
share one profile, unless the data show that they differ.
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from losvd import (
    NO_PRIOR,
    Bools,
    Floats,
    Ints,
    Measured,
    Pixels,
    Proposal,
    Residuals,
    SparseRows,
    TermModel,
    TermPosterior,
    TermPrior,
)

from .line_shapes import LineShapes

WEIGHT, VELOCITY, LOG_VARIANCE = range(3)
_LEAST_COVERED = 0.3  # of a line's flux
_NEGLIGIBLE_WEIGHT = 0.005
# The stated resolution may be wrong, so a line's variance can fall to this fraction of it.
_NARROWEST = 0.5
# The approximate Occam penalty for one more Gaussian, in chi-squared.
COST_OF_A_GAUSSIAN = 12.0


class ProfilePrior(NamedTuple):
    """The scales of a profile's prior; velocities are in km/s.

    Attributes:
        sigmas: the least, the typical and the greatest intrinsic dispersion of a Gaussian.
        offset: the scatter in velocity of the first Gaussian about the stars, and of the others
            about the first.
        family_scatter: the scatter between two families' copies of a Gaussian: in weight, in
            velocity as a fraction of its observed dispersion, and in log variance.
        penalties: -2 log of the prior odds of having any lines, and of each further Gaussian.
        wider: the centre and the scale of the other Gaussians' log variance, minus the first's.
        unseen_wing: the share of the flux that either wing may hold without being detected.
        most: the largest number of Gaussians.
    """

    sigmas: tuple[float, float, float]
    offset: float
    family_scatter: tuple[float, float, float]
    penalties: tuple[float, float]
    wider: tuple[float, float]
    unseen_wing: float
    most: int


@dataclass(frozen=True, eq=False)
class Profiles(TermModel):
    """E fluxes in F families, with K Gaussians; see `LineShapes.light`. K is 0 while absent.

    Attributes:
        family, typical: (E,) each flux's family, and its usual size beside the others.
        velocity: the stars', in km/s.
        is_expected: whether other terms make these lines as likely as not.
        parameters: the (3, F, K) components, and then the fluxes. These are in angstroms times
            the stars' median flux, and so are about the equivalent widths.
    """

    scales: ClassVar[ProfilePrior]
    array = "gas_model"

    pixels: Pixels
    shapes: LineShapes
    family: Ints
    typical: Floats
    velocity: float
    parameters: Floats = field(default_factory=lambda: np.empty(0))
    prior: TermPrior = NO_PRIOR
    is_expected: bool = False

    @abstractmethod
    def flux_prior(self, fluxes: Floats) -> TermPrior:
        """Return the prior of the (E,) fluxes, which are about as large as these."""

    @property
    def _penalty(self) -> float:
        return 0.0 if self.is_expected else self.scales.penalties[0]

    @property
    def fluxes(self) -> Floats:
        """(E,), up to each family's total weight, which the prior holds at 1."""
        return self.parameters[-len(self.family) :]

    @property
    def components(self) -> Floats:
        """(3, F, K)."""
        return self.parameters[: -len(self.family)].reshape(3, self.family.max() + 1, -1)

    def light(self) -> tuple[Floats, SparseRows]:
        return self.shapes.light(self.components, self.family, self.fluxes)

    def at(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)

    def stride(self) -> Floats:
        stride = np.full(len(self.parameters), np.inf)
        components = stride[: -len(self.family)].reshape(self.components.shape)
        components[WEIGHT], components[LOG_VARIANCE] = 0.4, 0.7
        components[VELOCITY] = 0.7 * np.exp(self.components[LOG_VARIANCE] / 2)
        return stride

    def absent(self) -> Self:
        """Return the term without any light."""
        return replace(self, parameters=np.empty(0), prior=NO_PRIOR)

    def with_initial_profile(self, velocity: float, variance: float, fluxes: Floats) -> Self:
        """Return the term with one Gaussian of these intrinsic kinematics."""
        gaussian = np.reshape([1, velocity, np.log(variance + self.shapes.sharpest)], (3, 1, 1))
        return self.with_parameters(np.repeat(gaussian, self.family.max() + 1, axis=1), fluxes)

    def with_parameters(
        self, components: Floats, fluxes: Floats, prior: TermPrior | None = None
    ) -> Self:
        """Return the term with these parameters and a matching prior; `prior` is the fluxes'."""
        parts = self._profile_prior(components), prior or self.flux_prior(fluxes)
        size = components.size
        contrasts = np.zeros((size + len(fluxes),) * 2)
        contrasts[:size, :size], contrasts[size:, size:] = (part.contrasts for part in parts)
        centre, low, high = np.hstack([[part.centre, part.low, part.high] for part in parts])
        whole = TermPrior(contrasts, centre, low, high, parts[0].penalty)
        return replace(self, parameters=np.append(components, fluxes).clip(low, high), prior=whole)

    def _profile_prior(self, components: Floats) -> TermPrior:
        scales, sharpest = self.scales, self.shapes.sharpest
        least, usual, most = np.log(np.square(scales.sigmas) + sharpest)
        least += np.log(_NARROWEST) * (scales.sigmas[0] == 0)
        place = np.arange(components.size).reshape(components.shape)
        contrasts, centre, scale = np.eye(place.size), np.zeros(place.shape), np.empty(place.shape)
        # Each family is measured from the one before, and each Gaussian from the first.
        contrasts[place[:, 1:], place[:, :-1]] = -1
        scale[:, 1:] = np.reshape(scales.family_scatter, (3, 1, 1))
        scale[VELOCITY, 1:] *= np.exp(components[LOG_VARIANCE, 0] / 2)
        contrasts[place[VELOCITY, 0, 1:], place[VELOCITY, 0, 0]] = -1
        centre[VELOCITY, 0, 0], scale[VELOCITY, 0] = self.velocity, scales.offset
        centre[LOG_VARIANCE, 0], scale[LOG_VARIANCE, 0] = usual, 1.2
        contrasts[place[LOG_VARIANCE, 0, 1:], place[LOG_VARIANCE, 0, 0]] = -1
        centre[LOG_VARIANCE, 0, 1:], scale[LOG_VARIANCE, 0, 1:] = scales.wider
        centre[WEIGHT, 0], scale[WEIGHT, 0] = 0.3, 0.2
        # A family's weights sum to 1.
        contrasts[place[WEIGHT, :, 0]] = 0
        contrasts[place[WEIGHT, :, :1], place[WEIGHT]] = 1
        centre[WEIGHT, :, 0], scale[WEIGHT, :, 0] = 1, 0.01
        low = np.repeat([0, -np.inf, least], place[0].size)
        high = np.repeat([np.inf, np.inf, most], place[0].size)
        penalty = self._penalty + scales.penalties[1] * (components.shape[2] - 1)
        weighted = contrasts / scale.reshape(-1, 1)
        return TermPrior(weighted, (centre / scale).ravel(), low, high, penalty)

    def first_blend(self, residuals: Residuals, trials: Floats) -> list[Proposal]:
        """Propose the best of (2, n) velocities and dispersions, with typical line ratios."""
        leading = self.typical * (self.typical > 0.1 * self.typical.max())
        velocity, variance, amplitude, gain = self._best_trial(residuals, trials, leading)
        if (gain := gain - self._penalty) < 0:
            return []
        return [
            Proposal(self.with_initial_profile(velocity, variance, amplitude * self.typical), gain)
        ]

    def _best_trial(
        self, residuals: Residuals, trials: Floats, fluxes: Floats
    ) -> tuple[float, float, float, float]:
        """Return the best trial's velocity, variance, amplitude and net gain in chi-squared."""
        amplitude, error = residuals.test(self.shapes.blends(trials[0], trials[1] ** 2, fluxes))
        best = np.argmax(amplitude / error)
        gain = max(amplitude[best] / error[best], 0) ** 2 - COST_OF_A_GAUSSIAN
        return trials[0, best], trials[1, best] ** 2, amplitude[best], gain

    def further_gaussian(
        self, residuals: Residuals, trials: Floats, fluxes: Floats, is_added: bool = False
    ) -> list[Proposal]:
        """Propose the best of (2, n) velocities and dispersions, for lines of these (E,) fluxes.

        Unless it `is_added` to the present Gaussians, its light is taken from them.
        """
        if self.components.shape[2] >= self.scales.most or not fluxes.max() > 0:
            return []
        leading = fluxes * (fluxes > 0.05 * fluxes.max())
        velocity, variance, amplitude, gain = self._best_trial(residuals, trials, leading)
        if (gain := gain - self.scales.penalties[1]) < 0:
            return []
        present = np.bincount(self.family, self.fluxes.clip(0)) + 1e-30
        added = amplitude * np.bincount(self.family, fluxes)
        weight = np.minimum(added / (present + added), 1 if is_added else 0.4)
        total = self.fluxes + is_added * amplitude * fluxes
        return [Proposal(self.with_gaussian(weight, velocity, variance, total), gain)]

    def with_gaussian(
        self, weight: Floats, velocity: float, variance: float, fluxes: Floats
    ) -> Self:
        """Return the term with (E,) `fluxes`, and a further Gaussian of these (F,) weights."""
        log_variance = np.log(variance + self.shapes.sharpest)
        grown = np.dstack([self.components, np.broadcast_arrays(weight, velocity, log_variance)])
        grown[WEIGHT, :, :-1] *= 1 - weight[:, None]
        return self.with_parameters(grown[..., np.argsort(grown[LOG_VARIANCE, 0])], fluxes)

    def without_empty_gaussians(self) -> list[Proposal]:
        """Propose to drop the Gaussians whose flux has become negligible."""
        has_flux = self.components[WEIGHT].max(axis=0) > _NEGLIGIBLE_WEIGHT
        return [] if has_flux.all() else [Proposal(self.keeping(has_flux), COST_OF_A_GAUSSIAN)]

    def keeping(self, chosen: Bools) -> Self:
        """Return the term with only the light of the (K,) `chosen` Gaussians."""
        components = self.components[..., chosen].copy()
        components[WEIGHT] += 1e-3
        kept = components[WEIGHT].sum(axis=1)
        if not (self.fluxes * kept[self.family]).max() > 0:
            return self.absent()
        components[WEIGHT] /= kept[:, None]
        return self.with_parameters(components, self.fluxes * kept[self.family])

    def galaxy_velocity(self) -> float | None:
        if not self.parameters.size:
            return None
        return float(np.average(self.components[VELOCITY], weights=self.gaussian_fluxes() + 1e-30))

    def gaussian_fluxes(self) -> Floats:
        """Return the (F, K) flux in each Gaussian."""
        return np.bincount(self.family, self.fluxes.clip(0))[:, None] * self.components[WEIGHT]

    def undetected(self) -> SparseRows:
        """Return the change in the spectrum if some of the flux moved into each of the `wings`."""
        if not (self.parameters.size and self.scales.unseen_wing):
            return SparseRows.none()
        weight, velocity, log_variance = self.wings()
        wings = self.shapes.blends(
            velocity, np.exp(log_variance) - self.shapes.sharpest, self.fluxes
        )
        moved = [wings.summed(one, self.shapes.pixels) for one in np.diag(weight)]
        return SparseRows.of(moved - np.outer(weight, self.light()[0]))

    def wings(self) -> Floats:
        """Return the (3, m) components of a blue and a red wing, twice as wide as the lines."""
        light, (_, velocity, log_variance) = self.gaussian_fluxes() + 1e-30, self.components
        mean = np.average(velocity, weights=light)
        variance = np.average(np.exp(log_variance) + (velocity - mean) ** 2, weights=light)
        wings = np.empty((3, 2))
        wings[WEIGHT], wings[LOG_VARIANCE] = self.scales.unseen_wing, np.log(4 * variance)
        wings[VELOCITY] = mean + np.sqrt(variance) * np.array([-1, 1])
        return wings

    def total_flux(self, line: int, size: int) -> Measured:
        """Return one line's flux, in the unit of the parameters, with a gradient of this `size`."""
        components, gradient = self.components, np.zeros(size)
        total = components[WEIGHT, self.family[line]].sum()
        by_component = gradient[: components.size].reshape(components.shape)
        by_component[WEIGHT, self.family[line]] = self.fluxes[line]
        gradient[components.size + line] = total
        return Measured(self.fluxes[line] * total, gradient)

    def reported_fluxes(self, posterior: TermPosterior) -> dict[str, Measured]:
        """Return the flux of each line that falls on enough usable pixels, in the input's unit."""
        rows = self.light()[1].last(len(self.family))
        measured = {}
        for line, calibration in self.covered(rows, posterior).items():
            value, gradient, _ = self.total_flux(line, len(posterior.step))
            flux = Measured(
                value * self.unit, gradient * self.unit, value * self.unit * calibration
            )
            measured[self.shapes.lines[line].name] = flux
        return measured

    @property
    def unit(self) -> float:
        """A flux of 1, in the input's unit times observed angstroms."""
        return self.pixels.unit * (1 + self.pixels.redshift)

    def covered(self, rows: SparseRows, posterior: TermPosterior) -> dict[int, float]:
        """Return the fractional error of calibration for the lines whose E `rows` are well seen."""
        steps = np.diff(self.pixels.rest)
        # The smaller step is taken, so that a gap between two windows does not widen a pixel.
        width = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
        light = rows.values * (width * self.pixels.usable)[rows.pixels]
        owner = np.repeat(np.arange(rows.size), np.diff(rows.starts))
        seen = np.bincount(owner, light, rows.size)
        miscalibrated = np.bincount(owner, light * posterior.calibration[rows.pixels], rows.size)
        lines = np.flatnonzero(seen[: len(self.shapes.lines)] > _LEAST_COVERED).tolist()
        return {line: miscalibrated[line] / seen[line] for line in lines}

    def kinematics(self, family: int, size: int) -> tuple[Measured, Measured, Measured]:
        """Return a family's median velocity, and the squares of two half ranges.

        They are of the 16-84% and 10-90% ranges of the intrinsic profile. Where a Gaussian is
        unresolved they may be negative. The gradients have this `size`.
        """
        weight, velocity, log_variance = self.components[:, family]
        # Percentiles need positive variances, so all are widened here and corrected at the end.
        widening = max(self.shapes.sharpest * 1.05 - np.exp(log_variance[weight > 0.02]).min(), 0)

        def sigmas(log_variance: Floats) -> Floats:
            variance = np.exp(log_variance) - self.shapes.sharpest + widening
            return np.sqrt(variance.clip(0.05 * self.shapes.sharpest))

        shares = np.array([0.1, 0.1587, 0.5, 0.8413, 0.9])
        sigma, total = sigmas(log_variance), weight.sum()
        grid = np.sort((velocity + sigma * np.linspace(-4, 4, 81)[:, None]).ravel())
        below = special.ndtr((grid[:, None] - velocity) / sigma) @ weight / total
        at = np.interp(shares, below, grid)
        offset = (at[:, None] - velocity) / sigma
        density = weight / total * np.exp(-0.5 * offset**2) / (sigma * np.sqrt(2 * np.pi))
        # As the share of the light below a percentile rises, the percentile falls.
        rise = np.zeros((len(shares), size))
        own = np.arange(self.components.size).reshape(self.components.shape)[:, family]
        rise[:, own[WEIGHT]] = (special.ndtr(offset) - shares[:, None]) / total
        rise[:, own[VELOCITY]] = -density
        rise[:, own[LOG_VARIANCE]] = -density * offset * np.exp(log_variance) / (2 * sigma)
        if size > len(self.parameters):
            wings = self.wings()
            in_wings = special.ndtr((at[:, None] - wings[VELOCITY]) / sigmas(wings[LOG_VARIANCE]))
            rise[:, -wings.shape[1] :] = wings[WEIGHT] * (in_wings - shares[:, None])
        # The density can vanish between two peaks; the floor keeps a percentile's error finite.
        floor = 0.02 / (at[-1] - at[0])
        slopes = -rise / np.maximum(density.sum(axis=1, keepdims=True), floor)

        def squared_half_range(low: int, high: int) -> Measured:
            half = (at[high] - at[low]) / 2
            value = half**2 - widening * special.ndtri(shares[high]) ** 2
            return Measured(value, half * (slopes[high] - slopes[low]))

        return Measured(at[2], slopes[2]), squared_half_range(1, 3), squared_half_range(0, 4)


def dispersion(variance: float, error: float) -> tuple[float, float]:
    """Return the median and the error of a sigma with a flat prior, given those of its square."""
    ends = np.sqrt([max(variance - 5 * error, 0), max(variance, 0) + 5 * error])
    sigma = np.linspace(ends[0], ends[1], 100)
    cost = ((sigma**2 - variance) / error) ** 2
    density = np.exp(-0.5 * (cost - cost.min()))
    below = np.append(0, np.cumsum(density[1:] + density[:-1]))
    low, middle, high = np.interp([0.159, 0.5, 0.841], below / below[-1], sigma)
    return float(middle), float(high - low) / 2
