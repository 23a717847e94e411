"""Joins the arms of a spectrograph into one set of spectra, without loading them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from losvd.base.arrays import SPEED_OF_LIGHT, Floats
from losvd.base.errors import LosvdError
from losvd.data.spectra import Derived, Spectra
from losvd.data.wavelengths import Medium, Wavelengths
from losvd.prepare.flux_units import flux_factor
from losvd.prepare.levels import measure_levels, read_block, rough_levels, row_medians
from losvd.prepare.same_places import check_same_places

log = logging.getLogger(__name__)

_SAMPLED_ROWS = 64
_FEWEST_PIXELS = 30  # that an arm must add
_SAME_REDSHIFT = 300.0  # km/s
_SUSPECT_RATIO = 30.0


class _Arm(NamedTuple):
    """An arm's spectra, its (P,) wavelengths in the common medium, and where it has data."""

    spectra: Spectra
    label: str
    at: Floats
    low: float
    high: float
    level: float


class _SideBySide(Derived):
    """Chosen pixels of several (N, P_k) arrays, each times (P_k,) factors, read where indexed."""

    def __init__(self, arrays: Sequence[Any], kept: list[slice], factors: list[Floats]) -> None:
        self._parts = list(zip(arrays, kept, factors, strict=True))
        self.shape = (arrays[0].shape[0], sum(part.stop - part.start for part in kept))

    def __getitem__(self, index: Any) -> Floats:
        rows, pixels = index if isinstance(index, tuple) else (index, slice(None))
        rows = slice(None) if rows is ... else rows
        wanted = np.arange(self.shape[1])[pixels]
        flat, start = np.atleast_1d(wanted), 0
        joined = np.empty((*np.arange(self.shape[0])[rows].shape, flat.size))
        for array, kept, factor in self._parts:
            own = flat - start + kept.start
            inside = (kept.start <= own) & (own < kept.stop)
            start += kept.stop - kept.start
            if (own := own[inside]).size:
                step = int(np.gcd.reduce(own - own.min())) or 1
                block = np.asarray(array[rows, own.min() : own.max() + 1 : step])
                joined[..., inside] = block[..., (own - own.min()) // step] * factor[own]
        return joined if np.ndim(wanted) else joined[..., 0]


def join_arms(arms: Sequence[Spectra], labels: Sequence[str] | None = None) -> Spectra:
    """Return the arms of one observation as one `Spectra`, whose wavelengths have `joins`.

    The first arm gives the medium, the flux unit, the positions and the name. Arms that overlap
    are cut in the middle of the overlap, since each arm is noisiest at its ends.

    Args:
        arms: the same spaxels or rows, in any order of wavelength.
        labels: what messages call each arm.
    """
    first = arms[0]
    if len(arms) == 1:
        return first
    labels = labels or [f"arm {number}" for number in range(1, len(arms) + 1)]
    for other, label in zip(arms[1:], labels[1:], strict=True):
        check_same_places(first, other, f"{labels[0]} and {label}")
    medium = next((a.wavelengths for a in arms if not a.wavelengths.assumed), first.wavelengths)
    ordered = sorted(
        (_measured_arm(*pair, medium.medium) for pair in zip(arms, labels, strict=True)),
        key=lambda arm: arm.low,
    )
    cuts = [_cut(blue, red) for blue, red in pairwise(ordered)]
    kept = [
        slice(*map(int, np.searchsorted(arm.at, ends)))
        for arm, ends in zip(ordered, pairwise([0, *cuts, np.inf]), strict=True)
    ]
    factors = [_factor(arm, first) for arm in ordered]
    _compare_levels(ordered, factors)

    joins, inflations = list(cuts), []
    for arm, (low, high) in zip(ordered, pairwise([0, *cuts, np.inf]), strict=True):
        # An input may itself consist of several arms.
        own = np.searchsorted(arm.spectra.wavelengths.values, arm.spectra.wavelengths.joins)
        ends = [0, *(arm.at[pixel - 1 : pixel + 1].mean() for pixel in own), np.inf]
        joins += [end for end in ends if low < end < high]
        inflations += [
            inflation
            for inflation, (start, stop) in zip(arm.spectra.inflations, pairwise(ends), strict=True)
            if start < high and stop > low
        ]
    wavelengths = Wavelengths(
        np.concatenate([arm.at[part] for arm, part in zip(ordered, kept, strict=True)]),
        medium.medium,
        any(arm.wavelengths.assumed for arm in arms),
        tuple(sorted(map(float, joins))),
        medium.origin,
    )
    log.info("Joined %d arms at %s A.", len(arms), " and ".join(f"{cut:.0f}" for cut in cuts))
    has_errors = any(arm.error is not None for arm in arms)
    return replace(
        first,
        wavelengths=wavelengths,
        flux=_SideBySide([arm.spectra.flux for arm in ordered], kept, factors),
        error=_SideBySide(list(map(_errors, ordered)), kept, factors) if has_errors else None,
        fwhm=_resolution(ordered, kept),
        fwhm_origin=" and ".join(dict.fromkeys(arm.fwhm_origin for arm in arms if arm.fwhm_origin)),
        redshift=_redshift(arms, labels),
        redshift_origin=next((a.redshift_origin for a in arms if a.redshift is not None), ""),
        sky=None,
        noise_inflation=tuple(inflations) if any(inflations) else None,
        psf=next((arm.psf for arm in arms if arm.psf_fwhm or arm.psf), None),
        noise_correlation=arms[0].noise_correlation,
        warnings=tuple(dict.fromkeys(text for arm in arms for text in arm.warnings)),
        psf_fwhm=next((arm.psf_fwhm for arm in arms if arm.psf_fwhm), None),
        credit="; ".join(dict.fromkeys(arm.credit for arm in arms if arm.credit)),
    )


def _measured_arm(spectra: Spectra, label: str, medium: Medium) -> _Arm:
    # An arm that does not state its medium is taken to share that of the others.
    at = (
        spectra.wavelengths.values
        if spectra.wavelengths.assumed
        else spectra.wavelengths.to(medium)
    )
    levels = rough_levels(spectra)
    brightest = np.sort(np.argsort(-np.nan_to_num(levels.signal, nan=-np.inf))[:_SAMPLED_ROWS])
    flux = read_block(spectra, brightest, slice(None))[0]
    covered = at[~np.isnan(flux).all(axis=0)]
    if not covered.size:
        raise LosvdError(f"{label} has no usable flux and errors; fit the other arms without it")
    level = float(np.nanmax(row_medians(flux)))
    return _Arm(spectra, label, at, covered[0], covered[-1], level)


def _cut(blue: _Arm, red: _Arm) -> float:
    """Return the wavelength at which one arm hands over to the next."""
    if min(np.sum(blue.at < red.low), np.sum(red.at > blue.high)) < _FEWEST_PIXELS:
        raise LosvdError(
            f"{blue.label} ({blue.low:.0f}-{blue.high:.0f} A) and {red.label} ({red.low:.0f}-"
            f"{red.high:.0f} A) are not two arms, since one lies within the other; drop --with "
            "and fit each alone"
        )
    return float(blue.high + red.low) / 2


def _factor(arm: _Arm, first: Spectra) -> Floats:
    factor = flux_factor(arm.spectra.flux_unit, first.flux_unit, arm.at)
    if factor is None and arm.spectra.flux_unit and first.flux_unit:
        log.warning(
            "The flux of %s is in %s, which cannot be converted to %s. The stars' kinematics "
            "do not depend on that, but line fluxes are in each arm's own unit.",
            *(arm.label, arm.spectra.flux_unit, first.flux_unit),
        )
    return np.ones(arm.at.size) if factor is None else factor


def _compare_levels(arms: list[_Arm], factors: list[Floats]) -> None:
    levels = [arm.level * np.median(factor) for arm, factor in zip(arms, factors, strict=True)]
    if min(levels) > 0 and max(levels) > _SUSPECT_RATIO * min(levels):
        log.warning(
            "The flux of %s is %.3g times that of %s. If their units differ, so do those of "
            "their line fluxes; the stars' kinematics do not depend on it.",
            arms[np.argmax(levels)].label,
            max(levels) / min(levels),
            arms[np.argmin(levels)].label,
        )


def _errors(arm: _Arm) -> Any:
    spectra = arm.spectra
    if spectra.error is not None:
        return spectra.error
    log.info("%s has no errors, so its noise is estimated from the spectra.", arm.label)
    noise = np.broadcast_to(measure_levels(spectra, slice(None)).noise[:, None], spectra.flux.shape)
    return Derived(lambda flux, sigma: np.where(flux == 0, np.nan, sigma), spectra.flux, noise)


def _resolution(arms: list[_Arm], kept: list[slice]) -> Any:
    widths: list[Any] = [arm.spectra.fwhm for arm in arms]
    if any(fwhm is None for fwhm in widths):
        return None
    rows = (len(arms[0].spectra),) if any(len(np.shape(fwhm)) == 2 for fwhm in widths) else (1,)
    widths = [
        fwhm if len(np.shape(fwhm)) == 2 else np.broadcast_to(fwhm, (*rows, size))
        for fwhm, size in zip(map(_loaded, widths), (arm.at.size for arm in arms), strict=True)
    ]
    joined = _SideBySide(widths, kept, [np.ones(arm.at.size) for arm in arms])
    return joined[0] if rows == (1,) else joined


def _loaded(fwhm: Any) -> Any:
    return fwhm[...] if isinstance(fwhm, Derived) and len(fwhm.shape) < 2 else fwhm


def _redshift(arms: Sequence[Spectra], labels: Sequence[str]) -> Any:
    stated = {
        label: arm.redshift
        for arm, label in zip(arms, labels, strict=True)
        if arm.redshift is not None
    }
    if not stated:
        return None
    (name, chosen), *others = stated.items()
    for label, redshift in others:
        if np.any(np.abs(np.log1p(redshift) - np.log1p(chosen)) * SPEED_OF_LIGHT > _SAME_REDSHIFT):
            raise LosvdError(
                f"{name} and {label} state different redshifts; if they do show the same "
                "object, give --redshift"
            )
    return chosen
