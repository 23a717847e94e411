"""Finds whether a header puts its wavelengths in air or in vacuum."""

import re
from collections.abc import Iterable

from astropy.io import fits

from losvd.base.arrays import Floats
from losvd.data.wavelengths import Medium, Wavelengths, medium_named

_NAMING = ("AIRORVAC", "AIR_VAC", "AIRVAC", "VACAIR", "MEDIUM", "WAVEMED", "WAVETYPE")
_TRUE, _FALSE = ("t", "true", "1", "y", "yes"), ("f", "false", "0", "n", "no")
# Frequencies, energies and wavenumbers convert to vacuum wavelengths.
_BY_TYPE: dict[str, Medium] = dict.fromkeys(("WAVE", "FREQ", "ENER", "WAVN"), "vacuum")
_BY_TYPE["AWAV"] = "air"


def stated_medium(header: fits.Header, axis_type: str = "") -> Medium | None:
    """Return the medium that a header states outright or through the axis's CTYPE, if any."""
    found = _from_keywords(header)
    return found[0] if found else _by_type(axis_type)


def labelled(
    values: Floats, headers: Iterable[fits.Header], axis: int = 0, column: int = 0
) -> Wavelengths:
    """Return (P,) angstroms in the medium that any of the headers states, or else assumed in air.

    Args:
        values: ascending.
        headers: in order of precedence, the data's own first.
        axis: the number of the wavelength axis, whose CTYPE may state the medium.
        column: the wavelengths' column in the first header's table, whose TUCD may state it.
    """
    headers = list(headers)
    found = [_from_keywords(header) for header in headers]
    for header in headers:
        kind = str(header.get(f"CTYPE{axis}", "")).strip()
        if medium := _by_type(kind):
            found.append((medium, f"CTYPE{axis} = {kind}"))
    # This is the convention of the IVOA's spectrum data model and of ESO's archive.
    if (ucd := str(headers[0].get(f"TUCD{column}", "")).lower()).startswith("em.wl"):
        found.append(("air" if "obs.atmos" in ucd else "vacuum", f"TUCD{column} = {ucd}"))
    for medium, origin in filter(None, found):
        return Wavelengths(values, medium, origin=origin)
    return Wavelengths(values, "air", assumed=True)


def _from_keywords(header: fits.Header) -> tuple[Medium, str] | None:
    for key in ("VACUUM", *_NAMING):
        text = str(header.get(key, "")).strip()
        medium = medium_named(text)
        if key == "VACUUM" and text.lower() in _TRUE + _FALSE:
            medium = "vacuum" if text.lower() in _TRUE else "air"
        if medium:
            return medium, f"{key} = {text}"
    return None


def _by_type(kind: str) -> Medium | None:
    return _BY_TYPE.get(re.sub(r"-\w{3}$", "", kind.strip().upper()))
