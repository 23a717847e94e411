"""Times the default command against another checkout and pPXF, on the same spectra and one core.

python benchmarks/against_ppxf.py CHECKOUT GALAXIES.fits LINES.fits MANGA.fits

The first two files hold rows at redshift 0.01 and FWHM 2.8 A, without and with emission lines; the
third holds MaNGA spectra, which are repeated so that start-up counts no more than for the others.
CHECKOUT has its own .venv. Times are CPU seconds per spectrum, and pPXF is timed on a sample.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.io import fits
from threadpoolctl import threadpool_limits

import losvd
from measuring import cpu_seconds, run_losvd
from peer_ppxf import fit_with_ppxf

MOCKS = {"redshift": 0.01, "fwhm": 2.8}
REPEATS = 12
SAMPLED = {False: 12, True: 4}  # without and with gas


def repeated(path: str, folder: Path) -> Path:
    """Return a copy of a file of MaNGA rows in which those with data appear `REPEATS` times."""
    with fits.open(path) as file:
        count = len(file["FLUX"].data)
        has_data = np.any(file["IVAR"].data > 0, axis=1) & ~np.all(file["MASK"].data > 0, axis=1)
        rows = np.tile(np.flatnonzero(has_data), REPEATS)
        for part in file:
            if part.data is not None and len(part.data) == count:
                part.data = part.data[rows]
        file.writeto(copy := folder / "manga.fits")
    return copy


def command_seconds(python: Path, path: Path | str, settings: dict, output: Path) -> float:
    options = [x for name, value in settings.items() for x in (f"--{name}", *np.ravel(value))]
    output.unlink(missing_ok=True)
    return run_losvd("run", path, *options, "--jobs", 1, "-o", output, python=python).cpu


def ppxf_seconds(fit: losvd.Fit, lean: bool, gas: bool, alike: bool) -> float:
    """Time pPXF; spectra that are `alike` in redshift and resolution share their templates."""
    library = losvd.load_library()
    chosen = np.flatnonzero(fit.fitted)
    chosen = chosen[:: len(chosen) // SAMPLED[gas] if alike else 1][: SAMPLED[gas]]
    start = cpu_seconds()
    for some in [chosen] if alike else chosen[:, None]:
        others = ~np.isin(np.arange(len(fit)), some)
        part = replace(fit, losvd_mean=np.where(others[:, None], np.nan, fit.losvd_mean))
        fit_with_ppxf(part, library, lean=lean, gas=gas)
    return (cpu_seconds() - start) / len(chosen)


def main(folder: Path, checkout: str, galaxies: str, lines: str, manga: str) -> None:
    sets = {
        "Stars, 4800-5500 A": (galaxies, MOCKS | {"window": (4800, 5500)}),
        "Stars and gas": (lines, MOCKS),
        "MaNGA": (repeated(manga, folder), {}),
    }
    pythons, output = (Path(checkout, ".venv/bin/python"), Path(sys.executable)), folder / "fit.h5"
    print("| Spectra | Converged | losvd | Theirs | Ratio | pPXF | Ratio | Lean pPXF | Ratio |")
    print("|---" * 9 + "|")
    for number, (label, (path, settings)) in enumerate(sets.items()):
        for python in pythons:
            command_seconds(python, path, settings | {"bins": "0,1"}, output)
        seconds = [command_seconds(python, path, settings, output) for python in pythons]
        fit = losvd.load(output)
        theirs, ours = np.array(seconds) / len(fit)
        peers = [ppxf_seconds(fit, lean, number > 0, number < 2) for lean in (False, True)]
        cells = [f"{1 - fit.flagged('not_converged').mean():.1%}", f"{ours:.3f}"]
        cells += [f"{other:.3f} | {ours / other:.2f}" for other in (theirs, *peers)]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        main(Path(scratch), *sys.argv[1:])
