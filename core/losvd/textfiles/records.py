"""Reads a table whose cells are words as much as numbers, such as a list of files."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from losvd.base.errors import LosvdError
from losvd.textfiles import cells
from losvd.textfiles.tables import is_comment, name_and_unit, text_lines, uncommented

_DELIMITERS = (";", "\t", "|", ",", " ")
# Matches a cell that opens a quote without closing it. An arcsecond mark does not count.
_OPEN_QUOTE = re.compile(r'(?:^|[;\t|, ])"[^";\t|,](?:[^"]|"")*$')


class Records(NamedTuple):
    """A table as text.

    Attributes:
        rows: the filled cells of each row, by their column's name in lower case. Numbers are
            spelled as Python reads them, in the columns that hold only numbers.
        units: those that the header gives in brackets, by column.
    """

    rows: list[dict[str, str]]
    units: dict[str, str]


def read_records(
    path: str | Path, keys: Collection[str], verbatim: Collection[str] = ()
) -> Records:
    """Read the rows below the first line that names a column by one of the `keys`.

    The separators, titles, comments and decimal commas of `read_table` are understood. The `keys`
    and the `verbatim` columns are never taken for numbers.
    """
    lines = text_lines(path)
    start, delimiter = _find_header(lines, keys, path)
    names, units = zip(
        *map(name_and_unit, cells.split(uncommented(lines[start]), delimiter)), strict=True
    )
    for name in filter(None, names):
        if names.count(name) > 1:
            raise LosvdError(f"{path}: two columns are named {name!r}; rename one")
    rows = {}
    for number, line in _whole_rows(lines, start + 1):
        values = [] if is_comment(line) else cells.split(line, delimiter)
        if not any(value.strip("-=+:|` ") for value in values):
            continue
        too_few = delimiter == " " and len(values) < len(names)
        if too_few or any(values[len(names) :]):
            raise LosvdError(
                f"{path}: line {number} has {len(values)} cells for {len(names)} columns; quote "
                "any cell that holds the separator, and write - for a blank one"
            )
        rows[number] = {
            name: value
            for name, value in zip(names, values, strict=False)
            # "none" is a value of several options.
            if name and (value.lower() == "none" or not cells.is_missing(value))
        }
    _respell_numbers(rows, set(names) - {*keys, *verbatim}, path)
    return Records(
        list(rows.values()), {n: unit for n, unit in zip(names, units, strict=True) if unit}
    )


def _whole_rows(lines: list[str], first: int) -> Iterator[tuple[int, str]]:
    """Yield the rows from the `first` line on, with their numbers. A quoted cell may span lines."""
    pending: list[str] = []
    for number, line in enumerate(lines[first:], first + 1):
        pending.append(line)
        if not _OPEN_QUOTE.search(row := " ".join(pending)):
            yield number + 1 - len(pending), row
            pending = []
    if pending:
        raise LosvdError(
            f"a quote on line {len(lines) + 1 - len(pending)} is never closed; mend it"
        )


def _find_header(lines: list[str], keys: Collection[str], path: str | Path) -> tuple[int, str]:
    """Return the header's place among the lines, and the separator."""
    header: tuple[int, str] | None = None
    in_comment: tuple[int, str] | None = None
    for place, line in enumerate(lines):
        # A row below a header is split as that header is, so a word in a remark names no column.
        own = [header[1]] if header and header[1] != " " and header[1] in line else _DELIMITERS
        for delimiter in own:
            names = [name_and_unit(cell)[0] for cell in cells.split(uncommented(line), delimiter)]
            if set(names).isdisjoint(keys):
                continue
            # A title may hold such a word too, so the header is the last line that does.
            if is_comment(line):
                in_comment = place, delimiter
            else:
                header = place, delimiter
            break
    if (found := header or in_comment) is None:
        raise LosvdError(f"{path} has no column named {next(iter(keys))!r}; add a header line")
    return found


def _respell_numbers(rows: dict[int, dict[str, str]], names: set[str], path: str | Path) -> None:
    numeric = [
        n for n in names if all(cells.is_number(row[n]) for row in rows.values() if n in row)
    ]
    filled = [
        (number, row[name]) for number, row in rows.items() for name in numeric if name in row
    ]
    try:
        decimal_comma = cells.uses_decimal_comma(filled)
    except LosvdError as error:
        raise LosvdError(f"{path}: {error}") from error
    for row in rows.values():
        for name in row.keys() & numeric:
            row[name] = repr(cells.to_number(row[name], decimal_comma)).removesuffix(".0")
