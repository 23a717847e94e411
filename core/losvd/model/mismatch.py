"""How a galaxy's lines can differ from any template's, in ways that residuals do not show.

A library's velocity zero point, its resolution and the data's, and the depth of its lines all act
like a change of LOSVD. Each is a linear term here, with a prior whose size follows the scatter
between independent libraries that `benchmarks/library_differences.py` measures.
"""

from dataclasses import dataclass

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Floats
from losvd.model.broadening import broaden
from losvd.model.spectrum import Spectrum
from losvd.model.terms import Term

# (angstroms, km/s). Beyond 7400 A there is one library to compare with, so the largest is taken.
_LOCAL_SHIFT = ((4450, 7.0), (4750, 1.5), (5500, 1.5), (5800, 3.0), (6800, 3.0), (7400, 7.0))


@dataclass(frozen=True)
class Mismatch:
    """Standard deviations. Each has a part common to a whole spectrum, and a local part.

    Attributes:
        shift, local_shift: of the lines' velocity, in km/s. The local one is given at several
            wavelengths, since libraries agree best where they have most lines to calibrate on.
        width, local_width: of the resolution, as a fraction.
        depth, local_depth: of the lines' depth, as a fraction.
        wings: of the share of each line that is spread over each of the `wing_widths`, in km/s.
        lopsided: of the share that is moved from one near wing to the other.
        stretch, depth_stretch: the km/s over which the local parts change.
    """

    shift: float = 1.3
    local_shift: tuple[tuple[float, float], ...] = _LOCAL_SHIFT
    width: float = 0.03
    local_width: float = 0.015
    depth: float = 0.03
    local_depth: float = 0.04
    wings: tuple[float, ...] = (0.06, 0.03)
    lopsided: float = 0.01
    wing_widths: tuple[float, ...] = (250.0, 900.0)
    stretch: float = 30000.0
    depth_stretch: float = 1800.0


class MismatchTerms:
    """Makes the terms of one segment, whose names end in `suffix` if they are its own."""

    def __init__(self, sizes: Mismatch, spectrum: Spectrum, suffix: str) -> None:
        self._sizes, self._suffix = sizes, suffix
        self._pixel = np.gradient(SPEED_OF_LIGHT * np.log(spectrum.rest))
        self._tents = spectrum.tents(sizes.depth_stretch)
        # Their squares sum to 1, so the variance is the same at every pixel.
        self._patches = np.sqrt(spectrum.tents(sizes.stretch))
        self._small_patches = np.sqrt(self._tents)
        self._local_shift = np.interp(spectrum.rest, *np.transpose(sizes.local_shift))
        self._instrumental = spectrum.instrumental_sigma

    def _common(self, shifted: Floats, losvd: Floats, step: float) -> Floats:
        """Return (P, n): the changes for a unit of shift, width, each wing and lopsidedness.

        Args:
            shifted: (P, V) a spectrum at each velocity.
            losvd: (V,) on a grid of `step` km/s.
        """
        stars, inner = shifted @ losvd, losvd[1:-1]
        moved = shifted @ np.convolve(inner, [-1, 0, 1]) / (2 * step)
        # A fractional change e of the resolution adds a variance of 2 e sigma^2.
        widened = shifted @ np.convolve(inner, [1, -2, 1]) * (self._instrumental / step) ** 2
        widths = [width / self._pixel for width in self._sizes.wing_widths]
        winged = np.column_stack([_smoothed(stars, width) for width in widths])
        lopsided = widths[0] * np.gradient(winged[:, 0])
        return np.column_stack([moved, widened, winged - stars[:, None], lopsided])

    def __call__(
        self, shifted: Floats, losvd: Floats, step: float, multiplier: Floats
    ) -> list[Term]:
        """Return all the terms, given also the (P,) continuum that scales the stars."""
        sizes, stars, common = self._sizes, shifted @ losvd, self._common(shifted, losvd, step)
        moved, widened = common.T[:2]
        smooth = self._tents @ (stars @ self._tents / self._tents.sum(axis=0))
        local = [
            self._patches * (multiplier * column)[:, None]
            for column in (moved * self._local_shift, widened)
        ]
        return [
            Term(
                "mismatch",
                multiplier[:, None] * common,
                np.array([sizes.shift, sizes.width, *sizes.wings, sizes.lopsided]),
            ),
            Term(f"mismatch of velocity{self._suffix}", local[0], 1.0),
            Term(f"mismatch of width{self._suffix}", local[1], sizes.local_width),
            Term(
                f"mismatch of depth{self._suffix}",
                self._small_patches * (multiplier * (stars - smooth))[:, None],
                sizes.local_depth,
                local=True,
            ),
        ]


def _smoothed(values: Floats, sigma: Floats) -> Floats:
    """Smooth (P,) `values` by (P,) `sigma` pixels, computing only three points to each sigma."""
    stride, pixel = max(int(sigma.min() / 3), 1), np.arange(len(values))
    return np.interp(pixel, pixel[::stride], broaden(values[:, None], sigma, stride)[:, 0])
