"""The bins' spectra, divided by their continua, and what the residuals tell of their noise.

The noise's covariance is taken as the product of one between bins and one between pixels. That is
what makes a fit of the whole cube cheap. A pixel that only some bins lack is given the value that
the model and the other bins predict for it.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, ndimage

from losvd import SPEED_OF_LIGHT, Bools, Floats, SharedModel

from .emission import emitting_pixels, near_lines
from .noise import SpatialNoise

_OUTLIER_SIGMAS = 4.5
_NOISIEST = 3.0  # times the error that a pixel's bin and wavelength imply; beyond it, it is missing
_COLOUR_SPREAD = 0.3  # of a bin's continuum about the common one, over the polynomial's degree
_LINE_WIDTH = 70.0  # km/s; the noise is measured at about the width of the stellar lines


class Whitened(NamedTuple):
    """B spectra of P pixels, and the operators that make their noise independent unit normals.

    Attributes:
        lines: (B, P) the spectra divided by their continua, minus 1.
        across: (B, B) whitens from the left.
        weight: (P,) whitens from the right; zero at unused pixels.
        smooth: (P, n) orthonormal; the directions that each bin's continuum absorbs.
    """

    lines: Floats
    across: Floats
    weight: Floats
    smooth: Floats

    def along(self, spectra: Floats) -> Floats:
        """Return (..., P) spectra weighted, and without what the continuum absorbs."""
        weighted = spectra.reshape(-1, len(self.weight)) * self.weight.astype(spectra.dtype)
        smooth = self.smooth.astype(spectra.dtype)
        weighted -= (weighted @ smooth) @ smooth.T
        return weighted.reshape(spectra.shape)


class Observations:
    """B spectra of P pixels, and the current estimate of their continua, outliers and noise.

    Attributes:
        flux, error: (B, P) as given; NaN at bad pixels.
        continuum: (B, P).
        emitting: (P,) true where there may be emission; at first, near every line.
        outliers: (B, P).
        scatter: (B,) of each bin's weighted residuals.
    """

    def __init__(
        self,
        shared: SharedModel,
        flux: Floats,
        error: Floats,
        velocities: tuple[float, float] = (0.0, 0.0),
        emitting: Bools | None = None,
    ) -> None:
        """The stars' mean velocities span about these `velocities`, in km/s.

        `emitting` is given if it is known from other bins.
        """
        self._length, self._inflation = flux.shape[1], 1.0
        self._shared, self._clip = shared, shared.settings.clip
        self.flux, self.error = flux[:, shared.pixels], error[:, shared.pixels]
        self._good = np.isfinite(self.flux + self.error) & shared.usable
        self._near = near_lines(shared.rest, shared.lines, velocities)
        self.emitting: Bools = np.asarray(self._near.any(axis=0))
        # In a narrow window that would leave nothing to begin with.
        self.emitting &= np.mean(self.emitting[shared.usable]) < 0.7
        self.emitting = self.emitting if emitting is None else emitting
        self.outliers = np.zeros(self.flux.shape, bool)
        flat = np.zeros(self.flux.shape)
        for _ in range(2):
            self._fit_continua(flat)
            self._weigh(flat, only_spikes=True)

    @property
    def used(self) -> Bools:
        """(B, P) true at the pixels that are fitted."""
        return self._good & ~self.outliers & ~self.emitting

    @property
    def noise(self) -> Floats:
        """(B,) the `scatter`, allowing for any correlation between pixels."""
        return self._inflation * self.scatter

    def on_whole_axis(self, values: Any, blank: float) -> Any:
        """Return (..., P) values on the wavelength axis of the data."""
        whole = np.full((*values.shape[:-1], self._length), blank, values.dtype)
        whole[..., self._shared.pixels] = values
        return whole

    def like(self, flux: Floats, error: Floats, model: Floats) -> "Observations":
        """Return other bins of the same galaxy, calibrated against their (B, P) model lines."""
        other = Observations(self._shared, flux, error, emitting=self.emitting)
        other._inflation = self._inflation
        for _ in range(2):
            other.refine(model)
        return other

    def independent(self, model: Floats) -> Whitened:
        """Return the spectra as if their noise were independent, given (B, P) model lines."""
        lines = model + np.where(self.used, self._residual(model), 0)
        return Whitened(lines, np.diag(1 / self.scatter), self._weight, self._smooth())

    def refine(self, model: Floats, positions: Floats | None = None) -> None:
        """Fit the continua and find the outliers anew, given the (B, P) lines of a model.

        With the bins' (B, 2) positions, also decide which emission lines are there.
        """
        self._fit_continua(model)
        if positions is not None:
            excess = np.where(self._good, self._residual(model) * self.continuum / self.error, 0)
            self.emitting = emitting_pixels(excess, positions, self._near, self._line_pixels())
        self._weigh(model)

    def correlated(self, model: Floats, noise: SpatialNoise, fitted: float) -> Whitened:
        """Return the spectra with the covariance that their residuals show.

        Args:
            model: (B, P) lines.
            fitted: the effective number of parameters that went into the model.
        """
        whitened, used = self.independent(model), self._weight > 0
        residual, width = whitened.along(whitened.lines - model), self._line_pixels()
        # Smoothing takes in whatever correlation there is between neighbouring pixels.
        power = np.sum(ndimage.gaussian_filter1d(np.eye(101)[50], width) ** 2)
        smoothed = ndimage.gaussian_filter1d(residual[:, used], width, mode="constant")
        samples = used.sum() * power
        absorbed = (whitened.smooth.shape[1] + fitted / len(model) / 2) / samples
        present = np.mean(self.used[:, used], axis=1, keepdims=True).clip(0.05)
        smoothed /= np.sqrt(power * present * max(1 - absorbed, 0.5))
        covariance = noise.learn(smoothed[:, :: max(int(width), 1)], self.scatter)
        self._inflation = float(np.median(np.sqrt(np.diag(covariance)) / self.scatter))
        # A bin that lacks pixels has correspondingly less weight.
        covariance[np.diag_indices(len(model))] /= present[:, 0]
        across = linalg.lapack.dtrtri(linalg.cholesky(covariance, lower=True), lower=True)[0]

        precision, lines, missing = across.T @ across, whitened.lines, ~self.used & used
        for pixel in np.flatnonzero(missing.any(axis=0)):
            lacking = np.flatnonzero(missing[:, pixel])
            pull = precision[lacking] @ (lines[:, pixel] - model[:, pixel])
            lines[lacking, pixel] -= np.linalg.solve(precision[np.ix_(lacking, lacking)], pull)
        return whitened._replace(across=across)

    def _residual(self, model: Floats) -> Floats:
        return self.flux / self.continuum - 1 - model

    def _line_pixels(self) -> float:
        pixel = SPEED_OF_LIGHT * np.median(np.diff(np.log(self._shared.rest)))
        return float(np.clip(max(_LINE_WIDTH, self._shared.resolution) / pixel, 0.5, 12))

    def _smooth(self) -> Floats:
        return linalg.orth(self._shared.polynomials[0] * self._weight[:, None])

    def _fit_continua(self, model: Floats) -> None:
        """Fit a polynomial to the sum of the bins, and to each bin's ratio to that."""
        polynomials, degree = self._shared.polynomials
        flux = np.where(self.used, self.flux, 0)
        weight = np.where(self.used, self.error, np.inf) ** -2.0
        stars = (1 + model) * np.sum(flux * weight, axis=1, keepdims=True)
        stars /= weight.sum(axis=1, keepdims=True).clip(1e-300)

        def fitted(power: Floats, overlap: Floats, spread: Floats) -> Floats:
            normal = np.array([(polynomials.T * row) @ polynomials for row in power])
            pull = (overlap - power) @ polynomials
            change = np.linalg.solve(normal + np.diag(spread**-2.0), pull[..., None])[..., 0]
            return (1 + change @ polynomials.T).clip(0.02)

        power, overlap = stars**2 * weight, stars * flux * weight
        common = fitted(power.sum(axis=0)[None], overlap.sum(axis=0)[None], 10 / (1.0 + degree))
        own = fitted(power * common**2, overlap * common, _COLOUR_SPREAD / degree.clip(0.1))
        self.continuum = (stars / (1 + model) * common * own).clip(1e-300)

    def _weigh(self, model: Floats, only_spikes: bool = False) -> None:
        """Find the weight of each wavelength, the scatter of each bin, and the outliers."""
        wanted = self._good & ~self.emitting
        relative = np.ma.array(self.error / self.continuum, mask=~wanted)
        relative /= np.ma.median(relative, axis=1)[:, None]
        typical = np.ma.median(relative, axis=0)
        residual = np.ma.array(self._residual(model), mask=~wanted) / typical
        deviation = 1.4826 * np.ma.median(np.abs(residual), axis=1)[:, None]
        residual = (residual / deviation).filled(0)
        self.outliers = (relative / typical).filled(0) > _NOISIEST
        if self._clip:
            deviant = (residual if only_spikes else np.abs(residual)) > _OUTLIER_SIGMAS
            self.outliers |= ndimage.binary_dilation(deviant, np.ones((1, 3))) & wanted
        count = self.used.sum(axis=0)
        # Where the bins scatter more than their errors allow, as on sky lines, the scatter is used.
        square = np.sum((residual * self.used) ** 2, axis=0) / count.clip(1)
        allowed = np.inf if only_spikes else 1 + 4 * np.sqrt(2 / count.clip(1))
        self._weight = (count >= len(model) / 2) / typical.filled(np.inf)
        self._weight /= np.sqrt(np.maximum(square / allowed, 1))
        weighted = np.ma.array(
            self._residual(model) * self._weight, mask=~self.used | (self._weight == 0)
        )
        self.scatter = np.sqrt(np.ma.mean(weighted**2, axis=1)).filled(1e3).clip(1e-6, 1e3)
