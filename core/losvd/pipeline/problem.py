"""Turns one bin's data into the likelihood that its prior is sampled against."""

from dataclasses import dataclass, replace

import numpy as np

from losvd.api.components import Prior, blaming
from losvd.api.term import Term
from losvd.base.arrays import Bools, Floats
from losvd.data.likelihood import Likelihood
from losvd.data.masks import default_mask
from losvd.data.settings import Settings
from losvd.data.spectra import BinnedSpectra
from losvd.data.term_model import TermModel
from losvd.inference.arm_offsets import ArmOffsets
from losvd.inference.correction import WidthCorrection
from losvd.inference.first_match import FirstMatch
from losvd.inference.initial_fit import (
    InitialFit,
    first_estimate,
    initial_fit,
    match_stars,
    next_estimate,
)
from losvd.inference.linearisation import Linearisation, linearise
from losvd.inference.stars_likelihood import stars_likelihood
from losvd.inference.weights import equivalent_prior
from losvd.model.estimate import Estimate
from losvd.model.grid import GridRule, regridded
from losvd.model.linear_model import LinearModel
from losvd.model.priors import Priors
from losvd.model.segment import Segment
from losvd.model.templates import ReducedLibrary
from losvd.pipeline.redshift_finder import RedshiftFinder
from losvd.pipeline.region import BinData, Region
from losvd.sampling.native import quick_draws

_MOST_HIDDEN = 0.7  # the largest fraction of a segment that may be masked for the first fit
_MASK_FOLLOWS = 250.0  # km/s; beyond it, the default mask moves with the stars
_SEARCH_AGAIN_FROM = 600.0  # km/s; stars further from the redshift get a search centred on them
_GALAXY_REACH = 1500.0  # km/s
_PRECISE = 1000.0  # the S/N of all the pixels together, from which one pilot run is enough
_MOST_PILOT_RUNS, _MOST_ALIGNMENTS = 3, 5


@dataclass(frozen=True)
class Problem:
    """One bin, ready to sample.

    Attributes:
        about: the model, linearised about its final estimate.
        match: the match of the mean template to the data.
        pilot: (n, V') draws under the default prior, on the grid of the `wide` likelihood.
    """

    about: Linearisation
    likelihood: Likelihood
    match: FirstMatch
    pilot: Floats
    wide: Likelihood


