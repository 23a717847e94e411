"""The embedded libraries. `scripts/embed_data.py` makes their files."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from losvd import Library, LosvdError, TemplateLibrary, Wavelengths


class _Embedded(TemplateLibrary):
    file: ClassVar[str]
    credit: ClassVar[str]
    fwhm: ClassVar[float]

    def load(self, path: Path | None) -> Library:
        if path is not None:
            raise LosvdError(f"it is embedded and takes no path; give --templates {path} alone")
        with np.load(Path(__file__).with_name(f"{self.file}.npz")) as file:

            def unpacked(name: str) -> np.ndarray:
                return file[f"{name}_counts"] * file[f"{name}_per_count"].astype(float)

            return Library(
                Wavelengths(file["wavelength"], "air"),
                unpacked("flux"),
                self.fwhm,
                self.credit,
                ages=file["age"],
                metallicities=file["metallicity"],
                patterns=unpacked("pattern") if "pattern_counts" in file else None,
            )


class Miuscat(_Embedded):
    """200 MIUSCAT populations, 3480-9430 A at FWHM 2.51 A (embedded)."""

    name = file = "miuscat"
    priority = 10
    fwhm = 2.51
    credit = (
        "MIUSCAT stellar population models (Vazdekis et al. 2012, MNRAS 424, 157) and MILES stars "
        "(Sanchez-Blazquez et al. 2006, MNRAS 371, 703), copyright the MILES team, as distributed "
        "in sdss-mangadap"
    )


class Elodie(_Embedded):
    """ELODIE-based populations, 3900-6795 A at FWHM 0.55 A, for sharp data (embedded)."""

    name = file = "elodie"
    stands_in = True
    fwhm = 0.55
    credit = (
        "Stellar population models of Maraston & Stromback 2011 (MNRAS 418, 2785), from the ELODIE "
        "library (Prugniel et al. 2007), as distributed in sdss-mangadap"
    )
