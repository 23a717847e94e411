"""Emission lines, several windows and arms, and the stars' age."""

from dataclasses import replace

import numpy as np
import pytest

import losvd
from fit_helpers import LIBRARY, QUICK, assert_near, fit, stacked, with_lines
from losvd.prepare.libraries import load_library
from losvd_plugins.analyses.rotation.sources import read_field

WIDE = losvd.Spectrograph(3700, 7000, pixel=1.25, fwhm=2.8)
GREEN_TO_RED = losvd.Spectrograph(4700, 6900, pixel=0.8, fwhm=2.6)
OIII = {4958.91: 0.335, 5006.84: 1}


@pytest.mark.parametrize("unit", [1, 1e-18])
def test_counter_rotating_gas_is_measured_and_does_not_bias_the_stars(unit):
    stars = losvd.simulate_spectra(v=120, age=2, snr=60).spectra
    spectra = with_lines(stars, {4861.33: 6, 5197.9: 0.6, 5200.26: 0.4}, -210, 70)
    spectra = with_lines(spectra, {at: 9 * share for at, share in OIII.items()}, -210, 70)
    result = fit(replace(spectra, flux=spectra.flux * unit, error=spectra.error * unit))
    row = result.table[0]
    assert_near(row, v=120, sigma=120, gas_v=-210, gas_sigma=70)
    assert_near(row, flux_Hb=6 * unit, flux_OIII5007=9 * unit, flux_NI5199=unit)
    assert row["gas_v_err"] < 2
    assert row["flux_Hb_err"] < 0.2 * unit
    assert row["flags"] == "ok"
    assert np.isnan(row["gas_broad_v"])
    total = np.nansum(result.array("gas_model")[0]) * 1.25
    assert total / unit == pytest.approx(6 + 9 * 1.335 + 1, rel=0.03)


def test_without_gas_the_fluxes_are_noise_and_the_kinematics_blank():
    table = fit(losvd.simulate_spectra(snr=20, count=16).spectra, **QUICK).table
    assert np.isnan(table["gas_v"]).all()
    assert np.isnan(table["gas_sigma"]).all()
    pulls = np.concatenate(
        [table[f"flux_{n}"] / table[f"flux_{n}_err"] for n in ("Hb", "OIII5007")]
    )
    assert abs(pulls.mean()) < 0.5
    assert pulls.std() == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize(("at", "pixels"), [(4861.33, 1), (4858, 2), (4873, 2), (5004, 2)])
def test_a_cosmic_ray_on_a_line_is_not_taken_for_gas_and_does_not_bias_the_stars(at, pixels):
    spectra = losvd.simulate_spectra().spectra
    first = np.searchsorted(spectra.wavelengths.values, at * 1.01)
    spectra.flux[0, first : first + pixels] += 1.5
    row = fit(spectra, **QUICK).table[0]
    assert np.isnan(row["gas_v"])
    assert row["noise_scale"] < 1.15
    assert_near(row, v=0, sigma=120, h4=0)


def test_a_cosmic_ray_beside_a_line_does_not_hide_fainter_gas():
    lines = {4861.33: 1.0} | OIII
    spectra = with_lines(losvd.simulate_spectra().spectra, lines, 20, 60)
    first = np.searchsorted(spectra.wavelengths.values, 4870 * 1.01)
    spectra.flux[0, first : first + 2] += 2
    assert_near(fit(spectra, **QUICK).table[0], gas_v=20, gas_sigma=60, sigma=120)


