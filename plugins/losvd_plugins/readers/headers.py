"""Reads the keywords that FITS headers have in common, whatever the instrument."""

import re
from dataclasses import replace
from typing import Any

from astropy.io import fits

from losvd import Medium, Spectra
from losvd.fitsio import header_number

_WCS_KEYS = ("CR", "CD", "PC", "CTYPE", "CUNIT", "DC-FLAG")


def merged_header(hdus: fits.HDUList, hdu: Any) -> fits.Header:
    """Return an HDU's header, completed by the primary's unless it has a WCS of its own."""
    header = hdu.header.copy()
    own_wcs = any(key.startswith("CRVAL") for key in header)
    inherited = [
        card
        for card in hdus[0].header.cards
        if not (own_wcs and card.keyword.startswith(_WCS_KEYS))
    ]
    header.extend(inherited, unique=True)
    return header


def described(spectra: Spectra, header: fits.Header) -> Spectra:
    """Return the spectra with the header's name, flux unit and redshift.

    The keyword Z is not trusted: it as often means metallicity.
    """
    unit = spectra.flux_unit or str(header.get("BUNIT", ""))
    spectra = replace(spectra, name=str(header.get("OBJECT", "")), flux_unit=unit)
    for key in ("REDSHIFT", "Z_SPEC", "ZSPEC"):
        redshift = header_number(header, key)
        # Catalogues mark an unknown one with -1, -99 or the like.
        if redshift is not None and -0.1 < redshift < 20:
            return replace(spectra, redshift=redshift, redshift_origin=f"the keyword {key}")
    return spectra


def in_medium(spectra: Spectra, medium: Medium, origin: str) -> Spectra:
    """Return the spectra in the medium that their instrument fixes, whatever the file says."""
    known = replace(spectra.wavelengths, medium=medium, assumed=False, origin=origin)
    return replace(spectra, wavelengths=known)


def arcsec_per_pixel(header: fits.Header, axis: int, bare: bool = False) -> float | None:
    """Return the step of a linear axis that is an angle.

    With `bare`, a step without a unit is taken as arcsec if it is plausible as such.
    """
    step = abs(header_number(header, f"CD{axis}_{axis}", f"CDELT{axis}") or 0)
    in_wat = re.search(r"units=(\w+)", str(header.get(f"WAT{axis}_001", "")))
    unit = str(header.get(f"CUNIT{axis}", in_wat[1] if in_wat else "")).strip().lower()
    for name, arcsec in (("arcsec", 1), ("arcmin", 60), ("deg", 3600), ("mas", 1e-3)):
        if step and unit.startswith(name):
            return step * arcsec
    # A step of exactly 1 usually means that the axis is in pixels.
    return step if bare and not unit and 0.005 < step < 5 and step != 1 else None
