"""Finds the redshift of one spectrum by correlating its absorption lines with templates'.

The spectrum is rebinned in ln wavelength, so that Fourier transforms cover every redshift at once.
Once the redshift is known, `inference.first_match` measures the lines on the original pixels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from losvd.base.arrays import SPEED_OF_LIGHT, Floats
from losvd.base.robust import robust_deviation
from losvd.data.library import Library
from losvd.data.masks import sky_pixels
from losvd.data.wavelengths import Wavelengths

LOWEST, HIGHEST = -0.005, 0.5

_STEP = 60 / SPEED_OF_LIGHT  # of ln wavelength
_CONTINUUM_PIXELS = 101
_TEMPLATE_SMOOTHING = 2.0  # pixels; about a typical galaxy's dispersion
_PEAK_HALF_WIDTH = 25  # pixels
_FEWEST_PIXELS = 200
_MISMATCH = 0.02  # of the continuum: no template matches better, whatever the S/N
# A correlation peak is secure if it is this many sigma high, and this many times the next one.
_LEAST_HEIGHT = 5.5
_LEAST_LEAD = 1.5


@dataclass(frozen=True)
class CorrelationPeak:
    """The highest peak of a cross-correlation.

    Attributes:
        height: in units of the scatter of the correlation away from the peak.
        lead: the ratio of its height to that of the next peak.
    """

    redshift: float
    height: float
    lead: float

    @property
    def is_secure(self) -> bool:
        """Whether chance and aliases can be ruled out."""
        in_range = LOWEST <= self.redshift <= HIGHEST
        return in_range and self.height >= _LEAST_HEIGHT and self.lead >= _LEAST_LEAD


class Correlator:
    """Matches spectra on the given observed wavelengths against a library."""

    def __init__(self, wavelengths: Wavelengths, library: Library) -> None:
        self._observed = np.log(wavelengths.to("vacuum"))
        self._sky = sky_pixels(wavelengths)
        # The pixels either side of a join would otherwise be stretched across the gap.
        for arm in wavelengths.arms()[1:]:
            self._sky[max(arm.start - 1, 0) : arm.start + 1] = True
        rest = np.log(library.wavelengths.to("vacuum"))
        # Wider than the search, so that a redshift beyond it is seen and not taken for an alias.
        near = (rest > self._observed[0] - np.log(2.2)) & (rest < self._observed[-1] + 0.1)
        self._templates: list[Floats] = []
        self._coverage: Floats = np.empty(0)
        if near.sum() > 1:
            self._rest_start = rest[near][0]
            sample = library.flux[:: len(library.flux) // 40 + 1, near]
            self._templates, self._coverage = _typical_lines(rest[near], sample)

    def match(self, flux: Floats, error: Floats) -> CorrelationPeak | None:
        """Return the best match of (P,) flux and error, or None if there is too little to match."""
        good = np.isfinite(flux + error) & ~self._sky
        if good.sum() < 2 or not self._templates:
            return None
        lines, weight = _lines(self._observed, np.where(good, flux, np.nan), error)
        used = weight > 0
        size = fft.next_fast_len(lines.size + self._coverage.size, real=True)
        shifts = np.arange(1 - self._coverage.size, lines.size)

        def correlate(data: Floats, template: Floats) -> Floats:
            return fft.irfft(fft.rfft(data, size) * fft.rfft(template, size).conj(), size)[shifts]

        overlap = correlate(used * 1.0, self._coverage)
        allowed = overlap >= max(_FEWEST_PIXELS, 0.4 * overlap.max())
        power = correlate(weight * lines**2, self._coverage)[allowed]
        if allowed.sum() < 8 * _PEAK_HALF_WIDTH or not power.min() > 0:
            return None
        coefficients = np.array(
            [
                correlate(weight * lines, template)[allowed]
                / np.sqrt(power * np.maximum(correlate(weight, template**2)[allowed], 1e-12))
                for template in self._templates
            ]
        )
        scores = np.arctanh(coefficients.clip(-0.99, 0.99)) * np.sqrt(overlap[allowed])
        shift, height, lead = _peak(scores, shifts[allowed].astype(float))
        return CorrelationPeak(
            float(np.expm1(self._observed[0] - self._rest_start + shift * _STEP)), height, lead
        )


def _peak(scores: Floats, shifts: Floats) -> tuple[float, float, float]:
    """Return the position, height and lead of the highest of the (templates, shifts) scores."""
    template, top = np.unravel_index(np.argmax(scores), scores.shape)
    best, elsewhere = scores[template], np.abs(shifts - shifts[top]) > _PEAK_HALF_WIDTH
    if top in (0, shifts.size - 1):
        return float(shifts[top]), 0.0, 0.0
    before, at, after = best[top - 1 : top + 2]
    vertex = shifts[top] + (before - after) / (2 * (before - 2 * at + after))
    return vertex, at / best[elsewhere].std(), at / scores[:, elsewhere].max()


def _rebin(log_wavelength: Floats, values: Floats) -> Floats:
    """Return the means over even steps of ln wavelength; NaN where most of a step is missing."""
    good = np.isfinite(values)
    count = int((log_wavelength[-1] - log_wavelength[0]) / _STEP) + 1
    edges = log_wavelength[0] + _STEP * (np.arange(count + 1) - 0.5)
    pixel_edges = np.interp(
        np.arange(values.size + 1) - 0.5, np.arange(values.size), log_wavelength
    )
    total, covered = (
        np.diff(np.interp(edges, pixel_edges, np.append(0, np.cumsum(part * np.diff(pixel_edges)))))
        for part in (np.where(good, values, 0), good)
    )
    return total / np.where(covered > _STEP / 2, covered, np.nan)


def _continuum(flux: Floats) -> Floats:
    """Return a smooth running median that bridges the gaps; NaN where it is not positive."""
    good = np.flatnonzero(np.isfinite(flux))
    if not good.size:
        return flux
    median = ndimage.median_filter(flux[good], _CONTINUUM_PIXELS, mode="mirror")
    smooth = ndimage.uniform_filter1d(median, _CONTINUUM_PIXELS // 2)
    continuum = np.interp(np.arange(flux.size), good, smooth)
    return np.where(continuum > 0, continuum, np.nan)


def _lines(log_wavelength: Floats, flux: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Return the normalised flux minus 1, and weights that are 0 at emission lines and in gaps."""
    flux, error = _rebin(log_wavelength, flux), _rebin(log_wavelength, error)
    continuum = _continuum(flux)
    lines, noise = flux / continuum - 1, np.hypot(error / continuum, _MISMATCH)
    good = np.isfinite(lines + noise)
    if not good.any():
        return np.zeros(flux.size), np.zeros(flux.size)
    deviation = np.where(good, lines / noise, 0)
    scatter = robust_deviation(deviation[good])
    # Emission, cosmic rays and over-subtracted sky would outweigh all the absorption lines.
    spikes = (deviation > 3.5 * scatter) | ((deviation < -3.5 * scatter) & (lines < -0.9))
    good &= ~ndimage.binary_dilation(spikes, iterations=3)
    weight = np.where(good, noise**-2, 0)
    lines = np.where(good, np.maximum(deviation, -6 * scatter) * noise, 0)
    if good.any():
        lines -= good * np.average(lines, weights=weight)
    return lines, weight


def _typical_lines(log_wavelength: Floats, templates: Floats) -> tuple[list[Floats], Floats]:
    """Return the mean lines of the hot, middle and cool templates, and 1 where they have data."""
    rebinned = [_rebin(log_wavelength, np.asarray(flux, dtype=float)) for flux in templates]
    lines = np.array([flux / _continuum(flux) - 1 for flux in rebinned])
    coverage = np.mean(np.isfinite(lines), axis=0) >= 0.5
    if not coverage.any():
        return [], coverage * 1.0
    lines = np.nan_to_num(lines).clip(-1, 0.3)
    lines = ndimage.gaussian_filter1d(lines, _TEMPLATE_SMOOTHING, axis=1)
    lines = (lines - lines[:, coverage].mean(axis=1, keepdims=True)) * coverage
    # Along their first principal component the templates run from hot stars to cool ones.
    position = np.linalg.svd(lines - lines.mean(axis=0), full_matrices=False)[0][:, 0]
    thirds = np.array_split(np.argsort(position), min(3, len(lines)))
    return [lines[third].mean(axis=0) for third in thirds], coverage * 1.0
