"""Measures a cube's gas on bins of its own, which are finer than the stars' where it is bright.

Each bin's stellar model is subtracted from its spaxels. Spaxels with detected lines are fitted
singly; the others are summed in squares of 2, 4 and 8 spaxels until their lines are detected too.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from losvd import (
    SPEED_OF_LIGHT,
    Column,
    EmissionLine,
    Fit,
    Floats,
    GasBins,
    Ints,
    Pixels,
    PixelStatus,
    Schema,
    Spectra,
    read_block,
)
from losvd.results import declared_table
from losvd.tasks import Workers

from .gas import VELOCITY_COLUMNS, flux_column
from .gas_squares import SEARCHED, SIDES, SquareFitter, Strip

_MOST_LINES = 4
_LEAST_SHARE = 0.15  # of the best line's significance
_CONTINUUM = 900.0  # km/s beyond where a line can be
_BLENDED = 1000.0  # km/s
_SPAXELS_AT_ONCE = 20_000

_PLACE_COLUMNS = (
    Column("bin", "", "the gas bin's number", dtype="int", mapped=False),
    Column("x", "arcsec", "mean position, to the west", decimals=2, mapped=False),
    Column("y", "arcsec", "mean position, to the north", decimals=2, mapped=False),
    Column("spaxels", "", "number of spaxels", dtype="int", mapped=False),
)


def with_gas_bins(
    fit: Fit, spectra: Spectra, lines: Sequence[EmissionLine], unit: str, workers: Workers
) -> Fit:
    """Return the fit with `gas_bins`, if it has gas and its bins are sums of a cube's spaxels."""
    if fit.footprint is None or spectra.bins is not None:
        return fit
    if np.count_nonzero(fit.data.spectrum_bin >= 0) == len(fit):
        return fit
    if not np.isfinite(fit.table["gas_v"].value).any():
        return fit
    lines, index = _brightest(fit, lines), fit.footprint.index
    cube = _StarlessCube(fit, spectra, lines)
    fitter = SquareFitter(lines, cube.pixels, cube.stretches, cube.line_free, cube.correlation)
    labels, rows = np.full(len(spectra), -1), list[dict[str, float]]()
    strips = np.split(index, range(SIDES[-1], len(index), SIDES[-1]))
    at_once = _SPAXELS_AT_ONCE // strips[0].size + 1
    for first in range(0, len(strips), at_once):
        some = [cube.strip(strip) for strip in strips[first : first + at_once]]
        for members, row in chain(*workers.map("Measuring the gas", fitter, some)):
            labels[members] = len(rows)
            rows.append(row)
    if not rows:
        return fit

    schema = Schema.of(*_PLACE_COLUMNS, *VELOCITY_COLUMNS, flux_column(lines[0], unit))
    columns = {
        one.name: [row.get(one.name, np.nan) for row in rows] for one in schema.table_columns
    }
    used = labels >= 0
    spaxels = np.bincount(labels[used])
    places = {
        name: np.bincount(labels[used], getattr(spectra, name)[used]) / spaxels for name in "xy"
    }
    table = declared_table(
        schema, columns | places | {"bin": np.arange(len(rows)), "spaxels": spaxels}
    )
    return replace(fit, gas_bins=GasBins(np.where(index >= 0, labels[index], -1), table))


def _brightest(fit: Fit, lines: Sequence[EmissionLine]) -> list[EmissionLine]:
    """Return the most significant lines, brightest first, and any that blend with them."""
    table = fit.table[np.isfinite(fit.table["gas_v"].value)]
    names = [f"flux_{line.name}" for line in lines]
    strength = np.array([np.nansum(table[name] / table[f"{name}_err"]) for name in names])
    order = np.argsort(-strength)
    best = [lines[n] for n in order[:_MOST_LINES] if strength[n] >= _LEAST_SHARE * strength.max()]
    best.sort(key=lambda line: -np.nansum(table[f"flux_{line.name}"].value))
    at = np.concatenate([line.wavelengths for line in best])
    return best + [
        line
        for line, seen in zip(lines, strength > 0, strict=True)
        if seen and line not in best and _distance(np.array(line.wavelengths), at).min() < _BLENDED
    ]


def _distance(rest: Floats, lines: Floats) -> Floats:
    """Return the (P,) km/s from each wavelength to the nearest line."""
    return np.abs(SPEED_OF_LIGHT * np.log(rest[:, None] / lines)).min(axis=1)


