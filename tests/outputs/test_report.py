import io
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from known_fits import (
    MARKUP,
    blank,
    described,
    gas_rich,
    known_cube,
    known_rows,
    one_spectrum,
    rotation_curve,
    without_gas,
)
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

import losvd
from losvd_plugins.writers.html import payload

pytestmark = pytest.mark.slow
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--disable-gpu"])


@pytest.fixture
def opened(browser, tmp_path):
    """Open a result's report, which must raise no error and ask for no other file."""
    page, complaints = browser.new_page(viewport={"width": 1440, "height": 1000}, offline=True), []
    address = (tmp_path / "report.html").as_uri()
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: request.url == address or complaints.append(request.url))

    def open_report(result):
        losvd.write_report(result, tmp_path / "report.html")
        page.goto(address)
        return page

    yield open_report
    page.close()
    assert complaints == []


def points(page, selector):
    path = page.locator(selector).get_attribute("d")
    return np.array(re.findall(r"[ML](\S+) ([^ML]+)", path), float)


def drawn_velocity(page):
    x, y = points(page, "#losvd .mean").T
    ticks = page.locator("#losvd text[text-anchor=middle]").all()[:2]
    places, values = np.array([(t.get_attribute("x"), t.text_content()) for t in ticks], float).T
    return np.polyval(np.polyfit(places, values, 1), np.average(x, weights=y.max() - y))


def test_a_click_on_any_map_shows_that_bin(opened):
    fit = known_cube(mirrored=True)
    fit.data.flux[:] *= 1 + 0.02 * np.random.default_rng(0).normal(size=fit.data.flux.shape)
    page = opened(fit)
    maps = page.locator("#maps .bins").all()
    for svg, number in zip(maps, [0, 7, 20, 31, 40, 47, 3, 12, 25], strict=True):
        # By position on the screen, so that this checks the orientation too.
        box = svg.bounding_box()
        scale = box["width"] / (8 * 1.04)
        x, y = fit.data.x[number] * scale, -fit.data.y[number] * scale
        svg.click(position={"x": box["width"] / 2 + x, "y": box["height"] / 2 + y})
        row = fit.table[number]
        assert page.inner_text("#bin-title") == f"Bin {number}"
        assert page.inner_text("[data-name=v]") == f"{row['v']:.1f} ± {row['v_err']:.1f} km/s"
        assert page.inner_text("[data-name=rhat]") == f"{row['rhat']:.3f}"
        assert drawn_velocity(page) == pytest.approx(row["v"], abs=0.5)
        status, flux = fit.pixel_status[number], fit.data.flux[number]
        drawn = (status != losvd.PixelStatus.OUTSIDE) & np.isfinite(flux)
        fitted = status[drawn] == losvd.PixelStatus.FITTED
        height = -points(page, "#windows .spectrum .data")[:, 1]
        assert np.corrcoef(height[fitted], flux[drawn][fitted])[0, 1] > 0.9999


def test_flagged_and_failed_bins_say_so(opened):
    fit = blank(known_cube(), [5], "failed", "no light")
    fit.table["flags"][6] = "grid_edge"
    page = opened(fit)
    page.click("[data-bin='5']")
    assert page.inner_text("#flags") == "failed: no light" and page.is_hidden("#losvd")
    page.click("[data-bin='6']")
    assert "raise --vmax" in page.inner_text("#flags") and page.is_visible("#losvd")
    assert page.get_attribute(".hatching", "d") == page.get_attribute("[data-bin='6']", "d")


def test_a_map_can_show_another_quantity(opened):
    fit = known_cube()
    fit.table["chi2"][:] = np.linspace(1, 2, len(fit))
    page = opened(fit)
    page.select_option("#maps select", "chi2")
    assert page.inner_text("#maps figcaption").split() == ["1.02", "1.50", "1.98"]


def test_each_window_and_the_lines_beyond_them_are_drawn(opened):
    fit = without_gas(gas_rich(), [1])
    page = opened(fit)
    page.fill("#bin-number", "0")
    assert page.locator("#windows figure").count() == 2
    assert "Ha, NII6583" in page.locator("#lines figcaption").all_inner_texts()
    rest = fit.data.wavelengths.at_rest(fit.data.redshift[0])
    drawn = -points(page, "#lines figure:has-text('Ha') .spectrum .data")[:, 1]
    start = np.nanargmax(np.where(rest > 6500, fit.data.flux[0], 0)) - drawn.argmax()
    assert np.corrcoef(drawn, fit.data.flux[0, start : start + len(drawn)])[0, 1] > 0.9999
    row = fit.table[0]
    assert page.inner_text("[data-name=age]") == f"{row['age']:.2f} ± {row['age_err']:.2f} Gyr"
    assert page.inner_text("[data-name=gas_v]").startswith(f"{row['gas_v']:.1f} ±")
    page.fill("#bin-number", "1")
    assert page.locator("[data-name=gas_v]").count() == 0


