"""Common causes of wrong kinematics, each with its right outcome."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import losvd
from fit_helpers import LIBRARY, QUICK, C, fit, stacked


@pytest.fixture(scope="module")
def spectra():
    return losvd.simulate_spectra(v=40, seed=1).spectra


@pytest.fixture(scope="module")
def clean(spectra):
    return fit(spectra).table[0]


def with_line(spectra, rest, v, height, sigma=50):
    offset = C * np.log(spectra.wavelengths.at_rest(spectra.redshift) / rest) - v
    return replace(
        spectra, flux=spectra.flux + height * np.exp(-0.5 * (offset / np.hypot(sigma, 70)) ** 2)
    )


def test_the_truth_is_recovered(clean):
    assert abs(clean["v"] - 40) < 3 * clean["v_err"] < 15
    assert abs(clean["sigma"] - 120) < 3 * clean["sigma_err"] < 21
    assert clean["chi2"] == pytest.approx(1, abs=0.2)
    assert clean["snr"] == pytest.approx(50, rel=0.03)
    assert clean["flags"] == "ok"


def test_air_and_vacuum_give_the_same_velocity(spectra, clean):
    vacuum = losvd.Wavelengths(spectra.wavelengths.to("vacuum"), "vacuum")
    assert fit(replace(spectra, wavelengths=vacuum)).table["v"][0] == pytest.approx(
        clean["v"], abs=0.7
    )
    mislabelled = fit(replace(spectra, wavelengths=vacuum), medium="air")
    assert mislabelled.table["v"][0] == pytest.approx(clean["v"] + 83, abs=4)


def test_the_unit_of_flux_does_not_matter(spectra, clean):
    tiny = replace(spectra, flux=spectra.flux * 1e-19, error=spectra.error * 1e-19)
    assert fit(tiny).table["sigma"][0] == pytest.approx(clean["sigma"], abs=1)


def test_templates_broader_than_the_data_are_accounted_for():
    sharp = losvd.simulate_spectra(sigma=100, snr=200).spectra
    blurred = gaussian_filter1d(LIBRARY.flux, np.sqrt(4**2 - 2.51**2) / 2.3548 / 0.9)
    row = fit(sharp, templates=replace(LIBRARY, flux=blurred, fwhm=4.0)).table[0]
    assert row["flags"] == "ok"
    assert row["template_excess"] == pytest.approx(71, abs=2)
    assert row["sigma"] == pytest.approx(100, abs=3)


@pytest.mark.parametrize(("v", "sigma"), [(0, 400), (600, 120)])
def test_light_near_the_edge_widens_the_grid_or_is_flagged(v, sigma):
    wide = losvd.simulate_spectra(v=v, sigma=sigma).spectra
    assert fit(wide, vmax=700).flagged("grid_edge")[0]
    row = fit(wide).table[0]
    assert row["flags"] == "ok"
    assert abs(row["v"] - v) < 3 * row["v_err"]
    assert abs(row["sigma"] - sigma) < 3 * row["sigma_err"]


def test_a_distant_satellite_is_inside_the_automatic_grid():
    result = fit(losvd.simulate_spectra([(0.85, 0, 90), (0.15, 850, 70)], snr=80).spectra)
    assert result.table["peak2_v"][0] == pytest.approx(850, abs=40)
    assert not result.flagged("grid_edge")[0]


def test_the_automatic_grid_resolves_a_dwarf():
    dwarf = losvd.simulate_spectra(
        sigma=30, snr=150, instrument=losvd.Spectrograph(pixel=0.9, fwhm=2.6)
    )
    result = fit(dwarf.spectra)
    assert np.diff(result.velocity)[0] <= 20
    assert result.table["sigma"][0] == pytest.approx(30, abs=5)


@pytest.mark.parametrize(("sigma", "unresolved"), [(15, True), (60, False)])
def test_a_dispersion_far_below_the_instrumental_one_is_flagged(sigma, unresolved):
    # This instrument's own dispersion is 64 km/s.
    instrument = losvd.Spectrograph(pixel=0.9, fwhm=2.6)
    spectra = losvd.simulate_spectra(sigma=sigma, snr=150, instrument=instrument).spectra
    assert fit(spectra).flagged("unresolved")[0] == unresolved


def test_error_bars_do_not_depend_on_the_velocity_step(spectra):
    fine, coarse = (fit(spectra, velscale=step, iterations=1000).table[0] for step in (25, 60))
    for name in ("v_err", "sigma_err"):
        assert fine[name] == pytest.approx(coarse[name], rel=0.1)


@pytest.mark.parametrize("mask", [None, "none"])
def test_counter_rotating_gas_makes_no_second_peak(mask):
    spectra = losvd.simulate_spectra(v=150, snr=80).spectra
    for rest, height in ((4861.33, 0.1), (4958.91, 0.05), (5006.84, 0.15), (5199.0, 0.03)):
        spectra = with_line(spectra, rest, -200, height)
    row = fit(spectra, mask=mask).table[0]
    assert row["p_multi"] < 0.2
    assert row["sigma"] == pytest.approx(120, abs=8)


def test_cosmic_rays_sky_residuals_and_unmasked_gas_are_rejected(spectra, clean):
    dirty = with_line(spectra, 5270, 0, 0.25)
    dirty.flux[0, [200, 385, 386, 600]] += [2, 0.5, 0.3, 0.2]
    dirty.flux[0, 500:503] -= 0.2
    result = fit(dirty)
    rejected = result.data.wavelengths.values[result.pixel_status[0] == losvd.PixelStatus.OUTLIER]
    assert set(spectra.wavelengths.values[[200, 385, 386, 501, 600]]) <= set(rejected)
    assert np.abs(rejected - 5270 * 1.01).min() < 1
    assert len(rejected) < 45
    assert result.table["sigma"][0] == pytest.approx(clean["sigma"], abs=clean["sigma_err"])
    assert fit(dirty, clip=False).table["chi2"][0] > 5


def test_misstated_errors_change_nothing_but_the_noise_scale(spectra, clean):
    row = fit(replace(spectra, error=spectra.error / 2)).table[0]
    assert row["noise_scale"] == pytest.approx(2 * clean["noise_scale"], rel=0.02)
    assert row["sigma_err"] == pytest.approx(clean["sigma_err"], rel=0.15)
    assert row["flags"] == "ok"


def test_correlated_noise_is_measured_and_widens_the_errors():
    def median(correlation):
        spectra = losvd.simulate_spectra(count=10, correlation=correlation).spectra
        table = fit(spectra, prior="gh", systematics=False).table
        return np.median(table["noise_correlation"]), np.median(table["v_err"])

    (none, narrow), (found, wide) = median(0), median(0.4)
    assert (none, found) == pytest.approx((0, 0.4), abs=0.05)
    assert wide / narrow == pytest.approx(1.3, abs=0.12)


def test_ripples_in_the_continuum_make_no_wings():
    spectra = losvd.simulate_spectra(snr=150).spectra
    rippled = replace(
        spectra, flux=spectra.flux * (1 + 0.008 * np.sin(spectra.wavelengths.values / 14))
    )
    row = fit(rippled).table[0]
    assert row["chi2"] < 1.2
    assert row["std"] == pytest.approx(120, abs=7)
    assert fit(rippled, ripples=False).table["chi2"][0] > 1.4


def test_bad_pixels_are_masked_and_the_fit_goes_on(spectra, clean):
    flux, error = spectra.flux.copy(), spectra.error.copy()
    flux[0, 300:320], flux[0, 450], error[0, 400], error[0, 410] = np.nan, np.inf, 0, -1
    result = fit(replace(spectra, flux=flux, error=error))
    masked = result.data.wavelengths.values[result.pixel_status[0] == losvd.PixelStatus.MASKED]
    assert set(spectra.wavelengths.values[[300, 319, 400, 410, 450]]) <= set(masked)
    assert result.table["sigma"][0] == pytest.approx(clean["sigma"], abs=clean["sigma_err"])


def test_a_wrong_redshift_and_pure_noise_are_flagged(spectra):
    assert fit(spectra, redshift=0.035, **QUICK).flagged("poor_fit")[0]
    noise = 1 + 0.02 * np.random.default_rng(0).standard_normal(spectra.flux.shape)
    assert fit(replace(spectra, flux=noise), **QUICK).flagged("poor_fit")[0]


def test_a_redshift_that_is_a_little_off_moves_the_grid(spectra, clean):
    row = fit(spectra, redshift=0.005).table[0]
    assert row["v"] == pytest.approx(clean["v"] + C * np.log(1.01 / 1.005), abs=4)
    assert row["flags"] == "ok"


def test_short_chains_are_extended_or_else_flagged(spectra):
    assert fit(spectra, iterations=20, max_extension=1).flagged("not_converged")[0]
    extended = fit(spectra, iterations=20, max_extension=1000).table[0]
    assert extended["ess"] >= 400
    assert extended["rhat"] <= 1.02


def test_two_peaks_are_flagged_and_each_is_measured():
    result = fit(losvd.simulate_spectra([(0.6, -150, 70), (0.4, 160, 60)], snr=100).spectra)
    row = result.table[0]
    assert row["flags"] == "two_peaks"
    truth = {"1_v": -150, "1_sigma": 70, "1_share": 0.6, "2_v": 160, "2_sigma": 60, "2_share": 0.4}
    for name, value in truth.items():
        assert abs(row[f"peak{name}"] - value) < 3 * row[f"peak{name}_err"] < 0.4 * abs(value)


@pytest.mark.parametrize("reducer", ["pca", "nmf", "none"])
def test_each_reducer_recovers_young_and_old_stars(reducer):
    both = stacked([losvd.simulate_spectra(age=age, snr=100) for age in (1, 12)])
    result = fit(both, reducer=reducer, prior="gh")
    assert result.provenance["explained_variance"] > 0.98
    assert (abs(result.table["sigma"].value - 120) < 3.5 * result.table["sigma_err"].value).all()
    assert (result.table["chi2"] < 1.25).all()
