"""The catalogue: a row for each target, and its file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from losvd import Column, GlobalKinematics, Schema, TableResult
from losvd.results import OutputKind, declared_table, software_versions, writing

from .job import Job, Outcome

_MARK = "losvd_survey"
_FIRST = (
    Column("name", "", "the target's name", dtype="str"),
    Column("status", "", "ok, flagged or failed; the note gives the reason", dtype="str"),
)
_LAST = (
    Column("free_of_seeing", "", "whether the values are corrected for seeing", dtype="bool"),
    Column("input", "", "the target's file, as it was listed", dtype="str"),
    Column("folder", "", "its folder of results, relative to the catalogue", dtype="str"),
    Column("note", "", "the reason for the status, and any caveats", dtype="str"),
)


def _is_catalogue(path: Path) -> bool:
    with path.open("rb") as file:
        return f"{_MARK}:".encode() in file.read(2**20)


CATALOGUE = OutputKind("catalogue of `losvd survey`", _is_catalogue)


class Catalogue(TableResult):
    """A row for each target, in the order of their list; docs/survey.md describes the columns."""

    kind = "catalogue"
    shown = ("name", "status", "lambda_r", "sigma_aperture", "pa_kin", "misalignment")

    @classmethod
    def of_targets(cls, done: Sequence[tuple[Job, Outcome]], source: str) -> "Catalogue":
        """Return the catalogue of these targets, whose list was the file `source`."""
        measured = [one for one in GlobalKinematics.columns if one.name != "name"]
        own = Schema.of(*_FIRST, *measured, *_LAST)
        taken = {column.name for column in own.table_columns}
        declared = dict(item for _, outcome in done for item in outcome.declared.items())
        further = [Column(name, *declared[name]) for name in declared if name not in taken]
        schema = Schema.of(*_FIRST, *measured, *further, *_LAST)
        columns: dict[str, Any] = {
            column.name: [
                outcome.values.get(column.name, np.nan if column.dtype == "float" else 0)
                for _, outcome in done
            ]
            for column in schema.table_columns
        }
        columns |= {
            "name": [job.name for job, _ in done],
            "input": [job.listed for job, _ in done],
            "folder": [f"{job.folder.parent.name}/{job.folder.name}" for job, _ in done],
            "status": [outcome.status for _, outcome in done],
            "note": [outcome.note for _, outcome in done],
        }
        table, versions = declared_table(schema, columns), software_versions()
        table.meta[_MARK] = versions["losvd"]
        return cls(
            table, schema, {"name": Path(source).stem, "input": source, "versions": versions}
        )

    def summary(self) -> str:
        statuses = self.table["status"].tolist()
        counts = ", ".join(f"{statuses.count(one)} {one}" for one in ("ok", "flagged", "failed"))
        return f"{len(statuses)} targets: {counts}."

    def write_table(self, path: Path) -> None:
        """Write the table as ECSV, in place of any earlier catalogue."""
        with writing(path, CATALOGUE) as draft:
            self.table.write(draft, format="ascii.ecsv")
