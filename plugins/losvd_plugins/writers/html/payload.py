"""Everything that the report's script shows of a fit, as compact JSON values.

Arrays with a row for each bin are packed whole, since a loop over 10,000 bins would be slow.
"""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, to_hex
from matplotlib.image import imsave

from losvd import Fit, Floats, LosvdError
from losvd.plotting import (
    NO_RESULT,
    Quantity,
    chosen_panels,
    colour_scale,
    flag_colours,
    isophotes,
    marked_bins,
)
from losvd.results import (
    PERCENTILES,
    bin_outlines,
    grid_axes,
    has_positions,
    slit_offsets,
    systemic_velocity,
)

from .packing import levels, packed
from .spectra import spectral_charts

MAX_BINS = 10_000
# A value takes under 3 bytes of the page. With more values, neighbouring pixels are averaged.
_MOST_VALUES = 6_000_000
_VALUES_PER_PIXEL = 4.5
_SHADES = 255  # and one more for no value
_FIRST_MAPS = ["v", "sigma", "p_multi", "h3", "h4", "flags"]
_BANDS = [PERCENTILES.index(end) for end in (15.9, 84.1, 1, 99)]


def fit_payload(fit: Fit) -> dict[str, Any]:
    """Return the bins' outlines, the maps' colours, and each bin's numbers and curves."""
    if len(fit) > MAX_BINS:
        raise LosvdError(
            f"{len(fit)} bins exceed the report's limit of {MAX_BINS:,}; use `losvd plot`, or fit "
            "with a higher --snr"
        )
    fitted = np.flatnonzero(fit.fitted)
    # Each bin has five curves over velocity, and its numbers.
    room = (_MOST_VALUES // len(fitted) - 5 * len(fit.velocity) - 400) / _VALUES_PER_PIXEL
    marked, shared = marked_bins(fit)
    v_sys = systemic_velocity(fit)
    quantities = {
        column.name: Quantity.mapped(fit, column.name, v_sys)
        for column in fit.schema.mapped_columns
    }
    maps = {
        name: _map(fit, quantity)
        for name, quantity in quantities.items()
        if name in _FIRST_MAPS or np.isfinite(quantity.values).any()
    }
    gas = [name for name in chosen_panels(fit) if name.startswith(("gas_", "flux_"))]
    curves = np.concatenate(
        [fit.losvd_mean[fitted][:, None], fit.losvd_quantiles[fitted][:, _BANDS]], axis=1
    ) * (100 / fit.velocity_step)
    return {
        "velocity": fit.velocity.tolist(),
        "wavelength": fit.data.wavelengths.to("air").round(3).tolist(),
        "onSky": has_positions(fit),
        "vSys": v_sys,
        **_shapes(fit),
        "slit": _profiles(fit, list(maps)),
        "marked": np.flatnonzero(marked).tolist(),
        "sharedFlags": shared,
        "meanings": {flag.name: flag.message for flag in fit.schema.flags},
        "maps": maps | {"flags": _flag_map(fit)},
        "firstMaps": [
            n
            for n in (*_FIRST_MAPS, *gas[:3], "vrms", "age", "metallicity")
            if n in maps or n == "flags"
        ],
        "first": int(np.nanargmax(fit.table["snr"].value)),
        "flags": fit.table["flags"].tolist(),
        "notes": fit.table["note"].tolist(),
        # The arrays from here on hold only the fitted bins, at these places.
        "place": np.where(fit.fitted, fit.fitted.cumsum() - 1, -1).tolist(),
        "numbers": _numbers(fit),
        "losvd": levels(curves, np.zeros(len(curves)), curves.max(axis=(1, 2))),
        "charts": spectral_charts(fit, int(room)),
    }


def _shapes(fit: Fit) -> dict[str, Any]:
    """Return SVG paths of the bins and isophotes, with y pointing down, and the box around all."""
    if has_positions(fit):
        outlines = bin_outlines(fit)
    else:
        columns = int(np.ceil(np.sqrt(len(fit))))
        tile = 0.94 * np.array([[0, 0], [1, 0], [1, -1], [0, -1], [0, 0]])
        corners = np.column_stack(np.divmod(np.arange(len(fit)), columns)[::-1]) * [1, -1]
        outlines = [[tile + corner] for corner in corners]
    points = np.concatenate([loop for loops in outlines for loop in loops])
    shapes: dict[str, Any] = {
        "paths": ["".join(_path(loop[:-1]) + "Z" for loop in loops) for loops in outlines],
        "isophotes": "".join(map(_path, isophotes(fit))),
    }
    if fit.gas_bins and fit.footprint:
        origin, steps = grid_axes(fit.footprint)
        # From an image's columns and rows to the page.
        matrix = np.vstack([steps[::-1], origin - steps.sum(axis=0) / 2]) * [1, -1]
        shapes["grid"] = {"matrix": matrix.ravel().tolist(), "shape": fit.footprint.x.shape}
        with_gas = np.dstack([fit.footprint.x, fit.footprint.y])[fit.gas_bins.bin_map >= 0]
        points = np.concatenate([points, with_gas])
    return shapes | {"low": points.min(0).tolist(), "high": points.max(0).tolist()}


def _profiles(fit: Fit, names: list[str]) -> dict[str, Any] | None:
    """Return a long slit's offsets, and these columns with their errors; None for other bins."""
    if (offsets := slit_offsets(fit)) is None:
        return None
    columns = {}
    for name in names:
        shown = Quantity.of(fit, name)
        errors = np.zeros(len(fit)) if shown.errors is None else np.nan_to_num(shown.errors)
        columns[name] = {"values": packed(shown.values), "errors": packed(errors)}
    return {"offsets": offsets.tolist(), "columns": columns}


def _path(points: Floats) -> str:
    return "M" + " ".join(f"{x:.5g} {-y:.5g}" for x, y in points.tolist())


def _map(fit: Fit, quantity: Quantity) -> dict[str, Any]:
    """Return each bin's shade of a palette or, for the gas on its own bins, a picture."""
    scale = colour_scale(fit, quantity)
    palette = np.vstack([scale.cmap(np.linspace(0, 1, _SHADES), bytes=True), np.zeros(4, np.uint8)])
    position = np.ma.filled(scale.norm(np.ma.masked_invalid(quantity.values)), np.nan)
    shades = np.nan_to_num(np.rint(position.clip(0, 1) * (_SHADES - 1)), nan=_SHADES).astype(int)
    shown = {
        "unit": quantity.column.unit,
        "limits": scale.get_clim(),
        "logarithmic": isinstance(scale.norm, LogNorm),
        "palette": [f"#{bytes(colour[:3]).hex()}" for colour in palette[:-1]] + [NO_RESULT],
    }
    if quantity.bin_map is None:
        return shown | {"shades": packed(shades, "u1")}
    picture = io.BytesIO()
    imsave(
        picture, palette[np.append(shades, _SHADES)[quantity.bin_map]], origin="upper", format="png"
    )
    return shown | {
        "shades": packed(np.full(len(fit), _SHADES), "u1"),
        "picture": base64.b64encode(picture.getvalue()).decode(),
    }


def _flag_map(fit: Fit) -> dict[str, Any]:
    worst, colours = flag_colours(fit)
    order = {flag: place for place, flag in enumerate(colours)}
    return {
        "unit": "",
        "palette": [to_hex(colour) for colour in colours.values()],
        "shades": packed([order[flag] for flag in worst], "u1"),
        "key": list(colours),
    }


def _numbers(fit: Fit) -> list[dict[str, Any]]:
    """Return the fitted bins' columns: measured values first, then what describes the fit."""
    numbers = []
    for column in sorted(fit.schema.columns, key=lambda c: (not c.has_error, not c.mapped)):
        if column.dtype == "str" or column.name == "bin":
            continue
        names = [column.name, column.error.name] if column.has_error else [column.name]
        values = np.array([fit.table[name].value[fit.fitted] for name in names], float)
        if not np.isnan(values[0]).all():
            decimals = column.decimals if column.dtype == "float" else 0
            described = {"name": column.name, "unit": column.unit, "decimals": decimals}
            numbers.append(described | {"values": [packed(row) for row in values]})
    return numbers
