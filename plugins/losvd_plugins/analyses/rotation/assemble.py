"""Gathers posterior draws into a `RotationCurve`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from losvd import Column, Floats, Schema
from losvd.results import software_versions
from losvd.stats import median_and_error

from . import rings
from .beam import Beam
from .candidate import Candidate
from .checks import held_out_density, residual_correlation
from .components import DiskModel
from .curve import CURVE_SCHEMA, DRIFT_COLUMN, KPC_COLUMN, RotationCurve, with_intervals
from .disk import Geometry
from .drift import Rotation, circular_speed
from .predictive import Prediction, mean_fields, predict
from .prepare import Prepared
from .sampling import Chains
from .velocity_field import VelocityField

_FEWEST_DRAWS = 30
"""A candidate with fewer draws than this has its own parameters left unreported."""


@dataclass(frozen=True)
class Request:
    """The inputs of a rotation curve, other than the posterior draws.

    Attributes:
        radius: (R,) arcsec, or None for rings out to the edge of the data.
    """

    field: VelocityField
    prepared: Prepared
    model: DiskModel
    candidates: Sequence[Candidate]
    radius: Floats | None
    near_side: float | None
    distance: float | None


def assemble(request: Request, chains: Chains, rng: np.random.Generator) -> RotationCurve:
    """Draw the curves and the maps, and run the checks."""
    field, prepared, sample = request.field, request.prepared, chains.parameters()
    typical = Geometry(*np.median([list(vars(g).values()) for _, (g, _) in sample], axis=0))
    inner, outer = rings.covered_radii(prepared.pixels, typical.lit())
    radius = request.radius
    if radius is None:
        radius = np.linspace(0, outer, rings.DEFAULT_RINGS + 1)[1:]
    prediction = predict(sample, radius, rng)
    model, circular, blur = mean_fields(sample, prepared.pixels, typical.pa, rng)
    stretch = field.stretch(prepared.zero_point + float(np.median(prediction.numbers["v_sys"])))

    own_columns = list(dict.fromkeys(c for one in request.candidates for c in one.model.columns))
    draws, conditional = _numbers(request, prediction)
    gain = (
        np.ones(len(sample)) if prepared.gains is None else rng.choice(prepared.gains, len(sample))
    )
    draws |= _curves(request, prediction, own_columns, stretch / gain[:, None])
    # All draws are wrapped by the same multiple of 360, so that the posterior is not split at 0.
    for name in ("pa", "pa_ring"):
        draws[name] = draws[name] - 360 * (typical.pa // 360)
    rotation = Rotation(radius, draws["v_rot_smooth"], prediction.slope, draws["inclination_ring"])
    speed = circular_speed(rotation, prepared, typical.lit(), blur, field.tracer, rng)
    if speed is not None:
        draws[DRIFT_COLUMN.name] = speed
        own_columns.insert(0, DRIFT_COLUMN)
    first, *others = CURVE_SCHEMA.columns
    correlation, chance = residual_correlation(sample, rng)

    return RotationCurve(
        radius,
        (radius < inner) | (radius > outer),
        {name: v.reshape(*chains.choice.shape, *v.shape[1:]) for name, v in draws.items()},
        _maps(field, prepared, model, circular),
        {
            "azimuth": rings.AZIMUTH,
            "mean": prediction.rings.mean(axis=0) / stretch,
            "std": prediction.rings.std(axis=0) / stretch,
        },
        held_out_density(sample, rng),
        {
            **_settings(request),
            **_probabilities(request, chains),
            **conditional,
            "highlights": prediction.described,
            "stretch": float(stretch),
            "covered_radii": [max(inner, 0.0), outer],
            "residual_correlation": correlation,
            "residual_correlation_chance": chance,
            "sampler": chains.sampler,
            "divergences": chains.divergences,
        },
        schema=with_intervals(
            Schema.of(first, *[KPC_COLUMN] * bool(request.distance), *others, *own_columns)
        ),
    )


def _numbers(
    request: Request, prediction: Prediction
) -> tuple[dict[str, Floats], dict[str, float]]:
    """Return the (S,) draws that all candidates have, and estimates of those that only some do."""
    each = [set(candidate.space.names) for candidate in request.candidates]
    common = set.intersection(*each) | {"v_sys"}
    draws, conditional = {}, {}
    for name, values in prediction.numbers.items():
        if name in common or len(each) == 1:
            draws[name] = values
        elif len(known := values[np.isfinite(values)]) >= _FEWEST_DRAWS:
            conditional[name], conditional[f"{name}_err"] = map(float, median_and_error(known))
    return draws | {"v_sys": draws["v_sys"] + request.prepared.zero_point}, conditional


def _curves(
    request: Request, prediction: Prediction, own_columns: Sequence[Column], stretch: Floats
) -> dict[str, Floats]:
    """Return the (S, R) curves, deprojected and in the galaxy's frame, given (S, 1) divisors."""
    field, smooth = prediction.rings / stretch[..., None], prediction.smooth / stretch
    terms, (receding, approaching) = rings.harmonics(field), rings.sides(field)
    angles = {name: prediction.profiles[name] for name in ("pa_ring", "inclination_ring")}
    sin_i = np.sin(np.radians(angles["inclination_ring"]))
    outflow = rings.outflow_sign(request.prepared.start.pa, request.near_side)
    own = {
        column.name: prediction.profiles.get(column.name, np.zeros_like(smooth))
        / (stretch if column.unit == "km/s" else 1)
        for column in own_columns
    }
    return {
        "v_rot": terms["c1"] / sin_i,
        "v_exp": outflow * terms["s1"] / sin_i,
        "v_sini": terms["c1"],
        "v_rot_smooth": smooth / sin_i,
        "v_sini_smooth": smooth,
        "v_rot_receding": receding / sin_i,
        "v_rot_approaching": approaching / sin_i,
        **angles,
        **terms,
        **own,
    }


