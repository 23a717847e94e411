"""The report's charts of the spectra: one for each of the stars' windows and of the best lines."""

from typing import Any, NamedTuple

import numpy as np

from losvd import Fit, Floats, Ints, PixelStatus
from losvd.plotting import line_groups

from .packing import levels, packed

_FEWEST_PIXELS = 200
_SHARE_FOR_GAS = 0.4
_BLOCK = 500  # bins


class _Range(NamedTuple):
    low: float
    high: float
    title: str  # "" for a window of the stars


class _Cut(NamedTuple):
    """A chart: its (n, 2) span of pixels in each fitted bin, averaged `joined` at a time."""

    title: str
    spans: Ints
    joined: int


class _Spectra(NamedTuple):
    """The (n, P) spectra of some bins, and the (n, 1) median of their fitted flux."""

    flux: Floats
    error: Floats
    model: Floats
    gas: Floats
    status: Ints
    median: Floats

    @classmethod
    def of(cls, fit: Fit, numbers: Ints) -> "_Spectra":
        flux, status = fit.data.flux[numbers], fit.pixel_status[numbers]
        gas = np.zeros_like(flux)
        if "gas_model" in fit.other_arrays:
            detected = np.isfinite(fit.table["gas_v"].value[numbers, None])
            gas = np.nan_to_num(fit.array("gas_model")[numbers]) * detected
        used = status == PixelStatus.FITTED
        ordered = np.sort(np.where(used, flux, np.inf), axis=1)
        median = np.take_along_axis(ordered, used.sum(axis=1, keepdims=True) // 2, axis=1)
        return cls(flux, fit.data.error[numbers], fit.model[numbers], gas, status, median)


# The flux, model, gas and residual of averaged pixels, and the worst status among them.
_Averages = tuple[Any, ...]


def spectral_charts(fit: Fit, room: int) -> list[dict[str, Any]]:
    """Return the charts of the fitted bins, in about `room` pixels for each bin."""
    windows = [_Range(low, high, "") for low, high in fit.settings.windows]
    lines = [_Range(group.low, group.high, ", ".join(group.names)) for group in line_groups(fit)]
    fitted, room = np.flatnonzero(fit.fitted), max(room, _FEWEST_PIXELS)
    redshifts, which = np.unique(fit.data.redshift[fitted], return_inverse=True)
    ends = np.array([[one.low, one.high] for one in (*windows, *lines)])
    pixels, to_rest = np.empty((len(redshifts), *ends.shape), int), np.empty(len(redshifts))
    for place, redshift in enumerate(redshifts):
        rest = fit.data.wavelengths.at_rest(redshift)
        pixels[place] = np.searchsorted(rest, ends + np.array([-1e-7, 1e-7]))
        to_rest[place] = np.mean(rest / fit.data.wavelengths.to("air"))
    lengths = np.ptp(pixels, axis=2).max(axis=0)
    for_gas = min(lengths[len(windows) :].sum(), int(_SHARE_FOR_GAS * room))
    joined = {
        False: int(np.ceil(lengths[: len(windows)].sum() / (room - for_gas))),
        True: int(np.ceil(lengths[len(windows) :].sum() / max(for_gas, 1))),
    }
    cuts = [
        _Cut(one.title, pixels[which, place], joined[bool(one.title)])
        for place, one in enumerate((*windows, *lines))
        if lengths[place] > 1
    ]
    averages: list[list[_Averages]] = [[] for _ in cuts]
    for start in range(0, len(fitted), _BLOCK):
        block = slice(start, start + _BLOCK)
        spectra = _Spectra.of(fit, fitted[block])
        for cut, parts in zip(cuts, averages, strict=True):
            parts.append(_averaged(spectra, cut, block))
    return [
        _chart(cut, parts) | {"toRest": packed(to_rest[which], "<f8")}
        for cut, parts in zip(cuts, averages, strict=True)
    ]


def _averaged(spectra: _Spectra, cut: _Cut, block: slice) -> _Averages:
    """Return a chart's pixels in a `block` of the fitted bins, whose `spectra` are given."""
    spans, joined = cut.spans[block], cut.joined
    length = -(-np.ptp(cut.spans, axis=1).max() // joined) * joined
    wanted = spans[:, :1] + np.arange(length)
    pixels = wanted.clip(max=spectra.flux.shape[1] - 1)
    flux, error, model, gas, status = (np.take_along_axis(one, pixels, 1) for one in spectra[:-1])
    status = np.where(wanted < spans[:, 1:], status, PixelStatus.OUTSIDE).astype(np.uint8)
    flux, model = (np.where(status != PixelStatus.OUTSIDE, one, np.nan) for one in (flux, model))
    grouped = len(spans), -1, joined
    curves = [one.reshape(grouped).mean(axis=2) / spectra.median for one in (flux, model, gas)]
    residual = ((flux - model) / error).reshape(grouped).mean(axis=2) * np.sqrt(joined)
    return *curves, residual, status.reshape(grouped).max(axis=2)


def _chart(cut: _Cut, parts: list[_Averages]) -> dict[str, Any]:
    flux, model, gas, residual, status = (np.concatenate(part) for part in zip(*parts, strict=True))
    used = status == PixelStatus.FITTED
    # If no average is free of masked pixels, the model alone sets the scale.
    stars = np.where(used, flux, np.where(used.any(axis=1, keepdims=True), np.nan, model)) - gas
    low, high = np.fmin.reduce(stars, axis=1), np.fmax.reduce(stars + gas * bool(cut.title), axis=1)
    margin = 0.12 * (high - low)
    limit = 1.2 * np.where(used, np.abs(residual), 0).max(axis=1, initial=3)
    curves = [flux, model, *[model - gas] * bool(gas.any())]
    return {
        "title": cut.title,
        "first": packed(cut.spans[:, 0], "<i4"),
        "joined": cut.joined,
        "curves": levels(np.stack(curves, axis=1), low - margin, high + margin),
        "residual": levels(residual, -limit, limit),
        "status": packed(status, "u1"),
    }
