"""Many bins: workers, clusters, interruptions, and the results file."""

import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from astropy import units
from astropy.table import Table

import losvd
from fit_helpers import QUICK, fit

BINS = 30
# A single-file plugin that is slow enough to interrupt, and draws what `rw` draws.
SLOW_PRIOR = """
import time
import losvd
from losvd_plugins.priors.smoothing import RandomWalk

LOSVD_API = 1

class Slow(RandomWalk):
    name = "slow"

    def native_chain(self, likelihood, rng):
        time.sleep(0.04)
        return super().native_chain(likelihood, rng)

@losvd.hookimpl
def losvd_priors():
    return [Slow]
"""
RUN = ["run", "many.fits", "-o", "fit.h5", "--plugin", "slow.py", "--prior", "slow"]


@pytest.fixture(scope="module")
def simulation():
    return losvd.simulate_spectra("skewed", count=BINS)


@pytest.fixture(scope="module")
def reference(simulation, tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "many.fits"
    simulation.save(path)
    return losvd.fit(path, prior="rw", jobs=1)


@pytest.fixture
def folder(simulation, tmp_path):
    simulation.save(tmp_path / "many.fits")
    (tmp_path / "slow.py").write_text(SLOW_PRIOR)
    return tmp_path


def same_numbers(path, reference):
    found = losvd.load(path)
    arrays = ("losvd_mean", "losvd_quantiles", "model")
    equal = [
        np.array_equal(getattr(found, a), getattr(reference, a), equal_nan=True) for a in arrays
    ]
    return all(equal) and np.array_equal(found.table["sigma"], reference.table["sigma"])


@contextmanager
def start(folder, *arguments, **options):
    command = [sys.executable, "-m", "losvd", *RUN, *arguments]
    options |= {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    # A shell's background jobs ignore Ctrl-C, and so would their children.
    options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    with subprocess.Popen(command, cwd=folder, **options) as process:
        try:
            yield process
            process.wait(60)
        finally:
            process.kill()


def wait_for_bins(folder, process, count=4):
    while process.poll() is None:
        for path in folder.glob("*.partial"):
            with closing(sqlite3.connect(path)) as database, suppress(sqlite3.OperationalError):
                if database.execute("SELECT count(*) FROM bins").fetchone()[0] >= count:
                    return
        time.sleep(0.05)
    pytest.fail(f"the run ended early: {process.stderr.read()}")


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_resumes_to_the_same_numbers(cli, folder, reference, stop):
    with start(folder, "--jobs", "2") as process:
        wait_for_bins(folder, process)
        os.killpg(process.pid, stop)
        message = process.stderr.read()
    assert process.returncode != 0
    assert stop == signal.SIGKILL or "same command to resume" in message
    assert not (folder / "fit.h5").exists()

    assert "Resuming" not in cli(*RUN, "--seed", 1, "--bins", 0)
    assert "Resuming" in cli(*RUN, "--jobs", 1)
    assert same_numbers("fit.h5", reference)
    assert losvd.load("fit.old1.h5").settings.seed == 1
    assert not list(folder.glob("*.partial"))


@pytest.mark.slow
def test_a_full_disk_loses_nothing(cli, folder, reference):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    cli(*RUN, "--bins", 0)
    with start(folder, "--jobs", "1", preexec_fn=small_files) as process:
        assert "free some space" in process.stderr.read().splitlines()[-1]
    assert process.returncode == 1
    assert losvd.load("fit.h5").fitted.sum() == 1
    assert "Resuming" in cli(*RUN, "--jobs", 1)
    assert same_numbers("fit.h5", reference)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_numbers_even_if_a_worker_dies(folder, reference):
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        workers = list(client.run(os.getpid).values())
        with start(folder, "--scheduler", cluster.scheduler_address) as process:
            wait_for_bins(folder, process)
            os.kill(workers[0], signal.SIGKILL)
            assert not (folder / "fit.h5").exists()
            message = process.stderr.read()
        assert process.returncode == 0, message
    assert same_numbers(folder / "fit.h5", reference)


@pytest.mark.slow
def test_a_bin_without_data_stops_no_other_on_two_workers(simulation):
    flux = simulation.spectra.flux[:8].copy()
    flux[3] = np.nan
    spectra = replace(simulation.spectra, flux=flux, error=simulation.spectra.error[:8])
    result = fit(spectra, prior="rw", jobs=2)
    assert result.fitted.tolist() == [True] * 3 + [False] + [True] * 4
    assert result.table["flags"][3] == "failed"
    assert "finite flux" in result.table["note"][3]
    assert "1 failed" in result.summary()


def test_a_bins_numbers_depend_on_the_seed_but_not_on_the_other_bins(folder, reference):
    alone = losvd.fit(folder / "many.fits", prior="rw", bins="2,5-6")
    assert np.flatnonzero(alone.fitted).tolist() == [2, 5, 6]
    assert list(alone.table["v", "sigma", "h4_err"][5]) == list(
        reference.table["v", "sigma", "h4_err"][5]
    )
    assert alone.table["flags"][0] == "not_fitted"
    other = losvd.fit(folder / "many.fits", prior="rw", bins=[5], seed=1)
    assert 0 < abs(other.table["sigma"][5] - alone.table["sigma"][5]) < alone.table["sigma_err"][5]


def test_the_results_file_holds_what_outside_scripts_rely_on(cli):
    cli("simulate", "--cube", "--size", 3, "--snr", 200, "-o", "cube.fits")
    cli("run", "cube.fits", "--binning", "none", "--bins", "0,4", "--save-draws")
    with h5py.File("cube.h5") as file:
        size = len(file["velocity"])
        assert file.attrs["format_version"] == 2
        assert "Vazdekis" in file.attrs["provenance"]
        assert file["losvd/hdi68"].shape == (9, 2, size)
        assert file["losvd/quantiles"].shape == (9, 7, size)
        assert file["bin_map"][:].tolist() == np.arange(9).reshape(3, 3).tolist()
        assert file["losvd/mean"][4].sum() == pytest.approx(1)
        assert np.isnan(file["losvd/mean"][1]).all()

    result = losvd.load("cube.h5")
    draws = result.draws[4]["losvd"].reshape(-1, size)
    assert list(result.draws) == [0, 4]
    assert result.losvd_covariance[4] == pytest.approx(np.cov(draws.T), abs=1e-6)
    low, middle, high = np.percentile(result.draws[4]["sigma"], [15.9, 50, 84.1])
    assert list(result.table["sigma", "sigma_err"][4]) == pytest.approx(
        [middle, (high - low) / 2], rel=1e-4
    )

    cli("export", "cube.h5", "--writer", "ecsv")
    names = "bin x y snr v v_err sigma sigma_err h3 h3_err h4 h4_err mean mean_err std std_err"
    assert Table.read("cube.ecsv").colnames[:21] == f"{names} p_multi chi2 ess rhat flags".split()
    assert "2 of 9 bins fitted" in cli("show", "cube.h5")
    assert '"numba"' in cli("show", "cube.h5", "--settings")

    repeated = losvd.fit(result.provenance["input"], **asdict(result.settings))
    assert np.array_equal(repeated.losvd_mean, result.losvd_mean, equal_nan=True)


def test_a_file_of_format_1_is_read_completely():
    """tests/data/format1.h5 is a released file. It must never be remade."""
    result = losvd.load(Path(__file__).parents[1] / "data/format1.h5")
    assert result.bin_map.tolist() == [[0, 1], [2, 3]]
    assert result.fitted.tolist() == [True, False, False, False]
    assert result.draws[0]["losvd"].mean(axis=(0, 1)) == pytest.approx(
        result.losvd_mean[0], abs=1e-6
    )
    assert result.settings.prior == "mixture"
    assert np.nanmedian(result.model[0] / result.data.flux[0]) == pytest.approx(1, abs=0.01)


def test_an_earlier_result_is_kept_and_changed_input_is_refitted(cli, tmp_path):
    cli("simulate", "--sigma", 100)
    cli("run", "simulated.fits", "--prior", "gh")
    assert "already holds" in cli("run", "simulated.fits", "--prior", "gh")
    (tmp_path / "simulated.fits").unlink()
    cli("simulate", "--sigma", 200)
    assert "Kept the earlier" in cli("run", "simulated.fits", "--prior", "gh")
    old, new = (
        losvd.load(name).table["sigma"][0] for name in ("simulated.old1.h5", "simulated.h5")
    )
    assert (old, new) == pytest.approx((100, 200), rel=0.15)


def test_several_inputs_and_a_config_file(cli, tmp_path):
    cli("simulate", "-o", "a.fits")
    cli("simulate", "-o", "b.fits")
    (tmp_path / "run.toml").write_text(
        'prior = "rw"\nwindow = [4900, 5400]\nseed = 3\nmax-extension = 2\n'
    )
    command = "run a.fits gone.fits b.fits --config run.toml --seed 4 -o out"
    message = cli(*command.split(), fails=True)
    assert "1 of 3 inputs" in message
    settings = losvd.load("out/b.h5").settings
    assert (settings.prior, settings.window, settings.seed) == ("rw", (4900, 5400), 4)
    (tmp_path / "run.toml").write_text("redshfit = 0.1")
    assert "did you mean 'redshift'" in cli("run", "a.fits", "--config", "run.toml", fails=True)


def test_arrays_with_units_and_masks(simulation):
    spectra = simulation.spectra
    wavelength, flux, error = spectra.wavelengths.values, spectra.flux[0], spectra.error[0]
    spoiled = np.ma.masked_greater(np.where(np.arange(len(flux)) == 300, 50, flux), 10)
    known = {"medium": "air", "redshift": 0.01, "clip": False, **QUICK}
    result = losvd.fit_arrays(
        wavelength / 10 * units.nm, spoiled, error, fwhm=0.28 * units.nm, **known
    )
    assert result.table["std"][0] == pytest.approx(simulation.truth["std"][0], rel=0.15)
    assert result.table["chi2"][0] < 1.3
    estimated = losvd.fit_arrays(wavelength, flux, fwhm=2.8, **known)
    assert estimated.table["snr"][0] == pytest.approx(50, rel=0.3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--window", 7000, 8000], "outside the data"),
        (["--window", 5500, 4800], "LO below HI"),
        (["--redshift", 0.5, "--window", 3200, 3700], "outside the templates"),
        (["--mask", "all.txt"], "left unmasked"),
        (["--mask", "gone.txt"], "gone.txt"),
        (["--prior", "mixtrue"], "did you mean 'mixture'"),
        (["--reducer", "svd"], "unknown reducer"),
        (["--templates", "some/folder"], "do not exist"),
        (["-O", "mixture.gausians=3"], "did you mean 'gaussians'"),
        (["-O", "mixture.gaussians=1"], ">= 2"),
        (["--bins", 1], "0 to 0"),
        (["--bins", "a"], "0,3,5-9"),
        (["--velscale", 0.1], "limits of 5 to 301"),
        (["--vmax", 1e6], "vmax"),
        (["--components", 5000], "components"),
        (["--window", 4800, 5200, "--window", 5100, 5500], "overlap"),
        (["--fwhm", -1], "fwhm"),
        (["-o", "simulated.fits"], "is the input"),
        (["-o", "no/such/fit.h5"], "cannot write"),
    ],
)
def test_bad_input_gets_a_one_line_error(cli, tmp_path, arguments, cause):
    cli("simulate")
    (tmp_path / "all.txt").write_text("5100 2000 everything\n")
    assert cause in cli("run", "simulated.fits", *arguments, fails=True).splitlines()[-1]
    assert {path.name for path in tmp_path.iterdir()} == {"simulated.fits", "all.txt"}


def test_missing_truncated_and_foreign_files(cli, tmp_path):
    cli("simulate", "--count", 5)
    (tmp_path / "cut.fits").write_bytes((tmp_path / "simulated.fits").read_bytes()[:9000])
    assert "truncated" in cli("run", "cut.fits", fails=True)
    assert "check the path" in cli("run", "gone.fits", fails=True)
    assert "results file" in cli("show", "simulated.fits", fails=True)
    assert "Kept the earlier" in cli("simulate")
    (tmp_path / "notes.txt").write_text("Mine")
    assert "exists" in cli("simulate", "-o", "notes.txt", fails=True)
    with h5py.File("future.h5", "w") as file:
        file.attrs.update(kind="fit", format_version=99)
    assert "newer losvd" in cli("show", "future.h5", fails=True)


def test_without_cmdstan_only_stan_is_refused(folder):
    environment = {k: v for k, v in os.environ.items() if k not in ("CMDSTAN", "XDG_DATA_HOME")}
    with start(folder, "--sampler", "stan", env=environment | {"HOME": str(folder)}) as process:
        assert "losvd install-stan" in process.stderr.read()
    assert process.returncode == 1
