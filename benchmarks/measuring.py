"""Runs commands and reports what they cost."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@dataclass
class Cost:
    wall: float  # seconds
    cpu: float  # seconds, with those of the child processes that it waited for
    peak_memory: float  # GB resident, in the largest process


def run_python(*arguments, python=sys.executable, **environment) -> Cost:
    """Run `python ARGUMENTS` on one thread."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [python, *map(str, arguments)],
        env=os.environ | ONE_THREAD | environment,
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)


def run_losvd(*arguments, **environment) -> Cost:
    """Run `losvd ARGUMENTS` on one thread."""
    return run_python("-m", "losvd", *arguments, **environment)


def environment_of(checkout: Path) -> dict[str, str]:
    """Return the variables under which Python imports `losvd` from a checkout."""
    parts = ("core", "plugins", "stan_models")
    path = os.pathsep.join(str(checkout.resolve() / part) for part in parts)
    # As in an installation, the sources are compiled only once.
    return {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}


def cpu_seconds() -> float:
    """Return the CPU time so far of this process and its finished children."""
    return time.process_time() + sum(os.times()[2:4])
