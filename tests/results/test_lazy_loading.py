"""Arrays that are read on demand give the file's numbers, or an error that says why they cannot."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import losvd
from losvd.data.bin_rows import BinRows
from losvd.results import bin_datasets

CUBE = Path(__file__).parents[1] / "data/format1_cube.h5"


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A fit with one bin left out, whose arrays count as large and are read a few rows ahead."""
    monkeypatch.setattr(bin_datasets, "_LAZY_FROM", 10)
    monkeypatch.setattr(bin_datasets, "_READ_AHEAD", 2500)
    losvd.load(CUBE).save(tmp_path / "fit.h5")
    return tmp_path / "fit.h5"


def test_every_array_is_that_of_a_whole_read(path):
    whole, lazy = losvd.load(path), losvd.load(path, lazy=True)
    assert isinstance(whole.model, np.ndarray) and isinstance(lazy.model, BinRows)
    lazy = replace(lazy, model=pickle.loads(pickle.dumps(lazy.model)))
    indices = [*range(36), 5, -1, [9, 3, 9, 4], slice(None), slice(0), (slice(2, 30, 3), 1)]
    for name in ("model", "pixel_status", "losvd_covariance"):
        for index in indices:
            expected = whole.array(name)[index]
            np.testing.assert_array_equal(lazy.array(name)[index], expected, strict=True)
    lazy.model[7][:] = 0
    np.testing.assert_array_equal(lazy.model[7], whole.model[7])


@pytest.mark.parametrize("writer", ["fits", "html", "bayes-losvd"])
def test_exports_are_those_of_a_whole_read(path, writer):
    first = losvd.export(losvd.load(path), writer, path.with_name("whole"))
    second = losvd.export(path, writer, path.with_name("lazy"))
    if writer != "bayes-losvd":
        assert first.read_bytes() == second.read_bytes()
        return
    # HDF5 records the time at which a dataset was made.
    with h5py.File(first) as one, h5py.File(second) as other:
        for name in ("in/spec_obs", "in/sigma_obs", "out/20/losvd", "out/20/bestfit"):
            np.testing.assert_array_equal(one[name], other[name])


@pytest.mark.parametrize(
    "change",
    [
        lambda path, other: losvd.load(other).save(path),
        lambda path, other: shutil.copy2(other, path),
        lambda path, other: path.write_text("no results"),
        lambda path, other: path.unlink(),
    ],
    ids=["saved over", "copied over", "spoilt", "removed"],
)
def test_a_file_that_changed_after_loading_is_refused(path, change):
    fit, other = losvd.load(path), path.with_name("other.h5")
    replace(fit, model=2 * fit.model).save(other)
    lazy = losvd.load(path, lazy=True)
    change(path, other)
    with pytest.raises(losvd.LosvdError, match=r"fit\.h5 was changed or removed"):
        lazy.model[0]


def test_damage_is_reported_when_it_is_read(path, cli):
    with h5py.File(path) as file:
        start = file["spectra/model"].id.get_chunk_info_by_coord((20, 0)).byte_offset
    with path.open("r+b") as stream:
        stream.seek(start + 1000)
        stream.write(b"damage")
    with pytest.raises(losvd.LosvdError, match="is damaged"):
        losvd.load(path)
    assert losvd.load(path, lazy=True).model[0].any()
    assert "fit.h5 is damaged" in cli("report", path, fails=True)
