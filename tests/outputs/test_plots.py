import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from known_fits import (
    MARKUP,
    V_SYS,
    VELOCITY,
    blank,
    described,
    disk,
    gas_rich,
    known_cube,
    known_rows,
    one_spectrum,
    rotation_curve,
    without_stars,
)
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import losvd
from losvd import LosvdError, plotting
from losvd.plotting import bin_patches
from losvd.plotting.style import NO_RESULT
from losvd.results.onsky.symmetry import direction


def colour_at(axes, x, y):
    canvas = FigureCanvasAgg(axes.figure)
    canvas.draw()
    column, row = axes.transData.transform((x, y)).astype(int)
    return np.asarray(canvas.buffer_rgba())[-row, column, :3] / 255


@pytest.mark.parametrize(("rotation", "mirrored"), [(0, False), (0, True), (70, False)])
def test_maps_are_north_up_and_east_left(rotation, mirrored):
    fit, axes = known_cube(pa=45, rotation=rotation, mirrored=mirrored), Figure().subplots()
    patches = plotting.draw_map(fit, "v", axes, isophotes=False)
    assert not axes.xaxis_inverted() and not axes.yaxis_inverted()
    north_east, south_west = colour_at(axes, -1.4, 1.4), colour_at(axes, 1.4, -1.4)
    assert north_east[0] > north_east[2] + 0.2
    assert south_west[2] > south_west[0] + 0.2
    assert np.mean(patches.get_clim()) == 0
    np.testing.assert_allclose(patches.get_array(), fit.table["v"] - V_SYS, atol=1)


def test_flagged_bins_are_hatched_and_unfitted_ones_grey():
    fit = blank(known_cube(), [9])
    fit.table["flags"][20] = "poor_fit"
    axes = Figure().subplots()
    plotting.draw_map(fit, "sigma", axes, isophotes=False)
    assert to_hex(colour_at(axes, fit.data.x[9], fit.data.y[9])) == NO_RESULT
    (hatched,) = (
        path for layer in axes.collections if layer.get_hatch() for path in layer.get_paths()
    )
    assert hatched.contains_point((fit.data.x[20], fit.data.y[20]))
    plotting.draw_flags(fit, axes)
    assert [key.get_text() for key in axes.get_legend().texts] == ["not_fitted", "poor_fit", "ok"]


def test_merging_many_bins_by_colour_draws_the_same_map(monkeypatch):
    fit, pictures = blank(known_cube(), [9]), []
    for merged_from in (1, len(fit) + 1):
        monkeypatch.setattr(bin_patches, "_MERGED_FROM", merged_from)
        axes = Figure(figsize=(3, 2)).subplots()
        plotting.draw_map(fit, "v", axes, isophotes=False, colorbar=False).set_cmap("viridis")
        canvas = FigureCanvasAgg(axes.figure)
        canvas.draw()
        columns, rows = axes.transData.transform(np.c_[fit.data.x, fit.data.y]).astype(int).T
        pictures.append(np.asarray(canvas.buffer_rgba())[-rows, columns])
    np.testing.assert_array_equal(*pictures)
    assert len(np.unique(pictures[0], axis=0)) > 30


def test_a_flag_on_every_bin_is_stated():
    fit = known_cube()
    fit.table["flags"][:] = "unresolved"
    (legend,) = plotting.plot_maps(fit, ["sigma"]).legends
    assert [key.get_text() for key in legend.texts] == ["all bins: unresolved"]


def test_fibres_without_a_grid_are_mapped():
    fit = known_cube()
    fit = replace(fit, data=replace(fit.data, footprint=None))
    paths = plotting.draw_map(fit, "v", Figure().subplots()).get_paths()
    assert [path.contains_point((fit.data.x[5], fit.data.y[5])) for path in paths] == [
        number == 5 for number in range(len(fit))
    ]


def test_losvd_panel_shows_the_mean_and_both_bands():
    fit, axes = known_rows([100]), Figure().subplots()
    plotting.draw_losvd(fit, 0, axes)
    velocity, density = axes.lines[0].get_data()
    assert np.trapezoid(density, velocity) == pytest.approx(100)
    assert velocity @ density / density.sum() == pytest.approx(100)
    tops = {band.get_label(): band.get_paths()[0].vertices[:, 1].max() for band in axes.collections}
    assert tops == pytest.approx({"68%": 1.1 * density.max(), "98%": 1.23 * density.max()})


