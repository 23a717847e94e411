"""Keck/KCWI cubes."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from losvd import SPEED_OF_LIGHT, Derived, Flagged, Floats, Spectra, Wavelengths
from losvd.fitsio import as_rows, extension, header_number, open_fits, peek_primary, to_sigma

from .cube import Cube, holds_cube
from .errors import blanked

# The resolving power with the large slicer, and the wavelength it holds at: the observatory's
# nominal values for the blue gratings, and those that the pipeline adopts for the red ones.
_GRATINGS = {"BL": (900, 4550.0), "BM": (2000, None), "BH": (4500, None)}
_GRATINGS |= {"RL": (800, None), "RM": (1900, None), "RH": (4600, None)}
_SLICERS = {"large": 1, "medium": 2, "small": 4}
# Repaired defects (2) and cosmic rays (4) are kept; 8 is saturated, and 64 or 128 off the slices.
# The refraction correction interpolates the flags, so they are compared by value and not by bit.
_LEAST_UNUSABLE = 8
_FLUX_UNIT = "1e-16 erg / (Angstrom s cm2)"
# The pipelines multiply the flux by 1e16, and name the unit after that.
_SCALED_UNIT = re.compile(r"FLAM16|(1e\+?16|10\*\*\(?\+?16\)?) ", re.IGNORECASE)


class _Interpolated(Derived):
    """(N, P) values interpolated at (P,) fractional pixels, read where they are indexed."""

    def __init__(self, values: Any, pixels: Floats) -> None:
        self._values, self._pixels, self.shape = values, pixels, values.shape

    def __getitem__(self, index: Any) -> Floats:
        rows, wanted = index if isinstance(index, tuple) else (index, slice(None))
        pixels = self._pixels[wanted]
        before = np.minimum(pixels, self.shape[1] - 2).astype(int)
        first = before.min(initial=self.shape[1] - 2)
        block = self._values[
            slice(None) if rows is ... else rows, first : before.max(initial=0) + 2
        ]
        share = pixels - before
        return (1 - share) * block[..., before - first] + share * block[..., before - first + 1]


@dataclass(frozen=True)
class Kcwi(Cube):
    """A KCWI cube from either pipeline, *_icubes.fits."""

    name = "kcwi"
    priority = 0
    unlabelled = "sigma"

    def recognises(self, path: Path) -> bool:
        header = peek_primary(path)
        is_kcwi = str(header.get("INSTRUME")).upper() in ("KCWI", "KCRM")
        return is_kcwi and "PYP_SPEC" not in header and holds_cube(path)

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            header = hdus[0].header
            flags = as_rows(hdus["FLAGS"].data) if "FLAGS" in hdus else None
            spectra = self.read_cube(fits.HDUList([hdu for hdu in hdus if hdu.name != "FLAGS"]))
        error = spectra.error
        # The first pipeline keeps the variance in a file of its own.
        variance = path.with_name(path.name.replace("_icube", "_vcube"))
        if error is None and self.error != "none" and variance != path and variance.is_file():
            with open_fits(variance) as hdus:
                error = to_sigma(as_rows(extension(hdus, 0).data), "variance")

        at = spectra.wavelengths.values
        low, high = header_number(header, "WAVGOOD0") or 0, header_number(header, "WAVGOOD1")
        outside = (at < low) | (at > (high or np.inf))
        flux: Any = blanked(getattr(spectra.flux, "values", spectra.flux), outside)
        mask: Any = spectra.flux.flags if isinstance(spectra.flux, Flagged) else 0
        if flags is not None and self.mask_hdu is None:
            mask = Derived(_is_bad, np.broadcast_to(mask, flags.shape), flags)
        if flags is not None and spectra.wavelengths.medium == "vacuum":
            pixels = _pixels_before_correction(spectra.wavelengths, header)
            error = None if error is None else _Interpolated(error, pixels)
            mask = _Interpolated(mask, pixels) if np.shape(mask) else mask
        flux = Flagged(flux, mask) if np.shape(mask) else flux
        fwhm, origin = _resolution(header, at)
        return replace(
            spectra,
            flux=flux,
            error=error,
            flux_unit=_FLUX_UNIT if _SCALED_UNIT.match(spectra.flux_unit) else spectra.flux_unit,
            fwhm=fwhm,
            fwhm_origin=origin,
            name=str(header.get("TARGNAME", spectra.name)),
            credit="W. M. Keck Observatory, KCWI",
        )


def _is_bad(mask: Any, flags: Any) -> Any:
    return (mask != 0) | (flags >= _LEAST_UNUSABLE)


def _pixels_before_correction(wavelengths: Wavelengths, header: fits.Header) -> Floats:
    """Return (P,), where each pixel's flux lay in air and in the topocentric frame.

    The Python pipeline resamples the flux to vacuum and to the heliocentric frame, but not the
    errors or the flags.
    """
    observed = wavelengths.to("air") / (1 + (header_number(header, "VCORR") or 0) / SPEED_OF_LIGHT)
    return np.interp(observed, wavelengths.values, np.arange(len(wavelengths)))


def _resolution(header: fits.Header, at: Floats) -> tuple[float | None, str]:
    """Return the FWHM and its origin, or None and the reason."""
    channel = "R" if str(header.get("CAMERA")).upper().startswith("RED") else "B"
    grating = str(header.get(f"{channel}GRATNAM", "")).strip().upper()
    slicer = str(header.get("IFUNAM", "")).strip().lower()
    if not grating or slicer not in _SLICERS:
        return None, f"the header lacks {channel}GRATNAM or IFUNAM"
    if grating[:2] not in _GRATINGS:
        return None, f"that of the grating {grating} is not known here"
    power, centre = _GRATINGS[grating[:2]]
    centre = centre or header_number(header, f"{channel}CWAVE") or float(np.median(at))
    origin = f"the nominal resolving power of {grating} with the {slicer} slicer"
    return centre / (power * _SLICERS[slicer]), origin
