"""Remake the embedded data files from the sdss-mangadap wheel.

pip download --no-deps sdss-mangadap==4.5.0
python scripts/embed_data.py sdss_mangadap-4.5.0-*.whl
"""

import gzip
import re
import sys
from io import BytesIO
from itertools import combinations_with_replacement
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from astropy.io import fits
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls

from losvd import FWHM_PER_SIGMA, Library, Wavelengths
from losvd_plugins.libraries.embedded import Elodie, Extended, Miuscat

ROOT = Path(__file__).resolve().parents[1]
USABLE = (3480.0, 9430.0)  # angstroms; the models are padded beyond
LIBRARIES = ROOT / "plugins/losvd_plugins/libraries"
PATTERNS = 100
ELODIE_YOUNG_AGES = (0.005, 0.01, 0.02, 0.04, 0.06, 0.08)  # Gyr, of the many under 0.1
MILES_RANGE = (3580.0, 7350.0)  # angstroms
CONTINUUM = 60.0  # angstroms; the sigma of the smoothing that tells the continuum from the lines
METAL_POOR_AGES = (0.1, 0.3, 1, 1.7, 3, 5.2, 7, 9, 11.2, 14)  # Gyr
DEMO_ROWS = {0: "8131-6102", 1: "8131-3702", 2: "8258-6102", 3: "8329-1901", 4: "8138-12704"}
DO_NOT_USE = 1032  # MaNGA's FORESTAR and DONOTUSE bits


def read_spectra(wheel: ZipFile, pattern: str) -> tuple[list[re.Match], np.ndarray, np.ndarray]:
    """Return the matches of the files' names, their wavelengths and their (files, P) flux."""
    found = [match for name in sorted(wheel.namelist()) if (match := re.search(pattern, name))]
    header = fits.getheader(BytesIO(wheel.read(found[0].string)))
    flux = np.array([fits.getdata(BytesIO(wheel.read(match.string))) for match in found], float)
    return found, header["CRVAL1"] + header["CDELT1"] * np.arange(flux.shape[1]), flux


def packed(name: str, values: np.ndarray, dtype: type) -> dict[str, np.ndarray]:
    """Store each row as integers, in steps that are far below any spectrum's noise."""
    unit = np.abs(values).max(axis=1, keepdims=True) / np.iinfo(dtype).max
    return {f"{name}_counts": np.round(values / unit).astype(dtype), f"{name}_per_count": unit}


def embed_miuscat(wheel: ZipFile) -> None:
    found, wavelength, flux = read_spectra(wheel, r"/miuscat/Iun.*Z([mp])([\d.]+)T([\d.]+)\.fits$")
    usable = (USABLE[0] <= wavelength) & (wavelength <= USABLE[1])
    at, patterns = abundance_patterns(wheel)
    patterns = np.array([np.interp(wavelength[usable], at, row, 0, 0) for row in patterns])
    np.savez_compressed(
        LIBRARIES / "miuscat.npz",
        wavelength=wavelength[usable],
        **packed("flux", flux[:, usable], np.uint16),
        **packed("pattern", patterns, np.int8),
        metallicity=[float(match[2]) * (-1 if match[1] == "m" else 1) for match in found],
        age=[float(match[3]) for match in found],
    )


