"""Divides a fit's bins into galaxies, each of which is decomposed by itself."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from losvd import BinnedSpectra, Fit, Ints, PixelStatus
from losvd.results import bin_light, has_positions

from ..pooled.partition import partition
from ..pooled.scene import Sampling, is_gridded, membership, shares_of

_MOST_BINS = 400  # with more, neighbours are summed for the pooled fit, whose maps are smooth


class Task(NamedTuple):
    """One galaxy: the numbers of its B bins in the fit, their spectra, and their places."""

    numbers: Ints
    data: BinnedSpectra
    sampling: Sampling

    def pooled(self) -> tuple[BinnedSpectra, Sampling]:
        """Return the bins to fit together."""
        data, sampling = self.data, self.sampling
        if len(data) <= _MOST_BINS:
            return data, sampling
        groups = partition(
            np.column_stack([data.x, data.y]), np.full(len(data), _MOST_BINS / len(data))
        )
        members = membership(groups)
        summed = replace(
            data,
            flux=members @ data.flux,
            error=np.sqrt(members @ data.error**2),
            fwhm=shares_of(members) @ data.fwhm,
        )
        return summed, sampling._replace(bins=np.append(groups, -1)[sampling.bins])


def galaxy_tasks(fit: Fit, numbers: Ints) -> list[Task]:
    """Return one task for these bins if they have positions, and else one for each."""
    return [_task(fit, group) for group in ([numbers] if has_positions(fit) else numbers[:, None])]


def fitted_sky(fit: Fit, numbers: Ints) -> Any:
    """Return the (B, P) residual sky that the fit found in some bins, or 0."""
    return (
        np.nan_to_num(fit.array("sky_model")[numbers]) if "sky_model" in fit.other_arrays else 0.0
    )


def _task(fit: Fit, numbers: Ints) -> Task:
    rows: dict[str, Any] = {
        name: getattr(fit.data, name)[numbers]
        for name in ("flux", "error", "fwhm", "redshift", "x", "y")
    }
    rows["flux"] = rows["flux"] - fitted_sky(fit, numbers)
    data, fitted = replace(fit.data, **rows), fit.pixel_status[numbers] == PixelStatus.FITTED
    error = np.nanmedian(np.where(fitted, data.error, np.nan), axis=1) / np.sqrt(fitted.sum(axis=1))
    grid = fit.footprint
    if grid is None or not is_gridded(grid) or len(numbers) == 1:
        position = np.nan_to_num(np.column_stack([data.x, data.y]))
        places = Sampling(position, bin_light(fit)[numbers], error, np.arange(len(numbers)), None)
        return Task(numbers, replace(data, psf=None, footprint=None), places)

    place = np.full(len(fit) + 1, -1)
    place[numbers] = np.arange(len(numbers))
    bins, position = place[data.spectrum_bin], np.zeros((len(data.spectrum_bin), 2))
    position[grid.index[grid.index >= 0]] = np.dstack([grid.x, grid.y])[grid.index >= 0]
    per_spaxel = error / np.sqrt(np.bincount(bins[bins >= 0]))
    error = np.append(per_spaxel, np.median(per_spaxel))[bins]
    # The light of a bin that was left out, such as a foreground star's, is not the galaxy's.
    signal = np.where((bins < 0) & (data.spectrum_bin >= 0), np.nan, data.spectrum_signal)
    return Task(
        numbers, data, Sampling(position, signal, error, bins, grid, data.binning == "input")
    )
