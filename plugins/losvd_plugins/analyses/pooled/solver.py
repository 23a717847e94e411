"""Finds the posterior by Gauss-Newton steps, and learns the amplitudes of the prior."""

import numpy as np
from scipy import linalg

from losvd import Floats

from .likelihood import Expansion, Likelihood

_MEASURABLE = 8  # coefficients in a kind of systematic, from which the data revise its size
_SYSTEMATIC_SPREAD = 0.6  # of the logarithm of that size
_HELD = 1e-3
_SETTLED = 0.1  # in chi-squared
_SHORTEST_STEP = 1e-3
_LONGEST_STEP = 1.4  # of any parameter, in units of its constant's prior
_LEAST_SPREAD = 0.25  # for that purpose, of the parameters that have no unit
_LEARNING_STEPS = 2


class Posterior:
    """Laplace's approximation for W weights, whose priors have these (W,) amplitudes."""

    def __init__(self, curvature: Floats, amplitude: Floats) -> None:
        self._amplitude = amplitude
        whitened = curvature * amplitude * amplitude[:, None]
        whitened[np.diag_indices(len(amplitude))] += 1
        self._factor = linalg.cholesky(whitened, lower=True, overwrite_a=True, check_finite=False)

    def solve(self, pull: Floats) -> Floats:
        """Return the covariance times a (W,) vector."""
        scaled = linalg.cho_solve((self._factor, True), self._amplitude * pull, check_finite=False)
        return self._amplitude * scaled

    def offsets(self, normals: Floats) -> Floats:
        """Return (n, W) draws about the mean, from (n, W) unit normals."""
        return (
            self._amplitude
            * linalg.solve_triangular(self._factor, normals.T, lower=True, trans="T").T
        )

    def log_shrinkage(self) -> float:
        """Return the log of the prior's generalised variance over the posterior's."""
        return float(2 * np.log(np.diag(self._factor)).sum())

    def measured(self) -> Floats:
        """Return (W, W): the prior's covariance minus the posterior's, in units of the prior."""
        lower = np.tril(linalg.lapack.dpotri(self._factor, lower=True)[0])
        return np.eye(len(lower)) - lower - np.tril(lower, -1).T


