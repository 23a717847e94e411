import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from known_fits import MARKUP, V_SYS, VELOCITY, blank, described, disk, known_cube, known_rows

import losvd
from losvd.model.grid import gaussian
from losvd.results import second_moment

# A user's script: it imports nothing of losvd.
FIT_WITH_JAMPY = """
import numpy as np, jampy
from astropy.table import Table

table = Table.read("fit_jam.ecsv")
x, y, vrms, error, flux = (table[n].value for n in ("xbin", "ybin", "vrms", "vrms_err", "flux"))
mge = np.array([[9000, 2000], [1.0, 4.0], [0.6, 0.5]])
seeing = {key: table.meta[key] for key in ("sigmapsf", "normpsf", "pixsize")}
model = jampy.axi.proj(
    *mge, *mge, 70, 0, 20, x, y, data=vrms, errors=error, flux_obs=flux, **seeing,
    plot=False, quiet=True,
)
print(model.ml, np.abs(model.model / vrms - 1).max())
"""


def exported(fit, folder, **options):
    return Table.read(losvd.export(fit, "jam", folder / "jam.ecsv", options={"jam": options}))


@pytest.mark.parametrize(("pa", "rotation", "mirrored"), [(30, 0, False), (250, 70, True)])
def test_the_receding_major_axis_is_x(tmp_path, pa, rotation, mirrored):
    fit = known_cube((20, 24), 1, pa, centre=(1, -0.5), rotation=rotation, mirrored=mirrored)
    table = exported(fit, tmp_path, symmetrise=False, x0=1, y0=-0.5)
    x, y = table["xbin"].value, table["ybin"].value
    np.testing.assert_allclose(fit.table["v"], disk(x, y, 270), atol=2)
    np.testing.assert_allclose(table["vrms"], np.hypot(disk(x, y, 270) - V_SYS, 80), atol=2)
    np.testing.assert_allclose(table["flux"], np.exp(-np.hypot(x, y) / 2), rtol=1e-4)
    # The coordinates are rotated, and not mirrored.
    assert np.linalg.det(np.cov([x, y, fit.data.x, fit.data.y])[:2, 2:]) > 0


def test_vrms_is_the_true_moment_averaged_over_four_quadrants(tmp_path):
    fit = known_cube(pa=90)
    fit.table["sigma"][:], fit.table["mean_err"][:], fit.table["mean_syserr"][:] = 1, 0, 0
    fit.table["std_syserr"][:] = 0
    fit.table["std"][:] = np.random.default_rng(0).normal(80, 10, len(fit))
    own = np.hypot(fit.table["mean"].value - V_SYS, fit.table["std"].value).reshape(6, 8)
    fit.table["std_err"][:] = 4 * own.ravel() / fit.table["std"].value
    table = exported(fit, tmp_path, pa=90, x0=0, y0=0, v_sys=V_SYS)
    wanted = (own + own[::-1] + own[:, ::-1] + own[::-1, ::-1]) / 4
    inner = np.s_[1:-1, 1:-1]
    np.testing.assert_allclose(table["vrms"].value.reshape(6, 8)[inner], wanted[inner], rtol=1e-4)
    np.testing.assert_allclose(table["vrms_measured"], own.ravel())
    errors = [table[name].value.reshape(6, 8)[inner] for name in ("vrms_err", "vrms_average_err")]
    np.testing.assert_allclose(np.mean(errors, axis=(1, 2)), [4, 2], rtol=1e-3)


@pytest.mark.parametrize(
    ("option", "symmetry"),
    [
        ([], "bisymmetric"),
        (["--symmetrise"], "bisymmetric"),
        (["--no-symmetrise"], "none"),
        (["-O", "jam.symmetrise=false"], "none"),
        (["--symmetrise", "point"], "point"),
    ],
)
def test_symmetrise_is_a_switch_or_a_choice(cli, option, symmetry):
    known_cube().save("fit.h5")
    cli("export", "fit.h5", "--writer", "jam", *option, "--psf", "1:0.7,3:0.3")
    meta = Table.read("fit_jam.ecsv").meta
    assert (meta["losvd"]["symmetry"], meta["normpsf"]) == (symmetry, pytest.approx([0.7, 0.3]))


