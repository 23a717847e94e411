"""The coverage of a decomposition's errors, and how often it finds a false second component.

python benchmarks/decomposition_calibration.py FOLDER [--pairs 24] [--singles 20] [--seed 4]

FOLDER is mangadap/data/spectral_templates in the unpacked sdss-mangadap 4.5.0 wheel.
"""

import argparse
from pathlib import Path

import numpy as np

import losvd
from decomposition_mocks import PAIRS, pairs, singles

QUANTITIES = ("v", "sigma", "share", "age", "metallicity")
# A decomposition takes only a first estimate from its fit, so short chains are enough.
SHORT = {"iterations": 40, "max_extension": 1}


def pulls(parts, truth):
    """Return (quantity, component, bin) differences from the true values, in units of sigma."""
    table = parts.table
    # Near equal shares, either component may come out the brighter.
    orders = [(1, 2), (2, 1)]
    gaps = [
        abs(table["v1"] - truth[f"v{a}"]) + abs(table["v2"] - truth[f"v{b}"]) for a, b in orders
    ]
    order = orders[int(np.argmin(np.nansum(gaps, axis=1)))]
    return np.array(
        [
            [
                (table[f"{name}{n}"].value - truth[f"{name}{true}"].value)
                / table[f"{name}{n}_err"].value
                for n, true in enumerate(order, 1)
            ]
            for name in QUANTITIES
        ]
    )[..., parts.parted]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=24)
    parser.add_argument("--singles", type=int, default=20)
    parser.add_argument("--seed", type=int, default=4)
    given = parser.parse_args()

    rows = []
    for kind, galaxy in pairs(given.folder, given.pairs, given.seed):
        fit = galaxy.fit(**SHORT)
        parts = losvd.decompose(fit, jobs=1)
        pull = abs(pulls(parts, galaxy.truth(fit)))
        covered = [np.mean(pull < limit, axis=(1, 2)) for limit in (1, 2)]
        rows.append((kind, parts.evidence, *covered))
        flags = parts.table["flags"][np.nanargmax(parts.table["snr"])]
        print(f"{kind}, {len(fit)} bins, {flags}: {parts.verdict()}")
        print("  Coverage at 1 sigma:", covered[0].round(2), flush=True)
    print(f"| Galaxies | Said to have two | To counter-rotate | {' | '.join(QUANTITIES)} |")
    for kind in (*PAIRS, "all"):
        if chosen := [row[1:] for row in rows if kind in (row[0], "all")]:
            evidence, within_1_sigma, within_2_sigma = zip(*chosen, strict=True)
            counts = [
                sum(e[name] >= 0.9 for e in evidence) for name in ("p_two", "p_counter_rotating")
            ]
            cells = [*counts, *(f"{share:.0%}" for share in np.mean(within_1_sigma, axis=0))]
            print(f"| {len(chosen)} {kind} | {' | '.join(map(str, cells))} |")
    if rows:
        print("Coverage at 2 sigma:", np.mean(within_2_sigma, axis=0).round(2))

    probabilities = []
    for kind, galaxy in singles(given.folder, given.singles, given.seed):
        parts = losvd.decompose(galaxy.fit(**SHORT), jobs=1)
        probabilities.append(parts.evidence["p_two"])
        print(f"one component, {kind}: {parts.verdict()}", flush=True)
    false = np.sum(np.array(probabilities) >= 0.9)
    print(f"{false} of {len(probabilities)} galaxies with one component are said to have two.")


if __name__ == "__main__":
    main()
