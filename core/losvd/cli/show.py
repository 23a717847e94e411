"""`losvd show`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from losvd.cli.options import FILE


@click.command()
@click.argument("results", type=FILE)
@click.option("--settings", is_flag=True, help="Print the run's settings, versions and credits.")
@click.option("--schema", is_flag=True, help="Print what each column, flag and array means.")
def show(results: Path, settings: bool, schema: bool) -> None:
    """Print the table in a results file."""
    from losvd.results.decomposition import Decomposition
    from losvd.results.fit import Fit
    from losvd.results.loading import load
    from losvd.results.printing import format_results, schema_tables

    result = load(results, lazy=True)
    if schema:
        click.echo("\n\n".join(schema_tables(result.schema).values()))
    elif settings:
        run = result.bins if isinstance(result, Decomposition) else result
        if isinstance(run, Fit):
            record = {"settings": asdict(run.settings), **run.provenance}
        else:
            record = run.info
        click.echo(json.dumps(record, indent=2))
    elif isinstance(result, Fit):
        click.echo(format_results(result, most_rows=None))
    elif isinstance(result, Decomposition):
        click.echo(f"{result.rows(None)}\n{result.summary()}")
    else:
        click.echo(result.summary())
