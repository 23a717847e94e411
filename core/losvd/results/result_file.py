"""The part of the layout that results files of every kind share; docs/results.md describes it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
from astropy.table import Column, Table

from losvd.api.kinds import ANALYSIS
from losvd.api.registry import Registry
from losvd.data.schema import Schema
from losvd.results import hdf5
from losvd.results.safe_writing import RESULTS, writing
from losvd.results.tables import declaration_of


@contextmanager
def creating_results(
    path: Path, kind: str, table: Table, schema: Schema, provenance: dict[str, Any]
) -> Iterator[h5py.File]:
    """Yield a new results file that holds the table, which can be read without any plugin."""
    with writing(path, RESULTS) as draft, hdf5.create_file(draft, kind, schema) as file:
        file.attrs["provenance"] = json.dumps(provenance)
        if kind != "fit" and (name := analysis_of(kind, registry := Registry())):
            file.attrs["package"] = registry.entries(ANALYSIS)[name].package
        write_table(file, "table", table, schema)
        yield file


def analysis_of(kind: str, registry: Registry) -> str | None:
    """Return the name of the installed analysis whose results are of this kind."""
    entries = registry.entries(ANALYSIS)
    return next((name for name in entries if entries[name].component.result_kind == kind), None)


def write_table(file: h5py.File, location: str, table: Table, schema: Schema) -> None:
    """Store a table as a group of columns. Its metadata must be plain values."""
    group = file.create_group(location, track_order=True)
    if table.meta:
        group.attrs["meta"] = json.dumps(table.meta)
    for name, column in table.columns.items():
        meaning = declaration_of(column, schema).meaning
        dataset = hdf5.store(group, name, column.value)
        dataset.attrs.update(unit=str(column.unit or ""), meaning=meaning)


def read_table(group: h5py.Group, schema: Schema) -> Table:
    """Return the table that `write_table` stored."""
    meanings = {column.name: column.meaning for column in schema.table_columns}
    columns = []
    # The declared columns are requested by name, so that a missing one is reported as damage.
    for name in dict.fromkeys([*hdf5.members(group), *meanings]):
        dataset = group[name]
        meaning = meanings.get(name, dataset.attrs.get("meaning", ""))
        unit = dataset.attrs.get("unit") or None
        columns.append(Column(hdf5.read_array(dataset), name, unit=unit, description=meaning))
    return Table(columns, meta=json.loads(group.attrs.get("meta", "{}")), copy=False)
