"""One unbroken stretch of a spectrum, with its own continuum and resolution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from losvd.base.arrays import Floats
from losvd.model.continuum import Continuum
from losvd.model.least_squares import linear_fit
from losvd.model.matched import MatchedTemplates
from losvd.model.spectrum import Spectrum
from losvd.model.templates import Templates


@dataclass(frozen=True)
class Segment:
    """P pixels, and the shapes that the model is built from there.

    Attributes:
        pixels: their place on the wavelength axis of the binned spectra.
        for_gas: true outside the windows, where the stars are only predicted.
        excess_width: (P,) the dispersion in km/s by which the templates are broader than the data.
        polynomials, ripples: (P, n) and (P, m), the basis functions of the continuum.
    """

    spectrum: Spectrum
    pixels: slice
    continuum: Continuum
    for_gas: bool
    templates: MatchedTemplates
    excess_width: Floats
    polynomials: Floats
    ripples: Floats

    @classmethod
    def of(
        cls,
        spectrum: Spectrum,
        pixels: slice,
        continuum: Continuum,
        for_gas: bool,
        templates: Templates,
    ) -> "Segment":
        return cls(
            spectrum,
            pixels,
            continuum,
            for_gas,
            MatchedTemplates.of(templates, spectrum.rest, spectrum.fwhm),
            templates.excess_width(spectrum.rest, spectrum.fwhm),
            spectrum.polynomials(continuum.degree),
            continuum.ripple_shapes(spectrum.rest),
        )

    @cached_property
    def resolution(self) -> float:
        """The dispersion of an unresolved line in the model, in km/s."""
        return float(np.hypot(self.spectrum.instrumental_sigma, np.median(self.excess_width)))

    def legendre_fit(self, values: Floats, weight: Floats) -> Floats:
        """Return the coefficients of the polynomial that fits (P,) `values`, with (P,) weights."""
        return linear_fit(self.polynomials, values, np.sqrt(weight) / self.spectrum.error)

    def smooth(self, values: Floats, weight: Floats) -> Floats:
        """Return the polynomial of `legendre_fit` at the (P,) pixels."""
        return self.polynomials @ self.legendre_fit(values, weight)

    @cached_property
    def polynomial_parts(self) -> list[Floats]:
        """The `polynomials` with a flat prior, and the others."""
        parts = np.split(self.polynomials, [self.continuum.free_degree + 1], axis=1)
        return [np.ascontiguousarray(part) for part in parts]
