"""Cuts a library to the windows, and reduces it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from losvd.base.arrays import FWHM_PER_SIGMA, SPEED_OF_LIGHT, Bools, Floats, Ints
from losvd.base.errors import LosvdError
from losvd.base.limits import MAX_TEMPLATE_VALUES, MAX_VELOCITY
from losvd.data.library import Basis, Library
from losvd.model.populations import Populations

# Room beyond the velocity grid for the wings of the broadening kernel.
_KERNEL_ROOM = 300.0  # km/s
_LEAST_REACH = 500.0  # km/s
# A template with more of the window missing than this is left out rather than interpolated.
_MOST_MISSING = 0.02
_PATTERNS = 31


@dataclass(frozen=True)
class Templates:
    """One window of a reduced library, on a fine logarithmic grid of F rest-frame air wavelengths.

    Attributes:
        log_wavelength: (F,) natural logarithm, evenly spaced.
        spectra: (F, 1 + K + J) the mean template, its K components, and J abundance patterns.
        fwhm: (F,) angstroms.
        reach: the largest shift, in km/s, for which the whole window is covered.
    """

    log_wavelength: Floats
    spectra: Floats
    fwhm: Floats
    reach: float

    def excess_width(self, rest: Floats, fwhm: Floats) -> Floats:
        """Return the (P,) dispersion, in km/s, by which the templates are broader than the data."""
        own = np.interp(np.log(rest), self.log_wavelength, self.fwhm)
        return SPEED_OF_LIGHT * np.sqrt(np.maximum(own**2 - fwhm**2, 0)) / (FWHM_PER_SIGMA * rest)


@dataclass(frozen=True)
class ReducedLibrary:
    """A library as the fit uses it.

    Attributes:
        basis: the reducer's result, which holds the prior on the K coefficients.
        windows: the templates of each window, and then of each window for gas alone.
        populations: if the library states ages and metallicities.
        reach: the largest shift, in km/s, for which every window of the stars is covered.
    """

    basis: Basis
    windows: list[Templates]
    populations: Populations | None
    reach: float


def usable_range(library: Library) -> tuple[float, float]:
    """Return the rest-frame range within which a window leaves room to shift the templates."""
    covered = np.isfinite(library.flux).mean(axis=0) >= 0.5
    if not covered.any():
        raise LosvdError("the templates hold no data; choose others with --templates")
    low, high = library.wavelengths.to("air")[covered][[0, -1]]
    room = np.exp((_LEAST_REACH + _KERNEL_ROOM) / SPEED_OF_LIGHT)
    return low * room, high / room


def reduce_library(
    library: Library,
    windows: Sequence[tuple[float, float]],
    flatten_degrees: Sequence[int],
    reduce: Callable[[Floats], Basis],
    gas_windows: Sequence[tuple[float, float]] = (),
) -> ReducedLibrary:
    """Reduce a library around all the `windows` at once; they must lie in its `usable_range`.

    In each window, each template is first divided by a polynomial, so that the components
    describe lines rather than slopes, which the continuum fits anyway. Where the library does not
    cover one of the `gas_windows`, the templates are featureless.
    """
    low, high = usable_range(library)
    native = np.log(library.wavelengths.to("air"))
    reaches, cuts = [], []
    covered = [window for window in gas_windows if _is_whole(library, window)]
    flatten_degrees = [*flatten_degrees, *[1] * len(covered)]
    for blue, red in [*windows, *covered]:
        spare = SPEED_OF_LIGHT * min(np.log(blue / low), np.log(high / red))
        reaches.append(float(min(_LEAST_REACH + spare, MAX_VELOCITY)))
        margin = (reaches[-1] + _KERNEL_ROOM) / SPEED_OF_LIGHT
        cuts.append(
            np.flatnonzero((native >= np.log(blue) - margin) & (native <= np.log(red) + margin))
        )
    pixels = np.concatenate(cuts)
    if len(library.flux) * len(pixels) > MAX_TEMPLATE_VALUES:
        raise LosvdError(
            f"{len(library.flux)} templates of {len(pixels)} pixels exceed the limit of "
            f"{MAX_TEMPLATE_VALUES:,} values; use fewer templates or a narrower --window"
        )
    joins = np.cumsum([len(cut) for cut in cuts])[:-1]
    flux = library.flux[:, pixels]
    good = np.isfinite(flux) & (flux > 0)
    whole = good.mean(axis=1) >= 1 - _MOST_MISSING
    if not whole.any():
        raise LosvdError("every template has gaps in the window; choose another --window")
    parts = np.split(_without_gaps(flux[whole], good[whole]), joins, axis=1)
    normalised = np.hstack(list(map(_normalised, parts, flatten_degrees)))
    basis, populations = reduce(normalised), None
    if library.ages is not None and library.metallicities is not None and whole.sum() > 1:
        stated = library.ages[whole], library.metallicities[whole]
        populations = Populations.of(normalised, basis, *stated)
    spectra = np.vstack([basis.mean, basis.components, _leading_patterns(library, pixels)])

    fwhm = np.broadcast_to(library.fwhm, native.shape)
    pieces = []
    for cut, part, reach in zip(cuts, np.split(spectra.T, joins), reaches, strict=True):
        # At half the native step, cubic interpolation no longer changes the width of a line.
        fine = np.arange(native[cut[0]], native[cut[-1]], np.median(np.diff(native[cut])) / 2)
        resampled = _resampled(native[cut], part, fine)
        pieces.append(Templates(fine, resampled, np.interp(fine, native, fwhm), reach))
    for place, window in enumerate(gas_windows, len(windows)):
        if window not in covered:
            pieces.insert(place, _featureless(window, len(spectra)))
    return ReducedLibrary(basis, pieces, populations, min(reaches[: len(windows)]))


def _is_whole(library: Library, window: tuple[float, float]) -> bool:
    """Say whether the templates cover a window, with all the room that any shift could need."""
    air = library.wavelengths.to("air")
    room = np.exp((MAX_VELOCITY + _KERNEL_ROOM) / SPEED_OF_LIGHT)
    low, high = usable_range(library)
    near = (air > window[0] / room) & (air < window[1] * room)
    return (
        low <= window[0] and window[1] <= high and bool(np.mean(library.flux[:, near] > 0) > 0.99)
    )


def _featureless(window: tuple[float, float], count: int) -> Templates:
    log_wavelength = np.arange(np.log(window[0]), np.log(window[1]), 1e-4)
    spectra = np.tile(np.eye(count)[0], (len(log_wavelength), 1))
    return Templates(log_wavelength, spectra, np.zeros(len(spectra)), MAX_VELOCITY)


def _without_gaps(flux: Floats, good: Bools) -> Floats:
    pixel = np.arange(flux.shape[1])
    for row in np.flatnonzero(~good.all(axis=1)):
        flux[row] = np.interp(pixel, pixel[good[row]], flux[row, good[row]])
    return flux


def _normalised(flux: Floats, degree: int) -> Floats:
    terms = np.linalg.qr(legendre.legvander(np.linspace(-1, 1, flux.shape[1]), degree))[0]
    flat = flux / np.exp(np.log(flux) @ terms @ terms.T)
    return flat / flat.mean(axis=1, keepdims=True)


def _leading_patterns(library: Library, pixels: Ints) -> Floats:
    """Return the (J, pixels) combinations of a library's patterns that matter most there."""
    if library.patterns is None:
        return np.empty((0, len(pixels)))
    patterns = library.patterns[:, pixels]
    variance, mixes = np.linalg.eigh(patterns @ patterns.T)
    return mixes.T[variance > 1e-6][::-1][:_PATTERNS] @ patterns


def _resampled(native: Floats, spectra: Floats, fine: Floats) -> Floats:
    """Return (P, K) `spectra` at `fine`, by a cubic spline, which does not broaden lines."""
    from scipy.linalg import solve_banded

    # scipy.interpolate would do, but takes longer to import than a spectrum takes to fit.
    gap = np.diff(native)[:, None]
    slope = np.diff(spectra, axis=0) / gap
    bands = np.hstack([gap[:-1], 2 * (gap[:-1] + gap[1:]), gap[1:]]).T
    curvature = np.pad(solve_banded((1, 1), bands, 6 * np.diff(slope, axis=0)), [(1, 1), (0, 0)])
    cell = np.clip(np.searchsorted(native, fine) - 1, 0, len(gap) - 1)
    after = (fine - native[cell])[:, None] / gap[cell]
    before = 1 - after
    bend = (before**3 - before) * curvature[cell] + (after**3 - after) * curvature[cell + 1]
    return before * spectra[cell] + after * spectra[cell + 1] + bend * gap[cell] ** 2 / 6
