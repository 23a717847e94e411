"""Random galaxies of one component or two, made of stars that the fit's library does not have."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from astropy.table import Table
from scipy import special

import losvd
from foreign_mocks import INSTRUMENT, REDSHIFT, WINDOW, foreign_library, old_mixes, true_values
from losvd_plugins.simulation.observing import moving_copies

VELOCITY = np.arange(-1500, 1501, 10.0)
POPULATIONS = ("ELODIE populations", "MaStar populations", "M11 MILES populations")
STARS = ("MILES stars", "MaStar stars")
PAIRS = ("disks of one age", "disks of two ages", "bulge and disk", "decoupled core")
SINGLES = ("gaussian", "hermite", "skewed", "winged", "edge-on")
_FIELD = 30.0  # arcsec


@dataclass
class Galaxy:
    """N spaxels of C components; `labels` are their light-weighted log age and [M/H]."""

    spectra: losvd.Spectra
    light: np.ndarray  # (C, N)
    losvd: np.ndarray  # (C, N, V)
    labels: np.ndarray  # (C, N, 2)

    def fit(self, **settings) -> losvd.Fit:
        return losvd.fit(self.spectra, window=WINDOW, jobs=1, **settings)

    def truth(self, fit: losvd.Fit) -> Table:
        """Return each bin's true values, under the names of a decomposition's columns."""
        members = fit.data.spectrum_bin == np.arange(len(fit))[:, None]
        table, order = Table(), np.argsort(-self.light.sum(axis=1))
        for number, one in enumerate(order, 1):
            weights = members * self.light[one]
            table[f"share{number}"] = weights.sum(axis=1) / (members @ self.light.sum(axis=0))
            weights /= weights.sum(axis=1, keepdims=True)
            shapes = np.array([true_values(VELOCITY, row) for row in weights @ self.losvd[one]])
            table[f"v{number}"], table[f"sigma{number}"] = shapes.T[:2]
            log_age, table[f"metallicity{number}"] = (weights @ self.labels[one]).T
            table[f"age{number}"] = 10**log_age
        return table


@cache
def _library(folder: Path, label: str) -> losvd.Library:
    library = foreign_library(folder, label)
    if label != "M11 MILES populations":
        return library
    names = [path.name for path in sorted((folder / "m11_miles").glob("*.fits"))]
    stated = [re.search(r"age_([\d.]+)_z_(0\.\d+)", name).groups() for name in names]
    ages, metals = np.array(stated, float).T
    return replace(library, ages=ages, metallicities=np.log10(metals / 0.02))


def _stars(library, age, metallicity, rng):
    """Return a mix of populations near these values at each velocity, and its log age and [M/H]."""
    if library.ages is None:
        mix, labels = old_mixes(library, 1, rng)[0], [np.nan, np.nan]
    else:
        labels = np.column_stack([np.log10(library.ages), library.metallicities])
        distance = (labels - [np.log10(age), metallicity]) / rng.uniform(0.08, 0.22, 2)
        weights = special.softmax(-0.5 * np.sum(distance**2, axis=1))
        flux = library.flux[weights > 1e-3]
        level = np.nanmean(flux[:, abs(library.wavelengths.values - np.mean(WINDOW)) < 350], axis=1)
        mix, labels = weights[weights > 1e-3] / level @ flux, weights @ labels
    return moving_copies(mix, library, VELOCITY, INSTRUMENT, REDSHIFT), np.array(labels)


def _shape(name, v, sigma, rng):
    """Return (N, V) LOSVDs, whose tails point against the rotation as those of real disks do."""
    rotation = (v / np.abs(v).max())[:, None]
    w = (VELOCITY - v[:, None]) / sigma[:, None]

    def gaussian(centre, width):
        return np.exp(-0.5 * ((w - centre) / width) ** 2) / width

    light = gaussian(0, 1)
    if name in ("hermite", "mild"):
        h3, h4 = rng.uniform([0.06, -0.04], [0.14, 0.08]) * (0.3 if name == "mild" else 1)
        third, fourth = special.eval_hermite(3, w) / 48**0.5, special.eval_hermite(4, w) / 384**0.5
        light = light * np.maximum(1 - h3 * rotation * third + h4 * fourth, 0)
    elif name == "skewed":
        light = 0.6 * gaussian(0.4 * rotation, 0.65) + 0.4 * gaussian(-0.6 * rotation, 1.15)
    elif name == "winged":
        light = 0.8 * gaussian(0, 0.85) + 0.2 * gaussian(0, 1.9)
    elif name == "edge-on":
        # Stars in front of and behind the line of nodes have a smaller projected velocity.
        depth = np.linspace(0, 3, 16)
        lag = (v / sigma)[:, None] * (1 / np.hypot(1, depth) - 1)
        light = sum(
            np.exp(1 - np.hypot(1, d)) * gaussian(lag[:, [n]], 0.8) for n, d in enumerate(depth)
        )
    return light / light.sum(axis=1, keepdims=True)


def make_galaxy(
    folder: Path, kind: str, stars: str, size: int, rng, share=0.0, slit=False
) -> Galaxy:
    """Return one of `PAIRS`, with this `share` of light in component 2, or one of `SINGLES`."""
    pa, inclination = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(50, 72))
    steps = _FIELD / size * (np.arange(size) - (size - 1) / 2)
    x, y = (one.ravel() + rng.uniform(-1, 1) for one in np.meshgrid(steps, steps))
    if slit:
        x, y = np.outer([np.cos(pa), np.sin(pa)], steps)
    major, minor = x * np.cos(pa) + y * np.sin(pa), y * np.cos(pa) - x * np.sin(pa)
    radius = np.hypot(major, minor / np.cos(inclination)) + 1e-6

    def disk(sense, length, sigma):
        speed = (
            sense * rng.uniform(140, 220) * (1 - np.exp(-radius / rng.uniform(0.3, 0.6) / length))
        )
        width = sigma * (1 + rng.uniform(0.2, 0.7) * np.exp(-radius / 4))
        return np.exp(-radius / length), speed * np.sin(inclination) * major / radius, width

    old = rng.uniform(6, 12)
    parts, ages = [disk(1, 7, rng.uniform(50, 85))], [old, old]
    if kind in SINGLES:
        parts = [disk(rng.uniform(0.3, 1), 7, rng.uniform(60, 150))]
        ages = [rng.uniform(2, 12)]
    elif kind == "bulge and disk":
        soft = np.hypot(np.hypot(major, minor / 0.8), rng.uniform(3, 5))
        sigma = rng.uniform(140, 190) * (1 + 0.2 * np.exp(-soft / 6))
        parts = [
            disk(1, 7, rng.uniform(40, 60)),
            (soft**-2, rng.uniform(0, 60) * major / soft, sigma),
        ]
        ages[0] = rng.uniform(1.5, 6)
    else:
        length = rng.uniform(2, 3) if kind == "decoupled core" else rng.uniform(4.5, 8)
        parts.append(disk(-1, length, rng.uniform(45, 75)))
        if kind != "disks of one age":
            ages[1] = rng.uniform(1, 4)
    light = np.array([part[0] / part[0].sum() for part in parts])
    light *= np.array([1 - share, share])[: len(parts), None]
    light /= light.sum(axis=0).max()

    shape = kind if kind in SINGLES else "mild"
    losvds = np.array([_shape(shape, v, sigma, rng) for _, v, sigma in parts])
    outer, clean, labels, ends = np.tanh(radius / 15)[:, None], 0, [], None
    for own, losvd_, age in zip(light, losvds, ages, strict=True):
        if ends is None or kind != "disks of one age":
            # The outskirts are a little younger and poorer in metals.
            metallicity, library = rng.uniform(-0.2, 0.2), _library(folder, stars)
            ends = [
                _stars(library, age * f, metallicity + d, rng) for f, d in ((1, 0), (0.8, -0.2))
            ]
        (inside, first), (outside, last) = ends
        clean += own[:, None] * ((1 - outer) * (losvd_ @ inside) + outer * (losvd_ @ outside))
        labels.append((1 - outer) * first + outer * last)
    error = np.sqrt(clean + 0.02) / rng.uniform(70, 130)
    spectra = losvd.Spectra(
        INSTRUMENT.wavelengths, rng.normal(clean, error), error, INSTRUMENT.fwhm, REDSHIFT, x, y
    )
    return Galaxy(spectra, light, losvds, np.array(labels))


def pairs(folder: Path, count: int, seed: int):
    """Yield the kind and the galaxy for `count` two-component galaxies; a fifth are slits."""
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        kind, stars = PAIRS[number % len(PAIRS)], POPULATIONS[number % len(POPULATIONS)]
        share = rng.uniform(0.15, 0.3 if kind == "decoupled core" else 0.5)
        slit = number % 5 == 4
        yield kind, make_galaxy(folder, kind, stars, 25 if slit else 10, rng, share, slit)


def singles(folder: Path, count: int, seed: int):
    """Yield the kind and the galaxy for `count` one-component galaxies."""
    libraries = (*POPULATIONS, *STARS)
    for number in range(count):
        kind, stars = SINGLES[number % 5], libraries[(number + number // 5) % 5]
        yield kind, make_galaxy(folder, kind, stars, 9, np.random.default_rng([seed, number, 1]))
