"""The work on one bin's pixels: reducing them to a form, and drawing the components' spectra."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from losvd.base.arrays import Floats
from losvd.data.settings import Settings
from losvd.decomposition.calibration import Calibration, calibrate
from losvd.decomposition.systematics import own_part, systematics_of_bin, wings_of_components
from losvd.decomposition.tasks import BinTask, Stage
from losvd.model.linear_model import SHARED, LinearModel
from losvd.model.spectrum import Spectrum
from losvd.model.terms import Equations, Term, integrate_out
from losvd.pipeline.fitter import BinResult, guarded
from losvd.pipeline.problem import ProblemMaker
from losvd.pipeline.region import Cut

_GAS_ERROR = 0.5  # of a line's flux
_LINES_APART = 3000.0  # km/s


def _gas_errors(gas: Floats, spectrum: Spectrum, number: int) -> Term:
    """Return the term that rescales each line in (P,) `gas`, which was fitted over other stars."""
    lines = spectrum.tents(_LINES_APART) * (gas / spectrum.scale)[:, None]
    seen = np.linalg.norm(lines / spectrum.error[:, None], axis=0) * _GAS_ERROR > 0.1
    return Term(f"gas {number}", lines[:, seen], _GAS_ERROR)


class _Expanded(NamedTuple):
    """A bin's model as a linear function of X; see `likelihood`."""

    equations: list[Equations]
    origin: Floats  # (N,)
    lines: list[Floats]  # (P, N) for each segment

    def weights(self, parts: Floats) -> Floats:
        """Return the (N + 1,) weights of the equations' columns, for (2, N) components."""
        offset = parts.sum(axis=0) - self.origin
        return np.append(offset, 1 - offset.sum())


def _expand(task: BinTask, cuts: list[Cut], model: LinearModel, losvd: Floats) -> _Expanded:
    """Expand the model about its current stars, all of which have this (V,) LOSVD."""
    count, velocity = len(model.coefficients), task.velocity
    mixes = np.eye(1 + count, 1 + count + len(model.patterns))
    equations, lines = [], []
    for number, (cut, segment) in enumerate(zip(cuts, model.segments, strict=True)):
        stars, flux, terms, whiten = model.equations(number, velocity, losvd)
        shifted = [segment.templates.shifted(mix, velocity) for mix in mixes]
        scale = (1 - model.dilution) * segment.multiplier
        lines.append(scale[:, None] * np.hstack([shifted[0] - 1, *shifted[1:]]))
        # Each column is a whole model: the current one, with one coefficient raised by 1.
        models = (stars @ losvd)[:, None] + np.pad(lines[-1], [(0, 0), (0, 1)])
        others = [
            *(term for term in terms if term.name != "stars"),
            wings_of_components(np.matvec(shifted[1:], losvd).T, cut.spectrum.rest, scale),
            _gas_errors(task.gas[cut.pixels], cut.spectrum, number),
        ]
        equations.append(Equations(models, flux, others, whiten))
    return _Expanded(equations, np.outer(np.r_[1, model.coefficients], losvd).ravel(), lines)


@dataclass(frozen=True)
class BinWorker:
    """Call it with a `BinTask`: for the bin's form or, at last, for the components' spectra."""

    maker: ProblemMaker
    settings: Settings

    def __call__(self, task: BinTask) -> BinResult:
        return guarded(self._spectra if task.stage == Stage.DRAWING else self._form, task)

    def _form(self, task: BinTask) -> BinResult:
        _, model, (equations, origin, _) = self._prepared(task)
        shared = SHARED if task.stage == Stage.REFINING else ()
        marginal = integrate_out([own_part(one, shared) for one in equations])
        # The marginal's weights sum to 1; these turn (X - origin, 1) into them.
        to_weights = np.eye(len(origin) + 1)
        to_weights[-1, :-1] = -1
        form = to_weights.T @ marginal.form @ to_weights
        form[-1, -1] = 0
        sizes, arrays = systematics_of_bin(marginal, shared, to_weights)
        excess = np.concatenate([segment.excess_width for segment in model.segments])
        row = {
            "flags": "",
            "systematics": sizes,
            "calibration": Calibration.of(model),
            "excess": float(np.sqrt(np.mean(excess**2))),
            "resolution": min(segment.resolution for segment in model.segments),
        }
        return BinResult(row, arrays | {"form": form.astype(np.float32), "origin": origin})

    def _spectra(self, task: BinTask) -> BinResult:
        assert task.parts is not None and task.shares is not None
        cuts, model, expanded = self._prepared(task)
        marginal, weights = integrate_out(expanded.equations), expanded.weights(task.parts)
        used = task.used.copy()
        spectra, residuals = np.full((2, len(task.data.flux)), np.nan), []
        for number, (cut, segment) in enumerate(zip(cuts, model.segments, strict=True)):
            whole, own = marginal.model(number, weights), task.parts @ expanded.lines[number].T
            # The continuum and the corrections to the templates are shared out as the light is.
            shared = np.outer(task.shares, whole - own.sum(axis=0))
            spectra[:, cut.pixels] = cut.spectrum.scale * (own + shared)
            residuals.append(segment.residual(whole)[segment.used])
            used[cut.pixels] = segment.used
        chi2 = np.sum(np.concatenate(residuals) ** 2) / model.freedom(marginal)
        arrays = {"spectra": spectra.astype(np.float32), "model": spectra.sum(axis=0) + task.gas}
        return BinResult({"flags": "", "chi2": float(chi2)}, arrays | {"used": used})

    def _prepared(self, task: BinTask) -> tuple[list[Cut], LinearModel, _Expanded]:
        """Return the bin's model, expanded about its fit or, once they are known, its parts."""
        cuts, segments = self.maker.segments(task.data)
        for cut, segment in zip(cuts, segments, strict=True):
            segment.used = segment.spectrum.usable & task.used[cut.pixels]
        model = LinearModel(segments, self.maker.library.basis, self.maker.mismatch)
        if task.calibration is None:
            calibrate(model, task.velocity, task.losvd)
        else:
            task.calibration.apply(model)
        # The patterns stay linear terms; their weights in one bin are mostly its noise.
        model.patterns = np.zeros_like(model.patterns)
        if task.parts is None:
            return cuts, model, _expand(task, cuts, model, task.losvd)
        whole = task.parts.sum(axis=0).reshape(-1, len(task.velocity))
        model.coefficients = whole[1:].sum(axis=1) / whole[0].sum()
        expanded = _expand(task, cuts, model, whole[0].clip(0) / whole[0].clip(0).sum())
        if not any((one.spectrum.usable & ~one.used).any() for one in model.segments):
            return cuts, model, expanded
        # One population misses the very lines that tell two apart, and may have rejected them.
        marginal, weights = integrate_out(expanded.equations), expanded.weights(task.parts)
        for number, segment in enumerate(model.segments):
            segment.learn_outliers(marginal.model(number, weights))
            expanded.equations[number] = expanded.equations[number]._replace(
                whiten=segment.whitening()
            )
        return cuts, model, expanded
