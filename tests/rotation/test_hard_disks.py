"""Edge-on disks, maps among noise, seeing of any kind, and posteriors as input."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from mock_disks import MockDisk
from scipy import ndimage

import losvd
from losvd_plugins.analyses.rotation.disks.thick import Thick
from losvd_plugins.analyses.rotation.photometry import Photometry
from losvd_plugins.analyses.rotation.prepare import prepare
from losvd_plugins.analyses.rotation.sources import read_field

RADII = np.array([2.0, 4.0, 7.0, 10.0])


def fit(field, **settings):
    return losvd.rotcurve(field, **{"radii": RADII, "seed": 1, "jobs": 1, **settings})


def assert_holds(curve, name, truth):
    low, high = np.percentile(curve.pooled(name), [0.2, 99.8], axis=0)
    assert ((low < truth) & (truth < high)).all(), (name, low, high, truth)


def smearing_error(disk, field):
    """Return the rms km/s by which the true disk, averaged over the beams, misses a clean map."""
    prepared = prepare(field, Photometry(), cells=1000)
    data = prepared.data
    beams = disk.velocity(data.beam_x.ravel(), data.beam_y.ravel()).reshape(-1, len(data.v))
    return np.std(beams.mean(axis=0) - data.v)


@given(inclination=st.floats(70, 90), length=st.floats(3, 8), height=st.floats(0.4, 1.2))
def test_sight_lines_give_the_mean_of_a_fine_integration(inclination, length, height):
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(0.5, 16, 2), [0, height, 2 * height]))
    sine, cosine = np.sin(np.radians(inclination)), np.cos(np.radians(inclination))
    depth = np.arange(-80, 80, 0.05)[:, None]
    radius = np.hypot(x, y * cosine + depth * sine)
    light = np.exp(-radius / length) / np.cosh((y * sine - depth * cosine) / height) ** 2
    expected = np.average(200 * np.tanh(radius / 2) * x / radius, weights=light, axis=0)
    lines = np.tile(x, (16, 1)), np.tile(y / cosine, (16, 1))
    along, across, weight = Thick(None, inclination, length, height).sight_lines(*lines)
    radius = np.hypot(along, across)
    found = np.mean(weight * 200 * np.tanh(radius / 2) * along / radius, axis=0)
    np.testing.assert_allclose(found, expected, atol=1)


@pytest.mark.slow
@pytest.mark.parametrize(("inclination", "seeing"), [(90, 0), (82, 1.5)])
def test_an_edge_on_disk_gives_its_true_curve(inclination, seeing):
    disk = MockDisk(inclination=inclination, rise=3)
    curve = fit(disk.thick(5, 0.8, seeing))
    assert curve.info["p_thick"] > 0.9
    assert_holds(curve, "v_rot_smooth", disk.v_rot(RADII))
    assert curve.table["v_rot_smooth_err"][-1] < 0.08 * disk.v_rot(10)
    assert curve.estimate("inclination")[0] == pytest.approx(inclination, abs=4)
    assert 17 < curve.info["covered_radii"][1] < 26
    assert not curve.info["warnings"]
    assert np.std(curve.maps["noncircular"]) < 1.2 * np.std(curve.maps["residual"])


@pytest.mark.parametrize(
    ("edge", "threshold", "band"),
    [
        (13, 2, 250),
        (13, 2.7, 200),
        (9, 1.5, 500),
        pytest.param(16, -9, 300, marks=pytest.mark.slow),
    ],
)
def test_noise_beyond_the_disk_is_left_out_even_where_it_agrees(edge, threshold, band):
    disk = MockDisk(pa=200, speed=140, v_sys=1400, x0=-3, seed=11)
    field, is_disk = disk.among_specks(edge, threshold, band)
    kept = prepare(field, Photometry()).index >= 0
    assert kept[is_disk].mean() > 0.98
    assert not (kept & ~ndimage.binary_dilation(is_disk, iterations=3)).any()


@pytest.mark.slow
def test_the_curve_ends_with_the_disk():
    disk = MockDisk(speed=140, seed=12)
    curve = fit(disk.among_specks(13)[0], radii=None, cells=120, psf=0)
    assert curve.radius[-1] == pytest.approx(13, abs=1)
    np.testing.assert_allclose(
        curve.table["v_rot_smooth"][10:], disk.v_rot(curve.radius[10:]), atol=8
    )
    assert "fit noise better than the disk" in curve.summary()


@pytest.mark.slow
def test_the_shared_map_of_specks_ends_at_26_arcsec(shared):
    curve = fit(shared / "cases/noise_specks.fits", radii=None, cells=120)
    assert curve.radius[-1] == pytest.approx(26, abs=1.5)
    np.testing.assert_allclose(curve.table["v_rot_smooth"][-6:], 140, atol=6)


@settings(max_examples=8, phases=[Phase.explicit, Phase.generate])
@example(speed=115, core=5, seed=13)
@given(speed=st.floats(0, 200), core=st.sampled_from([0, 3, 5]), seed=st.integers(0, 99))
def test_a_clean_map_keeps_its_points_however_slowly_it_turns(speed, core, seed):
    field = MockDisk(speed=speed, core=core, amplitude=speed / 20, seed=seed).observe(200, noise=6)
    assert prepare(field, Photometry()).outliers <= 0.02 * 200


@pytest.mark.slow
@pytest.mark.parametrize("has_flux", [True, False])
def test_seeing_that_is_not_stated_is_fitted(has_flux):
    disk = MockDisk(inclination=60, rise=3)
    field = disk.image(4, 4)
    curve = fit(replace(field, psf_fwhm=None, flux=field.flux if has_flux else None), cells=120)
    assert_holds(curve, "v_rot_smooth", disk.v_rot(RADII))
    assert curve.estimate("seeing")[0] == pytest.approx(4, abs=0.7)
    assert curve.estimate("inclination")[0] == pytest.approx(60, abs=3.5)
    assert curve.info["p_warp"] < 0.2
    assert "seeing, fitted" in curve.summary()


def test_an_elongated_beam_smears_along_its_own_axis():
    disk = MockDisk(pa=50, inclination=60, rise=3)
    field = disk.image(3, 5, noise=0.01, stretch=2.5)
    right, across = (
        smearing_error(disk, replace(field, psf_elongation=(2.5, pa))) for pa in (0, 90)
    )
    assert right < 1 < 4 < smearing_error(disk, field) < across
    # The same beam as an image, whose rows run north.
    north, west = np.mgrid[-30:31, -30:31] / 4
    image = np.exp(-4 * np.log(2) * (north**2 / 2.5 + 2.5 * west**2) / 3**2)
    psf = losvd.PSF.of_image(image, np.array([[0, 0.25], [0.25, 0]]))
    assert smearing_error(disk, field.seen_through(psf)) < 1.5


def test_a_psfs_wings_bring_the_bright_centre_far_out():
    disk = MockDisk(inclination=60, rise=3)
    field = disk.image(1.5, 3, noise=0.01, wings=(5, 0.35))
    whole = read_field(field, losvd.Registry(), psf="1.5:0.65,5:0.35")
    assert smearing_error(disk, whole) < 1.2 < 5 < smearing_error(disk, field)


def test_a_psf_is_given_once():
    field = MockDisk().observe(30, psf_fwhm=2)
    assert read_field(field, losvd.Registry(), psf="3").psf_fwhm == 3
    assert read_field(field, losvd.Registry(), psf=0).psf_fwhm == 0
    with pytest.raises(losvd.LosvdError, match="both a psf and a psf_fwhm"):
        replace(field, psf=losvd.PSF((3.0,)))
    with pytest.raises(losvd.LosvdError, match="major / minor"):
        replace(field, psf_elongation=(0.5, 10))


@pytest.mark.slow
def test_an_error_that_all_draws_share_does_not_average_down():
    disk, rng = MockDisk(), np.random.default_rng(0)
    field = disk.observe(100, noise=1, psf_fwhm=0)
    # Each draw has its own velocity scale, good to 8%.
    draws = field.v * rng.normal(1, 0.08, (200, 1)) + rng.normal(0, field.error, (200, 100))
    curve = fit(replace(field, error=None, draws=draws), model="circular")
    assert curve.table["v_sini_smooth_err"][-1] / disk.v_sini(10) == pytest.approx(0.08, rel=0.25)
    assert_holds(curve, "v_rot_smooth", disk.v_rot(RADII))


@pytest.mark.slow
def test_a_joint_fit_gives_the_curve_from_its_posterior(tmp_path):
    cube = losvd.simulate_cube(14, snr=40)
    losvd.joint(cube.spectra, tmp_path / "joint.h5", gas="mask", jobs=1)
    curve = fit(tmp_path / "joint.h5", radii=[5, 10], model="circular")
    assert curve.info["posterior_input"]
    assert_holds(curve, "v_rot_smooth", 400 / np.pi * np.arctan(curve.radius / 2.5))
    assert (curve.table["v_rot_smooth_err"] < 12).all()
    assert not curve.info["warnings"]


@pytest.fixture(scope="module")
def plain():
    return fit(MockDisk(rise=8).observe(60, convention="rest", psf_fwhm=0), model="poly")


def test_every_speed_has_its_intervals(plain):
    table = plain.table
    speeds = [name for name in table.colnames if f"{name}_err" in table.colnames]
    for name in (name for name in speeds if table[name].unit == "km/s"):
        ends = [table[f"{name}_{end}"] for end in ("lo95", "lo68", "hi68", "hi95")]
        below = np.mean(plain.pooled(name)[:, None] < np.array(ends), axis=0)
        if table[f"{name}_err"].min() > 1e-6:
            np.testing.assert_allclose(below.T, [[0.025, 0.159, 0.841, 0.975]] * 4, atol=0.015)
    assert table.meta["inclination_lo95"] < table.meta["inclination"]
    assert table.meta["units"]["inclination"] == "deg"


def test_an_ordinary_disk_is_printed_without_notes(plain):
    geometry, rings = plain.summary().split("\n\n")
    assert "position angle" in geometry
    assert len(rings.splitlines()) == 2 + len(RADII)


def test_a_released_file_of_a_face_on_disk_opens_with_the_usual_errors(plain, tmp_path):
    note = "The disk may be nearly face-on. Each error is therefore half the distance to the end."
    old = replace(plain, info=plain.info | {"may_be_face_on": True}, notes=(note,))
    old.save(tmp_path / "curve.h5")
    with h5py.File(tmp_path / "curve.h5", "a") as file:
        del file["table"]
    loaded = losvd.load(tmp_path / "curve.h5")
    np.testing.assert_equal(loaded.table["v_rot_err"].value, plain.table["v_rot_err"].value)
    assert loaded.notes == ("The disk may be nearly face-on.",)
