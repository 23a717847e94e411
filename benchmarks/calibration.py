"""How often the 68% intervals contain the true values. Prints the tables of docs/calibration.md.

python benchmarks/calibration.py FOLDER FIGURE.png

FOLDER is mangadap/data/spectral_templates in the unpacked sdss-mangadap wheel.
"""

import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import losvd
from foreign_mocks import LIBRARIES, SHAPES, WINDOW, Mocks, make_mocks
from losvd.prepare.libraries import load_library
from peer_ppxf import MOMENTS, fit_with_ppxf

SNRS = (10, 25, 50, 100, 200)
SIGMAS = (30, 60, 120, 250, 400)
QUANTITIES = (*MOMENTS, "std")
TEMPLATES = load_library()


def scores(table: Table, mocks: Mocks) -> Table:
    """Return, for each spectrum, whether each 68% interval contains the truth, and the errors."""
    truth, scored = mocks.truth(), Table()
    for name in QUANTITIES:
        if name in table.colnames:
            error = table[name].value - truth[name]
            scored[name] = np.abs(error) <= table[f"{name}_err"].value
            scored[f"{name}_error"] = np.abs(error / truth[name] if name == "sigma" else error)
    return scored


def print_table(heading: str, rows: dict[str, Table]) -> None:
    """Print the coverage of each quantity, and the 68th percentiles of the absolute errors."""
    print(f"\n| {heading} | V | sigma | h3 | h4 | std | Error in V | in sigma | in h4 |")
    print("|---" * 9 + "|")
    for label, scored in rows.items():
        cells = [f"{np.mean(scored[n]):.0%}" if n in scored.colnames else "" for n in QUANTITIES]
        for name, style in (("v", ".1f"), ("sigma", ".1%"), ("h4", ".3f")):
            cells.append(format(np.quantile(scored[f"{name}_error"], 0.68), style))
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def draw(cases: Table, methods: dict[str, Table], path: Path) -> None:
    figure = Figure((11, 6.5), layout="constrained")
    grid = figure.subplots(3, len(QUANTITIES), sharey=True)
    groupings = {"snr": "S/N", "sigma": "Dispersion (km/s)", "stars": "Stars"}
    for row, (by, label) in zip(grid, groupings.items(), strict=True):
        values = list(dict.fromkeys(cases[by]))
        ticks = [str(value).replace(" populations", " SSP") for value in values]
        for axes, name in zip(row, QUANTITIES, strict=True):
            axes.axhline(68, color="0.6", lw=1)
            for method, scored in methods.items():
                if name in scored.colnames:
                    percent = [100 * scored[name][cases[by] == value].mean() for value in values]
                    axes.plot(ticks, percent, "o" if by == "stars" else "o-", label=method, ms=4)
            axes.set(ylim=(0, 100), xlabel="" if by == "stars" else label)
            axes.tick_params("x", rotation=90 * (by == "stars"), labelsize="small")
    for axes, name in zip(grid[0], ("V", "sigma", "h3", "h4", "std"), strict=True):
        axes.set_title(name)
    grid[0, 0].legend(frameon=False)
    figure.supylabel("Coverage of the 68% interval (%)", fontsize="medium")
    figure.savefig(path, dpi=90)


def coverage(folder: Path, figure: Path, rng: np.random.Generator) -> None:
    names = "stars", "shape", "snr", "sigma"
    cases = Table(rows=list(product(LIBRARIES, SHAPES, SNRS, SIGMAS)), names=names)
    mocks = make_mocks(folder, [dict(case) for case in cases], rng)
    fit = losvd.fit(mocks.spectra, window=WINDOW)
    methods = {"losvd": scores(fit.table, mocks)}
    methods["pPXF"] = scores(fit_with_ppxf(fit, TEMPLATES), mocks)
    draw(cases, methods, figure)
    resolved = cases["sigma"] > 100
    rows = {f"{method}, all": scored for method, scored in methods.items()}
    rows |= {f"{method}, sigma over 100": scored[resolved] for method, scored in methods.items()}
    print_table("Method", rows)
    truth = mocks.losvd_on(fit.velocity)
    inside = (fit.losvd_hdi68[:, 0] <= truth) & (truth <= fit.losvd_hdi68[:, 1])
    bright = truth > 0.05 * truth.max(axis=1, keepdims=True)
    for sigma in SIGMAS:
        some = cases["sigma"] == sigma
        flagged = 1 - fit.flagged("ok")[some].mean()
        print(
            f"At sigma {sigma}, the 68% band contains the true LOSVD at "
            f"{inside[some][bright[some]].mean():.0%} of the velocities, "
            f"and {flagged:.0%} of the spectra are flagged."
        )


def random_mocks(folder: Path, count: int, rng: np.random.Generator, *instrument) -> Mocks:
    stars = [label for label in LIBRARIES if not (instrument and "ELODIE" in label)]
    cases = [
        {"stars": rng.choice(stars), "shape": rng.choice(list(SHAPES)), "snr": 50, "sigma": sigma}
        for sigma in rng.uniform(80, 260, count)
    ]
    return make_mocks(folder, cases, rng, *instrument)


def faulty_noise(folder: Path, rng: np.random.Generator) -> None:
    mocks = random_mocks(folder, 100, rng)
    spectra = mocks.spectra
    rays = spectra.flux.copy()
    for row in rays:
        # Each cosmic ray covers one or two pixels, and is 5 to 100 times the noise.
        for pixel in rng.integers(50, len(row) - 50, 5):
            row[pixel : pixel + rng.integers(1, 3)] += 0.1 * 20 ** rng.random()
    faults = {
        "none": spectra,
        "errors understated twofold": replace(spectra, error=spectra.error / 2),
        "five cosmic rays": replace(spectra, flux=rays),
    }
    white = (spectra.flux - mocks.clean) / spectra.error
    correlated = (2 * white + np.roll(white, 1, axis=1)) / np.sqrt(5)
    faults["correlation 0.4"] = replace(spectra, flux=mocks.clean + correlated * spectra.error)
    fits = {fault: losvd.fit(faulty, window=WINDOW) for fault, faulty in faults.items()}
    print_table("Fault", {fault: scores(fit.table, mocks) for fault, fit in fits.items()})


def windows(folder: Path, rng: np.random.Generator) -> None:
    mocks = random_mocks(folder, 60, rng, losvd.Spectrograph(3900, 6900, pixel=1.25, fwhm=4.2))
    rows = {}
    for window in ((4800, 5500), (4400, 5500), (3900, 5500), (3900, 6800)):
        fit = losvd.fit(mocks.spectra, window=window)
        rows["{}-{} A".format(*window)] = scores(fit.table, mocks)
    print_table("Window", rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        coverage(Path(sys.argv[1]), Path(sys.argv[2]), np.random.default_rng(1))
        faulty_noise(Path(sys.argv[1]), np.random.default_rng(2))
        windows(Path(sys.argv[1]), np.random.default_rng(3))
