"""Fits the gas in single spaxels and, where it is too faint, in ever larger squares of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from losvd import Bools, EmissionLine, Floats, Ints, Pixels, fit_terms, too_sharp

from .narrow_lines import NarrowLines, weigh_matches

SIDES = (1, 2, 4, 8)  # spaxels
SEARCHED = 450.0  # km/s from the guess
_DETECTED = 7.0  # sigma, for all the lines together
# Fainter lines cannot show a second Gaussian, so none is looked for.
_SHAPE_SEEN = 20.0  # sigma


class Strip(NamedTuple):
    """The n spaxels of some rows of the footprint.

    Attributes:
        spaxels, row, column: (n,) their places in the input and in the strip.
        residual, variance: (n, P) the data minus the stars; both are 0 at bad pixels.
        guess: (3, n) from their stellar bins: the gas's velocity and dispersion, and the FWHM
            relative to the median one.
    """

    spaxels: Ints
    row: Ints
    column: Ints
    residual: Floats
    variance: Floats
    guess: Floats


@dataclass(frozen=True)
class SquareFitter:
    """Finds the gas bins in a `Strip`. A call returns each bin's spaxels and measured columns.

    Attributes:
        stretches: the unbroken runs of the P `pixels`.
        line_free: (P,) true where no line can be.
        correlation: the correlation of the noise in neighbouring pixels.
    """

    lines: Sequence[EmissionLine]
    pixels: Pixels
    stretches: Sequence[Ints]
    line_free: Bools
    correlation: float

    @cached_property
    def _levels(self) -> Floats:
        """(P, n) a constant for each stretch."""
        owner = np.repeat(range(len(self.stretches)), list(map(len, self.stretches)))
        return np.eye(len(self.stretches))[owner]

    def __call__(self, strip: Strip) -> list[tuple[Ints, dict[str, float]]]:
        from scipy.sparse import csr_array

        with np.errstate(invalid="ignore"):
            standard = strip.residual / np.sqrt(strip.variance)
        standard /= self._scatter(np.nan_to_num(standard), strip.variance > 0)
        kept = ~too_sharp(standard, self.pixels.rest, self.pixels.fwhm)
        residual, variance = strip.residual * kept, strip.variance * kept
        waiting, found = np.arange(len(strip.spaxels)), []
        for side in SIDES:
            if not waiting.size:
                break
            square = (strip.row // side * (strip.column.max() + 1) + strip.column // side)[waiting]
            waiting = waiting[np.argsort(square, kind="stable")]
            sizes = np.unique(square, return_counts=True)[1]
            ends = np.append(0, np.cumsum(sizes))
            summing = csr_array(
                (np.ones(len(waiting)), waiting, ends), (len(sizes), len(strip.row))
            )
            # A pixel that some members lack takes the others' mean, or the line would show a dip.
            present = summing @ (variance > 0).astype(float)
            factor = np.where(present > sizes[:, None] / 2, sizes[:, None] / present.clip(1), 0)
            total, noise = factor * (summing @ residual), factor**2 * (summing @ variance)
            rows = self._fit(total, noise, strip.guess[:, waiting[ends[:-1]]])
            members = np.split(strip.spaxels[waiting], ends[1:-1])
            found += [(some, row) for some, row in zip(members, rows, strict=True) if row]
            waiting = waiting[np.repeat([not row for row in rows], sizes)]
        return found

    def _scatter(self, standard: Floats, good: Bools) -> Floats:
        """Return the (N, 1) rms in the line-free pixels; it includes the spaxels' covariance."""
        counted = good & self.line_free
        squares = np.sum(np.minimum(standard**2, 100) * counted, axis=1, keepdims=True)
        count = counted.sum(axis=1, keepdims=True) - len(self.stretches)
        return np.where((count > 0) & (squares > 0), np.sqrt(squares / count.clip(1)), 1)

    def _fit(self, residual: Floats, variance: Floats, guess: Floats) -> list[dict[str, float]]:
        """Return the columns of each of N spectra, or none where no gas is detected."""
        weight = np.divide(1, variance, np.zeros_like(variance), where=variance > 0)
        weight /= self._scatter(residual * np.sqrt(weight), weight > 0) ** 2
        gas = NarrowLines.of(self.lines, self.pixels, 0.0, one_family=True)
        step = np.sqrt(np.median(guess[1]) ** 2 + gas.shapes.sharpest)
        velocity = guess[0, :, None] + step * np.arange(-(SEARCHED // step), SEARCHED // step + 1)
        widths = np.broadcast_to(guess[1, :, None] ** 2, velocity.shape)
        smoothed = weight / (1 + 2 * self.correlation)
        matches = gas.shapes.matches(residual * smoothed, smoothed, velocity, widths)
        evidence, _, fluxes = weigh_matches(*matches, gas.typical[: len(self.lines)])
        rows: list[dict[str, float]] = [{} for _ in residual]
        for n in np.flatnonzero(evidence.max(axis=1) > 0.6 * _DETECTED**2):
            best, (centre, sigma, resolution) = np.argmax(evidence[n]), guess[:, n]
            own = replace(gas, velocity=centre, shapes=gas.shapes.widened(resolution))
            start = own.with_initial_profile(
                velocity[n, best], sigma**2, own.with_doublets(fluxes[n, best])
            )
            with np.errstate(divide="ignore"):
                error = weight[n] ** -0.5
            is_bright = evidence[n, best] > _SHAPE_SEEN**2
            ((fitted, posterior),) = fit_terms(
                [start], residual[n], error, self._levels, self.correlation, search=is_bright
            )
            assert isinstance(fitted, NarrowLines)
            if (
                fitted.parameters.size
                and np.linalg.norm(fitted.significances(posterior).clip(0)) > _DETECTED
            ):
                row = fitted.reported_kinematics(posterior)
                flux, error = posterior.of(fitted.total_flux(0, len(posterior.step)))
                name = f"flux_{self.lines[0].name}"
                if abs(row["gas_v"] - centre) < SEARCHED:
                    rows[n] = row | {name: flux * fitted.unit, f"{name}_err": error * fitted.unit}
        return rows