class _StarlessCube:
    """A cube's spaxels at the P pixels near some lines, minus the stellar models of their bins.

    Attributes:
        pixels: with the bins' usual resolution.
        stretches: the unbroken runs of those pixels.
        line_free: (P,) true where no line can be.
    """

    def __init__(self, fit: Fit, spectra: Spectra, lines: Sequence[EmissionLine]) -> None:
        table, fitted = fit.table, np.flatnonzero(fit.fitted)
        self._spectra, redshift = spectra, float(fit.data.redshift[fitted[0]])
        self._parent = _parents(fit, spectra)
        gas_v, gas_sigma = table["gas_v"].value, table["gas_sigma"].value
        sigma = np.fmin(gas_sigma, 1.5 * np.nanmedian(gas_sigma))
        velocity = np.nan_to_num(np.where(np.isnan(gas_v), table["mean"].value, gas_v))
        self.correlation = max(float(np.nanmedian(table["noise_correlation"].value)), 0)

        rest, centre = fit.data.wavelengths.at_rest(redshift), np.nanmedian(gas_v)
        at = np.concatenate([line.wavelengths for line in lines]) * np.exp(centre / SPEED_OF_LIGHT)
        distance = _distance(rest, at)
        pixels = np.flatnonzero(distance < SEARCHED + _CONTINUUM)
        self.line_free = distance[pixels] > SEARCHED + 2 * min(np.nanmedian(sigma), _CONTINUUM / 4)
        self.stretches = np.split(np.arange(len(pixels)), np.flatnonzero(np.diff(pixels) > 1) + 1)
        first = np.searchsorted(spectra.wavelengths.values, fit.data.wavelengths.values[0])
        self._in_input = first + pixels

        self._sky = np.zeros((len(fit), len(pixels)))
        self._stars = np.full_like(self._sky, np.nan)
        fwhm, gas = np.ones_like(self._stars), fit.array("gas_model")
        for number in fitted:
            if "sky_model" in fit.other_arrays:
                self._sky[number] = fit.array("sky_model")[number][pixels]
            stars = (fit.model[number] - gas[number])[pixels] - self._sky[number]
            is_masked = fit.pixel_status[number][pixels] == PixelStatus.MASKED
            self._stars[number] = np.where(is_masked, np.nan, stars)
            fwhm[number] = fit.data.fwhm[number][pixels] / (1 + redshift)
        self._sky /= table["spaxels"].value[:, None].clip(1)
        unit = float(np.nanmedian(np.abs(self._stars) / table["spaxels"].value[:, None].clip(1)))
        usual, usable = np.nanmedian(fwhm[fitted], axis=0), np.ones(len(pixels), bool)
        self.pixels = Pixels(0, redshift, pixels, rest[pixels], usual, usable, unit)
        self._guess = np.array([velocity, sigma, np.nanmean(fwhm / usual, axis=1)])

    def strip(self, index: Ints) -> Strip:
        """Read some rows of the footprint, whose spectra have this `index`."""
        row, column = np.nonzero((index >= 0) & (self._parent[index] >= 0))
        spaxels, parts, unit = index[row, column], [], self.pixels.unit
        parent = self._parent[spaxels]
        for stretch in self.stretches:
            first, last = self._in_input[stretch[[0, -1]]]
            flux, error = read_block(self._spectra, spaxels, slice(first, last + 1))
            flux = flux - self._sky[:, stretch][parent]
            stars = self._stars[:, stretch][parent] / unit
            good = ~np.isnan(flux + stars)
            flux, stars = np.where(good, flux / unit, 0), np.where(good, stars, 0)
            if error is None:
                error = np.nanmedian(np.abs(np.diff(flux)), axis=1, keepdims=True)
            else:
                error = error / unit
            good &= error > 0
            weighted = np.divide(stars, error**2, np.zeros_like(stars), where=good)
            weighted *= self.line_free[stretch]
            power = np.sum(weighted * stars, axis=1, keepdims=True)
            scale = np.sum(weighted * flux, axis=1, keepdims=True) / np.maximum(power, 1e-300)
            good &= power > 0
            parts.append(np.where(good, [flux - scale * stars, error**2 * np.ones_like(flux)], 0))
        residual, variance = np.concatenate(parts, axis=2)
        return Strip(spaxels, row, column, residual, variance, self._guess[:, parent])


def _parents(fit: Fit, spectra: Spectra) -> Ints:
    """Return each spaxel's fitted bin. One too faint to have a bin borrows the nearest."""
    from scipy.spatial import KDTree

    parent, signal = fit.data.spectrum_bin.copy(), fit.data.spectrum_signal
    places = np.transpose(np.array([spectra.x, spectra.y]))
    binned = np.flatnonzero(parent >= 0)
    faint = np.flatnonzero((parent < 0) & (signal < np.median(signal[binned])))
    parent[faint] = parent[binned[KDTree(places[binned]).query(places[faint])[1]]]
    return np.where(np.append(fit.fitted, False)[parent], parent, -1)
