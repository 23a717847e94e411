"""Looks for a bin's gas in what its stars leave: its components, and then a free profile."""

import numpy as np

from losvd.base.arrays import Floats
from losvd.model.gas import BROADEST, Gas
from losvd.model.line_shapes import LineShapes
from losvd.model.terms import Marginal

_REACH = 700.0  # km/s from the stars
_SIGMAS = (30.0, 80.0, 160.0, 320.0, 640.0)  # km/s
_WORTH_FITTING = 10.0
_NOISE_SQUARE = 3.0  # what a line's squared significance must pass to count
_UNSEEN_SIGMA = 80.0  # km/s

_WIDE = 200.0  # km/s; a first component beyond it may hide a narrower one
_MANY_OUTLIERS = 15
_SECOND_PEAK = 3.0  # observed sigmas from the first
_BRIGHT = 10.0  # angstroms of equivalent width
_BROAD_RATIOS = (2.0, 3.0, 4.5, 7.0, 10.0, 16.0)  # to the narrow lines' observed sigma
_BROAD_OFFSETS = (-1.0, -0.4, 0.0, 0.4, 1.0)  # of the broad sigma
_BROAD_GAIN = 30.0  # in chi-squared
_BROAD_LINES = 4

_PROFILE_SEEN = 15.0  # errors
_DEPARTURE_GAIN = 16.0  # in chi-squared
_PEAK_SEEN = 3.0  # errors


def find_first(gas: Gas, models: list[Floats], stellar_velocity: float) -> None:
    """Start the first component where the lines together stand out most from each (P,) model."""
    gas.detected = _add_best_match(gas, models, _trials(gas, stellar_velocity), _WORTH_FITTING)
    if not gas.detected:
        give_up(gas, stellar_velocity)
    elif gas.variance[0] < _SIGMAS[2] ** 2:
        # A closer look costs far less than the step of the whole model that it saves.
        observed = gas.variance[0] + gas.sharpest
        velocity = gas.velocity[0] + np.sqrt(observed) * np.linspace(-0.35, 0.35, 5)
        variance = (observed * np.geomspace(0.55, 1.8, 7) - gas.sharpest).clip(0)
        closer = np.reshape(np.meshgrid(velocity, np.sqrt(variance)), (2, -1))
        _add_best_match(gas, models, closer, 0)
        gas.keep([1])


def without_match(gas: Gas, models: list[Floats]) -> list[Floats]:
    """Return (P,) models that leave no residual under the present lines, to search elsewhere."""
    return [
        np.where(gas.spectrum(number) > one.spectrum.error, one.spectrum.flux, model)
        for number, (one, model) in enumerate(zip(gas.segments, models, strict=True))
    ]


def split_first(gas: Gas, models: list[Floats], stellar_velocity: float) -> bool:
    """Start a narrow and a broad component, in place of a bright one that may be their blend."""
    if gas.variance[0] < _SIGMAS[2] ** 2 or gas.fluxes.max() < _BRIGHT:
        return False
    trials = _trials(gas, stellar_velocity)
    for chosen in (trials[1] < _SIGMAS[2], trials[1] == _SIGMAS[-1]):
        _add_best_match(gas, models, trials[:, chosen], 0)
    gas.keep([1, 2])
    return True


def find_leftover(gas: Gas, models: list[Floats], stellar_velocity: float) -> bool:
    """Start a second component that was rejected as outliers, if any; say whether there is one."""
    velocity, sigma = trials = _trials(gas, stellar_velocity)
    first = np.sqrt(gas.observed_variance()[0])
    outliers = sum(np.sum(one.spectrum.usable & ~one.used) for one in gas.segments)
    narrower = first > np.maximum(2 * sigma, _WIDE)
    broader = (sigma > max(2 * first, _WIDE)) & (outliers > _MANY_OUTLIERS)
    apart = (np.abs(velocity - gas.velocity[0]) > _SECOND_PEAK * first) & (sigma < _WIDE)
    chosen = narrower | broader | (apart & (outliers > 0))
    return chosen.any() and _add_best_match(gas, models, trials[:, chosen], _BROAD_GAIN)


