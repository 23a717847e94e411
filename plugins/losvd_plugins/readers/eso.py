"""One-dimensional spectra in the format of ESO's science archive (Phase 3)."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from losvd import Spectra
from losvd.fitsio import extension, header_number, open_fits, peek_primary

from .headers import in_medium
from .rows import Rows

# Their pipelines calibrate in air, though some releases leave that out of TUCD1.
_IN_AIR = ("XSHOOTER", "SHOOT", "UVES", "GIRAFFE", "FORS1", "FORS2", "FEROS", "HARPS", "EFOSC")
_ECHELLES = ("XSHOOTER", "SHOOT", "UVES", "FEROS", "HARPS", "ESPRESSO")
# LEGA-C's files state the slit's nominal 2500, but its galaxies do not fill the slit.
_LEGAC_PROGRAMMES, _LEGAC_POWER = ("194.A-2005", "1100.A-0949"), 3500


@dataclass(frozen=True)
class Eso(Rows):
    """An ESO Phase 3 spectrum, such as an ADP file of X-shooter, UVES or FORS."""

    name = "eso"
    priority = -1

    def recognises(self, path: Path) -> bool:
        return str(peek_primary(path).get("PRODCATG")).upper() == "SCIENCE.SPECTRUM"

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            header = hdus[0].header
            spectra = replace(
                self.read_table(hdus, extension(hdus, 1)), credit="ESO Science Archive"
            )
        instrument = str(header.get("INSTRUME", "")).upper().replace("-", "")
        is_bare = spectra.wavelengths.assumed or "TUCD" in spectra.wavelengths.origin
        if instrument in _IN_AIR and is_bare:
            spectra = in_medium(spectra, "air", f"the {instrument} pipeline's convention")
        power = header_number(header, "SPEC_RES")
        origin = f"SPEC_RES = {power or 0:g}"
        if str(header.get("PROG_ID")).startswith(_LEGAC_PROGRAMMES):
            power, origin = _LEGAC_POWER, "LEGA-C's effective R = 3500 (van der Wel et al. 2021)"
        if spectra.fwhm is not None or not power or power < 0:
            return spectra
        at = spectra.wavelengths.values
        # An echelle has a constant resolving power, and a single order a constant FWHM.
        is_echelle = instrument in _ECHELLES or "ECHELLE" in str(header.get("OBSTECH")).upper()
        fwhm = (at if is_echelle else float(np.median(at))) / power
        return replace(spectra, fwhm=fwhm, fwhm_origin=origin)
