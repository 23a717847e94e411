"""Runs the manual's commands and examples, each page in a folder of its own.

A block whose first line is a comment with a file name is saved as that file. A block that follows
an HTML comment, which gives the reason, is not run.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from astropy.io import fits

import losvd
from fit_helpers import LIBRARY
from losvd.cli import main
from losvd.registry import KINDS
from losvd.results.declarations import FIT_SCHEMA
from losvd.results.printing import schema_tables

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?<!-->\n)^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NEED_STAN = ("priors.md", "plugins.md")


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    """The files that the examples need, except the tutorial's, which makes its own."""
    folder = tmp_path_factory.mktemp("examples")
    galaxy = losvd.simulate_cube(12, snr=45)
    galaxy.save(folder / "cube.fits")
    cube = folder / "cube.fits"
    losvd.fit(cube, folder / "fit.h5", snr=40, save_draws=True, jobs=1)
    losvd.export(folder / "fit.h5", "arviz", folder / "fit.nc")
    header = fits.Header.fromstring(galaxy.spectra.footprint.wcs)
    noisy = np.random.default_rng(0).normal(galaxy.truth["mean"].value, 4).reshape(12, 12)
    fits.writeto(folder / "map.fits", noisy, header)
    fits.writeto(folder / "bins.fits", np.arange(144).reshape(12, 12) // 72)
    (folder / "circles.csv").write_text("x,y,radius\n0,0,4\n8,8,4\n")
    axis = fits.Header({"CRVAL1": LIBRARY.wavelengths.values[0], "CDELT1": 0.9, "CRPIX1": 1})
    for name in ("MILES_BASTI_KB", "my_stars"):
        (folder / name).mkdir()
        for age, flux in zip(LIBRARY.ages[130:150:4], LIBRARY.flux[130:150:4], strict=True):
            fits.writeto(
                folder / name / f"Mkb1.30Zp0.06T{age:07.4f}_iTp0.00_baseFe.fits", flux, axis
            )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.stan] * (page.name in NEED_STAN))
        for page in PAGES
        if BLOCK.search(page.read_text())
    ],
)
def test_the_examples_run(page, tmp_path, request):
    if page.name != "tutorial.md":
        shutil.copytree(request.getfixturevalue("example_files"), tmp_path, dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\w+\.(py|toml))\n", code):
            (tmp_path / named[1]).write_text(code)
        elif language != "toml":
            command = ["bash", "-ec"] if language == "sh" else [sys.executable, "-c"]
            environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
            done = subprocess.run(
                [*command, code], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
            ]


def test_every_command_option_hook_flag_and_page_is_documented():
    def text(name):
        return (ROOT / name).read_text()

    for command in main.list_commands(click.Context(main)):
        assert f"`losvd {command}`" in text("docs/reference.md")
    for option in main.commands["run"].params:
        assert isinstance(option, click.Argument) or f"`{option.opts[-1]}`" in text(
            "docs/reference.md"
        )
    for kind in KINDS:
        assert f"`{kind.hook}`" in text("docs/plugins.md")
    for table in schema_tables(FIT_SCHEMA).values():
        assert table in text("docs/results.md"), "run `make docs`"
    for page in PAGES[1:]:
        assert f"docs/{page.name}" in text("README.md")
