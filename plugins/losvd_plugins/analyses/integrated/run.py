"""Measures a galaxy as a whole, from the fit of its cube."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from losvd import (
    SPEED_OF_LIGHT,
    Bools,
    Decomposition,
    Fit,
    Floats,
    LosvdError,
    Result,
    load,
    unknown_name,
)
from losvd.results import (
    Cells,
    LightProfile,
    Streaming,
    bin_light,
    bin_sizes,
    declared_table,
    light_centre,
    results_path,
    software_versions,
    usable_bins,
)

from .aperture import Apertures, Ellipses
from .components import component_sums
from .frame import KinematicFrame
from .gas import gas_columns
from .notes import (
    LEAST_COVERAGE,
    LEAST_RESOLVED,
    Note,
    on_companions,
    on_rotation,
    on_seeing,
    on_the_data,
)
from .posterior import posterior_sums
from .result import (
    GALAXY_SCHEMA,
    MARK,
    PROFILE_SCHEMA,
    RESULTS_SUFFIXES,
    SEEN_COLUMN,
    GlobalKinematics,
)
from .sums import Kinematics, aperture_sums

MAX_ELLIPTICITY = 0.95
_MOMENTS = ("true", "gauss-hermite")
_MOST_RADII = 15


def measure(
    fit: Result | str | PathLike[str],
    output: str | PathLike[str] | None = None,
    *,
    radius: float | None = None,
    ellipticity: float | None = None,
    pa: float | None = None,
    centre: ArrayLike | None = None,
    moments: Literal["true", "gauss-hermite"] = "true",
    drop_flags: str | None = None,
    gas: Fit | str | PathLike[str] | None = None,
) -> GlobalKinematics:
    """Return lambda_R, V/sigma, the aperture dispersion, the kinematic axis and their profiles.

    Any parameter of the aperture that is not given is measured from the cube's own light.

    Args:
        fit: a fit of a cube, or its results file. A joint fit gives values corrected for
            seeing. For two components whose populations differ, give the `Decomposition`.
        output: an ECSV file for the one row of values, or a results file that ends in .h5.
        radius: the aperture's semi-major axis in arcsec. By default the half-light radius, or
            the largest that the bins cover if that is less.
        ellipticity: 1 - b / a.
        pa: of the aperture's major axis, in degrees from north through east.
        centre: (x, y) in arcsec, as on the maps.
        moments: whether the sums take `mean` and `std`, or `v` and `sigma`. Bins with two peaks,
            joint fits and decompositions always give the former.
        drop_flags: bins with any of these comma-separated flags are left out; or "none". By
            default, those whose fit is poor or is not of the galaxy.
        gas: a fit of the same cube, whose gas gives `pa_gas`; by default `fit` itself.
    """
    _check(radius, ellipticity, pa, centre, moments)
    if output is not None and Path(output).suffix.lower() in RESULTS_SUFFIXES:
        results_path(output, "", fit if isinstance(fit, str | PathLike) else "")
    result = _loaded(fit)
    bins = _bins_of(result)
    middle = light_centre(bins) if centre is None else np.asarray(centre, float)
    field = _velocity_field(result, bins, middle, drop_flags)
    ellipses, half_light = _aperture_shape(bins, middle, radius, ellipticity, pa)
    apertures = Apertures(bins, field, ellipses)
    radii, notes = _radii(apertures, radius, half_light)
    weights = apertures.weights(radii)
    if not weights.light[0].any():
        raise LosvdError(
            f"no usable bin lies within {radii[0]:g} arcsec of x = {middle[0]:.2f}, y = "
            f"{middle[1]:.2f}; give a larger --radius or another --centre"
        )

    rng, bin_radius = np.random.default_rng(0), ellipses.radius_at(field.position)
    draws = result.draws() if _is_joint(result) else None
    shared = _column(bins, field, _uses_means(result, bins), "mean_syserr", "v_syserr")
    frame = KinematicFrame(field, shared, rng, draws and draws.mean[:, field.numbers])
    whole = frame.whole()
    rings = [frame.ring(bin_radius - at, radii[1]) for at in radii[1:]]
    if draws is not None:
        columns, moments = posterior_sums(draws, bin_light(bins), field, weights), "true"
    elif isinstance(result, Decomposition):
        columns, moments = component_sums(result, field, weights), "true"
    else:
        columns = aperture_sums(_kinematics(bins, field, moments, bin_radius), weights, rng)
    for name in [name for name in columns if name.startswith(("lambda_r", "v_over_sigma"))]:
        columns[name][weights.resolved < LEAST_RESOLVED] = np.nan
    columns |= {name: np.array([row[name] for row in (whole, *rings)]) for name in whole}
    columns |= {
        "radius": radii,
        "coverage": np.array([apertures.coverage(at) for at in radii]),
        "bins": np.count_nonzero(weights.light, axis=1),
    }

    row = {name: values[0] for name, values in columns.items()}
    row |= {"ellipticity": ellipses.ellipticity, "pa": ellipses.pa, "half_light_radius": half_light}
    row |= {"name": bins.name, "x0": middle[0], "y0": middle[1], **_coordinates(bins, middle)}
    row["redshift"] = (1 + bins.data.redshift[0]) * np.exp(row["v_sys"] / SPEED_OF_LIGHT) - 1
    row |= gas_columns(bins if gas is None else _bins_of(_loaded(gas)), middle, row, rng)
    schema = GALAXY_SCHEMA
    if draws is not None:
        seen = posterior_sums(result.draws(seen=True), bin_light(bins), field, weights)
        row |= {f"lambda_r_seen{end}": seen[f"lambda_r{end}"][0] for end in ("", "_err")}
        schema = schema.extended([SEEN_COLUMN])
    free_of_seeing = draws is not None and result.psf is not None
    notes += on_the_data(bins, field, row, weights.light[0], weights.resolved[0])
    notes += () if free_of_seeing else on_seeing(bins.psf_fwhm, radii[0])
    notes += on_companions(result.as_fit(), ellipses, radii[0])
    notes += on_rotation(row, frame.counter_rotating_core(bin_radius))

    tables = (
        declared_table(schema, {name: [value] for name, value in row.items()}),
        declared_table(PROFILE_SCHEMA, {name: values[1:] for name, values in columns.items()}),
    )
    versions = software_versions()
    for table in tables:
        table.meta.update({MARK: versions["losvd"]}, name=bins.name, moments=moments)
        table.meta.update(psf_fwhm=bins.psf_fwhm, free_of_seeing=free_of_seeing)
        table.meta.update(notes=[note.text for note in notes])
    provenance = {"name": bins.name, "input": bins.source, "versions": versions, "moments": moments}
    provenance["doubts"] = [note.text for note in notes if note.is_doubt]
    measured = GlobalKinematics(tables[0], schema, provenance, {"profiles": tables[1]}, bins)
    if output is not None:
        measured.save(output)
    return measured


def _loaded(source: Result | str | PathLike[str]) -> Any:
    return load(source, lazy=True) if isinstance(source, str | PathLike) else source


def _is_joint(result: Result) -> bool:
    return result.kind == "joint"


def _bins_of(result: Result) -> Fit:
    """Return the result's bins, if they can be measured. A joint fit's light is deconvolved."""
    if (bins := result.as_fit()) is None:
        raise LosvdError(
            "that holds no LOSVDs; give the results of `losvd run`, `joint` or `decompose`"
        )
    if isinstance(result, Decomposition) and bins.flagged("one_component")[result.parted].all():
        raise LosvdError("no second component is established; measure the fit instead")
    if np.linalg.matrix_rank(np.diff(Cells.of(bins).position, axis=0), 1e-3) < 2:
        raise LosvdError("these spectra lie along one line; an aperture needs the fit of a cube")
    if np.ptp(bins.data.redshift) > 0:
        raise LosvdError("these spectra have different redshifts; fit the galaxy with just one")
    if not _is_joint(result):
        return bins
    each = np.append(bins.table["flux"].value / bin_sizes(bins).clip(1), np.nan)
    return replace(bins, data=replace(bins.data, spectrum_signal=each[bins.data.spectrum_bin]))


def _uses_means(result: Result, bins: Fit) -> Bools:
    """Return (B,), true where the velocity is `mean` and not the Gauss-Hermite `v`."""
    return bins.flagged("two_peaks") | (result is not bins)


def _velocity_field(result: Result, bins: Fit, centre: Floats, drop_flags: str | None) -> Streaming:
    kept = usable_bins(bins, drop_flags, "--drop-flags")
    field = Streaming.of(
        bins, centre, kept & result.parted if isinstance(result, Decomposition) else kept
    )
    if not field.numbers.size:
        raise LosvdError("no usable bin has a position on the sky; that needs a cube's fit")
    return field.with_means(bins, _uses_means(result, bins))


def _radii(
    apertures: Apertures, radius: float | None, half_light: float
) -> tuple[Floats, list[Note]]:
    """Return the aperture's semi-major axis and then those of the profiles, with any note."""
    widest, notes = apertures.widest(LEAST_COVERAGE), []
    if radius is None and 0 < widest < half_light:
        text = (
            f"The bins do not cover the half-light radius, about {half_light:.1f} arcsec, so the "
            "aperture is the largest that they do."
        )
        notes.append(Note(text))
    radius = radius or min(half_light, widest or half_light)
    outermost = max(widest, radius)
    count = int(np.clip(outermost / apertures.cell_size / 1.5, 1, _MOST_RADII))
    return np.r_[radius, outermost * np.arange(1, count + 1) / count], notes


