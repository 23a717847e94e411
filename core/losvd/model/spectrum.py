"""One spectrum, ready to fit."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from losvd.base.arrays import FWHM_PER_SIGMA, SPEED_OF_LIGHT, Bools, Floats
from losvd.base.errors import LosvdError


@dataclass(frozen=True)
class Spectrum:
    """The P consecutive detector pixels inside the window.

    Attributes:
        rest: (P,) rest-frame air wavelengths.
        flux, error: (P,) in units of `scale`; 1 and 1 where not `usable`.
        fwhm: (P,) rest-frame resolution in angstroms.
        usable: (P,) false at bad and masked pixels.
        scale: the median flux, in the input's unit.
    """

    rest: Floats
    flux: Floats
    error: Floats
    fwhm: Floats
    usable: Bools
    scale: float

    @classmethod
    def normalised(
        cls, rest: Floats, flux: Floats, error: Floats, fwhm: Floats, masked: Bools, needed: int
    ) -> "Spectrum":
        """Mask bad pixels and divide by the median; fail with fewer than `needed` pixels left."""
        good = np.isfinite(flux) & np.isfinite(error) & (error > 0)
        usable = good & ~masked
        if not good.any():
            raise LosvdError("no pixel in the window has a finite flux and a positive error")
        if usable.sum() < needed:
            raise LosvdError(
                f"only {usable.sum()} pixels are left unmasked, and the fit needs {needed}; "
                "widen --window or mask less"
            )
        scale = float(np.median(flux[usable]))
        if scale <= 0:
            raise LosvdError("the median flux is not positive, so there is no starlight to fit")
        known = np.isfinite(fwhm) & (fwhm > 0)
        if not known.any():
            raise LosvdError("the resolution is unknown throughout the window; give --fwhm")
        return cls(
            rest,
            np.where(usable, flux.astype(float) / scale, 1),
            np.where(usable, error.astype(float) / scale, 1),
            np.interp(rest, rest[known], fwhm[known]),
            usable,
            scale,
        )

    @property
    def instrumental_sigma(self) -> float:
        """The spectrograph's own dispersion, in km/s."""
        return float(np.median(self.fwhm / self.rest) * SPEED_OF_LIGHT / FWHM_PER_SIGMA)

    def tents(self, spacing: float) -> Floats:
        """Return (P, n) overlapping triangles that sum to 1, about `spacing` km/s apart."""
        position = SPEED_OF_LIGHT * np.log(self.rest / self.rest[0])
        count = max(round(position[-1] / spacing), 1)
        distance = position[:, None] * count / position[-1] - np.arange(count + 1)
        return np.maximum(1 - np.abs(distance), 0)

    def polynomials(self, degree: int) -> Floats:
        """Return (P, degree + 1) Legendre polynomials over the usable range, constant beyond."""
        ends = self.rest[self.usable][[0, -1]]
        return legendre.legvander(np.interp(self.rest, ends, [-1, 1]), degree).copy(order="C")
