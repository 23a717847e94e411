from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

import losvd
from losvd.cli.config import read_runs
from losvd.registry import PRIOR
from losvd.testing import check_config_format
from losvd_plugins.configs import losvd_config_formats

RUN = {
    "filename": "two.fits",
    "instrument": "MUSE-WFM_2D",
    "redshift": 0.01,
    "lmin": 4825.0,
    "lmax": 5400.0,
    "vmax": 700.0,
    "velscale": 60.0,
    "snr": 0.0,
    "snr_min": 0.0,
    "porder": 5,
    "template_lib": "MILES_SSP",
    "npca": 5,
    "mask_file": "lines.mask",
}


@pytest.fixture
def configure(tmp_path):
    """Lay out BAYES-LOSVD's folders; the function writes a file of runs, given their changes."""
    folder = tmp_path / "project" / "config_files"
    (folder / "instruments").mkdir(parents=True)
    (folder / "instruments" / "MUSE-WFM.lsf").write_text("# Lambda FWHM\n4000 2.8\n9000 2.8\n")
    (folder / "lines.mask").write_text(
        "# Lambda [Angst.] Width [Angst.] Comment\n5006.77 10 [OIII]\n5300 12 sky\n"
    )
    spectra = [losvd.simulate_spectra(v=v, snr=80).spectra for v in (-100, 150)]
    wavelength = spectra[0].wavelengths.values
    header = fits.Header({"CRVAL1": wavelength[0], "CDELT1": wavelength[1] - wavelength[0]})
    flux, error = (np.vstack([getattr(s, name) for s in spectra]).T for name in ("flux", "error"))
    (folder.parent / "data").mkdir()
    hdus = fits.HDUList([fits.PrimaryHDU(flux, header), fits.ImageHDU(error)])
    hdus.writeto(folder.parent / "data" / "two.fits")

    def write(runs):
        lines = []
        for name, changes in runs.items():
            values = {key: value for key, value in (RUN | changes).items() if value is not None}
            lines += [f"[{name!r}]", *(f"{key} = {value!r}" for key, value in values.items())]
        (folder / "runs.properties").write_text("\n".join(lines))
        return folder / "runs.properties"

    return write


def test_the_contract(configure):
    (properties,) = losvd_config_formats()
    check_config_format(properties(), configure({"one": {}}))


@pytest.mark.slow
def test_a_bayes_losvd_project_runs_unchanged(cli, configure):
    path = configure({"first": {}, "../second": {"velscale": 50.0, "mask_file": "None"}})
    cli("run", "--config", path, "--prior", "GHfree", "--jobs", 1)
    first, second = losvd.load("first.h5"), losvd.load(".._second.h5")
    np.testing.assert_allclose(first.table["v"], [-100, 150], atol=8)
    np.testing.assert_allclose(first.table["sigma"], 120, atol=10)
    np.testing.assert_array_equal(first.velocity, np.arange(-660, 661, 60))
    np.testing.assert_allclose(first.data.fwhm, 2.8)
    settings = first.settings
    assert (settings.prior, settings.continuum, settings.degree) == ("gh", "additive", 5)
    assert (settings.window, settings.components) == ((4825, 5400), 5)
    masked = first.data.wavelengths.values[first.pixel_status[0] == losvd.PixelStatus.MASKED]
    assert set(masked.round(-2)) == {5100, 5300}
    assert masked[masked > 5200].mean() == pytest.approx(5300, abs=1)
    assert len(second.velocity) == 29 and second.mask == []


@pytest.mark.slow
def test_one_run_can_be_chosen_and_overridden(cli, configure):
    path = configure({"broken": {"npca": "many"}, "good": {}})
    cli("run", "--config", path, "--run", "good", "--degree", 3, "--bins", 1, "--jobs", 1)
    assert [file.name for file in Path().glob("*.h5")] == ["good.h5"]
    assert losvd.load("good.h5").settings.degree == 3


def test_keys_of_the_later_version_and_binning(configure):
    changes = {"porder": None, "mask_file": None, "npca": 0, "snr": 80, "snr_min": 3.0}
    (settings,) = read_runs(configure({"a": changes | {"instrument": "SAMI-BLUE"}})).values()
    assert not {"continuum", "degree", "mask", "components", "binning", "fwhm"} & settings.keys()
    wanted = {"reducer": "none", "reader": "sami", "snr": 80, "min_snr": 3}
    assert {name: settings[name] for name in wanted} == wanted


def test_own_instruments_and_templates(configure):
    path = configure({"a": {"instrument": "MINE", "template_lib": "STARS"}})
    folder = path.parent
    (folder / "instruments.properties").write_text(
        "[MINE]\nread_file='FITS2D.py'\nlsf_file='m.lsf'"
    )
    (folder / "instruments" / "STARS.lsf").touch()
    (folder.parent / "templates" / "STARS").mkdir(parents=True)
    settings = read_runs(path)["a"]
    assert settings["fwhm"] == str(folder / "instruments" / "m.lsf")
    assert settings["templates"] == str(folder.parent / "templates" / "STARS")
    assert settings["options"] == {
        "rows": {"transposed": True},
        "folder": {"fwhm": str(folder / "instruments" / "STARS.lsf")},
    }


@pytest.mark.parametrize("instrument", ["MANGA", "SAMI-RED"])
def test_unreliable_lsf_files_are_not_used(configure, instrument):
    path = configure({"a": {"instrument": instrument}})
    (path.parent / "instruments" / f"{instrument}.lsf").touch()
    assert "fwhm" not in read_runs(path)["a"]


@pytest.mark.parametrize(
    ("changes", "arguments", "complaint"),
    [
        ({}, ["--run", "firts"], "did you mean 'first'"),
        ({"filename": None}, [], "filename"),
        ({"lmax": None}, [], "give both"),
        ({"npca": "many"}, [], "npca"),
        ({"filename": "absent.fits"}, [], "absent.fits is not a file"),
        ({"template_lib": "ABSENT"}, [], "ABSENT do not exist"),
    ],
)
def test_refusals(cli, configure, changes, arguments, complaint):
    assert complaint in cli(
        "run", "--config", configure({"first": changes}), *arguments, fails=True
    )


def test_a_toml_configuration_is_one_run(tmp_path):
    (tmp_path / "run.toml").write_text("snr = 30\n[options.rows]\ntransposed = true")
    wanted = {"snr": 30, "options": {"rows": {"transposed": True}}}
    assert read_runs(tmp_path / "run.toml") == {"": wanted}
    with pytest.raises(losvd.LosvdError, match="no named runs"):
        read_runs(tmp_path / "run.toml", only="first")


def test_the_priors_have_their_bayes_losvd_names_too():
    theirs = ["SP", "RW", "AR1", "AR2", "AR3", "Bsplines3", "Bsplines4", "GHfree"]
    ours = ["sp", "rw", "ar1", "ar2", "ar3", "bspline3", "bspline4", "gh"]
    registry = losvd.Registry()
    assert [registry.create(PRIOR, name).name for name in theirs] == ours


def test_a_line_list_is_looked_for_beside_the_configuration(tmp_path):
    (tmp_path / "gas.csv").touch()
    (tmp_path / "run.toml").write_text('lines = "gas.csv"')
    assert read_runs(tmp_path / "run.toml")[""] == {"lines": str(tmp_path / "gas.csv")}
