"""The coverage of the errors, with template mismatch and at low S/N."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import losvd
from fit_helpers import LIBRARY, fit, planned, stacked
from foreign_mocks import true_values
from losvd.plotting import Quantity
from losvd.prepare.libraries import load_library

ELODIE = load_library("elodie")
SHARP = losvd.Spectrograph(5000, 5450, pixel=0.3, fwhm=0.9)


@pytest.mark.slow
def test_the_coverage_is_right_for_stars_of_another_library():
    rng, simulations = np.random.default_rng(0), []
    for seed in range(80):
        share, offset, width = rng.uniform([0.2, -1.3, 0.4], [0.8, 1.3, 1.0])
        sigma = rng.uniform(90, 220)
        simulations.append(
            losvd.simulate_spectra(
                [(share, offset * sigma, width * sigma), (1 - share, 0, sigma)],
                snr=[20, 40, 80, 160][seed % 4],
                age=rng.uniform(2, 13),
                metallicity=rng.uniform(-0.3, 0.3),
                templates=ELODIE,
                seed=seed,
            )
        )
    table = fit(stacked(simulations)).table
    truths = np.transpose([true_values(one.velocity, one.losvd[0]) for one in simulations])
    for name, truth in zip(("v", "sigma", "h3", "h4", "std"), truths, strict=True):
        covered = np.mean(np.abs(table[name].value - truth) <= table[f"{name}_err"].value)
        assert 0.54 < covered < 0.88, name


@pytest.mark.slow
def test_the_systematic_error_is_the_part_that_does_not_average_down():
    table = fit(losvd.simulate_spectra(snr=250, count=24).spectra).table
    whole, shared = np.median(table["v_err"].value), np.median(table["v_syserr"].value)
    assert shared > 0.7 * whole
    assert np.std(table["v"].value, ddof=1) == pytest.approx(np.sqrt(whole**2 - shared**2), rel=0.4)
    exact = fit(losvd.simulate_spectra(snr=250).spectra, systematics=False).table[0]
    assert exact["v_err"] < 0.5 * whole


def test_a_users_library_gets_the_same_systematic_errors():
    spectra = losvd.simulate_spectra(snr=200).spectra
    own = losvd.Library(LIBRARY.wavelengths, LIBRARY.flux[::3], 2.51)
    default, users = (fit(spectra, templates=given).table[0] for given in (None, own))
    for name in ("v_syserr", "sigma_syserr"):
        assert users[name] == pytest.approx(default[name], rel=0.3)


@pytest.mark.parametrize("strength", [-4, 4])
def test_stars_of_other_abundances_make_no_wings(strength):
    # The pattern in which stars differ most around Mg b, at four times their scatter.
    near = abs(LIBRARY.wavelengths.values - 5170) < 200
    mixes = np.linalg.svd(LIBRARY.patterns[:, near], full_matrices=False)[0]
    enhanced = replace(LIBRARY, flux=LIBRARY.flux * (1 + strength * mixes[:, 0] @ LIBRARY.patterns))
    spectra = losvd.simulate_spectra(sigma=180, snr=150, templates=enhanced).spectra
    row = fit(spectra).table[0]
    assert abs(row["std"] - 180) < 2 * row["std_err"] < 35
    fitter, data = planned(spectra)
    templates = fitter.maker.library.windows[0]
    weights = fitter.problem(data).about.estimate.patterns
    added = np.interp(
        np.exp(templates.log_wavelength), LIBRARY.wavelengths.values, mixes[:, 0] @ LIBRARY.patterns
    )
    found = templates.spectra[:, -len(weights) :] @ weights
    assert found @ added / (added @ added) == pytest.approx(0.7 * strength, rel=0.45)


@pytest.mark.parametrize("sigma", [15, 30, 45])
def test_high_resolution_data_get_high_resolution_templates(sigma):
    spectra = losvd.simulate_spectra(sigma=sigma, templates=ELODIE, instrument=SHARP).spectra
    result = losvd.fit(spectra)
    row = result.table[0]
    assert result.settings.templates == "sharp"
    assert "Maraston" in result.provenance["template_credit"]
    assert abs(row["sigma"] - sigma) < 3 * row["sigma_err"] < 6

    limit = losvd.fit(spectra, templates="miuscat")
    row = limit.table[0]
    assert limit.flagged("upper_limit")[0]
    assert row["sigma"] - row["sigma_err"] <= sigma < row["sigma"]


def test_ordinary_data_keep_the_default_templates():
    assert fit(losvd.simulate_spectra().spectra).settings.templates == "extended"


@pytest.mark.parametrize("slope", [0, 1.5])
def test_a_featureless_continuum_does_not_change_the_kinematics(slope):
    spectra = losvd.simulate_spectra(sigma=100, snr=100, templates=ELODIE).spectra
    nucleus = np.median(spectra.flux) * (spectra.wavelengths.values / 5200) ** -slope
    plain, diluted = (
        fit(replace(spectra, flux=spectra.flux + n * nucleus)).table[0] for n in (0, 1)
    )
    assert diluted["dilution"] == pytest.approx(0.5, abs=0.08)
    assert diluted["flags"] == "ok"
    for name in ("v", "sigma", "h4", "std"):
        assert abs(diluted[name] - plain[name]) < diluted[f"{name}_err"]


def test_a_true_h3_is_covered_in_noisy_data():
    table = fit(losvd.simulate_spectra("hermite", snr=20, count=20).spectra).table
    assert np.sum(np.abs(table["h3"] - 0.08) <= table["h3_err"]) >= 11


def test_moments_that_the_prior_sets_are_not_reported_as_measurements(tmp_path):
    bright = losvd.simulate_spectra(snr=150).spectra
    faint = losvd.simulate_spectra(snr=6).spectra
    cube = losvd.simulate_cube(2).spectra
    rows = {
        n: np.repeat([getattr(bright, n)[0], getattr(faint, n)[0]], 2, 0) for n in ("flux", "error")
    }
    result = fit(replace(cube, psf_fwhm=1.0, **rows), binning="none")
    for name in ("h3", "h4"):
        assert result.table[f"{name}_err"][2] > 2 * result.table[f"{name}_err"][0]
        assert result.set_by_prior(name).tolist() == [False, False, True, True]
        assert np.isnan(Quantity.of(result, name).values).tolist() == [False, False, True, True]
    maps = losvd.export(result, "fits", tmp_path / "maps.fits")
    assert np.isnan(fits.getdata(maps, "H4")).tolist() == [[False, False], [True, True]]

    options = {"dynamite": {"pa": 0, "drop_flags": "none"}}
    folder = losvd.export(result, "dynamite", tmp_path / "orbits", options=options)
    written = Table.read(folder / "gauss_hermite_kins.ecsv")
    assert written.meta["h4_set_by_prior"] == [3, 4]
    assert written["dh4"][2] > 1.4 * result.table["h4_err"][2]
    assert written["dv"][0] == pytest.approx(result.independent_error("v")[0])
    assert written["dv"][0] < 0.8 * result.table["v_err"][0]


@pytest.mark.slow
def test_contraction_is_the_fraction_of_a_true_h3_that_is_recovered():
    table = fit(losvd.simulate_spectra("hermite", sigma=130, snr=25, count=30).spectra).table
    assert np.mean(table["h3"]) / 0.08 == pytest.approx(np.mean(table["h3_contraction"]), abs=0.25)
    assert 0.3 < np.mean(table["h3_contraction"]) < 0.85


def test_the_pixel_width_is_added_to_a_resolution_that_excludes_it(tmp_path):
    wavelength = 3621.596 * 10 ** (1e-4 * np.arange(4563))
    images = {"WAVE": wavelength, "FLUX": np.ones((2, 4563)), "SRES": np.full((2, 4563), 2000.0)}
    hdus = [fits.ImageHDU(values, name=name) for name, values in images.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "extract.fits")
    axis = fits.Header({"CTYPE1": "WAVE-LOG", "CRPIX1": 1, "CRVAL1": 3.5589, "CDELT1": 1e-4})
    star = [fits.PrimaryHDU(np.ones(4563), axis), fits.ImageHDU(images["SRES"][0], name="SRES")]
    fits.HDUList(star).writeto(tmp_path / "MaStarHC_00.fits")

    registry = losvd.Registry()
    spectra = registry.create(losvd.registry.READER, "manga").read(tmp_path / "extract.fits")
    library = load_library(str(tmp_path / "MaStarHC_00.fits"), registry)
    # A line of resolving power 2000 is averaged over a pixel, and its width is then measured.
    offset = np.linspace(-6, 6, 1201) / 2000
    within_pixel = 1e-4 * np.log(10) * (np.arange(200) - 99.5) / 200
    line = np.mean(0.5 ** ((4000 * (offset[:, None] + within_pixel)) ** 2), axis=1)
    expected = np.sqrt(8 * np.log(2) * np.average(offset**2, weights=line))
    assert spectra.fwhm[0, 2000] / wavelength[2000] == pytest.approx(expected, rel=1e-4)
    assert library.fwhm[2000] / library.wavelengths.values[2000] == pytest.approx(
        expected, rel=1e-4
    )
