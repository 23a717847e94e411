"""The stellar populations that one component may have.

A spectrum measures only a component's share of the light times the depth of its lines. To get the
share, the depth has to follow from the lines' ratios, as it does for real populations. So a
component's K coefficients lie near a surface of two coordinates: age and metallicity.
"""

from dataclasses import dataclass

import numpy as np

from losvd import Floats, SharedModel

from ..pooled.field import FieldPrior

_BLEND = (0.12, 0.16)  # dex in age and metallicity, over which templates are averaged
_COMPOSITE = (0.35, 0.3)  # dex; the spread of a population that formed over a long time
_TYPICAL = (
    FieldPrior(0.8, 0.5, 0.08, (2, 0), has_axis=False),
    FieldPrior(-0.1, 0.3, 0.1, (2, 0), has_axis=False),
)
# Independent libraries differ by this much, in dex, beyond what the departures allow for. Old
# populations change so slowly that their ages differ most.
METALLICITY_FLOOR = 0.03
_AGE_FLOOR = ((2.0, 0.03), (10.0, 0.13))  # at these Gyr
_AGES = np.geomspace(0.001, 13.8, 500)  # Gyr
_LEAST_DEPARTURE = 0.03  # of the library's own scatter


@dataclass(frozen=True)
class AgeSurface:
    """Blends of the templates around an age and a metallicity.

    Attributes:
        scores: (T, K) the templates' coefficients.
        labels: (T, 2) their log10 age in Gyr, and [M/H].
        blend: (2,) the width of a blend.
        departures: (K, K); unit normals times this are likely departures from the surface.
    """

    scores: Floats
    labels: Floats
    blend: Floats
    departures: Floats

    priors = _TYPICAL

    @classmethod
    def of(cls, scores: Floats, labels: Floats) -> "AgeSurface":
        gaps = [np.median(np.diff(np.unique(one), append=one.max())) for one in labels.T]
        surface = cls(scores, labels, np.maximum(_BLEND, 0.45 * np.array(gaps)), np.empty(0))
        # Composite populations lie off the surface, which curves.
        rng = np.random.default_rng(0)
        mean, spread = np.transpose([prior[:2] for prior in _TYPICAL])
        centres = rng.normal(mean, spread, (200, 1, 2))
        weights = surface._weights(centres + rng.normal(0, _COMPOSITE, (200, 3, 2))).mean(axis=1)
        residuals = weights @ scores - surface(weights @ labels)[0]
        covariance = residuals.T @ residuals / len(residuals) + _LEAST_DEPARTURE**2 * np.eye(
            scores.shape[1]
        )
        return cls(scores, labels, surface.blend, np.linalg.cholesky(covariance).T)

    def __call__(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Return the (..., K) coefficients at (..., 2) coordinates, and (..., 2, K) slopes."""
        weights = self._weights(coordinates)
        coefficients, centre = weights @ self.scores, weights @ self.labels
        moments = np.stack([weights @ (one[:, None] * self.scores) for one in self.labels.T], -2)
        covariance = moments - centre[..., None] * coefficients[..., None, :]
        return coefficients, covariance / self.blend[:, None] ** 2

    def light_weighted(self, coordinates: Floats) -> Floats:
        """Return the (..., 2) mean log age and metallicity of the blends."""
        return self._weights(coordinates) @ self.labels

    def _weights(self, coordinates: Floats) -> Floats:
        scaled = self.labels / self.blend
        closeness = (coordinates / self.blend) @ scaled.T - 0.5 * np.sum(scaled**2, axis=1)
        weights = np.exp(np.maximum(closeness - closeness.max(axis=-1, keepdims=True), -40))
        return weights / weights.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class PlainSurface:
    """For templates without ages: the plane of the two leading coefficients, of K."""

    count: int

    priors = (FieldPrior(0, 1.0, 0.15, (2, 0), has_axis=False),) * 2

    @property
    def departures(self) -> Floats:
        return np.eye(self.count)[2:]

    def __call__(self, coordinates: Floats) -> tuple[Floats, Floats]:
        axes = np.eye(2, self.count)
        return coordinates @ axes, np.broadcast_to(axes, (*coordinates.shape, self.count))

    def light_weighted(self, coordinates: Floats) -> Floats:
        return np.full_like(coordinates, np.nan)


Surface = AgeSurface | PlainSurface


def true_ages(log_age: Floats) -> tuple[float, float]:
    """Return the median age in Gyr and its error, given (n,) draws of the library's log age.

    The prior is uniform in age, up to the age of the Universe.
    """
    if np.isnan(log_age).any():
        return np.nan, np.nan
    ages, floors = np.transpose(_AGE_FLOOR)
    width = np.hypot(log_age.std(), np.interp(np.log(_AGES), np.log(ages), floors))
    density = _AGES / width * np.exp(-0.5 * ((np.log10(_AGES) - log_age.mean()) / width) ** 2)
    below = (np.cumsum(density) - density / 2) / density.sum()
    low, middle, high = np.interp([0.16, 0.5, 0.84], below, _AGES)
    return middle, (high - low) / 2


def surface_of(model: SharedModel) -> Surface:
    """Return the surface that suits the model's library."""
    if model.populations is None:
        return PlainSurface(model.components)
    return AgeSurface.of(*model.populations)
