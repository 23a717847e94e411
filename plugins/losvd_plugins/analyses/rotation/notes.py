"""Plain statements of what a rotation curve does and does not show."""

from collections.abc import Iterator

import numpy as np

from losvd.stats import TARGET_ESS, TARGET_RHAT

from .curve import RotationCurve
from .disk import Geometry

_NEAR_ZERO = 500.0
"""A systemic velocity below this many km/s has more likely been subtracted than measured."""


def inclination_is_constrained(curve: RotationCurve) -> bool:
    """Say whether the data narrow the inclination's prior, and fix 1 / sin i to within 20%."""
    degrees, density = curve.photometry.inclination_density(curve.info["speed"])
    low, high = np.interp([0.159, 0.841], np.cumsum(density) / density.sum(), degrees)
    narrowed = curve.estimate("inclination")[1] < 0.7 * (high - low) / 2
    return bool(narrowed and _deprojection_error(curve) < 0.2)


def warnings_on(curve: RotationCurve) -> list[str]:
    """Return the reasons to doubt the curve, gravest first."""
    return [*_about_the_fit(curve), *_about_the_geometry(curve)]


def remarks_on(curve: RotationCurve) -> Iterator[str]:
    """Yield what else bears on this galaxy's numbers. What holds for all is in the manual."""
    info = curve.info
    if info["outliers"] > 0.1 * info["points"]:
        yield (
            f"{info['outliers']} velocities fit noise better than the disk, and were left out. The "
            f"disk's data reach {info['covered_radii'][1]:.3g} arcsec."
        )
    if _is_thick(curve):
        yield (
            "The curve is corrected for sight lines through a transparent exponential disk. If "
            "dust hides its far side, the inner rotation is less certain than the errors say."
        )
    if not (info["psf_fwhm"] or info["psf_stated"] or "seeing" in curve.draws):
        yield "This model does not fit the seeing, which flattens the inner curve; give it (--psf)."
    guessed = info["convention"] != "rest" and info["redshift"] is None
    if guessed and abs(v_sys := curve.estimate("v_sys")[0]) < _NEAR_ZERO:
        yield (
            f"A systemic velocity of {v_sys:.0f} km/s is taken as redshift 0. If the galaxy's own "
            "was subtracted, the curves are off by a factor 1 + z: give --redshift, or "
            "--convention rest if they are already in its frame."
        )
    flow, error = curve.estimate("v_exp")
    has_flow = np.mean(np.abs(flow) > 3 * error) > 0.25
    if has_flow and info.get("p_bar", "bar_angle" in curve.draws) >= 0.5:
        yield "The bar's streaming contributes to v_exp, which need not be a net radial flow."
    if info["near_side"] is not None:
        yield "Positive v_exp is outflow."
    elif has_flow:
        yield (
            "There is radial motion. Positive v_exp is outflow if the near side is towards "
            f"{(curve.estimate('pa')[0] - 90) % 360:.0f} deg, and inflow otherwise (--near-side)."
        )
    if "v_circ" in curve.draws:
        density = "the flux" if info["flux_weighted"] else "an assumed exponential disk"
        yield (
            "For a mass model quote v_circ, which is corrected for asymmetric drift from the "
            f"dispersions and {density}. It is rough where the correction is large."
        )
    elif info["tracer"] == "stars":
        yield (
            "This is the mean rotation of the stars. Asymmetric drift keeps it below the speed of "
            "a circular orbit."
        )


def _is_thick(curve: RotationCurve) -> bool:
    return curve.info.get("p_thick", "scale_height" in curve.draws) >= 0.5


def _deprojection_error(curve: RotationCurve) -> float:
    factor = 1 / np.sin(np.radians(curve.pooled("inclination")))
    low, middle, high = np.percentile(factor, [15.9, 50, 84.1])
    return float((high - low) / 2 / middle)


def _about_the_fit(curve: RotationCurve) -> Iterator[str]:
    info = curve.info
    if not curve.converged:
        yield (
            f"The chains fell short of ESS {TARGET_ESS} and R-hat {TARGET_RHAT}, so the errors "
            "are uncertain; priors on the geometry (--pa, --inclination, --centre) may help."
        )
    if info["divergences"]:
        yield f"Stan had {info['divergences']} divergent transitions; compare --sampler native."
    rotation, error = curve.estimate("v_sini_smooth")
    if not (np.abs(rotation) > 3 * error).any():
        yield "The model finds no ordered rotation, so its geometry and curves mean little."
    # The mean of a posterior is smooth, and so are its residuals from any model.
    correlated = info["residual_correlation"] > max(3 * info["residual_correlation_chance"], 0.1)
    if correlated and not info["posterior_input"]:
        yield (
            "The residuals are more correlated than this model allows, so its errors are "
            "unreliable."
        )


def _about_the_geometry(curve: RotationCurve) -> Iterator[str]:
    x0, y0, pa, inclination = (curve.estimate(name) for name in ("x0", "y0", "pa", "inclination"))
    if not curve.info["inclination_constrained"]:
        remedy = "" if curve.photometry.inclination else ", or give one (--inclination)"
        yield (
            "The data do not constrain the inclination, so the rotation depends on its prior. "
            f"Quote the intervals or v_sini_smooth{remedy}."
        )
    if inclination[0] > 75 and not ("p_thick" in curve.info or _is_thick(curve)):
        yield (
            "The disk is nearly edge-on, where a thin disk underestimates the inner rotation; "
            "use --model auto."
        )
    if np.hypot(x0[1], y0[1]) > 0.1 * curve.info["covered_radii"][1]:
        yield "The centre is poorly constrained, and so is v_sys; give a prior (--centre)."
    geometry = Geometry(*(float(value[0]) for value in (x0, y0, pa, inclination)))
    tensions = curve.photometry.tension(geometry)
    for name, tension in zip(("position angle", "inclination"), tensions, strict=True):
        if abs(tension) > 3:
            yield f"The {name} is {abs(tension):.1f} sigma from its prior; check the prior."
