"""Reads a wavelength axis from a header, and describes a linear axis for one."""

import logging
import re
import warnings
from typing import Any

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from losvd.base.arrays import Floats
from losvd.base.errors import LosvdError, describe
from losvd.base.units import angstroms_per, from_logarithms, to_angstroms
from losvd.data.wavelengths import Medium, Wavelengths
from losvd.fitsio.files import header_number
from losvd.fitsio.media import labelled

log = logging.getLogger(__name__)

_UNSUPPORTED = re.compile(r"VRAD|VOPT|ZOPT|VELO|BETA|MULTISPE")
_FOR_WCSLIB = re.compile(r"FREQ|ENER|WAVN|.{4}-(?!LOG)\w{3}$")
# A step that is wrong by less than this fraction would give a plausible but wrong fit.
_MISLEADING = 0.03


def read_wavelengths(
    header: fits.Header, axis: int, *, length: int | None = None, medium: Medium | None = None
) -> Wavelengths:
    """Return the wavelengths along a FITS axis, which must ascend; see `read_axis`."""
    wavelengths, order = read_axis(header, axis, length=length, medium=medium)
    if order.step == -1:
        raise LosvdError(f"wavelengths descend along axis {axis}; reverse the data and the axis")
    return wavelengths


def read_axis(
    header: fits.Header,
    axis: int,
    *,
    length: int | None = None,
    medium: Medium | None = None,
    hdus: fits.HDUList | None = None,
) -> tuple[Wavelengths, slice]:
    """Return the ascending wavelengths of a FITS axis, and the slice that puts data in their order.

    Args:
        header: holds CRVALn and one of CDn_n and CDELTn.
        axis: n, counted from 1.
        length: the number of pixels, if it is not NAXISn.
        medium: the instrument's, which overrides the header. Otherwise `stated_medium` decides,
            and failing that air is assumed.
        hdus: the file, for an axis that is listed in a table (WAVE-TAB).
    """
    kind = str(header.get(f"CTYPE{axis}", "")).strip().upper()
    if _UNSUPPORTED.match(kind) or header_number(header, "DC-FLAG") == 2:
        raise LosvdError(
            f"axis {axis} ({kind or 'DC-FLAG = 2'}) is neither linear nor logarithmic in "
            "wavelength; save the wavelengths in a WAVE extension or a table"
        )
    pixels = np.arange(length or header[f"NAXIS{axis}"]) + 1.0
    if _FOR_WCSLIB.match(kind):
        values = _by_wcslib(header, axis, pixels, hdus)
    else:
        values = _linear_or_logarithmic(header, axis, pixels, kind)
    order = slice(None, None, -1 if values[0] > values[-1] else 1)
    if medium is not None:
        return Wavelengths(values[order], medium), order
    return labelled(values[order], [header], axis), order


def linear_axis(axis: int, kind: str, unit: str, first: float, step: float) -> dict[str, Any]:
    """Return the header cards of axis number `axis`, whose first pixel is at `first`."""
    cards = {"CTYPE": kind, "CUNIT": unit, "CRPIX": 1.0, "CRVAL": first, "CDELT": step}
    return {f"{key}{axis}": value for key, value in cards.items()}


def _linear_or_logarithmic(header: fits.Header, axis: int, pixels: Floats, kind: str) -> Floats:
    start, step = header_number(header, f"CRVAL{axis}"), _step(header, axis)
    if start is None or not step:
        raise LosvdError(
            f"the header has no wavelength axis; it needs CRVAL{axis} and CDELT{axis} or "
            f"CD{axis}_{axis}"
        )
    reference = header_number(header, f"CRPIX{axis}")
    offsets = step * (pixels - (1 if reference is None else reference))
    unit = _unit(header, axis, start)
    in_angstroms = not unit or angstroms_per(unit) == 1
    if header_number(header, "DC-FLAG") == 1 and start < 6:
        return to_angstroms(10 ** (start + offsets), unit)
    if in_angstroms and (3 < start < 4.5 or 7 < start < 10.5) and abs(step) < 1e-3:
        return from_logarithms(start + offsets)
    if kind.endswith("-LOG"):
        return to_angstroms(start * np.exp(offsets / start), unit)
    return to_angstroms(start + offsets, unit)


def _by_wcslib(header: fits.Header, axis: int, pixels: Floats, hdus: fits.HDUList | None) -> Floats:
    from astropy.wcs import WCS

    # Only this axis is given to wcslib, so that errors in the other axes do no harm.
    own = rf"(CTYPE|CUNIT|CRVAL|CRPIX|CDELT){axis}|(CD|PC){axis}_{axis}|(P[SV]){axis}(_\d+)"
    cards = fits.Header({key: header[key] for key in ("RESTFRQ", "RESTWAV") if key in header})
    for key in header:
        if found := re.fullmatch(own, key):
            scalar, matrix, parameter, number = found.groups()
            ending = "_1" if matrix else number or ""
            cards[f"{scalar or matrix or parameter}1{ending}"] = header[key]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AstropyWarning)
        try:
            wcs = WCS(cards, hdus)
            values = wcs.all_pix2world(pixels, 1)[0] * wcs.wcs.cunit[0]
            return to_angstroms(values.to_value(units.AA, units.spectral()))
        except (ValueError, KeyError, TypeError, MemoryError) as error:
            raise LosvdError(
                f"cannot compute axis {axis} ({cards['CTYPE1']}: {describe(error)}); save the "
                "wavelengths in a WAVE extension or a table"
            ) from error


def _step(header: fits.Header, axis: int) -> float | None:
    matrix = header_number(header, f"CD{axis}_{axis}")
    increment = header_number(header, f"CDELT{axis}")
    if scale := header_number(header, f"PC{axis}_{axis}"):
        increment = scale * (increment or 1)
    if not (matrix and increment) or np.isclose(matrix, increment, 1e-5, 0):
        return matrix or increment
    cards = f"CD{axis}_{axis} = {matrix:g} and CDELT{axis} = {increment:g} disagree"
    # Many programs write an increment of 1 beside a matrix, as a placeholder.
    if increment != 1 or abs(matrix - 1) < _MISLEADING:
        raise LosvdError(f"{cards}; remove the wrong one from the header")
    log.info("%s; taking the first, since the second looks like a placeholder.", cards)
    return matrix


def _unit(header: fits.Header, axis: int, start: float) -> str:
    unit = str(header.get(f"CUNIT{axis}", "")).strip()
    # IRAF leaves the raw frame's "pixel" in place when it calibrates a spectrum.
    if unit and not unit.lower().startswith("pix"):
        return "" if unit.lower().startswith(("log", "ln")) and "nm" not in unit else unit
    if iraf := re.search(r"units=(\w+)", str(header.get(f"WAT{axis}_001", ""))):
        return iraf[1]
    # The standard's default unit is the metre, but most files without one mean angstroms.
    return "m" if 0 < start < 1e-4 else ""
