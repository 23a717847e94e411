"""A table with a row for each target, and a column for each option."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.table import Table

from losvd import LosvdError
from losvd.textfiles import read_records

from ..components import Target, TargetList

log = logging.getLogger(__name__)

_INPUT_NAMES = ("input", "file", "filename", "path")
_OTHER_NAMES = {"z": "redshift"}
_UNITS = {
    **dict.fromkeys(("radius", "radii", "psf", "centre"), "arcsec"),
    **dict.fromkeys(("pa", "inclination", "near_side"), "deg"),
    **dict.fromkeys(("fwhm", "window"), "Angstrom"),
    **dict.fromkeys(("vmax", "velscale"), "km/s"),
    "distance": "Mpc",
}
_BINARY_OR_TYPED = (".fits", ".fit", ".gz", ".ecsv", ".vot", ".xml")
_FILE_EXTENSION = re.compile(r"\.[A-Za-z]\w*$")


class TargetTable(TargetList):
    """A text, ECSV, FITS or VO table with the column `input`, and any of `name` and the options."""

    name = "targets"
    priority = -1

    def recognises(self, path: Path) -> bool:
        return True

    def read(self, path: Path, folder: Path) -> list[Target]:
        if path.suffix.lower() in _BINARY_OR_TYPED:
            return targets_in(Table.read(path))
        # A list of bins such as 1,2 is no decimal number.
        rows, stated_units = read_records(path, _INPUT_NAMES, ("name", "bins"))
        return _targets(_without_footer(rows, folder), stated_units)


def targets_in(table: Table) -> list[Target]:
    """Return the targets of an astropy table."""
    rows: list[dict[str, str]] = [{} for _ in table]
    for column in table.itercols():
        for row, value in zip(rows, column.tolist(), strict=True):
            if text := _typed(value):
                row[column.name.lower()] = text
    return _targets(rows, {c.name.lower(): str(c.unit) for c in table.itercols() if c.unit})


def _typed(value: Any) -> str:
    """Return a cell as it would be typed; "" if it is blank."""
    if isinstance(value, list):
        return " ".join(map(_typed, value)).strip()
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if np.isfinite(value) else ""
    if isinstance(value, bytes):
        value = value.decode()
    return "" if value is None else str(value).strip()


def _input_column(rows: list[dict[str, str]]) -> str:
    names = set().union(*rows)
    if (key := next((name for name in _INPUT_NAMES if name in names), None)) is None:
        raise LosvdError("the table names no file; give each target's in the column `input`")
    return key


def _without_footer(rows: list[dict[str, str]], folder: Path) -> list[dict[str, str]]:
    """Leave out the totals and remarks that a spreadsheet may have below its last target.

    They are the closing rows whose input neither looks like a file's name nor exists in `folder`.
    No such row could be fitted, and leaving it out moves no other row of the catalogue.
    """
    key = _input_column(rows)
    for end in range(len(rows), 0, -1):
        listed = rows[end - 1].get(key, "")
        if _FILE_EXTENSION.search(listed):
            for row in rows[end:]:
                log.warning(
                    "A closing row names no file, so it is left out as a total or a remark: %s",
                    ", ".join(row.values()),
                )
            return rows[:end]
        # Among files without extensions, a footer cannot be told from a missing file.
        if _is_path(listed, folder):
            break
    return rows


def _is_path(cell: str, folder: Path) -> bool:
    try:
        return "/" in cell or "\\" in cell or (folder / cell).is_file()
    except OSError:  # A remark can be longer than any file's name.
        return False


def _targets(rows: list[dict[str, str]], stated_units: Mapping[str, str]) -> list[Target]:
    key, names = _input_column(rows), set().union(*rows)
    factors = {name: _factor(name, unit) for name, unit in stated_units.items()}
    renamed = {old: new for old, new in _OTHER_NAMES.items() if new not in names}
    targets = []
    for row in rows:
        for name in row.keys() & {name for name, factor in factors.items() if factor != 1}:
            row[name] = _converted(name, row[name], factors[name])
        source, name = row.pop(key, ""), row.pop("name", "")
        targets.append(Target(source, name, {renamed.get(n, n): text for n, text in row.items()}))
    return targets


def _converted(name: str, cell: str, factor: float) -> str:
    """Return a cell of one or more numbers, such as an angle and its error, in another unit."""
    try:
        return " ".join(repr(float(word) * factor) for word in re.split(r",?\s+", cell))
    except ValueError:
        raise LosvdError(
            f"the column {name} has a unit, but {cell!r} is not a number; mend it"
        ) from None


def _factor(name: str, stated: str) -> float:
    """Return the factor from a column's unit to that of its option, if that has one."""
    # A column may be named COMMAND.OPTION.
    if (wanted := _UNITS.get(name.rpartition(".")[2].replace("-", "_"))) is None:
        return 1.0
    spelled = {'"': "arcsec", "°": "deg", "a": "Angstrom", "å": "Angstrom"}.get(stated.lower())
    for unit in filter(None, (spelled, stated, stated.lower().removesuffix("s"))):
        if (known := units.Unit(unit, parse_strict="silent")).is_equivalent(wanted):
            return known.to(wanted)
    raise LosvdError(f"the column {name} is in {stated}; give it in {wanted}")
