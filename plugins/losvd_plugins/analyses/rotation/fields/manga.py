"""The MAPS files of MaNGA's data-analysis pipeline."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits

from losvd import FieldReader, Floats, LosvdError, VelocityField, unknown_name
from losvd.fitsio import extension, header_number, open_fits, peek_primary, to_sigma

_UNRELIABLE, _DO_NOT_USE = 1 << 5, 1 << 30
_BAD = _UNRELIABLE | _DO_NOT_USE
_STELLAR_WIDTHS = "STELLAR_SIGMA", "STELLAR_SIGMACORR"
_GAS_WIDTHS = "EMLINE_GSIGMA", "EMLINE_INSTSIGMA"


@dataclass(frozen=True)
class MangaMaps(FieldReader):
    """The velocities of the stars, or of one gas line, in a MaNGA MAPS file.

    Attributes:
        line: "stars", or an emission line such as "Ha-6564" or "Ha".
    """

    name = "manga-maps"
    line: str = "stars"

    def recognises(self, path: Path) -> bool:
        return peek_primary(path).get("DAPFRMT") == "MAPS"

    def read(self, path: Path) -> VelocityField:
        stars = self.line.lower() == "stars"
        velocity, flux = ("STELLAR_VEL", "SPX_MFLUX") if stars else ("EMLINE_GVEL", "EMLINE_GFLUX")
        width, instrument = _STELLAR_WIDTHS if stars else _GAS_WIDTHS
        with open_fits(path) as hdus:
            channel, line = (
                (..., "stars") if stars else self._channel(extension(hdus, velocity).header)
            )

            def image(name: str) -> Floats:
                return np.array(extension(hdus, name).data[channel])

            mask = image(f"{velocity}_MASK")
            error = to_sigma(image(f"{velocity}_IVAR"), "ivar", mask, _BAD)
            dispersion = None
            if width in hdus and instrument in hdus:
                # Some releases give the stars a second correction, which is not for use.
                correction = image(instrument).reshape(-1, *mask.shape)[0]
                variance = image(width) ** 2 - correction**2
                usable = (image(f"{width}_MASK").astype(int) & _BAD == 0) & (variance > 0)
                dispersion = np.sqrt(np.where(usable, variance, np.nan))
            east, north = extension(hdus, "SPX_SKYCOO").data
            header = hdus[0].header
            return VelocityField(
                -east,
                north,
                image(velocity),
                error[...],
                image(flux),
                psf_fwhm=header_number(header, "GFWHM" if stars else "RFWHM"),
                # The pipeline has already divided its offsets from SCINPVEL by 1 + z.
                convention="rest",
                tracer="stars" if stars else "gas",
                name=f"{header.get('PLATEIFU', '')} {line}".strip(),
                dispersion=dispersion,
            )

    def _channel(self, header: fits.Header) -> tuple[int, str]:
        """Return the line's plane and full name. Planes differ between releases."""
        planes = {header[key]: int(key[1:]) - 1 for key in header if re.fullmatch(r"C\d+", key)}
        wanted = self.line.lower()
        found = [name for name in planes if wanted in (name.lower(), name.lower().split("-")[0])]
        if not found:
            raise unknown_name("line", self.line, ["stars", *planes])
        if len(found) > 1:
            raise LosvdError(f"line {self.line!r} could be {' or '.join(found)}; name one")
        return planes[found[0]], found[0]
