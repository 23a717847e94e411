"""The time that `gp` takes to reach an ESS of 400, natively and in the exact Stan model.

python benchmarks/rotation_speed.py

Native times are of the whole fit: starting values, sampling, curves, maps and cross-validation.
Stan's are of sampling alone, compilation aside, with one chain on each of two cores. Its run is
short, and is scaled to ESS 400 as if the warm-up need not be any longer.
"""

import resource

import numpy as np

import losvd
from losvd.diagnostics import TARGET_ESS, convergence
from losvd.rotation.prepare import prepare
from losvd.rotation.priors import Photometry
from losvd.rotation.sampling import parameter_space, sample_with_stan
from losvd_plugins.disks.gp import GaussianProcessDisk
from rotation_common import MockDisk, timed

DISK = MockDisk(amplitude=8, length=3)
STAN_WARM_UP, STAN_DRAWS = 150, 250


def native_seconds(count: int) -> float:
    curve, wall, cpu = timed(losvd.rotcurve, DISK.observe(count), seed=1)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"native, {count} points: {wall:.1f} s ({cpu:.1f} s of CPU), "
        f"ESS {curve.convergence[0]:.0f}, peak memory so far {memory:.2f} GB",
        flush=True,
    )
    return wall


def stan_seconds(count: int) -> float:
    model, prepared = GaussianProcessDisk(), prepare(DISK.observe(count), Photometry())
    program = model.stan_model(prepared.data)
    program.compile()
    space, rng = parameter_space(model, prepared, Photometry()), np.random.default_rng(1)
    chains, wall, cpu = timed(
        sample_with_stan, program, prepared, space, rng, 2, STAN_WARM_UP, STAN_DRAWS
    )
    ess = convergence(chains.coordinates)[0].min()
    # Warm-up iterations are the dearer ones, so this share is an upper limit on the draws'.
    drawing = wall * STAN_DRAWS / (STAN_WARM_UP + STAN_DRAWS)
    scaled = wall + drawing * (TARGET_ESS / ess - 1)
    print(
        f"Stan, {count} points: {wall:.0f} s ({cpu:.0f} s of CPU) for ESS {ess:.0f}; "
        f"scaled to ESS {TARGET_ESS}: {scaled:.0f} s",
        flush=True,
    )
    return scaled


if __name__ == "__main__":
    small = native_seconds(300)
    print(f"Stan over native: {stan_seconds(300) / small:.0f}")
    medium, large = native_seconds(3000), native_seconds(30000)
    print(f"30,000 points over 3,000: {large / medium:.1f}")
