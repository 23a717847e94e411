"""Fits one component of gas to many spectra at once, whose stars have been subtracted."""

from typing import NamedTuple

import numpy as np

from losvd.base.arrays import Bools, Floats
from losvd.model.line_shapes import NARROWEST, LineShapes

SEARCHED = 450.0  # km/s from the guess
_WORTH_FITTING = 5.0
_DETECTED = 7.0  # errors, of the lines together
_STEPS = 4
_AT_ONCE = 256  # spectra, whose profiles then fit in the processor's cache


class GasFits(NamedTuple):
    """For N spectra of L lines.

    Attributes:
        detected: (N,); where false, the rest means nothing.
        values, errors: (N, L + 2) the fluxes, the velocity and the variance in km/s.
    """

    detected: Bools
    values: Floats
    errors: Floats


def fit_gas(
    shapes: LineShapes, residual: Floats, weight: Floats, guess: Floats, correlation: float
) -> GasFits:
    """Search around the (2, N) `guess` of velocity and variance, and refine the best match.

    Args:
        residual, weight: (N, P) the data less the stars, and their inverse variance. The scatter
            about the fit rescales the weights, and so takes in the covariance of summed spaxels.
        correlation: of the noise in neighbouring pixels.
    """
    step = np.sqrt(np.median(guess[1]) + shapes.sharpest)
    velocity = guess[0, :, None] + step * np.arange(-(SEARCHED // step), SEARCHED // step + 1)
    fluxes, significance = shapes.matches(
        residual, weight, velocity, np.broadcast_to(guess[1, :, None], velocity.shape)
    )
    score = np.linalg.norm(significance.clip(0), axis=2)
    best = np.arange(len(score)), score.argmax(axis=1)
    values = np.column_stack([fluxes[best], velocity[best], guess[1]])
    errors = np.full(values.shape, np.inf)
    promising = np.flatnonzero(score[best] > _WORTH_FITTING)
    for tried in (promising[n : n + _AT_ONCE] for n in range(0, len(promising), _AT_ONCE)):
        values[tried], errors[tried] = _refine(
            shapes, residual[tried], np.sqrt(weight[tried]), values[tried], correlation
        )
    ranked = np.sort((values / errors)[:, :-2].clip(0), axis=1)
    is_spike = values[:, -1] <= -NARROWEST * shapes.sharpest
    is_spike &= np.linalg.norm(ranked[:, :-1], axis=1) < 4
    is_near = np.abs(values[:, -2] - guess[0]) < SEARCHED
    detected = (np.linalg.norm(ranked, axis=1) > _DETECTED) & is_near & ~is_spike
    return GasFits(detected, values, errors)


def _refine(
    shapes: LineShapes, residual: Floats, root_weight: Floats, values: Floats, correlation: float
) -> tuple[Floats, Floats]:
    """Return (N, L + 2) `GasFits.values` after Gauss-Newton steps, and their errors."""
    sharpest, lines = shapes.sharpest, values.shape[1] - 2
    for _ in range(_STEPS):
        profiles = shapes.profiles(values[:, -2], values[:, -1], orders=3)
        slopes = shapes.slopes(profiles, values[:, :lines], values[:, -1])
        design = np.dstack([profiles[:, 0], *slopes]) * root_weight[..., None]
        misfit = residual * root_weight - np.matvec(design[..., :lines], values[:, :lines])
        normal = design.mT @ design
        # A line that falls on no usable pixel must not make the others unsolvable.
        inverse = np.linalg.inv(normal + np.eye(lines + 2) * (1e-9 * normal + 1e-30))
        change = np.matvec(inverse, np.vecmat(misfit, design))
        misfit -= np.matvec(design, change)
        width = values[:, -1] + sharpest
        change[:, -2] = change[:, -2].clip(-np.sqrt(width), np.sqrt(width))
        change[:, -1] = change[:, -1].clip(-0.6 * width, 1.5 * width)
        values = values + change
        values[:, -1] = values[:, -1].clip(-NARROWEST * sharpest, SEARCHED**2)
    response = design @ inverse
    variance = np.sum(response**2, axis=1)
    variance += 2 * correlation * np.sum(response[:, 1:] * response[:, :-1], axis=1)
    freedom = np.maximum(np.count_nonzero(root_weight, axis=1) - lines - 2, 1)
    scatter = np.sum(misfit**2, axis=1) / freedom
    return values, np.sqrt(np.maximum(variance * scatter[:, None], 1e-300))
