"""Lets astropy quantities stand for the plain numbers of the settings."""

from collections.abc import Mapping
from typing import Any

from losvd.base.errors import LosvdError

_UNITS = {
    "fwhm": "Angstrom",
    "window": "Angstrom",
    "mask": "Angstrom",
    "vmax": "km/s",
    "velscale": "km/s",
}
# Every component takes these units. Angles that are not named here are distances on the sky.
_USUAL_UNITS = ("Angstrom", "km/s", "arcsec", "")
_IN_DEGREES = ("pa", "inclination")


def without_units(name: str, value: Any, of_component: bool = False) -> Any:
    """Return a setting or a component's option, with any quantities in it as plain numbers."""
    if isinstance(value, Mapping):
        return {key: without_units(key, item, True) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_units(name, item, of_component) for item in value]
    if not hasattr(value, "to_value"):
        return value
    wanted = _USUAL_UNITS if of_component else (_UNITS.get(name, ""),)
    for unit in ("deg",) if name in _IN_DEGREES else wanted:
        if value.unit.is_equivalent(unit):
            return value.to_value(unit)
    raise LosvdError(
        f"{name} cannot be in {value.unit or 'no unit'}; give it "
        + (
            f"in {wanted[0]} or an equivalent unit"
            if any(wanted) and not of_component
            else "as a number"
        )
    )
