"""Gas of any shape, active nuclei, residual sky, the noise and the flags, on mock spectra."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import losvd
from emission_mocks import BALMER, OBSERVED, VELOCITY, emission, starlight
from fit_helpers import LIBRARY, QUICK, C, assert_near, fit, planned, stacked, with_lines
from losvd.inference.background import Background
from losvd.model.marginal import Block, Equations, integrate_out
from losvd.model.noise import outlier_weights, whiten, whitening_taps
from losvd.model.priors import Nuisance
from losvd.testing import check_term
from losvd_plugins.terms.gas import Gas
from losvd_plugins.terms.narrow_lines import NarrowLines
from losvd_plugins.terms.nucleus import Nucleus

OIII, NII = {4958.91: 0.335, 5006.84: 1}, {6548.05: 0.338, 6583.45: 1}


def normal(v, sigma):
    profile = np.exp(-0.5 * ((VELOCITY - v) / sigma) ** 2)
    return profile / profile.sum()


def scaled(ratios, flux):
    return {at: flux * ratio for at, ratio in ratios.items()}


def balmer(alpha):
    return scaled(BALMER, alpha / 2.86)


def observed(flux, snr=40, seed=0, **changes):
    """Return a spectrum on `OBSERVED`, with photon noise."""
    error = np.sqrt(np.maximum(flux, 0.01)) / snr
    noisy = np.random.default_rng(seed).normal(flux, error)
    spectra = losvd.Spectra(losvd.Wavelengths(OBSERVED, "air"), noisy[None], error[None], 2.8, 0.01)
    return replace(spectra, **changes)


def first_row(spectra, **settings):
    return losvd.fit(spectra, jobs=1, **settings).table[0]


@pytest.fixture(scope="module")
def old():
    return starlight(LIBRARY, 10, 0, 120)


def test_balmer_and_forbidden_lines_may_have_different_widths(old):
    gas = emission(balmer(30), normal(0, 50)) + emission(scaled(NII | OIII, 30), normal(0, 180))
    row = first_row(observed(old + gas))
    assert_near(row, flux_Ha=30, flux_NII6583=30, flux_OIII5007=30, gas_sigma=50, sigma=120)
    assert row["flux_Ha_err"] < 0.6
    assert row["flags"] == "ok"


@pytest.mark.parametrize("offset", [80, -250, 500])
def test_oxygen_alone_may_be_offset(old, offset):
    gas = emission(balmer(20) | scaled(NII, 10), normal(0, 60))
    row = first_row(observed(old + gas + emission(scaled(OIII, 25), normal(offset, 60))), **QUICK)
    assert_near(row, flux_OIII5007=25, flux_Ha=20, gas_v=0)
    assert row["flux_OIII5007_err"] < 0.6


@pytest.mark.parametrize("v", [-900, 940])
def test_nii_is_not_taken_for_h_alpha_at_a_large_velocity_offset(old, v):
    gas = emission(balmer(20) | scaled(NII, 20), normal(v, 60))
    assert_near(first_row(observed(old + gas), **QUICK), gas_v=v, flux_Ha=20, flux_NII6583=20)


def test_the_gas_is_summarised_by_the_percentiles_of_its_whole_profile(old):
    profile = 0.6 * normal(-120, 50) + 0.25 * normal(130, 60) + 0.15 * normal(-200, 300)
    row = first_row(observed(old + emission(balmer(80) | scaled(OIII | NII, 40), profile)), **QUICK)
    at = np.interp([0.1, 0.1587, 0.5, 0.8413, 0.9], np.cumsum(profile), VELOCITY + 2.5)
    assert_near(row, gas_v=at[2], gas_sigma=(at[3] - at[1]) / 2, gas_w80=at[4] - at[0])
    assert row["gas_sigma_err"] < 6
    assert np.isnan(row["gas_broad_v"])


def nucleus(alpha=120, width=1100, iron=0.0):
    """Return broad lines with Lorentzian wings over a power law of about 1."""
    profile = (1 + ((VELOCITY - 80) / width) ** 2 / 6) ** -3.5
    lines = balmer(alpha) | dict.fromkeys((4523, 4549, 4584, 4629, 4924, 5169, 5276, 5317), iron)
    return (OBSERVED / 5500) ** -1.5, emission(lines, profile / profile.sum())


@pytest.mark.parametrize("iron", [0, 4])
def test_every_flux_of_a_type_1_nucleus_is_recovered(old, iron):
    narrow = balmer(15) | scaled(OIII, 40) | scaled(NII, 15) | {6716.44: 4, 6730.82: 3.5}
    continuum, broad = nucleus(iron=iron)
    row = first_row(
        observed(0.65 * old + 0.35 * continuum + broad + emission(narrow, normal(0, 130)))
    )
    assert_near(row, flux_Ha=135, flux_Ha_broad=120, flux_Hb_broad=120 / 2.86, flux_SII6716=4)
    assert_near(row, gas_sigma=130, gas_broad_v=80, v=0, sigma=120)
    assert row["flux_Ha_err"] < 12
    assert row["flux_SII6716_err"] < 0.5
    assert row["gas_broad_share"] == pytest.approx(120 / 135, abs=0.03)
    assert 0.15 < row["dilution"] < 0.55
    assert row["flags"] == "ok"


@pytest.mark.slow
def test_a_quasar_has_no_stellar_kinematics(cli):
    continuum, broad = nucleus(250, 700, iron=9)
    narrow = emission(scaled(OIII, 12), normal(0, 200))
    result = losvd.fit(observed(continuum + broad + narrow, snr=60), "fit.h5", jobs=1)
    row = result.table[0]
    assert row["flags"] == "no_stars"
    assert np.isnan([row[name] for name in ("v", "sigma", "std", "sigma_gauss", "age")]).all()
    assert_near(row, flux_Ha=250)
    for command in (["show"], ["plot", "-o", "a.png"], ["report"], ["export", "--writer", "fits"]):
        cli(command[0], "fit.h5", *command[1:])


def test_gas_without_any_continuum_is_measured():
    flux = emission(balmer(300) | scaled(OIII, 400), normal(0, 40))
    noisy = flux + np.random.default_rng(0).normal(0, 0.1, len(flux))
    row = first_row(replace(observed(flux), flux=noisy[None], error=np.full((1, len(flux)), 0.1)))
    assert row["flags"] == "no_stars"
    assert_near(row, flux_Ha=300, gas_sigma=40)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.15, 0.3])
def test_the_age_allows_for_a_nucleus(old, share):
    row = first_row(observed((1 - share) * old + share * nucleus()[0], snr=60), **QUICK)
    assert abs(row["age"] - 10) < 1.5 * row["age_err"]
    assert row["age"] > 5


@pytest.mark.parametrize("window", [None, (8400, 8800)])
def test_a_post_starburst_of_other_stars_has_no_gas(window):
    other = losvd.load_library("miuscat" if window else "elodie")
    instrument = losvd.Spectrograph(4700, 8950 if window else 6740, pixel=1.25, fwhm=2.8)
    spectra = losvd.simulate_spectra(age=0.6, snr=150, templates=other, instrument=instrument)
    row = first_row(spectra.spectra, window=window, **QUICK)
    assert np.isnan(row["gas_v"])
    assert_near(row, flux_Ha=0, flux_Hb=0, sigmas=3)


@pytest.mark.slow
def test_a_cosmic_ray_on_a_line_in_one_spaxel_does_not_change_its_flux():
    stars = losvd.simulate_cube(10, snr=25, age=3).spectra
    level = stars.flux.max()
    cube = with_lines(stars, scaled({4861.33: 1} | scaled(OIII, 0.1), 4 * level), 0, 50)
    spaxel, pixel = 44, np.searchsorted(cube.wavelengths.values, 4861.33 * 1.01)
    cube.flux[spaxel, pixel] += 80 * level
    gas = fit(cube, snr=80, **QUICK).gas_bins
    row = gas.table[gas.bin_map[cube.footprint.index == spaxel][0]]
    assert row["spaxels"] == 1
    assert_near(row, flux_Hb=4 * level)
    assert row["flux_Hb_err"] < 0.8 * level


@pytest.mark.parametrize("absorbed", [True, False])
def test_an_uncorrected_telluric_band_shows_in_the_error(old, absorbed):
    # At this redshift H-alpha lies in the B band.
    at = OBSERVED * 1.048 / 1.01
    band = np.exp(-(((at - 6885) / 18) ** 4)) * (0.3 + 0.15 * np.cos(at * 2))
    flux = (old + emission(balmer(30) | scaled(NII, 10), normal(0, 60))) * (1 - absorbed * band)
    spectra = observed(flux, wavelengths=losvd.Wavelengths(at, "air"), redshift=0.048, fwhm=2.9)
    row = first_row(spectra, **QUICK)
    assert_near(row, flux_Ha=30 * 1.048 / 1.01, sigmas=2.5)
    assert (row["flux_Ha_err"] > 3) == absorbed


def skylight(wavelengths, seed=0):
    """Return airglow lines, and a forest of absorption lines like the Moon's."""
    rng = np.random.default_rng(seed)
    centres, heights = rng.uniform(4750, 5700, 150), rng.exponential(0.3, 150)
    heights *= np.where(np.arange(150) < 25, 3, -1)
    return np.exp(-0.5 * ((wavelengths[:, None] - centres) / 1.2) ** 2) @ heights


