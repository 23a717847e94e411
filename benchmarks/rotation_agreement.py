"""What the shortcuts change: the native sampler beside Stan, and cells beside all the points.

python benchmarks/rotation_agreement.py
"""

import numpy as np

import losvd
from rotation_common import MockDisk, disagreement, timed

RADII = [3, 7, 11]


def fits(field: losvd.VelocityField, name: str, values: tuple, **settings) -> list:
    curves = []
    for value in values:
        curve, _, cpu = timed(
            losvd.rotcurve, field, radii=RADII, seed=1, **{name: value}, **settings
        )
        print(f"{name} {value}: {cpu:.1f} s of CPU, ESS {curve.convergence[0]:.0f}", flush=True)
        curves.append(curve)
    return curves


if __name__ == "__main__":
    barred = MockDisk(bar=(25, 12, 5, 40)).observe(25)
    found = disagreement(*fits(barred, "sampler", ("native", "stan")))
    for name, (shift, width) in found.items():
        print(f"{name:18} means differ by {shift:.1f} Monte Carlo errors, widths by {width:.0%}")

    cells, points = fits(MockDisk(amplitude=8).observe(1000), "cells", (300, 1000), model="gp")
    for name in ("pa", "inclination", "v_sini", "v_rot_smooth"):
        (value, error), (expected, least) = cells.estimate(name), points.estimate(name)
        print(
            f"{name:18} moves by {np.max(np.abs(value - expected) / least):.2f} sigma, and "
            f"the error grows by {np.max(error / least) - 1:+.0%}"
        )
