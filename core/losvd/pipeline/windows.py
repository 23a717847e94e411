"""Chooses the rest-frame windows to fit, and templates that are sharp enough for them."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from losvd.api.kinds import LIBRARY
from losvd.api.registry import Registry
from losvd.base.arrays import SPEED_OF_LIGHT
from losvd.base.errors import LosvdError
from losvd.data.emission import EmissionLine
from losvd.data.library import Library
from losvd.data.settings import Settings
from losvd.data.spectra import Spectra
from losvd.model.templates import usable_range
from losvd.pipeline.assumptions import usual_fwhm
from losvd.prepare.libraries import load_library

log = logging.getLogger(__name__)

DEFAULT_WINDOWS = (
    (3900.0, 6800.0),
    (21_000.0, 24_000.0),  # Brackett gamma, sodium, calcium and four bandheads of CO
    (8400.0, 8800.0),  # the calcium triplet
    (15_000.0, 17_500.0),  # the H band
    (11_600.0, 13_200.0),  # the J band
    (0.0, np.inf),  # whatever else there is
)
_TOO_SHARP = 0.85  # of the templates' FWHM
_NARROWEST_DEFAULT = 200.0  # angstroms
# A default window keeps this further margin from the templates' ends, for high dispersions.
_ROOM_FOR_HOT_STARS = 1700.0  # km/s
_GAS_WINDOW = 4000.0  # km/s either side of a line


def settle_windows(
    spectra: Spectra, requested: list[tuple[float, float]], library: Library
) -> tuple[list[tuple[float, float]], slice]:
    """Return the rest-frame windows, narrowed to the data, and the pixels that they can fall on."""
    redshifts = np.atleast_1d(np.asarray(spectra.redshift, dtype=float))
    redshifts = redshifts[np.isfinite(redshifts)]
    if not redshifts.size:
        raise LosvdError("the input's redshift is not a number; give --redshift")
    bluest, reddest = (spectra.wavelengths.at_rest(z) for z in (redshifts.max(), redshifts.min()))
    covered, allowed = (float(bluest[0]), float(reddest[-1])), usable_range(library)
    windows = [
        _narrowed(window, covered, allowed, library.further)
        for window in requested or [_default_window(covered, allowed, library.further)]
    ]
    low, high = windows[0][0], windows[-1][1]
    pixels = pixels_of(spectra, low, high)
    if pixels.stop - pixels.start < 2:
        raise LosvdError(f"no pixels fall within {low:.0f}-{high:.0f} A; choose another --window")
    return windows, pixels


def pixels_of(spectra: Spectra, low: float, high: float) -> slice:
    """Return the pixels that a rest-frame range falls on, at any of the spectra's redshifts."""
    redshifts = np.asarray(spectra.redshift, dtype=float)
    bluest, reddest = (
        spectra.wavelengths.at_rest(pick(redshifts)) for pick in (np.nanmax, np.nanmin)
    )
    return slice(int(np.searchsorted(reddest, low)), int(np.searchsorted(bluest, high, "right")))


def _default_window(
    covered: tuple[float, float], allowed: tuple[float, float], further: str
) -> tuple[float, float]:
    """Return the first of the default windows of which data and templates cover enough."""
    room = np.exp(_ROOM_FOR_HOT_STARS / SPEED_OF_LIGHT)
    allowed = allowed[0] * room, allowed[1] / room
    for wanted in DEFAULT_WINDOWS:
        low, high = max(wanted[0], covered[0], allowed[0]), min(wanted[1], covered[1], allowed[1])
        if high - low >= _NARROWEST_DEFAULT:
            return float(low), float(high)
    raise LosvdError(
        f"the data cover {covered[0]:.0f}-{covered[1]:.0f} A at rest and the templates allow "
        f"{allowed[0]:.0f}-{allowed[1]:.0f} A, which leaves too little for a default window; "
        f"check --redshift, or give --window LO HI or {further}"
    )


def _narrowed(
    wanted: tuple[float, float],
    covered: tuple[float, float],
    allowed: tuple[float, float],
    further: str,
) -> tuple[float, float]:
    low, high = max(wanted[0], covered[0]), min(wanted[1], covered[1])
    if high - low < 1:
        raise LosvdError(
            f"the window {wanted[0]:g}-{wanted[1]:g} A lies outside the data, which cover "
            f"{covered[0]:.0f}-{covered[1]:.0f} A at rest; choose another with --window LO HI"
        )
    if low < allowed[0] or high > allowed[1]:
        raise LosvdError(
            f"the window {low:.0f}-{high:.0f} A reaches outside the templates, which allow "
            f"{allowed[0]:.0f}-{allowed[1]:.0f} A; choose another with --window LO HI, "
            f"or give {further}"
        )
    return low, high


def windows_for_gas(
    lines: Sequence[EmissionLine], windows: Sequence[tuple[float, float]]
) -> list[tuple[float, float]]:
    """Return ranges around the lines that lie outside the `windows`, which they do not overlap."""
    room = np.exp(_GAS_WINDOW / SPEED_OF_LIGHT)
    wanted = [line for line in lines if not line.in_window_only]
    found: list[tuple[float, float]] = []
    for at in sorted(member for line in wanted for member in line.wavelengths):
        if any(low <= at <= high for low, high in windows):
            continue
        low = max([at / room, *(end + 1e-6 for _, end in windows if end < at)])
        high = min([at * room, *(start - 1e-6 for start, _ in windows if start > at)])
        if found and low <= found[-1][1]:
            low = found.pop()[0]
        found.append((float(low), float(high)))
    return found


def sharper_library(
    spectra: Spectra, settings: Settings, default: Library, registry: Registry
) -> tuple[str, Library] | None:
    """Return a sharper library and its name, if the data resolve more than the default one."""

    def sharpness(library: Library) -> float:
        """The data's resolution over the templates', where both would be used."""
        pixels = settle_windows(spectra, settings.windows, library)[1]
        known = usual_fwhm(spectra, pixels)
        at_rest = (
            np.median(known) / (1 + np.nanmedian(np.asarray(spectra.redshift, float)))
            if known.size
            else np.inf
        )
        return float(at_rest / np.median(library.fwhm))

    if sharpness(default) >= _TOO_SHARP:
        return None
    for name, entry in registry.entries(LIBRARY).items():
        if entry.component.stands_in:
            library = load_library(name, registry)
            with suppress(LosvdError):
                if sharpness(library) > sharpness(default):
                    log.info("The data are sharper than the default templates; using %s.", name)
                    return name, library
    return None