@pytest.mark.slow
@pytest.mark.parametrize("floor", [0, 0.25])
def test_a_cubes_residual_sky_is_found_in_its_faint_spaxels(floor):
    """With a `floor` the galaxy fills the field, and its outskirts are colder than its centre."""
    radius = np.hypot(*np.mgrid[-7:8, -7:8]).ravel()
    light, sigma = floor + np.exp(-radius / 1.5), 220 - 18 * radius.round()
    stars = {one: starlight(LIBRARY, 10, 0, one)[700:1400] for one in set(sigma)}
    flux = light[:, None] * [stars[one] for one in sigma]
    error, (y, x) = np.full(flux.shape, 0.02), np.mgrid[-7.0:8, -7.0:8].reshape(2, -1)
    flux = np.random.default_rng(0).normal(flux, error)
    at = losvd.Wavelengths(OBSERVED[700:1400], "air")
    clean, ignored, mended = (
        fit(losvd.Spectra(at, flux + sky, error, 2.8, 0.01, x, y), snr=70, sky=how, **QUICK)
        for sky, how in [
            (0, "auto"),
            *((0.1 * skylight(at.values), how) for how in ("none", "auto")),
        ]
    )
    assert "sky_model" not in clean.other_arrays
    assert np.median(ignored.table["chi2"]) > 3
    assert np.median(mended.table["chi2"]) < 1.3
    assert not mended.flagged("poor_fit").any()
    labels = mended.data.spectrum_bin
    sums = (np.bincount(labels[labels >= 0], one[labels >= 0]) for one in (light * sigma**2, light))
    pulls = (mended.table["std"].value - np.sqrt(np.divide(*sums))) / mended.table["std_err"].value
    assert np.sqrt(np.mean(pulls**2)) < 1.5


