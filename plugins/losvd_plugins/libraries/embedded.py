"""The embedded libraries. `scripts/embed_data.py` makes their files."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from losvd import Floats, Library, LosvdError, TemplateLibrary, Wavelengths

_MIUSCAT = (
    "MIUSCAT stellar population models (Vazdekis et al. 2012, MNRAS 424, 157) and MILES stars "
    "(Sanchez-Blazquez et al. 2006, MNRAS 371, 703), copyright the MILES team"
)
_OUTER = (
    "metal-poor and young populations after Maraston et al. 2020 (MNRAS 496, 2962) and Maraston & "
    "Stromback 2011 (MNRAS 418, 2785)"
)
_ELODIE = (
    "models of Maraston & Stromback 2011 (MNRAS 418, 2785), from the ELODIE library (Prugniel et "
    "al. 2007)"
)


class _Embedded(TemplateLibrary):
    files: ClassVar[tuple[str, ...]]
    credit: ClassVar[str]
    fwhm: ClassVar[float]

    def load(self, path: Path | None) -> Library:
        if path is not None:
            raise LosvdError(f"it is embedded and takes no path; give --templates {path} alone")
        parts = list(map(_unpacked, self.files))
        flux, ages, metallicities = (
            np.concatenate([part[name] for part in parts])
            for name in ("flux", "age", "metallicity")
        )
        return Library(
            Wavelengths(parts[0]["wavelength"], "air"),
            flux,
            self.fwhm,
            f"{self.credit}, as distributed in sdss-mangadap",
            ages,
            metallicities,
            parts[0].get("pattern"),
            zero_point=0.0,
            further="--templates xsl (to 24,750 A) or emiles (1680-50,000 A), which are downloaded",
        )


def _unpacked(name: str) -> dict[str, Floats]:
    """Return a file's arrays, with those that are stored as integers scaled back."""
    with np.load(Path(__file__).with_name(f"{name}.npz")) as file:
        arrays = dict(file)
    for scaled in ("flux", "pattern"):
        if f"{scaled}_counts" in arrays:
            per_count = arrays[f"{scaled}_per_count"].astype(float)
            arrays[scaled] = arrays[f"{scaled}_counts"] * per_count
    return arrays


class Extended(_Embedded):
    """MIUSCAT, extended to [M/H] = -2.25 and 3 Myr; 3480-9430 A at FWHM 2.51 A (embedded)."""

    name = "extended"
    files = ("miuscat", "extension")
    priority = 10
    fwhm = 2.51
    credit = f"{_MIUSCAT}; {_OUTER}"


class Sharp(_Embedded):
    """The default populations with ELODIE's detail; 3900-6795 A at FWHM 0.55 A (embedded)."""

    name = "sharp"
    files = ("sharp", "elodie")
    stands_in = True
    fwhm = 0.55
    credit = f"{_MIUSCAT}; {_OUTER}; sharpened with {_ELODIE}"


class Miuscat(_Embedded):
    """The 200 MIUSCAT populations alone, 3480-9430 A at FWHM 2.51 A (embedded)."""

    name = "miuscat"
    files = ("miuscat",)
    fwhm = 2.51
    credit = _MIUSCAT


class Elodie(_Embedded):
    """ELODIE-based populations, 3900-6795 A at FWHM 0.55 A (embedded)."""

    name = "elodie"
    files = ("elodie",)
    fwhm = 0.55
    credit = f"Stellar population {_ELODIE}"
