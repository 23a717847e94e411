"""Draws the figure that `losvd plot` asks of a result of any kind."""

from matplotlib.figure import Figure

from losvd.base.errors import LosvdError
from losvd.plotting.chains import plot_chains
from losvd.plotting.default_figure import default_figure, refuse_options
from losvd.plotting.maps import plot_binning
from losvd.plotting.slit import plot_slit
from losvd.results.result import FigureRequest, Result


def requested_figure(result: Result, request: FigureRequest) -> tuple[str, Figure]:
    """Return a name for the figure, and the figure: the result's own, or else that of its bins."""
    if (own := result.figure(request)) is not None:
        refuse_options(request.style)
        return own
    fit, kind, number = result.as_fit(), request.kind, request.number
    if fit is None:
        if kind != "chains" or number is not None:
            takes = "no such option" if result.labelled_draws() is None else "only --chains"
            raise LosvdError(f"this file holds a {result.label}, which takes {takes}")
        refuse_options(request.style)
        return kind, plot_chains(result)
    if kind not in ("slit", "binning", "chains"):
        return default_figure(fit, request.maps if number is None else number, **request.style)
    refuse_options(request.style)
    if kind == "slit":
        return kind, plot_slit(fit, request.pa, request.centre)
    if kind == "binning":
        return kind, plot_binning(fit)
    if fit is not result:
        return kind, plot_chains(result)
    if number is None and fit.fitted.sum() > 1:
        raise LosvdError("each bin has chains of its own; choose one with --bin N")
    number = int(fit.fitted.argmax()) if number is None else number
    return f"chains{number}", plot_chains(fit, number)