@pytest.mark.slow
@pytest.mark.parametrize(("at", "height"), [(6573.5, 3), (6574.5, 6)])
def test_a_cosmic_ray_far_brighter_than_the_gas_is_not_taken_for_it(at, height):
    spectra = losvd.simulate_spectra(age=2, snr=100, instrument=GREEN_TO_RED).spectra
    lines = {6562.8: 8, 4861.33: 2, 6583.45: 3, 6548.05: 1.01, 6716.44: 1.6, 6730.82: 1.3}
    spectra = with_lines(spectra, lines | {at: 2 * part for at, part in OIII.items()}, 0, 110)
    first = np.searchsorted(spectra.wavelengths.values, at * 1.01)
    spectra.flux[0, first : first + 2] += height
    assert_near(losvd.fit(spectra, jobs=1, **QUICK).table[0], gas_v=0, gas_sigma=110, flux_Ha=8)


@pytest.mark.parametrize(
    ("broad", "v", "sigma"),
    [
        ({at: 8 * share for at, share in OIII.items()}, -250, 400),
        *(({4861.33: flux}, 100, sigma) for flux, sigma in [(30, 500), (60, 800), (60, 1500)]),
    ],
    ids=["outflow", "like outliers", "like the narrow lines", "like the continuum"],
)
def test_a_broad_component_does_not_leak_into_the_stars(broad, v, sigma):
    narrow = {4861.33: 3} | {at: 8 * share for at, share in OIII.items()}
    spectra = with_lines(losvd.simulate_spectra(snr=80).spectra, narrow, 20, 90)
    row = fit(with_lines(spectra, broad, v, sigma)).table[0]
    assert_near(row, v=0, sigma=120, std=120, gas_v=20, gas_sigma=90)
    if 4861.33 in broad:
        assert_near(row, gas_broad_v=v, gas_broad_sigma=sigma, flux_Hb_broad=broad[4861.33])
    else:
        assert_near(row, flux_OIII5007=16)
        assert np.isnan(row["gas_broad_v"])
    assert row["flags"] == "ok"


@pytest.mark.parametrize(
    ("snr", "parts"),
    [
        (10, [(0.85, -15, 40), (0.15, 150, 60)]),
        (10, [(0.8, 0, 60), (0.2, 160, 70)]),
        (10, [(0.75, 20, 35), (0.25, -420, 35)]),
        (100, [(0.65, -20, 70), (0.35, 95, 220)]),
        (40, [(0.5, 0, 35), (0.3, 90, 110), (0.2, -150, 350)]),
        (15, [(0.36, -180, 50), (0.36, 180, 50), (0.28, -125, 340)]),
    ],
    ids=[
        "wing like outliers",
        "two similar components",
        "two peaks",
        "far brighter than the noise",
        "three components",
        "two peaks and a wing",
    ],
)
def test_bright_lines_of_any_shape_have_the_right_flux_and_do_not_bias_the_stars(snr, parts):
    spectra = losvd.simulate_spectra(age=2, snr=snr).spectra
    for share, v, sigma in parts:
        fluxes = {4861.33: 60} | {at: 150 * part for at, part in OIII.items()}
        spectra = with_lines(spectra, {at: share * one for at, one in fluxes.items()}, v, sigma)
    assert_near(fit(spectra, **QUICK).table[0], flux_Hb=60, flux_OIII5007=150, v=0, sigma=120)


@pytest.mark.slow
@pytest.mark.parametrize(("snr", "broad"), [(40, 1300), (15, 850)])
def test_an_active_nucleus_with_an_outflow_has_the_right_fluxes_and_stellar_kinematics(snr, broad):
    spectra = losvd.simulate_spectra(age=2, snr=snr, instrument=GREEN_TO_RED).spectra
    narrow = {4861.33: 20, 6562.8: 80, 6548.05: 0.338 * 50, 6583.45: 50}
    narrow |= {at: 60 * part for at, part in OIII.items()}
    for share, v, sigma in [(0.7, 0, 40), (0.3, -90, 230)]:
        spectra = with_lines(spectra, {at: share * one for at, one in narrow.items()}, v, sigma)
    spectra = with_lines(spectra, {4861.33: 40, 6562.8: 160}, 50, broad)
    row = losvd.fit(spectra, jobs=1, **QUICK).table[0]
    # The outflow shifts the median of the narrow lines to the blue.
    assert_near(
        row, flux_Ha=240, flux_NII6583=50, gas_v=-6.2, gas_broad_sigma=broad, v=0, sigma=120
    )
    assert row["flux_Ha_err"] < 12


