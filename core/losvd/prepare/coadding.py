"""Sums the spectra of each bin, given which spectrum belongs to which."""

from collections.abc import Iterator

import numpy as np

from losvd.base.arrays import Floats, Ints
from losvd.base.errors import LosvdError
from losvd.data.spectra import Derived, Spectra
from losvd.kernels import kernel
from losvd.prepare.levels import Levels, blocks, estimate_noise, read_block, row_medians

# With less of its light than this, a pixel no longer stands for its bin.
_LEAST_SHARE = 0.25


class Groups:
    """The members of B bins, none of them empty.

    Args:
        labels: (N,) the bin of each spectrum, from 0 without gaps; negative for unused.
        levels: of the N spectra.

    Attributes:
        sizes: (B,) the number of members.
        shares: (N,) each spectrum's share of its bin's light.
    """

    def __init__(self, labels: Ints, levels: Levels) -> None:
        self.labels, self._used = labels, labels >= 0
        self.sizes = np.bincount(labels[self._used])
        # A spectrum with no detectable light counts for as much as could hide in its noise.
        undetectable = levels.noise / np.sqrt(np.maximum(levels.good_pixels, 1))
        light = np.maximum(levels.signal, undetectable)
        light[np.isnan(light)] = np.finfo(float).tiny
        self.shares = light * self._used / self._sum(light)[labels]

    def mean(self, values: Floats) -> Floats:
        """Return the (B,) light-weighted means of (N,) values."""
        return self._sum(self.shares * np.where(self._used, values, 0))

    def blocks(self, width: int) -> Iterator[slice]:
        """Yield ranges of spectra, of `width` pixels each, that hold all the members."""
        for rows in blocks(len(self.labels), width):
            if (members := rows.start + np.flatnonzero(self._used[rows])).size:
                yield slice(members[0], members[-1] + 1)

    def add(self, rows: slice, values: Floats, totals: Floats) -> None:
        """Add the (n, P) values of some spectra, but for NaN, to their bins' (B, P) totals."""
        # Cubes are stored plane by plane, and so are best summed in that order.
        _add_planes(np.ascontiguousarray(values.T), self.labels[rows], totals.T)

    def zeros(self, width: int) -> Floats:
        """Return empty (B, `width`) totals."""
        return np.zeros((len(self.sizes), width), order="F")

    def _sum(self, values: Floats) -> Floats:
        return np.bincount(self.labels[self._used], values[self._used])


@kernel
def _add_planes(planes: Floats, labels: Ints, totals: Floats) -> None:
    for pixel in range(len(planes)):
        for row in range(len(labels)):
            if labels[row] >= 0 and not np.isnan(planes[pixel, row]):
                totals[pixel, labels[row]] += planes[pixel, row]


def coadd(spectra: Spectra, pixels: slice, groups: Groups, noise: Floats) -> tuple[Floats, Floats]:
    """Return the (B, P) summed flux and its error, both NaN at bad pixels.

    Where some members are bad, the sum of the others is scaled up by their share of the light.
    `noise` is (N,), and stands in for the errors of spectra that have none.
    """
    width = len(spectra.wavelengths[pixels])
    total, variance, share = (groups.zeros(width) for _ in range(3))
    for rows in groups.blocks(width):
        flux, error = read_block(spectra, rows, pixels)
        error = noise[rows, None] if error is None else error
        blank = 0 * flux * error  # NaN at bad pixels, and 0 elsewhere
        groups.add(rows, flux + blank, total)
        groups.add(rows, error**2 + blank, variance)
        groups.add(rows, groups.shares[rows, None] + blank, share)
    share[share < _LEAST_SHARE] = np.nan
    total, total_error = (np.divide(one, share, order="C") for one in (total, np.sqrt(variance)))

    for arm, inflation in zip(spectra.wavelengths[pixels].arms(), spectra.inflations, strict=True):
        if spectra.error is None and arm.stop > arm.start:
            # The scatter of a sum includes whatever covariance there is between its members.
            for bins in blocks(len(total), width):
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
    width = len(spectra.wavelengths[pixels])
    shape = (groups.sizes.size, width)
    source = spectra.fwhm if isinstance(spectra.fwhm, Derived) else np.asarray(spectra.fwhm)
    if len(source.shape) < 2:
        shared = np.array(np.broadcast_to(source[...], len(spectra.wavelengths)), dtype=float)
        for arm in spectra.wavelengths.arms():
            _fill_gaps(shared[arm])
        return np.broadcast_to(shared[pixels], shape)

    square, share = groups.zeros(width), groups.zeros(width)
    for rows in groups.blocks(width):
        fwhm = np.asarray(source[rows, pixels], dtype=float)
        weights = np.where(np.isfinite(fwhm) & (fwhm > 0), groups.shares[rows, None], np.nan)
        groups.add(rows, weights * fwhm**2, square)
        groups.add(rows, weights, share)
    with np.errstate(invalid="ignore"):
        mean = np.sqrt(square / share, order="C")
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
