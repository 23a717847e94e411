"""Turns one bin's posterior into its columns, arrays and flags."""

from typing import Any, NamedTuple

import numpy as np

from losvd.base.arrays import Floats
from losvd.base.diagnostics import median_and_error
from losvd.inference.linearisation import Linearisation
from losvd.inference.stars_likelihood import stars_likelihood
from losvd.model.broadening import broaden
from losvd.model.noise import Noise
from losvd.model.populations import Populations
from losvd.pipeline.problem import Problem
from losvd.pipeline.term_report import term_arrays
from losvd.results.declarations import MOMENTS, PixelStatus
from losvd.sampling.posterior import Posterior
from losvd.summaries import flags as tests
from losvd.summaries.budget import contraction, moment_matrices, shared_errors
from losvd.summaries.gaussian import best_gaussian
from losvd.summaries.measure import measure_draws, summarise_losvd

_FAINT_GAS = 5.0  # sigma
_UNKNOWN_SHAPE = 0.06  # the spread of h3 and of h4 under the default prior


class Report(NamedTuple):
    """Part of a bin's results; `flags` have their notes, and `draws` are (n, ...), by name."""

    values: dict[str, Any]
    arrays: dict[str, Any]
    flags: dict[str, str]
    draws: dict[str, Floats]


def report_losvd(problem: Problem, posterior: Posterior, has_floor: bool) -> Report:
    """Describe the LOSVD, under a prior that may put a floor of light at every velocity."""
    likelihood, model = problem.likelihood, problem.about.model
    velocity, sampled = likelihood.velocity, np.concatenate(posterior.losvd)
    size, step = len(velocity), float(velocity[1] - velocity[0])
    # Templates that are broader than the data absorb part of the LOSVD's width, which is restored.
    excess = model.template_excess
    widening = broaden(np.eye(size), np.full(size, excess / step), 1)
    losvd = sampled @ (widening / widening.sum(axis=1, keepdims=True))

    per_draw, values = measure_draws(losvd, velocity)
    # The gradient of the log likelihood for a 1-sigma change in each shared systematic.
    marginal = problem.about.marginal
    systematic = marginal.systematic
    shifts = sampled @ (marginal.regression[systematic] / marginal.scale[systematic, None]).T
    shared, losvd_shared = shared_errors(per_draw, values, losvd, shifts)
    values |= shared | contraction(per_draw, values, sampled, likelihood)
    values |= best_gaussian(problem.wide, values["v"], values["sigma"], excess)
    values |= {
        "ess": posterior.ess,
        "rhat": posterior.rhat,
        "divergences": posterior.divergences,
        "max_treedepth_hits": posterior.max_treedepth_hits,
        "template_excess": excess,
        "grid_min": float(velocity[0]),
        "grid_max": float(velocity[-1]),
        "grid_step": step,
    }
    instrumental = min(model.segments[n].spectrum.instrumental_sigma for n in model.stellar)
    flags = tests.sampling_flags(values, len(losvd))
    flags |= tests.width_flags(values, instrumental, problem.match.sigma)
    # A tight grid ends where the light does, so the wider grid of the pilot run is tested.
    if tests.reaches_edge(problem.pilot if has_floor else losvd):
        flags["grid_edge"] = f"light reaches an end of {velocity[0]:.0f} to {velocity[-1]:.0f} km/s"
    if has_floor and tests.prior_biases_width(
        sampled, velocity, problem.pilot, problem.wide.velocity
    ):
        flags["prior_bias"] = "the default prior gives another width"
    if "upper_limit" in flags:
        values |= {f"{name}_err": values[name] for name in ("sigma", "std", "sigma_gauss")}
        # The shape is then set by the templates' resolution, so h3 and h4 are not measured.
        values |= {
            f"{name}_err": max(values[f"{name}_err"], _UNKNOWN_SHAPE) for name in ("h3", "h4")
        }
        values |= {"h3_contraction": 0.0, "h4_contraction": 0.0}
    arrays = summarise_losvd(losvd) | {"losvd_syserr": losvd_shared}
    arrays |= moment_matrices(per_draw, values, losvd, likelihood)
    return Report(values, arrays, flags, per_draw | {"losvd": losvd})


