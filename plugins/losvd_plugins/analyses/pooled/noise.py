"""The covariance of the noise between bins, from the residuals and whatever the file states.

It is a sum of known patterns with weights of greatest likelihood. Some are local: independent
spaxels, and spaxels correlated as the file states or else over several distances. Others span the
field: what the templates miss is in proportion to the light, and residual sky is the same in
every spaxel, or has a gradient. Weighting by the inverse integrates those spectra out.
"""

import numpy as np
from scipy import linalg, sparse

from losvd import Floats, Ints

from .scene import Sampling, membership

_CORRELATION_LENGTHS = (0.6, 1.0, 1.6, 2.6, 4.2)  # spaxels
# Resampled cubes have a nearly singular covariance, which would magnify any error of the model.
_LEAST_INDEPENDENT = 0.02  # of each bin's variance
_ITERATIONS = 12
_FEWEST_BINS = 8  # needed to tell field-wide noise from local noise


class SpatialNoise:
    """The patterns of covariance between B bins, and their current weights."""

    def __init__(self, sampling: Sampling, stated: Floats | None) -> None:
        """`stated` is the (k, k) correlation of a spaxel with its neighbours, if it is known."""
        members = membership(sampling.bins)
        count = members.sum(axis=1)
        self._local = [np.diag(count)]
        if sampling.footprint is not None:
            index = sampling.footprint.index
            bins = np.where(index >= 0, sampling.bins[index], -1)
            if stated is None:
                self._local += [_gaussian_pairs(bins, one) for one in _CORRELATION_LENGTHS]
            else:
                self._local.append(_stated_pairs(bins, stated))
        self._spanning = np.empty((0, len(count)))
        if len(count) >= _FEWEST_BINS:
            position = members @ np.nan_to_num(sampling.position) / count[:, None]
            sky = count / np.abs(members @ np.nan_to_num(sampling.signal)).clip(1e-300)
            self._spanning = np.vstack(
                [np.ones(len(count)), sky, *(sky * (position - position.mean(axis=0)).T)]
            )
            self._spanning = self._spanning[self._spanning.any(axis=1)]
        self._weights = np.array([1 / np.mean(np.diag(one) / count) for one in self._local])
        self._spanning_weights: Floats | None = None

    def learn(self, residuals: Floats, scatter: Floats) -> Floats:
        """Return the (B, B) covariance of (B, n) samples, whose noise goes as the `scatter`."""
        sample = (residuals / scatter[:, None]) @ (residuals / scatter[:, None]).T
        sample /= residuals.shape[1]
        spanning = self._spanning / scatter
        spanning /= np.linalg.norm(spanning, axis=1, keepdims=True)
        local, level = self._weights, np.mean(np.diag(sample))
        wide = np.ones(len(spanning)) if self._spanning_weights is None else self._spanning_weights
        for _ in range(_ITERATIONS):
            summed = sum(weight * one for weight, one in zip(local, self._local, strict=True))
            unit = np.outer(*[np.diag(summed) ** -0.5] * 2)
            near = summed * unit + _LEAST_INDEPENDENT * np.eye(len(sample))
            covariance = level * (near + (spanning.T * wide) @ spanning)
            precision = linalg.cho_solve(linalg.cho_factor(covariance), np.eye(len(covariance)))
            spread = precision @ sample @ precision
            # Each weight is scaled by the ratio of the observed to the expected variance.
            local = local * [
                np.vdot(spread, one * unit) / np.vdot(precision, one * unit) for one in self._local
            ]
            wide = (
                wide
                * np.vecdot(spanning @ spread, spanning)
                / np.vecdot(spanning @ precision, spanning)
            )
            level *= np.vdot(spread, near) / np.vdot(precision, near)
        self._weights, self._spanning_weights = local.clip(1e-3 * local.max()), wide.clip(0.1)
        return level * (near + (spanning.T * wide) @ spanning) * np.outer(scatter, scatter)


def _gaussian_pairs(bins: Ints, length: float) -> Floats:
    """Return (B, B) sums over pairs of spaxels of a Gaussian correlation, for a map of bins."""
    members = membership(bins.ravel())

    def along(size: int) -> sparse.csr_array:
        correlation = np.exp(-0.5 * (np.subtract.outer(*[np.arange(size)] * 2) / length) ** 2)
        return sparse.csr_array(correlation * (correlation > 1e-5))

    rows, columns = bins.shape
    down = members @ sparse.kron(along(rows), sparse.eye_array(columns), "csr")
    across = members @ sparse.kron(sparse.eye_array(rows), along(columns), "csr")
    return (down @ across.T).toarray()


def _stated_pairs(bins: Ints, correlation: Floats) -> Floats:
    """Return (B, B) sums over pairs of spaxels of a (k, k) correlation, for a map of bins."""
    count, (rows, columns) = bins.max() + 1, bins.shape
    padded, pairs = (
        np.pad(bins, len(correlation) // 2, constant_values=-1),
        np.zeros((count + 1,) * 2),
    )
    for (row, column), value in np.ndenumerate(correlation):
        np.add.at(pairs, (bins, padded[row : row + rows, column : column + columns]), value)
    # A correlation that was cut off at some distance is not quite positive definite.
    variance, axes = np.linalg.eigh((pairs + pairs.T)[:-1, :-1] / 2)
    return (axes * variance.clip(0)) @ axes.T
