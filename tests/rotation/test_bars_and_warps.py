"""Bars, warps, cores, face-on disks and oversampled maps, under the default model."""

from dataclasses import replace

import numpy as np
import pytest
from mock_disks import MockDisk

import losvd
from losvd.base.arrays import SPEED_OF_LIGHT
from losvd_plugins.analyses.rotation.photometry import Photometry
from losvd_plugins.analyses.rotation.prepare import prepare

RADII = np.array([3.0, 6.0, 10.0, 14.0])


def fit(field, **settings):
    return losvd.rotcurve(field, **{"radii": RADII, "seed": 1, "jobs": 1, **settings})


def assert_holds(curve, name, truth, deviations=2.5):
    value, error = curve.estimate(name)
    assert (np.abs(value - truth) < deviations * error).all(), (name, value, error, truth)


def assert_within_interval(curve, name, truth):
    low, high = curve.interval(name, 95)
    assert ((low < truth) & (truth < high)).all(), (name, low, high, truth)


@pytest.mark.slow
def test_a_plain_disk_is_called_neither_barred_nor_warped(tmp_path):
    disk = MockDisk()
    curve = fit(disk.observe(100))
    meta = curve.table.meta
    assert meta["model"] == "auto"
    assert meta["p_circular"] + meta["p_bar"] + meta["p_warp"] + meta["p_thick"] == pytest.approx(1)
    assert meta["p_circular"] > 0.5
    assert_holds(curve, "v_rot_smooth", disk.v_rot(RADII))
    assert curve.table["v_rot_smooth_err"][-1] < 0.05 * disk.v_rot(14)
    assert curve.converged
    low, high = np.percentile(curve.pooled("v_rot"), [15.9, 84.1], axis=0)
    np.testing.assert_allclose(curve.table["v_rot_err"], (high - low) / 2, rtol=1e-6)
    curve.save(tmp_path / "curve.h5")
    assert losvd.load(tmp_path / "curve.h5").summary() == curve.summary()


@pytest.mark.slow
def test_a_bar_is_found_with_its_angle_and_flows():
    disk = MockDisk(bar=(45, 20, 4.5, 55))
    curve = fit(disk.observe(160, noise=3), pa=(130, 1))
    meta = curve.table.meta
    assert meta["p_bar"] > 0.9
    assert abs(meta["bar_angle"] - 55) < 3 * meta["bar_angle_err"] < 25
    on_sky = 130 + np.degrees(np.arctan(np.tan(np.radians(55)) * np.cos(np.radians(50))))
    assert abs(meta["bar_pa"] - on_sky) < 3 * meta["bar_pa_err"] < 25
    assert_holds(curve, "v_rot_smooth", disk.v_rot(RADII))
    for name, truth in zip(("tangential", "radial"), disk.bar_flows(RADII), strict=True):
        np.testing.assert_allclose(curve.table[f"v_bar_{name}"], truth, atol=9)
    maps = curve.maps
    assert maps["noncircular"].std() > 2 * maps["residual"].std()


@pytest.mark.slow
@pytest.mark.parametrize("warp", [(0, -25), (20, 8)])
def test_a_warp_is_followed_and_does_not_bend_the_curve(warp):
    disk = MockDisk(inclination=55, speed=180, warp=warp)
    curve = fit(disk.observe(160, noise=3))
    assert curve.table.meta["p_warp"] > 0.9
    assert_holds(curve, "v_rot_smooth", disk.v_rot(RADII))
    assert curve.table["v_rot_smooth_err"][-1] < 0.15 * disk.v_rot(14)
    assert_holds(curve, "inclination_ring", [disk.ring(r).inclination for r in RADII], 3)
    assert_holds(curve, "pa_ring", [disk.ring(r).pa for r in RADII], 3)
    np.testing.assert_allclose(curve.table["v_rot"], curve.table["v_rot_smooth"], atol=4)


@pytest.mark.slow
def test_a_counter_rotating_core_is_fitted_and_not_rejected():
    disk = MockDisk(rise=2, core=5)
    curve = fit(disk.observe(160))
    assert curve.info["outliers"] == 0
    assert curve.table["v_rot_smooth"][0] < -100
    assert_holds(curve, "v_rot_smooth", disk.v_rot(RADII), 3)


