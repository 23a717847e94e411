"""Python objects as input, and how a result is displayed in a notebook."""

import inspect
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.nddata import CCDData, InverseVariance, NDData, NDDataRef, VarianceUncertainty
from astropy.table import QTable
from astropy.wcs import WCS

import losvd
from input_files import CUBE, galaxy, prepared, write
from losvd import LosvdError, Settings, Wavelengths
from losvd.data.masks import MaskedRange
from losvd.pipeline.plan import requested_mask
from losvd.prepare.held import with_wcs

AIR = Wavelengths(4800 + 1.25 * np.arange(500), "air")
FLUX = np.random.default_rng(0).normal(galaxy(AIR, 0.01)[:, None, None], 0.03, (500, 2, 3))
SIGMA = np.full(FLUX.shape, 0.03)
DENSITY = u.erg / u.s / u.cm**2 / u.AA
HEADER = fits.Header(
    CUBE | {"CUNIT3": "Angstrom", "CD1_1": 0, "CD2_2": 0, "CD1_2": 2e-4, "CD2_1": 2e-4}
)


@pytest.fixture
def path(tmp_path):
    cards = dict(HEADER) | {"BUNIT": "erg/(s cm2 Angstrom)"}
    return write(tmp_path / "cube.fits", DATA=(FLUX, cards), STAT=(SIGMA**2, cards))


def spectrum(*arguments, **keywords):
    from specutils import Spectrum

    return Spectrum(*arguments, **keywords)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "hold",
    [
        fits.open,
        lambda path: pytest.importorskip("mpdaf.obj").Cube(str(path)),
        lambda _: with_wcs(FLUX, WCS(HEADER), SIGMA),
        lambda _: with_wcs(FLUX, HEADER, SIGMA),
        lambda _: with_wcs(FLUX * DENSITY, WCS(HEADER), 1e3 * SIGMA * u.Unit(1e-3 * DENSITY)),
        lambda _: with_wcs(
            np.moveaxis(FLUX, 0, -1), WCS(HEADER).sub([3, 1, 2]), np.moveaxis(SIGMA, 0, -1)
        ),
        lambda _: NDData(FLUX, VarianceUncertainty(SIGMA**2), wcs=WCS(HEADER)),
        lambda _: CCDData(FLUX, InverseVariance(SIGMA**-2), wcs=WCS(HEADER), unit="adu"),
        lambda _: spectrum(
            FLUX * DENSITY, wcs=WCS(HEADER), uncertainty=VarianceUncertainty(SIGMA**2)
        ),
    ],
)
def test_a_cube_is_the_same_in_any_kind_of_python_object(path, hold):
    held, saved = prepared(hold(path)), prepared(path)
    assert (held.wavelengths.medium, held.wavelengths.assumed) == ("air", False)
    np.testing.assert_allclose(held.wavelengths.values, AIR.values)
    np.testing.assert_allclose(
        [held.flux[...], held.error[...]], [saved.flux, saved.error[...]], 1e-6
    )
    np.testing.assert_allclose([held.x, held.y], [saved.x, saved.y], atol=1e-6)


def test_changes_made_in_memory_are_used(path):
    with fits.open(path) as hdus:
        hdus["DATA"].data = hdus["DATA"].data[:, :1] + 1
        hdus["STAT"].data = hdus["STAT"].data[:, :1]
        np.testing.assert_array_equal(prepared(hdus).flux[2], FLUX[:, 0, 2] + 1)
    part = prepared(NDDataRef(FLUX, wcs=WCS(HEADER))[100:, :, 1:])
    assert (part.wavelengths.values[0], len(part), np.ptp(part.y)) == pytest.approx(
        (4925, 4, 0.72), abs=1e-4
    )


