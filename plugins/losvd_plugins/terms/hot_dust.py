"""Dust near its sublimation, whose featureless light weakens the CO bandheads of active nuclei."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from losvd import Floats, Pixels, Run, SparseRows, Term, TermModel, TermPrior

_DUST, _STARS = 1200.0, 4000.0  # kelvin
_RADIATION_CONSTANT = 1.4388e8  # hc/k, in angstrom kelvin
_SHORTEST = 14_000.0  # angstroms; the dust is too faint to matter below it
_REFERENCE = 23_000.0  # angstroms
# Most galaxies have none, and the prior's tails allow a nucleus that outshines its stars.
_PRIOR = TermPrior.independent([0.0], [0.15], 0.0, 0.95)


@dataclass(frozen=True)
class HotDust(Term):
    """Hot dust in the H and K bands; always fitted, since warmer stars have the same effect."""

    name = "dust"

    def prepare(self, run: Run) -> Term | None:
        reaches = any(high > _SHORTEST for _, high in run.settings.windows)
        return self if reaches and run.settings.systematics else None

    def start(self, pixels: Pixels, velocity: float) -> Sequence[TermModel]:
        shape = _dust_to_stars(pixels.rest) / _dust_to_stars(np.array(_REFERENCE))
        return [_Dust(shape, np.zeros(1))]


def _dust_to_stars(wavelength: Floats) -> Floats:
    """Return the ratio of the two black bodies at these angstroms."""
    kelvin = _RADIATION_CONSTANT / wavelength
    return np.expm1(kelvin / _STARS) / np.expm1(kelvin / _DUST)


@dataclass(frozen=True)
class _Dust(TermModel):
    """Its parameter is the share at the reference wavelength, where its (P,) `shape` is 1."""

    dilutes = True

    shape: Floats
    parameters: Floats
    prior: TermPrior = _PRIOR

    def light(self) -> tuple[Floats, SparseRows]:
        (share,) = self.parameters
        total = 1 - share + share * self.shape
        return share * self.shape / total, SparseRows.of((self.shape / total**2)[None])

    def at(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)