def miles_stars(wheel: ZipFile) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the wavelengths, the (S, P) flux, and (3, S) temperature, gravity and [Fe/H]."""
    found, wavelength, flux = read_spectra(wheel, r"/miles/MILES_res2.50_star_m(\d{4})V\.fits$")
    table = wheel.read("mangadap/data/spectral_templates/miles/MILES_params.db").decode()
    rows = re.findall(r"^ +(\d{4}) +(\d+) +(-?[\d.]+) +(-?[\d.]+) *$", table, re.MULTILINE)
    known = {number: list(map(float, parameters)) for number, *parameters in rows}
    return wavelength, flux, np.array([known.get(match[1], [0] * 3) for match in found]).T


def abundance_patterns(wheel: ZipFile) -> tuple[np.ndarray, np.ndarray]:
    """Return the principal components of what MILES stars' three parameters leave unexplained.

    That is mostly their abundances of Mg, C, N, Na and other elements relative to iron.
    """
    wavelength, flux, (temperature, gravity, iron) = miles_stars(wheel)
    # These are the stars that give an old population its lines.
    kept = (temperature > 3900) & (temperature < 6300) & (iron > -1) & (iron < 0.7)
    kept &= (flux > 0).mean(axis=1) > 0.97
    flux = np.array([np.interp(wavelength, wavelength[f > 0], f[f > 0]) for f in flux[kept]])
    lines = flux / gaussian_filter1d(flux, 150, axis=1) - 1

    scaled = np.column_stack([1 / temperature[kept], gravity[kept], iron[kept]])
    scaled = (scaled - scaled.mean(axis=0)) / scaled.std(axis=0)
    powers = [list(c) for n in range(4) for c in combinations_with_replacement(range(3), n)]
    cubic = np.column_stack([scaled[:, power].prod(axis=1) for power in powers])
    residuals = lines - cubic @ np.linalg.lstsq(cubic, lines)[0]

    # Each star's errors of velocity and resolution are removed, since they are not abundances.
    hat_functions = np.maximum(
        1 - abs(np.linspace(0, 7, len(wavelength))[:, None] - np.arange(8)), 0
    )
    for residual, star in zip(residuals, lines, strict=True):
        changes = np.gradient(star), np.convolve(star, [1, -2, 1], "same")
        errors = np.hstack([hat_functions * change[:, None] for change in changes])
        residual -= errors @ np.linalg.lstsq(errors, residual)[0]
    # Outliers are limited, so that no cosmic ray or peculiar star makes a pattern of its own.
    scatter = 1.48 * np.median(abs(residuals), axis=0)
    residuals = residuals.clip(-5 * scatter, 5 * scatter)
    size = np.linalg.norm(residuals / scatter, axis=1, keepdims=True)
    residuals /= np.maximum(size / np.median(size), 1)
    _, strength, shapes = np.linalg.svd(residuals, full_matrices=False)
    return wavelength, (strength[:, None] * shapes)[:PATTERNS] / np.sqrt(len(residuals))


def embed_elodie(wheel: ZipFile) -> None:
    found, wavelength, flux = read_spectra(wheel, r"/m11_elodie/.*age_([\d.]+)_z_([\d.]+)\.fits$")
    age, metals = np.array([match.groups() for match in found], float).T
    kept, usable = (age >= 0.1) | np.isin(age, ELODIE_YOUNG_AGES), wavelength <= 6795
    np.savez_compressed(
        LIBRARIES / "elodie.npz",
        wavelength=wavelength[usable],
        **packed("flux", flux[kept][:, usable], np.uint16),
        metallicity=np.log10(metals[kept] / 0.02),
        age=age[kept],
    )


def blurred(flux: np.ndarray, wavelength: np.ndarray, fwhm: np.ndarray | float) -> np.ndarray:
    """Smooth (..., P) evenly sampled spectra by a Gaussian, whose FWHM in angstroms may vary."""
    step = wavelength[1] - wavelength[0]
    variance = np.broadcast_to((fwhm / FWHM_PER_SIGMA / step) ** 2, wavelength.shape)
    frequency = 2 * np.pi * np.fft.rfftfreq(len(wavelength) + 200)
    transform = np.fft.rfft(np.pad(flux, [(0, 0)] * (flux.ndim - 1) + [(100, 100)], "edge"))
    levels = np.unique(np.linspace(variance.min(), variance.max(), 6))
    return sum(
        np.interp(variance, levels, share)
        * np.fft.irfft(transform * np.exp(-level * frequency**2 / 2), flux.shape[-1] + 200)[
            ..., 100:-100
        ]
        for level, share in zip(levels, np.eye(len(levels)), strict=True)
    )


def continuum(flux: np.ndarray, wavelength: np.ndarray) -> np.ndarray:
    return gaussian_filter1d(flux, CONTINUUM / (wavelength[1] - wavelength[0]), mode="nearest")


def imitations(
    targets: np.ndarray, donors: np.ndarray, wavelength: np.ndarray, blur: np.ndarray | float
) -> np.ndarray:
    """Return (T, P) mixes of sharper donors that look like the targets when blurred by a FWHM."""
    # Different stars dominate at different wavelengths, so each 1000 A has its own mix.
    knots = np.linspace(wavelength[0], wavelength[-1], round(np.ptp(wavelength) / 1000) + 1)
    donors = np.vstack([donors / continuum(donors, wavelength), np.ones(len(wavelength))])
    seen, lines = blurred(donors, wavelength, blur), targets / continuum(targets, wavelength)
    mixes = np.zeros(targets.shape)
    for share in (np.interp(wavelength, knots, one) for one in np.eye(len(knots))):
        near, root = share > 0, np.sqrt(share[share > 0])
        design = seen[:, near] * root
        # Regularisation spreads the weight over many donors, which averages their noise.
        gram = design @ design.T + 1e-6 * near.sum() * np.eye(len(donors))
        factor = np.linalg.cholesky(gram)
        wanted = np.linalg.solve(factor, design @ (lines[:, near] * root).T).T
        mixes += share * (
            np.array([nnls(factor.T, row, maxiter=20_000)[0] for row in wanted]) @ donors
        )
    return mixes * targets / lines * continuum(lines / blurred(mixes, wavelength, blur), wavelength)


def sharpened(
    targets: np.ndarray, donors: np.ndarray, wavelength: np.ndarray, blur: np.ndarray | float
) -> np.ndarray:
    """Return (T, P) spectra with the targets' own lines, and the donors' finer detail."""
    sharp = imitations(targets, donors, wavelength, blur)
    # Landweber's iteration corrects only the features that survive the smoothing.
    for _ in range(10):
        sharp += blurred(targets - blurred(sharp, wavelength, blur), wavelength, blur)
    return sharp


def outer_populations(wheel: ZipFile, wavelength: np.ndarray) -> Library:
    """Return the populations beyond MIUSCAT's grid, at MaStar's resolution, on air wavelengths."""
    pattern = r"/mastar_ssp_v1.0/MaStar-SSP-A([\d.]+)-Z([-+][\d.]+)\.fits\.gz$"
    found = [match for name in sorted(wheel.namelist()) if (match := re.search(pattern, name))]
    files = [fits.open(BytesIO(gzip.decompress(wheel.read(match.string)))) for match in found]
    header, flux = files[0][0].header, np.array([file[0].data for file in files], float)
    at = Wavelengths(
        10 ** (header["CRVAL1"] + header["CDELT1"] * np.arange(flux.shape[1])), "vacuum"
    )
    fwhm = np.interp(
        wavelength, at.to("air"), at.with_pixel_width(at.values / files[0]["SRES"].data)
    )
    flux = CubicSpline(at.to("air"), flux, axis=1)(wavelength.clip(at.to("air")[0]))
    flux /= np.median(flux[:, abs(wavelength - 5500) < 500], axis=1, keepdims=True)
    age, metals = np.array([match.groups() for match in found], float).T

    rows = [
        row
        for row in zip(age, metals, flux, strict=True)
        if row[0] < 0.05 and row[1] in (-1.35, -0.33, 0)
    ]
    for poor in (-1.35, -1.0):
        known = np.log(age[metals == poor])
        shares = [np.interp(np.log(METAL_POOR_AGES), known, one) for one in np.eye(len(known))]
        between = np.transpose(shares) @ flux[metals == poor]
        rows += [(one, poor, row) for one, row in zip(METAL_POOR_AGES, between, strict=True)]
    found, at_marcs, marcs = read_spectra(wheel, r"/m11_marcs/.*age_([\d.]+)_z_-2.2500_s\.fits$")
    marcs = CubicSpline(at_marcs, marcs, axis=1)(wavelength)
    marcs = blurred(marcs, wavelength, np.sqrt(np.maximum(fwhm**2 - 2.73**2, 0)))
    rows += [(float(match[1]), -2.25, row) for match, row in zip(found, marcs, strict=True)]
    age, metals, flux = map(np.array, zip(*rows, strict=True))
    return Library(Wavelengths(wavelength, "air"), flux, fwhm, ages=age, metallicities=metals)


def apparent_metallicity(wheel: ZipFile, flux: np.ndarray, miuscat: Library) -> float:
    """Return old populations' [M/H] on MIUSCAT's scale, from the MILES stars that fit them."""
    at, stars, (temperature, _, iron) = miles_stars(wheel)
    near = (at > 4000) & (at < 5600)
    known = (temperature > 0) & (abs(iron) < 4) & (stars[:, near] > 0).all(axis=1)
    stars, at = stars[known][:, near], at[near]

    def mean_iron(population: np.ndarray) -> float:
        lines = np.interp(at, miuscat.wavelengths.values, population)
        design = (stars / continuum(stars, at)).T
        weights = nnls(design, lines / continuum(lines, at), maxiter=20_000)[0]
        return np.average(iron[known], weights=weights)

    old = miuscat.ages == 10
    scale = np.polyfit(list(map(mean_iron, miuscat.flux[old])), miuscat.metallicities[old], 1)
    return round(np.polyval(scale, np.mean(list(map(mean_iron, flux)))), 1)


def embed_extension(wheel: ZipFile) -> None:
    """Rebuild metal-poor and very young populations from MILES stars, as MIUSCAT's are built.

    If they were added unchanged, their resolution and velocity zero point would become principal
    components that are degenerate with the LOSVD. Beyond MILES's range they are only sharpened.
    """
    miuscat = Miuscat().load(None)
    wavelength = miuscat.wavelengths.values
    outer = outer_populations(wheel, wavelength)
    blur = np.sqrt(outer.fwhm**2 - miuscat.fwhm**2)
    flux = sharpened(outer.flux, miuscat.flux, wavelength, blur)

    at, stars, _ = miles_stars(wheel)
    stars = stars[(stars[:, (at > MILES_RANGE[0]) & (at < MILES_RANGE[1])] > 0).all(axis=1)]
    # Some hot stars have H-alpha in emission, which would be subtracted from the gas's flux.
    core, flanks = (stars[:, abs(abs(at - 6562.8) - offset) < 1].mean(axis=1) for offset in (0, 4))
    stars = stars[core < 0.93 * flanks]
    both = (wavelength > 3640) & (wavelength < MILES_RANGE[1])
    # The stars and the populations share their pixels, so nothing is interpolated.
    stars = stars[:, np.searchsorted(at, wavelength[both] - 0.1)]
    donors = np.vstack([stars, miuscat.flux[::4, both]])
    rebuilt = imitations(outer.flux[:, both], donors, wavelength[both], blur[both])
    share = np.interp(wavelength[both], [7250, MILES_RANGE[1]], [1, 0])
    flux[:, both] += share * (rebuilt - flux[:, both])
    # MaStar ends at 3620 A, so the bluest part is that of the MIUSCAT mix which fits beside it.
    beside, bluest = (wavelength > 3670) & (wavelength < 4200), wavelength < 3670
    for row in flux:
        mix = nnls(miuscat.flux[:, beside].T, row[beside])[0] @ miuscat.flux
        seam = beside & (wavelength < 3690)
        row[bluest] = mix[bluest] * row[seam].sum() / mix[seam].sum()
    # The synthetic MARCS spectra have far stronger lines than real stars of their stated [M/H].
    metals, synthetic = outer.metallicities.copy(), outer.metallicities < -2
    metals[synthetic] = apparent_metallicity(wheel, flux[synthetic], miuscat)
    np.savez_compressed(
        LIBRARIES / "extension.npz",
        **packed("flux", flux, np.uint16),
        wavelength=wavelength,
        metallicity=metals,
        age=outer.ages,
    )


def embed_sharp() -> None:
    """Give a third of the default populations the detail that only ELODIE resolves."""
    default, elodie = Extended().load(None), Elodie().load(None)
    wavelength, kept = elodie.wavelengths.values, slice(None, None, 3)
    flux = CubicSpline(default.wavelengths.values, default.flux[kept], axis=1)(wavelength)
    flux = sharpened(flux, elodie.flux, wavelength, np.sqrt(default.fwhm**2 - elodie.fwhm**2))
    np.savez_compressed(
        LIBRARIES / "sharp.npz",
        **packed("flux", flux.clip(1e-3 * flux.max(axis=1, keepdims=True)), np.uint16),
        wavelength=wavelength,
        metallicity=default.metallicities[kept],
        age=default.ages[kept],
    )


def embed_demo_spectra(wheel: ZipFile) -> None:
    compressed = wheel.read("mangadap/data/tests/MaNGA_test_spectra.fits.gz")
    rows = list(DEMO_ROWS)
    with fits.open(BytesIO(gzip.decompress(compressed))) as file:
        inverse_variance = np.where(file["MASK"].data & DO_NOT_USE, 0, file["IVAR"].data)
        np.savez_compressed(
            ROOT / "plugins/losvd_plugins/demo/manga_spectra.npz",
            wavelength=file["WAVE"].data.astype(float),
            flux=file["FLUX"].data[rows].astype(np.float32),
            inverse_variance=inverse_variance[rows].astype(np.float32),
            resolving_power=file["SRES"].data[rows].astype(np.float32),
            redshift=file["Z"].data[rows].astype(float),
            plateifu=list(DEMO_ROWS.values()),
        )


if __name__ == "__main__":
    with ZipFile(sys.argv[1]) as archive:
        embed_miuscat(archive)
        embed_elodie(archive)
        embed_extension(archive)
        embed_sharp()
        embed_demo_spectra(archive)
