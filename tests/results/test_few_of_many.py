"""With `bins`, the file's size and the memory used depend only on the bins that are fitted."""

import pickle
import tracemalloc
from dataclasses import replace

import h5py
import numpy as np
import pytest

import losvd
from fit_helpers import QUICK, fit
from losvd.data import bin_rows

ROWS = 50_000


@pytest.mark.slow
def test_two_of_fifty_thousand_rows(tmp_path):
    one = losvd.simulate_spectra().spectra
    fit(one, **QUICK)  # so that compiling is not counted
    shape = (ROWS, len(one.wavelengths))
    many = replace(
        one, flux=np.broadcast_to(one.flux, shape), error=np.broadcast_to(one.error, shape)
    )
    tracemalloc.start()
    result = fit(many, output=tmp_path / "fit.h5", bins=[7, ROWS - 1], **QUICK)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # A single array of all the spectra would take 220 MB.
    assert peak < 120e6
    assert (tmp_path / "fit.h5").stat().st_size < 1e6
    assert np.flatnonzero(result.fitted).tolist() == [7, ROWS - 1]
    assert "2 of 50000 bins fitted" in result.summary()
    assert losvd.plot_bin(result, 7).axes
    with h5py.File(tmp_path / "fit.h5") as file:
        assert file["losvd/mean"].shape == result.losvd_mean.shape
        assert file["losvd/mean"][7].sum() == pytest.approx(1)
        assert np.isnan(file["spectra/flux"][8]).all()
        assert (file["spectra/pixel_status"][8] == losvd.PixelStatus.OUTSIDE).all()


@pytest.mark.parametrize("with_errors", [True, False])
def test_summing_on_demand_changes_no_number(monkeypatch, tmp_path, with_errors):
    spectra = losvd.simulate_cube(8, snr=60).spectra
    spectra = replace(spectra, error=spectra.error if with_errors else None, psf_fwhm=1.0)
    settings = {"bins": [1, 2], "snr": 60 if with_errors else 30, **QUICK}
    plain = fit(spectra, **settings)
    monkeypatch.setattr(bin_rows, "_MOST_UNUSED_VALUES", 100)
    lazy = fit(spectra, output=tmp_path / "fit.h5", **settings)
    assert isinstance(lazy.model, bin_rows.BinRows)
    assert lazy.provenance["fingerprint"] == plain.provenance["fingerprint"]
    for array in plain.schema.arrays:
        np.testing.assert_array_equal(lazy.array(array.name), plain.array(array.name))
    options = {"dynamite": {"pa": 30, "drop_flags": "none"}}
    for writer in ("fits", "html", "bayes-losvd", "dynamite"):
        assert losvd.export(lazy, writer, tmp_path / writer, options=options).exists()


@pytest.mark.parametrize(
    "use",
    [
        lambda rows: rows[3],
        lambda rows: rows[-1, 1],
        lambda rows: rows[3, [0, 1]],
        lambda rows: rows[[9, 3, 4]],
        lambda rows: rows[[3, 9], [0, 1]],
        lambda rows: rows[np.arange(12) > 2, :, 0],
        lambda rows: rows[2:5, 1],
        lambda rows: rows[..., 0],
        lambda rows: rows[:, None],
        lambda rows: rows[np.array([[3, 4]])],
        lambda rows: 2 * rows @ np.ones(3),
        lambda rows: rows.sum(axis=1),
        lambda rows: np.nanmax(rows, axis=0),
        lambda rows: list(rows),
        lambda rows: pickle.loads(pickle.dumps(rows))[9],
    ],
)
def test_sparse_bin_rows_behave_as_the_full_array(monkeypatch, use):
    held = np.arange(12.0).reshape(2, 2, 3), np.array([3, 9]), 12, np.nan
    whole = bin_rows.spread_rows(*held)
    monkeypatch.setattr(bin_rows, "_MOST_UNUSED_VALUES", 10)
    np.testing.assert_array_equal(use(bin_rows.spread_rows(*held)), use(whole), strict=True)
