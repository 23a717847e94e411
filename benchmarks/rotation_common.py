"""What the rotation-curve benchmarks share: the tests' simulated disks, and a timed fit."""

import sys
import time
from pathlib import Path

import losvd
from measuring import cpu_seconds

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests" / "rotation"))

from mock_disks import MockDisk as MockDisk  # noqa: E402
from mock_disks import disagreement as disagreement  # noqa: E402


def timed(function, *arguments, **keywords):
    """Return a call's result, and its wall and CPU seconds."""
    wall, cpu = time.perf_counter(), cpu_seconds()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - wall, cpu_seconds() - cpu


def with_error(curve: losvd.RotationCurve, name: str) -> str:
    """Return a parameter's median and error as text."""
    return "{:.1f} ± {:.1f}".format(*curve.estimate(name))
