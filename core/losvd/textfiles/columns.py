"""Finds the columns of a table by any of their usual names."""

import re
from collections.abc import Iterable

import numpy as np
from astropy.table import Column, Table

from losvd.base.arrays import Floats
from losvd.base.errors import LosvdError
from losvd.base.units import angstroms_per, to_angstroms
from losvd.data.wavelengths import Medium, Wavelengths, medium_named

WAVELENGTH_NAMES = ("wavelength", "wavelengths", "wave", "lambda", "lam", "wl", "wav", "awav", "λ")
_QUALIFIERS = {"air", "vac", "vacuum", "obs", "observed"}


def find_column(table: Table, names: Iterable[str]) -> Column | None:
    """Return the first column with one of the names, or None.

    A name may carry a medium or a unit of length, as in "wave_vac" and "lambda_nm".
    """
    for wanted in names:
        for name in table.colnames:
            words = [word for word in re.split(r"[\s_/-]+", name.lower()) if word]
            core = [word for word in words if word not in _QUALIFIERS]
            if len(core) > 1 and angstroms_per(core[-1]):
                core.pop()
            if "".join(core) == wanted.replace("_", ""):
                return table[name]
    return None


def has_names(table: Table, known: Iterable[str]) -> bool:
    """Say whether to go by the names. A comment counts as a header if it uses a known name."""
    if table.meta.get("commented_header"):
        return find_column(table, known) is not None
    return bool(table.meta.get("header", True))


def numbers(column: Column) -> Floats:
    """Return a column's values as floats."""
    if column.dtype.kind not in "iufb":
        fault = "does not hold numbers" if any(map(str, column)) else "is empty"
        raise LosvdError(f"column {column.name!r} {fault}; mend or remove it")
    return np.ma.filled(np.ma.asarray(column.data, dtype=float), np.nan)


def complete(values: Floats, what: str) -> Floats:
    """Return the (rows,) values, refusing any that is missing."""
    for row in np.flatnonzero(~np.isfinite(values)):
        raise LosvdError(f"row {row + 1} has no {what}; fill it in or remove it")
    return values


def length_unit(column: Column) -> str:
    """Return the unit that a column states, outright or at the end of its name, or ""."""
    words = re.split(r"[\s_/-]+", column.name)
    unit = "" if column.unit is None else str(column.unit)
    unit = " ".join(word for word in re.split(r"[\s,]+", unit) if word.lower() not in _QUALIFIERS)
    return unit or (words[-1] if len(words) > 1 and angstroms_per(words[-1]) else "")


def column_medium(column: Column) -> str | None:
    """Return "air" or "vacuum" if a column's name or unit says so."""
    words = set(re.split(r"[\W_]+", f"{column.name} {column.unit}".lower()))
    if words & {"vac", "vacuum"}:
        return "vacuum"
    return "air" if words & {"air", "awav"} else None


def table_medium(table: Table) -> Medium | None:
    """Return the medium that a table's settings state, if they do."""
    stated = str(table.meta.get("medium", ""))
    if stated and medium_named(stated) is None:
        raise LosvdError(f"the file gives the medium as {stated!r}; write air or vacuum")
    return medium_named(stated)


def wavelengths_in(column: Column) -> Floats:
    """Return a column of wavelengths in angstroms."""
    return to_angstroms(numbers(column), length_unit(column))


def in_air(angstroms: Floats, column: Column, table: Table) -> Floats:
    """Return wavelengths in air, given in the medium that their column or its table states."""
    if (column_medium(column) or table_medium(table)) != "vacuum":
        return angstroms
    # `Wavelengths` takes only ascending runs.
    return np.array([Wavelengths(one + np.arange(2), "vacuum").to("air")[0] for one in angstroms])


def widths_in(column: Column, wavelength: Column) -> Floats:
    """Return a column of widths in angstroms. Without a unit it has that of the wavelengths."""
    unit = length_unit(column) or length_unit(wavelength) or "Angstrom"
    factor = angstroms_per(unit)
    if factor is None:
        raise LosvdError(f"column {column.name!r} is in {unit}; give it in angstroms")
    return numbers(column) * factor
