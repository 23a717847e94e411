"""The smooth, fully non-parametric prior."""

from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

import losvd_stan
from losvd import Chain, Floats, Likelihood, Prior, StanModel

_MOST_WAVES = 32
# The sine waves vanish at the ends of their interval, so it exceeds the grid by this fraction.
_MARGIN = 0.15


class Process(NamedTuple):
    """The log LOSVD as a sum of columns: a slope, a parabola and M sine waves.

    The waves approximate the process (Solin & Sarkka 2020).

    Attributes:
        columns: (V, 2 + M). The first two are x and -x^2 / 2, for x from -1 to 1 over the grid.
        frequency: (M,) of the waves, in radians per km/s.
        prior_centre, prior_scale: (4,) of the first two coefficients' Student-t(3) priors, then
            of the normal priors on the process's log amplitude and log length in km/s.
    """

    columns: Floats
    frequency: Floats
    prior_centre: Floats
    prior_scale: Floats


@dataclass(frozen=True)
class GaussianProcess(Prior):
    """A Gaussian process on the logarithm of the LOSVD: smooth, and free of any shape.

    Its mean is a parabola with a wide prior, so that the wings fall where the data do not
    constrain them. Its covariance is Matern 5/2, whose amplitude and length have log-normal priors.

    Attributes:
        amplitude: the median of its prior.
        length: the median of its prior, in km/s.
    """

    name = "gp"

    amplitude: Annotated[float, Meta(gt=0, le=100)] = 0.8
    length: Annotated[float, Meta(gt=0, le=1e4)] = 170.0

    def process(self, velocity: Floats) -> Process:
        """Return the process on a (V,) grid in km/s."""
        span = velocity[-1] - velocity[0]
        interval, start = (1 + 2 * _MARGIN) * span, velocity[0] - _MARGIN * span
        frequency = np.pi * np.arange(1, min(len(velocity), _MOST_WAVES) + 1) / interval
        waves = np.sqrt(2 / interval) * np.sin(np.outer(velocity - start, frequency))
        x = np.linspace(-1, 1, len(velocity))
        return Process(
            np.column_stack([x, -(x**2) / 2, waves]),
            frequency,
            # A curvature of 25 is a Gaussian whose grid reaches five sigmas.
            np.array([0, 25, np.log(self.amplitude), np.log(self.length)]),
            np.array([15, 25, 0.6, 0.6]),
        )

    def stan_model(self, velocity: Floats) -> StanModel:
        process = self.process(velocity)
        data = process._asdict() | {"M": len(process.frequency)}
        return StanModel.from_file(losvd_stan.DIRECTORY / "gp.stan", **data)

    def stan_start(self, likelihood: Likelihood, rng: np.random.Generator) -> dict[str, Any]:
        process = self.process(likelihood.velocity)
        losvd, x = likelihood.rough_losvd, process.columns[:, 0]
        curvature = 1 / (losvd @ x**2 - (losvd @ x) ** 2 + 1e-3)
        return {
            "trend": curvature * np.array([losvd @ x, 1]) * rng.uniform(0.8, 1.2),
            "log_scales": process.prior_centre[2:],
            "score": rng.normal(0, 0.1, len(process.frequency)),
        }

    def native_chain(self, likelihood: Likelihood, rng: np.random.Generator) -> Chain:
        from .gaussian_process_chain import ProcessChain

        return ProcessChain(likelihood, self.process(likelihood.velocity), rng)
