"""What is shown of one bin, in figures and in the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from losvd.base.arrays import Floats, Ints
from losvd.base.errors import LosvdError
from losvd.results.declarations import PERCENTILES, PixelStatus
from losvd.results.fit import Fit

_FAINT_GAS = 0.5  # of the median flux
_BLOCK = 200  # bins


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


def spectrum_names(fit: Fit) -> dict[int, str]:
    """Return the name of each bin, if the input named several spectra and none were summed."""
    names, bins = fit.provenance.get("names", ()), fit.data.spectrum_bin.tolist()
    named = [(number, name) for number, name in zip(bins, names, strict=False) if number >= 0]
    return dict(named) if len(named) == len(fit) > 1 else {}


def losvd_band(fit: Fit, number: int, percent: int) -> Floats:
    """Return the (2, V) ends of the central 68% or 98% interval."""
    ends = {68: (15.9, 84.1), 98: (1, 99)}[percent]
    return fit.losvd_quantiles[number, [PERCENTILES.index(end) for end in ends]]


@dataclass(frozen=True)
class FittedSpectrum:
    """A bin's P pixels inside the window.

    Attributes:
        rest: (P,) rest-frame air angstroms.
        flux: (P,) in units of `scale`, as are the next three; NaN at bad pixels.
        error: (P,) likewise.
        model, continuum: (P,).
        status: (P,) values of `PixelStatus`.
        scale: the median absolute flux of the fitted pixels, in the input's unit.
        gas: (P,) the emission lines' part of the model, in units of `scale`.
        sky: (P,) the residual sky's part, likewise.
    """

    rest: Floats
    flux: Floats
    error: Floats
    model: Floats
    continuum: Floats
    status: Ints
    scale: float
    gas: Floats
    sky: Floats

    @classmethod
    def of(cls, fit: Fit, number: int) -> "FittedSpectrum":
        check_fitted(fit, number)
        return next(cls.each(fit, np.array([number])))

    @classmethod
    def each(cls, fit: Fit, numbers: Ints) -> Iterator["FittedSpectrum"]:
        """Yield the spectra of many fitted bins, reading them from a file in blocks."""
        data, at_rest = fit.data, cache(fit.data.wavelengths.at_rest)
        for block in np.split(numbers, range(_BLOCK, len(numbers), _BLOCK)):
            curves = [values[block] for values in (data.flux, data.error, fit.model, fit.continuum)]
            curves += [
                np.zeros_like(curves[0]) if part is None else np.nan_to_num(part[block])
                for part in map(fit.other_arrays.get, ("gas_model", "sky_model"))
            ]
            rows = zip(
                np.stack(curves, 1), fit.pixel_status[block], data.redshift[block], strict=True
            )
            for values, status, redshift in rows:
                inside = status != PixelStatus.OUTSIDE
                scale = float(np.median(np.abs(values[0, status == PixelStatus.FITTED])))
                flux, error, model, continuum, gas, sky = values.compress(inside, axis=1) / scale
                rest = at_rest(redshift)[inside]
                yield cls(rest, flux, error, model, continuum, status[inside], scale, gas, sky)

    def ranges(self, status: PixelStatus) -> Floats:
        """Return the (n, 2) first and last wavelengths of each run of pixels with `status`."""
        edges = np.r_[self.rest[0], (self.rest[1:] + self.rest[:-1]) / 2, self.rest[-1]]
        return edges[np.diff(self.status == status, prepend=False, append=False)].reshape(-1, 2)

    @property
    def residual(self) -> Floats:
        """(P,) the data minus the model, in units of the error."""
        return (self.flux - self.model) / self.error

    @property
    def flux_limits(self) -> tuple[float, float]:
        """A range that holds the fitted pixels; emission lines and cosmic rays may leave it."""
        # The residuals of bright emission lines can be far larger than the stellar features.
        fitted = self.flux[(self.status == PixelStatus.FITTED) & (np.abs(self.gas) < _FAINT_GAS)]
        fitted = fitted if fitted.size else self.flux[self.status == PixelStatus.FITTED]
        margin = 0.12 * np.ptp(fitted)
        return float(fitted.min() - margin), float(fitted.max() + margin)

    @property
    def residual_limit(self) -> float:
        """A half-range that holds the residuals of the fitted pixels."""
        return float(1.2 * max(np.abs(self.residual[self.status == PixelStatus.FITTED]).max(), 3))
