"""What the report shows of a result that has no bins, such as a rotation curve."""

from collections.abc import Sequence
from typing import Any

from astropy.table import Table

from losvd import Column, Result
from losvd.stats import TARGET_ESS, TARGET_RHAT, has_converged

from .columns import described, label, unit_text

_MOST_ROWS = 2000
_MOST_LEADING = 6
_MOST_CHARTS = 4


def table_context(result: Result) -> dict[str, Any]:
    """Return its verdict, summary and notes, its table as text, and the columns to draw."""
    table = result.table
    notes, warnings = (list(table.meta.get(key, ())) for key in ("notes", "warnings"))
    # The rest of a summary is its table and its notes, which the page sets out itself.
    opening = result.summary().split("\n\n")[0].splitlines()
    columns = [one for one in result.schema.columns if one.name in table.colnames]
    named = [one for name in result.shown for one in columns if one.name == name]
    leading = named or columns[:_MOST_LEADING]
    return {
        "summary": "\n".join(line for line in opening if line not in notes),
        "verdict": _verdict(table.meta),
        "warnings": warnings,
        "notes": [note for note in notes if note not in warnings],
        "leading": _as_text(table, leading),
        "whole": _as_text(table, columns),
        "left_out": max(len(table) - _MOST_ROWS, 0),
        "payload": _charts(table, columns, leading),
    }


def _verdict(meta: dict[str, Any]) -> dict[str, Any] | None:
    if not {"ess", "rhat"} <= meta.keys():
        return None
    converged = has_converged(meta["ess"], meta["rhat"])
    text = (
        f"The chains {'converged' if converged else 'did not converge'}: the smallest effective "
        f"sample size is {meta['ess']:.0f} (at least {TARGET_ESS} is wanted), and the largest "
        f"R-hat is {meta['rhat']:.3f} (at most {TARGET_RHAT})."
    )
    return {"converged": converged, "text": text}


def _as_text(table: Table, columns: Sequence[Column]) -> list[dict[str, Any]]:
    """Return each column's heading and cells, with the errors beside the values."""

    def cells(column: Column) -> list[str]:
        values = table[column.name][:_MOST_ROWS].tolist()
        if column.dtype == "bool":
            return ["yes" if value else "no" for value in values]
        if column.dtype == "str":
            return values
        if not column.has_error:
            return [column.format(value) if value == value else "" for value in values]
        pairs = zip(values, table[column.error.name].tolist(), strict=False)
        return [
            " ± ".join(map(column.format, pair)) if pair[0] == pair[0] else "" for pair in pairs
        ]

    return [
        {"name": one.name, "label": label(one), "unit": unit_text(one.unit), "meaning": one.meaning}
        | {"cells": cells(one)}
        for one in columns
    ]


def _charts(
    table: Table, columns: Sequence[Column], leading: Sequence[Column]
) -> dict[str, Any] | None:
    """Return the measured columns, if the table has several rows along its first column."""
    measured = [one for one in columns if one.has_error]
    if len(table) < 2 or not measured or columns[0].has_error or columns[0].dtype == "str":
        return None
    wanted = [columns[0], *measured, *(one.error for one in measured)]
    wanted += [one for one in columns if one.name.endswith(("_lo68", "_hi68"))]
    first = [one.name for one in leading if one.has_error] or [measured[0].name]
    return {
        "along": columns[0].name,
        "columns": {one.name: described(one, table[one.name].value) for one in wanted},
        "measured": [one.name for one in measured],
        "firstMaps": first[:_MOST_CHARTS],
    }
