"""The light and motion of a galaxy's disk, bulge or core, on the sky."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from losvd import Floats

# All in arcsec.
_SCALE_LENGTH, _TURNOVER = 6.0, 2.5
_BULGE_RADIUS, _CORE_SCALE_LENGTH = 4.0, 2.0
_BULGE_ROTATION = 0.25  # of the disk's


class Structure(NamedTuple):
    """(N,) surface brightness, in any unit, and velocity and dispersion in km/s."""

    light: Floats
    v: Floats
    sigma: Floats


@dataclass(frozen=True)
class Sky:
    """(N,) arcsec along the major and minor axes of a disk, and its inclination in radians."""

    major: Floats
    minor: Floats
    inclination: float

    @classmethod
    def of(cls, x: Floats, y: Floats, pa: float, inclination: float) -> "Sky":
        """Turn arcsec to the west and north onto the axes; the angles are in degrees."""
        sine, cosine = np.sin(np.radians(pa)), np.cos(np.radians(pa))
        return cls(y * cosine - x * sine, x * cosine + y * sine, np.radians(inclination))

    def disk(self, v_rot: float, sigma: float, scale_length: float = _SCALE_LENGTH) -> Structure:
        """Return a thin exponential disk, whose dispersion is 1.5 `sigma` at the centre."""
        radius = np.hypot(self.major, self.minor / np.cos(self.inclination)) + 1e-9
        speed = v_rot * 2 / np.pi * np.arctan(radius / _TURNOVER)
        return Structure(
            np.exp(-radius / scale_length),
            speed * np.sin(self.inclination) * self.major / radius,
            sigma * (1 + 0.5 * np.exp(-radius / _TURNOVER)),
        )

    def core(self, v_rot: float, sigma: float) -> Structure:
        """Return a small disk that counter-rotates relative to a main disk of this `v_rot`."""
        return self.disk(-v_rot, sigma, _CORE_SCALE_LENGTH)

    def bulge(self, v_rot: float, sigma: float) -> Structure:
        """Return a round bulge that co-rotates slowly with a disk of this `v_rot`."""
        radius = np.hypot(self.major, self.minor)
        softened = np.hypot(radius, _BULGE_RADIUS)
        return Structure(
            (_BULGE_RADIUS / softened) ** 2,
            _BULGE_ROTATION * v_rot * np.sin(self.inclination) * self.major / softened,
            sigma * (1 + 0.2 * np.exp(-radius / _BULGE_RADIUS)),
        )
