"""The default target S/N for binning a cube, and a check of the errors on which it rests."""

import numpy as np

from losvd.base.arrays import Floats
from losvd.data.spectra import Spaxels, Spectra
from losvd.prepare.flags_and_errors import sampled_rows, scatter_over_error
from losvd.prepare.levels import read_block, row_medians

FULL_SNR = 50.0
"""The S/N per pixel that measures h3 and h4 well; it is the target for bright fields."""
_LEAST_SNR = 10.0
# The aim is this many bins, or fewer if the mean bin would have under this many spaxels.
_RESOLVING_BINS, _SMALLEST_MEAN_BIN = 100, 6
_FEWEST_BINS = 10
_TARGETS = np.r_[np.arange(FULL_SNR, 20, -5), 20, 17, 14, 12, _LEAST_SNR, 8, 7, 6, 5, 4, 3]
# Resampling changes the scatter between pixels by less than this factor.
_RESAMPLING = 1.5
_LINE_CONTRAST = 0.05  # the most that absorption lines add to that scatter, relative to the flux


def default_snr(spaxels: Spaxels) -> float:
    """Return the highest target, up to `FULL_SNR`, at which the bins would resolve a cube.

    Below S/N 10 a velocity is mostly noise, so the target is lower only if there would otherwise be
    just a handful of bins.
    """
    if spaxels.footprint is None:
        return FULL_SNR
    wanted = min(_RESOLVING_BINS, len(spaxels) / _SMALLEST_MEAN_BIN)
    for target, count in zip(_TARGETS, _expected_bins(spaxels, _TARGETS), strict=True):
        if count >= (wanted if target > _LEAST_SNR else min(wanted, _FEWEST_BINS)):
            break
    return float(target)


def _expected_bins(spaxels: Spaxels, targets: Floats) -> list[float]:
    """Estimate the number of bins for each target, as the sum over spaxels of 1 / bin size."""
    sizes = np.unique(np.geomspace(1, len(spaxels), 60).round().astype(int))
    inflation = 1 if spaxels.noise_inflation is None else spaxels.noise_inflation(sizes)
    gain = np.maximum.accumulate(np.sqrt(sizes) / inflation)
    snr = (spaxels.signal / spaxels.noise).clip(1e-9)
    return [np.interp(target / snr, gain, 1 / sizes, right=0).sum() for target in targets]


def noise_factor(spectra: Spectra, pixels: slice) -> float:
    """Return the ratio of the true noise to the stated errors, or 1 if they are consistent."""
    flux, error = read_block(spectra, sampled_rows(spectra), pixels)
    if error is None:
        return 1.0
    ratio, is_noise = scatter_over_error(flux, error)
    if not is_noise:
        return 1.0
    lines = _LINE_CONTRAST * np.nanmedian(row_medians(flux) / row_medians(error))
    least = np.sqrt(max(ratio**2 - lines**2, 0))
    if least > _RESAMPLING:
        return float(least)
    return ratio if ratio * _RESAMPLING < 1 else 1.0
