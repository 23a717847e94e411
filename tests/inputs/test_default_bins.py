"""Default bins resolve the galaxy, and are set by the true noise."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import losvd
from losvd.prepare.binning import bin_spectra
from losvd_plugins.readers.covariance import KernelInflation

SIDE, PIXELS = 40, 300
GRID = losvd.Footprint(
    np.arange(SIDE**2).reshape(SIDE, SIDE), *0.5 * (np.indices((SIDE, SIDE))[::-1] - 19.5)
)


def cube(peak_snr, blur=0.0, star=0.0):
    """An exponential disk with unit noise, which is smoothed over `blur` spaxels."""
    x, y = GRID.x.ravel(), GRID.y.ravel()
    light = peak_snr * np.exp(-np.hypot(x, 1.4 * y) / 4)
    light += star * peak_snr * np.exp(-((x - 5) ** 2 + (y + 4) ** 2) / 0.8)
    noise = np.random.default_rng(1).normal(size=(SIDE, SIDE, PIXELS))
    noise = gaussian_filter(noise, (blur, blur, 0), mode="wrap").reshape(-1, PIXELS)
    flux = light[:, None] + noise / noise.std()
    axis = losvd.Wavelengths(5000.0 + np.arange(PIXELS), "air")
    spectra = losvd.Spectra(axis, flux, np.ones(flux.shape), 2.5, 0.0, x, y, GRID)
    if not blur:
        return spectra
    kernel = np.exp(-(np.hypot(*np.indices((11, 11)) - 5) ** 2) / (4 * blur**2))
    return replace(spectra, noise_inflation=KernelInflation(kernel))


def binned(spectra, options=None, **changes):
    settings = {"binning": None, "target_snr": None, "min_snr": 1.0} | changes
    return bin_spectra(spectra, slice(None), losvd.Registry(options=options), **settings)


def true_snr(data):
    return data.flux.mean(axis=1) / data.flux.std(axis=1)


@pytest.mark.parametrize(("peak", "fewest"), [(60, 60), (25, 60), (12, 10), (5, 4)])
def test_a_faint_cube_with_correlated_noise_is_resolved(peak, fewest):
    data = binned(cube(peak, blur=1.1))
    assert len(data) >= fewest
    assert np.median(true_snr(data)) > 0.8 * data.target_snr
    assert np.mean(true_snr(data) < data.target_snr / 2) < 0.03
    np.testing.assert_allclose(data.error.mean(axis=1), data.flux.std(axis=1), rtol=0.3)


def test_the_target_snr_is_not_lowered_for_a_bright_cube_or_if_it_is_given():
    assert binned(cube(100)).target_snr == 50
    given = binned(cube(40, blur=1.1), target_snr=30)
    assert given.target_snr == 30 and np.median(true_snr(given)) > 27


@pytest.mark.parametrize("factor", [2.9, 0.4])
def test_errors_that_contradict_the_scatter_do_not_set_the_bins(factor):
    spectra = cube(20)
    wrong = replace(spectra, error=factor * spectra.error)
    assert np.median(true_snr(binned(wrong, target_snr=50))) == pytest.approx(50, rel=0.12)
    trusted = binned(wrong, target_snr=50, trust_errors=True)
    assert np.median(true_snr(trusted)) == pytest.approx(50 * factor, rel=0.25)


def test_rings_centre_on_the_galaxy_and_not_on_a_brighter_star():
    rings = binned(cube(30, star=5), {"apertures": {"radii": "1,3"}}, binning="apertures")
    assert np.hypot(rings.x[0], rings.y[0]) < 0.5
