"""Looks for a bin's stellar lines at any redshift, if they match poorly at the stated one."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT
from losvd.data.library import Library
from losvd.data.wavelengths import Wavelengths
from losvd.pipeline.region import BinData

if TYPE_CHECKING:
    from losvd.prepare.line_matching import Correlator


@dataclass(frozen=True)
class RedshiftFinder:
    """Correlates spectra on these `wavelengths` with a few whole templates, the `examples`."""

    wavelengths: Wavelengths
    examples: Library

    @cached_property
    def _correlator(self) -> "Correlator":
        from losvd.prepare.line_matching import Correlator

        return Correlator(self.wavelengths, self.examples)

    def velocity(self, data: BinData) -> float | None:
        """Return the lines' km/s from the bin's stated redshift, if they match securely."""
        match = self._correlator.match(data.flux, data.error)
        if match is None or not match.is_secure:
            return None
        return float(SPEED_OF_LIGHT * np.log((1 + match.redshift) / (1 + data.redshift)))
