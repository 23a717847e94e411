"""The present value of everything in a bin's model but the LOSVD."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from losvd.base.arrays import Floats
from losvd.data.term_model import TermModel
from losvd.model.marginal import Key
from losvd.model.noise import Noise


@dataclass(frozen=True)
class Estimate:
    """One state of a fit, for K components and J abundance patterns.

    Attributes:
        coefficients: (K,) of the library's components.
        prior_mean, prior_root: (K,) and (K, K); the coefficients are the mean plus the root times
            unit normals.
        patterns: (J,) the weights of the abundance patterns.
        continua: for each segment, the Legendre coefficients of its continuum.
        noises: the noise model of each segment.
        dilution: the fraction of the light in a featureless continuum, besides that of the terms.
        scales: the widths of those priors that are estimated from the data.
        terms: whatever the spectrum holds besides the stars.
    """

    coefficients: Floats
    prior_mean: Floats
    prior_root: Floats
    patterns: Floats
    continua: tuple[Floats, ...]
    noises: tuple[Noise, ...]
    dilution: float = 0.0
    scales: Mapping[Key, float] = field(default_factory=dict)
    terms: tuple[TermModel, ...] = ()

    @property
    def mix(self) -> Floats:
        """The weights of the mean template, the components and the patterns."""
        return np.concatenate([[1], self.coefficients, self.patterns])
