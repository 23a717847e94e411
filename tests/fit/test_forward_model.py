"""The quadratic form against a plain pixel-by-pixel model."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

import losvd
from fit_helpers import LIBRARY, planned
from losvd.model.broadening import broaden
from losvd.model.noise import whitening_matrix
from losvd.model.templates import prepare_templates
from losvd.sampling.native import sample_natively
from losvd.sampling.stars import Stars, update_stars

C = 299792.458


def plain_stars(fitter, spectrum, shape, coefficients):
    """Mix the templates, blur them to the data's resolution, and add up shifted copies."""
    templates = fitter.templates
    fine = np.arange(4760, 5550, 0.1)
    mixed = CubicSpline(np.exp(templates.log_wavelength), templates.spectra @ [1, *coefficients])
    blurred = gaussian_filter1d(
        mixed(fine), np.sqrt(spectrum.fwhm[0] ** 2 - 2.51**2) / 2.3548 / 0.1
    )
    copies = [CubicSpline(fine, blurred)(spectrum.rest * np.exp(-v / C)) for v in fitter.velocity]
    return shape @ np.array(copies)


def plain_chi2(fitter, data, shape, coefficients):
    """The exact chi-squared, with the continuum's polynomial fitted afresh."""
    spectrum, _ = fitter.region.cut(data, 0)
    stars = plain_stars(fitter, spectrum, shape, coefficients)
    terms = np.vander(np.linspace(-1, 1, len(stars)), fitter.region.continuum.degree + 1)
    target = spectrum.flux
    if fitter.region.continuum.multiplicative:
        terms = terms * stars[:, None]
    else:
        target = target - stars
    return np.linalg.lstsq(terms / spectrum.error[:, None], target / spectrum.error)[1][0]


@pytest.mark.parametrize("continuum", ["additive", "multiplicative"])
def test_quadratic_form_matches_the_exact_model_over_the_posterior(continuum):
    spectra = losvd.simulate_spectra("skewed", seed=1).spectra
    if continuum == "multiplicative":
        tilt = np.linspace(0.6, 1.5, spectra.flux.shape[1])
        spectra = replace(spectra, flux=spectra.flux * tilt, error=spectra.error * tilt)
    fitter, data = planned(spectra, continuum=continuum, degree=5, mask="none", clip=False)
    assert fitter(data).row["noise_correlation"] == 0
    likelihood = fitter.likelihood(data)
    draws = sample_natively(
        fitter.prior, likelihood, fitter.settings, np.random.default_rng(0)
    ).draws
    shapes, coefficients = (
        draws.losvd[:, ::100].reshape(-1, len(fitter.velocity)),
        draws.coefficients[:, ::100],
    )
    coefficients = coefficients.reshape(len(shapes), -1)
    exact = np.array(
        [plain_chi2(fitter, data, *draw) for draw in zip(shapes, coefficients, strict=True)]
    )
    fast = likelihood.chi2(shapes, coefficients)
    assert np.ptp(exact) > 5
    assert np.abs(fast - exact).max() < 0.3


def test_the_compiled_contraction_gives_the_same_chi2():
    fitter, data = planned(losvd.simulate_spectra().spectra)
    likelihood, rng = fitter.likelihood(data), np.random.default_rng(0)
    stars = Stars.start(likelihood, rng)
    update_stars(stars, likelihood.rough_losvd, rng)
    other = rng.dirichlet(np.ones(len(fitter.velocity)))
    compiled = other @ stars.form @ other * stars.noise_variance[0]
    assert compiled == pytest.approx(likelihood.chi2(other, stars.coefficients), rel=1e-9)


@pytest.mark.parametrize("target", [2.52, 2.6, 4.2, "varying"])
def test_a_line_is_matched_to_the_resolution(target):
    wavelength = np.arange(4700, 5600, 0.9)
    line = 1 - 0.5 * np.exp(-0.5 * ((wavelength - 5150.3) / (2.5 / 2.35482)) ** 2)
    library = losvd.Library(losvd.Wavelengths(wavelength, "air"), line[None], 2.5)
    templates = prepare_templates(
        library, (4900, 5400), 0, lambda flux: losvd.Basis(flux[0], 0 * flux, 1.0)
    )
    rest = np.arange(5100, 5200, 0.1)
    fwhm = 3.5 + (rest - 5150.3) / 100 if target == "varying" else np.full(len(rest), target)
    matched = templates.design(rest, fwhm, np.array([0.0]))[:, 0, 0]
    depth = matched[0] - matched
    width = 2.35482 * np.sqrt(np.average((rest - 5150.3) ** 2, weights=depth))
    assert width == pytest.approx(np.interp(5150.3, rest, fwhm), rel=0.003)


@given(st.floats(0, 6))
def test_broadening_keeps_the_light_and_adds_exactly_its_variance(sigma):
    offset = np.arange(-50, 51)
    kernel = broaden((offset == 0)[:, None] * 1.0, np.full(101, sigma))[:, 0]
    assert kernel.sum() == pytest.approx(1)
    assert kernel @ offset**2 == pytest.approx(sigma**2, rel=0.003, abs=1e-12)


@given(st.floats(-0.8, 0.8), st.lists(st.integers(1, 28), max_size=6))
def test_whitening_makes_each_unbroken_run_independent(correlation, gaps):
    used = ~np.isin(np.arange(30), gaps)
    error = np.linspace(1, 3, 30)
    lags = np.abs(np.subtract.outer(range(30), range(30)))
    covariance = np.outer(error, error) * correlation**lags
    whiten = whitening_matrix(error, used, correlation ** np.arange(3)).toarray()
    run = np.cumsum(~used)[used]
    same_run = run[:, None] == run
    assert np.allclose((whiten @ covariance @ whiten.T)[same_run], np.eye(used.sum())[same_run])


@given(st.floats(3000, 20000))
def test_air_and_vacuum_convert_back_and_forth(start):
    air = losvd.Wavelengths(start + np.arange(2.0), "air")
    assert np.allclose(losvd.Wavelengths(air.to("vacuum"), "vacuum").to("air"), air.values, 0, 1e-5)


def test_vacuum_wavelengths_match_published_ones():
    balmer = losvd.Wavelengths(np.array([4861.325, 6562.801]), "air")
    assert balmer.to("vacuum") == pytest.approx([4862.683, 6564.614], abs=0.003)


def test_the_embedded_library_is_whole_and_credited():
    assert LIBRARY.flux.shape[0] == 200
    assert LIBRARY.wavelengths.values[[0, -1]] == pytest.approx([3480, 9430], abs=1)
    assert (LIBRARY.flux > 0).all()
    assert "Vazdekis" in LIBRARY.credit
