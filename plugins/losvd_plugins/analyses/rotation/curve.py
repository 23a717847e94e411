"""A fitted rotation curve, and its file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from astropy.table import Table

from losvd import Bools, Column, Floats, LosvdError, Result, Schema
from losvd.results import (
    creating_results,
    declared_table,
    members,
    open_results,
    output_path,
    read_schema,
    store,
)
from losvd.stats import convergence, has_converged, median_and_error

from . import printout
from .photometry import Photometry

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

_PERCENTILES = {68: (15.9, 84.1), 95: (2.5, 97.5)}
_SKEWED_PARAMETERS = ("inclination", "seeing")
_UNITS = {
    **dict.fromkeys(("pa", "inclination", "bar_angle", "bar_pa", "twist", "tilt"), "deg"),
    **dict.fromkeys(("v_sys", "scatter", "amplitude", "speed"), "km/s"),
    **dict.fromkeys(
        ("x0", "y0", "length", "turnover", "seeing", "psf_fwhm", "noise_fwhm"), "arcsec"
    ),
    **dict.fromkeys(
        ("bar_extent", "warp_onset", "warp_span", "scale_length", "scale_height"), "arcsec"
    ),
    "distance": "Mpc",
}
"""The units of the numbers in the table's metadata, and so of their errors and intervals."""
_ARRAYS = ("radius", "extrapolated", "held_out")
_GROUPS = ("draws", "maps", "rings")
_KPC_PER_ARCSEC_AT_1_MPC = 1000 * np.pi / (180 * 3600)


def _speed(name: str, meaning: str) -> Column:
    return Column(name, "km/s", meaning, has_error=True, decimals=1)


CURVE_SCHEMA = Schema.of(
    Column("radius", "arcsec", "in the disk's plane", decimals=2),
    _speed("v_rot", "rotation, averaged around the ring"),
    _speed("v_exp", "radial motion"),
    _speed("v_sini", "rotation in projection"),
    _speed("v_rot_smooth", "the circular part of the rotation"),
    _speed("v_sini_smooth", "the circular part of the rotation, in projection"),
    Column("extrapolated", "", "the ring lies outside the radii that have data", dtype="bool"),
    _speed("v_rot_receding", "rotation of the receding half of the ring"),
    _speed("v_rot_approaching", "rotation of the approaching half of the ring"),
    Column("pa_ring", "deg", "the ring's position angle", has_error=True, decimals=1),
    Column("inclination_ring", "deg", "the ring's inclination", has_error=True, decimals=1),
    _speed("c0", "the ring's mean line-of-sight velocity, minus the systemic one"),
    *(
        _speed(f"{wave[0]}{order}", f"line-of-sight amplitude of {wave}({order} theta)")
        for order in (1, 2, 3)
        for wave in ("cos", "sin")
    ),
)
KPC_COLUMN = Column("radius_kpc", "kpc", "in the disk's plane", decimals=2)
DRIFT_COLUMN = _speed("v_circ", "circular speed: v_rot_smooth corrected for asymmetric drift")


def _interval_names(name: str) -> Iterator[tuple[int, str, str]]:
    return ((level, f"{name}_lo{level}", f"{name}_hi{level}") for level in _PERCENTILES)


def with_intervals(schema: Schema) -> Schema:
    """Return the schema with the ends of each speed's intervals, unless it has them already."""
    declared = {column.name for column in schema.columns}
    return schema.extended(
        Column(name, "km/s", f"the {end} end of the {level}% interval of {speed.name}", decimals=1)
        for speed in schema.columns
        if speed.has_error and speed.unit == "km/s"
        for level, *names in _interval_names(speed.name)
        for name, end in zip(names, ("lower", "upper"), strict=True)
        if name not in declared
    )


