"""Each bin has its own velocity grid, whatever the other bins hold and whichever the prior."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import losvd
from fit_helpers import QUICK, C, fit, stacked
from losvd.model.grid import gaussian
from losvd.pipeline.common_axis import Resampler, common_axis
from losvd.results.declarations import FIT_SCHEMA

NUMBERS = ("v", "sigma", "h3", "h4", "std", "v_err", "sigma_err", "std_err", "p_multi")


def among_narrow_rows(odd, **settings):
    """Return two fits of `odd`: as the first row before three of sigma 60, and alone."""
    others = losvd.simulate_spectra(sigma=60, snr=80, count=3)
    return fit(stacked([odd, others]), **settings), fit(odd.spectra, **settings)


def test_a_companion_in_one_row_is_found_as_if_it_were_alone():
    odd = losvd.simulate_spectra([(0.7, 0, 60), (0.3, 700, 60)], snr=80)
    together, alone = among_narrow_rows(odd)
    assert list(together.table[NUMBERS][0]) == list(alone.table[NUMBERS][0])
    assert together.table["std"][0] == pytest.approx(odd.truth["std"][0], rel=0.05)
    assert together.table["flags"].tolist() == ["two_peaks", "ok", "ok", "ok"]
    assert together.table["grid_max"][0] > 850 > together.table["grid_max"][1]


@pytest.mark.parametrize("v", [450, -2500])
def test_a_row_at_a_very_different_velocity_is_recovered(v):
    row = among_narrow_rows(losvd.simulate_spectra(v=v, sigma=60, snr=80))[0].table[0]
    assert row["v"] == pytest.approx(v, abs=10)


@pytest.mark.parametrize("prior", ["mixture", "rw"])
def test_narrow_and_broad_losvds_keep_their_moments_on_a_common_axis(prior):
    rows = [losvd.simulate_spectra(sigma=sigma, snr=150) for sigma in (30, 350)]
    result = fit(stacked(rows), prior=prior, save_draws=True)
    assert result.table["grid_step"][0] <= 20 < 40 <= result.table["grid_step"][1]
    for number, (truth, row) in enumerate(zip((30, 350), result.table, strict=True)):
        assert abs(row["sigma"] - truth) < 3 * row["sigma_err"] < 1.5 * truth
        draws = np.concatenate(result.draws[number]["losvd"])
        for shape in (result.losvd_mean[number], draws.mean(axis=0)):
            assert shape.sum() == pytest.approx(1, abs=1e-5)
            std = np.sqrt(shape @ (result.velocity - shape @ result.velocity) ** 2)
            assert std == pytest.approx(row["std"], abs=row["std_err"])
        assert (np.diff(result.losvd_quantiles[number], axis=0) >= 0).all()


@given(st.sampled_from([15, 25, 40, 65]), st.floats(1.5, 4), st.integers(-10, 10))
def test_the_common_axis_keeps_an_losvds_moments(step, steps_wide, offset):
    grid = step * (offset + np.arange(-22.0, 23))
    own = {"grid_min": grid[0], "grid_max": grid[-1], "grid_step": step, "sigma": step * steps_wide}
    other = {"grid_min": -1500, "grid_max": 900, "grid_step": 30, "sigma": 70}
    shape, axis = gaussian(grid, grid[22] + 3, own["sigma"]), common_axis([own, other], None)
    moved = Resampler(own, shape, axis).array(FIT_SCHEMA.arrays[0], shape)
    assert len(axis) <= 301
    assert moved.sum() == pytest.approx(1)
    assert moved @ axis == pytest.approx(grid[22] + 3, abs=0.01 * own["sigma"])
    assert np.sqrt(moved @ (axis - grid[22] - 3) ** 2) == pytest.approx(own["sigma"], rel=0.01)


def test_an_explicit_grid_is_used_as_given():
    result = fit(losvd.simulate_spectra(v=100).spectra, vmax=700, velscale=50, prior="rw")
    assert result.velocity.tolist() == list(range(-700, 701, 50))


@pytest.mark.parametrize("prior", ["sp", "rw", "ar2", "bspline3", "gp"])
def test_every_prior_finds_the_true_number_of_peaks(prior):
    shapes = [(1, 0, 130)], [(0.55, -170, 80), (0.45, 190, 80)]
    result = fit(stacked([losvd.simulate_spectra(shape, snr=100) for shape in shapes]), prior=prior)
    one, two = result.table
    assert one["std"] == pytest.approx(130, rel=0.1)
    assert result.flagged("two_peaks").tolist() == [False, True]
    assert one["p_multi"] < 0.7 < 0.95 < two["p_multi"]
    assert (two["peak1_v"], two["peak2_v"]) == pytest.approx((-170, 190), abs=25)
    assert max(two["peak1_v_err"], two["peak2_v_err"]) < 30


@pytest.mark.parametrize("prior", ["sp", "rw", "ar2", "gp"])
def test_the_papers_faint_companion_is_on_the_automatic_grid(prior):
    spectra = losvd.simulate_spectra([(0.9, -200, 110), (0.1, 500, 60)], snr=50).spectra
    result = fit(spectra, prior=prior)
    assert result.losvd_mean[0, abs(result.velocity - 500) < 150].sum() == pytest.approx(
        0.1, abs=0.04
    )
    assert result.flagged("two_peaks")[0]


def test_a_bin_that_the_prior_dominates_is_flagged_and_the_advice_helps():
    noisy, clear = (losvd.simulate_spectra(sigma=90, snr=snr, count=4).spectra for snr in (12, 150))
    dominated = fit(noisy, prior="rw", vmax=1000)
    assert dominated.flagged("prior_bias").all()
    assert (dominated.table["std"].value > 1.3 * 90).all()
    for mended in (fit(noisy), fit(clear, prior="rw")):
        assert not mended.flagged("prior_bias").any()
        assert np.median(mended.table["std"].value) == pytest.approx(90, rel=0.25)


@pytest.mark.parametrize("redshift", [0.005, 0.03])
def test_a_foreground_star_is_flagged_even_if_it_has_more_bins_than_the_galaxy(redshift):
    galaxy = losvd.simulate_spectra(v=50, redshift=redshift)
    stars = losvd.simulate_spectra(v=-30, sigma=10, redshift=0, snr=100, count=3)
    result = losvd.fit(stacked([galaxy, stars]), jobs=1)
    assert result.flagged("foreground_star").tolist() == [False, True, True, True]
    assert result.table["flags"][0] == "ok"
    assert result.table["v"][0] == pytest.approx(50, abs=12)


def test_a_very_bright_broad_line_does_not_move_the_grid():
    spectra = losvd.simulate_spectra(snr=60).spectra
    offset = C * np.log(spectra.wavelengths.at_rest(0.01) / 4861.33)
    line = 30 * np.exp(-0.5 * (offset / 300) ** 2)
    row = fit(replace(spectra, flux=spectra.flux + line)).table[0]
    assert row["v"] == pytest.approx(0, abs=15)
    assert row["sigma"] == pytest.approx(120, abs=15)


@pytest.mark.parametrize("snr", [5, 10, 20])
@pytest.mark.parametrize("stated", [-0.005, 0.025, 0.05])
def test_a_wrong_redshift_is_flagged(snr, stated):
    spectra = losvd.simulate_spectra(snr=snr, count=4, seed=snr).spectra
    result = losvd.fit(spectra, redshift=stated, jobs=1, **QUICK)
    # At S/N 5 the lines may be too faint to give a redshift, and `low_snr` is then the right flag.
    assert (result.flagged("wrong_redshift") | (result.flagged("low_snr") & (snr == 5))).all()
    if snr == 20:
        found = [float(note.split()[4].rstrip(",")) for note in result.table["note"]]
        assert found == pytest.approx([0.01] * 4, abs=3e-4)


def test_the_right_redshift_is_not_flagged():
    rows = [losvd.simulate_spectra(snr=8, age=age, count=4, seed=1) for age in (1, 10)]
    assert not losvd.fit(stacked(rows), jobs=1, **QUICK).flagged("wrong_redshift").any()


@given(st.sampled_from([40, 65, 110]), st.sampled_from([15, 25, 30]))
def test_the_common_axis_keeps_the_light_at_a_grids_ends(step, finer):
    grid, flat = step * np.arange(-6.0, 7), np.full(13, 1 / 13)
    own = {"grid_min": grid[0], "grid_max": grid[-1], "grid_step": step, "sigma": 4 * step}
    other = {"grid_min": -8 * finer, "grid_max": 8 * finer, "grid_step": finer, "sigma": 2 * finer}
    axis = common_axis([own, other], None)
    moved = Resampler(own, flat, axis).array(FIT_SCHEMA.arrays[0], flat)
    assert moved @ axis**2 == pytest.approx(flat @ grid**2, rel=0.02)
