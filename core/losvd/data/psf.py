"""The point-spread function, in the form that all analyses and writers use."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from losvd.base.arrays import FWHM_PER_SIGMA, Floats
from losvd.base.errors import LosvdError, describe

if TYPE_CHECKING:
    from losvd.data.spectra import Footprint

MAX_FWHM = 3600.0  # arcsec
MAX_IMAGE_PIXELS = 4_000_000
# A profile is expanded in Gaussians of these widths, in units of its own FWHM.
_TRIAL_WIDTHS = 2.0 ** (np.arange(-6, 13) / 4)
_LEAST_SHARE = 1e-3
_FORMS = "give a FWHM in arcsec, Gaussians such as 1.2:0.7,3:0.3 (FWHM:SHARE), or a FITS image"


@dataclass(frozen=True)
class PSF:
    """A sum of concentric circular Gaussians, or an image with the sum that best matches it.

    Attributes:
        fwhms: the FWHM of each Gaussian, in arcsec.
        shares: the fraction of the flux in each Gaussian; they are normalised to sum to 1.
        image: (ny, nx) the fraction of the flux in each pixel, if the PSF was given as an image.
        steps: (2, 2) the offset in arcsec, west and north, of one pixel along each image axis.
    """

    fwhms: tuple[float, ...]
    shares: tuple[float, ...] = (1.0,)
    image: Floats | None = field(default=None, repr=False, compare=False)
    steps: Floats | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        fwhms, shares = np.array(self.fwhms, float, ndmin=1), np.array(self.shares, float, ndmin=1)
        if not (fwhms.size and np.all((fwhms > 0) & (fwhms <= MAX_FWHM))):
            raise LosvdError(
                f"the PSF's FWHM is {self.fwhms}; give arcsec, above 0 and up to {MAX_FWHM:g}"
            )
        if shares.shape != fwhms.shape or not np.all((shares > 0) & np.isfinite(shares)):
            raise LosvdError("the PSF needs a positive share of the light for each FWHM")
        object.__setattr__(self, "fwhms", tuple(fwhms.tolist()))
        object.__setattr__(self, "shares", tuple((shares / shares.sum()).tolist()))

    @classmethod
    def parse(cls, given: Any, footprint: "Footprint | None" = None) -> "PSF | None":
        """Return the PSF that `--psf` means; None for a FWHM of 0, or for None.

        Args:
            given: a FWHM, text such as "1.2:0.7,3:0.3", (FWHM, share) pairs, a FITS file, a `PSF`,
                or an image as an array. Widths are in arcsec, unless they are quantities.
            footprint: the cube's grid, on which an image without a WCS is taken to lie.
        """
        if given is None or isinstance(given, PSF):
            return given
        if hasattr(given, "unit") and np.ndim(given) == 0:
            given = given.to_value("arcsec")
        if isinstance(given, Real):
            return cls((float(given),)) if given else None
        if isinstance(given, PathLike) or (isinstance(given, str) and Path(given).is_file()):
            return _read_image(Path(given), footprint)
        try:
            if isinstance(given, str):
                parts = given.replace(" ", "").replace(";", ",").split(",")
                given = [part.split(":") for part in parts]
            values = np.array(given, float, ndmin=2)
        except (TypeError, ValueError):
            raise LosvdError(f"the PSF is neither a file nor numbers; {_FORMS}") from None
        if values.shape == (1, 1):
            return cls.parse(values.item())
        if values.shape[1] == 2:
            return cls(tuple(values[:, 0]), tuple(values[:, 1]))
        if min(values.shape) < 3 or footprint is None:
            raise LosvdError(f"the PSF cannot be read from these numbers; {_FORMS}")
        return cls.of_image(values, footprint.steps)

    @classmethod
    def moffat(cls, fwhm: float, beta: float) -> "PSF":
        """Return the Gaussians that match a Moffat profile of this FWHM in arcsec."""
        radius = fwhm * np.linspace(0.01, 6, 300)
        profile = (1 + (2 ** (1 / beta) - 1) * (2 * radius / fwhm) ** 2) ** -beta
        return cls(*_gaussians(radius, profile, np.sqrt(radius), fwhm))

    @classmethod
    def of_image(cls, image: Floats, steps: Floats) -> "PSF":
        """Return the PSF of an (ny, nx) image in any unit, which is centred on its own core."""
        image = np.nan_to_num(np.asarray(image, float), posinf=0, neginf=0)
        if image.ndim != 2 or not image.sum() > 0:
            raise LosvdError("the PSF's image holds no light; give an image of a point source")
        image, steps = image / image.sum(), np.asarray(steps, float)
        offset = np.moveaxis(np.indices(image.shape), 0, -1) - _core_of(image)
        radius = np.linalg.norm(offset @ steps, axis=-1).ravel()
        area = np.count_nonzero(image >= image.max() / 2) * abs(np.linalg.det(steps))
        fwhms, shares = _gaussians(radius, image.ravel(), 1.0, 2 * np.sqrt(area / np.pi))
        return cls(fwhms, shares, image, steps)

    @property
    def sigmas(self) -> Floats:
        """(n,) the Gaussians' standard deviations, in arcsec."""
        return np.array(self.fwhms) / FWHM_PER_SIGMA

    @property
    def fwhm(self) -> float:
        """The full width at half maximum of the sum, in arcsec."""
        if len(self.fwhms) == 1:
            return self.fwhms[0]
        radius = np.geomspace(min(self.fwhms), max(self.fwhms), 400) / 2
        height = self._profile(radius) / self._profile(np.zeros(1))
        return 2 * float(np.interp(-0.5, -height, radius))

    def kernel(self, dx: Floats, dy: Floats) -> Floats:
        """Return the fraction of the flux per square arcsec, at offsets to the west and north."""
        if self.image is None or self.steps is None:
            return self._profile(np.hypot(dx, dy))
        from scipy.ndimage import map_coordinates

        offset = np.stack(np.broadcast_arrays(dx, dy), axis=-1)
        pixel = offset.reshape(-1, 2) @ np.linalg.inv(self.steps) + _core_of(self.image)
        shares = map_coordinates(self.image, pixel.T, order=3, mode="grid-constant")
        return shares.reshape(offset.shape[:-1]).clip(0) / abs(np.linalg.det(self.steps))

    def scaled(self, factor: float) -> "PSF":
        """Return the same shape, wider by this factor."""
        steps = None if self.steps is None else factor * self.steps
        return replace(self, fwhms=tuple(factor * one for one in self.fwhms), steps=steps)

    def __str__(self) -> str:
        """The Gaussians, as `--psf` takes them."""
        if len(self.fwhms) == 1:
            return f"{self.fwhms[0]:.4g}"
        pairs = zip(self.fwhms, self.shares, strict=True)
        return ",".join(f"{fwhm:.4g}:{share:.3g}" for fwhm, share in pairs)

    def _profile(self, radius: Floats) -> Floats:
        return _densities(radius, self.sigmas) @ np.array(self.shares)


