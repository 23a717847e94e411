import logging
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from input_files import binned, field, write
from losvd import LosvdError, Registry, Spaxels, Spectra, Wavelengths
from losvd.prepare import levels
from losvd.prepare.binning import bin_spectra
from losvd.registry import BINNING
from losvd_plugins.binning import power

ADAPTIVE = pytest.mark.parametrize("name", ["voronoi", "powerbin"])
GALAXY = 60 * np.exp(-np.hypot(*(np.indices((25, 25)) - 12)) / 5)
WAVELENGTHS = Wavelengths(4800 + np.arange(2000), "air")


def inflation(count):
    return 1 + 1.62 * np.log10(count)


@ADAPTIVE
@pytest.mark.parametrize("covariance", [None, inflation])
def test_bins_reach_the_target_quietly(name, covariance, capsys, recwarn):
    data = binned(field(GALAXY, noise_inflation=covariance), name, snr=25)
    sizes = np.bincount(data.spectrum_bin[data.spectrum_bin >= 0])
    expected = np.sqrt(sizes) * (inflation(sizes) if covariance else 1)
    np.testing.assert_allclose(data.error[:, 0], expected)
    assert np.median(data.flux / data.error) == pytest.approx(25, rel=0.15)
    assert capsys.readouterr() == ("", "")
    assert not recwarn.list


@ADAPTIVE
def test_fields_that_need_no_tessellation(name, caplog):
    assert len(binned(field(np.full((1, 1), 60.0)), name)) == 1
    assert len(binned(field(np.full((3, 3), 60.0)), name)) == 9
    assert len(binned(field(np.full((3, 3), 16.0)), name)) == 1
    assert "enough for one bin" in caplog.text
    with pytest.raises(LosvdError, match=r"only S/N 15\.0.*lower --snr"):
        binned(field(np.full((3, 3), 5.0)), name)


def test_a_failed_tessellation_is_an_error_and_not_one_big_bin():
    islands = np.full((21, 21), np.nan)
    islands[::2, ::2] = 20
    with pytest.raises(LosvdError, match="could not divide 121 spaxels"):
        binned(field(islands), "voronoi")


@pytest.mark.parametrize(
    ("side", "on_grid", "name"),
    [(141, True, "voronoi"), (142, True, "powerbin"), (9, False, "powerbin")],
)
def test_the_default_binning(side, on_grid, name):
    spectra, ones = field(np.ones((side, side))), np.ones(side**2)
    footprint = spectra.footprint if on_grid else None
    spaxels = Spaxels(np.arange(side**2), spectra.x, spectra.y, ones, ones, footprint)
    assert Registry().choose(BINNING, lambda binning: binning.is_default_for(spaxels)).name == name


@pytest.mark.parametrize(("peak", "scatter"), [(9, 0.04), (25, 0.07)])
def test_a_large_field_gets_round_bins_of_even_snr_without_a_full_accretion(
    peak, scatter, monkeypatch
):
    accreted, accrete = [], power.PowerBin
    monkeypatch.setattr(
        power, "PowerBin", lambda xy, *a, **k: accreted.append(len(xy)) or accrete(xy, *a, **k)
    )
    y, x = np.indices((150, 150)) - 70
    image = 1 + peak * np.exp(-np.hypot(x + y / 3, 1.5 * y) / 20)
    spectra = field(image, noise_inflation=lambda count: 1 + 0.2 * np.log10(count))
    data = binned(spectra, snr=40)
    assert sum(accreted) < 2000
    snr = data.flux[:, 0] / data.error[:, 0] / 40
    assert np.median(snr) == pytest.approx(1, abs=0.02)
    assert snr.std() < scatter
    labels = data.spectrum_bin.reshape(image.shape)
    for members in (labels == number for number in range(len(data))):
        assert ndimage.label(members, np.ones((3, 3)))[1] == 1
        assert x[members].var() + y[members].var() < 1.6 * members.sum() / (2 * np.pi)


