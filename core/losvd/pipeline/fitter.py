"""Fits one bin. A `Fitter` holds all that the bins share, and is what travels to workers."""

from dataclasses import dataclass

import numpy as np

from losvd.api.components import Measurement, Prior, blaming
from losvd.base.errors import LosvdError
from losvd.data.likelihood import Likelihood
from losvd.data.schema import NO_FLAGS, Schema
from losvd.data.settings import Settings
from losvd.pipeline.identity import identity_flags
from losvd.pipeline.measurements import add_measurements
from losvd.pipeline.problem import Problem, ProblemMaker
from losvd.pipeline.region import BinData
from losvd.pipeline.reporting import (
    nuisance_draws,
    report_losvd,
    report_spectrum,
    report_stars,
    unknown_losvd,
    without_stars,
)
from losvd.pipeline.term_report import report_terms, telluric_errors
from losvd.results.declarations import FIT_SCHEMA
from losvd.sampling.native import sample_natively
from losvd.sampling.posterior import Posterior
from losvd.sampling.stan import sample_with_stan
from losvd.tasks import TaskResult

# A foreground star or a wrong redshift explains these flags, and so replaces them.
_EXPLAINED = ("low_snr", "no_stars")


@dataclass(frozen=True)
class Fitter:
    """Call it with a `BinData`. The result depends on neither the bins' order nor the worker."""

    maker: ProblemMaker
    prior: Prior
    settings: Settings
    schema: Schema = FIT_SCHEMA
    measurements: tuple[Measurement, ...] = ()

    def problem(self, data: BinData) -> Problem:
        """Return what the samplers see of a bin, and the model behind it."""
        return self.maker(data, self.prior.has_floor, self._rng(data, 0))

    def _rng(self, data: BinData, stage: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, data.number, stage])

    def __call__(self, data: BinData) -> TaskResult:
        """Return the bin's row, arrays and saved draws, all on its own velocity grid."""
        problem, rng = self.problem(data), self._rng(data, 1)
        posterior = self._sample(problem.likelihood, rng)
        pooled = np.concatenate(posterior.losvd)
        spectrum = report_spectrum(problem, pooled.mean(axis=0), len(data.flux))
        shape = report_losvd(problem, posterior, self.prior.has_floor)
        row, arrays = shape.values | spectrum.values, shape.arrays | spectrum.arrays
        about, flags = problem.about, shape.flags | spectrum.flags
        if populations := self.maker.library.populations:
            row |= report_stars(about, populations, pooled, rng)
        added = np.zeros(len(data.flux))
        added[about.model.pixels.index] = about.model.pixels.unit * about.added_light(about.losvd)
        starlight = data._replace(flux=data.flux - added)
        if verdict := identity_flags(starlight, self.maker.redshifts, problem, row, flags):
            flags = {name: note for name, note in flags.items() if name not in _EXPLAINED} | verdict
        if "no_stars" in flags:
            row, arrays = without_stars(row), arrays | unknown_losvd(shape.arrays)
            flags = {name: note for name, note in flags.items() if name not in shape.flags}
        calibration = telluric_errors(data, arrays["model"], arrays["continuum"])
        order = [flag.name for flag in self.schema.flags]
        of_terms = report_terms(about, pooled, calibration[about.model.pixels.index])
        for name, value in of_terms.items():
            (flags if name in order else row)[name] = value
        raised = sorted(flags, key=order.index)
        row["flags"] = ",".join(raised) or NO_FLAGS
        worst_first = sorted(raised, key=lambda name: -self.schema.flag(name).severity)
        row["note"] = "; ".join(flags[name] for name in worst_first)

        saved = shape.draws | nuisance_draws(about, pooled, rng) if self.settings.save_draws else {}
        draws = {
            name: series.reshape(*posterior.losvd.shape[:2], *series.shape[1:]).astype(np.float32)
            for name, series in saved.items()
        }
        velocity = problem.likelihood.velocity
        add_measurements(self.measurements, data, velocity, shape.draws["losvd"], row, arrays)
        return TaskResult(row, arrays, draws)

    def _sample(self, likelihood: Likelihood, rng: np.random.Generator) -> Posterior:
        sample = sample_with_stan if self.settings.sampler == "stan" else sample_natively
        with blaming(f"prior {self.prior.name}"):
            posterior = sample(self.prior, likelihood, self.settings, rng)
        if not (np.all(posterior.losvd >= 0) and np.allclose(posterior.losvd.sum(axis=-1), 1)):
            raise LosvdError(
                f"prior {self.prior.name} gave LOSVDs that are negative, NaN or do not sum to 1"
            )
        return posterior
