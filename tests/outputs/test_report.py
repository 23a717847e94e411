"""The report, in a real browser. Plotted values are read back using the page's axis ticks."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from known_fits import (
    MARKUP,
    V_SYS,
    blank,
    described,
    gas_rich,
    known_cube,
    known_rows,
    one_spectrum,
    rotation_curve,
    without_gas,
    without_stars,
)
from matplotlib.image import imread
from playwright.sync_api import expect

import losvd
from fit_helpers import stacked
from losvd_plugins.writers.html import payload
from losvd_plugins.writers.html.columns import plain

pytestmark = pytest.mark.slow


@pytest.fixture
def opened(browser, tmp_path):
    """Open a result's report, which must raise no error and ask for no other file."""
    page, complaints = browser.new_page(viewport={"width": 1440, "height": 1000}, offline=True), []
    address = (tmp_path / "report.html").as_uri()
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda asked: asked.url.startswith(address) or complaints.append(asked.url))

    def open_report(result, state=""):
        losvd.write_report(result, tmp_path / "report.html")
        page.goto(address + state)
        return page

    yield open_report
    page.close()
    assert complaints == []


def axis(chart, name):
    """Return the polynomial from a chart's pixels to the values that its ticks state."""
    read = f"all => all.map(tick => [tick.getAttribute('{name}'), tick.textContent])"
    return np.polyfit(*np.array(chart.locator(f".tick.{name}").evaluate_all(read), float).T, 1)


def curve(chart, selector, x_from=None):
    """Return the x and y of the vertices of a chart's path."""
    path = chart.locator(selector).get_attribute("d")
    x, y = np.array(re.findall(r"[ML](-?[\d.]+) (-?[\d.]+)", path), float).T
    return np.polyval(axis(x_from or chart, "x"), x), np.polyval(axis(chart, "y"), y)


def spectrum(page, selector):
    return curve(page.locator(".chart.spectrum"), selector, page.locator(".chart.residual"))


def place(chart, x, y):
    """Return the pixel of a chart at which its ticks put a point."""
    lines = {name: axis(chart, name) for name in "xy"}
    return {name: (at - lines[name][1]) / lines[name][0] for name, at in (("x", x), ("y", y))}


def bin_place(chart, fit, number):
    # The point is a little off the bin's centre, where the corners of its spaxels meet.
    return place(chart, fit.data.x[number] + 0.05, fit.data.y[number] + 0.05)


def colour_at(chart, position):
    return imread(io.BytesIO(chart.screenshot()))[round(position["y"]), round(position["x"]), :3]


def drawn_velocity(page):
    velocity, density = curve(page.locator(".chart.losvd"), ".mean")
    return np.average(velocity, weights=density)


def drag(page, chart, start, end):
    box = chart.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 60, steps=2)
    page.mouse.up()


def test_a_click_on_any_map_shows_that_bin(opened):
    fit = known_cube(mirrored=True)
    fit.data.flux[:] *= 1 + 0.02 * np.random.default_rng(0).normal(size=fit.data.flux.shape)
    page = opened(fit)
    for chart, number in zip(page.locator(".map").all(), [0, 7, 20, 31, 47], strict=True):
        chart.click(position=bin_place(chart, fit, number))
        row = fit.table[number]
        assert page.inner_text("#bin-title") == f"Bin {number}"
        assert page.inner_text("[data-name=v]") == f"{row['v']:.1f} ± {row['v_err']:.1f} km/s"
        assert page.text_content("[data-name=rhat]") == f"{row['rhat']:.3f}"
        assert drawn_velocity(page) == pytest.approx(row["v"], abs=0.5)
        status, flux = fit.pixel_status[number], fit.data.flux[number]
        drawn = (status != losvd.PixelStatus.OUTSIDE) & np.isfinite(flux)
        fitted = status[drawn] == losvd.PixelStatus.FITTED
        wanted = flux[drawn][fitted] / np.median(flux[drawn][fitted])
        np.testing.assert_allclose(spectrum(page, ".data")[1][fitted], wanted, atol=1e-3)