@dataclass(frozen=True)
class ProblemMaker:
    """Holds what all bins share, and turns each bin's data into a `Problem`.

    Attributes:
        redshifts: looks for lines far from the stated redshift.
        pilot_prior: the prior of the short pilot runs, which must have a native sampler. The model
            is linearised about their mean LOSVD.
    """

    region: Region
    library: ReducedLibrary
    priors: Priors
    terms: tuple[Term, ...]
    redshifts: RedshiftFinder
    pilot_prior: Prior
    settings: Settings

    def __call__(self, data: BinData, tight: bool, rng: np.random.Generator) -> Problem:
        """Return the problem on the bin's own grid; a `tight` one has no empty velocities."""
        model, rule, (estimate, coarse, losvd, match, _) = self._aligned_fit(data)
        velocity = rule.wide(losvd, coarse)
        losvd, basis = regridded(losvd, coarse, velocity), self.library.basis
        snr = [
            (model.level(estimate, n) / estimate.noises[n].sigma)[estimate.noises[n].used]
            for n in model.stellar
        ]
        least_runs = 1 if np.linalg.norm(np.concatenate(snr)) > _PRECISE else 2
        for run in range(1, _MOST_PILOT_RUNS + 1):
            search = run == 1 and any(term.galaxy_velocity() is not None for term in estimate.terms)
            about = linearise(model, estimate, velocity, losvd, search)
            pilot = quick_draws(
                self.pilot_prior, _likelihood(velocity, about.marginal.form, losvd), rng
            )
            losvd = pilot.mean(axis=0)
            estimate, is_settled = next_estimate(about, losvd)
            if basis.vertices is not None and run == 1:
                seen = stars_likelihood(about, pilot)
                mean, root = equivalent_prior(basis.vertices, basis.spread, *seen, rng)
                estimate = replace(estimate, prior_mean=mean, prior_root=root)
            if is_settled and run >= least_runs:
                break
        about = linearise(model, estimate, velocity, losvd)
        correction = WidthCorrection.of(about, pilot)
        likelihood = wide = _likelihood(
            velocity, about.marginal.form + correction.form(velocity), losvd
        )
        if tight:
            velocity = rule.tight(losvd, velocity)
            losvd = regridded(losvd, wide.velocity, velocity)
            about = linearise(model, replace(estimate, terms=about.fit.terms), velocity, losvd)
            likelihood = _likelihood(
                velocity, about.marginal.form + correction.form(velocity), losvd
            )
        return Problem(about, likelihood, match, pilot, wide)

    def model_draws(self, binned: BinnedSpectra, flux: Floats, error: Floats) -> Floats:
        """Fit a (P,) spectrum like those `binned`, and return (n, P) draws of its model."""
        typical = int(np.argmax(np.bincount(binned.spectrum_bin[binned.spectrum_bin >= 0])))
        data = BinData.of(binned, typical)._replace(flux=flux, error=error)
        # The search is narrowed, so that sunlight or a foreground star is not fitted as the galaxy.
        near = replace(self.library, reach=min(self.library.reach, _GALAXY_REACH))
        maker = replace(
            self, library=near, settings=replace(self.settings, vmax=None, velscale=None)
        )
        problem = maker(data, False, np.random.default_rng(self.settings.seed))
        about, draws = problem.about, np.full((len(problem.pilot), len(flux)), np.nan)
        for draw, losvd in zip(draws, problem.pilot, strict=True):
            draw[about.model.pixels.index] = about.model.joined(about.spectra(losvd)[0])
        return draws * about.model.pixels.unit

    def _aligned_fit(self, data: BinData) -> tuple[LinearModel, GridRule, InitialFit]:
        """Return the initial fit, once any offsets between the arms are taken out."""
        model, rule, fit = self._initial_fit(data)
        applied: dict[int, float] = {}
        for _ in range(_MOST_ALIGNMENTS):
            arm = np.searchsorted(
                data.wavelengths.joins, data.wavelengths.values[model.pixels.index]
            )
            if arm[0] == arm[-1] or fit.last_step is None or not fit.match.detected:
                break
            offsets = ArmOffsets.of(fit.last_step, arm, applied)
            if not (significant := offsets.significant(fit.last_step)):
                if applied:
                    # The residual offsets stay free, so their uncertainty enters the other errors.
                    estimate = replace(fit.estimate, terms=(*fit.estimate.terms, offsets))
                    fit = fit._replace(estimate=estimate)
                break
            applied = applied | significant
            model, rule, fit = self._initial_fit(data._replace(arm_offsets=applied))
        return model, rule, fit

    def _initial_fit(self, data: BinData) -> tuple[LinearModel, GridRule, InitialFit]:
        model, hidden, estimate = self._start(data, 0.0)
        reach, settings = self.library.reach, self.settings
        match = match_stars(model, estimate, reach, 0.0)
        found = 0.0 if match.is_certain else self.redshifts.velocity(data) or 0.0
        if is_far := _SEARCH_AGAIN_FROM < abs(found) < reach:
            match = match_stars(model, estimate, reach, found)
        if is_far or (abs(match.velocity) > _MASK_FOLLOWS and match.is_certain):
            model, hidden, estimate = self._start(data, match.velocity)
        elif match.is_certain:
            estimate = replace(estimate, terms=self._terms(model, match.velocity))
        rule = GridRule(reach, model.resolution, settings.vmax, settings.velscale)
        return model, rule, initial_fit(model, estimate, hidden, match, rule)

    def _start(self, data: BinData, velocity: float) -> tuple[LinearModel, Bools, Estimate]:
        model = self.model(data, velocity)
        hidden = self._hidden(model, velocity)
        return model, hidden, first_estimate(model, hidden, self._terms(model, velocity))

    def _terms(self, model: LinearModel, velocity: float) -> tuple[TermModel, ...]:
        parts: list[TermModel] = []
        for term in self.terms:
            with blaming(f"term {term.name}"):
                parts += term.start(model.pixels, velocity)
        return tuple(parts)

    def model(self, data: BinData, velocity: float = 0.0) -> LinearModel:
        """Return a bin's model, with the default mask placed for stars at about `velocity`."""
        region, settings, basis = self.region, self.settings, self.library.basis
        if velocity and region.mask_is_default:
            region = replace(region, mask=default_mask(velocity, settings.gas == "mask"))
        segments = [
            Segment.of(
                cut.spectrum,
                cut.pixels,
                cut.continuum,
                cut.for_gas,
                self.library.windows[cut.window],
            )
            for cut in region.cut(data, len(basis.components), velocity)
        ]
        segments.sort(key=lambda segment: segment.pixels.start)
        return LinearModel(segments, basis, self.priors, settings.clip, data.number, data.redshift)

    def _hidden(self, model: LinearModel, velocity: float) -> Bools:
        """Return (P,), true near emission lines, which are masked until the gas is modelled."""
        hidden = self.region.near_lines(model.pixels.rest, velocity)
        for span in model.spans:
            # In a narrow window, masking them would leave too few pixels for the first fit.
            hidden[span] &= np.mean(hidden[span][model.pixels.usable[span]]) < _MOST_HIDDEN
        return hidden


def _likelihood(velocity: Floats, form: Floats, losvd: Floats) -> Likelihood:
    # The form must not be indefinite, even in directions that the data do not constrain.
    strength, directions = np.linalg.eigh(form)
    form = (directions * np.maximum(strength, 1e-12 * strength[-1])) @ directions.T
    return Likelihood(velocity, form, losvd)