def test_errors_are_the_part_that_bins_do_not_share(tmp_path):
    fit = known_cube()
    fit.table["mean"][:], fit.table["std_err"][:], fit.table["std_syserr"][:] = V_SYS, 5, 4
    table = exported(fit, tmp_path, v_sys=V_SYS)
    np.testing.assert_allclose(
        [table["vrms_err"], table["vrms_syserr"]], np.full((48, 2), [3, 4]).T
    )


def test_the_error_of_vrms_allows_for_correlated_moments():
    rng, fit = np.random.default_rng(0), known_rows([100])
    mean = rng.normal(100, 6, 4000)
    std = rng.normal(80 - 0.9 * (mean - 100), 2)
    fit.losvd_covariance[0] = np.cov(gaussian(VELOCITY, mean[:, None], std[:, None]).T)
    fit.table["mean_err"][:], fit.table["std_err"][:] = mean.std(), std.std()
    for v_sys in (0, 200):
        wanted = np.hypot(mean - v_sys, std).std()
        assert second_moment(fit, v_sys)[1][0] == pytest.approx(wanted, rel=0.05)


def test_the_command_states_the_frame_and_leaves_out_poor_bins(cli):
    fit = described(blank(known_cube(), [0]), name=MARKUP)
    fit.table["flags"][3] = "poor_fit"
    fit.save("fit.h5")
    assert "sigmapsf is 0; give --psf" in cli("export", "fit.h5", "--writer", "jam")
    said = cli("export", "fit.h5", "--writer", "jam", "--psf", 1.5)
    assert "1 flagged bins are left out" in said and "from the velocity field" in said
    table = Table.read("fit_jam.ecsv")
    assert table["bin"][:3].tolist() == [1, 2, 4] and table.meta["losvd"]["name"] == MARKUP
    assert table.meta["sigmapsf"] == pytest.approx([0.637], abs=1e-3)
    assert table.meta["pixsize"] == pytest.approx(0.5)
    assert "would be lost" in cli("export", "fit.h5", "--writer=ecsv", "-ofit_jam.ecsv", fails=True)
    known_rows([0, 50]).save("rows.h5")
    assert "no positions" in cli("export", "rows.h5", "--writer", "jam", fails=True)


def test_without_rotation_the_photometric_axis_is_used(tmp_path):
    fit = known_cube((20, 20))
    fit.table["v"][:] = np.random.default_rng(0).normal(0, 3, len(fit))
    grid = fit.footprint
    fit.data.spectrum_signal[:] = np.exp(-np.hypot(grid.x, 2 * grid.y).ravel() / 2)
    assert exported(fit, tmp_path).meta["losvd"]["pa"] == pytest.approx(90, abs=1)


def test_fibres_and_a_file_of_format_1(tmp_path):
    fit = known_cube()
    fibres = exported(replace(fit, data=replace(fit.data, footprint=None)), tmp_path)
    np.testing.assert_allclose(fibres["vrms"], exported(fit, tmp_path)["vrms"], rtol=0.01)
    old = losvd.load(Path(__file__).parents[1] / "data/format1_cube.h5")
    table = exported(old, tmp_path)
    assert (table["vrms_measured"] >= old.table["std"][table["bin"]]).all()
    assert (table["vrms_err"] > 1).all() and not table["vrms_syserr"].any()


@pytest.mark.slow
def test_jampy_recovers_the_mass_of_its_own_model(cli):
    import jampy

    fit = described(known_cube((21, 21), 1, pa=65), psf_fwhm=1.2)
    turned = (fit.data.y - 1j * fit.data.x) * np.exp(-1j * np.radians(65))
    mge = np.array([[9000, 2000], [1.0, 4.0], [0.6, 0.5]])
    vrms = jampy.axi.proj(
        *(*mge, *mge, 70, 0, 20, turned.real, turned.imag),
        **{"ml": 4, "sigmapsf": 1.2 / 2.3548, "pixsize": 0.5, "plot": False, "quiet": True},
    ).model
    fit.table["mean"][:] = V_SYS + 0.3 * (fit.table["v"].value - V_SYS)
    fit.table["std"][:] = np.sqrt(vrms**2 - (fit.table["mean"].value - V_SYS) ** 2)
    fit.save("fit.h5")
    cli("export", "fit.h5", "--writer", "jam")
    printed = subprocess.check_output([sys.executable, "-I", "-c", FIT_WITH_JAMPY], text=True)
    mass_to_light, largest_residual = map(float, printed.split())
    assert mass_to_light == pytest.approx(4, rel=0.01) and largest_residual < 0.02
