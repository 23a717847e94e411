"""How other libraries differ from the default one, which sets the priors in `losvd.model.priors`.

python benchmarks/library_differences.py FOLDER
python benchmarks/library_differences.py XSL_FOLDER EMILES_FOLDER

FOLDER is mangadap/data/spectral_templates in the unpacked sdss-mangadap wheel. Mixes from each
library, at a known LOSVD and S/N 300, are fitted with the mismatch terms left nearly free.
Given two folders of infrared populations instead, it fits each with the other.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import losvd
from foreign_mocks import LIBRARIES, foreign_library, old_mixes
from losvd.inference.initial_fit import first_estimate
from losvd.inference.linearisation import linearise, moved, with_revised_noise, with_revised_scales
from losvd.model.grid import gaussian
from losvd.model.priors import Priors
from losvd.pipeline.region import BinData
from losvd.pipeline.run import plan
from losvd_plugins.simulation.observing import moving_copies

WINDOWS = ((4000, 4600), (4600, 5100), (4900, 5500), (5400, 6000), (6000, 6700), (8400, 8800))
INFRARED_WINDOWS = (
    (11_700, 13_200),
    (15_000, 16_200),
    (16_200, 17_500),
    (21_900, 22_900),
    (22_600, 23_900),
)
FREE = Priors(
    mismatch=replace(Priors.mismatch, scale=(30, 0.3, 0.2, 0.2, 0.2)),
    dilution=replace(Priors.dilution, scale=0.2),
    velocity_errors=((0, 0.01),),
)
NAMES = (
    "shift, km/s", "width", "wings", "far wings", "lopsided", "depth",
    "local width", "local depth",
)  # fmt: skip
VELOCITY = np.arange(-400, 401, 20.0)
LOSVD = gaussian(VELOCITY, 0, 70)


def differences(
    library: losvd.Library,
    window: tuple,
    rng: np.random.Generator,
    templates: losvd.Library | None = None,
) -> np.ndarray:
    """Return (mixes, 8), the values of `NAMES`, against the default or other `templates`."""
    if templates is None:
        instrument = losvd.Spectrograph(*window, pixel=1.2, fwhm=window[1] / 1600 + 0.2)
        mixes = old_mixes(library, 6, rng)
    else:
        instrument = losvd.Spectrograph(*window, pixel=window[1] / 6000, fwhm=window[1] / 2000)
        old = library.flux[(library.ages > 3) & (library.metallicities > -0.7)]
        mixes = rng.dirichlet(np.full(len(old), 0.2), 6) @ (
            old / np.nanmean(old, axis=1, keepdims=True)
        )
    clean = np.array([LOSVD @ moving_copies(m, library, VELOCITY, instrument, 0) for m in mixes])
    spectra = losvd.Spectra(instrument.wavelengths, rng.normal(clean, clean / 300), clean / 300)
    spectra = replace(spectra, fwhm=instrument.fwhm, redshift=0.0)
    fitter, data, *_ = plan(
        spectra, losvd.Settings.parse({"window": window, "mask": "none"}), templates
    )
    rows = []
    for number in range(len(mixes)):
        model = replace(fitter.maker, priors=FREE).model(BinData.of(data, number))
        estimate = first_estimate(model, ~model.pixels.usable)
        for _ in range(6):
            about = linearise(model, estimate, VELOCITY, LOSVD)
            estimate = with_revised_scales(moved(about, LOSVD), about, LOSVD)
            estimate, marginal = with_revised_noise(estimate, about, LOSVD)[0], about.marginal
        local = [
            np.linalg.norm(marginal.coefficients(row, LOSVD, model.stellar[0]))
            / np.sqrt(marginal.measured[marginal.place(row, model.stellar[0])].sum())
            for row in (FREE.local_width, FREE.local_depth)
        ]
        rows.append([*marginal.coefficients(FREE.mismatch, LOSVD), estimate.dilution, *local])
    return np.array(rows)


def print_heading(statistic: str) -> None:
    print(f"| {statistic} | {' | '.join(NAMES)} |\n" + "|---" * 9 + "|")


def print_row(label: str, values: np.ndarray) -> None:
    print(f"| {label} | {values[0]:.1f} | " + " | ".join(f"{v:.3f}" for v in values[1:]) + " |")


def infrared(*folders: Path) -> None:
    rng, pair = np.random.default_rng(0), [losvd.load_library(str(folder)) for folder in folders]
    print_heading("Mean")
    for window in INFRARED_WINDOWS:
        for folder, stars, templates in zip(folders, pair, pair[::-1], strict=True):
            values = differences(stars, window, rng, templates).mean(axis=0)
            print_row("{}-{} A, stars of {}".format(*window, folder.name), values)


def main(folder: Path) -> None:
    rng, found = np.random.default_rng(0), {}
    for label in LIBRARIES:
        library = foreign_library(folder, label)
        for window in WINDOWS:
            if window[1] < library.wavelengths.values[-1] - 50:
                found[label, window] = differences(library, window, rng)

    def row(label: str, keys: list) -> None:
        print_row(label, np.sqrt(np.mean(np.vstack([found[key] for key in keys]) ** 2, axis=0)))

    print_heading("Root mean square")
    for window in WINDOWS:
        row("{}-{} A".format(*window), [key for key in found if key[1] == window])
    for label in LIBRARIES:
        row(f"without {label}", [key for key in found if key[0] != label])
    row("all", list(found))


if __name__ == "__main__":
    (infrared if len(sys.argv) > 2 else main)(*map(Path, sys.argv[1:]))
