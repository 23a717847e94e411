"""A first fit of one bin, which needs no prior on the LOSVD.

It finds where the stars' light is, what else the spectrum holds, and what its noise is like.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import Bools, Floats
from losvd.base.robust import robust_deviation
from losvd.data.term_model import TermModel
from losvd.inference.first_match import FirstMatch, first_match
from losvd.inference.linearisation import (
    Linearisation,
    linearise,
    moved,
    with_revised_noise,
    with_revised_scales,
)
from losvd.inference.residual_noise import expecting_emission
from losvd.inference.rough_losvd import rough_losvd
from losvd.model.estimate import Estimate
from losvd.model.grid import GridRule, gaussian
from losvd.model.linear_model import LinearModel
from losvd.model.noise import Noise, outlier_weights

_MOST_ROUNDS = 5
# The half-range of the search for the stars: about the redshift or, if that fails, about the gas.
_FROM_REDSHIFT, _FROM_GAS = 900.0, 450.0  # km/s
# The fit has converged once the noise, the outliers' share of chi-squared and the dilution all
# change by less than this fraction.
_SETTLED = 0.12


class InitialFit(NamedTuple):
    """An estimate, a rough (V,) LOSVD on a coarse grid, and the last match of the stars."""

    estimate: Estimate
    velocity: Floats
    losvd: Floats
    match: FirstMatch
    last_step: Linearisation | None = None


def first_estimate(model: LinearModel, hidden: Bools, terms: Sequence[TermModel] = ()) -> Estimate:
    """Return the mean template on a smooth continuum, leaving out the (P,) `hidden` pixels."""
    continua, noises = [], []
    for segment, span, flux in zip(
        model.segments, model.spans, _starlight(model, terms), strict=True
    ):
        spectrum = segment.spectrum
        weight = 1.0 * (spectrum.usable & ~hidden[span])
        if model.robust:
            # Absorption lines also deviate from the continuum, so only peaks are down-weighted.
            lines = weight * (flux - segment.smooth(flux, weight)) / spectrum.error
            scatter = robust_deviation(lines[weight > 0]) + 1e-9
            weight *= outlier_weights(lines.clip(0) / scatter)[0]
        continua.append(segment.legendre_fit(flux, weight))
        noises.append(Noise(spectrum.error, weight))
    count, spectra = len(model.basis.components), model.segments[0].templates.spectra.shape[1]
    zeros, root = np.zeros(count), model.basis.spread * np.eye(count)
    patterns = np.zeros(spectra - 1 - count)
    return Estimate(
        zeros, zeros, root, patterns, tuple(continua), tuple(noises), terms=tuple(terms)
    )


def _starlight(model: LinearModel, terms: Sequence[TermModel]) -> list[Floats]:
    """Return each segment's (P,) data, minus the light that the terms add."""
    added = np.zeros(len(model.pixels.rest))
    for term in terms:
        if term.parameters.size and not term.dilutes:
            added += term.light()[0]
    parts = zip(model.segments, model.split(added), strict=True)
    return [segment.spectrum.flux - light for segment, light in parts]


def match_stars(
    model: LinearModel,
    estimate: Estimate,
    reach: float,
    centre: float,
    within: float = _FROM_REDSHIFT,
) -> FirstMatch:
    """Match the mean template to the data minus the terms; see `first_match`."""
    fluxes = _starlight(model, estimate.terms)
    spectra = [(model.segments[n], fluxes[n], estimate.noises[n]) for n in model.stellar]
    return first_match(spectra, reach, centre, within)


def initial_fit(
    model: LinearModel,
    estimate: Estimate,
    hidden: Bools,
    match: FirstMatch,
    rule: GridRule,
) -> InitialFit:
    """Fit the stars without the (P,) `hidden` pixels, where gas may be, and then everything."""
    state = _from_match(estimate, match, rule)
    about = linearise(model, estimate, state.velocity, state.losvd)
    estimate = with_revised_scales(moved(about, state.losvd), about, state.losvd)
    # The ripples and mismatch keep their default priors for now, or they would absorb the emission.
    kept = {
        key: scale
        for key, scale in estimate.scales.items()
        if key.nuisance == model.priors.calibration
    }
    estimate, residuals = with_revised_noise(
        replace(estimate, scales=kept), about, state.losvd, hidden
    )
    noises = tuple(
        expecting_emission(noise, segment.spectrum, residual, model.robust)
        for noise, segment, residual in zip(estimate.noises, model.segments, residuals, strict=True)
    )
    state = state._replace(estimate=replace(estimate, noises=noises))

    for done in range(_MOST_ROUNDS):
        about = linearise(model, state.estimate, state.velocity, state.losvd, search=True)
        losvd = rough_losvd(state.velocity, about.marginal.form)
        estimate, is_settled = next_estimate(about, losvd)
        state = state._replace(estimate=estimate, losvd=losvd, last_step=about)
        if done == 0 and about.fit.rows.size and (about.is_diluted or not match.is_certain):
            # Emission may have hidden or mimicked the stellar lines, so they are matched again.
            gas = about.emission_velocity
            near = (match.velocity, _FROM_REDSHIFT) if gas is None else (gas, _FROM_GAS)
            again = match_stars(model, estimate, rule.reach, *near)
            state = state._replace(match=again)
            if abs(again.velocity - match.velocity) > again.sigma or not again.detected:
                fresh = replace(estimate, coefficients=0 * estimate.coefficients, scales={})
                state = _from_match(replace(fresh, patterns=0 * fresh.patterns), again, rule)
                is_settled = False
        if is_settled:
            break
    return state


def _from_match(estimate: Estimate, match: FirstMatch, rule: GridRule) -> InitialFit:
    velocity = rule.coarse(match.velocity, match.sigma)
    losvd = gaussian(velocity, match.velocity, max(match.sigma, velocity[1] - velocity[0]))
    return InitialFit(estimate, velocity, losvd, match)


def next_estimate(about: Linearisation, losvd: Floats) -> tuple[Estimate, bool]:
    """Return the next estimate for a (V,) LOSVD, and whether the iteration has converged."""
    before = about.estimate
    estimate = with_revised_scales(moved(about, losvd), about, losvd)
    estimate, residuals = with_revised_noise(estimate, about, losvd)
    dilutions = (np.concatenate(about.model.dilutions(one)).mean() for one in (before, estimate))
    changes = [np.log(np.divide(*(1 - share for share in dilutions)))]
    for number in about.model.stellar:
        old, new = before.noises[number], estimate.noises[number]
        squares = (residuals[number] / new.sigma) ** 2
        changes.append(np.log(new.scale / old.scale))
        changes.append(squares @ np.abs(new.weight - old.weight) / (squares @ new.weight + 1e-30))
    return estimate, bool(np.abs(changes).max() < _SETTLED)
