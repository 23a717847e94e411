"""The noise: normal and correlated, with heavy tails.

Most pixels are normal. The rest are outliers, such as cosmic rays, which come in short runs and
have a Cauchy distribution. Given the residuals, each pixel has an expected precision under that
mixture, which is its weight in the next step of the fit.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from losvd.base.arrays import Bools, Floats
from losvd.kernels import kernel, leaf_kernel

# The probabilities that a pixel begins a run of outliers and that it continues one, and the width
# of the outliers' Cauchy distribution in sigma.
_OUTLIER_STARTS, _OUTLIER_LASTS, _OUTLIER_SIGMAS = 1e-3, 0.6, 4.0
# The error of an emission line's profile, as a fraction of its height. Without it, the misfit of a
# very bright line would outweigh all the stellar lines.
_LINE_ERROR = 0.005
_NEGLIGIBLE_WEIGHT = 0.2


@dataclass(frozen=True)
class Noise:
    """The noise of one segment's P pixels.

    Attributes:
        error: (P,) the stated errors, times any trend with wavelength that the residuals show.
        scale: the factor by which the noise exceeds those errors.
        emission: (P,) the height of the terms' light near each pixel.
        variance: (P,) the variance that the terms add to the noise.
        weight: (P,) from 1 for a normal pixel to 0 for a masked one or a gross outlier.
        correlation: the autocorrelation at lags 0, 1, ...
    """

    error: Floats
    weight: Floats
    scale: float = 1.0
    emission: Floats | float = 0.0
    variance: Floats | float = 0.0
    correlation: Floats = field(default_factory=lambda: np.ones(1))

    @cached_property
    def sigma(self) -> Floats:
        """The (P,) standard deviation of normal pixels about the model."""
        own = (self.error * self.scale) ** 2
        return np.sqrt(own + (_LINE_ERROR * self.emission) ** 2 + self.variance)

    @cached_property
    def used(self) -> Bools:
        """(P,), true for the pixels whose weight is not negligible."""
        return self.weight > _NEGLIGIBLE_WEIGHT

    @cached_property
    def taps(self) -> Floats:
        """The (P, lags) filter for `whiten`."""
        weighted = self.sigma / np.sqrt(np.maximum(self.weight, _NEGLIGIBLE_WEIGHT))
        return whitening_taps(weighted, self.used, self.correlation)


@kernel
def outlier_weights(residual: Floats) -> tuple[Floats, float]:
    """Return the (P,) weights of standardised residuals, and minus twice their log likelihood.

    The latter is chi-squared if there are no outliers. This is the forward-backward algorithm for
    a hidden Markov chain of two states.
    """
    odds = np.empty(len(residual))  # of being an outlier, given the pixels so far
    ratio = np.empty(len(residual))  # of the two states' likelihoods
    cost, previous = 0.0, 0.0
    for pixel in range(len(residual)):
        square = residual[pixel] ** 2
        cauchy = np.sqrt(2 / np.pi) * _OUTLIER_SIGMAS / (_OUTLIER_SIGMAS**2 + square)
        ratio[pixel] = cauchy * np.exp(min(square, 200.0) / 2)
        chance = (_OUTLIER_STARTS + previous * _OUTLIER_LASTS) / (1 + previous)
        previous = odds[pixel] = ratio[pixel] * chance / (1 - chance)
        cost += min(square, 200.0) - 2 * np.log((1 - chance) * (1 + previous))
    weight, later = np.empty(len(residual)), 1.0
    for pixel in range(len(residual) - 1, -1, -1):
        normal = 1 / (1 + odds[pixel] * later)
        weight[pixel] = normal + (1 - normal) * 2 / (_OUTLIER_SIGMAS**2 + residual[pixel] ** 2)
        ahead = ratio[pixel] * later
        later = (1 + _OUTLIER_LASTS * (ahead - 1)) / (1 + _OUTLIER_STARTS * (ahead - 1))
    return weight, cost


@kernel
def whitening_taps(error: Floats, used: Bools, correlation: Floats) -> Floats:
    """Return (P, lags) weights of each pixel and its predecessors, for `whiten`.

    The filter subtracts from each pixel the noise that the preceding pixels predict, up to any gap.
    """
    filters, innovations = predictors(correlation)
    taps, known = np.zeros((len(used), len(correlation))), -1
    for pixel in range(len(used)):
        known = min(known + 1, len(correlation) - 1) if used[pixel] else -1
        for lag in range(known + 1):
            taps[pixel, lag] = (
                filters[known, lag] / np.sqrt(innovations[known]) / error[pixel - lag]
            )
    return taps


@leaf_kernel
def whiten(taps: Floats, values: Floats) -> None:
    """Make the noise in (P, n) `values` independent unit normals, in place; 0 where unused."""
    for pixel in range(len(values) - 1, -1, -1):
        tap, row = values.dtype.type(taps[pixel, 0]), values[pixel]
        for column in range(len(row)):
            row[column] *= tap
        for lag in range(1, taps.shape[1]):
            tap, earlier = values.dtype.type(taps[pixel, lag]), values[pixel - lag]
            if tap != 0:
                for column in range(len(row)):
                    row[column] += tap * earlier[column]


@leaf_kernel
def unwhiten(taps: Floats, values: Floats) -> None:
    """Undo `whiten` at the pixels in use."""
    for pixel in range(len(values)):
        for column in range(values.shape[1] if taps[pixel, 0] else 0):
            for lag in range(1, taps.shape[1]):
                values[pixel, column] -= taps[pixel, lag] * values[pixel - lag, column]
            values[pixel, column] /= taps[pixel, 0]


@kernel
def predictors(correlation: Floats) -> tuple[Floats, Floats]:
    """Return the autoregressive models of each order for a (lags,) autocorrelation (Levinson).

    Returns:
        The (lags, lags) prediction-error filters, and the (lags,) fraction of the variance that
        remains after each.
    """
    size = len(correlation)
    filters, innovations = np.zeros((size, size)), np.ones(size)
    for order in range(size):
        filters[order, 0] = 1
    for order in range(1, size):
        reflection = 0.0
        for lag in range(order):
            reflection -= (
                filters[order - 1, lag] * correlation[order - lag] / innovations[order - 1]
            )
        for lag in range(1, order + 1):
            filters[order, lag] = (
                filters[order - 1, lag] + reflection * filters[order - 1, order - lag]
            )
        innovations[order] = innovations[order - 1] * (1 - reflection**2)
    return filters, innovations
