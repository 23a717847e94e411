"""SAMI's maps of stellar and gas velocity."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from losvd import FieldReader, LosvdError, VelocityField
from losvd.fitsio import extension, open_fits, peek, peek_primary

from .image import VelocityMap, plane


@dataclass(frozen=True)
class SamiMap(FieldReader):
    """A SAMI map of stellar velocity, or of one-component gas velocity."""

    name = "sami-map"

    def recognises(self, path: Path) -> bool:
        header = peek_primary(path)
        stars = header.get("INSTRUME") == "AAOMEGA-SAMI" and "DP_NAME" in header
        # The gas maps name no instrument.
        return stars or (
            header.get("NAXIS") == 3 and header["NAXIS1"] == 50 and "V_ERR" in peek(path)
        )

    def read(self, path: Path) -> VelocityField:
        header = peek_primary(path)
        if header.get("DP_NAME", "VEL") != "VEL":
            raise LosvdError(f"this is a map of {header['DP_NAME']}; give the map of velocity")
        if header.get("NAXIS3", 1) > 1:
            raise LosvdError("this map has several components; give the one-component velocity")
        field = VelocityMap().read(path)
        return replace(
            _within_survey_cuts(field, path) if "DP_NAME" in header else field,
            convention="rest",
            tracer="stars" if "DP_NAME" in header else "gas",
            name=str(header.get("CATID", "")),
        )


def _within_survey_cuts(field: VelocityField, path: Path) -> VelocityField:
    """Blank the stellar velocities that fail SAMI's cuts, two of which need the dispersion map."""
    if field.error is None:
        return field
    usable, sigma = field.error < 30, None
    beside = path.with_name(path.name.replace("-velocity_", "-velocity-dispersion_"))
    if beside != path and beside.is_file():
        with open_fits(beside) as hdus:
            sigma, error = plane(hdus[0]), plane(extension(hdus, "SIG_ERR"))
        usable &= (sigma > 35) & (error < 0.1 * sigma + 25)
    return replace(field, v=np.where(usable, field.v, np.nan), dispersion=sigma)
