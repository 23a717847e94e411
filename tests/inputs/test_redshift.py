from dataclasses import replace

import numpy as np
import pytest

from input_files import default_library, field, galaxy, read
from losvd import LosvdError, Spectra, Wavelengths
from losvd.prepare.line_matching import Correlator
from losvd.prepare.redshift import measure_redshift

WIDE = Wavelengths(np.arange(4750, 7500, 1.25), "air")
KMS = 1 / 299792.458


@pytest.fixture(scope="module")
def library():
    return default_library()


def noisy(flux, snr=20):
    return np.atleast_2d(flux + np.random.default_rng(0).normal(0, 1 / snr, np.shape(flux)))


@pytest.mark.parametrize("redshift", [-0.001, 0.05, 0.2, 0.45])
def test_emission_sky_residuals_and_gaps_do_not_mislead(library, redshift):
    flux, rest = noisy(galaxy(WIDE, redshift))[0], WIDE.at_rest(redshift)
    for line in (3727, 4861.3, 4958.9, 5006.8, 6562.8, 6583.5):
        flux += 10 * np.exp(-0.5 * ((rest - line) / 2) ** 2)
    flux[np.abs(WIDE.values - 5577) < 3] -= 20
    flux[np.abs(WIDE.values - 5890) < 85] = np.nan
    measured = measure_redshift(Spectra(WIDE, 1e-20 * flux[None]), library)
    assert measured == pytest.approx(redshift, abs=30 * KMS)


def test_pure_noise_never_gives_a_secure_redshift(library):
    correlator, error = Correlator(WIDE, library), np.full(len(WIDE), 0.05)
    spectra = noisy(np.ones((200, len(WIDE))))
    assert not any(correlator.match(flux, error).is_secure for flux in spectra)


@pytest.mark.parametrize(
    "flux",
    [
        lambda: noisy(galaxy(WIDE, 0.6)),
        lambda: noisy(galaxy(WIDE, 0.05), snr=0.2),
        lambda: noisy([galaxy(WIDE, 0.05), galaxy(WIDE, 0.05), galaxy(WIDE, 0.06)]),
        lambda: np.full((1, len(WIDE)), np.nan),
        lambda: -noisy(np.ones(len(WIDE))),
    ],
    ids=["beyond the range", "too faint", "rows disagree", "empty", "negative"],
)
def test_a_doubtful_redshift_is_asked_for(library, flux):
    with pytest.raises(LosvdError, match="give --redshift"):
        measure_redshift(Spectra(WIDE, flux()), library)


def test_a_bright_foreground_star_never_sets_the_redshift(library):
    rows, columns = np.indices((30, 30))
    light = 20 * np.exp(-np.hypot(rows - 14, columns - 14) / 6)
    star = 5000 * np.exp(-0.5 * np.hypot(rows - 20, columns - 20) ** 2)
    starlight = np.outer(star, galaxy(WIDE, 0.0, sigma=10))
    cube = field(light, galaxy(WIDE, 0.03), WIDE)
    measured = measure_redshift(replace(cube, flux=noisy(cube.flux + starlight, 1)), library)
    assert measured == pytest.approx(0.03, abs=30 * KMS)
    with pytest.raises(LosvdError, match="foreground star"):
        measure_redshift(replace(cube, flux=noisy(starlight, 1)), library)


@pytest.mark.parametrize(
    ("name", "reader", "redshift"),
    [
        ("data/spectra/NGC3522_SDSS_DR18.fits", "sdss", 0.004056),
        ("data/spectra/NGC3073_SDSS_DR18.fits", "sdss", 0.003763),
        ("data/spectra/NGC4550_SAURON.fits", "rows", 0.001455),
        ("data/califa/NGC2691.COMB.RSS.fits", "rows", 0.0135),
        ("data/sami/209807_A_sectors_blue.fits.gz", "sami", 0.05386),
        ("data/sami/209807_A_sectors_red.fits.gz", "sami", 0.05386),
        ("mocks/recovery.fits", "rows", 0.01),
    ],
)
def test_known_redshifts(shared, library, name, reader, redshift):
    measured = measure_redshift(read(shared / name, reader), library)
    assert measured == pytest.approx(redshift, abs=80 * KMS)


def test_a_field_without_a_bright_galaxy_is_asked_about(shared, library):
    with pytest.raises(LosvdError, match="give --redshift"):
        measure_redshift(read(shared / "data/muse/udf_mosaic_rotated_wcs.fits", "muse"), library)