def _densities(radius: Floats, sigmas: Floats) -> Floats:
    """Return (..., n) circular Gaussians of unit flux, per square arcsec, at (...) radii."""
    return np.exp(-0.5 * (np.asarray(radius)[..., None] / sigmas) ** 2) / (2 * np.pi * sigmas**2)


def _gaussians(
    radius: Floats, profile: Floats, weight: Floats | float, rough_fwhm: float
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return the FWHMs and shares of a few Gaussians whose sum fits an (m,) radial profile."""
    from scipy.optimize import nnls

    fwhms = rough_fwhm * _TRIAL_WIDTHS
    design = _densities(radius, fwhms / FWHM_PER_SIGMA) * np.reshape(weight, (-1, 1))
    light = nnls(design / design.max(), profile * weight / profile.max(), maxiter=1000)[0]
    kept = light > _LEAST_SHARE * light.sum()
    return tuple(fwhms[kept]), tuple(light[kept])


def _core_of(image: Floats) -> Floats:
    """Return the (2,) row and column of the centroid of the light above a fifth of the peak."""
    core = (image - image.max() / 5).clip(0)
    return np.tensordot(np.indices(image.shape), core) / core.sum()


def _read_image(path: Path, footprint: "Footprint | None") -> PSF:
    """Read the first image whose name holds "PSF", or else the first image."""
    from astropy.io import fits
    from astropy.wcs import WCS

    try:
        with fits.open(path) as hdus:
            images: Sequence[Any] = [hdu for hdu in hdus if hdu.is_image and len(hdu.shape) == 2]
            if not images:
                raise LosvdError(f"{path} holds no image of two axes; {_FORMS}")
            hdu = next((one for one in images if "PSF" in one.name.upper()), images[0])
            if np.prod(hdu.shape) > MAX_IMAGE_PIXELS:
                raise LosvdError(f"{path} has over {MAX_IMAGE_PIXELS:,} pixels; cut out the PSF")
            image, wcs = np.array(hdu.data, float), WCS(hdu.header, naxis=2, fix=False)
    except (OSError, TypeError, ValueError) as error:
        raise LosvdError(f"{path} is not a FITS image ({describe(error)}); {_FORMS}") from error
    if wcs.has_celestial:
        # The scale matrix maps (column, row) to (east, north); we need (row, column) and west.
        return PSF.of_image(image, 3600 * wcs.pixel_scale_matrix.T[::-1] * [-1, 1])
    if footprint is None:
        raise LosvdError(f"{path} has no WCS, so the size of its pixels is unknown; add one")
    return PSF.of_image(image, footprint.steps)
