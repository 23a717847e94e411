"""Maps, the LOSVD cube and the table in one FITS file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table

from losvd import Column, Fit, Floats, Ints, LosvdError, Result, Writer
from losvd.fitsio import linear_axis, peek_primary

from .common import CREATOR, origin
from .headers import as_ascii, explain, primary_header, sky_header

_MOST_FLAGS = 63
_BLOCK = 500  # bins


class Fits(Writer):
    """The table of any results, with the LOSVDs of bins and, for a cube, maps with its WCS."""

    name = "fits"
    # The plain extension would be the name of the input.
    suffix = "_losvd.fits"
    takes_any_result = True

    def recognises(self, path: Path) -> bool:
        return peek_primary(path).get("CREATOR") == CREATOR

    def write(self, result: Result, path: Path) -> None:
        primary = fits.PrimaryHDU(header=primary_header(origin(result), CREATOR))
        fit = result.as_fit()
        extensions = [] if fit is None else _fit_extensions(fit)
        fine = [] if fit is None else _gas_bin_extensions(fit)
        hdus = [primary, *extensions, _table(result.table.copy()), *fine]
        fits.HDUList(hdus).writeto(path, overwrite=True)


def _fit_extensions(fit: Fit) -> list[fits.ImageHDU]:
    """Return the maps and LOSVD cubes or, without a pixel grid, the LOSVDs as rows."""
    from losvd.results import bin_sizes, systemic_velocity

    bin_map, sky = fit.bin_map, sky_header(fit)
    image = partial(_image, bin_map, sky)
    hdus = []
    if bin_map is not None:
        v_sys = systemic_velocity(fit) if not fit.flagged("no_stars")[fit.fitted].all() else None
        for column in fit.schema.mapped_columns:
            values = np.where(fit.set_by_prior(column.name), np.nan, fit.table[column.name].value)
            hdus.append(_map(image, column, values, bin_sizes(fit)))
            if column.colours == "velocity" and v_sys is not None:
                hdus[-1].header["V_SYS"] = v_sys, "km/s; measured, and not subtracted"
            elif column.name == "vrms" and np.isfinite(fit.provenance.get("vrms_origin", np.nan)):
                hdus[-1].header["V_SYS"] = (
                    fit.provenance["vrms_origin"],
                    "km/s; the rms is about it",
                )
        hdus.append(image("bin", np.arange(len(fit), dtype=np.int32), -1))
        flags = [flag.name for flag in fit.schema.flags]
        if len(flags) > _MOST_FLAGS:
            raise LosvdError(f"a map of flags holds {_MOST_FLAGS} of them; choose the writer ecsv")
        bits = sum(fit.flagged(flag) * 2**bit for bit, flag in enumerate(flags))
        hdus.append(image("flags", np.asarray(bits, np.int32 if len(flags) < 32 else np.int64), -1))
        for bit, flag in enumerate(flags):
            hdus[-1].header[f"BIT{bit}"] = flag, f"value {2**bit}"
        hdus[-1].header.add_comment("0: no flag. -1: the pixel is in no bin.")

    # In blocks, since the covariances of a fit to every spaxel would fill the memory.
    blocks = np.split(np.arange(len(fit)), range(_BLOCK, len(fit), _BLOCK))
    spread = np.vstack([np.sqrt(fit.losvd_covariance[rows].diagonal(0, 1, 2)) for rows in blocks])
    for name, values, meaning in (
        ("losvd", fit.losvd_mean, "Posterior mean density at each velocity; sums to 1."),
        ("losvd_err", spread, "Posterior standard deviation of LOSVD."),
    ):
        measured = np.where(fit.flagged("no_stars")[:, None], np.nan, values)
        hdus.append(image(name, measured.astype(np.float32)))
        hdus[-1].header.update(_velocity_axis(fit, 1 if bin_map is None else 3))
        hdus[-1].header.add_comment(meaning)
    for array in fit.schema.arrays:
        if array.name.startswith("losvd_seen"):
            hdus.append(image(array.name, np.asarray(fit.array(array.name), np.float32)))
            hdus[-1].header.update(_velocity_axis(fit, 1 if bin_map is None else 3))
            explain(hdus[-1], array.unit, array.meaning)
        elif array.name in fit.other_arrays:
            hdus.append(fits.ImageHDU(np.asarray(fit.array(array.name)), name=array.name))
            explain(hdus[-1], array.unit, f"For each bin: {array.meaning}")
    if any("pixel" in array.axes for array in fit.schema.arrays if array.name in fit.other_arrays):
        wavelengths = fit.data.wavelengths
        hdus.append(fits.ImageHDU(wavelengths.values, name="wavelength"))
        explain(
            hdus[-1], "Angstrom", f"Of the spectra's pixels: observed, in {wavelengths.medium}."
        )
    return hdus


def _gas_bin_extensions(fit: Fit) -> list[fits.ImageHDU | fits.BinTableHDU]:
    """Return the maps and the table of the gas on its own bins."""
    if fit.gas_bins is None:
        return []
    table = fit.gas_bins.table
    image = partial(_image, fit.gas_bins.bin_map, sky_header(fit))
    hdus = [
        _map(image, fit.column(name), table[name].value, table["spaxels"].value)
        for name in table.colnames
        if name.startswith(("gas_", "flux_"))
    ]
    hdus += [image("bin", np.arange(len(table), dtype=np.int32), -1), _table(table.copy())]
    for hdu in hdus:
        hdu.name = f"FINE_{hdu.name}"
    return hdus


def _map(
    image: Callable[[str, Any], fits.ImageHDU], column: Column, values: Floats, sizes: Ints
) -> fits.ImageHDU:
    """Return a column's map. A bin's flux is shared among its spaxels, so the image sums to it."""
    from losvd.results import is_summed

    shared = is_summed(column.name)
    hdu = image(column.name, values / sizes.clip(1) if shared else values)
    explain(hdu, column.unit, column.meaning + "; divided by the bin's number of spaxels" * shared)
    return hdu


def _image(
    bin_map: Ints | None, sky: fits.Header, name: str, per_bin: Any, blank: float = np.nan
) -> fits.ImageHDU:
    """Return (B, ...) values on the spaxels or, without a `bin_map`, as they are."""
    if bin_map is None:
        return fits.ImageHDU(per_bin, name=name)
    # Index -1, of the unused pixels, lands on the blank row.
    padded = np.concatenate([per_bin, np.full_like(per_bin[:1], blank)])
    return fits.ImageHDU(np.take(padded.T, bin_map, axis=-1), sky.copy(), name=name)


def _velocity_axis(fit: Fit, axis: int) -> dict[str, Any]:
    # None of the standard's spectral types means c ln(lambda / lambda_0).
    return linear_axis(axis, "LOSV", "km/s", fit.velocity[0], fit.velocity_step)


def _table(table: Table) -> fits.BinTableHDU:
    table.meta = {"EXTNAME": "TABLE"}
    for name in [column.name for column in table.itercols() if column.dtype.kind == "U"]:
        table[name] = [as_ascii(text) for text in table[name]]
    return fits.table_to_hdu(table)
