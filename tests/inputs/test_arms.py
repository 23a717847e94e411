"""Several arms of one observation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import losvd
from input_files import CUBE, binned, field, galaxy, read, write
from losvd import LosvdError, Spectra, Wavelengths
from losvd.prepare.arms import join_arms


def arm(low, high, step=1.0, medium="air", rows=3, **rest):
    """Spectra whose flux is their air wavelength times their row's number."""
    at = Wavelengths(np.arange(low, high, step), medium)
    flux = np.outer(np.arange(1, rows + 1), at.to("air"))
    return Spectra(at, flux, **{"error": flux / 10, "fwhm": 2.0} | rest)


@given(st.permutations(range(3)), st.slices(700), st.sampled_from([1, [0, 2], slice(1, 3)]))
def test_joined_arms_index_like_one_array(order, pixels, rows):
    arms = [
        arm(4000, 4300),
        arm(4260, 4600, 2.0, "vacuum"),
        arm(5000, 5300, fwhm=np.ones((3, 300))),
    ]
    joined = join_arms([arms[number] for number in order])
    at = joined.wavelengths
    assert at.medium == arms[order[0]].wavelengths.medium
    assert at.joins == pytest.approx((4279.5, 4799), abs=1.5)
    expected = np.outer([1, 2, 3], at.to("air"))
    assert np.allclose(joined.flux[rows, pixels], expected[rows, pixels], rtol=1e-8)
    assert np.allclose(joined.error[...], expected / 10, rtol=1e-8)
    assert (joined.fwhm[...] == np.where(at.values < 4800, 2, 1)).all()


def test_arms_share_the_first_ones_flux_unit():
    blue = arm(4000, 4300, flux_unit="10**(-16) erg /s /cm**2 /angstrom /pixel")
    red = arm(5000, 5300, flux_unit="mJy")
    per_angstrom = 1e-26 * 2.99792458e18 / red.wavelengths.values**2 / 1e-16
    assert np.allclose(join_arms([blue, red]).error[:, 300:], red.error * per_angstrom)


def test_each_arm_keeps_its_covariance_and_noise_through_binning():
    def cube(start, **rest):
        return field(np.full((2, 2), 9.0), None, Wavelengths(start + np.arange(40), "air"), **rest)

    blue, red = cube(4000, noise_inflation=lambda n: 1 + 0 * n), cube(5000, noise_inflation=np.sqrt)
    data = binned(join_arms([join_arms([red, blue]), cube(6000)]), snr=17.9)
    assert data.wavelengths.joins == (4519.5, 5519.5)
    assert np.allclose(data.error[0], np.repeat([2, 4, 2], 40))

    noise = np.random.default_rng(0).normal(size=(3, 900))
    blue, red = (
        replace(arm(start, start + 900), flux=100 + size * noise, error=None)
        for start, size in ((4000, 1), (5000, 5))
    )
    for first in (blue, replace(blue, error=np.ones((3, 900)))):
        error = binned(join_arms([first, red])).error
        assert error[0, [0, -1]] == pytest.approx([1, 5], rel=0.15)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (arm(5000, 5300, rows=2), "hold 3 and 2 spectra"),
        (arm(5000, 5300, bins=np.arange(3)), "only one is binned"),
        (arm(5000, 5300, x=np.arange(3), y=np.arange(3)), "only one has positions"),
        (arm(4000, 4300), "one lies within the other"),
        (arm(4100, 4200, 0.2), "one lies within the other"),
        (arm(5000, 5300, redshift=0.02), "different redshifts"),
        (arm(5000, 5300, error=np.zeros((3, 300))), "arm 2 has no usable"),
    ],
)
def test_what_is_not_another_arm_is_refused(other, cause):
    with pytest.raises(LosvdError, match=cause):
        join_arms([arm(4000, 4300, redshift=0.01), other])


@pytest.mark.parametrize("change", [{"CRVAL2": 60.001}, {"CD1_1": 1 / 3600}])
def test_cubes_at_different_sky_positions_are_refused(tmp_path, change):
    flux = np.random.default_rng(0).normal(9, 1, (80, 4, 4))
    blue, red = (
        read(write(tmp_path / f"{start}.fits", flux, CUBE | {"CRVAL3": start} | cards), "cube")
        for start, cards in ((4800, {}), (6000, change))
    )
    with pytest.raises(LosvdError, match="arcsec apart"):
        join_arms([blue, red])


@pytest.mark.slow
def test_two_files_are_fitted_together(cli, tmp_path):
    rng = np.random.default_rng(1)
    for name, medium, start in (("blue", "air", 4800), ("red", "vacuum", 5150)):
        at = Wavelengths(start + np.arange(450.0), medium)
        flux = rng.normal(galaxy(at, 0.01), 0.01)
        header = f"medium = {medium}\nfwhm = 2.535\nwavelength flux error"
        np.savetxt(f"{name}.txt", np.c_[at.values, flux, 0 * flux + 0.01], header=header)
    cli("run", "blue.txt", "--with", "red.txt", "--redshift", 0.01, "--jobs", 1)
    result = losvd.load("blue.h5")
    assert result.provenance["arms"] == ["red.txt"]
    assert result.data.wavelengths.joins == pytest.approx([5199], abs=1)
    assert [result.table[name][0] for name in ("v", "sigma")] == pytest.approx([0, 120], abs=8)
    assert "run them apart" in cli("run", "blue.txt", "red.txt", "--with", "red.txt", fails=True)
