"""Downloads, from a server of the test's own. No test may reach the real one."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import platformdirs
import pytest

import losvd
from input_files import default_library
from losvd import LosvdError
from losvd.prepare.libraries import load_library
from losvd_plugins.libraries import downloads


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.requests.append(self.path)

    def log_error(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves both libraries, which here are the embedded stars in vacuum."""
    stars, served = default_library(), tmp_path / "served"
    served.mkdir()
    for name in downloads.CHECKSUMS:
        np.savez(
            served / name,
            templates=stars.flux[130:150:5].T.reshape(-1, 2, 2),
            lam=stars.wavelengths.to("vacuum"),
            fwhm=2.51,
            ages=[1.0, 10],
            metals=[0, 0.2],
        )
        checksum = downloads.git_checksum((served / name).read_bytes())
        monkeypatch.setitem(downloads.CHECKSUMS, name, checksum)
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=served)) as running:
        running.requests, running.folder = [], served
        monkeypatch.setenv(downloads.MIRROR_VARIABLE, f"http://127.0.0.1:{running.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "cache")
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def test_the_checksum_matches_that_of_git():
    assert downloads.git_checksum(b"") == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


@pytest.mark.parametrize(("name", "author"), [("xsl", "Verro"), ("emiles", "Vazdekis")])
def test_a_library_is_fetched_once(server, capsys, name, author):
    first, second = load_library(name), load_library(name)
    assert server.requests == [f"/spectra_{name}_9.0.npz"]
    assert "100%" in capsys.readouterr().err
    assert author in first.credit and first.ages.tolist() == second.ages.tolist() == [1, 1, 10, 10]
    assert first.wavelengths.medium == "vacuum"


@pytest.mark.parametrize("fault", ["missing", "a login page", "cut short"])
def test_a_failed_download_says_what_to_put_where(server, tmp_path, fault):
    source, cached = server.folder / "spectra_xsl_9.0.npz", tmp_path / "cache/templates"
    whole = source.read_bytes()
    source.unlink()
    if fault != "missing":
        source.write_bytes(whole[:999] if fault == "cut short" else b"<html>")
    with pytest.raises(LosvdError, match=r"could not download http://127.*/spectra_xsl") as refusal:
        load_library("xsl")
    assert f"save it as {cached / source.name}" in str(refusal.value)
    assert not list(cached.iterdir())
    (cached / source.name).write_bytes(whole)
    assert len(load_library("xsl").flux) == 4


@pytest.mark.parametrize(
    "settings", [{}, {"redshift": 0.0}, {"redshift": 0.0, "window": (22e3, 23e3)}]
)
def test_data_beyond_the_embedded_templates_are_refused_with_advice(settings):
    at = np.arange(21_000, 24_000, 2.5)
    flux = np.random.default_rng(0).normal(1, 0.01, at.size)
    with pytest.raises(LosvdError, match=r"templates.*--templates xsl"):
        losvd.fit_arrays(at, flux, fwhm=5, **settings)
