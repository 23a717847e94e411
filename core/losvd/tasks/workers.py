"""Runs a function over many tasks: here, on threads, on local processes or on a dask cluster."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from itertools import islice
from typing import Any, Self, TypeVar

import cloudpickle
from threadpoolctl import ThreadpoolController, threadpool_limits

from losvd.base.errors import LosvdError, describe
from losvd.tasks.checkpoint import Checkpoint, TaskResult
from losvd.tasks.isolation import THREAD_VARIABLES

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

_MOST_QUEUED = 512
# Each batch carries the function's data, such as templates, which take time to send.
_LARGEST_BATCH, _FEWEST_BATCHES = 8, 128
# Below this many quick tasks, starting processes takes longer than they save.
_FEWEST_FOR_PROCESSES = 16


class Workers:
    """A pool to use in a `with` block. It starts when first needed, and serves every call.

    Args:
        jobs: the cores to use; by default all.
        scheduler: the address of a dask cluster, to use in place of this machine.
        threads: the most threads to use in place of processes. They suit kernels that release
            the GIL. If 0, the function and its tasks are pickled and sent to processes.

    Attributes:
        jobs: the cores that the work may use.
    """

    def __init__(
        self, jobs: int | None = None, scheduler: str | None = None, *, threads: int = 0
    ) -> None:
        import loky

        self.jobs, self._jobs_were_given = jobs or loky.cpu_count(), bool(jobs)
        self._scheduler, self._threads = scheduler, threads
        self._stack, self._closed = ExitStack(), False
        self._executor: Executor | None = None

    def __enter__(self) -> Self:
        if self._threads:
            # Further threads within each matrix product would mostly wait for each other.
            self._stack.enter_context(threadpool_limits(1))
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._stack.close()

    def check(self) -> None:
        """Call this within a long task on a thread, to end it once the work has been abandoned."""
        if self._closed:
            raise CancelledError

    def map(self, label: str, function: Callable[[T], R], tasks: Iterable[T]) -> list[R]:
        """Return the function's results in the tasks' order. A `label` names a progress bar."""
        numbered, results = list(enumerate(tasks)), {}
        with (
            progress_bar(label, len(numbered)) as advance,
            closing(self.as_completed(function, numbered)) as completed,
        ):
            for number, result in completed:
                results[number] = result
                advance()
        return [results[number] for number, _ in numbered]

    def work_through(
        self,
        label: str,
        function: Callable[[T], TaskResult],
        tasks: Mapping[int, T],
        checkpoint: Checkpoint,
        *,
        quick: bool = True,
        check: Callable[[TaskResult], None] = lambda result: None,
    ) -> None:
        """Do the numbered tasks that the checkpoint lacks, and keep each result in it.

        A task that raises an exception gets a result with the flag "failed" and a "note".

        Args:
            quick: whether a task takes under a second. A few such tasks are done in this process.
            check: sees each result before it is kept, and may raise to stop the work.
        """
        finished = checkpoint.finished()
        remaining = [(number, task) for number, task in tasks.items() if number not in finished]
        if done := len(tasks) - len(remaining):
            log.info("Resuming: %d of %d were already done.", done, len(tasks))
        with (
            progress_bar(label, len(tasks), done) as advance,
            closing(self.as_completed(partial(guarded, function), remaining, quick)) as completed,
        ):
            for number, result in completed:
                check(result)
                checkpoint.save(number, result)
                advance()

    def as_completed(
        self, function: Callable[[T], R], tasks: Sequence[tuple[int, T]], quick: bool = False
    ) -> Generator[tuple[int, R], None, None]:
        """Yield the number and result of each (number, task), in the order in which they finish."""
        here = self._count_to_do_here(len(tasks), quick)
        for number, task in tasks[:here]:
            yield number, function(task)
        if not tasks[here:]:
            return
        if self._executor is None:
            self._executor = self._stack.enter_context(self._started(len(tasks)))
        # Only cloudpickle can send the classes of a single-file plugin to another process.
        sent = function if self._threads else cloudpickle.dumps(function)
        size = min(len(tasks) // _FEWEST_BATCHES + 1, _LARGEST_BATCH) if quick else 1
        yield from _distribute(self._executor, sent, tasks[here:], size)

    def _count_to_do_here(self, count: int, quick: bool) -> int:
        if self._scheduler is not None:
            return 0
        few = quick and count < _FEWEST_FOR_PROCESSES and not self._jobs_were_given
        if few or min(self.jobs, count) <= 1:
            return count
        # One quick task goes first, so that the workers find its kernels already compiled.
        return int(quick and self._executor is None)

    @contextmanager
    def _started(self, count: int) -> Iterator[Executor]:
        import loky

        with ExitStack() as stack:
            if self._scheduler is not None:
                yield stack.enter_context(_connect(self._scheduler)).get_executor(pure=False)
            elif self._threads:
                threads = ThreadPoolExecutor(min(self.jobs, self._threads))
                stack.callback(threads.shutdown, cancel_futures=True)
                yield threads
            else:
                # The time-out lets workers leave by themselves if this process is killed.
                pool = loky.ProcessPoolExecutor(
                    min(self.jobs, count), timeout=20, env=dict.fromkeys(THREAD_VARIABLES, "1")
                )
                stack.callback(pool.shutdown, kill_workers=True)
                yield pool


@contextmanager
def progress_bar(label: str, total: int, done: int = 0) -> Iterator[Callable[[], None]]:
    """Yield a function that counts one more step of `total`, on a terminal or in a notebook."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    hidden = not (label and (console.is_terminal or console.is_jupyter))
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        yield partial(progress.advance, progress.add_task(label, total=total, completed=done))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def guarded(function: Callable[[T], TaskResult], task: T) -> TaskResult:
    """Do one task. If it raises an exception, return a result that is flagged as failed."""
    try:
        # The matrices are small, so threads would only compete with the other workers.
        with _thread_pools().limit(limits=1):
            return function(task)
    except Exception as error:
        return TaskResult({"flags": "failed", "note": describe(error)})


def _do_batch(
    function: bytes | Callable[[Any], Any], tasks: Sequence[tuple[int, Any]]
) -> list[tuple[int, Any]] | Exception:
    """Return the numbered results. An exception is returned, to tell it from a pool's failure."""
    call = cloudpickle.loads(function) if isinstance(function, bytes) else function
    try:
        return [(number, call(task)) for number, task in tasks]
    except Exception as error:
        return error


def _distribute(
    executor: Executor,
    function: bytes | Callable[[Any], Any],
    tasks: Sequence[tuple[int, Any]],
    size: int,
) -> Iterator[tuple[int, Any]]:
    waiting = (tasks[first : first + size] for first in range(0, len(tasks), size))
    running: set[Future[list[tuple[int, Any]] | Exception]] = set()
    while True:
        for batch in islice(waiting, _MOST_QUEUED // size - len(running)):
            running.add(executor.submit(_do_batch, function, batch))
        if not running:
            return
        done, running = wait(running, return_when=FIRST_COMPLETED)
        for future in done:
            lost = CancelledError("connection lost") if future.cancelled() else future.exception()
            if lost:
                raise LosvdError(
                    f"the workers failed ({describe(lost)[:300]}); run the same command to "
                    "resume, with fewer --jobs if memory ran out"
                ) from lost
            if isinstance(outcome := future.result(), Exception):
                raise outcome
            yield from outcome


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise LosvdError("--scheduler needs dask; install losvd with its [dask] extra") from error
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LosvdError(
            f"no dask scheduler answers at {address}; check the address ({describe(error)})"
        ) from error
