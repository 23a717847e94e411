"""One bin's data, and the parts of them that are fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Bools, Floats
from losvd.base.errors import LosvdError
from losvd.data.emission import EmissionLine
from losvd.data.masks import TELLURIC_BANDS, MaskedRange, masked_pixels
from losvd.data.spectra import BinnedSpectra
from losvd.data.wavelengths import Wavelengths
from losvd.model.continuum import Continuum
from losvd.model.spectrum import Spectrum

_SPARE_PIXELS = 30
_GAS_HALF_WIDTH = 400.0  # km/s
_LINE_WINGS = 700.0  # km/s
_MINOR = 0.004  # of H-alpha's flux; weaker lines do not change the mask
_UNDER_GAS = Continuum(3, multiplicative=True, ripples=True)


class BinData(NamedTuple):
    """One row of `BinnedSpectra`.

    Attributes:
        arm_offsets: the km/s by which some arms' wavelengths are too red, by the arms' numbers.
    """

    number: int
    wavelengths: Wavelengths
    flux: Floats
    error: Floats
    fwhm: Floats
    redshift: float
    arm_offsets: Mapping[int, float] | None = None

    @classmethod
    def of(cls, data: BinnedSpectra, number: int) -> "BinData":
        rows = data.flux[number], data.error[number], data.fwhm[number]
        return cls(number, data.wavelengths, *rows, float(data.redshift[number]))


class Cut(NamedTuple):
    """A segment of a bin's spectrum: its data, their pixels, its window's number and its role."""

    spectrum: Spectrum
    pixels: slice
    window: int
    continuum: Continuum
    for_gas: bool


@dataclass(frozen=True)
class Region:
    """The parts of each spectrum that are fitted.

    Attributes:
        windows: rest-frame air angstroms, ascending and apart.
        continua: the form of each window's continuum.
        mask: ranges to leave out.
        lines: the emission lines to fit.
        gas_windows: the ranges around the lines that lie outside the `windows`.
        mask_is_default: if so, the telluric bands are unmasked around emission lines. Pipelines
            correct them well enough for emission, and a half-masked line has an unreliable flux.
    """

    windows: list[tuple[float, float]]
    continua: list[Continuum]
    mask: list[MaskedRange]
    lines: list[EmissionLine] = field(default_factory=list)
    gas_windows: list[tuple[float, float]] = field(default_factory=list)
    mask_is_default: bool = False

    def cut(self, data: BinData, components: int, velocity: float = 0.0) -> list[Cut]:
        """Return the segments that have enough usable pixels; there must be one for the stars.

        A window is one segment in each arm. Those for gas alone come last. The lines are at about
        `velocity`, in km/s.
        """
        rest = data.wavelengths.at_rest(data.redshift)
        masked = masked_pixels(self.mask, data.wavelengths, data.redshift)
        if self.mask_is_default:
            telluric = masked_pixels(TELLURIC_BANDS, data.wavelengths, data.redshift)
            masked &= ~(telluric & self.near_lines(rest, velocity, _LINE_WINGS))
        joins = np.searchsorted(data.wavelengths.values, data.wavelengths.joins)
        cuts, failures = [], []
        for number, (low, high) in enumerate([*self.windows, *self.gas_windows]):
            first, stop = np.searchsorted(rest, low), np.searchsorted(rest, high, "right")
            for_gas = number >= len(self.windows)
            whole = _UNDER_GAS if for_gas else self.continua[number]
            for inside in starmap(
                slice, pairwise([first, *joins[(joins > first) & (joins < stop)], stop])
            ):
                continuum = whole
                if 0 < inside.stop - inside.start < stop - first:
                    continuum = whole.over(float(np.ptp(rest[inside])) / (high - low))
                offset = (data.arm_offsets or {}).get(int(np.sum(joins <= inside.start)), 0.0)
                try:
                    spectrum = Spectrum.normalised(
                        rest[inside] * np.exp(-offset / SPEED_OF_LIGHT),
                        data.flux[inside],
                        data.error[inside],
                        data.fwhm[inside] / (1 + data.redshift),
                        masked[inside],
                        needed=continuum.degree + _SPARE_PIXELS + (0 if for_gas else components),
                    )
                    cuts.append(Cut(spectrum, inside, number, continuum, for_gas))
                except LosvdError as error:
                    failures.append(error)
        if all(cut.for_gas for cut in cuts):
            raise failures[0]
        return cuts

    def near_lines(self, rest: Floats, velocity: float, reach: float = _GAS_HALF_WIDTH) -> Bools:
        """Return (P,), true where bright gas at about this velocity in km/s would show."""
        at = np.sort([at for one in self.lines if one.typical > _MINOR for at in one.wavelengths])
        lines, position = SPEED_OF_LIGHT * np.log(at), SPEED_OF_LIGHT * np.log(rest) - velocity
        return np.searchsorted(lines, position - reach) < np.searchsorted(lines, position + reach)
