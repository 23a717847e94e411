"""Settles the medium, resolution and redshift of a run, and says where each came from."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from losvd.api.kinds import LINE_LIST
from losvd.api.registry import Registry
from losvd.base.arrays import Floats
from losvd.base.errors import LosvdError
from losvd.data.library import Library
from losvd.data.settings import Settings
from losvd.data.spectra import Spectra
from losvd.prepare.atmosphere import INFRARED, without_atmosphere
from losvd.prepare.flags_and_errors import sampled_rows, with_checked_errors, with_checked_flags
from losvd.prepare.flux_units import as_energy_per_angstrom
from losvd.prepare.levels import row_medians
from losvd.prepare.sky_lines import with_checked_medium

log = logging.getLogger(__name__)

_USUAL_SAMPLING = (0.7, 25.0)  # pixels per FWHM


def with_user_settings(spectra: Spectra, settings: Settings) -> Spectra:
    """Return one arm's checked spectra, with the user's medium and redshift replacing its own."""
    spectra = with_checked_errors(with_checked_flags(spectra, settings.quality), settings.noise)
    if settings.medium is not None:
        said = replace(
            spectra.wavelengths, medium=settings.medium, assumed=False, origin="--medium"
        )
        spectra = replace(spectra, wavelengths=said)
    elif spectra.wavelengths.assumed and np.median(spectra.wavelengths.values) > INFRARED:
        # Infrared spectrographs work in a vacuum, and are calibrated in one.
        spectra = replace(spectra, wavelengths=replace(spectra.wavelengths, medium="vacuum"))
    spectra = as_energy_per_angstrom(with_checked_medium(spectra))
    if settings.redshift is None:
        return spectra
    if abs(settings.redshift) < abs(settings.redshift - spectra.restored_redshift):
        log.info(
            "The file is in the rest frame, and --redshift and --fwhm are taken in that frame."
        )
        stretch = 1 + spectra.restored_redshift
        spectra = replace(
            spectra,
            wavelengths=replace(spectra.wavelengths, values=spectra.wavelengths.values / stretch),
            fwhm=None if spectra.fwhm is None else np.asarray(spectra.fwhm) / stretch,
        )
    return replace(spectra, redshift=settings.redshift, redshift_origin="--redshift")


def complete(spectra: Spectra, settings: Settings, library: Library) -> Spectra:
    """Return the spectra with a resolution and a redshift; options override the file's values."""
    if spectra.wavelengths.assumed:
        log.warning(
            "The input does not say whether its wavelengths are in air or vacuum: taking %s. "
            "If that is wrong, velocities are off by 83 km/s; give --medium.",
            spectra.wavelengths.medium,
        )

    spectra = with_sky_treated(_with_resolution(spectra, settings), settings)
    if spectra.redshift is None:
        return _with_measured_redshift(spectra, library)
    return spectra


def with_sky_treated(spectra: Spectra, settings: Settings) -> Spectra:
    """Correct infrared spectra for telluric absorption and mask their OH lines, as --mask says."""
    is_unmasked = isinstance(settings.mask, str) and settings.mask.lower() == "none"
    if spectra.wavelengths.values[-1] <= INFRARED or is_unmasked:
        return spectra
    fwhm = _fwhm_by_pixel(_with_resolution(spectra, settings))
    return without_atmosphere(spectra, fwhm, mask=settings.mask is None)


def _with_resolution(spectra: Spectra, settings: Settings) -> Spectra:
    if isinstance(settings.fwhm, str):
        from losvd.textfiles import read_resolution

        at, fwhm = read_resolution(Path(settings.fwhm))
        pixel = np.median(np.diff(spectra.wavelengths.values))
        covered = np.abs(spectra.wavelengths.values - at[[0, -1]].mean()) <= np.ptp(at) / 2 + pixel
        table = np.where(covered, np.interp(spectra.wavelengths.values, at, fwhm), np.nan)
        spectra = replace(spectra, fwhm=table, fwhm_origin=f"--fwhm {settings.fwhm}")
    elif settings.fwhm is not None:
        spectra = replace(spectra, fwhm=settings.fwhm, fwhm_origin="--fwhm")
    elif spectra.fwhm is None:
        why = f" ({spectra.fwhm_origin})" if spectra.fwhm_origin else ""
        raise LosvdError(
            f"the input does not state its spectral resolution{why}; give --fwhm ANGSTROM"
        )
    return spectra


