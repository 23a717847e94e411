from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from known_fits import V_SYS, blank, described, disk, known_cube, known_rows, one_spectrum
from scipy.stats import norm, spearmanr

import losvd
from export_chi2 import ratios
from losvd_plugins.writers.histograms import bin_integrals


class Exported:
    """The folder, read by the rules of DYNAMITE's formats."""

    def __init__(self, fit, folder, **options):
        losvd.export(fit, "dynamite", folder, options={"dynamite": {"psf": 1, "pa": 30} | options})
        self.losvds = Table.read(folder / "bayes_losvd_kins.ecsv")
        self.moments = Table.read(folder / "gauss_hermite_kins.ecsv")
        self.key = Table.read(folder / "bin_key.ecsv")
        aperture, bins = (
            np.array((folder / name).read_text().split()[1:], float)
            for name in ("aperture.dat", "bins.dat")
        )
        left, bottom, width, height, self.angle, nx, ny = aperture
        assert bins[0] == nx * ny and width / nx == pytest.approx(height / ny)
        self.bins = bins[1:].astype(int).reshape(int(ny), int(nx))
        rows, columns = np.indices(self.bins.shape) + 0.5
        self.x, self.y = left + columns * width / nx, bottom + rows * width / nx
        self.light, self.errors = (
            np.transpose([self.losvds[f"{name}_{j}"] for j in range(self.losvds.meta["nvbins"])])
            for name in ("losvd", "dlosvd")
        )


@pytest.mark.parametrize("mirrored", [False, True])
def test_seeing_and_position_angle(tmp_path, mirrored):
    exported = Exported(known_cube(mirrored=mirrored), tmp_path)
    assert exported.angle == 60
    for table in (exported.losvds, exported.moments):
        assert table.meta["PSF"] == {"sigma": [pytest.approx(0.425, abs=1e-3)], "weight": [1.0]}


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 25, 90, 160, 250])
def test_velocities_land_on_the_right_pixels(tmp_path, rotation, mirrored):
    fit = known_cube((9, 14), 1, centre=(0.5, -0.3), rotation=rotation, mirrored=mirrored)
    exported = Exported(fit, tmp_path, x0=0.5, y0=-0.3, v_sys=V_SYS)
    # Turning by the aperture's angle puts the receding major axis along -x.
    turned = (exported.x + 1j * exported.y) * np.exp(1j * np.radians(exported.angle))
    truth = disk(turned.real, turned.imag, 90) - V_SYS
    for v in (exported.light @ exported.losvds.meta["vcent"], exported.moments["v"].value):
        np.testing.assert_allclose(v[exported.bins - 1], truth, atol=0.1)
    np.testing.assert_allclose(exported.losvds["xbin"][exported.bins - 1], exported.x, atol=1e-4)
    np.testing.assert_allclose(exported.losvds["ybin"][exported.bins - 1], exported.y, atol=1e-4)


def test_the_bins_are_renumbered_if_only_some_were_fitted(tmp_path):
    fit = blank(known_cube(), [1, *range(3, 48)])
    exported = Exported(fit, tmp_path)
    assert exported.losvds.colnames[0] == "binID_dynamite"
    assert list(exported.losvds["binID_dynamite"]) == list(exported.moments["vbin_id"]) == [1, 2]
    assert list(exported.losvds["binID_BayesLOSVD"]) == [0, 2]
    np.testing.assert_array_equal(exported.bins, (fit.bin_map == 0) + 2 * (fit.bin_map == 2))
    light = [fit.data.spectrum_signal[fit.data.spectrum_bin == number].sum() for number in (0, 2)]
    np.testing.assert_allclose(exported.losvds["bin_flux"], light)
    np.testing.assert_allclose(exported.losvds["xbin"], fit.data.x[[0, 2]], atol=1e-4)
    np.testing.assert_allclose(exported.losvds["ybin"], fit.data.y[[0, 2]], atol=1e-4)


@pytest.mark.slow
def test_the_exported_errors_reproduce_the_likelihoods_chi_squared():
    found = ratios(losvd.simulate_cube(8, snr=25, sigma=150).spectra, snr=40)
    assert np.abs(found - 1).max() < 0.3


