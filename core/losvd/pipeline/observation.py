"""An input with all that is settled before binning. Analyses of whole cubes start from here too."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from losvd.api.kinds import LIBRARY
from losvd.api.registry import Registry
from losvd.base.arrays import Ints
from losvd.data.library import Library
from losvd.data.masks import MaskedRange
from losvd.data.settings import Settings
from losvd.data.spectra import BinnedSpectra, Spectra
from losvd.pipeline.assumptions import complete, state_assumptions
from losvd.pipeline.inputs import Source, describe_source, read_arms
from losvd.pipeline.plan import requested_lines, requested_mask, resolve_components
from losvd.pipeline.windows import pixels_of, settle_windows, sharper_library, windows_for_gas
from losvd.prepare.binning import bin_spectra, levels_in, renumbered, summed_bins
from losvd.prepare.levels import Levels
from losvd.prepare.libraries import load_library

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Observation:
    """N spectra whose medium, resolution and redshift are known, and the windows to fit.

    Attributes:
        settings: with the reader, templates, prior and windows filled in.
        pixels: the observed range of the stars' windows.
        kept: the wider range that also holds the emission lines.
        provenance: the object's name, the input, the assumptions and the credits.
    """

    spectra: Spectra
    settings: Settings
    library: Library
    mask: list[MaskedRange]
    pixels: slice
    kept: slice
    provenance: dict[str, Any]
    registry: Registry

    @classmethod
    def read(
        cls,
        source: Source,
        settings: Settings,
        library: Library | None = None,
        arms: Sequence[Source] = (),
    ) -> "Observation":
        """Read what `losvd.fit` takes as its source and arms, leaving a cube's arrays on disk."""
        registry = Registry(settings.plugins, settings.options)
        settings = resolve_components(settings, registry)
        mask = requested_mask(settings)
        spectra, reader = read_arms([source, *arms], settings, registry)
        settings = replace(settings, reader=reader)
        library = library or load_library(settings.templates, registry)

        # One thread, so that no number depends on the machine's count of cores.
        with threadpool_limits(1):
            spectra = complete(spectra, settings, library)
            if settings.templates is None:
                sharper = sharper_library(spectra, settings, library, registry)
                name, library = sharper or (registry.default(LIBRARY), library)
                settings = replace(settings, templates=name)
            windows, pixels = settle_windows(spectra, settings.windows, library)
            assumptions = state_assumptions(spectra, pixels, reader)
        spans = [*windows, *windows_for_gas(requested_lines(settings, registry), windows)]
        covering = [pixels_of(spectra, *span) for span in spans]
        covering = [part for part in covering if part.stop > part.start]
        kept = slice(min(part.start for part in covering), max(part.stop for part in covering))
        seeing = spectra.psf_fwhm or (spectra.psf and spectra.psf.fwhm)
        for warning in spectra.warnings:
            log.warning(warning)
        provenance = {
            "name": spectra.name,
            "input": describe_source(source),
            "arms": list(map(describe_source, arms)),
            "assumptions": assumptions,
            "psf_fwhm": float(seeing) if seeing else None,
            "flux_unit": spectra.flux_unit,
            "data_warnings": list(spectra.warnings),
            "data_credit": spectra.credit,
            "template_credit": library.credit,
        }
        if spectra.names is not None:
            provenance["names"] = list(map(str, spectra.names))
        settings = settings.with_windows(windows)
        return cls(spectra, settings, library, mask, pixels, kept, provenance, registry)

    @cached_property
    def levels(self) -> Levels:
        """Each spectrum's (N,) median `signal` and `noise` per pixel, and its `good_pixels`."""
        return levels_in(self.spectra, self.pixels)

    def binned(self, labels: Ints | None = None, name: str = "given") -> BinnedSpectra:
        """Sum the spectra as the settings ask, or by (N,) `labels`, with -1 for unused."""
        if labels is not None:
            labels = renumbered(np.asarray(labels))
            return summed_bins(self.spectra, self.pixels, self.levels, labels, name, kept=self.kept)
        settings = self.settings
        return bin_spectra(
            self.spectra,
            self.pixels,
            self.registry,
            binning=settings.binning,
            target_snr=settings.snr,
            min_snr=settings.min_snr,
            trust_errors=settings.noise == "trust",
            bins=settings.bins,
            kept=self.kept,
        )
