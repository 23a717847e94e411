"""What a user must know before quoting a galaxy's numbers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from losvd import FWHM_PER_SIGMA, Fit, Floats
from losvd.results import Cells, Streaming, light_peaks

from .aperture import Ellipses

LEAST_COVERAGE = 0.85
LEAST_RESOLVED = 0.5
_WELL_RESOLVED = 0.9
_MOST_BLUR = 0.1  # the seeing's sigma, over the radius
_MOST_FLAGGED = 0.1  # of the aperture's light
_MOST_SPLIT = 0.03
# A second nucleus must pass both of these tests, which spiral arms and star clusters do not.
_BRIGHT_PEAK = 0.25  # it is brighter than this fraction of the main peak
_CLEAR_DIP = 0.9  # the light between the two falls below this fraction of its height
_NEAR_APERTURE = 2.0  # radii
_MISALIGNED = 30.0  # degrees, as is customary


class Note(NamedTuple):
    """A sentence or two, and whether they give a reason to distrust the numbers."""

    text: str
    is_doubt: bool = False


def on_the_data(
    fit: Fit, field: Streaming, row: Mapping[str, float], light: Floats, resolved: float
) -> Iterator[Note]:
    """Yield the notes on a `row` of values, whose aperture holds (n,) `light` of the field."""
    yield from (Note(text, True) for text in fit.provenance.get("data_warnings", ()))
    if left_out := fit.fitted.sum() - len(field.numbers):
        yield Note(f"{left_out} flagged bins are left out; --drop-flags none keeps them.")
    if row["coverage"] < LEAST_COVERAGE:
        yield Note(
            f"Only {row['coverage']:.0%} of the aperture has kinematics, so the sums are not "
            "those of the whole ellipse; give a smaller --radius.",
            True,
        )
    if resolved < _WELL_RESOLVED:
        outcome = "not measured" if resolved < LEAST_RESOLVED else "too low"
        yield Note(
            f"The bins are so large that {1 - resolved:.0%} of any rotation's V^2 would count as "
            f"dispersion, so lambda_r and v_over_sigma are {outcome}; fit smaller bins.",
            True,
        )
    for flag in fit.schema.flags:
        share = light[fit.flagged(flag.name)[field.numbers]].sum() / light.sum()
        if flag.name == "two_peaks" and share > _MOST_SPLIT:
            yield Note(
                f"{share:.0%} of the light has two peaks. The fit weights them by the depth of "
                "their lines, so if their populations differ, lambda_r and v_over_sigma can be off "
                "by far more than their errors; run `losvd decompose`, and measure its results.",
                True,
            )
        elif share > _MOST_FLAGGED:
            text = f"{share:.0%} of the light is flagged {flag.name}: {flag.meaning}."
            yield Note(text, flag.spoils_velocity)
    if not field.paired.any():
        yield Note("No bins lie opposite each other, so v_sys is only their median velocity.")
    if not fit.settings.systematics:
        yield Note("The fit allowed for no template mismatch, so these errors are too small.", True)


def on_seeing(fwhm: float | None, radius: float) -> Iterator[Note]:
    """Yield the note for values that are not corrected for seeing; `fwhm` is in arcsec, or None."""
    if not fwhm:
        yield Note(
            "The input states no seeing. lambda_r and v_over_sigma are as observed, and seeing "
            "lowers both; to remove it, run `losvd joint --psf FWHM`, and measure its results."
        )
    elif fwhm / FWHM_PER_SIGMA > _MOST_BLUR * radius:
        yield Note(
            f"The seeing of {fwhm:.1f} arcsec lowers lambda_r and v_over_sigma, and is not "
            "corrected for; to remove it, run `losvd joint`, and measure its results."
        )


def on_companions(fit: Fit, ellipses: Ellipses, radius: float) -> Iterator[Note]:
    """Yield a note that names the brightest second nucleus in or near the aperture."""
    cells = Cells.of(fit)
    known = np.isfinite(cells.signal)
    position, bins = cells.position[known], cells.bin[known]
    is_star = np.append(fit.flagged("foreground_star"), False)[bins]
    peaks = [
        peak
        for peak in light_peaks(position, cells.signal[known])
        if peak.height > _BRIGHT_PEAK and not is_star[peak.point]
    ]
    nuclei = position[
        [peak.point for n, peak in enumerate(peaks) if not n or peak.dip < _CLEAR_DIP]
    ]
    distance = np.hypot(*(nuclei - ellipses.centre).T)
    nuclei, distance = nuclei[np.argsort(distance)], np.sort(distance)
    if len(nuclei) > 1 and distance[1] < _NEAR_APERTURE * radius:
        (x1, y1), (x2, y2) = nuclei[:2]
        yield Note(
            f"The light has a second nucleus at x = {x2:z.1f}, y = {y2:z.1f} arcsec, beside that "
            f"at x = {x1:z.1f}, y = {y1:z.1f}. If they are two galaxies, their relative velocity "
            "counts as rotation; measure each with its own --centre and --radius.",
            True,
        )


def on_rotation(row: Mapping[str, float], core_radius: float | None) -> Iterator[Note]:
    """Yield the notes on the axes of the stars, of their core and of the gas."""
    if np.isnan(row["pa_kin"]):
        yield Note(
            "The velocities show no clear axis of rotation, so pa_kin is not measured, and "
            "lambda_r and v_over_sigma may be only upper limits."
        )
    if core_radius is not None:
        yield Note(f"There is a counter-rotating core, within about {core_radius:.1f} arcsec.")
    angle, error = row["misalignment"], row["misalignment_err"]
    if angle - 2 * error > _MISALIGNED:
        turning = "counter-rotating" if angle > 180 - _MISALIGNED else "misaligned"
        yield Note(
            f"The gas is {turning}: its axis is {angle:.0f} +- {error:.0f} deg from the stars'."
        )
