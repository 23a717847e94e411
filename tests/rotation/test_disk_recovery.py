"""Known disks are recovered, and the notes say what the data cannot constrain."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_disks import MockDisk

import losvd
from losvd.base.arrays import SPEED_OF_LIGHT
from losvd_plugins.analyses.rotation.photometry import Photometry
from losvd_plugins.analyses.rotation.prepare import prepare

RADII = np.array([2.0, 5.0, 8.0, 12.0])
LUMPY = MockDisk(amplitude=8, length=4, seed=3)


def field_psf(field):
    """The mocks are free of seeing unless they state one, and these tests say so."""
    return 0 if isinstance(field, losvd.VelocityField) and field.psf_fwhm is None else None


def fit(field, **settings):
    return losvd.rotcurve(
        field, **{"model": "gp", "psf": field_psf(field), "radii": RADII, "seed": 1, **settings}
    )


def assert_holds(curve, name, truth, deviations=3):
    value, error = curve.estimate(name)
    assert (np.abs(value - truth) < deviations * error).all(), (name, value, error, truth)


def says(curve, words):
    return words in curve.summary()


@pytest.fixture(scope="module")
def lumpy():
    return {model: fit(LUMPY.observe(), model=model) for model in ("gp", "poly")}


def test_gp_recovers_a_disk_with_correlated_residuals(lumpy):
    curve = lumpy["gp"]
    for name in ("pa", "inclination", "x0", "y0", "v_sys", "amplitude"):
        assert_holds(curve, name, getattr(LUMPY, name))
    assert_holds(curve, "v_sini", LUMPY.ring_v_sini(RADII))
    assert_holds(curve, "v_rot_smooth", LUMPY.v_rot(RADII))
    assert curve.table["v_sini_err"].max() < 4
    assert curve.table.meta["ess"] >= 400
    assert curve.table.meta["inclination_constrained"]
    cosine = 2 * np.mean(curve.rings["mean"] * np.cos(np.radians(curve.rings["azimuth"])), axis=1)
    np.testing.assert_allclose(cosine, curve.pooled("v_sini").mean(axis=0))


def test_the_checks_tell_the_models_apart(lumpy):
    comparison = lumpy["gp"].compare(lumpy["poly"])
    assert comparison.difference > 2 * comparison.error
    assert "gp predicts better" in str(comparison)
    assert lumpy["poly"].info["residual_correlation"] > 0.2
    assert abs(lumpy["gp"].info["residual_correlation"]) < 0.1
    assert says(lumpy["poly"], "more correlated")
    assert not says(lumpy["gp"], "more correlated")


@pytest.mark.slow
def test_radii_beyond_the_data_are_marked_and_change_nothing(lumpy):
    wider = fit(LUMPY.observe(), radii=[*RADII, 30, 60]).table
    assert list(wider["extrapolated"]) == [False] * 4 + [True] * 2
    for name in ("v_rot", "v_exp", "v_sini_err"):
        np.testing.assert_allclose(wider[name][:4], lumpy["gp"].table[name], atol=0.02)
    assert wider["v_sini_err"][4] > 3 * wider["v_sini_err"][3]


@pytest.mark.parametrize(
    ("model", "flipped", "near_side"), [("gp", False, 40), ("poly", True, 220), ("poly", False, 70)]
)
@pytest.mark.slow
def test_a_radial_flow_that_varies_with_radius_is_recovered(model, flipped, near_side):
    def outflow(radius):
        return 45 * np.sin(radius / 3) * np.exp(-radius / 9) if model == "gp" else radius**2 / 6

    disk = MockDisk(inclination=40, rise=6, outflow=outflow, flipped=flipped)
    curve = fit(disk.observe(250, noise=2), model=model, near_side=near_side, pa=(130, 0.5))
    np.testing.assert_allclose(curve.table["v_exp"], outflow(RADII), atol=5)
    assert says(curve, "Positive v_exp is outflow.")


@settings(max_examples=12)
@given(pa=st.floats(0, 360), inclination=st.floats(25, 75), x0=st.floats(-8, 8), flip=st.booleans())
def test_starting_values_find_any_disk(pa, inclination, x0, flip):
    disk = MockDisk(pa, inclination, x0, v_sys=3000, flipped=flip)
    start = prepare(disk.observe(noise=2), Photometry()).start
    assert abs((start.pa - pa + 180) % 360 - 180) < 3
    assert np.hypot(start.x0 - x0, start.y0 - disk.y0) < 1


@pytest.mark.parametrize(("pa", "prior"), [(0, (359, 2)), (359.8, (181, 2)), (180, (0, 2))])
def test_the_angle_may_wrap_and_photometry_may_give_either_end(pa, prior):
    curve = fit(MockDisk(pa, rise=8).observe(), model="poly", pa=prior)
    value, error = curve.estimate("pa")
    assert 0 <= value < 360
    assert abs((value - pa + 180) % 360 - 180) < 3 * error < 6
    assert (curve.table["v_rot"] > 0).all()


def test_blanks_and_wild_outliers_do_not_bend_the_result(lumpy):
    field = LUMPY.observe()
    v = field.v.copy()
    v[5::30], v[11::40], v[17::50] = np.nan, -9999, 0
    v[23::25] += [300, -250, 90, 1e5, -800, 120]
    curve = fit(replace(field, v=v))
    assert curve.maps["outlier"][23::25].all()
    for name in ("pa", "inclination", "v_sys", "v_sini"):
        assert_holds(curve, name, lumpy["gp"].estimate(name)[0], deviations=1)


def test_a_patch_of_wrong_velocities_and_a_stray_position_are_rejected():
    field = LUMPY.observe(600)
    bad = np.hypot(field.x - 6, field.y - 6) < 3
    x = field.x.copy()
    x[0] = -9999
    prepared = prepare(replace(field, x=x, v=field.v + 400 * bad), Photometry())
    bad[0] = True
    assert prepared.outlier[bad].all()
    assert prepared.outlier[~bad].sum() <= 2
    assert abs(prepared.start.pa - LUMPY.pa) < 3


@pytest.mark.parametrize(
    ("convention", "redshift", "observed"),
    [
        ("cz", None, lambda ratio: ratio - 1),
        ("cz", 0.05, lambda ratio: ratio - 1.05),
        ("radio", None, lambda ratio: 1 - 1 / ratio),
        ("rest", None, np.log),
    ],
)
def test_a_200_km_s_disk_at_redshift_005_gives_200(convention, redshift, observed):
    field = MockDisk(rise=8, speed=200 / np.tanh(1.5)).observe(noise=0.5)
    v = SPEED_OF_LIGHT * observed(1.05 * (1 + field.v / SPEED_OF_LIGHT))
    curve = fit(replace(field, v=v), model="poly", convention=convention, redshift=redshift)
    assert curve.table["v_rot"][-1] == pytest.approx(200, abs=2)
    assert curve.table.meta["v_sys"] == pytest.approx(SPEED_OF_LIGHT * observed(1.05), abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gp", "circular"])
def test_beam_smearing_is_undone(model):
    disk = MockDisk(inclination=55, rise=2.5)
    field = disk.image(psf_fwhm=3, scale_length=4)
    sparse = {name: getattr(field, name)[2:-2, 2:-2] for name in ("x", "y", "v", "error", "flux")}
    smeared = replace(field, **sparse)
    curve, ignored = (
        fit(smeared, model=model, radii=[2, 3, 5, 8]),
        fit(smeared, model="poly", psf=0),
    )
    np.testing.assert_allclose(curve.table["v_sini"], disk.v_sini(curve.radius), rtol=0.04)
    assert curve.table.meta["inclination"] == pytest.approx(55, abs=2)
    assert ignored.table["v_sini"][0] < 0.8 * disk.v_sini(2)


def test_solid_body_rotation_leaves_the_inclination_unconstrained():
    disk = MockDisk(speed=20000, rise=2000)
    curve = fit(disk.observe(80, tracer="stars"), centre=(0.4, -0.7, 0.2))
    assert says(curve, "The data do not constrain the inclination")
    assert_holds(curve, "v_sini", disk.v_sini(RADII))
    assert says(curve, "mean rotation of the stars")
    # The errors say it too: v_rot takes on the inclination's, which v_sini is free of.
    outermost = curve.table[-1]
    assert outermost["v_sini_err"] < 0.05 * outermost["v_sini"]
    assert outermost["v_rot_err"] > 0.15 * outermost["v_rot"]
    assert_holds(curve, "v_rot", disk.v_rot(RADII), deviations=2)


def test_noise_alone_is_not_called_rotation():
    curve = fit(MockDisk(speed=0).observe(60), model="poly")
    assert says(curve, "no ordered rotation")


@pytest.mark.slow
def test_noise_that_is_round_on_the_sky_does_not_tilt_the_disk():
    disk = MockDisk(inclination=68, amplitude=12, length=1.8, round_on_sky=True)
    curve = fit(disk.observe(250, noise=2))
    assert_holds(curve, "inclination", 68)
    assert_holds(curve, "roundness", 1)


@pytest.mark.slow
def test_the_manga_fibres_give_the_angles_of_an_independent_fit(shared):
    path = shared / "data/velocity_fields/manga_peck_fibre_velocities.csv"
    for model, pa, inclination in [("gp", 137.8, 34.8), ("poly", 144.6, 35.7)]:
        found = fit(path, model=model).table.meta
        assert found["pa"] == pytest.approx(pa, abs=3)
        assert found["inclination"] == pytest.approx(inclination, abs=6)
