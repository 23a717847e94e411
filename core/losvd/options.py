"""Click types and options that commands share, those of plugins included."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

FILE = click.Path(path_type=Path)
# Left as text, since a `Path` would drop the slash that asks for a folder.
OUTPUT = click.Path()


def _nest(
    context: click.Context, parameter: click.Parameter, assignments: Sequence[str]
) -> dict[str, dict[str, str]]:
    options: dict[str, dict[str, str]] = {}
    for assignment in assignments:
        target, equals, value = assignment.partition("=")
        component, dot, option = target.rpartition(".")
        if not (equals and dot):
            raise click.BadParameter(f"{assignment!r} is not of the form NAME.OPTION=VALUE")
        options.setdefault(component, {})[option] = value
    return options


component_options = click.option(
    "-O",
    "--option",
    "options",
    multiple=True,
    callback=_nest,
    metavar="NAME.OPTION=VALUE",
    help="Set an option of a component; `losvd plugins` lists them.",
)
plugin_files = click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE.py", help="Load a single-file plugin."
)


def _number_or_path(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda command: reduce(lambda inner, option: option(inner), options[::-1], command)


input_options = _together(
    click.option(
        "--with", "arms", type=FILE, multiple=True, help="Another arm of the same observation."
    ),
    click.option("--reader", metavar="NAME", help="The file's format [detected]."),
    click.option("--redshift", type=float, help="The galaxy's redshift [the file's, or measured]."),
    click.option(
        "--fwhm",
        type=_number_or_path,
        metavar="ANGSTROM|FILE",
        help="The observed-frame resolution, or a table of it [the instrument's].",
    ),
    click.option(
        "--medium",
        type=click.Choice(["air", "vacuum"], False),
        help="Whether wavelengths are in air or vacuum.",
    ),
    click.option(
        "--window",
        type=(float, float),
        multiple=True,
        metavar="LO HI",
        help="The rest-frame range to fit, in angstroms. Repeat it to fit several ranges with one "
        "LOSVD [3900 6800].",
    ),
    click.option(
        "--mask", metavar="FILE|none", help="Ranges to leave out, in place of the default ones."
    ),
    click.option(
        "--quality",
        type=click.Choice(["zero-good", "zero-bad", "ignore"], False),
        help="How to read the file's own mask [as its format says].",
    ),
    click.option(
        "--noise",
        type=click.Choice(["trust", "rescale", "estimate"], False),
        help="Keep the file's errors, scale them to the scatter, or replace them [check them].",
    ),
    click.option(
        "--gas",
        type=click.Choice(["fit", "mask"], False),
        help="Whether to fit or to mask the emission lines [fit].",
    ),
    click.option("--lines", metavar="NAME|FILE", help="The list of emission lines to fit."),
    click.option("--clip/--no-clip", help="Discount cosmic rays and other outliers [clip]."),
)
template_options = _together(
    click.option(
        "--templates",
        metavar="NAME|PATH",
        help="The library of stellar templates [the embedded one].",
    ),
    click.option(
        "--reducer", metavar="NAME", help="How the library is reduced to a few components."
    ),
    click.option("--components", type=int, help="How many components of the library to keep [8]."),
    click.option(
        "--degree",
        type=int,
        help="The degree of the continuum's polynomial [grows with the window].",
    ),
    click.option(
        "--ripples/--no-ripples", help="Allow for a finer continuum [unless --degree is given]."
    ),
    click.option(
        "--systematics/--no-systematics", help="Allow for template mismatch in the errors [on]."
    ),
)


_SECTIONS = {
    "The input": "arms reader medium quality noise mask clip sky",
    "Bins": "binning min_snr bins",
    "The model": "gas lines reducer components continuum degree ripples systematics vmax velscale",
    "Sampling": "prior sampler seed chains iterations max_extension adapt_delta max_treedepth",
    "Running and plugins": "config only jobs scheduler save_draws measurements plugins options",
}


class GroupedCommand(click.Command):
    """Lists the everyday options first in `--help`, and the others by topic.

    `sections` gives the parameters' names under each title, in place of a fit's usual topics.
    """

    def __init__(self, *arguments: Any, sections: Mapping[str, str] = _SECTIONS, **rest: Any):
        super().__init__(*arguments, **rest)
        self._sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        topics = {name: title for title, names in self._sections.items() for name in names.split()}
        sections: dict[str, list[tuple[str, str]]] = {"Everyday options": []}
        sections |= {title: [] for title in self._sections}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                sections[topics.get(option.name or "", "Everyday options")].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
