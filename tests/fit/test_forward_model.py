"""The fast likelihood against the exact one, and the steps that build it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

import losvd
from exact_likelihood import shifts_from_exact
from fit_helpers import LIBRARY, planned
from losvd.inference.weights import draw_weights, equivalent_prior
from losvd.model.broadening import broaden
from losvd.model.marginal import Block, Equations, Key, integrate_out
from losvd.model.matched import MatchedTemplates
from losvd.model.noise import unwhiten, whiten, whitening_taps
from losvd.model.priors import Nuisance, Priors
from losvd.model.templates import reduce_library

TOLERANCE = 0.2  # in units of the 1-sigma error


@pytest.mark.parametrize("age", [0.3, 10])
@pytest.mark.parametrize("snr", [5, 25, 80, 300])
@pytest.mark.slow
def test_the_fast_likelihood_gives_the_exact_posterior(snr, age):
    spectra = losvd.simulate_spectra("skewed", snr=snr, age=age, seed=1).spectra
    shift, width = shifts_from_exact(*planned(spectra))
    assert np.abs(shift).max() < TOLERANCE
    assert width == pytest.approx(1, abs=TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{}, {"continuum": "additive"}, {"prior": "rw"}, {"reducer": "nmf"}, {"systematics": False}],
    ids=str,
)
def test_the_posterior_is_exact_with_masks_ripples_and_correlated_noise(settings):
    spectra = losvd.simulate_spectra("winged", snr=70, correlation=0.4, seed=2).spectra
    wavelength = spectra.wavelengths.values
    continuum = np.linspace(0.7, 1.3, len(wavelength)) * (1 + 0.01 * np.sin(wavelength / 14))
    continuum[300:320] = np.nan
    spectra = replace(spectra, flux=spectra.flux * continuum, error=spectra.error * continuum)
    fitter, data = planned(spectra, **settings)
    estimate = fitter.problem(data).about.estimate
    assert estimate.noises[0].correlation[1] > 0.25
    assert estimate.scales[Key(Priors.ripples, 0)] > 0.02
    shift, width = shifts_from_exact(fitter, data)
    assert np.abs(shift).max() < TOLERANCE
    assert width == pytest.approx(1, abs=TOLERANCE)


@given(st.integers(0, 1000))
def test_integrating_out_is_a_change_of_the_noise_covariance(seed):
    rng = np.random.default_rng(seed)
    stars, shared, own = rng.normal(size=(3, 2, 20, 4))
    flux, included, losvd = rng.normal(size=(2, 20)), rng.normal(size=4), rng.dirichlet([1] * 4)
    segments = [
        Equations(
            stars[n],
            flux[n],
            [
                Block(Nuisance("shared", 0.5), shared[n], np.ones(20), included),
                Block(Nuisance("own", 2.0, per_segment=True), own[n] / 4, np.full(20, 4.0)),
            ],
            np.full((20, 1), 1 / 3),
        )
        for n in range(2)
    ]
    columns = np.hstack([0.5 * np.vstack(shared), 2 * linalg.block_diag(*own)])
    residual = (flux - stars @ losvd + shared @ included).ravel()
    expected = residual @ np.linalg.solve(9 * np.eye(40) + columns @ columns.T, residual)
    assert losvd @ integrate_out(segments).form @ losvd == pytest.approx(expected)


@given(st.integers(0, 1000))
def test_convolving_is_summing_shifted_copies(seed):
    rng = np.random.default_rng(seed)
    waves = np.sin(np.outer(np.arange(300), [0.1, 0.3]))
    matched = MatchedTemplates(waves, rng.uniform(100, 200, 30), 25.0)
    velocity, losvd = rng.uniform(-900, 300) + 47 * np.arange(12), rng.dirichlet([1] * 12)
    summed = [matched.shifted(mix, velocity) @ losvd for mix in np.eye(2)]
    assert pytest.approx(np.array(summed), abs=1e-3) == matched.convolved(losvd, velocity).T


def test_non_negative_weights_and_their_gaussian_approximation_match_importance_sampling():
    rng = np.random.default_rng(0)
    vertices = rng.normal(size=(8, 2))
    # The best fit lies just outside the region that non-negative weights can reach.
    precision, best = np.array([[9.0, 2], [2, 4]]), 1.1 * vertices[np.argmax(vertices[:, 0])]
    prior = rng.dirichlet(np.full(8, 0.5), 400_000) @ vertices
    weight = np.exp(-0.5 * np.sum((prior - best) @ precision * (prior - best), axis=1))
    mean, covariance = np.average(prior, 0, weight), np.cov(prior.T, aweights=weight)

    drawn = draw_weights(vertices, precision, precision @ best, 4000, rng) @ vertices
    assert drawn.mean(axis=0) == pytest.approx(mean, abs=0.03)
    centre, root = equivalent_prior(vertices, 3.0, precision, precision @ best, rng)
    added = np.linalg.inv(root @ root.T)
    posterior = np.linalg.inv(precision + added)
    assert posterior @ (precision @ best + added @ centre) == pytest.approx(mean, abs=0.04)
    assert np.diag(posterior) == pytest.approx(np.diag(covariance), rel=0.2)


@pytest.mark.parametrize("target", [2.52, 2.6, 4.2, "varying"])
def test_a_line_is_matched_to_the_resolution(target):
    wavelength = np.arange(4700, 5600, 0.9)
    line = 1 - 0.5 * np.exp(-0.5 * ((wavelength - 5150.3) / (2.5 / 2.35482)) ** 2)
    library = losvd.Library(losvd.Wavelengths(wavelength, "air"), line[None], 2.5)
    (templates,) = reduce_library(
        library, [(4900, 5400)], [0], lambda flux: losvd.Basis(flux[0], 0 * flux, 1.0)
    ).windows
    rest = np.arange(5100, 5200, 0.1)
    fwhm = 3.5 + (rest - 5150.3) / 100 if target == "varying" else np.full(len(rest), target)
    matched = MatchedTemplates.of(templates, rest, fwhm).shifted(np.eye(2)[0], np.zeros(1))[:, 0]
    depth = matched[0] - matched
    width = 2.35482 * np.sqrt(np.average((rest - 5150.3) ** 2, weights=depth))
    assert width == pytest.approx(np.interp(5150.3, rest, fwhm), rel=0.003)


@given(st.floats(0, 6))
def test_broadening_keeps_the_light_and_adds_exactly_its_variance(sigma):
    offset = np.arange(-50, 51)
    kernel = broaden((offset == 0)[:, None] * 1.0, np.full(101, sigma), 1)[:, 0]
    assert kernel.sum() == pytest.approx(1)
    assert kernel @ offset**2 == pytest.approx(sigma**2, rel=0.003, abs=1e-12)


@given(st.floats(-0.8, 0.8), st.lists(st.integers(1, 28), max_size=6))
def test_whitening_decorrelates_the_pixels_between_gaps(correlation, gaps):
    used = ~np.isin(np.arange(30), gaps)
    error = np.linspace(1, 3, 30)
    lags = np.abs(np.subtract.outer(range(30), range(30)))
    covariance = np.outer(error, error) * correlation**lags
    matrix, taps = np.eye(30), whitening_taps(error, used, correlation ** np.arange(3))
    whiten(taps, matrix)
    restored, matrix = matrix.copy(), matrix[used]
    unwhiten(taps, restored)
    assert np.allclose(restored[used], np.eye(30)[used])
    run = np.cumsum(~used)[used]
    same_run = run[:, None] == run
    assert np.allclose((matrix @ covariance @ matrix.T)[same_run], np.eye(used.sum())[same_run])


@given(st.floats(3000, 20000))
def test_air_and_vacuum_convert_back_and_forth(start):
    air = losvd.Wavelengths(start + np.arange(2.0), "air")
    assert np.allclose(losvd.Wavelengths(air.to("vacuum"), "vacuum").to("air"), air.values, 0, 1e-5)


def test_vacuum_wavelengths_match_published_ones():
    balmer = losvd.Wavelengths(np.array([4861.325, 6562.801]), "air")
    assert balmer.to("vacuum") == pytest.approx([4862.683, 6564.614], abs=0.003)


def test_the_embedded_library_is_complete_and_credited():
    assert LIBRARY.flux.shape[0] == 233
    assert LIBRARY.wavelengths.values[[0, -1]] == pytest.approx([3480, 9430], abs=1)
    assert (LIBRARY.flux > 0).all()
    assert "Vazdekis" in LIBRARY.credit