def test_a_taller_losvd_on_the_same_axes_is_not_cut_off():
    axes = Figure().subplots()
    for sigma in (150, 40):
        plotting.draw_losvd(known_rows([0], sigma), 0, axes)
    assert axes.get_ylim()[1] > axes.lines[1].get_ydata().max()


def test_spectrum_panel_marks_the_mask_and_the_cosmic_ray():
    fit, axes = one_spectrum(), Figure().subplots()
    plotting.draw_spectrum(fit, 0, axes)
    marks = {to_hex(span.get_facecolor()): span.get_label() for span in axes.patches[::-1]}

    def marked(wavelength):
        spans = [span for span in axes.patches if span.get_bbox().containsx(wavelength)]
        return [marks[to_hex(span.get_facecolor())] for span in spans]

    assert marked(5577.3 / 1.01) == ["masked"]
    assert marked(fit.data.wavelengths.values[np.nanargmax(fit.data.flux)] / 1.01) == ["outliers"]
    assert axes.get_ylim()[1] < 1.5


def test_slit_follows_the_rotation_curve():
    mesh = plotting.draw_slit(known_cube((20, 24), 1, pa=120), Figure().subplots())
    edges = mesh.get_coordinates()[0, :, 0]
    x, y = np.outer(direction(120), (edges[1:] + edges[:-1]) / 2)
    density = mesh.get_array().filled()
    mean = VELOCITY @ density / density.sum(axis=0)
    np.testing.assert_allclose(mean, disk(x, y, 120), atol=25)
    assert np.ptp(mean) > 250


def test_slit_leaves_a_bin_without_stars_grey():
    fit = known_cube((20, 24), 1, pa=90)
    fit.table["flags"][np.abs(fit.data.x) < 1] = "no_stars"
    mesh = plotting.draw_slit(fit, Figure().subplots(), 90, (0, 0))
    grey = np.ma.getmaskarray(mesh.get_array()).all(axis=0)
    assert grey[len(grey) // 2] and not grey[[0, -1]].any()


def test_series_tells_flagged_and_unfitted_bins_apart():
    fit, axes = blank(known_rows([10, 20, 30]), [1]), Figure().subplots()
    fit.table["flags"][2] = "grid_edge"
    plotting.draw_series(fit, "v", axes)
    points = {bars.get_label(): bars[0].get_xydata().tolist() for bars in axes.containers}
    assert points == {"no flag": [[0, 10]], "flagged": [[2, 30]]}
    assert "no result" in axes.get_legend_handles_labels()[1]


@pytest.mark.slow
def test_chains_show_every_draw_and_the_diagnostics():
    fit = one_spectrum()
    trace = plotting.plot_chains(fit).axes[0]
    np.testing.assert_array_equal([line.get_ydata() for line in trace.lines], fit.draws[0]["v"])
    assert "tail ESS" in trace.get_title("left")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_name_with_markup_stays_text():
    figure = plotting.plot_bin(described(one_spectrum(), name=MARKUP))
    figure.savefig(io.BytesIO(), dpi=30)
    assert figure.get_suptitle().startswith(MARKUP)


@pytest.mark.slow
def test_figures_leave_pyplot_alone(tmp_path):
    known_cube().save(tmp_path / "fit.h5")
    script = (
        "import sys, losvd; losvd.plot_maps(losvd.load('fit.h5'), ['v']).savefig('v.png');"
        "print('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"False"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "arguments", "written"),
    [
        (one_spectrum, [], "fit-bin0.png"),
        (one_spectrum, ["--chains"], "fit-chains0.png"),
        (lambda: known_rows([0, 50]), [], "fit-series.png"),
        (known_cube, [], "fit-maps.png"),
        (known_cube, ["--binning"], "fit-binning.png"),
        (known_cube, ["--slit"], "fit-slit.png"),
        (known_cube, ["--maps", "v,bin", "-o", "v.pdf"], "v.pdf"),
        (known_cube, ["--maps", "v", "--limits", "v", -9, 9, "--distance", 20], "fit-maps.png"),
        (known_cube, ["--maps", "stars", "--columns", 2, "--no-title"], "fit-maps.png"),
        (known_cube, ["--bin", 1, "--panels", "losvd"], "fit-bin1.png"),
        (rotation_curve, [], "fit.png"),
    ],
)
def test_plot_command(cli, make, arguments, written):
    make().save("fit.h5")
    cli("plot", "fit.h5", "--dpi", 30, *arguments)
    assert Path(written).suffix[1:].upper().encode() == Path(written).read_bytes()[1:4]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--bin", 99], "choose one from 0 to 47"),
        (["--bin", -1], "choose one from 0 to 47"),
        (["--bin", 3], "no result (no light)"),
        (["--maps", "sigam"], "did you mean 'sigma'"),
        (["--chains"], "--bin N"),
        (["--chains", "--bin", 0], "--save-draws"),
        (["--slit", "--binning"], "one at a time"),
        (["--pa", 0, "--centre", 99, 0], "crosses no fitted bin"),
        (["--pa", "nan"], "finite angle"),
        (["--maps", "v", "-o", "fit.h5"], "no figure format"),
        (["--maps", "v", "--limits", "v", 5, 1], "finite and ascending"),
        (["--maps", "flux", "--limits", "flux", 0, 1], "above 0 for a flux"),
        (["--maps", "v", "--limits", "sigma", 0, 1], "not among the maps"),
        (["--maps", "v", "--distance", -3], "in Mpc, above 0"),
        (["--maps", "v", "--v-sys", "nan"], "finite number"),
        (["--bin", 0, "--panels", "losdv"], "did you mean 'losvd'"),
        (["--bin", 0, "--panels", "gas"], "no detected emission line"),
        (["--bin", 0, "--columns", 2], "--columns does not apply"),
        (["--slit", "--no-isophotes"], "--isophotes does not apply"),
    ],
)
def test_plot_command_refuses(cli, arguments, complaint):
    blank(known_cube(), [3], "failed", "no light").save("fit.h5")
    assert complaint in cli("plot", "fit.h5", *arguments, fails=True)


