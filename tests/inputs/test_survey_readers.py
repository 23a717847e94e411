import ast
import re
from dataclasses import replace

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scipy.signal import convolve2d

from input_files import AXIS, CUBE, binned, read, write
from losvd.prepare.levels import estimate_noise

MANGA_LOG = 3621.59598486 * 10 ** (1e-4 * np.arange(4563))


def test_sdss(shared):
    path = shared / "data/spectra/NGC3522_SDSS_DR18.fits"
    spectra = read(path, "sdss")
    np.testing.assert_allclose(spectra.wavelengths.values, 10 ** fits.getdata(path)["loglam"], 2e-6)
    assert spectra.wavelengths.medium == "vacuum"
    assert spectra.redshift == pytest.approx(0.004018, abs=1e-6)
    assert 2.3 < np.interp(5000, spectra.wavelengths.values, spectra.fwhm) < 2.9


@pytest.mark.parametrize("summary", ["SPECOBJ", "SPALL", None])
def test_a_built_sdss_file(tmp_path, summary):
    logarithm = 3.6 + 1e-4 * np.arange(2000)
    columns = {"flux": 7.0, "ivar": 0.25, "wdisp": 0.9}
    coadd = Table({name: np.full(2000, value, "f4") for name, value in columns.items()})
    coadd["loglam"], coadd["ivar"][3] = logarithm.astype("f4"), 0
    tables = {"COADD": coadd} | ({summary: Table({"Z": [0.07]})} if summary else {})
    hdus = {name: fits.table_to_hdu(table) for name, table in tables.items()}
    header = {"TELESCOP": "SDSS 2.5-M", "COEFF0": 3.5}
    spectra = read(write(tmp_path / "spec-1-2-3.fits", None, header, **hdus), "sdss")
    np.testing.assert_allclose(spectra.wavelengths.values, 10**logarithm, rtol=3e-8)
    assert (spectra.wavelengths.medium, spectra.name) == ("vacuum", "spec-1-2-3")
    assert spectra.redshift == (0.07 if summary else None)
    np.testing.assert_array_equal(spectra.error[0, 2:4], [2, np.inf])
    # A pixel is 69.03 km/s wide.
    np.testing.assert_allclose(spectra.fwhm / 10**logarithm * 299792.458, 146.3, rtol=1e-3)


def test_muse(shared):
    path = shared / "data/muse/abell478_bcg_40x40_blue.fits"
    spectra = read(path, "muse")
    np.testing.assert_allclose(spectra.error[41] ** 2, fits.getdata(path, "STAT")[:, 1, 1], 1e-6)
    assert (spectra.wavelengths.medium, spectra.name) == ("air", "Abell 478")
    assert np.interp(5000, spectra.wavelengths.values, spectra.fwhm) == pytest.approx(2.913, 1e-3)


@pytest.mark.parametrize("name", ["abell478_bcg_40x40_blue", "udf_mosaic_rotated_wcs"])
@pytest.mark.parametrize("side", [2, 3, 5])
def test_muse_bin_errors_match_the_scatter_of_real_sums(shared, tmp_path, name, side):
    spectra = read(shared / f"data/muse/{name}.fits", "muse")
    rows, columns = np.indices(spectra.footprint.index.shape) // side
    np.save(squares := str(tmp_path / "squares.npy"), 100 * rows + columns)
    # What all spaxels share, such as the residuals of the sky, does not come from resampling.
    spectra = replace(spectra, flux=spectra.flux - np.nanmean(spectra.flux, axis=0))
    data = binned(spectra, "map", file=squares)
    ratio = estimate_noise(data.flux) / np.nanmedian(data.error, axis=1)
    assert np.median(ratio) == pytest.approx(1, abs=0.05)


def test_a_rotated_muse_cube_keeps_its_pixel_size_and_orientation(shared):
    footprint = read(shared / "data/muse/udf_mosaic_rotated_wcs.fits", "muse").footprint
    assert footprint.pixel_size == pytest.approx(0.2, abs=1e-4)
    east, north = footprint.x[0, 0] - footprint.x[1, 0], footprint.y[1, 0] - footprint.y[0, 0]
    assert np.degrees(np.arctan2(east, north)) == pytest.approx(42, abs=0.05)
    assert footprint.x.mean() == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("mode", "gap"),
    [("WFM-AO-N", (5805, 5966)), ("WFM-AO-E", (5755, 6008)), ("NFM-AO-N", (5780, 6050))],
)
def test_muse_laser_gap_quality_flags_and_reference_pixel(tmp_path, mode, gap):
    ones, flags = np.ones((400, 2, 3)), np.zeros((400, 2, 3), "u1")
    flags[5, 1, 2] = 1
    primary = {"INSTRUME": "MUSE", "HIERARCH ESO INS MODE": mode}
    header = {**CUBE, "CRVAL3": 5750.0, "CRPIX3": 41.0}
    path = write(tmp_path / "c.fits", None, primary, DATA=(ones, header), DQ=flags, STAT=4 * ones)
    spectra = read(path, "muse")
    wavelength = 5700 + 1.25 * np.arange(400)
    expected = np.tile(np.where((gap[0] <= wavelength) & (wavelength <= gap[1]), np.nan, 2), (6, 1))
    expected[5, 5] = np.nan
    np.testing.assert_array_equal(spectra.error[:, :], expected)
    bare = write(tmp_path / "bare.fits", None, primary, DATA=(2 * ones, header), DQ=flags)
    np.testing.assert_array_equal(read(bare, "muse").flux[:, :], expected)


