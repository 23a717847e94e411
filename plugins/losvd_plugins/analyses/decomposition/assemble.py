"""Puts the decomposed bins together as a `Decomposition`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from losvd import NO_FLAGS, Fit, Ints, LosvdError, PixelStatus, spread_rows
from losvd.results import declared_table
from losvd.tasks import TaskResult

from .result import Decomposition
from .schema import COMPONENT_ARRAYS, COPIED_COLUMNS, INHERITED_FLAGS, decomposition_schema
from .tasks import fitted_sky


def assemble(
    fit: Fit,
    galaxies: Iterable[tuple[Ints, TaskResult]],
    failures: Mapping[int, str],
    origin: dict[str, Any],
) -> Decomposition:
    """Join the results of each galaxy's numbered bins, and the notes of other bins' `failures`."""
    schema, stored = decomposition_schema(fit.schema), np.flatnonzero(~fit.flagged("not_fitted"))
    lengths = len(fit.velocity), len(fit.data.wavelengths)
    held = {
        array.name: np.full((len(stored), *array.shape(*lengths)), np.nan, array.dtype)
        for array in COMPONENT_ARRAYS
    }
    held["model"], status = fit.model[stored], fit.pixel_status[stored]
    values: dict[str, Any] = {c.name: np.full(len(fit), np.nan) for c in schema.table_columns}
    values |= {name: fit.table[name].value for name in COPIED_COLUMNS if name in values}
    flags = [[f for f in row.split(",") if f in INHERITED_FLAGS] for row in fit.table["flags"]]
    notes, failures, evidence = fit.table["note"].tolist(), dict(failures), []
    for numbers, result in galaxies:
        if result.row["flags"] == "failed":
            failures |= dict.fromkeys(numbers.tolist(), result.row["note"])
            continue
        places, found = np.searchsorted(stored, numbers), dict(result.arrays)
        new_status = found.pop("pixel_status")
        model = found.pop("model") + _gas(fit, numbers) + fitted_sky(fit, numbers)
        # Outside the stellar windows, the original fit's model of the gas is kept.
        inside = new_status != PixelStatus.OUTSIDE
        status[places] = np.where(inside, new_status, status[places])
        held["model"][places] = np.where(inside, model, held["model"][places])
        for name, rows in found.items():
            if name in held:
                held[name][places] = rows
            else:
                values[name][numbers] = rows
        for number in numbers:
            flags[number] = [*filter(None, [result.row["flags"]]), *flags[number]]
        evidence.append(result.row["evidence"])
    if not evidence:
        raise LosvdError(f"no bin could be decomposed: {next(iter(failures.values()))}")
    for number, note in failures.items():
        flags[number], notes[number] = ["failed"], note
    values |= {"flags": [",".join(row) or NO_FLAGS for row in flags], "note": notes}
    arrays = {name: spread_rows(rows, stored, len(fit), np.nan) for name, rows in held.items()}
    kept = {a.name: fit.other_arrays[a.name] for a in schema.arrays if a.name in fit.other_arrays}
    return Decomposition(
        replace(
            fit,
            table=declared_table(schema, values),
            schema=schema,
            model=arrays.pop("model"),
            pixel_status=spread_rows(status, stored, len(fit), PixelStatus.OUTSIDE),
            other_arrays=arrays | kept,
            draws={},
            gas_bins=None,
            # Unrelated spectra have no evidence in common.
            provenance=fit.provenance | origin | {"evidence": {} if evidence[1:] else evidence[0]},
        )
    )


def _gas(fit: Fit, numbers: Ints) -> Any:
    """Return the bins' (B, P) emission. If none is detected, its model holds only noise."""
    if "gas_model" not in fit.other_arrays:
        return 0.0
    is_detected = np.isfinite(fit.table["gas_v"].value[numbers, None])
    return np.nan_to_num(fit.array("gas_model")[numbers]) * is_detected