def test_the_spectrum_zooms_and_pans_with_its_residuals_and_named_lines(opened):
    fit = one_spectrum()
    page = opened(fit)
    upper, lower = page.locator(".chart.spectrum"), page.locator(".chart.residual")
    whole = np.ptp(spectrum(page, ".fit")[0])
    page.click("#close-ups >> text=Mg b")
    at, model = spectrum(page, ".fit")
    assert np.ptp(at) < 130 and at[model.argmin()] == pytest.approx(5172, abs=6)
    assert upper.locator(".line-name").all_text_contents() == ["Mg b"]
    at, residual = curve(lower, ".data")
    rest = fit.data.wavelengths.at_rest(fit.data.redshift[0])
    wanted = ((fit.data.flux - fit.model) / fit.data.error)[0]
    np.testing.assert_allclose(residual, wanted[np.searchsorted(rest, at - 0.3)], atol=0.02)

    drag(page, upper, 0.7, 0.3)
    panned = spectrum(page, ".fit")[0]
    assert panned[0] - at[0] == pytest.approx(52, abs=5) and np.ptp(panned) < 130
    page.mouse.wheel(0, -300)
    page.wait_for_function(
        "document.querySelector('.spectrum .fit').getAttribute('d').length < 900"
    )
    upper.dblclick()
    assert np.ptp(spectrum(page, ".fit")[0]) == pytest.approx(whole, abs=0.1)
    drag(page, lower, 0.4, 0.6)
    assert np.ptp(spectrum(page, ".fit")[0]) == pytest.approx(0.21 * whole, rel=0.1)


def test_the_url_restores_the_selected_bin_maps_and_zoom(opened):
    fit = known_cube()
    fit.table["age"][:] = np.linspace(1, 12, len(fit))
    page = opened(fit)
    page.fill("#bin-number", "17")
    page.select_option("#maps select", "age")
    page.click("#close-ups >> text=Mg b")
    page.click("#sky-in")
    page.wait_for_url(re.compile("sky="))
    link, picture = page.url, page.locator(".map canvas").first.evaluate("c => c.toDataURL()")

    def leave_and_return():
        page.goto("about:blank")
        page.go_back()

    def follow_the_link():
        page.goto(link.partition("#")[0] + "#bin=3")
        expect(page.locator("#bin-title")).to_have_text("Bin 3")
        page.goto(link)

    for come_back in (page.reload, leave_and_return, follow_the_link):
        come_back()
        expect(page.locator("#bin-title")).to_have_text("Bin 17")
        assert page.input_value("#bin-number") == "17"
        assert page.locator("#maps select").first.input_value() == "age"
        assert "Age (Gyr)" in page.inner_text("#maps figcaption")
        assert page.locator(".map canvas").first.evaluate("c => c.toDataURL()") == picture
        assert np.ptp(spectrum(page, ".fit")[0]) < 130


def test_a_mistyped_url_gets_the_defaults(opened):
    page = opened(known_cube(), "#bin=<b>&maps=constructor,,x&spectrum=9,1&sky=a&gas=7&velocity=1")
    assert page.inner_text("#message") == "There is no bin <b>; choose one from 0 to 47."
    assert page.locator("#maps select").first.input_value() == "v"
    assert np.ptp(spectrum(page, ".fit")[0]) > 500


@pytest.mark.parametrize(("rotation", "mirrored"), [(0, True), (90, False)])
def test_arrow_keys_go_to_the_neighbour_on_the_sky(opened, rotation, mirrored):
    fit = known_cube(rotation=rotation, mirrored=mirrored)
    page = opened(fit)
    chart, here = page.locator(".map").first, 19
    chart.click(position=bin_place(chart, fit, here))
    for key, step in {"Right": (1, 0), "Up": (0, 1), "Left": (-1, 0), "Down": (0, -1)}.items():
        page.keyboard.press(f"Arrow{key}")
        before, here = here, int(page.input_value("#bin-number"))
        moved = [at[here] - at[before] for at in (fit.data.x, fit.data.y)]
        assert moved == pytest.approx(step, abs=1e-3)
    page.keyboard.press("n")
    assert page.inner_text("#bin-title") == "Bin 20"


