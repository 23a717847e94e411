"""What an array of errors holds: its kind and its unit."""

import logging
from typing import Any

import numpy as np

from losvd import Bools, Derived, Wavelengths, estimate_noise, flux_factor
from losvd.fitsio import ErrorKind, to_sigma

log = logging.getLogger(__name__)

_SIGMA = ("error", "err", "errors", "sigma", "sig", "noise", "std", "stddev", "uncertainty", "unc")
ERROR_NAMES: dict[ErrorKind, tuple[str, ...]] = {
    "sigma": (
        *_SIGMA,
        *(f"flux_{name}" for name in _SIGMA),
        *("espec", "e_flux", "dflux", "err_flux", "errs", "err_reduced"),
    ),
    "variance": ("variance", "var", "stat", "flux_var", "flux_variance"),
    "ivar": ("ivar", "invvar", "inverse_variance", "flux_ivar"),
}
# Some pipelines store variances in extensions with these names, and others standard deviations.
AMBIGUOUS_NAMES = ("err", "unc", "uncert", "uncertainty")
_STATED_KINDS: dict[str, ErrorKind] = {
    "RMSE": "sigma",
    "MSE": "variance",
    "INVMSE": "ivar",
    "ERR": "sigma",
    "STDDEVUNCERTAINTY": "sigma",
    "VARIANCEUNCERTAINTY": "variance",
    "INVERSEVARIANCE": "ivar",
}
_MATCHES = 0.7  # dex; one kind of error must agree this well with the scatter of the flux
_RULED_OUT = 2.0  # dex; the other kinds must disagree by this much
_SAMPLED_ROWS = 200


def stated_kind(hdu: Any) -> ErrorKind | None:
    """Return the kind of errors that an extension's header or name states."""
    for keyword in ("HDUCLAS3", "ERRTYPE", "UTYPE"):
        if kind := _STATED_KINDS.get(str(hdu.header.get(keyword)).upper()):
            return kind
    name = hdu.name.lower()
    name = name if name in ERROR_NAMES["sigma"] else name.rpartition("_")[2]
    kinds = (kind for kind, names in ERROR_NAMES.items() if name in names)
    return None if name in AMBIGUOUS_NAMES else next(kinds, None)


def kind_by_scatter(flux: Any, values: Any, label: str) -> ErrorKind | None:
    """Return the only kind of (N, P) errors that the scatter of the (N, P) flux allows, if any."""
    rows = slice(None, None, len(flux) // _SAMPLED_ROWS + 1)
    scatter = estimate_noise(np.where(flux[rows] == 0, np.nan, flux[rows]).astype(float))
    distance: dict[ErrorKind, float] = {}
    for kind in ERROR_NAMES:
        with np.errstate(all="ignore"):
            dex = np.log10(to_sigma(values, kind)[rows] / scatter[:, None])
        known = dex[np.isfinite(dex)]
        distance[kind] = abs(float(np.median(known))) if known.size else np.inf
    best, second, _ = sorted(distance, key=distance.__getitem__)
    if distance[best] > _MATCHES or distance[second] < _RULED_OUT:
        return None
    log.info("%s is read as %s, the only kind that matches the scatter.", label, best)
    return best


def in_flux_unit(
    sigma: Derived, kind: ErrorKind, unit: str, flux_unit: str, wavelengths: Wavelengths
) -> Derived:
    """Convert (N, P) standard deviations, made from errors of this `kind` and `unit`."""
    if not (unit and flux_unit):
        return sigma
    power = {"sigma": 1.0, "variance": 0.5, "ivar": -0.5}[kind]
    # Files often give a variance the flux's own unit, in which case no conversion is made.
    factor = flux_factor(unit, flux_unit, wavelengths.values, power)
    if factor is None or np.allclose(factor, 1, 1e-6, 0):
        return sigma
    log.info("The errors are in %s, and are converted to %s.", unit, flux_unit)
    return Derived(np.multiply, sigma, np.broadcast_to(factor, sigma.shape))


def blanked(values: Any, pixels: Bools) -> Derived:
    """Return (N, P) values that are NaN at the (P,) `pixels` of every spectrum."""
    blank = np.broadcast_to(np.where(pixels, np.nan, 0), values.shape)
    return Derived(np.add, values, blank)
