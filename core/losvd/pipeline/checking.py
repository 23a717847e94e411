"""Tests how sensitive a fit's results are to other reasonable settings."""

import logging
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np
from astropy.table import Table, vstack

from losvd.api.kinds import PRIOR
from losvd.api.registry import Registry
from losvd.base.errors import LosvdError
from losvd.base.limits import MAX_COMPONENTS
from losvd.data.library import Library
from losvd.data.settings import Settings, parse_bins
from losvd.model.priors import Priors
from losvd.pipeline.execute import execute
from losvd.pipeline.plan import plan_fit, resolve_components
from losvd.prepare.libraries import load_library
from losvd.results.fit import Fit
from losvd.tasks import Workers

log = logging.getLogger(__name__)

QUANTITIES = ("v", "sigma", "h3", "h4", "wings")
NOTABLE_SHIFT = 3.0
_WINGS_BEGIN = 2.0  # sigmas from the centre
_DEFAULT_BINS = 10
_FEWEST_FOR_WORKERS = 4
_NO_STARS = "no stars are detected, so there are no kinematics to compare"
_FREE_DEPTH = Priors(dilution=replace(Priors.dilution, scale=0.5))


def check(
    fit: Fit | str | PathLike[str],
    bins: str | list[int] | None = None,
    *,
    prior: str | None = None,
    templates: str | Library | None = None,
    jobs: int | None = None,
) -> Table:
    """Refit bins in five other ways, and say how far their numbers move.

    Args:
        fit: a result or its file.
        bins: which to refit; by default ten, spread evenly over the fitted ones.
        prior: the other prior; by default the one that the fit's prior suggests.
        templates: the fit's library, if it is no longer where the fit found it.
        jobs: worker processes.

    Returns:
        A row for each bin and variant. `v`, `sigma`, `h3`, `h4` and `wings` are the variant's value
        minus the fit's, in units of the larger error. `wings` is the light more than two
        sigmas from the centre. `moved` names those that shift by more than 3. `untested` is empty,
        or says why that variant could not be compared with the fit.
    """
    if not isinstance(fit, Fit):
        fit = Fit.load(fit, lazy=True)
    fitted = np.flatnonzero(fit.fitted)
    spread = np.linspace(0, len(fitted) - 1, min(len(fitted), _DEFAULT_BINS)).astype(int)
    numbers = fitted[spread].tolist() if bins is None else parse_bins(bins, len(fit))
    if missing := sorted(set(numbers) - set(fitted)):
        raise LosvdError(f"bin {missing[0]} has no fit to check; choose others with --bins")

    unwanted: dict[str, Any] = {"save_draws": False, "scheduler": None, "measurements": []}
    unwanted["sky"], data = "none", fit.data
    if "sky_model" in fit.other_arrays:
        data = replace(data, flux=data.flux[:] - np.nan_to_num(fit.array("sky_model")[:]))
    if "gas_model" not in fit.other_arrays:
        unwanted["gas"] = "mask"
    settings = Settings.parse(asdict(fit.settings) | unwanted | {"jobs": jobs, "bins": numbers})
    registry = Registry(settings.plugins, settings.options)
    if not isinstance(templates, Library):
        templates = load_library(templates or settings.templates, registry)
    own_prior = registry.create(PRIOR, settings.prior or "")
    other_prior = registry.create(
        PRIOR, prior or own_prior.second_opinion or registry.default(PRIOR)
    )

    # The five refits share one pool, which is then worth starting for a few bins.
    cores = jobs or (Workers().jobs if len(numbers) >= _FEWEST_FOR_WORKERS else 1)
    with Workers(cores) as workers:
        tables = []
        for name, changes in _variants(fit, other_prior.name).items():
            log.info("Refitting with %s.", name)
            try:
                changed = resolve_components(replace(settings, **changes), registry)
                fitter = plan_fit(data, templates, fit.mask, changed, registry)
                if "continuum" in changes:
                    # With a fixed line depth, templates with too deep lines force false wings.
                    fitter = replace(fitter, maker=replace(fitter.maker, priors=_FREE_DEPTH))
                variant = execute(fitter, data, numbers, {}, None, workers)
                shifts = _shifts(fit, variant, numbers)
                unmeasured = np.where(np.isnan(shifts).all(axis=1), _NO_STARS, "")
                notes = variant.table["note"][numbers]
                untested = np.where(variant.fitted[numbers], unmeasured, notes).tolist()
            except LosvdError as error:
                log.warning("Nothing to compare with %s: %s", name, error)
                shifts = np.full((len(numbers), len(QUANTITIES)), np.nan)
                untested = [str(error)] * len(numbers)
            judged = np.abs(shifts)
            # A floor of light always raises the wings and h4, so only the opposite shift counts.
            if "prior" in changes and (floor := other_prior.has_floor - own_prior.has_floor):
                judged[:, -2:] = -floor * shifts[:, -2:]
            table = Table({"bin": numbers, "variant": [name] * len(numbers)})
            table.update(dict(zip(QUANTITIES, shifts.T, strict=True)))
            table["moved"] = [
                ",".join(np.compress(row > NOTABLE_SHIFT, QUANTITIES)) for row in judged
            ]
            table["untested"] = untested
            tables.append(table)
    report = vstack(tables)
    return report[np.argsort(report["bin"], kind="stable")]


