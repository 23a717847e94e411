"""Runs plugins' measurements on a fitted bin, and checks them against their declarations."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from losvd.api.components import Measurement, blaming
from losvd.base.arrays import Floats
from losvd.base.diagnostics import median_and_error
from losvd.base.errors import LosvdError
from losvd.data.fitted_bin import FittedBin
from losvd.data.schema import NO_FLAGS, Column, Schema
from losvd.pipeline.region import BinData
from losvd.results.declarations import PixelStatus


def schema_with(schema: Schema, measurements: Iterable[Measurement]) -> Schema:
    """Return the schema with the measurements' declarations added."""
    for measurement in measurements:
        with blaming(f"measurement {measurement.name}"):
            schema = schema.extended(measurement.declarations())
    return schema


def add_measurements(
    measurements: Iterable[Measurement],
    data: BinData,
    velocity: Floats,
    losvd: Floats,
    row: dict[str, Any],
    arrays: dict[str, Any],
) -> None:
    """Add to a bin's `row` and `arrays` what is measured on its (n, V) `losvd` draws."""
    for measurement in measurements:
        fitted = FittedBin(
            number=data.number,
            velocity=_read_only(velocity),
            losvd=_read_only(losvd),
            values=dict(row),
            rest=data.wavelengths.at_rest(data.redshift),
            flux=_read_only(data.flux),
            error=_read_only(data.error),
            model=_read_only(arrays["model"]),
            fitted=arrays["pixel_status"] == PixelStatus.FITTED,
        )
        with blaming(f"measurement {measurement.name}"):
            own = Schema.of(*measurement.declarations())
            _store_values(measurement.measure(fitted), own, fitted, row, arrays)


def _store_values(
    values: Mapping[str, Any],
    own: Schema,
    fitted: FittedBin,
    row: dict[str, Any],
    arrays: dict[str, Any],
) -> None:
    columns = {column.name: column for column in own.table_columns}
    shapes = {a.name: a.shape(len(fitted.velocity), len(fitted.rest)) for a in own.arrays}
    for name, value in values.items():
        if name in columns:
            row.update(_cells(columns[name], value))
        elif name in shapes:
            if np.shape(value) != shapes[name]:
                raise LosvdError(f"{name} has shape {np.shape(value)}, not {shapes[name]}")
            arrays[name] = np.asarray(value, float)
        elif name not in [flag.name for flag in own.flags]:
            raise LosvdError(f"it returned {name!r}, which it did not declare")
        elif value:
            row["flags"] = name if row["flags"] == NO_FLAGS else f"{row['flags']},{name}"


def _cells(column: Column, value: Any) -> dict[str, Any]:
    """Return plain values: one, or the median and error of (n,) draws."""
    if column.has_error and np.ndim(value) == 1:
        median, error = median_and_error(np.asarray(value, float))
        return {column.name: float(median), column.error.name: float(error)}
    if np.ndim(value):
        raise LosvdError(f"{column.name} must be one value, or draws if it is declared `has_error`")
    return {column.name: np.asarray(value, column.dtype).item()}


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view
