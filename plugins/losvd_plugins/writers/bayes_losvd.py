"""The results file of BAYES-LOSVD, in the layout of its version 1."""

import json
import logging
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from losvd import Bools, Fit, Floats, Ints, PixelStatus, Writer
from losvd.results import PERCENTILES, FittedSpectrum, bin_light, has_positions

from .common import hdf5_attributes, origin, require_fit
from .histograms import bin_integrals, floored
from .square_grid import SquareGrid

log = logging.getLogger(__name__)

_ROWS = (0.1, 15.9, 50, 84.1, 99.9)


class BayesLosvd(Writer):
    """The HDF5 results layout of BAYES-LOSVD, for scripts that were written for it."""

    name = "bayes-losvd"
    suffix = "_results.hdf5"

    def recognises(self, path: Path) -> bool:
        return str(hdf5_attributes(path).get("rows")).startswith("losvd: ")

    def write(self, result: Any, path: Path) -> None:
        fit = require_fit(result)
        kept = np.flatnonzero(fit.fitted)
        rest = _wavelengths(fit, kept)
        observed = np.empty((3, len(kept), len(rest)))
        # In HDF5 1.10's layout, a small group or a single chunk needs no index of its own.
        with h5py.File(path, "w", libver=("v110", "v110")) as file:
            # Text goes in attributes, since DYNAMITE needs every dataset to be numeric.
            file.attrs["origin"] = json.dumps(origin(fit))
            file.attrs["rows"] = f"losvd: percentiles {_ROWS}; bestfit, poly: the mean, five times"
            losvds, flags = _percentiles(fit, kept)[..., ::-1], fit.table["flags"].tolist()
            groups = _BinGroups(file.create_group("out"), len(fit.velocity), len(rest))
            for place, spectrum in enumerate(FittedSpectrum.each(fit, kept)):
                observed[:, place] = _observed(spectrum, rest)
                curves = (spectrum.model, spectrum.continuum - 1)
                model, poly = (np.interp(rest, spectrum.rest, curve) for curve in curves)
                groups.add(place, kept[place], flags[kept[place]], losvds[place], model, poly)
            for name, values in _inputs(fit, kept, rest, observed).items():
                file[f"in/{name}"] = values
        if len(kept) < len(fit):
            log.info("The fitted bins are renumbered without gaps; in/original_bin maps them back.")


class _BinGroups:
    """Writes a group for each bin. HDF5's own calls are faster than h5py's objects."""

    def __init__(self, parent: h5py.Group, velocities: int, pixels: int) -> None:
        self._parent, self._scalar = parent, h5py.h5s.create(h5py.h5s.SCALAR)
        self._losvd = h5py.h5s.create_simple((len(_ROWS), velocities))
        self._curve = h5py.h5s.create_simple((len(_ROWS), pixels))
        self._compressed = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        self._compressed.set_chunk((len(_ROWS), pixels))
        self._compressed.set_deflate(1)
        self._text = h5py.h5t.py_create(h5py.string_dtype(), logical=True)

    def add(
        self, place: int, number: int, flags: str, losvd: Floats, model: Floats, poly: Floats
    ) -> None:
        """Write a bin's (5, V) LOSVD, and its (P,) model and polynomial five times over."""
        group = h5py.h5g.create(self._parent.id, b"%d" % place)
        for name, kind, value in (
            (b"flags", self._text, np.array(flags, h5py.string_dtype())),
            (b"original_bin", h5py.h5t.STD_I64LE, np.array(number)),
        ):
            h5py.h5a.create(group, name, kind, self._scalar).write(value)
        dataset = h5py.h5d.create(group, b"losvd", h5py.h5t.IEEE_F64LE, self._losvd)
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(losvd))
        for name, curve in ((b"bestfit", model), (b"poly", poly)):
            dataset = h5py.h5d.create(
                group, name, h5py.h5t.IEEE_F32LE, self._curve, self._compressed
            )
            rows = curve.astype("<f4").tobytes() * len(_ROWS)
            dataset.write_direct_chunk((0, 0), zlib.compress(rows, 1))


