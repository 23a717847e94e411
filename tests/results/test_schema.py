"""One declaration reaches the file, the table, the writers, the maps and the report."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import losvd
from fit_helpers import QUICK, planned
from losvd import plotting, testing
from losvd.pipeline.execute import execute
from losvd.pipeline.fitter import Fitter
from losvd.pipeline.run import plan
from losvd.tasks import Workers

PLUGIN = '''
from dataclasses import dataclass

import losvd

LOSVD_API = 1


@dataclass(frozen=True)
class Side(losvd.Measurement):
    """Where the light lies."""

    name = "side"
    column: str = "centroid"
    slip: str = ""

    def declarations(self):
        return [
            losvd.Column(self.column, "km/s", "the first moment", has_error=True),
            losvd.Column("used", "", "pixels fitted", dtype="int"),
            losvd.Flag("receding", "it moves away", "wave goodbye", spoils_velocity=False),
            losvd.BinArray("cumulative", "", "light below each velocity", ("velocity",)),
        ]

    def measure(self, fitted):
        values = {
            self.column: fitted.losvd @ fitted.velocity,
            "used": fitted.fitted.sum(),
            "receding": fitted.values["mean"] > 0,
            "cumulative": fitted.losvd.mean(axis=0).cumsum(),
        }
        return values | ({self.slip: [1.0, 2.0]} if self.slip else {})


@losvd.hookimpl
def losvd_measurements():
    return [Side]
'''


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """The results file of a run with the plugin, which is then deleted."""
    folder = tmp_path_factory.mktemp("measured")
    (folder / "side.py").write_text(PLUGIN)
    added = {"plugins": [folder / "side.py"], "measurements": ["side"]}
    spectra = losvd.simulate_cube(3, snr=150).spectra
    losvd.fit(spectra, folder / "fit.h5", binning="none", bins="0-7", jobs=2, **added, **QUICK)
    (folder / "side.py").unlink()
    return folder / "fit.h5"


def test_a_plugins_results_can_be_read_without_the_plugin(measured):
    fit = losvd.load(measured)
    table = fit.table
    assert table["centroid"][:8].value == pytest.approx(table["mean"][:8].value)
    assert table["centroid_err"][:8].value == pytest.approx(table["mean_err"][:8].value)
    assert (table["centroid"].unit, table["centroid"].description) == ("km/s", "the first moment")
    assert np.array_equal(table["used"], (fit.pixel_status == losvd.PixelStatus.FITTED).sum(axis=1))
    assert np.array_equal(fit.flagged("receding"), table["mean"].value > 0)
    assert 0 < fit.flagged("receding").sum() < 8
    assert "receding: it moves away; wave goodbye" in fit.summary()
    # The plugin summed on each bin's own velocity grid, which differs from the common one.
    summed = fit.losvd_mean.cumsum(axis=1)
    assert fit.array("cumulative") == pytest.approx(summed, abs=0.05, nan_ok=True)


def test_a_plugins_results_reach_every_output(cli, measured, tmp_path):
    fit = losvd.load(measured)
    assert "| `centroid`, `_err` | km/s | the first moment |" in cli("show", measured, "--schema")
    table = Table.read(losvd.export(measured, "ecsv"))
    assert table["centroid"].description == "the first moment"
    assert table.meta["flags"]["receding"] == "it moves away; wave goodbye"
    with fits.open(losvd.export(measured, "fits")) as hdus:
        assert hdus["CENTROID_ERR"].header["BUNIT"] == "km/s"
        assert np.array_equal(hdus["CENTROID"].data.ravel(), table["centroid"], equal_nan=True)
        assert np.array_equal(hdus["CUMULATIVE"].data, fit.array("cumulative"), equal_nan=True)
        assert "receding" in hdus["FLAGS"].header["BIT*"].values()
    page = losvd.write_report(measured).read_text()
    assert '"centroid_err":{"unit":"km/s"' in page
    assert '"receding":"it moves away; wave goodbye"' in page
    assert (
        plotting.plot_maps(fit, ["centroid_err"]).axes[0].get_title().startswith("centroid error")
    )
    fit.table["flags"][0] = "receding"
    assert "receding" in plotting.flag_colours(fit)[1]


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("side.slip=stray", "'stray', which it did not declare"),
        ("side.slip=sigma", "'sigma', which it did not declare"),
        ("side.slip=cumulative", "cumulative has shape (2,)"),
        ("side.slip=used", "used must be one value"),
        ("side.column=Sigma", "already have 'Sigma'"),
        ("side.column=a/b", "cannot name a result"),
    ],
)
def test_a_measurement_that_breaks_its_declarations_is_named(cli, tmp_path, option, cause):
    (tmp_path / "side.py").write_text(PLUGIN)
    cli("simulate")
    command = "run simulated.fits --plugin side.py --measurement side --iterations 20 -O"
    message = cli(*command.split(), option, "--max-extension", 1, fails=True).splitlines()[-1]
    assert "measurement side: " in message
    assert cause in message


@pytest.mark.parametrize(
    ("row", "arrays"), [({"stray": 1.0}, {}), ({"flags": "stray"}, {}), ({}, {"stray": [1.0]})]
)
def test_an_undeclared_value_from_the_fit_is_an_error(monkeypatch, row, arrays):
    spectra = losvd.simulate_spectra().spectra
    fitter, data, provenance, _ = plan(spectra, losvd.Settings(**QUICK))
    original = fitter(planned(spectra, window=None)[1])
    stray = replace(original, row=original.row | row, arrays=original.arrays | arrays)
    monkeypatch.setattr(Fitter, "__call__", lambda *_: stray)
    with pytest.raises(losvd.LosvdError, match="'stray' is not declared"):
        execute(fitter, data, [0], provenance, None, Workers(1))


def test_a_column_that_a_user_adds_is_saved_and_drawn(measured, tmp_path):
    fit = losvd.load(measured)
    fit.table["radius"] = np.hypot(fit.table["x"], fit.table["y"])
    fit.table["radius"].description = "from the centre"
    fit.save(tmp_path / "more.h5")
    again = losvd.load(tmp_path / "more.h5")
    assert again.column("radius") == losvd.Column("radius", "arcsec", "from the centre")
    assert plotting.plot_maps(again, ["radius"]).axes[0].get_title() == "radius (arcsec)"
    assert again.schema == fit.schema


def test_the_contract_of_a_measurement(tmp_path):
    (tmp_path / "side.py").write_text(PLUGIN)
    registry = losvd.Registry([tmp_path / "side.py"])
    found = testing.check_measurement(registry.create(losvd.registry.MEASUREMENT, "side"))
    assert found["cumulative"][-1] == pytest.approx(1)
    with pytest.raises(AssertionError, match="did not declare"):
        testing.check_measurement(registry.create(losvd.registry.MEASUREMENT, "side", slip="odd"))
