"""Finds the redshift of one spectrum by matching its peaks to the bright emission lines."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from losvd.base.arrays import SPEED_OF_LIGHT, Floats
from losvd.base.robust import robust_deviation
from losvd.data.emission import EmissionLine
from losvd.data.masks import sky_pixels
from losvd.data.wavelengths import Wavelengths

_REDSHIFTS = (-0.005, 12.0)
_CONTINUUM_PIXELS = 101
_SMOOTHING = 1.5  # pixels
_DETECTED = 5.0  # sigmas
_TOLERANCE = 120.0  # km/s between a peak and its line, or one pixel if that is more
_BRIGHT = 0.03  # the typical flux, over H-alpha's, of the lines that can identify a peak
# Two peaks are not enough, since some pair of lines often matches them by chance.
_FEWEST_PEAKS = 3
_LEAST_EXPLAINED = 0.7  # of the sum of the peaks' squared significances


def emission_redshift(
    wavelengths: Wavelengths, lines: Sequence[EmissionLine], flux: Floats, error: Floats
) -> float:
    """Return the redshift at which the lines explain the peaks of (P,) flux, or NaN if in doubt."""
    observed = np.log(wavelengths.to("vacuum"))
    pixel, significance = _peaks(np.where(sky_pixels(wavelengths), np.nan, flux), error)
    bright = np.unique([at for line in lines if line.typical >= _BRIGHT for at in line.wavelengths])
    if pixel.size < _FEWEST_PEAKS or bright.size < _FEWEST_PEAKS:
        return np.nan
    peaks = np.interp(pixel, np.arange(observed.size), observed)
    tolerance = np.maximum(_TOLERANCE / SPEED_OF_LIGHT, np.gradient(observed)[pixel.astype(int)])
    rest = np.log(Wavelengths(bright, "air").to("vacuum"))

    # Each trial takes one of the strongest peaks for one of the lines.
    trials = (peaks[np.argsort(-significance)[:_FEWEST_PEAKS], None] - rest).ravel()
    trials = trials[(np.log1p(_REDSHIFTS[0]) < trials) & (trials < np.log1p(_REDSHIFTS[1]))]
    if not trials.size:
        return np.nan
    offsets = peaks[:, None] - rest - trials[:, None, None]
    nearest = np.take_along_axis(offsets, np.abs(offsets).argmin(axis=2)[..., None], 2)[..., 0]
    matched = np.abs(nearest) < tolerance
    scores = matched @ np.log(significance)
    best = np.argmax(scores)
    weights, counts = matched[best] * significance**2, matched.sum(axis=1)
    rivals = np.abs(trials - trials[best]) > 2 * tolerance.max()
    is_secure = (
        counts[best] >= _FEWEST_PEAKS
        and counts[best] > counts[rivals].max(initial=0)
        and weights.sum() > _LEAST_EXPLAINED * np.sum(significance**2)
    )
    shift = trials[best] + np.average(nearest[best], weights=weights)
    return float(np.expm1(shift)) if is_secure else np.nan


def _peaks(flux: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Return the (n,) fractional pixels and the significances of a spectrum's emission peaks."""
    good = np.isfinite(flux + error)
    if good.sum() < _CONTINUUM_PIXELS:
        return np.empty(0), np.empty(0)
    excess = np.zeros(flux.size)
    continuum = ndimage.median_filter(flux[good], _CONTINUUM_PIXELS, mode="mirror")
    excess[good] = (flux[good] - continuum) / error[good]
    # The median of three pixels removes cosmic rays, which are narrower than any line.
    smooth = ndimage.gaussian_filter1d(ndimage.median_filter(excess, 3), _SMOOTHING)
    # The scatter, unlike the errors, includes the stars' lines.
    smooth /= max(robust_deviation(smooth[good]), 1e-30)
    before, at, after = smooth[:-2], smooth[1:-1], smooth[2:]
    top = np.flatnonzero((at > _DETECTED) & (at > before) & (at >= after))
    vertex = (before - after)[top] / (2 * (before - 2 * at + after)[top])
    return top + 1 + vertex, at[top]
