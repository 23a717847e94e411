"""Times start-up and each kind of prior, in this checkout and in another.

python benchmarks/against_release.py CHECKOUT MOCKS.fits

The mocks are rows at redshift 0.01 and FWHM 2.8 A. Times are CPU seconds of the whole command.
"""

import sys
import tempfile
from pathlib import Path

import losvd
from measuring import environment_of, run_losvd

MOCKS = [sys.argv[2], "--redshift", 0.01, "--fwhm", 2.8, "--window", 4800, 5500, "--jobs", 1]
SOME, FEW = (["--bins", ",".join(map(str, range(0, 240, step)))] for step in (3, 80))


def main(folder: Path) -> None:
    losvd.simulate_spectra().save(folder / "one.fits")
    runs = {
        "One spectrum, while numba compiles": [folder / "one.fits"],
        "One spectrum": [folder / "one.fits"],
        **{f"80 spectra, `{p}`": [*MOCKS, *SOME, "--prior", p] for p in ("sp", "rw", "ar2")},
        **{
            f"3 spectra, `{p}` in Stan": [*MOCKS, *FEW, "--prior", p, "--sampler", "stan"]
            for p in ("sp", "rw")
        },
    }
    print("| Run | Theirs | Ours | Ratio |\n" + "|---" * 4 + "|")
    for number, (label, arguments) in enumerate(runs.items()):
        seconds = []
        for name, checkout in (("theirs", Path(sys.argv[1])), ("ours", Path(__file__).parents[1])):
            kernels = {"NUMBA_CACHE_DIR": str(folder / name)}
            environment, output = environment_of(checkout) | kernels, folder / f"{name}{number}.h5"
            if "--prior" in arguments:
                warm_up = ["--bins", 0, "--iterations", 20, "--max-extension", 1]
                run_losvd("run", *arguments, *warm_up, "-o", output, **environment)
            seconds.append(run_losvd("run", *arguments, "-o", output, **environment).cpu)
        theirs, ours = seconds
        print(f"| {label} | {theirs:.1f} | {ours:.1f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
