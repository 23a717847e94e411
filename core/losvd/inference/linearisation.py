"""Linearises a bin's model about an estimate, and marginalises over all but the LOSVD."""

from dataclasses import dataclass, replace

import numpy as np

from losvd.base.arrays import Bools, Floats, Ints
from losvd.base.evidence import revised_scale
from losvd.data.sparse_rows import SparseRows
from losvd.inference.background import TERMS, Background
from losvd.inference.residual_noise import autocorrelation, envelope, noise_from_residuals
from losvd.inference.term_fit import TermFit, refined, searched
from losvd.model.estimate import Estimate
from losvd.model.linear_model import LinearModel
from losvd.model.marginal import Marginal, integrate_out

# The LOSVD itself absorbs about this many degrees of freedom.
_LOSVD_FREEDOM = 4


@dataclass(frozen=True)
class Linearisation:
    """The model about an `estimate` and a (V,) `losvd` on the grid `velocity`.

    Attributes:
        stars: the marginal without the terms, with the current stellar model in place of the data.
        fit: the best fit of the terms for that LOSVD.
        undetected: what each term's `TermModel.undetected` returns.
        marginal: the full marginal, in which `TERMS` holds the terms' parameters and then their
            undetected amplitudes.
    """

    model: LinearModel
    estimate: Estimate
    velocity: Floats
    losvd: Floats
    stars: Marginal
    fit: TermFit
    undetected: list[SparseRows]
    marginal: Marginal

    @property
    def pixels(self) -> int:
        """The number of pixels in use."""
        return sum(int(noise.used.sum()) for noise in self.estimate.noises)

    @property
    def freedom(self) -> float:
        """The number of pixels in use, minus the effective number of parameters."""
        pixels = self.pixels
        return max(pixels - self.marginal.measured.clip(0).sum() - _LOSVD_FREEDOM, pixels / 4)

    @property
    def emission_velocity(self) -> float | None:
        """The velocity of the first term that is present and moves with the galaxy, such as gas."""
        velocities = (term.galaxy_velocity() for term in self.fit.terms)
        return next((velocity for velocity in velocities if velocity is not None), None)

    @property
    def has_emission(self) -> bool:
        return self.emission_velocity is not None

    @property
    def is_diluted(self) -> bool:
        """Whether a term adds a featureless continuum."""
        return any(term.dilutes and term.parameters.size for term in self.fit.terms)

    def term_places(self) -> list[Ints]:
        """Return each term's places among the coefficients: its parameters, then its amplitudes."""
        first = self.marginal.place(TERMS).start
        ends = first + len(self.fit.gradient) + np.cumsum([0, *(r.size for r in self.undetected)])
        return [
            np.r_[first + place.start : first + place.stop, ends[n] : ends[n + 1]]
            for n, place in enumerate(self.fit.places)
        ]

    def term_lights(self, losvd: Floats) -> list[Floats]:
        """Return each term's best (P,) light, or share if it dilutes, for a (V,) LOSVD."""
        steps, size, lights = self.marginal.regression @ losvd, len(self.fit.added), []
        for term, places, faint in zip(
            self.fit.terms, self.term_places(), self.undetected, strict=True
        ):
            light, rows = term.light() if term.parameters.size else (0.0, SparseRows.none())
            lights.append(light + SparseRows.stacked([rows, faint]).summed(steps[places], size))
        return lights

    def added_light(self, losvd: Floats) -> Floats:
        """Return the (P,) total flux of the additive terms, for a (V,) LOSVD."""
        lights = zip(self.fit.terms, self.term_lights(losvd), strict=True)
        return sum((light for term, light in lights if not term.dilutes), 0 * self.fit.added)

    def spectra(self, losvd: Floats) -> tuple[list[Floats], list[Floats]]:
        """Return each segment's best (P,) model for a (V,) LOSVD, and the light that terms add."""
        model, background = self.model, self.fit.background
        added, diluted = np.zeros((2, len(self.fit.added)))
        for term, light in zip(self.fit.terms, self.term_lights(losvd), strict=True):
            (diluted if term.dilutes else added)[:] += light
        change = added + (diluted - _term_dilution(model, self.estimate)) * background.lines
        whole: list[Floats] = [
            self.marginal.model(n, losvd) + one for n, one in enumerate(model.split(change))
        ]
        return whole, model.split(added)


def _term_dilution(model: LinearModel, estimate: Estimate) -> Floats:
    """Return the (P,) dilution by terms that the stars' equations already hold."""
    return np.concatenate(model.dilutions(estimate)) - estimate.dilution