@pytest.mark.slow
def test_the_moments_covariance_is_that_of_the_draws():
    fit = one_spectrum()
    names, stored = ("v", "sigma", "h3", "h4", "mean", "std"), fit.array("moment_covariance")[0]
    errors = np.sqrt(stored.diagonal())
    np.testing.assert_allclose(errors, [fit.table[f"{name}_err"].value[0] for name in names])
    correlation = spearmanr([fit.draws[0][name].ravel() for name in names], axis=1).statistic
    np.testing.assert_allclose(stored / np.outer(errors, errors), correlation, atol=0.15)


def test_a_psf_of_several_gaussians(tmp_path):
    psf = Exported(known_cube(), tmp_path, psf="0.15:7,0.6:3").losvds.meta["PSF"]
    assert [*psf["sigma"], *psf["weight"]] == pytest.approx([0.0637, 0.2548, 0.7, 0.3], abs=1e-4)


def noisy_cube(seed=0, **shape):
    """A disk whose velocities are drawn with their stated error of 5 km/s."""
    cube = known_cube(**shape)
    fit = known_rows(np.random.default_rng(seed).normal(cube.table["v"].value, 5))
    fit.table["v_err"][:], fit.table["x"][:], fit.table["y"][:] = 5, cube.data.x, cube.data.y
    return replace(fit, data=cube.data), cube.table["v"].value - V_SYS


FRAME = {"x0": 0, "y0": 0, "v_sys": V_SYS}


def test_point_symmetry_keeps_the_chi_squared_of_symmetric_models(tmp_path):
    fit, truth = noisy_cube()
    fit.table["v_err"][:] = np.random.default_rng(1).uniform(3, 9, len(fit))
    plain, paired = (Exported(fit, tmp_path, symmetrise=how, **FRAME) for how in ("none", "point"))

    def rise(table):
        chi2 = [np.sum(((table["v"] - scale * truth) / table["dv"]) ** 2) for scale in (1, 1.1)]
        return chi2[1] - chi2[0]

    inner = np.s_[1:-1, 1:-1]
    assert rise(paired.moments) == pytest.approx(rise(plain.moments), rel=0.02)
    light = paired.light.reshape(6, 8, -1)[inner]
    np.testing.assert_allclose(light, light[::-1, ::-1, ::-1], atol=1e-4)


@pytest.mark.parametrize(("how", "images"), [("point", 2), ("bisymmetric", 4)])
def test_symmetrising_lowers_the_scatter_and_widens_no_losvd(tmp_path, how, images):
    fit, truth = noisy_cube(shape=(24, 24), block=1)
    exported = Exported(fit, tmp_path, symmetrise=how, dv=10, **FRAME)
    inner = np.hypot(fit.data.x, fit.data.y) < 5
    for v in (exported.moments["v"], exported.losvds["v"]):
        assert np.std((v - truth)[inner]) < 1.15 * 5 / np.sqrt(images)
    # Steps of 30 and of 10 km/s add this much to the 80 km/s.
    assert np.abs(exported.losvds["sigma"] - 80.05).max() < 0.3
    np.testing.assert_allclose(exported.moments["dv"], 5)
    assert exported.moments.meta["losvd"]["asymmetry"]["v"]["chi2"] == pytest.approx(1, abs=0.25)


@pytest.mark.slow
def test_a_joint_fit_counts_its_correlated_spaxels_once(tmp_path):
    joint = losvd.joint(losvd.simulate_cube(12, snr=30).spectra, psf=1.5, jobs=1)
    free, seen = (Exported(joint, tmp_path, psf=psf, v_sys=0) for psf in (None, 1.5))
    assert free.moments.meta["PSF"]["sigma"][0] < 0.15 < 0.6 < seen.moments.meta["PSF"]["sigma"][0]
    np.testing.assert_allclose(free.moments["v"], joint.table["v"].value)
    np.testing.assert_allclose(seen.moments["v"], joint.table["v_seen"].value)
    np.testing.assert_allclose(seen.losvds["v"], joint.table["mean_seen"].value, atol=2)
    weight = np.sum(seen.moments["dv"] ** -2.0)
    assert weight < 0.3 * np.sum(joint.table["v_seen_err"].value ** -2.0)
    jam = Table.read(losvd.export(joint, "jam", tmp_path / "jam.ecsv"))
    assert jam.meta["sigmapsf"] == [0] and np.isfinite(jam["vrms"] + jam["vrms_err"]).all()


def test_a_wrong_centre_shows_as_asymmetry(cli):
    noisy_cube()[0].save("fit.h5")
    command = ["export", "fit.h5", "--writer", "dynamite", "--psf", 1, "--symmetrise", "point"]
    assert "Check the centre" not in cli(*command)
    assert "Check the centre" in cli(*command, "--x0", 0.5, "--y0", 0.8, "--v-sys", V_SYS)