def test_a_resaved_cube_is_muse_only_if_it_is_sampled_like_one(tmp_path):
    ones = np.ones((60, 2, 3))
    resaved = {**CUBE, "CTYPE3": "LINEAR"}
    assert read(write(tmp_path / "a.fits", DATA=(ones, resaved), STAT=ones), "muse").fwhm[0] > 2
    other = {**CUBE, "CD3_3": 0.5}
    assert read(write(tmp_path / "b.fits", DATA=(ones, other), STAT=ones), "cube").fwhm is None


def manga_file(shared, path, product, wavelength=MANGA_LOG):
    """Build a small file with the image extensions, order and headers of a real one."""
    text = (shared / f"data/headers/manga-8485-1901-{product}.txt").read_text()
    shape = (6, wavelength.size) if "RSS" in product else (wavelength.size, 2, 3)
    levels = {"FLUX": 10, "IVAR": 4, "LSFPOST": 1.2, "DISP": 1.2, "LSFPRE": 1.1, "PREDISP": 1.1}
    arrays = {name: np.full(shape, level, "f4") for name, level in levels.items()}
    arrays |= {"MASK": np.zeros(shape, "i4"), "WAVE": wavelength}
    arrays |= {"SPECRES": wavelength / 2.9, "PRESPECRES": wavelength / 2.7}
    arrays |= {name: sign * np.indices(shape)[0] for name, sign in (("XPOS", 1.0), ("YPOS", -1.0))}
    headers = {}
    for name, cards in re.findall(r"# hdu\d+ (\w+)\n(.*?)(?=# hdu|\Z)", text, re.DOTALL):
        pairs = re.findall(r"^([A-Z][\w-]{,7}) = ('.*?'|[-\d.e]+)(?= /|$)", cards, re.MULTILINE)
        structural = ("NAXIS", "BITPIX", "XTENSION", "PCOUNT", "GCOUNT", "BSCALE", "BZERO")
        headers[name] = {k: ast.literal_eval(v) for k, v in pairs if not k.startswith(structural)}
    extensions = {name: (arrays[name], cards) for name, cards in headers.items() if name in arrays}
    return write(path, None, headers["PRIMARY"], **extensions)


@pytest.mark.parametrize(("release", "fwhm"), [("DR14", 2.9), ("DR15", 2.8258), ("DR17", 2.8258)])
@pytest.mark.parametrize("wavelength", [MANGA_LOG, 3622.0 + np.arange(6732)], ids=["log", "lin"])
def test_manga_cubes(shared, tmp_path, release, fwhm, wavelength):
    path = manga_file(shared, tmp_path / "c.fits.gz", f"LOGCUBE-{release}", wavelength)
    spectra = read(path, "manga")
    assert (spectra.wavelengths.medium, spectra.name) == ("vacuum", "8485-1901")
    np.testing.assert_array_equal(spectra.wavelengths.values, wavelength)
    assert 2 < spectra.psf_fwhm < 3
    # The galaxy is at the reference pixel.
    assert spectra.x[0] == pytest.approx(-0.5 * (fits.getval(path, "CRPIX1", "FLUX") - 1), abs=0.01)
    data = binned(spectra, "apertures", radii=5)
    np.testing.assert_allclose(data.fwhm, fwhm, rtol=1e-4)
    np.testing.assert_allclose(data.error, 0.5 * 6**0.5 * (1 + 1.62 * np.log10(6)))


@pytest.mark.parametrize(
    ("product", "bad"), [("LOGCUBE-DR17", {3, 10}), ("LOGRSS-DR17", {13, 16, 30})]
)
def test_manga_mask_bits_differ_between_cubes_and_rows(shared, tmp_path, product, bad):
    path = manga_file(shared, tmp_path / "c.fits", product)
    with fits.open(path, "update") as hdus:
        mask = hdus["MASK"].data
        (mask[0] if "RSS" in product else mask[:, 0, 0])[:31] = 1 << np.arange(31)
    spectra = read(path, "manga")
    assert set(np.flatnonzero(np.isnan(spectra.error[0]))) == bad
    if "RSS" in product:
        assert (spectra.x[2], spectra.y[2], spectra.noise_inflation) == (2, -2, None)


