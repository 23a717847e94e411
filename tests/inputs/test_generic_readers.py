import gzip

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from input_files import AXIS, CUBE, binned, read, write
from losvd import LosvdError

FLUX = np.random.default_rng(0).normal(10, 0.5, (3, 80))
SIGMA = np.full_like(FLUX, 0.5)


@pytest.mark.parametrize(
    ("extensions", "options"),
    [
        ({"ERROR": SIGMA}, {}),
        ({"VARIANCE": SIGMA**2}, {}),
        ({"IVAR": SIGMA**-2}, {}),
        ({"ERR": (SIGMA**2, {"HDUCLAS3": "MSE"})}, {}),
        ({"ERR": SIGMA**2}, {"error": "variance"}),
        ({"DQ": np.zeros(FLUX.shape, "u1"), "SKY": FLUX, "STAT": SIGMA**2}, {}),
        ({"A": FLUX, "B": SIGMA}, {"error": "sigma", "error_hdu": "2"}),
    ],
)
def test_every_kind_of_error_gives_the_same_sigma(path, extensions, options):
    spectra = read(write(path, FLUX, AXIS, **extensions), "rows", **options)
    np.testing.assert_array_equal(spectra.flux[:, :], FLUX)
    np.testing.assert_allclose(spectra.error[:, :], SIGMA)


@pytest.mark.parametrize("name", ["ERR", "EXTRA"])
def test_an_extension_of_unknown_kind_is_asked_about(path, name):
    write(path, FLUX, AXIS, **{name: SIGMA})
    with pytest.raises(LosvdError, match=f"extension {name} holds; give -O rows.error="):
        read(path, "rows")
    assert read(path, "rows", error="none").error is None


def test_flagged_pixels_are_bad_even_without_errors(path):
    flags = np.zeros(FLUX.shape, "u1")
    flags[1, 7] = 4
    data = binned(read(write(path, FLUX, AXIS, BADPIX=flags), "rows"))
    np.testing.assert_array_equal(np.isnan(data.error), flags != 0)


def test_the_transposed_layout_is_read_only_when_asked_for(path):
    fits.HDUList([fits.PrimaryHDU(FLUX.T, fits.Header(AXIS)), fits.ImageHDU(SIGMA.T)]).writeto(path)
    with pytest.raises(LosvdError, match=r"80 spectra of 3 pixels.*transposed=true"):
        read(path, "rows")
    spectra = read(path, "rows", transposed="true")
    np.testing.assert_array_equal([spectra.flux[:, :], spectra.error[:, :]], [FLUX, SIGMA])
    assert spectra.wavelengths.values[-1] == 4800 + 79 * 1.25


def test_wavelengths_resolution_and_redshifts_in_extensions(path):
    wave = np.geomspace(4800, 5000, 80)
    write(path, WAVE=wave, FLUX=FLUX, SRES=np.full(FLUX.shape, 2000.0), Z=np.array([0.1, 0.2, 0.3]))
    data = binned(read(path, "rows"))
    np.testing.assert_allclose(data.fwhm, np.tile(wave / 2000, (3, 1)))
    assert data.redshift.tolist() == [0.1, 0.2, 0.3]
    assert data.wavelengths.assumed


@pytest.mark.parametrize("vector", [False, True])
def test_a_table(path, vector):
    columns = {"WAVE": 480 + np.arange(80) / 8, "FLUX": FLUX[0], "ERR": SIGMA[0]}
    table = Table({k: [v] if vector else v for k, v in columns.items()}, units={"WAVE": "nm"})
    spectra = read(write(path, SPECTRUM=fits.table_to_hdu(table)), "rows")
    np.testing.assert_allclose(spectra.wavelengths.values, 4800 + 1.25 * np.arange(80))
    np.testing.assert_array_equal([spectra.flux[0], spectra.error[0]], [FLUX[0], SIGMA[0]])


@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        ("10**(-20)*erg/s/cm**2/Angstrom", 1),
        ("1E-17 erg/s/cm^2/Ang/spaxel", 1e-3),
        ("erg/s/cm2/A", 1e-20),
        ("W m-2 um-1", 1e-27),
        ("ADU", 1e21),
    ],
)
def test_flux_in_any_unit_and_single_precision(path, unit, scale):
    flux, sigma = ((scale * a.T.reshape(80, 1, 3)).astype("f4") for a in (FLUX, SIGMA))
    spectra = read(write(path, flux, {**CUBE, "BUNIT": unit}, ERROR=sigma), "cube")
    data = binned(spectra, "apertures", radii="9")
    np.testing.assert_allclose(data.flux / data.error, [FLUX.sum(0) / 0.5 / 3**0.5], rtol=1e-5)


def test_a_cube_keeps_each_spectrum_at_its_place_and_on_disk(path):
    cube = np.random.default_rng(0).normal(size=(60, 4, 6))
    spectra = read(write(path, SCI=(cube, CUBE), VAR=cube**2), "cube")
    row = spectra.footprint.index[3, 1]
    np.testing.assert_array_equal(spectra.flux[row], cube[:, 3, 1])
    assert (spectra.x[row], spectra.y[row]) == pytest.approx((-1.5, 1.5), abs=1e-3)
    assert not spectra.flux.flags.owndata


def test_a_cube_without_a_sky_wcs_needs_a_pixel_size(path):
    write(path, np.ones((60, 4, 6)), {"CRVAL3": 4800, "CDELT3": 1})
    with pytest.raises(LosvdError, match=r"no celestial WCS.*cube.pixel_size"):
        read(path, "cube")
    assert read(path, "cube", pixel_size="0.5").footprint.pixel_size == 0.5


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("kept", [0, 0.1, 0.4, 0.55, 0.9])
def test_a_truncated_file_is_refused(path, compress, kept):
    whole = compress(write(path, FLUX, AXIS, ERROR=FLUX / 7).read_bytes())
    path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(LosvdError, match="truncated"):
        read(path, "rows")


def test_real_row_stacked_files(shared):
    califa = read(shared / "data/califa/NGC2691.COMB.RSS.fits", "rows")
    assert califa.flux.shape == (3, 1901)
    assert califa.wavelengths.values[[0, -1]].tolist() == [3701, 7501]
    muse = binned(read(shared / "data/muse/NGC0000Example_BinSpectra_linear.fits", "gist"))
    assert len(muse) == 28
    assert np.median(muse.flux / muse.error) == pytest.approx(250, rel=0.1)
    sauron = read(shared / "data/spectra/NGC4550_SAURON.fits", "rows")
    assert sauron.wavelengths.values[[0, -1]] == pytest.approx([4824.6, 5280])
    assert (sauron.error, sauron.fwhm, sauron.redshift) == (None, None, None)
