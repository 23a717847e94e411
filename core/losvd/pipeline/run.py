"""The whole job: spectra in, a `Fit` out."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from losvd import storage
from losvd.compiled import announcing_compilation
from losvd.errors import LosvdError
from losvd.library import Library
from losvd.pipeline.assemble import assemble
from losvd.pipeline.checkpoint import Checkpoint, open_checkpoint
from losvd.pipeline.fitter import BinData, Fitter
from losvd.pipeline.inputs import complete, load_library, read_spectra, settle_window
from losvd.pipeline.plan import plan_fit, requested_mask, resolve_components
from losvd.pipeline.workers import fit_bins
from losvd.registry import PRIOR, Registry
from losvd.results import Fit
from losvd.settings import Settings
from losvd.spectra import BinnedSpectra, Spectra
from losvd.stacking import bin_spectra
from losvd.wavelengths import Medium, Wavelengths

log = logging.getLogger(__name__)


def fit(
    source: str | PathLike[str] | Spectra,
    output: str | PathLike[str] | None = None,
    **settings: Any,
) -> Fit:
    """Recover the LOSVD of each spectrum or bin of a file, or of `Spectra`.

    Args:
        source: what to fit.
        output: a results file to write. With one, an interrupted run resumes where it stopped.
        settings: the options of `losvd run`; see `Settings`. `templates` may also be a `Library`.
    """
    library = settings.get("templates")
    if isinstance(library, Library):
        settings["templates"] = "(arrays)"
    chosen = Settings.parse(settings)
    path = None if output is None else Path(output)
    if path is not None:
        storage.check_writable(path)
        if not isinstance(source, Spectra) and path.resolve() == Path(source).resolve():
            raise LosvdError(f"{path} is the input; choose another name for the output")

    registry = Registry(chosen.plugins, chosen.options)
    chosen = resolve_components(chosen, registry)
    mask = requested_mask(chosen)
    if isinstance(source, Spectra):
        spectra = source
    else:
        spectra, reader = read_spectra(Path(source), chosen.reader, registry)
        chosen = replace(chosen, reader=reader)
    if not isinstance(library, Library):
        library = load_library(chosen.templates, registry)

    # One thread, so that no number depends on the machine's count of cores.
    with announcing_compilation(), threadpool_limits(1):
        spectra = complete(spectra, chosen, library)
        window, pixels = settle_window(spectra, chosen.window, library)
        data = bin_spectra(
            spectra,
            pixels,
            registry,
            binning=chosen.binning,
            target_snr=chosen.snr,
            min_snr=chosen.min_snr,
        )
        numbers = chosen.chosen_bins(len(data))
        fitter = plan_fit(data, library, window, mask, chosen, registry)
        provenance = {
            "name": spectra.name,
            "input": "(arrays)" if isinstance(source, Spectra) else str(source),
            "psf_fwhm": None if spectra.psf_fwhm is None else float(spectra.psf_fwhm),
            "data_credit": spectra.credit,
            "template_credit": library.credit,
            "explained_variance": float(fitter.templates.basis.explained_variance),
            "prior": repr(fitter.prior),
            "prior_package": registry.entries(PRIOR)[fitter.prior.name].package,
            "versions": storage.software_versions(),
        }
        for problem in registry.problems:
            log.warning("Not loaded: %s", problem)
        _describe_plan(fitter, len(numbers))
        return execute(fitter, data, numbers, provenance, path)


def fit_arrays(
    wavelength: ArrayLike,
    flux: ArrayLike,
    error: ArrayLike | None = None,
    *,
    fwhm: ArrayLike,
    medium: Medium | None = None,
    redshift: ArrayLike | None = None,
    **settings: Any,
) -> Fit:
    """Fit one spectrum, or several that share their wavelengths.

    Args:
        wavelength: (P,) observed, in angstroms or as a quantity with a unit.
        flux, error: (P,) or (N, P); errors are standard deviations, estimated if not given.
        fwhm: observed resolution in angstroms: a number, (P,) or (N, P).
        medium: "air" (assumed, with a warning) or "vacuum".
        redshift: a number or (N,); measured if not given.
        settings: as for `fit`, `output` included.
    """
    from astropy.units import Quantity

    def rows(values: ArrayLike) -> Any:
        return np.atleast_2d(
            np.ma.filled(np.ma.asarray(values, dtype=float), np.nan).view(np.ndarray)
        )

    spectra = Spectra(
        Wavelengths(Quantity(wavelength, "Angstrom").value, medium or "air", medium is None),
        rows(flux),
        None if error is None else rows(error),
        fwhm=Quantity(fwhm, "Angstrom").value,
        redshift=None if redshift is None else np.asarray(redshift, dtype=float)[()],
    )
    return fit(spectra, **settings)


def execute(
    fitter: Fitter,
    data: BinnedSpectra,
    numbers: Sequence[int],
    provenance: dict[str, Any],
    output: Path | None,
) -> Fit:
    """Fit the numbered bins, resuming earlier work on the very same problem."""
    fingerprint = _fingerprint(fitter, data, provenance)
    provenance = provenance | {"fingerprint": fingerprint}
    if output is not None and storage.results_kind(output) == "fit":
        earlier = Fit.load(output)
        if earlier.provenance["fingerprint"] == fingerprint and not earlier.flagged("failed").any():
            log.info("%s already holds this very fit.", output)
            return earlier
    if fitter.settings.sampler == "stan" and fitter.settings.scheduler is None:
        fitter.prior.stan_model(fitter.velocity).compile()

    with open_checkpoint(output, fingerprint) as checkpoint:
        _fit_remaining(fitter, data, numbers, checkpoint)
        result = assemble(fitter, data, numbers, checkpoint, provenance)
        fitted = result.fitted.any()
        if fitted and output is not None:
            result.save(output)
            result = Fit.load(output)
        else:
            result = replace(result, draws=dict(result.draws))
    if not fitted:
        raise LosvdError(f"no bin could be fitted: {result.table['note'][numbers[0]]}")
    return result


def _fit_remaining(
    fitter: Fitter, data: BinnedSpectra, numbers: Sequence[int], checkpoint: Checkpoint
) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    finished = checkpoint.finished()
    if finished:
        log.info("Resuming: %d of %d bins were already done.", len(finished), len(numbers))
    remaining = [BinData.of(data, number) for number in numbers if number not in finished]
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    hidden = not (console.is_terminal or console.is_jupyter)
    with (
        Progress(*columns, console=console, transient=True, disable=hidden) as progress,
        closing(fit_bins(fitter, remaining)) as results,
    ):
        bar = progress.add_task("Fitting", total=len(numbers), completed=len(finished))
        for number, result in results:
            checkpoint.save(number, result)
            progress.advance(bar)


def _describe_plan(fitter: Fitter, count: int) -> None:
    settings, velocity, basis = fitter.settings, fitter.velocity, fitter.templates.basis
    log.info(
        "Fitting %d %s over %.0f-%.0f A, from %.0f to %.0f km/s in steps of %g; prior %s (%s); "
        "%d components explain %.2f%% of the library's variance.",
        count,
        "spectrum" if count == 1 else "spectra",
        *fitter.region.window,
        *velocity[[0, -1]],
        velocity[1] - velocity[0],
        settings.prior,
        settings.sampler,
        len(basis.components),
        100 * basis.explained_variance,
    )


def _fingerprint(fitter: Fitter, data: BinnedSpectra, provenance: dict[str, Any]) -> str:
    """Return a hash of everything that a run's numbers depend on."""
    settings = replace(fitter.settings, jobs=None, scheduler=None)
    described = [settings, fitter.region, data.wavelengths.medium, provenance | {"input": ""}]
    if settings.sampler == "stan":
        described.append(fitter.prior.stan_model(fitter.velocity).source)
    digest = hashlib.sha256(repr(described).encode())
    for plugin in settings.plugins:
        digest.update(Path(plugin).read_bytes())
    for values in (
        *(data.wavelengths.values, data.flux, data.error, data.fwhm, data.redshift),
        *(data.x, data.y, data.spectrum_bin),
        *(fitter.velocity, fitter.templates.spectra, fitter.templates.fwhm),
    ):
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()
