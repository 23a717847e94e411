"""Finds the two components without a guess, by optimising from many starts and pruning them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from losvd import PSF, Floats

from ..pooled.galaxy import Galaxy
from ..pooled.scene import is_gridded
from ..pooled.solver import PooledFit
from . import parameters as at
from .components import Components
from .populations import Surface

_AXES = 4
_SAME_SOLUTION = 0.15  # two fits whose velocities differ by less, over the LOSVD's width, are one
_DECISIVE = 2 * np.log(10)  # odds of 10 to 1, in -2 log evidence
# For each round: the optimiser's steps on every candidate, whether the smoothness of the maps is
# also fitted, and how many candidates are kept.
_ROUNDS = ((4, False, 5), (3, True, 3), (4, True, 2), (6, True, 2))
_FINAL_STEPS = 40
_TRIAL_SEEING = (0.07, 0.15)  # FWHMs, as shares of the cube's side
STEPS = len(_ROUNDS) + 2


class Split(NamedTuple):
    """The most probable two components, their probability against one, and any flags."""

    fit: PooledFit
    probability: float
    flags: list[str]


class Moments(NamedTuple):
    """The kinematics of B bins, each fitted with one component.

    Attributes:
        position: (B, 2) arcsec from the centre.
        mean, std: (B,) km/s.
    """

    position: Floats
    mean: Floats
    std: Floats


def best_split(galaxy: Galaxy, surface: Surface, advance: Callable[[], None]) -> Split:
    """Search from many starts, calling `advance` `STEPS` times."""
    single = _one_component(galaxy, surface, calibrating=True)
    advance()
    look, position = galaxy.look, galaxy.position - galaxy.scene.sources[0][:2]
    # The starts use the smooth one-component fit, since single bins can be too noisy.
    smooth = galaxy.mixing @ single.parameters
    seen = Moments(position, smooth[:, at.V], np.exp(smooth[:, at.LOG_SIGMA]))
    priors = at.field_priors(
        look.systemic,
        float(np.quantile(seen.std, 0.75)),
        list(surface.priors),
        len(surface.departures),
    )
    field = galaxy.field(priors)
    likelihood = galaxy.likelihood(field, Components(galaxy.velocity, galaxy.excess, surface))
    error = 0.1 * np.tile([prior.spread for prior in priors], (len(position), 1))
    typical = field.mean.copy()
    at.by_component(typical)[:, at.POPULATION] = np.average(
        smooth[:, at.POPULATION], 0, look.weight
    )
    candidates = [
        PooledFit(likelihood, field.nearest(galaxy.mixing, start, error))
        for start in _starts(typical, seen)
    ]
    for number, (steps, learning, kept) in enumerate(_ROUNDS):
        if number == 2:
            # The one-component fit may have clipped, as outliers, the lines that reveal two.
            galaxy.recalibrate(*candidates, single)
        for candidate in candidates:
            candidate.improve(steps, learning)
        misfits = {candidate: candidate.misfit() for candidate in candidates}
        candidates = _distinct(sorted(candidates, key=misfits.__getitem__), seen.std)[:kept]
        advance()
    best, *others = candidates
    is_close = any(misfits[other] - misfits[best] < _DECISIVE for other in others)
    settled = best.improve(_FINAL_STEPS)
    single.improve(4, learning=True)
    improvement = _misfit_of_one(galaxy, surface, single) - best.misfit()
    advance()
    # The posterior has two modes that differ only in the labels, and the search finds one.
    probability = float(special.expit(improvement / 2 + np.log(2)))
    return Split(best, probability, ["ambiguous"] * is_close + ["not_converged"] * (not settled))


def _one_component(galaxy: Galaxy, surface: Surface, calibrating: bool = False) -> PooledFit:
    """Fit one component; if `calibrating`, the noise is re-estimated from its residuals."""
    look = galaxy.look
    priors = at.field_priors(
        look.systemic, look.width, list(surface.priors), len(surface.departures), 1
    )
    field, stars = galaxy.field(priors), Components(galaxy.velocity, galaxy.excess, surface, 1)
    fit = PooledFit(galaxy.likelihood(field, stars), galaxy.first_weights(field))
    fit.improve(3)
    if calibrating:
        galaxy.recalibrate(fit)
    fit.improve(4 if calibrating else 7, learning=True)
    return fit


def _misfit_of_one(galaxy: Galaxy, surface: Surface, single: PooledFit) -> float:
    """Return minus twice the log of the evidence for one component.

    Seeing mixes the stars of different places into one spectrum, which looks like two components.
    So if a cube states none, the evidence is averaged over several widths.
    """
    misfits, grid = [single.misfit()], galaxy.sampling.footprint
    if galaxy.scene.wider is None and grid is not None and is_gridded(grid):
        side = grid.pixel_size * min(grid.index.shape)
        for fwhm in side * np.array(_TRIAL_SEEING):
            if fwhm > grid.pixel_size:
                misfits.append(_one_component(galaxy.in_seeing(PSF((fwhm,))), surface).misfit())
    return float(-2 * special.logsumexp(-np.array(misfits) / 2, b=1 / len(misfits)))


def _distinct(candidates: list[PooledFit], std: Floats) -> list[PooledFit]:
    """Drop each candidate whose velocities nearly match an earlier one's, in either order."""

    def distance(first: Floats, second: Floats) -> float:
        gaps = np.abs(at.by_component(first - second)[..., at.V]) / std[:, None]
        return float(
            np.mean(np.sum(gaps * np.minimum(at.shares(first), at.shares(second)), axis=1))
        )

    kept: dict[PooledFit, Floats] = {}
    for candidate in candidates:
        in_bins = candidate.likelihood.mixing @ candidate.parameters
        orders = in_bins, at.swapped(in_bins)
        if all(distance(own, other) > _SAME_SOLUTION for own in orders for other in kept.values()):
            kept[candidate] = in_bins
    return list(kept)