def _trials(gas: Gas, centre: float) -> Floats:
    """Return (2, n) velocities and dispersions, close enough together for any line to match one."""
    steps = 0.7 * np.sqrt(np.square(_SIGMAS) + gas.sharpest)
    offsets = [np.arange(-(_REACH // step), _REACH // step + 1) * step for step in steps]
    sigma = np.repeat(_SIGMAS, list(map(len, offsets)))
    return np.array([centre + np.concatenate(offsets), sigma])


def _add_best_match(gas: Gas, models: list[Floats], trials: Floats, least: float) -> bool:
    spectra = [segment.spectrum for segment in gas.segments]
    order = np.argsort(rest := np.concatenate([spectrum.rest for spectrum in spectra]))
    fwhm = np.concatenate([spectrum.fwhm for spectrum in spectra])
    residual, weight = np.hstack(
        [
            [
                (one.spectrum.flux - model) / gas.unit(number),
                one.spectrum.usable
                * (gas.unit(number) / (one.spectrum.error * one.noise_scale)) ** 2,
            ]
            for number, (one, model) in enumerate(zip(gas.segments, models, strict=True))
        ]
    )[:, None, order]
    shapes = LineShapes(gas.lines, rest[order], fwhm[order])
    velocity, variance = trials[0], trials[1] ** 2
    fluxes, significance = shapes.matches(residual, weight, velocity[None], variance[None])
    score = np.maximum(significance[0].clip(0) ** 2 - _NOISE_SQUARE, 0).sum(axis=1)
    # Blended lines would each take all the flux, so broad shapes must win clearly.
    best = int(np.argmax(score / (1 + variance / 500**2)))
    if score[best] < least:
        return False
    found = np.where(significance[0, best] > 1, fluxes[0, best], 0)
    gas.add_component(velocity[best], variance[best], found)
    return True


def give_up(gas: Gas, stellar_velocity: float) -> None:
    """Leave only the chance of faint lines that move with the stars."""
    gas.detected = False
    gas.add_component(stellar_velocity, _UNSEEN_SIGMA**2, np.zeros(len(gas.lines)))
    gas.keep([-1])


def find_broader(gas: Gas, marginal: Marginal, losvd: Floats) -> bool:
    """Start a broader component, if one explains what no other term can; say whether it does."""
    widest, instrumental = np.sqrt(gas.observed_variance().max()), gas.instrumental()
    trials = [
        (gas.velocity[0] + offset * sigma, sigma**2 - instrumental)
        for sigma in widest * np.array(_BROAD_RATIOS)
        for offset in _BROAD_OFFSETS
        if sigma < BROADEST
    ]
    if not trials:
        return False
    brightest = np.argsort(-gas.significance[0])[:_BROAD_LINES]
    lines = [gas.lines[line] for line in brightest]
    spectra = [segment.spectrum for segment in gas.segments]
    drawn = [
        gas.unit(number) * LineShapes(lines, one.rest, one.fwhm).profiles(*np.transpose(trials))
        for number, one in enumerate(spectra)
    ]
    overlap, power = marginal.unexplained(
        [np.hstack(list(profiles[:, 0])) for profiles in drawn],
        _residuals(gas, marginal, losvd),
    )
    gain = (np.maximum(overlap, 0) ** 2 / power).reshape(len(trials), -1)
    best = int(np.argmax(gain.sum(axis=1)))
    if gain[best].sum() < _BROAD_GAIN:
        return False
    fluxes = np.zeros(len(gas.lines))
    fluxes[brightest] = (np.maximum(overlap, 0) / power).reshape(len(trials), -1)[best]
    gas.add_component(*trials[best], fluxes)
    return True


def free_profile(gas: Gas, marginal: Marginal, losvd: Floats) -> bool:
    """Let the lines' profile depart from the Gaussians, if the data ask; say whether they do."""
    if gas.significance.max() < _PROFILE_SEEN:
        return False
    velocity, sigma = trials = _trials(gas, float(gas.shares() @ gas.velocity))
    departures, residuals = gas.moved_light(trials, gas.fluxes), _residuals(gas, marginal, losvd)
    overlap, power = marginal.unexplained(departures, residuals)
    if _has_rejected_peak(gas, residuals, velocity[sigma == _SIGMAS[0]]):
        for segment, columns in zip(gas.segments, departures, strict=True):
            segment.restore(columns.max(axis=1))
    elif np.max(overlap**2 / power) < _DEPARTURE_GAIN:
        return False
    gas.depart(trials)
    return True


def _has_rejected_peak(gas: Gas, residuals: list[Floats], velocity: Floats) -> bool:
    """Say whether a line's outliers, at one of (n,) velocities, recur in another line.

    A cosmic ray's would not.
    """
    trials, found = np.tile(velocity, (2, 1)), []
    for one, shapes, residual in zip(gas.segments, gas.shapes, residuals, strict=True):
        weight = np.tile(one.spectrum.usable / one.noise**2, (2, 1))
        both = np.array([residual * ~one.used, residual])
        found.append(shapes.matches(both, weight, trials, np.full_like(trials, _SIGMAS[0] ** 2))[1])
    rejected, whole = np.minimum(np.max(found, axis=0), gas.significance.max(axis=0)) > _PEAK_SEEN
    return bool(np.any(rejected.any(axis=1) & (whole.sum(axis=1) > 1)))


def _residuals(gas: Gas, marginal: Marginal, losvd: Floats) -> list[Floats]:
    return [one.spectrum.flux - marginal.model(n, losvd) for n, one in enumerate(gas.segments)]
