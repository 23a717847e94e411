"""The likelihood of the templates' coefficients: their marginal posterior divided by the prior."""

import numpy as np

from losvd.base.arrays import Floats
from losvd.inference.linearisation import Linearisation


def stars_likelihood(
    about: Linearisation, losvd: Floats, with_dilution: bool = False
) -> tuple[Floats, Floats]:
    """Return the precision and shift of the library's K coefficients, over (n, V) draws.

    Their log likelihood is -x' precision x / 2 + shift' x. If `with_dilution`, the dilution is
    appended to x.
    """
    marginal, estimate, priors = about.marginal, about.estimate, about.model.priors
    count, index = len(estimate.coefficients), np.arange(len(marginal.scale))
    chosen = index[marginal.place(priors.stars)]
    if with_dilution:
        chosen = np.append(chosen, index[marginal.place(priors.dilution)])
    scale = marginal.scale[chosen]
    scores = losvd @ marginal.regression[chosen].T / scale
    covariance = marginal.covariance(chosen) / np.outer(scale, scale) + np.cov(scores.T)
    posterior = np.linalg.inv(covariance)
    strength, axes = np.linalg.eigh(posterior)
    to_scores, mean = np.diag(1 / scale), np.zeros(len(chosen))
    to_scores[:count, :count] = np.linalg.inv(estimate.prior_root)
    mean[:count] = estimate.prior_mean
    axes = to_scores.T @ axes
    precision = (axes * np.maximum(strength - 1, 0)) @ axes.T
    return precision, to_scores.T @ posterior @ scores.mean(axis=0) + precision @ mean
