"""Mocks made from stars that the default library does not have, and their true values."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import ndimage, optimize, special

import losvd
from losvd.prepare.libraries import load_library, read_library
from losvd_plugins.simulation.observing import moving_copies

INSTRUMENT = losvd.Spectrograph(4800, 5600, pixel=1.25, fwhm=3.2)
WINDOW = (4800, 5500)
REDSHIFT = 0.01
VELOCITY = np.arange(-2600, 2601, 5.0)
# The first two share MILES's spectra with the default library. The rest are independent of it,
# except that its youngest and most metal-poor populations are modelled on MaStar's.
LIBRARIES = {
    "MILES stars": "miles:miles_thin",
    "M11 MILES populations": "miles:m11_miles",
    "MaStar stars": "mastar:mastarhc_v2",
    "MaStar populations": "mastar:mastar_ssp_v1.0",
    "ELODIE populations": "elodie",
}


def foreign_library(folder: Path, label: str) -> losvd.Library:
    """Load one of `LIBRARIES`; `folder` is mangadap/data/spectral_templates in its wheel."""
    kind, _, name = LIBRARIES[label].partition(":")
    if name != "m11_miles":
        return read_library(f"{kind}:{folder / name}" if name else kind, losvd.Registry())
    flux = np.array([fits.getdata(path) for path in sorted((folder / name).glob("*.fits"))])
    wavelengths = losvd.Wavelengths(3500 + 0.9 * np.arange(flux.shape[1]), "air")
    return losvd.Library(wavelengths[60:-40], flux[:, 60:-40].astype(float), 2.54)


def old_mixes(library: losvd.Library, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, P) random mixes, without hot, carbon and M stars or young populations."""
    default = load_library()
    galaxy = _normalised(default)[np.argmin(abs(default.ages - 10) + abs(default.metallicities))]
    similar = [np.corrcoef(row, galaxy)[0, 1] > 0.9 for row in _normalised(library)]
    wavelength = library.wavelengths.values
    complete = np.isfinite(library.flux[:, (wavelength > 3900) & (wavelength < 6800)]).all(axis=1)
    flux = library.flux[complete & similar]
    flux = flux / np.nanmedian(flux[:, abs(wavelength - 5100) < 400], 1)[:, None]
    return rng.dirichlet(np.full(len(flux), 6 / len(flux)), count) @ flux


def _normalised(library: losvd.Library) -> np.ndarray:
    wavelength, air = np.arange(*WINDOW), library.wavelengths.to("air")
    flux = [np.interp(wavelength, air, row) for row in np.nan_to_num(library.flux, nan=1)]
    return ndimage.gaussian_filter1d(flux, 2) / ndimage.gaussian_filter1d(flux, 40)


def _disk(rng: np.random.Generator, count: int) -> np.ndarray:
    """An edge-on exponential disk with a flat rotation curve, along one line of sight."""
    x, depth = rng.uniform(0, 2.5), rng.laplace(0, 2, 4 * count)
    radius = np.hypot(x, depth)
    radius = rng.choice(radius, count, p=special.softmax(abs(depth) / 2 - radius))
    return np.tanh(radius / 0.4) * x / radius + rng.normal(0, rng.uniform(0.1, 0.35), count)


def _bulge_and_disk(rng: np.random.Generator, count: int) -> np.ndarray:
    cold = rng.normal(rng.uniform(0, 1.6), rng.uniform(0.3, 0.7), count)
    return np.where(rng.random(count) < rng.uniform(0.2, 0.7), cold, rng.normal(size=count))


def _anisotropic(rng: np.random.Generator, count: int) -> np.ndarray:
    """Orbits in an isothermal potential, from radial (peaked) to tangential (flat-topped)."""
    beta, angle = rng.uniform(-2, 0.7), np.arcsin(rng.uniform(-1, 1, count))
    if beta > 0:
        return rng.normal(size=count) * np.sqrt(1 - beta * np.cos(angle) ** 2 * 1.3)
    phase = rng.uniform(0, 2 * np.pi, count)
    return -beta * np.cos(angle) * np.cos(phase) + rng.normal(0, 0.6, count)


def _polytrope(rng: np.random.Generator, count: int) -> np.ndarray:
    """An isotropic polytrope, whose LOSVD ends at the escape velocity."""
    index = rng.uniform(3, 12)
    return rng.beta(index, index, count)


SHAPES = {
    "disk": _disk,
    "bulge and disk": _bulge_and_disk,
    "anisotropic": _anisotropic,
    "isotropic": _polytrope,
}


def dynamical_losvd(shape: str, sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Return an LOSVD on `VELOCITY`, from 200,000 stars, of true dispersion `sigma`."""
    stars = SHAPES[shape](rng, 200_000) * rng.choice([-1, 1])
    stars = (stars - stars.mean()) / stars.std() * sigma + rng.uniform(-100, 100)
    counts = np.histogram(stars, np.append(VELOCITY, VELOCITY[-1] + 5) - 2.5)[0]
    return ndimage.gaussian_filter1d(counts / counts.sum(), sigma / 60)


@dataclass
class Mocks:
    spectra: losvd.Spectra
    losvd: np.ndarray  # (N, V) on `VELOCITY`
    clean: np.ndarray  # (N, P) the spectra without noise

    def truth(self) -> dict[str, np.ndarray]:
        rows = [true_values(VELOCITY, one) for one in self.losvd]
        return dict(zip(("v", "sigma", "h3", "h4", "std"), np.transpose(rows), strict=True))

    def losvd_on(self, velocity: np.ndarray) -> np.ndarray:
        sampled = np.array([np.interp(velocity, VELOCITY, one, 0, 0) for one in self.losvd])
        return sampled / sampled.sum(axis=1, keepdims=True)


def make_mocks(
    folder: Path,
    cases: list[dict],
    rng: np.random.Generator,
    instrument: losvd.Spectrograph = INSTRUMENT,
) -> Mocks:
    """Simulate one spectrum for each dictionary of "stars", "shape", "sigma" and "snr"."""
    copies = {}
    for label in dict.fromkeys(case["stars"] for case in cases):
        library = foreign_library(folder, label)
        copies[label] = [
            moving_copies(mix, library, VELOCITY, instrument, REDSHIFT)
            for mix in old_mixes(library, 8, rng)
        ]
    shapes = np.array([dynamical_losvd(case["shape"], case["sigma"], rng) for case in cases])
    clean = np.array(
        [
            one @ copies[case["stars"]][rng.integers(8)]
            for one, case in zip(shapes, cases, strict=True)
        ]
    )
    error = np.sqrt(clean) / [[case["snr"]] for case in cases]
    spectra = losvd.Spectra(instrument.wavelengths, rng.normal(clean, error), error)
    return Mocks(replace(spectra, fwhm=instrument.fwhm, redshift=REDSHIFT), shapes, clean)


def true_values(velocity: np.ndarray, density: np.ndarray) -> list[float]:
    """Return V, sigma, h3 and h4 from an independent least-squares fit, and the true dispersion."""

    def series(height, v, sigma, h3, h4):
        w = (velocity - v) / sigma
        third, fourth = special.eval_hermite(3, w) / 48**0.5, special.eval_hermite(4, w) / 384**0.5
        return height * np.exp(-0.5 * w**2) * (1 + h3 * third + h4 * fourth)

    mean = density @ velocity
    std = np.sqrt(density @ (velocity - mean) ** 2)
    start = [density.max(), mean, std, 0, 0]
    fitted = optimize.least_squares(lambda p: series(*p) - density, start, x_scale="jac").x
    return [*fitted[1:], std]
