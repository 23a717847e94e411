"""Sums the spectra of each bin, given which spectrum belongs to which."""

from collections.abc import Callable

import numpy as np

from losvd.base.arrays import Floats, Ints
from losvd.base.errors import LosvdError
from losvd.data.spectra import Derived, Spectra
from losvd.kernels import kernel
from losvd.prepare.levels import Levels, blocks, estimate_noise, read_block, row_medians

# A pixel is masked if the members that are good there hold less than this fraction of the flux.
_LEAST_SHARE = 0.25
# Tiles of this many pixels are quick to read whether a file is stored by plane or by spectrum.
_TILE_PIXELS = 64


class Groups:
    """The members of B bins, none of them empty.

    Args:
        labels: (N,) the bin of each spectrum, from 0 without gaps; negative for unused.
        levels: the signal and noise of the N spectra.

    Attributes:
        sizes: (B,) the number of members.
        shares: (N,) each spectrum's share of its bin's light.
    """

    def __init__(self, labels: Ints, levels: Levels) -> None:
        self.labels, self._used = labels, labels >= 0
        self.sizes = np.bincount(labels[self._used])
        # The weight of an undetected spectrum is the 1 sigma upper limit on its mean flux.
        undetectable = levels.noise / np.sqrt(np.maximum(levels.good_pixels, 1))
        light = np.maximum(levels.signal, undetectable)
        light[np.isnan(light)] = np.finfo(float).tiny
        self.shares = light * self._used / self._sum(light)[labels]

    def mean(self, values: Floats) -> Floats:
        """Return the (B,) light-weighted means of (N,) values."""
        return self._sum(self.shares * np.where(self._used, values, 0))

    def totals(
        self, pixels: range, read: Callable[[slice, slice], tuple[Floats, Floats]]
    ) -> Floats:
        """Return (3, B, P): the members' sums of two quantities, and of their shares.

        `read` returns both for some rows and pixels. Where either is NaN, a member adds nothing.
        """
        totals = np.zeros((3, len(pixels), len(self.sizes)))
        for rows in blocks(len(self.labels), _TILE_PIXELS):
            if not (members := rows.start + np.flatnonzero(self._used[rows])).size:
                continue
            rows = slice(members[0], members[-1] + 1)
            for part in blocks(len(pixels), rows.stop - rows.start):
                at = pixels[part]
                tiles = np.broadcast_arrays(*read(rows, slice(at.start, at.stop, at.step)))
                first, second = (np.require(tile.T, float, ["C", "W"]) for tile in tiles)
                _add_tile(first, second, self.shares[rows], self.labels[rows], part.start, totals)
        return np.swapaxes(totals, 1, 2).copy()

    def _sum(self, values: Floats) -> Floats:
        return np.bincount(self.labels[self._used], values[self._used]).astype(float)


@kernel
def _add_tile(
    first: Floats, second: Floats, shares: Floats, labels: Ints, start: int, totals: Floats
) -> None:
    """Add the (p, n) values and (n,) shares of n spectra to (3, P, B) `totals`, from `start`."""
    for pixel in range(len(first)):
        for row in range(len(labels)):
            if labels[row] >= 0 and not np.isnan(first[pixel, row] + second[pixel, row]):
                totals[0, start + pixel, labels[row]] += first[pixel, row]
                totals[1, start + pixel, labels[row]] += second[pixel, row]
                totals[2, start + pixel, labels[row]] += shares[row]


def coadd(spectra: Spectra, pixels: slice, groups: Groups, noise: Floats) -> tuple[Floats, Floats]:
    """Return the (B, P) summed flux and its error, both NaN at bad pixels.

    Where some members are bad, the sum of the others is scaled up by their share of the light.
    `noise` is (N,), and stands in for the errors of spectra that have none.
    """

    def flux_and_variance(rows: slice, part: slice) -> tuple[Floats, Floats]:
        flux, error = read_block(spectra, rows, part)
        return flux, (noise[rows, None] if error is None else error) ** 2

    chosen = range(len(spectra.wavelengths))[pixels]
    total, variance, share = groups.totals(chosen, flux_and_variance)
    share[share < _LEAST_SHARE] = np.nan
    total, total_error = total / share, np.sqrt(variance) / share

    for arm, inflation in zip(spectra.wavelengths[pixels].arms(), spectra.inflations, strict=True):
        if spectra.error is None and arm.stop > arm.start:
            # The scatter of a sum includes whatever covariance there is between its members.
            for bins in blocks(len(total), len(chosen)):
                scale = estimate_noise(total[bins, arm]) / row_medians(total_error[bins, arm])
                total_error[bins, arm] *= scale[:, None]
        elif inflation is not None:
            total_error[:, arm] *= np.reshape(inflation(groups.sizes), (-1, 1))
    total[np.isnan(total_error)] = np.nan
    return total, total_error


def mean_resolution(spectra: Spectra, pixels: slice, groups: Groups) -> Floats:
    """Return the (B, P) FWHM: the light-weighted root mean square of the members'.

    Gaps are interpolated; beyond an arm's first and last valid values it is NaN.
    """
    chosen = range(len(spectra.wavelengths))[pixels]
    source = spectra.fwhm if isinstance(spectra.fwhm, Derived) else np.asarray(spectra.fwhm)
    if len(source.shape) < 2:
        shared = np.array(np.broadcast_to(source[...], len(spectra.wavelengths)), dtype=float)
        for arm in spectra.wavelengths.arms():
            _fill_gaps(shared[arm])
        return np.broadcast_to(shared[pixels], (len(groups.sizes), len(chosen)))

    def weighted_square(rows: slice, part: slice) -> tuple[Floats, Floats]:
        fwhm = np.asarray(source[rows, part], dtype=float)
        known = np.isfinite(fwhm) & (fwhm > 0)
        return groups.shares[rows, None] * fwhm**2, np.where(known, 0, np.nan)

    square, _, share = groups.totals(chosen, weighted_square)
    with np.errstate(invalid="ignore"):
        mean = np.sqrt(square / share)
    for row in np.flatnonzero(np.isnan(mean).any(axis=1)):
        for arm in spectra.wavelengths[pixels].arms():
            _fill_gaps(mean[row, arm])
    return mean


def shared_redshift(spectra: Spectra, groups: Groups) -> Floats:
    """Return the (B,) redshifts. The members of a bin must agree."""
    used = groups.labels >= 0
    members = np.broadcast_to(np.asarray(spectra.redshift, float), len(spectra))[used]
    redshift = np.empty(len(groups.sizes))
    redshift[groups.labels[used]] = members
    if not np.array_equal(redshift[groups.labels[used]], members, equal_nan=True):
        raise LosvdError("spectra with different redshifts share a bin; give one --redshift")
    return redshift


def _fill_gaps(fwhm: Floats) -> None:
    known = np.flatnonzero(np.isfinite(fwhm) & (fwhm > 0))
    pixels = np.arange(fwhm.size)
    fwhm[:] = np.interp(pixels, known, fwhm[known], np.nan, np.nan) if known.size else np.nan
