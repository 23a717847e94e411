"""The signal and noise of spectra, measured a block at a time so that cubes stay on disk."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from losvd.base.arrays import Floats, Ints
from losvd.base.robust import SIGMA_PER_MEDIAN
from losvd.data.spectra import Spectra

_BLOCK_VALUES = 2**17


@dataclass(frozen=True)
class Levels:
    """Per spectrum, (N,): the median flux and error (NaN without data), and its good pixels."""

    signal: Floats
    noise: Floats
    good_pixels: Ints


def blocks(length: int, values_per_item: int) -> Iterator[slice]:
    """Split `range(length)` into slices whose values fit in the processor's cache."""
    step = max(1, _BLOCK_VALUES // values_per_item)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def row_medians(values: Floats) -> Floats:
    """Return the (N,) medians of the rows, ignoring NaN; much quicker than `np.nanmedian`."""
    ordered = np.sort(values, axis=1)
    count, rows = np.count_nonzero(~np.isnan(ordered), axis=1), np.arange(len(ordered))
    return (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2


def estimate_noise(flux: Floats) -> Floats:
    """Return the (N,) noise per pixel of (N, P) spectra, or NaN where there is no scatter.

    This is DER_SNR (Stoehr et al. 2008). It compares pixels two apart, so resampling, which
    correlates neighbours, hardly biases it.
    """
    if flux.shape[1] < 5:
        return np.full(len(flux), np.nan)
    curvature = np.abs(2 * flux[:, 2:-2] - flux[:, :-4] - flux[:, 4:])
    noise = SIGMA_PER_MEDIAN / np.sqrt(6) * row_medians(curvature)
    return np.where(noise > 0, noise, np.nan)


def read_block(spectra: Spectra, rows: slice | Ints, pixels: slice) -> tuple[Floats, Floats | None]:
    """Return copies of the flux and error in double precision, both NaN at bad pixels."""
    flux = np.array(spectra.flux[rows, pixels], dtype=float)
    if spectra.error is None:
        # Files without errors mark missing data with zeros.
        flux[~np.isfinite(flux) | (flux == 0)] = np.nan
        return flux, None
    error = np.array(spectra.error[rows, pixels], dtype=float)
    bad = ~(np.isfinite(flux) & np.isfinite(error) & (error > 0))
    flux[bad] = error[bad] = np.nan
    return flux, error


def rough_levels(spectra: Spectra) -> Levels:
    """Measure every spectrum at a few dozen wavelengths, which avoids reading a whole cube."""
    return measure_levels(spectra, slice(None, None, len(spectra.wavelengths) // 48 + 1))


def measure_levels(spectra: Spectra, pixels: slice) -> Levels:
    """Measure every spectrum over `pixels`."""
    signal, noise = np.empty((2, len(spectra)))
    good_pixels = np.empty(len(spectra), dtype=int)
    for rows in blocks(len(spectra), len(spectra.wavelengths[pixels])):
        flux, error = read_block(spectra, rows, pixels)
        signal[rows] = row_medians(flux)
        noise[rows] = estimate_noise(flux) if error is None else row_medians(error)
        good_pixels[rows] = np.count_nonzero(~np.isnan(flux), axis=1)
    signal[np.isnan(noise)] = np.nan
    good_pixels[np.isnan(noise)] = 0
    return Levels(signal, noise, good_pixels)
