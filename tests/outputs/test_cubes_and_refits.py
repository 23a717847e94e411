"""What a notebook needs after a fit: the stars and gas of every spaxel, and bins fitted again."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from known_fits import one_spectrum

import losvd
from losvd import cubes

pytestmark = pytest.mark.slow
QUICK = {"iterations": 60, "max_extension": 1, "jobs": 1}
UNIT = "1e-17 erg / (s cm2 Angstrom)"


def simulation(**changes):
    instrument = losvd.Spectrograph(4750, 5600, pixel=1.25, fwhm=2.8)
    return losvd.simulate_cube(8, **{"snr": 40, "instrument": instrument} | changes)


@cache
def patchy_gas():
    """Return a disk whose [O III] is scaled at random in each spaxel, its fit, stars and gas."""
    stars = simulation(snr=1e6).spectra
    noisy, grid = simulation().spectra, stars.footprint
    rng, at = np.random.default_rng(0), stars.wavelengths.values
    velocity = 8 * np.array(stars.x)[:, None]
    level = np.median(noisy.flux, axis=1, keepdims=True)
    true_stars = stars.flux * level / np.median(stars.flux, axis=1, keepdims=True)
    gas = np.zeros_like(true_stars)
    patchiness = rng.uniform(0.3, 3, level.shape)
    for rest, height in ((4861.3, 1), (4958.9, patchiness / 2.98), (5006.8, patchiness)):
        centre = rest * 1.01 * (1 + velocity / 299792.458)
        gas += 2 * level * height * np.exp(-0.5 * ((at - centre) / 1.5) ** 2)
    flux = true_stars + gas + rng.normal(0, noisy.error)
    spectra = replace(noisy, flux=flux, flux_unit=UNIT)
    as_cube = [
        values[grid.index].transpose(2, 0, 1) for values in (true_stars, gas, flux, noisy.error)
    ]
    return spectra, losvd.fit(spectra, snr=60, **QUICK), *as_cube


def test_each_spaxel_gets_its_own_stars_and_gas():
    spectra, fit, stars, gas, flux, error = patchy_gas()
    found = cubes(fit, spectra)
    assert len(fit) < 10 and found.stars.shape == flux.shape and found.unit == UNIT
    known = np.isfinite(found.stars)
    assert known.any(axis=0).all() and known.mean() > 0.8
    whole = found.stars + found.gas + found.residual
    np.testing.assert_allclose(whole[known], flux[known], atol=1e-5)
    np.testing.assert_allclose(found.without_stars[known], (flux - found.stars)[known], atol=1e-5)
    assert np.nanstd(found.residual / error) == pytest.approx(1, abs=0.1)
    assert np.nanstd((found.stars - stars) / error) < 0.5
    line = np.abs(spectra.wavelengths.values - 5006.8 * 1.01) < 10
    pulls = (found.gas - gas)[line].sum(axis=0) / np.sqrt((error[line] ** 2).sum(axis=0))
    assert np.sqrt(np.mean(pulls**2)) < 1.3
    assert found.gas[line].sum() == pytest.approx(gas[line].sum(), rel=0.03)
    assert np.std((found.residual / error)[line]) < 1.3


def test_bad_pixels_and_failed_bins_are_blank_and_a_cosmic_ray_stays_in_the_residual():
    spectra, fit, *_ = patchy_gas()
    fit = replace(fit, losvd_mean=fit.losvd_mean.copy())
    number = losvd.results.bin_sizes(fit).argmax()
    other = (number + 1) % len(fit)
    fit.losvd_mean[other] = np.nan
    row, column = np.argwhere(fit.bin_map == number)[0]
    flux, spaxel = spectra.flux.copy(), fit.footprint.index[row, column]
    flux[spaxel, 400], flux[spaxel, 450] = 1000 * flux[spaxel, 400], np.nan
    clean, hit = (cubes(fit, one) for one in (spectra, replace(spectra, flux=flux)))
    assert np.isnan(hit.stars[:, fit.bin_map == other]).all()
    assert np.isnan(hit.residual[450, row, column]) and np.isfinite(hit.stars[450, row, column])
    np.testing.assert_allclose(hit.stars[:, row, column], clean.stars[:, row, column], rtol=0.02)


def test_a_single_spectrum_needs_no_input_and_keeps_its_model():
    fit = one_spectrum()
    found = cubes(fit)
    np.testing.assert_allclose(found.stars + found.gas, fit.model, rtol=1e-5)


def test_the_writer_finds_its_input_and_keeps_its_grid(cli):
    simulation(gas=3).save("cube.fits")
    losvd.fit("cube.fits", "fit.h5", snr=50, **QUICK)
    for _ in range(2):
        assert cli("export", "fit.h5", "--writer", "cubes") == "Wrote fit_cubes.fits\n"
    with fits.open("fit_cubes.fits") as hdus, fits.open("cube.fits") as given:
        hdus.verify("exception")
        whole = sum(hdus[name].data for name in ("STARS", "GAS", "RESIDUAL"))
        known = np.isfinite(whole)
        np.testing.assert_allclose(whole[known], given[0].data[known], atol=1e-5)
        np.testing.assert_array_equal(hdus["GAS"].data, cubes("fit.h5").gas)
        ours, theirs = (
            WCS(hdu.header).pixel_to_world_values(1, 5, 600) for hdu in (hdus[1], given[0])
        )
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    Path("cube.fits").rename("moved.fits")
    assert "give it with --input" in cli("export", "fit.h5", "--writer", "cubes", fails=True)
    cli("export", "fit.h5", "--writer", "cubes", "--input", "moved.fits")
    simulation(gas=3, seed=1).save("other.fits")
    refusal = cli("export", "fit.h5", "--writer", "cubes", "--input", "other.fits", fails=True)
    assert "not the spectra that were fitted" in refusal


def test_a_refit_without_changes_gives_the_same_numbers(tmp_path):
    _, fit, *_ = patchy_gas()
    fit.save(tmp_path / "fit.h5")
    again = losvd.fit(losvd.load(tmp_path / "fit.h5"), tmp_path / "again.h5", bins=[1], jobs=1)
    assert np.flatnonzero(again.fitted).tolist() == [1] and len(again) == len(fit)
    for name in ("v", "sigma", "sigma_err", "gas_v", "flux_Hb"):
        assert again.table[name][1] == pytest.approx(fit.table[name][1], rel=1e-6)
    assert again.column("flux_Hb").unit == fit.column("flux_Hb").unit != ""
    assert again.table["flux"].unit == fit.table["flux"].unit == UNIT
    np.testing.assert_array_equal(losvd.load(tmp_path / "again.h5").bin_map, fit.bin_map)
    with pytest.raises(losvd.LosvdError, match="bin 0 was left out"):
        losvd.fit(again, bins=[0])


def test_a_refit_changes_only_the_options_that_are_given():
    _, fit, *_ = patchy_gas()
    changes = {"bins": [1], "window": (5050, 5500), "gas": "mask", "prior": "gh", "fwhm": 3.2}
    masked = losvd.fit(fit, **changes, jobs=1)
    assert masked.settings.iterations == 60 and masked.settings.degree < fit.settings.degree
    assert "gas_v" not in masked.table.colnames and (masked.data.fwhm[1] == 3.2).all()
    # An option that is set back to its default also counts as a change.
    back = losvd.fit(masked, gas="fit", redshift=0.0105, jobs=1)
    assert "gas_v" in back.table.colnames and back.settings.prior == "gh"
    assert masked.table["v"][1] - back.table["v"][1] == pytest.approx(148, abs=8)
    with pytest.raises(losvd.LosvdError, match="snr cannot change"):
        losvd.fit(fit, snr=10)
    with pytest.raises(losvd.LosvdError, match="did you mean 'prior'"):
        losvd.fit(fit, prio="gh")


def test_a_refit_keeps_the_residual_sky(tmp_path):
    spectra = losvd.simulate_spectra(v=60).spectra
    at = spectra.wavelengths.values
    sky = np.exp(-0.5 * ((at[:, None] - np.arange(4900, 5500, 47)) / 1.2) ** 2).sum(axis=1)
    np.savetxt(tmp_path / "sky.txt", np.column_stack([at, 1 + sky]))
    spectra = replace(spectra, flux=spectra.flux + 0.3 * np.median(spectra.flux) * sky)
    fit = losvd.fit(spectra, sky=tmp_path / "sky.txt", **QUICK)
    again = losvd.fit(replace(fit, settings=replace(fit.settings, sky="auto")), jobs=1)
    assert again.table["chi2"][0] == pytest.approx(fit.table["chi2"][0], abs=0.1)
    assert np.nanmax(again.array("sky_model")) == pytest.approx(
        np.nanmax(fit.array("sky_model")), rel=0.2
    )


def test_simulate_sets_aside_its_earlier_output_and_refuses_to_replace_other_files(cli):
    for seed in (0, 1):
        cli("simulate", "-o", "s.fits", "--seed", seed)
    assert not np.array_equal(fits.getdata("s.fits"), fits.getdata("s.old1.fits"))
    fits.writeto("mine.fits", np.ones(3))
    Path("notes.fits").write_text("not FITS")
    for name in ("mine.fits", "notes.fits"):
        assert "would be lost" in cli("simulate", "-o", name, fails=True)


def test_arrays_take_a_file_of_resolutions_and_their_names_reach_the_outputs(tmp_path):
    spectra = losvd.simulate_spectra(count=2).spectra
    (tmp_path / "lsf.txt").write_text("4000 2.6\n6000 3.0\n")
    given = {"fwhm": str(tmp_path / "lsf.txt"), "redshift": 0.01, "medium": "air", **QUICK}
    at = spectra.wavelengths.values
    fit = losvd.fit_arrays(at, spectra.flux, spectra.error, names=["NGC 1", "NGC 2"], **given)
    np.testing.assert_allclose(fit.data.fwhm[1], 1.8 + 2e-4 * fit.data.wavelengths.values)
    assert (
        "NGC 2" in fit.text() and "NGC 2" in losvd.plot_bin(fit, 1, panels="losvd").get_suptitle()
    )
    exported = Table.read(losvd.export(fit, "ecsv", tmp_path / "fit.ecsv"))
    assert exported["name"].tolist() == ["NGC 1", "NGC 2"] and "name" not in fit.table.colnames
    with pytest.raises(losvd.LosvdError, match="names must have shape"):
        losvd.fit_arrays(at, spectra.flux, names=["NGC 1"], **given)
