"""Turns a pooled fit into a `JointFit`."""

from typing import Any

import numpy as np

from losvd import NO_FLAGS, BinnedSpectra, Fit, Floats, Ints
from losvd.results import declared_table

from ..pooled.bin_by_bin import BinFits, bin_by_bin
from ..pooled.galaxy import Galaxy
from ..pooled.partition import partition
from ..pooled.scene import Sampling, Scene, membership, shares_of
from ..pooled.solver import PooledFit
from . import shapes
from .result import JointFit
from .schema import BIN_SCHEMA, POOR_CHI2, POOR_RESIDUAL, TWO_PEAKS
from .summaries import Draws

_DRAWS, _LOSVD_DRAWS = 400, 128
_MOST_VELOCITIES = 81
MOST_ROWS = 10_000


def assemble(
    galaxy: Galaxy,
    fit: PooledFit,
    settled: bool,
    data: BinnedSpectra,
    sampling: Sampling,
    mask: list[Any],
    provenance: dict[str, Any],
) -> JointFit:
    """Draw from the posterior, and describe it at the nodes and in the bins."""
    settings, scene = galaxy.model.settings, galaxy.scene
    weights, seeing = galaxy.draws(fit, _DRAWS, settings.seed)
    parameters = fit.likelihood.field.evaluate(weights)
    velocity = _velocities(fit.parameters, galaxy.mixing)
    sharp = Draws(
        parameters[..., shapes.MEAN],
        np.exp(parameters[..., shapes.LOG_STD]),
        np.array([shapes.losvds(one, velocity) for one in parameters[:_LOSVD_DRAWS]]),
    )
    lighting, wider = scene.lighting, scene.wider or scene.lighting
    seen = (
        sharp.mixed(lighting.at_nodes, wider.at_nodes - lighting.at_nodes, seeing)
        if scene.wider
        else sharp
    )
    in_bins = sharp.mixed(galaxy.mixing, galaxy.in_bins(wider.blurred) - galaxy.mixing, seeing)

    light, resolution = lighting.blurred.sum(axis=0), galaxy.model.resolution
    columns, seen_arrays = sharp.columns(velocity, light, resolution), seen.arrays()
    as_seen = seen.columns(velocity, light, resolution) if scene.wider else columns
    columns |= {
        _seen(name): values
        for name, values in as_seen.items()
        if not name.endswith(("syserr", "multi"))
    }
    nodes = sharp.arrays() | columns
    nodes["losvd_seen"] = seen_arrays["losvd_mean"]
    nodes["losvd_seen_err"] = np.sqrt(np.einsum("sii->si", seen_arrays["losvd_covariance"]))
    draws = {"mean": sharp.mean, "std": sharp.std, "mean_seen": seen.mean, "std_seen": seen.std}

    spread = np.sqrt(galaxy.mixing @ parameters.var(axis=0))
    compared = bin_by_bin(fit, galaxy.observations, galaxy.mixing, spread)
    members = membership(sampling.bins)
    values: dict[str, Any] = in_bins.columns(
        velocity, members @ lighting.blurred.sum(axis=1), resolution
    )
    values |= _residuals(
        compared, galaxy.mixing @ np.exp(2 * fit.parameters[:, shapes.LOG_STD]) / values["std"]
    )
    values |= {"bin": np.arange(len(data)), "x": data.x, "y": data.y, "redshift": data.redshift}
    values |= {"flux": members @ np.nan_to_num(sampling.signal), "spaxels": members.sum(axis=1)}
    values |= {"flags": _flags(values, settled), "note": [""] * len(data)}
    provenance = provenance | {
        "prior": "joint",
        "psf_fwhm": data.psf.fwhm if data.psf else None,
        "parameters": round(fit.freedom),
        "companions": [
            [round(float(one.x), 2), round(float(one.y), 2)] for one in scene.sources[1:]
        ],
        "gas_pixels": int(galaxy.observations.emitting.sum()),
    }
    binned = Fit.of(
        in_bins.arrays()
        | {
            "model": compared.model,
            "continuum": compared.continuum,
            "pixel_status": compared.status,
        },
        velocity=velocity,
        table=declared_table(BIN_SCHEMA, values),
        data=data,
        mask=mask,
        settings=settings,
        provenance=provenance,
        draws={},
        schema=BIN_SCHEMA,
    )
    stored = {f"nodes/{name}": values for name, values in nodes.items()}
    stored |= {f"draws/{name}": values.astype(np.float32) for name, values in draws.items()}
    return JointFit(binned, stored | {"draws/seeing": seeing} | _rows(scene, sampling))


