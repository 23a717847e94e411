"""How the chi-squared of the DYNAMITE export compares with the likelihood's.

python benchmarks/export_chi2.py [XSL_FOLDER]

Each bin's mean LOSVD is changed in V, sigma, h3 or h4, both ways, and histogrammed as an orbit
model's would be. The table has the percentiles of the ratio of the two increases in chi-squared.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from astropy.table import Table
from scipy import interpolate, special

import losvd
from losvd.pipeline.region import BinData
from losvd.pipeline.run import plan

MOMENTS = ("V", "sigma", "h3", "h4")
CASES = {
    "sigma 60, S/N 60": ({"sigma": 60}, 60),
    "sigma 120, S/N 30": ({"sigma": 120}, 30),
    "sigma 250, S/N 100": ({"sigma": 250}, 100),
    "counter-rotating, S/N 60": ({"sigma": 80, "counter_rotating": 0.3}, 60),
}


def changes(density, velocity: np.ndarray, v: float, sigma: float) -> np.ndarray:
    """Return (4, V), the changes of an LOSVD for small steps in V, sigma, h3 and h4."""
    w = (velocity - v) / sigma
    stretched = [density(v + (velocity - v) / factor) / factor for factor in (1.05, 0.95)]
    hermite = [
        0.03 * special.eval_hermite(n, w) / np.sqrt(2.0**n * special.factorial(n)) for n in (3, 4)
    ]
    steps = np.array(
        [
            (density(velocity - 0.05 * sigma) - density(velocity + 0.05 * sigma)) / 2,
            (stretched[0] - stretched[1]) / 2,
            *(hermite * np.exp(-0.5 * w**2) / (np.sqrt(2 * np.pi) * sigma)),
        ]
    )
    light = density(velocity)
    return (steps - steps.sum(axis=1, keepdims=True) * light / light.sum()) * np.gradient(velocity)


def ratios(spectra: losvd.Spectra, **settings) -> np.ndarray:
    """Return (bins, 4), the export's increase in chi-squared divided by the likelihood's."""
    fit = losvd.fit(spectra, jobs=1, **settings)
    options = {"dynamite": {"psf": 1, "pa": 0, "v_sys": 0, "drop_flags": "none"}}
    with tempfile.TemporaryDirectory() as folder:
        losvd.export(fit, "dynamite", Path(folder), options=options)
        table = Table.read(Path(folder, "bayes_losvd_kins.ecsv"))
    fitter, data, *_ = plan(spectra, losvd.Settings.parse(settings))
    centres, parts = np.array(table.meta["vcent"]), 20
    fine = (
        centres[:, None] + table.meta["dv"] * (np.arange(parts) + 0.5 - parts / 2) / parts
    ).ravel()
    found = []
    for row in table:
        number = row["binID_BayesLOSVD"]
        spline = interpolate.make_interp_spline(
            fit.velocity, fit.losvd_mean[number] / fit.velocity_step
        )

        def density(velocity, spline=spline):
            return np.nan_to_num(spline(velocity, extrapolate=False))

        moments = [fit.table[name].value[number] for name in ("v", "sigma")]
        binned = changes(density, fine, *moments).reshape(4, -1, parts).sum(axis=2)
        errors = np.array([row[f"dlosvd_{index}"] for index in range(len(centres))])
        likelihood = fitter.problem(BinData.of(data, number)).likelihood
        exact = likelihood.chi2(changes(density, likelihood.velocity, *moments))
        found.append(np.sum((binned / errors) ** 2, axis=1) / exact)
    return np.array(found)


def main(*infrared: str) -> None:
    cases = dict(CASES)
    for folder in infrared:
        instrument = losvd.Spectrograph(22_300, 24_100, pixel=2.45, fwhm=5.5)
        for sigma in (60, 200):
            galaxy = {"sigma": sigma, "templates": folder, "instrument": instrument}
            cases[f"K band, sigma {sigma}, S/N 60"] = (galaxy, 60)
    print("| Galaxy | Bins | " + " | ".join(MOMENTS) + " | Within 30% |\n" + "|---" * 7 + "|")
    for label, (galaxy, snr) in cases.items():
        spectra = losvd.simulate_cube(12, snr=0.7 * snr, **galaxy).spectra
        found = ratios(spectra, snr=snr, templates=galaxy.get("templates"))
        spans = ("{:.2f}-{:.2f}".format(*ends) for ends in np.percentile(found, [5, 95], axis=0).T)
        matched = np.mean(abs(found - 1) < 0.3)
        print(f"| {label} | {len(found)} | {' | '.join(spans)} | {matched:.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
