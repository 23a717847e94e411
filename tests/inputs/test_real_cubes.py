"""Whole runs on real data, against the surveys' own measurements."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

import losvd

pytestmark = pytest.mark.slow


def test_sami_with_no_options_agrees_with_the_survey(shared):
    folder = shared / "data/sami"
    fit = losvd.fit(folder / "209807_A_sectors_blue.fits.gz", jobs=1)
    bright = fit.table[fit.table["snr"] > 15]

    def survey(quantity):
        image = fits.getdata(folder / f"209807_A_stellar-{quantity}_sectors_two-moment.fits")
        return np.array([np.nanmedian(image[fit.bin_map == number]) for number in bright["bin"]])

    difference = bright["v"] - survey("velocity")
    sigma, std = (np.median(bright[n] / survey("velocity-dispersion")) for n in ("sigma", "std"))
    assert len(bright) >= 8
    assert abs(np.median(difference)) < 15
    assert np.std(difference) < 10
    # The survey fitted a Gaussian with other templates, which alone accounts for about 5%.
    assert std == pytest.approx(1, abs=0.07)
    assert sigma == pytest.approx(1, abs=0.10)


def test_muse_bins_agree_with_ppxf(shared, tmp_path):
    # These spectra have been shifted to the rest frame, and so must their resolution be.
    stretch, rest = 1.008764, np.arange(4700.0, 5600, 50)
    fwhm = np.polyval([5.866e-8, -9.187e-4, 6.040], rest * stretch) / stretch
    np.savetxt(table := tmp_path / "lsf.txt", np.column_stack([rest, fwhm]))
    spectra = shared / "data/muse/NGC0000Example_BinSpectra_linear.fits"
    fit = losvd.fit(spectra, redshift=0, fwhm=str(table), medium="air", jobs=1)
    reference = Table.read(shared / "data/muse/NGC0000Example_kin.fits")
    difference, ratio = fit.table["v"] - reference["V"], fit.table["sigma"] / reference["SIGMA"]
    assert np.std(difference) < 3
    # The reference is 17.5 km/s too high, from an offset of half a pixel in its templates.
    assert np.median(difference) == pytest.approx(-17.5, abs=3)
    assert np.median(ratio) == pytest.approx(1, abs=0.07)


def test_abell_478_asks_for_its_redshift_and_then_fits(shared):
    cube = shared / "data/muse/abell478_bcg_40x40_blue.fits"
    # Absorption lines at rest, as of a star or the moonlit sky, outweigh the galaxy's.
    with pytest.raises(losvd.LosvdError, match="give --redshift"):
        losvd.fit(cube, jobs=1)
    for snr, fewest in ((50, 1), (20, 3)):
        fit = losvd.fit(cube, redshift=0.0859, snr=snr, jobs=1)
        assert len(fit) >= fewest
        assert fit.fitted.all()
        assert np.median(fit.table["snr"]) == pytest.approx(snr, rel=0.25)


def test_sigma_gauss_of_the_manga_spectra_agrees_with_the_survey(shared):
    survey = Table.read(shared / "data/manga/MaNGA_test_spectra_reference.csv")[:5]
    fit = losvd.fit(shared / "data/manga/MaNGA_test_spectra.fits.gz", bins="0-4", jobs=1)
    intrinsic = np.sqrt(survey["sigma_obs"] ** 2 - survey["sigma_corr"] ** 2)
    assert np.median(fit.table["sigma_gauss"][:5] / intrinsic.filled()) == pytest.approx(
        1, abs=0.05
    )
