"""SAURON spectra, as Euro3D files and as the ATLAS3D survey released them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from astropy.io import fits

from losvd import LosvdError, Reader, Spectra, Wavelengths, to_angstroms
from losvd.fitsio import (
    ErrorKind,
    extension,
    grid_footprint,
    header_number,
    open_fits,
    peek,
    read_wavelengths,
    to_sigma,
)

_FWHM = 4.2  # angstroms, as the SAURON team gives it for the first grating
_GRATINGS = {
    "first": (_FWHM, "SAURON's first grating"),
    "later": (3.9, "-O atlas3d.grating=later, a value not checked against the survey's papers"),
    None: (None, "4.2 A for the SAURON survey's galaxies, but the rest had a sharper grating"),
}


def _columns(header: fits.Header) -> set[str]:
    return {str(name).upper() for name in header["TTYPE*"].values()}


def _table_with(hdus: fits.HDUList, names: set[str]) -> Any:
    for hdu in hdus:
        if names <= _columns(hdu.header):
            return hdu
    raise LosvdError(f"no table has the columns {', '.join(sorted(names))}; check --reader")


def _spectra(wavelengths: Wavelengths, flux: Any, x: Any, y: Any, **rest: Any) -> Spectra:
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    return Spectra(wavelengths, flux, x=x, y=y, footprint=grid_footprint(x, y), **rest)


class Sauron(Reader):
    """A SAURON cube in the Euro3D format."""

    name = "sauron"
    # Recognising its files means reading every header, so the quicker readers are tried first.
    priority = -1

    def recognises(self, path: Path) -> bool:
        return any({"DATA_SPE", "XPOS", "YPOS"} <= _columns(h) for h in peek(path).values())

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            hdu = _table_with(hdus, {"DATA_SPE", "XPOS", "YPOS"})
            table, names = hdu.data, _columns(hdu.header)
            start, step = header_number(hdu.header, "CRVALS"), header_number(hdu.header, "CDELTS")
            if start is None or step is None:
                raise LosvdError("the table's header lacks CRVALS or CDELTS; check the file")
            first = table["SPEC_STA"] if "SPEC_STA" in names else np.zeros(len(table), dtype=int)
            lengths = (
                table["SPEC_LEN"] if "SPEC_LEN" in names else list(map(len, table["DATA_SPE"]))
            )
            pixels = np.arange(first.min(), np.max(first + np.asarray(lengths)))

            def aligned(column: str) -> Any:
                """Each row has its own first pixel and length."""
                values = np.full((len(table), pixels.size), np.nan)
                for row, (offset, length) in enumerate(
                    zip(first - pixels[0], lengths, strict=True)
                ):
                    values[row, offset : offset + length] = table[column][row][:length]
                return values

            flux = aligned("DATA_SPE")
            if "QUAL_SPE" in names:
                flux[aligned("QUAL_SPE") != 0] = np.nan
            wavelength = to_angstroms(start + step * pixels, str(hdu.header.get("CTYPES", "")))
            # Other instruments write Euro3D too, and their resolution is not known here.
            is_sauron = wavelength[0] > 4600 and wavelength[-1] < 5600
            return _spectra(
                Wavelengths(wavelength, "air", assumed=not is_sauron),
                flux,
                table["XPOS"],
                table["YPOS"],
                error=to_sigma(aligned("STAT_SPE"), "variance") if "STAT_SPE" in names else None,
                fwhm=_FWHM if is_sauron else None,
                fwhm_origin="SAURON's first grating" if is_sauron else "",
                name=str(hdus[0].header.get("OBJECT", "")),
            )


@dataclass(frozen=True)
class Atlas3d(Reader):
    """An ATLAS3D release cube, MS_*_C2D.fits.

    Attributes:
        error: what the first extension holds.
        grating: "first" (4.2 A) for the galaxies of the SAURON survey, and "later" (3.9 A) for
            the others. The files do not say which, so without this the run asks for --fwhm.
    """

    name = "atlas3d"
    priority = -1

    error: ErrorKind = "variance"
    grating: Literal["first", "later"] | None = None

    def recognises(self, path: Path) -> bool:
        headers = list(peek(path).values())
        return any({"A", "D"} <= _columns(h) for h in headers) and headers[0].get("NAXIS") == 2

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            flux, positions = extension(hdus, 0), _table_with(hdus, {"A", "D"}).data
            name = str(flux.header.get("OBJECT", ""))
            fwhm, origin = _GRATINGS[self.grating]
            return _spectra(
                read_wavelengths(flux.header, 1, medium="air"),
                flux.data,
                positions["A"],
                positions["D"],
                error=to_sigma(extension(hdus, 1).data, self.error),
                fwhm=fwhm,
                fwhm_origin=origin,
                name=name,
                credit="ATLAS3D survey",
            )
