"""A damaged file gives a one-line error or is fitted again, and never gives wrong numbers."""

from pathlib import Path

import numpy as np
import pytest

import losvd
from losvd.pipeline import execute

DATA = Path(__file__).parents[1] / "data"
RUN = ["run", "simulated.fits", "--iterations", 20, "--max-extension", 1, "--save-draws"]
DAMAGES = {
    "cut in half": lambda whole: whole[: len(whole) // 2],
    "half zeros": lambda whole: whole[: len(whole) // 2].ljust(len(whole), b"\0"),
    "last page zeros": lambda whole: whole[:-4096].ljust(len(whole), b"\0"),
    "first page zeros": lambda whole: whole[4096:].rjust(len(whole), b"\0"),
}
damages = pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)


def everything(result):
    if isinstance(result, losvd.RotationCurve):
        return result.draws, result.maps, result.rings, result.held_out, result.summary()
    arrays = [result.array(array.name) for array in result.schema.arrays]
    table = {name: column.value for name, column in result.table.columns.items()}
    return arrays, table, dict(result.draws), result.data.flux, result.bin_map, result.provenance


@pytest.mark.parametrize("name", ["format1.h5", "format1_curve.h5"])
def test_a_file_that_ends_in_zeros_is_refused_or_read_correctly(name, tmp_path):
    path = tmp_path / "results.h5"
    losvd.load(DATA / name).save(path)
    whole, expected = path.read_bytes(), everything(losvd.load(path))
    refused = 0
    for start in np.linspace(0, len(whole) - 20, 40).astype(int):
        path.write_bytes(whole[:start].ljust(len(whole), b"\0"))
        try:
            found = everything(losvd.load(path))
        except losvd.LosvdError:
            refused += 1
        else:
            np.testing.assert_equal(found, expected)
    assert refused > 35


@pytest.mark.parametrize("command", ["show", "plot", "report", "check", "rotcurve"])
@pytest.mark.parametrize("name", ["format1_cube.h5", "format1_curve.h5"])
def test_a_damaged_file_of_format_1_gets_a_one_line_error(cli, command, name):
    Path("old.h5").write_bytes(DAMAGES["half zeros"]((DATA / name).read_bytes()))
    assert "old.h5" in cli(command, "old.h5", fails=True).splitlines()[-1]


@damages
def test_a_run_sets_damaged_results_aside(cli, damage):
    cli("simulate")
    cli(*RUN)
    expected = everything(losvd.load("simulated.h5"))
    Path("simulated.h5").write_bytes(damaged := damage(Path("simulated.h5").read_bytes()))
    cli(*RUN)
    assert Path("simulated.old1.h5").read_bytes() == damaged
    np.testing.assert_equal(everything(losvd.load("simulated.h5")), expected)


@damages
def test_a_run_sets_a_damaged_partial_file_aside(cli, monkeypatch, damage):
    def interrupt(*_):
        raise KeyboardInterrupt

    cli("simulate", "--count", 3)
    with monkeypatch.context() as patch:
        patch.setattr(execute, "assemble", interrupt)
        with pytest.raises(KeyboardInterrupt):
            losvd.fit("simulated.fits", "fit.h5", iterations=20, max_extension=1, save_draws=True)
    (partial,) = Path().glob("*.partial")
    partial.write_bytes(damaged := damage(partial.read_bytes()))
    output = cli(*RUN, "-o", "fit.h5")
    assert "damaged" in output
    assert "3 of 3 bins fitted" in output
    assert [path.read_bytes() for path in Path().glob("fit.h5.*")] == [damaged]