def test_gas_confirms_the_redshift_of_stars_too_faint_to_show_it():
    spectra = losvd.simulate_spectra(age=0.1, snr=4, gas=40).spectra
    row = fit(spectra, **QUICK).table[0]
    assert "low_snr" in row["flags"]
    assert "poor_fit" not in row["flags"] and "wrong_redshift" not in row["flags"]
    assert_near(row, flux_Hb=40)


def test_gas_outside_the_window_is_measured_and_the_stars_there_are_not():
    spectra = losvd.simulate_spectra(v=-60, gas=4, age=3, instrument=WIDE).spectra
    result = fit(spectra)
    row = result.table[0]
    assert_near(row, flux_Ha=4 * 2.86, flux_NII6583=4, flux_SII6716=2, flux_OII3727=9.6)
    assert_near(row, gas_v=-60, gas_sigma=40)
    assert result.settings.window == (4800, 5500)
    moved = spectra.flux.copy()
    moved[:, 2000:] = np.roll(moved[:, 2000:], 1)
    assert fit(replace(spectra, flux=moved)).table["v"][0] == pytest.approx(row["v"], abs=1.5)


def test_the_gas_can_be_masked_and_a_users_mask_and_line_list_are_used(tmp_path):
    spectra = losvd.simulate_spectra(gas=5).spectra
    masked = fit(spectra, gas="mask", **QUICK)
    assert "gas_v" not in masked.table.colnames
    rest = masked.data.wavelengths.at_rest(0.01)
    assert (masked.pixel_status[0, abs(rest - 4861) < 7] == losvd.PixelStatus.MASKED).all()

    (tmp_path / "mask.txt").write_text("4861 40\n")
    row = fit(spectra, mask=tmp_path / "mask.txt", **QUICK).table[0]
    assert np.isnan(row["flux_Hb"])
    assert_near(row, flux_OIII5007=3)

    lines = tmp_path / "lines.csv"
    lines.write_text(
        "Name;Wavelength;Strength\nbeta;4861.33;1\noxygen;4958.91;0.25\noxygen;5006.84;0.75\n"
    )
    table = fit(spectra, lines=lines, **QUICK).table
    assert [name for name in table.colnames if name.startswith("flux_")][::2] == [
        "flux_beta",
        "flux_oxygen",
    ]
    assert_near(table[0], flux_beta=5, flux_oxygen=4)
    lines.write_text("name,wavelength\nH beta,4861.33\n")
    with pytest.raises(losvd.LosvdError, match="cannot name a result"):
        fit(spectra, lines=lines)


def test_two_windows_share_one_losvd():
    instrument = losvd.Spectrograph(4700, 9000, pixel=1.25, fwhm=2.8)
    spectra = losvd.simulate_spectra("skewed", v=80, snr=25, instrument=instrument).spectra
    windows = (4800, 5500), (8400, 8750)
    green, red, both = (fit(spectra, window=w, gas="mask") for w in (*windows, windows))
    assert both.settings.window == windows
    assert_near(both.table[0], mean=80, std=losvd.simulate_spectra("skewed").truth["std"][0])
    for one in (green, red):
        assert both.table["sigma_err"][0] < one.table["sigma_err"][0]
    between = abs(both.data.wavelengths.values - 7000) < 1000
    assert (both.pixel_status[0, between] == losvd.PixelStatus.OUTSIDE).all()