@pytest.mark.parametrize("share", [0.02, -0.05])
def test_a_sky_spectrum_is_scaled_to_the_residual_sky(share, tmp_path):
    spectra = losvd.simulate_spectra(snr=60).spectra
    sky = 5 + 4 * skylight(spectra.wavelengths.values)
    np.savetxt(tmp_path / "sky.txt", np.c_[spectra.wavelengths.values, 1e-17 * sky])
    result = fit(replace(spectra, flux=spectra.flux + share * (sky - 5)), sky=tmp_path / "sky.txt")
    assert_near(result.table[0], v=0, sigma=120)
    assert result.table["chi2"][0] < 1.2
    assert result.table["outliers"][0] < 4
    assert np.nanstd(result.array("sky_model")[0]) == pytest.approx(abs(share) * sky.std(), rel=0.2)
    np.savetxt(tmp_path / "far.txt", np.c_[spectra.wavelengths.values + 3000, sky])
    with pytest.raises(losvd.LosvdError, match="give a sky spectrum in the observed frame"):
        fit(spectra, sky=tmp_path / "far.txt")


def test_noise_that_grows_towards_one_end_needs_no_stated_errors(old):
    sigma = 0.015 * (1 + 9 * special.expit((OBSERVED - 6300) / 60))
    noisy = np.random.default_rng(0).normal(old, sigma)
    row = first_row(replace(observed(old), flux=noisy[None], error=None))
    assert_near(row, v=0, sigma=120)
    assert row["outliers"] < 10
    assert row["flags"] == "ok"


