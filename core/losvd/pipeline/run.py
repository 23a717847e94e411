"""The whole job: spectra in, a `Fit` out."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from losvd.data.library import Library
from losvd.data.settings import Settings
from losvd.data.spectra import BinnedSpectra, Spectra
from losvd.data.wavelengths import Medium, Wavelengths
from losvd.kernels.compilation import announcing_compilation
from losvd.pipeline.execute import execute
from losvd.pipeline.fitter import Fitter
from losvd.pipeline.inputs import Source, path_of, stem
from losvd.pipeline.observation import Observation
from losvd.pipeline.plan import model_provenance, plan_fit
from losvd.pipeline.refit import also_refitting
from losvd.prepare.libraries import GIVEN_AS_ARRAYS
from losvd.results.fit import Fit
from losvd.results.safe_writing import results_path
from losvd.tasks import Workers

if TYPE_CHECKING:
    from astropy.units import Quantity

log = logging.getLogger(__name__)

_FAR_FROM_SYSTEMIC = 250.0  # km/s
_SETTINGS = {setting.name for setting in fields(Settings)}


@also_refitting
def fit(
    source: Source,
    output: str | PathLike[str] | None = None,
    *,
    arms: Source | Sequence[Source] = (),
    wcs: Any = None,
    error: ArrayLike | None = None,
    reader: str | None = None,
    redshift: float | None = None,
    fwhm: "float | Quantity | str | PathLike[str] | None" = None,
    medium: Medium | None = None,
    window: "Sequence[Any] | Quantity | None" = None,
    mask: "Sequence[Sequence[Any]] | Quantity | str | PathLike[str] | None" = None,
    quality: Literal["zero-good", "zero-bad", "ignore"] | None = None,
    noise: Literal["trust", "rescale", "estimate"] | None = None,
    clip: bool = Settings.clip,
    gas: Literal["fit", "mask"] = Settings.gas,
    lines: str | PathLike[str] | None = None,
    sky: str | PathLike[str] = Settings.sky,
    binning: str | None = None,
    snr: float | None = None,
    min_snr: float = Settings.min_snr,
    bins: str | Sequence[int] | None = None,
    templates: str | PathLike[str] | Library | None = None,
    reducer: str | None = None,
    components: int | None = None,
    continuum: Literal["multiplicative", "additive"] = Settings.continuum,
    degree: int | None = None,
    ripples: bool | None = None,
    systematics: bool = Settings.systematics,
    prior: str | None = None,
    vmax: "float | Quantity | None" = None,
    velscale: "float | Quantity | None" = None,
    sampler: Literal["auto", "native", "stan"] = Settings.sampler,
    seed: int = Settings.seed,
    chains: int = Settings.chains,
    iterations: int | None = None,
    max_extension: int = Settings.max_extension,
    adapt_delta: float = Settings.adapt_delta,
    max_treedepth: int = Settings.max_treedepth,
    save_draws: bool = Settings.save_draws,
    measurements: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    plugins: Sequence[str | PathLike[str]] = (),
    options: Mapping[str, Mapping[str, Any]] | None = None,
    **others: Any,
) -> Fit:
    """Recover the LOSVD of each spectrum or bin. The options are those of `losvd run`.

    None means "choose from the data". An option that has a unit may be an astropy quantity.

    Args:
        source: a file's path, an HDUList or one HDU, a Table, a specutils Spectrum, an NDData, an
            MPDAF Cube or Spectrum, an array with `wcs`, or `Spectra`. Given a `Fit`, its stored
            spectra are fitted again with its own options, except for those that are given.
        output: a results file to write. With one, an interrupted run resumes where it stopped.
        arms: the other arms of the same observation, as `--with` gives them.
        wcs: the WCS or FITS header of an array, with a spectral axis.
        error: the standard deviations of an array.
        reader: the file's format, if it is not recognised.
        redshift: else from the file, else measured.
        fwhm: observed resolution in angstroms, or a file of it; else from the file.
        medium: of the wavelengths; else from the file, else from the sky lines, else air.
        window: rest-frame (low, high) in angstroms, or a list of such to fit with one LOSVD.
        mask: replaces the default mask: a list of rest-frame (low, high) and of observed
            (low, high, "sky") in air angstroms, a file of them, or "none".
        quality: what zero means in the file's own mask, or "ignore".
        noise: "trust" the errors whatever the scatter, "rescale" them to it, or "estimate" anew.
        clip: whether to discount cosmic rays and other outliers.
        gas: whether to fit or to mask the emission lines.
        lines: the name or file of the emission lines to fit.
        sky: a sky spectrum's file; "auto" to measure residual sky in a cube or slit; or "none".
        binning: how to group spectra that have positions.
        snr: the target S/N per pixel of each bin; 50, or lower to resolve a faint cube.
        min_snr: spaxels below it are left out.
        bins: fit only these, as a list or as "0,3,5-9".
        templates: a library's name or path, or a `Library`.
        reducer: how the library is condensed.
        components: how many the reducer keeps.
        continuum: how the polynomial enters the model.
        degree: of that polynomial.
        ripples: whether to allow for a finer continuum; by default unless `degree` is given.
        systematics: whether the errors allow for template mismatch.
        prior: on the LOSVD.
        vmax: half-range of the velocity grid in km/s.
        velscale: its step in km/s.
        sampler: which of the prior's samplers to use.
        seed: of the random numbers.
        chains: how many Markov chains to run.
        iterations: draws per chain before the first check of convergence.
        max_extension: run up to this many times longer.
        adapt_delta: Stan's target acceptance rate.
        max_treedepth: Stan's limit on tree depth.
        save_draws: whether to keep the posterior draws.
        measurements: plugins that add columns, flags or arrays.
        jobs: worker processes; by default one per core.
        scheduler: the address of a dask cluster.
        plugins: single-file plugins to load.
        options: of components, as {name: {option: value}}; `losvd plugins` lists them.
        others: the same options, spelled with dashes as in a TOML file.
    """
    settings = {name: value for name, value in locals().items() if name in _SETTINGS}
    library = templates if isinstance(templates, Library) else None
    settings.update(
        templates=templates if library is None else GIVEN_AS_ARRAYS, options=options or {}
    )
    chosen = Settings.parse(settings | others)
    arms = arms if type(arms) in (list, tuple) else [arms]
    if wcs is not None or error is not None:
        from losvd.prepare.held import with_wcs

        source = with_wcs(source, wcs, error)
    path = None
    if output is not None:
        name = f"{stem(path_of(source) or Path('fit'))}.h5"
        path = results_path(output, name, path_of(source) or "")
    with announcing_compilation(), Workers(chosen.jobs, chosen.scheduler) as workers:
        fitter, data, provenance, spectra = plan(source, chosen, library, arms)
        numbers = chosen.chosen_bins(len(data))
        _describe_plan(fitter, len(numbers))
        result = execute(fitter, data, numbers, provenance, path, workers, spectra)
    means = result.table["mean"].value[~result.flagged("low_snr")]
    means = means[np.isfinite(means)]
    if means.size and abs(systemic := np.median(means)) > _FAR_FROM_SYSTEMIC:
        log.warning("The spectra lie %.0f km/s from the stated redshift.", systemic)
    return result


class Plan(NamedTuple):
    """A run that is ready to start."""

    fitter: Fitter
    data: BinnedSpectra
    provenance: dict[str, Any]
    spectra: Spectra


def plan(
    source: Source, settings: Settings, library: Library | None = None, arms: Sequence[Source] = ()
) -> Plan:
    """Read and bin the spectra, and make every choice that the bins share."""
    seen = Observation.read(source, settings, library, arms)
    registry = seen.registry
    # One thread, so that no number depends on the machine's count of cores.
    with threadpool_limits(1):
        data = seen.binned()
        settings = replace(seen.settings, snr=data.target_snr)
        fitter = plan_fit(data, seen.library, seen.mask, settings, registry, seen.spectra)
    for problem in registry.problems:
        log.warning("Not loaded: %s", problem)
    provenance = seen.provenance | model_provenance(fitter, registry)
    return Plan(fitter, data, provenance, seen.spectra)


def fit_arrays(
    wavelength: ArrayLike,
    flux: ArrayLike,
    error: ArrayLike | None = None,
    *,
    fwhm: ArrayLike | PathLike[str],
    medium: Medium | None = None,
    redshift: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    **settings: Any,
) -> Fit:
    """Fit one spectrum, or several that share their wavelengths.

    Args:
        wavelength: (P,) observed, in angstroms or as a quantity with a unit.
        flux, error: (P,) or (N, P); errors are standard deviations, estimated if not given. A flux
            without a unit is taken to be per unit wavelength.
        fwhm: observed resolution in angstroms: a number, (P,), (N, P) or a file.
        medium: "air" (assumed, with a warning) or "vacuum".
        redshift: a number or (N,); measured if not given.
        names: (N,) of the spectra, for tables and figures.
        settings: as for `fit`, `output` included.
    """
    from astropy.units import Quantity

    if isinstance(flux, Quantity) and isinstance(error, Quantity):
        error = error.to(flux.unit)

    def rows(values: ArrayLike) -> Any:
        return np.atleast_2d(
            np.ma.filled(np.ma.asarray(values, dtype=float), np.nan).view(np.ndarray)
        )

    in_file = isinstance(fwhm, str | PathLike)
    spectra = Spectra(
        Wavelengths(Quantity(wavelength, "Angstrom").value, "air", assumed=True),
        rows(flux),
        None if error is None else rows(error),
        fwhm=None if in_file else Quantity(fwhm, "Angstrom").value,
        redshift=None if redshift is None else np.asarray(redshift, dtype=float)[()],
        names=names,
        flux_unit=str(flux.unit) if isinstance(flux, Quantity) else "",
    )
    if in_file:
        settings["fwhm"] = fwhm
    return fit(spectra, medium=medium, **settings)


def _describe_plan(fitter: Fitter, count: int) -> None:
    settings, basis = fitter.settings, fitter.maker.library.basis
    log.info(
        "Fitting %d %s over %s A; prior %s (%s); %d components explain %.2f%% of the library's "
        "variance.",
        count,
        "spectrum" if count == 1 else "spectra",
        " and ".join(f"{low:.0f}-{high:.0f}" for low, high in settings.windows),
        settings.prior,
        settings.sampler,
        len(basis.components),
        100 * basis.explained_variance,
    )
