"""Carries out a planned run, resuming earlier work on the very same problem."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from losvd.api.components import blaming
from losvd.base.errors import LosvdError
from losvd.data.spectra import BinnedSpectra, Spectra
from losvd.pipeline.assemble import assemble, check_declared
from losvd.pipeline.fitter import Fitter
from losvd.pipeline.region import BinData
from losvd.results.fit import Fit
from losvd.tasks import Workers, fingerprint, finished_result, open_checkpoint

log = logging.getLogger(__name__)

# Grids differ between bins, but enter a Stan program only as data.
_ANY_GRID = np.linspace(-700, 700, 29)


def execute(
    fitter: Fitter,
    data: BinnedSpectra,
    numbers: Sequence[int],
    provenance: dict[str, Any],
    output: Path | None,
    workers: Workers,
    spectra: Spectra | None = None,
) -> Fit:
    """Fit the numbered bins, and save them if there is an `output`."""
    data = data.keeping(numbers)
    with blaming(f"prior {fitter.prior.name}"):
        uses_stan = fitter.settings.sampler == "stan"
        program = fitter.prior.stan_model(_ANY_GRID) if uses_stan else None
        provenance_and_program = provenance | {"program": program and program.source}
    problem = _fingerprint(fitter, data, numbers, provenance_and_program)
    provenance = provenance | {"fingerprint": problem}
    if earlier := finished_result(output, Fit, problem, _is_whole):
        return earlier
    if program and fitter.settings.scheduler is None:
        program.compile()

    with open_checkpoint(output, problem) as checkpoint:
        tasks = {number: BinData.of(data, number) for number in numbers}
        check = partial(check_declared, schema=fitter.schema)
        workers.work_through("Fitting", fitter, tasks, checkpoint, quick=not uses_stan, check=check)
        result = assemble(fitter, data, numbers, checkpoint, provenance)
        if spectra is not None:
            for term in fitter.maker.terms:
                result = term.finish(result, spectra, workers)
        fitted = result.fitted.any()
        if fitted and output is not None:
            result.save(output)
            # The draws were read from the checkpoint, which is about to be deleted.
            result = replace(result, draws=Fit.load(output, lazy=True).draws)
        else:
            result = replace(result, draws=dict(result.draws))
    if not fitted:
        raise LosvdError(f"no bin could be fitted: {result.table['note'][numbers[0]]}")
    _report_arm_offsets(result)
    return result


def _report_arm_offsets(fit: Fit) -> None:
    offsets = fit.table["arm_offset"].value if "arm_offset" in fit.table.colnames else np.empty(0)
    if (found := offsets[np.isfinite(offsets)]).size:
        log.warning(
            "The arms' wavelengths are %.0f km/s apart in %d of %d spectra. That is fitted, as "
            "arm_offset; velocities are on the scale of the arm that best measures the stars.",
            *(np.median(np.abs(found)), found.size, fit.fitted.sum()),
        )


def _is_whole(fit: Fit) -> bool:
    # Draws are read lazily, so they must all be read here to detect any damage.
    return not fit.flagged("failed").any() and all(fit.draws.values())


def _fingerprint(
    fitter: Fitter, data: BinnedSpectra, numbers: Sequence[int], provenance: dict[str, Any]
) -> str:
    """Return a hash of everything that a run's numbers depend on."""
    settings = replace(fitter.settings, jobs=None, scheduler=None)
    described = [
        settings,
        fitter.maker.region,
        fitter.maker.pilot_prior,
        fitter.maker.terms,
        data.wavelengths.medium,
        provenance | {"input": ""},
    ]
    described += [fitter.schema, fitter.measurements]
    contents = (
        *(Path(plugin).read_bytes() for plugin in settings.plugins),
        *(
            one
            for term in fitter.maker.terms
            for one in vars(term).values()
            if isinstance(one, np.ndarray)
        ),
        *(data.wavelengths.values, data.redshift, data.x, data.y, data.spectrum_bin),
        *(rows[number] for rows in (data.flux, data.error, data.fwhm) for number in numbers),
        *(part for one in fitter.maker.library.windows for part in (one.spectra, one.fwhm)),
        *(populations.unmixed if (populations := fitter.maker.library.populations) else ()),
    )
    return fingerprint(described, contents)
