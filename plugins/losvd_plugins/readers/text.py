"""One spectrum in a text table."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from astropy.table import Column, Table
from astropy.units import Unit

from losvd import LosvdError, Reader, Spectra
from losvd.fitsio import ErrorKind
from losvd.textfiles import (
    WAVELENGTH_NAMES,
    find_column,
    has_names,
    is_named_as_text,
    read_table,
    table_medium,
    widths_in,
)

from .errors import ERROR_NAMES
from .overrides import chosen_columns, columns_advice, offering_units
from .tabular import FLUX_NAMES, LOG_NAMES, MASK_NAMES, error_column, table_spectra

_NOT_ERRORS = (
    *WAVELENGTH_NAMES,
    *LOG_NAMES,
    *FLUX_NAMES,
    *MASK_NAMES,
    "fwhm",
    "sky",
    "model",
    "good",
)
_SAMPLING = (0.9, 9.0)  # pixels per FWHM
_LOWEST_POWER = 400


@dataclass(frozen=True)
class Text(Reader):
    """One spectrum as CSV, ECSV or columns: wavelength, flux and optionally error.

    Attributes:
        error: what the error column holds, if its name does not say; "none" ignores it.
        columns: the columns to use, by number or name, as in "wavelength=1,flux=2,variance=5".
        unit: of the wavelengths, in place of the file's; "log10" and "ln" are of angstroms.
    """

    name = "text"
    priority = -20

    error: ErrorKind | Literal["none"] | None = None
    columns: str = ""
    unit: str = ""

    def recognises(self, path: Path) -> bool:
        return is_named_as_text(path)

    def read(self, path: Path) -> Spectra:
        table = read_table(path)
        if self.columns:
            table = chosen_columns(table, self.columns)
        elif not has_names(table, (*WAVELENGTH_NAMES, *LOG_NAMES, *FLUX_NAMES)):
            _name_by_position(table)
        _name_by_ending(table)
        self._settle_errors(table)
        kind = None if self.error == "none" else self.error
        with offering_units(self.name):
            spectra = table_spectra(table, table, kind, table_medium(table), self.unit)
        origin = "the file's settings"
        if spectra.fwhm is None and "fwhm" in table.meta:
            spectra = replace(spectra, fwhm=_fwhm(table, spectra), fwhm_origin=origin)
        if "redshift" in table.meta:
            redshift, unit = _number(table, "redshift")
            if "/" in unit or not -0.1 < redshift < 20:
                raise LosvdError(f"the file gives redshift as {table.meta['redshift']}; write z")
            spectra = replace(spectra, redshift=redshift, redshift_origin=origin)
        return replace(spectra, name=path.stem)

    def _settle_errors(self, table: Table) -> None:
        errors, _ = error_column(table)
        if self.error == "none":
            while errors is not None:
                table.remove_column(errors.name)
                errors, _ = error_column(table)
        elif errors is None and find_column(table, FLUX_NAMES) is not None:
            others = [
                column.name
                for column in list(table.itercols())[1:]
                if column.dtype.kind == "f"
                and find_column(table[[column.name]], _NOT_ERRORS) is None
            ]
            if others and (self.error is None or len(others) > 1):
                raise LosvdError(
                    f"cannot tell whether {' or '.join(others)} holds errors; name the column one "
                    f"of {', '.join(names[0] for names in ERROR_NAMES.values())}, or give "
                    "-O text.error=none"
                )
            if others:
                table.rename_column(others[0], "error")


def _name_by_position(table: Table) -> None:
    if len(table.columns) not in (2, 3):
        raise LosvdError(
            f"there are {len(table.columns)} unnamed columns; add a header that names wavelength, "
            f"flux and error, or give {columns_advice('text')}"
        )
    names = ["wavelength", "flux", "error"][: len(table.columns)]
    table.rename_columns(table.colnames, names)


def _name_by_ending(table: Table) -> None:
    """Give the usual names to a lone column such as "nucleus_flux", and to its errors."""
    endings = {name: name.rpartition("_")[2] for name in table.colnames}
    fluxes = [name for name, ending in endings.items() if ending in FLUX_NAMES]
    if find_column(table, FLUX_NAMES) is not None or len(fluxes) != 1:
        return
    table.rename_column(fluxes[0], "flux")
    for names in ERROR_NAMES.values():
        errors = [name for name, ending in endings.items() if ending in names]
        if len(errors) == 1 and error_column(table)[0] is None:
            table.rename_column(errors[0], names[0])


def _number(table: Table, key: str) -> tuple[float, str]:
    """Return a setting's value, and any unit that follows it."""
    value, _, unit = str(table.meta[key]).partition(" ")
    try:
        return float(value.replace(",", ".")), unit.strip("[]() ")
    except ValueError:
        raise LosvdError(f"the file gives {key} as {table.meta[key]!r}; write a number") from None


def _fwhm(table: Table, spectra: Spectra) -> float:
    """Return the setting in angstroms. Without a unit it may have that of the wavelengths."""
    value, unit = _number(table, "fwhm")
    at = find_column(table, WAVELENGTH_NAMES)
    width = Column([value], "fwhm", unit=Unit(unit, parse_strict="silent") if unit else None)
    converted = float(widths_in(width, width if at is None else at)[0])
    if unit or converted == value:
        return converted
    pixel = np.median(np.diff(spectra.wavelengths.values))
    plausible = [one for one in (value, converted) if _SAMPLING[0] <= one / pixel < _SAMPLING[1]]
    # If converting gives a very low resolving power, the value may well be in angstroms after all.
    is_low_resolution = np.median(spectra.wavelengths.values) < _LOWEST_POWER * converted
    if len(plausible) != 1 or (is_low_resolution and plausible == [converted]):
        raise LosvdError(
            f"fwhm = {value:g} could mean {value:g} or {converted:g} A; write its unit after it, "
            f"as in # fwhm = {converted:g} Angstrom"
        )
    return plausible[0]
