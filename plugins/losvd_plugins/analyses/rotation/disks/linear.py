"""The parametric part of a disk, whose coefficients are integrated out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from losvd import DiskData, Floats, Geometry, LosvdError, Scales
from losvd.kernels import cholesky, kernel, solve_upper

MAX_TERMS = 8
SYSTEMIC_PRIOR = 3.0
POLYNOMIAL_PRIOR = 10.0
ARCTAN_PRIOR = 3.0
"""Standard deviations of the coefficients, in units of the field's `speed`."""


def check_terms(terms: int) -> None:
    """Refuse a series that is empty, or too long to be well conditioned."""
    if not 1 <= terms <= MAX_TERMS:
        raise LosvdError(f"a curve cannot have {terms} terms; give 1 to {MAX_TERMS}")


class Terms(Protocol):
    """T velocity fields, scaled so that the prior of each one's coefficient is a unit normal."""

    def basis(self, major: Floats, minor: Floats) -> Floats:
        """Return (T, N) their means over (K, N) sky positions, deprojected by the geometry."""


def design(terms: Terms, data: DiskData, geometry: Geometry, scales: Scales) -> Floats:
    """Return (T + 2, N) the systemic term, each term as the beam smears it, and the data."""
    smeared = terms.basis(*geometry.deproject(*data.beam(scales)))
    rows = np.empty((len(smeared) + 2, len(data.v)))
    rows[0], rows[1:-1], rows[-1] = SYSTEMIC_PRIOR * data.speed, smeared, data.v
    return rows


@dataclass(frozen=True)
class Series:
    """The `Terms` of curves through the origin; `disk_functions.stan` has the same in Stan.

    A curve is a rising shape times a power series in radius.

    Attributes:
        radius, speed: the field's scales, in arcsec and km/s.
        terms: in each curve.
        turnover: arcsec; the shape is an arctangent of this scale, or a straight line if None.
        radial: whether a second curve gives radial motion.
    """

    radius: float
    speed: float
    terms: int
    turnover: float | None = None
    radial: bool = False

    def basis(self, major: Floats, minor: Floats) -> Floats:
        radius = np.sqrt(major**2 + minor**2) + 1e-12
        if self.turnover is None:
            slope: Floats | float = POLYNOMIAL_PRIOR * self.speed / self.radius
        else:
            height = ARCTAN_PRIOR * self.speed / np.arctan(self.radius / self.turnover)
            slope = height * np.arctan(radius / self.turnover) / radius
        directions = (major, minor) if self.radial else (major,)
        terms = np.empty((len(directions) * self.terms, major.shape[1]))
        radius /= self.radius
        for number, direction in enumerate(directions):
            term = slope * direction / len(major)
            for power in range(self.terms):
                term.sum(axis=0, out=terms[number * self.terms + power])
                term *= radius
        return terms


class Regression:
    """Gaussian data that are linear in coefficients with unit normal priors.

    Args:
        products: (C + 1, C + 1) X N^-1 X', where X holds the rows of the design matrix and then
            the data, and N is the noise covariance.
        log_determinant: the log determinant of N.
    """

    def __init__(self, products: Floats, log_determinant: float) -> None:
        self._factor, log_density = _regress(products)
        self.log_likelihood = log_density - 0.5 * log_determinant

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return (C,) coefficients from their posterior."""
        return _coefficients(self._factor, rng.standard_normal(len(self._factor) - 1))


@kernel
def _regress(products: Floats) -> tuple[Floats, float]:
    # One Cholesky factorisation gives everything: its last pivot squared, minus 1, is chi-squared.
    factor = products.copy()
    for i in range(len(factor)):
        factor[i, i] += 1
    cholesky(factor)
    log_density = -0.5 * (factor[-1, -1] ** 2 - 1)
    for i in range(len(factor) - 1):
        log_density -= np.log(factor[i, i])
    return factor, log_density


@kernel
def _coefficients(factor: Floats, normal: Floats) -> Floats:
    for i in range(len(normal)):
        normal[i] += factor[-1, i]
    solve_upper(factor, normal)
    return normal


T = TypeVar("T", bound=Terms)
Residual = Callable[[Floats, Floats], Floats | float]


@dataclass(frozen=True)
class LinearDraw(Generic[T]):
    """A `DiskDraw`: terms with drawn coefficients, plus any `residual` field of the plane.

    Attributes:
        speed: the field's, km/s.
        coefficients: the systemic one, then the terms'.
    """

    terms: T
    geometry: Geometry
    scales: Scales
    speed: float
    coefficients: Floats
    residual: Residual = lambda major, minor: 0.0

    @property
    def v_sys(self) -> float:
        return float(self.coefficients[0] * SYSTEMIC_PRIOR * self.speed)

    def observed(self, data: DiskData) -> Floats:
        smooth = self.coefficients @ design(self.terms, data, self.geometry, self.scales)[:-1]
        return smooth + self.residual(*self.geometry.deproject(data.x, data.y))

    def in_plane(self, major: Floats, minor: Floats) -> Floats:
        smooth = self.coefficients[1:] @ self.terms.basis(major[None], minor[None])
        return smooth + self.residual(major, minor)

    def smooth_curve(self, radius: Floats) -> Floats:
        return self.coefficients[1:] @ self.terms.basis(radius[None], np.zeros((1, len(radius))))


def stan_priors() -> dict[str, float]:
    """Return the coefficients' priors as the Stan programs name them."""
    return {"systemic_prior": SYSTEMIC_PRIOR, "polynomial_prior": POLYNOMIAL_PRIOR}
