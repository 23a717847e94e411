"""The command line: a thin layer over the Python API.

Commands import what they need when they run, so that `--help` answers at once.
"""

import atexit
import gc
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from losvd.base.errors import LosvdError, describe
from losvd.cli import check, export, housekeeping, plot, run, show

__all__ = ["main"]

_COMMAND_GROUP = "losvd.commands"


def _commands_of_plugins() -> dict[str, Callable[[], click.Command]]:
    """Return a factory for each command that an analysis or an entry point adds, by name."""
    from losvd.api.kinds import ANALYSIS
    from losvd.api.registry import Registry

    registry = Registry()
    makers = {
        point.name: point.load for point in registry.entry_points.select(group=_COMMAND_GROUP)
    }
    return makers | {
        name: partial(_command_of, entry.component)
        for name, entry in registry.entries(ANALYSIS).items()
    }


def _command_of(analysis: Any) -> click.Command:
    return analysis().command()


class _Commands(click.Group):
    """Adds the plugins' commands, and reports the user's errors without a traceback."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        # Skip the garbage collection at exit, which would take a quarter of a short run.
        atexit.register(gc.freeze)
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *self._makers(ctx)})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands or cmd_name not in self._makers(ctx):
            return self.commands.get(cmd_name)
        try:
            return self._makers(ctx)[cmd_name]()
        except Exception as error:
            click.echo(f"Not loaded: command {cmd_name}: {describe(error)}", err=True)
            return None

    def _makers(self, ctx: click.Context) -> dict[str, Callable[[], click.Command]]:
        if _COMMAND_GROUP not in ctx.meta:
            ctx.meta[_COMMAND_GROUP] = _commands_of_plugins()
        return ctx.meta[_COMMAND_GROUP]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (LosvdError, OSError) as error:
            if ctx.params["debug"]:
                raise
            raise click.ClickException(describe(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="losvd")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
def main(debug: bool) -> None:
    """Bayesian line-of-sight velocity distributions of galaxies, and analyses of them."""
    from losvd.cli.messages import show_messages

    show_messages()


main.add_command(run.run)
main.add_command(show.show)
main.add_command(plot.plot)
main.add_command(export.report)
main.add_command(export.export)
main.add_command(check.check)
main.add_command(housekeeping.plugins)
main.add_command(housekeeping.install_stan)
