"""The gas, the age and the metallicity in figures and in the FITS export."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from known_fits import gas_rich, known_cube, without_gas
from matplotlib.figure import Figure

import losvd
from losvd import plotting

pytestmark = pytest.mark.slow


def test_the_default_maps_have_gas_only_if_there_is_some():
    stars, gas = {"v", "sigma", "flux", "h3", "h4"}, {"gas_v", "gas_sigma", "flux_Ha"}
    assert gas <= set(plotting.chosen_panels(gas_rich())) <= stars | gas
    assert set(plotting.chosen_panels(known_cube())) == stars
    assert {"vrms", "age", "v_err", "chi2"} | gas < set(plotting.chosen_panels(gas_rich(), "all"))
    (axes,) = plotting.plot_maps(known_cube(), ["gas_v"]).axes
    assert [text.get_text() for text in axes.texts] == ["not detected"]


def test_a_broad_component_is_mapped_where_there_is_one():
    fit = gas_rich()
    assert "gas_broad_sigma" not in plotting.chosen_panels(fit, "gas")
    fit.table["gas_broad_v"][0], fit.table["gas_broad_sigma"][0] = -100, 400
    assert "gas_broad_sigma" in plotting.chosen_panels(fit, "gas")
    shown = plotting.draw_map(fit, "gas_broad_sigma", Figure().subplots()).get_array()
    assert shown.compressed().tolist() == [400]


def test_the_gas_is_drawn_on_its_own_bins():
    fit = gas_rich()
    gas, grid = fit.gas_bins, fit.footprint
    assert len(gas.table) > 2 * len(fit)
    mesh = plotting.draw_map(fit, "gas_v", Figure().subplots(), v_sys=10)
    wanted = np.where(gas.bin_map >= 0, gas.table["gas_v"].value[gas.bin_map] - 10, np.nan)
    np.testing.assert_allclose(np.ma.filled(mesh.get_array(), np.nan), wanted)
    corners = mesh.get_coordinates()
    centres = (corners[1:, 1:] + corners[:-1, :-1]) / 2
    np.testing.assert_allclose(centres, np.dstack([grid.x, grid.y]), atol=1e-6)


@pytest.mark.parametrize("name", ["gas_v", "gas_sigma", "flux_Hb"])
def test_maps_are_blank_where_no_line_is_detected(name):
    figure = plotting.plot_maps(without_gas(gas_rich(), [1]), [name], gas_bins=False)
    assert np.flatnonzero(figure.axes[0].collections[0].get_array().mask).tolist() == [1]
    assert figure.legends[0].texts[0].get_text() == "no line detected"


def test_the_lines_are_found_from_their_stored_wavelengths(tmp_path):
    fit = gas_rich()
    reworded = tuple(replace(column, meaning="") for column in fit.schema.columns)
    replace(fit, schema=replace(fit.schema, columns=reworded)).save(tmp_path / "fit.h5")
    loaded = losvd.load(tmp_path / "fit.h5")
    assert loaded.column("flux_Ha").wavelengths == pytest.approx((6562.8,), abs=0.05)
    (group,) = (group for group in plotting.line_groups(loaded) if "Ha" in group.names)
    assert group.low < 6562.8 < 6583.5 < group.high


def test_the_absorption_under_a_line_stays_in_its_panel():
    axes = Figure().subplots()
    plotting.draw_spectrum(gas_rich(), 0, axes, (6540, 6600))
    (stars,) = (line for line in axes.lines if line.get_label() == "stars")
    assert axes.get_ylim()[0] < np.nanmin(stars.get_ydata())


def test_the_bin_figure_shows_each_window_and_the_lines_beyond_them():
    fit = gas_rich()
    figure = plotting.plot_bin(fit, 0)
    spectra = [axes for axes in figure.axes if "data" in axes.get_legend_handles_labels()[1]]
    ranges = [axes.get_xlim() for axes in spectra]
    np.testing.assert_allclose(ranges[:2], [(4800, 5400), (5950, 6200)], atol=1.5)
    (balmer,) = (axes for axes in spectra if "alpha" in axes.get_title())
    curves = {line.get_label(): line.get_xydata() for line in balmer.lines}
    at, peak = curves["data"][np.nanargmax(curves["data"][:, 1])]
    assert at == pytest.approx(6562.8 * (1 + fit.table["gas_v"][0] / 3e5), abs=1.5)
    assert 2 * curves["stars"][:, 1].max() < peak < balmer.get_ylim()[1]
    # H-beta may run off the top of the panel, so that the absorption lines stay legible.
    assert spectra[0].get_ylim()[1] < 1.4
    text = "".join(text.get_text() for text in figure.axes[-1].texts)
    for name in ("age", "metallicity", "gas_v", "gas_sigma"):
        assert fit.column(name).format(fit.table[name][0]) in text


def test_a_bin_without_gas_says_so():
    figure = plotting.plot_bin(without_gas(gas_rich(), [1]), 1)
    assert max(axes.get_xlim()[1] for axes in figure.axes) < 6201
    assert "No gas detected" in figure.axes[-1].texts[0].get_text()


def test_no_curve_is_drawn_across_the_gap_between_windows():
    axes = Figure().subplots()
    plotting.draw_spectrum(gas_rich(), 0, axes)
    assert np.nanmax(np.diff(axes.lines[0].get_xdata())) < 2


def test_fits_holds_the_gas_on_both_sets_of_bins(tmp_path):
    fit = without_gas(gas_rich(), [1])
    gas, binned = fit.gas_bins, fit.bin_map >= 0
    with fits.open(losvd.export(fit, "fits", tmp_path / "out.fits")) as hdus:
        hdus.verify("exception")
        for name in ("gas_v", "gas_broad_sigma", "age", "metallicity_err", "vrms", "spaxels"):
            wanted = fit.table[name].value[fit.bin_map]
            np.testing.assert_array_equal(hdus[name].data[binned], wanted[binned])
        assert np.isnan(hdus["GAS_V"].data[fit.bin_map == 1]).all()
        for name in ("flux", "flux_Ha"):
            assert np.nansum(hdus[name].data) == pytest.approx(fit.table[name].sum())
        assert np.nansum(hdus["FINE_FLUX_HA"].data) == pytest.approx(gas.table["flux_Ha"].sum())
        np.testing.assert_array_equal(hdus["FINE_BIN"].data, gas.bin_map)
        fine = Table.read(hdus["FINE_TABLE"])["gas_v"].value[gas.bin_map]
        np.testing.assert_array_equal(
            hdus["FINE_GAS_V"].data[gas.bin_map >= 0], fine[gas.bin_map >= 0]
        )
        assert hdus["FINE_GAS_V"].header["CTYPE1"] == "RA---TAN"
        brightest = hdus["WAVELENGTH"].data[np.nanargmax(hdus["GAS_MODEL"].data[0])]
        assert brightest == pytest.approx(6562.8 * 1.01, abs=5)
    plain = losvd.export(replace(fit, gas_bins=None), "fits", tmp_path / "plain.fits")
    assert not [row for row in fits.info(plain, output=False) if row[1].startswith("FINE")]
