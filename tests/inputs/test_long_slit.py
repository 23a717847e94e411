"""Long slits: positions, bins along the slit, and profiles."""

import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import losvd
from input_files import AXIS, binned, galaxy, read, write
from losvd import LosvdError, Spectra, Wavelengths

AIR = Wavelengths(4800 + 1.25 * np.arange(500), "air")
OFFSET = 0.25 * (np.arange(61) - 27.3)
LIGHT = np.exp(-np.hypot(OFFSET, 0.5) / 2)


def rotation(offset):
    return 150 * np.tanh(offset / 2)


@pytest.fixture(scope="module")
def image():
    redshifts = 1.01 * np.exp(rotation(OFFSET) / losvd.SPEED_OF_LIGHT) - 1
    rows = LIGHT[:, None] * [galaxy(AIR, redshift) for redshift in redshifts]
    return np.random.default_rng(0).normal(rows, 0.025)


@pytest.mark.parametrize(
    "cards",
    [
        AXIS | {"CDELT2": 0.25, "CUNIT2": "arcsec"},
        AXIS | {"CD2_2": 0.25 / 3600, "CUNIT2": "deg"},
        AXIS | {"PIXSCALE": 0.25, "SLITWID": 1.0},
        {"DISPAXIS": 2, "CRVAL2": 4800.0, "CDELT2": 1.25, "CDELT1": 0.25, "CUNIT1": "arcsec"},
    ],
)
def test_rows_get_their_offsets_from_the_peak(tmp_path, image, cards):
    path = write(tmp_path / "slit.fits", image.T if "DISPAXIS" in cards else image, cards)
    spectra = read(path, "slit")
    np.testing.assert_allclose(spectra.x, OFFSET, atol=0.05)
    turned = read(path, "slit", pa="90", centre="27.3")
    np.testing.assert_allclose([turned.x, turned.y], [-OFFSET, 0 * OFFSET], atol=1e-9)


def test_the_slit_reader_is_suggested_for_an_unlabelled_slit(tmp_path, image, caplog):
    caplog.set_level(logging.INFO)
    path = write(tmp_path / "slit.fits", image, AXIS | {"PIXSCALE": 0.25})
    assert read(path, "rows").x is None
    assert "give --reader slit" in caplog.text
    reader = losvd.Registry().create(losvd.registry.READER, "slit")
    assert np.diff(reader.read(path).x) == pytest.approx(0.25)
    with pytest.raises(LosvdError, match=r"-O slit\.pixel_size"):
        reader.read(write(path, image, AXIS))


@given(st.floats(8, 90), st.floats(0, 360))
def test_bins_are_consecutive_rows_that_reach_the_target_snr(target, angle):
    flux = np.outer(40 * LIGHT, np.ones(40))
    x, y = np.outer([np.cos(angle), np.sin(angle)], OFFSET)
    data = binned(Spectra(AIR[:40], flux, np.ones_like(flux), x=x, y=y), snr=target)
    used = np.flatnonzero(data.spectrum_bin >= 0)
    assert data.binning == "along-slit"
    assert (np.diff(used) == 1).all() and set(np.diff(data.spectrum_bin[used])) <= {0, 1}
    snr = (data.flux / data.error)[:, 0]
    assert snr.min() >= 0.8 * target and (snr[1:-1] >= target).all()


@pytest.mark.slow
def test_a_slit_gives_its_rotation_as_profiles(cli, tmp_path, image):
    cards = AXIS | {"CTYPE1": "AWAV", "CDELT2": 0.25, "CUNIT2": "arcsec"}
    write(tmp_path / "slit.fits", image, cards, ERROR=0 * image + 0.025)
    cli("run", "slit.fits", "--fwhm", 2.535, "--redshift", 0.01, "--snr", 35, "--jobs", 1)
    result = losvd.load("slit.h5")
    rows = result.table
    assert len(rows) >= 5 and np.ptp(rows["v"]) > 200
    assert np.abs((rows["v"].value - rotation(rows["x"].value)) / rows["v_err"].value).max() < 3.5
    assert "slit-profiles.png" in cli("plot", "slit.h5", "--dpi", 40)
    assert "slit-slit.png" in cli("plot", "slit.h5", "--slit", "--dpi", 40)
    drawn = losvd.plotting.plot_fit(result, "v").axes[0].lines[0].get_xydata()
    assert set(map(tuple, drawn)) <= set(zip(rows["x"].value, rows["v"].value, strict=True))
