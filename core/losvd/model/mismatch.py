"""How a galaxy's lines can differ from any template's, in ways that residuals do not show.

A library's velocity zero point, its resolution and the data's, and the depth of its lines all act
like a change of LOSVD. Each is a set of linear columns here; `Priors` has their sizes.
"""

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Floats
from losvd.model.broadening import broaden
from losvd.model.marginal import Block
from losvd.model.priors import Priors
from losvd.model.spectrum import Spectrum

_BALMER = np.array([6562.80, 4861.33, 4340.46, 4101.73])


class Mismatch:
    """Builds the columns of template mismatch for one segment."""

    def __init__(self, priors: Priors, spectrum: Spectrum) -> None:
        self._priors = priors
        self._pixel = np.gradient(SPEED_OF_LIGHT * np.log(spectrum.rest))
        self._hats = spectrum.hat_functions(priors.depth_stretch)
        self._hat_sums = self._hats.sum(axis=0)
        # Their squares sum to 1, so the variance is the same at every pixel.
        self._patches = np.sqrt(spectrum.hat_functions(priors.stretch))
        self._small_patches = np.sqrt(self._hats)
        self._velocity_error = np.interp(spectrum.rest, *np.transpose(priors.velocity_errors))
        self._instrumental = spectrum.instrumental_sigma

    def _common(self, shifted: Floats, losvd: Floats, step: float) -> Floats:
        """Return (P, n): the derivatives by velocity, resolution, each wing and asymmetry.

        Args:
            shifted: (P, V) a spectrum at each velocity.
            losvd: (V,) on a grid of `step` km/s.
        """
        stars, inner = shifted @ losvd, losvd[1:-1]
        moved = shifted @ np.convolve(inner, [-1, 0, 1]) / (2 * step)
        # A fractional change e of the resolution adds a variance of 2 e sigma^2.
        widened = shifted @ np.convolve(inner, [1, -2, 1]) * (self._instrumental / step) ** 2
        widths = [width / self._pixel for width in self._priors.wing_widths]
        winged = np.column_stack([_smoothed(stars, width) for width in widths])
        lopsided = widths[0] * np.gradient(winged[:, 0])
        return np.column_stack([moved, widened, winged - stars[:, None], lopsided])

    def blocks(
        self, shifted: Floats, losvd: Floats, step: float, multiplier: Floats
    ) -> list[Block]:
        """Return all the columns, given also the (P,) continuum that scales the stars."""
        priors, stars, common = self._priors, shifted @ losvd, self._common(shifted, losvd, step)
        moved, widened = common.T[:2]
        smooth = self._hats @ (stars.astype(np.float32) @ self._hats / self._hat_sums)
        return [
            Block(priors.mismatch, common, multiplier),
            Block(priors.local_velocity, self._patches, multiplier * moved * self._velocity_error),
            Block(priors.local_width, self._patches, multiplier * widened),
            Block(
                priors.local_depth, self._small_patches, multiplier * (stars - smooth), local=True
            ),
        ]


def balmer_blocks(
    priors: Priors, spectrum: Spectrum, velocity: float, depth: Floats
) -> list[Block]:
    """Return the columns that deepen the Balmer lines of stars at `velocity`, of (P,) `depth`.

    H-alpha has its own, and the others share theirs.
    """
    offset = SPEED_OF_LIGHT * np.log(spectrum.rest / _BALMER[:, None]) - velocity
    near = [one for one in (offset[0], np.abs(offset[1:]).min(axis=0)) if np.abs(one).min() < 500]
    windows = [
        size * np.exp(-0.5 * np.minimum((one / width) ** 2, 30))
        for one in near
        for width, size in priors.balmer_errors
    ]
    return [Block(priors.balmer, np.column_stack(windows), depth)] if windows else []


def _smoothed(values: Floats, sigma: Floats) -> Floats:
    """Smooth (P,) `values` by (P,) `sigma` pixels, computing only three points to each sigma."""
    stride, pixel = max(int(sigma.min() / 3), 1), np.arange(len(values))
    return np.interp(pixel, pixel[::stride], broaden(values[:, None], sigma, stride)[:, 0])
