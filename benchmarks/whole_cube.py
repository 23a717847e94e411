"""The time and memory of a default fit of a full-size MUSE cube, here and in other checkouts.

python benchmarks/whole_cube.py [CHECKOUT ...]

It needs Linux, two idle cores and 3 GB in the temporary folder.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import psutil
from astropy.io import fits

import losvd
from measuring import environment_of

SIZE = 320
ROUNDS = 3


def write_muse_cube(path: Path) -> None:
    instrument = losvd.Spectrograph(4750, 9350, pixel=1.25, fwhm=2.9)
    spectra = losvd.simulate_cube(
        SIZE, sigma=90, snr=19.5, instrument=instrument, redshift=0.005, gas=1
    ).spectra
    header = fits.Header.fromstring(spectra.footprint.wcs)
    header.update(WCSAXES=3, CTYPE3="AWAV", CUNIT3="Angstrom", CRVAL3=4750, CRPIX3=1, CDELT3=1.25)
    hdus = [fits.PrimaryHDU(header=fits.Header({"INSTRUME": "MUSE"}))]
    for name, rows in (("DATA", spectra.flux), ("STAT", spectra.error**2)):
        hdus.append(
            fits.ImageHDU(np.ascontiguousarray(rows.T).reshape(-1, SIZE, SIZE), header, name)
        )
    fits.HDUList(hdus).writeto(path)


def anonymous_memory(process: psutil.Process) -> float:
    """Return the GB that a process and its workers use, without memory-mapped files."""
    try:
        usage = [member.memory_info() for member in (process, *process.children(recursive=True))]
    except psutil.Error:
        return 0.0
    return sum(one.rss - one.shared for one in usage) / 1e9


def run_once(checkout: Path, cube: Path) -> tuple[int, float, float]:
    """Return the number of bins, the seconds and the peak GB."""
    output, environment = cube.with_suffix(".h5"), os.environ | environment_of(checkout)
    output.unlink(missing_ok=True)
    start, peak = time.perf_counter(), 0.0
    command = [sys.executable, "-m", "losvd", "run", cube, "-o", output]
    process = psutil.Popen(command, stdout=DEVNULL, env=environment)
    while process.poll() is None:
        peak = max(peak, anonymous_memory(process))
        time.sleep(0.25)
    seconds = time.perf_counter() - start
    return len(losvd.load(output)), seconds, peak


def main(folder: Path) -> None:
    write_muse_cube(cube := folder / "cube.fits")
    # The checkouts alternate, so that a change in the machine's speed affects them equally.
    for checkout in [Path(__file__).parents[1], *map(Path, sys.argv[1:])] * ROUNDS:
        bins, seconds, peak = run_once(checkout, cube)
        print(f"{checkout}: {bins} bins, {seconds:.0f} s, peak {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
