from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from known_fits import V_SYS, VELOCITY, blank, described, disk, known_cube, known_rows
from scipy.stats import norm

import losvd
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


def test_only_bins_0_and_2(tmp_path):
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


def test_the_error_is_one_standard_deviation(tmp_path):
    fit = known_cube()
    fit.losvd_covariance[:] = 0.01**2
    np.testing.assert_allclose(Exported(fit, tmp_path).errors, 0.01)


def test_errors_are_those_of_the_integrated_draws(tmp_path):
    fit, draws = known_cube(), np.random.default_rng(0).dirichlet(np.ones(len(VELOCITY)), 500)
    fit.losvd_covariance[:] = np.cov(draws.T)
    wanted = bin_integrals(draws).std(axis=0, ddof=1)
    np.testing.assert_allclose(Exported(fit, tmp_path).errors[0], wanted)


def test_no_error_is_zero_for_a_narrow_losvd_on_a_wide_grid(tmp_path):
    fit = known_cube(sigma=40)
    fit.table["h4_err"][:] = 0
    exported = Exported(fit, tmp_path)
    assert (exported.errors.min(axis=1) > 0.04 * exported.errors.max(axis=1)).all()
    assert (exported.moments["dh4"] > 0).all()


def test_the_table_holds_the_light_in_each_velocity_bin(tmp_path):
    fit = known_cube(sigma=40)
    exported = Exported(fit, tmp_path, v_sys=0)
    edges = np.append(VELOCITY - 15, VELOCITY[-1] + 15)
    truth = np.diff(norm.cdf(edges, fit.table["v"].value[:, None], 40))
    np.testing.assert_allclose(exported.light, truth, atol=1e-3)
    assert np.abs(fit.losvd_mean - truth).max() > 5e-3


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
        (known_cube, ["--psf", 0], "bad option"),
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
