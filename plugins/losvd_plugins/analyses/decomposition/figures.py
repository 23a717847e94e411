"""Figures of a decomposition: both components in one bin, along a line, or on the sky."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from losvd import Floats, Ints, LosvdError, plot_maps
from losvd.plotting import (
    BLUE,
    GREEN,
    KM_PER_S,
    PINK,
    draw_losvd,
    draw_residuals,
    draw_spectrum,
    figure_or_new,
    frame,
    set_heading,
)
from losvd.results import FittedSpectrum, bins_along_slit, has_positions, slit_offsets

from .result import Decomposition

COLOURS = (PINK, GREEN)
_PAIRED = ("v", "sigma", "light", "age", "metallicity")
MAPS = (*(f"{name}{number}" for name in _PAIRED for number in (1, 2)), "share2", "p_two")
_PROFILES = {
    "v": f"$V$ ({KM_PER_S})",
    "sigma": rf"$\sigma$ ({KM_PER_S})",
    "share": "Share of the light",
    "age": "Age (Gyr)",
    "metallicity": "[M/H]",
}


def plot_components(
    parts: Decomposition, number: int | None = None, figure: Figure | None = None
) -> Figure:
    """Draw the figure that suits the data: maps, profiles along a slit, or the only spectrum.

    Given a bin's `number`, draw that bin.
    """
    if number is not None or parts.parted.sum() == 1:
        return plot_component_bin(
            parts, int(parts.parted.argmax()) if number is None else number, figure
        )
    if not has_positions(parts.bins) or slit_offsets(parts.bins) is not None:
        return plot_component_profiles(parts, figure=figure)
    names = [name for name in MAPS if np.isfinite(parts.table[name].value).any()]
    figure = plot_maps(parts.bins, names, figure)
    _set_verdict_heading(figure, parts)
    return figure


def plot_component_bin(
    parts: Decomposition, number: int = 0, figure: Figure | None = None
) -> Figure:
    """Draw a bin's spectrum with each component's, and their LOSVDs over that of the fit."""
    fit = parts.bins
    scale = FittedSpectrum.of(fit, number).scale
    row = fit.table[number]
    if not parts.parted[number]:
        raise LosvdError(f"bin {number} was left out, being flagged {row['flags']}")
    figure = figure_or_new(figure, 12, 5.6)
    grid = figure.add_gridspec(3, 2, width_ratios=(2, 1), height_ratios=(2, 2, 1))
    whole = figure.add_subplot(grid[0, 0])
    each, residuals = (figure.add_subplot(grid[place, 0], sharex=whole) for place in (1, 2))
    draw_spectrum(fit, number, whole)
    draw_residuals(fit, number, residuals)
    losvd = figure.add_subplot(grid[:, 1])
    draw_losvd(fit, number, losvd, BLUE)

    rest = fit.data.wavelengths.at_rest(fit.data.redshift[number])
    spectra = parts.spectra[number] / scale
    to_density = 100 / fit.velocity_step
    means = to_density * parts.losvd[number]
    errors = to_density * fit.array("component_losvd_err")[number]
    for place, (colour, mean, error) in enumerate(zip(COLOURS, means, errors, strict=True)):
        each.plot(rest, spectra[place], color=colour, lw=1, label=_label(parts, number, place + 1))
        losvd.plot(fit.velocity, mean, color=colour, label=f"component {place + 1}")
        losvd.fill_between(fit.velocity, mean - error, mean + error, color=colour, alpha=0.3, lw=0)
    each.set(ylim=(0, 1.5 * np.nanmax(spectra)), ylabel="Flux / median")
    each.legend(loc="upper left", fontsize="small", frameon=False)
    losvd.legend(loc="upper right", fontsize="small", frameon=False)
    losvd.set_ylim(top=1.3 * losvd.get_ylim()[1])
    frame(each)
    for axes in (whole, each):
        axes.set_xlabel("")
        axes.tick_params(labelbottom=False)
    figure.align_ylabels()
    probability = f"probability of two components {row['p_two']:.2f}"
    set_heading(figure, fit.name, f"bin {number}" * (len(fit) > 1), probability)
    return figure


def plot_component_profiles(
    parts: Decomposition,
    pa: float | None = None,
    centre: ArrayLike | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw both components along a line or, without positions, against the spectrum's number.

    Args:
        parts: what to draw.
        pa: degrees east of north; by default component 1's major axis. Not for a long slit.
        centre: (x, y) in arcsec; by default the peak of the light.
        figure: to draw on; by default a new one.
    """
    if has_positions(parts.bins) or pa is not None or centre is not None:
        numbers, offset, label = _along_line(parts, pa, centre)
    else:
        numbers = np.flatnonzero(parts.parted)
        offset, label = numbers.astype(float), "Bin"
    rows = parts.table[numbers]
    names = [name for name in _PROFILES if np.isfinite(rows[f"{name}1"].value).any()]
    figure = figure_or_new(figure, 7.5, 1 + 1.6 * len(names))
    panels: Sequence[Axes] = figure.subplots(len(names), sharex=True)
    for axes, name in zip(panels, names, strict=True):
        for number, colour in enumerate(COLOURS, 1):
            values, errors = (rows[f"{name}{number}{end}"].value for end in ("", "_err"))
            style: dict[str, Any] = {"fmt": "os"[number - 1], "color": colour, "ms": 3.5, "lw": 0.8}
            axes.errorbar(offset, values, errors, label=f"component {number}", **style)
        axes.set(xlabel=label, ylabel=_PROFILES[name])
        axes.label_outer()
        frame(axes)
    keys = panels[0].get_legend_handles_labels()
    figure.legend(*keys, loc="outside lower center", ncols=2, frameon=False)
    figure.align_ylabels()
    _set_verdict_heading(figure, parts)
    return figure


def _set_verdict_heading(figure: Figure, parts: Decomposition) -> None:
    set_heading(figure, f"{parts.bins.name}: {parts.verdict()}".removeprefix(": "))


def _label(parts: Decomposition, number: int, component: int) -> str:
    row, entries = parts.table[number], []
    for name, symbol in (("share", "share"), ("v", "$V$"), ("sigma", r"$\sigma$"), ("age", "age")):
        column = parts.bins.column(f"{name}{component}")
        if np.isfinite(row[column.name]):
            numbers = " ± ".join(column.format(row[one.name]) for one in (column, column.error))
            entries.append(f"{symbol} {numbers} {column.unit}".strip())
    return f"{component}: {', '.join(entries)}"


def _along_line(
    parts: Decomposition, pa: float | None, centre: ArrayLike | None
) -> tuple[Ints, Floats, str]:
    """Return the bins that a line crosses, their offsets along it, and a label for those."""
    first = parts.bins.table.copy()
    first["v"] = np.where(parts.parted, first["v1"].value, first["v"].value)
    numbers, offset, label = bins_along_slit(replace(parts.bins, table=first), pa, centre)
    if not (parted := parts.parted[numbers]).any():
        raise LosvdError("the slit crosses no decomposed bin; change its --pa or --centre")
    return numbers[parted], offset[parted], label
