"""Readers of instruments' and pipelines' formats, on files built to their layouts."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from input_files import AXIS, CUBE, advised, binned, read, table, write
from losvd import FWHM_PER_SIGMA, LosvdError, Registry
from losvd.registry import READER

FLUX = np.random.default_rng(0).normal(10, 0.5, (2, 200))
CUBE_FLUX = np.random.default_rng(1).normal(10, 0.5, (200, 3, 4))
NIRSPEC = {"TELESCOP": "JWST", "INSTRUME": "NIRSPEC"}


def x1d(microns, **header):
    flags = np.zeros(200, "u4")
    flags[[5, 6]] = 1, 4
    columns = {"WAVELENGTH": microns, "FLUX": FLUX[0], "FLUX_ERROR": 0 * microns + 0.5, "DQ": flags}
    return table(columns, {"WAVELENGTH": "um"}, header)


@pytest.mark.parametrize(
    ("grating", "start", "step", "power"),
    [
        ("G140M", 1.4, 6.4e-4, 1000),
        ("G235M", 2.35, 1.06e-3, 1000),
        ("G395M", 3.95, 1.8e-3, 1000),
        ("G140H", 1.4, 2.35e-4, 2700),
        ("G235H", 2.35, 3.96e-4, 2700),
        ("G395H", 3.95, 6.65e-4, 2700),
        ("PRISM", 3.0, 5e-3, 100),
    ],
)
def test_each_nirspec_grating_has_its_nominal_resolving_power(path, grating, start, step, power):
    extracted = x1d(start + step * np.arange(200))
    for cards in [{"GRATING": grating}, {}][: 1 if grating == "PRISM" else 2]:
        spectra = read(write(path, None, NIRSPEC | cards, EXTRACT1D=extracted), "jwst")
        assert 1e4 * start / spectra.fwhm[0] == pytest.approx(power, rel=0.03)
    assert (spectra.wavelengths.medium, spectra.wavelengths.assumed) == ("vacuum", False)
    assert np.flatnonzero(np.isnan(spectra.flux[0])).tolist() == [5]


def test_one_of_several_jwst_sources_is_chosen(path):
    hdus = [fits.PrimaryHDU(header=fits.Header(NIRSPEC))]
    hdus += [x1d(n + 4e-4 * np.arange(200), SOURCEID=10 * n) for n in (2, 3)]
    fits.HDUList(hdus).writeto(path)
    assert advised(path, r"2 spectra \(20, 30\)").wavelengths.values[0] == pytest.approx(2e4)
    assert read(path, "jwst", source="30").wavelengths.values[0] == pytest.approx(3e4)


def test_a_jwst_cube_with_tabulated_wavelengths(path):
    microns = np.geomspace(1.7, 1.8, 200)
    listed = table({"wavelength": microns[None, :, None]}, {"wavelength": "um"})
    cards = {key: value for key, value in CUBE.items() if key != "CD3_3"} | {
        **{"CTYPE3": "WAVE-TAB", "CUNIT3": "um", "CRVAL3": 0.0, "CRPIX3": 0.0, "CDELT3": 1.0},
        **{"PS3_0": "WCS-TABLE", "PS3_1": "wavelength"},
    }
    parts = {"SCI": (CUBE_FLUX, cards), "ERR": 0 * CUBE_FLUX + 0.5, "WCS-TABLE": listed}
    spectra = read(write(path, None, NIRSPEC | {"GRATING": "G235H"}, **parts), "jwst")
    np.testing.assert_allclose(spectra.wavelengths.values, 1e4 * microns)
    assert (spectra.error[3, 3], spectra.flux[5, 7]) == (0.5, CUBE_FLUX[7, 1, 1])


@pytest.mark.slow
def test_kcwi(tmp_path):
    cards = CUBE | {"INSTRUME": "KCWI", "CD1_1": -0.68 / 3600, "CD2_2": 0.29 / 3600}
    cards |= {"BGRATNAM": "BM", "BCWAVE": 5000, "IFUNAM": "Medium", "WAVGOOD0": 4802}
    mask, flags = np.zeros((2, *CUBE_FLUX.shape), "u1")
    mask[10], flags[11], flags[12] = 1, 8, 2
    parts = {"MASK": mask, "UNCERT": 0 * CUBE_FLUX + 0.5, "FLAGS": flags, "NOSKYSUB": CUBE_FLUX}
    path = write(tmp_path / "a_icubes.fits", CUBE_FLUX, cards | {"CTYPE3": "WAVE"}, **parts)
    spectra = read(path, "kcwi")
    assert (spectra.wavelengths.medium, spectra.fwhm, spectra.error[0, 50]) == ("vacuum", 1.25, 0.5)
    # The flags follow the flux to vacuum, which is just over a pixel to the red.
    assert np.flatnonzero(np.isnan(spectra.flux[0])).tolist() == [0, 1, 11, 12, 13]
    # Bins must be able to grow across the slices, which are wider than the pixels along them.
    assert len(binned(spectra, snr=45)) == 2

    write(tmp_path / "a_vcubes.fits", 0 * CUBE_FLUX + 4)
    older = read(write(path, CUBE_FLUX, cards), "kcwi")
    assert (older.wavelengths.medium, older.error[0, 50]) == ("air", 2)


def test_megara_is_in_air_and_its_fibres_have_positions(path):
    fibres = {"INSMODE": "LCB", "NFIBERS": 3, "FUNIT": "mm", "PC1_1": 0, "PC1_2": -1, "PC2_1": 1}
    for number, bundle in enumerate([0, 0, 93], 1):
        own = {"A": True, "B": bundle, "X": number - 1.0, "Y": 0.0}
        fibres |= {f"FIB{number:03d}_{key}": value for key, value in own.items()} | {"PC2_2": 0}
    cards = AXIS | {"INSTRUME": "MEGARA", "CTYPE1": "WAVE", "VPH": "LR-B"}
    flux = FLUX[[0, 1, 1]]
    spectra = read(write(path, flux, cards, FIBERS=(None, fibres), WLMAP=0 * flux), "megara")
    assert (spectra.wavelengths.medium, spectra.error) == ("air", None)
    assert spectra.fwhm == pytest.approx(4924 / 6000, rel=1e-3)
    np.testing.assert_allclose([spectra.x, spectra.y], [[0, 0, np.nan], [0, 1.212, np.nan]])


@pytest.mark.slow
def test_desi_joins_its_arms_and_takes_redrocks_redshifts(tmp_path):
    line = np.exp(-0.5 * (np.arange(-5, 6) / 0.9) ** 2)
    parts = {"FIBERMAP": table({"TARGETID": [7, 8]}), "EXP_FIBERMAP": table({"TARGETID": [7, 8]})}
    for band, start in zip("BRZ", (4000, 4140, 4280), strict=True):
        parts |= {
            f"{band}_WAVELENGTH": (start + 0.8 * np.arange(200), {"BUNIT": "Angstrom"}),
            f"{band}_FLUX": (FLUX, {"BUNIT": "10**-17 erg/(s cm2 Angstrom)"}),
            f"{band}_IVAR": (0 * FLUX + 4, {"BUNIT": "10**+34 (s2 cm4 Angstrom2) / erg2"}),
            f"{band}_MASK": np.zeros(FLUX.shape, "u4"),
            f"{band}_RESOLUTION": np.tile((line / line.sum())[:, None], (2, 1, 200)),
        }
    path = write(tmp_path / "coadd-1.fits", **parts)
    assert read(path, "desi").redshift is None
    found = table({"TARGETID": [8, 7], "Z": [0.2, 0.1], "ZWARN": [0, 0]})
    write(tmp_path / "redrock-1.fits", REDSHIFTS=found)
    spectra = read(path, "desi")
    assert spectra.redshift.tolist() == [0.1, 0.2]
    assert spectra.wavelengths.joins == pytest.approx((4149.6, 4289.6))
    np.testing.assert_allclose(spectra.fwhm[...], FWHM_PER_SIGMA * 0.9 * 0.8, rtol=1e-4)
    assert read(path, "desi", target=8).redshift.tolist() == [0.2]


def test_pypeit_objects_and_orders(path):
    def extraction(start):
        at = np.r_[0, start + np.arange(199.0)]
        names = ["OPT_WAVE", "OPT_COUNTS", "OPT_COUNTS_IVAR", "OPT_MASK", "OPT_FWHM"]
        return table(
            dict(zip(names, [at, FLUX[0], 0 * at + 4, at != start + 9, 0 * at + 3], strict=True))
        )

    names = ["OBJ01-DET01-ORDER0004", "OBJ01-DET01-ORDER0003", "OBJ02-DET01-ORDER0004"]
    parts = dict(zip(names, map(extraction, (5000, 5180, 5000)), strict=True))
    spectra = advised(write(path, None, {"PYP_SPEC": "x"}, **parts), "OBJ01-DET01, OBJ02-DET01")
    assert (spectra.wavelengths.medium, spectra.wavelengths.joins) == ("vacuum", (5189,))
    assert spectra.wavelengths.values[np.isnan(spectra.flux[0])].tolist() == [5009, 5189]
    assert (spectra.fwhm == 3).all()


@pytest.mark.parametrize(
    ("instrument", "ucd", "medium", "is_echelle"),
    [
        ("XSHOOTER", "em.wl;obs.atmos", "air", True),
        ("XSHOOTER", "em.wl", "air", True),
        ("ESPRESSO", "em.wl", "vacuum", True),
        ("FORS2", "em.wl;obs.atmos", "air", False),
    ],
)
def test_eso_spectra(path, instrument, ucd, medium, is_echelle):
    nm = 480 + np.arange(200) / 8
    columns = {"WAVE": [nm], "FLUX": FLUX[:1], "ERR": [0 * nm + 0.5], "QUAL": [nm == 481]}
    cards = {"PRODCATG": "SCIENCE.SPECTRUM", "INSTRUME": instrument, "SPEC_RES": 2000.0}
    write(path, None, cards, SPECTRUM=table(columns, {"WAVE": "nm"}, {"TUCD1": ucd}))
    spectra = read(path, "eso")
    assert (spectra.wavelengths.medium, np.isnan(spectra.flux[0]).sum()) == (medium, 1)
    np.testing.assert_allclose(spectra.fwhm, (nm if is_echelle else nm.mean()) / 200)


def multispec(*solutions):
    text = "wtype=multispec " + " ".join(f'spec{n} = "{s}"' for n, s in enumerate(solutions, 1))
    cards = {"CTYPE1": "MULTISPE", "CTYPE2": "MULTISPE", "WAT1_001": "wtype=multispec units=nm"}
    return cards | {f"WAT2_{n // 68 + 1:03d}": text[n : n + 68] for n in range(0, len(text), 68)}


def test_iraf_bands_are_one_spectrum_per_aperture(path):
    labels = ["spectrum - background fit", "raw", "background", "sigma - weights variance"]
    cards = AXIS | {f"BANDID{number}": label for number, label in enumerate(labels, 1)}
    write(path, np.array([FLUX, 2 * FLUX, 3 * FLUX, FLUX / 20]), cards)
    spectra = read(path, "iraf")
    np.testing.assert_array_equal([spectra.flux, spectra.error[...]], [FLUX, FLUX / 20])
    np.testing.assert_array_equal(read(path, "iraf", aperture=2).flux, FLUX[1:])


@pytest.mark.slow
def test_iraf_apertures_with_their_own_solutions(path):
    write(path, FLUX, multispec("1 1 0 480. 0.1 200 0. 1. 2.", "2 2 0 482. 0.1 200 0. 3. 4."))
    spectra = read(path, "iraf")
    np.testing.assert_allclose(spectra.wavelengths.values, 4800 + np.arange(220))
    np.testing.assert_allclose([spectra.flux[0, :200], spectra.flux[1, 20:]], FLUX)

    # The second is a Chebyshev series, and the image has lost its first ten pixels.
    curved = "5 1 2 480. 0.1 210 0. 1. 2. 1. 0. 1 3 1. 210. 491. 10. 0.2"
    scaled = np.linspace(-1, 1, 210)[10:]
    true = np.array([4810 + np.arange(200), 4910 + 100 * scaled + 2 * (2 * scaled**2 - 1)])
    write(
        path, 2 + np.sin(true / 3), multispec("4 1 0 480. 0.1 210 0. 1. 2.", curved) | {"LTV1": -10}
    )
    np.testing.assert_allclose(read(path, "iraf", aperture=5).wavelengths.values, true[1])
    both = read(path, "iraf")
    assert np.nanmax(np.abs(both.flux - 2 - np.sin(both.wavelengths.values / 3))) < 4e-3


@pytest.mark.slow
def test_iraf_orders_are_arms(path):
    write(path, FLUX, multispec("1 1 0 498. 0.1 200 0. 1. 2.", "2 2 0 480. 0.1 200 0. 3. 4."))
    spectra = read(path, "iraf")
    assert (len(spectra), spectra.wavelengths.joins) == (1, pytest.approx((4989.5,)))


@pytest.mark.parametrize("suffix", [".fits", ".hdf5"])
def test_gist_bins_get_back_their_positions_and_observed_wavelengths(tmp_path, suffix):
    path, logarithms = tmp_path / f"g_BinSpectra{suffix}", np.log(4800) + 2e-4 * np.arange(200)
    if suffix == ".fits":
        parts = {"BIN_SPECTRA": table({"SPEC": FLUX, "ESPEC": FLUX / 20})}
        write(path, None, {"VELSCALE": 60}, **parts, LOGLAM=table({"LOGLAM": logarithms}))
    else:
        with h5py.File(path, "w") as file:
            file.update(SPEC=FLUX.T, ESPEC=FLUX.T / 20, LOGLAM=logarithms)
    bare = read(path, "gist")
    assert (bare.x, bare.fwhm, bare.redshift) == (None, None, 0)

    (tmp_path / "CONFIG").write_text("GENERAL:\n  REDSHIFT : 0.02\n  LSF_DATA: lsf_CALIFA-V500\n")
    spaxels = {"X": [0.0, 1, 0, 1], "Y": [0.0, 0, 1, 1], "BIN_ID": [1, 1, 0, -1]}
    Table(spaxels).write(tmp_path / "g_table.fits")
    data = binned(read(path, "gist"))
    np.testing.assert_allclose([data.flux, data.error], [FLUX, FLUX / 20])
    assert (data.wavelengths.values[0], data.fwhm[0, 0]) == pytest.approx((4896, 6.073), abs=1e-3)
    assert (data.x.tolist(), data.spectrum_bin.tolist()) == ([0, 0.5], [1, 1, 0, -1])


@pytest.mark.parametrize(
    ("row", "redshift"),
    [
        ({"ZWARNING": 4, "Z_NOQSO": 0.5}, 0.5),
        ({"OBJTYPE": "GALAXY", "Z_NOQSO": 0.5}, 0.5),
        ({"OBJTYPE": "QSO", "Z_NOQSO": 0.5}, 2.0),
        ({"OBJTYPE": "GALAXY", "ZWARNING": 4, "Z_NOQSO": 0.0}, 2.0),
    ],
)
def test_a_boss_galaxy_takes_the_redshift_without_quasars(path, row, redshift):
    coadd = {"loglam": 3.7 + 1e-4 * np.arange(200), "flux": FLUX[0], "ivar": FLUX[1]}
    summary = {key: [value] for key, value in ({"Z": 2.0, "ZWARNING_NOQSO": 0} | row).items()}
    parts = {"COADD": table(coadd | {"wdisp": np.ones(200)}), "SPALL": table(summary)}
    assert read(write(path, None, {"TELESCOP": "SDSS 2.5-M"}, **parts), "sdss").redshift == redshift


def test_a_manga_model_cube_points_to_the_drp_cube(path):
    cards = {"INSTRUME": "MaNGA", "DAPFRMT": "LOGCUBE", "PLATEIFU": "8485-1901"}
    with pytest.raises(LosvdError, match=r"DRP cube, manga-8485-1901-LOGCUBE"):
        read(write(path, None, cards, FLUX=(CUBE_FLUX, CUBE), IVAR=CUBE_FLUX), "manga")


@pytest.mark.slow
def test_specutils_reads_on_request_and_is_not_imported_otherwise(path):
    write(path, FLUX[0], AXIS | {"CTYPE1": "AWAV", "CUNIT1": "Angstrom", "BUNIT": "Jy"})
    spectra = Registry().create(READER, "specutils", format="wcs1d-fits").read(path)
    assert (spectra.wavelengths.medium, spectra.flux[0, 3]) == ("air", FLUX[0, 3])
    with pytest.raises(LosvdError, match=r"-O specutils\.format=NAME \(.*wcs1d-fits"):
        Registry().create(READER, "specutils").read(write(path, None))

    script = (
        "import sys, pathlib, losvd; path = pathlib.Path(sys.argv[1]);"
        "losvd.Registry().reader_for(losvd.registry.READER, path, None).read(path);"
        "assert 'specutils' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, write(path, FLUX, AXIS)], check=True)
