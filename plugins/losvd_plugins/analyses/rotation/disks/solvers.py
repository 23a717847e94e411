"""Two ways to condition on a Gaussian process plus noise: dense, and on a lattice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.linalg import blas, cholesky_banded, lapack

from losvd import DiskData, Floats
from losvd.kernels import kernel, leaf_kernel

from .lapack import factorise_upper
from .lattice import Lattice, RandomField

Method = Literal["auto", "exact", "lattice"]
Field = Callable[[Floats], Floats]
"""Gives the (N,) values of one draw of the process, over its amplitude, at (2, N) points."""
_NO_COVARIANCE = np.empty((0, 0))


@dataclass(frozen=True)
class Process:
    """The covariance amplitude^2 exp(-d^2 / 2) of N measurements, plus their noise's.

    Attributes:
        points: (2, N) in correlation lengths.
        amplitude, scatter: km/s.
    """

    points: Floats
    amplitude: float
    data: DiskData
    scatter: float

    @property
    def variance(self) -> Floats:
        """(N,) of the noise, taken as independent."""
        return self.data.variance(self.scatter)

    @cached_property
    def _log_contrast(self) -> float:
        """The log ratio of the process's power to the noise's, which sets the accuracy needed."""
        area = np.prod(4 * self.points.std(axis=1) + 1)
        return float(np.log1p(2 * np.pi * self.amplitude**2 * np.sum(1 / self.variance) / area))

    @cached_property
    def lattice(self) -> Lattice:
        """A lattice so fine that the power beyond its resolution is far below the noise."""
        return Lattice.around(self.points, np.pi / np.sqrt(2 * (self._log_contrast + 6)))

    @cached_property
    def factor(self) -> tuple[Floats, float]:
        """The (N, N) Cholesky factor of the whole covariance, and its log determinant.

        Only the factor's lower triangle is set.
        """
        covariance = self.data.covariance
        if covariance is None:
            return _factorise(self.points, self.amplitude, self.variance, _NO_COVARIANCE)
        variance = covariance.diagonal() + self.scatter**2
        return _factorise(self.points, self.amplitude, variance, covariance)

    @property
    def reach(self) -> int:
        """The rows of the lattice over which bumps overlap enough to matter."""
        distance = np.sqrt(2 * (self._log_contrast + 8))
        return min(int(distance / self.lattice.step), max(self.lattice.shape) - 1)

    def solve(self, rows: Floats, method: Method) -> "ExactSolver | LatticeSolver":
        """Condition on (C, N) `rows`; "auto" takes whichever method is less work."""
        count = self.points.shape[1]
        # Only the dense method uses the full noise covariance; the lattice uses inflated errors.
        if method == "auto" and count > (400 if self.data.covariance is None else 1500):
            nodes, band = np.prod(self.lattice.shape), (self.reach + 1) * min(self.lattice.shape)
            # Operation counts, weighted by how fast each kind runs.
            lattice_work = 1.5 * nodes * band * (band + 100) + 30 * nodes * count + 2e7
            method = "lattice" if lattice_work < count**2 * (count / 3 + 150) else "exact"
        return LatticeSolver(self, rows) if method == "lattice" else ExactSolver(self, rows)


class ExactSolver:
    """Factorises the (N, N) covariance.

    Attributes:
        products: (C, C) of the rows, through the inverse covariance.
        log_determinant: of the covariance.
    """

    def __init__(self, process: Process, rows: Floats) -> None:
        self._process, self._rows = process, rows
        self._factor, self.log_determinant = process.factor
        whitened = blas.dtrsm(1.0, self._factor, rows.T, lower=True)
        self.products = whitened.T @ whitened

    def draw(self, combination: Floats, rng: np.random.Generator) -> Field:
        """Draw the process, given that (C,) combination of rows as data."""
        # Matheron's rule: draw from the prior, then correct by what that draw fails to explain.
        process, lattice = self._process, self._process.lattice
        heights = rng.standard_normal(lattice.shape)
        prior_draw = process.amplitude * lattice.evaluate(heights, process.points)
        prior_draw += process.data.draw_noise(process.scatter, rng)
        weights = lapack.dpotrs(self._factor, combination @ self._rows - prior_draw, lower=True)[0]
        heights += process.amplitude * lattice.project(weights, process.points)
        return RandomField.extend(lattice, heights, rng)


@leaf_kernel
def falling_exponential(depth: float) -> float:
    """Return exp(-depth) to 1e-11, in arithmetic that vector instructions can do."""
    exponent = min(depth, 50.0) * (-1 / 256)
    value = 1.0
    for order in range(7, 0, -1):
        value = 1 + value * exponent * (1 / order)
    for _ in range(8):
        value *= value
    return value


@kernel
def _factorise(
    points: Floats, amplitude: float, variance: Floats, covariance: Floats
) -> tuple[Floats, float]:
    count = len(variance)
    matrix = np.empty((count, count))
    for i in range(count):
        line, first, second = matrix[i, i:], points[0, i:], points[1, i:]
        x, y = first[0], second[0]
        for j in range(len(line)):
            squared_distance = (first[j] - x) ** 2 + (second[j] - y) ** 2
            line[j] = amplitude**2 * falling_exponential(squared_distance / 2)
        if len(covariance):
            noise = covariance[i, i:]
            for j in range(len(line)):
                line[j] += noise[j]
        line[0] = amplitude**2 + variance[i]
    factorise_upper(matrix)
    log_determinant = 0.0
    for i in range(count):
        log_determinant += 2 * np.log(matrix[i, i])
    return matrix.T, log_determinant


class LatticeSolver:
    """Factorises the banded precision of the bumps' heights; the work is linear in N.

    Its attributes and `draw` are those of `ExactSolver`, by Woodbury's identity.
    """

    def __init__(self, process: Process, rows: Floats) -> None:
        # The band is narrowest with the lattice's longer side first.
        self._order = 1 if process.lattice.shape[0] >= process.lattice.shape[1] else -1
        process = replace(process, points=process.points[:: self._order])
        self._lattice = process.lattice
        weights = process.amplitude**2 / process.variance
        band, projected = self._lattice.normal_equations(
            weights, rows / process.amplitude, process.points, process.reach
        )
        band[:, 0] += 1
        self._factor = cholesky_banded(band.T, lower=True, overwrite_ab=True, check_finite=False)
        self._whitened = lapack.dtbtrs(self._factor, projected.T, uplo="L")[0]
        self.products = rows / process.variance @ rows.T - self._whitened.T @ self._whitened
        self.log_determinant = float(
            np.log(process.variance).sum() + 2 * np.log(self._factor[0]).sum()
        )

    def draw(self, combination: Floats, rng: np.random.Generator) -> Field:
        whitened = self._whitened @ combination + rng.standard_normal(len(self._whitened))
        heights = lapack.dtbtrs(self._factor, whitened[:, None], uplo="L", trans="T")[0]
        field = RandomField.extend(self._lattice, heights.reshape(self._lattice.shape), rng)
        return lambda points: field(points[:: self._order])
