"""The decomposition's components, against finite differences, and its criteria for two of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from fit_helpers import gauss_hermite_series
from losvd_plugins.analyses.decomposition.components import Components
from losvd_plugins.analyses.decomposition.evidence import signs_in_bins
from losvd_plugins.analyses.decomposition.parameters import field_priors, swapped
from losvd_plugins.analyses.decomposition.populations import AgeSurface, PlainSurface, true_ages

SEEDS = st.integers(0, 2**32 - 1)
NODES, VELOCITY = 4, np.linspace(-700, 700, 41)


def components_and_parameters(rng, aged=True, count=2):
    """Return components of a random library, and parameters drawn from their priors."""
    surface = PlainSurface(3)
    if aged:
        labels = rng.uniform([-0.5, -0.8], [1.3, 0.4], (60, 2))
        scores = np.sin(labels @ rng.normal(size=(2, 3)))
        surface = AgeSurface(scores, labels, np.array([0.2, 0.2]), 0.2 * np.eye(3))
    priors = field_priors(0, 100, list(surface.priors), len(surface.departures), count)
    mean, spread = np.transpose([prior[:2] for prior in priors])
    components = Components(VELOCITY, np.zeros(NODES), surface, count)
    return components, rng.normal(mean, 0.4 * spread, (NODES, len(priors)))


@settings(max_examples=10)
@given(SEEDS, st.booleans(), st.sampled_from([1, 2]))
def test_the_derivatives_match_finite_differences(seed, aged, count):
    components, parameters = components_and_parameters(np.random.default_rng(seed), aged, count)
    steps = 1e-5 * np.eye(parameters.shape[1])
    for step, slope in zip(steps, components.slopes(parameters), strict=True):
        after, before = (components.coefficients(parameters + sign * step) for sign in (1, -1))
        np.testing.assert_allclose((after - before) / 2e-5, slope, atol=1e-6, rtol=1e-4)


@given(SEEDS)
def test_swapping_the_parameters_swaps_the_components(seed):
    components, parameters = components_and_parameters(np.random.default_rng(seed))
    parts = components.parts(parameters)
    np.testing.assert_allclose(components.parts(swapped(parameters)), parts[::-1], atol=1e-12)


@given(st.floats(-150, 150), st.floats(60, 100), st.floats(-0.15, 0.15), st.floats(-0.1, 0.1))
def test_each_losvd_is_a_gauss_hermite_series(v, sigma, h3, h4):
    components, parameters = components_and_parameters(np.random.default_rng(0), aged=False)
    parameters[:] = 0
    parameters[:, :4], parameters[:, -1] = (v, np.log(sigma), h3, h4), -np.log(3)
    series = gauss_hermite_series((VELOCITY - v) / sigma, h3, h4)
    first = components.parts(parameters)[0, 0, 0]
    np.testing.assert_allclose(first, 0.75 * series / series.sum(), atol=2e-5)


@pytest.mark.parametrize(
    ("gap", "sigma2", "share2", "signs"),
    [
        (200, 60, 0.3, (1, 1)),  # two peaks
        (0, 200, 0.5, (1, 1)),  # a cold disk in a hot bulge
        (80, 100, 0.4, (1, 0)),  # a skewed LOSVD
        (120, 60, 0.5, (1, 0)),  # a flat top
        (0, 110, 0.3, (0, 0)),  # wings
        (300, 60, 0.02, (0, 0)),  # too faint to tell from template mismatch
    ],
)
def test_only_shapes_that_one_component_cannot_have_are_evidence_for_two(
    gap, sigma2, share2, signs
):
    draw = [0, np.log(60), 0, 0, gap, np.log(sigma2), 0, 0, special.logit(share2)]
    assert tuple(np.ravel(signs_in_bins(np.array([[draw]]), resolution=30))) == signs


def test_ages_allow_for_the_library_and_stay_under_the_age_of_the_universe():
    normals = stats.norm.ppf(np.linspace(0.005, 0.995, 100))
    (young, young_error), (old, old_error), (oldest, error) = (
        true_ages(np.log10(age) + 0.01 * normals) for age in (0.5, 7, 17.8)
    )
    assert young == pytest.approx(0.5, rel=0.05)
    assert young_error / young == pytest.approx(0.073, abs=0.01)
    assert old_error / old > 1.5 * young_error / young
    assert old < oldest < oldest + error < 14.5
