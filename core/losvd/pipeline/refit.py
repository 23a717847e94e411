"""Fits some bins again from the spectra that a `Fit` stores, with some of its options changed."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import wraps
from os import PathLike
from typing import Any, ParamSpec

import numpy as np
from threadpoolctl import threadpool_limits

from losvd.base.errors import LosvdError
from losvd.data.bin_rows import spread_rows
from losvd.data.library import Library
from losvd.data.settings import Settings
from losvd.data.spectra import BinnedSpectra, Spectra
from losvd.kernels.compilation import announcing_compilation
from losvd.pipeline.execute import execute
from losvd.pipeline.observation import Observation
from losvd.pipeline.plan import model_provenance, plan_fit
from losvd.prepare.libraries import GIVEN_AS_ARRAYS
from losvd.results.fit import Fit
from losvd.results.result import Result
from losvd.results.safe_writing import results_path
from losvd.tasks import Workers

log = logging.getLogger(__name__)

_Arguments = ParamSpec("_Arguments")
# These options shaped the stored spectra, so changing one needs the original input.
_NEED_THE_INPUT = (
    "arms",
    "wcs",
    "error",
    "reader",
    "quality",
    "noise",
    "binning",
    "snr",
    "min_snr",
)
# A run records the defaults that it chose. Changing an option resets those that depend on it.
_DEPENDENT_DEFAULTS = {
    "prior": ("sampler",),
    "reducer": ("components",),
    "window": ("degree",),
    "continuum": ("degree",),
}
# The stored spectra already include these, so they are applied only if they are given again.
_APPLIED = ("redshift", "fwhm", "medium")
_MOST_SKIES = 500


def also_refitting(fit_input: Callable[_Arguments, Fit]) -> Callable[_Arguments, Fit]:
    """Let `losvd.fit` take a `Fit`. A wrapper can tell given options from their defaults."""

    @wraps(fit_input)
    def fit(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Fit:
        source = arguments[0] if arguments else options.get("source")
        run: Any = refit if isinstance(source, Result) else fit_input
        return run(*arguments, **options)

    return fit


def refit(source: Result, output: str | PathLike[str] | None = None, **changes: Any) -> Fit:
    """Fit the chosen `bins`, by default all that are stored. They keep their numbers."""
    if not isinstance(source, Fit):
        raise LosvdError(f"only a fit of `losvd run` can be fitted again, not a {source.label}")
    library = changes["templates"] if isinstance(changes.get("templates"), Library) else None
    settings = _changed_settings(
        source, changes | ({"templates": GIVEN_AS_ARRAYS} if library else {})
    )
    numbers = _stored_bins(source, settings)
    path = None if output is None else results_path(output, "refit.h5", source.source)

    with announcing_compilation(), Workers(settings.jobs, settings.scheduler) as workers:
        unchanged: dict[str, Any] = {name: None for name in _APPLIED if name not in changes}
        as_stored = replace(settings, **unchanged, noise="trust")
        observation = Observation.read(_as_spectra(source, numbers), as_stored, library)
        data = _as_bins(source.data, observation.spectra, numbers)
        applied = {name: getattr(settings, name) for name in (*_APPLIED, "noise")}
        settings = _with_earlier_windows(
            replace(observation.settings, **applied), settings.windows, changes
        )
        with threadpool_limits(1):
            found = {"flux_unit": source.provenance.get("flux_unit", ""), "sky": _sky_of(source)}
            fitter = plan_fit(
                data, observation.library, observation.mask, settings, observation.registry, **found
            )
        provenance = _provenance(source, observation, changes)
        provenance |= model_provenance(fitter, observation.registry)
        return execute(fitter, data, numbers, provenance, path, workers)


def _changed_settings(fit: Fit, changes: dict[str, Any]) -> Settings:
    recorded = asdict(fit.settings)
    changes = {name.replace("-", "_"): value for name, value in changes.items()}
    for name, value in changes.items():
        if name in _NEED_THE_INPUT and (name not in recorded or value != recorded[name]):
            raise LosvdError(
                f"a fit stores its spectra already read and binned, so {name} cannot change; "
                f"fit its input, {fit.source}, instead"
            )
    # The recorded `ripples` is true if the run chose the degree itself; a user's degree is kept.
    chosen = [dependent for name in changes for dependent in _DEPENDENT_DEFAULTS.get(name, ())]
    for name in chosen:
        if name != "degree" or fit.settings.ripples:
            recorded[name] = getattr(Settings, name)
    if "degree" in changes:
        recorded["ripples"] = None
    options = {
        name: fit.settings.options.get(name, {}) | dict(values)
        for name, values in (changes.pop("options", None) or {}).items()
    }
    recorded |= {"options": fit.settings.options | options, "jobs": None, "scheduler": None}
    return Settings.parse(recorded | changes)


def _with_earlier_windows(
    settings: Settings, wanted: list[tuple[float, float]], changes: dict[str, Any]
) -> Settings:
    """Keep the earlier windows, unless the window, the redshift or the medium has changed."""
    if not changes.keys() & {"window", "redshift", "medium"}:
        return settings.with_windows(wanted)
    if wanted and not np.allclose(settings.windows, wanted, rtol=1e-3):
        spans = " and ".join(f"{low:.0f}-{high:.0f}" for low, high in settings.windows)
        log.warning("The stored spectra reach only over %s A; for more, fit the input.", spans)
    return settings


def _stored_bins(fit: Fit, settings: Settings) -> list[int]:
    is_stored = ~fit.flagged("not_fitted")
    if settings.bins is None:
        return np.flatnonzero(is_stored).tolist()
    numbers = settings.chosen_bins(len(fit))
    if missing := [number for number in numbers if not is_stored[number]]:
        raise LosvdError(
            f"bin {missing[0]} was left out of this fit, so its spectrum is not stored; "
            f"fit its input, {fit.source}, instead"
        )
    return numbers


def _as_spectra(fit: Fit, numbers: list[int]) -> Spectra:
    data, rows = fit.data, np.array(numbers)
    stored = "the earlier fit"
    return Spectra(
        replace(data.wavelengths, origin=stored),
        data.flux[rows],
        data.error[rows],
        data.fwhm[rows],
        data.redshift[rows],
        fwhm_origin=stored,
        redshift_origin=stored,
    )


def _sky_of(fit: Fit) -> Spectra | None:
    """Return the residual sky that a fit found, from up to `_MOST_SKIES` of its bins."""
    if "sky_model" not in fit.other_arrays:
        return None
    fitted = np.flatnonzero(fit.fitted)
    skies = fit.array("sky_model")[fitted[:: 1 + len(fitted) // _MOST_SKIES]]
    return Spectra(fit.data.wavelengths, np.nansum(skies, axis=0, dtype=float, keepdims=True))


def _as_bins(data: BinnedSpectra, spectra: Spectra, numbers: list[int]) -> BinnedSpectra:
    """Return the fit's bins with the medium, resolution and redshift of some of them changed."""
    rows, redshift = np.array(numbers), data.redshift.copy()
    # A single redshift applies to every bin, since a field's velocities need a common zero point.
    given = np.asarray(spectra.redshift, float)
    redshift[rows if given.ndim else ...] = given
    fwhm = np.broadcast_to(np.asarray(spectra.fwhm, float), spectra.flux.shape).copy()
    return replace(
        data,
        wavelengths=spectra.wavelengths,
        fwhm=spread_rows(fwhm, rows, len(data), np.nan),
        redshift=redshift,
    )


def _provenance(fit: Fit, observation: Observation, changes: dict[str, Any]) -> dict[str, Any]:
    """Return the earlier provenance, with the changed assumptions and the earlier fingerprint."""
    subjects = {"medium": "medium", "fwhm": "resolution", "redshift": "redshift"}
    stated = observation.provenance["assumptions"]
    changed = {subject: stated[subject] for name, subject in subjects.items() if name in changes}
    kept = {k: v for k, v in fit.provenance.items() if k not in ("fingerprint", "vrms_origin")}
    return kept | {
        "assumptions": fit.provenance.get("assumptions", {}) | changed,
        "template_credit": observation.provenance["template_credit"],
        "refit_of": fit.provenance.get("fingerprint"),
    }