def test_dithered_fibres_are_binned():
    rng, fibres = np.random.default_rng(0), field(np.tile(GALAXY[::2, ::2], (3, 1)) / 2)
    y, x = np.tile(np.indices((13, 13)).reshape(2, -1), 3) + rng.normal(0, 0.05, (2, 507))
    data = binned(replace(fibres, x=x, y=y, footprint=None), snr=30)
    assert np.median(data.flux / data.error) == pytest.approx(30, rel=0.2)


def test_spaxels_without_data_or_under_the_floor_are_dropped_and_counted(caplog):
    spectra = field(np.pad(np.full((3, 3), 10.0), 1, constant_values=np.nan))
    spectra.error[6], spectra.error[7], spectra.flux[8] = 0, -1, 0.5
    with caplog.at_level(logging.INFO):
        data = binned(spectra, "none")
    assert np.flatnonzero(data.spectrum_bin >= 0).tolist() == [11, 12, 13, 16, 17, 18]
    assert "18 without data, 1 under the S/N floor" in caplog.text
    with pytest.raises(LosvdError, match="lower --min-snr"):
        binned(spectra, floor=11)


@given(
    image=arrays(float, (3, 4), elements=st.floats(1, 100)),
    bad=arrays(bool, (12, 10), elements=st.booleans()),
)
def test_bad_pixels_do_not_bias_a_bin(image, bad):
    shape = 1 + 0.5 * np.sin(np.arange(400))
    spectra = field(image, shape)
    spectra.flux[:, :10][bad], spectra.error[:, :10][bad] = 1e9, np.nan
    data = binned(spectra, "apertures", radii=9)
    good = np.isfinite(data.flux[0])
    np.testing.assert_allclose(data.flux[0, good], image.sum() * shape[good], rtol=0.03)
    assert good[:10][image.ravel() @ ~bad > 0.3 * image.sum()].all()


def test_reading_in_smaller_blocks_gives_the_same_bins(monkeypatch):
    rng = np.random.default_rng(0)
    spectra = field(GALAXY, rng.uniform(1, 2, 40), fwhm=rng.uniform(2, 3, (625, 40)))
    whole = binned(spectra, "apertures", pixels=slice(3, 38), radii="3,9")
    monkeypatch.setattr(levels, "_BLOCK_VALUES", 2000)
    pieces = binned(spectra, "apertures", pixels=slice(3, 38), radii="3,9")
    for name in ("flux", "error", "fwhm"):
        np.testing.assert_allclose(getattr(pieces, name), getattr(whole, name))


def test_position_and_resolution_are_weighted_by_light():
    fwhm = np.repeat([[2.0], [4.0]], 40, axis=1)
    fwhm[:, 5] = 0
    data = binned(field(np.array([[30.0, 10.0]]), fwhm=fwhm), "apertures", radii=5)
    assert data.x[0] == pytest.approx(-0.25)
    np.testing.assert_allclose(data.fwhm, np.sqrt(0.75 * 4 + 0.25 * 16))


def test_the_resolution_is_not_extrapolated():
    fwhm = np.where(np.arange(40) < 30, 2.5, np.nan)
    with pytest.raises(LosvdError, match="resolution is unknown at 4830 A"):
        binned(field(GALAXY, fwhm=fwhm), "none")
    assert (binned(field(GALAXY, fwhm=fwhm), "none", pixels=slice(30)).fwhm == 2.5).all()


def test_rows_each_make_a_bin_even_if_empty_or_faint():
    flux = np.random.default_rng(0).normal(0.01, 0.2, (8, 2000))
    flux[3] = np.nan
    data = binned(Spectra(WAVELENGTHS, flux))
    np.testing.assert_array_equal(data.flux, flux)
    np.testing.assert_allclose(np.delete(data.error, 3, axis=0), 0.2, rtol=0.1)
    assert len(binned(Spectra(WAVELENGTHS, flux), "none")) == 8
    with pytest.raises(LosvdError, match="no positions"):
        binned(Spectra(WAVELENGTHS, flux), "voronoi")
    with pytest.raises(LosvdError, match="no spectrum has usable"):
        binned(Spectra(WAVELENGTHS, flux[3:4]))


