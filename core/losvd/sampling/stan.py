"""Runs a prior's Stan program against the shared likelihood."""

import numpy as np

from losvd.api.components import Prior
from losvd.base.diagnostics import has_converged
from losvd.data.likelihood import Likelihood
from losvd.data.settings import Settings
from losvd.sampling.posterior import Posterior, worst_convergence

_FIRST_DRAWS = 500
_LEAST_WARMUP = 300
# Stan cannot continue a chain, and is slow, so it starts afresh and gives up sooner.
_GROWTH = 3
_MOST_EXTENSION = 9


def sample_with_stan(
    prior: Prior, likelihood: Likelihood, settings: Settings, rng: np.random.Generator
) -> Posterior:
    """Draw from the posterior, running again for longer if the chains have not converged."""
    velocity = likelihood.velocity
    model = prior.stan_model(velocity)
    iterations = first = settings.iterations or _FIRST_DRAWS
    while True:
        run = model.sample(
            {"V": len(velocity), "velocity": velocity, "losvd_form": likelihood.form},
            [prior.stan_start(likelihood, rng) for _ in range(settings.chains)],
            seed=int(rng.integers(2**31)),
            iter_warmup=int(np.clip(iterations // 2, _LEAST_WARMUP, 1000)),
            iter_sampling=iterations,
            adapt_delta=settings.adapt_delta,
            max_treedepth=settings.max_treedepth,
        )
        losvd = run.variables["losvd"] / run.variables["losvd"].sum(axis=-1, keepdims=True)
        ess, rhat = worst_convergence(losvd, velocity)
        iterations *= _GROWTH
        limit = first * min(settings.max_extension, _MOST_EXTENSION)
        if has_converged(ess, rhat) or iterations > limit:
            return Posterior(losvd, ess, rhat, run.divergences, run.max_treedepth_hits)
