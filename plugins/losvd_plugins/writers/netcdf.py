"""Posterior draws as the NetCDF file that arviz opens."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from losvd import Fit, LosvdError, Result, Writer, parse_bins

from .common import hdf5_attributes, origin

if TYPE_CHECKING:
    import xarray

log = logging.getLogger(__name__)

MAX_VALUES = 250_000_000


@dataclass(frozen=True)
class Arviz(Writer):
    """The draws of a fit made with --save-draws, or of an analysis, as NetCDF for arviz.

    Attributes:
        bins: which to write, as in "0,3,5-9"; by default all that were fitted.
    """

    name = "arviz"
    suffix = ".nc"

    bins: str | int | list[int] | None = None

    def recognises(self, path: Path) -> bool:
        return hdf5_attributes(path, "posterior").get("inference_library") in ("losvd", b"losvd")

    def write(self, result: Result, path: Path) -> None:
        import xarray

        posterior, described = result.labelled_draws(), origin(result)
        if isinstance(result, Fit):
            posterior = self._joined_bins(result)
        elif posterior is None:
            raise LosvdError(
                f"it writes posterior draws, which a {result.label} lacks; give a results file of "
                "`losvd run`, or choose the writer ecsv or fits"
            )
        posterior.attrs = {"inference_library": "losvd", "origin": json.dumps(described)}
        xarray.DataTree.from_dict({"posterior": posterior}).to_netcdf(path, engine="h5netcdf")

    def _joined_bins(self, fit: Fit) -> xarray.Dataset:
        """Return the draws with dimensions (chain, draw, bin, ...)."""
        import xarray

        from losvd.results import bin_posterior

        if self.bins is None:
            numbers = np.flatnonzero(fit.fitted).tolist()
        else:
            numbers = parse_bins([self.bins] if isinstance(self.bins, int) else self.bins, len(fit))
        first = bin_posterior(fit, numbers[0])
        if len(numbers) * sum(draws.size for draws in first.values()) > MAX_VALUES:
            raise LosvdError(
                f"the draws of {len(numbers)} bins exceed the limit of {MAX_VALUES:,} values; "
                "choose some with -O arviz.bins=0-99"
            )
        each = [first, *(bin_posterior(fit, number) for number in numbers[1:])]
        lengths = [posterior.sizes["draw"] for posterior in each]
        shortest = min(lengths)
        if max(lengths) > shortest:
            log.info(
                "Longer chains are thinned evenly to the shortest, %d draws; -O arviz.bins=N "
                "writes all the draws of one bin.",
                shortest,
            )
        thinned = [
            posterior.isel(draw=np.arange(shortest) * length // shortest).assign_coords(
                draw=range(shortest)
            )
            for posterior, length in zip(each, lengths, strict=True)
        ]
        joined = xarray.concat(thinned, "bin", join="exact").transpose("chain", "draw", "bin", ...)
        return joined.assign_coords(
            bin=numbers, flags=("bin", fit.table["flags"][numbers].tolist())
        )
