"""The options that state a file's columns and wavelength unit, when the file itself does not."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from astropy.table import Table

from losvd import Floats, LosvdError, to_angstroms, unknown_name

_ROLES = ("wavelength", "flux", "error", "variance", "ivar", "mask", "good", "fwhm", "sky")


def columns_advice(reader: str) -> str:
    """Return the option that names a table's columns."""
    return f"-O {reader}.columns=wavelength=1,flux=2,error=3 with their numbers or names"


def chosen_columns(table: Table, pairs: str) -> Table:
    """Return the columns in a text such as "wavelength=1,flux=F_NUC", named for their roles."""
    chosen = Table(meta=table.meta)
    names = {name.lower(): name for name in table.colnames}
    numbered = {str(number): name for number, name in enumerate(table.colnames, 1)}
    for pair in pairs.split(","):
        role, _, column = (part.strip().lower() for part in pair.partition("="))
        if role not in _ROLES:
            raise unknown_name("role of a column", role, _ROLES)
        if column not in names | numbered:
            raise unknown_name("column", column, names)
        chosen[role] = table[(numbered | names)[column]]
    return chosen


def in_angstroms(values: Floats, unit: str) -> Floats:
    """Convert wavelengths from a unit of length, or from "log10" or "ln" of angstroms."""
    values = np.asarray(values, dtype=float)
    if unit in ("log10", "ln"):
        return to_angstroms(10**values if unit == "log10" else np.exp(values))
    return to_angstroms(values, unit)


@contextmanager
def offering_units(reader: str) -> Iterator[None]:
    """Make any error about the unit of the wavelengths suggest the reader's `unit` option."""
    try:
        yield
    except LosvdError as error:
        cause = str(error).partition(";")[0]
        if not cause.endswith(("not plausible", "not a unit of wavelength")):
            raise
        raise LosvdError(
            f"{cause}; give -O {reader}.unit=nm (or Angstrom, um, m, log10, ln)"
        ) from error
