"""The continuum: a polynomial, and ripples finer than it.

Flux calibration and template mismatch leave ripples of a few tenths of a percent, which a fit
would otherwise explain with false wings on the LOSVD. A polynomial high enough to follow them
would waste information where there are none. So they are cosines with a normal prior, whose
amplitude each spectrum sets for itself.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import chebyshev

from losvd.base.arrays import SPEED_OF_LIGHT, Floats

RIPPLE_SCALE = 0.02  # of the continuum, over the number of half waves; a first guess
_SHORTEST_PERIOD = 3000.0  # km/s
_MOST_RIPPLES = 100


@dataclass(frozen=True)
class Continuum:
    """A Legendre series of `degree` that multiplies the stars or is added to them."""

    degree: int
    multiplicative: bool
    ripples: bool

    @property
    def flattening_degree(self) -> int:
        """Of the polynomial that templates are divided by, which this one must restore."""
        return min(self.degree, max(3, self.degree // 3)) if self.multiplicative else 0

    def over(self, share: float) -> "Continuum":
        """Return the continuum of a segment that is this `share` of the window."""
        return replace(self, degree=max(round(self.degree * share), self.flattening_degree))

    def ripple_shapes(self, rest: Floats) -> Floats:
        """Return (P, m) cosines beyond the polynomial, weaker as they grow finer."""
        position = np.log(rest / rest[0]) / np.log(rest[-1] / rest[0])
        span = SPEED_OF_LIGHT * np.log(rest[-1] / rest[0])
        first = self.degree // 2 + 1
        stop = int(np.ceil(min(2 * span / _SHORTEST_PERIOD, first + _MOST_RIPPLES)))
        half_waves = np.arange(first, stop if self.ripples else 0)
        # Chebyshev polynomials of cos(x) are the cosines of its multiples, and far quicker.
        cosines = chebyshev.chebvander(np.cos(np.pi * position), stop)[:, half_waves]
        return np.divide(cosines, half_waves, order="C")
