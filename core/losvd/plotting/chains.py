"""Traces and rank plots of the chains, with their convergence diagnostics."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from losvd.base.arrays import Floats
from losvd.base.diagnostics import convergence, tail_ess
from losvd.base.errors import LosvdError
from losvd.plotting.style import frame, set_heading
from losvd.results.bin_view import check_fitted
from losvd.results.fit import Fit
from losvd.results.result import Result

_OF_A_BIN = ("v", "sigma", "h3", "h4", "mean", "std", "noise_scale")
_RANK_BINS = 20
_ROW, _ABOVE, _BELOW = 1.3, 0.6, 0.55  # inches


def plot_chains(
    result: Result, number: int = 0, figure: Figure | None = None, *, bin: int | None = None
) -> Figure:
    """Draw the chains of a bin that was fitted with `save_draws`, or of any other result."""
    from losvd.results.labelled_draws import bin_posterior

    if isinstance(result, Fit):
        number = number if bin is None else bin
        check_fitted(result, number)
        posterior = bin_posterior(result, number)[list(_OF_A_BIN)]
        heading = [result.name, f"bin {number}", f"flags: {result.table['flags'][number]}"]
    elif (draws := result.labelled_draws()) is not None:
        posterior = draws.drop_dims(draws.sizes.keys() - {"chain", "draw"})
        heading = [result.title]
    else:
        raise LosvdError(f"a {result.label} has no chains; plot those of its fit")
    names = [str(name) for name, series in posterior.items() if np.ptp(series.values) > 0]

    chains = np.dstack([posterior[name].values for name in names])
    (bulk, rhat), tail = convergence(chains), tail_ess(chains)
    if figure is None:
        figure = _sized_figure(len(names))
    panels = figure.subplots(len(names), 2, width_ratios=(2, 1), squeeze=False)
    for row, (trace, ranks) in enumerate(panels):
        draw_trace(chains[..., row], trace)
        draw_ranks(chains[..., row], ranks)
        trace.set_ylabel(names[row])
        verdict = f"R-hat = {rhat[row]:.3f}, bulk ESS = {bulk[row]:.0f}, tail ESS = {tail[row]:.0f}"
        trace.set_title(verdict, loc="left", fontsize="small", y=1)
        for axes, offset in ((trace, -0.1), (ranks, -0.12)):
            axes.minorticks_off()
            axes.yaxis.set_label_coords(offset, 0.5)
    for axes in panels[:-1].flat:
        axes.set_xlabel("")
        axes.tick_params(labelbottom=False)
    set_heading(figure, *heading)
    return figure


def _sized_figure(rows: int) -> Figure:
    """Return a figure with fixed margins. A layout engine would take seconds for so many axes."""
    height = _BELOW + _ROW * rows + _ABOVE
    figure = Figure(figsize=(10, height))
    figure.set_layout_engine("none")
    top, bottom = 1 - _ABOVE / height, _BELOW / height
    figure.subplots_adjust(left=0.09, right=0.98, top=top, bottom=bottom, wspace=0.15, hspace=0.3)
    return figure


def draw_trace(draws: Floats, axes: Axes) -> None:
    """Draw (chain, draw) values in the order in which they were sampled."""
    axes.plot(draws.T, lw=0.4, alpha=0.8)
    axes.set(xlim=(0, draws.shape[1] - 1), xlabel="Draw")
    frame(axes)


def draw_ranks(draws: Floats, axes: Axes) -> None:
    """Draw each chain's histogram of ranks among all (chain, draw) values; flat is good."""
    ordered = np.sort(draws, axis=None)
    # Tied draws, which resampling makes, share their mean rank.
    ranks = (ordered.searchsorted(draws) + ordered.searchsorted(draws, "right")) / (2 * draws.size)
    for chain in ranks:
        axes.stairs(*np.histogram(chain, _RANK_BINS, (0, 1), density=True), baseline=None)
    axes.axhline(1, color="k", lw=0.7, ls="--")
    axes.set(xlim=(0, 1), ylim=(0, None), xlabel="Rank among all draws", ylabel="Density")
    frame(axes)
