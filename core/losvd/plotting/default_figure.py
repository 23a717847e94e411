"""Chooses the figure that suits a fit."""

import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any

from matplotlib.figure import Figure

from losvd.base.errors import LosvdError
from losvd.plotting.maps import plot_maps
from losvd.plotting.one_bin import plot_bin
from losvd.plotting.profiles import plot_profiles, plot_series
from losvd.results.fit import Fit
from losvd.results.onsky.cells import has_positions
from losvd.results.onsky.slit import slit_offsets


def default_figure(
    fit: Fit,
    what: int | str | Sequence[str] | None = None,
    figure: Figure | None = None,
    **style: Any,
) -> tuple[str, Figure]:
    """Return a name for the figure that `plot_fit` draws, and the figure."""
    what = style.pop("bin", style.pop("maps", what))
    if what is None and fit.fitted.sum() == 1:
        what = int(fit.fitted.argmax())
    if what is not None and not isinstance(what, str | Sequence):
        return f"bin{what}", plot_bin(fit, what, figure, **_accepted(plot_bin, style))
    plot: Callable[..., Figure]
    name, plot = "series", plot_series
    if slit_offsets(fit) is not None:
        name, plot = "profiles", plot_profiles
    elif has_positions(fit):
        name, plot = "maps", plot_maps
    if what:
        style["maps"] = what
    return name, plot(fit, figure=figure, **_accepted(plot, style))


def _accepted(plot: Callable[..., Figure], style: dict[str, Any]) -> dict[str, Any]:
    refuse_options(style.keys() - inspect.signature(plot).parameters.keys())
    return style


def refuse_options(names: Collection[str]) -> None:
    """Refuse any of these options of `losvd plot`, which the chosen figure does not take."""
    if names:
        raise LosvdError(f"--{min(names).replace('_', '-')} does not apply to this figure")


def plot_fit(
    fit: Fit,
    what: int | str | Sequence[str] | None = None,
    figure: Figure | None = None,
    **style: Any,
) -> Figure:
    """Draw a lone bin, a field's maps, a slit's profiles or a series of unrelated spectra.

    Args:
        fit: the result.
        what: a bin's number, or names of columns.
        figure: the figure to draw on; by default a new one.
        style: the keywords of `plot_bin` or of `plot_maps`.
    """
    return default_figure(fit, what, figure, **style)[1]
