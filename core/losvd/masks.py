"""Wavelength ranges to leave out of the fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from losvd.arrays import SPEED_OF_LIGHT, Bools
from losvd.wavelengths import Wavelengths


@dataclass(frozen=True)
class MaskedRange:
    """A range of air wavelengths, in angstroms: rest-frame, or observed if `sky`."""

    low: float
    high: float
    sky: bool = False


_GAS_LINES = {
    "[O II]": (3726.03, 3728.82),
    "[Ne III]": (3868.76,),
    "Balmer": (4101.73, 4340.46, 4861.33, 6562.80),
    "[O III]": (4958.91, 5006.84),
    "[N I]": (5197.90, 5200.26),
    "He I": (5875.62,),
    "Na D, often interstellar": (5889.95, 5895.92),
    "[O I]": (6300.30, 6363.78),
    "[N II]": (6548.05, 6583.45),
    "[S II]": (6716.44, 6730.82),
    "[S III]": (9068.6,),
}
_SKY_LINES = (5577.34, 5889.95, 5895.92, 6300.30, 6363.78)
_TELLURIC_BANDS = ((6860.0, 6920.0), (7590.0, 7700.0))

# Gas can rotate at 350 km/s either way, whatever the stars do, and has a width of its own.
_GAS_HALF_WIDTH = 600.0  # km/s
_SKY_HALF_WIDTH = 7.0  # angstroms


def default_mask(systemic_velocity: float = 0.0) -> list[MaskedRange]:
    """Return the common gas lines, centred on `systemic_velocity` in km/s, and the sky's."""
    blue, red = np.exp((systemic_velocity + np.array([-1, 1]) * _GAS_HALF_WIDTH) / SPEED_OF_LIGHT)
    return [
        *(MaskedRange(line * blue, line * red) for lines in _GAS_LINES.values() for line in lines),
        *(MaskedRange(at - _SKY_HALF_WIDTH, at + _SKY_HALF_WIDTH, sky=True) for at in _SKY_LINES),
        *(MaskedRange(low, high, sky=True) for low, high in _TELLURIC_BANDS),
    ]


def masked_pixels(mask: Iterable[MaskedRange], wavelengths: Wavelengths, redshift: float) -> Bools:
    """Return (P,), true at the pixels to leave out."""
    observed, rest = wavelengths.to("air"), wavelengths.at_rest(redshift)
    masked = np.zeros(len(wavelengths), dtype=bool)
    for excluded in mask:
        frame = observed if excluded.sky else rest
        masked |= (excluded.low <= frame) & (frame <= excluded.high)
    return masked
