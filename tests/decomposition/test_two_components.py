"""True components are recovered and false ones are not found, with stars of another library."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import losvd
from fit_helpers import QUICK, fit, stacked

pytestmark = pytest.mark.slow
FOREIGN = {"templates": "elodie", "snr": 130}
KINEMATICS = ("v1", "v2", "sigma1", "sigma2", "share2")
GALAXIES = {
    "one age": {"counter_rotating": 0.45, "sigma": 50},
    "faint and young": {"counter_rotating": 0.15, "sigma": 55, "age2": 1.5},
    "with gas": {"counter_rotating": 0.35, "sigma": 55, "age": 8, "age2": 2, "gas": 5},
    "bulge": {"bulge": 0.4, "sigma": 50, "sigma2": 170, "age": 3, "age2": 10},
    "core": {"core": 0.25, "sigma": 55, "age2": 3, "snr": 200},
}


def decomposed(spectra, **settings):
    return losvd.decompose(fit(spectra, **QUICK | settings), jobs=1)


def pulls(parts, truth, names=KINEMATICS):
    """Return (name, bin) differences from the truth in units of sigma, for unbinned spectra."""
    bins = parts.bins.data.spectrum_bin
    kept = (bins >= 0) & parts.parted[bins]
    rows, truth = parts.table[bins[kept]], truth[kept]
    return np.array([(rows[n].value - truth[n].value) / rows[f"{n}_err"].value for n in names])


@pytest.fixture(scope="module")
def galaxies():
    found = {}
    for seed, (name, options) in enumerate(GALAXIES.items()):
        simulation = losvd.simulate_cube(7, seed=seed, **FOREIGN | options)
        found[name] = decomposed(simulation.spectra, binning="none"), simulation.truth
    return found


@pytest.mark.parametrize("name", GALAXIES)
def test_both_components_are_recovered_and_are_not_swapped_between_bins(galaxies, name):
    parts, truth = galaxies[name]
    assert parts.evidence["p_two"] > 0.9 and parts.parted.mean() > 0.9
    opposed = parts.evidence["p_counter_rotating"]
    assert opposed < 0.1 if name == "bulge" else opposed > 0.9
    assert np.mean(abs(pulls(parts, truth)) < 3) > 0.93
    light, bins = truth["light"].value * parts.parted, parts.parted
    share = np.average(parts.table["share2"][bins], weights=light[bins])
    # Both components have the same velocity at the centre, so a compact one's light is uncertain.
    error = np.average(parts.table["share2_err"][bins], weights=light[bins])
    true = np.average(truth["share2"], weights=light)
    assert share == pytest.approx(true, abs=max(0.06, 1.5 * error))
    for age in ("age1", "age2"):
        assert 0.55 < np.nanmedian(parts.table[age].value / truth[age].value) < 1.7


def test_the_68_percent_intervals_have_the_right_coverage(galaxies):
    covered = np.mean(abs(np.hstack([pulls(*galaxy) for galaxy in galaxies.values()])) < 1)
    assert 0.58 <= covered <= 0.80


def test_where_the_disks_overlap_the_evidence_fades_and_the_errors_grow(galaxies):
    parts, truth = galaxies["one age"]
    gap, table = abs(truth["v1"] - truth["v2"]), parts.table
    inner = table["snr"] > 25
    near, far = inner & (gap < 60), inner & (gap > 220)
    assert table["p_two"][near].max() < 0.5 < table["p_two"][far].min()
    scaled = table["v2_alone_err"] * table["snr"]
    assert np.median(scaled[near]) > 1.1 * np.median(scaled[far])


def test_unsmoothed_velocities_have_independent_errors(galaxies):
    parts, truth = galaxies["with gas"]
    for name in ("v1", "v2"):
        truth[f"{name}_alone"] = truth[name]
    assert np.nanstd(pulls(parts, truth, ["v1_alone", "v2_alone"])) == pytest.approx(1, abs=0.25)


def test_the_spectra_and_losvds_add_up(galaxies):
    parts, _ = galaxies["with gas"]
    whole, table = parts.bins, parts.table
    np.testing.assert_allclose(parts.losvd.sum(axis=(1, 2)), 1)
    np.testing.assert_allclose(parts.losvd[:, 1].sum(axis=1), table["share2"], atol=0.02)
    flux = np.nanmean(parts.spectra, axis=-1)
    np.testing.assert_allclose(flux[:, 1] / flux.sum(axis=1), table["share2"], atol=0.02)
    used = whole.pixel_status == losvd.PixelStatus.FITTED
    assert np.std(((whole.data.flux - whole.model) / whole.data.error)[used]) == pytest.approx(
        1, abs=0.05
    )

    # The young stars have the deeper H-beta, and neither has the emission.
    rest = whole.data.wavelengths.at_rest(0.01)
    centre = np.argmax(table["snr"])
    depths = 1 - parts.spectra[centre][:, abs(rest - 4861) < 8].mean(axis=1) / flux[centre]
    assert 0 < depths[0] < depths[1]


def test_counter_rotating_disks_are_recovered_from_a_long_slit():
    simulation = losvd.simulate_cube(21, counter_rotating=0.3, sigma=55, age2=2, pa=90, **FOREIGN)
    cube, row = simulation.spectra, np.flatnonzero(simulation.spectra.y == 0)
    rows = {name: getattr(cube, name)[row] for name in ("flux", "error", "x", "y")}
    parts = decomposed(replace(cube, footprint=None, **rows), binning="none")
    assert parts.evidence["p_counter_rotating"] > 0.9
    assert np.mean(abs(pulls(parts, simulation.truth[row])) < 2.5) > 0.9
    assert "slit" in losvd.plot_components(parts).axes[-1].get_xlabel()


def test_spectra_without_positions_are_decomposed_one_by_one():
    pair = losvd.simulate_spectra([(0.6, -130, 60), (0.4, 150, 55)], age2=2, count=4, **FOREIGN)
    skewed = losvd.simulate_spectra("skewed", count=6, **FOREIGN)
    parts = decomposed(stacked([pair, skewed]))
    found = parts.table["p_two"].value > 0.9
    assert found[:4].all() and found[4:].sum() <= 1
    assert parts.verdict() == f"{found.sum()} of 10 spectra have two components."
    for name in (*KINEMATICS, "age2"):
        assert (
            abs(parts.table[name][:4] - pair.truth[name]) < 3 * parts.table[f"{name}_err"][:4]
        ).all()


@pytest.mark.parametrize("shape", ["gaussian", "hermite", "skewed"])
def test_one_component_is_not_said_to_be_two(shape):
    x = np.linspace(-12, 12, 12)
    along = [
        losvd.simulate_spectra(shape, v=150 * np.tanh(at / 4), seed=seed, **FOREIGN)
        for seed, at in enumerate(x)
    ]
    parts = decomposed(replace(stacked(along), x=x, y=0 * x), binning="none")
    assert parts.evidence["p_two"] < 0.9 and parts.bins.flagged("one_component").all()
    with pytest.raises(losvd.LosvdError, match="--keep-flags one_component"):
        parts.velocity_field(2)


@pytest.mark.parametrize("is_stated", [True, False])
def test_a_population_gradient_in_seeing_is_not_a_second_component(is_stated):
    from joint_mocks import REDSHIFT, Body, Design, observe

    # Both have the same motion at each place, so this is one disk whose age falls outwards.
    old = Body(0.4, 1.3, 0.1, 200, 70, 10, turnover=1.5)
    design = Design([old, replace(old, light=0.6, size=3.5, age=2)], 60, 40, 90)
    cube = observe(design, 3, size=22, seeing=3.5, window=(4800, 5400)).cube
    result = fit(cube, redshift=REDSHIFT, snr=90, **QUICK)
    evidence = losvd.decompose(result, psf=None if is_stated else 0).evidence
    assert evidence["p_two"] < 0.5 and evidence["p_populations_differ"] < 0.5


def test_a_real_spiral_does_not_counter_rotate(shared):
    result = losvd.fit(shared / "data/sami/209807_A_sectors_blue.fits.gz", jobs=1, **QUICK)
    assert losvd.decompose(result, jobs=1).evidence["p_counter_rotating"] < 0.1


def test_disks_of_another_library_meet_their_targets(shared, cli):
    from global_kinematics import plain_sums

    mocks = shared / "mocks"
    fit(mocks / "disks.fits", output="fit.h5", redshift=0.01, fwhm=2.8, **QUICK)
    parts = losvd.decompose("fit.h5", jobs=1)
    losvd.export(parts, "ecsv", "parts.ecsv")
    arguments = mocks / "score.py", "fit.h5", "parts.ecsv", mocks / "disks_truth.fits"
    scored = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert "all targets met" in scored.stdout, scored.stdout

    truth = Table.read(arguments[-1], "TRUTH")
    share, apart = truth["share2"], truth["v2"] - truth["v1"]
    variance = (1 - share) * (truth["sigma1"] ** 2 + share * apart**2)
    moments = truth["v1"] + share * apart, np.sqrt(variance + share * truth["sigma2"] ** 2)
    whole = losvd.measure(parts)
    sums = plain_sums(whole, *map(np.asarray, (truth["x"], truth["y"], truth["light"], *moments)))
    for name, true in zip(("lambda_r", "v_over_sigma"), sums, strict=False):
        assert abs(whole[name] - true) < whole[f"{name}_err"] < 0.04

    stated, radii = truth.meta, np.array([8, 10, 12, 14])
    for number in (1, 2):
        curve = losvd.rotcurve(parts, component=number, radii=radii, seed=0, jobs=1)
        speed = abs(stated[f"VMAX{number}"]) * np.tanh(radii / stated["RTURN"])
        true = speed * np.sin(np.radians(stated["INCL"]))
        np.testing.assert_allclose(curve.table["v_sini_smooth"], true, rtol=0.08)
