"""Builds a rough LOSVD by matching pursuit, which needs neither a prior nor a starting guess."""

import numpy as np

from losvd.base.arrays import Floats
from losvd.model.grid import gaussian

_WIDTH_RATIO = 1.25
_BROADEST = 700.0  # km/s
_MOST_GAUSSIANS = 8
# A further Gaussian must lower chi-squared by this much, which noise does in 1% of spectra.
_LEAST_GAIN = 12.0


def rough_losvd(velocity: Floats, form: Floats) -> Floats:
    """Return the (V,) LOSVD B, as a sum of the fewest Gaussians that the data require.

    `velocity` is (V,) km/s, and chi-squared is B' `form` B.
    """
    shapes = _candidates(velocity)
    weighted = shapes @ form
    alone = np.einsum("ij,ij->i", weighted, shapes)
    chosen = np.array([np.argmin(alone)])
    shares: Floats = np.ones(1)
    for _ in range(_MOST_GAUSSIANS - 1):
        together = weighted @ (shares @ shapes[chosen])
        chi2 = shares @ together[chosen]
        # Each candidate's gain allows for refitting the fluxes of those already chosen.
        slope, curvature = chi2 - together, alone - 2 * together + chi2
        cross = weighted @ shapes[chosen[1:]].T - (weighted @ shapes[chosen[0]])[:, None]
        cross -= shares @ cross[chosen]
        among = cross[chosen[1:]] - cross[chosen[0]]
        curvature -= np.einsum("ij,ij->i", cross @ np.linalg.pinv(among), cross)
        gain = np.maximum(slope, 0) ** 2 / np.maximum(curvature, 1e-3)

        tried = np.append(chosen, np.argmax(gain))
        products = weighted[tried] @ shapes[tried].T
        tried_shares = _best_shares(products)
        if chi2 - tried_shares @ products @ tried_shares < _LEAST_GAIN:
            break
        chosen, shares = tried[tried_shares > 0], tried_shares[tried_shares > 0]
    return shares @ shapes[chosen]


def _candidates(velocity: Floats) -> Floats:
    """Return (n, V) Gaussians of many widths, with centres across the whole grid."""
    step = velocity[1] - velocity[0]
    sigmas = np.exp(np.arange(np.log(step / 2), np.log(_BROADEST), np.log(_WIDTH_RATIO)))
    centres = [np.arange(velocity[0], velocity[-1], max(step, sigma) / 2) for sigma in sigmas]
    widths = np.repeat(sigmas, [len(each) for each in centres])
    return gaussian(velocity, np.concatenate(centres)[:, None], widths[:, None])


def _best_shares(products: Floats) -> Floats:
    """Minimise x' `products` x with a sum of 1, dropping each share that comes out negative."""
    shares, kept = np.zeros(len(products)), np.arange(len(products))
    while True:
        solved = np.linalg.lstsq(products[np.ix_(kept, kept)], np.ones(len(kept)))[0]
        if solved.min() >= 0:
            shares[kept] = solved / solved.sum()
            return shares
        kept = np.delete(kept, np.argmin(solved))