def _with_measured_redshift(spectra: Spectra, library: Library) -> Spectra:
    """Take the stars' redshift, or the gas's where the stars give none."""
    from losvd.prepare.redshift import measure_gas_redshift, measure_redshift

    try:
        measured, origin = measure_redshift(spectra, library), "the absorption lines"
    except LosvdError as stars_error:
        registry = Registry()
        lines = registry.create(LINE_LIST, registry.default(LINE_LIST)).lines()
        try:
            measured, origin = measure_gas_redshift(spectra, lines), "the emission lines"
        except LosvdError:
            bluest, reddest = spectra.wavelengths.values[0], library.wavelengths.values[-1]
            if bluest > reddest:
                raise LosvdError(
                    f"the data start at {bluest:.0f} A, beyond the templates, which end at "
                    f"{reddest:.0f} A; give {library.further}, or --redshift if it is high"
                ) from None
            raise stars_error from None
    return replace(spectra, redshift=measured, redshift_origin=origin)


def _fwhm_by_pixel(spectra: Spectra) -> Floats:
    """Return the (P,) FWHM of a typical spectrum."""
    fwhm: Any = spectra.fwhm
    if len(np.shape(fwhm)) == 2:
        return row_medians(np.asarray(fwhm[sampled_rows(spectra), :], dtype=float).T)
    return np.broadcast_to(fwhm[...] if np.shape(fwhm) else fwhm, len(spectra.wavelengths))


def usual_fwhm(spectra: Spectra, pixels: slice) -> Floats:
    """Return the known FWHMs of a few spectra over `pixels`, in observed angstroms."""
    fwhm: Any = spectra.fwhm
    if len(np.shape(fwhm)) == 2:
        fwhm = fwhm[sampled_rows(spectra), pixels]
    elif len(np.shape(fwhm)) == 1:
        fwhm = fwhm[pixels]
    known = np.asarray(fwhm, dtype=float)
    return known[np.isfinite(known) & (known > 0)]


def state_assumptions(spectra: Spectra, pixels: slice, reader: str | None) -> dict[str, str]:
    """Log and return the "medium", "resolution" and "redshift" of a run, each with its origin."""
    at, fwhm = spectra.wavelengths[pixels], usual_fwhm(spectra, pixels)
    unnamed = f"the reader {reader}" if reader else "the input"
    redshift = np.asarray(spectra.redshift, dtype=float)
    stated = {
        "medium": f"{at.medium}, " + ("assumed" if at.assumed else f"from {at.origin or unnamed}"),
        "resolution": f"FWHM {_span(fwhm, '.3g', 1)} A, from {spectra.fwhm_origin or unnamed}",
        "redshift": f"{_span(redshift, '.5f', 0)}, from {spectra.redshift_origin or unnamed}",
    }
    for name, text in stated.items():
        log.info("%s: %s.", name.capitalize(), text)
    sampling = np.median(fwhm) / np.median(np.diff(at.values)) if fwhm.size else 1
    if not _USUAL_SAMPLING[0] < sampling < _USUAL_SAMPLING[1]:
        log.warning(
            "The FWHM is %.2g pixels, where 2 to 4 are usual. If it is not in angstroms, sigma "
            "is wrong; give --fwhm ANGSTROM.",
            sampling,
        )
    return stated


def _span(values: Floats, form: str, trimmed: float) -> str:
    """Return the range of the values, without `trimmed` per cent at each end."""
    known = values[np.isfinite(values)]
    ends = np.percentile(known, [trimmed, 100 - trimmed]) if known.size else [np.nan]
    return " to ".join(dict.fromkeys(format(end, form) for end in ends))
