"""The priors, and the unbounded coordinates in which both samplers work."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from losvd.arrays import Floats
from losvd.errors import LosvdError
from losvd.rotation.disk import Geometry, Scale

MIN_AXIS_RATIO = 0.05
"""A thin disk has no velocity field when edge-on; this stops it at 87 degrees."""
MAX_INCLINATION = float(np.degrees(np.arccos(MIN_AXIS_RATIO)))


@dataclass(frozen=True)
class Photometry:
    """What is known of the geometry beforehand, as Gaussian priors.

    Attributes:
        pa: degrees and their standard deviation; either end of the major axis will do.
        inclination: likewise. Without it the disk's orientation is isotropic.
        centre: x, y and their standard deviation, in arcsec.
    """

    pa: tuple[float, ...] | None = None
    inclination: tuple[float, ...] | None = None
    centre: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        for name, form in (("pa", "DEG SD"), ("inclination", "DEG SD"), ("centre", "X Y SD")):
            if (given := getattr(self, name)) is None:
                continue
            values = np.asarray(given)
            numbers = values.dtype.kind in "if" and values.shape == (len(form.split()),)
            if not (numbers and np.isfinite(values).all() and values[-1] > 0):
                raise LosvdError(f"the prior on {name} is {given}; give {form}, with SD above 0")
            object.__setattr__(self, name, tuple(map(float, values)))
        if self.inclination and not 0 <= self.inclination[0] <= 90:
            raise LosvdError(f"the inclination is {self.inclination[0]:g}; give 0 to 90 degrees")

    def tension(self, geometry: Geometry) -> tuple[float, float]:
        """Return the departures of the position angle and inclination, in standard deviations."""
        pa = inclination = 0.0
        if self.pa:
            pa = ((geometry.pa - self.pa[0] + 90) % 180 - 90) / self.pa[1]
        if self.inclination:
            inclination = (geometry.inclination - self.inclination[0]) / self.inclination[1]
        return pa, inclination

    def inclination_density(self) -> tuple[Floats, Floats]:
        """Return inclinations in degrees, and the prior's density per degree at them."""
        degrees = np.linspace(0, MAX_INCLINATION, 4000)
        density = np.sin(np.radians(degrees))
        if self.inclination:
            exponent = -0.5 * ((degrees - self.inclination[0]) / self.inclination[1]) ** 2
            density = np.exp(exponent - exponent.max())
        return degrees, density / np.trapezoid(density, degrees)

    def centre_prior(self, position: Floats) -> tuple[float, ...]:
        """Return x, y and their deviation: those given, or loosely the middle of (N, 2) points."""
        middle = np.median(position, axis=0)
        return self.centre or (*middle, float(np.median(np.hypot(*(position - middle).T))) / 2)


@dataclass(frozen=True)
class ParameterSpace:
    """Maps coordinates that are unit normal under the default priors to a disk's parameters.

    They are x0, y0, the position angle, the inclination, and then each of `scales`.
    `disk_parameters.stan` does the same.

    Attributes:
        centre: x, y and the deviation of the centre's prior.
        pa: the middle of the 180 degrees that the receding side may take. The other half of the
            circle holds the same disks with their velocities negated.
    """

    centre: tuple[float, ...]
    pa: float
    photometry: Photometry
    scales: Mapping[str, Scale]

    @cached_property
    def _knees(self) -> Floats:
        return np.array([scale.knee for scale in self.scales.values()])

    @cached_property
    def _log_limits(self) -> Floats:
        return np.log(np.transpose([scale[:2] for scale in self.scales.values()]) + self._knees)

    def unpack(self, coordinates: Floats) -> tuple[Geometry, dict[str, float]]:
        """Return the parameters at (D,) coordinates."""
        x, y, deviation = self.centre
        quantile = ndtr(coordinates)
        axis_ratio = MIN_AXIS_RATIO + (1 - MIN_AXIS_RATIO) * min(quantile[3], 1 - 1e-12)
        geometry = Geometry(
            x + deviation * coordinates[0],
            y + deviation * coordinates[1],
            self.pa + 180 * (quantile[2] - 0.5),
            np.degrees(np.arccos(axis_ratio)),
        )
        low, high = self._log_limits
        values = np.exp(low + (high - low) * quantile[4:]) - self._knees
        return geometry, dict(zip(self.scales, values, strict=True))

    def coordinates(self, geometry: Geometry, scale_coordinate: float) -> Floats:
        """Return the (D,) coordinates of a geometry, with one given value for every scale."""
        x, y, deviation = self.centre
        tilt = (geometry.axis_ratio - MIN_AXIS_RATIO) / (1 - MIN_AXIS_RATIO)
        angles = ndtri([(geometry.pa - self.pa) / 180 + 0.5, tilt])
        offsets = [(geometry.x0 - x) / deviation, (geometry.y0 - y) / deviation]
        return np.concatenate([offsets, angles, np.full(len(self.scales), scale_coordinate)])

    def log_prior(self, coordinates: Floats, geometry: Geometry) -> float:
        """Return the log prior density of the coordinates, up to a constant."""
        pa, inclination = self.photometry.tension(geometry)
        density = -0.5 * (coordinates @ coordinates + pa**2 + inclination**2)
        if self.photometry.inclination:
            # The Gaussian replaces the isotropic prior instead of multiplying it.
            density -= np.log(np.sin(np.radians(geometry.inclination)))
        return float(density)

    def stan_data(self) -> dict[str, Any]:
        """Return the priors as `disk_data.stan` declares them."""
        return {
            "centre_prior": list(self.centre),
            "pa_middle": self.pa,
            "pa_prior": list(self.photometry.pa or (0, 0)),
            "inclination_prior": list(self.photometry.inclination or (0, 0)),
            "min_axis_ratio": MIN_AXIS_RATIO,
            "S": len(self.scales),
            "log_scale_limits": self._log_limits,
            "scale_knees": self._knees,
        }