def _starts(typical: Floats, seen: Moments) -> Iterator[Floats]:
    """Yield (B, D) parameters that keep each bin's mean velocity and, roughly, its width."""
    position, mean, std = seen
    rotation = mean - typical[at.V]

    def split(gap: Floats, widths: tuple[float, float], share: float | Floats = 0.5) -> Floats:
        start = np.tile(typical, (len(mean), 1))
        own, left = at.by_component(start), np.sqrt(std**2 - share * (1 - share) * gap**2)
        own[:, 0, at.V], own[:, 1, at.V] = mean - share * gap, mean + (1 - share) * gap
        own[..., at.LOG_SIGMA] = np.log(np.outer(left, widths))
        start[:, at.SHARE] = np.log(share / (1 - share))
        return start

    # A cold disk in a hot bulge, and two streams that lie one behind the other.
    yield split(np.clip(rotation, -std, std), (1.25, 0.65))
    yield split(1.4 * std, (1, 1))
    radius = np.hypot(*position.T)
    if not radius.any():
        for side in (-1, 1):
            yield split(side * std, (1.2, 0.7))
            yield split(side * 2.2 * std, (1, 1), 0.15)
        return
    # Opposed rotation about each of several axes.
    core = 0.3 * np.median(radius[radius > 0])
    for angle in np.pi * np.arange(_AXES) / _AXES:
        side = position @ [np.cos(angle), np.sin(angle)] / np.hypot(radius, core)
        yield split(1.6 * std * side, (1, 1))
    # A faint counter-rotating disk, and a decoupled core that follows the central rotation.
    yield split(np.clip(-2.2 * rotation, -2.2 * std, 2.2 * std), (1, 1), 0.15)
    nearness = np.exp(-0.5 * (radius / core) ** 2)
    spin = np.linalg.lstsq(position * nearness[:, None], rotation * nearness)[0]
    side = position @ spin / (np.hypot(*spin) * np.hypot(radius, core / 2) + 1e-30)
    yield split(1.5 * std * side, (1, 0.8), 0.05 + 0.55 * nearness)
