"""Measures a field's residual sky: what its spectra share that does not scale with the galaxy."""

import numpy as np

from losvd import SPEED_OF_LIGHT, Floats, Ints, Run, Spectra, read_block

_FAINT_SHARE, _BRIGHT_SHARE = 0.3, 0.1  # of the spaxels
_FEWEST, _MOST = 6, 1024  # faint spaxels
_LEAST_CONTRAST = 1.6  # of the bright spaxels' flux over the faint ones'
_CONTINUUM, _LOCAL = 101, 31  # pixels
# Sky counts as detected where its power is this many times what noise and the galaxy could give.
_DETECTED = 3.0
_WIDESPREAD = 0.3  # if sky is detected in this fraction of the pixels, it is measured in all
_NEAR_GAS = 600.0  # km/s
_BRIGHT_GAS = 0.1  # of H-alpha
_GALAXY_ERRORS = 4
_AT_ONCE = 128


def sky_in_faint_spaxels(run: Run) -> tuple[Floats, Floats, Floats] | None:
    """Return one spaxel's (P,) residual sky, its variance, and (m, P) errors of the galaxy in it.

    The faint spaxels hold some of the galaxy too, at velocities of their own. So their spectrum
    counts as sky only where its features are far stronger than the galaxy's lines could be.
    If there is no such feature, the result is None.
    """
    spectra, binned, signal = run.spectra, run.binned, run.binned.spectrum_signal
    assert spectra is not None and spectra.x is not None and spectra.y is not None
    order = np.argsort(signal)[: np.isfinite(signal).sum()]
    faint = order[: int(_FAINT_SHARE * len(order))]
    bright = order[-int(_BRIGHT_SHARE * len(order) + 1) :]
    if len(faint) < _FEWEST or signal[bright].mean() < _LEAST_CONTRAST * abs(signal[faint].mean()):
        return None
    faint, bright = (some[:: len(some) // _MOST + 1] for some in (faint, bright))
    first = int(np.searchsorted(spectra.wavelengths.values, binned.wavelengths.values[0]))
    pixels = slice(first, first + len(binned.wavelengths))

    # The difference between two halves of the field measures the noise, with its covariance.
    across = max((spectra.x[faint], spectra.y[faint]), key=np.ptp)
    halves = [
        mean_spectrum(spectra, half, pixels)
        for half in np.array_split(faint[np.argsort(across)], 2)
    ]
    one, other = (features(flux) for flux, _ in halves)
    variance = np.fmax((halves[0][1] + halves[1][1]) / 4, _local_power((one - other) / 2))
    ratio = max(signal[faint].mean() / signal[bright].mean(), 0)
    shared, brightest = (one + other) / 2, features(mean_spectrum(spectra, bright, pixels)[0])
    galaxy = ratio * (brightest - shared) / (1 - ratio)
    sky = shared - galaxy

    # Gas can be bright where the stars are faint, so its lines are no evidence of sky.
    rest = binned.wavelengths.at_rest(float(np.nanmedian(binned.redshift)))
    lines = np.array(
        [at for one in run.lines if one.typical > _BRIGHT_GAS for at in one.wavelengths]
    )
    gas_free = (np.abs(SPEED_OF_LIGHT * np.log(rest[:, None] / lines)) > _NEAR_GAS).all(axis=1)
    power = _local_power(sky * gas_free) / np.maximum(_local_power(1.0 * gas_free), 0.3)
    expected = _local_power(np.sqrt(variance)) / (1 - ratio) ** 2 + 2 * _local_power(
        galaxy * gas_free
    )
    has_sky = (power > _DETECTED * expected) & gas_free
    if not has_sky.any():
        return None
    # Sky that shows in much of the spectrum, as moonlight does, is in the rest of it too.
    has_sky = _local_power(1.0 * (has_sky | (has_sky.mean() > _WIDESPREAD))) > 1e-9

    # The sky is the residual of a fit to the faint spaxels, in which its power counts as noise.
    flux = (halves[0][0] + halves[1][0]) / 2
    models = run.fit_spectrum(flux, np.sqrt(variance + power * has_sky))
    has_sky &= np.isfinite(flux + models[0])
    models = np.where(has_sky, models, 0)
    _, sizes, shapes = np.linalg.svd(models - models.mean(axis=0), full_matrices=False)
    errors = (sizes[:, None] * shapes)[:_GALAXY_ERRORS] / np.sqrt(len(models))
    return np.where(has_sky, flux, 0) - models.mean(axis=0), variance * has_sky, errors * has_sky


def mean_spectrum(spectra: Spectra, rows: Ints, pixels: slice) -> tuple[Floats, Floats]:
    """Return the (P,) mean of some spectra, and its variance if they state errors."""
    sums = np.zeros((3, len(spectra.wavelengths[pixels])))
    for some in np.array_split(np.sort(rows), len(rows) // _AT_ONCE + 1):
        flux, error = read_block(spectra, some, pixels)
        variance = 0 * flux if error is None else error**2
        sums += np.nansum([flux, variance, ~np.isnan(flux)], axis=1)
    count = np.where(sums[2] > len(rows) / 2, sums[2], np.nan)
    return sums[0] / count, np.nan_to_num(sums[1] / count**2)


def features(flux: Floats) -> Floats:
    """Return (P,) flux minus its continuum, which the fit's own absorbs; 0 where it is NaN."""
    from scipy import ndimage

    known, lines = np.isfinite(flux), np.zeros(len(flux))
    continuum = ndimage.median_filter(flux[known], _CONTINUUM, mode="mirror")
    lines[known] = flux[known] - ndimage.uniform_filter1d(continuum, _CONTINUUM // 2)
    return lines


def _local_power(values: Floats) -> Floats:
    return np.convolve(values**2, np.ones(_LOCAL) / _LOCAL)[_LOCAL // 2 :][: len(values)]
