"""The main columns of a fit for tables and figures: those that are measured and usually quoted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from losvd.results.fit import Fit


def printed_columns(fit: Fit) -> list[str]:
    """Return the columns that a terminal or a notebook shows."""
    peaks = with_values(fit, "p_multi") if fit.flagged("two_peaks").any() else []
    gas = with_values(fit, "gas_v", "gas_sigma")
    return ["bin", "snr", *measured_kinematics(fit), *peaks, *gas, "chi2", "flags"]


def measured_kinematics(fit: Fit) -> list[str]:
    """Return those of `v`, `sigma`, h3 and h4 that the data constrain in 20% or more of bins."""
    return [
        name
        for name in with_values(fit, "v", "sigma", "h3", "h4")
        if 5 * np.sum(fit.fitted & ~fit.set_by_prior(name)) >= fit.fitted.sum()
    ]


def with_values(fit: Fit, *names: str) -> list[str]:
    """Return those of the named columns that hold a number for any bin."""
    present = [name for name in names if name in fit.table.colnames]
    return [name for name in present if np.isfinite(fit.table[name].value).any()]
