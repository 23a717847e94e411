"""What a disk model is given, and what it gives back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from losvd import Bools, Floats

from .beam import Light

_FLATTEST_LIGHT = 78.5
"""Degrees at which a thin disk has the axis ratio of 0.2 that real ones have when edge-on."""


@dataclass(frozen=True)
class Geometry:
    """How a thin disk lies on the sky.

    Attributes:
        x0, y0: the centre, arcsec to the west and to the north.
        pa: of the receding side, degrees from north through east.
        inclination: degrees; 0 is face-on.
    """

    x0: float
    y0: float
    pa: float
    inclination: float

    @property
    def axis_ratio(self) -> float:
        """The cosine of the inclination."""
        return math.cos(math.radians(self.inclination))

    def lit(self) -> "Geometry":
        """Return the geometry of the isophotes, whose axis ratio stays above 0.2 even edge-on."""
        return replace(self, inclination=min(self.inclination, _FLATTEST_LIGHT))

    def deproject(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Return disk-plane arcsec along the receding axis, and along the axis at `pa` + 90."""
        sine, cosine = math.sin(math.radians(self.pa)), math.cos(math.radians(self.pa))
        east, north = self.x0 - x, y - self.y0
        return east * sine + north * cosine, (east * cosine - north * sine) / self.axis_ratio


class Isophotes(NamedTuple):
    """The flux as an exponential with elliptical isophotes, on the axes of the first disk.

    Attributes:
        major, minor: arcsec over which it falls by e along each.
        x, y: a point on its major axis, near the centre.
    """

    major: float
    minor: float
    x: float
    y: float


@dataclass(frozen=True, eq=False)
class DiskData:
    """N measurements, free of blanks, repeats and outliers, and the scales that priors use.

    Those of a large or oversampled map are cells, each the mean of several pixels.

    Attributes:
        x, y: (N,) arcsec, to the west and to the north.
        v: (N,) km/s from a first estimate of the systemic velocity.
        error: (N,) km/s; may be zero. Where the noise is correlated they are enlarged, so that
            a model may take them as independent.
        beam_x, beam_y: (K, N) where each measurement's light comes from. A model's mean over
            these K positions includes any stated seeing and the size of the bin. See also `beam`.
        radius: the extent of the data in the plane of a first estimate of the disk, arcsec.
        speed: the amplitude of the velocity field, km/s.
        roughness: the robust rms of the residuals from that first disk, km/s.
        spacing: the median distance to the nearest measurement, arcsec.
        width: the square root of the field's area, arcsec.
        pa: the position angle of that first disk, degrees.
        covariance: (N, N) of correlated noise, for a model to use in place of `error`; None if
            the noise is independent.
        isophotes: of the flux, or None if there is none.
        light: the surface brightness from which `beam` is computed.
    """

    x: Floats
    y: Floats
    v: Floats
    error: Floats
    beam_x: Floats
    beam_y: Floats
    radius: float
    speed: float
    roughness: float
    spacing: float
    width: float
    pa: float = 0.0
    covariance: Floats | None = None
    isophotes: Isophotes | None = None
    light: Light | None = None

    def beam_scales(self) -> dict[str, "Scale"]:
        """Return the priors of what the input leaves unknown about its beam smearing.

        "seeing" is a FWHM in arcsec. "light_decline" stands in for a missing flux: it is the
        number of an exponential disk's scale lengths within `radius`.
        """
        light, scales = self.light, {}
        if light is not None and light.beam.fwhm is None:
            scales["seeing"] = Scale(0, self.width / 4, self.width / 16)
        if light is not None and light.beam.fwhm != 0 and not light.measured:
            scales["light_decline"] = Scale(0, 7, 7)
        return scales

    def beam(self, scales: "Scales") -> tuple[Floats, Floats]:
        """Return `beam_x` and `beam_y` as they are for any `beam_scales` among these values."""
        seeing, decline = scales.get("seeing"), scales.get("light_decline")
        if self.light is None or (seeing is None and decline is None):
            return self.beam_x, self.beam_y
        return self.light.nodes(seeing, decline)

    def variance(self, scatter: float) -> Floats:
        """Return the (N,) variance of the independent noise."""
        return self.error**2 + scatter**2

    def draw_noise(self, scatter: float, rng: np.random.Generator) -> Floats:
        """Return (N,) noise with the `covariance`, if there is one, and the scatter."""
        if self.covariance is None:
            return np.sqrt(self.variance(scatter)) * rng.standard_normal(len(self.v))
        correlated, independent = rng.standard_normal((2, len(self.v)))
        return self._covariance_root @ correlated + scatter * independent

    @cached_property
    def _covariance_root(self) -> Floats:
        assert self.covariance is not None
        variances, axes = np.linalg.eigh(self.covariance)
        return axes * np.sqrt(np.maximum(variances, 0))

    def subset(self, chosen: Bools) -> "DiskData":
        """Return some of the measurements, with the scales unchanged."""
        names = ("x", "y", "v", "error", "beam_x", "beam_y")
        parts = {name: getattr(self, name).compress(chosen, axis=-1) for name in names}
        if self.covariance is not None:
            parts["covariance"] = self.covariance[np.ix_(chosen, chosen)]
        return replace(self, **parts, light=self.light and self.light.subset(chosen))


class Scale(NamedTuple):
    """The prior of a positive parameter: uniform in log(value + knee) between the limits.

    Below the knee it is nearly uniform in the value. That suits a parameter that may be
    negligible, whose logarithm would have a long, flat tail.
    """

    low: float
    high: float
    knee: float = 0.0


class Signed(NamedTuple):
    """The prior of a parameter of either sign: a normal distribution."""

    deviation: float
    mean: float = 0.0


class Angle(NamedTuple):
    """The prior of an angle in degrees: uniform over a `period`, after which the model repeats.

    Values lie within half a period of `middle`, which the sampler moves to where the data point.
    """

    period: float
    middle: float = 0.0


ParameterPrior = Scale | Signed | Angle
Scales = Mapping[str, float]
"""Values of a model's own parameters by name, "scatter" (km/s) among them."""


class DiskDraw(Protocol):
    """One noise-free velocity field from the posterior, in km/s along the line of sight."""

    @property
    def v_sys(self) -> float:
        """The systemic velocity, on the scale of `DiskData.v`."""

    def observed(self, data: DiskData) -> Floats:
        """Return (N,) what the measurements would be, with `v_sys` and beam smearing."""

    def in_plane(self, major: Floats, minor: Floats) -> Floats:
        """Return (M,) velocities minus `v_sys`, unsmeared, at (M,) disk-plane positions."""

    def smooth_curve(self, radius: Floats) -> Floats:
        """Return (R,) v sin i of the model's parametric part alone."""
