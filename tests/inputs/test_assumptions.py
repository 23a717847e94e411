"""What a run assumes of its input: each assumption is stated, checked, and has an option."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import losvd
from input_files import AXIS, CUBE, advised, galaxy, prepared, read, table, write
from losvd import LosvdError, Spectra, Wavelengths
from losvd.pipeline.run import plan
from losvd.prepare.sky_lines import sky_offset
from losvd.textfiles import read_mask

AIR = Wavelengths(4800 + 1.25 * np.arange(1400), "air")
NOISE = np.random.default_rng(0).normal(size=len(AIR))
FLUX = galaxy(AIR, 0.01) + 0.03 * NOISE
SIGMA = np.full(len(AIR), 0.03)


def under_the_sky(shift=0.0, medium="air", assumed=True, lines=(5577.34, 6300.30, 6363.78)):
    """A spectrum labelled `medium`, whose variance has the sky `shift` km/s from air."""
    centres = np.array(lines)[:, None] * (1 + shift / losvd.SPEED_OF_LIGHT)
    sky = np.exp(-0.5 * ((AIR.values - centres) / 1.2) ** 2).sum(axis=0)
    error = 0.03 * np.sqrt(1 + 6 * sky + 0.03 * np.roll(NOISE, 9))
    at = Wavelengths(AIR.values, medium, assumed)
    return Spectra(at, (FLUX + (error - 0.03) * NOISE)[None], error[None])


@given(st.floats(-250, 250))
def test_the_sky_lines_are_found_wherever_they_are(shift):
    assert sky_offset(under_the_sky(shift)) == pytest.approx(shift, abs=3)


@pytest.mark.parametrize("barycentric", [-30, 0, 30])
@pytest.mark.parametrize(("shift", "medium"), [(0, "air"), (83, "vacuum")])
def test_sky_lines_decide_between_air_and_vacuum(barycentric, shift, medium):
    at = prepared(under_the_sky(shift + barycentric)).wavelengths
    assert (at.medium, at.assumed, "sky lines" in at.origin) == (medium, False, True)


def test_sky_lines_reveal_a_wrong_medium_or_wavelength_calibration(caplog):
    mislabelled = under_the_sky(0, "vacuum", assumed=False)
    assert prepared(mislabelled).wavelengths.medium == "vacuum"
    assert "give --medium air" in caplog.text
    caplog.clear()
    prepared(mislabelled, medium="air")
    assert not caplog.text
    assert prepared(under_the_sky(-120)).wavelengths.assumed
    assert "Check the wavelength calibration" in caplog.text


def test_the_galaxys_own_lines_and_cosmic_rays_are_not_the_sky():
    spectra = under_the_sky(83, lines=[5577.34])
    assert sky_offset(spectra) == pytest.approx(83, abs=3)
    assert sky_offset(replace(spectra, flux=FLUX + (spectra.error / 0.03) ** 2)) is None
    spike = SIGMA * np.where(np.abs(AIR.values - 5578.7) < 0.6, 5, 1 + 0.01 * NOISE)
    assert sky_offset(replace(spectra, error=spike[None])) is None


def test_every_run_states_its_assumptions_and_their_sources(path, caplog):
    caplog.set_level(logging.INFO)
    write(path, FLUX, AXIS | {"CTYPE1": "AWAV"}, ERROR=SIGMA)
    stated = plan(path, losvd.Settings(fwhm=2.6, window=(4800, 5000))).provenance["assumptions"]
    assert stated["medium"] == "air, from CTYPE1 = AWAV"
    assert stated["resolution"] == "FWHM 2.6 A, from --fwhm"
    assert float(stated["redshift"].removesuffix(", from the absorption lines")) == pytest.approx(
        0.01, abs=1e-4
    )
    assert all(text in caplog.text for text in stated.values())
    plan(path, losvd.Settings(fwhm=0.26, window=(4800, 5000), templates="miuscat"))
    assert "The FWHM is 0.21 pixels" in caplog.text


@pytest.mark.parametrize("factor", [0.01, 100, 0.03])
def test_errors_of_the_wrong_size_are_asked_about(factor):
    spectra = Spectra(AIR, FLUX[None], factor * SIGMA[None])
    mended = advised(spectra, "times (smaller|larger) than the scatter")
    assert mended.error[0, 0] == pytest.approx(0.03, rel=0.2)
    assert prepared(spectra, noise="trust").error is spectra.error


@pytest.mark.parametrize("snr", [1, 30, 1000])
def test_correct_errors_give_no_warning_with_or_without_noise(snr, caplog):
    for noise in (NOISE, 0)[: 2 if snr == 30 else 1]:
        prepared(Spectra(AIR, (galaxy(AIR, 0.01) + noise / snr)[None], np.full((1, 1400), 1 / snr)))
    assert not caplog.text


def test_errors_that_are_all_missing_can_be_estimated(path):
    columns = {"wave": AIR.values, "flux": FLUX, "error": np.nan * FLUX}
    assert advised(write(path, SPECTRUM=table(columns)), "all NaN").error is None
    partly = Spectra(AIR, FLUX[None], np.where(AIR.values < 4810, 0, SIGMA)[None])
    assert np.isnan(prepared(partly, noise="estimate").flux[0]).sum() == 8


@pytest.mark.parametrize("layout", ["table", "image", "cube", "muse"])
def test_a_mask_that_drops_most_pixels_is_asked_about(path, layout):
    def saved(mask):
        flux, sigma, flags = (one[:, None, None] * np.ones((2, 2)) for one in (FLUX, SIGMA, mask))
        if layout == "table":
            return write(path, T=table({"wave": AIR.values, "flux": FLUX, "quality": mask}))
        if layout == "image":
            return write(path, FLUX, AXIS, MASK=mask)
        if layout == "cube":
            return write(path, flux, CUBE, ERROR=sigma, DQ=flags)
        return write(path, None, {"INSTRUME": "MUSE"}, DATA=(flux, CUBE), STAT=sigma**2, DQ=flags)

    def lost(spectra):
        return np.isnan(spectra.flux[0] + (spectra.error or spectra.flux)[0]).sum()

    one_is_good = (np.arange(len(AIR)) % 20 > 0).astype("u1")
    assert lost(advised(saved(one_is_good), "mask drops 95% of the pixels")) == 70
    assert lost(prepared(path, quality="zero-good")) == 1330
    assert lost(advised(saved(0 * one_is_good + 4), "mask drops 100% of the pixels")) == 0
    assert lost(prepared(path, quality="ignore")) == 0


def test_wavelength_steps_that_disagree_slightly_are_asked_about(path):
    write(path, FLUX, AXIS | {"CDELT1": 1.0, "CD1_1": 1.002})
    with pytest.raises(LosvdError, match=r"CD1_1 = 1.002 and CDELT1 = 1 .* give -O rows.step="):
        read(path, "rows")
    assert read(path, "rows", step="1").wavelengths.values[-1] == 4800 + 1399
    with pytest.raises(LosvdError, match=r"-O rows.start=ANGSTROM -O rows.step="):
        read(write(path, FLUX), "rows")
    assert read(path, "rows", start="4800", step="1.25").wavelengths.values[-1] == AIR.values[-1]


@pytest.mark.parametrize("in_hertz", [False, True])
def test_descending_and_frequency_axes(path, in_hertz):
    cards = {"CTYPE1": "FREQ", "CUNIT1": "Hz", "CRVAL1": 5e14, "CDELT1": 1e11, "CRPIX1": 1}
    spectra = read(write(path, FLUX, cards if in_hertz else AXIS | {"CDELT1": -1.25}), "rows")
    assert spectra.wavelengths.values[-1] == pytest.approx(5995.85 if in_hertz else 4800, abs=0.01)
    np.testing.assert_array_equal(spectra.flux[0], FLUX[::-1])


@pytest.mark.parametrize("key", ["ROW", "ARRAY", None])
def test_rows_of_flux_variance_and_sky_are_one_spectrum(path, key):
    labels = {f"{key}{n}": text for n, text in enumerate(["SPECTRUM", "VARIANCE", "SKY"], 1) if key}
    write(path, np.array([FLUX, SIGMA**2, 5 + NOISE]), AXIS | labels)
    spectra = read(path, "rows") if key else advised(path, "row 2 looks like the errors")
    np.testing.assert_allclose([spectra.flux[0], spectra.error[0]], [FLUX, SIGMA])
    assert (len(spectra), len(read(path, "rows", layers="none"))) == (1, 3)


def test_a_faint_row_is_not_taken_for_errors(path):
    rows = [FLUX, 0.03 * galaxy(AIR, 0.01) + 0.005 * NOISE[::-1]]
    assert len(read(write(path, np.array(rows), AXIS), "rows")) == 2


def test_a_mask_of_whole_spaxels_and_a_variance_named_err(path):
    flux = 1e-16 * FLUX[:, None, None] * np.ones((2, 3))
    cards = {"CRVAL3": 4800, "CD3_3": 1.25, "CTYPE1": "LINEAR", "CD1_1": -0.5, "CD2_2": 0.5}
    write(path, SCI=(flux, cards), ERR=0 * flux + 9e-36, MASK=np.eye(2, 3, dtype="u1"))
    spectra = read(path, "cube")
    assert np.flatnonzero(np.isnan(spectra.flux[:, 9])).tolist() == [0, 4]
    assert (1e18 * spectra.error[1, 1], spectra.footprint.pixel_size) == pytest.approx((3, 0.5))


@pytest.mark.parametrize(
    ("cards", "medium"),
    [
        ({"VACUUM": "T"}, "vacuum"),
        ({"VACUUM": "False"}, "air"),
        ({"VACUUM": 1}, "vacuum"),
        ({"MEDIUM": "Vacuum"}, "vacuum"),
        ({"AIRORVAC": "vac", "TUCD1": "em.wl;obs.atmos"}, "vacuum"),
        ({"TUCD1": "em.wl;obs.atmos"}, "air"),
        ({"TUCD1": "em.wl"}, "vacuum"),
    ],
)
def test_medium_and_redshift_in_a_tables_header(path, cards, medium):
    columns = {"wave": AIR.values, "flux": FLUX}
    spectra = read(write(path, T=table(columns, {}, cards | {"REDSHIFT": "0.01"})), "rows")
    at = spectra.wavelengths
    assert (at.medium, at.assumed, spectra.redshift) == (medium, False, 0.01)


def test_errors_in_another_unit_are_converted(path):
    columns = {"wave": AIR.values, "flux": FLUX, "error": 1e3 * SIGMA}
    files = [
        write(path, T=table(columns, {"flux": "Jy", "error": "mJy"})),
        write(
            path.with_stem("b"),
            FLUX,
            AXIS | {"BUNIT": "Jy"},
            VAR=(1e6 * SIGMA**2, {"BUNIT": "mJy2"}),
        ),
        write(path.with_stem("c"), FLUX, AXIS | {"BUNIT": "Jy"}, VAR=(SIGMA**2, {"BUNIT": "Jy"})),
    ]
    for file in files:
        np.testing.assert_allclose(read(file, "rows").error[0], SIGMA)


@pytest.mark.parametrize("stated", ["0.28", "2.8", "0.28 nm", "2.8 Angstrom", '"2.8"', "28"])
def test_a_fwhm_beside_nanometres(tmp_path, stated):
    path = tmp_path / "spectrum.txt"
    np.savetxt(path, np.c_[AIR.values / 10, FLUX], header=f"fwhm = {stated}\nwave_nm flux")
    if stated == "28":
        with pytest.raises(LosvdError, match="could mean 28 or 280 A; write its unit"):
            read(path, "text")
    else:
        assert read(path, "text").fwhm == pytest.approx(2.8)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5577 14 night sky", (5570, 5584, True)),
        ("5577 14 [O I] airglow", (5570, 5584, True)),
        ("5577 14 OH", (5570, 5584, True)),
        ("5577 14 [O III] blue wing", (5570, 5584, False)),
        ("# frame = observed\n5577 14", (5570, 5584, True)),
        ("wave_obs width\n5577 14", (5570, 5584, True)),
        ("# medium = Vacuum\n5008.24 20", (4996.84, 5016.84, False)),
        ("wave width [km/s]\n5000 1199.17", (4990, 5010, False)),
        ("wave,half_width_kms\n5000,599.58", (4990, 5010, False)),
    ],
)
def test_masks_as_people_write_them(tmp_path, text, expected):
    (tmp_path / "mask.txt").write_text(text)
    (found,) = read_mask(tmp_path / "mask.txt")
    assert (found.low, found.high, found.sky) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("header", ["wave dv", "# wave dv", "lambda,sigma"])
def test_a_masks_unclear_width_is_asked_about(tmp_path, header):
    (tmp_path / "mask.txt").write_text(f"{header}\n5007{',' if ',' in header else ' '}800")
    with pytest.raises(LosvdError, match=r"with \[km/s\] after a width"):
        read_mask(tmp_path / "mask.txt")


@pytest.mark.parametrize(("start", "window"), [(6240, (6180, 6800)), (7600, (8400, 8800))])
def test_data_beyond_the_usual_window_get_the_best_that_they_cover(start, window):
    at = Wavelengths(start + np.arange(1400.0), "air")
    spectra = Spectra(at, (galaxy(at, 0.01) + 0.03 * NOISE)[None], SIGMA[None], 3.0, 0.01)
    assert plan(spectra, losvd.Settings()).fitter.settings.window == pytest.approx(window, abs=3)


@pytest.mark.parametrize("layout", ["text", "table", "extension", "header"])
def test_wavelengths_without_a_unit_can_be_given_one(path, layout):
    columns = {"wave": AIR.values / 10, "flux": FLUX}
    if layout == "text":
        np.savetxt(path := path.with_suffix(".txt"), np.transpose(list(columns.values())))
    elif layout == "header":
        write(path, FLUX, {"CRVAL1": 480, "CDELT1": 0.125})
    else:
        write(path, **({"T": table(columns)} if layout == "table" else columns))
    np.testing.assert_allclose(advised(path, "not plausible").wavelengths.values, AIR.values)


@pytest.mark.parametrize("as_text", [False, True])
def test_columns_of_unknown_names_can_be_chosen(path, as_text):
    columns = {"a": AIR.values, "b": FLUX, "c": SIGMA, "d": SIGMA**2}
    if as_text:
        np.savetxt(path := path.with_suffix(".txt"), np.transpose(list(columns.values())))
    else:
        write(path, T=table(columns))
    np.testing.assert_allclose(advised(path, "columns").error[0], SIGMA)
    chosen = read(path, "text" if as_text else "rows", columns="wavelength=1, flux=2, variance=4")
    np.testing.assert_allclose([chosen.flux[0], chosen.error[0]], [FLUX, SIGMA])


def test_rows_with_wavelengths_of_their_own(path):
    at = np.array([AIR.values, AIR.values + 2.5])
    spectra = read(write(path, at / 1000, WAVE=np.log10(at)), "rows", unit="log10")
    assert np.isnan(spectra.flux).sum(axis=1).tolist() == [2, 2]
    assert np.nanmax(np.abs(spectra.flux - spectra.wavelengths.values / 1000)) < 1e-9
