"""A sampler for about ten parameters whose density is costly and has no gradient.

It finds the modes, fits a heavy-tailed mixture to them and then to all that it has tried, and proposes
from that mixture, so that an accepted step is a nearly independent draw. Random-walk steps in
between free a chain that has strayed where the mixture is thin. Coordinates should have priors
close to a unit normal, or narrower.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, ndtr, ndtri, softmax

from losvd.arrays import Floats
from losvd.diagnostics import TARGET_ESS, TARGET_RHAT, convergence

LogDensity = Callable[[Floats], float]

CHAINS = 4
KEPT_DRAWS = 250
"""Of each chain, after thinning."""
_WARM_UP_STEPS = (80, 120, 160)
_MOST_STEPS = 8000
_DEGREES_OF_FREEDOM = 10
_WALK_EVERY = 8
_CAPPED_WEIGHTS = 6
_TEMPERING = 0.75
"""Proposals are fitted to this power of the posterior, whose faint ridges are then not missed."""


@dataclass(frozen=True)
class Mixture:
    """C Student-t distributions in D dimensions.

    Attributes:
        weights: (C,), summing to 1.
        centres: (C, D).
        factors: (C, D, D) Cholesky factors of the scale matrices.
    """

    weights: Floats
    centres: Floats
    factors: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Return (count, D) draws."""
        chosen = rng.choice(len(self.weights), count, p=self.weights)
        normal = rng.standard_normal((count, self.centres.shape[1]))
        tails = np.sqrt(_DEGREES_OF_FREEDOM / rng.chisquare(_DEGREES_OF_FREEDOM, (count, 1)))
        return self.centres[chosen] + tails * np.einsum("nij,nj->ni", self.factors[chosen], normal)

    def log_terms(self, points: Floats) -> Floats:
        """Return (C, n) each weighted component's log density, up to one constant."""
        whitened = np.linalg.solve(self.factors, points.T - self.centres[:, :, None])
        power = (_DEGREES_OF_FREEDOM + points.shape[1]) / 2
        heights = np.log(self.weights) - np.linalg.slogdet(self.factors)[1]
        return heights[:, None] - power * np.log1p((whitened**2).sum(1) / _DEGREES_OF_FREEDOM)

    def log_density(self, points: Floats) -> Floats:
        """Return the log density at (n, D) points, up to a constant."""
        return np.logaddexp.reduce(self.log_terms(points), axis=0)


class Trials(NamedTuple):
    """The (n, D) points drawn from one proposal, accepted or not, and their (n,) log densities."""

    proposal: Mixture
    points: Floats
    heights: Floats


def find_modes(log_density: LogDensity, starts: Sequence[Floats]) -> Mixture:
    """Climb from each start, and return Laplace's approximation around the summits."""
    centres: list[Floats] = []
    factors: list[Floats] = []
    masses = []
    for start in starts:
        summit = _climb(log_density, _climb(log_density, start))
        distances = (np.linalg.solve(f, summit - c) for c, f in zip(centres, factors, strict=True))
        if all(np.linalg.norm(distance) > 2 for distance in distances):
            centres.append(summit)
            factors.append(np.linalg.cholesky(_covariance_at(log_density, summit)))
            masses.append(log_density(summit) + np.linalg.slogdet(factors[-1])[1])
    weights = softmax(masses)
    matter = weights > 1e-4
    # Laplace's masses are rough, so lesser modes are given more than their share of proposals.
    shares = np.sqrt(weights[matter])
    return Mixture(shares / shares.sum(), np.array(centres)[matter], np.array(factors)[matter])


def sample(log_density: LogDensity, modes: Mixture, rng: np.random.Generator) -> Floats:
    """Return (chain, draw, D) draws, running on until they converge or the steps run out."""

    # The prior's quantiles fill a unit box. There a parameter that the data leave free is
    # compact instead of long-tailed, and a proposal outside costs nothing to reject.
    def in_box(quantiles: Floats) -> float:
        if not 0 < quantiles.min() <= quantiles.max() < 1:
            return -np.inf
        point = ndtri(quantiles)
        return log_density(point) + point @ point / 2

    slopes = np.exp(-(modes.centres**2) / 2) / np.sqrt(2 * np.pi)
    boxed = Mixture(modes.weights, ndtr(modes.centres), slopes[:, :, None] * modes.factors)
    return ndtri(_run_chains(in_box, boxed, rng))


