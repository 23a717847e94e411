"""How often the 68% intervals hold the truth, over small disks with correlated residuals.

python benchmarks/rotation_coverage.py [DISKS]
"""

import sys
from collections import defaultdict

import numpy as np

import losvd
from rotation_common import MockDisk, timed

RADII = np.array([3.0, 7.0, 11.0])
MODELS = ("gp", "poly")


def random_disk(seed: int) -> MockDisk:
    uniform = np.random.default_rng(seed).uniform
    return MockDisk(
        pa=uniform(0, 360),
        inclination=uniform(25, 70),
        x0=uniform(-1.5, 1.5),
        y0=uniform(-1.5, 1.5),
        v_sys=uniform(-50, 50),
        speed=uniform(120, 280),
        rise=uniform(2.5, 7),
        slope=uniform(-0.15, 0.15),
        amplitude=uniform(4, 12),
        length=uniform(2, 5),
        round_on_sky=bool(seed % 2),
        seed=seed,
    )


def checks(disk: MockDisk, curve: losvd.RotationCurve):
    """Yield a label, the draws and the truth of each quantity."""
    pa = curve.pooled("pa")
    yield "position angle", pa, disk.pa + 360 * np.round((np.median(pa) - disk.pa) / 360)
    yield "inclination", curve.pooled("inclination"), disk.inclination
    yield "v_sys", curve.pooled("v_sys"), disk.v_sys
    on_rings, smooth = disk.ring_v_sini(RADII), disk.v_sini(RADII)
    yield "v_sini", curve.pooled("v_sini"), on_rings
    yield "v_rot", curve.pooled("v_rot"), on_rings / np.sin(np.radians(disk.inclination))
    yield "v_sini_smooth, of the disk without residuals", curve.pooled("v_sini_smooth"), smooth
    yield "v_sini, of the disk without residuals", curve.pooled("v_sini"), smooth


def main(count: int) -> None:
    held, widths, converged = defaultdict(list), defaultdict(list), defaultdict(int)
    for seed in range(count):
        disk = random_disk(seed)
        field = disk.observe(100, convention="rest")
        for model in MODELS:
            curve = losvd.rotcurve(field, model=model, radii=RADII, seed=seed)
            converged[model] += curve.converged
            for label, draws, truth in checks(disk, curve):
                low, high = np.percentile(draws, [15.9, 84.1], axis=0)
                held[label, model].append(np.mean((low < truth) & (truth < high)))
                widths[label, model].append(np.mean(high - low) / 2)
    print("| Quantity | gp holds it | disk-plane, round | gp error | poly holds it | poly error |")
    for label in dict.fromkeys(label for label, _ in held):
        gp = held[label, "gp"]
        print(
            f"| {label} | {np.mean(gp):.0%} | {np.mean(gp[::2]):.0%}, {np.mean(gp[1::2]):.0%} | "
            f"{np.median(widths[label, 'gp']):.1f} | {np.mean(held[label, 'poly']):.0%} | "
            f"{np.median(widths[label, 'poly']):.1f} |"
        )
    print(f"converged, of {count}: {dict(converged)}")


if __name__ == "__main__":
    _, wall, cpu = timed(main, int(sys.argv[1]) if len(sys.argv) > 1 else 200)
    print(f"{wall:.0f} s, {cpu:.0f} s of CPU")
