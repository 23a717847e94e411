"""A fit's main numbers, and any schema, as text."""

from collections.abc import Iterable
from typing import Any

from losvd.data.schema import Schema
from losvd.results.fit import Fit
from losvd.results.tables import first_rows

_MOST_ROWS = 20
_PRINTED = ("bin", "snr", "v", "sigma", "h3", "h4", "std", "p_multi", "chi2", "flags")


def format_results(fit: Fit, most_rows: int | None = _MOST_ROWS) -> str:
    """Return the fitted bins' main numbers, then the summary of flags."""
    rows = fit.table[~fit.flagged("not_fitted")]
    rows["snr"] = [f"{snr:.0f}" for snr in rows["snr"].tolist()]
    lines, shown = first_rows(rows, _PRINTED, fit.schema, most_rows), rows[:most_rows]
    lines += [f"Bin {row['bin']}: {row['note']}" for row in shown[shown["note"] != ""]]
    return "\n".join([*lines, fit.summary()])


def schema_tables(schema: Schema) -> dict[str, str]:
    """Return a Markdown table of the "columns", the "flags" and the "arrays", if it has any."""
    lengths = {"velocity": "V", "pixel": "P"}
    columns = [
        (f"`{column.name}`" + ", `_err`" * column.has_error, column.unit, column.meaning)
        for column in schema.columns
    ]
    flags = [(f"`{flag.name}`", flag.meaning, flag.when, flag.advice) for flag in schema.flags]
    arrays = [
        (
            f"`{array.name}`",
            f"`/{array.dataset}`",
            f"({', '.join(['B', *(lengths.get(str(axis), str(axis)) for axis in array.axes)])})",
            array.meaning + f" ({array.unit})" * bool(array.unit),
        )
        for array in schema.arrays
    ]
    tables: dict[str, tuple[tuple[str, ...], list[Any]]] = {
        "columns": (("Column", "Unit", "Meaning"), columns),
        "flags": (("Flag", "Meaning", "When", "What to do"), flags),
        "arrays": (("Array", "Dataset", "Shape", "Meaning"), arrays),
    }
    return {
        name: "\n".join([_line(heads), "|---" * len(heads) + "|", *map(_line, rows)])
        for name, (heads, rows) in tables.items()
        if rows
    }


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
