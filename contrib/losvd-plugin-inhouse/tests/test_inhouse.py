import subprocess
import sys

import h5py
import numpy as np
import pytest
from losvd_plugin_inhouse import InHouse

import losvd
from losvd.testing import check_library


@pytest.fixture
def templates(tmp_path):
    """Populations at rest, at a resolving power of 1970 near 5100 A."""
    instrument = losvd.Spectrograph(4500, 5800, pixel=0.8, fwhm=2.58)
    stars = [
        losvd.simulate_spectra(sigma=4, snr=1e6, age=age, redshift=0, instrument=instrument)
        for age in (1, 2, 4, 7, 11, 15)
    ]
    with h5py.File(tmp_path / "ours.h5", "w") as file:
        file["wavelength"] = instrument.wavelengths.to("vacuum") / 10
        file["flux"] = np.vstack([star.spectra.flux for star in stars])
        file.attrs.update(resolving_power=1970, credit="Our group")
    return tmp_path / "ours.h5"


def test_the_contract(templates):
    assert len(check_library(InHouse(every=2), templates).flux) == 3


def test_the_command_recovers_the_kinematics(templates, tmp_path):
    losvd.simulate_spectra(v=60, sigma=140, snr=100).save(tmp_path / "galaxy.fits")
    command = [sys.executable, "-m", "losvd", "run", "galaxy.fits", "--templates", templates]
    subprocess.run(command, cwd=tmp_path, check=True)
    fit = losvd.load(tmp_path / "galaxy.h5")
    assert fit.provenance["template_credit"] == "Our group"
    assert (fit.table["v"][0], fit.table["sigma"][0]) == pytest.approx((60, 140), abs=8)
