"""Keeps each task's result as it finishes, so that an interrupted run can resume.

SQLite's transactions survive a kill or a full disk, which an HDF5 file being extended does not.
"""

import logging
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from losvd.base.errors import LosvdError
from losvd.results.safe_writing import set_aside

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskResult:
    """What one task gives, in types that a checkpoint can hold.

    Attributes:
        row: plain values by name. The task has failed if its "flags" are "failed".
        arrays, draws: numeric arrays by name.
    """

    row: dict[str, Any]
    arrays: dict[str, Any] = field(default_factory=dict)
    draws: dict[str, Any] = field(default_factory=dict)


class Checkpoint:
    """The results so far, by the tasks' numbers."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute(
            "CREATE TABLE IF NOT EXISTS bins (number PRIMARY KEY, failed, row, arrays, draws)"
        )

    def finished(self) -> set[int]:
        """Return the tasks that need no further work. Failed ones get another try."""
        return {
            number
            for (number,) in self._database.execute("SELECT number FROM bins WHERE NOT failed")
        }

    def save(self, number: int, result: TaskResult) -> None:
        failed, row = result.row.get("flags") == "failed", msgspec.msgpack.encode(result.row)
        record = number, failed, row, _pack(result.arrays), _pack(result.draws)
        self._database.execute("INSERT OR REPLACE INTO bins VALUES (?, ?, ?, ?, ?)", record)

    def row(self, number: int) -> dict[str, Any]:
        """Return a task's row, without reading its arrays."""
        query = "SELECT row FROM bins WHERE number = ?"
        return msgspec.msgpack.decode(self._database.execute(query, (number,)).fetchone()[0])

    def load(self, number: int) -> TaskResult:
        query = "SELECT row, arrays, draws FROM bins WHERE number = ?"
        row, arrays, draws = self._database.execute(query, (number,)).fetchone()
        return TaskResult(msgspec.msgpack.decode(row), _unpack(arrays), _unpack(draws))


@contextmanager
def open_checkpoint(output: Path | None, fingerprint: str) -> Iterator[Checkpoint]:
    """Yield the checkpoint of one run, and delete it if the block ends without an error.

    The fingerprint is part of its name, so runs with other settings or data never share one.
    With no `output` it is a temporary file, which SQLite removes however the run ends.
    """
    if output is None:
        with closing(sqlite3.connect("")) as database:
            yield Checkpoint(database)
        return
    path = output.with_name(f"{output.name}.{fingerprint[:16]}.partial")
    lock = output.with_name(f".{output.name}.lock")
    try:
        with FileLock(lock, blocking=False):
            if path.exists() and _is_damaged(path):
                kept = set_aside(path, ".damaged")
                log.warning(
                    "The unfinished run is damaged; keeping it as %s and restarting.", kept.name
                )
            with closing(sqlite3.connect(path, isolation_level=None)) as database:
                yield Checkpoint(database)
            path.unlink()
            # Windows refuses while the lock is held, and there its release removes the file.
            with suppress(PermissionError):
                lock.unlink()
    except Timeout as error:
        raise LosvdError(f"another run is writing {output}; wait, or choose another -o") from error
    except (sqlite3.OperationalError, OSError) as error:
        raise LosvdError(
            f"cannot save results beside {output} ({error}); "
            "free some space and run the same command to resume"
        ) from error


def _is_damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            if database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                return True
            # SQLite checks its structure only; the arrays have checksums of their own.
            checkpoint = Checkpoint(database)
            for number in checkpoint.finished():
                checkpoint.load(number)
    except sqlite3.OperationalError:
        raise  # A full or locked disk is not damage.
    except Exception:
        return True
    return False


def _pack(arrays: dict[str, np.ndarray]) -> bytes:
    # `np.savez` would work too, but would add 5% to the time of a fit.
    plain = {name: (one.dtype.str, one.shape, one.tobytes()) for name, one in arrays.items()}
    return zlib.compress(msgspec.msgpack.encode(plain), level=0)  # for its checksum


def _unpack(packed: bytes) -> dict[str, np.ndarray]:
    plain = msgspec.msgpack.decode(zlib.decompress(packed))
    return {
        name: np.frombuffer(data, dtype).reshape(shape).copy()
        for name, (dtype, shape, data) in plain.items()
    }
