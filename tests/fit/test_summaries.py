import arviz
import numpy as np
import pytest
import xarray
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from fit_helpers import gauss_hermite_series
from losvd.base.diagnostics import convergence, hdi, tail_ess
from losvd.sampling.posterior import worst_convergence
from losvd.summaries.measure import measure_draws
from losvd.summaries.peaks import find_dip
from losvd.summaries.shapes import gauss_hermite
from losvd_plugins.simulation.shapes import sum_of_gaussians

VELOCITY = np.arange(-1000.0, 1001, 25)


@pytest.mark.parametrize("length", [101, 400])
@pytest.mark.parametrize("correlation", [-0.4, 0, 0.7, 0.97])
def test_diagnostics_equal_those_of_arviz(length, correlation):
    rng = np.random.default_rng(length)
    draws = signal.lfilter([1], [1, -correlation], rng.standard_normal((4, length, 4)), axis=1)
    draws[..., 1] = np.exp(draws[..., 1])
    draws[..., 2] = np.round(draws[..., 2])
    draws[0, :, 3] = 2 * draws[0, :, 3] + 0.5
    dataset = xarray.Dataset({"x": (("chain", "draw", "quantity"), draws)})
    ess, rhat = convergence(draws)
    assert ess == pytest.approx(arviz.ess(dataset, method="bulk")["x"].values, rel=0.01)
    assert tail_ess(draws) == pytest.approx(arviz.ess(dataset, method="tail")["x"].values, rel=0.01)
    assert rhat == pytest.approx(arviz.rhat(dataset)["x"].values, rel=1e-4)
    assert pytest.approx(arviz.hdi(dataset, 0.68)["x"].values) == hdi(draws.reshape(-1, 4), 0.68).T


def test_chains_that_never_move_have_not_converged():
    stuck = np.tile(sum_of_gaussians(VELOCITY, [(1, 0, 100)]), (4, 200, 1))
    ess, rhat = worst_convergence(stuck, VELOCITY)
    assert ess < 400 or rhat > 1.02


@given(st.floats(-300, 300), st.floats(40, 180), st.floats(-0.12, 0.12), st.floats(-0.08, 0.15))
def test_gauss_hermite_values_are_recovered(v, sigma, h3, h4):
    shape = gauss_hermite_series((VELOCITY - v) / sigma, h3, h4)
    found = gauss_hermite(shape[None] / shape.sum(), VELOCITY)[0]
    assert found[:2] == pytest.approx([v, sigma], abs=0.002 * sigma)
    assert found[2:] == pytest.approx([h3, h4], abs=0.001)


@pytest.mark.parametrize(
    ("gaussians", "peaks"),
    [
        ([(1, 0, 100)], 1),
        ([(1, 1000, 100)], 1),
        ([(0.5, -110, 100), (0.5, 110, 100)], 1),  # a dip of 2%
        ([(0.5, -140, 100), (0.5, 140, 100)], 2),
        ([(0.98, 0, 80), (0.02, 600, 40)], 1),
        ([(0.96, 0, 80), (0.04, 600, 40)], 2),
        ([(0.49, -400, 50), (0.02, 0, 30), (0.49, 400, 50)], 2),
        ([(0.4, -400, 50), (0.2, 0, 30), (0.4, 400, 50)], 2),
    ],
)
def test_a_second_peak_needs_enough_light_and_a_deep_enough_dip(gaussians, peaks):
    shape = sum_of_gaussians(VELOCITY, gaussians)
    for turned in (shape, shape[::-1]):
        assert find_dip(np.tile(turned, (3, 1)))[0].tolist() == [peaks > 1] * 3


@given(st.integers(0, 1000))
def test_noise_in_the_draws_neither_makes_nor_hides_a_second_peak(seed):
    rng = np.random.default_rng(seed)
    for gaussians, low, high in (
        ([(1, 0, 200)], 0, 0.6),
        ([(0.5, -200, 90), (0.5, 200, 90)], 0.9, 1),
    ):
        spiky = rng.dirichlet(60 * sum_of_gaussians(VELOCITY, gaussians) + 1e-3, 400)
        assert low <= find_dip(spiky)[0].mean() <= high


def test_overlapping_peaks_are_measured_without_truncation():
    shape = sum_of_gaussians(VELOCITY, [(0.35, 150, 70), (0.65, -120, 90)])
    _, values = measure_draws(np.tile(shape, (3, 1)), VELOCITY)
    found = [values[f"peak{n}_{what}"] for n in (1, 2) for what in ("v", "sigma", "share")]
    assert found == pytest.approx([-120, 90, 0.65, 150, 70, 0.35], rel=0.005)
    assert values["mean"] == pytest.approx(0.35 * 150 - 0.65 * 120)
