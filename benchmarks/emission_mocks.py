"""Spectra with emission of many kinds, made by code that shares nothing with the fit.

python benchmarks/emission_mocks.py OUT.fits [SEED [EACH [TEMPLATES]]]

writes OUT.fits and OUT_truth.fits. Fit them with `--fwhm 2.8 --redshift 0.01`. The profiles are not
sums of Gaussians: they have exponential and Lorentzian wings, and the horns of a rotating ring.
"""

import sys
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d

import losvd
from losvd.prepare.libraries import read_library

C = 299792.458
# In "families" the Balmer and forbidden lines have different profiles; "hit" has only cosmic rays.
KINDS = (
    "plain", "outflow", "horns", "families", "offset", "starburst", "broad", "iron", "none", "hit",
)  # fmt: skip
OBSERVED, FWHM, REDSHIFT = np.arange(3950, 7030, 1.25), 2.8, 0.01
VELOCITY = np.arange(-12000, 12001, 5.0)
BALMER = {6562.80: 2.86, 4861.33: 1.0, 4340.46: 0.468, 4101.73: 0.259, 3970.07: 0.159}
IRON = (4179, 4233, 4297, 4352, 4417, 4491, 4515, 4523, 4549, 4556, 4584, 4629, 4924, 5018, 5169,
        5198, 5235, 5276, 5317, 5363)  # fmt: skip


def _normal(v: float, sigma: float) -> np.ndarray:
    return np.exp(-0.5 * ((VELOCITY - v) / sigma) ** 2) / sigma


def narrow_profile(kind: str, v: float, rng: np.random.Generator) -> np.ndarray:
    """Return a profile on `VELOCITY` that sums to 1."""
    sigma = rng.uniform(30, 110)
    profile = _normal(v, sigma)
    if kind == "horns":
        ring = v + rng.uniform(120, 260) * np.sin(rng.uniform(0, 2 * np.pi, 100_000))
        counts = np.histogram(ring, np.append(VELOCITY, VELOCITY[-1] + 5) - 2.5)[0]
        profile = gaussian_filter1d(counts * (1 + rng.uniform(-1, 1) * (VELOCITY - v) / 600), 6)
    elif kind in ("outflow", "starburst", "broad", "iron"):
        centre, width = v - rng.uniform(0, 250), rng.uniform(120, 260)
        wing = 1 / np.cosh((VELOCITY - centre) / width)
        share = rng.uniform(0.15, 0.45) if kind == "outflow" else rng.uniform(0, 0.25)
        profile = (1 - share) * profile / profile.sum() + share * wing / wing.sum()
    return profile / profile.sum()


def emission(fluxes: dict[float, float], profile: np.ndarray) -> np.ndarray:
    """Return lines of these {rest wavelength: flux}, per observed angstrom."""
    total = np.zeros(len(OBSERVED))
    for rest, flux in fluxes.items():
        centre = rest * (1 + REDSHIFT)
        blurred = gaussian_filter1d(profile, C * FWHM / 2.35482 / centre / 5) / 5
        total += (
            flux * C / OBSERVED * np.interp(C * np.log(OBSERVED / centre), VELOCITY, blurred, 0, 0)
        )
    return total


def starlight(library: losvd.Library, age: float, v: float, sigma: float) -> np.ndarray:
    """Return the solar population nearest to this age, with a Gaussian LOSVD and a median of 1."""
    nearest = np.argmin(np.abs(np.log(library.ages / age)) + 3 * np.abs(library.metallicities))
    rest = library.wavelengths.to("air")
    fine = np.arange(np.log(rest[0]), np.log(rest[-1]), 10 / C)
    moving = gaussian_filter1d(np.interp(fine, np.log(rest), library.flux[nearest]), sigma / 10)
    observed = np.arange(OBSERVED[0] - 10, OBSERVED[-1] + 10, 0.1)
    stars = np.interp(np.log(observed / (1 + REDSHIFT)) - v / C, fine, moving)
    blur = np.sqrt(FWHM**2 - (np.median(library.fwhm) * (1 + REDSHIFT)) ** 2) / 2.35482
    stars = np.interp(OBSERVED, observed, gaussian_filter1d(stars, blur / 0.1))
    return stars / np.median(stars)


