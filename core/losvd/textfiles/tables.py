"""The one place that reads text tables."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Column, Table
from astropy.units import Unit

from losvd.base.errors import LosvdError, describe
from losvd.base.units import angstroms_per
from losvd.textfiles import cells
from losvd.textfiles.columns import numbers

_SUFFIXES = (".txt", ".csv", ".tsv", ".ecsv", ".dat", ".asc", ".ascii", ".tab", ".spec", ".out")
_COMMENT = re.compile(rf'\s*"?(?:{cells.HASH}|%|!|//)+')
_NAME_AND_UNIT = re.compile(r"(.*?)\s*[\[(](.*)[\])]")
_SETTING = re.compile(r"""(\w+)\s*[:=]\s*["']*([^\s,;"']+(?:,\d+)?(?: [^\s,;"'#/]+)?)["'\s,;]*""")
_LABEL_NAMES = {"label", "name", "id", "line", "comment", "note", "notes"}
_HEAD = 200  # lines


class _Row(NamedTuple):
    line: int
    cells: list[str]
    commented: bool


def is_named_as_text(path: Path) -> bool:
    """Say whether the file's name ends as those of text tables do."""
    return path.suffix.lower() in _SUFFIXES


def read_table(path: str | Path) -> Table:
    """Read ECSV, or columns separated by commas, semicolons, tabs, bars or spaces.

    Titles, comments, empty rows, a row of units and decimal commas are understood. Numeric columns
    are floats, NaN where a value is missing; the rest are text. Names are in lower case, and a unit
    in brackets after a name becomes the column's `unit`.

    The table's `meta` holds any `key = value` lines above the data, and:
        header: False if no line names the columns; they are then "col1", "col2", ...
        commented_header: True if the names come from a comment, which may be mere prose.
    """
    lines = text_lines(path)
    try:
        if lines and lines[0].startswith("# %ECSV"):
            return _read_ecsv(lines)
        return _read_long_plain(lines) or _read_columns(lines)[0]
    except LosvdError as error:
        raise LosvdError(f"{path}: {error}") from error
    except (ValueError, csv.Error) as error:
        raise LosvdError(f"{path} is not a valid table ({describe(error)}); mend it") from error


def text_lines(path: str | Path) -> list[str]:
    """Return the lines of a UTF-8 file."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise LosvdError(f"cannot read {path}: {error.strerror}; check the path") from error
    if "\0" in text:
        raise LosvdError(f"{path} is not UTF-8 text; save it as CSV or plain text in UTF-8")
    return text.splitlines()


def _read_ecsv(lines: list[str]) -> Table:
    table = Table.read(lines, format="ascii.ecsv")
    for name in table.colnames:
        if table[name].dtype.kind in "iuf":
            table[name] = Column(numbers(table[name]), unit=table[name].unit)
    table.rename_columns(table.colnames, [name.lower() for name in table.colnames])
    settings = {str(key).lower(): value for key, value in table.meta.items()}
    table.meta = settings | {"header": True, "commented_header": False}
    return table


def _read_long_plain(lines: list[str]) -> Table | None:
    """Return a long table of plain numbers, or None for any other.

    Its first lines give the layout, and NumPy reads the rest many times as fast.
    """
    if len(lines) <= _HEAD:
        return None
    with suppress(LosvdError, ValueError):
        head, first_line, delimiter = _read_columns(lines[:_HEAD])
        values = np.loadtxt(
            lines[first_line - 1 :], delimiter=delimiter.strip(" ") or None, comments=None, ndmin=2
        )
        known = np.column_stack([numbers(column) for column in head.itercols()])
        if np.array_equal(values[: len(head)], known, equal_nan=True):
            units = [column.unit for column in head.itercols()]
            return Table(values, names=head.colnames, units=units, meta=head.meta)
    return None


def _read_columns(lines: list[str]) -> tuple[Table, int, str]:
    """Return the table, the number of its first line of data, and its delimiter."""
    plain = [line for line in lines if re.search(r"\w", line) and not is_comment(line)]
    delimiter = cells.choose_delimiter(plain[:: len(plain) // 50 + 1])
    rows = [
        _Row(number, cells.split(uncommented(line), delimiter), is_comment(line))
        for number, line in enumerate(lines, 1)
        if re.search(r"\w", line)
    ]
    body = _data_rows([row for row in rows if not row.commented and any(row.cells)])
    above = [row for row in rows if row.line < body[0].line]
    numeric = _numeric_columns(body)
    for row in body:
        if len(row.cells) <= numeric[-1]:
            raise LosvdError(
                f"line {row.line} has {len(row.cells)} values where {numeric[-1] + 1} are "
                "expected; write nan for a missing one, or start the line with #"
            )
    header, names, units = _header(above, body, numeric[-1] + 1, delimiter)
    columns = _columns(body, numeric, names, delimiter)

    table = Table(meta=_settings(lines[: body[0].line - 1]))
    table.meta.update(header=header is not None, commented_header=bool(header and header.commented))
    for values, name, unit in zip_longest(columns, names, units, fillvalue=""):
        if not isinstance(values, np.ndarray) or (not name and not any(map(str, values))):
            continue
        if name in table.colnames and not table.meta["commented_header"]:
            raise LosvdError(f"two columns are named {name!r}; rename one")
        if not name or name in table.colnames:
            name = f"col{len(table.columns) + 1}"
        table[name] = Column(values, unit=Unit(unit, parse_strict="silent") if unit else None)
    return table, body[0].line, delimiter


def is_comment(line: str) -> bool:
    """Say whether a line begins with a mark of a comment."""
    return bool(_COMMENT.match(line))


def name_and_unit(label: str) -> tuple[str, str]:
    """Return a column's name in lower case, and any unit in brackets after it."""
    parts = _NAME_AND_UNIT.fullmatch(label)
    name, unit = parts.groups() if parts else (label, "")
    return re.sub(r"\s+", "_", name.lower()), unit


def uncommented(line: str) -> str:
    """Return a line without any mark of a comment at its start."""
    mark = _COMMENT.match(line)
    return line[mark.end() :].lstrip(" ") if mark else line


def _is_value(cell: str) -> bool:
    return cells.is_number(cell) or cell.lower() == "nan"


def _numeric_columns(rows: Sequence[_Row]) -> list[int]:
    """Return the columns in which most of the filled cells, in most of the rows, are numbers."""
    numeric = []
    for index, column in enumerate(zip_longest(*(row.cells for row in rows))):
        present = [cell for cell in column if cell is not None]
        values = sum(map(_is_value, present))
        words = sum(not (_is_value(cell) or cells.is_missing(cell)) for cell in present)
        if values and values >= words and 2 * len(present) >= len(rows):
            numeric.append(index)
    return numeric


def _data_rows(rows: list[_Row]) -> list[_Row]:
    """Drop whatever precedes the first row of numbers."""
    with_numbers = [row for row in rows if any(map(_is_value, row.cells))]
    numeric = _numeric_columns(with_numbers[len(with_numbers) // 2 :][:200])
    if not numeric:
        raise LosvdError("it holds no rows of numbers; check the file")

    def values_in(row: _Row) -> int:
        return sum(_is_value(row.cells[index]) for index in numeric if index < len(row.cells))

    start = next((n for n, row in enumerate(rows) if 2 * values_in(row) > len(numeric)), 0)
    # A first row with a faulty cell must be reported, not skipped as a title.
    while start and values_in(above := rows[start - 1]):
        if len(above.cells) <= numeric[-1] and not _is_value(above.cells[numeric[0]]):
            break
        start -= 1
    return rows[start:]


def _header(
    above: list[_Row], body: list[_Row], least: int, delimiter: str
) -> tuple[_Row | None, list[str], list[str]]:
    """Return the row that names the columns, if any, and the names and units."""
    most = max(len(row.cells) for row in body)
    units_row: list[str] = []
    # A plain line is a likelier header than a comment, and a near one than a far one.
    for row in sorted(above, key=lambda row: (row.commented, -row.line)):
        filled = [cell for cell in row.cells if cell]
        if not filled or any(map(cells.is_number, filled)):
            continue
        if _is_units(filled):
            units_row = [cell.strip("[]()") for cell in row.cells]
            continue
        labels = _attach_units(row.cells) if delimiter == " " else row.cells
        width = max(index for index, label in enumerate(labels, 1) if label)
        if least <= width <= most or (len(filled) > 1 and not row.commented and delimiter != " "):
            names, units = zip(*map(name_and_unit, labels), strict=True)
            return row, list(names), units_row or list(units)
        if not row.commented and len(filled) > 1 and row is above[-1]:
            raise LosvdError(
                f"line {row.line} has {width} names for {most} columns; give one name per "
                "column, or start the line with # if it is a title"
            )
    return None, [], units_row


def _is_units(filled: list[str]) -> bool:
    bracketed = all(cell[0] in "[(" or cells.is_missing(cell) for cell in filled)
    # Single letters other than these are likelier to be names.
    is_length = filled[0] in ("A", "Å") or (len(filled[0]) > 1 and angstroms_per(filled[0]))
    return bool(bracketed or is_length or {"km/s", "arcsec"} & set(filled))


def _attach_units(words: list[str]) -> list[str]:
    """Rejoin "flux [erg / s]", which white space has split."""
    return re.findall(
        r"[^\s\[(]+(?:\s*(?:\[.*?\]|\(.*?\)))?", " ".join(w.replace(" ", "_") for w in words)
    )


def _columns(
    body: list[_Row], numeric: list[int], names: list[str], delimiter: str
) -> list[np.ndarray]:
    text = [list(column) for column in zip_longest(*(row.cells for row in body), fillvalue="")]
    numeric = [i for i in numeric if i >= len(names) or names[i] not in _LABEL_NAMES]
    filled = [(row.line, row.cells[i]) for row in body for i in numeric]
    filled = [(line, cell) for line, cell in filled if not cells.is_missing(cell)]
    for line, cell in filled:
        if not cells.is_number(cell):
            raise LosvdError(
                f"line {line}: {cell!r} is not a number; mend it or start the line with #"
            )
    width = max(len(names), max(numeric, default=0) + 1)
    for row in body:
        if len(row.cells) > width and cells.is_number(row.cells[width]) and width - 1 in numeric:
            raise LosvdError(f"line {row.line} has more values than the other lines; mend it")
    if delimiter == " " and len(text) > width:
        # A label of several words is one cell.
        first = width if width - 1 in numeric else width - 1
        text[first:] = [[" ".join(row.cells[first:]) for row in body]]
    decimal_comma = cells.uses_decimal_comma(filled)
    return [
        np.array(
            [cells.to_number(cell, decimal_comma) for cell in column] if i in numeric else column
        )
        for i, column in enumerate(text)
    ]


def _settings(lines: list[str]) -> dict[str, str]:
    matches = (_SETTING.fullmatch(uncommented(line).strip()) for line in lines)
    return {match[1].lower(): match[2] for match in matches if match}
