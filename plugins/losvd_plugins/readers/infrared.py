"""Cubes of the near-infrared spectrographs behind adaptive optics: SINFONI, ERIS and NIFS."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
from astropy.io import fits

from losvd import Floats, Footprint, Spectra
from losvd.fitsio import header_number, open_fits, peek_primary

from .cube import Cube, holds_cube
from .headers import in_medium

log = logging.getLogger(__name__)

# ESO's nominal resolving powers, in the middle of each band.
_SINFONI_POWERS = {"J": 2000, "H": 3000, "K": 4000, "H+K": 1500}
_NIFS_K_FWHM = 4.1  # angstroms, as Ahn et al. 2017 adopt


@dataclass(frozen=True)
class _InfraredCube(Cube):
    """A cube that is calibrated in vacuum, and whose header names its instrument."""

    priority = 0
    credit: ClassVar[str]

    def resolution(self, header: fits.Header, wavelength: Floats) -> tuple[float | None, str]:
        """Return the FWHM in angstroms and its origin, or None and the reason."""
        power = header_number(header, "SPEC_RES")
        if not power or power < 0:
            reason = "it depends on the grating and the slices' width; the sky's OH lines show it"
            return None, reason
        return float(np.median(wavelength)) / power, f"SPEC_RES = {power:g}"

    def recognises(self, path: Path) -> bool:
        instrument = str(peek_primary(path).get("INSTRUME")).strip()
        return instrument.lower() == self.name and holds_cube(path)

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            header, spectra = hdus[0].header, self.read_cube(hdus)
        if spectra.wavelengths.assumed:
            spectra = in_medium(spectra, "vacuum", f"the {self.name.upper()} pipeline's convention")
        if spectra.fwhm is None:
            fwhm, origin = self.resolution(header, spectra.wavelengths.values)
            spectra = replace(spectra, fwhm=fwhm, fwhm_origin=origin)
        return replace(spectra, credit=self.credit)


@dataclass(frozen=True)
class Sinfoni(_InfraredCube):
    """A VLT/SINFONI cube, from the pipeline or the archive."""

    name = "sinfoni"
    credit = "ESO VLT/SINFONI"

    def resolution(self, header: fits.Header, wavelength: Floats) -> tuple[float | None, str]:
        grating = str(header.get("ESO INS GRAT1 NAME", "")).replace(" ", "")
        if grating not in _SINFONI_POWERS:
            return super().resolution(header, wavelength)
        origin = f"the nominal resolving power of the {grating} grating"
        return float(np.median(wavelength)) / _SINFONI_POWERS[grating], origin


@dataclass(frozen=True)
class Eris(_InfraredCube):
    """A VLT/ERIS cube of the spectrograph SPIFFIER."""

    name = "eris"
    credit = "ESO VLT/ERIS"


@dataclass(frozen=True)
class Nifs(_InfraredCube):
    """A Gemini/NIFS cube, from nifcube or Nifty."""

    name = "nifs"
    credit = "Gemini Observatory, NIFS"

    def resolution(self, header: fits.Header, wavelength: Floats) -> tuple[float | None, str]:
        grating = str(header.get("GRATING", "")).strip()
        if grating.upper().startswith("K"):
            return _NIFS_K_FWHM, "NIFS's usual value in the K band"
        return None, f"that of the grating {grating or '(unnamed)'} is not known here"

    def without_wcs(self, header: fits.Header, width: float, height: float) -> Footprint:
        # The pipeline leaves the cube in the instrument's frame, whose parity depends on the port.
        log.warning(
            "The cube has no celestial WCS, so position angles are from its +y axis, which lies "
            "at PA = %s on the sky, and may be mirrored.",
            header.get("PA", "unknown"),
        )
        return self.centred_grid(header, width, height)
