"""`losvd decompose`, its file, its exports, and the simulations made for it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import losvd
from fit_helpers import LIBRARY, QUICK, fit, subset
from losvd_plugins.analyses.decomposition import run
from losvd_plugins.analyses.decomposition.schema import decomposition_schema
from losvd_plugins.analyses.rotation.sources import read_field

TESTS = Path(__file__).resolve().parents[1]
NAME = "$x$ <b>disks</b>"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    cube = losvd.simulate_cube(4, counter_rotating=0.35, sigma=50, age2=2, snr=250).spectra
    fit(replace(cube, name=NAME), output=folder / "fit.h5", binning="none", bins="1-15", **QUICK)
    losvd.decompose(folder / "fit.h5", folder / "parts.h5", jobs=1)
    return folder


@pytest.fixture
def parts(made, tmp_path, cli):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    return losvd.load("parts.h5")


def same_numbers(first, second):
    names = [column.name for column in first.table.itercols() if column.dtype.kind == "f"]
    pairs = [(first.table[name], second.table[name]) for name in names]
    return all(
        np.array_equal(*pair, equal_nan=True) for pair in [*pairs, (first.spectra, second.spectra)]
    )


def test_the_whole_galaxy_is_measured_from_its_components(cli, parts):
    cli("measure", "parts.h5", "--radius", 12, "--ellipticity", 0, "--plot", "profiles.png")
    (row,) = Table.read("parts-measure.ecsv")
    single = losvd.measure("fit.h5", radius=12, ellipticity=0)
    assert row["sigma_aperture"] == pytest.approx(single["sigma_aperture"], rel=0.05)
    assert row["v_sys_syserr"] == pytest.approx(single["v_sys_syserr"], rel=0.3)
    parts.bins.table["flags"] = ["one_component"] * len(parts)
    with pytest.raises(losvd.LosvdError, match="measure the fit instead"):
        losvd.measure(parts)


def test_the_results_file_is_shown_and_exported(cli, parts):
    assert "They counter-rotate" in cli("show", "parts.h5")
    assert "`share2`" in cli("show", "parts.h5", "--schema")
    assert "p_counter_rotating" in cli("show", "parts.h5", "--settings")
    assert "already holds" in cli("decompose", "fit.h5", "-o", "parts.h5")
    assert parts.parted.tolist() == [False] + [True] * 15 and "<b>" not in parts._repr_html_()

    for _ in range(2):
        cli("export", "parts.h5", "--writer", "ecsv")
    table = Table.read("parts.ecsv")
    values = [f"{name}{n}" for n in "12" for name in ("v", "sigma", "age", "metallicity")]
    assert {"bin", "x", "y", *values, "share2", *(f"{v}_err" for v in values)} <= set(
        table.colnames
    )
    assert table.meta["p_two"] == parts.evidence["p_two"]

    cli("export", "parts.h5", "--writer", "fits", "-o", "parts.fits")
    with fits.open("parts.fits") as hdus:
        assert hdus[0].header["P_TWO"] == parts.evidence["p_two"]
        np.testing.assert_array_equal(hdus["V2"].data, parts.table["v2"].value[parts.bins.bin_map])
        np.testing.assert_array_equal(hdus["COMPONENT_SPECTRA"].data, parts.spectra)
    for writer in ("dynamite", "arviz"):
        assert "decomposition" in cli("export", "parts.h5", "--writer", writer, fails=True)


@pytest.mark.slow
def test_each_figure_is_drawn(cli, parts):
    for options, name in [
        ((), "components"),
        (("--bin", 5), "bin5"),
        (("--slit",), "slit"),
        (("--maps", "v2,v2_err,flags"), "maps"),
    ]:
        assert f"parts-{name}.png" in cli("plot", "parts.h5", "--dpi", 30, *options)
    assert "no chains" in cli("plot", "parts.h5", "--chains", fails=True)
    assert "has no result" in cli("plot", "parts.h5", "--bin", 0, fails=True)
    velocities = losvd.plot_component_profiles(parts).axes[0].containers
    first, second = (np.polyfit(*bars[0].get_data(), 1)[0] for bars in velocities)
    assert first > 0 > second


@pytest.mark.slow
def test_the_report_draws_both_components(cli, parts, browser):
    cli("report", "parts.h5")
    page, errors = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(Path("parts.html").resolve().as_uri())
    page.fill("#bin-number", "9")
    assert page.inner_text("h1") == NAME and "counter-rotate" in page.inner_text("#summary")
    assert page.locator("#maps select").first.input_value() == "v1"
    assert page.inner_text("[data-name=v2]").startswith(f"{parts.table['v2'][9]:.1f} ± ")
    first, second = (page.locator(f".curve.component{n}").last.bounding_box()["y"] for n in (1, 2))
    assert first < second and not errors


def test_each_component_is_a_velocity_field(cli, parts):
    bin_map = parts.bins.bin_map
    for number in (1, 2):
        field = parts.velocity_field(number)
        np.testing.assert_array_equal(
            field.error, parts.table[f"v{number}_alone_err"].value[bin_map]
        )
        np.testing.assert_allclose(
            field.flux[1:], parts.table[f"light{number}"].value[bin_map][1:], 1e-5
        )
        read = read_field("parts.h5", losvd.Registry(), component=number)
        np.testing.assert_array_equal(read.v, field.v)
    assert "--component 1 or 2" in cli("rotcurve", "parts.h5", fails=True)
    as_gas = "--component", 1, "--tracer", "gas"
    assert "of the stars, not the gas" in cli("rotcurve", "parts.h5", *as_gas, fails=True)


def test_bad_arguments_are_refused_and_no_file_is_lost(cli, parts):
    before = Path("fit.h5").read_bytes()
    assert "is the input" in cli("decompose", "fit.h5", "-o", "fit.h5", fails=True)
    assert Path("fit.h5").read_bytes() == before
    assert "losvd run" in cli("decompose", "parts.h5", fails=True)
    assert "does not exist" in cli("decompose", "none.h5", fails=True)
    assert "jobs" in cli("decompose", "fit.h5", "--jobs", 0, fails=True)
    with pytest.raises(losvd.LosvdError, match="holds no decomposition"):
        losvd.Decomposition.load("fit.h5")
    result = losvd.load("fit.h5")
    with pytest.raises(losvd.LosvdError, match="--templates"):
        losvd.decompose(replace(result, settings=replace(result.settings, templates="moved/stars")))


@pytest.mark.slow
def test_a_resumed_run_and_a_parallel_one_give_the_same_numbers(cli, monkeypatch):
    spectra = losvd.simulate_spectra("double", count=3, snr=80).spectra
    fit(spectra, output="fit.h5", **QUICK)
    whole = losvd.decompose("fit.h5", jobs=2)
    work, calls = run.decomposed, []

    def interrupted(model, velocity, task):
        calls.append(task.numbers[0])
        if len(calls) == 2:
            raise KeyboardInterrupt
        return work(model, velocity, task)

    monkeypatch.setattr(run, "decomposed", interrupted)
    command = "decompose", "fit.h5", "--jobs", 1
    with pytest.raises(AssertionError, match="same command to resume"):
        cli(*command)
    assert not Path("fit-parts.h5").exists()
    assert "Resuming" in cli(*command)
    assert calls == [0, 1, 1, 2] and same_numbers(losvd.load("fit-parts.h5"), whole)
    assert not list(Path().glob("*.partial"))


@pytest.mark.slow
def test_a_bin_that_fails_spoils_no_other(parts):
    result = losvd.load("fit.h5")
    result.data.flux[3] *= -1
    again = losvd.decompose(result, jobs=1)
    assert again.table["flags"][3] == "failed" and "no starlight" in again.table["note"][3]
    assert again.parted.sum() == 14
    moved = abs(again.table["v1"] - parts.table["v1"]).value / parts.table["v1_err"].value
    assert np.nanmedian(moved) < 2 / np.sqrt(15) and np.nanmax(moved) < 2


@pytest.mark.slow
def test_a_fit_of_the_first_release_is_decomposed():
    parts = losvd.decompose(TESTS / "data/format1_cube.h5", jobs=1)
    assert parts.parted.tolist() == parts.bins.fitted.tolist()
    assert np.nanmedian(parts.table["chi2"]) == pytest.approx(1, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    "library",
    [
        replace(LIBRARY, ages=None, metallicities=None),
        subset((LIBRARY.ages == 10) & (LIBRARY.metallicities == 0)),
    ],
    ids=["no ages", "one template"],
)
def test_templates_without_ages_give_the_kinematics(library):
    simulation = losvd.simulate_spectra([(0.6, -150, 60), (0.4, 150, 60)], snr=100)
    result = fit(simulation.spectra, templates=library, **QUICK)
    with pytest.raises(losvd.LosvdError, match="given as arrays"):
        losvd.decompose(result)
    parts = losvd.decompose(result, templates=library)
    (row,) = parts.table
    assert [row["v1"], row["v2"]] == pytest.approx([-150, 150], abs=12) and np.isnan(row["age1"])
    assert "age" not in losvd.plot_components(parts).axes[1].get_legend().texts[0].get_text()


@pytest.mark.parametrize("second", ["counter_rotating", "bulge", "core"])
def test_a_simulated_second_component_has_its_own_stars_and_share(second):
    def cube(share, **options):
        return losvd.simulate_cube(5, snr=1e9, **{second: share}, **options)

    both, first, other = cube(0.3, age2=1), cube(0), cube(1, age=1)
    truth = both.truth
    assert np.average(truth["share2"], weights=truth["light"]) == pytest.approx(0.3)
    assert (truth["age1"][0], truth["age2"][0]) == (10, 1)
    share = truth["share2"].value
    spectra = (one.spectra.flux.astype(float) for one in (both, first, other))
    for whole, *each, true in zip(*spectra, share, strict=True):
        weights = np.linalg.lstsq(np.transpose(each), whole)[0]
        np.testing.assert_allclose(weights @ each, whole, rtol=1e-4)
        assert weights[1] * each[1].sum() / whole.sum() == pytest.approx(true, abs=0.01)
    mean = (1 - share) * truth["v1"] + share * truth["v2"]
    np.testing.assert_allclose(truth["mean"], mean, atol=1e-3)


def test_simulations_refuse_components_that_are_not_there(cli):
    assert "no second component" in cli("simulate", "--cube", "--age2", 2, fails=True)
    assert "choose one" in cli("simulate", "--cube", "--bulge", 0.3, "--core", 0.1, fails=True)
    assert "two Gaussians" in cli("simulate", "--age2", 2, fails=True)
    assert "needs --cube" in cli("simulate", "--bulge", 0.3, fails=True)
    assert "positive" in cli("simulate", "--shape", "double", "--age2", -1, fails=True)
    cli("simulate", "--shape", "double", "--age2", 2, "--metallicity2", -0.4)
    assert Table.read("simulated.fits", "TRUTH")["metallicity2"][0] == pytest.approx(-0.4)


def test_the_manual_names_every_column_flag_and_array():
    page = (TESTS.parent / "docs/decomposition.md").read_text()
    schema = decomposition_schema()
    own = [*schema.columns, *schema.flags, *(a for a in schema.arrays if not a.location)]
    assert [one.name for one in own if f"`{one.name}`" not in page] == []