def _run_chains(log_density: LogDensity, modes: Mixture, rng: np.random.Generator) -> Floats:
    proposal = modes
    state = starting_points(log_density, modes, rng)
    trials: list[Trials] = []
    for steps in _WARM_UP_STEPS:
        state = _advance(log_density, state, proposal, steps, trials, rng)[:, -1]
        proposal = _refit(trials, modes, rng)

    history, steps = np.empty((CHAINS, 0, state.shape[1])), 2 * KEPT_DRAWS
    while True:
        path = _advance(log_density, state, proposal, steps, trials, rng)
        history, state = np.concatenate([history, path], axis=1), path[:, -1]
        length = history.shape[1]
        # Early steps had a poorer proposal; a long run drops some of them.
        first = (length - 2 * KEPT_DRAWS) // 4
        kept = history[:, np.linspace(first, length - 1, KEPT_DRAWS).round().astype(int)]
        ess, rhat = convergence(kept)
        # The margin is for the curves, whose diagnostics scatter around the parameters'.
        converged = ess.min() >= 1.1 * TARGET_ESS and rhat.max() <= TARGET_RHAT - 0.003
        if converged or length >= _MOST_STEPS:
            return kept
        proposal = _refit(trials, modes, rng)
        steps = length // 4


def starting_points(log_density: LogDensity, modes: Mixture, rng: np.random.Generator) -> Floats:
    """Return (chain, D) distinct points, spread roughly as the posterior is."""
    candidates = modes.draw(10 * CHAINS, rng)
    log_weights = np.array([log_density(point) for point in candidates])
    log_weights += rng.gumbel(size=len(candidates)) - modes.log_density(candidates)
    return candidates[np.argsort(log_weights)[-CHAINS:]]


def _advance(
    log_density: LogDensity,
    state: Floats,
    proposal: Mixture,
    steps: int,
    trials: list[Trials],
    rng: np.random.Generator,
) -> Floats:
    """Return (chain, steps, D) Metropolis-Hastings steps from (chain, D), and add to `trials`."""
    chains, dimensions = state.shape
    walking = np.arange(steps) % _WALK_EVERY == 0
    jumps = proposal.draw(chains * np.count_nonzero(~walking), rng)
    heights = np.array([log_density(jump) for jump in jumps])
    trials.append(Trials(proposal, jumps, heights))
    offers = zip(jumps, heights, heights - proposal.log_density(jumps), strict=True)

    def with_weight(point: Floats, height: float) -> tuple[Floats, float, float]:
        return point, height, height - proposal.log_density(point[None])[0]

    path = np.empty((chains, steps, dimensions))
    for chain, start in enumerate(state):
        shapes = proposal.factors[rng.choice(len(proposal.weights), steps, p=proposal.weights)]
        strides = np.einsum("nij,nj->ni", shapes, rng.standard_normal((steps, dimensions)))
        strides *= rng.uniform(1, 2.6, (steps, 1)) / np.sqrt(dimensions)
        point, height, weight = with_weight(start, log_density(start))
        for step, threshold in enumerate(-rng.exponential(size=steps)):
            if walking[step]:
                candidate = point + strides[step]
                if (candidate_height := log_density(candidate)) - height > threshold:
                    point, height, weight = with_weight(candidate, candidate_height)
            elif (offer := next(offers))[2] - weight > threshold:
                point, height, weight = offer
            path[chain, step] = point
    return path


def _weighted_points(trials: Sequence[Trials]) -> tuple[Floats, Floats]:
    """Return every point tried so far and its importance weight, given all the proposals."""
    points = np.concatenate([trial.points for trial in trials])
    tried = [np.log(len(trial.points)) + trial.proposal.log_density(points) for trial in trials]
    log_weights = _TEMPERING * np.concatenate([trial.heights for trial in trials]) - logsumexp(
        tried, axis=0
    )
    # Capping the few largest keeps a poor first proposal from collapsing onto one point.
    cap = np.sort(log_weights)[-_CAPPED_WEIGHTS]
    weights = np.exp(np.minimum(log_weights - cap, 0))
    matter = weights > min(1e-3, np.sort(weights)[-10 * _CAPPED_WEIGHTS])
    return points[matter], weights[matter]


