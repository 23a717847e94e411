"""Makes the choices that all bins share, and returns them as a `Fitter`."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from losvd.api.components import Prior, blaming
from losvd.api.kinds import LINE_LIST, MEASUREMENT, PRIOR, REDUCER, TERM
from losvd.api.registry import Registry
from losvd.api.term import Run
from losvd.base import limits
from losvd.base.errors import LosvdError
from losvd.data.emission import EmissionLine
from losvd.data.library import Basis, Library
from losvd.data.masks import MaskedRange, default_mask, listed_mask
from losvd.data.schema import Schema
from losvd.data.settings import Settings
from losvd.data.spectra import BinnedSpectra, Spectra
from losvd.model.continuum import Continuum
from losvd.model.grid import checked_grid
from losvd.model.priors import Priors
from losvd.model.templates import reduce_library
from losvd.pipeline.fitter import Fitter
from losvd.pipeline.inputs import read_spectra
from losvd.pipeline.measurements import schema_with
from losvd.pipeline.problem import ProblemMaker
from losvd.pipeline.redshift_finder import RedshiftFinder
from losvd.pipeline.region import Region
from losvd.pipeline.windows import windows_for_gas
from losvd.prepare.atmosphere import INFRARED
from losvd.prepare.flux_units import line_flux_unit, parse_flux_unit
from losvd.prepare.libraries import with_patterns
from losvd.results.declarations import ARM_OFFSET, FIT_SCHEMA, POPULATION_COLUMNS
from losvd.results.versions import software_versions
from losvd.stan.install import find_cmdstan

log = logging.getLogger(__name__)

_ANGSTROMS_PER_DEGREE = {"multiplicative": 100.0, "additive": 140.0}
_INFRARED_STRETCH = 1.4
_EXAMPLES = 12
_USUAL_HALF_RANGE = 1500.0  # km/s, for the limits
_USUAL_VELOCITIES = 101


def resolve_components(settings: Settings, registry: Registry) -> Settings:
    """Fill in the defaults that need no data, failing early on a wrong name or a missing Stan."""
    prior = registry.create(PRIOR, settings.prior or registry.default(PRIOR))
    reducer = registry.create(REDUCER, settings.reducer or registry.default(REDUCER))
    available = prior.samplers()
    sampler = available[0] if settings.sampler == "auto" and available else settings.sampler
    if sampler == "stan":
        find_cmdstan()
    if sampler not in available:
        offered = " or ".join(available) or "neither a Stan model nor a native one"
        raise LosvdError(f"prior {prior.name} has no {sampler} sampler; it has {offered}")
    return replace(
        settings,
        prior=prior.name,
        reducer=reducer.name,
        components=settings.components or reducer.default_components,
        sampler="stan" if sampler == "stan" else "native",
    )


def requested_mask(settings: Settings) -> list[MaskedRange]:
    """Return the user's mask, or the default."""
    if settings.mask is None:
        return default_mask(gas=settings.gas == "mask")
    if not isinstance(settings.mask, str):
        return listed_mask(settings.mask)
    if settings.mask.lower() == "none":
        return []
    from losvd.textfiles import read_mask

    mask = read_mask(Path(settings.mask))
    log.info("Masking the %d ranges in %s instead of the default lines.", len(mask), settings.mask)
    return mask


def requested_lines(settings: Settings, registry: Registry) -> list[EmissionLine]:
    """Return the emission lines to fit: those of a named list, or of a file."""
    if settings.gas == "mask":
        return []
    name = settings.lines or registry.default(LINE_LIST)
    if name not in registry.entries(LINE_LIST) and (Path(name).exists() or Path(name).suffix):
        from losvd.textfiles.linelist import read_lines

        return read_lines(name)
    return registry.call(LINE_LIST, registry.create(LINE_LIST, name).lines, list)


def _covered(lines: list[EmissionLine], data: BinnedSpectra) -> list[EmissionLine]:
    """Return the lines that lie within the data, for some bin's redshift."""
    low = data.wavelengths.at_rest(float(np.nanmax(data.redshift)))[0]
    high = data.wavelengths.at_rest(float(np.nanmin(data.redshift)))[-1]
    return [line for line in lines if any(low < at < high for at in line.wavelengths)]


