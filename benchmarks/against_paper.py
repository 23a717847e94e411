"""Compares our samplers with the Stan model of Falcon-Barroso & Martig 2021, on their problem.

python benchmarks/against_paper.py

Rates are the smallest effective sample size of any velocity, per CPU second. The time includes
warm-up, and for our samplers the preparation of the likelihood, but not compilation.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.polynomial import legendre
from threadpoolctl import threadpool_limits

import losvd
from losvd.base.arrays import SPEED_OF_LIGHT
from losvd.base.diagnostics import convergence
from losvd.model.matched import MatchedTemplates
from losvd.pipeline.region import BinData
from losvd.pipeline.run import plan
from losvd.sampling.native import sample_natively
from losvd.sampling.stan import sample_with_stan
from measuring import cpu_seconds

STANDARD = {
    "window": (4800, 5500), "vmax": 700, "velscale": 50, "components": 5, "degree": 5,
    "continuum": "additive", "mask": "none", "clip": False, "chains": 3,
    "gas": "mask", "systematics": False,
}  # fmt: skip
VELOCITY = np.arange(-700, 701, 50.0)
PRIORS = {"sp": 0, "rw": 1, "ar2": 2}
# The paper has 250 draws per chain. Our chains are long enough for start-up to be negligible.
PAPER_DRAWS, STAN_DRAWS, NATIVE_DRAWS = 250, 2000, 5000
BASELINE = losvd.StanModel.from_file(Path(__file__).with_name("paper_baseline.stan"))


def rate(sample, *arguments) -> float:
    start = cpu_seconds()
    draws = sample(*arguments)
    seconds = cpu_seconds() - start
    return convergence(draws)[0].min() / seconds


def baseline(fitter, data: BinData, lags: int, tuned: bool) -> np.ndarray:
    """Sample with the authors' settings or, if `tuned`, weights near 1 and a tree depth of 10."""
    spectrum = fitter.maker.model(data).segments[0].spectrum
    step, size = 50 / SPEED_OF_LIGHT, len(VELOCITY)
    grid = np.arange(*np.log(spectrum.rest[[0, -1]]), step)
    padded = np.exp(grid[0] + step * (np.arange(len(grid) + size - 1) - size // 2))
    fwhm = np.full(len(padded), spectrum.fwhm[0])
    matched = MatchedTemplates.of(fitter.maker.library.windows[0], padded, fwhm)
    templates = matched.convolved(np.ones(1), np.zeros(1))
    components = templates[:, 1:]
    components = 3 * components if tuned else components / components.std(axis=0)
    inputs = {
        "P": len(grid), "V": size, "K": 5, "N": 6, "lags": lags,
        "flux": np.interp(grid, np.log(spectrum.rest), spectrum.flux),
        "error": np.interp(grid, np.log(spectrum.rest), spectrum.error),
        "mean_template": templates[:, 0],
        "components": components,
        "legendre": legendre.legvander(np.linspace(-1, 1, len(grid)), 5),
    }  # fmt: skip
    lengths = {"iter_warmup": PAPER_DRAWS, "iter_sampling": PAPER_DRAWS}
    run = BASELINE.sample(
        inputs, [{}] * 3, seed=1, adapt_delta=0.99, max_treedepth=10 if tuned else 18, **lengths
    )
    return run.variables["losvd"]


def ours(fitter, data: BinData, sample, draws: int) -> np.ndarray:
    settings = replace(fitter.settings, iterations=draws, max_extension=1)
    rng = np.random.default_rng(0)
    return sample(fitter.prior, fitter.problem(data).likelihood, settings, rng).losvd


def main() -> None:
    instrument = losvd.Spectrograph(pixel=0.87)  # 50 km/s
    spectra = losvd.simulate_spectra(sigma=150, instrument=instrument).spectra
    BASELINE.compile()
    print("| Prior | Paper | Tuned | Our Stan | Native | Our Stan / paper | Native / paper |")
    print("|---" * 7 + "|")
    for prior, lags in PRIORS.items():
        fitter, binned, *_ = plan(spectra, losvd.Settings(prior=prior, **STANDARD))
        problem = fitter, BinData.of(binned, 0)
        ours(*problem, sample_natively, 20)
        ours(*problem, sample_with_stan, 20)
        paper, tuned = (rate(baseline, *problem, lags, tuned) for tuned in (False, True))
        stan = rate(ours, *problem, sample_with_stan, STAN_DRAWS)
        native = rate(ours, *problem, sample_natively, NATIVE_DRAWS)
        rates = f"{paper:.2f} | {tuned:.2f} | {stan:.0f} | {native:.0f}"
        print(f"| {prior} | {rates} | {stan / paper:.0f} | {native / paper:.0f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
