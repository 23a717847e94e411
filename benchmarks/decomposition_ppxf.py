"""Compares a decomposition with two-component pPXF, which is started at the true values.

python benchmarks/decomposition_ppxf.py FIT.h5 PARTS.h5 TRUTH.fits

The truth is a FITS file whose extension TRUTH has each spaxel's light, v1, v2, sigma1, sigma2 and
share2, as `losvd simulate --cube --counter-rotating` writes.
"""

import sys
import time

import numpy as np
from astropy.table import Table
from ppxf import ppxf_util
from ppxf.ppxf import ppxf

import losvd

APART = 120.0  # km/s; only bins whose components differ this much in velocity are compared
NAMES = ("v1", "v2", "sigma1", "sigma2", "share2")


def binned_truth(fit, spaxels):
    bins, share = fit.bin_map.ravel(), spaxels["share2"].value
    truth = {}
    for name in NAMES:
        light = spaxels["light"].value * (
            1 if name == "share2" else (1 - share, share)[int(name[-1]) - 1]
        )
        sums = (np.bincount(bins + 1, light * one)[1:] for one in (spaxels[name].value, 1))
        truth[name] = np.divide(*sums)
    return Table(truth)


def two_component_ppxf(fit, truth, numbers):
    """Return (n, 5) values of `NAMES`; each component has every fourth MIUSCAT template."""
    library, redshift = losvd.load_library("miuscat"), fit.data.redshift[0]
    rest = fit.data.wavelengths.at_rest(redshift)
    inside = (rest > fit.settings.window[0]) & (rest < fit.settings.window[1])
    rest, native = rest[inside], library.wavelengths.to("air")
    flux, logs, step = ppxf_util.log_rebin(rest[[0, -1]], fit.data.flux[:, inside].T)
    near = (native > rest[0] * 0.988) & (native < rest[-1] * 1.012)
    fwhm = np.nanmedian(fit.data.fwhm) / (1 + redshift)
    width = np.sqrt(fwhm**2 - library.fwhm**2) / losvd.FWHM_PER_SIGMA
    # Each age has four metallicities, which are taken in turn.
    order = np.lexsort([library.metallicities, library.ages]).reshape(-1, 4)
    chosen = order[np.arange(len(order)), np.arange(len(order)) % 4]
    matched = [ppxf_util.varsmooth(native[near], row[near], width) for row in library.flux[chosen]]
    ends = native[near][[0, -1]]
    templates, own_logs, _ = ppxf_util.log_rebin(ends, np.transpose(matched), velscale=step)
    templates /= templates.mean(axis=0)

    found = []
    for number in numbers:
        scale, true = np.median(flux[:, number]), truth[number]
        result = ppxf(
            np.tile(templates, 2),
            flux[:, number] / scale,
            np.interp(np.exp(logs), rest, fit.data.error[number, inside]) / scale,
            step,
            start=[[true["v1"], true["sigma1"]], [true["v2"], true["sigma2"]]],
            component=np.repeat([0, 1], len(chosen)),
            moments=[2, 2],
            degree=-1,
            mdegree=fit.settings.degree,
            vsyst=losvd.SPEED_OF_LIGHT * (own_logs[0] - logs[0]),
            quiet=True,
        )
        share = result.weights[len(chosen) :].sum() / result.weights.sum()
        found.append([*np.transpose(result.sol).ravel(), share])
    return np.array(found)


def main(fit_path, parts_path, truth_path):
    fit, parts = losvd.load(fit_path), losvd.load(parts_path)
    truth = binned_truth(fit, Table.read(truth_path, "TRUTH"))
    numbers = np.flatnonzero(abs(truth["v1"] - truth["v2"]) > APART)
    start = time.process_time()
    theirs = two_component_ppxf(fit, truth, numbers)
    seconds = (time.process_time() - start) / len(numbers)
    print(f"pPXF took {seconds:.2f} s for each of {len(numbers)} bins.")
    print("| 68th percentile of the absolute error | losvd | pPXF |\n|---|---|---|")
    for name, values in zip(NAMES, theirs.T, strict=True):
        found = np.array([parts.table[name].value[numbers], values])
        errors = np.quantile(abs(found - truth[name].value[numbers]), 0.68, axis=1)
        print(f"| {name} | {errors[0]:.3g} | {errors[1]:.3g} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
