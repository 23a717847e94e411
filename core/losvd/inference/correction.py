"""Corrects the largest error of the linearised likelihood: its dependence on the LOSVD's width.

Broader lines change what the templates can absorb, and the determinant of that integral. Both are
smooth in one number, the LOSVD's mean distance from its centre. So the exact likelihood is
evaluated for a narrow, a typical and a broad LOSVD, and a parabola is fitted to its error.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from losvd.base.arrays import Floats
from losvd.inference.linearisation import Linearisation
from losvd.model.least_squares import inverse_root, put_columns
from losvd.model.noise import whiten

_FURTHEST = 5.0  # distances are clipped at this many times their mean
_TAIL = 12  # the narrowest and the broadest twelfth of the draws


class WidthCorrection(NamedTuple):
    """Adds slope x + curvature x^2 to chi-squared, for x = `distance` @ LOSVD on `velocity`."""

    velocity: Floats
    distance: Floats
    slope: float
    curvature: float

    @classmethod
    def of(cls, about: Linearisation, draws: Floats) -> "WidthCorrection":
        """Measure the correction on (n, V) draws. The model must be linearised about their mean."""
        velocity, typical = about.velocity, draws.mean(axis=0)
        distance = np.abs(velocity - typical @ velocity)
        distance = np.minimum(distance, _FURTHEST * (typical @ distance))
        distance -= typical @ distance
        ordered, tail = draws[np.argsort(draws @ distance)], len(draws) // _TAIL
        tried = np.array([ordered[:tail].mean(axis=0), typical, ordered[-tail:].mean(axis=0)])
        gap = _exact_chi2(about, tried) - _linear_chi2(about, tried)
        x = tried @ distance + [-1e-3, 0, 1e-3]
        slopes = np.diff(gap) / np.diff(x)
        # A negative curvature would grow without bound beyond the draws.
        curvature = max((slopes[1] - slopes[0]) / (x[2] - x[0]), 0)
        slope = (gap[2] - gap[0]) / (x[2] - x[0]) - curvature * (x[0] + x[2])
        return cls(velocity, distance, slope, curvature)

    def form(self, velocity: Floats) -> Floats:
        """Return the (V, V) addition to the form of chi-squared on any grid."""
        distance = np.interp(velocity, self.velocity, self.distance)
        linear = self.slope * (distance + distance[:, None]) / 2
        return linear + self.curvature * np.outer(distance, distance)


def _linear_chi2(about: Linearisation, losvds: Floats) -> Floats:
    """Return the (n,) chi-squared of (n, V) LOSVDs, with the terms held as they are."""
    form = about.fit.background.form_given(about.fit.projected)
    return np.sum(losvds @ form * losvds, axis=1)


def _exact_chi2(about: Linearisation, losvds: Floats) -> Floats:
    """Return the same up to a constant, with the templates convolved with each LOSVD afresh."""
    model, estimate, marginal = about.model, about.estimate, about.stars
    background, dilutions = about.fit.background, model.dilutions(estimate)
    residuals = model.split(background.residual - about.fit.added)
    trials = {
        n: [model.star_blocks(estimate, n, dilutions[n], about.velocity, one) for one in losvds]
        for n in model.stellar
    }
    index = np.arange(len(marginal.scale))
    own = np.concatenate([index[marginal.place(b.nuisance)] for b in trials[model.stellar[0]][0]])
    others, width = np.delete(index, own), len(own) + 1
    crossed = np.zeros((len(marginal.products), len(losvds) * width))
    among = np.zeros((len(losvds), width, width))
    for number, residual in enumerate(residuals):
        (stars, present, _, taps), whitened = marginal.equations[number], marginal.whitened[number]
        # For each LOSVD, the columns of its stars and then its misfit.
        columns = np.zeros((len(present), len(losvds) * width), whitened.columns.dtype)
        columns[:, width - 1 :: width] = stars @ losvds.T - (present + residual)[:, None]
        for trial, blocks in enumerate(trials.get(number, [])):
            first = trial * width
            for block in blocks:
                first = put_columns(block.shapes, block.factor, first, columns)
        whiten(taps, columns)
        crossed[whitened.places] += whitened.columns.T @ columns
        apart = columns.reshape(len(present), len(losvds), width).swapaxes(0, 1)
        among += apart.mT @ apart

    precision = marginal.products[np.ix_(others, others)]
    ridge = marginal.scale[others] ** -2.0 + 8 * np.finfo(np.float32).eps * np.diag(precision)
    factor = linalg.cholesky(precision + np.diag(ridge + 1e-30), lower=True, check_finite=False)
    absorbed = linalg.solve_triangular(factor, crossed[others], lower=True, check_finite=False)
    scale, included, chi2 = marginal.scale[own], marginal.included[own], []
    for products, part in zip(among, np.split(absorbed, len(losvds), axis=1), strict=True):
        products -= part.T @ part
        root = inverse_root(products[:-1, :-1], scale, float(np.finfo(np.float32).eps))
        taken = root @ (products[:-1, -1] + included / scale**2)
        chi2.append(products[-1, -1] - taken @ taken - 2 * np.log(np.diag(root)).sum())
    return np.array(chi2)
