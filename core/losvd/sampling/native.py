"""Runs a prior's native chains until they have converged."""

import numpy as np

from losvd.api.components import Prior
from losvd.base.arrays import Floats
from losvd.base.diagnostics import TARGET_ESS, has_converged
from losvd.data.likelihood import Likelihood
from losvd.data.settings import Settings
from losvd.sampling.posterior import Posterior, worst_convergence

_FIRST_DRAWS = 200
_MOST_KEPT = 500
_QUICK_CHAINS, _QUICK_DRAWS = 2, 24


def quick_draws(prior: Prior, likelihood: Likelihood, rng: np.random.Generator) -> Floats:
    """Return (n, V) draws: enough to know the posterior mean to a third of its error."""
    chains = [prior.native_chain(likelihood, rng) for _ in range(_QUICK_CHAINS)]
    return np.concatenate([chain.advance(_QUICK_DRAWS, 1) for chain in chains])


def sample_natively(
    prior: Prior, likelihood: Likelihood, settings: Settings, rng: np.random.Generator
) -> Posterior:
    """Draw from the posterior, running longer as needed, up to `settings.max_extension` times."""
    chains = [prior.native_chain(likelihood, stream) for stream in rng.spawn(settings.chains)]

    def advance(draws: int, thin: int) -> Floats:
        return np.stack([chain.advance(draws, thin) for chain in chains])

    steps = first = settings.iterations or _FIRST_DRAWS
    kept, thin = advance(first, 1), 1
    while True:
        ess, rhat = worst_convergence(kept, likelihood.velocity)
        if has_converged(ess, rhat) or steps >= first * settings.max_extension:
            return Posterior(kept, ess, rhat)
        # A slow chain also needed a longer warm-up, so each extension drops the earliest draws.
        length = kept.shape[1]
        more = int(length * np.clip(1.15 * TARGET_ESS / max(ess, 1) - 0.9, 0.3, 2))
        kept = kept[:, length // 10 :]
        while kept.shape[1] + more > max(_MOST_KEPT, 1.6 * first):
            kept, more, thin = kept[:, ::-2][:, ::-1], more // 2, thin * 2
        kept = np.concatenate([kept, advance(more, thin)], axis=1)
        steps += more * thin
