"""Asks whether a bin's lines belong to the galaxy at the stated redshift."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from losvd.base.arrays import MILKY_WAY, SPEED_OF_LIGHT
from losvd.data.library import Library
from losvd.pipeline.problem import Problem
from losvd.pipeline.region import BinData

# Lines as clear and as deep as this are not there by chance.
_BEYOND_DOUBT = 15.0
_SUSPECT_DILUTION = 0.4
_ELSEWHERE = 1500.0  # km/s from the fitted velocity
# Nearer than this, a galaxy's own stars can have the velocities of the Milky Way's.
_CLEAR_OF_STARS = 800.0  # km/s
_LEAST_STARLIGHT = 0.1
_CLEAR_SNR = 3.0
_CLEAR_LINE = 8.0  # errors


class Verdict(NamedTuple):
    """A flag, and the note that explains it."""

    flag: str
    note: str


def identify(
    data: BinData, examples: Library, problem: Problem, row: Mapping[str, Any], poor_fit: bool
) -> Verdict | None:
    """Return what the bin seems to be instead, if anything."""
    systemic = SPEED_OF_LIGHT * np.log1p(data.redshift)
    near_zero = np.abs(problem.scouted_velocity + systemic) < MILKY_WAY
    share = float(problem.scouted.mean(axis=0)[near_zero].sum())
    if not poor_fit and systemic > _CLEAR_OF_STARS and share > _LEAST_STARLIGHT:
        return Verdict("foreground_star", f"{share:.0%} of the light is at rest in the Milky Way")
    diluted = row["dilution"] > _SUSPECT_DILUTION
    if problem.lines.significance > _BEYOND_DOUBT and not (poor_fit or diluted):
        return None

    from losvd.prepare.line_matching import Correlator

    match = Correlator(data.wavelengths, examples).match(data.flux, data.error)
    if match is not None and match.is_secure:
        found = SPEED_OF_LIGHT * np.log1p(match.redshift)
        if abs(found - systemic - row["mean"]) < _ELSEWHERE:
            return None
        if abs(found) < MILKY_WAY:
            return Verdict("foreground_star", f"the lines are at cz = {found:.0f} km/s")
        return Verdict(
            "wrong_redshift",
            f"the lines match redshift {match.redshift:.4f}, not {data.redshift:.4f}",
        )
    gas = problem.model.gas
    if gas and np.sum(gas.significance[0] > _CLEAR_LINE) > 1:
        return None  # Young stars have weak lines, but their gas confirms the redshift.
    if poor_fit and row["snr"] > _CLEAR_SNR and (diluted or not problem.lines.detected):
        return Verdict(
            "wrong_redshift", f"no stellar lines match near redshift {data.redshift:.4f}"
        )
    return None
