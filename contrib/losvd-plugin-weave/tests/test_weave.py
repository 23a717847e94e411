import subprocess
import sys

import numpy as np
import pytest
from astropy.io import fits
from losvd_plugin_weave import Weave

import losvd
from losvd.testing import check_reader


@pytest.fixture
def galaxy(tmp_path):
    """A simulated disk in tmp_path/cube.fit, in counts, with one dead spaxel."""
    # The default templates are not sharp enough to simulate R = 2500 itself.
    blue_arm = losvd.Spectrograph(4800, 5600, pixel=0.5, fwhm=2.6)
    simulation = losvd.simulate_cube(6, snr=200, instrument=blue_arm)
    spectra = simulation.spectra
    sensitivity = np.linspace(3e-18, 1e-18, spectra.flux.shape[1])
    weight = (sensitivity / (1e-16 * spectra.error.astype(float))) ** 2
    weight[0] = 0
    header = fits.Header.fromstring(spectra.footprint.wcs)
    header.update(WCSAXES=3, CTYPE3="AWAV", CUNIT3="Angstrom", CRVAL3=4800, CRPIX3=1, CDELT3=0.5)
    primary = fits.Header({"CAMERA": "WEAVEBLUE", "OBSMODE": "LIFU", "MODE": "LOWRES"})
    hdus = [
        fits.PrimaryHDU(header=primary),
        fits.ImageHDU(
            (1e-16 * spectra.flux / sensitivity).T.reshape(-1, 6, 6), header, "BLUE_DATA"
        ),
        fits.ImageHDU(weight.T.reshape(-1, 6, 6), header, "BLUE_IVAR"),
        fits.ImageHDU(sensitivity, name="BLUE_SENSFUNC"),
    ]
    fits.HDUList(hdus).writeto(tmp_path / "cube.fit")
    return simulation


def test_the_contract_and_the_calibration(galaxy, tmp_path):
    spectra = check_reader(Weave(), tmp_path / "cube.fit")
    assert 1e16 * spectra.flux[5] == pytest.approx(galaxy.spectra.flux[5], rel=1e-5)
    assert 1e16 * spectra.error[5] == pytest.approx(galaxy.spectra.error[5], rel=1e-5)
    assert spectra.fwhm[400] == pytest.approx(5000 / 2500)


def test_the_command_recovers_the_kinematics(galaxy, tmp_path):
    # The fit uses the simulation's own templates, so that only the reader is tested.
    command = "losvd run cube.fit --reader weave --templates miuscat -o fit.h5"
    subprocess.run([sys.executable, "-m", *command.split()], cwd=tmp_path, check=True)
    fit = losvd.load(tmp_path / "fit.h5")
    assert fit.bin_map[0, 0] == -1
    assert len(fit) >= 4
    # Velocities are relative to the measured redshift.
    shift = 299792.458 * np.log((1 + fit.table["redshift"][0]) / 1.01)
    light = np.median(galaxy.spectra.flux, axis=1)
    for row in fit.table:
        true = (light * (fit.bin_map.ravel() == row["bin"])) @ galaxy.losvd
        mean = np.average(galaxy.velocity, weights=true)
        std = np.average((galaxy.velocity - mean) ** 2, weights=true) ** 0.5
        assert abs(row["mean"] + shift - mean) < 4 * row["mean_err"] < 40
        # The simulated lines are 38 km/s broader than the nominal resolution says.
        assert abs(row["std"] - np.hypot(std, 38)) < 4 * row["std_err"]
