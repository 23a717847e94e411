"""A galaxy in two stellar components, and its file."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Table

from losvd import Bools, FigureRequest, Fit, Floats, LosvdError, Result, Schema, VelocityField
from losvd.results import bin_light, first_rows, output_path, read_fit, results_kind, write_fit

from .schema import ESTABLISHED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUMMARISED = ("sigma", "age", "metallicity")
# Below this share of a bin's light, a component's velocity is not measured.
_LEAST_SHARE = 0.05


@dataclass(frozen=True, repr=False)
class Decomposition(Result):
    """Two components in each of B bins. The first is the brighter over the whole field.

    Attributes:
        bins: the fit that was decomposed, with the decomposition's table, flags and arrays in
            place of its own. Maps are drawn from it, as by `plot_maps(parts.bins, ["v2"])`.
    """

    kind = "decomposition"
    shown = ("bin", "v1", "sigma1", "age1", "v2", "sigma2", "age2", "share2", "p_two")
    first_maps = (
        "v1", "sigma1", "age1", "v2", "sigma2", "age2", "light1", "light2", "share2",
        "metallicity1", "metallicity2", "p_two",
    )  # fmt: skip

    bins: Fit

    @classmethod
    def load(cls, path: str | PathLike[str], *, lazy: bool = False) -> "Decomposition":
        """Read a results file of `losvd decompose`; `losvd.load` describes `lazy`."""
        if results_kind(Path(path)) not in (cls.kind, None):
            raise LosvdError(f"{path} holds no decomposition; make one with losvd decompose")
        return cls(read_fit(Path(path), cls.kind, lazy))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a results file; one already there is kept under a numbered name."""
        write_fit(self.bins, output_path(path, "parts.h5"), self.kind)

    def __len__(self) -> int:
        return len(self.bins)

    def __repr__(self) -> str:
        return f"<Decomposition of {self.bins.name!r}: {len(self)} bins>"

    @property
    def provenance(self) -> dict[str, Any]:
        """The provenance of the `bins`."""
        return self.bins.provenance

    @property
    def schema(self) -> Schema:
        """The name, unit and meaning of each column, flag and array."""
        return self.bins.schema

    @property
    def table(self) -> Table:
        """One row per bin; the `evidence` is in its metadata."""
        return Table(self.bins.table, meta=self.evidence, copy=False)

    @property
    def evidence(self) -> dict[str, float]:
        """The galaxy's `p_two`, `p_populations_differ` and, for a field, `p_counter_rotating`.

        Unrelated spectra have none; each has the column `p_two`.
        """
        return dict(self.bins.provenance["evidence"])

    @property
    def parted(self) -> Bools:
        """(B,) true for the bins that have a result."""
        return np.isfinite(self.bins.table["share2"].value)

    @property
    def losvd(self) -> Floats:
        """(B, 2, V) each component's fraction of the light at each of `bins.velocity`."""
        return self.bins.array("component_losvd")

    @property
    def spectra(self) -> Floats:
        """(B, 2, P) each component's model spectrum, at `bins.data.wavelengths`."""
        return self.bins.array("component_spectra")

    def velocity_field(self, component: int, keep_flags: Collection[str] = ()) -> VelocityField:
        """Return the unsmoothed velocities of component 1 or 2, with errors that bins do not share.

        Flagged bins are blank, unless their flags are among those to keep.
        """
        fit, table = self.bins, self.bins.table
        if component not in (1, 2):
            raise LosvdError("a decomposition has two components; give --component 1 or 2")
        if not np.isfinite(fit.data.x).any():
            raise LosvdError("these spectra have no positions on the sky; decompose a cube instead")
        keep = {keep_flags} if isinstance(keep_flags, str) else set(keep_flags)
        blank = ~(table[f"share{component}"].value > _LEAST_SHARE)
        for name in keep:
            fit.flagged(name)  # to refuse a mistyped name
        for flag in (flag for flag in fit.schema.flags if flag.name not in keep):
            if fit.flagged(flag.name)[self.parted].all():
                raise LosvdError(f"{flag.message}, or use --keep-flags {flag.name}")
            blank |= fit.flagged(flag.name)

        names = f"v{component}_alone", f"v{component}_alone_err", f"sigma{component}"
        v, error, sigma = (np.where(blank, np.nan, table[name].value) for name in names)
        field = VelocityField.of_bins(
            fit, "stars", v, error, sigma, table[f"share{component}"].value
        )
        return replace(field, name=f"{fit.name}, component {component}".removeprefix(", "))

    def as_fit(self) -> Fit:
        return self.bins

    def record(self) -> dict[str, Any]:
        return self.bins.record()

    def text(self) -> str:
        return f"{self.rows(None)}\n{self.summary()}"

    def draw(self, *arguments: Any, **options: Any) -> "Figure":
        """Draw both components; see `plot_components`."""
        from .figures import plot_components

        return plot_components(self, *arguments, **options)

    def figure(self, request: FigureRequest) -> "tuple[str, Figure] | None":
        from . import figures

        if request.kind == "bin" and request.number is not None:
            return f"bin{request.number}", figures.plot_component_bin(self, request.number)
        if request.kind == "slit":
            return "slit", figures.plot_component_profiles(self, request.pa, request.centre)
        return None if request.kind else ("components", self.draw())

    def verdict(self) -> str:
        """Return what the evidence says, in a sentence or two."""
        if not (evidence := self.evidence):
            found = np.sum(self.bins.table["p_two"].value >= ESTABLISHED)
            return f"{found} of {self.parted.sum()} spectra have two components."
        two, opposed = evidence["p_two"], evidence.get("p_counter_rotating")
        if two < ESTABLISHED:
            return f"No second component is established (p = {two:.2f})."
        verdict = f"There are two components (p = {two:.2f})."
        if opposed is None:
            return verdict
        rotation = (
            "They counter-rotate" if opposed >= ESTABLISHED else "No counter-rotation is seen"
        )
        return f"{verdict} {rotation} (p = {opposed:.2f})."

    def rows(self, most: int | None = 20) -> str:
        """Return the main numbers of the first bins, or with None of all, as text."""
        return "\n".join(first_rows(self.bins.table[self.parted], self.shown, self.schema, most))

    def summary(self) -> str:
        """Return the verdict, each component's medians, and how many bins carry each flag."""
        fit, lines = self.bins, [self.verdict()]
        rows = fit.table[self.parted]
        whole = bin_light(fit)[self.parted].clip(np.finfo(float).tiny)
        light = np.array([whole @ rows[f"share{number}"].value for number in (1, 2)])
        for number, share in enumerate(light / light.sum() if self.evidence else [], 1):
            columns = {name: fit.column(f"{name}{number}") for name in _SUMMARISED}
            medians = [
                f"{name} {column.format(middle)} {column.unit}".strip()
                for name, column in columns.items()
                if np.isfinite(middle := np.median(rows[column.name].value))
            ]
            lines.append(
                f"  Component {number}: {share:.0%} of the light; median {', '.join(medians)}"
            )
        lines.append(f"{len(rows)} of {len(self)} bins decomposed.")
        return "\n".join(lines + fit.flag_counts())