def test_a_bin_that_does_not_exist_gets_a_message(opened):
    page = opened(known_cube(), "#bin=20")
    page.click("#bin-number", click_count=3)
    page.keyboard.type("48")
    assert page.inner_text("#message") == "There is no bin 48; choose one from 0 to 47."
    assert page.inner_text("#bin-title") == "Bin 20"
    page.keyboard.press("Backspace")
    assert page.is_hidden("#message") and page.inner_text("#bin-title") == "Bin 4"


def test_the_numbers_agree_with_the_maps_and_those_that_matter_come_first(opened):
    fit = known_cube()
    fit.table["h4_contraction"][9] = 0.1
    page, row = opened(fit, "#bin=9"), fit.table[9]
    assert page.locator("#numbers th").all_inner_texts()[:4] == ["V", "σ", "h₃", "h₄"]  # noqa: RUF001
    assert page.locator("#numbers tr").count() <= 12 and page.is_hidden("[data-name=rhat]")
    assert "Gauss-Hermite dispersion" in page.inner_text("tr:has([data-name=sigma])")
    assert "set by the prior" in page.inner_text("tr:has([data-name=h4])")
    velocity, *_, h4 = page.locator(".map").all()
    velocity.hover(position=bin_place(velocity, fit, 9))
    assert page.inner_text("#hover") == f"Bin 9: V = {row['v']:.1f} ± {row['v_err']:.1f} km/s"
    assert page.inner_text("#hover").endswith(page.inner_text("[data-name=v]"))
    h4.hover(position=bin_place(h4, fit, 9))
    assert page.inner_text("#hover") == "Bin 9: set by the prior"
    # The middle of the colour bar, which is white, is at the systemic velocity of the table.
    ticks = page.locator(".bar").first.locator(".tick")
    read = "all => all.map(tick => [parseFloat(tick.style.left), Number(tick.textContent)])"
    line = np.polyfit(*np.transpose(ticks.evaluate_all(read)), 1)
    assert np.polyval(line, 50) == pytest.approx(V_SYS, abs=0.1)


def test_colour_bars_state_the_unit_the_scale_and_any_overflow(opened):
    fit = known_cube()
    columns = [
        replace(c, unit="1e-17 erg/s") if c.name == "flux" else c for c in fit.schema.columns
    ]
    fit = replace(fit, schema=replace(fit.schema, columns=tuple(columns)))
    fit.table["sigma"][:], fit.table["sigma_err"][:] = np.linspace(60, 143, len(fit)), 2
    fit.table["sigma"][9], fit.table["sigma_err"][9] = 236, 80
    page = opened(fit)
    _, sigma, flux = page.locator("#maps figure").all()[:3]
    assert "Flux per spaxel (10⁻¹⁷ erg s⁻¹), logarithmic" in flux.inner_text()
    assert "up to 236" in sigma.inner_text() and sigma.locator(".over").count() == 1
    assert sigma.locator(".beyond").count() == 1 and sigma.locator(".under").count() == 0
    page.check("#full-range")
    assert sigma.locator(".over, .beyond").count() == 0
    assert "200" in sigma.locator(".bar .tick").all_inner_texts()


def test_flagged_and_failed_bins_are_listed_with_links(opened):
    fit = blank(known_cube(), [5], "failed", "no light")
    fit.table["flags"][[6, 30]] = "poor_fit,grid_edge", "grid_edge"
    fit.table["note"][6] = "chi2 is 12"
    page = opened(fit)
    assert page.locator("[data-flag=grid_edge] a").all_inner_texts() == ["6", "30"]
    page.click("[data-flag=failed] a")
    assert "no light" in page.inner_text("#flags") and page.is_hidden("#losvd")
    page.click("[data-flag=poor_fit] a")
    for said in ("check the redshift", "raise --vmax", "chi2 is 12"):
        assert said in page.inner_text("#flags")
    assert drawn_velocity(page) == pytest.approx(fit.table["v"][6], abs=0.5)
    chart = page.locator(".map").nth(1)
    picture = imread(io.BytesIO(chart.screenshot()))[..., :3]

    def patch(number):
        at = bin_place(chart, fit, number)
        return picture[round(at["y"]) - 3 :, round(at["x"]) - 3 :][:6, :6]

    assert np.median(patch(5), axis=(0, 1)) == pytest.approx([0xBD / 255] * 3, abs=0.01)
    assert np.ptp(patch(30)[..., 1]) > 0.5 > np.ptp(patch(47)[..., 1])


