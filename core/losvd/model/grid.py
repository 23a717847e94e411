"""Chooses one bin's velocity grid, from an estimate of its LOSVD."""

from dataclasses import dataclass

import numpy as np

from losvd.base.arrays import Floats
from losvd.base.errors import LosvdError
from losvd.base.limits import MAX_VELOCITIES

_FEWEST = 5
_SEARCHED = 1500.0  # km/s either side of the lines, at least
_MOST_AUTOMATIC = 60  # steps, unless the resolution needs more
_FAINTEST_COMPANION = 0.02  # of the light


def gaussian(velocity: Floats, centre: float | Floats, sigma: float | Floats) -> Floats:
    """Return (..., V) Gaussian LOSVDs that sum to 1."""
    # The floor keeps products clear of denormal numbers, which are slow.
    shape = np.exp(-0.5 * np.minimum(((velocity - centre) / sigma) ** 2, 100))
    return shape / shape.sum(axis=-1, keepdims=True)


def regular_grid(low: float, high: float, step: float) -> Floats:
    """Return the multiples of `step` from `low` to `high`."""
    return float(step) * np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1)


def quantiles(losvd: Floats, velocity: Floats, shares: list[float]) -> Floats:
    """Return the velocities below which lie these `shares` of a (V,) LOSVD's light."""
    return np.interp(shares, np.cumsum(losvd), velocity + (velocity[1] - velocity[0]) / 2)


def regridded(losvd: Floats, velocity: Floats, onto: Floats) -> Floats:
    """Return a (V,) LOSVD on another grid, roughly; light beyond it goes to its ends."""
    half_step = (velocity[1] - velocity[0]) / 2
    below = np.interp((onto[1:] + onto[:-1]) / 2, velocity + half_step, np.cumsum(losvd))
    return np.maximum(np.diff(below, prepend=0, append=1), 0)


@dataclass(frozen=True)
class GridRule:
    """The limits on a bin's velocity grids, all in km/s.

    Attributes:
        reach: the largest velocity that the templates allow.
        instrumental: the dispersion of an unresolved line in the model.
        vmax, velscale: the user's half-range and step, where given.
    """

    reach: float
    instrumental: float
    vmax: float | None = None
    velscale: float | None = None

    def coarse(self, centre: float, sigma: float) -> Floats:
        """Return a coarse grid on which to look for all of the light."""
        half_range = max(_SEARCHED, 4.5 * sigma)
        step = np.clip(0.9 * self.instrumental, half_range / 60, half_range / 20)
        low, high = np.clip([centre - half_range, centre + half_range], -self.reach, self.reach)
        return regular_grid(low, high, step)

    def wide(self, losvd: Floats, velocity: Floats) -> Floats:
        """Return a grid with room for wings too faint to show in this estimate."""
        shares = [_FAINTEST_COMPANION / 2, 0.16, 0.5, 0.84, 1 - _FAINTEST_COMPANION / 2]
        first, low, middle, high, last = quantiles(losvd, velocity, shares)
        core = _core_sigma(losvd, velocity)
        width = min((high - low) / 2, 1.5 * core)
        half_range = max(4.2 * width, min(6.5 * width, 650), 4 * self.instrumental)
        margin = max(1.5 * width, 2 * self.instrumental)
        ends = min(middle - half_range, first - margin), max(middle + half_range, last + margin)
        return self._grid(*ends, min(core / 2.5, 0.6 * self.instrumental))

    def tight(self, losvd: Floats, velocity: Floats) -> Floats:
        """Return a grid with no empty velocities, for priors that would fill them with light."""
        first, last = quantiles(losvd, velocity, [0.01, 0.99])
        step = self.velscale or min(_core_sigma(losvd, velocity) / 1.7, 0.9 * self.instrumental)
        return self._grid(first - step / 2, last + step / 2, step)

    def _grid(self, low: float, high: float, finest: float) -> Floats:
        if self.vmax is not None:
            low, high = -self.vmax, self.vmax
        low, high = max(low, -self.reach), min(high, self.reach)
        step = self.velscale
        if step is None:
            step = max(finest, (high - low) / _MOST_AUTOMATIC, self.instrumental / 5)
            # Copies of a line further apart than this would no longer blend into a smooth profile.
            step = min(step, max(1.2 * self.instrumental, (high - low) / 200), (high - low) / 12)
            step = max(5.0 * round(step / 5), 5.0)
        elif self.vmax is None and (spare := _FEWEST * step - (high - low)) > 0:
            low, high = low - spare / 2, high + spare / 2
        return checked_grid(low, high, step)


def _core_sigma(losvd: Floats, velocity: Floats) -> float:
    """Return the dispersion, in km/s, of the Gaussian whose peak is as high as a (V,) LOSVD's."""
    return (velocity[1] - velocity[0]) / (np.sqrt(2 * np.pi) * losvd.max())


def checked_grid(low: float, high: float, step: float) -> Floats:
    """Return `regular_grid`, unless its size is outside the limits."""
    count = int(high / step + 1e-9) - int(low / step - 1e-9) + 1
    if count <= 2 * MAX_VELOCITIES:
        count = len(regular_grid(low, high, step))
    if not _FEWEST <= count <= MAX_VELOCITIES:
        raise LosvdError(
            f"{low:.0f} to {high:.0f} km/s in steps of {step:g} gives {count} velocities, outside "
            f"the limits of {_FEWEST} to {MAX_VELOCITIES}; change --vmax or --velscale"
        )
    return regular_grid(low, high, step)
