"""`losvd measure`."""

from pathlib import Path
from typing import Any

import click

from losvd.cli.options import FILE, OUTPUT


@click.command()
@click.argument("results", type=FILE)
@click.option("-o", "--output", type=OUTPUT, help="One row, as ECSV.  [default: after RESULTS]")
@click.option(
    "--radius", type=float, metavar="ARCSEC", help="Semi-major axis.  [default: the half-light one]"
)
@click.option("--ellipticity", type=float, metavar="E", help="1 - b/a.  [default: the light's]")
@click.option("--pa", type=float, metavar="DEG", help="Of the aperture.  [default: the light's]")
@click.option("--centre", type=(float, float), metavar="X Y", help="[default: the light's peak]")
@click.option(
    "--moments",
    type=click.Choice(["true", "gauss-hermite"]),
    default="true",
    show_default=True,
    help="Sum mean and std, or v and sigma.",
)
@click.option(
    "--drop-flags",
    metavar="FLAG,...|none",
    help="Leave out bins with these.  [default: poor fits, stars and wrong redshifts]",
)
@click.option("--profiles", type=OUTPUT, help="Also write the radial profiles, as ECSV.")
@click.option("--plot", type=OUTPUT, help="Also draw them and the aperture: .png, .pdf or .svg.")
def measure(
    results: Path, output: str | None, profiles: str | None, plot: str | None, **settings: Any
) -> None:
    """Measure lambda_R, V/sigma, the aperture dispersion, the kinematic axis and v_sys."""
    from losvd.integrated import run
    from losvd.results.safe_writing import output_path

    fit, parts = run.fit_and_parts(results)
    result = run.measure(parts or fit, **settings)
    click.echo(result.summary())
    click.echo(f"Wrote {result.save(output_path(output, f'{results.stem}-measure.ecsv'))}")
    if profiles:
        path = output_path(profiles, f"{results.stem}-profiles.ecsv")
        click.echo(f"Wrote {result.save_profiles(path)}")
    if plot:
        from losvd.integrated.figure import plot_global_kinematics
        from losvd.plotting.saving import save_figure

        path = output_path(plot, f"{results.stem}-profiles.png")
        save_figure(
            plot_global_kinematics(result, fit), path, "profiles", source=fit.source, dpi=200
        )
        click.echo(f"Wrote {path}")
