"""The whole job: a list of targets in, a catalogue and an index page out."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import psutil
from astropy.table import Table
from filelock import FileLock, Timeout

from losvd import LosvdError, Registry, Settings, describe
from losvd.tasks import Isolated, Workers, progress_bar

from .catalogue import Catalogue
from .components import TARGET_LIST, Target
from .galaxy import work_on
from .index import write_index
from .job import Job, Outcome
from .lists.table import targets_in
from .planning import as_typed, plan_jobs
from .steps import STANDARD, Steps

log = logging.getLogger(__name__)

MAX_TARGETS = 200_000
_USABLE_MEMORY = 0.8  # of the machine's
_MOST_MISSING_LISTED = 20
# The catalogue is rewritten as it grows, but seldom enough to take only this fraction of the time.
_WRITING_SHARE = 0.01


def survey(
    targets: str | PathLike[str] | Table,
    output: str | PathLike[str],
    *,
    inputs: str | PathLike[str] | None = None,
    also: str | Sequence[str] = (),
    joint: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float = 120.0,
    memory_limit: float | None = None,
    **defaults: Any,
) -> Catalogue:
    """Fit and measure each target, and write `catalogue.ecsv` and `index.html` in a folder.

    A second call does only the targets that are missing, have failed or have changed.

    Args:
        targets: a table or its file, with the column `input`, or MaNGA's DRPall.
        output: the folder.
        inputs: the folder of the targets' files; by default that of the table.
        also: further analyses to run on each fit, by their commands, such as "rotcurve".
        joint: whether cubes get a joint fit, which corrects their values for seeing.
        jobs: how many targets to work on at once; by default one on each core.
        scheduler: the address of a dask cluster, whose workers must see both folders.
        time_limit: the minutes after which a target is stopped.
        memory_limit: the GB at which it is stopped; by default an equal share of the machine's.
        defaults: any option of the commands, for the targets whose own cell is blank.
    """
    running = Settings.parse({"jobs": jobs, "scheduler": scheduler})
    if not (time_limit > 0 and (memory_limit is None or memory_limit > 0)):
        raise LosvdError("the limits on time and memory must be above 0")
    further = list(dict.fromkeys(also.replace(",", " ").split() if isinstance(also, str) else also))
    steps = Steps([name for name in further if name not in STANDARD])
    source = "" if isinstance(targets, Table) else str(targets)
    folder, output = Path(inputs or Path(source).parent).resolve(), Path(output).resolve()
    if not folder.is_dir():
        raise LosvdError(f"{inputs or source} does not exist; check the path")
    typed = {name: as_typed(name, value) for name, value in defaults.items() if value is not None}
    listed = _read(targets, folder, steps.keywords("run", typed).get("plugins", ()))
    planned = plan_jobs(listed, folder, output, steps, typed, joint)

    share = _USABLE_MEMORY * psutil.virtual_memory().total / min(Workers(jobs).jobs, len(planned))
    # On a cluster, the workers' memory is not known here.
    memory = 1e9 * memory_limit if memory_limit else float("inf") if scheduler else share
    output.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(output / ".lock", blocking=False):
            isolated = Isolated(work_on, 60 * time_limit, memory)
            return _work_through(
                planned, _CatalogueWriter(planned, output, source), isolated, running
            )
    except Timeout as error:
        raise LosvdError(f"another survey is writing {output}; wait, or choose another") from error


def _read(
    targets: str | PathLike[str] | Table, folder: Path, plugins: Sequence[str]
) -> list[Target]:
    if isinstance(targets, Table):
        listed = targets_in(targets)
    else:
        registry = Registry(plugins)
        reader = registry.reader_for(TARGET_LIST, Path(targets), None)
        listed = registry.call(TARGET_LIST, reader.read, list, Path(targets), folder)
    if not 0 < len(listed) <= MAX_TARGETS:
        raise LosvdError(f"the list has {len(listed)} targets; give 1 to {MAX_TARGETS:,}")
    return listed


class _CatalogueWriter:
    """Holds the outcomes so far, and keeps the catalogue and the index page up to date."""

    def __init__(self, jobs: Sequence[Job], output: Path, source: str) -> None:
        self.outcomes = [Outcome.recorded(job) for job in jobs]
        self._jobs, self._output, self._source, self._next_time = jobs, output, source, 0.0

    def add(self, number: int, outcome: Outcome) -> None:
        self.outcomes[number] = outcome
        if time.monotonic() >= self._next_time:
            self.write()

    def write(self) -> Catalogue:
        """Write the finished targets' rows, in the order of the list."""
        start = time.monotonic()
        done = [(job, one) for job, one in zip(self._jobs, self.outcomes, strict=True) if one]
        catalogue = Catalogue.of_targets(done, self._source)
        catalogue.write_table(self._output / "catalogue.ecsv")
        write_index(catalogue, done, len(self._jobs) - len(done), self._output / "index.html")
        self._next_time = start + (time.monotonic() - start) / _WRITING_SHARE
        return catalogue


def _work_through(
    jobs: Sequence[Job], writer: _CatalogueWriter, isolated: Isolated, running: Settings
) -> Catalogue:
    remaining = list(_without_missing(jobs, writer))
    log.info("%d of %d targets are to be done.", len(remaining), len(jobs))
    # Writing now reveals a file that must not be overwritten, before any time is spent.
    if remaining:
        writer.write()
    cores = Workers(running.jobs).jobs
    try:
        with (
            progress_bar("Targets", len(jobs), len(jobs) - len(remaining)) as advance,
            Workers(cores, running.scheduler, threads=0 if running.scheduler else cores) as workers,
            isolated,
            closing(workers.as_completed(partial(_attempt, isolated), remaining)) as completed,
        ):
            for number, outcome in completed:
                if outcome.failure:
                    log.warning("Failed: %s: %s", jobs[number].name, outcome.failure)
                writer.add(number, outcome)
                advance()
    finally:
        catalogue = writer.write()
    return catalogue


def _without_missing(jobs: Sequence[Job], writer: _CatalogueWriter) -> Iterator[tuple[int, Job]]:
    """Yield the numbered jobs that are not done, and fail at once those that have no input."""
    missing = 0
    for number, job in enumerate(jobs):
        if writer.outcomes[number] is not None:
            continue
        if job.listed and job.input.is_file():
            yield number, job
            continue
        failure = f"{job.input} is not a file." if job.listed else "Its row names no input."
        writer.outcomes[number] = Outcome(failure=failure, doubts=list(job.warnings))
        if (missing := missing + 1) <= _MOST_MISSING_LISTED:
            log.warning("Failed: %s: %s", job.name, failure)
    if missing > _MOST_MISSING_LISTED:
        log.warning("%d more targets have no input either.", missing - _MOST_MISSING_LISTED)


def _attempt(isolated: Isolated, job: Job) -> Outcome:
    try:
        return isolated(job)
    except LosvdError as error:
        return Outcome(failure=f"{describe(error).rstrip('.')}.", doubts=list(job.warnings))
