"""Corrects rotation for asymmetric drift, by the radial Jeans equation of a thin disk."""

from dataclasses import dataclass

import numpy as np

from losvd import Floats
from losvd.stats import robust_deviation

from .bins import MIN_POINTS
from .disk import Geometry
from .prepare import Prepared
from .velocity_field import Tracer

_VERTICAL_OVER_RADIAL = (0.5, 0.9)
"""The range of a stellar disk's sigma_z / sigma_R."""
_SCALE_LENGTHS, _SCALE_LENGTH_FACTOR = 3.0, 1.5
"""Without a flux, the data are taken to span this many scale lengths, within this factor."""
_SECTORS = 12


@dataclass(frozen=True)
class Rotation:
    """S draws at (R,) `radius` of the (S, R) speed, its logarithmic slope, and the inclination."""

    radius: Floats
    speed: Floats
    slope: Floats
    inclination: Floats


def circular_speed(
    rotation: Rotation,
    prepared: Prepared,
    geometry: Geometry,
    blur: Floats,
    tracer: Tracer,
    rng: np.random.Generator,
) -> Floats | None:
    """Return (S, R) draws of the circular speed, or None if there are too few dispersions.

    Args:
        blur: (N,) the variance that beam smearing adds to each measured dispersion.
    """
    if prepared.dispersion is None:
        return None
    known = np.isfinite(prepared.dispersion) & (prepared.dispersion > 0)
    if known.sum() < MIN_POINTS:
        return None
    count, pixels = len(rotation.speed), prepared.pixels
    plane = np.array(geometry.deproject(pixels.x, pixels.y)) / pixels.radius
    radius = rotation.radius / pixels.radius

    observed = prepared.dispersion[known] ** 2
    intrinsic = np.maximum(observed - blur[known], 0.1 * observed)
    variance, variance_slope = _profile(intrinsic, plane[:, known], radius, count, rng)
    if prepared.flux is None:
        spread = _SCALE_LENGTH_FACTOR ** rng.standard_normal((count, 1))
        density_slope = -_SCALE_LENGTHS * spread * radius
    else:
        density_slope = _profile(prepared.flux, plane, radius, count, rng)[1]

    # Gas is isotropic. For an unknown tracer the error spans both kinds.
    stellar = rng.random((count, 1)) < {"stars": 1, "gas": 0, "unknown": 0.5}[tracer]
    azimuthal = np.where(stellar, (1 + rotation.slope.clip(-0.5, 1)) / 2, 1)
    vertical = np.where(stellar, rng.uniform(*_VERTICAL_OVER_RADIAL, (count, 1)) ** 2, 1)
    # The velocity ellipsoid's alignment may lie anywhere between cylindrical and spherical.
    tilting = rng.random((count, 1)) * (1 - vertical)
    sine2 = np.sin(np.radians(rotation.inclination)) ** 2
    radial = variance / ((1 + azimuthal) / 2 * sine2 + vertical * (1 - sine2))
    support = radial * (azimuthal - 1 - tilting - density_slope - variance_slope)
    return np.sqrt(np.maximum(rotation.speed**2 + support, 0))


def _profile(
    values: Floats, plane: Floats, radius: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return (count, R) draws of a smooth profile through (N,) values, and of its log slope.

    Its logarithm is a + b sqrt(r) + c r, which can follow a bulge and an exponential disk. Whole
    sectors are bootstrapped, so that arms and correlated pixels count in the error.
    """

    def powers(r: Floats) -> Floats:
        return np.array([np.ones_like(r), np.sqrt(r), r])

    basis, logs = powers(np.hypot(*plane)), np.log(values)
    residual = logs - np.linalg.lstsq(basis.T, logs)[0] @ basis
    residual -= np.median(residual)
    kept = np.abs(residual) <= 4 * robust_deviation(residual)
    sector = (np.arctan2(*plane) / (2 * np.pi) % 1 * _SECTORS).astype(int)
    member = (sector == np.arange(_SECTORS)[:, None]) & kept
    weights = rng.exponential(size=(count, _SECTORS))
    normal = np.tensordot(weights, (member[:, None] * basis) @ basis.T, 1)
    terms = (np.linalg.pinv(normal) @ (weights @ (member * logs @ basis.T))[..., None])[..., 0]
    return np.exp(terms @ powers(radius)), terms * [0, 0.5, 1] @ powers(radius)
