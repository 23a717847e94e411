"""Removes telluric absorption and masks OH lines in near-infrared spectra, if they are detected.

Spectra that show neither, such as those from a space telescope, are left unchanged.
"""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import FWHM_PER_SIGMA, SPEED_OF_LIGHT, Bools, Floats
from losvd.base.robust import robust_deviation
from losvd.data.spectra import Derived, Spectra
from losvd.prepare.flags_and_errors import sampled_rows
from losvd.prepare.levels import read_block, row_medians

log = logging.getLogger(__name__)

INFRARED = 10_800.0  # angstroms; where these corrections begin
# Vacuum angstroms. The absorption and the airglow are measured separately in each band.
_BANDS = {"J": (INFRARED, 14_000.0), "H": (14_000.0, 18_700.0), "K": (18_700.0, 25_500.0)}
_FEWEST_PIXELS = 100
_OWN_POWER = 4000.0  # the resolving power of the embedded transmission
_SHIFTS = np.arange(-150.0, 151.0, 10.0)  # km/s
_MISCALIBRATED = 60.0  # km/s; the barycentric correction explains up to 30
_DETECTED, _LEAST_DEPTH = 6.0, 0.25  # sigma, and a fraction of a dry night's absorption
_STRETCH = 500.0  # angstroms over which the mix of water and other gases changes
_DEPTH_SCATTER = 0.3  # between such stretches
_OPAQUE, _TRUSTED = 0.5, 0.7  # transmissions
_AIRGLOW_SHARE = 0.2  # the largest fraction of a band's pixels that is masked for OH lines
_FAINTEST_AIRGLOW = 0.01
_DISTURBED = 1.6  # pixels are masked if they scatter this many times as much as the rest


class _Sky(NamedTuple):
    """The (P,) optical depth of a dry night, and the OH lines relative to the brightest one."""

    depth: Floats
    airglow: Floats


def without_atmosphere(spectra: Spectra, fwhm: Floats, mask: bool) -> Spectra:
    """Divide out telluric absorption that was left in, and blank the pixels that the sky spoils.

    Args:
        spectra: in the observed frame.
        fwhm: (P,) their usual resolution in angstroms.
        mask: whether to blank the OH lines and the opaque bands, where they show.
    """
    at = spectra.wavelengths.to("vacuum")
    factor, rows = np.ones(at.size), sampled_rows(spectra)
    for band, ends in _BANDS.items():
        first, stop = np.searchsorted(at, ends)
        for arm in spectra.wavelengths.arms():
            part = slice(max(first, arm.start), min(stop, arm.stop))
            if part.stop - part.start >= _FEWEST_PIXELS and np.isfinite(fwhm[part]).any():
                flux = _summed(read_block(spectra, rows, part)[0])
                factor[part] = _correction(
                    band, at[part], flux, float(np.nanmedian(fwhm[part])), mask
                )
    if (factor > 1).any():
        log.warning(
            "The spectra have not been corrected for telluric absorption. A model of it is "
            "divided out, which is rougher than a standard star; --mask none leaves it in."
        )
    if (factor == 1).all():
        return spectra
    factors = np.broadcast_to(factor, spectra.flux.shape)
    error = None if spectra.error is None else Derived(np.multiply, spectra.error, factors)
    return replace(spectra, flux=Derived(np.multiply, spectra.flux, factors), error=error)


def _summed(flux: Floats) -> Floats:
    """Return the (P,) sum of (N, P) spectra, scaled up where some of them are missing."""
    levels = np.where(np.isnan(flux), 0, np.abs(row_medians(flux))[:, None]).sum(axis=0)
    return np.nansum(flux, axis=0) / np.where(levels > 0, levels, np.nan)