def _coordinates(fit: Fit, place: Floats) -> dict[str, float]:
    """Return the "ra" and "dec" in degrees, in the ICRS, of (2,) arcsec on the maps."""
    if (grid := fit.footprint) is None or not grid.wcs:
        return {"ra": np.nan, "dec": np.nan}
    from astropy.io.fits import Header
    from astropy.wcs import WCS

    row, column = (place - [grid.x[0, 0], grid.y[0, 0]]) @ np.linalg.inv(grid.steps)
    on_sky = WCS(Header.fromstring(grid.wcs), fix=False).celestial.pixel_to_world(column, row).icrs
    return {"ra": on_sky.ra.deg, "dec": on_sky.dec.deg}


def _check(
    radius: float | None,
    ellipticity: float | None,
    pa: float | None,
    centre: ArrayLike | None,
    moments: str,
) -> None:
    if radius is not None and not 0 < radius < 1e6:
        raise LosvdError(f"the radius is {radius:g}; give the semi-major axis in arcsec, above 0")
    if ellipticity is not None and not 0 <= ellipticity <= MAX_ELLIPTICITY:
        raise LosvdError(
            f"the ellipticity is {ellipticity:g}; give 1 - b / a, from 0 to {MAX_ELLIPTICITY}"
        )
    if pa is not None and not np.isfinite(pa):
        raise LosvdError("the position angle must be a finite number of degrees")
    if centre is not None and (np.shape(centre) != (2,) or not np.isfinite(centre).all()):
        raise LosvdError("the centre must be a finite x and y, in arcsec")
    if moments not in _MOMENTS:
        raise unknown_name("kind of moments", moments, _MOMENTS)