def test_each_arm_has_its_own_continuum_resolution_and_noise(tmp_path):
    blue, red = (
        losvd.simulate_spectra(snr=80, instrument=losvd.Spectrograph(*arm), seed=seed).spectra
        for seed, arm in enumerate([(4700, 5200, 1.0, 2.7), (5200, 5700, 1.5, 4.5)])
    )
    at = np.r_[blue.wavelengths.values, red.wavelengths.values]
    spectra = losvd.Spectra(
        losvd.Wavelengths(at, "air", joins=(5199.5,)),
        np.hstack([blue.flux, 3 * red.flux]),
        np.hstack([blue.error, red.error]),
        np.where(at < 5199.5, 2.7, 4.5),
        0.01,
    )
    result = fit(spectra, output=tmp_path / "fit.h5")
    assert_near(result.table[0], v=0, sigma=120)
    assert result.table["outliers"][0] < 5
    assert result.data.wavelengths.joins == (5199.5,)


def test_ages_and_metallicities_of_another_library_are_recovered():
    elodie = load_library("elodie")
    instrument, truths = losvd.Spectrograph(4000, 5700), [(0.5, 0), (2, -0.3), (2, 0.3), (10, 0)]
    rows = [
        losvd.simulate_spectra(age=age, metallicity=metals, templates=elodie, instrument=instrument)
        for age, metals in truths
    ]
    table = losvd.fit(stacked(rows), jobs=1, **QUICK).table
    # Old populations of different models are the hardest to match.
    factors = np.exp(np.abs(np.log(table["age"].value / np.transpose(truths)[0])))
    assert (factors < [1.3, 1.3, 1.7, 2]).all()
    assert table["metallicity"][2] > table["metallicity"][1] + 0.15
    assert table["age"].unit == "Gyr"
    ageless = losvd.Library(LIBRARY.wavelengths, LIBRARY.flux[::5], 2.51)
    assert "age" not in fit(rows[0].spectra, templates=ageless, **QUICK).table.colnames


@pytest.mark.slow
def test_a_cubes_gas_has_finer_bins_with_calibrated_errors(tmp_path):
    stars = losvd.simulate_cube(20, snr=25, age=3).spectra
    # The gas counter-rotates, and fades outwards.
    v = -160 * np.tanh(stars.y / 5)
    strength = 5 * np.exp(-np.hypot(stars.x, stars.y) / 4)
    lines = {4861.33: 1} | OIII
    empty = replace(stars, flux=np.zeros((1, stars.flux.shape[1])), error=None, x=None, y=None)
    gas = np.vstack([with_lines(empty, lines, one, 50).flux for one in v]) * strength[:, None]
    gas *= stars.flux.max()
    fit(replace(stars, flux=stars.flux + gas), snr=60, output=tmp_path / "fit.h5", **QUICK)
    result = losvd.load(tmp_path / "fit.h5")

    table, labels = result.gas_bins.table, result.gas_bins.bin_map.ravel()
    assert len(table) > 4 * len(result)
    assert {1, 4} < set(table["spaxels"])
    used, members = labels >= 0, stars.footprint.index.ravel()
    light, moving = (np.bincount(labels[used], x[members][used]) for x in (strength, strength * v))
    single = table["spaxels"] == 1
    pulls = [
        (table["gas_v"] - moving / light) / table["gas_v_err"],
        ((table["gas_sigma"] - 50) / table["gas_sigma_err"])[single],
    ]
    for pull in pulls:
        assert abs(np.mean(pull)) < 0.35
        assert np.std(pull) == pytest.approx(1, abs=0.25)
    flux = next(table[name] for name in table.colnames if name.startswith("flux_"))
    field = read_field(tmp_path / "fit.h5", losvd.Registry(), tracer="gas")
    assert set(field.v[np.isfinite(field.v)]) == set(table["gas_v"])
    assert np.median(flux / (light * stars.flux.max())) == pytest.approx(1, abs=0.06)


def test_a_cube_without_gas_has_no_gas_bins():
    result = fit(losvd.simulate_cube(8).spectra, snr=120, **QUICK)
    assert result.gas_bins is None
    with pytest.raises(losvd.LosvdError, match="gas is detected in 0 bins"):
        losvd.rotcurve(result, tracer="gas")
