"""The cost of a decomposition relative to that of its fit, against the number of bins.

python benchmarks/decomposition_speed.py [SIZE ...]

Each size is a side of an unbinned cube of two disks. The fit's cost is that of 40 of its bins
under the default settings; the fit that is decomposed has short chains, to save time.
"""

import resource
import sys
import time

from threadpoolctl import threadpool_limits

import losvd

SETTINGS = {"window": (4800, 5500), "binning": "none", "jobs": 1}
SAMPLE = 40


def timed(function, *arguments, **settings):
    start = time.process_time()
    return function(*arguments, **settings), time.process_time() - start


def main(sizes):
    # A first run is discarded, so that no import or compilation is timed.
    losvd.decompose(losvd.fit(losvd.simulate_spectra().spectra, **SETTINGS), jobs=1)
    print("| Bins | Fit, s per bin | Decomposition, s per bin | Ratio | Peak memory, GB |")
    for size in sizes:
        spectra = losvd.simulate_cube(size, counter_rotating=0.35, age2=2, snr=150).spectra
        some = list(range(0, size**2, max(size**2 // SAMPLE, 1)))
        fitting = timed(losvd.fit, spectra, bins=some, **SETTINGS)[1] / len(some)
        fit = losvd.fit(spectra, iterations=20, chains=2, max_extension=1, **SETTINGS)
        parts, seconds = timed(losvd.decompose, fit, jobs=1)
        each, memory = seconds / len(fit), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"| {len(fit)} | {fitting:.3f} | {each:.3f} | {each / fitting:.2f} | {memory:.1f} |")
        print(parts.verdict(), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main([int(size) for size in sys.argv[1:]] or [7, 16, 45])