@pytest.mark.parametrize(
    ("extension", "value", "fwhm"), [("LSFPOST", 1.2, 2.8258), ("DISP", 1.1, 2.5903)]
)
def test_a_built_manga_cube(tmp_path, extension, value, fwhm):
    ones, mask = np.ones((60, 2, 3)), np.zeros((60, 2, 3), "i4")
    mask[:11, 1, 2] = 1 << np.arange(11)
    primary = {"INSTRUME": "MaNGA", "PLATEIFU": "1-2", "GFWHM": 2.4, "OBJRA": 150, "OBJDEC": 60}
    arrays = {"IVAR": 4 * ones, "MASK": mask, "WAVE": MANGA_LOG[:60], extension: value * ones}
    path = write(tmp_path / "c.fits", None, primary, FLUX=(ones, CUBE), LSFPRE=ones, **arrays)
    spectra = read(path, "manga")
    assert (spectra.wavelengths.medium, spectra.name, spectra.psf_fwhm) == ("vacuum", "1-2", 2.4)
    assert np.argwhere(spectra.error[:, :] != 0.5).tolist() == [[5, 3], [5, 10]]
    np.testing.assert_allclose(spectra.fwhm[:, :], fwhm, rtol=1e-4)
    assert [*spectra.x[[0, 5]], *spectra.y[[0, 5]]] == pytest.approx([0, 2, 0, 1], abs=1e-3)


def test_built_manga_rows(tmp_path):
    ones, mask = np.ones((3, 60)), np.zeros((3, 60), "i4")
    mask[1, :31] = 1 << np.arange(31)
    arrays = {"IVAR": ones, "MASK": mask, "WAVE": MANGA_LOG[:60], "SPECRES": MANGA_LOG[:60] / 2.9}
    places = {"XPOS": ones * [[1], [2], [3]], "YPOS": -ones}
    path = write(tmp_path / "r.fits", None, {"INSTRUME": "MaNGA"}, FLUX=ones, **arrays, **places)
    spectra = read(path, "manga")
    assert np.argwhere(np.isnan(spectra.error[:, :])).tolist() == [[1, 13], [1, 16], [1, 30]]
    assert (spectra.x.tolist(), spectra.y.tolist()) == ([1, 2, 3], [-1, -1, -1])
    np.testing.assert_allclose(spectra.fwhm[:], 2.9)


def test_built_spectra_on_mangas_grid_are_in_vacuum(tmp_path):
    ones = np.ones((2, MANGA_LOG.size))
    spectra = read(write(tmp_path / "e.fits", WAVE=MANGA_LOG, FLUX=ones, IVAR=ones), "manga")
    assert (spectra.wavelengths.medium, spectra.wavelengths.assumed) == ("vacuum", False)


def test_spectra_cut_from_manga_cubes_are_in_vacuum(shared):
    spectra = read(shared / "data/manga/MaNGA_test_spectra.fits.gz", "manga")
    assert (spectra.wavelengths.medium, spectra.wavelengths.assumed) == ("vacuum", False)
    data = binned(spectra, pixels=slice(1000, 2000))
    assert np.isnan(data.flux).all(axis=1).tolist() == [row == 5 for row in range(8)]
    assert np.all((data.fwhm > 2) & (data.fwhm < 4))


@pytest.mark.parametrize(
    ("step", "keyword", "fwhm"),
    [(2.0, "MED_VEL", 6.0), (0.7, "MED_VEL", 2.3), (2.0, "HIERARCH V500 MED_VEL", 6.0)],
)
def test_califa(tmp_path, step, keyword, fwhm):
    flux, sigma, flags = np.full((60, 2, 5), 9.0), np.ones((60, 2, 5)), np.zeros((60, 2, 5), "u1")
    flux[7, 0, 0], sigma[7, 0, 0], flags[7, 0, 0] = 0, 1e10, 1
    header = {**CUBE, "CDELT1": 1.0, "CDELT2": 1.0, "CD3_3": step, "CDELT3": step, "CRPIX3": 11}
    header |= {"CALIFAID": 1, "CTYPE3": "WAVELENGTH", keyword: 2997.92458}
    path = write(tmp_path / "c.fits", flux, header, ERROR=sigma, ERRWEIGHT=sigma, BADPIX=flags)
    spectra = read(path, "califa")
    assert spectra.wavelengths.values[10] == 4800
    assert (spectra.fwhm, spectra.redshift) == pytest.approx((fwhm, 0.01))
    assert spectra.footprint.pixel_size == pytest.approx(1)
    data = binned(spectra, "apertures", radii=9)
    np.testing.assert_allclose(data.flux, 90)
    np.testing.assert_allclose(data.error, 2.07 * 10**0.5, rtol=0.06)


