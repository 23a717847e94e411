"""Emission lines on a detector's pixels: their profiles, and matched filters that find them."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from losvd import FWHM_PER_SIGMA, SPEED_OF_LIGHT, EmissionLine, Floats, Ints, SparseRows
from losvd.kernels import kernel

_DRAWN, _MATCHED = 4.5, 3.5  # sigmas from a line's centre


class _Members(NamedTuple):
    """The M single lines that make up the multiplets, each (M,)."""

    centre: Floats  # km/s, as c ln(wavelength)
    instrumental: Floats  # the spectrograph's variance, in (km/s)^2
    strength: Floats  # for unit flux per angstrom
    owner: Ints  # its place among the fluxes


class LineShapes:
    """L lines on P pixels of ascending `rest` wavelengths and their `fwhm`.

    There are E >= L fluxes: the lines', and then the flux that moves between the members of each
    doublet whose ratio is free.

    Attributes:
        owners: (E,) the line of each flux.
        instrumental: (L,) the spectrograph's variance at each line, in (km/s)^2.
        sharpest: the smallest such variance at any single line.
    """

    def __init__(self, lines: Sequence[EmissionLine], rest: Floats, fwhm: Floats) -> None:
        doublets = [number for number, line in enumerate(lines) if line.leeway]
        self.lines, self.owners = lines, np.array([*range(len(lines)), *doublets])
        groups = [lines[owner].wavelengths for owner in self.owners]
        strengths = [*(line.strengths for line in lines), *[(1, -1)] * len(doublets)]
        at, owner = np.concatenate(groups), np.repeat(range(len(groups)), list(map(len, groups)))
        variance = (SPEED_OF_LIGHT * np.interp(at, rest, fwhm) / (FWHM_PER_SIGMA * at)) ** 2
        self._position = SPEED_OF_LIGHT * np.log(rest)
        strength = SPEED_OF_LIGHT / at * np.concatenate(strengths)
        self._members = _Members(SPEED_OF_LIGHT * np.log(at), variance, strength, owner)
        mean_variance = np.bincount(owner, variance) / np.bincount(owner)
        self.instrumental: Floats = mean_variance[: len(lines)]
        self.sharpest = float(variance.min())

    @property
    def pixels(self) -> int:
        return len(self._position)

    def widened(self, factor: float) -> "LineShapes":
        """Return these lines at a resolution that is worse by this factor."""
        other = copy(self)
        other._members = self._members._replace(instrumental=self._members.instrumental * factor**2)
        other.instrumental = self.instrumental * factor**2
        other.sharpest = self.sharpest * factor**2
        return other

    def light(self, components: Floats, family: Ints, fluxes: Floats) -> tuple[Floats, SparseRows]:
        """Return the (P,) spectrum, and its derivatives by the `components` and then the `fluxes`.

        Args:
            components: (3, F, K) for F families of lines, the weight, velocity and log variance
                of each of K Gaussians. The variance includes the `sharpest` instrumental one.
            family, fluxes: (E,).
        """
        drawn = _draw(self._position, self._members, components, family, fluxes, True)
        return drawn[0], SparseRows(*drawn[1:])

    def blends(self, velocity: Floats, variance: Floats, fluxes: Floats) -> SparseRows:
        """Return n rows: all the lines together, for each of (n,) intrinsic kinematics."""
        trials = np.array([[0 * velocity], [velocity], [np.log(variance + self.sharpest)]])
        rows = _draw(self._position, self._members, trials, 0 * self.owners, fluxes, False)[1:]
        return SparseRows(*rows)

    def single(self, velocity: float, variance: float) -> SparseRows:
        """Return E rows: each line with unit flux and these intrinsic kinematics."""
        gaussian = np.reshape([1, velocity, np.log(variance + self.sharpest)], (3, 1, 1))
        count = len(self.owners)
        return self.light(gaussian, 0 * self.owners, np.zeros(count))[1].last(count)

    def matches(
        self, pull: Floats, weight: Floats, velocity: Floats, variance: Floats
    ) -> tuple[Floats, Floats]:
        """Return (N, C, L) the products of each line alone with the data, and with itself.

        A local constant is fitted too, so that a broad bump is not mistaken for a narrow line.

        Args:
            pull, weight: (N, P) the residuals times their inverse variance, and the latter.
            velocity, variance: (N, C) the intrinsic kinematics to try for each spectrum.
        """
        sums = np.zeros((2, *velocity.shape, len(self.owners)))
        data = np.array(pull, float, order="C"), np.array(weight, float, order="C")
        _correlate(self._position, self._members, *data, np.array([velocity, variance]), sums)
        return sums[0, ..., : len(self.lines)], sums[1, ..., : len(self.lines)]


@kernel
def _draw(
    position: Floats,
    members: _Members,
    components: Floats,
    family: Ints,
    fluxes: Floats,
    slopes: bool,
) -> tuple[Floats, Ints, Ints, Floats]:
    """Return the light and its sparse derivatives; only those by the weights unless `slopes`."""
    _, families, gaussians = components.shape
    block, sharpest = families * gaussians, members.instrumental.min()
    shape = (len(members.centre), gaussians)
    sigmas, firsts, stops = np.empty(shape), np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    starts = np.zeros(1 + (3 * block + len(fluxes) if slopes else block), np.int64)
    for m in range(len(members.centre)):
        owner = members.owner[m]
        f = family[owner]
        for k in range(gaussians if slopes or fluxes[owner] != 0 else 0):
            sigma = np.sqrt(np.exp(components[2, f, k]) + members.instrumental[m] - sharpest)
            middle = members.centre[m] + components[1, f, k]
            sigmas[m, k] = sigma
            firsts[m, k] = np.searchsorted(position, middle - _DRAWN * sigma)
            stops[m, k] = np.searchsorted(position, middle + _DRAWN * sigma)
            for kind in range(3 if slopes else 1):
                starts[1 + kind * block + f * gaussians + k] += stops[m, k] - firsts[m, k]
            if slopes:
                starts[1 + 3 * block + owner] += stops[m, k] - firsts[m, k]
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]

    light, filled = np.zeros(len(position)), starts.copy()
    pixels, values = np.empty(starts[-1], np.int64), np.empty(starts[-1])
    for m in range(len(members.centre)):
        owner = members.owner[m]
        f, flux = family[owner], fluxes[owner]
        for k in range(gaussians):
            sigma, weight, row = sigmas[m, k], components[0, f, k], f * gaussians + k
            own_share = np.exp(components[2, f, k]) / sigma**2
            for pixel in range(firsts[m, k], stops[m, k]):
                offset = (position[pixel] - members.centre[m] - components[1, f, k]) / sigma
                line = members.strength[m] * np.exp(-0.5 * offset**2) / (sigma * np.sqrt(2 * np.pi))
                height = weight * flux * line
                light[pixel] += height
                rows = (row, block + row, 2 * block + row, 3 * block + owner)
                by_log_variance = height * (offset**2 - 1) * own_share / 2
                derivatives = (flux * line, height * offset / sigma, by_log_variance, weight * line)
                for kind in range(4 if slopes else 1):
                    entry = filled[rows[kind]]
                    pixels[entry], values[entry] = pixel, derivatives[kind]
                    filled[rows[kind]] += 1
    return light, starts, pixels, values


@kernel
def _correlate(
    position: Floats,
    members: _Members,
    pull: Floats,
    weight: Floats,
    kinematics: Floats,
    sums: Floats,
) -> None:
    """Add to (2, N, C, E) `sums` each line's weighted product with the data, and with itself."""
    for row in range(len(pull)):
        for trial in range(kinematics.shape[2]):
            for m in range(len(members.centre)):
                middle = members.centre[m] + kinematics[0, row, trial]
                sigma = np.sqrt(members.instrumental[m] + kinematics[1, row, trial])
                height = members.strength[m] / (sigma * np.sqrt(2 * np.pi))
                overlap = power = mean = pulled = 0.0
                total = 1e-300
                pixel = np.searchsorted(position, middle - 2 * _MATCHED * sigma)
                while pixel < len(position) and position[pixel] < middle + 2 * _MATCHED * sigma:
                    offset = (position[pixel] - middle) / sigma
                    if abs(offset) < _MATCHED:
                        shape = height * np.exp(-0.5 * offset**2)
                        overlap += shape * pull[row, pixel]
                        power += shape * weight[row, pixel] * shape
                        mean += shape * weight[row, pixel]
                    total += weight[row, pixel]
                    pulled += pull[row, pixel]
                    pixel += 1
                sums[0, row, trial, members.owner[m]] += overlap - mean * pulled / total
                sums[1, row, trial, members.owner[m]] += max(power - mean**2 / total, 0.0)
