"""Fits a spectrum's terms over a background, and chooses their forms by the evidence.

Every term is treated alike. Its proposal is refined by Gauss-Newton steps together with all the
other terms, and is kept if Laplace's approximation to the evidence rises. That evidence allows for
outliers, so a cosmic ray is not fitted as an emission line.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.linalg import lapack

from losvd.base.arrays import Bools, Floats
from losvd.data.sparse_rows import SparseRows
from losvd.data.term_model import TermModel, TermPosterior
from losvd.inference.background import Background
from losvd.model.least_squares import inverse_root
from losvd.model.marginal import Block, Equations, integrate_out
from losvd.model.noise import outlier_weights, whitening_taps
from losvd.model.priors import Priors

_MOST_CHANGES, _MOST_TRIED, _MOST_STEPS = 10, 3, 25
_FEATURE_SIGMA = 1.5  # pixels
_CONVERGED = 0.5  # the fall in chi-squared that a further step would bring


class TermFit:
    """The terms at one value of their n parameters, and the expansion of the posterior there.

    It is also the `Residuals` from which the terms make their proposals.

    Attributes:
        places: each term's slice of the parameters.
        added, rows: the (P,) light that they add to the stars' model, and its n derivatives.
        projected: those derivatives and, last, the residual.
        cost: minus twice the log posterior.
    """

    def __init__(self, background: Background, terms: Sequence[TermModel]) -> None:
        self.background = background
        self.added: Floats = np.zeros(len(background.residual))
        parts = []
        for term in terms:
            if term.parameters.size:
                light, rows = term.light()
                self.added += light * background.lines if term.dilutes else light
                parts.append(self._as_light(rows, term.dilutes))
        self.rows = SparseRows.stacked(parts)
        self.projected = background.with_residual(self.rows, self.added)
        self._products = background.products(self.projected, self.projected)
        self._take_priors(terms)

    def _as_light(self, rows: SparseRows, dilutes: bool) -> SparseRows:
        if not dilutes:
            return rows
        return rows._replace(values=rows.values * self.background.lines[rows.pixels])

    def _take_priors(self, terms: Sequence[TermModel]) -> None:
        self.terms = tuple(terms)
        ends = [0, *accumulate(term.parameters.size for term in terms)]
        self.places = list(map(slice, ends[:-1], ends[1:]))
        self.cost = float(self._products[-1, -1])
        self.prior_gradient, self.prior_precision = np.zeros(ends[-1]), np.zeros((ends[-1],) * 2)
        for term, place in zip(terms, self.places, strict=True):
            if term.parameters.size:
                cost, *expansion = term.prior.expansion(term.parameters)
                self.prior_gradient[place], self.prior_precision[place, place] = expansion
                self.cost += cost
        self.gradient = self._products[:-1, -1] + self.prior_gradient
        self._precision = self._products[:-1, :-1] + self.prior_precision

    def accepted(self) -> "TermFit":
        """Return the fit with the priors that the terms take once they are accepted."""
        fit = copy(self)
        for stale in ("_root", "evidence", "_limits"):
            vars(fit).pop(stale, None)
        fit._take_priors([term.accepted() for term in self.terms])
        return fit

    @cached_property
    def _root(self) -> Floats:
        return inverse_root(self._precision)

    @cached_property
    def _left_over(self) -> Floats:
        return self.background.left_over(self.projected)

    @cached_property
    def evidence(self) -> float:
        """Twice the log of the marginal likelihood, up to a constant."""
        evidence = 2 * np.log(np.diag(self._root)).sum() - self.cost
        if self.background.robust:
            residual = self._left_over
            evidence += residual @ residual - outlier_weights(residual)[1]
        return float(evidence)

    @cached_property
    def _limits(self) -> Floats:
        """(4, n): the parameters, their lower and upper bounds, and their strides."""
        present = [term for term in self.terms if term.parameters.size]
        each = [[one.parameters, one.prior.low, one.prior.high, one.stride()] for one in present]
        return np.hstack([np.empty((4, 0)), *each])

    @property
    def held(self) -> Bools:
        """(n,), true for the parameters that are at an active bound."""
        now, low, high, _ = self._limits
        return np.where(self.gradient < 0, now <= low, now >= high)

    def step(self, trust: float) -> tuple[list[TermModel], float]:
        """Return the terms after a step of at most `trust` strides, and its expected gain."""
        now, low, high, stride = self._limits
        step, fixed, damping = np.zeros(len(now)), self.held, 0.0
        for _ in range(12):
            free = np.flatnonzero(~fixed)
            if not free.size:
                break
            step[free] = 0
            matrix = self._precision[free[:, None], free]
            matrix.flat[:: len(free) + 1] += damping / stride[free] ** 2 + 1e-9 * matrix.diagonal()
            pull = (self.gradient - self._precision @ step)[free]
            step[free] = lapack.dposv(matrix, pull)[1]
            if (longest := np.abs(step / stride)[free].max()) > 1.5 * trust:
                damping = max(4 * damping, 0.02 * pull @ step[free] / (longest * trust))
                continue
            within = (now + step).clip(low, high) - now
            beyond, step = np.abs(within - step) > 1e-9 * np.abs(step) + 1e-12, within
            if not beyond.any():
                break
            fixed = fixed | beyond
        moved = (now + step).clip(low, high)
        terms = [
            term.at(moved[place]) if term.parameters.size else term
            for term, place in zip(self.terms, self.places, strict=True)
        ]
        return terms, float(step @ (2 * self.gradient - self._precision @ step))

    @cached_property
    def weight(self) -> Floats:
        taps = self.background.taps
        lags = np.arange(taps.shape[1])
        alike = np.exp(-(((lags - lags[:, None]) / (2 * _FEATURE_SIGMA)) ** 2))
        return np.sum(taps @ alike * taps, axis=1)

    @cached_property
    def pull(self) -> Floats:
        return _filtered_back(self.background.taps, self._left_over)

    def test(self, rows: SparseRows, dilutes: bool = False) -> tuple[Floats, Floats]:
        tried = self.background.project(self._as_light(rows, dilutes))
        products = self.background.products(tried, self.projected)
        taken, whole = products[:, :-1] @ self._root.T, self.background.powers(tried)
        power = np.maximum(whole - np.sum(taken**2, axis=1), 1e-6 * np.abs(whole) + 1e-30)
        overlap = products[:, -1] - taken @ (self._root @ (self.gradient * ~self.held))
        return overlap / power, power**-0.5

    def covariance(self, term: TermModel | None = None) -> Floats:
        part = self._root
        if term is not None:
            part = part[:, self.places[[one is term for one in self.terms].index(True)]]
        return part.T @ part


def _filtered_back(taps: Floats, white: Floats) -> Floats:
    """Apply the transpose of the whitening filter to (P,) values."""
    total = taps[:, 0] * white
    for lag in range(1, taps.shape[1]):
        total[:-lag] += (taps[:, lag] * white)[lag:]
    return total


def refined(fit: TermFit) -> TermFit:
    """Return the fit at the posterior's mode, by Gauss-Newton steps within a trust region."""
    trust = 1.0
    for _ in range(_MOST_STEPS if len(fit.gradient) else 0):
        terms, expected = fit.step(trust)
        if not expected > _CONVERGED:
            break
        trial = TermFit(fit.background, terms)
        fall = fit.cost - trial.cost
        fit = trial if fall > 0 else fit
        trust = min(2 * trust, 1.0) if fall > expected / 2 else trust / (1.5 if fall > 0 else 3)
        if trust < 0.01:
            break
    return fit