def _refit(trials: Sequence[Trials], modes: Mixture, rng: np.random.Generator) -> Mixture:
    """Fit a mixture to the posterior by expectation-maximisation.

    The modes and one broad component stay in it, to reach what the trials have missed.
    """
    points, weights = _weighted_points(trials)
    dimensions = points.shape[1]
    effective = weights.sum() ** 2 / (weights @ weights)
    laplace = modes.factors[np.argmax(modes.weights)]
    mean = np.average(points, axis=0, weights=weights)

    def scale_factor(centre: Floats, share: Floats, fallback: Floats) -> Floats:
        """Shrink towards `fallback`, which keeps a matrix from few points well shaped."""
        count = effective * share.sum() / weights.sum()
        scatter = (share * (points - centre).T) @ (points - centre) / share.sum()
        shrunk = count * scatter + dimensions * fallback @ fallback.T
        return np.linalg.cholesky(shrunk / (count + dimensions))

    overall = scale_factor(mean, weights, laplace)
    components = int(np.clip(effective // (6 * dimensions), 1, 6))
    seeds = rng.choice(points, components, replace=False, p=weights / weights.sum())
    fit = Mixture(np.full(components, 1 / components), seeds, np.array([overall] * components))
    for _ in range(20):
        terms = fit.log_terms(points)
        shares = weights * (np.exp(terms - logsumexp(terms, axis=0)) + 1e-9)
        centres = shares @ points / shares.sum(axis=1, keepdims=True)
        factors = [scale_factor(c, s, overall) for c, s in zip(centres, shares, strict=True)]
        fit = Mixture(shares.sum(axis=1) / shares.sum(), centres, np.array(factors))
    return Mixture(
        np.concatenate([0.85 * fit.weights, [0.08], 0.07 * modes.weights]),
        np.concatenate([fit.centres, [mean], modes.centres]),
        np.concatenate([0.92 * fit.factors, [1.4 * overall], modes.factors]),
    )


def _widths(log_density: LogDensity, point: Floats) -> Floats:
    """Return the (D,) distance along each axis over which the density bends by about one."""
    height = log_density(point)
    widths = np.full(len(point), 0.05)
    for _ in range(2):
        bends = [
            2 * height - log_density(point + s) - log_density(point - s) for s in np.diag(widths)
        ]
        widths = np.minimum(widths / np.sqrt(np.clip(np.abs(bends), 1e-3, 1e6)), 0.5)
    return widths


def _climb(log_density: LogDensity, start: Floats) -> Floats:
    """Maximise in units of the local widths, which span orders of magnitude."""
    widths = _widths(log_density, start)
    result = minimize(
        lambda step: min(-log_density(start + widths * step), 1e12),
        np.zeros(len(start)),
        method="L-BFGS-B",
        bounds=np.column_stack([(-5 - start) / widths, (5 - start) / widths]),
        options={"eps": 0.01, "gtol": 0.15, "ftol": 0, "maxfun": 25 * (len(start) + 1)},
    )
    return start + widths * result.x


def _covariance_at(log_density: LogDensity, summit: Floats) -> Floats:
    """Return the inverse of the curvature, nowhere wider than the prior."""
    widths = _widths(log_density, summit)
    steps, height = np.diag(widths), log_density(summit)

    def bend(step: Floats) -> float:
        return min(2 * height - log_density(summit + step) - log_density(summit - step), 100)

    curvature = np.diag([bend(step) for step in steps])
    for i, j in combinations(range(len(summit)), 2):
        mixed = (bend(steps[i] + steps[j]) - curvature[i, i] - curvature[j, j]) / 2
        curvature[i, j] = curvature[j, i] = mixed
    precisions, axes = np.linalg.eigh(curvature / np.outer(widths, widths))
    return axes / np.maximum(np.abs(precisions), 1) @ axes.T