def _wavelengths(fit: Fit, kept: Ints) -> Floats:
    """Return the one rest-frame wavelength axis that the format allows: the longest bin's."""
    inside = fit.pixel_status[kept] != PixelStatus.OUTSIDE
    rest = FittedSpectrum.of(fit, kept[inside.sum(axis=1).argmax()]).rest
    # Pixels that were fitted for the gas alone say nothing of the LOSVD.
    return rest[np.any([(low <= rest) & (rest <= high) for low, high in fit.settings.windows], 0)]


def _percentiles(fit: Fit, kept: Ints) -> Floats:
    """Return (n, 5, V) fractions of the light per velocity bin, with no interval of zero width."""
    rows = bin_integrals(fit.losvd_quantiles[kept][:, [PERCENTILES.index(row) for row in _ROWS]])
    rows[:, 3] = rows[:, 1] + 2 * floored((rows[:, 3] - rows[:, 1]) / 2)
    return np.maximum.accumulate(rows, axis=1)


def _observed(spectrum: FittedSpectrum, rest: Floats) -> tuple[Floats, Floats, Bools]:
    """Return the flux, its error and whether it was fitted, at (P,) `rest`.

    A bad pixel holds the model, with an infinite error.
    """
    bad = ~np.isfinite(spectrum.flux + spectrum.error)
    nearest = np.interp(rest, spectrum.rest, np.arange(len(bad))).round().astype(int)
    return (
        np.interp(rest, spectrum.rest, np.where(bad, spectrum.model, spectrum.flux)),
        np.where(bad, np.inf, spectrum.error)[nearest],
        spectrum.status[nearest] == PixelStatus.FITTED,
    )


def _inputs(fit: Fit, kept: Ints, rest: Floats, observed: Floats) -> dict[str, Any]:
    """Return the group `in`, given the (3, n, P) results of `_observed`."""
    flux, error, fitted = observed
    # The layout has one mask, so a pixel counts as kept if most bins fitted it.
    mask = np.flatnonzero(fitted.mean(axis=0) >= 0.5)
    return _positions(fit, kept) | {
        "wave_obs": np.log(rest),
        "spec_obs": flux.T,
        "sigma_obs": error.T,
        "mask": mask,
        "npix_obs": len(rest),
        "nmask": len(mask),
        # Readers reverse this axis without looking at it.
        "xvel": fit.velocity[::-1],
        "velscale": fit.velocity_step,
        "nvel": len(fit.velocity),
        "nbins": len(kept),
        "bin_flux": bin_light(fit)[kept],
        "bin_snr": fit.table["snr"].value[kept],
        "original_bin": kept,
        "porder": -1 if fit.settings.degree is None else fit.settings.degree,
        "snr": fit.settings.snr or np.median(fit.table["snr"].value[kept]),
        "lmin": rest[0],
        "lmax": rest[-1],
    }


def _positions(fit: Fit, kept: Ints) -> dict[str, Any]:
    if fit.footprint is not None:
        grid = SquareGrid.of(fit, (0, 0))
        (x, y), (xbin, ybin) = np.meshgrid(grid.x, grid.y), grid.positions(fit)[:, kept]
        spaxels = {"x": x, "y": y, "flux": grid.light, "binID": grid.renumbered(kept)}
    else:
        # BAYES-LOSVD lines up spectra that have no positions.
        in_line = np.arange(len(fit), dtype=float), np.zeros(len(fit))
        placed = np.nan_to_num([fit.data.x, fit.data.y]) if has_positions(fit) else in_line
        xbin, ybin = np.array(placed)[:, kept]
        spaxels = {
            "x": xbin,
            "y": ybin,
            "flux": bin_light(fit)[kept],
            "binID": np.arange(len(kept)),
        }
    return {name: values.ravel() for name, values in spaxels.items()} | {
        "xbin": xbin,
        "ybin": ybin,
        "nspec": spaxels["x"].size,
        "ndim": 2 if has_positions(fit) else 1,
    }