class PooledFit:
    """The current estimate of a galaxy.

    Attributes:
        weights: (W,) of the field's modes, and then of the systematics.
        freedom: the effective number of parameters.
        learnt: by how much the last step of learning was expected to lower the `misfit`.
    """

    def __init__(self, likelihood: Likelihood, weights: Floats) -> None:
        """Start at these (M,) weights of the modes.

        Some systematics act just like a change of LOSVD. They stay at zero until the errors are
        wanted, since only the prior on the LOSVD would constrain them.
        """
        field, kind = likelihood.field, likelihood.dictionary.kind
        self.likelihood, self.weights = likelihood, np.append(weights, np.zeros(len(kind)))
        is_few = np.bincount(kind)[kind] < _MEASURABLE
        self._is_held = np.append(np.zeros(field.size, bool), likelihood.dictionary.is_uniform)
        self._expected = np.concatenate(
            [*(one.amplitude for one in field.modes), np.ones(len(kind))]
        )
        self._blocks = [*field.blocks, slice(field.size, None)]
        self._covariances = [
            *(one.covariance for one in field.modes),
            _SYSTEMATIC_SPREAD**2 * np.equal.outer(kind, kind) * ~is_few,
        ]
        # The log amplitudes are their prior covariance times this, which need not be invertible.
        self._dual = np.zeros(len(self.weights))
        self.freedom, self.learnt = 0.0, np.inf
        self._last: tuple[Likelihood, Floats, Expansion] | None = None

    @property
    def parameters(self) -> Floats:
        """(S, D)."""
        return self.likelihood.field.evaluate(self.weights)

    @property
    def amplitude(self) -> Floats:
        """(W,) the standard deviation of each weight's prior."""
        return self._expected * np.exp(self._log_growth) * np.where(self._is_held, _HELD, 1)

    def misfit(self) -> float:
        """Return minus twice the log of the marginal likelihood, up to a constant."""
        posterior = Posterior(self._expansion().curvature, self.amplitude)
        return (
            self._cost(self.weights)
            + posterior.log_shrinkage()
            + float(self._dual @ self._log_growth)
        )

    def improve(self, steps: int, learning: bool = False) -> bool:
        """Take some steps, `learning` the amplitudes or not; return whether it converged."""
        return any(self._step(learning) < _SETTLED and not learning for _ in range(steps))

    def draws(self, count: int, seed: int, wider: Floats | None = None) -> tuple[Floats, Floats]:
        """Return (count, W) draws of the weights; the second half mirrors the first.

        The (B, S) mixing of a PSF that is one standard error `wider` adds that error. Its (count,)
        draws, in those units, are returned too.
        """
        likelihood, rng = self.likelihood, np.random.default_rng(seed)
        about = self._expansion()
        posterior = Posterior(about.curvature, np.where(self._is_held, 1, self.amplitude))
        offsets = posterior.offsets(rng.standard_normal((count // 2, len(self.weights))))
        seeing = rng.standard_normal((count // 2, 1))
        seeing /= np.sqrt(np.mean(seeing**2))
        if wider is not None:
            offsets += seeing * posterior.solve(
                about.gradient - likelihood.gradient(self.weights, wider)
            )
        return self.weights + np.vstack([offsets, -offsets]), np.append(seeing, -seeing)

    def _expansion(self) -> Expansion:
        """Return the expansion about the weights. It is most of a step's cost, and so is kept."""
        last = self._last
        if last is None or last[0] is not self.likelihood or last[1] is not self.weights:
            last = self._last = self.likelihood, self.weights, self.likelihood.expand(self.weights)
        return last[2]

    @property
    def _log_growth(self) -> Floats:
        pairs = zip(self._covariances, self._blocks, strict=True)
        return np.concatenate([covariance @ self._dual[block] for covariance, block in pairs])

    def _step(self, learning: bool) -> float:
        """Take one Gauss-Newton step, as far as lowers the cost; return by how much it fell."""
        about = self._expansion()
        for _ in range(_LEARNING_STEPS * learning):
            self._learn(about)
        amplitude = self.amplitude
        pull = about.gradient + self.weights / amplitude**2
        step = -Posterior(about.curvature, amplitude).solve(pull)
        before, length = self._cost(self.weights), self._safe_length(step)
        while length > _SHORTEST_STEP:
            if (after := self._cost(self.weights + length * step)) < before:
                self.weights = self.weights + length * step
                return before - after
            length /= 2.5
        return 0.0

    def _safe_length(self, step: Floats) -> float:
        """Return how much of a (W,) step may be taken at once."""
        field = self.likelihood.field
        stride = np.abs(self.likelihood.mixing @ (field.evaluate(step) - field.mean)).max(axis=0)
        spread = [max(one.amplitude[0], _LEAST_SPREAD) for one in field.modes]
        return min(1.0, _LONGEST_STEP / max((stride / spread).max(), 1e-9))

    def _learn(self, about: Expansion) -> None:
        """Take a step of Fisher scoring towards the most probable amplitudes."""
        amplitude = self.amplitude
        posterior = Posterior(about.curvature, amplitude)
        squares = (
            posterior.solve(about.curvature @ self.weights - about.gradient) / amplitude
        ) ** 2
        measured = posterior.measured()
        slope, self.freedom = squares - np.diag(measured), float(np.trace(measured))
        self.learnt = 0.0
        for covariance, block in zip(self._covariances, self._blocks, strict=True):
            information = 2 * measured[block, block] ** 2 + np.diag(slope[block].clip(0))
            system = np.eye(len(covariance)) + information @ covariance
            change = np.linalg.solve(system, slope[block] - self._dual[block])
            self.learnt += float((slope[block] - self._dual[block]) @ covariance @ change)
            self._dual[block] += change / max(np.abs(covariance @ change).max(initial=0), 1)

    def _cost(self, weights: Floats) -> float:
        return self.likelihood.chi2(weights) + float(np.sum((weights / self.amplitude) ** 2))
