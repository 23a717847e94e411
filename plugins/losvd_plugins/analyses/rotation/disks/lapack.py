"""LAPACK's Cholesky factorisation, called in place from a kernel.

Numba's own copies the matrix, which adds a fifth to the time. SciPy's holds Python's lock, so that
threads would wait for each other.
"""

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from losvd import Floats
from losvd.kernels import kernel

# A kernel that calls the routine by name, and not by its address, can be cached on disk.
add_symbol("losvd_dpotrf", get_cython_function_address("scipy.linalg.cython_lapack", "dpotrf"))
_dpotrf = types.ExternalFunction("losvd_dpotrf", types.void(*[types.voidptr] * 5))


@kernel
def factorise_upper(matrix: Floats) -> None:
    """Overwrite the upper triangle of a C-ordered (N, N) matrix with U, where U'U is the matrix."""
    # LAPACK reads columns where NumPy stores rows, so its lower triangle is our upper one.
    triangle = np.full(1, ord("L"), np.uint8)
    size, status = np.full(1, len(matrix), np.int32), np.zeros(1, np.int32)
    _dpotrf(triangle.ctypes, size.ctypes, matrix.ctypes, size.ctypes, status.ctypes)
    if status[0]:
        raise np.linalg.LinAlgError("the covariance is not positive definite")
