"""The files in tests/data were written by released versions, and must never be remade."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy.table import Table

import losvd

DATA = Path(__file__).parents[1] / "data"


def datasets(path):
    found = {}

    def keep(name, item):
        if isinstance(item, h5py.Dataset):
            is_text = h5py.check_string_dtype(item.dtype)
            found[name] = item.asstr()[()] if is_text else item[()]

    with h5py.File(path) as file:
        file.visititems(keep)
    return found


@pytest.mark.parametrize("name", ["format1.h5", "format1_cube.h5", "format1_curve.h5"])
def test_every_dataset_survives_loading_and_saving(name, tmp_path):
    losvd.load(DATA / name).save(tmp_path / name)
    saved = datasets(tmp_path / name)
    for location, values in datasets(DATA / name).items():
        np.testing.assert_array_equal(saved[location], values, location)


def test_a_fit_keeps_its_own_columns_flags_and_settings():
    fit = losvd.load(DATA / "format1_cube.h5")
    assert [column.name for column in fit.schema.table_columns] == fit.table.colnames
    assert "35 templates_broader: the templates are broader" in fit.summary()
    assert (fit.settings.prior, fit.settings.bins) == ("gh", "0-2,4-35")
    assert fit.table["sigma"].unit == "km/s"


def test_a_file_opens_even_if_its_settings_are_no_longer_valid(cli, tmp_path):
    path = shutil.copy(DATA / "format1_cube.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        changed = {"chains": 1, "continuum": "spline", "polish": True}
        file.attrs["settings"] = json.dumps(json.loads(file.attrs["settings"]) | changed)
    fit = losvd.load(path)
    assert (fit.settings.chains, fit.settings.continuum) == (1, "spline")
    assert fit.provenance["retired_settings"] == {"polish": True}
    assert '"polish": true' in cli("show", path, "--settings")


@pytest.mark.parametrize(
    "command",
    [
        "plot",
        "plot --bin 0",
        "plot --slit",
        "plot --binning",
        "report",
        "export --writer ecsv",
        "export --writer fits",
        "export --writer dynamite",
        "export --writer bayes-losvd",
    ],
)
def test_commands_work_on_an_old_fit(cli, command):
    written = Path(cli(*command.split(), DATA / "format1_cube.h5").split("Wrote ")[-1].strip())
    assert written.stat().st_size


@pytest.mark.slow
def test_an_old_fit_can_be_checked_and_give_a_rotation_curve(cli):
    cli("check", DATA / "format1_cube.h5", "--bins", 14, "-o", "check.ecsv")
    assert np.isfinite(Table.read("check.ecsv")["v"]).sum() >= 3
    cli("rotcurve", DATA / "format1_cube.h5", "--model", "poly", "--seed", 0, "-o", "curve.h5")
    pa, error = losvd.load("curve.h5").estimate("pa")
    assert abs(pa - 30) < 3 * error < 20


@pytest.mark.slow
@pytest.mark.parametrize("command", ["plot", "report", "export --writer fits"])
def test_commands_work_on_an_old_curve(cli, command):
    written = Path(cli(*command.split(), DATA / "format1_curve.h5").split("Wrote ")[-1].strip())
    assert written.stat().st_size


def test_an_old_curve_keeps_its_original_numbers(cli):
    assert "146.7 +-   3.6    174.1 +-   4.3" in cli("show", DATA / "format1_curve.h5")
    assert "priors" in json.loads(cli("show", DATA / "format1_curve.h5", "--settings"))
    table = Table.read(losvd.export(DATA / "format1_curve.h5", "ecsv"))
    assert table["v_rot"].value == pytest.approx([98.3, 151.9, 174.1], abs=0.05)
    assert table.meta["pa"] == pytest.approx(33.51, abs=0.005)
