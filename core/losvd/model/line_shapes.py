"""Gaussian emission lines on a detector's pixels, and matched filters that find them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import FWHM_PER_SIGMA, SPEED_OF_LIGHT, Floats, Ints
from losvd.data.emission import EmissionLine
from losvd.kernels import kernel, leaf_kernel

# A line can be this much narrower than the stated resolution, in variance, and no more.
NARROWEST = 0.6
_DRAWN, _MATCHED = 6.0, 4.0  # sigmas from a line's centre


class _Members(NamedTuple):
    """The M single lines that make up the multiplets, each (M,)."""

    centre: Floats  # km/s, as c ln(wavelength)
    instrumental: Floats  # the spectrograph's variance, in (km/s)^2
    strength: Floats  # for unit flux per angstrom
    nearest: Ints  # pixel
    line: Ints


class LineShapes:
    """L lines, of M members in all, on P pixels of ascending `rest` wavelengths and their `fwhm`.

    Attributes:
        instrumental: (L,) the spectrograph's variance at each line, in (km/s)^2.
        sharpest: the least at any member.
    """

    def __init__(self, lines: Sequence[EmissionLine], rest: Floats, fwhm: Floats) -> None:
        at = np.concatenate([line.wavelengths for line in lines])
        owner = np.repeat(range(len(lines)), [len(line.wavelengths) for line in lines])
        nearest = np.searchsorted(rest, at).clip(max=len(rest) - 1)
        variance = (SPEED_OF_LIGHT * fwhm[nearest] / (FWHM_PER_SIGMA * at)) ** 2
        strength = SPEED_OF_LIGHT / at * np.concatenate([line.strengths for line in lines])
        exchanged = [np.resize([1, -1], len(line.wavelengths)) * line.leeway for line in lines]
        self._position = SPEED_OF_LIGHT * np.log(rest)
        self._members = _Members(SPEED_OF_LIGHT * np.log(at), variance, strength, nearest, owner)
        self._exchange = SPEED_OF_LIGHT / at * np.concatenate(exchanged)
        self.instrumental: Floats = np.bincount(owner, variance) / np.bincount(owner)
        self.sharpest = float(variance.min())

    def profiles(self, velocity: Floats, variance: Floats, orders: int = 1) -> Floats:
        """Return (n, orders, P, L) profiles of unit flux per angstrom, for (n,) kinematics.

        Order k is the line times the Hermite polynomial He_k of its offset in sigmas.
        """
        return self._drawn(self._members, velocity, variance, orders)

    def exchanges(self, velocity: Floats, variance: Floats) -> Floats:
        """Return (n, P, L): the change as each doublet's ratio moves by its leeway."""
        moved = self._members._replace(strength=self._exchange)
        return self._drawn(moved, velocity, variance, 1)[:, 0]

    def blends(self, velocity: Floats, variance: Floats, fluxes: Floats) -> Floats:
        """Return (P, n): all the lines together, with (L,) fluxes, for (n,) kinematics."""
        strength, line = self._members.strength, self._members.line
        summed = self._members._replace(strength=strength * fluxes[line], line=0 * line)
        return self._drawn(summed, velocity, variance, 1)[:, 0, :, 0].T

    def slopes(self, profiles: Floats, fluxes: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return (n, P) derivatives by velocity and by variance, given (n, L) fluxes."""
        observed = variance[:, None] + self.instrumental
        by_velocity = np.matvec(profiles[:, 1], fluxes / np.sqrt(observed))
        return by_velocity, np.matvec(profiles[:, 2], fluxes / (2 * observed))

    def matches(
        self, residual: Floats, weight: Floats, velocity: Floats, variance: Floats
    ) -> tuple[Floats, Floats]:
        """Return (N, C, L) fluxes and their significance, taking each line alone.

        Args:
            residual, weight: (N, P) the data less the stars, and their inverse variance.
            velocity, variance: (N, C) the gas kinematics to try for each spectrum.
        """
        sums = np.zeros((2, *velocity.shape, len(self.instrumental)))
        data = np.array(residual, float, order="C"), np.array(weight, float, order="C")
        _correlate(self._position, self._members, *data, np.array([velocity, variance]), sums)
        overlap, power = sums[0], np.maximum(sums[1], 1e-300)
        return overlap / power, overlap / np.sqrt(power)

    def _drawn(self, members: _Members, velocity: Floats, variance: Floats, orders: int) -> Floats:
        profiles = np.zeros((len(velocity), orders, len(self._position), members.line[-1] + 1))
        _draw(self._position, members, np.array([velocity, variance]), profiles)
        return profiles


@leaf_kernel
def _pixels_within(position: Floats, near: int, middle: float, reach: float) -> tuple[int, int]:
    """Return the range of pixels within `reach` of `middle`, searching from the pixel `near`."""
    first = near
    while first > 0 and position[first - 1] > middle - reach:
        first -= 1
    while first < len(position) and position[first] <= middle - reach:
        first += 1
    stop = first
    while stop < len(position) and position[stop] < middle + reach:
        stop += 1
    return first, stop


@kernel
def _draw(position: Floats, members: _Members, kinematics: Floats, profiles: Floats) -> None:
    """Add to (n, orders, P, L) `profiles` the lines of (2, n) velocities and variances."""
    for n in range(len(profiles)):
        for m in range(len(members.centre)):
            middle = members.centre[m] + kinematics[0, n]
            sigma = np.sqrt(members.instrumental[m] + kinematics[1, n])
            height = members.strength[m] / (sigma * np.sqrt(2 * np.pi))
            first, stop = _pixels_within(position, members.nearest[m], middle, _DRAWN * sigma)
            for pixel in range(first, stop):
                offset = (position[pixel] - middle) / sigma
                lower, shape = 0.0, height * np.exp(-0.5 * offset**2)
                for order in range(profiles.shape[1]):
                    profiles[n, order, pixel, members.line[m]] += shape
                    lower, shape = shape, offset * shape - order * lower


@kernel
def _correlate(
    position: Floats,
    members: _Members,
    residual: Floats,
    weight: Floats,
    kinematics: Floats,
    sums: Floats,
) -> None:
    """Add to (2, N, C, L) `sums` each line's weighted product with the data, and with itself."""
    for row in range(len(residual)):
        for trial in range(kinematics.shape[2]):
            for m in range(len(members.centre)):
                middle = members.centre[m] + kinematics[0, row, trial]
                sigma = np.sqrt(members.instrumental[m] + kinematics[1, row, trial])
                height = members.strength[m] / (sigma * np.sqrt(2 * np.pi))
                first, stop = _pixels_within(position, members.nearest[m], middle, _MATCHED * sigma)
                overlap = power = 0.0
                for pixel in range(first, stop):
                    shape = height * np.exp(-0.5 * ((position[pixel] - middle) / sigma) ** 2)
                    overlap += shape * weight[row, pixel] * residual[row, pixel]
                    power += shape * weight[row, pixel] * shape
                sums[0, row, trial, members.line[m]] += overlap
                sums[1, row, trial, members.line[m]] += power
