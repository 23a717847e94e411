"""Measures a library's medium and velocity zero point against another's."""

import logging
from dataclasses import replace

import numpy as np

from losvd.base.arrays import FWHM_PER_SIGMA, SPEED_OF_LIGHT, Floats
from losvd.data.library import Library

log = logging.getLogger(__name__)

# Rest-frame angstroms with many lines and little sky. The first is where libraries agree best.
_RANGES = ((4500.0, 6200.0), (3900.0, 6800.0), (8400.0, 8800.0))
_NARROWEST = 250.0  # angstroms
_STEP, _REACH = 10.0, 400.0  # km/s
_BLUR, _CONTINUUM = 60.0, 1200.0  # km/s, as sigmas
_SAMPLED, _COMPONENTS, _STRETCHES = 24, 6, 6
_LEAST_EXPLAINED = 0.7  # of the lines' variance
_MOST_ERROR = 10.0  # km/s
_NOTABLE = 25.0  # km/s


def aligned(library: Library, reference: Library) -> Library:
    """Return the library with the reference's zero point, or unchanged if that is unclear."""
    shift = measure_shift(library, reference)
    if shift is None:
        return library
    at = library.wavelengths
    other = replace(at, medium="air" if at.medium == "vacuum" else "vacuum")
    otherwise = shift + SPEED_OF_LIGHT * np.log(other.to("air") / at.to("air")).mean()
    # A larger remainder is a star's own velocity, which says nothing about the medium.
    if abs(otherwise) < min(abs(shift), _NOTABLE):
        log.log(
            logging.INFO if at.assumed else logging.WARNING,
            "The templates' lines show that they are in %s, not %s.",
            *(other.medium, at.medium),
        )
        at, shift = other, float(otherwise)
    log.log(
        logging.INFO if abs(shift) < _NOTABLE else logging.WARNING,
        "The templates lie at %+.1f km/s from the default ones, and are moved to agree with them.",
        shift,
    )
    moved = replace(at, values=at.values * np.exp(-shift / SPEED_OF_LIGHT), assumed=False)
    return replace(library, wavelengths=moved, zero_point=shift)


def measure_shift(library: Library, reference: Library) -> float | None:
    """Return the km/s by which a library's lines lie to the red of the reference's, if it is clear.

    The mean of its templates is fitted by the reference's principal components, at each shift.
    """
    ends = np.array([one.wavelengths.to("air")[[0, -1]] for one in (library, reference)])
    room = np.exp(2 * _REACH / SPEED_OF_LIGHT)
    spans = (np.clip(span, ends[:, 0].max() * room, ends[:, 1].min() / room) for span in _RANGES)
    span = next((span for span in spans if span[1] - span[0] > _NARROWEST), None)
    if span is None:
        return None
    velocity = np.arange(SPEED_OF_LIGHT * np.log(span[0]), SPEED_OF_LIGHT * np.log(span[1]), _STEP)
    wavelength = np.exp(velocity / SPEED_OF_LIGHT)
    widths = [_instrumental(one, wavelength) for one in (library, reference)]
    own, known = (
        _lines(one, wavelength, np.sqrt(max(widths) ** 2 + _BLUR**2 - width**2))
        for one, width in zip((library, reference), widths, strict=True)
    )
    if not (len(own) and len(known)) or not (lines := own.mean(axis=0)).std() > 1e-4:
        return None
    components = np.linalg.svd(known, full_matrices=False)[2][:_COMPONENTS]
    shifts = np.arange(-_REACH, _REACH + 1, _STEP)
    trials = np.array([np.interp(velocity + shift, velocity, lines) for shift in shifts])
    explained = np.sum((trials @ components.T) ** 2, axis=1) / np.sum(trials**2, axis=1)
    best = np.argmax(explained)
    if explained[best] < _LEAST_EXPLAINED or best in (0, len(shifts) - 1):
        return None

    # The remaining shift is fitted linearly in segments, whose scatter gives its systematic error.
    remainders = []
    for part in np.array_split(np.arange(velocity.size), _STRETCHES):
        slope = np.gradient(trials[best], _STEP)[part]
        design = np.column_stack([-slope, *components[:, part]])
        remainders.append(np.linalg.lstsq(design, trials[best, part])[0][0])
    error = np.std(remainders, ddof=1) / np.sqrt(_STRETCHES)
    return float(shifts[best] + np.median(remainders)) if error < _MOST_ERROR else None


def _instrumental(library: Library, wavelength: Floats) -> float:
    """Return the library's usual dispersion over these wavelengths, in km/s."""
    at = library.wavelengths.values
    fwhm = np.interp(wavelength, at, np.broadcast_to(library.fwhm, at.shape))
    return float(SPEED_OF_LIGHT * np.median(fwhm / wavelength) / FWHM_PER_SIGMA)


def _lines(library: Library, wavelength: Floats, blur: float) -> Floats:
    """Return (n, P) for some of the templates: their normalised flux minus 1."""
    from scipy.ndimage import gaussian_filter1d, uniform_filter1d

    air, rows = library.wavelengths.to("air"), []
    for flux in library.flux[:: len(library.flux) // _SAMPLED + 1]:
        good = flux > 0
        if np.interp(wavelength, air, good).mean() > 0.9:
            rows.append(np.interp(wavelength, air[good], flux[good]))
    flux = gaussian_filter1d(np.reshape(rows, (-1, wavelength.size)), blur / _STEP)
    # Two boxes make a smooth kernel, and an odd width keeps it centred.
    box = int(np.sqrt(6) * _CONTINUUM / _STEP) | 1
    return flux / uniform_filter1d(uniform_filter1d(flux, box), box) - 1
