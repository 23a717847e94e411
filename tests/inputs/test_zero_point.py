from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies

from input_files import default_library, write
from losvd import SPEED_OF_LIGHT, Wavelengths
from losvd.prepare.libraries import load_library
from losvd.prepare.zero_point import aligned

DEFAULT = default_library()
ELODIE = load_library("elodie")
TRUE_AIR = ELODIE.wavelengths.values


def velocity_offset(library):
    return np.abs(SPEED_OF_LIGHT * np.log(library.wavelengths.to("air") / TRUE_AIR)).max()


@settings(max_examples=8)
@given(strategies.floats(-300, 300), strategies.sampled_from(["air", "vacuum"]))
def test_a_librarys_velocity_offset_is_removed(velocity, medium):
    moved = Wavelengths(TRUE_AIR * np.exp(velocity / SPEED_OF_LIGHT), medium)
    assert velocity_offset(aligned(replace(ELODIE, wavelengths=moved), DEFAULT)) < 2.5


@pytest.mark.parametrize("name", ["xsl", "galaxev", "fsps", "mine"])
@pytest.mark.parametrize("medium", ["air", "vacuum"])
def test_the_medium_of_ppxfs_files_is_measured(tmp_path, name, medium):
    path = tmp_path / f"spectra_{name}_9.0.npz"
    np.savez(path, templates=ELODIE.flux[::9].T, lam=ELODIE.wavelengths.to(medium), fwhm=0.55)
    library = load_library(str(path))
    assert (library.wavelengths.medium, library.wavelengths.assumed) == (medium, False)
    assert velocity_offset(library) < 1.5


def test_a_library_that_cannot_be_matched_to_the_default_is_unchanged():
    noise = np.random.default_rng(0).normal(1, 0.05, ELODIE.flux[:3].shape)
    infrared = Wavelengths(4 * TRUE_AIR, "vacuum")
    for library in (replace(ELODIE, flux=noise), replace(ELODIE, wavelengths=infrared)):
        assert aligned(library, DEFAULT) is library


def test_xsl_populations_as_they_are_downloaded(tmp_path):
    cards = {"CRVAL1": 2.544068, "CDELT1": 1.44865e-4, "CRPIX1": 1, "DC-FLAG": 1, "CUNIT1": "nm"}
    cards |= {"CTYPE1": "LOG10", "LOGAGE": "9.5", "MH": "-1.4"}
    for name in ("XSL_SSP_logT10.0_MH0.2_Kroupa_PC", "XSL_SSP_renamed"):
        write(tmp_path / f"{name}.fits", np.ones(5864), cards)
    library = load_library(str(tmp_path))
    assert [*library.ages, *library.metallicities] == pytest.approx([10, 10**0.5, 0.2, -1.4])
    at = library.wavelengths.values
    assert np.interp(23_000, at, library.fwhm) == pytest.approx(2.89, abs=0.01)
    assert np.isnan(library.flux[:, (at > 18_200) & (at < 19_300)]).all()


def test_real_xsl_populations_are_in_air_and_at_rest(shared):
    library = load_library(str(shared / "data/xsl_ssp"))
    assert (len(library.ages), library.wavelengths.medium) == (16, "air")
    assert abs(library.zero_point) < 2
