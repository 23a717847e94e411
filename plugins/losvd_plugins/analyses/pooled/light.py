"""The galaxy's surface brightness free of seeing, from its image.

A sum of concentric elliptical Gaussians, fitted through the PSF, supplies the central cusp that
the image alone cannot; a companion has a sum of its own. Richardson-Lucy iterations from there add
what is not elliptical.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize, sparse

from losvd import Floats

_AXIS_RATIOS = (1.0, 0.7, 0.45, 0.25)
_WIDTH_RATIO = 1.6  # of successive Gaussians
_MODEL_ERROR = 0.01  # of the flux; no galaxy is more exactly elliptical
_ITERATIONS = 20
_FLATTEST = 0.3
# A companion is brighter than the opposite side of the galaxy by this factor and this many sigma.
_COMPANION_CONTRAST, _COMPANION_SNR = 1.8, 25.0
_MOST_COMPANIONS = 3


class Ellipse(NamedTuple):
    """An isophote: its centre in arcsec, its major axis in radians from x towards y, its shape."""

    x: float
    y: float
    angle: float = 0.0
    axis_ratio: float = 1.0

    def circularised(self, position: Floats) -> Floats:
        """Return (...) complex coordinates of (..., 2) positions, in which this is a circle."""
        turned = (position @ [1, 1j] - complex(self.x, self.y)) * np.exp(-1j * self.angle)
        return turned.real + 1j * turned.imag / self.axis_ratio


class Image(NamedTuple):
    """C measurements of the light on a grid.

    Attributes:
        position: (ny, nx, 2) arcsec.
        average: (C, ny nx) the spaxels that each measurement is the mean of.
        flux, error: (C,).
        pixel: the side of a spaxel, in arcsec.
    """

    position: Floats
    average: sparse.csr_array
    flux: Floats
    error: Floats
    pixel: float


def blurring(kernel: Floats, shape: tuple[int, ...]) -> Callable[[Floats], Floats]:
    """Return the function that convolves (..., ny, nx) images with a kernel of odd sides."""
    reach = np.array(kernel.shape) // 2
    padded = [fft.next_fast_len(int(side), real=True) for side in np.add(shape, reach + 1)]
    padded = np.maximum(padded, kernel.shape).tolist()
    transform = fft.rfft2(kernel, padded)
    rows, columns = map(slice, reach, reach + shape)
    return lambda images: fft.irfft2(fft.rfft2(images, padded) * transform, padded)[
        ..., rows, columns
    ]


def find_sources(image: Image, kernel: Floats) -> list[Ellipse]:
    """Return the centre and mean shape of the galaxy's light, and then of any companions'."""
    blur = blurring(kernel, image.position.shape[:2])
    error = np.hypot(image.error, 3 * _MODEL_ERROR * image.flux)
    first = np.array([[*centre, 0, 0] for centre in _peaks(image)])
    scale = np.array([image.pixel, image.pixel, 0.1, 0.1])

    def sources(steps: Floats) -> list[Ellipse]:
        # The flattening is a vector, so that a round galaxy is no special case.
        return [
            Ellipse(x, y, np.arctan2(*stretch) / 2, max(np.exp(-np.hypot(*stretch)), _FLATTEST))
            for x, y, *stretch in first + scale * (steps.reshape(first.shape) - 1)
        ]

    @lru_cache(2 * len(first))
    def seen(ellipse: Ellipse, largest: float) -> Floats:
        return _measured(image, blur(_gaussians(image, ellipse, largest)))

    def residuals(steps: Floats) -> Floats:
        shapes = np.hstack(list(map(seen, sources(steps), extents)))
        return (shapes @ _amplitudes(shapes, image.flux, error) - image.flux) / error

    start = np.ones(first.size)
    extents = _extents(image, sources(start))
    options = {"loss": "cauchy", "diff_step": 0.01, "ftol": 1e-3, "max_nfev": 15}
    return sources(optimize.least_squares(residuals, start, **options).x)


def deconvolved(image: Image, sources: list[Ellipse], kernel: Floats) -> tuple[Floats, Floats]:
    """Return the (ny, nx) light, which is positive, and the (n, ny, nx) share of each source."""
    shape = image.position.shape[:2]
    blur, reverse = blurring(kernel, shape), blurring(kernel[::-1, ::-1], shape)
    owners, groups = [], []
    for number, (ellipse, extent) in enumerate(zip(sources, _extents(image, sources), strict=True)):
        for ratio in sorted({*(() if number else _AXIS_RATIOS), ellipse.axis_ratio}):
            groups.append(_gaussians(image, ellipse._replace(axis_ratio=ratio), extent))
            owners += [number] * len(groups[-1])
    seen = np.hstack([_measured(image, blur(group)) for group in groups])
    error = stated = np.hypot(image.error, _MODEL_ERROR * image.flux)
    for _ in range(4):
        amplitudes = _amplitudes(seen, image.flux, error)
        # Arms, faint stars and dust lanes are left to the iterations below.
        error = np.hypot(stated, (image.flux - seen @ amplitudes) / 3)
    by_source = np.equal.outer(range(len(sources)), owners) * amplitudes
    parts = np.tensordot(by_source, np.concatenate(groups), 1)
    parts[0] += 0.1 * np.median(image.error)
    light = parts.sum(axis=0)

    spread = (image.average > 0).T.astype(float)
    covered = reverse(spread.sum(axis=1).reshape(shape)).clip(0)
    for _ in range(_ITERATIONS):
        model = _measured(image, blur(light)[None])[:, 0]
        # Where the light is lost in the noise, or no spaxel sees it, it hardly changes.
        excess = (image.flux - model) / (model + 10 * image.error)
        light = light * (1 + reverse((spread @ excess).reshape(shape)) / (covered + 0.1)).clip(0.2)
    return light, parts / parts.sum(axis=0)


def _peaks(image: Image) -> list[Floats]:
    """Return the position of the galaxy's centre, and those of other peaks and lopsided humps."""
    spread, shape = (image.average > 0).T, image.position.shape[:2]
    flux, error = ((spread @ values).reshape(shape) for values in (image.flux, image.error))
    known, grid, stride = error > 0, np.indices(shape), max(min(shape) // 60, 1)
    smooth = ndimage.gaussian_filter(flux, 1) / ndimage.gaussian_filter(known * 1.0, 1).clip(1e-3)
    smooth[~known] = 0
    # A median filter removes stars, so this is the brightest place of an extended source.
    extended = ndimage.median_filter(flux[::stride, ::stride], max(min(shape) // stride // 8, 1))
    near = stride * np.array(np.unravel_index(np.argmax(extended), extended.shape))
    is_summit = known & (smooth == ndimage.maximum_filter(smooth, 5))
    # Of two similar nuclei, the galaxy's is the one nearer to the middle of the light.
    summits = grid[:, is_summit & (smooth >= smooth[tuple(near)] / 2)].T
    middle = np.array(ndimage.center_of_mass((extended - extended.max() / 4).clip(0) + 1e-300))
    centre = summits[np.argmin(np.hypot(*(summits - stride * middle).T))]

    # Bars and pairs of arms cancel against their mirror images.
    opposite = 2 * centre[:, None, None] - grid
    mirrored, has_mirror = (
        ndimage.map_coordinates(one, opposite, order=0) for one in (smooth, known)
    )
    excess = np.where(known, smooth - mirrored, 0)
    is_hump = has_mirror & (excess == ndimage.maximum_filter(excess, 7))
    is_hump &= ~ndimage.binary_dilation(is_summit, np.ones((7, 7)))
    is_peak = (is_summit | is_hump) & (excess > _COMPANION_SNR * error)
    is_peak &= (smooth > _COMPANION_CONTRAST * mirrored) & ndimage.binary_erosion(known)
    brightest = np.argsort(-excess[is_peak])[:_MOST_COMPANIONS]
    return [image.position[tuple(centre)], *image.position[is_peak][brightest]]


def _extents(image: Image, sources: list[Ellipse]) -> list[float]:
    """Return the width of each source's widest Gaussian; a companion's ends at the galaxy."""
    galaxy, *companions = sources
    apart = [float(np.hypot(one.x - galaxy.x, one.y - galaxy.y)) for one in companions]
    return [image.pixel * max(image.position.shape), *(max(gap, image.pixel) for gap in apart)]


def _gaussians(image: Image, ellipse: Ellipse, largest: float) -> Floats:
    """Return (n, ny, nx) Gaussians of all widths up to the `largest`, averaged over each spaxel."""
    place = ellipse._replace(axis_ratio=1).circularised(image.position)
    widths = np.exp(np.arange(np.log(0.6 * image.pixel), np.log(largest), np.log(_WIDTH_RATIO)))
    major, minor = (
        (ratio * widths[:, None, None]) ** 2 + image.pixel**2 / 12
        for ratio in (1, ellipse.axis_ratio)
    )
    return np.exp(np.maximum(-(place.real**2 / major + place.imag**2 / minor) / 2, -60))


def _measured(image: Image, images: Floats) -> Floats:
    """Return the (C, n) measurements of (n, ny, nx) images."""
    return image.average @ images.reshape(len(images), -1).T


def _amplitudes(seen: Floats, flux: Floats, error: Floats) -> Floats:
    """Return the (n,) non-negative amplitudes with which (C, n) shapes best fit the flux."""
    design = seen / error[:, None]
    norm = np.linalg.norm(design, axis=0) + 1e-30
    design = design / norm
    # A slight ridge shares the light between shapes that the image cannot tell apart.
    root = np.linalg.cholesky(design.T @ design + 1e-6 * np.eye(len(norm)))
    return optimize.nnls(root.T, np.linalg.solve(root, (flux / error) @ design))[0] / norm
