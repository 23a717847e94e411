"""Files as their pipelines really write them."""

from pathlib import PurePosixPath, PureWindowsPath

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from scipy import interpolate, ndimage

from input_files import AXIS, CUBE, prepared, read, table, write
from losvd import LosvdError, Wavelengths
from losvd.prepare.flux_units import line_flux_unit
from losvd.prepare.sky_lines import sky_offset
from losvd.stan.install import suits_make
from losvd_plugins.readers.multispec import multispec_wavelengths

RNG = np.random.default_rng(0)
CUBE_FLUX = RNG.normal(10, 0.5, (300, 4, 6))
KCWI = CUBE | {"INSTRUME": "KCWI", "CTYPE3": "WAVE", "CRVAL3": 5400.0, "CD3_3": 1.0}


@pytest.mark.parametrize("correction", [0, 28])
def test_kcwis_errors_follow_its_flux_to_vacuum(path, caplog, correction):
    air = 5400 + np.arange(300.0)
    variance = 0.25 + 9 * np.exp(-0.5 * ((air - 5577.34) / 1.2) ** 2)
    sigma = np.broadcast_to(np.sqrt(variance)[:, None, None], CUBE_FLUX.shape)
    flags = np.zeros(CUBE_FLUX.shape, "u1")
    write(path, CUBE_FLUX, KCWI | {"VCORR": correction}, UNCERT=sigma, FLAGS=flags)
    assert sky_offset(prepared(path)) == pytest.approx(correction, abs=4)
    assert "--medium" not in caplog.text


def test_a_kcwi_cube_with_sky_lines_in_its_variance_is_not_said_to_be_in_air(shared, caplog):
    assert abs(sky_offset(prepared(shared / "cases/kcwi_sky_in_variance.fits"))) < 10
    assert "--medium" not in caplog.text


def test_kcwis_flags_are_read_as_interpolated_values_and_not_as_bits(path):
    flags = np.zeros(CUBE_FLUX.shape, "u1")
    flags[:, :, 0], flags[:, :, 4] = 128, 4
    flags = ndimage.shift(flags, (0, 0, 0.7), order=1, mode="nearest")
    assert flags[0, 0].tolist() == [128, 90, 0, 0, 1, 3]
    flags[:, :, 2] = 38  # a part of the padding, which has none of the bits 8, 64 and 128
    spectra = read(write(path, CUBE_FLUX, KCWI, UNCERT=CUBE_FLUX, FLAGS=flags), "kcwi")
    assert np.isnan(spectra.flux[:6, 9]).tolist() == [True] * 3 + [False] * 3


def test_kcwis_red_gratings_and_unit(path):
    cards = {"CAMERA": "RED", "RGRATNAM": "RM1", "RCWAVE": 7600, "IFUNAM": "Medium"}
    cards |= {"BUNIT": "1e+16 erg / (Angstrom s cm2)"}
    spectra = read(write(path, CUBE_FLUX, KCWI | cards), "kcwi")
    assert (spectra.fwhm, line_flux_unit(spectra.flux_unit)) == (2, "1e-16 erg / (s cm2)")


PIXELS = np.arange(1, 1001.0)
START = "1 1 2 5000. 1. 1000 0. 1. 9."


@pytest.mark.parametrize(
    ("functions", "ends"),
    [
        ("1. 1.5 1 3 1. 1000. 5500. 500. 2.", (5003.5, 6003.5)),
        ("0.25 0. 2 2 1. 1000. 5500. 500. 0.75 4. 1 2 1. 1000. 5.5D3 500.", (5003, 6003)),
        ("1. 0. 4 2 1. 1000. 5000. 5400. 6000.", (5000, 6000)),
    ],
    ids=["an offset", "two weighted functions", "a linear spline"],
)
def test_irafs_offsets_and_weights(functions, ends):
    assert multispec_wavelengths(f"{START} {functions}", PIXELS)[[0, -1]] == pytest.approx(ends)


def test_irafs_cubic_spline_is_a_b_spline_times_six():
    coefficients = np.array([800.0, 835, 880, 915, 970])
    found = multispec_wavelengths(
        f"{START} 1 0 3 2 1 1000 {' '.join(map(str, coefficients))}", PIXELS
    )
    spline = interpolate.BSpline(np.arange(-3, 6.0), 6 * coefficients, 3)
    np.testing.assert_allclose(found, spline(2 * (PIXELS - 1) / 999))
    with pytest.raises(LosvdError, match="incomplete"):
        multispec_wavelengths(f"{START} 1 0 3 2 1 1000 800", PIXELS)


