"""`losvd plot`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from losvd.base.errors import LosvdError
from losvd.cli.options import FILE, OUTPUT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from losvd.results.decomposition import Decomposition
    from losvd.results.fit import Fit


@click.command()
@click.argument("results", type=FILE)
@click.option("-o", "--output", type=OUTPUT, help="A .png, .pdf or .svg.  [default: after RESULTS]")
@click.option("--bin", "number", type=int, metavar="N", help="This bin's fit and LOSVD.")
@click.option("--maps", metavar="v,sigma,...", help="Columns, flags, or sets: see below.")
@click.option("--panels", metavar="spectrum,losvd,...", help="Of a --bin: see below.")
@click.option(
    "--columns", type=click.IntRange(1), metavar="N", help="Maps to a row.  [default: 3 or 4]"
)
@click.option(
    "--limits", type=(str, float, float), multiple=True, metavar="NAME LO HI", help="Of a map."
)
@click.option("--v-sys", type=float, metavar="KMS", help="Of the maps.  [default: measured]")
@click.option("--distance", type=float, metavar="MPC", help="For a scale bar in kpc.")
@click.option("--isophotes/--no-isophotes", default=None, help="On the maps.  [default: on]")
@click.option("--gas-bins/--no-gas-bins", default=None, help="Gas on its own bins.  [default: on]")
@click.option("--title/--no-title", default=None, help="Above maps or a bin.  [default: on]")
@click.option("--binning", is_flag=True, help="The bins, their numbers and their S/N.")
@click.option("--slit", is_flag=True, help="LOSVDs along a line, against position.")
@click.option("--pa", type=float, metavar="DEG", help="Of the slit.  [default: the major axis]")
@click.option("--centre", type=(float, float), metavar="X Y", help="Of the slit, in arcsec.")
@click.option("--chains", is_flag=True, help="Traces of a --bin or of a rotation curve.")
@click.option("--dpi", type=click.IntRange(30, 600), default=200, show_default=True)
def plot(
    results: Path,
    output: str | None,
    number: int | None,
    maps: str | None,
    binning: bool,
    slit: bool,
    pa: float | None,
    centre: tuple[float, float] | None,
    chains: bool,
    dpi: int,
    **style: Any,
) -> None:
    """Draw a results file: a cube's maps, a spectrum's fit, or a rotation curve.

    The sets of --maps are kinematics, errors, stars, gas and quality. The --panels are spectrum,
    residuals, gas, losvd and numbers.
    """
    style = {name: value for name, value in style.items() if value not in (None, ())}
    if "limits" in style:
        style["limits"] = {name: (low, high) for name, low, high in style["limits"]}
    asked = {
        "chains": chains,
        "bin": number is not None and not chains,
        "maps": maps is not None,
        "binning": binning,
        "slit": slit or pa is not None or centre is not None,
    }
    kind, *others = [name for name, wanted in asked.items() if wanted] or [""]
    if others:
        raise LosvdError(f"--{kind} and --{others[0]} are different figures; ask for one at a time")
    from losvd import plotting
    from losvd.results.decomposition import Decomposition
    from losvd.results.fit import Fit
    from losvd.results.loading import load
    from losvd.results.safe_writing import output_path

    result = load(results, lazy=True)
    if isinstance(result, Decomposition) and kind in ("maps", "binning"):
        result = result.bins
    if style and (not isinstance(result, Fit) or kind in ("slit", "binning", "chains")):
        raise LosvdError(f"--{min(style).replace('_', '-')} does not apply to this figure")
    if isinstance(result, Decomposition):
        kind, figure = _components_figure(result, kind, number, pa, centre)
    elif not isinstance(result, Fit):
        from losvd.rotation.figure import plot_rotation_curve

        if kind not in ("", "chains") or number is not None:
            raise LosvdError(f"{results} holds a rotation curve, which takes only --chains")
        figure = plotting.plot_chains(result) if chains else plot_rotation_curve(result)
    elif kind == "slit":
        figure = plotting.plot_slit(result, pa, centre)
    elif kind == "binning":
        figure = plotting.plot_binning(result)
    else:
        kind, figure = _bins_figure(result, kind, number, maps, style)
    path = output_path(output, "-".join(filter(None, [results.stem, kind])) + ".png")
    subject = kind or "rotation curve"
    # Cropping draws a figure twice, and the maps fit their page already.
    crop = None if kind == "maps" else "tight"
    plotting.save_figure(figure, path, subject, source=result.source, dpi=dpi, bbox_inches=crop)
    click.echo(f"Wrote {path}")


def _bins_figure(
    fit: Fit, kind: str, number: int | None, maps: str | None, style: dict[str, Any]
) -> tuple[str, Figure]:
    """Return a name for the figure of one bin or of them all, and the figure."""
    from losvd import plotting
    from losvd.plotting.default_figure import default_figure

    if number is None and maps is None and fit.fitted.sum() == 1:
        number = int(fit.fitted.argmax())
    if kind == "chains":
        if number is None:
            raise LosvdError("each bin has chains of its own; choose one with --bin N")
        return f"chains{number}", plotting.plot_chains(fit, number)
    return default_figure(fit, maps if number is None else number, **style)


def _components_figure(
    parts: Decomposition,
    kind: str,
    number: int | None,
    pa: float | None,
    centre: tuple[float, float] | None,
) -> tuple[str, Figure]:
    """Return a name for a figure of both components, and the figure."""
    from losvd.plotting import components

    if kind == "chains":
        raise LosvdError("a decomposition has no chains; plot those of its fit")
    if number is not None:
        return f"bin{number}", components.plot_component_bin(parts, number)
    if kind == "slit":
        return kind, components.plot_component_profiles(parts, pa, centre)
    return "components", components.plot_components(parts)
