"""A complete kind of result for an analysis to subclass: a table, and any further arrays."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from astropy.table import Table

from losvd.base.errors import LosvdError
from losvd.data.schema import Schema
from losvd.results import hdf5
from losvd.results.result import Result
from losvd.results.result_file import creating_results, read_table, write_table
from losvd.results.safe_writing import output_path
from losvd.results.tables import declared_table
from losvd.results.versions import software_versions


@dataclass(frozen=True, repr=False, eq=False)
class TableResult(Result):
    """A subclass states its `kind`, and may override `summary` and `draw`.

    Attributes:
        extras: further arrays or astropy tables, by name, which are saved with it.
    """

    table: Table
    schema: Schema
    provenance: dict[str, Any]
    extras: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, schema: Schema, columns: Mapping[str, Any], parent: Result, **settings: Any
    ) -> Self:
        """Return the result with these `columns`, made from a `parent` with plain `settings`."""
        provenance = {"name": parent.name, "input": parent.source, "versions": software_versions()}
        return cls(declared_table(schema, columns), schema, provenance | settings)

    @classmethod
    def load(cls, path: str | PathLike[str], *, lazy: bool = False) -> Self:
        with hdf5.open_results(Path(path)) as file:
            if file.attrs["kind"] != cls.kind:
                raise LosvdError(f"{path} holds no {cls.kind.replace('_', ' ')}; give another file")
            extras = {}
            for name in hdf5.members(file["extras"]):
                stored = file["extras"][name]
                is_array = hasattr(stored, "shape")
                extras[name] = hdf5.read_array(stored) if is_array else read_table(stored, Schema())
            return cls(*_shared_parts(file), extras)

    def save(self, path: str | PathLike[str]) -> Path:
        path = output_path(path, f"{self.kind}.h5")
        with creating_results(path, self.kind, self.table, self.schema, self.provenance) as file:
            group = file.create_group("extras", track_order=True)
            for name, values in self.extras.items():
                if isinstance(values, Table):
                    write_table(file, f"extras/{name}", values, Schema())
                else:
                    hdf5.store(group, name, values)
        return path

    def summary(self) -> str:
        return f"The {self.label} has {len(self.table)} rows."

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.name!r}>"


@dataclass(frozen=True, repr=False, eq=False)
class UnknownResult(TableResult):
    """The table of a file whose plugin is not installed."""

    kind = "result"

    advice: str = ""

    @classmethod
    def load(cls, path: str | PathLike[str], *, lazy: bool = False) -> Self:
        with hdf5.open_results(Path(path)) as file:
            package = str(file.attrs.get("package", "the plugin that wrote it"))
            advice = (
                f"{path} holds a result of the kind {file.attrs['kind']!r}; to read more than its "
                f"table, install {package}"
            )
            if "table" not in hdf5.members(file):
                raise LosvdError(advice)
            return replace(cls(*_shared_parts(file)), advice=advice)

    def save(self, path: str | PathLike[str]) -> Path:
        raise LosvdError(f"saving would lose all but the table: {self.advice}")

    def summary(self) -> str:
        return f"{self.advice}."


def _shared_parts(file: Any) -> tuple[Table, Schema, dict[str, Any]]:
    schema = hdf5.read_schema(file)
    return read_table(file["table"], schema), schema, json.loads(file.attrs["provenance"])
