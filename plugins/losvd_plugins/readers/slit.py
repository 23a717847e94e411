"""Long-slit spectra, rectified and calibrated in wavelength."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from astropy.io import fits

from losvd import Floats, LosvdError, Spectra
from losvd.fitsio import header_number, open_fits, peek, peek_primary

from .generic import images
from .headers import arcsec_per_pixel, merged_header
from .rows import Rows, is_along_columns

log = logging.getLogger(__name__)

_SCALES = ("PIXSCALE", "PIXSCAL", "SECPIX", "SPATSCAL", "CCDSCALE")
_FEWEST_ROWS = 10


def _scale(header: fits.Header, bare: bool = False) -> float | None:
    spatial = 1 if is_along_columns(header) else 2
    return arcsec_per_pixel(header, spatial, bare) or header_number(header, *_SCALES)


@dataclass(frozen=True)
class Slit(Rows):
    """A rectified long-slit image, whose rows are binned along the slit.

    Attributes:
        pixel_size: arcsec per row, if the header does not say.
        centre: the row of the galaxy's centre, counted from 0; by default the peak of the light.
        pa: the direction in which the rows increase, in degrees from north through east. Without
            it, x is the offset along the slit and y is 0.
    """

    name = "slit"
    priority = -3

    pixel_size: Annotated[float, msgspec.Meta(gt=0)] | None = None
    centre: float | None = None
    pa: float | None = None

    def recognises(self, path: Path) -> bool:
        headers = peek(path).values()
        if any(str(name).upper() == "FLUX" for own in headers for name in own["TTYPE*"].values()):
            # An extracted spectrum lies beside the image.
            return False
        for own in headers:
            shape = own.get("NAXIS1", 0), own.get("NAXIS2", 0)
            if own.get("NAXIS") == 2 and min(shape) >= _FEWEST_ROWS and "TFIELDS" not in own:
                header = own + peek_primary(path)
                spatial = 1 if is_along_columns(own) else 2
                # Fibre spectra state a plate scale too, so the header must also mention a slit.
                words = " ".join(f"{key} {header[key]}" for key in header if "COMMENT" not in key)
                has_slit = re.search(r"(?i)slit|arcsec\b.*mask|mask\w* \S*arcsec", words)
                is_spectral = f"CRVAL{3 - spatial}" in own and "--" not in str(own.get("CTYPE1"))
                is_spatial = arcsec_per_pixel(own, spatial) or (has_slit and _scale(header))
                return bool(is_spectral and is_spatial)
        return False

    def read(self, path: Path) -> Spectra:
        with open_fits(path) as hdus:
            spectra = replace(self, layers=self.layers or "none").read_rows(hdus)
            header = merged_header(hdus, self.find_flux(hdus, images(hdus)) or hdus[0])
        size = self.pixel_size or _scale(header, bare=True)
        if not size:
            raise LosvdError(
                "the header does not state the scale along the slit; give -O slit.pixel_size=ARCSEC"
            )
        centre = _peak(spectra) if self.centre is None else self.centre
        log.info("A long slit of %.3g arcsec per row, centred on row %.1f.", size, centre)
        offset = size * (np.arange(len(spectra)) - centre)
        if self.pa is None:
            return replace(spectra, x=offset, y=np.zeros_like(offset))
        angle = np.radians(self.pa)
        return replace(spectra, x=-offset * np.sin(angle), y=offset * np.cos(angle))


def _peak(spectra: Spectra) -> float:
    """Return the fractional row at which the light peaks."""
    from scipy.ndimage import median_filter

    sample = np.asarray(spectra.flux[:, :: len(spectra.wavelengths) // 200 + 1], dtype=float)
    light: Floats = np.ma.median(np.ma.masked_invalid(sample), axis=1).filled(0)
    # The median filter rejects a hot row but flattens the peak, so that is refined without it.
    near = np.clip(np.argmax(median_filter(light, 3)) + np.arange(-1, 3), 0, light.size - 1)
    top = int(near[np.argmax(light[near])])
    if top in (0, light.size - 1):
        return top
    before, at, after = light[top - 1 : top + 2]
    curvature = before - 2 * at + after
    return top + (float(np.clip((before - after) / (2 * curvature), -1, 1)) if curvature < 0 else 0)
