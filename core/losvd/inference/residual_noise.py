"""What the residuals of a fit tell about the noise: its size, its outliers and its correlation."""

from dataclasses import replace

import numpy as np

from losvd.base.arrays import FWHM_PER_SIGMA, Bools, Floats
from losvd.base.robust import robust_deviation
from losvd.kernels import kernel
from losvd.model.noise import Noise, outlier_weights, predictors
from losvd.model.spectrum import Spectrum

_LONGEST_LAG = 3
_STRETCH = 100  # pixels, over which the noise's size is measured
# A residual within this fraction of a line's height is an error of its profile, not an outlier.
_LINE_MISFIT = 0.05
_LINE_REACH = 3  # pixels
_SHARP = 3.0  # sigma
_RESOLUTION_LEEWAY = 0.85  # a real line has at least this fraction of the stated FWHM


def noise_from_residuals(
    noise: Noise, spectrum: Spectrum, usable: Bools, residual: Floats, fitted: float, robust: bool
) -> Noise:
    """Return the noise of (P,) residuals, given the fraction of its variance that was `fitted`."""
    error = spectrum.error * _trend(residual / spectrum.error, usable)
    noise = replace(noise, error=error, weight=usable * 1.0)
    scatter = robust_deviation((residual / noise.sigma)[usable])
    if robust and scatter > 0:
        judged = np.hypot(
            noise.sigma * scatter / np.sqrt(1 - fitted), _LINE_MISFIT * noise.emission
        )
        noise = replace(noise, weight=usable * outlier_weights(usable * residual / judged)[0])
    square = np.average((residual / noise.sigma) ** 2, weights=noise.weight * noise.used)
    return replace(noise, scale=noise.scale * float(np.sqrt(max(square, 1e-12) / (1 - fitted))))


def _trend(residual: Floats, usable: Bools) -> Floats | float:
    """Return the (P,) factor, about 1, by which the noise of standardised residuals varies.

    It is measured on second differences, which are insensitive to a badly fitted line, and is
    shrunk towards 1 according to its sampling variance.
    """
    pixel = np.flatnonzero(usable)
    count = (len(pixel) - 2) // _STRETCH
    if count < 3:
        return 1.0
    size = (len(pixel) - 2) // count
    squares = np.diff(residual[pixel], 2)[: count * size].reshape(count, size) ** 2
    middle = np.partition(squares, size // 2, axis=1)[:, size // 2, None]
    level = np.log(np.minimum(squares, 20 * middle).mean(axis=1) + 1e-300)
    level -= np.median(level)
    # Neighbouring second differences are correlated, which about doubles this variance.
    chance = 4 / size
    real = level.var() - chance * (1 + 3 * np.sqrt(2 / count))
    if not real > 0:
        return 1.0
    centres = pixel[size // 2 :: size][:count]
    level = level.clip(-8, 8) * real / (real + chance)
    return np.exp(np.interp(np.arange(len(residual)), centres, level) / 2)


def envelope(light: Floats) -> Floats:
    """Return the (P,) greatest height of the `light` near each pixel."""
    padded = np.abs(np.concatenate([np.zeros(_LINE_REACH), light, np.zeros(_LINE_REACH)]))
    return np.max([padded[n : n + len(light)] for n in range(2 * _LINE_REACH + 1)], axis=0)


def expecting_emission(noise: Noise, spectrum: Spectrum, residual: Floats, robust: bool) -> Noise:
    """Return the noise model with which to search the stellar fit's residuals for emission.

    A peak that is as wide as the instrument's profile is then not an outlier, however bright.
    """
    standard = spectrum.usable * residual / noise.sigma
    weight = spectrum.usable * 1.0
    if robust:
        judged = np.where(spectrum.usable, standard, np.nan)
        hits = too_sharp(judged[None], spectrum.rest, spectrum.fwhm)[0]
        weight *= outlier_weights(np.where(hits, standard, np.minimum(standard, 0)))[0]
    return replace(noise, weight=weight, emission=envelope(residual.clip(0) * (weight > 0.5)))


def too_sharp(residual: Floats, rest: Floats, fwhm: Floats) -> Bools:
    """Return (N, P), true for runs of pixels whose neighbours are too faint for any real line.

    Args:
        residual: (N, P) in units of the noise, and NaN at pixels that are not to be judged.
        rest, fwhm: (P,) the wavelength and the resolution.
    """
    sigma = _RESOLUTION_LEEWAY * fwhm / FWHM_PER_SIGMA / np.gradient(rest)
    return _sharp_runs(np.ascontiguousarray(residual, float), np.maximum(sigma, 0.3))


@kernel
def _sharp_runs(residual: Floats, sigma: Floats) -> Bools:
    sharp = np.zeros(residual.shape, np.bool_)
    for row in range(len(residual)):
        for width in range(1, 4):
            for first in range(1, len(sigma) - width):
                inner = within = 0.0
                for n in range(width):
                    inner += residual[row, first + n] / width
                if not inner > _SHARP:
                    continue
                # An unresolved line's height beside the run, over its mean height within it.
                for n in range(width):
                    within += np.exp(-0.5 * ((n - (width - 1) / 2) / sigma[first]) ** 2) / width
                least = np.exp(-0.5 * ((width + 1) / 2 / sigma[first]) ** 2) / within
                outer = (residual[row, first - 1] + residual[row, first + width]) / 2
                lacking = least * inner - (0.0 if outer < 0 else outer)
                if lacking > _SHARP * np.sqrt(0.5 + least**2 / width):
                    for n in range(width):
                        sharp[row, first + n] = True
    return sharp


def autocorrelation(residual: Floats, used: Bools, fitted: Floats, resolution: float) -> Floats:
    """Return the noise's autocorrelation at lags 0, 1, ..., up to the last significant one.

    Args:
        residual: (P,) in units of error.
        used: (P,) the pixels that were fitted.
        fitted: (P, n) the directions that the fit removed from the residuals. They are smooth, so
            they absorbed positively correlated noise, which is corrected for.
        resolution: the FWHM in pixels. A correlation over a much longer range is misfit rather
            than noise, so it is damped.
    """
    residual = np.where(used, residual, 0)
    count = used.sum()
    variance = residual @ residual / max(count - np.vdot(fitted, fitted), count / 4) + 1e-300
    correlation = np.ones(_LONGEST_LAG + 1)
    for lag in range(1, _LONGEST_LAG + 1):
        pairs = max((used[lag:] & used[:-lag]).sum(), 1)
        removed = np.vdot(fitted[lag:], fitted[:-lag])
        correlation[lag] = (residual[lag:] @ residual[:-lag] / variance + removed) / pairs

    # Choose the order of the autoregression by Akaike's criterion.
    innovations = predictors(correlation)[1]
    possible = innovations[np.logical_and.accumulate(innovations > 0.01)]
    order = int(np.argmin(count * np.log(possible) + 2 * np.arange(len(possible))))
    correlation = correlation[: order + 1]
    while True:
        filters, innovations = predictors(correlation)
        # The variance of a long sum of pixels, over what it would be for white noise.
        if innovations[-1] < filters[-1].sum() ** 2 * (2 + 1.5 * resolution):
            return correlation
        correlation = correlation * 0.9 ** np.arange(order + 1)