def one_spectrum(kind: str, snr: float, library: losvd.Library, rng: np.random.Generator) -> tuple:
    """Return the flux, its error and the truth."""
    v, sigma = (
        rng.uniform(-80, 80),
        rng.uniform(70, 130) if kind == "starburst" else rng.uniform(100, 230),
    )
    age = rng.uniform(0.1, 0.6) if kind == "starburst" else rng.uniform(2, 12)
    flux = stars = starlight(library, age, v, sigma)
    shift = rng.choice([-1, 1]) * rng.uniform(350, 950) if kind == "offset" else rng.normal(0, 50)
    balmer = forbidden = narrow_profile(kind, v + shift, rng)
    if kind == "families":
        forbidden = _normal(v + shift + rng.normal(0, 70), rng.uniform(120, 240))
        forbidden /= forbidden.sum()
    alpha = np.exp(rng.uniform(*np.log((150, 700) if kind == "starburst" else (5, 70))))
    alpha *= kind not in ("none", "hit")
    dust = rng.uniform(0, 0.9)
    hydrogen = {at: ratio / 2.86 * (at / 6562.8) ** (1.5 * dust) for at, ratio in BALMER.items()}
    is_active = kind in ("families", "broad", "iron")
    oxygen, nitrogen = alpha * np.exp(rng.normal([0, -0.3] if is_active else [-1.3, -1], 0.5))
    sulphur = alpha * rng.uniform(0.12, 0.35) * np.array([1, rng.uniform(0.7, 1.1)])
    metals = {
        5006.84: oxygen,
        4958.91: 0.335 * oxygen,
        6583.45: nitrogen,
        6548.05: 0.338 * nitrogen,
    }
    metals |= {
        6716.44: sulphur[0],
        6730.82: sulphur[1],
        6300.3: 0.04 * alpha,
        6363.78: 0.013 * alpha,
    }
    lines = emission({at: alpha * ratio for at, ratio in hydrogen.items()}, balmer)
    lines += emission(metals, forbidden)
    totals = np.array([alpha, alpha * hydrogen[4861.33]])
    if kind in ("broad", "iron"):
        share, broad = rng.uniform(0.1, 0.5), rng.uniform(30, 200)
        flux = (1 - share) * stars + share * (OBSERVED / 5500) ** -rng.uniform(0.5, 1.8)
        width = rng.uniform(500, 900) if kind == "iron" else rng.uniform(900, 2300)
        profile = (1 + ((VELOCITY - v - rng.normal(0, 150)) / width) ** 2 / 6) ** -3.5
        ratios = {at: ratio / 2.86 * (at / 6562.8) ** (0.5 * dust) for at, ratio in BALMER.items()}
        lines += emission(
            {at: broad * ratio for at, ratio in ratios.items()}, profile / profile.sum()
        )
        totals += broad * np.array([1, ratios[4861.33]])
        if kind == "iron":
            strengths = {at: broad * 0.03 * rng.uniform(0.3, 1.7) for at in IRON}
            lines += emission(strengths, profile / profile.sum())
    error = np.sqrt(flux + lines) / snr
    flux = rng.normal(flux + lines, error)
    if kind == "hit":
        for at in (6562.8, rng.choice([4861.3, 5006.8, 6583.5]), *rng.uniform(4000, 6700, 2)):
            first = np.searchsorted(OBSERVED, at * (1 + REDSHIFT) + rng.normal(0, 2))
            flux[first : first + rng.integers(1, 3)] += np.exp(rng.uniform(2, 4.5)) / snr
    low, middle, high = np.interp([0.1587, 0.5, 0.8413], np.cumsum(balmer), VELOCITY + 2.5)
    truth = {"kind": kind, "snr": snr, "v": v, "sigma": sigma, "gas_v": middle}
    truth |= {"gas_sigma": (high - low) / 2, "flux_Ha": totals[0], "flux_Hb": totals[1]}
    truth |= {"flux_OIII5007": oxygen, "flux_NII6583": nitrogen}
    return flux, error, truth | {"flux_SII6716": sulphur[0], "flux_SII6731": sulphur[1]}


def main(path: Path, seed: int = 0, each: int = 12, templates: str = "miuscat") -> None:
    rng, library = np.random.default_rng(seed), read_library(templates, losvd.Registry())
    cases = [(kind, (15, 40, 100)[n % 3]) for kind in KINDS for n in range(each)]
    flux, error, truth = zip(*(one_spectrum(*case, library, rng) for case in cases), strict=True)
    header = fits.Header({"CTYPE1": "AWAV", "CUNIT1": "Angstrom", "CRPIX1": 1})
    header.update({"CRVAL1": OBSERVED[0], "CDELT1": 1.25})
    images = fits.PrimaryHDU(np.array(flux), header), fits.ImageHDU(np.array(error), name="ERROR")
    fits.HDUList(list(images)).writeto(path, overwrite=True)
    table = fits.BinTableHDU(Table(truth), name="TRUTH")
    table.writeto(path.with_stem(f"{path.stem}_truth"), overwrite=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:4]), *sys.argv[4:])
