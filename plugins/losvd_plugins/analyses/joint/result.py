"""A galaxy fitted as a whole, and its file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from astropy.table import Table

from losvd import PSF, FigureRequest, Fit, Floats, LosvdError, Result, Schema
from losvd.results import (
    first_rows,
    members,
    open_results,
    output_path,
    read_fit,
    results_kind,
    write_fit,
)

from .spaxels import interpolation, spaxel_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from losvd import VelocityField

_GROUP = "joint"
_PARTS = ("nodes", "draws", "rows")


class MapDraws(NamedTuple):
    """(n, N) posterior draws for the N rows of the table: km/s, km/s and the input's flux."""

    mean: Floats
    std: Floats
    light: Floats


@dataclass(frozen=True, repr=False)
class JointFit(Result):
    """The LOSVD at every spaxel of a cube, free of seeing and as seen.

    Neighbouring spaxels share most of their errors; `draws` keeps that.

    Attributes:
        binned: the bins that compress the cube, with their spectra and the model as seen.
    """

    kind = "joint"
    shown = ("bin", "x", "y", "mean", "std", "h3", "h4", "mean_seen", "std_seen", "flags")
    first_maps = (
        "mean", "std", "h3", "mean_seen", "std_seen", "h4", "mean_residual", "std_residual", "chi2",
    )  # fmt: skip

    binned: Fit
    _stored: Mapping[str, Any]

    @classmethod
    def load(cls, path: str | PathLike[str], *, lazy: bool = False) -> "JointFit":
        """Read a results file of `losvd joint`; `losvd.load` describes `lazy`."""
        if results_kind(Path(path)) not in (cls.kind, None):
            raise LosvdError(f"{path} holds no joint fit; make one with losvd joint")
        binned = read_fit(Path(path), cls.kind, lazy)
        with open_results(Path(path)) as file:
            group = file[_GROUP]
            names = [f"{part}/{name}" for part in _PARTS for name in members(group[part])]
            return cls(binned, {name: group[name][:] for name in names})

    def save(self, path: str | PathLike[str]) -> None:
        """Write a results file; one already there is kept under a numbered name."""
        extras = {f"{_GROUP}/{name}": values for name, values in self._stored.items()}
        # These are derived. They are stored for other programs, at the same paths as in a fit.
        fit = self.bins
        extras |= {"velocity": fit.velocity, "losvd/mean": fit.losvd_mean}
        extras |= {"losvd/hdi68": np.asarray(fit.losvd_hdi68), "input/bin": fit.data.spectrum_bin}
        if fit.bin_map is not None:
            extras["bin_map"] = fit.bin_map
        write_fit(self.binned, output_path(path, "joint.h5"), self.kind, fit, extras)

    def __len__(self) -> int:
        return len(self._stored["rows/bin"])

    def __repr__(self) -> str:
        return f"<JointFit of {self.name!r}: {len(self)} spaxels>"

    @cached_property
    def bins(self) -> Fit:
        """A fit with a row for each spaxel, whose spectrum is that of the spaxel's bin."""
        return spaxel_fit(self.binned, self._stored)

    @property
    def psf(self) -> PSF | None:
        """The seeing that was removed; with None, all values are as seen."""
        return self.binned.data.psf

    @property
    def label(self) -> str:
        return "joint fit"

    @property
    def provenance(self) -> dict[str, Any]:
        """The input, the versions, any companions' positions, and the effective `parameters`."""
        return self.binned.provenance

    @property
    def schema(self) -> Schema:
        """The name, unit and meaning of each column, flag and array."""
        return self.bins.schema

    @property
    def table(self) -> Table:
        """One row per spaxel. Its metadata say whether the seeing was removed."""
        return Table(self.bins.table, meta={"seeing": self.seeing_note()}, copy=False)

    def map(self, name: str) -> Floats:
        """Return a column of the table as an image on the cube's grid; NaN where unused."""
        if (rows := self.bins.bin_map) is None:
            raise LosvdError("these spectra lie on no grid; use the columns x and y of the table")
        return np.append(self.bins.table[self.bins.column(name).name].value, np.nan)[rows]

    def draws(self, seen: bool = False, count: int | None = None) -> MapDraws:
        """Return the first `count` draws of the maps, free of seeing or as `seen`.

        They include the error of the PSF's width, which also changes the light.
        """
        stored, weights = self._stored, interpolation(self._stored).astype(np.float32)
        mean, std = (
            (weights @ stored[f"draws/{name}{'_seen' * seen}"][:count].T).T
            for name in ("mean", "std")
        )
        if seen:
            return MapDraws(
                mean, std, np.tile(stored["rows/light_seen"].astype(np.float32), (len(mean), 1))
            )
        light, seeing = stored["rows/light"], stored["draws/seeing"][:count, None]
        return MapDraws(
            mean, std, (light * (stored["rows/light_wider"] / light) ** seeing).astype(np.float32)
        )

    def velocity_field(self, keep_flags: Collection[str] = ()) -> "VelocityField":
        """Return the posterior of the mean velocity, free of seeing if there is a PSF.

        Spaxels that are fitted poorly are blank, unless that flag is among those to keep.
        """
        from losvd import VelocityField

        fit, draws = self.bins, self.draws()
        blank = fit.flagged("poor_fit") & ("poor_fit" not in keep_flags)
        v, error, sigma = (
            np.where(blank, np.nan, one)
            for one in (draws.mean.mean(0), draws.mean.std(0), fit.table["std"].value)
        )
        field = VelocityField.of_bins(fit, "stars", v, error, sigma)
        if (rows := fit.bin_map) is None:
            return replace(field, draws=draws.mean)
        sharp = np.append(fit.table["flux"] / fit.table["spaxels"], np.nan)[rows]
        return replace(
            field, flux=sharp, psf_fwhm=0.0 if self.psf else None, draws=draws.mean[:, rows]
        )

    def as_fit(self) -> Fit:
        return self.bins

    def record(self) -> dict[str, Any]:
        return self.binned.record()

    def draw(self, *arguments: Any, **options: Any) -> "Figure":
        """Draw the maps; see `plot_joint`."""
        from .figures import plot_joint

        return plot_joint(self, *arguments, **options)

    def figure(self, request: FigureRequest) -> "tuple[str, Figure] | None":
        from .figures import plot_binning, plot_spaxel

        if request.kind == "binning":
            return "binning", plot_binning(self.binned)
        if request.style:
            return None
        if request.kind == "bin" and request.number is not None:
            return f"bin{request.number}", plot_spaxel(self, request.number)
        return None if request.kind else ("maps", self.draw())

    def seeing_note(self) -> str:
        """Return a sentence that says whether the seeing was removed."""
        if self.psf is None:
            advice = "; give --psf to remove it" if self.binned.footprint is not None else ""
            return f"No PSF was used, so all maps are as seen, with the seeing in them{advice}."
        return f"Seeing of {self.psf.fwhm:.2f} arcsec (FWHM) is removed; the `_seen` maps keep it."

    def text(self) -> str:
        rows = first_rows(self.bins.table, self.shown, self.schema, None)
        return "\n".join([*rows, self.summary()])

    def summary(self) -> str:
        """Return the fit's size, its seeing, its typical errors, and the counts of flags."""
        table, known = self.bins.table, self.provenance
        errors = [
            np.average(table[f"{name}_err"], weights=table["flux"]) for name in ("mean", "std")
        ]
        lines = [
            f"{np.sum(table['spaxels'])} spectra fitted together, in {len(self.binned)} bins; "
            f"the data constrain {known['parameters']} parameters.",
            self.seeing_note(),
            "Light-weighted errors are {:.1f} km/s in mean and {:.1f} in std, ".format(*errors)
            + "and neighbouring spaxels share most of them.",
            *(
                f"A companion or star lies at x = {x:g}, y = {y:g} arcsec."
                for x, y in known["companions"]
            ),
        ]
        if known["gas_pixels"]:
            lines.append(
                f"Emission lines are detected, and their {known['gas_pixels']} pixels left out."
            )
        return "\n".join(lines + self.bins.flag_counts())