def _probabilities(request: Request, chains: Chains) -> dict[str, Any]:
    names = [candidate.model.name for candidate in request.candidates]
    sampled = zip(chains.candidates, chains.shares, strict=True)
    shares = dict.fromkeys(names, 0.0) | {one.model.name: float(p) for one, p in sampled}
    if len(names) == 1:
        return {}
    return {"candidates": names} | {f"p_{name}": share for name, share in shares.items()}


def _settings(request: Request) -> dict[str, Any]:
    field, prepared, model = request.field, request.prepared, request.model
    photometry = request.candidates[0].space.photometry
    return {
        "name": field.name,
        "model": model.name,
        "options": asdict(model),
        "priors": {
            name: np.array(prior).tolist() for name, prior in asdict(photometry).items() if prior
        },
        "most_inclination": max(float(one.space.inclinations[1]) for one in request.candidates),
        "near_side": None if request.near_side is None else float(request.near_side),
        "distance": None if request.distance is None else float(request.distance),
        "psf_fwhm": float(Beam.of(field).fwhm or 0),
        "psf_stated": Beam.of(field).fwhm is not None,
        "psf": str(field.psf or ""),
        "psf_elongation": None
        if field.psf_elongation is None
        else list(map(float, field.psf_elongation)),
        "posterior_input": field.draws is not None,
        "flux_weighted": prepared.flux is not None,
        "tracer": field.tracer,
        "convention": field.convention,
        "redshift": None if field.redshift is None else float(field.redshift),
        "speed": float(prepared.data.speed),
        "points": len(prepared.pixels.v),
        "cells": len(prepared.data.v),
        "noise_fwhm": prepared.noise_fwhm,
        "outliers": prepared.outliers,
        "versions": software_versions(model.dependencies),
    }


def _maps(
    field: VelocityField, prepared: Prepared, model: Floats, circular: Floats
) -> dict[str, Any]:
    used = prepared.index >= 0
    v = np.where(used | prepared.outlier, field.v, np.nan)
    model, circular = (
        np.where(used, values[prepared.index] + prepared.zero_point, np.nan)
        for values in (model, circular)
    )
    return {
        "x": field.x,
        "y": field.y,
        "v": v,
        "model": model,
        "residual": v - model,
        "noncircular": v - circular,
        "outlier": prepared.outlier,
    }
