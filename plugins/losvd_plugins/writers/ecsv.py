"""The table of results as ECSV."""

from pathlib import Path
from typing import Any

from losvd import Fit, Writer

from .common import origin


class Ecsv(Writer):
    """The table of a fit or a rotation curve, with units, as text that astropy reads."""

    name = "ecsv"
    suffix = ".ecsv"

    def write(self, result: Any, path: Path) -> None:
        table = result.table.copy(copy_data=False)
        if isinstance(result, Fit):
            table.meta.update(origin(result))
        table.write(path, format="ascii.ecsv", overwrite=True)
