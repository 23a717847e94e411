"""Decomposes the bins of one galaxy, and describes the components in each."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from losvd import Floats, Ints, SharedModel
from losvd.stats import median_and_error
from losvd.tasks import TaskResult

from ..pooled.bin_by_bin import bin_by_bin
from ..pooled.galaxy import Galaxy
from ..pooled.scene import membership, shares_of
from ..pooled.solver import PooledFit
from . import evidence
from . import parameters as at
from .components import Components
from .parameters import by_component, shares, swapped
from .populations import METALLICITY_FLOOR, Surface, surface_of, true_ages
from .schema import ESTABLISHED
from .search import best_split
from .tasks import Task

_DRAWS = 400
_CHUNK = 400  # bins at a time


class _Posterior(NamedTuple):
    """Two components at S nodes: their fit, (n, S, D) draws, and whether to swap their order."""

    galaxy: Galaxy
    fit: PooledFit
    draws: Floats
    is_swapped: bool


def decomposed(
    model: SharedModel, velocity: Floats, task: Task, advance: Callable[[], None] = lambda: None
) -> TaskResult:
    """Return a galaxy's evidence and flags as the row, and its bins' columns and arrays.

    The LOSVDs are given on the (V,) `velocity`. `advance` is called `search.STEPS` times.
    """
    galaxy, surface = Galaxy(model, *task.pooled()), surface_of(model)
    split = best_split(galaxy, surface, advance)
    draws = split.fit.likelihood.field.evaluate(galaxy.draws(split.fit, _DRAWS, 0)[0]).astype(
        np.float32
    )
    light = galaxy.scene.sharp.sum(axis=0)
    is_swapped = bool(light @ shares(split.fit.parameters) @ [1, -1] < 0)
    posterior = _Posterior(galaxy, split.fit, swapped(draws) if is_swapped else draws, is_swapped)

    # The evidence is computed in the pooled bins, whose limited number bounds the memory.
    pooled = _in_bins(posterior.draws, galaxy.in_bins(galaxy.scene.sharp))
    signs = evidence.signs_in_bins(pooled, galaxy.model.resolution)
    populations = evidence.populations_differ(pooled, signs.differ, surface)
    two = split.probability * evidence.in_galaxy(evidence.in_bins(signs, populations))
    verdict = {"p_two": two, "p_populations_differ": two * populations}
    if len(task.data) > 1:
        position = galaxy.position - galaxy.scene.sources[0][:2]
        verdict["p_counter_rotating"] = two * evidence.spins_opposed(pooled, position, signs.differ)

    chunks = np.array_split(np.arange(len(task.data)), 1 + len(task.data) // _CHUNK)
    parts = [_describe(posterior, task, rows, surface, velocity, populations) for rows in chunks]
    values = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    values["p_two"] *= split.probability
    # Without a second component, the split is arbitrary and the search's own flags mean nothing.
    flags = split.flags if two >= ESTABLISHED else ["one_component"]
    return TaskResult({"flags": ",".join(flags), "evidence": verdict}, values)


def _in_bins(draws: Floats, mixing: Floats) -> Floats:
    """Return (n, B, D) means of (n, S, D) draws, each component weighted by its own light."""
    share, mixing = shares(draws)[..., None].clip(1e-12), mixing.astype(np.float32)
    summed = mixing @ share[..., 0]
    weighted = (by_component(draws) * share).reshape(*draws.shape[:2], -1)
    own = (mixing @ weighted) / np.repeat(summed, weighted.shape[-1] // 2, axis=-1)
    return np.dstack([own, np.log(summed[..., 1] / summed[..., 0])])


def _describe(
    posterior: _Posterior,
    task: Task,
    rows: Ints,
    surface: Surface,
    velocity: Floats,
    populations: float,
) -> dict[str, Floats]:
    """Return the columns and arrays of some of a task's bins."""
    scene, members = posterior.galaxy.scene, membership(task.sampling.bins)[rows]
    draws = _in_bins(posterior.draws, shares_of(members @ scene.sharp).toarray())
    values = _columns(draws, surface, shares_of(members) @ scene.lighting.light)
    signs = evidence.signs_in_bins(draws, posterior.galaxy.model.resolution)
    mean, error = np.stack([_losvds(one, velocity) for one in draws.swapaxes(0, 1)], axis=1)
    values |= {"component_losvd": mean, "component_losvd_err": error}
    values["p_two"] = evidence.in_bins(signs, populations)
    mixing = shares_of(members @ scene.lighting.blurred).toarray()
    return values | _as_seen(posterior, task.data.flux[rows], task.data.error[rows], mixing)


