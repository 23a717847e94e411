"""Ellipses on the sky, and how much of each bin's light they hold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from losvd import Fit, Floats
from losvd.results import Cells, Streaming, bin_sizes, direction

# Points spread evenly over the unit disc, as the seeds of a sunflower are.
_INDEX = np.arange(1000) + 0.5
_DISC = np.sqrt(_INDEX / len(_INDEX)) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * _INDEX)


@dataclass(frozen=True)
class Ellipses:
    """A family of ellipses that differ only in size.

    Attributes:
        centre: (2,) arcsec, to the west and to the north.
        ellipticity: 1 - b / a.
        pa: of the major axis, in degrees from north through east.
    """

    centre: Floats
    ellipticity: float
    pa: float

    @property
    def _axes(self) -> Floats:
        return np.array([direction(self.pa), (1 - self.ellipticity) * direction(self.pa + 90)])

    def radius_at(self, offset: Floats) -> Floats:
        """Return the (n,) semi-major axes of the ellipses through (n, 2) offsets."""
        return np.hypot(*(offset @ np.linalg.inv(self._axes)).T)

    def place(self, points: Floats) -> Floats:
        """Return (n, 2) positions of (n,) complex points, real along the major axis."""
        return self.centre + np.column_stack([points.real, points.imag]) @ self._axes


class Weights(NamedTuple):
    """Sums over the part of each of n bins that lies within each of A ellipses.

    Attributes:
        light, light_by_radius: (A, n).
        resolved: (A,) the fraction of <V^2> that survives the binning, for solid-body rotation.
    """

    light: Floats
    light_by_radius: Floats
    resolved: Floats


class Apertures:
    """The ellipses, laid over the bins of a velocity `field`."""

    def __init__(self, fit: Fit, field: Streaming, ellipses: Ellipses) -> None:
        self._cells, self._field, self._ellipses = Cells.of(fit), field, ellipses
        # The extra entry maps the bin number -1, of an unused cell, to -1.
        self._place = np.full(len(fit) + 1, -1)
        self._place[field.numbers] = np.arange(len(field.numbers))
        light = self._cells.light
        if fit.footprint is None:
            light = light * bin_sizes(fit)[self._cells.bin]
        used = self._place[self._cells.bin] >= 0
        self._bin, self._light = self._place[self._cells.bin[used]], light[used]
        offset = self._cells.position[used] - ellipses.centre
        self._distance, self._radius = np.hypot(*offset.T), ellipses.radius_at(offset)
        self._misplaced = np.hypot(*(offset - field.position[self._bin]).T)

    @property
    def cell_size(self) -> float:
        """The distance between neighbouring spaxels, in arcsec."""
        return self._cells.size

    def weights(self, radii: Floats) -> Weights:
        """Return the light of the spaxels whose centres lie within each of (A,) radii."""
        rows, count = [], len(self._field.numbers)
        for radius in radii:
            inside = self._radius <= radius
            bins, light, distance = self._bin[inside], self._light[inside], self._distance[inside]
            lost = light @ self._misplaced[inside] ** 2 / max(light @ distance**2, 1e-300)
            sums = (np.bincount(bins, terms, count) for terms in (light, light * distance))
            rows.append((*sums, max(1 - lost, 0) if light @ distance > 0 else 0))
        return Weights(*map(np.array, zip(*rows, strict=True)))

    def coverage(self, radius: float) -> float:
        """Return the share of an ellipse's area that has kinematics."""
        bins = self._cells.bin_at(self._ellipses.place(radius * _DISC))
        return float(np.mean(self._place[bins] >= 0))

    def widest(self, least_coverage: float) -> float:
        """Return the largest radius in arcsec with that coverage, or 0 if none has it."""
        trials = self._radius.max() * 0.98 ** np.arange(200)
        return next((float(r) for r in trials if self.coverage(r) >= least_coverage), 0.0)
