import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from input_files import write
from losvd import LosvdError, Registry
from losvd.prepare.libraries import load_library
from losvd.registry import LIBRARY
from losvd.testing import check_library
from losvd_plugins.libraries import collection

MILES = {"CRVAL1": 3540.5, "CDELT1": 0.9, "CRPIX1": 1}


def load(path, expected, **options):
    registry = Registry(options={expected: options} if options else None)
    source = registry.choose(LIBRARY, lambda candidate: candidate.recognises(path))
    assert (source.name, registry.problems) == (expected, [])
    return check_library(source, path)


def fwhm_at(library, wavelengths):
    return np.interp(wavelengths, library.wavelengths.values, library.fwhm)


def test_miles_populations_take_their_parameters_from_their_names(tmp_path):
    for name in ("Mkb1.30Zm0.25T00.0300_iTp0.00_baseFe", "Mun1.30Zp0.06T12.5000_iTp0.00_aFep02"):
        write(tmp_path / f"{name}.fits", np.ones(4300), MILES)
    (tmp_path / "._Mkb1.30.fits").write_text("left by macOS")
    library = load(tmp_path, "miles")
    assert (library.ages.tolist(), library.metallicities.tolist()) == ([0.03, 12.5], [-0.25, 0.06])
    assert (library.wavelengths.medium, fwhm_at(library, 5000)) == ("air", 2.51)
    assert load(tmp_path, "miles", pattern="*Zp*").ages.tolist() == [12.5]


def test_the_resolution_of_emiles_varies(tmp_path):
    write(tmp_path / "Ech1.30Zp0.00T10.0000.fits", np.ones(53689), {**MILES, "CRVAL1": 1680.2})
    widths = fwhm_at(load(tmp_path, "miles"), [2500, 3300, 5000, 20000])
    assert widths == pytest.approx([3, 5, 2.51, 9.426], abs=1e-3)


def test_miles_stars_are_padded_with_zeros(tmp_path):
    write(tmp_path / "s0001.fits", np.pad(np.ones(4300), (45, 22))[None], {**MILES, "CRVAL1": 3500})
    library = load(tmp_path, "miles")
    assert (np.isnan(library.flux).sum(), fwhm_at(library, 5000), library.ages) == (67, 2.5, None)


def test_mastar(tmp_path):
    header = {"CTYPE1": "WAVE-LOG", "CRVAL1": 3.5589, "CDELT1": 1e-4}
    path = tmp_path / "MaStar-SSP-A00.003-Z-0.33.fits.gz"
    write(path, np.ones(4563), header, SRES=np.full(4563, 2000.0))
    library = load(tmp_path, "mastar")
    assert library.wavelengths.medium == "vacuum"
    assert library.wavelengths.values[0] == pytest.approx(3621.6, abs=0.01)
    assert (fwhm_at(library, 5000), *library.metallicities) == pytest.approx((2.62, -0.33), 1e-3)


def test_xsl_stars_are_in_nanometres_and_corrected_for_dust(tmp_path):
    wave = np.linspace(400, 700, 3000)
    table = Table({"WAVE": wave, "FLUX": 1 + 0 * wave, "FLUX_DR": wave / 400})
    write(tmp_path / "xsl_spectrum_X0001_merged.fits", SPECTRUM=fits.table_to_hdu(table))
    library = load(tmp_path, "xsl")
    assert library.wavelengths.values[[0, -1]] == pytest.approx([4000, 7000])
    assert library.flux[0, -1] / library.flux[0, 0] == pytest.approx(1.75)
    assert fwhm_at(library, [5000, 6000]) == pytest.approx([0.511, 0.518], abs=0.001)


def test_a_real_xsl_star_has_h_beta_in_air(shared):
    library = load(shared / "data/spectra/xsl_spectrum_X0360_uvb.fits", "xsl")
    near = np.abs(library.wavelengths.values - 4861) < 3
    core = library.wavelengths.to("air")[near][np.argmin(library.flux[0, near])]
    assert core == pytest.approx(4861.33, abs=0.2)
    assert fwhm_at(library, 5000) == pytest.approx(0.51, abs=0.01)


def test_ppxf_files(tmp_path, caplog):
    templates = np.ones((50, 1, 1)) * np.array([[11, 12, 13], [21, 22, 23]])
    arrays = {
        "lam": np.geomspace(4000, 6000, 50),
        "fwhm": 2.5,
        "ages": [10, 20],
        "metals": [1, 2, 3],
    }
    for name in ("emiles", "fsps", "xsl", "mine"):
        np.savez(tmp_path / f"spectra_{name}_9.0.npz", templates=templates, **arrays)
    library = load(tmp_path / "spectra_emiles_9.0.npz", "ppxf")
    np.testing.assert_array_equal(library.flux[:, 0], library.ages + library.metallicities)
    assert library.wavelengths.medium == "air"
    assert load(tmp_path / "spectra_fsps_9.0.npz", "ppxf").wavelengths.medium == "vacuum"
    assert load(tmp_path / "spectra_xsl_9.0.npz", "xsl").wavelengths.medium == "air"
    load_library(str(tmp_path / "spectra_mine_9.0.npz"))
    assert "cannot be compared with the default ones: taking air" in caplog.text
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(LosvdError, match="templates, lam and fwhm"):
        load(tmp_path / "other.npz", "ppxf")


def test_templates_on_different_grids_keep_their_line_widths(tmp_path):
    def spectrum(wavelength):
        return 1 - 0.5 * np.exp(-0.5 * ((wavelength - 5000) / 1.3) ** 2)

    for name, start in (("a", 4900.0), ("b", 4950.45)):
        header = {"CRVAL1": start, "CDELT1": 0.9, "CTYPE1": "AWAV"}
        write(tmp_path / f"{name}.fits", spectrum(start + 0.9 * np.arange(200)), header)
    with pytest.raises(LosvdError, match=r"a\.fits: .*folder\.fwhm"):
        load(tmp_path, "folder")
    library = load(tmp_path, "folder", fwhm="3.06")
    grid = library.wavelengths.values
    assert np.isnan(library.flux[1, grid < 4950]).all()
    np.testing.assert_allclose(library.flux[1, grid > 4951], spectrum(grid[grid > 4951]), atol=2e-3)

    (table := tmp_path / "lsf.txt").write_text("4000 2\n6000 4\n")
    assert fwhm_at(load(tmp_path, "folder", fwhm=str(table)), 5000) == pytest.approx(3)


def test_mixed_resolutions_and_oversized_libraries_are_refused(tmp_path, monkeypatch):
    for name, fwhm in (("a", 2.5), ("b", 3.4)):
        write(tmp_path / f"{name}.fits", np.ones(100), {**MILES, "FWHM": fwhm})
    with pytest.raises(LosvdError, match=r"b\.fits differs in resolution"):
        load(tmp_path, "folder")
    monkeypatch.setattr(collection, "MAX_VALUES", 150)
    with pytest.raises(LosvdError, match="exceed the limit"):
        load(tmp_path, "folder")


def test_an_embedded_library_refuses_a_path(tmp_path):
    with pytest.raises(LosvdError, match="takes no path"):
        load_library(f"miuscat:{tmp_path}")