@pytest.mark.parametrize("turned", [False, True])
def test_the_gas_is_mapped_on_its_own_bins_with_north_up(opened, turned):
    fit = gas_rich()
    if turned:
        grid = fit.footprint
        grid = losvd.Footprint(*(np.rot90(part) for part in (grid.index, grid.x, grid.y)))
        gas_bins = replace(fit.gas_bins, bin_map=np.rot90(fit.gas_bins.bin_map))
        fit = replace(fit, data=replace(fit.data, footprint=grid), gas_bins=gas_bins)
    page = opened(fit)
    page.select_option("#maps select", "gas_v")
    picture = imread(io.BytesIO(page.locator("#maps .layers").first.screenshot()))
    redness = picture[..., 0] - picture[..., 2]
    # The disk recedes towards 30 degrees east of north.
    half = len(redness) // 2
    assert redness[:half, :half].mean() > 0.15 and redness[half:, half:].mean() < -0.15
    assert page.locator("#maps image").first.is_visible()


def test_spectra_of_different_redshifts_are_drawn_at_rest(opened):
    both = [losvd.simulate_spectra(redshift=z).spectra for z in (0.005, 0.02)]
    flux, error = (np.vstack([getattr(one, name) for one in both]) for name in ("flux", "error"))
    spectra = replace(both[0], flux=flux, error=error, redshift=np.array([0.005, 0.02]))
    page = opened(losvd.fit(spectra, window=(4800, 5500), jobs=1))
    troughs = []
    for number in "01":
        page.fill("#bin-number", number)
        x, y = points(page, "#windows .spectrum .fit").T
        troughs.append(np.interp(x[y.argmax()], x[[0, -1]], [4800, 5500]))
    assert troughs == pytest.approx([5171, 5171], abs=5)


def test_a_long_slit_is_shown_as_profiles(opened):
    fit = blank(known_cube((1, 12), 1, pa=90), [2])
    fit = replace(fit, data=replace(fit.data, footprint=None))
    fit.table["flags"][4] = "poor_fit"
    page = opened(fit)
    profile = page.locator("#maps svg").first
    places = profile.locator("circle").evaluate_all(
        "all => all.map(point => [point.cx.baseVal.value, point.cy.baseVal.value])"
    )
    x, y = np.transpose(places)
    assert np.corrcoef(x, np.flatnonzero(fit.fitted))[0, 1] > 0.9999
    assert np.corrcoef(-y, fit.table["v"][fit.fitted])[0, 1] > 0.9999
    assert profile.locator(".flagged").get_attribute("data-bin") == "4"
    profile.locator("[data-bin='9'] circle").click()
    assert drawn_velocity(page) == pytest.approx(fit.table["v"][9], abs=0.5)
    assert profile.locator(".picked").get_attribute("data-bin") == "9"


def test_markup_stays_text(opened):
    fit = blank(known_rows([0, 50]), [1], "failed", MARKUP)
    page = opened(described(fit, name=MARKUP, input=MARKUP))
    page.click("[data-bin='1']")
    assert page.text_content("h1") == MARKUP
    assert page.text_content("#flags") == f"failed: {MARKUP}"
    assert page.text_content("#record").count(MARKUP) == 2
    assert page.locator("img").count() == 0 and page.title().startswith("</script>")


def test_single_spectrum(opened):
    fit = one_spectrum()
    page = opened(fit)
    assert page.is_hidden("#maps") and page.is_visible("#losvd .band98")
    assert page.inner_text("[data-name=sigma]").startswith(f"{fit.table['sigma'][0]:.1f} ±")
    assert page.locator(".spectrum .outliers").count() >= 1


@pytest.mark.filterwarnings("ignore:Glyph")
def test_rotation_curve(opened):
    curve = rotation_curve()
    page = opened(curve)
    assert page.text_content("h1") == MARKUP
    assert page.text_content("#numbers") == curve.summary()
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [True] * 2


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
    page.click("[data-bin='777']")
    assert drawn_velocity(page) == pytest.approx(fit.table["v"][777], abs=0.5)
    assert ("pixels are averaged" in page.inner_text("#joined")) == (stretch > 1)


def test_command_names_the_report_and_states_its_limit(cli, monkeypatch):
    known_rows([0, 50, 100]).save("fit.h5")
    assert cli("report", "fit.h5") == "Wrote fit.html\n"
    monkeypatch.setattr(payload, "MAX_BINS", 2)
    assert "3 bins exceed the report's limit of 2" in cli("report", "fit.h5", fails=True)
