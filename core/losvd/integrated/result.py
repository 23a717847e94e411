"""What `measure` returns: its columns, its text and its files."""

from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

from astropy.table import Table

from losvd.data.schema import Column, Schema
from losvd.results.safe_writing import OutputKind, output_path, writing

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
_SHARED = [
    Column(f"{one.name}_syserr", one.unit, f"the part of {one.name}_err that is systematic")
    for one in MEASURED
    if one.name != "pa_kin"
]
_RADIUS = Column("radius", "arcsec", "semi-major axis of the aperture")
_CONTENT = (
    Column("coverage", "", "share of the aperture's area that has kinematics"),
    Column("bins", "", "number of bins in the aperture", dtype="int"),
)
PROFILE_SCHEMA = Schema.of(_RADIUS, *MEASURED, *_SHARED, *_CONTENT)
GALAXY_SCHEMA = Schema.of(
    *MEASURED,
    *_SHARED,
    _RADIUS,
    Column("ellipticity", "", "of the aperture: 1 - b / a"),
    Column("pa", "deg", "position angle of the aperture's major axis"),
    Column("x0", "arcsec", "centre of the aperture, to the west"),
    Column("y0", "arcsec", "centre of the aperture, to the north"),
    *_CONTENT,
    Column("half_light_radius", "arcsec", "semi-major axis; NaN if the light was not fitted"),
    Column("redshift", "", "the fit's, with v_sys added"),
)
MARK = "losvd_measure"
_HEAD_BYTES = 2**16


def _has_columns(first: str, path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES).decode(errors="replace")
    return head.startswith("# %ECSV") and f"{MARK}:" in head and f"\n{first} " in head


TABLE = OutputKind("table of `losvd measure`", partial(_has_columns, "lambda_r"))
PROFILES = OutputKind("table of profiles", partial(_has_columns, "radius"))


@dataclass(frozen=True, repr=False)
class GlobalKinematics:
    """A galaxy's kinematics as a whole. `result["lambda_r"]` is a value of `table`.

    Attributes:
        table: one row; docs/measure.md describes the columns.
        profiles: a row for each radius. The sums are within it, and `pa_kin` and `v_sys` are
            those of a ring around it.
        source: the input of the fit.
    """

    table: Table
    profiles: Table
    source: str

    def __getitem__(self, name: str) -> float:
        return self.table[name][0].item()

    def __repr__(self) -> str:
        return f"<GlobalKinematics of {self.table.meta['name']!r}>"

    @property
    def notes(self) -> list[str]:
        """What to know before quoting the numbers."""
        return self.table.meta["notes"]

    def summary(self) -> str:
        """Return the aperture, the numbers and the notes, in words."""
        lines = [
            f"Within {self['radius']:.2f} arcsec (semi-major axis) of x = {self['x0']:z.2f}, "
            f"y = {self['y0']:z.2f}; ellipticity {self['ellipticity']:.2f} at PA {self['pa']:.0f} "
            f"deg; {self['bins']} bins cover {self['coverage']:.0%}."
        ]
        for column in MEASURED:
            value, error = (column.format(self[one.name]) for one in (column, column.error))
            text = "not measured" if value == "nan" else f"{value} +- {error} {column.unit}"
            lines.append(f"  {column.name:<15} {text}".rstrip())
        return "\n".join([*lines, *self.notes])

    def save(self, path: str | PathLike[str]) -> Path:
        """Write `table` as ECSV, and return the path."""
        return self._write(self.table, output_path(path, "measure.ecsv"), TABLE)

    def save_profiles(self, path: str | PathLike[str]) -> Path:
        """Write `profiles` as ECSV, and return the path."""
        return self._write(self.profiles, output_path(path, "profiles.ecsv"), PROFILES)

    def _write(self, table: Table, path: Path, kind: OutputKind) -> Path:
        with writing(path, kind, self.source) as draft:
            table.write(draft, format="ascii.ecsv")
        return path
