"""Bins that the user supplies as an image."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from losvd import Binning, Floats, Ints, LosvdError, Spaxels
from losvd.fitsio import extension, open_fits
from losvd.textfiles import is_named_as_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BinMap(Binning):
    """The user's own bins: a FITS or .npy image of bin numbers, negative or NaN for unused.

    Attributes:
        file: the image, on the cube's grid.
        hdu: its extension, if it is not the first 2-D image.
        zero: whether 0 is a bin or marks unused spaxels.
    """

    name = "map"
    uses_floor = False

    file: str = ""
    hdu: str | int | None = None
    zero: Literal["bin", "unused"] | None = None

    def assign(self, spaxels: Spaxels, target_snr: float) -> Ints:
        if spaxels.footprint is None:
            raise LosvdError("these spectra do not lie on a grid; use --binning apertures")
        image, index = self._read(), spaxels.footprint.index
        if image.shape != index.shape:
            raise LosvdError(
                f"the map has shape {image.shape} but the cube's grid is {index.shape}; "
                "supply one of that shape"
            )
        image = np.where(np.isfinite(image), image, -1)
        if (image != np.round(image)).any():
            raise LosvdError(f"{self.file} holds fractions, not bin numbers; check map.hdu")
        if self.zero is None and _zero_may_be_background(image):
            raise LosvdError(
                "0 surrounds the other bins of the map; give -O map.zero=unused, or map.zero=bin"
            )
        image[image < (1 if self.zero == "unused" else 0)] = -1

        by_spectrum = np.full(index.max() + 1, -1)
        by_spectrum[index[index >= 0]] = image[index >= 0]
        labels = by_spectrum[spaxels.index]
        if (empty := np.setdiff1d(image[image >= 0], labels)).size:
            log.warning(
                "%d bins of the map have no data and are skipped; the first is %d.",
                empty.size,
                empty[0],
            )
        return labels

    def _read(self) -> Floats:
        if not self.file:
            raise LosvdError("name the image of bin numbers with -O map.file=PATH")
        if is_named_as_text(Path(self.file)):
            raise LosvdError(f"{self.file} is text; save the bin numbers as a FITS or .npy image")
        if self.file.endswith(".npy"):
            return np.load(self.file).astype(float)
        with open_fits(self.file) as hdus:
            images = [n for n, hdu in enumerate(hdus) if hdu.is_image and len(hdu.shape) == 2]
            if self.hdu is None and not images:
                raise LosvdError(f"{self.file} holds no 2-D image; supply one of bin numbers")
            return extension(hdus, images[0] if self.hdu is None else self.hdu).data.astype(float)


def _zero_may_be_background(image: Floats) -> bool:
    """Say whether nothing else marks unused spaxels, and 0 lines the edges as no bin would."""
    edges = (image[0], image[-1], image[:, 0], image[:, -1])
    share = np.mean(np.concatenate(edges) == 0)
    surrounds = all((edge == 0).any() for edge in edges) or share > 0.6
    return bool(image.min() == 0 < image.max() and surrounds)
