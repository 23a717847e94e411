import numpy as np
import pytest
from astropy import units
from hypothesis import given, strategies
from scipy.stats import norm

import losvd
from input_files import field, galaxy, prepared
from losvd import Spectra, Wavelengths
from losvd.prepare.flux_units import line_flux_unit

AT = Wavelengths(np.arange(4700, 6900, 1.25), "vacuum")
LIGHT_SPEED, PLANCK = 2.99792458e18, 6.62607015e-27  # angstrom/s, erg s
# What 1 erg/s/cm2/A is in each unit.
IN_UNIT = {
    "Jy": 1e23 * AT.values**2 / LIGHT_SPEED,
    "uJy": 1e29 * AT.values**2 / LIGHT_SPEED,
    "erg/s/cm2/Hz": AT.values**2 / LIGHT_SPEED,
    "photon/s/cm2/Angstrom": AT.values / (PLANCK * LIGHT_SPEED),
    "W/m2/um": np.full(len(AT), 10.0),
    "10**(-20)*erg/s/cm**2/Angstrom": np.full(len(AT), 1e20),
}
ENERGY = units.erg / units.s / units.cm**2


def energy_of(spectra):
    return (1.25 * spectra.flux[0, :].sum() * units.Unit(line_flux_unit(spectra.flux_unit))).to(
        ENERGY
    )


@given(strategies.sampled_from(list(IN_UNIT)), strategies.integers(0, len(AT) - 1))
def test_a_line_has_the_same_energy_in_any_unit(unit, pixel):
    line = 1e-16 * (np.arange(len(AT)) == pixel) / 1.25
    spectra = prepared(Spectra(AT, (line * IN_UNIT[unit])[None], flux_unit=unit))
    assert energy_of(spectra).value == pytest.approx(1e-16, rel=1e-6, abs=0)


def test_surface_brightness_becomes_the_flux_in_a_spaxel():
    per_steradian = 1e-6 * IN_UNIT["Jy"] * 206264.806**2
    cube = field(np.ones((2, 2)), 1e-16 * per_steradian, AT, flux_unit="MJy/sr", error=None)
    assert energy_of(prepared(cube)).value == pytest.approx(1.25e-16 * len(AT), rel=1e-6, abs=0)
    alone = prepared(Spectra(AT, cube.flux[:1], flux_unit="MJy/sr"))
    assert units.Unit(line_flux_unit(alone.flux_unit)).is_equivalent(ENERGY / units.arcsec**2)


@pytest.mark.parametrize("unit", ["", "relative", "adu"])
def test_flux_without_a_physical_unit_is_not_converted(unit):
    flux = np.ones((1, len(AT)))
    assert prepared(Spectra(AT, flux, flux_unit=unit)).flux is flux


@pytest.mark.slow
def test_the_balmer_decrement_of_a_spectrum_in_janskys_is_a_ratio_of_energies():
    flux = galaxy(AT, 0.01)
    for at, strength in ((4862.68, 20), (6564.61, 57.2)):
        width = np.hypot(2.6 / 2.355, 3e-4 * at)
        flux += strength * norm.pdf(AT.values, 1.01 * at, width)
    rows = np.random.default_rng(0).normal(flux, 0.01), np.full(len(AT), 0.01)
    in_janskys = (1e-17 * IN_UNIT["Jy"] * row[None] for row in rows)
    row = losvd.fit(Spectra(AT, *in_janskys, 2.6, 0.01, flux_unit="Jy"), jobs=1).table[0]
    assert float(row["flux_Ha"] / row["flux_Hb"]) == pytest.approx(2.86, abs=0.06)
