"""What to simulate: single spectra, or the cube of a disk galaxy."""

import numpy as np

from losvd import FWHM_PER_SIGMA, Floats, Footprint, Library, LosvdError, Spectra, load_library

from .observing import Population, Spectrograph, emission, moving_copies, population, unit_noise
from .shapes import Gaussians, each_gaussian, hermite_shape, named_gaussians, sum_of_gaussians
from .structures import Sky
from .truth import Simulation, component_table

MAX_SIMULATED_VALUES = 1_000_000_000  # spectra x pixels
_MAX_VELOCITY = 8000.0  # km/s
_STANDARD = Spectrograph()
_FIELD = 30.0  # arcsec
_BULGE_SIGMA_RATIO = 2.5
_BLOCK = 512  # spaxels at a time


def simulate_spectra(
    shape: str | Gaussians = "gaussian",
    *,
    v: float = 0.0,
    sigma: float = 120.0,
    snr: float = 50.0,
    count: int = 1,
    age: float = 10.0,
    metallicity: float = 0.0,
    age2: float | None = None,
    metallicity2: float | None = None,
    templates: str | Library | None = None,
    instrument: Spectrograph = _STANDARD,
    redshift: float = 0.01,
    correlation: float = 0.0,
    gas: float = 0.0,
    gas_sigma: float = 40.0,
    seed: int = 0,
) -> Simulation:
    """Simulate `count` spectra that differ only in their noise.

    Args:
        shape: one of `SHAPES`, placed at `v` and scaled by `sigma` in km/s; or a list of
            (share, centre, dispersion) of Gaussians.
        snr: per pixel.
        age, metallicity: the nearest population in `templates` is used; Gyr and [M/H].
        age2, metallicity2: for a shape of two Gaussians, the second one's, if they differ.
        correlation: the correlation of the noise in neighbouring pixels.
        gas: the equivalent width of H-beta in angstroms. The other lines are a star-forming
            region's. The gas moves at `v`, with a dispersion of `gas_sigma` km/s.
    """
    _check(count, instrument, snr)
    if isinstance(shape, str):
        velocity = _velocities(abs(v) + 8 * sigma, sigma / 2)
        gaussians = named_gaussians(shape, v, sigma)
    else:
        gaussians = np.array(shape, float)
        _, centres, widths = gaussians.T
        velocity = _velocities(np.max(np.abs(centres) + 6 * widths), widths.min())
    is_pair = len(gaussians) == 2
    if not is_pair and (age2, metallicity2) != (None, None):
        raise LosvdError("a second population needs a shape of two Gaussians, such as double")
    if is_pair:
        parts = each_gaussian(velocity, gaussians)
    elif len(gaussians):
        parts = sum_of_gaussians(velocity, gaussians)[None]
    else:
        parts = hermite_shape(velocity, v, sigma)[None]
    library = _library(templates)
    stars = _two_populations(library, age, metallicity, age2, metallicity2)
    clean = sum(
        light @ moving_copies(one.flux, library, velocity, instrument, redshift)
        for light, one in zip(parts, stars, strict=False)
    )
    clean = clean + emission(gas, np.array([v]), gas_sigma, instrument, redshift)[0]
    error = np.full((count, len(clean)), np.median(clean) / snr)
    flux = clean + error * unit_noise(error.shape, correlation, np.random.default_rng(seed))
    spectra = Spectra(
        instrument.wavelengths, flux, error, instrument.fwhm, redshift, name="simulated"
    )
    components = None
    if is_pair:
        components = component_table(np.ones(count), np.tile(gaussians, (count, 1, 1)), stars)
    return Simulation(spectra, velocity, np.tile(parts.sum(axis=0), (count, 1)), components)


