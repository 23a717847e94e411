"""Checks the medium and the wavelength scale against the night sky's lines."""

import logging
from dataclasses import replace

import numpy as np

from losvd.base.arrays import FWHM_PER_SIGMA, SPEED_OF_LIGHT, Floats
from losvd.base.robust import robust_deviation
from losvd.data.spectra import Spectra
from losvd.prepare.flags_and_errors import sampled_rows
from losvd.prepare.levels import read_block, row_medians

log = logging.getLogger(__name__)

# Bright and unblended, in air: Hg I from street lamps, and [O I].
_LINES: tuple[float, ...] = (4358.33, 5460.74, 5577.34, 6300.30, 6363.78)
# Those of OH in the J, H and K bands, from PypeIt's list.
_LINES += (11436.8, 11588.67, 12225.86, 12283.8, 13081.51, 15236.62, 15328.21, 16124.2, 16898.89)
_LINES += (17004.11, 20406.73, 20557.94, 21796.16, 21950.04, 22119.48)
_BRIGHTEST = 5577.34
_SEARCH = 400.0  # km/s either side
_CLEAR = 10.0  # a line's height over the scatter around it
# The barycentric correction moves the sky by up to 30 km/s, and air is 83 km/s from vacuum.
_IN_PLACE, _DECISIVE = 40.0, 35.0  # km/s
_CONSISTENT = 25.0  # km/s
_COARSEST = 150.0  # km/s per pixel; a centre is then good to a tenth of a pixel


def with_checked_medium(spectra: Spectra) -> Spectra:
    """Decide between air and vacuum from the sky lines, or warn if they contradict the file."""
    at = spectra.wavelengths
    offset = sky_offset(spectra)
    if offset is None:
        return spectra
    other = replace(at, medium="air" if at.medium == "vacuum" else "vacuum")
    middle = np.searchsorted(at.values, _BRIGHTEST).clip(0, len(at) - 1)
    otherwise = offset + SPEED_OF_LIGHT * np.log(other.to("air") / at.to("air"))[middle]
    if min(abs(offset), abs(otherwise)) > _IN_PLACE:
        log.warning(
            "The sky lines lie %+.0f km/s from their wavelengths in %s, so velocities may be off "
            "by as much. Check the wavelength calibration, unless the spectra were shifted.",
            *(offset, at.medium),
        )
        return spectra
    if abs(offset) <= _IN_PLACE and not at.assumed:
        return spectra
    if at.assumed:
        chosen, offset = (at, offset) if abs(offset) <= _IN_PLACE else (other, otherwise)
        if abs(offset) > _DECISIVE:
            return spectra
        origin = f"the sky lines, which then lie at {offset:+.0f} km/s"
        return replace(spectra, wavelengths=replace(chosen, assumed=False, origin=origin))
    log.warning(
        "The wavelengths are said to be in %s, but the sky lines lie at %+.0f km/s, as they would "
        "in %s. If that is so, velocities are off by 83 km/s; give --medium %s.",
        *(at.medium, offset, other.medium, other.medium),
    )
    return spectra


def sky_offset(spectra: Spectra) -> float | None:
    """Return the km/s by which the sky lines lie to the red of their wavelengths, if detected.

    They are sought in the input's sky spectrum, or else in the variance, where they stay after
    the sky is subtracted.
    """
    air, rows, offsets = spectra.wavelengths.to("air"), sampled_rows(spectra), {}
    for line in _LINES:
        velocity = SPEED_OF_LIGHT * np.log(air / line)
        near = slice(*np.searchsorted(velocity, [-5 * _SEARCH, 5 * _SEARCH]))
        velocity = velocity[near]
        if velocity.size < 20 or np.diff(velocity).max() > _COARSEST:
            continue
        if spectra.sky is not None:
            found = _centre(velocity, np.asarray(spectra.sky[near], dtype=float))
        elif spectra.error is not None:
            flux, error = read_block(spectra, rows, near)
            assert error is not None
            found = _centre(velocity, _typical(error**2))
            # The galaxy's own emission lines raise the variance too.
            if _centre(velocity, _typical(flux), clear=_CLEAR / 2) is not None:
                found = None
        else:
            return None
        if found is not None:
            offsets[line] = found
    if not offsets:
        return None
    middle = float(np.median(list(offsets.values())))
    agreeing = [one for one in offsets.values() if abs(one - middle) < _CONSISTENT]
    is_enough = len(agreeing) > 1 or list(offsets) == [_BRIGHTEST]
    return float(np.mean(agreeing)) if is_enough and 2 * len(agreeing) > len(offsets) else None


def _typical(rows: Floats) -> Floats:
    """Return the (P,) median of (N, P) spectra, each minus its own median."""
    return row_medians((rows - row_medians(rows)[:, None]).T)


def _centre(velocity: Floats, values: Floats, clear: float = _CLEAR) -> float | None:
    """Return the velocity of a clear, resolved peak near zero."""
    from scipy.optimize import least_squares

    inner = np.abs(velocity) < _SEARCH
    around = values[~inner & np.isfinite(values)]
    if around.size < 10 or not inner.any() or not np.isfinite(values[inner]).all():
        return None
    height = values - np.median(around)
    top = np.flatnonzero(inner)[np.argmax(height[inner])]
    if height[top] <= max(clear * robust_deviation(around - np.median(around)), 0):
        return None
    # A single high pixel is a cosmic ray, and a very low peak is only rounding error.
    is_resolved = max(height[top - 1], height[(top + 1) % height.size]) > 0.15 * height[top]
    if not is_resolved or height[top] < 1e-6 * np.abs(around).max():
        return None
    step = float(np.median(np.diff(velocity)))
    width = step * np.count_nonzero(height[inner] > height[top] / 2) / FWHM_PER_SIGMA
    core = (np.abs(velocity - velocity[top]) < 2.5 * width + 1.1 * step) & np.isfinite(height)

    def residual(shape: Floats) -> Floats:
        line = shape[0] * np.exp(-0.5 * ((velocity[core] - shape[1]) / shape[2]) ** 2)
        return line - height[core] / height[top]

    best = least_squares(residual, [1, velocity[top], width], x_scale=[1, step, step])
    return float(best.x[1]) if np.abs(best.fun).max() < 0.25 else None
