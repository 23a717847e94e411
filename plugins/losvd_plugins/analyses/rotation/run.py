"""From a velocity field to a rotation curve."""

import logging
import secrets
from collections.abc import Collection, Iterable
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from losvd import LosvdError, Options, Registry, Result, unknown_name
from losvd.kernels import announcing_compilation
from losvd.results import results_path
from losvd.tasks import Workers

from . import rings, sampling
from .assemble import Request, assemble
from .candidate import Candidate
from .cells import DEFAULT_CELLS, FEWEST_CELLS, MOST_CELLS
from .components import DISK_MODEL
from .curve import RotationCurve
from .notes import inclination_is_constrained, remarks_on, warnings_on
from .photometry import Photometry
from .prepare import prepare
from .sources import read_field
from .velocity_field import Convention, Tracer, VelocityField

log = logging.getLogger(__name__)

_MOST_THREADS = 4  # More would only queue for Python's lock.


def rotcurve(
    source: str | Path | Result | VelocityField,
    *,
    model: str | None = None,
    pa: tuple[float, float] | None = None,
    inclination: tuple[float, float] | None = None,
    centre: tuple[float, float, float] | None = None,
    near_side: float | None = None,
    psf: Any = None,
    radii: ArrayLike | None = None,
    distance: float | None = None,
    cells: int | None = None,
    convention: Convention | None = None,
    redshift: float | None = None,
    tracer: Tracer | None = None,
    component: int | None = None,
    reader: str | None = None,
    keep_flags: Collection[str] = (),
    sampler: str = "auto",
    seed: int | None = None,
    jobs: int | None = None,
    output: str | Path | None = None,
    options: Options | None = None,
    plugins: Iterable[str | Path] = (),
) -> RotationCurve:
    """Fit a disk to a velocity field.

    Args:
        source: a velocity map, a table, a `VelocityField`, or a result or its file.
        model: the disk model's name; `losvd plugins` lists them, and marks the default.
            Options for just one model choose that one.
        pa, inclination: photometric priors, each (degrees, standard deviation).
        centre: a prior (x, y, standard deviation) in arcsec.
        near_side: a sky direction on the disk's near side, in degrees from north through east.
            With it, positive `v_exp` is outflow.
        psf: a FWHM in arcsec, 0 for no beam smearing, or anything else that `PSF.parse` takes. By
            default it is the source's, and fitted if the source states none.
        radii: in arcsec; by default 20 rings out to the edge of the data.
        distance: the angular-diameter distance in Mpc, for radii in kpc.
        cells: a field with more points is averaged in this many cells; by default 300.
        convention, redshift: override the source's; see `VelocityField`.
        tracer: which velocities of a fit to use, or what moves if the source does not say.
        component: which disk of a decomposition to fit.
        reader: the name of a velocity-field reader; by default it is detected.
        keep_flags: the flags that do not exclude a bin of a `Fit`.
        sampler: "native", "stan", or "auto" for the native one where the model has it.
        seed: makes the run repeatable; by default one is drawn, and recorded.
        jobs: the cores to use, by default all; the results do not depend on it.
        output: where to save the results, if anywhere.
        options: of components, as {NAME: {OPTION: VALUE}}.
        plugins: Python files to load as plugins.
    """
    registry = Registry(plugins, options)
    disk_model = registry.create(DISK_MODEL, model or _implied_model(registry, options))
    if sampler not in sampling.SAMPLERS:
        raise unknown_name("sampler", sampler, sampling.SAMPLERS)
    photometry = Photometry(pa, inclination, centre)
    if output is not None:
        output = curve_path(source, output)
    if seed is not None and seed < 0:
        raise LosvdError(f"the seed is {seed}; give one of 0 or more")
    _check_numbers(distance, cells, jobs)
    stated: dict[str, Any] = {"convention": convention, "redshift": redshift, "tracer": tracer}
    field = read_field(
        source, registry, reader, keep_flags, tracer=tracer, component=component, psf=psf
    )
    if tracer and field.tracer not in (tracer, "unknown") and not isinstance(source, VelocityField):
        raise LosvdError(
            f"these velocities are of the {field.tracer}, not the {tracer}; leave out --tracer, "
            "or choose others with the reader's options (losvd plugins lists them)"
        )
    field = replace(field, **{name: value for name, value in stated.items() if value is not None})
    seed = secrets.randbits(31) if seed is None else int(seed)

    models = disk_model.candidates()
    # Threads suffice, since the kernels and LAPACK run without Python's lock.
    threads = _MOST_THREADS if all(one.thread_safe for one in models) else 1
    with Workers(jobs, threads=threads) as workers, announcing_compilation():
        prepared = prepare(field, photometry, cells or DEFAULT_CELLS)
        data, start = prepared.data, prepared.start
        rings.outflow_sign(start.pa, near_side)  # to refuse a bad side before sampling
        radius = None if radii is None else rings.checked_radii(radii, data)
        log.info(
            "Fitting %d velocities, with the model %s.", len(prepared.pixels.v), disk_model.name
        )
        rng = np.random.default_rng(seed)
        with registry.blaming(DISK_MODEL, disk_model.name):
            candidates = [Candidate.of(one, data, start, photometry, workers) for one in models]
            request = Request(field, prepared, disk_model, candidates, radius, near_side, distance)
            curve = _fit(request, sampler, rng)
    curve.info["seed"] = seed
    curve.info["input"] = str(source) if isinstance(source, str | Path) else "(arrays)"
    if output is not None:
        curve.save(output)
    return curve


def _fit(request: Request, sampler: str, rng: np.random.Generator) -> RotationCurve:
    """Sample until the curves converge, or the sampler gives up."""
    for chains in sampling.sample(request.candidates, request.prepared.start, sampler, rng):
        curve = assemble(request, chains, rng)
        if curve.converged:
            break
    curve.info["inclination_constrained"] = inclination_is_constrained(curve)
    curve.info["warnings"] = warnings_on(curve)
    return replace(curve, notes=(*curve.info["warnings"], *remarks_on(curve)))


def curve_path(source: object, output: str | Path | None) -> Path:
    """Return the results file that `output` means; in a folder, it is named after the source."""
    if not isinstance(source, str | Path):
        return results_path(output, "curve.h5")
    stem = Path(Path(source).name.removesuffix(".gz")).stem
    return results_path(output, f"{stem}-curve.h5", source)


def _implied_model(registry: Registry, options: Options | None) -> str:
    """Return the one disk model that the options are for, or else the default."""
    addressed = [name for name in options or () if name in registry.entries(DISK_MODEL)]
    return addressed[0] if len(addressed) == 1 else registry.default(DISK_MODEL)


def _check_numbers(distance: float | None, cells: int | None, jobs: int | None) -> None:
    if distance is not None and not 0 < distance < 1e4:
        raise LosvdError(f"the distance is {distance}; give Mpc, above 0 and below 10000")
    if not (cells is None or (isinstance(cells, Integral) and FEWEST_CELLS <= cells <= MOST_CELLS)):
        raise LosvdError(f"a map cannot have {cells} cells; give {FEWEST_CELLS} to {MOST_CELLS}")
    if jobs is not None and jobs < 1:
        raise LosvdError(f"jobs is {jobs}; give 1 or more")