def test_no_error_is_zero_for_a_narrow_losvd_on_a_wide_grid(tmp_path):
    fit = known_cube(sigma=40)
    fit.table["h4_err"][:] = 0
    exported = Exported(fit, tmp_path)
    assert (exported.errors.min(axis=1) > 0.04 * exported.errors.max(axis=1)).all()
    assert (exported.moments["dh4"] > 0).all()


def test_the_table_holds_the_light_in_each_velocity_bin(tmp_path):
    fit = known_cube(sigma=40)
    exported = Exported(fit, tmp_path, v_sys=0)
    centres, width = np.array(exported.losvds.meta["vcent"]), exported.losvds.meta["dv"]
    edges = np.append(centres - width / 2, centres[-1] + width / 2)
    truth = np.diff(norm.cdf(edges, fit.table["v"].value[:, None], 40))
    np.testing.assert_allclose(exported.light, truth, atol=1e-3)
    assert centres[len(centres) // 2] == 0 and len(centres) % 2


@given(arrays(float, st.integers(5, 40), elements=st.floats(0, 1)))
def test_integration_keeps_the_light(density):
    light = bin_integrals(density)
    assert light.sum() == pytest.approx(density.sum())
    assert light.min() >= 0


def test_flagged_bins_are_left_out_or_listed(tmp_path):
    fit = known_cube()
    fit.table["flags"][[1, 4]] = "poor_fit", "two_peaks"
    exported = Exported(fit, tmp_path)
    assert list(exported.key["binID_dynamite"][:5]) == [1, 0, 2, 3, 4]
    assert exported.moments.meta["losvd"]["flags"] == {"two_peaks": [4]}
    everything = Exported(fit, tmp_path, drop_flags="none")
    assert everything.losvds.meta["losvd"]["flags"] == {"poor_fit": [2], "two_peaks": [5]}


def test_a_bin_without_stars_is_left_out(tmp_path):
    fit = known_cube()
    for name in ("v", "sigma", "h3", "h4", "mean", "std"):
        fit.table[name][20] = np.nan
    fit.table["flags"][20] = "no_stars"
    exported = Exported(fit, tmp_path, symmetrise="point", drop_flags="none")
    assert len(exported.light) == 47 and np.isfinite(exported.light + exported.errors).all()


def test_defaults_are_measured_and_reported(cli):
    described(known_cube(pa=210), psf_fwhm=1.5).save("fit.h5")
    said = cli("export", "fit.h5", "--writer", "dynamite")
    assert "Seeing: 1.50 arcsec FWHM, from the input" in said
    frame = Table.read("fit_dynamite/gauss_hermite_kins.ecsv").meta["losvd"]
    assert frame["pa"] == pytest.approx(210, abs=3)
    assert frame["v_sys"] == pytest.approx(V_SYS, abs=1)
    assert f"Position angle: {frame['pa']:.1f} deg, from the velocity field" in said


def oblong_pixels():
    fit = known_cube()
    grid = replace(fit.footprint, x=1.2 * fit.footprint.x)
    return replace(fit, data=replace(fit.data, footprint=grid))


@pytest.mark.parametrize(
    ("make", "arguments", "complaint"),
    [
        (known_cube, [], "give --psf FWHM"),
        (known_cube, ["--psf", 0], "needs the seeing"),
        (known_cube, ["--psf", 1, "--symmetrise", "both"], "bad option"),
        (known_cube, ["--psf", 1, "--pa", "nan"], "bad option"),
        (known_cube, ["--psf", 1, "-O", "dynamite.x0=1"], "or neither"),
        (known_cube, ["--psf", 1, "-O", "dynamite.drop_flags=poorfit"], "did you mean"),
        (lambda: blank(known_cube(), slice(2, None)), ["--psf", 1], "give --pa DEG"),
        (lambda: known_rows([0, 50]), ["--psf", 1, "--pa", 0], "no positions"),
        (oblong_pixels, ["--psf", 1], "not square"),
    ],
)
def test_refusals_write_nothing(cli, make, arguments, complaint):
    make().save("fit.h5")
    assert complaint in cli("export", "fit.h5", "--writer", "dynamite", *arguments, fails=True)
    assert not Path("fit_dynamite").exists()
