"""The rotation-curve command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from losvd import Analysis, Kind
from losvd.options import FILE, OUTPUT, GroupedCommand, component_options, plugin_files

from .components import DISK_MODEL, FIELD_READER

if TYPE_CHECKING:
    from losvd import Result


def _radii(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of numbers, such as 2,4,6.5") from None


def _words(context: click.Context, parameter: click.Parameter, text: str) -> list[str]:
    return text.replace(",", " ").split()


_SECTIONS = {
    "The input": "reader convention redshift component keep_flags",
    "The model": "model compare centre near_side radii cells",
    "Sampling and plugins": "sampler seed jobs options plugins",
}


@click.command(cls=GroupedCommand, sections=_SECTIONS)
@click.argument("source", metavar="INPUT", type=FILE)
@click.option("-o", "--output", type=OUTPUT, help="Results file.  [default: INPUT-curve.h5]")
@click.option(
    "--model", metavar="NAME", help="The disk model; see `losvd plugins`.  [default: auto]"
)
@click.option("--compare", metavar="MODEL", help="Fit this model too, and cross-validate the two.")
@click.option(
    "--pa",
    type=(float, float),
    metavar="DEG SD",
    help="A prior on the position angle of the major axis.",
)
@click.option(
    "--inclination",
    type=(float, float),
    metavar="DEG SD",
    help="A prior on the inclination; 0 is face-on.",
)
@click.option(
    "--centre",
    type=(float, float, float),
    metavar="X Y SD",
    help="A prior on the centre, in arcsec.",
)
@click.option(
    "--near-side",
    type=float,
    metavar="DEG",
    help="A sky direction on the near side; with it, positive v_exp is outflow.",
)
@click.option(
    "--psf",
    metavar="FWHM|FWHM:SHARE,...|FILE",
    help="The seeing in arcsec, or its image; 0 for none.  [default: the file's, else fitted]",
)
@click.option(
    "--radii",
    callback=_radii,
    metavar="R,R,...",
    help="The radii at which to give the curve, in arcsec.",
)
@click.option(
    "--distance",
    type=float,
    metavar="MPC",
    help="The galaxy's distance, to give the radii in kpc too.",
)
@click.option(
    "--cells", type=int, metavar="N", help="Average a larger map in N cells.  [default: 300]"
)
@click.option(
    "--convention",
    type=click.Choice(["cz", "radio", "rest"]),
    help="The input's velocity convention.  [default: the file's, else cz]",
)
@click.option(
    "--redshift", type=float, help="The redshift, if it was subtracted from cz velocities."
)
@click.option(
    "--tracer",
    type=click.Choice(["stars", "gas"]),
    help="Whose velocities these are; for a fit, which to use.",
)
@click.option("--component", type=int, metavar="N", help="Which disk of a decomposition to fit.")
@click.option("--reader", metavar="NAME", help="The file's format.  [default: detected]")
@click.option(
    "--keep-flags",
    default="",
    callback=_words,
    metavar="FLAG,...",
    help="Flags that do not exclude a bin of a results file.",
)
@click.option(
    "--sampler",
    type=click.Choice(["auto", "native", "stan"]),
    default="auto",
    help="Stan is the slow reference.  [default: auto]",
)
@click.option("--seed", type=int, help="Makes the run repeatable.")
@click.option("-j", "--jobs", type=int, help="Cores to use.  [default: all]")
@component_options
@plugin_files
def rotcurve(
    source: Path, output: str | None, model: str | None, compare: str | None, **settings: Any
) -> None:
    """Fit a rotation curve to a velocity map, a table or a results file.

    A figure is saved beside the results.
    """
    from losvd import Registry
    from losvd.plotting import save_figure

    from . import run
    from .figure import plot_rotation_curve

    if compare:
        # A mistyped name should not wait for the first fit.
        Registry(settings["plugins"], settings["options"]).create(DISK_MODEL, compare)
    path = run.curve_path(source, output)
    curve = run.rotcurve(source, model=model, output=path, **settings)
    beside = path.with_name(f"{path.name.removesuffix('.h5')}.png")
    figure = plot_rotation_curve(curve)
    picture = save_figure(figure, beside, "rotation curve", is_side_product=True, dpi=110)
    click.echo(curve.summary())
    if compare:
        click.echo(curve.compare(run.rotcurve(source, model=compare, **settings)))
    click.echo(f"Wrote {path} and {picture}")


class Rotation(Analysis):
    """Rotation curves from velocity fields."""

    name = "rotcurve"
    namespace = __package__
    result_kind = "rotation_curve"

    def command(self) -> click.Command:
        return rotcurve

    def result_type(self) -> "type[Result]":
        from .curve import RotationCurve

        return RotationCurve

    @classmethod
    def kinds(cls) -> list[Kind[Any]]:
        return [FIELD_READER, DISK_MODEL]
