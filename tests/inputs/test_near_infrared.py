import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d

import losvd
from input_files import prepared, write
from losvd import Spectra, Wavelengths
from losvd.prepare import atmosphere
from losvd.prepare.atmosphere import without_atmosphere
from losvd.prepare.libraries import load_library

K = Wavelengths(np.arange(19_600, 24_400, 2.45), "vacuum")
H = Wavelengths(np.arange(14_900, 17_900, 1.95), "vacuum")
FWHM = 6.0


def stars(at, seed=0):
    """A forest of lines, a few per cent deep, at a S/N of 100."""
    rng = np.random.default_rng(seed)
    return 1 - gaussian_filter1d(rng.exponential(0.1, len(at)), 4) + rng.normal(0, 0.01, len(at))


def sky(at, velocity=0):
    """The embedded transmission and airglow, as a spectrograph of this FWHM sees them."""
    wavelength, *parts = atmosphere._model()
    shifted = wavelength * (1 + velocity / 299792.458)
    widths = (np.sqrt(FWHM**2 - (at.values.mean() / 4000) ** 2), FWHM)
    return [
        np.interp(
            at.values, shifted, gaussian_filter1d(part, width / 2.355 / (5e-5 * at.values.mean()))
        )
        for part, width in zip(parts, widths, strict=True)
    ]


def cleaned(at, flux, mask=True):
    return without_atmosphere(Spectra(at, flux[None]), np.full(len(at), FWHM), mask).flux[0, :]


@pytest.mark.parametrize("at", [H, K])
def test_spectra_from_space_are_left_alone(at):
    for seed in range(10):
        np.testing.assert_array_equal(cleaned(at, stars(at, seed)), stars(at, seed))


@pytest.mark.parametrize(("airmass", "velocity"), [(1, 0), (1.8, 25)])
def test_telluric_absorption_is_divided_out(caplog, airmass, velocity):
    observed = stars(K) * sky(K, velocity)[0] ** airmass
    ratio = cleaned(K, observed) / stars(K)
    assert np.nanstd(ratio) < 0.01 and np.isnan(ratio).mean() < 0.25
    assert "not been corrected for telluric" in caplog.text and "--medium" not in caplog.text


def test_oh_lines_are_masked_where_their_residuals_show():
    airglow = sky(H)[1]
    flux = stars(H) + 0.6 * np.gradient(airglow) / np.gradient(airglow).max()
    masked = np.isnan(cleaned(H, flux))
    assert masked[airglow > 0.3 * airglow.max()].all() and masked.mean() < 0.21
    assert not np.isnan(cleaned(H, flux, mask=False)).any()


@pytest.mark.slow
def test_cubes_are_corrected_for_telluric_absorption_as_the_fit_was():
    optical = load_library()
    stretched = Wavelengths(4.4 * optical.wavelengths.values, "air")
    library = losvd.Library(
        stretched, optical.flux[::20], 5.0, "", optical.ages[::20], optical.metallicities[::20]
    )
    instrument = losvd.Spectrograph(20_000, 24_300, pixel=2.45, fwhm=6.0)
    plain = losvd.simulate_spectra(snr=100, templates=library, instrument=instrument).spectra
    transmission = sky(Wavelengths(plain.wavelengths.to("vacuum"), "vacuum"))[0]
    observed = replace(plain, flux=plain.flux * transmission)
    result = losvd.fit(observed, templates=library, jobs=1)
    cubes = losvd.cubes(result, observed)
    total = cubes.stars + cubes.gas + cubes.residual
    assert np.nanstd(observed.flux / total) > 0.02 > np.nanstd(total / plain.flux)


