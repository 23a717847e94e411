"""Runs a task over many bins: in this process, on local workers, or on a dask cluster."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from itertools import islice
from typing import Any, Protocol

import cloudpickle

from losvd.base.errors import LosvdError, describe
from losvd.data.settings import Settings
from losvd.pipeline.checkpoint import Checkpoint
from losvd.pipeline.fitter import BinResult

log = logging.getLogger(__name__)

_MOST_QUEUED = 512
# Each batch carries the templates, which take a twentieth as long to send as a bin does to fit.
_LARGEST_BATCH, _FEWEST_BATCHES = 8, 128
# Below this many native fits, starting workers takes longer than they save.
_FEWEST_FOR_WORKERS, _FEWEST_FOR_KEPT = 16, 4
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_kept_workers: ContextVar[Callable[[int], Executor] | None] = ContextVar("workers", default=None)


class Worker(Protocol):
    """Turns one bin's task, which has a `number`, into its result; a `Fitter` is one."""

    @property
    def settings(self) -> Settings: ...

    def __call__(self, task: Any, /) -> BinResult: ...


def work_through(
    worker: Worker,
    tasks: Sequence[Any],
    checkpoint: Checkpoint,
    label: str,
    check: Callable[[BinResult], None] = lambda result: None,
) -> None:
    """Do the tasks that the checkpoint lacks, showing progress; `check` and keep each result."""
    finished = checkpoint.finished()
    remaining = [task for task in tasks if task.number not in finished]
    if done := len(tasks) - len(remaining):
        log.info("Resuming: %d of %d bins were already done.", done, len(tasks))
    with (
        progress_bar(label, len(tasks), done) as advance,
        closing(fit_bins(worker, remaining)) as results,
    ):
        for number, result in results:
            check(result)
            checkpoint.save(number, result)
            advance()


@contextmanager
def progress_bar(label: str, total: int, done: int = 0) -> Iterator[Callable[[], None]]:
    """Yield a function that counts one more step of `total`, on a terminal or in a notebook."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        yield partial(progress.advance, progress.add_task(label, total=total, completed=done))


def fit_bins(fitter: Worker, bins: Sequence[Any]) -> Generator[tuple[int, BinResult], None, None]:
    """Yield each bin's number and result, in the order in which they finish."""
    import loky

    settings = fitter.settings
    if settings.scheduler is not None:
        with _cluster(settings.scheduler) as executor:
            yield from _spread(executor, fitter, bins)
        return
    native, kept = settings.sampler == "native", _kept_workers.get()
    few = native and len(bins) < (_FEWEST_FOR_WORKERS if kept is None else _FEWEST_FOR_KEPT)
    jobs = min(settings.jobs or (1 if few else loky.cpu_count()), len(bins))
    # One native fit here first, so that the workers find its kernels already compiled.
    here = len(bins) if jobs <= 1 else int(native)
    for data in bins[:here]:
        yield data.number, fitter(data)
    if bins[here:]:
        with _local_workers(jobs) if kept is None else nullcontext(kept(jobs)) as executor:
            yield from _spread(executor, fitter, bins[here:])


@contextmanager
def keeping_workers() -> Iterator[None]:
    """Let the several runs within share their local workers, which are slow to start."""
    with ExitStack() as stack:
        started = cache(lambda jobs: stack.enter_context(_local_workers(jobs)))
        stack.callback(_kept_workers.reset, _kept_workers.set(started))
        yield


def _fit_batch(packed_fitter: bytes, bins: Sequence[Any]) -> list[tuple[int, BinResult]]:
    fitter = cloudpickle.loads(packed_fitter)
    return [(data.number, fitter(data)) for data in bins]


def _spread(
    executor: Executor, fitter: Worker, bins: Sequence[Any]
) -> Iterator[tuple[int, BinResult]]:
    # Packed here, since only cloudpickle carries the classes of a single-file plugin whole.
    packed = cloudpickle.dumps(fitter)
    size = min(len(bins) // _FEWEST_BATCHES + 1, _LARGEST_BATCH)
    waiting = (bins[first : first + size] for first in range(0, len(bins), size))
    running: set[Future[list[tuple[int, BinResult]]]] = set()
    while True:
        for batch in islice(waiting, _MOST_QUEUED // size - len(running)):
            running.add(executor.submit(_fit_batch, packed, batch))
        if not running:
            return
        done, running = wait(running, return_when=FIRST_COMPLETED)
        for future in done:
            # A bin's own failure is a result, so an exception here is the workers' trouble.
            if (
                error := CancelledError("connection lost")
                if future.cancelled()
                else future.exception()
            ):
                raise LosvdError(
                    f"the workers failed ({describe(error)[:300]}); run the same command to "
                    "resume, with fewer --jobs if memory ran out"
                ) from error
            yield from future.result()


@contextmanager
def _local_workers(jobs: int) -> Iterator[Executor]:
    import loky

    # The time-out lets workers leave by themselves if this process is killed.
    pool = loky.ProcessPoolExecutor(jobs, timeout=20, env=dict.fromkeys(_THREAD_VARIABLES, "1"))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise LosvdError("--scheduler needs dask; install losvd with its [dask] extra") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LosvdError(
            f"no dask scheduler answers at {address}; check the address ({describe(error)})"
        ) from error
    with client:
        yield client.get_executor(pure=False)
