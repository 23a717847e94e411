"""The size and shape of the galaxy, from a Sersic profile fitted to the cube's own image."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from losvd.base.arrays import Floats
from losvd.base.errors import LosvdError
from losvd.results.fit import Fit
from losvd.results.onsky.cells import Cells
from losvd.results.onsky.usable import on_stars

_FEWEST_CELLS = 12
_MOST_CELLS = 2000  # near the centre, and as many again over the rest of the field
_LEAST_CONTRAST = 1.5  # the ratio of the brightest to the faintest part of the model
_REMEDY = "measure the galaxy's size and shape; give its --radius, --ellipticity and --pa"
_INDICES = (0.4, 6.0)
_USUAL_MISFIT = 0.1  # in log flux; the robust loss discounts stars and companions beyond it


@dataclass(frozen=True)
class LightProfile:
    """The shape of the surface brightness as observed, with no correction for seeing.

    Attributes:
        half_light_radius: arcsec along the major axis, with the light beyond the field counted.
        ellipticity: 1 - b / a.
        pa: the position angle of the major axis, from 0 to 180 degrees east of north.
    """

    half_light_radius: float
    ellipticity: float
    pa: float

    @classmethod
    def of(cls, fit: Fit, centre: ArrayLike) -> "LightProfile":
        """Fit the image about a centre in arcsec. The profile has a core, for the seeing."""
        from scipy.optimize import least_squares

        cells = Cells.of(fit)
        known = np.isfinite(cells.signal) & ~on_stars(fit, cells.bin)
        if np.count_nonzero(cells.light[known]) < _FEWEST_CELLS:
            raise LosvdError(f"there are too few spectra to {_REMEDY}")
        offset, signal = cells.position[known] - np.asarray(centre), cells.signal[known]
        outwards = np.argsort(np.hypot(*offset.T))
        offset, signal = offset[outwards], signal[outwards]
        light = signal.clip(0)
        half = np.searchsorted(light.cumsum(), light.sum() / 2)
        radius = max(float(np.hypot(*offset[half])), cells.size)
        # Residuals are relative above this level, and absolute below it, where noise dominates.
        knee = np.quantile(light, 0.5, weights=light, method="inverted_cdf") / 3

        stride = 1 + len(signal) // _MOST_CELLS
        taken = np.r_[: min(_MOST_CELLS, len(signal)), _MOST_CELLS : len(signal) : stride]
        area = np.where(taken < _MOST_CELLS, 1, stride)
        places, level = offset[taken] / radius, np.arcsinh(signal[taken] / knee)

        def misfit(parameters: Floats) -> Floats:
            model = _brightness(_squared_radius(places, *parameters[4:]), *parameters[:4])
            scaled = (np.arcsinh(model) - level) / _USUAL_MISFIT
            return np.sign(scaled) * np.sqrt(area * np.log1p(scaled**2))

        bounds = [(-30, 30), (-4, 4), _INDICES, (1e-3, 3), (-1.5, 1.5), (-1.5, 1.5)]
        start = [1, 0, 1.5, 0.15, 0.01, 0.01]
        best = least_squares(misfit, start, bounds=np.transpose(bounds), ftol=1e-6).x
        model = _brightness(_squared_radius(places, *best[4:]), *best[:4])
        if model.max() < _LEAST_CONTRAST * model.min():
            raise LosvdError(f"the light is too even, as that of summed bins is, to {_REMEDY}")
        shear, angle = np.hypot(*best[4:]), np.degrees(np.arctan2(best[5], best[4])) / 2
        major = radius * _half_light(*best[1:4]) * np.exp(shear)
        return cls(float(major), float(1 - np.exp(-2 * shear)), float(angle % 180))


def _squared_radius(offset: Floats, plus: float, cross: float) -> Floats:
    """Return the (n,) product of the semi-axes of the ellipse through each of (n, 2) offsets.

    The ellipse is given by two shear components, which unlike the PA are smooth for round shapes.
    """
    east, north = -offset[:, 0], offset[:, 1]
    shear = np.hypot(plus, cross) + 1e-12
    aligned = (plus * (north**2 - east**2) + cross * 2 * north * east) / shear
    return np.cosh(2 * shear) * (east**2 + north**2) - np.sinh(2 * shear) * aligned


def _brightness(
    squared: Floats, log_level: float, log_radius: float, index: float, core: float
) -> Floats:
    scaled = (squared / np.exp(2 * log_radius) + core**2) ** (0.5 / index)
    return np.exp(log_level - (2 * index - 1 / 3) * (scaled - 1))


def _half_light(log_radius: float, index: float, core: float) -> float:
    radii = np.exp(log_radius) * np.geomspace(1e-3, 1e3, 2001)
    in_ring = radii**2 * _brightness(radii**2, 0, log_radius, index, core)
    return float(np.interp(in_ring.sum() / 2, in_ring.cumsum() - in_ring / 2, radii))
