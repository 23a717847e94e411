"""Whole galaxies with known kinematics, observed as a fibre bundle's cube is.

Each is a sum of bodies with a density, a streaming motion and a dispersion in three dimensions,
integrated along the line of sight. Nothing here is shared with the fit, and the stars are of
another library.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS
from scipy import interpolate, ndimage, signal

import losvd
from losvd.prepare.libraries import read_library

REDSHIFT, PIXEL, LIGHT_SPEED = 0.02, 0.5, 299792.458
INSTRUMENTAL = 72.0  # km/s
_FINE = 3  # samples to a spaxel's side
_STEP = LIGHT_SPEED * np.log(10) * 1e-4 / 3  # km/s; a third of a pixel
_VELOCITY = _STEP * np.arange(-50, 51)
_NOISE_KERNEL = 1.1  # spaxels
_GAS = {4861.33: 1.0, 4958.91: 0.25, 5006.84: 0.75, 6562.8: 3.0, 6583.45: 1.2, 4340.46: 0.47}


@dataclass(frozen=True)
class Body:
    """Lengths are in arcsec, speeds in km/s and angles in degrees.

    Attributes:
        size, thickness, sersic: the density is exp(-(m / size)^(1 / sersic)) on spheroids.
        speed, turnover: of the rotation.
        sigma: at the centre; it falls by `cooling` towards large radii.
        bar: the strength of an oval distortion in density and motion.
        gas: the peak of H-beta over the continuum.
    """

    light: float
    size: float
    thickness: float
    speed: float
    sigma: float
    age: float
    sersic: float = 1.0
    turnover: float = 2.0
    cooling: float = 0.4
    bar: float = 0.0
    gas: float = 0.0
    inclination: float | None = None
    pa: float | None = None
    offset: tuple[float, float, float] = (0, 0, 0)  # x, y and velocity


class Design(NamedTuple):
    """A galaxy, the S/N of its brightest spaxel, and its aperture's radius and ellipticity."""

    bodies: list[Body]
    inclination: float
    pa: float
    snr: float
    radius: float = 5.0
    ellipticity: float = 0.0


_DISK = Body(0.8, 3.2, 0.12, 190, 70, 3, cooling=0.55)
_BULGE = Body(0.2, 0.03, 0.75, 60, 140, 10, sersic=2.5, cooling=0.2)
_GIANT = Body(1, 0.012, 0.75, 0, 250, 11, sersic=3.2, cooling=0.25)
GALAXIES = {
    "barred": Design([replace(_DISK, bar=0.25), _BULGE], 52, 120, 55, 5.5, 0.35),
    "face_on": Design([replace(_DISK, sigma=55), replace(_BULGE, light=0.1)], 12, 60, 50),
    "still": Design([_GIANT], 80, 20, 65, 5, 0.2),
    "gassy": Design(
        [replace(_DISK, age=1.5, gas=1.5, speed=160), replace(_BULGE, light=0.08)],
        62,
        250,
        45,
        5.5,
        0.45,
    ),
    "merger": Design(
        [
            replace(_DISK, light=0.5, size=2.4, speed=150, sigma=90),
            _BULGE,
            Body(0.25, 0.3, 0.5, 110, 90, 6, 1.5, 1, inclination=70, pa=300, offset=(4.5, -3, 180)),
        ],
        45,
        20,
        50,
        5,
        0.2,
    ),
    "decoupled": Design(
        [
            replace(_GIANT, speed=70, sigma=200, turnover=4),
            Body(0.06, 0.6, 0.2, -170, 70, 7, turnover=0.6),
        ],
        65,
        200,
        75,
        5,
        0.2,
    ),
    "dwarf": Design([Body(1, 2.8, 0.3, 75, 42, 2, turnover=3.5, cooling=0.2)], 58, 310, 15, 5, 0.4),
    "s0": Design(
        [
            Body(0.6, 3.5, 0.2, 210, 110, 8, turnover=2.5),
            replace(_BULGE, light=0.4, size=0.04, sigma=170),
        ],
        74,
        80,
        55,
        5,
        0.45,
    ),
}


class Truth(NamedTuple):
    """(n, n) maps of the light and its mean velocity and dispersion."""

    flux: np.ndarray
    mean: np.ndarray
    std: np.ndarray


