"""Each way to give a PSF, against profiles that are written out here."""

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import center_of_mass

import losvd
from losvd import PSF

ROWS, COLUMNS = np.indices((61, 61)) - 30.0


def moffat(radius, fwhm, beta):
    alpha = fwhm / 2 / np.sqrt(2 ** (1 / beta) - 1)
    return (beta - 1) / (np.pi * alpha**2) * (1 + (radius / alpha) ** 2) ** -beta


@pytest.mark.parametrize("typed", [2.5, "2.5", " 2.5:1 ", 2500 * units.mas, [(2.5, 7)]], ids=str)
def test_one_gaussian_however_it_is_given(typed):
    assert PSF.parse(typed) == PSF((2.5,))


@pytest.mark.parametrize("typed", ["2,5", "1:0.5,3", "1:-1,2:2", -1, "nan", "missing.fits", ""])
def test_mistakes_are_refused(typed):
    with pytest.raises(losvd.LosvdError, match="PSF"):
        PSF.parse(typed)


@given(st.lists(st.tuples(st.floats(0.8, 3), st.floats(0.05, 1)), min_size=1, max_size=4))
def test_a_sum_of_gaussians_is_normalised_and_has_its_stated_fwhm(pairs):
    psf = PSF.parse(pairs)
    assert psf.kernel(0.25 * COLUMNS, 0.25 * ROWS).sum() / 16 == pytest.approx(1, abs=1e-4)
    assert psf.kernel(psf.fwhm / 2, 0) / psf.kernel(0, 0) == pytest.approx(0.5, abs=1e-3)
    np.testing.assert_allclose(PSF.parse(str(psf)).shares, psf.shares, rtol=0.01)


@pytest.mark.parametrize("beta", [2.5, 4.8])
def test_a_moffat_profile_is_matched_into_its_wings(beta):
    radius = np.linspace(0, 5, 30)
    found = PSF.moffat(2.0, beta).kernel(radius, 0)
    np.testing.assert_allclose(found, moffat(radius, 2.0, beta), rtol=0.03)


def test_an_image_keeps_its_shape_and_direction_on_the_sky(tmp_path):
    """The PSF is off the image's centre, and elongated from north-east to south-west."""
    east, north = -0.2 * (COLUMNS - 2.4), 0.2 * (ROWS + 3.1)
    image = 50 * moffat(np.hypot(east + north, 2 * (east - north)) / 2**0.5, 2.0, 4)
    cards = {
        "CTYPE1": "RA---TAN",
        "CTYPE2": "DEC--TAN",
        "CDELT1": -0.2 / 3600,
        "CDELT2": 0.2 / 3600,
    }
    fits.writeto(tmp_path / "psf.fits", image, fits.Header(cards))
    psf = PSF.parse(str(tmp_path / "psf.fits"))
    found = psf.kernel(np.array([0, -0.7, 0.7]), np.array([0, 0.7, 0.7]))
    np.testing.assert_allclose(found, 2 * moffat(0.99 * np.arange(3), 2.0, 4), rtol=0.03)
    assert psf.scaled(2).kernel(-1.4, 1.4) == pytest.approx(found[1] / 4)
    assert 1 < psf.fwhm < 2

    fits.writeto(tmp_path / "bare.fits", image)
    with pytest.raises(losvd.LosvdError, match="no WCS"):
        PSF.parse(tmp_path / "bare.fits")


def test_a_manga_cube_brings_its_psf_and_noise_correlation(shared, tmp_path):
    cube = shared / "mocks/cubes/faint.fits.gz"
    losvd.fit(cube, tmp_path / "fit.h5", redshift=0.02, binning="none", bins=[200], iterations=30)
    fit = losvd.load(tmp_path / "fit.h5")
    image = fits.getdata(cube, "GPSF")
    np.testing.assert_allclose(fit.psf.image, image / image.sum(), rtol=1e-5)
    offset = 0.5 * (np.indices(image.shape) - np.reshape(center_of_mass(image**4), (2, 1, 1)))
    gaussians = PSF(fit.psf.fwhms, fit.psf.shares).kernel(*offset) / 4
    np.testing.assert_allclose(gaussians, fit.psf.image, atol=0.01 * fit.psf.image.max())
    with fits.open(cube) as hdus:
        noise = np.diff(hdus["FLUX"].data * np.sqrt(hdus["IVAR"].data), axis=0)[:, 8:14, 14:30]
    kernel = fit.data.noise_correlation
    middle = len(kernel) // 2
    for step in (1, 2, 3):
        measured = np.corrcoef(noise[..., step:].ravel(), noise[..., :-step].ravel())[0, 1]
        assert kernel[middle, middle + step] == pytest.approx(measured, abs=0.04)
