"""What `measure` returns: its columns, its text and its files."""

from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Table

from losvd import Column, Fit, Schema, TableResult
from losvd.results import OutputKind, output_path, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_measured = partial(Column, has_error=True)
MEASURED = (
    _measured("lambda_r", "", "spin parameter", symbol=r"$\lambda_R$", decimals=3),
    _measured("v_over_sigma", "", "rms velocity over rms sigma", symbol=r"$V/\sigma$", decimals=3),
    _measured(
        "sigma_aperture",
        "km/s",
        "dispersion of the summed light",
        symbol=r"$\sigma_\mathrm{aperture}$",
        decimals=1,
    ),
    _measured(
        "pa_kin",
        "deg",
        "position angle of the receding side; NaN without clear rotation",
        symbol=r"$\mathrm{PA_{kin}}$",
        decimals=1,
    ),
    _measured(
        "v_sys",
        "km/s",
        "systemic velocity, relative to the fit's redshift",
        symbol=r"$V_\mathrm{sys}$",
        decimals=1,
    ),
)
_SYSTEMATIC_ERRORS = [
    Column(f"{one.name}_syserr", one.unit, f"the part of {one.name}_err that is systematic")
    for one in MEASURED
    if one.name != "pa_kin"
]
_RADIUS = Column("radius", "arcsec", "semi-major axis of the aperture")
_CONTENT = (
    Column("coverage", "", "share of the aperture's area that has kinematics"),
    Column("bins", "", "number of bins in the aperture", dtype="int"),
)
PROFILE_SCHEMA = Schema.of(_RADIUS, *MEASURED, *_SYSTEMATIC_ERRORS, *_CONTENT)
GALAXY_SCHEMA = Schema.of(
    *MEASURED,
    _measured("pa_gas", "deg", "position angle of the gas's receding side", decimals=1),
    _measured("misalignment", "deg", "angle between pa_gas and pa_kin, from 0 to 180", decimals=1),
    *_SYSTEMATIC_ERRORS,
    _RADIUS,
    Column("ellipticity", "", "of the aperture: 1 - b / a"),
    Column("pa", "deg", "position angle of the aperture's major axis"),
    Column("x0", "arcsec", "centre of the aperture, to the west"),
    Column("y0", "arcsec", "centre of the aperture, to the north"),
    *_CONTENT,
    Column("half_light_radius", "arcsec", "semi-major axis; NaN if the light was not fitted"),
    Column("redshift", "", "the fit's, with v_sys added"),
    Column("name", "", "of the galaxy", dtype="str"),
    Column("ra", "deg", "right ascension of the aperture's centre; NaN without a WCS", decimals=6),
    Column("dec", "deg", "its declination", decimals=6),
)
SEEN_COLUMN = _measured("lambda_r_seen", "", "spin parameter with the seeing in it", decimals=3)
MARK = "losvd_measure"
RESULTS_SUFFIXES = (".h5", ".hdf5")
_HEAD_BYTES = 2**16


def _has_columns(first: str, path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode(errors="replace")
    return head.startswith("# %ECSV") and f"{MARK}:" in head and f"\n{first} " in head


TABLE = OutputKind("table of `losvd measure`", partial(_has_columns, "lambda_r"))
PROFILES = OutputKind("table of profiles", partial(_has_columns, "radius"))


@dataclass(frozen=True, repr=False, eq=False)
class GlobalKinematics(TableResult):
    """A galaxy's kinematics as a whole. `result["lambda_r"]` is a value of `table`.

    Attributes:
        table: one row; docs/measure.md describes the columns.
        columns: the declarations of all that such a row can hold.
        fit: the bins that were measured, for the figure's map. Files do not keep them.
    """

    kind = "global_kinematics"
    columns = (*GALAXY_SCHEMA.columns, SEEN_COLUMN)

    fit: Fit | None = None

    @property
    def profiles(self) -> Table:
        """A row for each radius: sums within it, and `pa_kin` and `v_sys` of a ring around it."""
        return self.extras["profiles"]

    @property
    def label(self) -> str:
        return "table of global kinematics"

    def text(self) -> str:
        return self.summary()

    def draw(self, figure: "Figure | None" = None) -> "Figure":
        from .figure import plot_global_kinematics

        return plot_global_kinematics(self, figure=figure)

    def __getitem__(self, name: str) -> Any:
        return self.table[name][0].item()

    @property
    def notes(self) -> list[str]:
        """What to know before quoting the numbers."""
        return self.table.meta["notes"]

    @property
    def doubts(self) -> list[str]:
        """Those of the `notes` that are reasons to distrust the numbers."""
        return self.provenance["doubts"]

    def summary(self) -> str:
        """Return the aperture, the numbers and the notes, in words."""
        lines = [
            f"Within {self['radius']:.2f} arcsec (semi-major axis) of x = {self['x0']:z.2f}, "
            f"y = {self['y0']:z.2f}; ellipticity {self['ellipticity']:.2f} at PA {self['pa']:.0f} "
            f"deg; {self['bins']} measurements cover {self['coverage']:.0%} of it."
        ]
        further = [column for column in self.schema.columns if column.has_error][len(MEASURED) :]
        for column in (*MEASURED, *(one for one in further if np.isfinite(self[one.name]))):
            value, error = (column.format(self[one.name]) for one in (column, column.error))
            text = "not measured" if value == "nan" else f"{value} +- {error} {column.unit}"
            lines.append(f"  {column.name:<15} {text}".rstrip())
        return "\n".join([*lines, *self.notes])

    def save(self, path: str | PathLike[str]) -> Path:
        """Write `table` as ECSV or, to a name that ends in .h5, a results file; return the path."""
        path = output_path(path, "measure.ecsv")
        if path.suffix.lower() in RESULTS_SUFFIXES:
            return super().save(path)
        return self._write(self.table, path, TABLE)

    def save_profiles(self, path: str | PathLike[str]) -> Path:
        """Write `profiles` as ECSV, and return the path."""
        return self._write(self.profiles, output_path(path, "profiles.ecsv"), PROFILES)

    def _write(self, table: Table, path: Path, kind: OutputKind) -> Path:
        with writing(path, kind, self.source) as draft:
            table.write(draft, format="ascii.ecsv")
        return path