def searched(fit: TermFit) -> TermFit:
    """Return the fit once no proposal raises the evidence; the likeliest are tried first.

    A term that has been withdrawn makes no further proposals, which prevents an endless cycle.
    """
    withdrawn: set[int] = set()
    for _ in range(_MOST_CHANGES):
        asked = [term for number, term in enumerate(fit.terms) if number not in withdrawn]
        offers = [(term, one) for term in asked for one in term.proposals(fit) if one.gain > 0]
        offers.sort(key=lambda offer: -offer[1].gain)
        for term, (model, _, instead) in offers[:_MOST_TRIED]:
            changes = {id(old): new for old, new in filter(None, [(term, model), instead])}
            terms = [changes.get(id(one), one) for one in fit.terms]
            tried = refined(TermFit(fit.background, terms))
            if tried.evidence > fit.evidence:
                if not model.parameters.size:
                    withdrawn.add([one is term for one in fit.terms].index(True))
                fit = refined(tried.accepted())
                break
        else:
            break
    return fit


def fit_terms(
    terms: Sequence[TermModel],
    flux: Floats,
    error: Floats,
    continuum: Floats,
    correlation: float = 0.0,
    search: bool = True,
) -> list[tuple[TermModel, TermPosterior]]:
    """Fit terms to a spectrum without stars, as a bin's fit does; return each and its posterior.

    Args:
        flux, error: (P,) in the terms' unit; the error is infinite at pixels to leave out.
        continuum: (P, n) shapes whose amplitudes are free.
        correlation: the correlation of the noise in neighbouring pixels.
        search: whether to try the terms' proposals, or only to refine them.
    """
    used, zeros = np.isfinite(error), np.zeros(len(flux))
    taps = whitening_taps(error, used, np.array([1, correlation][: 1 + bool(correlation)], float))
    free = Block(Priors.continuum, continuum, zeros + 1)
    marginal = integrate_out([Equations(zeros[:, None], zeros, [free], taps)], precision=np.float32)
    fit = refined(TermFit(Background(marginal, np.ones(1), flux * used), terms))
    if search:
        fit = searched(fit)
    covariance = fit.covariance()
    step = covariance @ (fit.gradient * ~fit.held)
    return [
        (term, TermPosterior(step[place], covariance[place, place], zeros, True))
        for term, place in zip(fit.terms, fit.places, strict=True)
    ]
