"""`losvd joint` beside two-moment pPXF on Voronoi bins, with and without deconvolving the cube.

python benchmarks/joint_ppxf.py FIGURE.png [GALAXY ...]

The deconvolution is Richardson-Lucy on each wavelength, as in Chung, Park & Park 2021. Errors are
against the truth without seeing, within 1.6 aperture radii. No galaxy's seed was used in tuning.
The figure is of the first galaxy.
"""

import sys
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from ppxf import ppxf_util
from ppxf.ppxf import ppxf
from scipy import signal

import losvd
from joint_mocks import GALAXIES, INSTRUMENTAL, PIXEL, REDSHIFT, Mock, observe

TARGETS, ITERATIONS, FIRST_SEED = (15, 30), 20, 100


def deconvolved(spectra: losvd.Spectra, psf: np.ndarray) -> losvd.Spectra:
    index = spectra.footprint.index
    flux, seen = np.array(spectra.flux[:, :], float), np.isfinite(spectra.error[:, 0])[index, None]

    def blur(cube: np.ndarray) -> np.ndarray:
        return signal.fftconvolve(cube, psf[..., None], "same", (0, 1))

    data = np.where(seen, flux[index], 0).clip(1e-6)
    sharp, covered = data, blur(seen * 1.0).clip(1e-3)
    for _ in range(ITERATIONS):
        sharp = sharp * blur(seen * data / blur(sharp).clip(1e-9)) / covered
    flux[index] = sharp
    return replace(spectra, flux=flux)


def ppxf_maps(observation: losvd.Observation, labels: np.ndarray) -> list[np.ndarray]:
    """Return maps of the light, the velocity and the dispersion, fitted in these bins."""
    data, library = observation.binned(labels), observation.library
    rest = data.wavelengths.at_rest(REDSHIFT)
    step = losvd.SPEED_OF_LIGHT * np.log(rest[-1] / rest[0]) / (len(rest) - 1)
    air = library.wavelengths.to("air")
    near = (air > 0.98 * rest[0]) & (air < 1.02 * rest[-1])
    own = np.broadcast_to(library.fwhm, air.shape)[near] / losvd.FWHM_PER_SIGMA
    sigma = np.sqrt((air[near] * INSTRUMENTAL / losvd.SPEED_OF_LIGHT) ** 2 - own**2)
    matched = [ppxf_util.varsmooth(air[near], row[near], sigma) for row in library.flux[2::5]]
    templates, log_air, _ = ppxf_util.log_rebin(air[near], np.transpose(matched), velscale=step)
    # Emission is masked, as a survey would.
    clear = np.abs(np.log(rest[:, None] / [4861.3, 4958.9, 5006.8])).min(axis=1) > 1.5e-3
    solutions = [
        ppxf(
            templates / np.median(templates, axis=0),
            np.nan_to_num(flux) / np.nanmedian(flux),
            np.nan_to_num(error, nan=1) / np.nanmedian(flux),
            step,
            [0, 120],
            degree=8,
            mask=clear & np.isfinite(flux),
            lam=rest,
            lam_temp=np.exp(log_air),
            quiet=True,
        ).sol
        for flux, error in zip(data.flux, data.error, strict=True)
    ]
    index = data.footprint.index
    maps = np.vstack([solutions, [np.nan, np.nan]])[data.spectrum_bin[index]]
    return [data.spectrum_signal[index], *np.moveaxis(maps, -1, 0)]


def errors(mock: Mock, flux: np.ndarray, mean: np.ndarray, std: np.ndarray) -> list[float]:
    """Return the rms errors of the mean and the dispersion, and that of lambda_R."""
    differences = (mean - mock.sharp.mean, std - mock.sharp.std)
    spin = mock.lambda_r(*np.nan_to_num([flux, mean, std])) - mock.lambda_r(*mock.sharp)
    return [*(np.sqrt(np.nanmean(one[mock.region()] ** 2)) for one in differences), abs(spin)]


def draw(mock: Mock, maps: dict[str, list[np.ndarray]], path: str) -> None:
    """Draw the true mean velocity and dispersion, and each method's."""
    maps = {"Truth, without seeing": list(mock.sharp), **maps}
    figure, region = Figure((10, 6), layout="constrained"), mock.region(1.9)
    extent = PIXEL * len(region) / 2 * np.array([-1, 1, -1, 1])
    panels = figure.subplots(2, len(maps), sharex=True, sharey=True)
    fastest, hottest = (np.abs(one[region]).max() for one in mock.sharp[1:])
    styles = {"Mean velocity": ("RdBu_r", -fastest, fastest), "Dispersion": ("magma", 0, hottest)}
    for place, (row, (label, (colours, low, high))) in enumerate(
        zip(panels, styles.items(), strict=True), 1
    ):
        for axes, values in zip(row, maps.values(), strict=True):
            shown = np.where(region, values[place], np.nan)
            image = axes.imshow(shown, colours, origin="lower", extent=extent, vmin=low, vmax=high)
        figure.colorbar(image, ax=row, label=f"{label} (km/s)")
        row[0].set_ylabel("arcsec")
    for top, bottom, title in zip(*panels, maps, strict=True):
        top.set_title(title)
        bottom.set_xlabel("arcsec")
    figure.savefig(path, dpi=90)


def all_maps(mock: Mock) -> dict[str, list[np.ndarray]]:
    """Return each method's maps of the light, the velocity and the dispersion."""
    result = losvd.joint(mock.cube, redshift=REDSHIFT)
    maps = {"losvd joint": list(map(result.map, ("flux", "mean", "std")))}
    covered = [
        np.mean((abs(result.map(one) - true) < result.map(f"{one}_err"))[mock.region()])
        for one, true in (("mean", mock.sharp.mean), ("std", mock.sharp.std))
    ]
    print(f"  The 1 sigma errors cover {covered[0]:.0%} of mean and {covered[1]:.0%} of std.")
    for target in TARGETS:
        settings = {"redshift": REDSHIFT, "snr": target, "binning": "voronoi", "min_snr": 0.5}
        seen = losvd.Observation.read(mock.cube, losvd.Settings.parse(settings))
        labels = seen.binned().spectrum_bin
        sharp = replace(seen, spectra=deconvolved(seen.spectra, mock.cube["GPSF"].data))
        maps[f"pPXF, S/N {target}"] = ppxf_maps(seen, labels)
        maps[f"pPXF, S/N {target}, deconvolved"] = ppxf_maps(sharp, labels)
    return maps


def print_row(label: str, values: np.ndarray) -> None:
    print("  {:30} {:7.1f} {:7.1f} {:8.3f}".format(label, *values), flush=True)


def main(figure: str, names: list[str]) -> None:
    rows: dict[str, list[list[float]]] = {}
    for name in names:
        print(f"{name:32} {'mean':>7} {'std':>7} {'lambda_R':>8}")
        mock = observe(GALAXIES[name], FIRST_SEED + list(GALAXIES).index(name))
        maps = all_maps(mock)
        for label, own in maps.items():
            rows.setdefault(label, []).append(errors(mock, *own))
            print_row(label, rows[label][-1])
        if name == names[0]:
            draw(
                mock, {one: maps[one] for one in (f"pPXF, S/N {TARGETS[0]}", "losvd joint")}, figure
            )
    print("Mean over the galaxies")
    for label, values in rows.items():
        print_row(label, np.mean(values, axis=0))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] or list(GALAXIES))