def _aperture_shape(
    fit: Fit, centre: Floats, radius: float | None, ellipticity: float | None, pa: float | None
) -> tuple[Ellipses, float]:
    """Return the aperture's shape, and the half-light radius if the light had to be fitted."""
    if radius is not None and ellipticity is not None and (pa is not None or ellipticity == 0):
        return Ellipses(centre, ellipticity, (pa or 0) % 180), np.nan
    light = LightProfile.of(fit, centre)
    ellipticity = min(light.ellipticity, MAX_ELLIPTICITY) if ellipticity is None else ellipticity
    # An aperture of another shape keeps the half-light ellipse's area.
    half_light = light.half_light_radius * np.sqrt((1 - light.ellipticity) / (1 - ellipticity))
    return Ellipses(centre, ellipticity, light.pa if pa is None else pa % 180), float(half_light)


def _kinematics(fit: Fit, field: Streaming, moments: str, radius: Floats) -> Kinematics:
    """Return what the aperture sums take from the field's n bins, which lie at (n,) `radius`."""
    uses_moments = fit.flagged("two_peaks") | (moments == "true")
    field = field.with_means(fit, uses_moments)
    v_sys = field.systemic(field.velocity[None])[0]
    sigma, whole, shared = (
        _column(fit, field, uses_moments, f"std{end}", f"sigma{end}")
        for end in ("", "_err", "_syserr")
    )
    # Upper limits are set by the templates' resolution, so their errors do not average away.
    shared = np.where(fit.flagged("upper_limit")[field.numbers], whole, shared)
    own = np.sqrt((whole**2 - shared**2).clip(0))
    axis = field.axis()
    expected = axis.model - v_sys if axis and axis.is_clear else np.zeros(len(radius))
    return Kinematics(field.velocity - v_sys, expected, field.error, sigma, own, shared, radius)


def _column(fit: Fit, field: Streaming, uses_moments: Bools, moment: str, hermite: str) -> Floats:
    """Return the field's (n,) values: of a true moment's column, or else of its Gauss-Hermite one.

    `uses_moments` is (B,). A fit that has no systematic errors gives zeros for them.
    """
    if hermite.endswith("_syserr") and hermite not in fit.table.colnames:
        return np.zeros(len(field.numbers))
    return np.where(uses_moments, fit.table[moment].value, fit.table[hermite].value)[field.numbers]
