"""The same light, stored in different ways, gives the same fit."""

import numpy as np
import pytest

import losvd
from input_files import AXIS, galaxy, write
from losvd import Wavelengths
from losvd.data.masks import masked_pixels
from losvd.textfiles import read_mask

AIR = Wavelengths(4800 + 1.25 * np.arange(1100), "air")


def observed(redshift):
    return galaxy(AIR, redshift) + np.random.default_rng(0).normal(0, 0.02, len(AIR))


def fit(path, redshift=0.0, **settings):
    settings |= {"fwhm": 2.52 * (1 + redshift), "window": (4850, 5500), "jobs": 1}
    return losvd.fit(path, redshift=redshift, **settings)


@pytest.mark.slow
def test_air_and_vacuum_labels_give_the_same_velocity(tmp_path):
    air = write(tmp_path / "air.fits", observed(0), {**AXIS, "CTYPE1": "AWAV"})
    vacuum = write(tmp_path / "vac.fits", observed(0), {"VACUUM": True}, WAVE=AIR.to("vacuum"))
    first, second = (fit(path).table["v"][0] for path in (air, vacuum))
    assert first == pytest.approx(0, abs=8)
    assert second == pytest.approx(first, abs=1)


@pytest.mark.slow
def test_sigma_variance_and_inverse_variance_give_the_same_fit(tmp_path):
    sigma = np.full(len(AIR), 1 / 64)
    kinds = {"ERROR": sigma, "VARIANCE": sigma**2, "IVAR": sigma**-2}
    paths = [write(tmp_path / f"{k}.fits", observed(0), AXIS, **{k: v}) for k, v in kinds.items()]
    first, *others = (fit(path).losvd_mean for path in paths)
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.slow
def test_a_gap_a_sky_mask_and_a_rest_frame_mask_land_on_their_pixels(tmp_path):
    flux, wavelength = observed(0.05), AIR.values
    flux[(wavelength > 5600) & (wavelength < 5670)] = np.nan
    (mask := tmp_path / "lines.mask").write_text("5006.84 20 [OIII]\n5577.3 10 sky\n")
    result = fit(write(tmp_path / "a.fits", flux, AXIS), 0.05, mask=str(mask), clip=False)
    wavelength = result.data.wavelengths.values
    masked = (np.abs(wavelength - 1.05 * 5006.84) < 10.5) | (np.abs(wavelength - 5577.3) < 5)
    gap = (wavelength > 5600) & (wavelength < 5670)
    np.testing.assert_array_equal(
        masked_pixels(read_mask(mask), result.data.wavelengths, 0.05), masked
    )
    (low, high), rest = result.settings.window, result.data.wavelengths.at_rest(0.05)
    inside = (low <= rest) & (rest <= high)
    left_out = result.pixel_status[0] != losvd.PixelStatus.FITTED
    np.testing.assert_array_equal(left_out[inside], (masked | gap)[inside])
