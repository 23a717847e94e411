"""The stars' light-weighted age and metallicity, from the templates' coefficients.

The prior is an ensemble of simple histories, each a mix of three templates. Weighting it by the
likelihood of the coefficients gives the posterior.
"""

from dataclasses import dataclass

import numpy as np

from losvd.base.arrays import Floats, Ints
from losvd.data.library import Basis
from losvd.model.priors import Priors

_HISTORIES = 12_000
_DRAWS = 500
# The prior on the three templates' shares. One usually dominates, as old stars do in most galaxies.
_CONCENTRATION = (1.0, 0.3, 0.3)
# The stars of one history have similar metallicities. Otherwise a mix of very metal-poor and
# metal-rich stars, whose mean [M/H] is far lower, would mimic a moderately metal-poor population.
_METALLICITY_SPREAD = 0.4  # dex
# This fraction of the histories also has a featureless AGN, with up to this fraction of the light.
_NUCLEI, _BRIGHTEST_NUCLEUS = 0.3, 0.5
# Real stars lie this far from any such mix, in units of the library's own scatter.
_OFF_LIBRARY = 0.1
# Independent libraries differ by this much; see `benchmarks/populations.py`.
_AGE_FLOOR, _METALLICITY_FLOOR = 0.14, 0.13  # dex


@dataclass(frozen=True)
class Populations:
    """H mixes of the templates that state their age and metallicity, among K components.

    Attributes:
        scores: (H, K) each mix's coefficients.
        properties: (H, 2) its mean log10 age in Gyr, and its mean [M/H].
        nucleus: (H,) the fraction of its light from an undetected AGN, which mimics young stars.
        unmixed: the `scores` and `properties` of the T templates themselves.
    """

    scores: Floats
    properties: Floats
    nucleus: Floats
    unmixed: tuple[Floats, Floats]

    @classmethod
    def of(
        cls, templates: Floats, basis: Basis, ages: Floats, metallicities: Floats
    ) -> "Populations":
        """Mix (T, P) normalised templates, and place the mixes in their `basis`."""
        scores = np.linalg.lstsq(basis.components.T, (templates - basis.mean).T)[0].T
        rng = np.random.default_rng(0)
        chosen = _members(metallicities, rng)
        shares = rng.dirichlet(_CONCENTRATION, _HISTORIES)[:, None]
        properties = np.column_stack([np.log10(ages), metallicities])
        mixed = [(shares @ each[chosen])[:, 0].astype("f4") for each in (scores, properties)]
        has_nucleus = rng.random(_HISTORIES) < _NUCLEI
        nucleus = has_nucleus * rng.uniform(0, _BRIGHTEST_NUCLEUS, _HISTORIES)
        return cls(mixed[0], mixed[1], nucleus.astype("f4"), (scores, properties))

    def draw(self, precision: Floats, shift: Floats, rng: np.random.Generator) -> Floats:
        """Return (n, 2) draws of the mean log10 age and [M/H], weighted by light in the window.

        The coefficients x have the likelihood exp(-x' precision x / 2 + shift' x). If x has
        one value more, that is the share of light without lines. The draws include the differences
        between libraries.
        """
        scores, scatter = self.scores, _OFF_LIBRARY**2 * self.scores[:500].var(axis=0)
        if len(shift) > len(scatter):
            scores = np.column_stack([scores * (1 - self.nucleus[:, None]), self.nucleus])
            scatter = np.append(scatter, np.square(Priors.dilution.scale))
        blur = np.linalg.inv(np.eye(len(shift)) + precision * scatter)
        # The scores are centred on their best value, so that single precision is enough.
        centre = np.linalg.solve(blur @ precision + 1e-3 * np.eye(len(shift)), blur @ shift)
        scores = scores - centre.astype("f4")
        pull = scores @ (-0.5 * blur @ precision).astype("f4") + 1e-3 * centre.astype("f4")
        log_weight = np.einsum("hk,hk->h", scores, pull).astype(float)
        weight = np.exp(log_weight - log_weight.max())
        drawn = self.properties[rng.choice(len(weight), _DRAWS, p=weight / weight.sum())]
        # Opposite offsets for each draw leave the median where it was.
        offsets = rng.normal(0, [_AGE_FLOOR, _METALLICITY_FLOOR], drawn.shape)
        return np.vstack([drawn + offsets, drawn - offsets])

    def limits(self, draws: Floats) -> Floats:
        """Return (2,) for (n, 2) draws: -1 at the templates' lowest value, 1 at their highest.

        The true value may then lie beyond the library's range, so the result is only a limit.
        """
        middle, stated = np.median(draws, axis=0), self.unmixed[1]
        near = np.array([_AGE_FLOOR, _METALLICITY_FLOOR]) / 2
        return 1.0 * (middle > stated.max(axis=0) - near) - (middle < stated.min(axis=0) + near)


def _members(metallicities: Floats, rng: np.random.Generator) -> Ints:
    """Return (H, 3), the templates of each history."""
    first = rng.integers(len(metallicities), size=_HISTORIES)
    chosen = np.tile(first[:, None], len(_CONCENTRATION))
    for value in np.unique(metallicities):
        alike = np.exp(-0.5 * ((metallicities - value) / _METALLICITY_SPREAD) ** 2)
        rows = metallicities[first] == value
        chosen[rows, 1:] = rng.choice(len(alike), chosen[rows, 1:].shape, p=alike / alike.sum())
    return chosen
