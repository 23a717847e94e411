"""`losvd.measure` against the definitions, known truths, a survey's maps and PaFit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from known_fits import MARKUP, PIXEL, V_SYS, blank, described, disk, known_cube, known_rows
from scipy.special import gammaincinv

import losvd
from losvd.results.onsky.axis import RotationAxis
from losvd.results.onsky.light import LightProfile

SUMS = ("lambda_r", "v_over_sigma", "sigma_aperture")
CIRCLE = {"radius": 4, "ellipticity": 0}
OLD_CUBE = Path(__file__).parents[1] / "data/format1_cube.h5"


def elliptical_radius(x, y, ellipticity, pa):
    turned = (y - 1j * x) * np.exp(-1j * np.radians(pa))
    return np.hypot(turned.real, turned.imag / (1 - ellipticity))


def direct_sums(result, fit, v, sigma):
    """Return the quantities of `SUMS` from maps of V and sigma, within a result's aperture."""
    grid = fit.footprint
    x, y = grid.x - result["x0"], grid.y - result["y0"]
    inside = elliptical_radius(x, y, result["ellipticity"], result["pa"]) <= result["radius"]
    light, radius = fit.data.spectrum_signal[grid.index][inside], np.hypot(x, y)[inside]
    v, sigma = v[inside] - np.average(v[inside], weights=light), sigma[inside]
    return {
        "lambda_r": np.sum(light * radius * abs(v)) / np.sum(light * radius * np.hypot(v, sigma)),
        "v_over_sigma": np.sqrt(np.sum(light * v**2) / np.sum(light * sigma**2)),
        "sigma_aperture": np.sqrt(np.average(v**2 + sigma**2, weights=light)),
    }


def observed(fit, own=0.01, shared=0.0, spin=1.0, seed=0):
    """Give a known cube this noise and shared error in km/s, and return its true V and sigma."""
    rng, table = np.random.default_rng(seed), fit.table
    truths = V_SYS + spin * (table["v"].value - V_SYS), table["sigma"].value.copy()
    for names, truth in zip((("v", "mean"), ("sigma", "std")), truths, strict=True):
        noisy = truth + rng.normal(0, own, len(fit)) + rng.normal(0, shared)
        for name in names:
            table[name][:], table[f"{name}_syserr"][:] = noisy, shared
            table[f"{name}_err"][:] = np.hypot(own, shared)
    return [truth[fit.bin_map] for truth in truths]


