"""Each native sampler against a plain Metropolis sampler of the same density, and against Stan.

The problem is small and noisy, so that the prior matters as much as the data.
"""

from functools import cache

import numpy as np
import pytest
from scipy import special

import losvd
from fit_helpers import disagreement, gauss_hermite_series, planned
from losvd.registry import PRIOR
from losvd.sampling.native import sample_natively
from losvd.sampling.stan import sample_with_stan

PRIORS = ["mixture", "sp", "rw", "ar1", "ar2", "ar3", "bspline3", "bspline4", "gp", "gh"]
TOLERANCE = 4.5  # Monte Carlo errors, for the largest of about 30 comparisons
WALKERS = 400


@cache
def problem():
    spectra = losvd.simulate_spectra("skewed", sigma=150, snr=9, seed=2).spectra
    fitter, data = planned(spectra, vmax=400, velscale=80)
    return fitter.problem(data).likelihood


@cache
def native(name, **options):
    prior = losvd.Registry().create(PRIOR, name, **options)
    settings = losvd.Settings(iterations=6000, max_extension=1)
    return sample_natively(prior, problem(), settings, np.random.default_rng(1)).losvd


def simplex(free):
    """Return points on the simplex and the log Jacobian; the last logit is pinned at zero."""
    values = special.softmax(np.pad(free, [(0, 0), (0, 1)]), axis=1)
    return values, np.log(values).sum(axis=1)


def smoothing_prior(name, free, velocity):
    size = len(velocity)
    values, jacobian = simplex(free[:, : size - 1])
    log_scale, rest = free[:, size - 1] - 3, free[:, size:]
    innovation = values.copy()
    if name.startswith("ar"):
        order, intercept = int(name[2]), 0.1 * rest[:, :1]
        for i in range(order, size):
            innovation[:, i] -= intercept[:, 0] + sum(
                rest[:, k] * values[:, i - k] for k in range(1, order + 1)
            )
        jacobian -= 0.5 * (intercept[:, 0] ** 2 + (rest[:, 1:] ** 2).sum(axis=1))
    elif name != "sp":
        innovation[:, 1:] = np.diff(values)
    scale = np.exp(log_scale)
    density = -0.5 * (innovation**2).sum(axis=1) / scale**2 - size * log_scale - 0.5 * scale**2
    if name.startswith("bspline"):
        # The values of a cardinal B-spline at whole numbers.
        taps = {"bspline3": [1, 4, 1], "bspline4": [1, 76, 230, 76, 1]}[name]
        splines = np.array([np.convolve(row, taps, "same") for row in np.eye(size)])
        values = values @ (splines / splines.sum(axis=1, keepdims=True))
    return values, density + log_scale + jacobian


def gauss_hermite_prior(_, free, velocity):
    centre, log_sigma, h3, h4 = (free * [50, 0.3, 0.1, 0.1] + [0, 4.9, 0, 0]).T[..., None]
    light = np.maximum(gauss_hermite_series((velocity - centre) / np.exp(log_sigma), h3, h4), 0)
    density = -0.5 * ((log_sigma - 4.9) ** 2 + (h3 / 0.1) ** 2 + (h4 / 0.1) ** 2)
    allowed = (abs(centre) < velocity[-1]) & (log_sigma > np.log(40))
    return light / light.sum(axis=1, keepdims=True), np.where(allowed, density, -np.inf)[:, 0]


def process_prior(_, free, velocity):
    trend, x = free[:, :2] * 3 + [0, 8], np.linspace(-1, 1, len(velocity))
    amplitude, length = (np.exp(0.6 * free[:, 2:4]) * [0.8, 170]).T[..., None]
    # Sine waves over 1.3 times the grid, with the spectral density of a Matern 5/2 process.
    frequency, rate = np.pi * np.arange(1, len(velocity) + 1) / 1040, np.sqrt(5) / length
    power = amplitude**2 * 16 / 3 * rate**5 / (rate**2 + frequency**2) ** 3
    process = (free[:, 4:] * np.sqrt(power / 520)) @ np.sin(np.outer(frequency, velocity + 520))
    density = -2 * np.log1p(((trend - [0, 25]) / [15, 25]) ** 2 / 3).sum(axis=1)
    density -= 0.5 * (free[:, 2:] ** 2).sum(axis=1)
    return special.softmax(trend @ [x, -(x**2) / 2] + process, axis=1), density


