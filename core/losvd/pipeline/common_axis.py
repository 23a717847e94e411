"""Puts results from each bin's own velocity grid onto the one axis of the results file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from losvd.base.arrays import Floats
from losvd.base.limits import MAX_VELOCITIES
from losvd.data.schema import BinArray
from losvd.model.grid import regular_grid

# Beyond this many velocities, the step grows for as long as every LOSVD stays well sampled.
_USUAL_VELOCITIES = 100
_STEPS_PER_SIGMA = 1.5


def common_axis(rows: Sequence[Mapping[str, Any]], velscale: float | None) -> Floats:
    """Return (V,) km/s that cover the grids of all these rows of the table."""
    fitted = [row for row in rows if "grid_step" in row]
    if not fitted:
        return np.arange(2.0)
    step = min(row["grid_step"] for row in fitted)
    # A grid's end stands for the light up to half of its step further out.
    low = min(row["grid_min"] - (row["grid_step"] - step) / 2 for row in fitted)
    high = max(row["grid_max"] + (row["grid_step"] - step) / 2 for row in fitted)
    if velscale is None and any(row["grid_step"] != step for row in fitted):
        sampled = min(
            max(row["grid_step"], row.get("sigma", np.inf) / _STEPS_PER_SIGMA) for row in fitted
        )
        wanted = min((high - low) / _USUAL_VELOCITIES, sampled)
        step = max(step, 5 * (wanted // 5), 5 * np.ceil((high - low) / (MAX_VELOCITIES - 3) / 5))
    return regular_grid(low - 0.999 * step, high + 0.999 * step, step)


class Resampler:
    """Interpolates from the grid of a bin with this `row` and (V,) mean LOSVD onto `axis`."""

    def __init__(self, row: Mapping[str, Any], losvd_mean: Floats, axis: Floats) -> None:
        position = (axis - row["grid_min"]) / row["grid_step"]
        nearest = position.clip(0, len(losvd_mean) - 1)
        distance = np.abs(nearest[:, None] - np.arange(len(losvd_mean)))
        # Catmull-Rom's cubic, which keeps a smooth LOSVD's mean and dispersion.
        near = (1.5 * distance - 2.5) * distance**2 + 1
        far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
        weights = np.where(distance < 1, near, np.where(distance < 2, far, 0))
        self._of_values = weights / weights.sum(axis=1, keepdims=True)
        within = np.minimum(position, len(losvd_mean) - 1 - position) + 0.5
        covered = 0.5 + within * row["grid_step"] / (axis[1] - axis[0])
        weights *= covered.round(6).clip(0, 1)[:, None]
        self._of_light = weights / np.maximum(weights @ losvd_mean, 0).sum()

    def array(self, declared: BinArray, values: Floats) -> Floats:
        """Return one bin's array on the axis.

        The LOSVD's arrays remain fractions of the light per step, and are 0 from half a step beyond
        the bin's grid. Other arrays keep their end values there.
        """
        of_losvd = declared.name.startswith("losvd_")
        places = [place for place, axis in enumerate(declared.axes) if axis == "velocity"]
        weights = self._of_light if of_losvd else self._of_values
        for place in places:
            values = np.moveaxis(np.moveaxis(values, place, -1) @ weights.T, -1, place)
        if of_losvd and len(places) == 1:
            # Rows are the ends of intervals, in ascending order.
            return np.sort(np.maximum(values, 0), axis=0) if values.ndim > 1 else values.clip(0)
        return values

    def draws(self, losvd: Floats) -> Floats:
        """Return (..., V) LOSVDs on the axis."""
        light = np.maximum(losvd @ self._of_light.T, 0)
        return (light / light.sum(axis=-1, keepdims=True)).astype(losvd.dtype)
