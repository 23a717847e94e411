"""The whole job: a `Fit` in, a `Decomposition` out."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from losvd.api.registry import Options, Registry
from losvd.base.arrays import Ints
from losvd.base.errors import LosvdError
from losvd.base.limits import MAX_RESULT_VALUES
from losvd.data.library import Library
from losvd.data.settings import Settings
from losvd.decomposition.bins import BinWorker
from losvd.decomposition.passes import Passes
from losvd.decomposition.tasks import BinTask, bin_tasks
from losvd.kernels.compilation import announcing_compilation
from losvd.pipeline.checkpoint import open_checkpoint
from losvd.pipeline.plan import plan_fit, resolve_components
from losvd.prepare.libraries import load_library
from losvd.results import hdf5
from losvd.results.decomposition import KIND, Decomposition
from losvd.results.fit import Fit
from losvd.results.onsky.cells import has_positions
from losvd.results.safe_writing import RESULTS, check_output, output_path
from losvd.results.versions import software_versions

log = logging.getLogger(__name__)

# Enough for any population; a bin's form grows with the square of this.
_COMPONENTS = 6
_NOT_THE_GALAXY = ("foreground_star", "wrong_redshift")


def decompose(
    fit: Fit | str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    templates: str | Library | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    plugins: Iterable[str] = (),
    options: Options | None = None,
) -> Decomposition:
    """Split a fit into two stellar components, each with its own LOSVD and population.

    Bins with positions inform each other. Spectra without positions are decomposed one by one.

    Args:
        fit: a result or its file.
        output: a results file to write. With one, an interrupted run resumes where it stopped.
        templates: a library in place of the fit's, or the fit's if it has moved.
        jobs, scheduler: worker processes, or the address of a dask scheduler.
        plugins, options: single-file plugins and components' options, if the library needs any.
    """
    source = "" if isinstance(fit, Fit) else fit
    path = None if output is None else results_path(source or "fit", output)
    if path is not None:
        check_output(path, RESULTS, source)
    if not isinstance(fit, Fit):
        fit = Fit.load(fit)
    with announcing_compilation(), threadpool_limits(1):
        given = {"jobs": jobs, "scheduler": scheduler, "plugins": list(plugins)}
        worker, origin = _plan(fit, templates, given | {"options": options or {}})
        tasks = bin_tasks(fit, _usable_bins(fit), worker.maker.library.reach)
        _check_size(tasks)
        origin["fingerprint"] = _fingerprint(fit, worker, tasks)
        if path is not None and (earlier := _finished(path, origin["fingerprint"], fit)):
            log.info("%s already holds this very decomposition.", path)
            return earlier
        log.info("Decomposing %d %s.", len(tasks), "bins" if tasks[1:] else "spectrum")
        with open_checkpoint(path, origin["fingerprint"]) as checkpoint:
            result = Passes(fit, worker, checkpoint).run(tasks, origin)
            if path is not None:
                result.save(path)
    return result


def results_path(source: str | PathLike[str], output: str | PathLike[str] | None) -> Path:
    """Return where the decomposition of the results file `source` goes."""
    return output_path(output, f"{Path(source).stem}-parts.h5")


def _plan(
    fit: Fit, templates: str | Library | None, given: dict[str, Any]
) -> tuple[BinWorker, dict[str, Any]]:
    """Return the fit's model without its gas, and what the results should say of their origin."""
    recorded = fit.settings
    # The bins' records say which pixels to use, so nothing is masked here.
    own = {"window": recorded.window, "components": _COMPONENTS, "gas": "mask"}
    # An additive continuum would hide the depth of the lines, from which the shares follow.
    degree = recorded.degree if recorded.continuum == "multiplicative" else None
    settings = Settings.parse(
        own | {"degree": degree, "ripples": True, "clip": recorded.clip} | given
    )
    registry = Registry(settings.plugins, settings.options)
    library = templates if isinstance(templates, Library) else _library(fit, templates, registry)
    fitter = plan_fit(fit.data, library, [], resolve_components(settings, registry), registry)
    versions = software_versions(registry.dependencies)
    origin = {"template_credit": library.credit, "versions": versions}
    return BinWorker(fitter.maker, fitter.settings), origin


def _library(fit: Fit, request: str | None, registry: Registry) -> Library:
    if request is not None:
        return load_library(request, registry)
    if fit.settings.templates == "(arrays)":
        raise LosvdError("this fit's templates were given as arrays; give them again as templates")
    try:
        return load_library(fit.settings.templates, registry)
    except LosvdError as error:
        raise LosvdError(f"the fit's templates need --templates or --plugin: {error}") from error


def _usable_bins(fit: Fit) -> Ints:
    usable = fit.fitted & ~np.any([fit.flagged(flag) for flag in _NOT_THE_GALAXY], axis=0)
    if has_positions(fit):
        usable &= np.isfinite(fit.data.x + fit.data.y)
    if not usable.any():
        raise LosvdError("no bin of this fit holds the galaxy's stars; see its flags, and mend it")
    return np.flatnonzero(usable)


def _check_size(tasks: Sequence[BinTask]) -> None:
    # The forms are held in single precision, so twice as many values fit.
    most = 2 * MAX_RESULT_VALUES // ((1 + _COMPONENTS) * len(tasks[0].velocity)) ** 2
    if len(tasks) > most:
        raise LosvdError(
            f"{len(tasks)} bins exceed this decomposition's limit of {most}; "
            "fit again with a higher --snr"
        )


def _fingerprint(fit: Fit, worker: BinWorker, tasks: Sequence[BinTask]) -> str:
    """Return a hash of everything that the numbers depend on."""
    described = [KIND, fit.provenance, worker.maker.region, software_versions()]
    digest = hashlib.sha256(repr(described).encode())
    for values in (
        *(fit.data.x, fit.data.y),
        *(part for task in tasks for part in (task.data.flux, task.data.error, task.losvd)),
        *(window.spectra for window in worker.maker.library.windows),
    ):
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()


def _finished(path: Path, fingerprint: str, fit: Fit) -> Decomposition | None:
    """Return the decomposition at `path`, if it is this very one, whole and without failures."""
    if hdf5.results_kind(path) != KIND:
        return None
    try:
        earlier = Decomposition.load(path)
    except hdf5.DamagedFile:
        log.warning("%s is damaged; it will be set aside, and made again.", path)
        return None
    is_same = earlier.bins.provenance["fingerprint"] == fingerprint
    return earlier if is_same and earlier.parted[_usable_bins(fit)].all() else None