@pytest.mark.slow
def test_the_intervals_of_a_face_on_disk_reach_the_truth():
    disk = MockDisk(inclination=10, speed=180)
    curve = fit(disk.observe(120, noise=5))
    assert_within_interval(curve, "v_rot_smooth", disk.v_rot(RADII))
    assert "do not constrain the inclination" in curve.summary()
    table = curve.table
    above, below = (table[f"v_rot_smooth_{end}95"] - table["v_rot_smooth"] for end in ("hi", "lo"))
    assert (above > -1.5 * below).all()
    np.testing.assert_allclose(table["v_rot_err"], (table["v_rot_hi68"] - table["v_rot_lo68"]) / 2)
    again = fit(disk.observe(120, noise=5), seed=2)
    for name in ("pa", "inclination", "v_rot_smooth"):
        np.testing.assert_allclose(again.estimate(name)[1], curve.estimate(name)[1], rtol=0.25)


@pytest.mark.slow
def test_the_tail_reaches_the_truth_when_noise_makes_a_face_on_disk_look_inclined(shared):
    # By a chance of three deviations, these data fit best at 38 degrees instead of 10.
    curve = fit(shared / "cases/face_on_disk.csv", radii=[14])
    # A long run puts 3% of the posterior beyond the truth, too near 2.5% for 1,000 draws to tell.
    assert np.mean(curve.pooled("v_rot_smooth") > 178) > 0.01
    assert np.mean(curve.pooled("inclination") < 10) > 0.01
    assert curve.table["v_sini_err"][0] < 1.5


@pytest.mark.slow
def test_errors_show_that_a_radial_flow_can_pass_for_a_turn_of_the_disk():
    disk = MockDisk(inclination=35, speed=180, outflow=lambda radius: 30 * np.tanh(radius / 4))
    field = disk.observe(100, noise=5)
    # Without an inclination, the chance that the disk is face-on can set both errors.
    known = {"near_side": 40, "inclination": (35, 3)}
    free, told = fit(field, **known), fit(field, **known, pa=(130, 0.5))
    for curve in (free, told):
        assert_holds(curve, "v_exp", disk.outflow(RADII))
        assert_holds(curve, "pa", 130)
    assert free.table["v_exp_err"][2] > 2 * told.table["v_exp_err"][2]
    assert told.maps["noncircular"].std() > 1.5 * free.maps["noncircular"].std()


@pytest.mark.slow
def test_each_side_and_each_harmonic_is_measured():
    field = MockDisk(pa=0, inclination=60, x0=0, y0=0).observe(200, noise=1)
    theta, radius = np.arctan2(-2 * field.x, field.y), np.hypot(2 * field.x, field.y)
    extra = np.tanh(radius / 5) ** 2 * (12 * np.cos(2 * theta) + 8 * np.sin(3 * theta))
    known = {"pa": (0, 0.05), "inclination": (60, 0.05), "centre": (0, 0, 0.02)}
    ring = fit(replace(field, v=field.v + extra), model="gp", radii=[12], **known).table[0]
    found = [ring[name] for name in ("c2", "s2", "c3", "s3")]
    np.testing.assert_allclose(found, [11.6, 0, 0, 7.7], atol=1)
    # Over half a ring, cos 2 theta and a constant each have a part along cos theta.
    lopsided = 4 / np.pi * (ring["c2"] / 3 + ring["c0"]) / np.sin(np.radians(60))
    assert ring["v_rot_receding"] - ring["v_rot"] == pytest.approx(lopsided, abs=0.5)
    assert ring["v_rot"] - ring["v_rot_approaching"] == pytest.approx(lopsided, abs=0.5)


@pytest.mark.parametrize("tracer", ["stars", "gas"])
@pytest.mark.slow
def test_the_drift_correction_gives_the_circular_speed_of_an_exponential_disk(tracer):
    disk = MockDisk(pa=0, inclination=60, x0=0, y0=0, speed=170, rise=2)
    field = disk.observe(100, noise=2, tracer=tracer)
    radius = np.hypot(2 * field.x, field.y)
    azimuthal, vertical = (0.5, 0.49) if tracer == "stars" else (1, 1)
    in_plane = (azimuthal * field.y**2 + 4 * field.x**2) / radius**2
    dispersion = 110 * np.exp(-radius / 16) * np.sqrt(0.75 * in_plane + 0.25 * vertical)
    field = replace(field, flux=np.exp(-radius / 8), dispersion=dispersion)
    rings = np.array([8.0, 12.0])
    curve = fit(field, model="gp", radii=rings)
    support = 110**2 * np.exp(-rings / 8) * (2 * rings / 8 - 1 + azimuthal)
    assert_holds(curve, "v_circ", np.sqrt(170**2 + support))
    assert (curve.table["v_circ"] - 170 > 3 * curve.table["v_circ_err"]).all()
    assert "corrected for asymmetric drift" in curve.summary()


