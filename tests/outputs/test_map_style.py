"""What makes the maps fit for a paper: isophotes, the scale bar, colour limits and panels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from known_fits import V_SYS, known_cube, one_spectrum
from matplotlib.figure import Figure

import losvd
from losvd import plotting


def limits(fit, name):
    return plotting.draw_map(fit, name, Figure().subplots()).get_clim()


@pytest.mark.parametrize(("rotation", "mirrored"), [(0, False), (70, True)])
def test_isophotes_are_a_magnitude_apart_around_the_centre(rotation, mirrored):
    fit = known_cube((50, 50), 5, centre=(1, -0.5), rotation=rotation, mirrored=mirrored)
    radii = [np.hypot(*(line - [1, -0.5]).T) for line in plotting.isophotes(fit)]
    assert max(np.ptp(radius) for radius in radii) < 0.3
    steps = np.diff(np.unique([radius.mean().round(1) for radius in radii]))
    # The light falls as exp(-r / 2).
    np.testing.assert_allclose(steps[steps > 0.3], 2 * 0.4 * np.log(10), atol=0.2)


def test_noise_alone_has_no_isophotes():
    fit = known_cube((40, 40), 4)
    fit.data.spectrum_signal[:] = np.random.default_rng(0).normal(0, 1, 1600)
    assert plotting.isophotes(fit) == []


@pytest.mark.parametrize(
    ("distance", "label", "arcsec"),
    [(None, "2 arcsec", 2), (20, "200 pc", 2.063), (200, "2 kpc", 2.063)],
)
def test_the_scale_bar_is_as_long_as_it_says(distance, label, arcsec):
    (bar,) = plotting.plot_maps(known_cube(), ["v"], distance=distance).axes[0].artists
    assert bar.txt_label.get_text() == label
    assert bar.size_bar.get_children()[0].get_width() == pytest.approx(arcsec, abs=1e-3)


def test_velocities_are_relative_to_the_systemic_one_which_is_stated():
    fit = known_cube()
    figure = plotting.plot_maps(fit, ["v"])
    assert (
        "sys" in figure.axes[0].get_title() and f"{V_SYS}" in figure.legends[0].texts[0].get_text()
    )
    patches = plotting.draw_map(fit, "v", Figure().subplots(), v_sys=0)
    np.testing.assert_array_equal(patches.get_array(), fit.table["v"])


def test_flagged_and_noisy_bins_set_no_limits():
    fit = known_cube()
    fit.table["sigma"][:], fit.table["sigma_err"][:] = np.linspace(60, 140, len(fit)), 2
    fit.table["sigma"][10:25] = 900
    fit.table["flags"][10:15], fit.table["flags"][15:20] = "not_converged", "poor_fit"
    fit.table["sigma_err"][20:25] = 200
    assert limits(fit, "sigma") == pytest.approx((60, 140))


@pytest.mark.parametrize(("name", "level", "noise"), [("sigma", 100, 6), ("h3", 0, 0.04)])
def test_noise_spans_a_small_part_of_the_colours(name, level, noise):
    fit = known_cube((24, 24))
    fit.table[name][:] = np.random.default_rng(0).normal(level, noise, len(fit))
    fit.table[f"{name}_err"][:] = noise
    assert np.ptp(limits(fit, name)) == pytest.approx(8 * noise)


def test_a_well_measured_central_peak_is_not_clipped():
    fit = known_cube((40, 40), 1)
    fit.table["sigma"][:] = 80 + 120 * np.exp(-np.hypot(fit.data.x, fit.data.y))
    fit.table["sigma_err"][:] = 3
    assert limits(fit, "sigma")[1] > fit.table["sigma"].max() - 7


def test_flux_is_mapped_per_spaxel():
    fit = known_cube(block=4)
    patches = plotting.draw_map(fit, "flux", Figure().subplots())
    assert patches.get_array()[5] == pytest.approx(
        fit.data.spectrum_signal[fit.data.spectrum_bin == 5].mean()
    )


def test_derived_quantities_are_mapped_for_a_file_of_format_1():
    old = losvd.load(Path(__file__).parents[1] / "data/format1_cube.h5")
    titles = [axes.get_title() for axes in plotting.plot_maps(old, ["stars"]).axes]
    assert len(titles) == 2 and titles[0] == "Flux per spaxel"
    vrms = plotting.draw_map(old, "vrms", Figure().subplots()).get_array().filled(np.nan)
    np.testing.assert_allclose(vrms, np.hypot(old.table["mean"], old.table["std"]), atol=5)
    with pytest.raises(losvd.LosvdError, match="masked the gas"):
        plotting.plot_maps(old, ["gas"])


def test_a_choice_of_maps():
    figure = plotting.plot_maps(
        known_cube(), ["kinematics", "vrms"], columns=2, limits={"h3": (-1, 2)}, title=False
    )
    assert [axes.get_subplotspec().get_geometry()[:2] for axes in figure.axes] == [(3, 2)] * 5
    assert figure.axes[2].collections[0].get_clim() == (-1, 2) and not figure.get_suptitle()


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(12, 16), (6, 40), (40, 6)])
@pytest.mark.parametrize("names", [["v"], ["flags", "v", "flux"]])
def test_nothing_falls_off_the_page(shape, names):
    fit = known_cube(shape)
    fit.table["flags"][:2] = "foreground_star"
    figure = plotting.plot_maps(replace(fit, provenance=fit.provenance | {"name": "NGC 1"}), names)
    figure.draw_without_rendering()
    used, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(used.x0, used.y0, width - used.x1, height - used.y1) > -0.01


@pytest.mark.parametrize(
    ("panels", "labels"),
    [
        (["losvd"], ["Fraction"]),
        (["spectrum"], ["Flux"]),
        (["residuals", "losvd"], ["Residual", "Fraction"]),
    ],
)
def test_a_choice_of_a_bins_panels(panels, labels):
    figure = plotting.plot_bin(one_spectrum(), panels=panels)
    assert [axes.get_ylabel().split()[0] for axes in figure.axes] == labels


@pytest.mark.parametrize("flags", [("ok", "poor_fit"), ("poor_fit", "poor_fit"), ("ok", "ok")])
def test_limits_follow_the_signal_where_most_bins_are_noise(flags):
    fit, rng = known_cube((24, 24)), np.random.default_rng(0)
    table, bright = fit.table, np.hypot(fit.data.x, fit.data.y) < 2
    assert bright.mean() < 0.1
    table["snr"][:], table["v_err"][:] = np.where(bright, 20, 1), np.where(bright, 5, 400)
    table["v"][:] = V_SYS + 30 * np.sign(fit.data.x) + rng.normal(0, table["v_err"])
    table["flags"][:] = np.where(bright, *flags)
    assert 25 < limits(fit, "v")[1] < 70
    axes = Figure().subplots()
    plotting.draw_series(fit, "v", axes)
    assert 60 < np.ptp(axes.get_ylim()) < 400


def test_a_less_precise_value_that_differs_significantly_stays_in_view():
    fit, axes = known_cube((4, 6)), Figure().subplots()
    fit.table["sigma_err"][:] = 2
    fit.table["sigma"][0], fit.table["sigma_err"][0] = 250, 15
    plotting.draw_series(fit, "sigma", axes)
    assert axes.get_ylim()[1] > 265 and limits(fit, "sigma")[1] >= 250