def test_spectra_without_positions_have_no_maps():
    with pytest.raises(LosvdError, match="no positions"):
        plotting.plot_maps(known_rows([0, 50]))


def test_functions_take_the_commands_options_as_keywords():
    fit = known_cube()
    for figure in (losvd.plot_maps(fit, maps="v,h3"), fit.draw(maps=["v", "h3"])):
        assert [axes.get_title()[:4] for axes in figure.axes] == ["$V$ ", "$h_3"]
    for figure in (losvd.plot_bin(fit, bin=7, panels="losvd"), fit.draw(bin=7, panels="losvd")):
        assert "bin 7" in figure.get_suptitle()
    assert len(plotting.plot_series(known_rows([0, 50]), maps="kinematics,age").axes) == 5


def test_the_default_figure_and_table_omit_moments_that_the_prior_sets():
    fit = known_cube()
    fit.table["h3_contraction"][1:] = fit.table["h4_contraction"][:] = 0.1
    assert plotting.chosen_panels(fit) == ["v", "sigma", "flux"]
    assert fit.text().split("\n")[0].split() == ["bin", "snr", "v", "sigma", "chi2", "flags"]
    assert "h3" not in fit._repr_html_()
    fit.table["h3_contraction"][:] = fit.table["h4_contraction"][1:] = 0.9
    fit.table["flags"][3] = "poor_fit"
    assert plotting.chosen_panels(fit) == ["v", "sigma", "flux", "h3", "h4", "flags"]
    names, units, _, first = fit.text().split("\n")[:4]
    assert "h4" in names and "km / s" in units
    assert f"({fit.table['h4'][0]:.3f} +- " in first and first.count("(") == 1


def test_show_prints_other_columns_on_request(cli):
    fit = blank(known_rows([0, 50]), [1], "failed")
    fit.save("fit.h5")
    names, units, _, first, second = cli("show", "fit.h5", "--columns", "age,std").splitlines()
    assert names.split() == ["bin", "age", "std"] and "Gyr" in units
    assert f"{fit.table['age'][0]:.2f} +- " in first and second.split() == ["1", "-", "-"]
    assert "noise_scale" in cli("show", "fit.h5", "--columns", "all")
    assert "did you mean 'age'" in cli("show", "fit.h5", "--columns", "agee", fails=True)


@pytest.mark.slow
def test_gas_without_stars_is_drawn_and_exported(tmp_path):
    fit = without_stars(gas_rich())
    assert np.isfinite(plotting.draw_map(fit, "gas_v", Figure().subplots()).get_clim()).all()
    assert "No stars detected" in losvd.plot_bin(fit, panels="numbers").axes[0].texts[0].get_text()
    assert losvd.export(fit, "fits", tmp_path / "maps.fits").exists()
