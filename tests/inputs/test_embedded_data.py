"""The embedded templates and lines, on unusual populations and blended lines."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

import losvd
from fit_helpers import planned
from input_files import galaxy
from losvd import SPEED_OF_LIGHT, Spectra, Wavelengths
from losvd.prepare.libraries import load_library
from losvd_plugins.libraries.emission import Standard


def observed(stars, age, metallicity, sigma, wavelength, fwhm, snr):
    """Return one population, broadened to `sigma` and the instrument's resolution together."""
    nearest = np.argmin(abs(np.log10(stars.ages / age)) + abs(stars.metallicities - metallicity))
    fine = np.exp(np.arange(*np.log(wavelength[[0, -1]] + [-60, 60]), 5 / SPEED_OF_LIGHT))
    flux = CubicSpline(stars.wavelengths.values, stars.flux[nearest])(fine)
    variance = sigma**2 + (fwhm**2 - stars.fwhm**2) * (SPEED_OF_LIGHT / 2.3548 / fine.mean()) ** 2
    flux = np.interp(wavelength, fine, gaussian_filter1d(flux, np.sqrt(variance) / 5))
    error = np.full((1, len(flux)), np.median(flux) / snr)
    noisy = np.random.default_rng(0).normal(flux, error)
    return Spectra(Wavelengths(wavelength, "air"), noisy, error, fwhm, 0.0)


def pull(row, name, truth):
    return abs(row[name] - truth) / row[f"{name}_err"]


def first_row(source, **settings):
    return losvd.fit(source, jobs=1, **settings).table[0]


def test_the_default_templates_reach_dwarfs_and_starbursts():
    default, miuscat = load_library(), load_library("miuscat")
    assert (default.ages.min(), default.metallicities.min()) == (0.003, -1.7)
    assert np.array_equal(default.flux[:200], miuscat.flux)
    assert (default.flux > 0).all()


def test_a_value_at_the_edge_of_the_templates_is_a_limit():
    populations = planned(losvd.simulate_spectra().spectra)[0].maker.library.populations
    assert populations.limits(np.array([[0.5, -1.68]])).tolist() == [0, -1]
    assert populations.limits(np.array([[1.25, -0.5]])).tolist() == [1, 0]


@pytest.mark.slow
def test_the_age_and_metallicity_of_old_metal_poor_stars_are_recovered(shared):
    row = first_row(shared / "cases/metal_poor.txt")
    assert pull(row, "metallicity", -1.4) < 1.5
    assert pull(row, "age", 12.6) < 2


@pytest.mark.slow
def test_a_starburst_from_other_models_is_found_to_be_young():
    spectra = observed(load_library("elodie"), 0.005, 0, 60, np.arange(4000, 6700, 1.0), 3.0, 40)
    assert first_row(spectra)["age"] < 0.015


@pytest.mark.slow
@pytest.mark.parametrize("stars", ["miuscat", "elodie"])
def test_high_resolution_data_of_either_library_give_the_true_dispersion(stars):
    spectra = observed(load_library(stars), 12, 0.2, 70, np.arange(4800, 5500, 0.5), 1.3, 100)
    result = losvd.fit(spectra, jobs=1)
    assert result.settings.templates == "sharp"
    assert pull(result.table[0], "std", 70) < 2.5
    assert pull(result.table[0], "sigma", 70) < 2.5


def with_lines(spectra, fluxes, sigma=50.0):
    at, centres = spectra.wavelengths.values[:, None], np.array(list(fluxes))
    width = np.hypot(centres * sigma / SPEED_OF_LIGHT, spectra.fwhm / 2.3548)
    profiles = np.exp(-0.5 * ((at - centres) / width) ** 2) / (np.sqrt(2 * np.pi) * width)
    return replace(spectra, flux=spectra.flux + profiles @ list(fluxes.values()))


def old_stars(wavelength, sigma):
    at = Wavelengths(wavelength, "air")
    error = np.full((1, len(at)), 0.012)
    flux = np.random.default_rng(0).normal(galaxy(at, 0.0, sigma), error)
    return Spectra(at, flux, error, 2.51, 0.0)


@pytest.mark.slow
@pytest.mark.parametrize("strength", [0.5, 3.0])
def test_paschen_lines_do_not_fill_the_calcium_triplet(strength):
    upper = np.arange(11, 23)
    wavelengths = 8201.4 / (1 - 9 / upper**2)
    lines = dict(zip(wavelengths, strength * (11 / upper) ** 3, strict=True))
    row = first_row(with_lines(old_stars(np.arange(8320, 8910, 0.8), 80), lines))
    assert row["flags"] == "ok"
    assert pull(row, "sigma", 80) < 2.5
    assert row["flux_Pa11"] == pytest.approx(strength, rel=0.25)


@pytest.mark.slow
def test_helium_does_not_add_to_h8():
    balmer = {6562.8: 200, 4861.33: 70, 4340.46: 32.8, 4101.73: 18.1, 3970.07: 11.1, 3889.05: 7.4}
    row = first_row(with_lines(old_stars(np.arange(3750, 6800, 1.0), 80), balmer | {3888.65: 8}))
    for name, truth in (("flux_H8", 7.4), ("flux_HeI3889", 8)):
        assert row[name] == pytest.approx(truth, abs=1.2)
        assert row[f"{name}_err"] < 1.6


def test_lines_have_the_right_kind_and_are_tied_only_to_listed_lines():
    lines = {line.name: line for line in Standard().lines()}
    assert {line.follows for line in lines.values()} - {""} <= lines.keys()
    kinds = [lines[name].kind for name in ("Pad", "HeI5876", "H2_10S1")]
    assert kinds == ["hydrogen", "permitted", "forbidden"]
    assert losvd.EmissionLine("mine", (4861.3,)).is_permitted
