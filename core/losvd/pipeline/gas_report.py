"""Turns one bin's gas into its columns."""

import numpy as np

from losvd.base.arrays import Bools, Floats
from losvd.model.gas import FLUX_FLOOR, Gas
from losvd.model.mismatch import Mismatch
from losvd.model.terms import Marginal

_GRID = np.linspace(0, 1, 100)


def report_gas(
    gas: Gas, marginal: Marginal, losvd: Floats, redshift: float, mismatch: Mismatch | None
) -> dict[str, float]:
    """Return the fluxes and, where gas is seen, its kinematics; `losvd` is (n, V) draws."""
    losvd = losvd[:: len(losvd) // 200 + 1]
    fluxes, covariance = marginal.coefficients("gas", losvd), marginal.covariance("gas")
    if not gas.detected:
        # The prior near zero serves the stars; a flux and its limit are the data's alone.
        prior = marginal.scale[marginal.places["gas"]]
        freed = np.linalg.inv((1 + 1e-9) * np.eye(len(prior)) - covariance / prior**2)
        fluxes, covariance = fluxes @ freed.T, freed @ covariance
    covariance = covariance + np.cov(fluxes.T)
    summing = np.tile(np.eye(len(gas.lines)), len(gas.velocity))
    total = summing @ fluxes.mean(axis=0)
    error = np.sqrt(np.diag(summing @ covariance @ summing.T) + bool(mismatch) * FLUX_FLOOR**2)

    values: dict[str, float] = {}
    unit = gas.segments[0].spectrum.scale * (1 + redshift)
    for line in np.flatnonzero(gas.covered()[0]).tolist():
        name = f"flux_{gas.lines[line].name}"
        values |= {name: float(total[line] * unit), f"{name}_err": float(error[line] * unit)}
    if not gas.detected:
        return values

    velocity, velocity_error = _step(marginal, "gas velocity", losvd, gas.moving())
    variance, variance_error = _step(marginal, "gas variance", losvd, gas.moving())
    resolution_error = 2 * mismatch.width * gas.instrumental() if mismatch else 0
    sigma, sigma_error = dispersion(
        gas.variance + variance, np.hypot(variance_error, resolution_error)
    )
    for component, prefix in [(0, "gas"), (-1, "gas_broad")][: len(velocity)]:
        values |= {
            f"{prefix}_v": float(gas.velocity[component] + velocity[component]),
            f"{prefix}_v_err": float(velocity_error[component]),
            f"{prefix}_sigma": float(sigma[component]),
            f"{prefix}_sigma_err": float(sigma_error[component]),
        }
    if len(velocity) > 1:
        values["gas_broad_share"] = float(gas.shares()[-1])
    return values


def _step(marginal: Marginal, name: str, losvd: Floats, moving: Bools) -> tuple[Floats, Floats]:
    """Return the (C,) last step of a term, over (n, V) LOSVDs, and the posterior's rms about it.

    A held component takes none: it stays the Gaussian that fits best, as in every other bin.
    """
    means = marginal.coefficients(name, losvd)
    step = moving * means.mean(axis=0)
    return step, np.sqrt(np.diag(marginal.covariance(name)) + np.mean((means - step) ** 2, axis=0))


def dispersion(variance: Floats, error: Floats) -> tuple[Floats, Floats]:
    """Return the (n,) medians and errors of sigmas with a flat prior, given their squares."""
    ends = np.sqrt(np.maximum([variance - 5 * error, variance.clip(0) + 5 * error], 0))
    span = ends[1] - ends[0]
    cost = (((ends[0] + span * _GRID[:, None]) ** 2 - variance) / error) ** 2
    density = np.exp(-0.5 * (cost - cost.min(axis=0)))
    cell = (density[1:] + density[:-1]) / 2 + 1e-300
    cell /= cell.sum(axis=0)
    before = np.cumsum(cell, axis=0) - cell
    first, middle, last = (
        ends[0] + span * np.mean(np.clip(share - before, 0, cell) / cell, axis=0)
        for share in (0.159, 0.5, 0.841)
    )
    return middle, (last - first) / 2