def mixture_prior(_, free, velocity):
    weight, jacobian = simplex(free[:, :3])
    offset, score, scatters = free[:, 3:7], 0.4 * free[:, 7:11], free[:, 11:13]
    mean, log_std = 50 * free[:, 13:14], 4.9 + 0.3 * free[:, 14:15]
    density = jacobian + (3 - 1) * np.log(weight).sum(axis=1) - 0.5 * (scatters**2).sum(axis=1)
    density -= 4 * np.log1p(offset**2 / 7).sum(axis=1)
    density -= 0.5 * ((score / np.where(score > 0, 0.3, 0.5)) ** 2).sum(axis=1)
    offset = offset - (weight * offset).sum(axis=1, keepdims=True)
    offset *= np.exp(0.35 * scatters[:, :1])
    offset *= 1.2
    width = np.exp(score * np.exp(0.65 * scatters[:, 1:]))
    stretch = np.exp(log_std) / np.sqrt((weight * (offset**2 + width**2)).sum(1, keepdims=True))
    density -= 0.5 * np.log(stretch[:, 0] / 90) ** 2
    centre = np.clip(mean + stretch * offset, -400, 400)[..., None]
    width = (stretch * width)[..., None]
    sigma = np.hypot(np.sqrt(0.51) * width, 0.4 * 80)
    curves = sum(
        np.exp(-0.5 * ((velocity - centre - side * width) / sigma) ** 2) / sigma
        for side in (-0.7, 0.7)
    )
    light = (weight[..., None] * curves).sum(axis=1)
    allowed = abs(mean[:, 0]) < velocity[-1]
    return light / light.sum(axis=1, keepdims=True), np.where(allowed, density, -np.inf)


def metropolis(name, steps=9000):
    """Run many random-walk Metropolis chains side by side, and return (walker, draw, quantity)."""
    likelihood, rng = problem(), np.random.default_rng(3)
    velocity = likelihood.velocity
    coefficients = int(name[2]) + 1 if name.startswith("ar") else 0
    prior, size = {
        "gh": (gauss_hermite_prior, 4),
        "mixture": (mixture_prior, 15),
        "gp": (process_prior, 4 + len(velocity)),
    }.get(name, (smoothing_prior, len(velocity) + coefficients))

    def evaluate(free):
        with np.errstate(all="ignore"):
            shapes, density = prior(name, free, velocity)
            return shapes, density - 0.5 * likelihood.chi2(shapes)

    state = 0.3 * rng.standard_normal((WALKERS, size))
    values, density = evaluate(state)
    kept, root = [], 0.3 * np.eye(size)
    for step in range(steps):
        if step < steps // 3 and step % 200 == 199:
            root = np.linalg.cholesky(np.cov(state.T) / len(root))
        trial = (
            state + rng.uniform(0.3, 2.2, (WALKERS, 1)) * rng.standard_normal(state.shape) @ root.T
        )
        trial_values, trial_density = evaluate(trial)
        accept = np.log(rng.random(WALKERS)) < trial_density - density
        state[accept], values[accept] = trial[accept], trial_values[accept]
        density[accept] = trial_density[accept]
        if step >= steps // 2 and step % 50 == 0:
            kept.append(values.copy())
    return np.stack(kept, axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", PRIORS)
def test_native_agrees_with_plain_metropolis(name):
    # The random walk is slow to reach the neck of that prior's funnel.
    steps = 27000 if name == "ar2" else 9000
    assert disagreement(native(name), metropolis(name, steps)) < TOLERANCE


def stan(name):
    prior = losvd.Registry().create(PRIOR, name)
    settings = losvd.Settings(iterations=2500, max_extension=1, adapt_delta=0.97)
    return sample_with_stan(prior, problem(), settings, np.random.default_rng(2)).losvd


@pytest.mark.stan
@pytest.mark.parametrize("name", PRIORS)
def test_native_agrees_with_stan(name):
    assert disagreement(native(name), stan(name)) < TOLERANCE


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("sp", "rw"),
        ("rw", "ar1"),
        ("ar1", "ar2"),
        ("ar2", "ar3"),
        ("rw", "bspline3"),
        ("bspline3", "bspline4"),
        ("gh", "mixture"),
        ("gp", "mixture"),
    ],
)
@pytest.mark.slow
def test_the_comparison_tells_similar_priors_apart(one, other):
    assert disagreement(native(one), native(other)) > TOLERANCE


def test_the_comparison_notices_a_changed_mixture():
    assert disagreement(native("mixture"), native("mixture", broad_scale=0.8)) > TOLERANCE
    assert disagreement(native("mixture"), native("mixture", offset_scale=1.8)) > TOLERANCE


@pytest.mark.slow
def test_the_comparison_notices_a_wrong_jacobian(monkeypatch):
    right = simplex
    monkeypatch.setitem(globals(), "simplex", lambda free: (right(free)[0], 0.7 * right(free)[1]))
    assert disagreement(native("rw"), metropolis("rw", 3000)) > 2 * TOLERANCE


@pytest.mark.stan
def test_a_stan_failure_gives_its_reason():
    model = losvd.Registry().create(PRIOR, "rw").stan_model(np.arange(5.0))
    with pytest.raises(losvd.LosvdError, match=r"variable does not exist.*name=V"):
        model.sample({}, [{}], seed=1)


@pytest.mark.stan
def test_stan_runs_from_the_command_line_and_reports_its_troubles(cli):
    cli("simulate")
    run = "run simulated.fits --prior rw --sampler stan --velscale 80 --components 2"
    run += " --iterations 100 --max-extension 1"
    output = cli(*run.split(), "--max-treedepth", 2, "--chains", 3, "--save-draws")
    fit = losvd.load("simulated.h5")
    assert "not_converged" in output
    assert fit.table["max_treedepth_hits"][0] > 100
    assert fit.draws[0]["losvd"].shape[:2] == (3, 100)
    cli(*run.split(), "--adapt-delta", 0.1)
    assert losvd.load("simulated.h5").flagged("divergent")[0]