def test_estimated_noise_includes_covariance():
    spectra = field(np.full((2, 2), 10.0), np.ones(2000), error=None)
    spectra.flux[:] += np.random.default_rng(0).normal(size=2000)
    np.testing.assert_allclose(binned(spectra, "apertures", radii=5).error, 4, rtol=0.1)


def test_rings_follow_the_position_angle_and_ignore_the_floor():
    spectra = field(GALAXY / 100)
    data = binned(spectra, "apertures", radii="2, 9", pa="45", axis_ratio="0.3")
    bins = data.spectrum_bin.reshape(25, 25)
    north_east, north_west = bins[17, 7], bins[17, 17]
    assert (bins[12, 12], north_east, north_west) == (0, 1, -1)


def test_circles_from_a_file(tmp_path):
    path = tmp_path / "circles.txt"
    path.write_text("x y radius\n5 0 1\n-5 0 1\n")
    assert binned(field(GALAXY), "apertures", file=str(path)).x.round().tolist() == [5, -5]
    for rows, cause in (
        ("0 0 2\n1 0 2", "0 and 1 overlap"),
        ("0 0 2\n99 0 2", "1 holds no"),
        ("x,y,radius\n0,0,2\n5,,2", "row 2 has no y"),
        ("x,y,radius [pix]\n0,0,2", "radius in pix"),
    ):
        path.write_text(rows)
        with pytest.raises(LosvdError, match=cause):
            binned(field(GALAXY), "apertures", file=str(path))


@pytest.mark.parametrize("numbers", [(0, 1, 2, -1), (1, 2, 3, -1), (4, 17, 90, np.nan)])
def test_maps_numbered_in_any_way_are_equivalent(tmp_path, numbers):
    path = write(tmp_path / "map.fits", np.tile(np.array(numbers, float), (2, 1)))
    data = binned(field(np.full((2, 4), 0.5)), "map", file=str(path))
    assert data.spectrum_bin.tolist() == [0, 1, 2, -1] * 2


def test_a_map_with_a_background_of_zeros_is_asked_about(tmp_path):
    np.save(path := str(tmp_path / "map.npy"), np.pad([[1, 2]], 1))
    spectra = field(np.ones((3, 4)))
    with pytest.raises(LosvdError, match=r"map\.zero=unused"):
        binned(spectra, "map", file=path)
    assert len(binned(spectra, "map", file=path, zero="unused")) == 2
    assert len(binned(spectra, "map", file=path, zero="bin")) == 3
    with pytest.raises(LosvdError, match=r"shape \(3, 4\) but .* \(4, 3\)"):
        binned(field(np.ones((4, 3))), "map", file=path)
    with pytest.raises(LosvdError, match="is text; save"):
        binned(spectra, "map", file="bins.txt")


def test_a_binning_that_returns_nonsense_is_named(tmp_path):
    (plugin := tmp_path / "plugin.py").write_text(
        "import losvd\n"
        "LOSVD_API = 1\n"
        "class Halves(losvd.Binning):\n"
        "    name = 'halves'\n"
        "    def assign(self, spaxels, target_snr): return spaxels.x / 2\n"
        "@losvd.hookimpl\n"
        "def losvd_binnings(): return [Halves]\n"
    )
    spectra, registry = field(GALAXY, fwhm=2.5, redshift=0.0), Registry([plugin])
    with pytest.raises(LosvdError, match="binning halves returned float64"):
        bin_spectra(spectra, slice(None), registry, binning="halves", target_snr=9, min_snr=1)
