"""Wheels built here, installed in a clean environment, and used away from the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
CONTRIB = sorted(path.name for path in (ROOT / "contrib").iterdir() if path.is_dir())


def run(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.stan
def test_the_demo_and_the_contributed_plugins_work_from_wheels(tmp_path):
    wheels, programs = tmp_path / "wheels", tmp_path / "venv/bin"
    sources = [ROOT, *(ROOT / "contrib" / name for name in CONTRIB)]
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", wheels, *sources, cwd=tmp_path)
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    install = programs / "python", "-m", "pip", "install", "--no-compile", "--find-links", wheels
    # The wheel is given by its path, so that pip cannot install another package of that name.
    run(*install, *wheels.glob("losvd-*.whl"), "pytest", cwd=tmp_path)

    assert "losvd-plugin" not in run(programs / "losvd", "plugins", cwd=tmp_path)
    assert "5 of 5 bins fitted" in run(programs / "losvd", "demo", cwd=tmp_path)
    made = {path.name for path in (tmp_path / "losvd-demo").iterdir()}
    assert {"manga.h5", "counter-rotating-maps.png", "rotation-curve.png"} <= made

    assert len(CONTRIB) == 4
    for name in CONTRIB:
        run(*install, "--no-index", name, cwd=tmp_path)
        assert f"[{name} 0.1.0]" in run(programs / "losvd", "plugins", cwd=tmp_path)
        shutil.copytree(ROOT / "contrib" / name / "tests", tmp_path / name)
        assert "2 passed" in run(programs / "python", "-m", "pytest", name, cwd=tmp_path)