@pytest.mark.parametrize(("offset", "alpha"), [(83, 30), (-83, 0), (0, 30)])
def test_an_offset_between_arms_is_fitted_and_reported(old, offset, alpha, caplog):
    spectra = observed(old + emission(balmer(alpha) | scaled(NII, alpha / 3), normal(0, 50)), 80)
    at = OBSERVED * np.where(OBSERVED > 5800, np.exp(offset / C), 1)
    kept = abs(OBSERVED - 5800) > 5
    arms = losvd.Wavelengths(at[kept], "air", joins=(5800.0,))
    cut = {name: getattr(spectra, name)[:, kept] for name in ("flux", "error")}
    row = first_row(replace(spectra, wavelengths=arms, **cut), **QUICK)
    assert_near(row, v=0, sigma=120, flux_Ha=alpha, flux_Hb=alpha / 2.86)
    assert ("km/s apart" in caplog.text) == bool(offset)
    if offset:
        assert_near(row, arm_offset=offset)
    else:
        assert np.isnan(row["arm_offset"])


def test_a_high_dispersion_gets_a_wide_enough_grid_at_the_templates_red_end():
    sharp = losvd.load_library("sharp")
    instrument = losvd.Spectrograph(6200, 6770, pixel=0.5, fwhm=1.1)
    hot = losvd.simulate_spectra(sigma=340, snr=150, templates=sharp, instrument=instrument)
    stretched = np.pad(hot.spectra.flux, [(0, 0), (0, 200)], "edge")
    wavelengths = losvd.Wavelengths(6200 + 0.5 * np.arange(stretched.shape[1]), "air")
    error = np.pad(hot.spectra.error, [(0, 0), (0, 200)], constant_values=np.nan)
    row = first_row(replace(hot.spectra, wavelengths=wavelengths, flux=stretched, error=error))
    assert "grid_edge" not in row["flags"]
    assert row["grid_max"] > 1000
    assert_near(row, sigma=340)


def test_very_noisy_spectra_are_flagged_for_low_snr_and_not_as_poor_fits():
    rows = [losvd.simulate_spectra(snr=snr, count=4, correlation=0.4, seed=snr) for snr in (2, 3)]
    result = fit(stacked(rows), **QUICK)
    assert result.flagged("low_snr").all()
    assert not (result.flagged("poor_fit") | result.flagged("wrong_redshift")).any()
    assert all("sigma, at a S/N of" in note for note in result.table["note"])


def test_the_note_of_a_poor_fit_gives_the_criterion_that_failed():
    spectra = losvd.simulate_spectra().spectra
    row = fit(replace(spectra, error=spectra.error / 4)).table[0]
    assert row["flags"] == "poor_fit"
    assert row["note"] == f"chi2 is {row['chi2']:.1f}"


def test_h3_and_h4_are_unconstrained_where_sigma_is_an_upper_limit():
    sharp = losvd.load_library("sharp")
    instrument = losvd.Spectrograph(4800, 5500, pixel=0.3, fwhm=0.8)
    cold = losvd.simulate_spectra(sigma=15, templates=sharp, instrument=instrument).spectra
    row = fit(cold, templates="miuscat", **QUICK).table[0]
    assert "upper_limit" in row["flags"]
    assert min(row["h3_err"], row["h4_err"]) >= 0.05
    assert row["h4_contraction"] == 0


@pytest.mark.parametrize("shape", ["gaussian", "skewed"])
def test_v_gauss_and_sigma_gauss_are_those_of_the_best_fitting_gaussian(shape):
    spectra = losvd.simulate_spectra(shape, v=30, snr=100, seed=3).spectra
    row, (fitter, data) = fit(spectra).table[0], planned(spectra)
    likelihood = fitter.problem(data).likelihood

    def chi2(point):
        density = stats.norm.pdf(likelihood.velocity, *point)
        return likelihood.chi2(density / density.sum())

    best = optimize.minimize(chi2, [0, 100], method="Nelder-Mead").x
    assert [row["v_gauss"], row["sigma_gauss"]] == pytest.approx(best, abs=0.5)
    if shape == "gaussian":
        assert_near(row, v_gauss=30, sigma_gauss=120)
        assert row["sigma_gauss_err"] == pytest.approx(row["sigma_err"], rel=0.4)


