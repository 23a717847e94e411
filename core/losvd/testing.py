"""Contract tests for components. Call the one for your kind of plugin from your own tests.

Each raises AssertionError, with the reason, if the component breaks its contract.
"""

import dataclasses
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from losvd.api import components
from losvd.api.kinds import WRITER
from losvd.api.names import analysis_attribute
from losvd.api.registry import Registry
from losvd.api.term import Run, Term
from losvd.base.arrays import SPEED_OF_LIGHT, Floats
from losvd.data.emission import EmissionLine
from losvd.data.library import Basis, Library
from losvd.data.schema import Column, Schema
from losvd.data.settings import Settings
from losvd.data.spectra import Footprint, Spaxels, Spectra
from losvd.data.term_model import TermModel
from losvd.data.wavelengths import Wavelengths
from losvd.pipeline.assemble import check_declared
from losvd.pipeline.fitter import Fitter
from losvd.pipeline.measurements import schema_with
from losvd.pipeline.region import BinData
from losvd.pipeline.run import fit, plan
from losvd.prepare.libraries import load_library
from losvd.results.declarations import ARM_OFFSET, FIT_SCHEMA, POPULATION_COLUMNS
from losvd.results.fit import Fit
from losvd.results.loading import load
from losvd.results.result import Result
from losvd.results.table_result import UnknownResult
from losvd.tasks.workers import guarded


def check_component(component: components.Component) -> None:
    """Check that a component has a name, a docstring and working options, and can be pickled."""
    kind = type(component)
    assert kind.name.strip() == kind.name != "", "the name must be a word"
    assert vars(kind).get("__doc__"), "a docstring is needed; `losvd plugins` shows its first line"
    options = {field.name for field in dataclasses.fields(component)}
    declared = {name for name, hint in kind.__annotations__.items() if "ClassVar" not in str(hint)}
    assert declared <= options, f"{declared - options} need the class to be a frozen dataclass"
    assert cloudpickle.loads(cloudpickle.dumps(component)) == component, "workers need to pickle it"


def check_reader(reader: components.Reader, path: Path) -> Spectra:
    """Check a reader on one of its files, and return the spectra for you to check further."""
    spectra = check_file_reading(reader, path)
    assert isinstance(spectra, Spectra), "read() must return Spectra"
    wavelength = spectra.wavelengths.values
    assert 100 < wavelength[0] < wavelength[-1] < 1e6, "wavelengths must be in angstroms"
    good = np.isfinite(spectra.flux[:, :])
    if spectra.error is not None:
        good &= spectra.error[:, :] > 0
    assert good.any(), "no pixel has a finite flux and a positive error"
    if (footprint := spectra.footprint) is not None:
        on_sky = footprint.index >= 0
        for grid, listed in ((footprint.x, spectra.x), (footprint.y, spectra.y)):
            assert listed is not None, "spectra with a footprint need positions"
            gap = np.abs(grid[on_sky] - listed[footprint.index[on_sky]]).max()
            assert gap < footprint.pixel_size, "the positions disagree with the footprint"
    return spectra


def check_library(library: components.TemplateLibrary, path: Path | None = None) -> Library:
    """Check a template library, and return its templates."""
    check_component(library)
    loaded = library.load(path)
    assert isinstance(loaded, Library), "load() must return a Library"
    wavelength = loaded.wavelengths.values
    assert 50 < wavelength[0] < wavelength[-1] < 1e9, "wavelengths must be in angstroms"
    assert (np.nanmedian(loaded.flux, axis=1) > 0).all(), "every template must have light"
    assert np.all(loaded.fwhm < wavelength / 10), "fwhm must be in angstroms, not a resolving power"
    return loaded


def check_binning(binning: components.Binning, spaxels: Spaxels | None = None) -> None:
    """Check a binning, by default on a round galaxy of 20 x 20 one-arcsec spaxels."""
    check_component(binning)
    if spaxels is None:
        y, x = np.indices((20, 20)) - 9.5
        index, signal = np.arange(400), 30 * np.exp(-np.hypot(x, y).ravel() / 6)
        footprint = Footprint(index.reshape(20, 20), x, y)
        spaxels = Spaxels(index, x.ravel(), y.ravel(), signal, np.ones(400), footprint)
    labels = binning.assign(spaxels, 40)
    assert np.shape(labels) == (len(spaxels),), "assign() must give one label for each spaxel"
    assert np.issubdtype(labels.dtype, np.integer), "labels must be integers"
    assert labels.max() >= 0, "no spaxel is in a bin"
    assert np.array_equal(labels, binning.assign(spaxels, 40)), "resuming needs repeatable bins"