def test_the_iraf_file_with_a_zero_point(shared):
    at = read(shared / "cases/iraf_zero_point.fits", "iraf").wavelengths.values
    assert at[[0, -1]] == pytest.approx([5003.5, 6003.5])


def test_geminis_orders_are_arms(path):
    hdus = [fits.PrimaryHDU()]
    for version, start in enumerate([18_700.0, 14_100.0, 11_300.0], 1):
        axis = fits.Header({"CRVAL1": start, "CD1_1": start / 900, "CRPIX1": 1})
        for name, values in (("SCI", CUBE_FLUX[:, 0, 0]), ("VAR", np.full(300, 0.1 * version))):
            hdus.append(fits.ImageHDU(values, axis, name, ver=version))
    fits.HDUList(hdus).writeto(path)
    spectra = prepared(path)
    assert (len(spectra), len(spectra.wavelengths.joins)) == (1, 2)
    assert spectra.error[0, :][[0, -1]] ** 2 == pytest.approx([0.3, 0.1])
    assert spectra.wavelengths.medium == "vacuum"


@pytest.mark.parametrize("transposed", [False, True])
def test_pypeits_stack_of_orders(path, transposed):
    at = np.array([9000.0, 8000, 7000])[:, None] + 4 * np.arange(300.0)
    stacks = {
        "wave": at,
        "flux": CUBE_FLUX[:, 0, :3].T,
        "ivar": 0 * at + 4,
        "mask": 1 * (at > 8000),
    }
    stacks["mask"][2] = 0
    columns = {f"{name}_stack": one.T if transposed else one for name, one in stacks.items()}
    spectra = read(write(path, None, {"PYP_SPEC": "keck_nires"}, SPECTRUM=table(columns)), "pypeit")
    assert (len(spectra.wavelengths.joins), spectra.error[0, 50]) == (1, 0.5)


@pytest.mark.parametrize("with_mask", [False, True])
def test_ngist_with_masked_spaxels_on_a_rotated_cube(tmp_path, with_mask):
    with h5py.File(path := tmp_path / "g_bin_spectra.hdf5", "w") as file:
        flux = CUBE_FLUX[:, 0, :2]
        file.update(SPEC=flux, ESPEC=flux / 20, LOGLAM=np.log(4800) + 2e-4 * np.arange(300))
    # A quarter of a turn would leave CD2_2 at 0, so this is a sixth.
    cosine, sine = 0.5 * 0.2 / 3600, 0.75**0.5 * 0.2 / 3600
    cards = CUBE | {"CD1_1": -cosine, "CD1_2": sine, "CD2_1": sine, "CD2_2": cosine}
    row, column = np.indices((2, 3)).reshape(2, -1)
    spaxels = {"X": 0.1 * (column - 1), "Y": 0.1 * row, "BIN_ID": [0, 0, 1, 0, 1, -1]}
    spaxels |= {"SNR": [9, 8, 9, 99 if with_mask else 1, 9, 1.0], "NSPAX": [2] * 6}
    wcs = WCS(fits.Header(cards)).to_header()
    write(tmp_path / "g_table.fits", TABLE=table(spaxels), WCS=(None, wcs))
    if with_mask:
        Table({"MASK": [0, 0, 0, 1, 0, 1]}).write(tmp_path / "g_mask.fits")
    spectra = read(path, "gist")
    assert spectra.bins.tolist() == [0, 0, 1, -1, 1, -1]
    # One row up is 0.2 arcsec towards position angle 60.
    expected = [[0, -0.2 * 0.75**0.5], [0, 0.1]]
    np.testing.assert_allclose([spectra.x[[1, 4]], spectra.y[[1, 4]]], expected, atol=1e-4)


