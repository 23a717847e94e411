"""An output may replace an earlier output of the same kind, and no other file."""

import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import losvd
from losvd_plugins.analyses.rotation import run

DATA = Path(__file__).parents[1] / "data"
RUN = "run simulated.fits --iterations 20 --max-extension 1"
WRITERS = """
import losvd

LOSVD_API = 1


class Bare(losvd.Writer):
    name = "bare"

    def write(self, result, path):
        path.write_text(result.name)


class Pair(losvd.Writer):
    name, suffix = "pair", ".txt"

    def write(self, result, path):
        path.write_text("table")
        path.with_suffix(".h5").write_text("header")


class Clumsy(losvd.Writer):
    name, suffix = "clumsy", ".txt"

    def write(self, result, path):
        path.write_text("half")
        raise KeyError("oops")


@losvd.hookimpl
def losvd_writers():
    return [Bare, Pair, Clumsy]
"""
COMMANDS = {
    "report fit.h5": "fit.html",
    "plot fit.h5 --maps v --dpi 30": "fit-maps.png",
    "export fit.h5 --writer ecsv": "fit.ecsv",
    "export fit.h5 --writer fits": "fit_losvd.fits",
    "export fit.h5 --writer bayes-losvd": "fit_results.hdf5",
    "export curve.h5 --writer ecsv": "curve.ecsv",
    "export curve.h5 --writer arviz": "curve.nc",
}


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def _results(cli, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    shutil.copy(DATA / "format1_cube.h5", "fit.h5")
    shutil.copy(DATA / "format1_curve.h5", "curve.h5")
    Path("writers.py").write_text(WRITERS)


@pytest.mark.parametrize(("command", "name"), COMMANDS.items())
def test_an_output_replaces_its_own_kind_and_no_other_file(cli, command, name):
    cli(*command.split())
    made = contents().keys()
    cli(*command.split())
    assert contents().keys() == made
    for other in (b"a night's data", Path("curve.h5").read_bytes()):
        Path(name).write_bytes(other)
        before = contents()
        assert "would be lost" in cli(*command.split(), fails=True)
        assert contents() == before


@pytest.mark.parametrize("command", ["report fit.h5", "check fit.h5", "rotcurve fit.h5", RUN])
def test_data_are_refused_as_the_output(cli, command):
    cli("simulate")
    shutil.copy("simulated.fits", "data.fits")
    before = contents()
    assert "would be lost" in cli(*command.split(), "-o", "data.fits", fails=True)
    assert contents() == before


def test_an_output_of_another_kind_is_not_replaced(cli):
    cli("export", "fit.h5", "--writer", "ecsv", "-o", "out")
    assert "would be lost" in cli("report", "fit.h5", "-o", "out", fails=True)


@pytest.mark.parametrize("suffix", ["pdf", "svg"])
def test_our_figures_are_told_from_a_users_own(cli, suffix):
    command = ["plot", "fit.h5", "--maps", "v", "-o"]
    for _ in range(2):
        cli(*command, f"ours.{suffix}")
    Figure().savefig(f"theirs.{suffix}")
    assert "would be lost" in cli(*command, f"theirs.{suffix}", fails=True)


@pytest.mark.slow
def test_the_figure_beside_a_rotation_curve_takes_a_free_name(cli, monkeypatch):
    monkeypatch.setattr(run, "_fit", lambda *_: losvd.load("curve.h5"))
    cli("plot", "fit.h5", "--maps", "v", "--dpi", 30, "-o", "g.png")
    maps = Path("g.png").read_bytes()
    for _ in range(2):
        assert "Wrote g.h5 and g-2.png" in cli("rotcurve", "fit.h5", "-o", "g.h5")
    assert Path("g.png").read_bytes() == maps
    assert "Wrote new/fit-curve.h5 and new/fit-curve.png" in cli("rotcurve", "fit.h5", "-o", "new/")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bare -o fit.h5", "is a results file"),
        ("pair -o fit.txt", "fit.h5 is a results file"),
        ("clumsy -o writers.py", "writer clumsy"),
        ("dynamite -o writers.py", "is a file"),
    ],
)
def test_no_writer_can_destroy_anything(cli, arguments, cause):
    before = contents()
    command = f"export fit.h5 --plugin writers.py --writer {arguments}"
    assert cause in cli(*command.split(), fails=True)
    assert contents() == before


def test_a_file_that_a_writer_cannot_recognise_is_kept(cli):
    Path("notes.txt").write_text("mine")
    command = "export fit.h5 --plugin writers.py --writer bare -o notes.txt"
    assert "Kept the earlier notes.txt as notes.old1.txt" in cli(*command.split())
    assert "Kept" not in cli(*command.split())
    texts = [path.read_text() for path in sorted(Path().glob("notes*"))]
    assert texts == ["mine", "simulated disk"]


def test_a_folder_of_exports_keeps_what_else_is_in_it(cli):
    command = ["export", "fit.h5", "--writer", "dynamite", "-o"]
    for _ in range(2):
        cli(*command, "deep/ours")
        Path("deep/ours/config.yaml").write_text("mine")
    assert len(list(Path("deep/ours").iterdir())) == 6
    Path("bins.dat").write_text("drawn by hand")
    before = contents()
    assert "bins.dat exists" in cli(*command, ".", fails=True)
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "name"), [*COMMANDS.items(), (RUN, "simulated.h5"), ("simulate", "simulated.fits")]
)
def test_an_output_that_ends_in_a_slash_is_a_folder(cli, command, name):
    cli("simulate")
    cli(*command.split(), "-o", "new/")
    assert list(Path("new").iterdir()) == [Path("new", name)]
    assert "is a file" in cli(*command.split(), "-o", "writers.py/", fails=True)


def test_an_output_that_ends_in_a_slash_is_a_folder_in_python_too():
    losvd.fit(losvd.simulate_spectra().spectra, "new/", iterations=20, max_extension=1)
    assert np.isfinite(losvd.load("new/fit.h5").table["v"][0])


def test_links_and_pipes_are_written_through(cli):
    Path("link.ecsv").symlink_to("real.ecsv")
    cli("export", "fit.h5", "--writer", "ecsv", "-o", "link.ecsv")
    assert Path("link.ecsv").is_symlink()
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    cli("export", "fit.h5", "--writer", "ecsv", "-o", "pipe")
    reader.join()
    assert received == [Path("real.ecsv").read_text()]
