"""CPU time of each command that fits something, and of its Python function, on two galaxies.

python benchmarks/commands.py small|large [FOLDER] [JOB ...]

The small galaxy has 12 x 12 spaxels over 900 A. The large one has 70 x 70 over 2,200 A, with gas.
Both have a second, counter-rotating disk. A FOLDER keeps the results, so that another run can time
only the jobs named. `outputs.py` times the commands that draw or export a fit.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import matplotlib
from threadpoolctl import threadpool_limits

import losvd
from measuring import run_losvd

GALAXY = {"counter_rotating": 0.25, "age2": 3, "pa": 205, "inclination": 48, "seeing": 2.2}
SIZES = {
    "small": ({"size": 12, "snr": 45, "seed": 71}, (4750, 5650)),
    "large": ({"size": 70, "snr": 35, "gas": 2, "seed": 72}, (4700, 6900)),
}


def jobs(size: str) -> dict:
    """Return each job's command line, and the function that does the same."""
    galaxy, span = GALAXY | SIZES[size][0], SIZES[size][1]
    options = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in galaxy.items())
    instrument = losvd.Spectrograph(*span, pixel=1.25, fwhm=2.8)
    return {
        "simulate": (
            f"simulate --cube {options} --range {span[0]} {span[1]} -o cube.fits",
            lambda: losvd.simulate_cube(**galaxy, instrument=instrument).save("python.fits"),
        ),
        "run": ("run cube.fits --jobs 1 -o fit.h5", lambda: losvd.fit("cube.fits", jobs=1)),
        "check": ("check fit.h5 --jobs 1", lambda: losvd.check("fit.h5", jobs=1)),
        "joint": (
            "joint cube.fits --psf 2.2 -o joint.h5",
            lambda: losvd.joint("cube.fits", psf=2.2),
        ),
        "decompose": (
            "decompose fit.h5 --jobs 1 -o parts.h5",
            lambda: losvd.decompose("fit.h5", jobs=1),
        ),
        "rotcurve": (
            "rotcurve joint.h5 --jobs 1 --seed 1 -o curve.h5",
            lambda: losvd.rotcurve("joint.h5", seed=1, jobs=1),
        ),
        "measure": ("measure joint.h5 -o global.ecsv", lambda: losvd.measure("joint.h5")),
        "cubes": (
            "export fit.h5 --writer cubes -o cubes.fits",
            lambda: losvd.cubes(losvd.load("fit.h5")),
        ),
        **{
            f"{verb} {name}": (f"{verb} {name}.h5 -o {name}.{suffix}", function(name))
            for verb, suffix, function in (("plot", "png", drawing), ("report", "html", reporting))
            for name in ("joint", "parts", "curve")
        },
    }


def drawing(name: str):
    return lambda: losvd.load(f"{name}.h5").draw().savefig("python.png", dpi=200)


def reporting(name: str):
    return lambda: losvd.write_report(losvd.load(f"{name}.h5"), "python.html")


def time_functions(size: str, chosen: list[str]) -> None:
    """Print the seconds of each function. The small galaxy goes first, to do the imports."""
    matplotlib.use("agg")
    for name in chosen:
        for one in ("small", size):
            with chdir(one), threadpool_limits(1):
                start = time.process_time()
                jobs(one)[name][1]()
        print(time.process_time() - start, flush=True)


def main(size: str, folder: Path, chosen: list[str]) -> None:
    chosen, costs = chosen or list(jobs(size)), {}
    for one in dict.fromkeys(["small", size]):
        (folder / one).mkdir(parents=True, exist_ok=True)
        with chdir(folder / one):
            for name in chosen:
                command = jobs(one)[name][0].split()
                if "-o" in command:
                    Path(command[-1]).unlink(missing_ok=True)  # A finished run is not repeated.
                costs[name] = run_losvd(*command)
    # A command's peak memory starts from this process's, so the functions run in another.
    functions = [sys.executable, Path(__file__).resolve(), "functions", size, *chosen]
    seconds = subprocess.run(functions, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    print("| Job | Command, CPU s | Python | Command's peak GB |\n|---|---|---|---|")
    for (name, cost), own in zip(costs.items(), map(float, seconds.split()), strict=True):
        print(f"| {name} | {cost.cpu:.1f} | {own:.1f} | {cost.peak_memory:.2f} |")


if __name__ == "__main__":
    if sys.argv[1] == "functions":
        time_functions(sys.argv[2], sys.argv[3:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(sys.argv[1], Path((sys.argv[2:] or [scratch])[0]).resolve(), sys.argv[3:])
