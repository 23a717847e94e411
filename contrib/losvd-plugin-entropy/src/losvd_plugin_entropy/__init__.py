"""A new prior is a Stan file and these few lines."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import losvd

LOSVD_API = 1


@dataclass(frozen=True)
class Entropy(losvd.Prior):
    """Maximum entropy about a Gaussian; a higher stiffness holds the LOSVD closer to it."""

    name = "entropy"
    has_floor = True

    stiffness: float = 50.0

    def stan_model(self, velocity: np.ndarray) -> losvd.StanModel:
        program = Path(__file__).with_name("entropy.stan")
        return losvd.StanModel.from_file(program, stiffness=self.stiffness)


@losvd.hookimpl
def losvd_priors() -> list[type[losvd.Prior]]:
    return [Entropy]
