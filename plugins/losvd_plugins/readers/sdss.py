"""SDSS and BOSS single-fibre spectra."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from losvd import FWHM_PER_SIGMA, Reader, Spectra, Wavelengths
from losvd.fitsio import extension, open_fits, peek, peek_primary, to_sigma

log = logging.getLogger(__name__)

_MANY_OUTLIERS = 1 << 4  # of ZWARNING; it marks bright spectra rather than wrong redshifts


class Sdss(Reader):
    """An SDSS or BOSS spec-*.fits file, with its resolution and redshift."""

    name = "sdss"

    def recognises(self, path: Path) -> bool:
        header = peek_primary(path)
        from_sdss = str(header.get("TELESCOP")).upper().startswith("SDSS")
        return from_sdss and "PLATEIFU" not in header and "COADD" in peek(path)

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            coadd = extension(hdus, "COADD").data
            # The grid is even, but stored in single precision. COEFF0 need not be its first pixel.
            pixels = np.arange(len(coadd))
            step, start = np.polyfit(pixels, coadd["loglam"].astype(float), 1)
            wavelength = 10 ** (start + step * pixels)
            pixel_width = wavelength * step * np.log(10)
            summary = next((hdus[name].data for name in ("SPECOBJ", "SPALL") if name in hdus), None)
            redshift, origin = (None, "") if summary is None else _redshift(summary)
            return Spectra(
                Wavelengths(wavelength, "vacuum"),
                coadd["flux"][None],
                to_sigma(coadd["ivar"][None], "ivar"),
                fwhm=FWHM_PER_SIGMA * coadd["wdisp"] * pixel_width,
                fwhm_origin="the column wdisp",
                redshift=redshift,
                redshift_origin=origin,
                sky=coadd["sky"] if "sky" in map(str.lower, coadd.names) else None,
                flux_unit=str(hdus[0].header.get("BUNIT", "")),
                name=path.name.partition(".fit")[0],
                credit="Sloan Digital Sky Survey",
            )


def _redshift(summary: Any) -> tuple[float, str]:
    """Return the redshift and its origin.

    For its galaxy targets, BOSS advises the fit that leaves out quasar templates. Legacy files
    have that column too, but hold 0 in it.
    """
    row = {name.upper(): summary[name][0] for name in summary.names}
    is_galaxy_target = str(row.get("OBJTYPE", "")).startswith("GALAXY")
    has_fewer_warnings = row.get("ZWARNING", 0) & ~_MANY_OUTLIERS and not row.get(
        "ZWARNING_NOQSO", 0
    )
    suffix = "_NOQSO" if row.get("Z_NOQSO", 0) and (is_galaxy_target or has_fewer_warnings) else ""
    if (warning := row.get(f"ZWARNING{suffix}", 0)) & ~_MANY_OUTLIERS:
        log.warning("The survey doubts its redshift (ZWARNING%s = %d).", suffix, warning)
    return float(row[f"Z{suffix}"]), f"the column Z{suffix}"