def _as_seen(
    posterior: _Posterior, flux: Floats, error: Floats, mixing: Floats
) -> dict[str, Floats]:
    """Return the spectra of B bins with this (B, S) mixing, and their unsmoothed velocities."""
    galaxy, fit, draws, is_swapped = posterior
    likelihood, order = fit.likelihood, [1, 0] if is_swapped else [0, 1]
    assert isinstance(likelihood.stars, Components)
    bins = galaxy.observations.like(flux, error, likelihood.lines(fit.weights, mixing))
    seen = _in_bins(draws, mixing)
    spread = seen.std(axis=0)
    per_bin = bin_by_bin(fit, bins, mixing, np.abs(swapped(spread)) if is_swapped else spread)
    parts = likelihood.stars.parts(fit.parameters)[order]
    lines = mixing @ parts.reshape(*parts.shape[:2], -1) @ likelihood.spectra(fit.weights)
    spectra = bins.continuum * (lines + (mixing @ shares(fit.parameters)).T[order, :, None])
    values = {
        "component_spectra": bins.on_whole_axis(spectra.swapaxes(0, 1).astype(np.float32), np.nan),
        "model": per_bin.model,
        "pixel_status": per_bin.status,
        "chi2": per_bin.chi2,
    }
    middle = by_component(seen.mean(axis=0))[..., at.V]
    offset, alone = (by_component(one)[:, order, at.V] for one in (per_bin.offset, per_bin.error))
    for number in (1, 2):
        values[f"v{number}_alone"] = (middle + offset)[:, number - 1]
        values[f"v{number}_alone_err"] = alone[:, number - 1]
    return values


def _columns(draws: Floats, surface: Surface, light: Floats) -> dict[str, Floats]:
    """Return the columns of B bins with this (B,) light per spaxel, from (n, B, D) draws."""
    own, share = by_component(draws), shares(draws)
    labels = np.stack(
        [surface.light_weighted(one) for one in own[..., at.POPULATION].swapaxes(0, 1)], 1
    )
    quantities = {
        "v": own[..., at.V],
        "sigma": np.exp(own[..., at.LOG_SIGMA]),
        "h3_": own[..., at.H3],
        "h4_": own[..., at.H4],
        "metallicity": labels[..., 1],
        "light": light[:, None] * share,
        "share": share,
    }
    found = {name: np.array(median_and_error(series)) for name, series in quantities.items()}
    found["metallicity"][1] = np.hypot(found["metallicity"][1], METALLICITY_FLOOR)
    ages = [true_ages(series) for series in labels[..., 0].reshape(len(draws), -1).T]
    found["age"] = np.transpose(ages).reshape(2, -1, 2)
    values = {}
    for name, (middle, spread) in found.items():
        for number in (1, 2):
            values[f"{name}{number}"] = middle[:, number - 1]
            values[f"{name}{number}_err"] = spread[:, number - 1]
    return values


def _losvds(draws: Floats, velocity: Floats) -> Floats:
    """Return the (2, V) mean and the (2, V) standard deviation of the components' LOSVDs."""
    v, log_sigma, h3, h4 = np.moveaxis(by_component(draws)[..., at.SHAPE, None], -2, 0)
    w = np.clip((velocity - v) / np.exp(log_sigma), -8, 8)
    square = w * w
    series = (
        1 + h3 * w * (2 * square - 3) / 3**0.5 + h4 * ((4 * square - 12) * square + 3) / 24**0.5
    )
    losvd = np.exp(-square / 2) * series.clip(1e-9)
    losvd *= (shares(draws) / losvd.sum(axis=-1))[..., None]
    return np.array([losvd.mean(axis=0), losvd.std(axis=0)])
