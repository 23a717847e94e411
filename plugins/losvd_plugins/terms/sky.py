"""Residual sky: features in the observed frame that were under- or over-subtracted."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from losvd import (
    SPEED_OF_LIGHT,
    BinArray,
    Floats,
    Ints,
    LosvdError,
    Pixels,
    Run,
    SparseRows,
    Spectra,
    Term,
    TermModel,
    TermPrior,
)

log = logging.getLogger(__name__)

# The sky's bands vary independently, so the sky spectrum has a scale factor at this spacing.
_KNOT_SPACING = 12000.0  # km/s
_SCATTER = 0.15  # the fractional scatter of the residual sky between spaxels
_SHIFT = 0.1  # pixels; the scatter of the sky lines' positions

_SKY_MODEL = BinArray(
    "sky_model",
    "",
    "the residual sky's part of `model`",
    ("pixel",),
    dtype="float32",
    location="spectra/sky_model",
)


@dataclass(frozen=True)
class Sky(Term):
    """Residual sky, from the spectrum given by --sky or from a field's faintest spaxels."""

    name = "sky"
    priority = -10

    def prepare(self, run: Run) -> Term | None:
        if run.sky is not None:
            return _SkyOfRun(
                *_given(run.sky, run), np.empty((0, len(run.binned.wavelengths))), None
            )
        field = run.spectra
        if run.settings.sky != "auto" or field is None or field.x is None or field.bins is not None:
            return None
        from .faint_spaxels import sky_in_faint_spaxels

        if (found := sky_in_faint_spaxels(run)) is None:
            return None
        log.info("The faintest spaxels show residual sky, which is fitted; --sky none ignores it.")
        labels = run.binned.spectrum_bin
        return _SkyOfRun(*found, np.bincount(labels[labels >= 0], minlength=len(run.binned)))

    def start(self, pixels: Pixels, velocity: float) -> Sequence[TermModel]:
        return ()


def _given(sky: Spectra, run: Run) -> tuple[Floats, Floats]:
    """Return the features of a sky spectrum and their variance, on the binned spectra's pixels."""
    from .faint_spaxels import features, mean_spectrum

    wanted = run.binned.wavelengths
    at = sky.wavelengths.values if sky.wavelengths.assumed else sky.wavelengths.to(wanted.medium)
    flux, variance = mean_spectrum(sky, np.arange(len(sky)), slice(None))
    known = np.isfinite(flux)
    if np.count_nonzero(known & (at > wanted.values[0]) & (at < wanted.values[-1])) < 2:
        raise LosvdError(
            f"{run.settings.sky} has no flux at {wanted.values[0]:.0f}-{wanted.values[-1]:.0f} A, "
            "where the spectra are fitted; give a sky spectrum in the observed frame"
        )
    on_pixels = np.interp(wanted.values, at[known], flux[known], np.nan, np.nan)
    noise = np.interp(wanted.values, at[known], variance[known], 0, 0)
    return features(on_pixels), noise


@dataclass(frozen=True, eq=False)
class _SkyOfRun(Sky):
    """A (P,) spectrum and its variance: of one spaxel, if each bin's `spaxels` are given.

    Attributes:
        galaxy: (m, P) how much of the galaxy's own lines may be left in the spectrum.
    """

    spectrum: Floats
    variance: Floats
    galaxy: Floats
    spaxels: Ints | None

    def declarations(self) -> Sequence[BinArray]:
        return [_SKY_MODEL]

    def start(self, pixels: Pixels, velocity: float) -> Sequence[TermModel]:
        count = 1 if self.spaxels is None else self.spaxels[pixels.number]
        slope = np.gradient(self.spectrum)
        sky, *changes = (
            count / pixels.unit * one[pixels.index]
            for one in (self.spectrum, slope, np.gradient(slope))
        )
        if not sky[pixels.usable].any():
            return []
        variance = (count / pixels.unit) ** 2 * self.variance[pixels.index]
        position = SPEED_OF_LIGHT * np.log(pixels.rest / pixels.rest[0]) / _KNOT_SPACING
        hats = (1 - np.abs(position - np.arange(position[-1] + 1)[:, None])).clip(0)
        shapes = np.vstack([sky, *changes, hats * sky])
        if self.spaxels is None:
            # Its unit and its sign are unknown; its lines are at most as bright as the galaxy.
            centre, size = 0.0, 1 / np.abs(sky[pixels.usable]).max()
            scales = size * np.array([3, _SHIFT, _SHIFT, *[_SCATTER] * len(hats)])
        else:
            centre = 1.0
            scales = np.array([_SCATTER, _SHIFT, _SHIFT, *[_SCATTER / 3] * len(hats)])
        start = centre * np.eye(len(shapes))[0]
        galaxy = count / pixels.unit * self.galaxy[:, pixels.index]
        return [ResidualSky(shapes, variance, galaxy, start, TermPrior.independent(start, scales))]


@dataclass(frozen=True, eq=False)
class ResidualSky(TermModel):
    """The sum of (n, P) `shapes`: a sky spectrum, its derivatives by shift and width, and pieces.

    Attributes:
        noise: (P,) the variance of that spectrum.
        galaxy: (m, P) its errors that look like the galaxy's lines.
    """

    array = _SKY_MODEL.name

    shapes: Floats
    noise: Floats
    galaxy: Floats
    parameters: Floats
    prior: TermPrior

    def light(self) -> tuple[Floats, SparseRows]:
        return self.parameters @ self.shapes, SparseRows.of(self.shapes)

    def at(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)

    def undetected(self) -> SparseRows:
        return SparseRows.of(self.galaxy)

    def variance(self) -> Floats:
        return self.parameters[0] ** 2 * self.noise
