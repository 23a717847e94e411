"""The gas of real galaxies, against a survey's map and against pPXF."""

import numpy as np
import pytest
from astropy.io import fits

import losvd
from fit_helpers import LIBRARY

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sami(shared):
    """The fits of the blue arm, and of both."""
    blue, red = (shared / f"data/sami/209807_A_sectors_{arm}.fits.gz" for arm in ("blue", "red"))
    return losvd.fit(blue, jobs=1), losvd.fit(blue, arms=[red], jobs=1)


def test_the_gas_velocities_agree_with_the_survey(sami, shared):
    both = sami[1]
    with fits.open(shared / "data/sami/209807_A_gas-velocity_default_1-comp.fits") as file:
        v, error = (np.squeeze(file[name].data).astype(float) for name in (0, "V_ERR"))
    # The survey fitted each spaxel, and a bin's line is the sum of theirs.
    weight = np.nan_to_num(error**-1.0)
    members = [both.bin_map == number for number in range(len(both))]
    precise = [np.isfinite(v[one]).all() and np.median(error[one]) < 10 for one in members]
    survey = [np.average(v[m], weights=weight[m]) for m in np.compress(precise, members, axis=0)]
    difference = both.table["gas_v"][precise] - survey
    assert len(difference) >= 15
    assert np.sqrt(np.mean(difference**2)) < 10


def test_the_gas_gives_a_rotation_curve(sami, cli):
    sami[1].save("fit.h5")
    cli("rotcurve", "fit.h5", "--tracer", "gas", "-o", "curve.h5")
    curve = losvd.load("curve.h5")
    assert curve.info["tracer"] == "gas"
    assert np.median(curve.draws["pa"]) == pytest.approx(171, abs=10)
    resolved = curve.table[curve.radius > 5]  # twice the seeing
    assert resolved["v_sini"].max() == pytest.approx(125, abs=20)


def test_both_arms_give_smaller_errors(sami):
    blue, both = (fit.table[sami[0].table["snr"] > 10] for fit in sami)
    assert np.median(both["sigma_err"] / blue["sigma_err"]) < 0.97


def test_a_line_in_a_telluric_band_is_measured(sami):
    table = sami[1].table[sami[1].table["snr"] > 15]
    decrement = table["flux_Ha"] / table["flux_Hb"]
    assert 2.8 < decrement.min() < decrement.max() < 12
    assert np.max(table["flux_Ha_err"] / table["flux_Ha"]) < 0.05


def test_the_flux_of_a_starbursts_skewed_lines_is_their_sum_over_pixels(shared):
    fit = losvd.fit(shared / "data/desi/coadd-4-80613-thru20210324.fits")
    rest = fit.data.wavelengths.at_rest(fit.table["redshift"][0])
    emission = fit.data.flux[0] - fit.model[0] + fit.array("gas_model")[0]
    per_pixel = emission * np.gradient(fit.data.wavelengths.values)
    for name, at in {"Hb": 4861.33, "OIII5007": 5006.84, "Ha": 6562.8}.items():
        summed = per_pixel[abs(rest - at) < 10].sum()
        assert fit.table[f"flux_{name}"][0] == pytest.approx(summed, rel=0.02)


@pytest.mark.parametrize(
    ("name", "settings", "window"),
    [
        ("spectra/NGC3073_SDSS_DR18.fits", {}, (4700, 6790)),
        ("muse/abell478_bcg_40x40_blue.fits", {"redshift": 0.0859}, (4700, 5100)),
        ("sami/209807_A_sectors_blue.fits.gz", {"bins": "22-29"}, (4700, 5100)),
    ],
    ids=["NGC 3073", "Abell 478", "SAMI 209807"],
)
def test_the_gas_agrees_with_ppxf(shared, name, settings, window):
    from peer_ppxf import fit_with_ppxf

    fit = losvd.fit(shared / "data" / name, jobs=1, **settings)
    ours, theirs = fit.table[fit.fitted], fit_with_ppxf(fit, LIBRARY, gas=True, window=window)
    # Where there is an outflow, pPXF's single Gaussian misses its flux.
    single = np.isnan(ours["gas_broad_v"].value) & np.isfinite(ours["gas_v"].value)
    ours, theirs = ours[single], theirs[single]
    for column in ("gas_v", "flux_Hb", "flux_OIII5007", "flux_Ha", "flux_NII6583"):
        if column in theirs.colnames:
            error = np.hypot(ours[f"{column}_err"].value, theirs[f"{column}_err"])
            assert np.abs((ours[column].value - theirs[column]) / error).max() < 3, column


def test_a_type_1_nucleus_agrees_with_pyqsofit(shared):
    row = losvd.fit(shared / "data/agn/spec-0332-52367-0639.fits").table[0]
    theirs = {"Ha": 4803, "Hb": 1067, "OIII5007": 846, "SII6716": 121, "SII6731": 121}
    for name, flux in theirs.items():
        assert row[f"flux_{name}"] == pytest.approx(flux, rel=0.3)
        assert row[f"flux_{name}_err"] < 0.12 * flux
    assert row["flags"] == "ok"


def test_a_faint_and_very_broad_line_is_found(shared):
    row = losvd.fit(shared / "data/agn/spec-1325-52762-0133.fits").table[0]
    # SDSS has 182 +- 28 from one Gaussian of 5,900 km/s, over a continuum that it does not refit.
    assert abs(row["flux_Hb"] - 182) < 3 * np.hypot(row["flux_Hb_err"], 28)
    assert row["gas_broad_share"] > 0.7


def test_a_quasar_with_iron_emission_has_no_stellar_kinematics(shared):
    row = losvd.fit(shared / "data/agn/spec-2770-54510-0433.fits").table[0]
    assert row["flags"] == "no_stars"
    assert np.isnan(row["sigma"])
    assert 3 < row["flux_Ha"] / row["flux_Hb"] < 4.5


def test_the_gas_dispersion_is_smooth_and_precise(sami):
    centre = sami[1].table[:8]
    assert centre["gas_sigma_err"].max() < 5
    assert np.ptp(centre["gas_sigma"].value) < 40


def test_faint_bins_are_flagged_for_low_snr_and_not_as_poor_fits(sami):
    both = sami[1]
    assert both.flagged("low_snr")[both.table["snr"] < 3.5].all()
    assert not (both.flagged("poor_fit") | both.flagged("wrong_redshift")).any()


def test_a_fit_of_the_calcium_triplet_finds_no_false_gas(shared):
    path = shared / "data/other/FCC47_MUSE_spec.dat"
    row = losvd.fit(path, window=(8400, 8800), fwhm=2.6, redshift=0.0048).table[0]
    assert np.isnan(row["gas_v"])
    assert abs(row["flux_Ha"]) < 3 * row["flux_Ha_err"]


def test_moonlight_is_taken_out_of_a_muse_cube(shared):
    path = shared / "data/muse/abell478_bcg_40x40_blue.fits"
    fit = losvd.fit(path, redshift=0.0859, snr=20, jobs=1)
    assert not (fit.flagged("foreground_star") | fit.flagged("poor_fit")).any()
    assert np.median(fit.table["chi2"]) < 2.5
    # pPXF, with the outer spaxels as sky, finds 266 +- 22.
    brightest = fit.table[np.argmax(fit.table["flux"] / fit.table["spaxels"])]
    assert abs(brightest["sigma"] - 266) < 2 * np.hypot(brightest["sigma_err"], 22)
