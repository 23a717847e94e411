"""Opens a results file of any kind."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from losvd.results import hdf5
from losvd.results.decomposition import KIND as DECOMPOSITION
from losvd.results.decomposition import Decomposition
from losvd.results.fit import Fit

if TYPE_CHECKING:
    from losvd.results.curve import RotationCurve


def load(path: str | PathLike[str], *, lazy: bool = False) -> Fit | Decomposition | RotationCurve:
    """Read a results file of `losvd run`, `losvd decompose` or `losvd rotcurve`.

    Args:
        path: of the file.
        lazy: whether large arrays, such as a cube's spectra, stay in the file until they are
            indexed. They are then read-only, and raise `LosvdError` if the file has changed.
    """
    kind = hdf5.results_kind(Path(path))
    if kind == DECOMPOSITION:
        return Decomposition.load(path, lazy=lazy)
    if kind != "rotation_curve":
        return Fit.load(path, lazy=lazy)
    # It brings in scipy, which a fit's table does not need.
    from losvd.results.curve import RotationCurve

    return RotationCurve.load(Path(path))