class Comparison(NamedTuple):
    """How much better one model predicts held-out velocities than another.

    Attributes:
        difference, error: in the summed log predictive density; positive favours `first`.
    """

    first: str
    second: str
    difference: float
    error: float

    def __str__(self) -> str:
        better = self.first if self.difference > 0 else self.second
        verdict = f"{better} predicts better" if abs(self.difference) > 2 * self.error else "a tie"
        return (
            f"Cross-validation, {self.first} minus {self.second}: "
            f"{self.difference:+.1f} +- {self.error:.1f} in log density; {verdict}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class RotationCurve(Result):
    """The posterior of a disk at R radii. Curves are km/s in the galaxy's frame.

    Attributes:
        radius: (R,) arcsec in the disk's plane.
        extrapolated: (R,) whether the ring lies outside the radii that the data cover.
        draws: (chain, draw) for each parameter, and (chain, draw, R) for each curve.
        maps: "x", "y", "v", "model", "residual", "noncircular" and "outlier", in the input's
            shape and on its velocity scale.
        rings: "azimuth" (A,) in degrees, and the "mean" and "std" (R, A) of the
            posterior-predictive line-of-sight velocity about systemic.
        held_out: (N,) the cross-validated log density of each point or cell that was fitted.
        info: the settings, the counts of points, and the checks on the residuals.
        notes: caveats on the results; `info["warnings"]` repeats the serious ones.
        schema: the name, unit and meaning of each column of the table.
    """

    kind = "rotation_curve"
    shown = (
        "radius",
        "v_rot_smooth",
        "v_rot_smooth_lo95",
        "v_rot_smooth_hi95",
        "v_sini_smooth",
        "v_exp",
        "extrapolated",
    )

    radius: Floats
    extrapolated: Bools
    draws: dict[str, Floats]
    maps: dict[str, Any]
    rings: dict[str, Floats]
    held_out: Floats
    info: dict[str, Any]
    notes: tuple[str, ...] = ()
    schema: Schema = CURVE_SCHEMA

    @property
    def provenance(self) -> dict[str, Any]:
        """The same as `info`."""
        return self.info

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.name, f"model {self.info['model']}"]))

    def text(self) -> str:
        return f"{self.summary()}\n\n{printout.ring_averages(self)}"

    def draw(self, figure: "Figure | None" = None) -> "Figure":
        from .figure import plot_rotation_curve

        return plot_rotation_curve(self, figure)

    def labelled_draws(self) -> "xarray.Dataset":
        return curve_posterior(self)

    def posterior(self) -> dict[str, Floats]:
        """Return the draws by name: (chain, draw) parameters and (chain, draw, R) curves."""
        return dict(self.draws)

    def pooled(self, name: str) -> Floats:
        """Return the draws of one quantity with the chains joined: (draw,) or (draw, R)."""
        return np.concatenate(self.draws[name])

    def estimate(self, name: str) -> tuple[Floats, Floats]:
        """Return a quantity's posterior median and its error, half of the 16-84% range."""
        return median_and_error(self.pooled(name))

    def interval(self, name: str, level: int = 68) -> tuple[Floats, Floats]:
        """Return the ends of a quantity's central 68% or 95% interval.

        A disk that may be face-on has a long tail to high speeds, of which the error says nothing.
        """
        if level not in _PERCENTILES:
            raise LosvdError(f"there is no {level}% interval; give 68 or 95, or use the draws")
        low, high = np.percentile(self.pooled(name), _PERCENTILES[level], axis=0)
        return low, high

    @property
    def photometry(self) -> Photometry:
        """The priors that were given on the geometry."""
        return Photometry(**self.info["priors"])

    @cached_property
    def convergence(self) -> tuple[float, float]:
        """The worst effective sample size and R-hat over the parameters and the curves."""
        draws = np.dstack(list(self.draws.values()))
        # A profile of an improbable model is zero in most draws, so its diagnostics mean nothing.
        varied = np.ptp(np.percentile(draws, [15.9, 84.1], axis=(0, 1)), axis=0) > 0
        ess, rhat = convergence(draws[:, :, varied])
        return float(ess.min()), float(rhat.max())

    @property
    def converged(self) -> bool:
        """Whether every quantity meets the targets for both."""
        return has_converged(*self.convergence)

    @property
    def table(self) -> Table:
        """One row per radius; the geometry and the notes are in its metadata."""
        columns: dict[str, Any] = {**self._radii(), "extrapolated": self.extrapolated}
        numbers: dict[str, Any] = {}
        declared = {column.name for column in self.schema.columns}
        for name, values in self.draws.items():
            found = columns if values.ndim == 3 else numbers
            found[name], found[f"{name}_err"] = self.estimate(name)
            for level, low, high in _interval_names(name):
                if low in declared or name in _SKEWED_PARAMETERS:
                    found[low], found[high] = self.interval(name, level)
        table = declared_table(self.schema, columns)
        table.meta.update({name: float(value) for name, value in numbers.items()})
        table.meta["units"] = {name: _UNITS[name] for name in _UNITS if name in numbers | self.info}
        table.meta["ess"], table.meta["rhat"] = self.convergence
        table.meta.update(self.info, notes=list(self.notes))
        return table

    def _radii(self) -> dict[str, Floats]:
        radii = {"radius": self.radius}
        if distance := self.info.get("distance"):
            radii[KPC_COLUMN.name] = self.radius * distance * _KPC_PER_ARCSEC_AT_1_MPC
        return radii

    def compare(self, other: "RotationCurve") -> Comparison:
        """Compare with another model's fit to the same field, by cross-validation."""
        same = np.array_equal(self.maps["v"], other.maps["v"], equal_nan=True)
        same &= self.held_out.shape == other.held_out.shape
        if not (same and np.array_equal(self.maps["outlier"], other.maps["outlier"])):
            raise LosvdError("the two curves were fitted to different points; fit one input alike")
        gain = self.held_out - other.held_out
        error = np.sqrt(len(gain)) * gain.std(ddof=1)
        return Comparison(self.info["model"], other.info["model"], float(gain.sum()), float(error))

    def summary(self) -> str:
        """Return the geometry, the curve to quote and the notes as text."""
        return printout.summary(self)

    def __repr__(self) -> str:
        return (
            f"<RotationCurve {self.info['name']!r}: {self.info['model']}, {self.radius.size} radii>"
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write an HDF5 results file."""
        path = output_path(path, "curve.h5")
        with creating_results(path, self.kind, self.table, self.schema, self.info) as file:
            file.attrs.update(info=json.dumps(self.info), notes=json.dumps(self.notes))
            for name in _ARRAYS:
                store(file, name, getattr(self, name))
            for name in _GROUPS:
                group = file.create_group(name, track_order=True)
                for key, values in getattr(self, name).items():
                    store(group, key, values)

    @classmethod
    def load(cls, path: str | PathLike[str], *, lazy: bool = False) -> "RotationCurve":
        """Read a file that `save` wrote."""
        with open_results(Path(path)) as file:
            if file.attrs["kind"] != cls.kind:
                raise LosvdError(f"{path} holds no rotation curve; make one with losvd rotcurve")
            parts = {name: file[name][()] for name in _ARRAYS}
            for name in _GROUPS:
                parts[name] = {key: file[name][key][()] for key in members(file[name])}
            info, notes = json.loads(file.attrs["info"]), json.loads(file.attrs["notes"])
            schema = with_intervals(read_schema(file, files(__package__) / "format1.json"))
            # Files of version 0.2 explain errors that were widened for a face-on disk.
            notes = [note.partition(" Each error is therefore half")[0] for note in notes]
            return cls(**parts, info=info, notes=tuple(notes), schema=schema)


def curve_posterior(curve: RotationCurve) -> "xarray.Dataset":
    """Return a rotation curve's draws, with dimensions (chain, draw[, radius])."""
    from losvd.results import labelled

    draws = curve.posterior()
    return labelled(draws, dict.fromkeys(draws, "radius")).assign_coords(
        radius=("radius", curve.radius, {"units": "arcsec"}),
        extrapolated=("radius", curve.extrapolated),
    )