def check_reducer(reducer: components.Reducer) -> None:
    """Check that a reducer describes the default library."""
    check_component(reducer)
    templates = load_library().flux[::4, 1500:2200]
    templates = templates / templates.mean(axis=1, keepdims=True)
    basis = reducer.reduce(templates, 6)
    assert isinstance(basis, Basis), "reduce() must return a Basis"
    assert len(basis.components) <= 6, "there are more components than were asked for"
    spanned = (
        np.linalg.lstsq(basis.components.T, (templates - basis.mean).T)[0].T @ basis.components
    )
    explained = 1 - np.sum((templates - basis.mean - spanned) ** 2) / np.sum(
        templates.var(axis=0) * len(templates)
    )
    assert explained > 0.9, f"the components span only {explained:.0%} of the variance"
    assert basis.explained_variance < explained + 0.01, "the explained variance is overstated"
    again = reducer.reduce(templates, 6).components
    assert np.array_equal(basis.components, again), "resuming needs a repeatable result"


def check_line_list(line_list: components.LineList) -> None:
    """Check that a list gives emission lines, whose names can be those of columns."""
    check_component(line_list)
    lines = line_list.lines()
    assert lines, "lines() must return at least one line"
    assert all(isinstance(line, EmissionLine) for line in lines), "each must be an EmissionLine"
    assert len({line.name for line in lines}) == len(lines), "two lines have the same name"
    Schema.of(*(Column(f"flux_{line.name}", "", "", has_error=True) for line in lines))


def check_prior(prior: components.Prior, sampler: str | None = None) -> None:
    """Check that a prior recovers a Gaussian LOSVD, with one sampler or with all that it has."""
    check_component(prior)
    assert prior.samplers(), "a prior needs stan_model(), native_chain() or both"
    spectra = _example_spectra(np.array([50.0]), 130, snr=100)
    prepared = plan(
        spectra, Settings(vmax=500, velscale=60, components=3, iterations=250, max_extension=3)
    )
    for engine in [sampler] if sampler else prior.samplers():
        settings = Settings.parse(vars(prepared.fitter.settings) | {"sampler": engine})
        fitter: Fitter = dataclasses.replace(prepared.fitter, prior=prior, settings=settings)
        row, again = (guarded(fitter, BinData.of(prepared.data, 0)).row for _ in range(2))
        assert row["flags"] != "failed", row["note"]
        assert row == again, "the same seed must give the same numbers"
        # The data alone fix v to 3 km/s and sigma to 5, which leaves a prior little to add.
        for name, truth, most_error in (("v", 50, 5), ("sigma", 130, 8)):
            deviation, error = abs(row[name] - truth), row[f"{name}_err"]
            found = f"{engine}: {name} = {row[name]:.1f} +- {error:.1f}, for a true {truth}"
            assert error < most_error, f"{found}; the error is far above what the data allow"
            assert deviation < min(4 * error, 1.5 * most_error), found


def check_measurement(measurement: components.Measurement) -> dict[str, Any]:
    """Check a measurement on a Gaussian LOSVD, and return that bin's row and arrays by name."""
    check_component(measurement)
    prepared = plan(
        _example_spectra(np.zeros(1), 120, snr=50), Settings(iterations=50, max_extension=1)
    )
    schema = schema_with(prepared.fitter.schema, [measurement])
    assert schema != prepared.fitter.schema, "it declares nothing"
    fitter = dataclasses.replace(prepared.fitter, schema=schema, measurements=(measurement,))
    result, again = (guarded(fitter, BinData.of(prepared.data, 0)) for _ in range(2))
    assert result.row["flags"] != "failed", result.row["note"]
    assert repr(result.row) == repr(again.row), "the same seed must give the same numbers"
    return result.row | result.arrays


