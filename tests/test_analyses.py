"""Analyses are plugins, and every command and generic writer takes any kind of result."""

import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import losvd
from fit_helpers import QUICK
from losvd import registry, testing
from losvd.api import loading
from losvd.tasks import TaskResult, Workers, open_checkpoint

ROOT = Path(__file__).resolve().parents[1]
OUTSIDER = "losvd_plugin_dispersion"


@pytest.fixture(scope="module")
def fit():
    galaxy = losvd.simulate_cube(4, snr=120, sigma=110)
    return losvd.fit(galaxy.spectra, binning="none", **QUICK)


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Return a function that makes a module look like an installed plugin."""
    monkeypatch.syspath_prepend(ROOT / "contrib/losvd-plugin-dispersion/src")
    before = set(vars(losvd))

    def installed(module):
        folder = tmp_path / "site/outside-1.2.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text("Name: outside\nVersion: 1.2\n")
        (folder / "entry_points.txt").write_text(f"[losvd]\noutside = {module}\n")
        monkeypatch.syspath_prepend(folder.parent)

    yield installed
    for name in {"dispersion_profile", "DispersionProfile"} & (set(vars(losvd)) - before):
        delattr(losvd, name)


def test_plugins_lists_the_analyses_by_their_commands(cli):
    listed = cli("plugins").split("analysis\n")[1]
    for name in ("decompose", "joint", "measure", "rotcurve", "simulate", "survey"):
        assert re.search(rf"^  {name} +\[losvd ", listed, re.MULTILINE)
        assert f"  {name} " in cli("--help")


def test_help_imports_no_numerical_library():
    code = "import sys, losvd.cli as c; c.main(['-h'], standalone_mode=False); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"numpy", "astropy", "h5py", "msgspec"} & set(done.stdout.split())


def test_the_core_names_no_analysis():
    names = r"rotcurve|rotation[ _]?curve|decomposition|global_?kinematics"
    names += r"|lambda_r|disk_?model|simulat"
    for path in (ROOT / "core").rglob("*.*"):
        if path.suffix in (".py", ".pyi", ".json"):
            assert not re.findall(names, path.read_text(), re.IGNORECASE), path


@pytest.mark.slow
def test_a_third_party_analysis_works_with_every_command(cli, fit, install, monkeypatch):
    install(OUTSIDER)
    fit.save("fit.h5")
    assert "The dispersion goes from" in cli("dispersion", "fit.h5", "--rings", 3)
    profile = losvd.load("fit-dispersion.h5")
    assert isinstance(profile, losvd.DispersionProfile)
    np.testing.assert_array_equal(profile.table, losvd.dispersion_profile(fit, 3).table)
    testing.check_analysis(losvd.Registry().create(registry.ANALYSIS, "dispersion"), profile)
    assert "fit-dispersion.png" in cli("plot", "fit-dispersion.h5")
    assert "no such option" in cli("plot", "fit-dispersion.h5", "--bin", 0, fails=True)
    assert '"rings": 3' in cli("show", "fit-dispersion.h5", "--settings")
    for _ in range(2):  # The second export replaces the first.
        cli("export", "fit-dispersion.h5", "--writer", "ecsv")

    ours = [point for point in metadata.entry_points(group="losvd") if point.value != OUTSIDER]
    monkeypatch.setattr(loading, "entry_points", lambda: metadata.EntryPoints(ours))
    assert "install outside 1.2" in cli("show", "fit-dispersion.h5")
    cli("export", "fit-dispersion.h5", "--writer", "fits", "-o", "table.fits")
    np.testing.assert_array_equal(fits.getdata("table.fits")["std"], profile.table["std"])
    with pytest.raises(losvd.LosvdError, match="would lose"):
        losvd.load("fit-dispersion.h5").save("copy.h5")


def test_an_analysis_can_add_a_hook_that_other_plugins_implement(tmp_path):
    head = "import losvd\nLOSVD_API = 1\n"
    (tmp_path / "host.py").write_text(
        f"{head}class Host(losvd.Analysis):\n"
        "    name = 'host'\n    command = None\n"
        "    kinds = classmethod(lambda _: [losvd.Kind('one', 'losvd_guests', losvd.Component)])\n"
        "@losvd.hookimpl\ndef losvd_analyses(): return [Host]\n"
    )
    (tmp_path / "guest.py").write_text(
        f"{head}class Guest(losvd.Component): name = 'one'\n"
        "@losvd.hookimpl\ndef losvd_guests(): return [Guest]\n"
    )
    both = losvd.Registry([tmp_path / "guest.py", tmp_path / "host.py"])
    assert list(both.entries(both.kinds[-1])) == ["one"]
    with pytest.raises(losvd.LosvdError, match="unknown hook 'losvd_guests'"):
        losvd.Registry([tmp_path / "guest.py"])


@pytest.mark.slow
def test_what_measure_returns_is_a_result(cli, fit):
    measured = losvd.measure(fit, radius=12, ellipticity=0.3, pa=30)
    testing.check_analysis(losvd.Registry().create(registry.ANALYSIS, "measure"), measured)
    losvd.export(measured, "fits", "global.fits")
    assert Table.read("global.fits")["lambda_r"][0] == measured["lambda_r"]
    measured.save("global.h5")
    np.testing.assert_array_equal(
        losvd.load("global.h5").profiles["bins"], measured.profiles["bins"]
    )
    assert "lambda_r" in cli("show", "global.h5")
    assert "global.png" in cli("plot", "global.h5")


@pytest.mark.slow
def test_the_other_built_in_results_meet_the_contract(fit):
    built_in = losvd.Registry()
    parts = losvd.decompose(fit, jobs=1)
    testing.check_analysis(built_in.create(registry.ANALYSIS, "decompose"), parts)
    assert losvd.plot_bin(parts.bins, 0).axes
    curve = losvd.load(ROOT / "tests/data/format1_curve.h5")
    testing.check_analysis(built_in.create(registry.ANALYSIS, "rotcurve"), curve)
    testing.check_analysis(built_in.create(registry.ANALYSIS, "simulate"))


@pytest.mark.parametrize("pool", [{"jobs": 1}, {"jobs": 2, "threads": 2}, {"jobs": 2}], ids=str)
def test_every_pool_keeps_the_order_and_passes_on_errors(pool):
    with Workers(**pool) as workers:
        assert workers.map("", abs, range(0, -300, -1)) == list(range(300))
        with pytest.raises(ValueError, match="seven"):
            workers.map("", int, ["1", "seven"])


def test_a_second_pass_repeats_only_the_tasks_that_failed():
    done = []

    def invert(value):
        done.append(value)
        return TaskResult({"inverse": 1 / value})

    with open_checkpoint(None, "") as checkpoint, Workers(1) as workers:
        workers.work_through("", invert, {0: 2, 1: 0}, checkpoint)
        assert "ZeroDivisionError" in checkpoint.row(1)["note"]
        workers.work_through("", invert, {0: 2, 1: 4}, checkpoint)
        assert done == [2, 0, 4] and checkpoint.row(1) == {"inverse": 0.25}
