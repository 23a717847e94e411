"""Posterior summaries and convergence diagnostics, with arviz's definitions.

They follow Vehtari et al. 2021 and are tested against arviz, which takes longer to import and
to loop over quantities than a fit takes to run. Draws are (chain, draw, quantity) throughout.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import fft, special

from losvd.base.arrays import Floats

TARGET_ESS = 400
TARGET_RHAT = 1.02


def convergence(draws: Floats) -> tuple[Floats, Floats]:
    """Return the bulk effective sample size and the rank-normalised R-hat of each quantity."""
    split = _split(draws)
    scores = _normal_scores(split)
    median = percentiles(split.reshape(len(split), -1).T, [50])[0]
    folded = _normal_scores(np.abs(split - median[:, None, None]))
    with np.errstate(invalid="ignore", divide="ignore"):
        return _effective_size(scores), np.maximum(_rhat(scores), _rhat(folded))


def tail_ess(draws: Floats) -> Floats:
    """Return the lesser effective sample size of each quantity's 5th and 95th percentile."""
    ends = percentiles(draws.reshape(-1, draws.shape[2]), [5, 95])
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.fmin(*(_effective_size(_split(1.0 * (draws <= end))) for end in ends))


def has_converged(ess: float, rhat: float) -> bool:
    """Say whether an effective sample size and an R-hat both meet their targets."""
    return ess >= TARGET_ESS and rhat <= TARGET_RHAT


def hdi(draws: Floats, probability: float) -> Floats:
    """Return the (2, ...) ends of the shortest interval with `probability` of (n, ...) draws."""
    ordered = _sorted(draws)
    span = int(probability * len(draws))
    start = np.argmin(ordered[..., span:] - ordered[..., : len(draws) - span], axis=-1)
    ends = np.take_along_axis(ordered, np.stack([start, start + span], axis=-1), axis=-1)
    return np.moveaxis(ends, -1, 0)


def percentiles(draws: Floats, percents: Sequence[float]) -> Floats:
    """Return NumPy's (len(percents), ...) percentiles of (n, ...) draws, by one quick sort."""
    ordered, place = _sorted(draws), np.multiply(percents, (len(draws) - 1) / 100)
    below = place.astype(int)
    low, high = ordered[..., below], ordered[..., np.minimum(below + 1, len(draws) - 1)]
    # NaN sorts last, and spoils every percentile.
    between = np.where(np.isnan(ordered[..., -1:]), np.nan, low + (high - low) * (place - below))
    return np.moveaxis(between, -1, 0)


def median_and_error(draws: Floats) -> tuple[Floats, Floats]:
    """Return the median of (n, ...) draws, and half of their 16-84% range."""
    low, median, high = percentiles(draws, [15.9, 50, 84.1])
    return median, (high - low) / 2


def _split(draws: Floats) -> Floats:
    """Return (quantity, 2 x chain, draw / 2): each half of a chain counts as a chain."""
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]]).transpose(2, 0, 1).copy()


def _sorted(draws: Floats) -> Floats:
    """Return (n, ...) draws as (..., n), in ascending order."""
    ordered = np.array(np.moveaxis(np.asarray(draws), 0, -1), order="C")
    ordered.sort()
    return ordered


@lru_cache(maxsize=8)
def _score_table(count: int) -> Floats:
    """Normal scores of the ranks 1, 1.5, 2, ... `count`; the halves serve ties."""
    return special.ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


def _normal_scores(split: Floats) -> Floats:
    """Replace (quantity, chain, draw) values by the normal scores of their pooled ranks."""
    pooled = split.reshape(len(split), -1)
    count = pooled.shape[1]
    order = (np.argsort(pooled) + count * np.arange(len(pooled))[:, None]).ravel()
    ordered = pooled.ravel()[order]
    is_new = np.append(True, ordered[1:] != ordered[:-1])
    is_new[::count] = True
    starts = np.flatnonzero(is_new)
    ties = np.diff(starts, append=len(order))
    scores = np.empty(len(order))
    scores[order] = np.repeat(_score_table(count)[2 * (starts % count) + ties - 1], ties)
    return scores.reshape(split.shape)


def _rhat(split: Floats) -> Floats:
    length = split.shape[2]
    between = split.mean(axis=2).var(axis=1, ddof=1)
    within = split.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(between / within + (length - 1) / length)


def _effective_size(split: Floats) -> Floats:
    _, chains, length = split.shape
    means = split.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(split - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = fft.irfft(power, padded)[:, :length] / length
    within = autocovariance[:, :1] * length / (length - 1)
    variance = autocovariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = 1 - (within - autocovariance) / variance
    correlation[:, 0] = 1

    # Geyer's estimator: sum pairs of lags while they stay positive, and force them to decrease.
    usable = 2 * ((length - 1) // 2)
    pairs = correlation[:, 0:usable:2] + correlation[:, 1:usable:2]
    summed = np.logical_and.accumulate(pairs > 0, axis=1)
    summed[:, -1] = False
    next_lag = np.take_along_axis(correlation, 2 * summed.sum(axis=1, keepdims=True), axis=1)[:, 0]
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * summed).sum(axis=1) - 1
    total = chains * length
    return total / np.maximum(time + np.maximum(next_lag, 0), 1 / np.log10(total))
