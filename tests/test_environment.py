"""Installations that are read-only, incomplete or in awkward folders, and configuration files."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import losvd
import losvd_plugins
from fit_helpers import QUICK
from losvd.cli.config import read_config
from losvd.stan import install

NORMAL = "parameters { real x; } model { x ~ normal(3, 0.1); }"


@pytest.mark.slow
def test_it_runs_where_neither_its_folder_nor_home_can_be_written(tmp_path):
    # Plain files take the place of the cache folders, so that not even root can write there.
    site, home = tmp_path / "site", tmp_path / "home"
    home.touch()
    for package in (losvd, losvd_plugins):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(package.__path__[0], site / package.__name__, ignore=ignored)
    for folder in [path for path in site.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_"))}
    environment |= {"HOME": str(home), "PYTHONPATH": str(site)}
    losvd.simulate_spectra().save(tmp_path / "one.fits")
    for command, expected in (
        ("run one.fits --save-draws", "NUMBA_CACHE_DIR"),
        ("plot one.h5 --chains --dpi 30", "Wrote"),
    ):
        done = subprocess.run(
            [sys.executable, "-m", "losvd", *command.split()],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        assert expected in done.stdout + done.stderr


def test_only_voronoi_binning_needs_vorbin(monkeypatch):
    def version(package):
        return importlib.metadata.version(package.replace("vorbin", "vorbin-is-missing"))

    cube = losvd.simulate_cube(8, snr=40).spectra
    assert "vorbin" in losvd.fit(cube, bins=[0], **QUICK).provenance["versions"]
    monkeypatch.setattr("losvd.results.versions.version", version)
    for module in ("vorbin", "vorbin.voronoi_2d_binning"):
        monkeypatch.setitem(sys.modules, module, None)
    assert losvd.fit(losvd.simulate_spectra().spectra, **QUICK).fitted.all()
    assert losvd.fit(cube, bins=[0], **QUICK).data.binning == "powerbin"
    with pytest.raises(losvd.LosvdError, match=r"needs the package vorbin.*another --binning"):
        losvd.fit(cube, binning="voronoi")


@pytest.mark.stan
@pytest.mark.parametrize("writable", [True, False])
def test_stan_builds_with_an_awkward_cache(tmp_path, monkeypatch, writable):
    cache = tmp_path / "Ana's caches: #1"
    if not writable:
        cache.touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    run = losvd.StanModel(NORMAL).sample({}, [{"x": 0.0}], seed=1)
    assert np.mean(run.variables["x"]) == pytest.approx(3, abs=0.03)
    assert len(list(tmp_path.rglob("model"))) == writable


def test_cmdstan_is_not_installed_where_make_cannot_build(monkeypatch):
    monkeypatch.setenv("HOME", "/Users/ana")
    monkeypatch.setenv("XDG_DATA_HOME", "/Users/ana/Library/Application Support")
    assert install._home() == Path("/Users/ana/.losvd")


def test_files_that_options_name_are_found_beside_the_configuration(cli):
    Path("project").mkdir()
    cli("simulate", "--cube", "--size", 4, "-o", "project/cube.fits")
    Path("project/circles.csv").write_text("x,y,radius\n0,0,9\n")
    Path("project/run.toml").write_text(
        'inputs = "cube.fits"\nbinning = "apertures"\n[options.apertures]\nfile = "circles.csv"\n'
    )
    assert "1 of 1 bins fitted" in cli("run", "--config", "project/run.toml")


@pytest.mark.parametrize("setting", ["sky", "mask", "lines", "fwhm"])
def test_a_file_that_a_configuration_names_is_found_beside_it(setting, tmp_path):
    (tmp_path / "named.txt").touch()
    (tmp_path / "run.toml").write_text(f'{setting} = "named.txt"\n')
    assert read_config(tmp_path / "run.toml") == {setting: str(tmp_path / "named.txt")}


def test_only_values_that_name_a_file_become_paths(tmp_path):
    (tmp_path / "stars").mkdir()
    (tmp_path / "lsf.txt").touch()
    (tmp_path / "run.toml").write_text(
        'templates = "folder:stars"\n'
        f'[options.any]\nfwhm = "lsf.txt"\nline = "stars"\nfolder = "stars"\nfile = ""\n'
        f'title = "{"long " * 99}"\n'
    )
    values = read_config(tmp_path / "run.toml")
    assert values["templates"] == f"folder:{tmp_path / 'stars'}"
    assert values["options"]["any"] == {
        "fwhm": str(tmp_path / "lsf.txt"),
        "line": "stars",
        "folder": str(tmp_path / "stars"),
        "file": "",
        "title": "long " * 99,
    }


def test_the_help_leads_with_a_few_everyday_options(cli):
    everyday, others = cli("run", "--help").split("Everyday options:")[1].split("The input:")
    assert "--redshift" in everyday and everyday.count("\n  -") <= 8
    assert "--adapt-delta" in others