@pytest.mark.parametrize(("arm", "start", "fwhm"), [("blue", 3650.0, 2.66), ("red", 6240, 1.59)])
def test_a_binned_sami_cube_keeps_its_bins_and_their_noise(shared, arm, start, fwhm):
    path = shared / f"data/sami/209807_A_sectors_{arm}.fits.gz"
    spectra = read(path, "sami")
    assert spectra.wavelengths.values[0] == pytest.approx(start, abs=0.01 if arm == "blue" else 1)
    assert (spectra.fwhm, spectra.redshift) == pytest.approx((fwhm, 0.05386))
    data = binned(spectra, pixels=slice(900, 1000))
    assert len(data) == np.unique(spectra.bins[spectra.bins >= 0]).size
    member = np.flatnonzero(spectra.bins == 0)[0]
    own_snr = spectra.flux[member, 900:1000] / spectra.error[member, 900:1000]
    np.testing.assert_allclose(data.flux[0] / data.error[0], own_snr)


@pytest.mark.parametrize(("start", "fwhm"), [(3650.0, 2.66), (6240.0, 1.59)])
def test_a_built_binned_sami_cube(tmp_path, start, fwhm):
    bins = np.array([[1, 1, 0], [2, 1, 0]])
    cube = np.where(bins > 0, 10.0 * bins, np.nan) * np.ones((60, 1, 1))
    header = {**CUBE, "CRVAL3": start, "INSTRUME": "AAOMEGA-SAMI", "Z_SPEC": 0.05, "PSFFWHM": 2.0}
    path = write(tmp_path / "c.fits", cube, header, VARIANCE=4 + 0 * cube, BIN_MASK=bins)
    spectra = read(path, "sami")
    assert (spectra.fwhm, spectra.redshift, spectra.psf_fwhm) == (fwhm, 0.05, 2)
    data = binned(spectra)
    assert data.spectrum_bin.tolist() == [0, 0, -1, 1, 0, -1]
    np.testing.assert_allclose((data.flux / data.error)[:, 0], [5, 10])


def test_an_unbinned_sami_cube_takes_its_covariance_from_the_file(tmp_path):
    smoothing = np.outer([1, 2, 1], [1, 2, 1]) / 6
    noise = np.random.default_rng(0).normal(size=(3000, 11, 11))
    cube = 50 + np.array([convolve2d(plane, smoothing, "valid") for plane in noise])
    covariance = np.tile(convolve2d(smoothing, smoothing)[:, :, None, None], (2, 1, 1, 9, 9))
    header = {**CUBE, "INSTRUME": "AAOMEGA-SAMI"}
    path = write(tmp_path / "c.fits", cube, header, VARIANCE=np.ones_like(cube), COVAR=covariance)
    data = binned(read(path, "sami"), "apertures", radii=3, x=0, y=0)
    assert data.error[0, 0] == pytest.approx(data.flux.std(), rel=0.05)
    assert data.error[0, 0] > 2 * 29**0.5


def test_euro3d_rows_have_their_own_start_length_and_flags(tmp_path):
    flags = np.zeros((3, 60), "i4")
    flags[0, 4] = 1
    table = Table(
        {
            "XPOS": [0.0, 0.8, 0.0],
            "YPOS": [0.0, 0.0, 0.8],
            "SPEC_STA": [2, 5, 2],
            "SPEC_LEN": [60, 50, 60],
            "DATA_SPE": np.arange(60.0) + np.array([[2], [5], [2]]),
            "STAT_SPE": np.full((3, 60), 4.0),
            "QUAL_SPE": flags,
        },
        meta={"CRVALS": 4825.0, "CDELTS": 1.1},
    )
    spectra = read(write(tmp_path / "e.fits", E3D_DATA=fits.table_to_hdu(table)), "sauron")
    good = np.isfinite(spectra.flux)
    assert good.sum(axis=1).tolist() == [59, 50, 60]
    pixel = np.tile((spectra.wavelengths.values - 4825) / 1.1, (3, 1))
    np.testing.assert_allclose(spectra.flux[good], pixel[good])
    assert (spectra.footprint.pixel_size, spectra.fwhm) == pytest.approx((0.8, 4.2))
    assert spectra.error[2, 9] == 2


def test_atlas3d(tmp_path):
    positions = fits.table_to_hdu(Table({"A": [0.0, 0.8, 1.6], "D": [0.0, 0.0, 0.8]}))
    flux = np.ones((3, 60))
    spectra = read(write(tmp_path / "a.fits", flux, AXIS, V=9 * flux, TABLE=positions), "atlas3d")
    assert spectra.footprint.index.tolist() == [[0, 1, -1], [-1, -1, 2]]
    assert (spectra.error[0, 0], spectra.wavelengths.assumed) == (3, False)