@pytest.mark.parametrize(("width", "height"), [(1024, 700), (420, 800)])
def test_the_chosen_bin_is_in_view_in_a_small_window(opened, width, height):
    fit = known_cube()
    page = opened(fit)
    page.set_viewport_size({"width": width, "height": height})
    page.reload()
    chart = page.locator(".map").last
    chart.click(position=bin_place(chart, fit, 12))
    expect(page.locator("#bin-title")).to_have_text("Bin 12")
    for selector in ("#bin-title", ".chart.spectrum", *["[data-name=sigma]"] * (width > 900)):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_follows_a_dark_scheme(opened):
    page = opened(known_cube())
    for scheme, (low, high) in {"dark": (0.05, 0.3), "light": (0.7, 1)}.items():
        page.emulate_media(color_scheme=scheme)
        picture = imread(io.BytesIO(page.locator(".chart.residual").screenshot()))[..., :3]
        assert low < picture.mean() < high and np.ptp(picture.mean(axis=2)) > 0.6


def test_each_window_and_the_lines_beyond_them_are_drawn(opened):
    fit = without_gas(gas_rich(), [1])
    page, row = opened(fit, "#bin=0"), fit.table[0]
    at, _ = spectrum(page, ".fit")
    assert at[0] < 4805 and at[-1] > 6730 and not np.any((at > 5450) & (at < 5700))
    page.click("#close-ups >> text=H\N{GREEK SMALL LETTER ALPHA}")
    at, flux = spectrum(page, ".data")
    assert at[flux.argmax()] == pytest.approx(6562.8 * (1 + row["gas_v"] / 3e5), abs=1.5)
    assert flux.max() > 2 * spectrum(page, ".stars")[1].max()
    assert "[N II] 6583" in page.locator(".line-name").all_text_contents()
    assert page.inner_text("[data-name=age]") == f"{row['age']:.2f} ± {row['age_err']:.2f} Gyr"
    assert page.inner_text("[data-name=gas_v]").startswith(f"{row['gas_v']:.1f} ±")
    page.fill("#bin-number", "1")
    assert page.locator("[data-name=gas_v], #numbers [data-name=flux_Ha]").count() == 0


@pytest.mark.parametrize("turned", [False, True])
def test_the_gas_is_mapped_on_its_own_bins_with_north_up(opened, turned):
    fit = gas_rich()
    if turned:
        grid = fit.footprint
        grid = losvd.Footprint(*(np.rot90(part) for part in (grid.index, grid.x, grid.y)))
        gas_bins = replace(fit.gas_bins, bin_map=np.rot90(fit.gas_bins.bin_map))
        fit = replace(fit, data=replace(fit.data, footprint=grid), gas_bins=gas_bins)
    page = opened(fit, "#maps=gas_v")
    chart, table = page.locator(".map").first, fit.gas_bins.table
    single = table[table["spaxels"] == 1]
    for row, sign in (
        (single[single["gas_v"].argmax()], 1),
        (single[single["gas_v"].argmin()], -1),
    ):
        position = place(chart, row["x"] + 0.6, row["y"] + 0.6)
        red, _, blue = colour_at(chart, position)
        assert sign * (red - blue) > 0.15
        chart.click(position=position)
        printed = f"{row['gas_v']:.1f} ± {row['gas_v_err']:.1f} km/s"
        assert page.inner_text("#hover") == f"Gas bin {row['bin']}: Gas V = {printed}"
        page.wait_for_url(re.compile(f"gas={row['bin']}\\b"))
        page.reload()
        assert page.inner_text("[data-name=fine_gas_v]") == printed


def test_gas_without_stars(opened):
    fit = without_stars(gas_rich())
    page = opened(fit)
    assert page.locator("[data-name=v]").count() == 0 and "no_stars" in page.inner_text("#flags")
    assert page.is_visible("[data-name=gas_v]") and page.is_hidden("#losvd")


def test_fibres_without_a_grid_can_be_clicked(opened):
    fit = known_cube()
    page = opened(replace(fit, data=replace(fit.data, footprint=None)))
    chart = page.locator(".map").first
    chart.click(position=bin_place(chart, fit, 13))
    assert page.inner_text("#bin-title") == "Bin 13"


