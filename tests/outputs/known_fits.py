"""Results with known contents, made without sampling each bin."""

from dataclasses import replace
from functools import cache

import numpy as np
from astropy.io import fits

import losvd
from losvd.fitsio import read_footprint
from losvd.model.grid import gaussian
from losvd.results.onsky.bin_columns import field_columns
from losvd.results.onsky.symmetry import direction

MARKUP = "</script><img src=x onerror='document.title=1'> $\\nope{ é\n&amp;"
V_SYS = 35.0
PIXEL = 0.5
VELOCITY = np.arange(-450.0, 601, 30)


@cache
def one_spectrum():
    """A real fit, with a cosmic ray and a bad pixel, that kept its draws."""
    spectra = losvd.simulate_spectra(v=60).spectra
    spectra.flux[0, 300] *= 2
    spectra.flux[0, 500] = np.nan
    return losvd.fit(spectra, save_draws=True, jobs=1)


@cache
def _gas_rich():
    instrument = losvd.Spectrograph(4750, 6900, pixel=1.25, fwhm=2.8)
    spectra = losvd.simulate_cube(8, gas=3, snr=40, instrument=instrument).spectra
    quick = {"iterations": 60, "max_extension": 1, "jobs": 1}
    return losvd.fit(spectra, window=[(4800, 5400), (5950, 6200)], snr=45, **quick)


def gas_rich():
    """A real fit of a disk in two windows, with H-alpha beyond them and gas bins of its own."""
    fit = _gas_rich()
    table = fit.table.copy()
    table["flags"] = np.full(len(fit), "ok", "U40")
    return replace(fit, table=table)


def without_gas(fit, numbers):
    """Make some bins show no gas, in place."""
    for name in fit.table.colnames:
        if name.startswith("gas_"):
            fit.table[name][numbers] = np.nan
        elif name.startswith("flux_") and not name.endswith("_err"):
            fit.table[name][numbers] = fit.table[f"{name}_err"][numbers]
    return fit


@cache
def rotation_curve():
    x, y = np.meshgrid(np.linspace(-10, 10, 9), np.linspace(-10, 10, 9))
    noise = np.random.default_rng(0).normal(0, 3, x.shape)
    field = losvd.VelocityField(x, y, disk(x, y, 30) + noise, np.full(x.shape, 3.0), name=MARKUP)
    return losvd.rotcurve(field, model="poly", inclination=(60, 3), seed=0)


def disk(x, y, pa):
    """The velocity in km/s of a disk inclined by 60 degrees, receding towards `pa`."""
    position = np.stack([x, y], axis=-1)
    major, minor = position @ direction(pa), 2 * position @ direction(pa + 90)
    return V_SYS + 150 * major / np.sqrt(major**2 + minor**2 + 4)


def sky_header(shape, rotation=0.0, mirrored=False):
    """A celestial WCS whose +y axis points to position angle `rotation`."""
    up, right = direction(rotation), direction(rotation - 90) * (-1 if mirrored else 1)
    header = fits.Header({"NAXIS1": shape[1], "NAXIS2": shape[0]})
    header.update(CTYPE1="RA---TAN", CTYPE2="DEC--TAN", CRVAL1=150, CRVAL2=50, CRPIX1=2, CRPIX2=3)
    for axis, (west, north) in enumerate((right, up), 1):
        header[f"CD1_{axis}"], header[f"CD2_{axis}"] = -west * PIXEL / 3600, north * PIXEL / 3600
    return header


def known_cube(shape=(12, 16), block=2, pa=30, sigma=80, centre=(0, 0), **orientation):
    """A disk in square bins of `block` pixels, each with a Gaussian LOSVD known to 10%."""
    grid = read_footprint(sky_header(shape, **orientation))
    rows, columns = np.indices(shape) // block
    bins = (rows * (columns.max() + 1) + columns).ravel()
    x, y = (np.bincount(bins, at.ravel()) / np.bincount(bins) for at in (grid.x, grid.y))
    light = np.exp(-np.hypot(grid.x - centre[0], grid.y - centre[1]).ravel() / 2)
    v = disk(x - centre[0], y - centre[1], pa)
    fit = known_rows(v, sigma)
    fit.table["x"][:], fit.table["y"][:] = x, y
    data = replace(fit.data, x=x, y=y, spectrum_bin=bins, spectrum_signal=light, footprint=grid)
    return with_field_columns(replace(fit, data=data))


def with_field_columns(fit):
    """Bring `flux`, `spaxels` and `vrms` up to date, in place."""
    for name, values in field_columns(fit, V_SYS).items():
        fit.table[name][:] = values
    return fit


def known_rows(v, sigma=80):
    """Spectra without positions, with Gaussian LOSVDs at the (B,) velocities `v`."""
    real, same = one_spectrum(), np.zeros(len(v), int)
    table = real.table[same]
    table["bin"], table["flags"] = np.arange(len(v)), np.full(len(v), "ok", "U40")
    table["note"] = table["note"].astype("U99")
    table["v_syserr"][:] = table["sigma_syserr"][:] = 0
    table["h3_contraction"][:] = table["h4_contraction"][:] = 1
    table["v"][:] = table["mean"][:] = v
    table["sigma"][:] = table["std"][:] = sigma
    mean = gaussian(VELOCITY, np.asarray(v, float)[:, None], sigma)
    deviations = 0.1 * np.array([-3.1, -2.3, -1, 0, 1, 2.3, 3.1])[:, None]
    per_bin = ("flux", "error", "fwhm", "redshift", "x", "y", "spectrum_signal")
    data = {name: getattr(real.data, name)[same] for name in per_bin}
    return replace(
        real,
        velocity=VELOCITY,
        table=table,
        losvd_mean=mean,
        losvd_hdi68=mean[:, None] * (1 + deviations[[2, 4]]),
        losvd_quantiles=mean[:, None] * (1 + deviations),
        losvd_covariance=0.01 * mean[:, None] * mean[..., None],
        data=replace(real.data, spectrum_bin=np.arange(len(v)), **data),
        draws={},
        other_arrays={
            "losvd_syserr": 0 * mean,
            **{
                name: real.array(name)[same]
                for name in ("gas_model", "moment_covariance", "moment_information")
            },
        },
        **{name: getattr(real, name)[same] for name in ("model", "continuum", "pixel_status")},
    )


def blank(fit, numbers, flag="not_fitted", note=""):
    """Take away the results of some bins, in place."""
    for values in (fit.losvd_mean, fit.losvd_quantiles, fit.losvd_covariance, fit.model):
        values[numbers] = np.nan
    fit.pixel_status[numbers] = losvd.PixelStatus.OUTSIDE
    for column in fit.table.columns[3:].values():
        if column.dtype.kind == "f":
            column[numbers] = np.nan
    fit.table["flags"][numbers], fit.table["note"][numbers] = flag, note
    return fit


def described(fit, **provenance):
    return replace(fit, provenance=fit.provenance | provenance)


def without_stars(fit):
    """Make every bin show no starlight, in place."""
    for name in ("v", "sigma", "h3", "h4", "mean", "std", "vrms", "age", "metallicity"):
        fit.table[name][:] = fit.table[f"{name}_err"][:] = np.nan
    fit.table["flags"][:] = "no_stars"
    return fit