@pytest.mark.slow
def test_single_spectra():
    flux, vacuum = FLUX[:, 0, 0] * DENSITY, AIR.to("vacuum") * u.AA
    held = prepared(
        spectrum(flux, vacuum.to(u.Hz, u.spectral()), mask=AIR.values < 4802, redshift=0.01)
    )
    np.testing.assert_allclose(held.wavelengths.to("air"), AIR.values)
    assert (np.isnan(held.flux[0]).sum(), held.redshift) == (2, pytest.approx(0.01))
    plain = prepared(spectrum(flux, vacuum.to(u.nm)))
    assert (plain.wavelengths.assumed, plain.redshift) == (True, None)
    sliced = prepared(spectrum(flux, wcs=WCS(HEADER).spectral)[8:]).wavelengths
    assert (sliced.values[0], sliced.medium, sliced.assumed) == (pytest.approx(4810), "air", False)
    listed = prepared(QTable({"wave_vac": vacuum.to(u.um), "flux": flux}))
    np.testing.assert_allclose(listed.wavelengths.to("air"), AIR.values)


@pytest.mark.parametrize(
    ("held", "remedy"),
    [(FLUX, "give wcs="), (NDData(FLUX), "give wcs="), (["a.fits", "b.fits"], r"arms=\[")],
)
def test_an_object_that_cannot_be_fitted_is_refused_with_advice(held, remedy):
    with pytest.raises(LosvdError, match=remedy):
        losvd.fit(held)


def test_quantities_and_listed_masks():
    settings = Settings.parse(
        {
            "fwhm": 0.25 * u.nm,
            "window": [0.48, 0.55] * u.um,
            "vmax": 1e6 * u.m / u.s,
            "mask": [[500, 501] * u.nm, (5570 * u.AA, 5584, "sky")],
            "options": {"apertures": {"radii": [0.5, 1] * u.arcmin, "pa": np.pi * u.rad}},
        }
    )
    assert (settings.fwhm, *settings.window, settings.vmax) == pytest.approx(
        (2.5, 4800, 5500, 1000)
    )
    assert settings.options["apertures"] == {"radii": [30, 60], "pa": 180}
    gas, sky = requested_mask(settings)
    assert (gas.low, gas.sky, sky) == (pytest.approx(5000), False, MaskedRange(5570, 5584, True))
    assert requested_mask(Settings.parse({"mask": []})) == []
    with pytest.raises(LosvdError, match="fwhm cannot be in km / s; give it in Angstrom"):
        Settings.parse({"fwhm": 60 * u.km / u.s})
    with pytest.raises(LosvdError, match="is not a range"):
        requested_mask(Settings.parse({"mask": [(5010, 5000)]}))


def test_help_shows_every_setting_with_its_default():
    parameters, usual = inspect.signature(losvd.fit).parameters, Settings()
    for setting in fields(Settings):
        assert (parameters[setting.name].default or None) == (getattr(usual, setting.name) or None)
        assert f"\n    {setting.name}: " in inspect.getdoc(losvd.fit)


@pytest.mark.slow
def test_a_cube_in_memory_is_fitted_shown_and_drawn(tmp_path):
    from matplotlib import pyplot

    header = HEADER + fits.Header({"OBJECT": "<b>$A$ & B"})
    result = losvd.fit(
        FLUX,
        tmp_path / "fit.h5",
        wcs=header,
        error=SIGMA,
        fwhm=0.2535 * u.nm,
        redshift=0.01,
        mask=[(5000, 5015)],
        jobs=1,
    )
    assert np.mean(result.table["sigma"]) == pytest.approx(120, abs=8)
    loaded = losvd.load(tmp_path / "fit.h5")
    assert loaded.mask == [MaskedRange(5000, 5015)]
    view = loaded._repr_html_()
    assert "&lt;b&gt;$A$ &amp; B" in view and "<b>" not in view
    assert f"{result.table['sigma'][0]:.1f} ± " in view and "air, from CTYPE3 = AWAV" in view
    for what in (None, 0, "v,sigma"):
        assert result.plot(what) is pyplot.gcf()
    assert len(pyplot.get_fignums()) == 3
    pyplot.close("all")


@pytest.mark.slow
def test_a_rotation_curve_is_shown_and_drawn():
    from matplotlib import pyplot

    curve = losvd.load(Path(__file__).parents[1] / "data/format1_curve.h5")
    assert "<th>v_rot_smooth (km / s)</th>" in curve._repr_html_()
    assert curve.plot() is pyplot.gcf()
    pyplot.close("all")