def report_spectrum(problem: Problem, losvd: Floats, pixels: int) -> Report:
    """Describe the fit of the posterior mean (V,) LOSVD to a bin of this many `pixels`."""
    about = problem.about
    model, noises = about.model, about.estimate.noises
    best, continuum = np.full((2, pixels), np.nan)
    status = np.full(pixels, PixelStatus.OUTSIDE)
    snr, residuals, lines, outliers = [], [], [], 0
    for segment, noise, fitted, added in zip(
        model.segments, noises, *about.spectra(losvd), strict=True
    ):
        spectrum, used = segment.spectrum, noise.used
        smooth = segment.smooth(fitted - added, noise.weight)
        best[segment.pixels] = spectrum.scale * fitted
        continuum[segment.pixels] = spectrum.scale * smooth
        unused = np.where(spectrum.usable, PixelStatus.OUTLIER, PixelStatus.MASKED)
        status[segment.pixels] = np.where(used, PixelStatus.FITTED, unused)
        if segment.for_gas:
            continue
        outliers += int(np.sum(spectrum.usable & ~used))
        # The stellar fit is assessed away from bright emission lines.
        clear = used & (np.abs(added) < _FAINT_GAS * noise.sigma)
        clear = clear if clear.sum() > used.sum() / 4 else used
        # A constant error takes the fitted trend with wavelength. The terms' variance is added.
        stated = spectrum.error if np.ptp(spectrum.error[spectrum.usable]) else noise.error
        error = np.sqrt(stated**2 + noise.variance)
        snr.append((spectrum.flux / stated)[spectrum.usable])
        residuals.append(((spectrum.flux - fitted) / error)[clear])
        lines.append(((fitted - added - smooth) / error)[clear])

    residual, longest = np.concatenate(residuals), _longest(about)
    dilutions = model.dilutions(about.estimate)
    values = {
        "snr": float(np.median(np.concatenate(snr))),
        "chi2": float(np.mean(residual**2) * about.pixels / about.freedom),
        "noise_scale": longest.scale,
        "noise_correlation": float(np.append(longest.correlation, 0)[1]),
        "outliers": outliers,
        "dilution": float(np.concatenate([dilutions[n] for n in model.stellar]).mean()),
    }
    true_snr = values["snr"] / longest.scale
    flags = tests.signal_flags(problem.match, true_snr, values["dilution"], about.has_emission)
    share = outliers / (outliers + len(residual))
    if not flags and (test := tests.misfit(residual, np.concatenate(lines), values["chi2"], share)):
        flags["poor_fit"] = test
    arrays = {"model": best, "continuum": continuum, "pixel_status": status}
    return Report(values, arrays | term_arrays(about, losvd, pixels), flags, {})


def _longest(about: Linearisation) -> Noise:
    """Return the noise of the segment with most pixels for the stars."""
    noises = [about.estimate.noises[number] for number in about.model.stellar]
    return max(noises, key=lambda noise: noise.used.sum())


def report_stars(
    about: Linearisation, populations: Populations, losvd: Floats, rng: np.random.Generator
) -> dict[str, float]:
    """Return the age and the metallicity, over (n, V) LOSVDs."""
    # A detected AGN continuum is already marginalised over; otherwise a faint one may be present.
    may_hide = about.model.priors.systematics and not about.is_diluted
    drawn = populations.draw(*stars_likelihood(about, losvd, with_dilution=may_hide), rng)
    values = dict(
        zip(("age_limit", "metallicity_limit"), populations.limits(drawn).tolist(), strict=True)
    )
    for name, draws in (("age", 10 ** drawn[:, 0]), ("metallicity", drawn[:, 1])):
        values[name], values[f"{name}_err"] = map(float, median_and_error(draws))
    return values


def nuisance_draws(
    about: Linearisation, losvd: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """Return draws of what was integrated out, to go with (n, V) LOSVDs."""
    marginal, estimate, stars = about.marginal, about.estimate, about.model.priors.stars
    root = np.linalg.cholesky(marginal.covariance(marginal.place(stars)))
    scores = marginal.coefficients(stars, losvd)
    scores += rng.standard_normal(scores.shape) @ root.T
    spread = np.sqrt(about.freedom / rng.chisquare(about.freedom, len(losvd)))
    return {
        "coefficients": estimate.prior_mean + scores @ estimate.prior_root.T,
        "noise_scale": _longest(about).scale * spread,
    }


def without_stars(row: dict[str, Any]) -> dict[str, Any]:
    """Return a bin's row without the columns that describe the stars."""
    stellar = {*MOMENTS, "p", "peak1", "peak2", "age", "metallicity"}
    return {name: value for name, value in row.items() if name.split("_")[0] not in stellar}


def unknown_losvd(arrays: dict[str, Floats]) -> dict[str, Floats]:
    """Return an LOSVD's arrays as blanks. Its mean is flat, since a NaN would mean "not fitted"."""
    size = len(arrays["losvd_mean"])
    blanks = {name: np.full_like(values, np.nan) for name, values in arrays.items()}
    return blanks | {"losvd_mean": np.full(size, 1 / size)}
