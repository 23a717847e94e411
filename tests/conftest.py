import gc
import logging
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from losvd.cli import main

# No test may download templates, so their address is one that cannot be opened.
os.environ["LOSVD_TEMPLATES_URL"] = "offline:"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and mocks, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the real data in ../shared")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `losvd ARGUMENTS` in an empty folder; `fails=True` expects a one-line error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        if fails:
            assert result.output.splitlines()[-1].startswith("Error: "), result.output
        return result.output

    return run


@pytest.fixture(scope="module")
def browser():
    """Chromium, without a network. CI must have it; elsewhere the test is skipped without it."""
    from playwright.sync_api import sync_playwright

    if (chromium := shutil.which("chromium")) is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("needs chromium on PATH")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*offline, "--disable-gpu"])


@pytest.fixture(autouse=True)
def _quiet_afterwards():
    """The command line turns on messages, which must not leak into the next test."""
    yield
    gc.unfreeze()
    for package in ("losvd", "losvd_plugins"):
        logging.getLogger(package).handlers.clear()
        logging.getLogger(package).setLevel(logging.NOTSET)
