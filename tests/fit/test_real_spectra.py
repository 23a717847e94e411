import re
import subprocess
import sys

import numpy as np
import pytest
from astropy.table import Table

import losvd
from fit_helpers import C
from losvd_plugins.demo.tour import manga_spectra


def test_ngc3522_has_its_known_dispersion_with_no_options(cli, shared):
    cli("run", shared / "data/spectra/NGC3522_SDSS_DR18.fits", "-o", "fit.h5")
    assert losvd.load("fit.h5").table["sigma"][0] == pytest.approx(99, abs=12)


def test_ngc4550_asks_for_its_resolution_and_has_its_known_dispersion(cli, shared):
    path = shared / "data/spectra/NGC4550_SAURON.fits"
    assert "--fwhm" in cli("run", path, fails=True)
    assert "air" in cli("run", path, "--fwhm", 4.2, "-o", "fit.h5")
    assert losvd.load("fit.h5").table["sigma"][0] == pytest.approx(108, abs=12)


@pytest.fixture(scope="module")
def manga(shared):
    """Our table of the five bright spectra, with the survey's Gaussian fits beside it."""
    survey = Table.read(shared / "data/manga/MaNGA_test_spectra_reference.csv")[:5]
    table = losvd.fit(manga_spectra()[0]).table
    table["survey_v"] = np.array(C * np.log((1 + survey["cz"] / C) / (1 + table["redshift"])))
    table["survey_sigma"] = np.sqrt(np.array(survey["sigma_obs"] ** 2 - survey["sigma_corr"] ** 2))
    return table


SKEWED = pytest.mark.xfail(
    strict=True, reason="8329-1901 has h3 = -0.1, so its V and sigma are not a Gaussian fit's"
)


@pytest.mark.parametrize("number", [0, 1, 2, pytest.param(3, marks=SKEWED), 4])
def test_the_bright_manga_spectra_agree_with_the_survey(manga, number):
    row = manga[number]
    assert row["v"] == pytest.approx(row["survey_v"], abs=15)
    assert row["sigma"] == pytest.approx(row["survey_sigma"], rel=0.1)


def test_the_skewed_manga_spectrum_agrees_in_its_true_moments(manga):
    row = manga[3]
    assert row["h3"] < -3 * row["h3_err"]
    assert row["mean"] == pytest.approx(row["survey_v"], abs=15)
    assert row["std"] == pytest.approx(row["survey_sigma"], rel=0.1)


@pytest.mark.slow
def test_five_windows_of_the_manga_spectra_agree_within_their_errors(shared):
    windows = (3900, 4500), (4500, 5100), (5100, 5700), (5700, 6800), (8350, 8800)
    path = shared / "data/manga/MaNGA_test_spectra.fits.gz"
    tables = [losvd.fit(path, window=window, bins="0-4", jobs=1).table[:5] for window in windows]
    for name in ("v", "sigma", "h4", "std"):
        values, errors = (np.array([t[n].value for t in tables]) for n in (name, f"{name}_err"))
        mean, weight = np.average(values, axis=0, weights=errors**-2, returned=True)
        pulls = (values - mean) / np.sqrt(errors**2 - 1 / weight)
        assert np.sqrt(np.mean(pulls**2)) < 1.3, name


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["manga/MaNGA_test_spectra.fits.gz", "sami/209807_A_sectors_blue.fits.gz"]
)
def test_the_random_walk_prior_agrees_with_the_default(shared, name):
    default, walk = (losvd.fit(shared / "data" / name, prior=p, jobs=1) for p in (None, "rw"))
    bright = default.table["snr"] > 30
    assert bright.sum() >= 5
    for column, tolerance in (("sigma", 0.05), ("std", 0.10)):
        ratio = walk.table[column][bright] / default.table[column][bright]
        assert np.median(ratio) == pytest.approx(1, abs=tolerance)
    assert not walk.flagged("two_peaks")[bright].any()
    if walk.footprint is not None:
        assert losvd.rotcurve(walk, model="poly").table["v_sini"].max() > 70


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "prior"),
    [("recovery", None), ("galaxies", None), ("gas", None), ("lines", None), ("galaxies", "rw")],
)
def test_the_independent_mocks_meet_their_targets(cli, shared, name, prior):
    mocks = shared / "mocks"
    window = [] if name == "lines" else ["--window", 4800, 5500]
    options = ["--redshift", 0.01, "--fwhm", 2.8, *window, "--jobs", 1]
    cli("run", mocks / f"{name}.fits", *options, *["--prior", prior] * bool(prior), "-o", "fit.h5")
    cli("export", "fit.h5", "--writer", "ecsv", "-o", "fit.ecsv")
    files = mocks / "score.py", "fit.h5", "fit.ecsv", mocks / f"{name}_truth.fits"
    score = [sys.executable, *files, *["paper"] * bool(prior)]
    printed = subprocess.run(score, capture_output=True, text=True).stdout
    scored = re.findall(r"^(.+?) +(\S+) +target (\S+) to (\S+)$", printed, re.MULTILINE)
    assert len(scored) >= 7, printed
    for label, *numbers in scored:
        value, low, high = map(float, numbers)
        # Another processor rounds differently, so its chains, and these scores, differ by chance.
        chance = 0.03 if (low >= 0.5 and high < 1) or "worst" in label else 0.05 * (high - low)
        assert low - chance <= value <= high + chance, printed
