"""The table of results as ECSV."""

from pathlib import Path
from typing import Any

from losvd import Fit, Writer


class Ecsv(Writer):
    """The table of a fit or a rotation curve, with units, as text that astropy reads."""

    name = "ecsv"
    suffix = ".ecsv"

    def write(self, result: Any, path: Path) -> None:
        table = result.table.copy(copy_data=False)
        if isinstance(result, Fit):
            kept = ("name", "data_credit", "template_credit", "prior", "versions")
            table.meta.update({key: result.provenance[key] for key in kept})
        table.write(path, format="ascii.ecsv", overwrite=True)
