"""The kind of component for whatever is in a spectrum besides the stars."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from losvd.api.components import Component

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from losvd.base.arrays import Floats
    from losvd.data.emission import EmissionLine
    from losvd.data.schema import Declaration
    from losvd.data.settings import Settings
    from losvd.data.spectra import BinnedSpectra, Spectra
    from losvd.data.term_model import Pixels, TermModel


@dataclass(frozen=True)
class Run:
    """What a run is about to fit.

    Attributes:
        spectra: the input, before binning; None if only the bins are being fitted again.
        lines: the emission lines to fit; none with `--gas mask`.
        sky: the spectra of `--sky FILE`, if given.
        line_flux_unit: the unit of the flux times angstroms, or "" if the input states none.
        fit_spectrum: fits the stars and the terms of higher priority to a (P,) flux and error on
            the bins' wavelengths. It returns (n, P) draws of the model, NaN outside the windows.
    """

    spectra: Spectra | None
    binned: BinnedSpectra
    settings: Settings
    lines: Sequence[EmissionLine]
    line_flux_unit: str
    sky: Spectra | None
    fit_spectrum: Callable[[Floats, Floats], Floats]


class Term(Component, ABC):
    """Light besides the stars', such as gas or residual sky. Every installed term takes part."""

    def prepare(self, run: Run) -> Term | None:
        """Return the term that goes to the workers, with what it needs of the run, or None."""
        return self

    def declarations(self) -> Sequence[Declaration]:
        """Return a `Column`, `Flag` or `BinArray` for each thing that it adds."""
        return ()

    @abstractmethod
    def start(self, pixels: Pixels, velocity: float) -> Sequence[TermModel]:
        """Return its parts in one bin, whose stars are at about `velocity` km/s.

        A part that should be included only if it is detected starts with no parameters.
        """

    def finish(self, fit: Any, spectra: Spectra, workers: Any) -> Any:
        """Return the finished `Fit`, with anything that it then measures on the input.

        `workers` are the run's `losvd.tasks.Workers`.
        """
        return fit
