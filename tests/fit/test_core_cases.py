"""Unusual uses of the core, in which a wrong answer would look plausible."""

from dataclasses import replace

import numpy as np
import pytest
from astropy import units

import losvd
from fit_helpers import QUICK, fit
from losvd import plotting

PER_ANGSTROM = units.erg / units.s / units.cm**2 / units.AA


@pytest.fixture(scope="module")
def spectra():
    return losvd.simulate_spectra(gas=5).spectra


@pytest.fixture(scope="module")
def result(spectra):
    return fit(spectra, **QUICK)


def test_line_fluxes_of_arrays_do_not_depend_on_their_unit(spectra):
    wavelength = spectra.wavelengths.values * units.AA
    known = {"fwhm": 2.8, "medium": "air", "redshift": 0.01, "jobs": 1, **QUICK}
    arrays = [1e-17 * values[0] * PER_ANGSTROM for values in (spectra.flux, spectra.error)]
    fluxes = []
    for unit in (PER_ANGSTROM, units.mJy):
        flux, error = (one.to(unit, units.spectral_density(wavelength)) for one in arrays)
        column = losvd.fit_arrays(wavelength, flux, error, **known).table["flux_Hb"]
        fluxes.append(column.quantity.to_value(PER_ANGSTROM * units.AA)[0])
    assert fluxes[1] / fluxes[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("noise", ["rescale", "estimate", "trust"])
def test_a_refit_refuses_another_treatment_of_the_errors(result, noise):
    earlier = "rescale" if noise == "trust" else None
    stored = replace(result, settings=replace(result.settings, noise=earlier))
    with pytest.raises(losvd.LosvdError, match="noise cannot change"):
        losvd.fit(stored, noise=noise)


def test_a_check_does_not_pass_a_bin_without_stars(result):
    table = result.table.copy()
    for name in ("v", "sigma", "h3", "h4", "mean", "std"):
        table[name][0] = table[f"{name}_err"][0] = np.nan
    report = losvd.check(replace(result, table=table), jobs=1)
    assert all("no stars" in reason for reason in report["untested"])


def test_a_check_asks_for_templates_that_were_given_as_arrays(result):
    stored = replace(result, settings=replace(result.settings, templates="(arrays)"))
    with pytest.raises(losvd.LosvdError, match="given as arrays"):
        losvd.check(stored)


def test_the_brightest_lines_are_shown_whatever_their_errors(result):
    # Five lines, too far apart to share a panel. The faintest is the most significant.
    wavelengths = {"A": 4850.0, "B": 4950.0, "C": 5050.0, "D": 5150.0, "E": 5250.0}
    columns = [one for one in result.schema.columns if not one.wavelengths]
    table = result.table.copy()
    for flux, (name, at) in enumerate(wavelengths.items(), 1):
        columns.append(losvd.Column(f"flux_{name}", "", "", has_error=True, wavelengths=(at,)))
        table[f"flux_{name}"], table[f"flux_{name}_err"] = [float(flux)], [flux**2 / 100]
    lines = replace(result, table=table, schema=replace(result.schema, columns=tuple(columns)))
    detected = plotting.detected_lines(lines)
    assert list(detected.items()) == [("E", 5), ("D", 4), ("C", 3), ("B", 2), ("A", 1)]
    assert [group.names[0] for group in plotting.line_groups(lines)] == list("BCDE")


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("OI6300", "[O I] 6300"),
        ("OI8446", "O I 8446"),
        ("HeII4686", "He II 4686"),
        ("MgII2796", "Mg II 2796"),
    ],
)
def test_only_forbidden_lines_are_labelled_in_brackets(name, label):
    assert plotting.line_label(name) == label


def test_templates_with_other_ages_do_not_reuse_a_finished_run(spectra, tmp_path):
    library, ages = losvd.load_library("miuscat", losvd.Registry()), []
    for factor in (1, 0.5):
        templates = replace(library, ages=factor * library.ages)
        result = fit(spectra, templates=templates, output=tmp_path / "fit.h5", **QUICK)
        ages.append(result.table["age"][0])
    assert ages[1] / ages[0] == pytest.approx(0.5, rel=0.05)


def test_an_array_of_text_is_loaded_as_text(result, tmp_path):
    class Names(losvd.TableResult):
        kind = "names"

    schema = losvd.Schema.of(losvd.Column("count", "", "how many there are", dtype="int"))
    names = np.array(["Ångström", "NGC 1"])
    table = Names.of(schema, {"count": [2]}, result)
    path = replace(table, extras={"names": names}).save(tmp_path / "names.h5")
    assert Names.load(path).extras["names"].tolist() == names.tolist()