@pytest.fixture(scope="module")
def xsl(shared):
    return load_library(str(shared / "data/xsl_ssp"))


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.4, 0.75])
def test_hot_dust_changes_neither_sigma_nor_the_metallicity(xsl, share):
    instrument = losvd.Spectrograph(20_800, 24_300, pixel=2.45, fwhm=FWHM)
    plain = losvd.simulate_spectra(sigma=120, snr=150, templates=xsl, instrument=instrument).spectra
    dust = np.median(plain.flux) * share / (1 - share)
    result = losvd.fit(replace(plain, flux=plain.flux + dust), templates=xsl, jobs=1)
    row = result.table[0]
    assert result.settings.window == (21_000, 24_000)
    assert abs(row["sigma"] - 120) < 2 * row["sigma_err"] < 25
    assert abs(row["metallicity"]) < 2 * row["metallicity_err"]
    assert row["dilution"] == pytest.approx(share, abs=0.12)


@pytest.mark.slow
def test_from_a_sinfoni_cube_to_dynamite(cli, shared, xsl):
    instrument = losvd.Spectrograph(22_300, 24_100, pixel=2.45, fwhm=5.8)
    given = {"sigma": 130, "snr": 50, "redshift": 0.0035, "instrument": instrument}
    galaxy = losvd.simulate_cube(10, templates=xsl, **given).spectra
    cards = dict(fits.Header.fromstring(galaxy.footprint.wcs)) | {"WCSAXES": 3, "CTYPE3": "AWAV"}
    cards |= {"CRVAL3": 2.23, "CDELT3": 2.45e-4, "CRPIX3": 1, "CUNIT3": "um", "INSTRUME": "SINFONI"}
    write(
        "nucleus.fits",
        galaxy.flux.T.reshape(-1, 10, 10),
        cards | {"HIERARCH ESO INS GRAT1 NAME": "K"},
    )
    options = ["--templates", shared / "data/xsl_ssp", "--redshift", 0.0035, "--snr", 60]
    cli("run", "nucleus.fits", *options, "--jobs", 1, "-o", "nucleus.h5")
    psf = ["--psf", "0.11:0.4,0.55:0.6", "--pa", 30]
    said = cli("export", "nucleus.h5", "--writer", "dynamite", "--symmetrise", "point", *psf)
    moments = Table.read("nucleus_dynamite/gauss_hermite_kins.ecsv")
    assert f"In {len(moments)} of {len(moments)} LOSVDs" in said
    assert np.median(moments["sigma"]) == pytest.approx(135, rel=0.1)


@pytest.mark.slow
def test_the_mocks_of_observed_giants_meet_their_targets(cli, shared):
    mocks, templates = shared / "mocks", shared / "data/xsl_ssp"
    cli("run", mocks / "infrared.fits", "--fwhm", 6, "--templates", templates, "--jobs", 1)
    cli("export", "infrared.h5", "--writer", "ecsv")
    files = ["infrared.h5", "infrared.ecsv", mocks / "infrared_truth.fits"]
    scored = subprocess.run([sys.executable, mocks / "score.py", *files], capture_output=True)
    assert scored.returncode == 0, scored.stdout.decode()


@pytest.mark.slow
def test_ngc_3998_is_fitted_despite_telluric_absorption(shared):
    path = shared / "data/infrared/ngc3998_gnirs.fits"
    assert len(prepared(path).wavelengths.arms()) == 6
    given = {"fwhm": 13, "redshift": 0.0035, "window": (22_000, 23_800), "jobs": 1}
    row = losvd.fit(path, templates=shared / "data/xsl_ssp", **given).table[0]
    assert abs(row["v"]) < 60 and 260 < row["sigma"] < 370


@pytest.mark.slow
@pytest.mark.parametrize(("annulus", "published"), list(enumerate([49.9, 49.1, 45.7, 41.6])))
def test_vucd3_has_its_published_dispersions(shared, annulus, published):
    path = shared / f"data/infrared/vucd3_nifs_{annulus}.txt"
    row = losvd.fit(path, templates=shared / "data/xsl_ssp", jobs=1).table[0]
    assert abs(row["sigma"] - published) < np.hypot(row["sigma_err"], 3)
    assert row["flags"] == "ok"
