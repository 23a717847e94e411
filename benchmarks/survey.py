"""A survey's overhead against the number of targets, and the start-up time of a long target list.

    python benchmarks/survey.py [SIZE ...]

Every tenth target is missing, truncated or not a spectrum. The time of the fits alone is that of
`losvd.fit`, `losvd.joint` and `losvd.measure` on the first nine, in one process after a warm-up.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from astropy.table import Table

import losvd

PSF = 3.0


def write_targets(folder, count):
    rng, rows = np.random.default_rng(0), ["input,psf"]
    for number in range(count):
        path = folder / f"{number}.fits"
        shape = {"pa": rng.uniform(0, 360), "v_rot": rng.uniform(80, 250), "gas": 3 * (number % 2)}
        galaxy = losvd.simulate_cube(8, snr=40, seed=number, **shape)
        replace(galaxy, spectra=replace(galaxy.spectra, name=str(number))).save(path)
        if number % 30 == 9:
            path.unlink()
        elif number % 10 == 9:
            path.write_bytes(path.read_bytes()[:30_000] if number % 30 == 19 else b"No spectrum")
        rows.append(f"{path.name},{PSF}")
    return rows


def surveyed(folder, rows):
    """Return the CPU seconds of all processes, and the peak GB of the parent and of its worker."""
    (folder / "targets.csv").write_text("\n".join(rows))
    output = folder / f"out{len(rows)}"
    command = [sys.executable, "-m", "losvd", "survey", folder / "targets.csv", "-o", output]
    before, peaks = resource.getrusage(resource.RUSAGE_CHILDREN), np.zeros(2)
    process = psutil.Popen([*command, "--jobs", "1"], stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            resident = (
                process.memory_info().rss,
                sum(one.memory_info().rss for one in process.children()),
            )
            peaks = np.maximum(peaks, resident)
        except psutil.Error:
            pass
        time.sleep(0.2)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    statuses = Counter(Table.read(output / "catalogue.ecsv")["status"].tolist())
    return sum(after[:2]) - sum(before[:2]), peaks / 1e9, dict(statuses)


def fits_alone(folder, numbers):
    start = time.process_time()
    for number in numbers:
        cube = folder / f"{number}.fits"
        with tempfile.TemporaryDirectory() as scratch:
            fit = losvd.fit(cube, f"{scratch}/fit.h5", jobs=1)
            losvd.measure(losvd.joint(cube, f"{scratch}/joint.h5", psf=PSF, jobs=1), gas=fit)
    return (time.process_time() - start) / len(numbers)


def seconds_to_start(folder, count):
    """Return the wall time until the first of `count` targets is begun."""
    rows = [f"0.fits,galaxy {number},0.01,5" for number in range(count)]
    (folder / "long.csv").write_text("\n".join(["input,name,redshift,radius", *rows]))
    command = [sys.executable, "-m", "losvd", "survey", folder / "long.csv", "-o", folder / "long"]
    start, process = time.perf_counter(), subprocess.Popen([*command, "--jobs", "1"])
    while not (folder / "long/targets").exists() and process.poll() is None:
        time.sleep(0.05)
    process.kill()
    return time.perf_counter() - start


def main(sizes):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = write_targets(folder, max(sizes))
        fits_alone(folder, [1])
        own = fits_alone(folder, range(9))
        print(f"The fits alone take {own:.2f} CPU s for each galaxy.", flush=True)
        for size in sizes:
            seconds, (parent, worker), statuses = surveyed(folder, rows[: size + 1])
            ratio = seconds / (size - statuses.get("failed", 0)) / own
            print(
                f"A survey of {size} takes {ratio:.2f} times that, with {parent:.2f} GB in the "
                f"main process and {worker:.2f} GB in its worker. Its outcomes are {statuses}.",
                flush=True,
            )
        print(f"A list of 20,000 targets starts after {seconds_to_start(folder, 20_000):.1f} s.")


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [10, 100])
