"""The settings that numerical kernels are compiled with, and the small solvers they share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from losvd.arrays import Floats

log = logging.getLogger(__name__)

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, which lets them use vector instructions; NaN and infinity keep their
# meaning, which full fast-math would take away.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


# A loop over a whole number of such blocks needs no slow scalar tail.
BLOCK = 8


def padded(size: int) -> int:
    """Return `size` rounded up to whole blocks."""
    return size + -size % BLOCK


def kernel(function: F) -> F:
    """Compile a function on first use, and keep the machine code on disk."""
    return cast(F, numba.njit(cache=True, fastmath=_FAST_MATH, error_model="numpy")(function))


def leaf_kernel(function: F) -> F:
    """As `kernel`, for an inner function that creates no array.

    It skips reference counting, which otherwise costs more than a Metropolis move's arithmetic.
    It is always inlined; otherwise a first run and one from the cache would call differently
    optimised copies, and round differently.
    """
    options = {"fastmath": _FAST_MATH, "error_model": "numpy", "_nrt": False, "forceinline": True}
    return cast(F, numba.njit(cache=True, **options)(function))


class _CompileNotice(event.Listener):
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            log.info("Compiling the numerical kernels; this happens once and takes under a minute")

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say why the run pauses, if any kernel has to be compiled."""
    with event.install_listener("numba:compile", _CompileNotice()):
        yield


@leaf_kernel
def cholesky(matrix: Floats) -> None:
    """Overwrite the lower triangle of a positive-definite matrix with its Cholesky factor."""
    for row in range(len(matrix)):
        for column in range(row + 1):
            rest = matrix[row, column]
            for k in range(column):
                rest -= matrix[row, k] * matrix[column, k]
            matrix[row, column] = np.sqrt(rest) if column == row else rest / matrix[column, column]


@leaf_kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with L^-1 `vector`, for the lower triangle L of `factor`."""
    for row in range(len(vector)):
        rest = vector[row]
        for k in range(row):
            rest -= factor[row, k] * vector[k]
        vector[row] = rest / factor[row, row]


@leaf_kernel
def solve_upper(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with L'^-1 `vector`, for the lower triangle L of `factor`."""
    for row in range(len(vector) - 1, -1, -1):
        solved = vector[row] = vector[row] / factor[row, row]
        for k in range(row):
            vector[k] -= factor[row, k] * solved


@leaf_kernel
def draw_gaussian(precision: Floats, shift: Floats, rng: np.random.Generator) -> None:
    """Overwrite `shift` with a draw from N(precision^-1 shift, precision^-1).

    `precision` is overwritten too.
    """
    cholesky(precision)
    solve_lower(precision, shift)
    for k in range(len(shift)):
        shift[k] += rng.standard_normal()
    solve_upper(precision, shift)


@leaf_kernel
def dot(left: Floats, right: Floats) -> float:
    """The inner product, without the cost of a BLAS call."""
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total
