"""Turns a velocity field into the data that disk models fit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from losvd import Bools, Floats, Ints, LosvdError

from .beam import FITTED_NODES, SHARP_NODES, STATED_NODES, Beam, Light, flux_derivatives
from .bins import MIN_POINTS, Bins, distinct_bins, require_enough, typical_spacing
from .cells import DEFAULT_CELLS, average
from .disk import DiskData, Geometry
from .light_profile import assumed_derivatives, fit_isophotes
from .noise import FWHM_PER_LENGTH, measure_noise
from .outliers import coherence, is_disk, local_noise
from .photometry import Photometry
from .start import first_disk
from .velocity_field import VelocityField
from .wings import with_wings

_FASTEST_DISK = 3000.0  # km/s
_MOST_PASSES = 3


@dataclass(frozen=True)
class Prepared:
    """A field made ready to fit.

    Attributes:
        data: what is fitted: the pixels, or cells of them.
        pixels: the N distinct measurements that are not outliers.
        flux, dispersion: (N,) at those, if the field has them.
        noise_fwhm: arcsec over which their noise is correlated, or 0.
        start: a first estimate of the geometry.
        zero_point: what was subtracted from the velocities, km/s.
        index: in the field's shape, each element's place in `pixels`, or -1 if it is not used.
        outlier: in the field's shape, whether the element was rejected.
        outliers: the number of distinct measurements rejected.
        gains: (S,) the velocity scale of each of the field's posterior draws, if it has any.
    """

    data: DiskData
    pixels: DiskData
    flux: Floats | None
    dispersion: Floats | None
    noise_fwhm: float
    start: Geometry
    zero_point: float
    index: Ints
    outlier: Bools
    outliers: int
    gains: Floats | None = None


def prepare(field: VelocityField, photometry: Photometry, cells: int = DEFAULT_CELLS) -> Prepared:
    """Merge bins, leave out noise, find starting values, work out the beam and form cells."""
    bins = distinct_bins(field)
    _require_two_dimensions(bins.position)
    kept = _disk_among_noise(bins, photometry)
    position, v, error = bins.position[kept], bins.v[kept], bins.error[kept]
    if np.ptp(v) == 0:
        raise LosvdError(f"all the velocities but outliers are {v[0]:g}; check the input")
    disk = first_disk(position, v, error, photometry, np.ones(len(v), bool))
    if disk.speed > _FASTEST_DISK:
        raise LosvdError(
            f"velocities reach {disk.speed:.0f} km/s from systemic, too fast for a disk; "
            "give them in km/s"
        )
    width = float(np.sqrt(ConvexHull(position).volume))
    beam = Beam.of(field)
    psf_fwhm = beam.fwhm or 0.0
    if psf_fwhm > width:
        raise LosvdError(
            f"the PSF ({psf_fwhm:g} arcsec) is wider than the field ({width:.3g}); "
            "give both in arcsec"
        )
    flux, dispersion = (None if a is None else a[kept] for a in (bins.flux, bins.dispersion))
    spacing, (x, y) = typical_spacing(position), position.T.copy()
    if field.error is None:
        usual, error = local_noise(position, disk.residual)
        scale = np.hypot(max(usual, 1e-4 * disk.speed), error)
    else:
        scale = error
    # Radio noise has the shape of the beam, so it is measured where the beam is round.
    rounded = position @ np.linalg.inv(beam.shape)
    noise = measure_noise(rounded, disk.residual / scale, spacing, width, psf_fwhm)
    if field.error is None:
        oversampled = psf_fwhm > 2 * spacing
    else:
        # Neighbours that agree better than their errors allow must share their noise.
        noise, oversampled = noise.at_least(1), noise.nearest < 0.7
    draws, gains = None, None
    if bins.draws is not None:
        draws, gains = _without_gain(bins.draws[:, kept], v, error)
    averaged = len(v) > cells or (oversampled and noise.correlated > 0) or draws is not None

    radius = float(np.percentile(np.hypot(*disk.geometry.lit().deproject(x, y)), 95))
    extent, isophotes = bins.extent[kept], None
    if flux is None:
        derivatives = assumed_derivatives(position, disk.geometry.lit(), radius)
    else:
        derivatives = flux_derivatives(position, flux)
        isophotes = fit_isophotes(position, flux, disk.geometry, radius)
    nodes = FITTED_NODES if beam.fwhm is None else STATED_NODES if beam.fwhm else SHARP_NODES
    light = Light(position, extent, *derivatives, flux is not None, beam, nodes)
    if flux is not None and len(beam.shares) > 1:
        light = with_wings(light, flux)
    own = light
    if beam.fwhm == 0 and not extent.any():
        own = replace(light, count=1)
    elif averaged:
        # Pixels that are not fitted serve only for the maps, which need less accuracy.
        own = replace(light, count=SHARP_NODES)
    pixels = DiskData(
        x,
        y,
        v - disk.v_sys,
        error,
        *own.nodes(),
        radius=radius,
        speed=disk.speed,
        roughness=disk.roughness,
        spacing=spacing,
        width=width,
        pa=float(disk.geometry.pa),
        isophotes=isophotes,
        light=own,
    )
    data = pixels
    if averaged:
        data = average(
            pixels, light, scale, noise if draws is None else draws, disk.geometry, cells
        )
    place = np.where(kept, np.cumsum(kept) - 1, -1)
    index = np.where(bins.index >= 0, place[bins.index], -1)
    return Prepared(
        data,
        pixels,
        flux,
        dispersion,
        0.0
        if data.covariance is None or draws is not None
        else float(FWHM_PER_LENGTH * noise.length),
        disk.geometry,
        disk.v_sys,
        index,
        (bins.index >= 0) & (index < 0),
        int((~kept).sum()),
        gains,
    )


def _disk_among_noise(bins: Bins, photometry: Photometry) -> Bools:
    """Return which measurements are the disk's. Each pass starts from a better first disk."""
    trust = coherence(bins.position, bins.v)
    kept = trust >= min(0.5, np.sort(trust)[-MIN_POINTS])
    for _ in range(_MOST_PASSES):
        disk = first_disk(bins.position, bins.v, bins.error, photometry, kept)
        kept, before = is_disk(bins.position, bins.v, bins.error, disk, trust), kept
        require_enough(int(kept.sum()), "velocities that are not outliers")
        if kept.all() or np.sum(kept != before) < 0.05 * kept.sum():
            break
        trust = kept.astype(float)
    return kept


def _without_gain(draws: Floats, v: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Return (S, N) draws without their common scaling of the (N,) velocities, and the (S,) scales.

    In a covariance matrix, a multiplicative error biases the fit low (Peelle's pertinent puzzle).
    So it is applied to the curves afterwards.
    """
    pattern = v - np.average(v, weights=error**-2)
    change = (draws - draws.mean(axis=0)) @ (pattern / error**2) / np.sum((pattern / error) ** 2)
    return draws - np.outer(change, pattern), 1 + change


def _require_two_dimensions(position: Floats) -> None:
    low, high = np.percentile(position, [25, 75], axis=0)
    central = position[((position >= 3 * low - 2 * high) & (position <= 3 * high - 2 * low)).all(1)]
    narrow, wide = np.linalg.eigvalsh(np.cov(central.T))
    if narrow <= 1e-4 * wide:
        raise LosvdError("the positions lie along one line; a disk's geometry needs a 2-D field")
