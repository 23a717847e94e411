import subprocess
import sys

import pytest
from losvd_plugin_entropy import Entropy

import losvd
from losvd.testing import check_prior


def test_the_contract():
    check_prior(Entropy())


def test_the_command_recovers_the_kinematics_on_two_workers(tmp_path):
    losvd.simulate_spectra(v=60, sigma=140, snr=100, count=2).save(tmp_path / "galaxy.fits")
    command = "losvd run galaxy.fits --prior entropy -O entropy.stiffness=80"
    command += " --jobs 2 --velscale 70 --components 3"
    subprocess.run([sys.executable, "-m", *command.split()], cwd=tmp_path, check=True)
    fit = losvd.load(tmp_path / "galaxy.h5")
    assert fit.settings.sampler == "stan"
    assert fit.table["v"].value == pytest.approx([60, 60], abs=10)
    assert fit.table["sigma"].value == pytest.approx([140, 140], abs=10)
