"""The tests behind the warnings that a bin can carry."""

from collections.abc import Mapping

import numpy as np

from losvd.base.arrays import Floats
from losvd.base.diagnostics import has_converged, median_and_error, percentiles
from losvd.inference.first_match import FirstMatch
from losvd.sampling.posterior import true_moments
from losvd.summaries.shapes import gauss_hermite

_EDGE_SHARE_OF_PEAK = 0.03
_MOST_CHI2 = 9.0  # errors are seldom understated threefold
_MOST_OUTLIERS = 0.15
_LEAST_LINE_SIGNIFICANCE = 6.0
# Young stars' lines are a third as deep as the mean template's, so they are detectable above this.
_ENOUGH_FOR_WEAK_LINES = 3 * _LEAST_LINE_SIGNIFICANCE
_LOW_SNR = 5.0
_MOST_DILUTION = 0.9
_BIASED_SHARE, _BIASED_ERRORS = 0.10, 1.5
_COMPARED_DRAWS = 100


def sampling_flags(values: Mapping[str, float], draws: int) -> dict[str, str]:
    """Return the sampler's flags with their notes, for a bin's row and its number of draws."""
    flags = {}
    if not has_converged(values["ess"], values["rhat"]):
        flags["not_converged"] = f"ESS is {values['ess']:.0f} and R-hat {values['rhat']:.3f}"
    if values["divergences"] > 0.01 * draws:
        flags["divergent"] = f"{values['divergences']} of {draws} transitions diverged"
    return flags


def width_flags(values: Mapping[str, float], instrumental: float, matched: float) -> dict[str, str]:
    """Return the flags of the LOSVD's shape, with their notes.

    Args:
        values: the bin's row of the table.
        instrumental: the spectrograph's dispersion, in km/s.
        matched: the Gaussian dispersion at which the mean template best matches the lines.
    """
    two_peaks, flags = "peak1_v" in values, {}
    name = "std" if two_peaks else "sigma"
    width, error = values[name], values[f"{name}_err"]
    step, excess = values["grid_step"], values["template_excess"]
    if width < 0.5 * instrumental:
        flags["unresolved"] = f"{name} is under half of the instrument's {instrumental:.0f} km/s"
    elif width < 0.75 * step:
        flags["unresolved"] = f"{name} is under 0.75 of the grid's step of {step:.0f} km/s"
    elif error > 0.3 * width:
        flags["unresolved"] = f"the error of {name} is {error / width:.0%} of it"
    # The lower 2-sigma limit on the width, with the templates' excess subtracted in quadrature.
    own = np.sqrt(max((width - 2 * error) ** 2 - excess**2, 0))
    # Lines sharper than the templates' cannot be fitted, and may then give any width.
    if (excess > 0.7 * width and own < 0.4 * excess) or matched < 0.6 * excess:
        flags["upper_limit"] = f"the templates are broader than the data by {excess:.0f} km/s"
    if two_peaks:
        flags["two_peaks"] = f"{values['p_multi']:.0%} of the draws have a dip between two peaks"
    return flags


def reaches_edge(losvd: Floats) -> bool:
    """Say whether (n, V) draws have significant light at either end of their grid."""
    edges = percentiles((losvd[:, [0, -1]] + losvd[:, [1, -2]]) / 2, [16])
    return bool(edges.max() > _EDGE_SHARE_OF_PEAK * losvd.mean(axis=0).max())


def prior_biases_width(
    losvd: Floats, velocity: Floats, other: Floats, other_velocity: Floats
) -> bool:
    """Say whether sigma or std, of (n, V) draws, is far from that under a prior with no floor."""

    def widths(draws: Floats, grid: Floats) -> tuple[Floats, Floats]:
        draws = draws[:: len(draws) // _COMPARED_DRAWS + 1]
        sigma, std = gauss_hermite(draws, grid)[:, 1], true_moments(draws, grid)[1]
        return median_and_error(np.column_stack([sigma, std]))

    (width, error), (expected, _) = widths(losvd, velocity), widths(other, other_velocity)
    shift = np.abs(width - expected)
    return bool(np.any((shift > _BIASED_SHARE * expected) & (shift > _BIASED_ERRORS * error)))


def signal_flags(
    match: FirstMatch, snr: float, dilution: float, has_emission: bool
) -> dict[str, str]:
    """Return the flag that says why the stars' lines are not clearly seen, if they are not.

    `snr` is per pixel, for the noise that the residuals show.
    """
    seen = f"the stars' lines are detected at {max(match.significance, 0):.1f} sigma"
    unseen = not match.significance > _LEAST_LINE_SIGNIFICANCE
    if has_emission and unseen and snr < 1:
        return {"no_stars": f"there is no continuum: the S/N is {snr:.1f}"}
    if has_emission and dilution > _MOST_DILUTION:
        return {"no_stars": f"{dilution:.0%} of the continuum is featureless"}
    if (unseen and match.expected < _ENOUGH_FOR_WEAK_LINES) or (
        snr < _LOW_SNR and not match.is_certain
    ):
        return {"low_snr": f"{seen}, at a S/N of {snr:.1f}"}
    if has_emission and unseen:
        return {"no_stars": f"{seen}, where {match.expected:.0f} was expected"}
    return {"poor_fit": f"{seen}, where {match.expected:.0f} was expected"} if unseen else {}


def misfit(residual: Floats, lines: Floats, chi2: float, outlier_share: float) -> str:
    """Return why a fit is poor, or "". Slightly wrong or correlated errors do not make it so.

    Args:
        residual, lines: the data minus the model, and the model minus a smooth curve, at the fitted
            pixels in units of the stated error.
        chi2: the reduced chi-squared.
        outlier_share: the fraction of the unmasked pixels that are outliers.
    """
    variance, depth = np.mean(residual**2), np.mean(lines**2)
    # Second differences measure the noise with little of the lines; 1.5 allows for correlation.
    noise = 1.5 * np.mean((2 * residual[2:-2] - residual[:-4] - residual[4:]) ** 2) / 6
    if variance > 1.2 * noise and variance - noise > 0.3**2 * depth:
        ratio = np.sqrt((variance - noise) / depth)
        return f"the misfit is structured, and its rms is {ratio:.0%} of that of the lines"
    if outlier_share > _MOST_OUTLIERS:
        return f"{outlier_share:.0%} of the pixels are outliers"
    return f"chi2 is {chi2:.1f}" if chi2 > _MOST_CHI2 else ""
