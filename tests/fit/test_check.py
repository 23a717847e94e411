from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import losvd
from fit_helpers import LIBRARY, QUICK, fit, stacked, subset


@pytest.mark.slow
def test_well_matched_spectra_pass_even_with_real_wings(cli):
    shapes = ("gaussian", "winged", "skewed", "double", "satellite")
    fit(
        stacked([losvd.simulate_spectra(shape, snr=80, seed=n) for n, shape in enumerate(shapes)]),
        output="fit.h5",
    )
    report = cli("check", "fit.h5", "-o", "check.ecsv")
    assert "None of the 5 bins moved" in report
    table = Table.read("check.ecsv")
    assert len(table) == 25
    assert np.isfinite(table["wings"]).all()
    assert "results file" in cli("check", "fit.h5", "-o", "fit.h5", fails=True)


@pytest.mark.slow
def test_wings_that_come_from_a_wrong_library_are_reported():
    # Metal-poor stars with a Gaussian LOSVD, fitted with one metal-rich population.
    spectra = losvd.simulate_spectra(snr=100, age=8, metallicity=-0.4, count=2).spectra
    wrong = subset((LIBRARY.ages > 17) & (LIBRARY.metallicities > 0.2))
    result = fit(spectra, templates=wrong, systematics=False)
    assert (result.table["std"].value > 1.3 * 120).all()
    table = losvd.check(result, templates=wrong, jobs=1)
    assert {row["bin"] for row in table if "wings" in row["moved"]} == {0, 1}


@pytest.mark.slow
def test_refits_that_fail_are_reported_as_untested(cli):
    spectra = losvd.simulate_spectra(count=2).spectra
    flux = spectra.flux.copy()
    # The second spectrum has nothing in the red half of the window.
    flux[1, spectra.wavelengths.values > 5190] = np.nan
    fit(replace(spectra, flux=flux), output="fit.h5", **QUICK)
    report = cli("check", "fit.h5", "-o", "check.ecsv")
    assert "Not tested: red half, for bin 1: " in report
    assert "incomplete: 1 of 10 refits failed" in report
    assert "None of" not in report
    table = Table.read("check.ecsv").filled()
    assert np.isnan(table["v"]).tolist() == [False] * 8 + [True, False]
    cli("check", "fit.h5", "--bins", 1, "-o", "check.ecsv")
    assert Table.read("check.ecsv")["untested"].mask.tolist() == [True, True, True, False, True]
