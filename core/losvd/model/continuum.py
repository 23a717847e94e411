"""The continuum: a polynomial, and ripples finer than it.

Flux calibration and template mismatch leave ripples of a few tenths of a percent, which a fit
would otherwise explain with false wings on the LOSVD. A polynomial high enough to follow them
would waste information where there are none. So they are cosines with a normal prior, whose
amplitude each spectrum sets for itself.
"""

from dataclasses import dataclass, replace

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Floats

_SHORTEST_PERIOD = 3000.0  # km/s
_MOST_RIPPLES = 100
_FREE_DEGREE = 8


@dataclass(frozen=True)
class Continuum:
    """A Legendre series of `degree` that multiplies the stars or is added to them."""

    degree: int
    multiplicative: bool
    ripples: bool

    @property
    def flattening_degree(self) -> int:
        """The degree of the polynomial that normalises the templates, which this one restores."""
        return min(self.degree, max(3, self.degree // 3)) if self.multiplicative else 0

    @property
    def free_degree(self) -> int:
        """The highest degree whose coefficient has a flat prior."""
        return (
            min(self.degree, _FREE_DEGREE) if self.ripples and self.multiplicative else self.degree
        )

    def over(self, share: float) -> "Continuum":
        """Return the continuum of a segment that is this `share` of the window."""
        return replace(self, degree=max(round(self.degree * share), self.flattening_degree))

    def ripple_shapes(self, rest: Floats) -> Floats:
        """Return (P, m) cosines finer than the polynomial, with amplitudes of 1 / frequency."""
        position = np.log(rest / rest[0]) / np.log(rest[-1] / rest[0])
        span = SPEED_OF_LIGHT * np.log(rest[-1] / rest[0])
        first = self.degree // 2 + 1
        stop = int(np.ceil(min(2 * span / _SHORTEST_PERIOD, first + _MOST_RIPPLES)))
        half_waves = np.arange(first, stop if self.ripples else 0, dtype=np.float32)
        return np.cos(np.outer((np.pi * position).astype(np.float32), half_waves)) / half_waves