def test_unrelated_spectra_have_a_table_and_common_axes(opened):
    both = [losvd.simulate_spectra(redshift=z, sigma=s) for z, s in ((0.005, 80), (0.02, 200))]
    spectra = replace(stacked(both), redshift=np.array([0.005, 0.02]))
    spectra = replace(spectra, names=["NGC 1", "<b>UGC</b> 2"])
    fit = losvd.fit(spectra, window=(4800, 5500), jobs=1)
    page, axes = opened(fit), []
    assert "(km/s)" in page.inner_text("#listing thead")
    for number, row in enumerate(page.locator("#listing tbody tr").all()):
        assert f"{fit.table['sigma'][number]:.1f} ±" in row.inner_text()
        row.locator("a").click()
        assert page.inner_text("#bin-title") == spectra.names[number]
        at, model = spectrum(page, ".fit")
        assert at[model.argmin()] == pytest.approx(5171, abs=5)
        axes.append(axis(page.locator(".chart.losvd"), "x").tolist())
    assert axes[0] == axes[1] and page.locator(".losvd .other").count() == 2


def test_a_long_slit_is_shown_as_profiles(opened):
    fit = blank(known_cube((1, 12), 1, pa=90), [2])
    fit = replace(fit, data=replace(fit.data, footprint=None))
    fit.table["flags"][4] = "poor_fit"
    page, offsets, v = opened(fit), losvd.results.slit_offsets(fit), fit.table["v"].value
    profile = page.locator(".series").first
    # Each point is a bar and then a circle, whose path starts level with its centre.
    for selector, rows in ((".point.flagged", [4]), ("[class=point]", [0, 1, 3, *range(5, 12)])):
        x, y = curve(profile, selector)
        np.testing.assert_allclose(x[::2], offsets[rows], atol=1e-3)
        np.testing.assert_allclose(y[1::2], v[rows], atol=1e-2)
    profile.click(position=place(profile, offsets[9], v[9]))
    assert drawn_velocity(page) == pytest.approx(v[9], abs=0.5)
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#bin-title") == "Bin 8"


def test_html_in_names_and_notes_is_shown_as_text(opened):
    fit = blank(known_rows([0, 50]), [1], "failed", MARKUP)
    page = opened(described(fit, name=MARKUP, input=MARKUP, flux_unit=MARKUP))
    assert MARKUP in page.text_content("#spectrum-help")
    page.click("[data-bin='1']")
    assert page.text_content("h1") == MARKUP and page.text_content("#flags .note") == MARKUP
    assert page.text_content("#record").count(MARKUP) == 3
    assert page.locator("img").count() == 0 and page.title().startswith("</script>")


def test_single_spectrum(opened):
    fit = one_spectrum()
    page = opened(fit)
    assert page.is_hidden("#maps") and page.is_visible("#losvd .band98")
    assert page.inner_text("[data-name=sigma]").startswith(f"{fit.table['sigma'][0]:.1f} ±")
    assert page.locator(".spectrum .outliers").count() == 1


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_rotation_curve_has_units_a_verdict_and_each_note_once(opened):
    result = rotation_curve()
    page, table = opened(result), result.table
    assert page.text_content("h1") == MARKUP
    assert ("The chains converged" in page.inner_text("#verdict")) == result.converged
    assert {"radius (arcsec)", "v_exp (km/s)"} <= set(page.locator("#numbers th").all_inner_texts())
    assert f"{table['v_exp'][3]:.1f} ± {table['v_exp_err'][3]:.1f}" in page.inner_text("#numbers")
    text = page.text_content("main")
    assert [text.count(note) for note in result.notes] == [1] * len(result.notes)
    assert page.locator(".warning:not(#verdict)").all_text_contents() == table.meta["warnings"]
    page.select_option("#maps select", "v_sini")
    heights = curve(page.locator(".series").first, "[class=point]")[1]
    np.testing.assert_allclose(heights[1::2], table["v_sini"], atol=0.01)
    np.testing.assert_allclose(heights[::2], table["v_sini_lo68"], atol=0.01)
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [True] * 2


