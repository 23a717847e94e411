"""The kinematic position angle and the systemic velocity, with their errors."""

import numpy as np

from losvd import Floats, Ints
from losvd.results import RotationAxis, Streaming, direction
from losvd.stats import median_and_error

from .sums import DRAWS

_BINS_PER_RING = 16
_CLEAR_ANGLE = 20.0  # degrees; a joint fit's axis is reported if its error is smaller
_FEWEST_IN_CORE, _LARGEST_CORE = 5, 0.4  # a number of bins, and a fraction of all bins
_CLEAR_REVERSAL = 4.0  # sigma; high, because several radii are tried


class KinematicFrame:
    """Measures the rotation axis and the systemic velocity in parts of a `field` of n bins.

    Args:
        shared: (n,) km/s, the error that all bins share.
        draws: (m, n) km/s of the field's posterior, shared error included. Without them the bins
            are independent, and each is drawn from its own scatter.
    """

    def __init__(
        self,
        field: Streaming,
        shared: Floats,
        rng: np.random.Generator,
        draws: Floats | None = None,
    ) -> None:
        self._field, self._shared, self._axis = field, shared, field.axis()
        self._noise = None
        if draws is None:
            self._noise = rng.standard_normal((DRAWS, len(shared)), np.float32)
            draws = (
                field.velocity + (self._axis.scatter if self._axis else field.error) * self._noise
            )
        self._draws = draws

    def whole(self) -> dict[str, float]:
        """Return `pa_kin` and `v_sys` of all the bins, with their errors."""
        return self._measure(np.arange(len(self._shared)), self._axis)

    def ring(self, beyond: Floats, width: float) -> dict[str, float]:
        """Return the same for a ring; `beyond` is each bin's radius minus the ring's, in arcsec.

        A ring with few bins borrows the nearest others. It is NaN if they shift its radius too far.
        """
        count = max(np.count_nonzero(np.abs(beyond) <= width / 2), _BINS_PER_RING)
        chosen = np.argsort(np.abs(beyond), kind="stable")[:count]
        values = self._measure(chosen, self._field.axis(chosen))
        if abs(np.median(beyond[chosen])) > width:
            return dict.fromkeys(values, np.nan)
        if not self._field.paired[chosen].any():
            values |= dict.fromkeys(["v_sys", "v_sys_err", "v_sys_syserr"], np.nan)
        return values

    def counter_rotating_core(self, radius: Floats) -> float | None:
        """Return the radius in arcsec of any counter-rotating core, given the bins' (n,) radii."""
        outwards = np.argsort(radius, kind="stable")
        most = int(_LARGEST_CORE * len(radius))
        if most < _FEWEST_IN_CORE:
            return None
        outer = outwards[most:]
        pa, _ = self._position_angle(outer, self._field.axis(outer))
        if np.isnan(pa):
            return None
        along, clearest, found = self._field.position @ direction(pa), _CLEAR_REVERSAL, None
        for count in np.unique(np.geomspace(_FEWEST_IN_CORE, most, 10).astype(int)):
            inner = outwards[:count]
            offset = along[inner] - along[inner].mean()
            # Use the formal errors, since the scatter about a symmetric field includes the core.
            own = None if self._noise is None else self._field.error[inner] * self._noise[:, inner]
            spread = np.std((self._draws[:, inner] if own is None else own) @ offset)
            reversal = -(self._field.velocity[inner] @ offset) / max(spread, 1e-30)
            if reversal > clearest:
                clearest, found = reversal, float(radius[inner[-1]])
        return found

    def _measure(self, chosen: Ints, axis: RotationAxis | None) -> dict[str, float]:
        field = self._field
        shared = np.average(self._shared[chosen], weights=field.light[chosen])
        spread = median_and_error(field.systemic(self._draws, chosen))[1]
        pa, pa_error = self._position_angle(chosen, axis)
        values = {
            "pa_kin": pa,
            "pa_kin_err": pa_error,
            "v_sys": field.systemic(field.velocity[None], chosen)[0],
            "v_sys_err": max(spread, shared) if self._noise is None else np.hypot(spread, shared),
            "v_sys_syserr": shared,
        }
        return {name: float(value) for name, value in values.items()}

    def _position_angle(self, chosen: Ints, axis: RotationAxis | None) -> tuple[float, float]:
        """Return the position angle and its error in degrees; NaN without clear rotation."""
        if axis is None:
            return np.nan, np.nan
        if self._noise is None:
            if (error := angle_error(axis, self._draws[:, chosen])) < _CLEAR_ANGLE:
                return axis.pa, error
        elif axis.is_clear:
            draws = self._field.velocity[chosen] + axis.scatter * self._noise[:, chosen]
            return axis.pa, angle_error(axis, draws)
        return np.nan, np.nan


def angle_error(axis: RotationAxis, draws: Floats) -> float:
    """Return the error in degrees of an axis, given (m, n) draws of its velocities."""
    return float(median_and_error((axis.angles(draws) - axis.pa + 180) % 360 - 180)[1])
