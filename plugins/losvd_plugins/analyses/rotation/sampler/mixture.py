"""Mixtures of heavy-tailed distributions, which give proposals their rough shape."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from losvd import Floats
from losvd.kernels import kernel

_DEGREES_OF_FREEDOM = 8
_COMPONENTS = 5


@dataclass(frozen=True)
class Mixture:
    """C Student-t distributions in D dimensions.

    Attributes:
        weights: (C,), summing to 1.
        centres: (C, D).
        factors: (C, D, D) Cholesky factors of the scale matrices.
    """

    weights: Floats
    centres: Floats
    factors: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Return (count, D) draws."""
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        normal = rng.standard_normal((count, self.centres.shape[1]))
        tails = np.sqrt(_DEGREES_OF_FREEDOM / rng.chisquare(_DEGREES_OF_FREEDOM, (count, 1)))
        return self.centres[chosen] + tails * np.einsum("nij,nj->ni", self.factors[chosen], normal)

    @cached_property
    def _inverses(self) -> Floats:
        return np.linalg.inv(self.factors)

    @cached_property
    def _log_peaks(self) -> Floats:
        freedom, dimensions = _DEGREES_OF_FREEDOM, self.centres.shape[1]
        constant = math.lgamma((freedom + dimensions) / 2) - math.lgamma(freedom / 2)
        constant -= dimensions / 2 * math.log(freedom * math.pi)
        return constant + np.log(self.weights) - np.log(self.factors.diagonal(0, 1, 2)).sum(1)

    def log_terms(self, points: Floats) -> Floats:
        """Return (C, n) each weighted component's log density."""
        squares = _squared_distances(np.ascontiguousarray(points.T), self.centres, self._inverses)
        power = (_DEGREES_OF_FREEDOM + points.shape[1]) / 2
        return self._log_peaks[:, None] - power * np.log(1 + squares / _DEGREES_OF_FREEDOM)

    def log_density(self, points: Floats) -> Floats:
        """Return the log density at (n, D) points."""
        terms = self.log_terms(points)
        largest = terms.max(axis=0)
        return largest + np.log(np.exp(terms - largest).sum(axis=0))


@kernel
def _squared_distances(points: Floats, centres: Floats, inverses: Floats) -> Floats:
    """Return (C, n) the Mahalanobis distances squared of (D, n) points from each centre."""
    squares, whitened = np.zeros((len(centres), points.shape[1])), np.empty(points.shape[1])
    for component, total in enumerate(squares):
        for row in range(len(points)):
            whitened[:] = 0
            for column in range(row + 1):
                factor, centre = inverses[component, row, column], centres[component, column]
                for n, coordinate in enumerate(points[column]):
                    whitened[n] += factor * (coordinate - centre)
            for n in range(len(total)):
                total[n] += whitened[n] ** 2
    return squares


def fit_mixture(points: Floats, modes: Mixture, rng: np.random.Generator) -> Mixture:
    """Fit a mixture to (n, D) draws by expectation-maximisation.

    The modes and one broad component are added, to cover regions that the draws have missed.
    """
    mean, widest = points.mean(axis=0), modes.factors[0] @ modes.factors[0].T
    covariance = np.cov(points.T) + 0.01 * widest
    overall = np.linalg.cholesky(covariance)
    # Components start towards outlying draws, where one Gaussian fits worst.
    remoteness = (np.linalg.solve(overall, (points - mean).T) ** 2).sum(axis=0) ** 2 + 1e-9
    seeds = rng.choice(points, _COMPONENTS, replace=False, p=remoteness / remoteness.sum())
    equal = np.full(_COMPONENTS, 1 / _COMPONENTS)
    fit = Mixture(equal, (seeds + mean) / 2, np.array([overall] * _COMPONENTS))
    for _ in range(8):
        shares = softmax(fit.log_terms(points), axis=0) + 1e-9
        counts = shares.sum(axis=1)
        centres = shares @ points / counts[:, None]
        offsets = points - centres[:, None]
        scatter = (shares[:, :, None] * offsets).transpose(0, 2, 1) @ offsets
        # Shrinking towards the whole keeps a matrix from few points well shaped.
        shrunk = (scatter + 10 * covariance) / (counts + 10)[:, None, None]
        fit = Mixture(counts / counts.sum(), centres, np.linalg.cholesky(shrunk))
    return Mixture(
        np.concatenate([0.65 * fit.weights, [0.2], 0.15 * modes.weights]),
        np.concatenate([fit.centres, [mean], modes.centres]),
        np.concatenate([fit.factors, [1.4 * overall], modes.factors]),
    )
