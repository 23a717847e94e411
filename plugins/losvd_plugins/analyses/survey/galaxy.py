"""All the work on one target. It runs on a worker, which reads the input and writes the results."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import click
import numpy as np

import losvd
from losvd import SPEED_OF_LIGHT, Fit, LosvdError, Result, describe
from losvd.results import has_positions, slit_offsets

from .job import Job, Outcome
from .steps import Steps
from .thumbnails import save_thumbnails

_OF_A_SPECTRUM = ("snr", "v", "sigma", "h3", "h4", "v_gauss", "sigma_gauss")


@cache
def _steps(further: tuple[str, ...]) -> Steps:
    return Steps(further)


def work_on(job: Job) -> Outcome:
    """Fit and measure the target, and record the outcome in its folder."""
    steps = _steps(job.further)
    keywords = {name: steps.keywords(name, job.options) for name in ("run", "joint", "measure")}
    job.folder.mkdir(parents=True, exist_ok=True)
    outcome = Outcome(job.fingerprint, doubts=list(job.warnings))
    with _logging_to(job.folder / "log.txt"):
        fit = losvd.fit(job.input, job.folder / "fit.h5", jobs=1, **keywords["run"])
        outcome.doubts += fit.provenance["data_warnings"]
        results: dict[str, Result] = {"fit": fit}
        if is_spectrum := len(fit.data.spectrum_bin) == 1:
            _describe_spectrum(fit, outcome)
        elif not has_positions(fit) or slit_offsets(fit) is not None:
            outcome.doubts.append("These spectra do not form a 2-D field, so only `run` was done.")
        else:
            results |= _describe_field(job, fit, keywords, outcome)
        for name in job.further:
            # An analysis of fields is expected to refuse a single spectrum.
            with _optional(name, outcome, is_doubt=not is_spectrum):
                results[name] = _run_command(steps, name, job)
                outcome.add(_headline_numbers(results[name]), prefix=f"{name}_")
        for name, result in results.items():
            with _optional(f"the report of {name}", outcome):
                losvd.write_report(result, job.folder / f"{name}.html")
                outcome.reports.append(name)
    outcome.save(job.folder)
    return outcome


def _describe_spectrum(fit: Fit, outcome: Outcome) -> None:
    """Fill in a single spectrum's row. Its aperture is the slit or fibre of the observation."""
    (row,), numbers = fit.table, _headline_numbers(fit)
    renamed = {"std": "sigma_aperture", "mean": "v_sys"} | {name: name for name in _OF_A_SPECTRUM}
    for old, new in renamed.items():
        ends = [end for end in ("", "_err", "_syserr") if old + end in numbers]
        outcome.add({new + end: numbers[old + end] for end in ends})
    outcome.values["redshift"] = (1 + row["redshift"]) * np.exp(row["mean"] / SPEED_OF_LIGHT) - 1
    outcome.values["bins"] = 1
    if row["flags"] != losvd.NO_FLAGS:
        outcome.doubts.append(f"Flagged {row['flags']}: {row['note']}".rstrip(": "))


def _describe_field(
    job: Job, fit: Fit, keywords: Mapping[str, dict[str, Any]], outcome: Outcome
) -> dict[str, Result]:
    """Fill in a field's row, from the joint fit or else from the bins; return any joint fit."""
    best: Result = fit
    if job.joint:
        with _optional("the joint fit", outcome):
            best = losvd.joint(job.input, job.folder / "joint.h5", jobs=1, **keywords["joint"])
    with _optional("measure", outcome):
        measured = losvd.measure(best, job.folder / "measure.ecsv", gas=fit, **keywords["measure"])
        outcome.add(_headline_numbers(measured))
        outcome.values["free_of_seeing"] = measured.table.meta["free_of_seeing"]
        outcome.doubts += measured.doubts
        outcome.notes += [note for note in measured.notes if note not in measured.doubts]
    with _optional("the small maps", outcome):
        outcome.maps = save_thumbnails(best, fit, job.folder)
    return {} if best is fit else {"joint": best}


def _run_command(steps: Steps, name: str, job: Job) -> Result:
    """Run an analysis as `losvd NAME fit.h5 -o NAME.h5`, and return its result."""
    command, output = steps.commands[name], job.folder / f"{name}.h5"
    words = [str(job.folder / "fit.h5"), "-o", str(output), *steps.words(name, job.options)]
    if any(option.name == "jobs" for option in command.params):
        words += ["--jobs", "1"]
    try:
        command.main(words, standalone_mode=False)
    except click.ClickException as error:
        raise LosvdError(error.format_message()) from error
    return losvd.load(output, lazy=True)


def _headline_numbers(result: Result) -> dict[str, tuple[float, str, str]]:
    """Return the numbers that describe a whole result, each with its unit and its meaning.

    They are its one row, if it has only one, and otherwise the numbers in its table's metadata.
    """
    table = result.table
    if len(table) == 1:
        columns = [one for one in result.schema.table_columns if one.dtype in ("float", "int")]
        return {one.name: (table[one.name][0].item(), one.unit, one.meaning) for one in columns}
    units = table.meta.get("units", {})
    return {
        name: (value, units.get(name.removesuffix("_err"), ""), f"{name} of the {result.label}")
        for name, value in table.meta.items()
        if isinstance(value, float)
    }


@contextmanager
def _optional(step: str, outcome: Outcome, is_doubt: bool = True) -> Iterator[None]:
    """Let a step fail without losing what the others have found."""
    try:
        yield
    except Exception as error:
        is_expected = isinstance(error, LosvdError)
        logging.getLogger(__name__).warning("%s failed: %s", step, error, exc_info=not is_expected)
        messages = outcome.doubts if is_doubt else outcome.notes
        messages.append(f"{step[0].upper()}{step[1:]} failed: {describe(error)}.")
        # A LosvdError will recur until the options change; any other error is worth a second try.
        outcome.is_final &= is_expected


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    """Keep the target's messages and warnings in a file of its own."""
    handler, root = logging.FileHandler(path, "a", "utf-8"), logging.getLogger()
    logging.captureWarnings(True)
    for package in ("losvd", "losvd_plugins"):
        logging.getLogger(package).setLevel(logging.INFO)
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
        handler.close()