def _correction(band: str, at: Floats, flux: Floats, fwhm: float, mask: bool) -> Floats:
    """Return the (P,) factors for one band of one arm; NaN at the pixels to leave out."""
    sky, factor = _sky(at, fwhm), np.ones(at.size)
    clear = np.isfinite(flux) & (sky.depth < -np.log(_OPAQUE))
    if (clear & (flux > 0)).sum() < _FEWEST_PIXELS:
        return factor
    scale = 4 * max(fwhm / float(np.median(np.diff(at))), 2)
    if (depth := _absorption(band, at, flux, fwhm, clear & (flux > 0), scale)) is not None:
        factor = np.where(depth < -np.log(_TRUSTED), np.exp(depth), np.nan)
    if not mask:
        return factor

    flux = flux * factor
    known = np.isfinite(flux)
    scatter = np.abs(_high_pass(flux, known, scale))
    least = max(float(np.quantile(sky.airglow, 1 - _AIRGLOW_SHARE)), _FAINTEST_AIRGLOW)
    on_airglow = clear & (sky.airglow > least)
    clean = known & clear & ~on_airglow
    for name, pixels in (("opaque bands", ~clear), ("OH lines", on_airglow)):
        tested = scatter[pixels & known]
        if tested.size > 5 and clean.any() and tested.mean() > _DISTURBED * scatter[clean].mean():
            log.info("Masking the sky's %s in the %s band, since they show.", name, band)
            factor[pixels] = np.nan
    return factor


def _absorption(
    band: str, at: Floats, flux: Floats, fwhm: float, good: Bools, scale: float
) -> Floats | None:
    """Return the (P,) optical depth of the telluric lines that a spectrum shows, if it does."""
    observed = -_high_pass(np.log(np.where(good, flux, 1)), good, scale)
    depths = _sky(at * np.exp(-_SHIFTS[:, None] / SPEED_OF_LIGHT), fwhm).depth
    lines = _high_pass(depths, good, scale)
    power = np.maximum(np.sum(lines**2, axis=1), 1e-30)
    best = np.argmax(lines @ observed / np.sqrt(power))
    common = lines[best] @ observed / power[best]
    residual = observed - common * lines[best]
    # The galaxy's own lines are the noise here, and they span several pixels.
    noise = residual[good].std() * np.sqrt(scale / 2)
    if common < max(_LEAST_DEPTH, _DETECTED * noise / np.sqrt(power[best])):
        return None

    knots = np.linspace(at[0], at[-1], int(np.ptp(at) / _STRETCH) + 2)
    hat_functions = np.array([np.interp(at, knots, one) for one in np.eye(len(knots))])
    design = hat_functions * lines[best]
    ridge = (robust_deviation(residual[good]) / (_DEPTH_SCATTER * common)) ** 2 * scale / 2
    local = np.linalg.solve(design @ design.T + ridge * np.eye(len(knots)), design @ residual)
    if abs(_SHIFTS[best]) > _MISCALIBRATED:
        log.warning(
            "The telluric lines of the %s band lie %+.0f km/s from their wavelengths, so "
            "velocities may be off by as much; check --medium and the wavelength calibration.",
            *(band, _SHIFTS[best]),
        )
    return (common + local @ hat_functions) * depths[best]


def _high_pass(values: Floats, good: Bools, scale: float) -> Floats:
    """Return (..., P) values minus their mean over about `scale` pixels; 0 where not `good`."""
    from scipy.ndimage import gaussian_filter1d

    weight = np.maximum(gaussian_filter1d(good * 1.0, scale), 1e-30)
    return np.where(good, values - gaussian_filter1d(np.where(good, values, 0), scale) / weight, 0)


def _sky(at: Floats, fwhm: float) -> _Sky:
    """Return the sky at vacuum wavelengths of any shape, for a FWHM in angstroms."""
    from scipy.ndimage import gaussian_filter1d

    wavelength, transmission, airglow = _model()
    middle = float(np.median(at))
    pixels = middle * np.log(wavelength[1] / wavelength[0]) * FWHM_PER_SIGMA
    further = np.sqrt(max(fwhm**2 - (middle / _OWN_POWER) ** 2, 1e-3))
    seen = np.interp(at, wavelength, gaussian_filter1d(transmission, further / pixels))
    glow = gaussian_filter1d(airglow, fwhm / pixels)
    return _Sky(-np.log(seen.clip(1e-3)), np.interp(at, wavelength, glow / glow.max()))


@cache
def _model() -> Floats:
    """Return (3, n): vacuum angstroms, evenly spaced in their logarithm, transmission and airglow.

    `scripts/embed_atmosphere.py` makes the file.
    """
    with np.load(Path(__file__).with_name("atmosphere.npz")) as file:
        (low, high), transmission, airglow = file["ends"], file["transmission"], file["airglow"]
        return np.array([np.geomspace(low, high, len(airglow)), transmission, airglow])
