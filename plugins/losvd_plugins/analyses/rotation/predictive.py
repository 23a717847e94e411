"""Turns draws of a disk's parameters into curves, profiles and maps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from losvd import Floats

from .candidate import Candidate
from .disk import Angle, DiskData, DiskDraw, Geometry
from .priors import Parameters
from .rings import on_rings

Sample = Sequence[tuple[Candidate, Parameters]]
"""Posterior draws, each with the model that it belongs to."""
_CHUNK = 50
_MAP_DRAWS = 40
_DISK_STRIDE = 4  # The circular disk is smoother than the whole model, and needs fewer draws.
_WIDEST_TURN = 25.0  # degrees
_SLOPE_STEP = 1.2
"""The curve's logarithmic slope is taken between radii this factor inside and outside."""


@dataclass(frozen=True)
class Prediction:
    """The posterior-predictive field over S draws, on the velocity scale of the data.

    Attributes:
        numbers: (S,) parameters and derived numbers; NaN where a draw's model has no such one.
        profiles: (S, R) the rings' two angles, and the models' own profiles, which are zero
            where a draw's model has no such one.
        rings: (S, R, azimuth) the noise-free field about systemic.
        smooth, slope: (S, R) the circular part in projection, and its logarithmic slope.
        described: for each model, the names of the numbers that it singles out.
    """

    numbers: dict[str, Floats]
    profiles: dict[str, Floats]
    rings: Floats
    smooth: Floats
    slope: Floats
    described: dict[str, list[str]]


def predict(sample: Sample, radius: Floats, rng: np.random.Generator) -> Prediction:
    """Draw one noise-free field, conditioned on the data, for each set of parameters."""
    around = np.concatenate([radius, radius / _SLOPE_STEP, radius * _SLOPE_STEP])
    singled_out = {}

    def draw_chunk(task: tuple[int, np.random.Generator]) -> list[tuple[Any, Floats, Floats]]:
        drawn = []
        for candidate, (geometry, scales) in sample[task[0] : task[0] + _CHUNK]:
            draw = candidate.model.draw(candidate.data, geometry, scales, task[1])
            own = candidate.model.describe(draw, radius)
            singled_out[candidate.model.name] = list(own)
            described = {
                **vars(geometry),
                "v_sys": draw.v_sys,
                **scales,
                **{name: Angle(p, scales[name]) for name, p in candidate.space.periods.items()},
                "pa_ring": np.full(len(radius), geometry.pa),
                "inclination_ring": np.full(len(radius), geometry.inclination),
                **own,
            }
            drawn.append((described, on_rings(draw, radius), draw.smooth_curve(around)))
        return drawn

    firsts = range(0, len(sample), _CHUNK)
    tasks = zip(firsts, rng.spawn(len(firsts)), strict=True)
    chunks = sample[0][0].workers.map("Drawing curves", draw_chunk, tasks)
    described, rings, curves = zip(*(one for chunk in chunks for one in chunk), strict=True)
    smooth, inside, outside = np.split(np.array(curves), 3, axis=1)
    ratio = (np.abs(outside) + 1e-9) / (np.abs(inside) + 1e-9)
    slope = np.log(ratio) / np.log(_SLOPE_STEP**2)
    numbers, profiles = _gathered(described)
    names = {
        model: scalars
        for model, own in sorted(singled_out.items())
        if (scalars := [name for name in own if name in numbers])
    }
    return Prediction(numbers, profiles, np.array(rings), smooth, slope, names)


def _gathered(described: Sequence[dict[str, Any]]) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Return the numbers and the profiles of all draws, by name."""
    by_name: dict[str, dict[int, Any]] = defaultdict(dict)
    for place, one in enumerate(described):
        for name, value in one.items():
            by_name[name][place] = value
    numbers: dict[str, Floats] = {}
    profiles: dict[str, Floats] = {}
    for name, found in by_name.items():
        values = np.array(list(found.values()), float)
        if isinstance(next(iter(found.values())), Angle):
            values = _unwrapped(values[:, 1], values[0, 0])
        kind, absent = (numbers, np.nan) if values.ndim == 1 else (profiles, 0.0)
        kind[name] = np.full((len(described), *values.shape[1:]), absent)
        kind[name][list(found)] = values
    return numbers, profiles


def _unwrapped(angles: Floats, period: float) -> Floats:
    """Return the angles within half a period of their circular mean, which is in [0, period)."""
    mean = np.angle(np.exp(2j * np.pi * angles / period).sum()) / (2 * np.pi) % 1 * period
    return mean + (angles - mean + period / 2) % period - period / 2


def spread_over(sample: Sample, count: int = _MAP_DRAWS) -> Sample:
    """Return a few draws from all through the sample."""
    return sample[:: max(len(sample) // count, 1)]


def mean_fields(
    sample: Sample, pixels: DiskData, pa: float, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return (N,) the whole model, a flat disk with its circular part alone, and that disk's blur.

    The last is the variance of the disk's velocities within each measurement's beam. The disk's
    position angle is near `pa`, wherever it best matches the whole model.
    """
    few = spread_over(sample)
    first = few[0][0]

    def one(task: tuple[tuple[Candidate, Parameters], Any]) -> tuple[DiskDraw, Floats]:
        (candidate, parameters), own = task
        draw = candidate.model.draw(candidate.data, *parameters, own)
        return draw, draw.observed(pixels)

    drawn = first.workers.map("Drawing maps", one, zip(few, rng.spawn(len(few)), strict=True))
    model = np.mean([observed for _, observed in drawn], axis=0)
    # A draw's curve suits only its own inclination, seeing and thickness, so each keeps those.
    disks = [(draw, *parameters) for (draw, _), (_, parameters) in zip(drawn, few, strict=True)]
    disks = disks[::_DISK_STRIDE]

    def circular_disk(pa: float, data: DiskData) -> Floats:
        each = [
            _circular_field(draw, replace(geometry, pa=pa), data.beam(scales))
            for draw, geometry, scales in disks
        ]
        return np.mean(each, axis=0)

    # Without photometry, radial flow is degenerate with the PA, whose error would hide a bar.
    if first.space.photometry.pa is None:
        whole = np.mean([draw.observed(first.data) for draw, _, _ in disks], axis=0)
        pa = minimize_scalar(
            lambda trial: np.abs(whole - circular_disk(trial, first.data)[0]).sum(),
            bounds=(pa - _WIDEST_TURN, pa + _WIDEST_TURN),
            options={"xatol": 0.05},
        ).x
    circular, blur = circular_disk(pa, pixels)
    return model, circular, blur


def _circular_field(
    draw: DiskDraw, geometry: Geometry, beam: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Return the (N,) mean and variance of a draw's circular rotation over (K, N) beams."""
    sight_lines = getattr(draw, "sight_lines", lambda major, minor: (major, minor, 1.0))
    major, minor, weight = sight_lines(*geometry.deproject(*beam))
    radius = np.sqrt(major**2 + minor**2) + 1e-12
    grid = radius.max() * np.linspace(1e-3, 1, 200) ** 2
    velocity = np.interp(radius, grid, draw.smooth_curve(grid)) * major / radius
    mean = np.mean(weight * velocity, axis=0)
    return draw.v_sys + mean, np.mean(weight * (velocity - mean) ** 2, axis=0)
