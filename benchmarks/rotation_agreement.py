"""The lattice approximation's posterior beside the exact likelihood's, on 1,000 points.

python benchmarks/rotation_agreement.py
"""

import losvd
from rotation_common import MockDisk, disagreement, timed

if __name__ == "__main__":
    field, curves = MockDisk(amplitude=8, length=3).observe(1000), []
    for seed, solver in enumerate(("exact", "lattice")):
        options = {"gp": {"solver": solver}}
        curve, wall, cpu = timed(
            losvd.rotcurve, field, radii=[3, 7, 11], seed=seed, options=options
        )
        print(f"{solver}: {wall:.0f} s ({cpu:.0f} s of CPU), ESS {curve.convergence[0]:.0f}")
        curves.append(curve)
    for name, (shift, width) in disagreement(*curves).items():
        print(f"{name:14} means differ by {shift:.1f} Monte Carlo errors, widths by {width:.0%}")
