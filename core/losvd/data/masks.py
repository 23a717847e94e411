"""Wavelength ranges to leave out of the fit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Bools
from losvd.base.errors import LosvdError
from losvd.data.wavelengths import Wavelengths


@dataclass(frozen=True)
class MaskedRange:
    """A range of air wavelengths, in angstroms: rest-frame, or observed if `sky`."""

    low: float
    high: float
    sky: bool = False


_OBSERVED_FRAME = re.compile(
    r"(?<![a-z])(sky(?!e)|night|tell|airglow|atmos|obs(erved|erver|\b|_)|laser|notch|lgs\b|oh\b"
    r"|hg\b|h2o|o2\b|water|[ab][ -]band|(chip|ccd|detector|ao)[ _-]?gap|dichroic|bad[ _-]?(col|pix)"
    r"|cosmic)"
)


def is_observed_frame(label: str) -> bool:
    """Say whether a range's label names a sky or instrumental feature, which is not redshifted."""
    return bool(_OBSERVED_FRAME.search(label.lower())) and not re.search(r"(?i)\brest\b", label)


def listed_mask(ranges: Iterable[Sequence[float | str]]) -> list[MaskedRange]:
    """Return the mask of (low, high) or (low, high, label) ranges, in air angstroms."""
    mask = []
    for listed in ranges:
        match listed:
            case [float(low), float(high), *label] if 0 < low <= high and (
                list(map(type, label)) in ([], [str])
            ):
                mask.append(MaskedRange(low, high, any(map(is_observed_frame, map(str, label)))))
            case _:
                raise LosvdError(
                    f"{list(listed)} in the mask is not a range; give (low, high) in angstroms, "
                    'or (low, high, "sky") for the observed frame'
                )
    return mask


_GAS_LINES: dict[str, tuple[float, ...]] = {
    "[O II]": (3726.03, 3728.82),
    "[Ne III]": (3868.76,),
    "Balmer": (4101.73, 4340.46, 4861.33, 6562.80),
    "[O III]": (4958.91, 5006.84),
    "[O I]": (6300.30, 6363.78),
    "[N II]": (6548.05, 6583.45),
    "[S II]": (6716.44, 6730.82),
    "[S III]": (9068.6, 9530.6),
    "Paschen and Brackett": (10938.1, 12818.1, 18751.0, 21655.3),
    "[Fe II]": (12566.8, 16435.5),
    "H2": (20332.0, 21212.5, 22226.8),
}
_FAINT_GAS_LINES = {"[N I]": (5197.90, 5200.26), "He I": (5875.62,)}
_INTERSTELLAR_LINES: dict[str, tuple[float, ...]] = {"Na D": (5889.95, 5895.92)}
_SKY_LINES = (5577.34, 5889.95, 5895.92, 6300.30, 6363.78)
TELLURIC_BANDS = (MaskedRange(6860.0, 6920.0, sky=True), MaskedRange(7590.0, 7700.0, sky=True))

# Gas can rotate at 300 km/s either way, whatever the stars do. Bright lines show wings beyond that.
_GAS_HALF_WIDTH = 500.0  # km/s
_FAINT_GAS_HALF_WIDTH = 350.0  # km/s
_SKY_HALF_WIDTH = 7.0  # angstroms


def default_mask(systemic_velocity: float = 0.0, gas: bool = True) -> list[MaskedRange]:
    """Return a mask of common gas lines, centred on `systemic_velocity` in km/s, and of the sky.

    If `gas` is false, the emission lines are left to be fitted. Only the interstellar absorption
    and the sky features are then masked.
    """

    def around(lines: dict[str, tuple[float, ...]], half_width: float) -> list[MaskedRange]:
        blue, red = np.exp((systemic_velocity + np.array([-1, 1]) * half_width) / SPEED_OF_LIGHT)
        return [MaskedRange(float(at * blue), float(at * red)) for at in chain(*lines.values())]

    return [
        *around(_INTERSTELLAR_LINES | (_GAS_LINES if gas else {}), _GAS_HALF_WIDTH),
        *around(_FAINT_GAS_LINES if gas else {}, _FAINT_GAS_HALF_WIDTH),
        *(MaskedRange(at - _SKY_HALF_WIDTH, at + _SKY_HALF_WIDTH, sky=True) for at in _SKY_LINES),
        *TELLURIC_BANDS,
    ]


def sky_pixels(wavelengths: Wavelengths) -> Bools:
    """Return (P,), true at the bright sky lines and in the telluric bands."""
    return masked_pixels([masked for masked in default_mask() if masked.sky], wavelengths, 0.0)


def masked_pixels(mask: Iterable[MaskedRange], wavelengths: Wavelengths, redshift: float) -> Bools:
    """Return (P,), true at the pixels to leave out."""
    observed, rest = wavelengths.to("air"), wavelengths.at_rest(redshift)
    masked = np.zeros(len(wavelengths), dtype=bool)
    for excluded in mask:
        frame = observed if excluded.sky else rest
        masked |= (excluded.low <= frame) & (frame <= excluded.high)
    return masked
