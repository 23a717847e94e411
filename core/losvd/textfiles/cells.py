"""Splits the lines of a text table into cells, and turns cells into numbers."""

import csv
import re
from collections.abc import Sequence

import numpy as np

from losvd.base.errors import LosvdError

_DELIMITERS = (";", "\t", "|", " ", ",")
_MISSING = {
    "",
    "nan",
    "-nan",
    "na",
    "n/a",
    "#n/a",
    "null",
    "none",
    "indef",
    "-",
    "--",
    "---",
    "...",
}
# A "#" starts a comment, unless it starts one of a spreadsheet's error values.
HASH = r"#(?!N/A|DIV/0!|(?:REF|VALUE|NUM|NULL)!|NAME\?)"
_EXPONENT = r"(?:[eEdD][-+]?\d+)?"
_GROUP_MARKS = " '\u2019\u00a0\u202f"
_WITH_POINT = re.compile(
    rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[,{_GROUP_MARKS}]\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}"
    r"|[-+]?(?i:inf|infinity)"
)
_WITH_COMMA = re.compile(
    rf"[-+]?(?:\d+|[1-9]\d{{0,2}}(?:[.{_GROUP_MARKS}]\d{{3}})+)(?:,\d+)?{_EXPONENT}"
)


def is_missing(cell: str) -> bool:
    """Say whether the cell is empty or one of the usual marks for no value."""
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    """Say whether the cell is a number, with either decimal mark."""
    return bool(_WITH_POINT.fullmatch(cell) or _WITH_COMMA.fullmatch(cell))


def split(line: str, delimiter: str) -> list[str]:
    """Return the cells of a line, without any comment at its end. " " means any white space."""
    line = re.sub(rf"\s{HASH}.*", "", line).replace("\u2212", "-")
    if delimiter == " ":
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def choose_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that finds the most numbers, and then the most even rows."""

    def merit(delimiter: str) -> tuple[int, bool]:
        rows = [split(line, delimiter) for line in lines]
        found = sum(is_number(cell) for row in rows for cell in row)
        return found, len({len(row) for row in rows if any(map(is_number, row))}) == 1

    return max(_DELIMITERS, key=merit)


def uses_decimal_comma(cells: Sequence[tuple[int, str]]) -> bool:
    """Say which decimal mark the numeric cells, each with its line number, have in common."""
    with_comma = [(line, cell) for line, cell in cells if "," in cell]
    if not with_comma:
        return False
    point = next((pair for pair in cells if not _WITH_COMMA.fullmatch(pair[1])), None)
    comma = next((pair for pair in cells if not _WITH_POINT.fullmatch(pair[1])), None)
    if point and comma:
        raise LosvdError(
            f"line {comma[0]} has {comma[1]!r} but line {point[0]} has {point[1]!r}; "
            "use one decimal mark throughout"
        )
    if not (point or comma):
        line, cell = with_comma[0]
        raise LosvdError(
            f"line {line}: the comma in {cell!r} could mark decimals or thousands; "
            "write numbers with a decimal point and no grouping"
        )
    return comma is not None


def to_number(cell: str, decimal_comma: bool) -> float:
    """Return the value of a numeric cell, or NaN for a missing one."""
    if is_missing(cell):
        return np.nan
    plain = cell.replace(".", "").replace(",", ".") if decimal_comma else cell.replace(",", "")
    return float(re.sub(f"[{_GROUP_MARKS}]", "", plain).lower().replace("d", "e"))