class Mock(NamedTuple):
    """A cube in MaNGA's layout, and its truth without seeing and with it."""

    cube: fits.HDUList
    sharp: Truth
    seen: Truth
    observed: np.ndarray
    design: Design

    def region(self, radii: float = 1.6) -> np.ndarray:
        """Return (n, n), true at the observed spaxels within so many aperture radii."""
        x, y = _positions(len(self.observed), 1)
        along, across = _turned(x, y, self.design.pa)
        radius = np.hypot(along, across / (1 - self.design.ellipticity))
        return self.observed & (radius < radii * self.design.radius)

    def lambda_r(self, flux: np.ndarray, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        """Return that of (..., n, n) maps, within the aperture."""
        inside = self.region(1)
        flux, mean, std = (one[..., inside] for one in np.broadcast_arrays(flux, mean, std))
        moving = mean - np.average(mean, -1, flux, keepdims=True)
        weight = flux * np.hypot(*_positions(len(inside), 1))[inside]
        return np.sum(weight * abs(moving), -1) / np.sum(weight * np.hypot(moving, std), -1)


def observe(
    design: Design,
    seed: int = 0,
    *,
    size: int = 44,
    seeing: float = 2.5,
    window: tuple[float, float] = (4770, 5530),
    library: losvd.Library | None = None,
    sky: float = 0.0,
) -> Mock:
    """Return the galaxy in a Moffat PSF, with noise that is correlated between spaxels.

    `sky` is the strength of residual sky lines in every spaxel, in units of the noise.
    """
    rng, margin = np.random.default_rng(seed), int(2 * seeing / PIXEL)
    padded, inner = size + 2 * margin, (slice(margin, margin + size),) * 2
    psf = _moffat(seeing, 2 * padded - 1)
    log_rest = np.arange(*np.log(window), 3 * _STEP / LIGHT_SPEED)
    sharp = [_projected(body, design, padded) for body in design.bodies]
    seen = [signal.fftconvolve(one, psf[..., None], "same", (0, 1))[inner] for one in sharp]
    flux = sum(
        one @ _shifted_spectra(body, log_rest, library or _elodie())
        for one, body in zip(seen, design.bodies, strict=True)
    )
    level = np.median(flux, axis=-1, keepdims=True)
    error = level.max() / design.snr * np.sqrt(0.6 + 0.4 * level / level.max()) + 0 * flux
    noise = ndimage.gaussian_filter(
        rng.normal(size=flux.shape), _NOISE_KERNEL, mode="wrap", axes=(0, 1)
    )
    lines = ndimage.gaussian_filter1d(rng.normal(size=len(log_rest)) ** 3, 1)
    flux = flux + error * noise / noise.std() + sky * error.min() * (0.3 + lines / lines.std())
    observed = np.hypot(*_positions(size, 1)) < PIXEL * size / 2

    air = np.exp(log_rest) * (1 + REDSHIFT)
    vacuum = losvd.Wavelengths(air, "air").to("vacuum")
    world = WCS(naxis=3)
    world.wcs.ctype, world.wcs.cunit = ["RA---TAN", "DEC--TAN", "WAVE-LOG"], ["deg", "deg", "m"]
    world.wcs.crpix, world.wcs.crval = [(size + 1) / 2] * 2 + [1], [150, 2, vacuum[0] * 1e-10]
    world.wcs.cdelt = [-PIXEL / 3600, PIXEL / 3600, (vacuum[1] - vacuum[0]) * 1e-10]
    planes = {
        "FLUX": flux / level.max(),
        "IVAR": observed[..., None] * (level.max() / error) ** 2,
        "LSFPOST": 0 * flux + vacuum * INSTRUMENTAL / LIGHT_SPEED,
    }
    primary = {
        "INSTRUME": "MaNGA",
        "PLATEIFU": "mock",
        "OBJRA": 150.0,
        "OBJDEC": 2.0,
        "GFWHM": seeing,
    }
    cube = fits.HDUList([fits.PrimaryHDU(header=fits.Header(primary))])
    for name, values in planes.items():
        cube.append(fits.ImageHDU(np.moveaxis(values, -1, 0).astype("f4"), world.to_header(), name))
    cube.append(fits.ImageHDU(np.zeros(cube["FLUX"].shape, "i4"), name="MASK"))
    cube.append(fits.ImageHDU(vacuum, name="WAVE"))
    cube.append(fits.ImageHDU(_moffat(seeing, size | 1).astype("f4"), name="GPSF"))
    cube.append(_correlation_table(size))
    return Mock(cube, _moments(sum(sharp)[inner]), _moments(sum(seen)), observed, design)


@cache
def _elodie() -> losvd.Library:
    return read_library("elodie", losvd.Registry())


def _positions(size: int, fine: int) -> tuple[np.ndarray, np.ndarray]:
    """Return x to the west and y to the north."""
    y, x = PIXEL / fine * (np.indices((size * fine,) * 2) - (size * fine - 1) / 2)
    return x, y


def _turned(x: np.ndarray, y: np.ndarray, pa: float) -> tuple[np.ndarray, np.ndarray]:
    sin, cos = np.sin(np.radians(pa)), np.cos(np.radians(pa))
    return y * cos - x * sin, x * cos + y * sin


def _moffat(fwhm: float, size: int, beta: float = 3.5) -> np.ndarray:
    profile = (
        1 + 4 * (2 ** (1 / beta) - 1) * (np.hypot(*_positions(size, 1)) / fwhm) ** 2
    ) ** -beta
    return profile / profile.sum()


def _projected(body: Body, design: Design, size: int) -> np.ndarray:
    """Return the (size, size, V) light of a body at each velocity."""
    fine = _FINE if size < 100 else 1
    x, y = _positions(size, fine)
    pa = design.pa if body.pa is None else body.pa
    along, across = _turned(x - body.offset[0] - 0.11, y - body.offset[1] + 0.07, pa)
    tilt = np.radians(design.inclination if body.inclination is None else body.inclination)
    sin, cos = np.sin(tilt), np.cos(tilt)
    # The sight line is sampled most finely where it passes nearest to the body's centre.
    curvature = sin**2 + (cos / body.thickness) ** 2
    nearest = across * sin * cos * (body.thickness**-2 - 1) / curvature
    losvd = np.zeros((*x.shape, len(_VELOCITY)), np.float32)
    for step in np.linspace(-5, 5, 21):
        depth = nearest + 0.3 * np.sinh(step) / np.sqrt(curvature)
        inplane, height = across * cos + depth * sin, depth * cos - across * sin
        radius, angle = np.hypot(along, inplane), np.arctan2(inplane, along)
        oval = body.bar * radius / 2.5 * np.exp(1 - radius / 2.5) * np.exp(2j * (angle - 0.8))
        spheroid = np.sqrt(radius**2 + (height / body.thickness) ** 2 + 0.01)
        density = np.exp(1.5 * oval.real - (spheroid / body.size) ** (1 / body.sersic))
        speed = body.speed * np.tanh(radius / body.turnover) * radius / np.hypot(radius, height)
        mean = sin * speed * ((1 - oval.real) * np.cos(angle) - oval.imag * np.sin(angle))
        sigma = body.sigma * (1 - body.cooling * np.tanh(spheroid / 6)) * (0.75 + 0.25 * sin)
        offset = ((_VELOCITY - (mean + body.offset[2])[..., None]) / sigma[..., None]).astype("f4")
        height = (density * np.cosh(step) / sigma).astype("f4")
        losvd += height[..., None] * np.exp(-0.5 * np.minimum(offset**2, 60))
    losvd = losvd.reshape(size, fine, size, fine, -1).sum(axis=(1, 3), dtype=float)
    return losvd * body.light / losvd.sum()


def _shifted_spectra(body: Body, log_rest: np.ndarray, library: losvd.Library) -> np.ndarray:
    """Return the (V, P) spectrum of a body's stars and gas at each velocity."""
    closeness = (
        np.log(library.ages / body.age) ** 2 / 0.15 + (library.metallicities + 0.1) ** 2 / 0.05
    )
    weights = np.exp(closeness.min() - closeness)
    fine = np.arange(log_rest[0] - 0.01, log_rest[-1] + 0.01, _STEP / LIGHT_SPEED / 3)
    air, wavelength = library.wavelengths.to("air"), np.exp(fine)
    flux = (
        np.nan_to_num(library.flux)
        / np.nanmedian(library.flux[:, abs(air - 5150) < 350], 1)[:, None]
    )
    # Linear interpolation would broaden the lines by 0.4 of the library's pixel.
    stars = interpolate.make_interp_spline(air, weights @ flux / weights.sum(), k=5)(wavelength)
    own = np.median(library.fwhm) / 2.3548 / np.exp(log_rest.mean()) * LIGHT_SPEED
    spectrum = ndimage.gaussian_filter1d(stars, np.sqrt(INSTRUMENTAL**2 - own**2) / (_STEP / 3))
    for at, strength in _GAS.items():
        spectrum += (
            body.gas
            * strength
            * np.exp(-0.5 * (LIGHT_SPEED * np.log(wavelength / at) / INSTRUMENTAL) ** 2)
        )
    return np.interp(log_rest - _VELOCITY[:, None] / LIGHT_SPEED, fine, spectrum)


def _moments(losvd: np.ndarray) -> Truth:
    flux = losvd.sum(axis=-1)
    mean = losvd @ _VELOCITY / flux
    return Truth(flux, mean, np.sqrt(losvd @ _VELOCITY**2 / flux - mean**2))


def _correlation_table(size: int) -> fits.BinTableHDU:
    """Return the upper triangle of the noise's correlation, as MaNGA tabulates it."""
    row, column, down, across = np.mgrid[:size, :size, 0:7, -6:7].reshape(4, -1)
    rho = np.exp(-(down**2 + across**2) / (4 * _NOISE_KERNEL**2))
    kept = (rho > 1e-3) & ((down > 0) | (across >= 0)) & (row + down < size)
    kept &= (column + across >= 0) & (column + across < size)
    values = column, row, column + across, row + down, rho
    names = "INDXI_C1", "INDXI_C2", "INDXJ_C1", "INDXJ_C2", "RHOIJ"
    table = np.rec.fromarrays([one[kept] for one in values], names=names)
    header = fits.Header({"COVTYPE": "Correlation", "COVSHAPE": f"({size**2},{size**2})"})
    return fits.BinTableHDU(table, header, "GCORREL")