def _seen(name: str) -> str:
    moment, mark, suffix = name.partition("_")
    return f"{moment}_seen{mark}{suffix}"


def _velocities(parameters: Floats, mixing: Floats) -> Floats:
    """Return a velocity grid that spans and resolves the LOSVDs of nearly all the light."""
    mean, std = parameters[:, shapes.MEAN], np.exp(parameters[:, shapes.LOG_STD])
    seen = {"weights": mixing.sum(axis=0), "method": "inverted_cdf"}
    low, high = (
        np.quantile(mean + side * 4.5 * std, 0.5 + side * 0.498, **seen) for side in (-1, 1)
    )
    step = max(np.quantile(std, 0.05, **seen) / 3, (high - low) / (_MOST_VELOCITIES - 1))
    return step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)


def _residuals(compared: BinFits, widening: Floats) -> dict[str, Floats]:
    """Return the bins' residuals, S/N and chi2; `widening` is the (B,) d(std) / d(log std)."""
    return {
        "mean_residual": compared.offset[:, shapes.MEAN],
        "mean_residual_err": compared.error[:, shapes.MEAN],
        "std_residual": compared.offset[:, shapes.LOG_STD] * widening,
        "std_residual_err": compared.error[:, shapes.LOG_STD] * widening,
        "snr": compared.snr,
        "chi2": compared.chi2,
    }


def _flags(values: dict[str, Any], settled: bool) -> list[str]:
    is_poor = values["chi2"] > POOR_CHI2 * np.median(values["chi2"])
    for name in ("mean_residual", "std_residual"):
        is_poor |= np.abs(values[name]) > POOR_RESIDUAL * values[f"{name}_err"]
    return [
        ",".join(["not_converged"] * (not settled) + ["poor_fit"] * poor + ["two_peaks"] * double)
        or NO_FLAGS
        for poor, double in zip(
            is_poor.tolist(), (values["p_multi"] > TWO_PEAKS).tolist(), strict=True
        )
    ]


def _rows(scene: Scene, sampling: Sampling) -> dict[str, Any]:
    """Return the arrays that interpolate the nodes' values to the table's rows."""
    labels = _row_labels(scene, sampling)
    members, lighting = membership(labels), scene.lighting
    weights = shares_of(members @ scene.sharp)
    position = shares_of(members) @ np.nan_to_num(sampling.position)
    nearest = members.indices[members.indptr[:-1]]
    return {
        "rows/of_spectrum": labels,
        "rows/bin": sampling.bins[nearest],
        "rows/position": position,
        "rows/light": members @ lighting.light,
        "rows/light_wider": members @ (scene.wider or lighting).light,
        "rows/light_seen": members @ lighting.blurred.sum(axis=1),
        "rows/nodes": weights.indices,
        "rows/weights": weights.data,
        "rows/starts": weights.indptr,
    }


def _row_labels(scene: Scene, sampling: Sampling) -> Ints:
    """Give each spaxel a row or, in a large cube, each cell; cells grow away from the centre."""
    used = np.flatnonzero(sampling.bins >= 0)
    labels = np.full(len(sampling.bins), -1)
    labels[used] = np.arange(len(used))
    if len(used) > MOST_ROWS:
        radius = np.abs(scene.sources[0].circularised(sampling.position[used])) + scene.resolution
        shares = (
            (scale / radius).clip(max=1) for scale in np.geomspace(1, 1e-4, 400) * radius.max()
        )
        share = next(one for one in shares if one.sum() < 0.95 * MOST_ROWS)
        labels[used] = partition(sampling.position[used], share)
    return labels