def plan_fit(
    data: BinnedSpectra,
    library: Library,
    mask: list[MaskedRange],
    settings: Settings,
    registry: Registry,
    spectra: Spectra | None = None,
    *,
    flux_unit: str = "",
    sky: Spectra | None = None,
) -> Fitter:
    """Reduce the templates, and choose the continuum of each of `settings.windows`.

    `settings` must have been through `resolve_components`. No choice depends on which bins are
    fitted, so neither does a bin's result. `spectra` are the input, if it is available. Without
    it, an earlier fit can supply the `flux_unit` and the residual `sky` that it found.
    """
    assert settings.reducer and settings.prior and settings.components
    ripples = settings.degree is None if settings.ripples is None else settings.ripples
    continua = [_continuum(window, settings, ripples) for window in settings.windows]
    lines = _covered(requested_lines(settings, registry), data)
    gas_windows = windows_for_gas(lines, settings.windows)
    reduce = registry.create(REDUCER, settings.reducer).reduce
    reduced = reduce_library(
        with_patterns(library, registry)
        if settings.systematics
        else replace(library, patterns=None),
        settings.windows,
        [continuum.flattening_degree for continuum in continua],
        lambda flux: registry.call(REDUCER, reduce, Basis, flux, settings.components),
        gas_windows,
    )
    _check_sizes(data, settings, reduced.reach)

    # Windows of different lengths have no one degree to record.
    degrees = {continuum.degree for continuum in continua}
    settled = replace(
        settings, degree=degrees.pop() if len(degrees) == 1 else None, ripples=ripples
    )
    region = Region(settings.windows, continua, mask, lines, gas_windows, settings.mask is None)
    priors = Priors(systematics=settings.systematics).at(float(np.median(settings.windows)))
    if settings.sky != "auto":
        sky = (
            None if settings.sky == "none" else read_spectra(Path(settings.sky), None, registry)[0]
        )
    flux_unit = spectra.flux_unit if spectra else flux_unit
    unit = line_flux_unit(flux_unit)
    some = library.flux[:: len(library.flux) // _EXAMPLES + 1].astype(np.float32)
    redshifts = RedshiftFinder(data.wavelengths, Library(library.wavelengths, some, library.fwhm))
    maker = ProblemMaker(region, reduced, priors, (), redshifts, _pilot_prior(registry), settled)
    installed = [registry.create(TERM, name) for name in registry.entries(TERM)]
    for term in sorted(installed, key=lambda term: (-term.priority, term.name)):
        run = Run(spectra, data, settled, lines, unit, sky, partial(maker.model_draws, data))
        with blaming(f"term {term.name}"):
            if (prepared := term.prepare(run)) is not None:
                maker = replace(maker, terms=(*maker.terms, prepared))
    schema = FIT_SCHEMA.extended(POPULATION_COLUMNS if reduced.populations else ())
    schema = schema.extended([ARM_OFFSET] if data.wavelengths.joins else [])
    for term in maker.terms:
        with blaming(f"term {term.name}"):
            schema = schema.extended(term.declarations())
    schema = _with_flux_unit(schema, flux_unit)
    measurements = tuple(registry.create(MEASUREMENT, name) for name in settings.measurements)
    return Fitter(
        maker,
        registry.create(PRIOR, settings.prior),
        settled,
        schema_with(schema, measurements),
        measurements,
    )


def model_provenance(fitter: Fitter, registry: Registry) -> dict[str, Any]:
    """Return what a results file records of the reduced library, the prior and the software."""
    return {
        "explained_variance": float(fitter.maker.library.basis.explained_variance),
        "prior": repr(fitter.prior),
        "prior_package": registry.entries(PRIOR)[fitter.prior.name].package,
        "versions": software_versions(registry.dependencies),
    }


def _with_flux_unit(schema: Schema, stated: str) -> Schema:
    unit = str(parse_flux_unit(stated) or "")
    columns = (replace(one, unit=unit) if one.name == "flux" else one for one in schema.columns)
    return replace(schema, columns=tuple(columns))


def _continuum(window: tuple[float, float], settings: Settings, ripples: bool) -> Continuum:
    wanted = (window[1] - window[0]) / _ANGSTROMS_PER_DEGREE[settings.continuum]
    if window[0] > INFRARED:
        # The bands of CO are far broader than optical lines, and a finer continuum absorbs them.
        wanted /= _INFRARED_STRETCH
    degree = int(np.clip(round(wanted), 3, 24)) if settings.degree is None else settings.degree
    return Continuum(degree, settings.continuum == "multiplicative", ripples)


def _pilot_prior(registry: Registry) -> Prior:
    pilot = registry.choose(PRIOR, lambda prior: vars(type(prior)).get("is_scout", False))
    if pilot is None:
        raise LosvdError("; ".join(["the default prior is not installed", *registry.problems]))
    return pilot


def _check_sizes(data: BinnedSpectra, settings: Settings, reach: float) -> None:
    velocities = _USUAL_VELOCITIES
    if settings.vmax is not None and settings.vmax > reach:
        raise LosvdError(
            f"the templates reach only {reach:.0f} km/s beyond the window; "
            "lower --vmax or narrow --window"
        )
    if settings.velscale is not None and settings.vmax is not None:
        velocities = len(checked_grid(-settings.vmax, settings.vmax, settings.velscale))
    elif settings.velscale is not None:
        velocities = min(int(2 * _USUAL_HALF_RANGE / settings.velscale), limits.MAX_VELOCITIES)
    bins, pixels = len(settings.chosen_bins(len(data))), len(data.wavelengths)
    if bins * (pixels + velocities**2) > limits.MAX_RESULT_VALUES:
        raise LosvdError(
            f"{bins} bins of {pixels} pixels and {velocities} velocities exceed the limit of "
            f"{limits.MAX_RESULT_VALUES:,} values per run; raise --snr or --velscale"
        )
