"""The linear model that a galaxy's bins share, for analyses that fit them together.

The library is a mean template and K components. A bin's spectrum over its continuum is linear in
the light of each of those at each velocity, and in the systematic errors that a fit allows for.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from losvd.api.registry import Options, Registry
from losvd.base.arrays import FWHM_PER_SIGMA, SPEED_OF_LIGHT, Bools, Floats, Ints
from losvd.base.errors import LosvdError
from losvd.data.library import Library
from losvd.data.masks import MaskedRange
from losvd.data.settings import Settings
from losvd.data.spectra import BinnedSpectra
from losvd.inference.initial_fit import first_estimate
from losvd.model.linear_model import LinearModel
from losvd.model.marginal import Key
from losvd.model.segment import Segment
from losvd.pipeline.observation import Observation
from losvd.pipeline.plan import plan_fit, resolve_components
from losvd.pipeline.problem import ProblemMaker
from losvd.pipeline.region import BinData
from losvd.prepare.libraries import GIVEN_AS_ARRAYS, load_library
from losvd.results.fit import Fit
from losvd.results.versions import software_versions
from losvd.tasks import fingerprint

_SAMPLED_BINS = 500


@dataclass(frozen=True)
class SharedModel:
    """The P pixels that are fitted in a galaxy's bins, and the templates at their resolution.

    Attributes:
        origin: the templates' credit and the software's versions, for a result's provenance.
    """

    _maker: ProblemMaker
    _typical: BinData
    origin: dict[str, Any]
    _velocity: float = 0.0

    @classmethod
    def of(cls, observation: Observation, data: BinnedSpectra) -> "SharedModel":
        """Return the model of an observation's bins, as its settings ask."""
        settings = replace(observation.settings, sky="none")
        return cls._planned(
            data, observation.library, observation.mask, settings, observation.registry
        )

    @classmethod
    def of_fit(
        cls,
        fit: Fit,
        components: int,
        templates: str | Library | None = None,
        plugins: Iterable[str] = (),
        options: Options | None = None,
    ) -> "SharedModel":
        """Reduce a fit's templates, or other `templates`, to K `components` over its windows."""
        recorded = fit.settings
        # An additive continuum would hide the depth of the lines, which measures the light.
        degree = recorded.degree if recorded.continuum == "multiplicative" else None
        own: dict[str, Any] = {
            "window": recorded.window,
            "components": components,
            "degree": degree,
        }
        own |= {"ripples": True, "clip": recorded.clip, "mask": "none", "sky": "none"}
        settings = Settings.parse(own | {"plugins": list(plugins), "options": options or {}})
        registry = Registry(settings.plugins, settings.options)
        library = _library(fit, templates, registry)
        return cls._planned(
            fit.data, library, fit.mask, resolve_components(settings, registry), registry
        )

    @classmethod
    def _planned(
        cls,
        data: BinnedSpectra,
        library: Library,
        mask: list[MaskedRange],
        settings: Settings,
        registry: Registry,
    ) -> "SharedModel":
        maker = plan_fit(data, library, mask, settings, registry).maker
        versions = software_versions(registry.dependencies)
        return cls(
            maker, _typical_of(data), {"template_credit": library.credit, "versions": versions}
        )

    def for_bins(self, data: BinnedSpectra, velocity: float = 0.0) -> "SharedModel":
        """Return the model of other bins of one redshift, with stars at about this velocity."""
        return replace(self, _typical=_typical_of(data), _velocity=velocity)

    @property
    def settings(self) -> Settings:
        """The settings that it was made with, defaults filled in."""
        return self._maker.settings

    @property
    def fingerprint(self) -> str:
        """A hash of the windows, the mask and the templates."""
        maker = self._maker
        return fingerprint(maker.region, (window.spectra for window in maker.library.windows))

    @property
    def components(self) -> int:
        """K, the number of the library's components."""
        return len(self._maker.library.basis.components)

    @property
    def spread(self) -> float:
        """The prior's standard deviation of each component's coefficient."""
        return self._maker.library.basis.spread

    @property
    def reach(self) -> float:
        """The largest velocity, in km/s, to which the templates can be shifted."""
        return self._maker.library.reach

    @property
    def populations(self) -> tuple[Floats, Floats] | None:
        """The T templates' (T, K) coefficients, and (T, 2) log10 age in Gyr and [M/H] if known."""
        populations = self._maker.library.populations
        return None if populations is None else populations.unmixed

    @property
    def lines(self) -> Floats:
        """The rest-frame air wavelengths of the emission lines that may be there."""
        return np.array([at for line in self._maker.region.lines for at in line.wavelengths])

    @cached_property
    def pixels(self) -> Ints:
        """(P,) the fitted pixels' indices on the bins' wavelength axis."""
        return np.r_[tuple(one.pixels for one in self._segments)]

    @cached_property
    def rest(self) -> Floats:
        """(P,) rest-frame air angstroms."""
        return np.concatenate([one.spectrum.rest for one in self._segments])

    @cached_property
    def usable(self) -> Bools:
        """(P,) false where the mask covers a pixel, or most bins lack it."""
        return np.concatenate([one.spectrum.usable for one in self._segments])

    @cached_property
    def polynomials(self) -> tuple[Floats, Ints]:
        """The continuum's (P, n) shapes and their (n,) degrees; each window and arm has its own."""
        shapes = [one.polynomials for one in self._segments]
        return linalg.block_diag(*shapes), np.concatenate([range(len(one.T)) for one in shapes])

    @property
    def resolution(self) -> float:
        """The dispersion of an unresolved line in the model, in km/s."""
        return min(one.resolution for one in self._segments)

    def excess(self, fwhm: Floats) -> Floats:
        """Return the (B,) variance in (km/s)^2 by which the templates are broader than each bin.

        `fwhm` is the bins' resolution, on their whole wavelength axis.
        """
        to_speed = SPEED_OF_LIGHT / FWHM_PER_SIGMA / self._typical.wavelengths.values
        sharper = (self._typical.fwhm**2 - fwhm**2) * to_speed**2
        broader = np.concatenate([one.excess_width for one in self._segments])
        return sharper[:, self.pixels].mean(axis=1) + np.mean(broader**2)

    def stars(self, velocity: Floats) -> Floats:
        """Return (1 + K, V, P) at (V,) km/s: the mean template minus 1, and the components."""
        mixes = np.eye(1 + self.components, self._segments[0].templates.spectra.shape[1])
        stars = np.array(
            [
                np.vstack([one.templates.shifted(mix, velocity) for one in self._segments]).T
                for mix in mixes
            ]
        )
        stars[0] -= 1
        return stars

    def systematics(self, velocity: Floats, coefficients: Floats) -> tuple[Floats, Ints, Bools]:
        """Return the (V, m, P) change for a 1-sigma error in each systematic, and their (m,) kinds.

        The changes are for stars with these (K,) coefficients, at (V,) evenly spaced velocities.
        The third result is (m,), true for those that affect all lines alike, as the LOSVD does.
        """
        model = LinearModel(self._segments, self._maker.library.basis, self._maker.priors, False)
        estimate = first_estimate(model, np.zeros(len(self.pixels), bool))
        estimate, step = replace(estimate, coefficients=coefficients), velocity[1] - velocity[0]
        kinds: dict[tuple[Key, int], Floats] = {}
        for place, at in enumerate(velocity):
            # Derivatives need a velocity to either side.
            equations = model.equations(estimate, at + step * np.arange(-1, 2), np.eye(3)[1])
            for number, (span, one) in enumerate(zip(model.spans, equations, strict=True)):
                for block in (block for block in one.blocks if block.nuisance.systematic):
                    columns = (block.shapes * block.nuisance.scale).T * block.factor
                    # A line at the end of a window has its columns at some velocities only.
                    if (key := (Key.of(block.nuisance, number), len(columns))) not in kinds:
                        size = len(velocity), len(columns), len(self.pixels)
                        kinds[key] = np.zeros(size, np.float32)
                    kinds[key][place, :, span] = columns
        changes = np.hstack(
            [np.empty((len(velocity), 0, len(self.pixels)), np.float32), *kinds.values()]
        )
        kind = np.repeat(np.arange(len(kinds)), [one.shape[1] for one in kinds.values()])
        uniform = [
            key.nuisance in (model.priors.mismatch, model.priors.dilution) for key, _ in kinds
        ]
        return changes, kind, np.array(uniform, bool)[kind]

    @cached_property
    def _segments(self) -> list[Segment]:
        segments = self._maker.model(self._typical, self._velocity).segments
        return [one for one in segments if not one.for_gas]


def _typical_of(data: BinnedSpectra) -> BinData:
    """Return a flat spectrum with the bins' usual resolution, at the pixels that most have."""
    rows = slice(None, None, 1 + len(data.flux) // _SAMPLED_BINS)
    flat = np.where(np.isfinite(data.flux[rows] + data.error[rows]).mean(axis=0) >= 0.5, 1, np.nan)
    fwhm = np.median(data.fwhm[rows], axis=0)
    return BinData(0, data.wavelengths, flat, flat, fwhm, float(data.redshift[0]))


def _library(fit: Fit, templates: str | Library | None, registry: Registry) -> Library:
    if isinstance(templates, Library):
        return templates
    if templates is not None or fit.settings.templates == GIVEN_AS_ARRAYS:
        return load_library(templates or GIVEN_AS_ARRAYS, registry)
    try:
        return load_library(fit.settings.templates, registry)
    except LosvdError as error:
        raise LosvdError(f"the fit's templates need --templates or --plugin: {error}") from error
