"""Non-negative template weights, and the Gaussian that stands in for their prior.

Such weights do not integrate out. So they are sampled once, against the coefficients' likelihood
with the LOSVD left free, and replaced by the normal prior that gives the same posterior mean and
covariance: one step of expectation propagation.
"""

import numpy as np

from losvd.base.arrays import Floats
from losvd.kernels import dot, kernel, leaf_kernel

# The weights have a Dirichlet prior of this total concentration. A flat one would hold a large
# library near its average, however strongly the data ask for one kind of star.
_TOTAL_CONCENTRATION = 4.0
_MOVES_PER_WEIGHT = 6
_WARMUP_SWEEPS = 40
_SWEEPS = 1500


def draw_weights(
    vertices: Floats, precision: Floats, shift: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Return (count, T) weights of (T, K) `vertices`.

    Their sum x has the likelihood exp(-x' precision x / 2 + shift' x).
    """
    weights = np.empty((_WARMUP_SWEEPS + count, len(vertices)))
    concentration = min(1.0, _TOTAL_CONCENTRATION / len(vertices))
    weights[-1] = 1 / len(vertices)
    vertices = np.ascontiguousarray(vertices, float)
    gradient = shift - precision @ vertices.mean(axis=0)
    _sample(vertices, vertices @ precision, gradient, concentration, weights, rng)
    return weights[_WARMUP_SWEEPS:]


def equivalent_prior(
    vertices: Floats, spread: float, precision: Floats, shift: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the (K,) mean and the (K, K) root of the covariance; no wider than `spread`."""
    coefficients = draw_weights(vertices, precision, shift, _SWEEPS, rng) @ vertices
    mean, identity = coefficients.mean(axis=0), np.eye(len(shift))
    # In these coordinates the posterior under the wide prior is a unit normal.
    factor = np.linalg.cholesky(precision + identity / spread**2)
    variance, axes = np.linalg.eigh(np.atleast_2d(np.cov((coefficients @ factor).T)))
    axes = factor @ axes
    added = (axes * (1 / np.clip(variance, 1e-6, 1) - 1)) @ axes.T
    covariance = np.linalg.inv(identity / spread**2 + added)
    return mean + covariance @ (precision @ mean - shift), np.linalg.cholesky(covariance)


@kernel
def _sample(
    vertices: Floats,
    pulled: Floats,
    gradient: Floats,
    concentration: float,
    draws: Floats,
    rng: np.random.Generator,
) -> None:
    """Fill each row of `draws` from the one before; `pulled` is `vertices` times the precision."""
    for row in range(len(draws)):
        for template in range(len(vertices)):
            draws[row, template] = draws[row - 1, template]
        for _ in range(_MOVES_PER_WEIGHT * min(len(vertices), 40)):
            _redivide(draws[row], vertices, pulled, gradient, concentration, rng)


@leaf_kernel
def _redivide(
    weights: Floats,
    vertices: Floats,
    pulled: Floats,
    gradient: Floats,
    concentration: float,
    rng: np.random.Generator,
) -> None:
    """Redivide the weight of a random pair of templates, by Metropolis-Hastings."""
    # A pair is chosen in proportion to its summed weight, which the move preserves.
    giver, remaining = 0, rng.random() - weights[0]
    while remaining > 0 and giver < len(weights) - 1:
        giver += 1
        remaining -= weights[giver]
    taker = int(rng.random() * len(weights))
    slope = dot(vertices[taker], gradient) - dot(vertices[giver], gradient)
    curvature = 0.0
    for k in range(len(gradient)):
        curvature += (vertices[taker, k] - vertices[giver, k]) * (
            pulled[taker, k] - pulled[giver, k]
        )
    if not curvature > 0:
        return

    # Propose from the prior or from the likelihood; the other one gives the acceptance ratio.
    total = weights[giver] + weights[taker]
    if rng.random() < 0.5:
        # The floor stands in for weights too small for a float; none has any effect.
        given = max(rng.standard_gamma(concentration), 1e-150)
        taken = max(rng.standard_gamma(concentration), 1e-150)
        given, taken = total * given / (given + taken), total * taken / (given + taken)
        moved = taken - weights[taker]
        log_ratio = moved * (slope - 0.5 * curvature * moved)
    else:
        moved = slope / curvature + rng.standard_normal() / np.sqrt(curvature)
        given, taken = weights[giver] - moved, weights[taker] + moved
        if given <= 0 or taken <= 0:
            return
        log_ratio = (concentration - 1) * np.log(given / weights[giver] * taken / weights[taker])
    if -rng.standard_exponential() < log_ratio:
        weights[giver], weights[taker] = given, taken
        for k in range(len(gradient)):
            gradient[k] -= moved * (pulled[taker, k] - pulled[giver, k])
