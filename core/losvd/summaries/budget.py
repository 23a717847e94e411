"""Splits the posterior's width by its source: the templates, and the prior.

If the log likelihood changes by a small d(B), the posterior mean of any quantity moves by its
covariance with d over the draws. So neither needs a second fit.
"""

from collections.abc import Mapping

import numpy as np

from losvd.base.arrays import Floats
from losvd.data.likelihood import Likelihood
from losvd.results.declarations import MOMENTS
from losvd.summaries.shapes import gauss_hermite_slopes, losvd_slopes

_CLIPPED_AT = 3.0  # sigma from the median
# Monte Carlo noise must not make a bin's whole error systematic.
_MOST_SHARED = 0.97


def shared_errors(
    per_draw: Mapping[str, Floats], values: Mapping[str, float], losvd: Floats, shifts: Floats
) -> tuple[dict[str, float], Floats]:
    """Return the `_syserr` columns, and the (V,) systematic error of the LOSVD.

    Args:
        per_draw, values: (n,) draws of the moments, and their medians and errors.
        losvd: (n, V) draws.
        shifts: (n, m) the change in each draw's log likelihood for a 1-sigma change in each of the
            m shared systematics.
    """
    draws = np.column_stack([*(_clipped(per_draw, values, name) for name in MOMENTS), losvd])
    draws = draws - draws.mean(axis=0)
    deviation = draws.std(axis=0)
    moved = np.linalg.norm(draws.T @ (shifts - shifts.mean(axis=0)), axis=1) / len(draws)
    share = np.minimum(moved / np.maximum(deviation, 1e-300), _MOST_SHARED)
    columns = {
        f"{name}_syserr": float(part * values[f"{name}_err"])
        for name, part in zip(MOMENTS, share, strict=False)
    }
    return columns, (share * deviation)[len(MOMENTS) :]


def contraction(
    per_draw: Mapping[str, Floats],
    values: Mapping[str, float],
    losvd: Floats,
    likelihood: Likelihood,
) -> dict[str, float]:
    """Return the response of the estimates of h3 and h4 to a change in their true values, 0 to 1.

    For normal distributions, that is the share of the prior's variance that the data remove.
    """
    slopes = gauss_hermite_slopes(likelihood.velocity, *(values[name] for name in MOMENTS[:4]))
    information = slopes @ likelihood.form @ slopes.T
    # The data alone fix V and sigma, so projecting them out only reduces the Monte Carlo error.
    own = slopes[2:] - information[2:, :2] @ np.linalg.pinv(information[:2, :2]) @ slopes[:2]
    shifts = (losvd - losvd.mean(axis=0)) @ likelihood.form @ own.T
    return {
        f"{name}_contraction": float(
            np.clip(np.mean(_clipped(per_draw, values, name) * shift), 0, 1)
        )
        for name, shift in zip(("h3", "h4"), shifts.T, strict=True)
    }


def moment_matrices(
    per_draw: Mapping[str, Floats],
    values: Mapping[str, float],
    losvd: Floats,
    likelihood: Likelihood,
) -> dict[str, Floats]:
    """Return the moments' posterior covariance, and the Fisher information of V to h4."""
    slopes = losvd_slopes(likelihood.velocity, losvd.mean(axis=0), values["v"], values["sigma"])
    covariance = np.cov([_clipped(per_draw, values, name) for name in MOMENTS])
    # It is rescaled so that its diagonal matches the table's errors, which come from percentiles.
    scale = [values[f"{name}_err"] for name in MOMENTS] / np.sqrt(covariance.diagonal() + 1e-300)
    return {
        "moment_covariance": covariance * np.outer(scale, scale),
        "moment_information": slopes @ likelihood.form @ slopes.T,
    }


def _clipped(per_draw: Mapping[str, Floats], values: Mapping[str, float], name: str) -> Floats:
    """Return a moment's draws about their median, with outliers clipped."""
    reach = _CLIPPED_AT * values[f"{name}_err"]
    return np.clip(per_draw[name] - values[name], -reach, reach)
