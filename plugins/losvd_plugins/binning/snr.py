"""The S/N of sums of spaxels, with their covariance."""

from typing import Any

import numpy as np

from losvd import Floats, Ints, Spaxels

# vorbin and powerbin accept a bin that reaches about this fraction of the target S/N.
NEAR_ENOUGH = 0.8


def summed_snr(spaxels: Spaxels, members: Any) -> float:
    """Return the S/N of the sum of some spaxels."""
    noise = spaxels.noise[members]
    snr = spaxels.signal[members].sum() / np.sqrt(np.dot(noise, noise))
    inflation = spaxels.noise_inflation
    return float(snr if inflation is None else snr / inflation(noise.size))


def snr_of_bins(spaxels: Spaxels, labels: Ints) -> Floats:
    """Return the (B,) S/N of bins whose (M,) `labels` run from 0 without gaps."""
    snr = np.bincount(labels, spaxels.signal) / np.sqrt(np.bincount(labels, spaxels.noise**2))
    inflation = spaxels.noise_inflation
    return snr if inflation is None else snr / inflation(np.bincount(labels))