def _variants(fit: Fit, prior: str) -> dict[str, dict[str, Any]]:
    settings = fit.settings
    assert settings.components
    windows = settings.windows
    if len(windows) == 1:
        (low, high), middle = windows[0], sum(windows[0]) / 2
        windows = [(low, middle), (middle, high)]
    blue, red = tuple(windows[: len(windows) // 2]), tuple(windows[len(windows) // 2 :])
    continuum = "additive" if settings.continuum == "multiplicative" else "multiplicative"
    components = min(2 * settings.components, MAX_COMPONENTS)
    split = len(settings.windows) == 1 and settings.degree is not None
    half = {"degree": ((settings.degree or 0) + 1) // 2} if split else {}
    return {
        f"{continuum}, free line depth": {"continuum": continuum},
        f"{components} components": {"components": components},
        "blue half": {"window": blue, **half},
        "red half": {"window": red, **half},
        f"prior {prior}": {"prior": prior, "sampler": "auto"},
    }


def _shifts(fit: Fit, variant: Fit, numbers: list[int]) -> np.ndarray:
    """Return (bins, 5) shifts in units of error; NaN for the Gauss-Hermite values of two peaks."""
    rows, two_peaks = fit.table[numbers], fit.flagged("two_peaks")[numbers]
    centre = np.where(two_peaks, rows["mean"], rows["v"])[:, None]
    width = np.where(two_peaks, rows["std"], rows["sigma"])[:, None]

    def measured(result: Fit) -> tuple[np.ndarray, np.ndarray]:
        table, velocity = result.table[numbers], result.velocity
        beyond = (np.abs(velocity - centre) - _WINGS_BEGIN * width) / (velocity[1] - velocity[0])
        outer = np.clip(beyond + 0.5, 0, 1)
        wings = np.sum(outer * result.losvd_mean[numbers], axis=1)
        variance = np.einsum("bi,bij,bj->b", outer, result.losvd_covariance[numbers], outer)
        values = [table[name].value for name in QUANTITIES[:-1]]
        errors = [table[f"{name}_err"].value for name in QUANTITIES[:-1]]
        return np.column_stack([*values, wings]), np.column_stack([*errors, np.sqrt(variance)])

    (before, error_before), (after, error_after) = measured(fit), measured(variant)
    shifts = (after - before) / np.maximum(error_before, error_after)
    shifts[two_peaks, :-1] = np.nan
    return shifts
