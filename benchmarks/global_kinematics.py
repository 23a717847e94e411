"""`losvd measure` against the truth of simulated disks, a survey's maps, and PaFit.

python benchmarks/global_kinematics.py [DATA]

DATA is a folder with `sami/` and `velocity_fields/`; without it only the simulations run.
"""

import sys
from pathlib import Path

import numpy as np
from astropy.io import fits
from pafit.fit_kinematic_pa import fit_kinematic_pa

import losvd
from losvd.results.onsky.axis import RotationAxis

SUMS = ("lambda_r", "v_over_sigma", "sigma_aperture")
DISKS = (
    {},
    {"inclination": 30, "pa": 100},
    {"inclination": 75, "pa": 250},
    {"v_rot": 60, "sigma": 180, "inclination": 45, "pa": 340},
    {"v_rot": 0, "sigma": 200, "inclination": 35},
    {"v_rot": 280, "sigma": 110, "pa": 190, "age": 3},
    {"v_rot": 130, "sigma": 60, "pa": 70, "gas": 3},
    {"counter_rotating": 0.3, "v_rot": 150, "sigma": 90},
)
TWO_POPULATIONS = (
    {"counter_rotating": 0.3, "v_rot": 150, "sigma": 90, "age2": 1.6},
    {"counter_rotating": 0.15, "sigma": 55, "age2": 1.5, "templates": "elodie"},
    {"counter_rotating": 0.4, "sigma": 60, "age": 3, "age2": 10, "templates": "elodie"},
)


def plain_sums(result, x, y, light, v, sigma):
    """Return the quantities of `SUMS` by their definitions, from the spaxels in the aperture."""
    x, y, angle = x - result["x0"], y - result["y0"], np.radians(result["pa"])
    major = y * np.cos(angle) - x * np.sin(angle)
    minor = (x * np.cos(angle) + y * np.sin(angle)) / (1 - result["ellipticity"])
    inside = (np.hypot(major, minor) <= result["radius"]) & np.isfinite(v + sigma + light)
    light, radius, sigma = light[inside], np.hypot(x, y)[inside], sigma[inside]
    v = v[inside] - np.average(v[inside], weights=light)
    return (
        (light * radius) @ np.abs(v) / ((light * radius) @ np.hypot(v, sigma)),
        np.sqrt((light @ v**2) / (light @ sigma**2)),
        np.sqrt(np.average(v**2 + sigma**2, weights=light)),
    )


def true_sums(result, galaxy):
    moments = (galaxy.truth[name].value for name in ("mean", "std"))
    light = np.median(galaxy.spectra.flux, axis=1)
    return plain_sums(result, galaxy.spectra.x, galaxy.spectra.y, light, *moments)


def pafit_angle(x, y, v, error):
    """Return PaFit's angle and its 3-sigma error; both its axis and ours count from +y to -x."""
    return fit_kinematic_pa(x, y, v - np.median(v), dvel=error, plot=False, quiet=True)[:2]


def simulated_disks():
    print("| Disk | Bins | lambda_r | True | v_over_sigma | True | sigma_aperture | True |", end="")
    print(" pa_kin | True | PaFit | v_sys |\n" + "|---" * 12 + "|")
    for seed, disk in enumerate(DISKS):
        galaxy = losvd.simulate_cube(seed=seed, **disk)
        fit = losvd.fit(galaxy.spectra, window=(4800, 5500), jobs=1)
        result = losvd.measure(fit)
        truths = true_sums(result, galaxy)
        cells = [
            ", ".join(f"{name} {value}" for name, value in disk.items()) or "default",
            len(fit),
        ]
        for name, truth in zip(SUMS, truths, strict=True):
            cells += [f"{result[name]:.3f} ± {result[f'{name}_err']:.3f}", f"{truth:.3f}"]
        pafit = pafit_angle(
            fit.data.x, fit.data.y, fit.table["v"].value, fit.independent_error("v")
        )
        cells += [f"{result['pa_kin']:.1f} ± {result['pa_kin_err']:.1f}", disk.get("pa", 30)]
        cells += [f"{pafit[0]:.1f}", f"{result['v_sys']:.1f} ± {result['v_sys_err']:.1f}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def two_populations():
    print("\n| Disks | True lambda_r | Of the fit | Of its decomposition |\n" + "|---" * 4 + "|")
    for seed, disks in enumerate(TWO_POPULATIONS, 20):
        galaxy = losvd.simulate_cube(seed=seed, **disks)
        fit = losvd.fit(galaxy.spectra, window=(4800, 5500), jobs=1)
        results = losvd.measure(fit), losvd.measure(losvd.decompose(fit, jobs=1))
        cells = [f"{one['lambda_r']:.3f} ± {one['lambda_r_err']:.3f}" for one in results]
        print(f"| {disks} | {true_sums(results[0], galaxy)[0]:.3f} | {' | '.join(cells)} |")


def survey(folder):
    fit = losvd.fit(folder / "209807_A_sectors_blue.fits.gz", jobs=1)
    v, sigma = (
        fits.getdata(folder / f"209807_A_stellar-{name}_sectors_two-moment.fits").astype(float)
        for name in ("velocity", "velocity-dispersion")
    )
    grid = fit.footprint
    catalogue = {"radius": 3.48, "ellipticity": 0.2513, "pa": 5.97}
    for options in (catalogue, catalogue | {"moments": "gauss-hermite"}, {}):
        result = losvd.measure(fit, **options)
        theirs = plain_sums(result, grid.x, grid.y, fit.data.spectrum_signal[grid.index], v, sigma)
        print(f"\nSAMI 209807 {options}\n{result.summary()}")
        for name, value in zip(SUMS, theirs, strict=True):
            print(f"  the survey's maps give {name} {value:.3f}; ratio {result[name] / value:.3f}")
    kept = losvd.results.usable_bins(fit)
    x, y = fit.data.x[kept] - result["x0"], fit.data.y[kept] - result["y0"]
    pafit = pafit_angle(x, y, fit.table["v"].value[kept], fit.independent_error("v")[kept])
    print(f"  PaFit gives {pafit[0]:.1f} +- {pafit[1]:.1f} (3 sigma) on the same bins")


def real_field(path):
    x, y, v, error = np.genfromtxt(path, skip_header=1, usecols=(1, 2, 3, 4), unpack=True)
    ours, pafit = RotationAxis(np.column_stack([x, y]), v, error).pa, pafit_angle(x, y, v, error)
    print(f"\n{path.name}: {ours:.1f}; PaFit gives {pafit[0]:.1f} +- {pafit[1]:.1f} (3 sigma)")


if __name__ == "__main__":
    simulated_disks()
    two_populations()
    for data in map(Path, sys.argv[1:]):
        survey(data / "sami")
        real_field(data / "velocity_fields/NGC2974_SAURON_kinematics.dat")
