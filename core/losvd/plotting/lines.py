"""Which emission lines of a fit to show, and under what names."""

import re
from dataclasses import dataclass

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Bools, Ints
from losvd.results.fit import Fit
from losvd.results.leading import with_values

DETECTED = 3.0  # sigma
_MOST_GROUPS = 4
_BLENDED = 2000.0  # km/s
_LEAST_MARGIN = 900.0  # km/s
_GREEK = {"a": "alpha", "b": "beta", "g": "gamma", "d": "delta", "eps": "epsilon"}
# A name does not say whether its line is forbidden, so the usual permitted ones are listed.
_PERMITTED = re.compile(r"He[IVX]+\d+|OI8446|(MgII|CaII|CIV)\d+")


@dataclass(frozen=True)
class LineGroup:
    """Lines that lie close enough together to share a panel.

    Attributes:
        low, high: the range of rest-frame air angstroms that contains them, at the gas velocities.
        names: as in the columns `flux_NAME`.
    """

    low: float
    high: float
    names: tuple[str, ...]


def line_label(name: str) -> str:
    """Return a line's name as it is printed, for matplotlib: "OIII5007" is [O III] 5007."""
    if name.endswith("_broad"):
        return f"Broad {line_label(name.removesuffix('_broad'))}"
    if name[0] == "H" and name[1:] in _GREEK:
        return rf"H$\{_GREEK[name[1:]]}$"
    if not (parts := re.fullmatch(r"([A-Z][a-z]?)([IVX]+)(\d+)", name)):
        return name
    ion = f"{parts[1]} {parts[2]}"
    return f"{ion} {parts[3]}" if _PERMITTED.fullmatch(name) else f"[{ion}] {parts[3]}"


def bins_with_gas(fit: Fit) -> Bools:
    """Return (B,), true where any lines are detected; elsewhere `gas_model` is noise."""
    velocities = [fit.table[name].value for name in with_values(fit, "gas_v", "gas_broad_v")]
    return np.isfinite(np.reshape(velocities, (-1, len(fit)))).sum(axis=0) > 0


def detected_lines(fit: Fit, numbers: Ints | None = None) -> dict[str, float]:
    """Return the flux of each line that is detected in the bins `numbers`, brightest first.

    The flux is summed over those of the bins that have gas. By default, all bins are searched.
    """
    if "gas_v" not in fit.table.colnames:
        return {}
    numbers = np.arange(len(fit)) if numbers is None else numbers
    with_gas, totals = numbers[bins_with_gas(fit)[numbers]], {}
    for column in fit.schema.columns:
        if column.name.startswith("flux_") and column.has_error and column.wavelengths:
            flux, error = (fit.table[one.name].value[with_gas] for one in (column, column.error))
            # With many bins, a few pass the threshold by chance, so over 2% of them must.
            if np.count_nonzero(flux > DETECTED * error) > len(with_gas) // 50:
                totals[column.name.removeprefix("flux_")] = float(np.nansum(flux))
    return dict(sorted(totals.items(), key=lambda line: -line[1]))


def line_groups(fit: Fit, numbers: Ints | None = None) -> list[LineGroup]:
    """Return the groups that hold the brightest of the `detected_lines`, from blue to red."""
    flux = detected_lines(fit, numbers)
    members = sorted((at, name) for name in flux for at in fit.column(f"flux_{name}").wavelengths)
    if not members:
        return []
    chosen = slice(None) if numbers is None else numbers
    v, width = (
        np.fmax.reduce([fit.table[name].value[chosen] for name in with_values(fit, *names)])
        for names in (("gas_v", "gas_broad_v"), ("gas_sigma", "gas_broad_sigma"))
    )
    margin = max(_LEAST_MARGIN, 4 * np.nanmedian(width))
    blue, red = np.exp(
        (np.nanpercentile(v, [1, 99]) + np.array([-margin, margin])) / SPEED_OF_LIGHT
    )

    at = np.array([wavelength for wavelength, _ in members])
    breaks = np.flatnonzero(SPEED_OF_LIGHT * np.diff(np.log(at)) > _BLENDED) + 1
    rest = fit.data.wavelengths.at_rest(float(np.median(fit.data.redshift[chosen])))
    groups = {}
    for run in np.split(np.arange(len(at)), breaks):
        names = tuple(dict.fromkeys(members[place][1] for place in run))
        group = LineGroup(float(blue * at[run[0]]), float(red * at[run[-1]]), names)
        covered = np.any((rest > at[run[0]] - 5) & (rest < at[run[-1]] + 5))
        # For a widely spaced doublet, only the member that it is named after is shown.
        if covered and (names not in groups or f"{at[run[0]]:.0f}" in names[0]):
            groups[names] = group
    brightest = sorted(groups, key=lambda names: -max(flux[name] for name in names))[:_MOST_GROUPS]
    return sorted((groups[names] for names in brightest), key=lambda group: group.low)