def linearise(
    model: LinearModel, estimate: Estimate, velocity: Floats, losvd: Floats, search: bool = False
) -> Linearisation:
    """Refine the terms, and `search` among their forms; then integrate out all but the LOSVD."""
    equations = model.equations(estimate, velocity, losvd)
    present = [one.stars @ losvd for one in equations]
    residual = model.joined(
        [one.flux - stars for one, stars in zip(equations, present, strict=True)]
    )
    equations = [one._replace(flux=stars) for one, stars in zip(equations, present, strict=True)]
    datum = model.depth_datum(estimate, equations, losvd)
    stars = integrate_out([*equations, datum], estimate.scales, np.float32)

    dilutions = model.dilutions(estimate)
    lines = model.joined(
        [
            (model.multiplier(estimate, n) - one) / (1 - dilutions[n])
            for n, one in enumerate(present)
        ]
    )
    residual += _term_dilution(model, estimate) * lines
    background = Background(stars, losvd, residual, model.units, lines, model.robust)
    fit = refined(TermFit(background, estimate.terms))
    if search:
        fit = searched(fit)

    undetected = [term.undetected() for term in fit.terms]
    marginal = with_terms(fit, undetected)
    return Linearisation(model, estimate, velocity, losvd, stars, fit, undetected, marginal)


def with_terms(fit: TermFit, undetected: list[SparseRows]) -> Marginal:
    """Integrate out the background, the terms' parameters and their undetected amplitudes."""
    rows, background = SparseRows.stacked([fit.rows, *undetected]), fit.background
    count, size = fit.rows.size, rows.size
    gradient, precision = np.zeros(size), np.eye(size)
    # At an active bound the gradient is cancelled, so that the parameter stays on the bound.
    gradient[:count] = fit.prior_gradient - fit.gradient * fit.held
    precision[:count, :count] = fit.prior_precision
    projected = fit.projected if size == count else background.with_residual(rows, fit.added)
    return background.marginal_with(projected, gradient, precision)


def moved(about: Linearisation, losvd: Floats) -> Estimate:
    """Return the estimate with the best stars, continuum and terms for a (V,) LOSVD."""
    model, estimate, marginal = about.model, about.estimate, about.marginal
    priors, continua = model.priors, list(estimate.continua)
    for number, segment in enumerate(model.segments):
        if segment.continuum.multiplicative:
            change = marginal.coefficients(priors.continuum, losvd, number)
            parts: list[Floats] = [continua[number][: len(change)] + change]
            if len(change) < len(continua[number]):
                parts.append(marginal.coefficients(priors.calibration, losvd, number))
            continua[number] = np.concatenate(parts)
    dilution = marginal.coefficients(priors.dilution, losvd)[0] if priors.systematics else 0
    scores = marginal.coefficients(priors.stars, losvd)
    return replace(
        estimate,
        coefficients=estimate.prior_mean + estimate.prior_root @ scores,
        patterns=marginal.coefficients(priors.patterns, losvd),
        continua=tuple(continua),
        dilution=float(np.clip(dilution, -1, 0.95)),
        terms=about.fit.terms,
    )


def with_revised_scales(estimate: Estimate, about: Linearisation, losvd: Floats) -> Estimate:
    """Return the estimate with its priors' widths one step nearer the maximum evidence."""
    marginal, scales = about.marginal, {}
    coefficients = marginal.regression @ losvd
    for key, place in marginal.places.items():
        if np.isfinite(trust := key.nuisance.trust):
            squares, measured = np.sum(coefficients[place] ** 2), marginal.measured[place].sum()
            scales[key] = float(revised_scale(squares, measured, key.nuisance.scale, trust))
    return replace(estimate, scales=scales)


def with_revised_noise(
    estimate: Estimate, about: Linearisation, losvd: Floats, hidden: Bools | None = None
) -> tuple[Estimate, list[Floats]]:
    """Return the estimate with the noise that the residuals show, and those residuals.

    Pixels that are `hidden`, of all P, are left out.
    """
    model, fitted = about.model, 1 - about.freedom / about.pixels
    usable = model.pixels.usable if hidden is None else model.pixels.usable & ~hidden
    variance = np.zeros(len(usable)) + sum(term.variance() for term in about.fit.terms)
    noises, residuals = [], list[Floats]()
    for number, (whole, added) in enumerate(zip(*about.spectra(losvd), strict=True)):
        spectrum, span = model.segments[number].spectrum, model.spans[number]
        residual, own_variance = spectrum.flux - whole, variance[span] * model.units[number] ** 2
        noise = replace(estimate.noises[number], emission=envelope(added), variance=own_variance)
        noise = noise_from_residuals(noise, spectrum, usable[span], residual, fitted, model.robust)
        removed = about.stars.model_noise(number) * (noise.used / noise.sigma)[:, None]
        standard = residual / noise.sigma * np.sqrt(noise.weight)
        correlation = autocorrelation(standard, noise.used, removed, spectrum.pixels_per_fwhm)
        noises.append(replace(noise, correlation=correlation))
        residuals.append(residual)
    return replace(estimate, noises=tuple(noises)), residuals
