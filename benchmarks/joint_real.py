"""`losvd joint` on real cubes: blurred and restored, in two halves, and beside a survey's maps.

python benchmarks/joint_real.py DATA

DATA holds megara/NGC7025_cube.fits.gz, and SAMI's products for 209807 in sami/.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import ndimage

import losvd

REDSHIFT, BLUR, ADDED_SNR = 0.0165, 2.5, 60.0
JOINED = 4  # pixels; the lines are far broader than that, and the fits are quicker
APERTURE = {"radius": 4.0, "ellipticity": 0.25, "pa": 45.0}
HALVES = ((5090, 5290), (5290, 5600))


def megara(data: Path) -> losvd.Spectra:
    settings = losvd.Settings.parse({"redshift": REDSHIFT})
    spectra = losvd.Observation.read(data / "megara/NGC7025_cube.fits.gz", settings).spectra

    def averaged(values: np.ndarray) -> np.ndarray:
        return np.reshape(values, (*np.shape(values)[:-1], -1, JOINED)).mean(axis=-1)

    observed = spectra.wavelengths.values
    step = np.diff(observed).mean() * losvd.FWHM_PER_SIGMA
    fwhm = np.sqrt(np.median(spectra.fwhm) ** 2 + step**2 * (JOINED**2 - 1) / 12)
    wavelengths = replace(spectra.wavelengths, values=averaged(observed))
    return replace(spectra, wavelengths=wavelengths, flux=averaged(spectra.flux[:, :]), fwhm=fwhm)


def blurred(spectra: losvd.Spectra) -> losvd.Spectra:
    """Return the cube in further seeing, without its rim, with white noise of a set central S/N."""
    grid, flux = spectra.footprint, np.nan_to_num(spectra.flux[:, :]).astype(float)
    sigma = BLUR / losvd.FWHM_PER_SIGMA / grid.pixel_size
    cube = ndimage.gaussian_filter(flux[grid.index], sigma, mode="constant", axes=(0, 1))
    noise = np.median(cube, axis=-1).max() / ADDED_SNR
    cube += np.random.default_rng(0).normal(0, noise, cube.shape)
    # Light from beyond the field should have been blurred into the rim.
    cube[~ndimage.binary_erosion(np.median(flux, axis=1)[grid.index] > 0, iterations=4)] = np.nan
    flux[grid.index] = cube
    return replace(spectra, flux=flux, error=np.full(flux.shape, noise))


def compare(label: str, first: losvd.JointFit, second: losvd.JointFit) -> None:
    """Print the differences within the aperture's radius, against the errors of both."""
    grid, spins = first.bins.footprint, [losvd.measure(one, **APERTURE) for one in (first, second)]
    centre = np.unravel_index(np.nanargmax(first.map("flux")), grid.x.shape)
    inside = np.hypot(grid.x - grid.x[centre], grid.y - grid.y[centre]) < APERTURE["radius"]
    print(label)
    for name in ("mean", "std"):
        difference = (second.map(name) - first.map(name))[inside]
        error = np.hypot(first.map(f"{name}_err"), second.map(f"{name}_err"))[inside]
        print(
            f"  {name}: rms {np.sqrt(np.nanmean(difference**2)):.1f} km/s, offset "
            f"{np.nanmean(difference):+.1f}; within 1 and 2 sigma: "
            f"{np.mean(abs(difference) < error):.0%}, {np.mean(abs(difference) < 2 * error):.0%}"
        )
    if second.psf:
        seen = (second.map("mean_seen") - first.map("mean"))[inside]
        print(
            f"  with the seeing left in: rms {np.sqrt(np.nanmean(seen**2)):.1f} km/s, "
            f"lambda_R {spins[1]['lambda_r_seen']:.3f}"
        )
    print("  lambda_R:", *(f"{one['lambda_r']:.3f} +- {one['lambda_r_err']:.3f}" for one in spins))


def sami_differences(data: Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return our values minus the survey's in its well-measured sectors, and the errors of both."""
    bins, found = losvd.joint(data / "sami/209807_A_sectors_blue.fits.gz").binned, {}
    first_spaxel = np.unique(bins.bin_map, return_index=True)[1][1:]
    # The survey fits one Gaussian, which lies between the series's values and the true moments.
    for names, kind in ((("v", "mean"), "velocity"), (("sigma", "std"), "velocity-dispersion")):
        with fits.open(data / f"sami/209807_A_stellar-{kind}_sectors_two-moment.fits") as hdus:
            theirs, error = (hdus[number].data.ravel()[first_spaxel] for number in (0, 1))
        for name in names:
            ours, good = bins.table[name].value, error < 15
            found[name] = (
                (ours - theirs)[good],
                np.hypot(bins.table[f"{name}_err"].value, error)[good],
            )
    return found


def main(data: Path) -> None:
    sys.stdout.reconfigure(line_buffering=True)
    for name, (difference, error) in sami_differences(data).items():
        print(
            f"SAMI {name}, {len(error)} sectors: median {np.median(difference):+.1f} km/s, rms "
            f"{np.sqrt(np.mean(difference**2)):.1f}, within 2 sigma "
            f"{np.mean(abs(difference) < 2 * error):.0%}"
        )
    spectra = megara(data)
    original, worse = losvd.joint(spectra), blurred(spectra)
    compare("NGC 7025, and blurred and restored", original, losvd.joint(worse, psf=BLUR))
    compare("The blue and the red half", *(losvd.joint(spectra, window=half) for half in HALVES))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
