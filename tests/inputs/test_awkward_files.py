"""Files from the shared folder whose conventions are easily misread."""

import numpy as np
import pytest
from astropy.table import Table

import losvd
from input_files import binned, prepared

pytestmark = pytest.mark.slow

NEARBY, DISTANT = {"fwhm": 3.0, "redshift": 0.01}, {"redshift": 3.0}


@pytest.mark.parametrize(
    ("name", "settings", "count"),
    [
        ("mask_one_is_good", NEARBY, 1),
        ("cd_contradicts_cdelt", NEARBY | {"options": {"cube": {"step": 1}}}, 1),
        ("flux_variance_sky_rows", NEARBY, 1),
        ("iraf_bands", NEARBY, 1),
        ("iraf_multispec", NEARBY, 2),
        ("megara_air_labelled_wave", NEARBY, 1),
        ("kcwi_cube", NEARBY, 1),
        ("jwst_x1d", DISTANT, 1),
        ("jwst_s3d_wave_tab", DISTANT, None),
        ("jwst_x1d_nan_errors", DISTANT | {"noise": "estimate"}, 1),
    ],
)
def test_each_file_gives_its_true_kinematics(shared, name, settings, count):
    rows = losvd.fit(shared / f"cases/{name}.fits", jobs=1, **settings).table
    assert count in (None, len(rows))
    for column, truth in (("v", 0), ("sigma", 200 if "jwst" in name else 120)):
        assert np.all(np.abs(rows[column].value - truth) < 3 * rows[f"{column}_err"].value)
        assert rows[f"{column}_err"].max() < 15


def test_other_real_files_are_read(shared):
    cube = binned(prepared(shared / "data/other/ngc3081_cube.fits"), "none", floor=0)
    assert len(cube) == 46
    dwarf = prepared(shared / "data/other/IZw18_isis.fits")
    # Its brightest line is H-alpha at cz = 750 km/s.
    assert dwarf.wavelengths.values[np.argmax(dwarf.flux[0])] == pytest.approx(6579.3, abs=2)
    nucleus = prepared(shared / "data/other/FCC47_MUSE_spec.dat")
    assert np.median((nucleus.flux[0] / nucleus.error[0])[:640]) == pytest.approx(260, rel=0.2)
    assert (nucleus.wavelengths.medium, nucleus.wavelengths.assumed) == ("air", False)


def test_the_desi_galaxy_needs_no_options(shared):
    result = losvd.fit(shared / "data/desi/coadd-4-80613-thru20210324.fits", jobs=1)
    row, at = result.table[0], result.data.wavelengths
    assert row["redshift"] == pytest.approx(0.36874, abs=1e-5)
    assert abs(row["v"]) < 3 * row["v_err"]
    assert all(
        (result.pixel_status[0, arm] == losvd.PixelStatus.FITTED).sum() > 300 for arm in at.arms()
    )


def test_gists_bins_give_maps_with_no_options(shared):
    result = losvd.fit(
        shared / "data/muse/NGC0000Example_BinSpectra_linear.fits", bins="0,9,27", jobs=1
    )
    spaxels = Table.read(shared / "data/muse/NGC0000Example_table.fits")
    np.testing.assert_array_equal(result.bin_map.ravel(), np.maximum(spaxels["BIN_ID"], -1))
    reference = Table.read(shared / "data/muse/NGC0000Example_kin.fits")[result.fitted]
    # The reference velocities are known to be 17.5 km/s too high.
    assert result.table["v"].value[result.fitted] == pytest.approx(reference["V"] - 17.5, abs=6)
    assert losvd.plotting.plot_fit(result, "v").axes[0].get_xlim()[1] > 2.5
