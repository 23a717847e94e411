"""Carries out a planned run, resuming earlier work on the very same problem."""

import hashlib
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
from losvd.pipeline.checkpoint import open_checkpoint
from losvd.pipeline.fitter import Fitter
from losvd.pipeline.gas_bins import with_gas_bins
from losvd.pipeline.region import BinData
from losvd.pipeline.workers import work_through
from losvd.results import hdf5
from losvd.results.fit import Fit

log = logging.getLogger(__name__)

# Grids differ between bins, but enter a Stan program only as data.
_ANY_GRID = np.linspace(-700, 700, 29)


def execute(
    fitter: Fitter,
    data: BinnedSpectra,
    numbers: Sequence[int],
    provenance: dict[str, Any],
    output: Path | None,
    spectra: Spectra | None = None,
) -> Fit:
    """Fit the numbered bins, and save them if there is an `output`."""
    data = data.keeping(numbers)
    with blaming(f"prior {fitter.prior.name}"):
        uses_stan = fitter.settings.sampler == "stan"
        program = fitter.prior.stan_model(_ANY_GRID) if uses_stan else None
        provenance_and_program = provenance | {"program": program and program.source}
    fingerprint = _fingerprint(fitter, data, numbers, provenance_and_program)
    provenance = provenance | {"fingerprint": fingerprint}
    if output is not None and (earlier := _finished_fit(output, fingerprint)):
        log.info("%s already holds this very fit.", output)
        return earlier
    if program and fitter.settings.scheduler is None:
        program.compile()

    with open_checkpoint(output, fingerprint) as checkpoint:
        tasks = [BinData.of(data, number) for number in numbers]
        check = partial(check_declared, schema=fitter.schema)
        work_through(fitter, tasks, checkpoint, "Fitting", check)
        result = assemble(fitter, data, numbers, checkpoint, provenance)
        if spectra is not None:
            result = with_gas_bins(result, spectra, fitter.maker.region.lines)
        fitted = result.fitted.any()
        if fitted and output is not None:
            result.save(output)
            # The draws were the checkpoint's, which is about to go.
            result = replace(result, draws=Fit.load(output, lazy=True).draws)
        else:
            result = replace(result, draws=dict(result.draws))
    if not fitted:
        raise LosvdError(f"no bin could be fitted: {result.table['note'][numbers[0]]}")
    return result


def _finished_fit(output: Path, fingerprint: str) -> Fit | None:
    """Return the fit at `output`, if it is of this very problem, whole and without failures."""
    if hdf5.results_kind(output) != "fit":
        return None
    try:
        earlier = Fit.load(output)
        if earlier.provenance["fingerprint"] != fingerprint or earlier.flagged("failed").any():
            return None
        # Draws are read only on demand, and so is any damage to them found.
        return earlier if all(earlier.draws.values()) else None
    except hdf5.DamagedFile:
        log.warning("%s is damaged; it will be set aside, and the fit made again.", output)
        return None


def _fingerprint(
    fitter: Fitter, data: BinnedSpectra, numbers: Sequence[int], provenance: dict[str, Any]
) -> str:
    """Return a hash of everything that a run's numbers depend on."""
    settings = replace(fitter.settings, jobs=None, scheduler=None)
    described = [
        settings,
        fitter.maker.region,
        fitter.maker.scout,
        data.wavelengths.medium,
        provenance | {"input": ""},
    ]
    described += [fitter.schema, fitter.measurements]
    digest = hashlib.sha256(repr(described).encode())
    for plugin in settings.plugins:
        digest.update(Path(plugin).read_bytes())
    for values in (
        *(data.wavelengths.values, data.redshift, data.x, data.y, data.spectrum_bin),
        *(rows[number] for rows in (data.flux, data.error, data.fwhm) for number in numbers),
        *(part for one in fitter.maker.library.windows for part in (one.spectra, one.fwhm)),
    ):
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()
