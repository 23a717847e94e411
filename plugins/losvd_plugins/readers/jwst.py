"""JWST cubes and extracted spectra, with the resolution of NIRSpec's dispersers."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

from losvd import Flagged, Floats, LosvdError, Spectra
from losvd.fitsio import open_fits, peek_primary

from .cube import Cube, holds_cube
from .headers import described, in_medium
from .stacking import one_of
from .tabular import table_spectra

_DO_NOT_USE = 1
# Fits, good to 0.3%, to STScI's dispersion tables (jwst_nirspec_*_disp.fits): the FWHM in angstroms
# as a polynomial in microns, and the microns that the grating covers. They take a FWHM of 2.2
# pixels, which is that of light that fills the slit.
_GRATINGS = {
    "G140M": ((-0.0553, 0.0601, 14.03), (0.7, 1.9)),
    "G235M": ((-0.0315, 0.0528, 23.542), (1.65, 3.2)),
    "G395M": ((-0.0188, 0.0526, 39.586), (2.85, 5.3)),
    "G140H": ((-0.1943, 0.2313, 5.2381), (0.7, 1.9)),
    "G235H": ((-0.1217, 0.2636, 8.7491), (1.65, 3.2)),
    "G395H": ((-0.0676, 0.23, 14.766), (2.85, 5.3)),
}
_PIXELS_PER_FWHM = 2.2
# Microns, and the prism's resolving power there.
_PRISM = (
    (0.6, 0.8, 1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.3),
    (64.0, 40.1, 31.8, 30.1, 33.6, 48.7, 71.6, 101.2, 179.9, 323.2),
)


@dataclass(frozen=True)
class Jwst(Cube):
    """A JWST s3d cube or x1d spectrum.

    Attributes:
        source: the one to fit, in a file of several.
    """

    name = "jwst"
    priority = 0
    unlabelled = "sigma"

    source: str | int | None = None

    def recognises(self, path: Path) -> bool:
        return str(peek_primary(path).get("TELESCOP")).upper() == "JWST"

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            header = hdus[0].header
            spectra = self.read_cube(hdus) if holds_cube(path) else self._read_extracted(hdus)
        if isinstance(spectra.flux, Flagged):
            # The other bits mark problems that the pipeline has already corrected.
            spectra = replace(spectra, flux=replace(spectra.flux, bits=_DO_NOT_USE))
        name = str(header.get("TARGPROP", "")) or spectra.name
        spectra = replace(spectra, name=name, credit="NASA/ESA/CSA JWST")
        spectra = in_medium(spectra, "vacuum", "the JWST pipeline's convention")
        if str(header.get("INSTRUME")).upper() != "NIRSPEC":
            return spectra
        fwhm, origin = _resolution(str(header.get("GRATING", "")), spectra.wavelengths.values)
        return replace(spectra, fwhm=fwhm, fwhm_origin=origin)

    def _read_extracted(self, hdus: fits.HDUList) -> Spectra:
        tables = [
            hdu
            for hdu in hdus
            if not hdu.is_image and {"WAVELENGTH", "FLUX"} <= {n.upper() for n in hdu.columns.names}
        ]
        if not tables:
            raise LosvdError(
                "this JWST product is neither an s3d cube nor an x1d spectrum; give one of those, "
                "or for a resampled slit --reader slit --medium vacuum"
            )
        names = [str(hdu.header.get("SOURCEID", number)) for number, hdu in enumerate(tables, 1)]
        if len(set(names)) < len(names):
            names = [str(number) for number in range(1, len(tables) + 1)]
        hdu = tables[one_of(names, self.source, "jwst.source")]
        table = Table.read(hdu, unit_parse_strict="silent", mask_invalid=False)
        if "SB_ERROR" in table.colnames and not np.nan_to_num(table["FLUX"]).any():
            # Older pipelines give an extended source only a surface brightness.
            table["FLUX"], table["FLUX_ERROR"] = table["SURF_BRIGHT"], table["SB_ERROR"]
        return described(table_spectra(table, table, None, "vacuum"), hdus[0].header)


def _resolution(disperser: str, angstroms: Floats) -> tuple[Floats | None, str]:
    """Return the (P,) FWHM and its origin, or None and the reason."""
    microns, name = angstroms / 1e4, disperser.strip().upper()
    origin = "STScI's curve for {}, which holds for light that fills the slit"
    if name == "PRISM":
        power = np.exp(np.interp(np.log(microns), *np.log(_PRISM)))
        return angstroms / power, origin.format("the prism")
    steps = np.diff(angstroms)
    for grating, (polynomial, (low, high)) in _GRATINGS.items():
        fwhm = np.polyval(polynomial, microns)
        is_sampled = np.allclose(_PIXELS_PER_FWHM * steps, fwhm[1:], rtol=0.12)
        is_covered = low - 0.1 < microns[0] and microns[-1] < high + 0.1
        # Spectra that join several gratings keep the name of one.
        if name == grating and (is_sampled or is_covered):
            return fwhm, origin.format(grating)
        if not name and is_sampled and is_covered:
            return fwhm, origin.format(f"{grating} (known by its pixels)")
    return None, f"its pixels are not those of {name or 'any one grating'}"
