"""The pooled engine's algebra, against finite differences and plain sums."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal

import losvd
from losvd_plugins.analyses.joint import shapes
from losvd_plugins.analyses.pooled.emission import emitting_pixels, near_lines
from losvd_plugins.analyses.pooled.field import Field
from losvd_plugins.analyses.pooled.likelihood import Dictionary, Likelihood
from losvd_plugins.analyses.pooled.noise import SpatialNoise
from losvd_plugins.analyses.pooled.observations import Whitened
from losvd_plugins.analyses.pooled.partition import partition
from losvd_plugins.analyses.pooled.scene import Sampling, Scene, membership
from losvd_plugins.analyses.pooled.solver import Posterior

SEEDS = st.integers(0, 2**32 - 1)
VELOCITY = np.linspace(-1200, 1200, 81)
PRIORS = shapes.field_priors(0, 80, 100, 1.0, 3, 1)


def random_parameters(rng, nodes):
    parameters = rng.normal(0, 0.2, (nodes, len(PRIORS)))
    parameters[:, shapes.MEAN] = rng.uniform(-150, 150, nodes)
    parameters[:, shapes.LOG_STD] = np.log(rng.uniform(80, 130, nodes))
    return parameters


def grid_sampling(signal, bins=None):
    """Return the sampling of an image whose pixels are half an arcsec."""
    y, x = 0.5 * (np.indices(signal.shape) - (len(signal) - 1) / 2)
    grid = losvd.Footprint(np.arange(signal.size).reshape(signal.shape), x, y)
    bins = np.arange(signal.size) if bins is None else bins.ravel()
    error = np.full(signal.size, 1e-4 * signal.max())
    return Sampling(np.column_stack([x.ravel(), y.ravel()]), signal.ravel(), error, bins, grid)


@given(SEEDS)
def test_any_shape_has_exactly_its_stated_mean_and_dispersion(seed):
    parameters = random_parameters(np.random.default_rng(seed), 3)
    fine = np.linspace(-2500, 2500, 1001)
    losvds = shapes.losvds(parameters, fine)
    mean = losvds @ fine
    assert losvds.min() >= 0
    np.testing.assert_allclose(mean, parameters[:, shapes.MEAN], atol=0.05)
    std = np.sqrt(losvds @ fine**2 - mean**2)
    np.testing.assert_allclose(std, np.exp(parameters[:, shapes.LOG_STD]), rtol=1e-3)


@settings(max_examples=10)
@given(SEEDS)
def test_the_losvd_that_is_fitted_is_the_one_that_is_reported(seed):
    parameters = random_parameters(np.random.default_rng(seed), 3)
    parameters[:, shapes.LOG_DEPTH], fine = 0, np.linspace(-1500, 1500, 751)
    fitted = shapes.FreeShape(fine, np.zeros(3)).coefficients(parameters)[:, 0]
    np.testing.assert_allclose(fitted, shapes.losvds(parameters, fine), atol=1e-4)


@patch("losvd_plugins.analyses.pooled.likelihood._NEGLIGIBLE", 1e-9)
@settings(max_examples=3)
@given(SEEDS)
def test_the_gradient_and_curvature_are_those_of_the_whitened_residuals(seed):
    rng, (bins, nodes, pixels) = np.random.default_rng(seed), (5, 7, 60)
    place = rng.normal(size=(1, nodes, 2)) @ [1, 1j]
    field = Field.of(
        place,
        np.ones((1, nodes)),
        np.ones(nodes),
        [one._replace(harmonics=one.harmonics[:1] and (0,)) for one in PRIORS],
    )
    spectra = ndimage.gaussian_filter1d(rng.normal(size=(4, len(VELOCITY), pixels)), 2, axis=1)
    errors = ndimage.gaussian_filter1d(rng.normal(size=(len(VELOCITY), 3, pixels)), 2, axis=0)
    dictionary = Dictionary(spectra, errors.astype(np.float32), np.zeros(3, int), np.zeros(3, bool))
    smooth = np.linalg.qr(rng.normal(size=(pixels, 2)))[0]
    data = Whitened(
        rng.normal(size=(bins, pixels)), rng.normal(size=(bins, bins)), rng.random(pixels), smooth
    )
    stars = shapes.FreeShape(VELOCITY, np.full(nodes, 400.0))
    likelihood = Likelihood(data, dictionary, rng.dirichlet(np.ones(nodes), bins), field, stars)
    scale = np.concatenate([*(one.amplitude for one in field.modes), np.ones(3)])
    # The systematics are not zero, as they never are in a real galaxy.
    weights = 0.3 * scale * rng.normal(size=len(scale))

    def residuals(weights):
        return (data.across @ data.along(likelihood.lines(weights) - data.lines)).ravel()

    # The model is in single precision, so the steps must not be tiny.
    steps = np.diag(np.where(np.arange(len(scale)) < field.blocks[shapes.MEAN].stop, 2, 0.02))
    jacobian = np.array([(residuals(weights + s) - residuals(weights - s)) / 2 for s in steps])
    about, size = likelihood.expand(weights), np.linalg.norm(jacobian, axis=1)
    unit = np.diag(steps) / size
    assert likelihood.chi2(weights) == pytest.approx(np.sum(residuals(weights) ** 2))
    np.testing.assert_allclose(
        about.gradient * unit, jacobian @ residuals(weights) / size, atol=0.05
    )
    expected = jacobian @ jacobian.T / np.outer(size, size)
    np.testing.assert_allclose(about.curvature * np.outer(unit, unit), expected, atol=0.005)


@given(SEEDS)
def test_the_posterior_is_that_of_the_dense_system(seed):
    rng = np.random.default_rng(seed)
    design, amplitude = rng.normal(size=(4, 6)), rng.uniform(0.1, 3, 6)
    posterior = Posterior(design.T @ design, amplitude)
    covariance = np.linalg.inv(design.T @ design + np.diag(amplitude**-2))
    root = posterior.offsets(np.eye(6))
    np.testing.assert_allclose(root.T @ root, covariance, atol=1e-10)
    np.testing.assert_allclose(posterior.solve(design[0]), covariance @ design[0], atol=1e-10)
    relative = covariance / np.outer(amplitude, amplitude)
    np.testing.assert_allclose(posterior.measured(), np.eye(6) - relative, atol=1e-10)
    assert posterior.log_shrinkage() == pytest.approx(-np.linalg.slogdet(relative)[1])


@given(SEEDS, st.integers(1, 60), st.floats(0.01, 1))
def test_a_partition_labels_every_position_without_gaps(seed, count, mean_share):
    rng = np.random.default_rng(seed)
    share = rng.uniform(0.01, 2 * mean_share, count).clip(max=1)
    labels = partition(rng.integers(0, 8, (count, 2)).astype(float), share)
    assert np.bincount(labels).all() and labels.max() + 1 <= max(1, 2 * share.sum() + 1)


def test_the_light_of_a_galaxy_and_its_companion_is_freed_of_seeing():
    y, x = 0.5 * (np.indices((61, 61)) - 30)
    galaxy = np.exp(-np.hypot(0.8 * x + 0.6 * y, (0.8 * y - 0.6 * x) / 0.5) / 2.5)
    true = galaxy + 0.8 * np.exp(-np.hypot(x - 3, y + 4))
    kernel = np.exp(-4 * np.log(2) * (x**2 + y**2) / 2.5**2)
    seen = signal.fftconvolve(true, kernel / kernel.sum(), "same")[15:-15, 15:-15]
    scene = Scene.of(grid_sampling(seen), losvd.PSF((2.5,)))

    (centre, companion), true = scene.sources, true[15:-15, 15:-15]
    assert centre[:2] == pytest.approx((0, 0), abs=0.1) and companion[:2] == pytest.approx(
        (3, -4), abs=0.2
    )
    assert centre.axis_ratio == pytest.approx(0.5, abs=0.05)
    assert np.degrees(centre.angle) == pytest.approx(37, abs=3)
    np.testing.assert_allclose(
        scene.lighting.blurred.sum(axis=1), seen.ravel(), atol=0.005 * seen.max()
    )
    restored = scene.lighting.light.reshape(true.shape)
    assert np.std(restored - true) < 0.2 * np.std(seen - true)
    # Linear interpolation gives back any plane.
    np.testing.assert_allclose(
        scene.interpolation @ scene.position, grid_sampling(seen).position, atol=1e-6
    )


@pytest.mark.parametrize("is_stated", [True, False])
def test_the_covariance_between_bins_is_found_from_the_residuals(is_stated):
    rng, bins = np.random.default_rng(0), np.add.outer(np.arange(12) // 2 * 6, np.arange(12) // 2)
    noise = ndimage.gaussian_filter(rng.normal(size=(24, 24, 8000)), 1.2, axes=(0, 1))[6:-6, 6:-6]
    summed = membership(bins.ravel()) @ noise.reshape(144, -1)
    offsets = np.sum(np.square(np.indices((13, 13)) - 6), axis=0)
    stated = np.exp(-offsets / (4 * 1.2**2)) if is_stated else None
    learner, few = SpatialNoise(grid_sampling(np.ones((12, 12)), bins), stated), summed[:, :400]
    for _ in range(3):
        covariance = learner.learn(few, summed.std(axis=1))
    true = np.cov(summed)
    np.testing.assert_allclose(covariance, true, atol=0.1 * true.max())
    assert np.trace(np.linalg.solve(covariance, true)) / len(true) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("where", ["nowhere", "one bin", "faintly everywhere"])
def test_only_the_detected_emission_lines_are_masked(where):
    rng, rest = np.random.default_rng(1), np.arange(4800.0, 5400)
    excess, line = rng.normal(size=(200, len(rest))), np.exp(-0.5 * ((rest - 5008) / 1.5) ** 2)
    excess[7] += 8 * line * (where == "one bin")
    excess += 0.5 * line * (where == "faintly everywhere")
    near = near_lines(rest, np.array([4861.3, 5006.8]), (-100, 100))
    emitting = emitting_pixels(excess, rng.normal(size=(200, 2)), near, 1.2)
    assert not emitting[rest < 4950].any()
    assert emitting[line > 0.05].all() if where != "nowhere" else not emitting.any()
