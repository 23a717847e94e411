"""A full-size MUSE cube with the default prior, and how runs scale with workers and bins.

python benchmarks/whole_cube.py

It needs Linux, two idle cores and 3 GB in the temporary folder.
"""

import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import psutil
from astropy.io import fits

import losvd

SIZE = 320


def write_muse_cube(path: Path) -> None:
    instrument = losvd.Spectrograph(4750, 9350, pixel=1.25, fwhm=2.9)
    spectra = losvd.simulate_cube(
        SIZE, sigma=90, snr=19.5, instrument=instrument, redshift=0.005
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
    """GB held by a process and its workers, without memory-mapped files."""
    try:
        usage = [member.memory_info() for member in (process, *process.children(recursive=True))]
    except psutil.Error:
        return 0.0
    return sum(one.rss - one.shared for one in usage) / 1e9


def main(folder: Path) -> None:
    cube, output = folder / "cube.fits", folder / "cube.h5"
    write_muse_cube(cube)
    start, peak = time.perf_counter(), 0.0
    process = psutil.Popen(
        [sys.executable, "-m", "losvd", "run", cube, "-o", output], stdout=DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, anonymous_memory(process))
        time.sleep(0.25)
    whole = time.perf_counter() - start
    fit = losvd.load(output)
    print(f"{len(fit)} bins of {fits.getdata(cube).shape}: {whole:.0f} s, peak {peak:.2f} GB")

    # From here on the bins' spectra are the input, so that reading and binning hide no scaling.
    data = fit.data
    spectra = losvd.Spectra(data.wavelengths, data.flux, data.error, data.fwhm, data.redshift)

    def seconds(step: int, jobs: int) -> float:
        start = time.perf_counter()
        losvd.fit(spectra, folder / f"{step}-{jobs}.h5", bins=range(0, len(fit), step), jobs=jobs)
        return time.perf_counter() - start

    seconds(len(fit), 1)
    tenth, one, two = seconds(10, 1), seconds(1, 1), seconds(1, 2)
    print(
        f"one worker: a tenth of the bins {tenth:.1f} s, all {one:.0f} s, ratio {one / tenth:.1f}"
    )
    print(f"two workers: {two:.0f} s, {one / two:.2f} times as fast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
