"""The default prior: a hierarchical mixture of Gaussians."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

import losvd_stan
from losvd import Chain, Floats, Likelihood, Prior, StanModel

Scale = Annotated[float, Meta(gt=0, le=100)]
_TYPICAL_WIDTH = 90.0  # km/s; the median of a log-normal prior, whose scatter is a factor of e


@dataclass(frozen=True)
class Mixture(Prior):
    """A sum of Gaussians; finds skew, wings, flat tops and double peaks without false light.

    Each component is a close pair of Gaussians. They scatter about a typical centre, which is
    uniform over the grid, and a typical width, whose logarithm is N(4.5, 1) in km/s.

    Attributes:
        gaussians: the number of components.
        concentration: the Dirichlet parameter of their weights.
        offset_scale: the Student-t(7) scale of their centres, in units of the typical width.
        narrow_scale, broad_scale: the normal scatter of their log widths, below and above the
            typical one.
        offset_scatter, width_scatter: those scales differ between LOSVDs by log-normal factors of
            these standard deviations. Even widths give flat tops, and uneven ones cold peaks.
    """

    name = "mixture"
    priority = 10
    second_opinion = "sp"
    is_scout = True

    gaussians: Annotated[int, Meta(ge=2, le=12)] = 4
    concentration: Annotated[float, Meta(ge=0.1, le=100)] = 3.0
    offset_scale: Scale = 1.2
    offset_scatter: Scale = 0.35
    narrow_scale: Scale = 0.5
    broad_scale: Scale = 0.3
    width_scatter: Scale = 0.65

    def stan_model(self, velocity: Floats) -> StanModel:
        return StanModel.from_file(
            losvd_stan.DIRECTORY / "mixture.stan",
            gaussians=self.gaussians,
            weight_concentration=self.concentration,
            offset_scale=self.offset_scale,
            narrow_scale=self.narrow_scale,
            broad_scale=self.broad_scale,
            offset_scatter=self.offset_scatter,
            width_scatter=self.width_scatter,
            typical_width=_TYPICAL_WIDTH,
        )

    def stan_start(self, likelihood: Likelihood, rng: np.random.Generator) -> dict[str, Any]:
        centres, width = self._scattered_start(likelihood, rng)
        return {
            "weight": np.full(self.gaussians, 1 / self.gaussians),
            "offset_score": (centres - centres.mean()) / width / self.offset_scale,
            "width_score": np.zeros(self.gaussians),
            "log_spread": 0.0,
            "log_unevenness": 0.0,
            "overall_mean": centres.mean(),
            "log_dispersion": np.log(np.hypot(centres.std(), width)),
        }

    def native_chain(self, likelihood: Likelihood, rng: np.random.Generator) -> Chain:
        from .mixture_chain import MixtureChain
        from .mixture_moves import Constants

        velocity = likelihood.velocity
        constants = Constants(
            float(self.concentration),
            np.log(self.offset_scale),
            float(self.offset_scatter),
            float(self.narrow_scale),
            float(self.broad_scale),
            float(self.width_scatter),
            np.log(_TYPICAL_WIDTH / (velocity[1] - velocity[0])),
            len(velocity) - 1.0,
        )
        return MixtureChain(likelihood, constants, *self._scattered_start(likelihood, rng), rng)

    def _scattered_start(
        self, likelihood: Likelihood, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """Return centres at random quantiles of the rough fit, and a width for all, in km/s."""
        velocity, cumulative = likelihood.velocity, np.cumsum(likelihood.rough_losvd)
        step = velocity[1] - velocity[0]
        quantiles = (
            np.arange(self.gaussians) + rng.uniform(0.2, 0.8, self.gaussians)
        ) / self.gaussians
        centres = np.interp(quantiles, cumulative, velocity + step / 2)
        width = max(0.4 * np.ptp(np.interp([0.25, 0.75], cumulative, velocity)), step)
        return np.clip(centres, velocity[1], velocity[-2]), float(width)
