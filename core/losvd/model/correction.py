"""Corrects the linearised likelihood where it errs most: with the width of the LOSVD.

Broader lines change what the templates can absorb, and the determinant of that integral. Both are
smooth in one number, the LOSVD's mean distance from its centre. So the exact likelihood is
evaluated for a narrow, a typical and a broad LOSVD, and the gap is followed by a parabola.
"""

from typing import NamedTuple

import numpy as np

from losvd.base.arrays import Floats
from losvd.model.linear_model import LinearModel
from losvd.model.terms import Marginal

_FURTHEST = 5.0  # mean distances; light beyond counts as no further
_TAIL = 12  # the narrowest and the broadest twelfth of the draws


class WidthCorrection(NamedTuple):
    """Adds slope x + curvature x^2 to chi-squared, for x = `distance` @ LOSVD on `velocity`."""

    velocity: Floats
    distance: Floats
    slope: float
    curvature: float

    @classmethod
    def of(
        cls, model: LinearModel, marginal: Marginal, velocity: Floats, draws: Floats
    ) -> "WidthCorrection":
        """Measure it on (n, V) draws, about whose mean `marginal` is linearised."""
        typical = draws.mean(axis=0)
        distance = np.abs(velocity - typical @ velocity)
        distance = np.minimum(distance, _FURTHEST * (typical @ distance))
        distance -= typical @ distance
        ordered, tail = draws[np.argsort(draws @ distance)], len(draws) // _TAIL
        tried = np.array([ordered[:tail].mean(axis=0), typical, ordered[-tail:].mean(axis=0)])
        gap = model.exact_chi2(marginal, velocity, tried) - np.sum(tried @ marginal.form * tried, 1)
        x = tried @ distance + [-1e-3, 0, 1e-3]
        slopes = np.diff(gap) / np.diff(x)
        # A negative curvature would grow without bound beyond the draws.
        curvature = max((slopes[1] - slopes[0]) / (x[2] - x[0]), 0)
        slope = (gap[2] - gap[0]) / (x[2] - x[0]) - curvature * (x[0] + x[2])
        return cls(velocity, distance, slope, curvature)

    def form(self, velocity: Floats) -> Floats:
        """Return the (V, V) addition to the form of chi-squared on any grid."""
        distance = np.interp(velocity, self.velocity, self.distance)
        linear = self.slope * (distance + distance[:, None]) / 2
        return linear + self.curvature * np.outer(distance, distance)
