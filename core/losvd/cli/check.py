"""`losvd check`."""

from pathlib import Path
from typing import Any

import click

from losvd.base.errors import LosvdError
from losvd.options import FILE, OUTPUT


def _is_own_table(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\nbin variant v sigma " in file.read(2**14)


@click.command()
@click.argument("results", type=FILE)
@click.option("--bins", metavar="0,3,5-9", help="Bins to refit [ten, evenly spread].")
@click.option("--prior", metavar="NAME", help="The other prior to try [as the fit's suggests].")
@click.option("--templates", metavar="NAME|PATH", help="The fit's library, if it has moved.")
@click.option("--jobs", type=click.IntRange(1), help="Worker processes [all cores].")
@click.option("-o", "--output", type=OUTPUT, help="Also write the table, as ECSV.")
def check(results: Path, output: str | None, **options: Any) -> None:
    """Refit some bins with other settings, and report how far the results shift."""
    from losvd.pipeline import checking
    from losvd.results.fit import Fit
    from losvd.results.safe_writing import OutputKind, check_output, output_path, writing

    fit = Fit.load(results, lazy=True)
    kind = OutputKind("table of `losvd check`", _is_own_table)
    path = None if output is None else output_path(output, f"{results.stem}-check.ecsv")
    if path is not None:
        check_output(path, kind, fit.source)
    table = checking.check(fit, **options)
    for name in checking.QUANTITIES:
        table[name].format = "+z.1f"
    if path is not None:
        with writing(path, kind, fit.source) as draft:
            table.write(draft, format="ascii.ecsv")
    click.echo("Shifts, in units of the error:")
    shifts = table[[name for name in table.colnames if name != "untested"]]
    click.echo("\n".join(shifts.pformat(max_lines=-1, max_width=-1)))
    if any(
        abs(row[name]) > checking.NOTABLE_SHIFT and name not in row["moved"]
        for row in table
        for name in ("h4", "wings")
    ):
        click.echo(
            "One of the priors keeps the LOSVD positive everywhere, which raises the wings and h4; "
            "that shift is not counted."
        )

    moved = table[table["moved"] != ""]
    checked = len(set(table["bin"]))
    for number in sorted(set(moved["bin"])):
        causes = [f"{row['moved']} with {row['variant']}" for row in moved[moved["bin"] == number]]
        click.echo(f"Bin {number} is not robust: {'; '.join(causes)}.")
    if len(moved):
        click.echo(
            f"{len(set(moved['bin']))} of {checked} bins moved by more than "
            f"{checking.NOTABLE_SHIFT:g} times their error. Their errors understate the "
            "uncertainty; suspect the templates, the resolution or unmasked emission."
        )
    untested = table[table["untested"] != ""]
    for variant, reason in dict.fromkeys(untested.iterrows("variant", "untested")):
        alike = (untested["variant"] == variant) & (untested["untested"] == reason)
        numbers = ", ".join(map(str, untested["bin"][alike]))
        click.echo(f"Not tested: {variant}, for bin {numbers}: {reason}")
    if len(untested) == len(table):
        raise LosvdError("no refit succeeded, so nothing was tested; see above")
    if len(untested):
        rest = "" if len(moved) else "; the others show no notable shift"
        click.echo(f"The check is incomplete: {len(untested)} of {len(table)} refits failed{rest}.")
    elif not len(moved):
        click.echo(
            f"None of the {checked} bins moved by more than {checking.NOTABLE_SHIFT:g} times "
            "their error."
        )