def check_term(term: Term, spectra: Spectra | None = None) -> dict[str, Any]:
    """Fit a term beside the installed ones, check its derivatives, and return the bin's results.

    The `spectra` should hold the term's light; by default they hold stars alone.
    """
    check_component(term)
    spectra = _example_spectra(np.zeros(1), 120, snr=50) if spectra is None else spectra
    prepared = plan(spectra, Settings(iterations=50, max_extension=1))
    fitter, data = prepared.fitter, BinData.of(prepared.data, 0)
    lines, draws = fitter.maker.region.lines, partial(fitter.maker.model_draws, prepared.data)
    run = Run(prepared.spectra, prepared.data, fitter.settings, lines, "", None, draws)
    own = term.prepare(run)
    assert own is not None, "prepare() left it out of this run; give spectra that it suits"
    terms = (*(other for other in fitter.maker.terms if other.name != term.name), own)
    declared = [declaration for one in terms for declaration in one.declarations()]
    schema = FIT_SCHEMA.extended([*POPULATION_COLUMNS, ARM_OFFSET, *declared])
    maker = dataclasses.replace(fitter.maker, terms=terms)
    fitter = cloudpickle.loads(
        cloudpickle.dumps(dataclasses.replace(fitter, maker=maker, schema=schema))
    )
    result, again = (guarded(fitter, data) for _ in range(2))
    assert result.row["flags"] != "failed", result.row["note"]
    assert repr(result.row) == repr(again.row), "a fit must not change the term"
    check_declared(result, schema)
    for part in fitter.problem(data).about.fit.terms:
        if part.parameters.size:
            _check_derivatives(part)
    return result.row | result.arrays


def _check_derivatives(part: TermModel) -> None:
    (light, rows), size, name = part.light(), part.parameters.size, type(part).__name__
    assert rows.size == size, f"{name} needs one row of derivatives for each parameter"
    assert part.prior.contrasts.shape == (size, size), f"{name}'s prior must be on all {size}"
    steps = 0.02 * np.minimum(part.stride(), 1 + np.abs(part.parameters))
    for number, step in enumerate(np.diag(steps)):
        after, before = (part.at(part.parameters + sign * step).light()[0] for sign in (1, -1))
        stated = rows.summed(step, len(light))
        # A line's far wing may gain or lose a pixel, so the tolerance has a floor.
        tolerance = 0.02 * np.linalg.norm(stated) + 2e-4 * np.abs(light).max()
        deviation = np.linalg.norm((after - before) / 2 - stated)
        assert deviation <= tolerance, f"{name}'s derivative by parameter {number} is wrong"


def check_writer(writer: components.Writer, result: Any = None) -> None:
    """Check that a writer writes `result`, by default a `Fit` of a cube with bins left unfitted."""
    check_component(writer)
    result = _example_fit() if result is None else result
    before = cloudpickle.dumps(result.table)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export" + writer.suffix)
        writer.write(result, path)
        files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
        assert files, "the folder is empty"
        assert all(file.exists() and file.stat().st_size for file in files), "nothing was written"
        for file in files:
            verdict = writer.recognises(file)
            assert verdict is None or verdict, f"recognises() rejects its own {file.name}"
        assert not writer.recognises(_foreign_file(Path(folder))), (
            "recognises() accepts random bytes"
        )
    assert cloudpickle.dumps(result.table) == before, "the writer changed the result"


def check_analysis(analysis: components.Analysis, result: Result | None = None) -> None:
    """Check an installed analysis and, if it has a kind of result, one `result` that it made."""
    check_component(analysis)
    assert analysis.command().help, "the command needs a docstring, for `losvd --help`"
    namespace = import_module(analysis.namespace or type(analysis).__module__)
    names = getattr(namespace, "__all__", ())
    assert names, f"{namespace.__name__}.__all__ must list the analysis's function"
    for name in names:
        found = getattr(import_module("losvd"), name, None)
        assert found is getattr(namespace, name), f"losvd.{name} is missing or already taken"
    if analysis.result_kind:
        assert result is not None, "give one of the analysis's results"
        assert isinstance(result, analysis.result_type()), "result_type() is another class"
        assert result.kind == analysis.result_kind, "result_kind differs from the result's kind"
        _check_result(result)


