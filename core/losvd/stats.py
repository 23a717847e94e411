"""Small statistics that analyses share with the core."""

from losvd.base.diagnostics import (
    TARGET_ESS,
    TARGET_RHAT,
    convergence,
    has_converged,
    hdi,
    median_and_error,
)
from losvd.base.evidence import revised_scale
from losvd.base.robust import robust_deviation
from losvd.model.grid import quantiles, regridded
from losvd.summaries.peaks import find_dip
from losvd.summaries.shapes import gauss_hermite, gauss_hermite_slopes, losvd_slopes

__all__ = [
    "TARGET_ESS",
    "TARGET_RHAT",
    "convergence",
    "find_dip",
    "gauss_hermite",
    "gauss_hermite_slopes",
    "has_converged",
    "hdi",
    "losvd_slopes",
    "median_and_error",
    "quantiles",
    "regridded",
    "revised_scale",
    "robust_deviation",
]