@pytest.mark.slow
def test_a_subtracted_systemic_velocity_is_remarked_on():
    field = MockDisk(rise=8).observe(60)
    field = replace(field, v=1.1 * field.v)
    guessed, told = fit(field, model="poly"), fit(field, model="poly", redshift=0.1)
    whole = fit(replace(field, v=field.v + 0.1 * SPEED_OF_LIGHT), model="poly")
    assert ["--redshift" in curve.summary() for curve in (guessed, told, whole)] == [1, 0, 0]
    np.testing.assert_allclose(guessed.table["v_sini"], 1.1 * told.table["v_sini"], rtol=1e-3)


@pytest.mark.parametrize("stated", [{}, {"error": None}, {"error": None, "psf_fwhm": 2.5}])
def test_cells_carry_the_covariance_that_the_noise_really_has(stated):
    disk, misfits = MockDisk(), []
    for seed in range(3):
        prepared = prepare(replace(disk, seed=seed).oversampled(0.5, 2.5, **stated), Photometry())
        assert prepared.noise_fwhm == pytest.approx(2.5, rel=0.25)
        cells = prepared.data
        beams = disk.velocity(cells.beam_x.ravel(), cells.beam_y.ravel()).reshape(-1, len(cells.v))
        noise = cells.v + prepared.zero_point - beams.mean(axis=0)
        misfits.append(np.mean(noise**2 / cells.covariance.diagonal()))
    assert np.sqrt(np.mean(misfits)) == pytest.approx(1, abs=0.25)


def test_independent_noise_is_left_alone_or_averaged_down():
    small = prepare(MockDisk(amplitude=8).observe(250), Photometry())
    assert small.data is small.pixels
    large = prepare(MockDisk().observe(6000), Photometry())
    assert 270 < len(large.data.v) <= 300
    assert np.sum(large.data.error**-2) == pytest.approx(np.sum(large.pixels.error**-2), rel=0.3)


@pytest.mark.slow
def test_finer_pixels_do_not_shrink_the_errors_of_an_oversampled_map():
    disk = MockDisk()
    coarse, fine = (fit(disk.oversampled(pixel, 3), model="gp", psf=0) for pixel in (0.9, 0.25))
    for curve in (coarse, fine):
        assert "unreliable" not in curve.summary()
        assert_holds(curve, "v_rot_smooth", disk.v_rot(RADII), 3)
    assert fine.maps["model"].shape == (120, 120)
    ratio = fine.table["v_sini_smooth_err"] / coarse.table["v_sini_smooth_err"]
    assert np.mean(ratio) == pytest.approx(1, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "pa", "inclination"),
    [
        ("NGC4451_CO.fits", (177, 3), (50, 3)),
        ("ghasp/ugc2855_rv_voro.fits", (99.6, 1), (67.8, 1.7)),
        ("ghasp/ugc5253_rv_voro.fits", (353.8, 0.8), (40.4, 3)),
        ("NGC7321.vel_map.fits", None, None),
    ],
)
def test_real_maps_get_reliable_errors_and_their_published_angles(shared, file, pa, inclination):
    curve = fit(shared / "data/velocity_fields" / file, radii=None)
    assert curve.converged
    assert "unreliable" not in curve.summary()
    for name, published in (("pa", pa), ("inclination", inclination)):
        if published:
            value, error = curve.estimate(name)
            assert abs(value - published[0]) < 2 * np.hypot(error, published[1])
            assert error < 10


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 3])
def test_a_real_nuclear_bar_away_from_the_disks_best_centre_is_sampled(shared, seed):
    # With seed 3, the ends of the bar angle's first range cut through the posterior.
    gas = shared / "data/sami/209807_A_gas-velocity_default_1-comp.fits"
    curve = fit(gas, radii=None, seed=seed)
    assert curve.converged
    assert "unreliable" not in curve.summary()
    assert curve.info["p_bar"] > 0.99
    assert curve.info["bar_extent"] < 3
    # The stars of this galaxy give 175 +- 6 degrees.
    assert curve.estimate("pa")[0] == pytest.approx(175, abs=7)
