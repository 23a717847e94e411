"""Turns one bin's terms into its columns, flags and arrays."""

from collections import defaultdict
from typing import Any

import numpy as np

from losvd.api.components import blaming
from losvd.base.arrays import Floats
from losvd.data.masks import TELLURIC_BANDS, masked_pixels
from losvd.data.term_model import Measured, TermPosterior
from losvd.inference.background import TERMS
from losvd.inference.linearisation import Linearisation
from losvd.pipeline.region import BinData

_COMPARED_DRAWS = 200


def report_terms(about: Linearisation, losvd: Floats, calibration: Floats) -> dict[str, Any]:
    """Return the terms' columns, and the notes of their flags, over (n, V) LOSVDs.

    `calibration` is the (P,) fractional error of the flux.
    """
    marginal, place = about.marginal, about.marginal.place(TERMS)
    steps = marginal.coefficients(TERMS, losvd[:: len(losvd) // _COMPARED_DRAWS + 1])
    step = steps.mean(axis=0)
    covariance = marginal.covariance(place) + (steps - step).T @ (steps - step) / len(steps)
    whole = TermPosterior(step, covariance, calibration, about.model.priors.systematics)
    values: dict[str, Any] = {}
    sums: dict[str, Measured] = defaultdict(lambda: Measured(0.0, np.zeros(len(step))))
    for term, places in zip(about.fit.terms, about.term_places(), strict=True):
        own = places - place.start
        part = TermPosterior(
            step[own], covariance[np.ix_(own, own)], calibration, whole.systematics
        )
        with blaming(f"term {type(term).__name__}"):
            reported = term.report(part)
        for name, value in reported.items():
            if not isinstance(value, Measured):
                values[name] = value
                continue
            total, gradient, error = sums[name]
            gradient[own] = value.gradient
            sums[name] = Measured(total + value.value, gradient, np.hypot(error, value.error))
    for name, measured in sums.items():
        values[name], values[f"{name}_err"] = whole.of(measured)
    values = {name: value(values) if callable(value) else value for name, value in values.items()}
    return {name: np.asarray(value).item() for name, value in values.items()}


def term_arrays(about: Linearisation, losvd: Floats, pixels: int) -> dict[str, Floats]:
    """Return the terms' light for a (V,) LOSVD, by array, on a bin's wavelength axis."""
    arrays, fitted = {}, about.model.pixels
    for term, light in zip(about.fit.terms, about.term_lights(losvd), strict=True):
        if term.array:
            if term.array not in arrays:
                arrays[term.array] = np.full(pixels, np.nan)
                arrays[term.array][fitted.index] = 0
            arrays[term.array][fitted.index] += fitted.unit * light
    return arrays


def telluric_errors(data: BinData, model: Floats, continuum: Floats) -> Floats:
    """Return the fractional error that telluric absorption leaves, on a bin's wavelength axis.

    It is measured in each band on the continuum, which the stellar fit predicts there. The
    absorption is in sharp lines, so that at any one wavelength it may be twice its mean.
    """
    errors = np.zeros(len(data.flux))
    for band in TELLURIC_BANDS:
        inside = masked_pixels([band], data.wavelengths, data.redshift)
        # Beside an emission line the fit follows the absorption, and cannot show it.
        clear = inside & (np.abs(model - continuum) < 0.3 * continuum) & (data.error > 0)
        # A band is deep in some parts and shallow in others, so the deepest third is taken.
        for part in np.array_split(np.flatnonzero(clear & np.isfinite(data.flux)), 3):
            weighted = model[part] / data.error[part] ** 2
            if (power := float(weighted @ model[part])) > 0:
                absorbed = 1 - float(weighted @ data.flux[part]) / power
                significant = np.sqrt(max(absorbed**2 - 6 / power, 0))
                error = min(2 * significant / max(1 - absorbed, 0.2), 2)
                errors[inside] = np.maximum(errors[inside], error)
    return errors
