"""Builds small input files, and reads and bins them as a run would."""

import re
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d

from losvd import Footprint, LosvdError, Registry, Settings, Spectra, Wavelengths
from losvd.pipeline.inputs import read_arms
from losvd.prepare.binning import bin_spectra
from losvd.registry import LIBRARY, READER
from losvd.testing import check_reader

AXIS = {"CRVAL1": 4800.0, "CDELT1": 1.25, "CRPIX1": 1.0}
CUBE = {
    "CTYPE1": "RA---TAN",
    "CTYPE2": "DEC--TAN",
    "CRVAL1": 150.0,
    "CRVAL2": 60.0,
    "CRPIX1": 1.0,
    "CRPIX2": 1.0,
    "CD1_1": -1 / 3600,
    "CD2_2": 1 / 3600,
    "CTYPE3": "AWAV",
    "CRVAL3": 4800.0,
    "CRPIX3": 1.0,
    "CD3_3": 1.25,
}


def write(path, primary=None, header=(), **extensions):
    """Write a FITS file. An extension is an array, an (array, header) pair or an HDU."""
    hdus = [fits.PrimaryHDU(primary)]
    hdus[0].header.update(header)
    for name, content in extensions.items():
        if isinstance(content, fits.BinTableHDU):
            content.name = name
            hdus.append(content)
            continue
        data, cards = content if isinstance(content, tuple) else (content, {})
        hdus.append(fits.ImageHDU(data, name=name))
        hdus[-1].header.update(cards)
    fits.HDUList(hdus).writeto(path, overwrite=True)
    return path


def read(path, expected, **options):
    """Read a file with the reader that recognises it, which must be the expected one."""
    registry = Registry(options={expected: options} if options else None)
    reader = registry.choose(READER, lambda candidate: candidate.recognises(path))
    assert (reader.name, registry.problems) == (expected, [])
    return check_reader(reader, path)


def table(columns, units=None, header=()):
    """Return a table extension."""
    hdu = fits.table_to_hdu(Table(columns, units=units))
    hdu.header.update(header)
    return hdu


def prepared(source, **settings):
    """Read and check a source as a run does."""
    chosen = Settings.parse(settings)
    return read_arms([source], chosen, Registry(options=chosen.options))[0]


def advised(source, cause):
    """Expect a refusal for `cause`, and read the source with the first option that it advises."""
    with pytest.raises(LosvdError, match=cause) as refusal:
        prepared(source)
    advice = re.search(r"-O (\w+)\.(\w+)=(\S+)|--(\w+) ([\w-]+)", str(refusal.value))
    reader, option, value, setting, word = advice.groups()
    return prepared(
        source, **({setting: word} if setting else {"options": {reader: {option: value}}})
    )


def binned(spectra, binning=None, snr=50, floor=1, pixels=slice(None), **options):
    """Bin spectra, supplying a resolution and a redshift where they have none."""
    spectra = replace(
        spectra,
        fwhm=2.5 if spectra.fwhm is None else spectra.fwhm,
        redshift=0.0 if spectra.redshift is None else spectra.redshift,
    )
    registry = Registry(options={binning: options} if options else None)
    return bin_spectra(spectra, pixels, registry, binning=binning, target_snr=snr, min_snr=floor)


def field(image, spectrum=None, wavelengths=None, **rest):
    """Return a noiseless field of 1 arcsec spaxels with errors of 1: the image is their S/N."""
    spectrum = np.ones(40) if spectrum is None else spectrum
    wavelengths = wavelengths or Wavelengths(4800 + np.arange(spectrum.size), "air")
    y, x = (steps - steps.mean() for steps in np.indices(image.shape))
    flux = np.outer(image, spectrum)
    rest.setdefault("error", np.ones_like(flux))
    footprint = Footprint(np.arange(image.size).reshape(image.shape), x, y)
    return Spectra(wavelengths, flux, x=x.ravel(), y=y.ravel(), footprint=footprint, **rest)


def default_library():
    return Registry().create(LIBRARY, "miuscat").load(None)


def galaxy(wavelengths, redshift, sigma=120.0):
    """Return an old population at the library's resolution, normalised to 1."""
    library = default_library()
    old = np.argmin(np.abs(library.ages - 10) + 10 * np.abs(library.metallicities))
    grid = np.geomspace(3500, 9400, 30_000)
    fine = np.interp(grid, library.wavelengths.values, library.flux[old])
    fine = gaussian_filter1d(fine, sigma / 299792.458 / np.log(grid[1] / grid[0]))
    flux = np.interp(wavelengths.at_rest(redshift), grid, fine)
    return flux / np.median(flux)
