"""Bins of neighbouring rows along a long slit."""

import logging

import numpy as np

from losvd import Binning, Floats, Ints, LosvdError, Spaxels

from .snr import NEAR_ENOUGH, summed_snr

log = logging.getLogger(__name__)

_WIDEST_GAP = 3.5  # rows; no bin spans a wider gap


def _along_and_across(spaxels: Spaxels) -> Floats:
    """Return (2, M) arcsec along and across the slit; the first increases with the row number."""
    places = np.column_stack([spaxels.x, spaxels.y])
    places = places - places.mean(axis=0)
    along, across = np.linalg.eigh(places.T @ places)[1].T[::-1] @ places.T
    return np.array([along if along[-1] >= along[0] else -along, across])


class AlongSlit(Binning):
    """Neighbouring rows of a slit, or strips across a field, summed outwards to the target S/N."""

    name = "along-slit"
    priority = 2

    def is_default_for(self, spaxels: Spaxels) -> bool:
        length, width = np.ptp(_along_and_across(spaxels), axis=1)
        return spaxels.footprint is None and bool(width <= 1e-4 * length)

    def assign(self, spaxels: Spaxels, target_snr: float) -> Ints:
        offset = _along_and_across(spaxels)[0]
        if spaxels.footprint is not None:
            offset = np.round((offset - offset.min()) / spaxels.footprint.pixel_size)
        places, row = np.unique(offset.round(6), return_inverse=True)
        steps = np.diff(places)
        gaps = np.flatnonzero(steps > _WIDEST_GAP * np.median(steps if steps.size else 0)) + 1
        runs = np.split(np.arange(places.size), gaps)
        bins = [one for run in runs for one in _grow(spaxels, row, run, target_snr)]
        if not bins:
            total = summed_snr(spaxels, np.arange(len(spaxels)))
            raise LosvdError(
                f"no run of rows reaches S/N {target_snr:g} (all {places.size} together have "
                f"{total:.1f}); lower --snr"
            )
        labels = np.full(places.size, -1)
        for number, rows in enumerate(sorted(bins)):
            labels[rows] = number
        if faint := np.count_nonzero(labels < 0):
            log.info("%d faint rows fall short of S/N %g, and are left out.", faint, target_snr)
        return labels[row]


def _grow(spaxels: Spaxels, row: Ints, run: Ints, target: float) -> list[list[int]]:
    """Return the rows of each bin in a `run` of rows: one about the brightest, and others outwards.

    `row` is (M,), the row of each spaxel.
    """

    def snr(rows: list[int]) -> float:
        return summed_snr(spaxels, np.flatnonzero((min(rows) <= row) & (row <= max(rows))))

    rows = run.tolist()
    low = high = int(np.argmax(np.bincount(row, spaxels.signal)[run]))
    while snr(rows[low : high + 1]) < target and high - low + 1 < len(rows):
        low, high = max(low - 1, 0), min(high + 1, len(rows) - 1)
    bins = [rows[low : high + 1]]
    if snr(bins[0]) < NEAR_ENOUGH * target:
        return []
    for side in (rows[:low][::-1], rows[high + 1 :]):
        members, best = [], (0.0, 0)
        for added in side:
            members.append(added)
            best = max(best, (snr(members), len(members)))
            if best[0] >= target:
                bins.append(members)
                members, best = [], (0.0, 0)
        # The last rows can add more noise than light.
        if best[0] >= NEAR_ENOUGH * target:
            bins.append(members[: best[1]])
    return bins