def simulate_cube(
    size: int = 30,
    *,
    counter_rotating: float = 0.0,
    bulge: float = 0.0,
    core: float = 0.0,
    v_rot: float = 200.0,
    sigma: float = 70.0,
    sigma2: float | None = None,
    pa: float = 30.0,
    inclination: float = 60.0,
    seeing: float = 0.0,
    snr: float = 50.0,
    age: float = 10.0,
    metallicity: float = 0.0,
    age2: float | None = None,
    metallicity2: float | None = None,
    templates: str | Library | None = None,
    instrument: Spectrograph = _STANDARD,
    redshift: float = 0.01,
    correlation: float = 0.0,
    gas: float = 0.0,
    gas_sigma: float = 40.0,
    seed: int = 0,
) -> Simulation:
    """Simulate `size` x `size` spaxels over 30 arcsec of a thin exponential disk.

    Args:
        counter_rotating: the share of the light in a second, counter-rotating disk.
        bulge, core: instead, the share of the field's light in a round, hot bulge, or in a small
            counter-rotating disk.
        v_rot: the rotation curve is v_rot (2 / pi) arctan(r / 2.5 arcsec), in km/s.
        sigma: the outer dispersion in km/s; it is 1.5 times as large at the centre.
        sigma2, age2, metallicity2: the second component's. By default they are the disk's, but a
            bulge's dispersion is 2.5 times as large.
        pa, inclination: degrees.
        seeing: the FWHM of a Gaussian PSF, in arcsec. The truth stays free of it.
        snr: per pixel at the centre; the noise is that of the photons plus a faint sky.

    The other arguments are those of `simulate_spectra`; any gas rotates with the main disk.
    """
    _check(size**2, instrument, snr)
    share = counter_rotating + bulge + core
    if np.count_nonzero([counter_rotating, bulge, core]) > 1:
        raise LosvdError("choose one second component: counter-rotating, bulge or core")
    if size < 2 or not (0 <= share <= 1 and 0 <= inclination < 90):
        raise LosvdError(
            "a cube needs a size of 2 or more, a share of 0-1 and an inclination below 90"
        )
    if not 0 <= seeing <= _FIELD / 3:
        raise LosvdError(f"the seeing must be from 0 to {_FIELD / 3:g} arcsec")
    if not share and (age2, metallicity2, sigma2) != (None, None, None):
        raise LosvdError("there is no second component; add a counter-rotating disk, bulge or core")
    if sigma2 is None:
        sigma2 = _BULGE_SIGMA_RATIO * sigma if bulge else sigma
    velocity = _velocities(abs(v_rot) + 8 * max(sigma, sigma2), min(sigma, sigma2))

    footprint = _square_field(size)
    x, y = footprint.x.ravel(), footprint.y.ravel()
    sky = Sky.of(x, y, pa, inclination)
    disk, second = sky.disk(v_rot, sigma), sky.disk(-v_rot, sigma2)
    if bulge or core:
        second = (sky.bulge if bulge else sky.core)(v_rot, sigma2)
    # The second component holds its share of the light in the whole field.
    scales = np.array([1 - share, share * disk.light.sum() / second.light.sum()])
    light = np.column_stack([disk.light, second.light]) * scales / scales.sum()
    brightness = light.sum(axis=1)
    moments = np.transpose([disk[1:], second[1:]], (2, 0, 1))
    gaussians = np.dstack([light / brightness[:, None], moments])

    library = _library(templates)
    stars = _two_populations(library, age, metallicity, age2, metallicity2)
    present = stars if share else stars[:1]
    copies = np.vstack(
        [moving_copies(one.flux, library, velocity, instrument, redshift) for one in present]
    )
    losvd = np.empty((len(x), len(velocity)))
    flux, error = np.empty((2, len(x), copies.shape[1]), np.float32)
    rng, seen = np.random.default_rng(seed), _blurred(brightness, size, seeing)
    sharp = np.empty_like(flux) if seeing else None
    for block in (slice(start, start + _BLOCK) for start in range(0, len(x), _BLOCK)):
        parts = each_gaussian(velocity, gaussians[block, : len(present)])
        losvd[block] = parts.sum(axis=1)
        error[block] = np.sqrt((seen[block, None] + 0.02) / 1.02) / snr
        noise = error[block] * unit_noise(error[block].shape, correlation, rng)
        lines = emission(gas, disk.v[block], gas_sigma, instrument, redshift)
        starlight = parts.reshape(len(parts), -1) @ copies
        flux[block] = brightness[block, None] * (starlight + lines) + noise
        if sharp is not None:
            sharp[block] = flux[block] - noise
    if sharp is not None:
        flux += _blurred(sharp, size, seeing) - sharp
    spectra = Spectra(
        instrument.wavelengths,
        flux,
        error,
        instrument.fwhm,
        redshift,
        x,
        y,
        footprint,
        psf_fwhm=seeing or None,
        name="simulated disk",
    )
    components = component_table(brightness, gaussians, stars) if share else None
    return Simulation(spectra, velocity, losvd, components)


def _blurred(values: Floats, size: int, seeing: float) -> Floats:
    """Return (size^2, ...) values as seen through a Gaussian of this FWHM in arcsec."""
    from scipy.ndimage import gaussian_filter

    images = values.reshape(size, size, -1)
    width = seeing / FWHM_PER_SIGMA * size / _FIELD
    return gaussian_filter(images, width, mode="nearest", axes=(0, 1)).reshape(values.shape)


def _two_populations(
    library: Library, age: float, metallicity: float, age2: float | None, metallicity2: float | None
) -> list[Population]:
    """Return both components' stars; the second's are like the first's unless stated."""
    age2 = age if age2 is None else age2
    metallicity2 = metallicity if metallicity2 is None else metallicity2
    return [population(library, age, metallicity), population(library, age2, metallicity2)]


def _check(spectra: int, instrument: Spectrograph, snr: float) -> None:
    if not (spectra > 0 and snr > 0 and instrument.pixel > 0 and instrument.high > instrument.low):
        raise LosvdError("the count, the S/N, the pixel size and the range must all be positive")
    if spectra * (instrument.high - instrument.low) / instrument.pixel > MAX_SIMULATED_VALUES:
        raise LosvdError(
            f"that is over the limit of {MAX_SIMULATED_VALUES:,} values; simulate less"
        )


def _library(templates: str | Library | None) -> Library:
    return templates if isinstance(templates, Library) else load_library(templates)


def _velocities(half_range: float, narrowest: float) -> Floats:
    if not (narrowest >= 2 and half_range <= _MAX_VELOCITY):
        raise LosvdError("sigma must lie between 4 and about 900 km/s")
    step = min(narrowest / 4, 10.0)
    return step * np.arange(-np.ceil(half_range / step), np.ceil(half_range / step) + 1)


def _square_field(size: int) -> Footprint:
    from astropy.wcs import WCS

    pixel = _FIELD / size
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = "RA---TAN", "DEC--TAN"
    wcs.wcs.crval, wcs.wcs.crpix = (180, 0), [(size + 1) / 2] * 2
    wcs.wcs.cdelt = -pixel / 3600, pixel / 3600
    x, y = np.meshgrid(*[pixel * (np.arange(size) - (size - 1) / 2)] * 2)
    return Footprint(np.arange(size**2).reshape(size, size), x, y, wcs.to_header_string())
