"""SAMI's maps of stellar and gas velocity."""

from dataclasses import dataclass, replace
from pathlib import Path

from losvd import FieldReader, LosvdError, VelocityField
from losvd.fitsio import peek, peek_primary

from .image import VelocityMap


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
        return replace(
            VelocityMap().read(path),
            convention="rest",
            tracer="stars" if "DP_NAME" in header else "gas",
            name=str(header.get("CATID", "")),
        )
