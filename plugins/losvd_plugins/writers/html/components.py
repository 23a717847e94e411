"""What the report of a decomposition adds to that of a fit."""

from typing import Any

import numpy as np

from losvd import Decomposition, Floats

from .packing import levels

_FIRST_MAPS = (
    "v1", "sigma1", "age1", "v2", "sigma2", "age2", "light1", "light2", "share2",
    "metallicity1", "metallicity2", "p_two",
)  # fmt: skip
_MOST_VALUES = 2_000_000  # of the spectra; with more, neighbouring pixels are averaged


def with_components(parts: Decomposition, context: dict[str, Any]) -> dict[str, Any]:
    """Return the context of the page of `parts.bins`, with each component's LOSVD and spectrum."""
    fit, payload = parts.bins, context["payload"]
    fitted = np.flatnonzero(fit.fitted)
    to_density = 100 / fit.velocity_step
    mean, error = parts.losvd[fitted], fit.array("component_losvd_err")[fitted]
    losvd = np.concatenate([mean, (mean - error).clip(0), mean + error], axis=1) * to_density

    spectra = parts.spectra[fitted]
    first, last = np.flatnonzero(np.isfinite(spectra).any(axis=(0, 1)))[[0, -1]]
    starts = np.arange(first, last + 1, 1 + 2 * len(fitted) * (last - first) // _MOST_VALUES)
    counts = np.diff(starts, append=last + 1)

    def averaged(values: Floats) -> Floats:
        return np.add.reduceat(values[..., : last + 1], starts, axis=-1) / counts

    spectra = averaged(spectra)
    spectra /= np.fmax.reduce(spectra.sum(axis=1), axis=-1)[:, None, None]
    components = {
        "losvd": _from_zero(losvd),
        "spectra": _from_zero(spectra),
        "wavelength": averaged(fit.data.wavelengths.to("air")).round(3).tolist(),
    }
    first_maps = [name for name in _FIRST_MAPS if name in payload["maps"]]
    return context | {
        "summary": parts.summary().splitlines(),
        "payload": payload | {"components": components, "firstMaps": first_maps},
    }


def _from_zero(curves: Floats) -> dict[str, Any]:
    highest = np.nan_to_num(np.fmax.reduce(curves, axis=(1, 2)), nan=1)
    return levels(curves, np.zeros(len(curves)), 1.05 * highest)