def _check_result(result: Result) -> None:
    assert result.provenance.keys() >= {"name", "input", "versions"}, "the provenance lacks keys"
    declared = [column.name for column in result.schema.table_columns]
    assert set(declared) == set(result.table.colnames), "the schema and the table disagree"
    assert result.summary() and result.text() and result._repr_html_(), "it prints nothing"
    assert result.draw().axes, "its figure is empty"
    with tempfile.TemporaryDirectory() as folder:
        result.save(path := Path(folder, "result.h5"))
        again = load(path)
        assert type(again) is type(result), "its file opens as another kind"
        assert again.text() == result.text(), "its file gives other numbers"
        for table in (again.table, UnknownResult.load(path).table):
            for name in declared:
                np.testing.assert_array_equal(table[name], result.table[name], err_msg=name)
    registry = Registry()
    for name, entry in registry.entries(WRITER).items():
        if entry.component.takes_any_result:
            check_writer(registry.create(WRITER, name), result)


def check_config_format(config_format: components.ConfigFormat, path: Path) -> None:
    """Check that every run in a configuration file becomes valid settings."""
    check_component(config_format)
    assert config_format.recognises(path), "recognises() must accept its own file"
    names = config_format.run_names(path)
    assert names, "the file has no runs"
    for name in names:
        settings = config_format.settings(path, name)
        assert settings.pop("inputs"), "each run must name its input"
        Settings.parse(settings)


def check_file_reading(reader: Any, path: Path) -> Any:
    """Check any component that recognises and reads files, and return what it reads."""
    check_component(reader)
    assert reader.recognises(path), "recognises() must accept its own file"
    with tempfile.TemporaryDirectory() as folder:
        assert not reader.recognises(_foreign_file(Path(folder))), (
            "recognises() accepts random bytes"
        )
    return reader.read(path)


def _foreign_file(folder: Path) -> Path:
    path = folder / "stranger.bin"
    path.write_bytes(bytes(range(256)))
    return path


def _example_spectra(v: Floats, sigma: float, snr: float) -> Spectra:
    """Return an old population's spectrum with Gaussian LOSVDs at (N,) velocities, in km/s."""
    library, step = load_library(), 10.0
    assert library.ages is not None and library.metallicities is not None
    old = np.argmin(np.abs(np.log10(library.ages) - 1) + np.abs(library.metallicities))
    fine = np.exp(np.arange(np.log(4600), np.log(5700), step / SPEED_OF_LIGHT))
    rest = library.wavelengths.to("air")
    stars = gaussian_filter1d(CubicSpline(rest, library.flux[old])(fine), sigma / step)
    observed = np.arange(4750.0, 5550.0, 1.25)
    flux = np.interp(observed / np.exp(v[:, None] / SPEED_OF_LIGHT), fine, stars / stars.mean())
    flux += np.random.default_rng(0).normal(0, 1 / snr, flux.shape)
    fwhm = float(np.interp(5150, rest, np.broadcast_to(library.fwhm, rest.shape)))
    error = np.full(flux.shape, 1 / snr)
    return Spectra(Wavelengths(observed, "air"), flux, error, fwhm=fwhm, redshift=0.0)


def _example_fit() -> Fit:
    y, x = np.indices((4, 4)) - 1.5
    spectra = _example_spectra(40 * x.ravel(), 100, snr=100)
    light = np.exp(-np.hypot(x, 1.5 * y) / 2).reshape(-1, 1)
    spectra = dataclasses.replace(
        spectra,
        flux=light * np.asarray(spectra.flux),
        error=light * np.asarray(spectra.error),
        x=x.ravel(),
        y=y.ravel(),
        footprint=Footprint(np.arange(16).reshape(4, 4), x, y),
        psf_fwhm=1.0,
    )
    quick: dict[str, Any] = {"iterations": 30, "max_extension": 1, "jobs": 1, "save_draws": True}
    return fit(spectra, binning="none", bins="0-2,4-15", **quick)


def __getattr__(name: str) -> Any:
    """Analyses bring the contract tests of their own kinds of component."""
    return analysis_attribute(__name__, name)