@settings(max_examples=8)
@given(st.integers(0, 359), st.integers(0, 359), st.booleans(), st.floats(0, 0.6))
@pytest.mark.slow
def test_without_noise_each_quantity_matches_its_definition(pa, rotation, mirrored, ellipticity):
    fit = known_cube((24, 24), pa=pa, rotation=rotation, mirrored=mirrored)
    truths = observed(fit)
    result = losvd.measure(fit, radius=4.1, ellipticity=ellipticity, pa=pa)
    for name, value in direct_sums(result, fit, *truths).items():
        assert result[name] == pytest.approx(value, rel=2e-3)
    assert abs((result["pa_kin"] - pa + 180) % 360 - 180) < 0.5
    assert result["v_sys"] == pytest.approx(V_SYS, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("spin", [1.0, 0.12])
def test_errors_are_the_scatter_about_the_truth(spin):
    pulls = []
    for seed in range(100):
        fit = known_cube((22, 22))
        truths = observed(fit, own=8, shared=3, spin=spin, seed=seed)
        result = losvd.measure(fit, **CIRCLE)
        true = direct_sums(result, fit, *truths) | {"pa_kin": 30, "v_sys": V_SYS}
        pulls.append([(result[name] - true[name]) / result[f"{name}_err"] for name in true])
    assert np.abs(np.mean(pulls, axis=0)).max() < 0.35
    assert np.std(pulls, axis=0) == pytest.approx(1, abs=0.25)


@pytest.mark.slow
def test_noise_is_not_taken_for_rotation():
    results = []
    for seed in range(10):
        fit = known_cube((22, 22))
        observed(fit, own=10, spin=0, seed=seed)
        results.append(losvd.measure(fit, **CIRCLE))
    # The plain sums would give 0.10 and 0.125, with errors of 0.01.
    for name in ("lambda_r", "v_over_sigma"):
        assert np.median([one[name] / one[f"{name}_err"] for one in results]) < 2
        assert np.mean([one[name] for one in results]) < 0.045
    assert all(np.isnan(one["pa_kin"]) and "upper limits" in one.summary() for one in results)


def test_shared_errors_do_not_average_away():
    fit = known_cube((24, 24), 1)
    observed(fit, own=5, shared=4)
    result = losvd.measure(fit, **CIRCLE)
    assert result["v_sys_syserr"] == pytest.approx(4) and 4 < result["v_sys_err"] < 4.1
    wanted = 4 * np.mean(fit.table["std"]) / result["sigma_aperture"]
    assert result["sigma_aperture_syserr"] == pytest.approx(wanted, rel=0.02)
    assert result["sigma_aperture_err"] < 1.05 * wanted


def test_upper_limits_keep_their_whole_error():
    fit = known_cube((24, 24))
    observed(fit, spin=0)
    fit.table["flags"][:], fit.table["std_err"][:] = "upper_limit", 80
    result = losvd.measure(fit, **CIRCLE)
    assert result["sigma_aperture_err"] == pytest.approx(80, rel=0.01)
    assert "100% of the light is flagged upper_limit" in result.summary()


def test_the_choice_of_moments():
    fit = known_cube((24, 24))
    observed(fit)
    fit.table["sigma"][:] = 40
    true, core = (losvd.measure(fit, moments=m, **CIRCLE) for m in ("true", "gauss-hermite"))
    assert core["v_over_sigma"] == pytest.approx(2 * true["v_over_sigma"], rel=1e-3)
    fit.table["flags"][:] = "two_peaks"
    split = losvd.measure(fit, moments="gauss-hermite", **CIRCLE)
    assert "100% of the light has two peaks" in split.summary()
    assert split["v_over_sigma"] == pytest.approx(true["v_over_sigma"], rel=1e-3)


def with_light(fit, radius, index, ellipticity, pa, centre=(0, 0)):
    x, y = fit.footprint.x.ravel() - centre[0], fit.footprint.y.ravel() - centre[1]
    scaled = elliptical_radius(x, y, ellipticity, pa) / radius
    light = np.exp(-gammaincinv(2 * index, 0.5) * (scaled ** (1 / index) - 1))
    fit.data.spectrum_signal[:] = light + np.random.default_rng(0).normal(0, 0.03, light.shape)
    return fit


@pytest.mark.parametrize(
    ("radius", "index", "ellipticity", "pa"), [(3, 1, 0.5, 30), (7, 1, 0.7, 115), (4, 3, 0.2, 170)]
)
def test_the_size_and_shape_are_recovered_despite_a_star_and_the_edge_of_the_field(
    radius, index, ellipticity, pa
):
    fit = known_cube((26, 36), rotation=25, mirrored=True)
    with_light(fit, radius, index, ellipticity, pa, (1, -0.5))
    fit.data.spectrum_signal[[100, 101, 136, 137]] += 4
    light = LightProfile.of(fit, (1, -0.5))
    assert light.half_light_radius == pytest.approx(radius, rel=0.07)
    assert light.ellipticity == pytest.approx(ellipticity, abs=0.02)
    assert light.pa == pytest.approx(pa, abs=2)


def test_the_default_aperture_is_the_half_light_ellipse_if_the_bins_cover_it():
    inside = losvd.measure(with_light(known_cube((24, 24)), 3, 1, 0.4, 30))
    assert (inside["radius"], inside["ellipticity"]) == pytest.approx((3, 0.4), rel=0.03)
    beyond = losvd.measure(with_light(known_cube((24, 24)), 12, 1, 0.4, 30))
    assert beyond["half_light_radius"] == pytest.approx(12, rel=0.1) and beyond["radius"] < 10
    assert 0.85 <= beyond["coverage"] < 0.9 and "do not cover" in beyond.notes[0]
    assert "of the aperture has kinematics" in losvd.measure(known_cube(), radius=9).summary()


@pytest.mark.slow
def test_profiles_follow_a_twist_and_end_where_the_bins_do():
    fit = known_cube((40, 40), 1)
    x, y = fit.data.x, fit.data.y
    twisted = np.where(np.hypot(x, y) < 4, disk(x, y, 100), disk(x, y, 350))
    fit.table["v"][:] = twisted
    observed(fit, own=3)
    result = losvd.measure(fit, **CIRCLE)
    radius, pa = result.profiles["radius"], result.profiles["pa_kin"].value
    np.testing.assert_allclose(pa[radius < 3.3], 100, atol=3)
    np.testing.assert_allclose(pa[(radius > 4.7) & (radius < 10)], 350, atol=1)
    assert 10 < radius[-1] < 13
    same = losvd.measure(fit, radius=radius[3], ellipticity=0)
    assert same["lambda_r"] == pytest.approx(result.profiles["lambda_r"][3])


def test_an_outlying_bin_moves_neither_the_axis_nor_the_systemic_velocity():
    fit = known_cube((24, 24))
    observed(fit, own=3)
    fit.table["v"][40] = 2000
    result = losvd.measure(fit, **CIRCLE)
    assert (result["pa_kin"], result["v_sys"]) == pytest.approx((30, V_SYS), abs=1.2)


def test_flagged_bins_are_left_out_unless_asked_for():
    fit = known_cube((24, 24))
    observed(fit)
    clean = losvd.measure(fit, **CIRCLE)["sigma_aperture"]
    fit.table["flags"][64], fit.table["std"][64] = "poor_fit", 900
    result = losvd.measure(fit, **CIRCLE)
    assert result["sigma_aperture"] == pytest.approx(clean, rel=0.02) and result["coverage"] < 1
    assert losvd.measure(fit, drop_flags="none", **CIRCLE)["sigma_aperture"] > 1.3 * clean


def test_rings_cannot_show_rotation():
    fit = known_cube((24, 24), 6)
    rings = (np.hypot(fit.footprint.x, fit.footprint.y).ravel() / PIXEL).astype(int).clip(0, 15)
    fit.data.spectrum_bin[:], fit.data.x[:], fit.data.y[:] = rings, 0, 0
    observed(fit, spin=0)
    result = losvd.measure(fit, **CIRCLE)
    assert np.isnan(result["lambda_r"]) and "fit smaller bins" in result.summary()
    assert result["sigma_aperture"] == pytest.approx(80, abs=0.1)


def test_fibres_give_what_the_grid_does():
    fit = with_light(known_cube((20, 20), 1), 3, 1, 0.4, 30)
    on_grid = losvd.measure(fit)
    fibres = losvd.measure(replace(fit, data=replace(fit.data, footprint=None)))
    for name in (*SUMS, "radius", "pa_kin"):
        assert fibres[name] == pytest.approx(on_grid[name], rel=0.01)


def test_a_file_of_format_1():
    # It is of a disk with a scale length of 6 arcsec, inclined by 60 degrees, at PA 30.
    result = losvd.measure(OLD_CUBE)
    assert (result["radius"], result["ellipticity"]) == pytest.approx((10.07, 0.5), rel=0.02)
    assert result["pa_kin"] == pytest.approx(30, abs=2 * result["pa_kin_err"])
    assert result["lambda_r_syserr"] == 0 and "errors are too small" in result.summary()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_command_writes_one_row_its_profiles_and_a_figure(cli):
    described(known_cube((24, 24)), name=MARKUP).save("fit.h5")
    # The light is round, so its own position angle is a matter of rounding.
    aperture = "--radius", 3, "--ellipticity", 0.2, "--pa", 0
    for _ in range(2):
        said = cli("measure", "fit.h5", *aperture, "--profiles", "p.ecsv")
    (row,) = table = Table.read("fit-measure.ecsv")
    assert table.colnames[:4] == ["lambda_r", "lambda_r_err", "v_over_sigma", "v_over_sigma_err"]
    assert row["lambda_r"] == losvd.measure("fit.h5", radius=3, ellipticity=0.2, pa=0)["lambda_r"]
    assert f"{row['pa_kin']:.1f} +- {row['pa_kin_err']:.1f} deg" in said
    assert table["sigma_aperture"].unit == "km/s" and table.meta["name"] == MARKUP
    profiles = Table.read("p.ecsv")[1:]
    assert (np.diff(profiles["lambda_r"][profiles["coverage"] == 1]) > 0).tolist() == [True] * 5
    cli("measure", "fit.h5", "--plot", "p.png")
    assert Path("p.png").read_bytes()[1:4] == b"PNG"


def evenly_lit():
    fit = known_cube()
    fit.data.spectrum_signal[:] = np.random.default_rng(0).normal(1, 0.1, 192)
    return fit


def all_poor():
    fit = known_cube()
    fit.table["flags"][:] = "poor_fit"
    return fit


@pytest.mark.parametrize(
    ("make", "arguments", "complaint"),
    [
        (known_cube, ["--radius", 0], "above 0"),
        (known_cube, ["--radius", "nan"], "above 0"),
        (known_cube, ["--radius", 0.01], "larger --radius"),
        (known_cube, ["--ellipticity", 1], "from 0 to 0.95"),
        (known_cube, ["--pa", "inf"], "finite"),
        (known_cube, ["--centre", 50, 0, "--radius", 2], "another --centre"),
        (known_cube, ["--drop-flags", "poorfit"], "did you mean"),
        (known_cube, ["-o", "fit.h5"], "would be lost"),
        (known_cube, ["-o", "mine.ecsv"], "would be lost"),
        (known_cube, ["-o", "a.ecsv", "--profiles", "a.ecsv"], "would be lost"),
        (evenly_lit, [], "too even"),
        (all_poor, [], "--drop-flags=none"),
        (lambda: known_rows([0, 50]), [], "no positions"),
        (lambda: known_cube((1, 30), 1), [], "along one line"),
        (lambda: known_cube((1, 1), 1), [], "along one line"),
        (lambda: known_cube((2, 4), 1), [], "give its --radius, --ellipticity and --pa"),
        (lambda: blank(known_cube(), slice(1, None)), ["--radius", 1], "no usable bin lies"),
    ],
)
def test_refusals(cli, make, arguments, complaint):
    make().save("fit.h5")
    Table({"lambda_r": [0.5]}).write("mine.ecsv")
    assert complaint in cli("measure", "fit.h5", *arguments, fails=True)
    assert Table.read("mine.ecsv")["lambda_r"][0] == 0.5


@pytest.mark.slow
def test_a_simulated_disk_from_its_spectra():
    galaxy = losvd.simulate_cube(20, v_rot=170, sigma=90, pa=220, inclination=50, seed=11)
    # The stated redshift is 90 km/s too low.
    fit = losvd.fit(galaxy.spectra, redshift=0.009697, window=(4800, 5500), save_draws=True, jobs=1)
    mean, std = (galaxy.truth[name].value[fit.footprint.index] for name in ("mean", "std"))
    result = losvd.measure(fit)
    for name, truth in (direct_sums(result, fit, mean, std) | {"pa_kin": 220, "v_sys": 90}).items():
        assert result[name] == pytest.approx(truth, abs=result[f"{name}_err"]), name
    assert result["redshift"] == pytest.approx(0.01, abs=1e-5)
    assert (result["radius"], result["ellipticity"]) == pytest.approx((10.07, 0.357), rel=0.02)

    table, v_sys = fit.table, fit.provenance["vrms_origin"]
    assert v_sys == pytest.approx(result["v_sys"])
    assert table["spaxels"].tolist() == np.bincount(fit.bin_map[fit.bin_map >= 0]).tolist()
    np.testing.assert_allclose(table["flux"], np.nanmedian(fit.data.flux, axis=1), rtol=0.03)
    draws = [np.hypot(one["mean"] - v_sys, one["std"]) for one in fit.draws.values()]
    low, middle, high = np.transpose([np.percentile(one, [15.9, 50, 84.1]) for one in draws])
    assert np.abs((table["vrms"].value - middle) / table["vrms_err"].value).max() < 0.25
    ratio = table["vrms_err"].value / ((high - low) / 2)
    assert np.percentile(ratio, [16, 84]) == pytest.approx(1, abs=0.08)
    assert (table["vrms_syserr"] < table["vrms_err"]).all()


@pytest.mark.slow
def test_sami_209807_agrees_with_the_surveys_maps_and_with_pafit(shared):
    from pafit.fit_kinematic_pa import fit_kinematic_pa

    folder = shared / "data/sami"
    fit = losvd.fit(folder / "209807_A_sectors_blue.fits.gz", jobs=1)
    v, sigma = (
        fits.getdata(folder / f"209807_A_stellar-{name}_sectors_two-moment.fits")
        for name in ("velocity", "velocity-dispersion")
    )
    for aperture in ({"radius": 3.48, "ellipticity": 0.2513, "pa": 5.97}, {"radius": 5}):
        result = losvd.measure(fit, **aperture)
        for name, theirs in direct_sums(result, fit, v, sigma).items():
            assert result[name] == pytest.approx(theirs, rel=0.15)
    assert (result["ellipticity"], result["pa"] / 100) == pytest.approx((0.25, 0.06), abs=0.04)
    table = fit.table[losvd.results.usable_bins(fit)]
    x, y, v, error = (table[name].value for name in ("x", "y", "v", "v_err"))
    offsets = x - result["x0"], y - result["y0"], v - result["v_sys"]
    angle = fit_kinematic_pa(*offsets, dvel=error, plot=False, quiet=True)[0]
    assert result["pa_kin"] == pytest.approx(angle, abs=result["pa_kin_err"])


@pytest.mark.slow
@pytest.mark.parametrize("pa", [20, 135])
def test_the_kinematic_axis_of_scattered_points_agrees_with_pafit(pa):
    from pafit.fit_kinematic_pa import fit_kinematic_pa

    rng = np.random.default_rng(pa)
    x, y = rng.uniform(-8, 8, (2, 150))
    v = rng.normal(disk(x, y, pa) - V_SYS, 8)
    theirs = fit_kinematic_pa(x, y, v, nsteps=181, plot=False, quiet=True)[0]
    ours = RotationAxis(np.column_stack([x, y]), v, np.full(150, 8.0)).pa
    assert ours == pytest.approx(theirs, abs=1.5)
