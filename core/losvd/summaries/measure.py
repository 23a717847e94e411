"""Measures the moments and the peaks of one bin's LOSVD draws."""

import numpy as np

from losvd.base.arrays import Floats
from losvd.base.diagnostics import hdi, median_and_error, percentiles
from losvd.results.declarations import MOMENTS, PEAK_PROPERTIES, PERCENTILES
from losvd.sampling.posterior import true_moments
from losvd.summaries.peaks import find_dip
from losvd.summaries.shapes import gauss_hermite, two_gaussians

# Two Gaussians are fitted if the probability of two peaks is above this.
_LEAST_P_MULTI = 0.8


def measure_draws(losvd: Floats, velocity: Floats) -> tuple[dict[str, Floats], dict[str, float]]:
    """Return each (n,) quantity of (n, V) draws, and the table's values that follow from them."""
    moments = [*gauss_hermite(losvd, velocity).T, *true_moments(losvd, velocity)]
    per_draw = dict(zip(MOMENTS, moments, strict=True))
    several, dip = find_dip(losvd)
    values = {"p_multi": float(several.mean())}
    values |= _medians_and_errors(MOMENTS, np.transpose(moments))
    if several.mean() > _LEAST_P_MULTI:
        pairs = two_gaussians(losvd[several], velocity, velocity[dip])
        values |= _medians_and_errors(PEAK_PROPERTIES, pairs.reshape(len(pairs), -1))
    return per_draw | {"peaks": 1.0 + several}, values


def _medians_and_errors(names: tuple[str, ...], draws: Floats) -> dict[str, float]:
    """Return NAME and NAME_err for each of the k quantities of (n, k) draws."""
    values = {}
    for name, median, error in zip(names, *median_and_error(draws), strict=True):
        values[name], values[f"{name}_err"] = float(median), float(error)
    return values


def summarise_losvd(losvd: Floats) -> dict[str, Floats]:
    """Return the arrays of a `Fit` that describe (n, V) draws."""
    return {
        "losvd_mean": losvd.mean(axis=0),
        "losvd_hdi68": hdi(losvd, 0.68),
        "losvd_quantiles": percentiles(losvd, PERCENTILES),
        "losvd_covariance": np.cov(losvd.T),
    }
