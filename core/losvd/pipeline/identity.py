"""Asks whether a bin's lines belong to the galaxy at the stated redshift."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from losvd.base.arrays import MILKY_WAY, SPEED_OF_LIGHT
from losvd.pipeline.problem import Problem
from losvd.pipeline.redshift_finder import RedshiftFinder
from losvd.pipeline.region import BinData

_SUSPECT_DILUTION = 0.4
_OTHER_REDSHIFT = 1500.0  # km/s from the fitted velocity
# Below this cz, a galaxy's own stars overlap in velocity with those of the Milky Way.
_CLEAR_OF_STARS = 800.0  # km/s
_LEAST_STARLIGHT = 0.1


def identity_flags(
    data: BinData,
    redshifts: RedshiftFinder,
    problem: Problem,
    row: Mapping[str, Any],
    flags: Mapping[str, str],
) -> dict[str, str]:
    """Return the flag `foreground_star` or `wrong_redshift` with its note, if either applies."""
    systemic, poor_fit = SPEED_OF_LIGHT * np.log1p(data.redshift), "poor_fit" in flags
    near_zero = np.abs(problem.wide.velocity + systemic) < MILKY_WAY
    share = float(problem.pilot.mean(axis=0)[near_zero].sum())
    is_clear = not flags.keys() & {"poor_fit", "low_snr", "no_stars"}
    if is_clear and systemic > _CLEAR_OF_STARS and share > _LEAST_STARLIGHT:
        return {"foreground_star": f"{share:.0%} of the light is at rest in the Milky Way"}
    diluted = row["dilution"] > _SUSPECT_DILUTION
    if problem.match.is_certain and not (poor_fit or diluted):
        return {}

    if (velocity := redshifts.velocity(data)) is not None:
        if abs(velocity - row["mean"]) < _OTHER_REDSHIFT:
            return {}
        if abs(found := systemic + velocity) < MILKY_WAY:
            return {"foreground_star": f"the lines are at cz = {found:.0f} km/s"}
        redshift = np.expm1(found / SPEED_OF_LIGHT)
        return {
            "wrong_redshift": f"the lines match redshift {redshift:.4f}, not {data.redshift:.4f}"
        }
    # Young stars have weak lines, but their gas confirms the redshift.
    if poor_fit and not problem.about.has_emission and (diluted or not problem.match.detected):
        return {"wrong_redshift": f"no stellar lines match near redshift {data.redshift:.4f}"}
    return {}