def test_lega_c_has_the_resolution_that_the_survey_advises(path):
    at = 7000 + 0.6 * np.arange(300)
    columns = {"WAVE": [at], "FLUX": [CUBE_FLUX[:, 0, 0]]}
    cards = {"PRODCATG": "SCIENCE.SPECTRUM", "SPEC_RES": 2500, "PROG_ID": "194.A-2005(P)"}
    spectra = read(write(path, None, cards, SPECTRUM=table(columns)), "eso")
    assert spectra.fwhm == pytest.approx(at.mean() / 3500)


def test_atlas3d_does_not_guess_the_grating(tmp_path):
    flux, positions = np.ones((3, 60)), table({"A": [0.0, 0.8, 1.6], "D": [0.0, 0.0, 0.8]})
    path = write(tmp_path / "MS_IC0719_r1_C2D.fits", flux, AXIS, V=flux, TABLE=positions)
    assert read(path, "atlas3d").fwhm is None
    assert read(path, "atlas3d", grating="first").fwhm == 4.2


@pytest.mark.parametrize(
    ("path", "suits"),
    [
        (PureWindowsPath(r"C:\Users\RUNNER~1\AppData\Local\losvd"), True),
        (PureWindowsPath(r"C:\Program Files\losvd"), False),
        (PurePosixPath("/home/a/.cache"), True),
        (PurePosixPath("/home/a:b"), False),
    ],
)
def test_paths_under_which_stan_can_build(path, suits):
    assert suits_make(path) == suits


MICRONS = CUBE | {"CTYPE3": "WAVE", "CRVAL3": 2.2, "CRPIX3": 150.5, "CD3_3": 2.45e-4}


def test_sinfoni(path):
    cards = MICRONS | {
        "CUNIT3": "MICRON",
        "INSTRUME": "SINFONI",
        "HIERARCH ESO INS GRAT1 NAME": "K",
    }
    spectra = read(write(path, CUBE_FLUX, cards), "sinfoni")
    assert (spectra.wavelengths.medium, spectra.error, len(spectra)) == ("vacuum", None, 24)
    assert (spectra.wavelengths.values.mean(), spectra.fwhm) == pytest.approx((22_000, 5.5))


def test_eris(path):
    axes, bad = MICRONS | {"CUNIT3": "um"}, np.zeros(CUBE_FLUX.shape, "i4")
    bad[7] = 1
    parts = {"DATA": (CUBE_FLUX, axes), "ERROR": (0 * CUBE_FLUX + 0.5, axes), "DQI": (bad, axes)}
    spectra = read(write(path, None, {"INSTRUME": "ERIS"}, **parts), "eris")
    assert (spectra.error[0, 0], spectra.fwhm) == (0.5, None)
    assert np.flatnonzero(np.isnan(spectra.flux[0])).tolist() == [7]
    stated = read(write(path, None, {"INSTRUME": "ERIS", "SPEC_RES": 5500}, **parts), "eris")
    assert stated.fwhm == pytest.approx(4)


def test_nifs(path, caplog):
    axes = {f"CTYPE{axis}": "LINEAR" for axis in (1, 2, 3)} | {"CD1_1": 0.05, "CD2_2": 0.05}
    axes |= {"CRVAL3": 22_000.0, "CD3_3": 2.13, "CRPIX3": 1}
    primary = {"INSTRUME": "NIFS", "GRATING": "K_G5605", "PA": 30.0, "CTYPE1": "RA---TAN"}
    write(path, None, primary, SCI=(CUBE_FLUX, axes), VAR=(0 * CUBE_FLUX + 0.25, axes))
    spectra = read(path, "nifs")
    assert spectra.wavelengths.medium == "vacuum"
    assert (spectra.footprint.pixel_size, spectra.fwhm) == pytest.approx((0.05, 4.1))
    assert spectra.error[0, 0] == 0.5 and "PA = 30.0" in caplog.text


def test_oh_lines_in_the_variance_settle_the_medium(path):
    at = Wavelengths(21_500 + 2.5 * np.arange(300), "air")
    sky = sum(
        np.exp(-0.5 * ((at.values - line) / 2.3) ** 2) for line in (21796.2, 21950.0, 22119.5)
    )
    cards = {"CRVAL1": 21_500.0, "CDELT1": 2.5, "CRPIX1": 1}
    spectra = prepared(write(path, CUBE_FLUX[:, 0, 0], cards, VAR=0.25 + 5 * sky))
    assert (spectra.wavelengths.medium, spectra.wavelengths.assumed) == ("air", False)
