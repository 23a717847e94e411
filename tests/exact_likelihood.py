"""The slow reference: the likelihood pixel by pixel, with no linearisation in the LOSVD.

For each LOSVD, every template is convolved afresh and its weight integrated out against a dense
noise covariance. The priors, the noise and the template mismatch, which counts as noise, come from
a fit. The convolution, the whitening and the algebra are independent of the fit's.
"""

import numpy as np
from scipy import linalg, special
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.stats import norm, rankdata

from losvd.sampling.native import sample_natively
from losvd.summaries.measure import MOMENTS, measure_draws

C = 299792.458


def shifted_templates(templates, spectrum, velocity, own_fwhm=2.51):
    """Return (V, P, K): each template, blurred to the data's resolution, at each velocity."""
    wavelength = np.exp(templates.log_wavelength)
    fine = np.arange(wavelength[0], wavelength[-1], 0.1)
    sigma = np.sqrt(spectrum.fwhm[0] ** 2 - own_fwhm**2) / 2.3548
    blurred = gaussian_filter1d(
        CubicSpline(wavelength, templates.spectra)(fine), sigma / 0.1, axis=0
    )
    return CubicSpline(fine, blurred)(spectrum.rest * np.exp(-velocity[:, None] / C))


def noise_covariance(noise):
    """Return an autoregression's covariance, with no correlation across a masked pixel."""
    known = noise.correlation
    slopes = linalg.solve_toeplitz(known[:-1], known[1:]) if len(known) > 1 else np.empty(0)
    correlation = list(known)
    while len(correlation) < len(noise.used):
        correlation.append(slopes @ correlation[: -len(slopes) - 1 : -1])
    run, error = np.cumsum(~noise.used), noise.sigma / np.sqrt(noise.weight.clip(1e-9))
    covariance = linalg.toeplitz(correlation) * (run[:, None] == run) * np.outer(error, error)
    return covariance[np.ix_(noise.used, noise.used)]


def integrated(residual, columns, patterns):
    """Return minus twice the log likelihood of a whitened residual.

    The columns have unit normal priors. The patterns' priors share a scale, whose square has an
    inverse chi-squared prior of 4 degrees of freedom, and is integrated over as well.
    """
    count = columns.shape[1]
    rows = np.column_stack([columns, patterns, residual])
    root = np.linalg.qr(np.vstack([rows, np.eye(count, rows.shape[1])]), mode="r")
    axes, strength, _ = np.linalg.svd(root[count:-1, count:-1])
    variance = np.geomspace(0.02, 50, 200)[:, None]
    total = 1 + variance * strength**2
    cost = np.sum((root[count:-1, -1] @ axes) ** 2 / total + np.log(total), axis=1)
    cost += 4 * (np.log(variance[:, 0]) + 1 / variance[:, 0])
    fixed = root[-1, -1] ** 2 + 2 * np.log(np.abs(np.diag(root)[:count])).sum()
    return fixed - 2 * special.logsumexp(-cost / 2)


def exact_chi2(fitter, problem, draws):
    """Return (n,) minus twice the log likelihood of (n, V) LOSVDs, up to a constant."""
    about, velocity = problem.about, problem.likelihood.velocity
    model, estimate, marginal = about.model, about.estimate, about.marginal
    (segment,), (noise,), priors = model.segments, estimate.noises, model.priors
    spectrum, used = segment.spectrum, noise.used
    copies = shifted_templates(fitter.maker.library.windows[0], spectrum, velocity)
    covariance, flux = noise_covariance(noise), spectrum.flux.copy()
    for block in marginal.equations[0].blocks:
        if block.nuisance.name.startswith(("ripples", "mismatch", "calibration")):
            columns = block.shapes * block.factor[:, None]
            flux += 0 if block.included is None else columns @ block.included
            columns = (columns * marginal.scale[marginal.place(block.nuisance)])[used]
            covariance += columns @ columns.T
    assert not about.fit.rows.size, "the reference can model no term except undetected lines"
    for rows in about.undetected:
        for weights in np.eye(rows.size):
            line = rows.summed(weights, len(used))[used]
            covariance += np.outer(line, line)
    whiten = linalg.solve_triangular(np.linalg.cholesky(covariance), np.eye(used.sum()), lower=True)

    count, kept = len(estimate.coefficients), 1 - estimate.dilution
    polynomials = np.vander(np.linspace(-1, 1, len(used)), segment.continuum.free_degree + 1)
    multiplier, chi2 = model.multiplier(estimate, 0), []
    dilution = marginal.scale[marginal.place(priors.dilution)] if priors.systematics else 0
    for losvd in draws:
        convolved = np.tensordot(losvd, copies, 1)
        mean, components, patterns = np.split(convolved, [1, 1 + count], axis=1)
        stars = convolved @ estimate.mix
        expected = kept * (mean[:, 0] + components @ estimate.prior_mean)
        expected += estimate.dilution * stars
        diluted = kept * stars + estimate.dilution if segment.continuum.multiplicative else 1
        scaled = kept * multiplier[:, None]
        flat = 1e3 * polynomials * np.reshape(diluted, (-1, 1))
        featureless = multiplier * (1 - stars) * dilution
        free = [scaled * components @ estimate.prior_root, featureless, flat]
        columns = whiten @ np.column_stack(free)[used]
        residual = whiten @ (flux - multiplier * expected)[used]
        chi2.append(integrated(residual, columns, whiten @ (scaled * patterns)[used]))
    return np.array(chi2)


def shifts_from_exact(fitter, data, count=400):
    """Return how far the exact posterior's moments and their errors lie from the fast one's.

    For V, sigma, h3, h4, the mean and std, the first is in units of sigma; the second is a ratio.
    """
    problem = fitter.problem(data)
    likelihood, rng = problem.likelihood, np.random.default_rng(0)
    draws = np.concatenate(sample_natively(fitter.prior, likelihood, fitter.settings, rng).losvd)
    draws = draws[np.linspace(0, len(draws) - 1, count).astype(int)]
    gap = likelihood.chi2(draws) - exact_chi2(fitter, problem, draws)
    weights = np.exp((gap - gap.max()) / 2)
    assert weights.sum() ** 2 > 0.1 * count * (weights**2).sum(), (
        "the two posteriors barely overlap"
    )
    per_draw = measure_draws(draws, likelihood.velocity)[0]
    # Ranks are converted to normal scores, so that a shift is in sigma even with heavy tails.
    scores = norm.ppf((rankdata([per_draw[name] for name in MOMENTS], axis=1) - 0.5) / count)
    shift = np.average(scores, axis=1, weights=weights)
    return shift, np.sqrt(np.average((scores - shift[:, None]) ** 2, axis=1, weights=weights))
