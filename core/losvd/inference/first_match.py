"""Finds the Gaussian LOSVD with which the mean template best matches a spectrum's lines.

This is a matched filter on the detector's own pixels, near a known redshift. It keeps the overlaps
between the shifted templates, so it measures the dispersion and the significance of the lines too.
The search over all redshifts, in `prepare.line_matching`, is too wide for that: it rebins the
spectrum and uses Fourier transforms, and gives only a redshift.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import Floats
from losvd.base.robust import robust_deviation
from losvd.model.grid import gaussian, regular_grid
from losvd.model.least_squares import linear_fit, orthonormal
from losvd.model.noise import Noise
from losvd.model.segment import Segment

_STEP = 60.0  # km/s
_SEARCH_SIGMA, _DEFAULT_SIGMA = 120.0, 150.0  # km/s
_SIGMAS = np.geomspace(30, 600, 14)  # km/s
_WINGS = 1100.0  # km/s beyond the furthest centre
_MOST_PIXELS = 1200
_DETECTED, _CERTAIN = 5.0, 12.0  # sigma
_CONTINUUM_SCALE = 1800.0  # km/s


class FirstMatch(NamedTuple):
    """The best Gaussian LOSVD, in km/s, and the signal-to-noise ratio of all the lines together.

    Attributes:
        expected: the significance that the lines would have if they were as deep as the mean
            template's, and only the noise scattered the data.
    """

    velocity: float
    sigma: float
    significance: float
    expected: float

    @property
    def detected(self) -> bool:
        """Whether the match is too strong to be due to noise."""
        return self.significance > _DETECTED

    @property
    def is_certain(self) -> bool:
        """Whether the match is too strong to be due to emission lines or template mismatch."""
        return self.significance > _CERTAIN


def first_match(
    spectra: Sequence[tuple[Segment, Floats, Noise]], reach: float, centre: float, within: float
) -> FirstMatch:
    """Match each segment's (P,) starlight, at velocities `within` so many km/s of the `centre`.

    The templates can be shifted by up to `reach` km/s.
    """
    centre = float(np.clip(centre, 400 - reach, reach - 400))
    within = min(within, max(reach - 700 - abs(centre), 400))
    ends = np.clip([centre - within - _WINGS, centre + within + _WINGS], -reach, reach)
    velocity = regular_grid(ends[0], ends[1], _STEP)
    overlap, power, noise_power = map(
        sum, zip(*(_correlate(*one, velocity) for one in spectra), strict=True)
    )

    noise_ratio = np.sqrt(np.trace(noise_power) / (np.trace(power) + 1e-300))

    def best(centres: Floats, sigmas: Floats) -> FirstMatch:
        centre, sigma = np.reshape(np.meshgrid(centres, sigmas), (2, -1))
        shapes = gaussian(velocity, centre[:, None], sigma[:, None])
        strength = np.sqrt(np.sum((shapes @ power) * shapes, axis=1)) + 1e-30
        score, expected = shapes @ overlap / strength, strength * noise_ratio
        return FirstMatch(
            *(float(one[np.argmax(score)]) for one in (centre, sigma, score, expected))
        )

    lines = best(velocity[np.abs(velocity - centre) <= within], np.array([_SEARCH_SIGMA]))
    lines = best(lines.velocity + np.arange(-90, 91, 30), _SIGMAS)
    if lines.detected:
        return lines
    return best(np.array([centre]), np.array([_DEFAULT_SIGMA]))._replace(
        significance=lines.significance
    )


def _correlate(
    segment: Segment, flux: Floats, noise: Noise, velocity: Floats
) -> tuple[Floats, ...]:
    """Return the (V,) products of shifted templates with the data, and (V, V) with each other.

    Both are in units of the data's total scatter, which includes the lines. The third result is the
    (V, V) products again, in units of the noise alone.
    """
    mean_only = np.eye(segment.templates.spectra.shape[1])[0]
    weight, level = noise.used / noise.error, segment.smooth(flux, noise.weight)
    # To save time, a long spectrum is cut to the pixels that carry the most velocity information.
    slope = np.gradient(segment.templates.shifted(mean_only, np.zeros(1))[:, 0])
    strength = np.convolve((slope * level * weight) ** 2, np.ones(101))[50:-50]
    kept = np.sort(np.argsort(-strength * noise.used)[: min(_MOST_PIXELS, noise.used.sum())])

    # The continuum absorbs broad emission. Regions that it cannot follow are down-weighted.
    hats = segment.spectrum.hat_functions(_CONTINUUM_SCALE)
    continuum = hats @ linear_fit(hats, flux, weight)
    residual = (flux - continuum) / noise.error
    roughness = np.abs(np.convolve(residual * noise.used, np.ones(9), "same"))
    roughness = hats @ (roughness @ hats / hats.sum(axis=0))
    taper = np.minimum(1, 1.3 * np.median(roughness) / np.maximum(roughness, 1e-30)) ** 2
    smooth = orthonormal((hats * (weight * taper)[:, None])[kept])
    lines = (residual * taper)[kept]
    lines -= smooth @ (smooth.T @ lines)
    # Emission lines and cosmic rays are clipped, or they would outweigh the absorption lines.
    scatter = robust_deviation(lines)
    lines = np.clip(lines / scatter, -8, 2.5)
    shifted = segment.templates.at_pixels(kept).shifted(mean_only, velocity)
    shifted *= (level * weight * taper)[kept, None] / scatter
    shifted -= smooth @ (smooth.T @ shifted)
    # Second differences measure the noise with little of the lines; 1.3 allows for correlation.
    noise_share = 1.3 * robust_deviation(2 * lines[2:-2] - lines[:-4] - lines[4:]) / np.sqrt(6)
    power = shifted.T @ shifted
    return lines @ shifted, power, power / np.clip(noise_share, 0.01, 1) ** 2
