"""The gas's kinematic axis, the galaxy's coordinates, and the notes that `measure` gives."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.wcs import WCS
from known_fits import V_SYS, described, disk, known_cube, sky_header

import losvd

APERTURE = {"radius": 4, "ellipticity": 0, "pa": 0}


def noisy_cube(velocity, gas=None, seed=0, **options):
    """A cube whose stars and gas move as functions of (x, y), with errors of 5 and 4 km/s."""
    fit, rng = known_cube((24, 24), **options), np.random.default_rng(seed)
    table, place = fit.table, (fit.data.x, fit.data.y)
    table["v"][:] = table["mean"][:] = rng.normal(velocity(*place), 5)
    table["v_err"][:] = table["mean_err"][:] = 5
    table["mean_syserr"][:] = 0
    table["gas_v"][:] = np.nan if gas is None else rng.normal(gas(*place), 4)
    table["gas_v_err"][:] = 4
    return fit


def notes_of(fit, **options):
    return " ".join(losvd.measure(fit, **APERTURE | options).notes)


@pytest.mark.parametrize(("angle", "word"), [(0, None), (90, "misaligned"), (180, "counter-rot")])
def test_misalignments_are_within_their_errors(angle, word):
    pulls = []
    for seed in range(5):
        fit = noisy_cube(lambda x, y: disk(x, y, 300), lambda x, y: disk(x, y, 300 + angle), seed)
        found = losvd.measure(fit, **APERTURE)
        assert found["misalignment_err"] < 2
        assert abs((found["pa_gas"] - 120 - angle) % 360 - 180) < 4 * found["pa_gas_err"]
        pulls.append((found["misalignment"] - angle) / found["misalignment_err"])
    assert np.sqrt(np.mean(np.square(pulls))) < 1.8
    said = " ".join(found.notes)
    assert f"The gas is {word}" in said if word else "The gas is" not in said


def test_without_gas_there_is_no_angle():
    found = losvd.measure(noisy_cube(lambda x, y: disk(x, y, 30)), **APERTURE)
    assert np.isnan([found["pa_gas"], found["misalignment"]]).all()
    assert "core" not in " ".join(found.notes) and not found.doubts


def test_a_counter_rotating_core_is_named():
    def reversed_within_two_arcsec(x, y):
        return V_SYS + (disk(x, y, 30) - V_SYS) * np.tanh(np.hypot(x, y) - 2.5)

    assert "counter-rotating core" in notes_of(noisy_cube(reversed_within_two_arcsec))


@pytest.mark.parametrize("orientation", [{}, {"rotation": 70, "mirrored": True}], ids=str)
def test_the_row_has_the_name_and_the_position(orientation):
    fit = described(known_cube(**orientation), name="NGC 1")
    grid = fit.footprint
    found = losvd.measure(fit, centre=(grid.x[5, 9], grid.y[5, 9]), **APERTURE)
    expected = WCS(sky_header((12, 16), **orientation)).pixel_to_world_values(9, 5)
    np.testing.assert_allclose([found["ra"], found["dec"]], expected, atol=2e-6)
    assert found["name"] == "NGC 1"


def test_a_cube_without_seeing_is_said_to_be_as_observed():
    said = notes_of(known_cube())
    assert "as observed" in said and "losvd joint --psf" in said


@pytest.mark.parametrize("brightness", [1.0, 0.5])
def test_the_second_of_two_galaxies_is_named(brightness):
    fit = noisy_cube(lambda x, y: 130 * np.tanh(x))
    x, y = fit.footprint.x.ravel(), fit.footprint.y.ravel()
    light = np.exp(-np.hypot(x + 2.25, y) / 1.5) + brightness * np.exp(-np.hypot(x - 2.25, y) / 1.5)
    found = losvd.measure(replace(fit, data=replace(fit.data, spectrum_signal=light)), **APERTURE)
    (doubt,) = [text for text in found.doubts if "second nucleus" in text]
    assert "x = 2.2" in doubt.replace("2.3", "2.2") and "x = -2.2" in doubt.replace("2.3", "2.2")


@pytest.mark.slow
@pytest.mark.parametrize("angle", [0, 90, 180])
def test_the_misalignment_of_a_simulated_galaxy_is_within_its_error(angle):
    stars = losvd.simulate_cube(12, snr=30, pa=70, seed=angle).spectra
    with_gas, without = (
        losvd.simulate_cube(12, snr=1e6, pa=70 + angle, gas=width).spectra for width in (4, 0)
    )
    galaxy = replace(stars, flux=stars.flux + with_gas.flux - without.flux)
    found = losvd.measure(losvd.fit(galaxy, snr=20, iterations=100, max_extension=1, jobs=1))
    assert abs(found["misalignment"] - angle) < 2.5 * found["misalignment_err"] < 12


@pytest.mark.slow
def test_a_joint_fit_gives_lambda_r_corrected_for_seeing():
    galaxy = losvd.simulate_cube(20, snr=40, seeing=5.0)
    x, y, truth = galaxy.spectra.x, galaxy.spectra.y, galaxy.truth
    radius = np.hypot(0.75**0.5 * y - 0.5 * x, 2 * (0.75**0.5 * x + 0.5 * y))
    weight = np.exp(-radius / 6) * np.hypot(x, y) * (radius <= 8)
    true = weight @ abs(truth["mean"].value) / (weight @ np.hypot(truth["mean"], truth["std"]))
    found = losvd.measure(losvd.joint(galaxy.spectra), radius=8, ellipticity=0.5, pa=30)
    assert abs(found["lambda_r"] - true) < 2 * found["lambda_r_err"] < 0.08
    assert found["lambda_r_seen"] < true - 0.08 and "seeing" not in " ".join(found.notes)