def test_the_kinematics_of_a_whole_galaxy_are_a_list(opened):
    measured = losvd.measure(known_cube(), radius=2)
    page = opened(measured)
    assert page.inner_text("#numbers [data-name=lambda_r]").startswith(
        f"{measured['lambda_r']:.3f}"
    )


@pytest.mark.parametrize("stretch", [1, 6])
def test_a_thousand_bins_stay_under_20_mb(opened, tmp_path, stretch):
    fit = known_cube((75, 120), 3)
    ends = fit.data.wavelengths.values[[0, -1]]
    axis = losvd.Wavelengths(np.linspace(*ends, stretch * len(fit.data.wavelengths)), "air")

    def longer(owner, *names):
        return {name: getattr(owner, name).repeat(stretch, axis=1) for name in names}

    data = replace(fit.data, wavelengths=axis, **longer(fit.data, "flux", "error"))
    arrays = fit.other_arrays | {"gas_model": fit.array("gas_model").repeat(stretch, axis=1)}
    spectra = longer(fit, "model", "continuum", "pixel_status")
    page = opened(replace(fit, data=data, other_arrays=arrays, **spectra))
    assert len(fit) == 1000 and (tmp_path / "report.html").stat().st_size < 20e6
    chart = page.locator(".map").first
    chart.click(position=bin_place(chart, fit, 777))
    assert drawn_velocity(page) == pytest.approx(fit.table["v"][777], abs=0.5)
    assert ("pixels are averaged" in page.inner_text("#spectrum-help")) == (stretch > 1)


def test_a_very_large_cube_keeps_every_number_and_says_whose_curves_it_shows(opened, monkeypatch):
    monkeypatch.setattr(payload, "MOST_CURVES", 40)
    fit = known_cube()
    page, stand_ins = opened(fit), 0
    for number in (0, 21, 33, 47):
        page.fill("#bin-number", str(number))
        assert page.inner_text("[data-name=v]").startswith(f"{fit.table['v'][number]:.1f} ±")
        drawn = number
        if page.is_visible("#stand-in"):
            drawn = int(re.search(r"those of bin (\d+)", page.inner_text("#stand-in"))[1])
            stand_ins += 1
        assert drawn_velocity(page) == pytest.approx(fit.table["v"][drawn], abs=0.5)
    assert stand_ins


def test_a_joint_fit_is_shown_and_exported_spaxel_by_spaxel(opened, tmp_path):
    spectra = replace(losvd.simulate_cube(8, snr=20).spectra, psf_fwhm=4.0)
    joint = losvd.joint(spectra, jobs=1)
    page, fit = opened(joint), joint.as_fit()
    assert page.locator("#maps select").first.input_value() == "mean"
    for number in (3, len(fit) - 5):
        page.fill("#bin-number", str(number))
        row = fit.table[number]
        assert page.inner_text("#bin-title") == f"Spaxel {number}"
        assert page.inner_text("#numbers [data-name=mean_seen]").startswith(
            f"{row['mean_seen']:.1f}"
        )
        velocity, density = curve(page.locator(".chart.losvd"), ".seen")
        assert np.average(velocity, weights=density) == pytest.approx(row["mean_seen"], abs=2)
        model = fit.model[number][fit.pixel_status[number] != losvd.PixelStatus.OUTSIDE]
        assert np.corrcoef(spectrum(page, ".fit")[1], model)[0, 1] > 0.9999
    with fits.open(losvd.export(joint, "fits", tmp_path / "joint.fits")) as hdus:
        for name in ("mean", "std", "v", "sigma", "h3", "h4"):
            for column in (name, f"{name}_seen", f"{name}_seen_err"):
                np.testing.assert_array_equal(hdus[column.upper()].data, joint.map(column))
        assert hdus["LOSVD_SEEN"].shape == hdus["LOSVD"].shape


def test_the_command_names_the_report(cli):
    known_rows([0, 50, 100]).save("fit.h5")
    assert cli("report", "fit.h5") == "Wrote fit.html\n"


def test_the_labels_of_figures_become_plain_text():
    symbols = r"$\chi^2_\nu$", r"Gas $V_\mathrm{rms}$", "$h_3$", r"$\lambda_R$", "v_rot"
    assert list(map(plain, symbols)) == ["χ²", "Gas V rms", "h₃", "λ R", "v_rot"]
