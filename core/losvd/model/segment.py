"""One unbroken stretch of a spectrum, with its own continuum, resolution and noise."""

from functools import partial

import numpy as np

from losvd.base.arrays import Bools, Floats
from losvd.model.continuum import Continuum
from losvd.model.least_squares import linear_fit
from losvd.model.matched import MatchedTemplates
from losvd.model.noise import autocorrelation, find_outliers, whiten, whitening_taps
from losvd.model.spectrum import Spectrum
from losvd.model.templates import Templates

_LINE_MISFIT = 0.5  # of the emission's envelope at a pixel
# No line's profile is known better than this share of its envelope. Taken as exact, a very bright
# line's misfit would outweigh all the stars' lines.
_LINE_ERROR = 0.005
_INFLUENTIAL = 0.1  # of chi-squared


class Segment:
    """The current estimate of all that is particular to P pixels.

    Attributes:
        polynomials: (P, n) and `ripples`, (P, m), the continuum's shapes.
        multiplier: (P,) the continuum that multiplies the stars.
        level: (P,) a smooth curve through the data.
        used: (P,) the usable pixels that are not outliers.
        noise_scale: the factor by which the noise exceeds the stated errors.
        envelope: (P,) of the emission lines; see `Gas.envelope`.
        correlation: the noise's autocorrelation at lags 0, 1, ...
    """

    def __init__(
        self,
        spectrum: Spectrum,
        templates: Templates,
        continuum: Continuum,
        clip: bool,
        hidden: Bools | None = None,
    ) -> None:
        """`hidden` is (P,), true where gas may be; those pixels wait until it is modelled."""
        self.spectrum, self.continuum, self._clip = spectrum, continuum, clip
        self.templates = MatchedTemplates.of(templates, spectrum.rest, spectrum.fwhm)
        self.excess_width = templates.excess_width(spectrum.rest, spectrum.fwhm)
        self.polynomials = spectrum.polynomials(continuum.degree)
        self.ripples = continuum.ripple_shapes(spectrum.rest)
        self.used = self._allowed = spectrum.usable & (True if hidden is None else ~hidden)
        self.level = self.smooth(spectrum.flux)
        if clip:
            # Absorption lines stand out of a bare continuum too, so only spikes go at this stage.
            lines = (spectrum.flux - self.level) / spectrum.error
            self.used = self.used & ~(find_outliers(lines, self.used, lines) & (lines > 0))
            self.level = self.smooth(spectrum.flux)
        self.multiplier = self.level if continuum.multiplicative else np.ones(len(self.level))
        self.noise_scale = 1.0
        self.envelope: Floats = np.zeros(len(self.level))
        self.correlation: Floats = np.ones(1)

    @property
    def resolution(self) -> float:
        """The dispersion of an unresolved line in the model, in km/s."""
        return float(np.hypot(self.spectrum.instrumental_sigma, np.median(self.excess_width)))

    @property
    def noise(self) -> Floats:
        """The (P,) standard deviation of the data about the model."""
        return np.hypot(self.spectrum.error * self.noise_scale, _LINE_ERROR * self.envelope)

    def smooth(self, values: Floats) -> Floats:
        """Return the (P,) polynomial that fits `values` at the pixels in use."""
        weight = self.used / self.spectrum.error
        return self.polynomials @ linear_fit(self.polynomials, values, weight)

    def whitening(self) -> partial[Floats]:
        """Return the function that makes the noise of (P, n) values independent unit normals."""
        return partial(whiten, whitening_taps(self.noise, self.used, self.correlation))

    def residual(self, model: Floats) -> Floats:
        """Return the (P,) data less the model, in units of the stated error."""
        return (self.spectrum.flux - model) / self.spectrum.error

    def learn_outliers(self, model: Floats) -> bool:
        """Reject the pixels that stand out of the residuals; return whether the change matters."""
        before, self.used, residual = self.used, self._allowed, self._standardised(model)
        if self._clip:
            # No line is a perfect Gaussian. If its wing were rejected, its flux would go with it.
            judged = residual * (np.abs(self.spectrum.flux - model) > _LINE_MISFIT * self.envelope)
            self.used = self.used & ~find_outliers(judged, self.used, residual)
        return bool(residual**2 @ (self.used != before) > _INFLUENTIAL * residual**2 @ self.used)

    def restore(self, emission: Floats) -> None:
        """Use the hidden pixels, and the outliers that (P,) modelled `emission` may explain."""
        explained = emission > 0.3 * self.spectrum.error * self.noise_scale
        self.used = self.spectrum.usable & (self.used | ~self._allowed | explained)
        self._allowed = self.spectrum.usable

    def learn_noise_scale(self, model: Floats, fitted_share: float) -> None:
        """Take the noise from the residuals, of which the fit absorbed `fitted_share`."""
        square = np.mean(self._standardised(model)[self.used] ** 2)
        self.noise_scale *= float(np.sqrt(square / (1 - fitted_share)))

    def learn_correlation(self, model: Floats, fitted: Floats) -> None:
        """Take the noise's correlation from the residuals; see `Marginal.fitted_directions`."""
        removed = fitted * self.used[:, None]
        self.correlation = autocorrelation(self._standardised(model), self.used, removed)

    def _standardised(self, model: Floats) -> Floats:
        return (self.spectrum.flux - model) / self.noise
