"""Helpers that the tests of the fit share."""

from dataclasses import replace

import numpy as np
from scipy import special

import losvd
from losvd.base.diagnostics import convergence
from losvd.pipeline.region import BinData
from losvd.pipeline.run import plan

C = 299792.458  # km/s
WINDOW = (4800, 5500)
QUICK = {"iterations": 40, "max_extension": 1}
LIBRARY = losvd.load_library()


def fit(spectra, **settings):
    return losvd.fit(spectra, **{"window": WINDOW, "jobs": 1} | settings)


def planned(spectra, **settings):
    """Return the `Fitter` that a run would use, and its first bin."""
    fitter, data, *_ = plan(spectra, losvd.Settings.parse({"window": WINDOW} | settings))
    return fitter, BinData.of(data, 0)


def stacked(simulations):
    """Return the spectra of several simulations as one stack."""
    spectra = [simulation.spectra for simulation in simulations]
    flux, error = np.vstack([s.flux for s in spectra]), np.vstack([s.error for s in spectra])
    return replace(spectra[0], flux=flux, error=error)


def subset(keep):
    """Return the default library's templates where `keep` is true."""
    return replace(
        LIBRARY,
        flux=LIBRARY.flux[keep],
        ages=LIBRARY.ages[keep],
        metallicities=LIBRARY.metallicities[keep],
    )


def with_lines(spectra, fluxes, v, sigma):
    """Add Gaussian lines of these {rest wavelength: flux, integrated over observed angstroms}."""
    observed, flux = spectra.wavelengths.values, spectra.flux.copy()
    for rest, total in fluxes.items():
        centre = rest * (1 + spectra.redshift) * np.exp(v / C)
        width = np.hypot(centre * sigma / C, spectra.fwhm / 2.35482)
        flux += (
            total / width / np.sqrt(2 * np.pi) * np.exp(-0.5 * ((observed - centre) / width) ** 2)
        )
    return replace(spectra, flux=flux)


def assert_near(row, sigmas=3.5, **truth):
    """Assert that each named column is within `sigmas` times its error of the true value."""
    for name, value in truth.items():
        assert abs(row[name] - value) < sigmas * row[f"{name}_err"], (name, row[name])


def gauss_hermite_series(w, h3, h4):
    """Return the series at w = (velocity - V) / sigma, from SciPy's Hermite polynomials."""
    third, fourth = special.eval_hermite(3, w) / 48**0.5, special.eval_hermite(4, w) / 384**0.5
    return np.exp(-0.5 * w**2) * (1 + h3 * third + h4 * fourth)


def disagreement(first, second):
    """Return the largest difference of two samplers' means or widths, in Monte Carlo errors.

    Both are (chain, draw, quantity).
    """

    def mean_and_variance(series):
        ess = np.minimum(convergence(series)[0], series[..., 0].size)
        return series.mean(axis=(0, 1)), series.var(axis=(0, 1)) / ess

    centre = (first.mean(axis=(0, 1)) + second.mean(axis=(0, 1))) / 2
    # Absolute deviations measure the width and, unlike squares, have light tails themselves.
    a, b = (mean_and_variance(np.dstack([x, abs(x - centre)])) for x in (first, second))
    return np.max(np.abs(a[0] - b[0]) / np.sqrt(a[1] + b[1]))