@pytest.mark.parametrize("term", [Gas(), Nucleus()], ids=str)
def test_the_built_in_terms_meet_the_contract(term, old):
    continuum, broad = nucleus(iron=4)
    gas = emission(balmer(30) | scaled(OIII, 40), 0.7 * normal(0, 60) + 0.3 * normal(-150, 250))
    row = check_term(term, observed(0.6 * old + 0.4 * continuum + broad + gas))
    assert np.isfinite(row["gas_v" if term.name == "gas" else "gas_broad_v"])


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_sparse_terms_integrate_out_as_dense_columns_would(seed):
    rng = np.random.default_rng(seed)
    stars, smooth, rows = (rng.normal(size=shape) for shape in [(30, 4), (30, 3), (2, 30)])
    rows *= rng.random((2, 30)) < 0.3
    flux, losvd_, other = rng.normal(size=30), *rng.dirichlet([1] * 4, 2)
    taps = whitening_taps(rng.uniform(1, 2, 30), rng.random(30) < 0.9, np.array([1, 0.4]))
    blocks = [Block(Nuisance("smooth", 0.7), smooth, np.ones(30), rng.normal(size=3))]
    dense = [*blocks, Block(Nuisance("rows", 0.5), rows.T.copy(), np.ones(30))]
    expected = integrate_out([Equations(stars, flux, dense, taps)])
    before = integrate_out([Equations(stars, stars @ losvd_, blocks, taps)])
    background = Background(before, losvd_, flux - stars @ losvd_)
    projected = background.with_residual(losvd.SparseRows.of(rows), np.zeros(30))
    found = background.marginal_with(projected, np.zeros(2), 4 * np.eye(2))
    assert found.regression @ other == pytest.approx(expected.regression @ other, abs=1e-6)
    assert found.covariance(slice(5)) == pytest.approx(expected.covariance(slice(5)), abs=1e-6)
    # The forms may differ by a constant.
    assert np.ptp(found.form - expected.form) < 1e-6
    white = rows.T.copy()
    whiten(taps, white)
    sparse = background.project(losvd.SparseRows.of(rows)).white
    assert sparse.summed(np.ones(2), 30) == pytest.approx(white.sum(axis=1))


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=7))
def test_the_outlier_weights_sum_over_every_choice_of_outliers(residual):
    residual = np.array(residual)
    states = (np.arange(2 ** len(residual))[:, None] >> np.arange(len(residual))) & 1
    chance = np.where(np.pad(states, [(0, 0), (1, 0)])[:, :-1], 0.6, 1e-3)
    densities = np.where(states, stats.cauchy.pdf(residual, scale=4), stats.norm.pdf(residual))
    joint = np.prod(np.where(states, chance, 1 - chance) * densities, axis=1)
    weights, cost = outlier_weights(residual)
    assert cost == pytest.approx(-2 * np.log(joint.sum()) - len(residual) * np.log(2 * np.pi))
    assert weights == pytest.approx(
        joint @ np.where(states, 2 / (16 + residual**2), 1) / joint.sum()
    )


@settings(max_examples=20)
@given(st.floats(0.1, 0.9), st.floats(-300, 300), st.floats(40, 300))
def test_a_profiles_percentiles_and_their_gradients(weight, apart, sigma):
    rest = np.arange(6400, 6700.0)
    pixels = losvd.Pixels(0, 0, np.arange(300), rest, rest * 0 + 2.0, rest > 0, 1)
    gas = NarrowLines.of([losvd.EmissionLine("Ha", (6562.8,))], pixels, 0)
    variances = np.square([60, sigma]) + gas.shapes.sharpest
    gas = gas.with_parameters(
        np.array([[[weight, 1 - weight]], [[0, apart]], [np.log(variances)]]), np.ones(1)
    )
    median, square, _ = gas.kinematics(0, 7)
    profile = weight * normal(0, 60) + (1 - weight) * normal(apart, sigma)
    low, middle, high = np.interp([0.1587, 0.5, 0.8413], np.cumsum(profile), VELOCITY + 2.5)
    assert [median.value, square.value**0.5] == pytest.approx([middle, (high - low) / 2], abs=1.5)
    step = np.array([0.01, -0.01, 2, -1, 0.02, -0.02, 0])
    after, before = (gas.at(gas.parameters + n * step).kinematics(0, 7)[1].value for n in (1, -1))
    assert (after - before) / 2 == pytest.approx(
        square.gradient @ step, rel=0.1, abs=0.002 * square.value
    )
