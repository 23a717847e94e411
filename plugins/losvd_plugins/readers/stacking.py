"""Combines spectra that are on different wavelength grids."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from losvd import Floats, LosvdError, Spectra, Wavelengths, join_arms, unknown_name

log = logging.getLogger(__name__)

_SAME_PIXEL = 0.01


def one_of(names: Sequence[str], chosen: str | int | None, option: str) -> int:
    """Return the place of the spectrum that the user has chosen by name, among unrelated ones."""
    if chosen is None and len(names) > 1:
        listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
        raise LosvdError(
            f"the file holds {len(names)} spectra ({listed}); choose one, as with "
            f"-O {option}={names[0]}"
        )
    if chosen is not None and str(chosen) not in names:
        raise unknown_name("spectrum", str(chosen), names)
    return 0 if chosen is None else names.index(str(chosen))


def together(parts: Sequence[Spectra]) -> Spectra:
    """Stack spectra as rows on one grid or, if they hardly overlap, join them as orders."""
    ends = sorted(tuple(part.wavelengths.values[[0, -1]]) for part in parts)
    shared = [(blue[1] - red[0]) / (blue[1] - blue[0]) for blue, red in pairwise(ends)]
    # High orders overlap widely, but apertures always share some wavelengths.
    if len(parts) == 1 or max(shared) < 0.6 or ends[0][1] < ends[-1][0]:
        return join_arms(parts, [f"order {number}" for number in range(1, len(parts) + 1)])

    at = _covering(parts[0].wavelengths.values, ends[0][0], max(end for _, end in ends))
    places = [np.interp(at, *_numbered(part), np.nan, np.nan) for part in parts]
    if any(np.nanmax(np.abs(place - place.round())) > _SAME_PIXEL for place in places):
        log.info("The spectra are resampled to the first one's wavelengths, by cubic splines.")
    flux, error = np.full((2, len(parts), at.size), np.nan)
    for row, (part, place) in enumerate(zip(parts, places, strict=True)):
        inside = np.isfinite(place)
        place = np.where(np.abs(place - place.round()) < _SAME_PIXEL, place.round(), place)[inside]
        flux[row, inside] = _spline(np.asarray(part.flux[0, :], dtype=float), place)
        if part.error is not None:
            error[row, inside] = np.interp(
                place, np.arange(len(part.wavelengths)), part.error[0, :]
            )
    return replace(
        parts[0],
        wavelengths=replace(parts[0].wavelengths, values=at),
        flux=flux,
        error=None if parts[0].error is None else error,
        sky=None,
    )


def row_of(spectra: Spectra, row: int, values: Floats) -> Spectra:
    """Return one row at its own (P,) wavelengths, without the pixels that have none."""
    kept = np.flatnonzero(values > 0)
    kept = kept[np.argsort(values[kept])]
    at: Wavelengths = replace(spectra.wavelengths, values=values[kept])
    flux, error = (
        None if array is None else np.asarray(array[row : row + 1, :])[:, kept]
        for array in (spectra.flux, spectra.error)
    )
    assert flux is not None
    sky = None if spectra.sky is None or row else spectra.sky[kept]
    return replace(spectra, wavelengths=at, flux=flux, error=error, sky=sky)


def _numbered(part: Spectra) -> tuple[Floats, Floats]:
    """Return wavelengths and their pixel numbers, with the ends padded against rounding error."""
    values = part.wavelengths.values.copy()
    values[[0, -1]] += np.array([-1, 1]) * 1e-9 * values[0]
    return values, np.arange(values.size, dtype=float)


def _covering(values: Floats, low: float, high: float) -> Floats:
    """Return a grid continued at the steps of its ends."""
    blue, red = values[1] - values[0], values[-1] - values[-2]
    before = values[0] - blue * np.arange(int((values[0] - low) / blue + _SAME_PIXEL), 0, -1)
    after = values[-1] + red * np.arange(1, int((high - values[-1]) / red + _SAME_PIXEL) + 1)
    return np.concatenate([before, values, after])


def _spline(flux: Floats, place: Floats) -> Floats:
    """Return the flux at fractional pixels; NaN beside a bad one."""
    from scipy.interpolate import CubicSpline

    pixels, good = np.arange(flux.size), np.isfinite(flux)
    if good.sum() < 2:
        return np.full(place.size, np.nan)
    values = CubicSpline(pixels[good], flux[good])(place)
    return np.where(np.interp(place, pixels, ~good) > 0, np.nan, values)
