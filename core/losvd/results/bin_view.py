"""What is shown of one bin, in figures and in the report."""

from dataclasses import dataclass

import numpy as np

from losvd.base.arrays import Floats, Ints
from losvd.base.errors import LosvdError
from losvd.results.declarations import PERCENTILES, PixelStatus
from losvd.results.fit import Fit

_FAINT_GAS = 0.5  # of the median flux


def check_fitted(fit: Fit, number: int) -> None:
    """Refuse a bin that does not exist or has no result."""
    if not 0 <= number < len(fit):
        raise LosvdError(f"there is no bin {number}; choose one from 0 to {len(fit) - 1}")
    if not fit.fitted[number]:
        reason = fit.table["note"][number] or "it was left out by --bins"
        example = np.argmax(fit.fitted)
        raise LosvdError(
            f"bin {number} has no result ({reason}); choose another, such as {example}"
        )


def losvd_band(fit: Fit, number: int, percent: int) -> Floats:
    """Return the (2, V) ends of the central 68% or 98% interval."""
    ends = {68: (15.9, 84.1), 98: (1, 99)}[percent]
    return fit.losvd_quantiles[number, [PERCENTILES.index(end) for end in ends]]


@dataclass(frozen=True)
class FittedSpectrum:
    """A bin's P pixels inside the window.

    Attributes:
        rest: (P,) rest-frame air angstroms.
        flux, error, model, continuum: (P,) in units of `scale`; flux and error are NaN if bad.
        status: (P,) values of `PixelStatus`.
        scale: the median of the fitted flux, in the input's unit.
        gas: (P,) the emission lines' part of the model, in units of `scale`.
    """

    rest: Floats
    flux: Floats
    error: Floats
    model: Floats
    continuum: Floats
    status: Ints
    scale: float
    gas: Floats

    @classmethod
    def of(cls, fit: Fit, number: int) -> "FittedSpectrum":
        check_fitted(fit, number)
        data, status = fit.data, fit.pixel_status[number]
        inside = status != PixelStatus.OUTSIDE
        scale = float(np.median(data.flux[number, status == PixelStatus.FITTED]))
        flux, error, model, continuum = (
            values[number, inside] / scale
            for values in (data.flux, data.error, fit.model, fit.continuum)
        )
        rest = data.wavelengths.at_rest(data.redshift[number])[inside]
        lines = fit.other_arrays.get("gas_model")
        gas = np.zeros(len(rest)) if lines is None else np.nan_to_num(lines[number, inside]) / scale
        return cls(rest, flux, error, model, continuum, status[inside], scale, gas)

    def ranges(self, status: PixelStatus) -> Floats:
        """Return the (n, 2) first and last wavelengths of each run of pixels with `status`."""
        edges = np.r_[self.rest[0], (self.rest[1:] + self.rest[:-1]) / 2, self.rest[-1]]
        return edges[np.diff(self.status == status, prepend=False, append=False)].reshape(-1, 2)

    @property
    def residual(self) -> Floats:
        """(P,) the data less the model, in units of the error."""
        return (self.flux - self.model) / self.error

    @property
    def flux_limits(self) -> tuple[float, float]:
        """A range that holds the fitted pixels; emission lines and cosmic rays may leave it."""
        # What bright lines leave behind when they are subtracted would still dwarf the stars.
        fitted = self.flux[(self.status == PixelStatus.FITTED) & (np.abs(self.gas) < _FAINT_GAS)]
        fitted = fitted if fitted.size else self.flux[self.status == PixelStatus.FITTED]
        margin = 0.12 * np.ptp(fitted)
        return float(fitted.min() - margin), float(fitted.max() + margin)

    @property
    def residual_limit(self) -> float:
        """A half-range that holds the residuals of the fitted pixels."""
        return float(1.2 * max(np.abs(self.residual[self.status == PixelStatus.FITTED]).max(), 3))
