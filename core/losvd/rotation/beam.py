"""Beam smearing, as the positions from which each measurement's light comes."""

import numpy as np

from losvd.arrays import FWHM_PER_SIGMA, Floats
from losvd.rotation.bins import nearest_neighbours

_NODES = 32


def beam_positions(
    position: Floats, extent: Floats, flux: Floats | None, psf_fwhm: float
) -> tuple[Floats, Floats]:
    """Return (K, N) x and y over which to average a model, with equal weights.

    Args:
        position: (N, 2) arcsec.
        extent: (N, 2, 2) covariance of each bin's own area.
        flux: (N,) observed surface brightness; None takes it as uniform across a beam.
        psf_fwhm: of a Gaussian, in arcsec.
    """
    psf_variance = (psf_fwhm / FWHM_PER_SIGMA) ** 2
    variances, axes = np.linalg.eigh(extent + psf_variance * np.eye(2))
    if variances.max() < 1e-12:
        return position[None, :, 0], position[None, :, 1]
    if flux is not None and psf_variance:
        # Tweedie's formula: the mean origin of blurred light lies up the observed gradient.
        shift = psf_variance * _gradient(position, np.log(flux))
        longest = 2 * np.sqrt(psf_variance)
        position = position + shift * longest / np.maximum(np.hypot(*shift.T), longest)[:, None]
    spread = axes * np.sqrt(np.maximum(variances, 0))[:, None, :]
    x, y = position.T[:, None, :] + np.einsum("nij,kj->ikn", spread, _unit_gaussian_nodes())
    return np.ascontiguousarray(x), np.ascontiguousarray(y)


def _unit_gaussian_nodes() -> Floats:
    """Return (K, 2) equally weighted points with a unit Gaussian's moments up to the third.

    A spiral copes with the kink at a disk's centre better than Gauss-Hermite nodes, most of
    which lie far out.
    """
    rank = np.arange(_NODES // 2)
    radius = np.sqrt(-2 * np.log((rank + 0.5) / len(rank)))
    angle = rank * np.pi * (np.sqrt(5) - 1) / 2
    half = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.concatenate([half, -half])


def _gradient(position: Floats, values: Floats) -> Floats:
    """Return the (N, 2) slope of a plane through each point's neighbourhood."""
    _, neighbour = nearest_neighbours(position, 8)
    offset = position[neighbour] - position[:, None]
    plane = np.concatenate([offset, np.ones((*neighbour.shape, 1))], axis=2)
    return (np.linalg.pinv(plane) @ values[neighbour][..., None])[:, :2, 0]
