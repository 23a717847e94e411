"""`losvd report`."""

from pathlib import Path

import click

from losvd.cli.options import FILE


@click.command()
@click.argument("results", type=FILE)
@click.option("-o", "--output", type=FILE, help="Default: named after RESULTS.")
def report(results: Path, output: Path | None) -> None:
    """Write one HTML page in which to click through the results."""
    from losvd.report.page import write_report

    click.echo(f"Wrote {write_report(results, output)}")
