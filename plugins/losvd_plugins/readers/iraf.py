"""Spectra as IRAF's onedspec and apextract write them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from losvd import Floats, LosvdError, Spectra, to_angstroms
from losvd.fitsio import header_number, labelled, open_fits, peek_primary

from .headers import described
from .layers import layered
from .multispec import multispec_wavelengths
from .rows import Rows
from .stacking import one_of, row_of, together

_CARD_LENGTH = 68


def _attributes(header: fits.Header, axis: int) -> str:
    # FITS drops the spaces at the end of each card, but they may separate two numbers.
    cards = header[f"WAT{axis}_*"].values()
    return "".join(str(text).ljust(_CARD_LENGTH) for text in cards)


def _is_multispec(header: fits.Header) -> bool:
    return str(header.get("CTYPE1", "")).startswith("MULTISPE")


@dataclass(frozen=True)
class Iraf(Rows):
    """An IRAF spectrum: equispec or multispec, with apertures and bands.

    Attributes:
        aperture: the number of the only one to fit.
    """

    name = "iraf"
    priority = -2

    aperture: int | None = None

    def recognises(self, path: Path) -> bool:
        header = peek_primary(path)
        is_extracted = "system=equispec" in _attributes(header, 0) or "BANDID1" in header
        is_spectra = header.get("NAXIS", 0) > 0 and header.get("NAXIS3", 1) <= 10
        return is_spectra and (is_extracted or _is_multispec(header))

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            header, data = hdus[0].header, hdus[0].data
            if data is None:
                raise LosvdError("the primary HDU is empty; give --reader rows")
            if data.ndim < 3 and not _is_multispec(header) and self.aperture is None:
                return self.read_rows(hdus)
            return self._read_apertures(hdus)

    def _read_apertures(self, hdus: fits.HDUList) -> Spectra:
        header, data = hdus[0].header, hdus[0].data
        bands, count, length = (1, 1, *data.shape)[-3:]
        rows = data.reshape(-1, length)
        solutions = re.findall(r'spec\d+\s*=\s*"(.*?)"', _attributes(header, 2))
        if _is_multispec(header):
            at = labelled(np.arange(length) + 1.0, [header])
            if len(solutions) < count:
                raise LosvdError(f"WAT2 describes {len(solutions)} of {count} spectra; mend it")
        else:
            at, order = self.find_wavelengths(hdus, hdus[0], 1, length)
            rows = rows[:, order]
        spectra = described(Spectra(at, rows), header)
        if bands > 1:
            stated = [str(header.get(f"BANDID{band}", "")) for band in range(1, bands + 1)]
            labels = self.layers.replace(",", " ").split() or stated
            if len(labels) != bands:
                raise LosvdError(f"iraf.layers must name each of the {bands} bands")
            spectra = layered(spectra, labels, self.error)

        chosen: Any = range(count)
        if self.aperture is not None:
            described_as = solutions or [header.get(f"APNUM{n + 1}", n + 1) for n in chosen]
            numbers = [str(text).split()[0] for text in described_as]
            chosen = [one_of(numbers, self.aperture, "iraf.aperture")]
        elif not _is_multispec(header):
            return spectra
        grids = (_solved(header, solutions[row]) if solutions else at.values for row in chosen)
        return together([row_of(spectra, *pair) for pair in zip(chosen, grids, strict=True)])


def _solved(header: fits.Header, solution: str) -> Floats:
    """Return the (P,) angstroms of one aperture's dispersion solution; NaN beyond its end."""
    # The solution is in the pixels of the image from which this one may have been cut.
    shift, scale = header_number(header, "LTV1") or 0, header_number(header, "LTM1_1") or 1
    physical = (np.arange(header["NAXIS1"]) + 1 - shift) / scale
    unit = re.search(r"units=(\w+)", _attributes(header, 1))
    return to_angstroms(multispec_wavelengths(solution, physical), unit[1] if unit else "")
