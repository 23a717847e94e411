"""VLT/MUSE cubes."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from losvd import Flagged, Floats, Reader, Spectra
from losvd.fitsio import (
    as_rows,
    cube_spectra,
    extension,
    header_number,
    open_fits,
    peek,
    peek_primary,
    read_footprint,
    read_wavelengths,
    to_sigma,
)

from .covariance import LogarithmicInflation
from .errors import blanked

log = logging.getLogger(__name__)

# Observed air wavelengths that the filter against the sodium laser blocks, by instrument mode.
_LASER_GAPS = {"WFM-AO-N": (5805, 5966), "WFM-AO-E": (5755, 6008), "NFM": (5780, 6050)}
# FWHM in angstroms as a polynomial in wavelength: Bacon et al. 2017, equation 8.
_RESOLUTION = (5.866e-8, -9.187e-4, 6.040)
# Resampling correlates neighbours. This matches the scatter of sums in two wide-field cubes.
_INFLATION = LogarithmicInflation(0.2, largest=10)


class Muse(Reader):
    """A MUSE cube, wide or narrow field."""

    name = "muse"

    def recognises(self, path: Path) -> bool:
        instrument = peek_primary(path).get("INSTRUME")
        data = peek(path).get("DATA") if instrument in ("MUSE", None) else None
        if data is None or data.get("NAXIS") != 3:
            return False
        # A re-saved cube can lose its primary header, but keeps the layout and the sampling.
        step = header_number(data, "CD3_3", "CDELT3")
        return instrument == "MUSE" or ("STAT" in peek(path) and step == 1.25)

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            primary, data = hdus[0].header, extension(hdus, "DATA")
            axis = read_wavelengths(data.header, 3)
            wavelengths, air = replace(axis, assumed=False), axis.to("air")
            mode = str(primary.get("ESO INS MODE", ""))
            blocked = np.zeros(air.size, dtype=bool)
            for name, (low, high) in _LASER_GAPS.items():
                blocked |= mode.startswith(name) & (low <= air) & (air <= high)
            if mode.startswith("NFM"):
                log.warning("Taking the wide-field resolution for this narrow-field cube.")

            def screened(values: Any) -> Any:
                values = blanked(values, blocked)
                return Flagged(values, as_rows(hdus["DQ"].data)) if "DQ" in hdus else values

            seeing = header_number(primary, "SKY_RES")
            spectra = cube_spectra(
                wavelengths,
                data.data,
                read_footprint(data.header),
                fwhm=wide_field_fwhm(air),
                fwhm_origin="MUSE's usual curve (Bacon et al. 2017)",
                flux_unit=str(data.header.get("BUNIT", "")),
                noise_inflation=_INFLATION,
                psf_fwhm=seeing if seeing and seeing > 0 else None,
                name=str(primary.get("OBJECT", "")),
                credit="ESO VLT/MUSE",
            )
            if "STAT" not in hdus:
                return replace(spectra, flux=screened(spectra.flux))
            sigma = to_sigma(as_rows(hdus["STAT"].data), "variance")
            return replace(spectra, error=screened(sigma))


def wide_field_fwhm(air: Floats) -> Floats:
    """Return the FWHM at observed wavelengths, both in angstroms."""
    return np.polyval(_RESOLUTION, air)
