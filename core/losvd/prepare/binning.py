"""Decides which spectra form each bin, and returns the bins' spectra."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from losvd.api.components import Binning
from losvd.api.kinds import BINNING
from losvd.api.registry import Registry
from losvd.base.arrays import Bools, Floats, Ints
from losvd.base.errors import LosvdError
from losvd.data.bin_rows import BinRows, is_mostly_unused
from losvd.data.psf import PSF
from losvd.data.settings import parse_bins
from losvd.data.spectra import BinnedSpectra, Inflation, Spaxels, Spectra
from losvd.prepare.coadding import Groups, coadd, mean_resolution, shared_redshift
from losvd.prepare.levels import Levels, measure_levels, row_medians
from losvd.prepare.target_snr import FULL_SNR, default_snr, noise_factor

log = logging.getLogger(__name__)

_SAMPLED_BINS = 300


class _Sums(NamedTuple):
    """Some bins' spectra, each (n, P)."""

    flux: Floats
    error: Floats
    fwhm: Floats


@dataclass(frozen=True)
class _Coadder:
    """Sums any of the bins. A bin's spectrum does not depend on which others are asked for."""

    spectra: Spectra
    pixels: slice
    labels: Ints
    levels: Levels

    def sums(self, numbers: Ints) -> _Sums:
        """Return the ascending `numbers`, with NaN where their resolution is unknown."""
        spectra = self.spectra
        labels = np.where(np.isin(self.labels, numbers), np.searchsorted(numbers, self.labels), -1)
        groups = Groups(labels, self.levels)
        summed = groups if spectra.bins is None else _one_per_bin(labels, self.levels)
        source = spectra if spectra.bins is None else replace(spectra, noise_inflation=None)
        flux, error = coadd(source, self.pixels, summed, self.levels.noise)
        if spectra.bins is not None:
            # Each of a bin's spaxels holds the same spectrum, with the same noise.
            flux, error = flux * groups.sizes[:, None], error * groups.sizes[:, None]
        return _Sums(flux, error, mean_resolution(spectra, self.pixels, summed))

    def rows(self, name: str, numbers: Ints) -> Floats:
        """Return the finished (n, P) "flux", "error" or "fwhm" of bins in any order."""
        distinct, order = np.unique(numbers, return_inverse=True)
        return getattr(_without_unresolved(self.sums(distinct)), name)[order]


def bin_spectra(
    spectra: Spectra,
    pixels: slice,
    registry: Registry,
    *,
    binning: str | None,
    target_snr: float | None,
    min_snr: float,
    trust_errors: bool = False,
    bins: str | list[int] | None = None,
    kept: slice | None = None,
) -> BinnedSpectra:
    """Bin the spectra by their S/N over `pixels`, and cut them to those or to the wider `kept`.

    Spectra without positions each make one bin, even if they have no data. A cube that is already
    binned keeps its bins.

    Args:
        spectra: with their resolution and redshift set.
        pixels: the observed range of the fitted window.
        registry: supplies the binnings.
        binning: a name, or None for the default.
        target_snr: per pixel, for the binnings that aim at one; None to suit the field.
        min_snr: spaxels below it are left out, unless the user has drawn the bins.
        trust_errors: whether to use the stated errors for the S/N, even if the scatter disagrees.
        bins: the bins that will be fitted. If they are a small subset, they are summed on demand.
        kept: the pixels to keep, if they extend beyond `pixels`.
    """
    scheme = None if binning is None else registry.create(BINNING, binning)
    if scheme is not None and scheme.combines and (spectra.x is None or spectra.bins is not None):
        reason = "have no positions" if spectra.bins is None else "are already binned"
        raise LosvdError(f"these spectra {reason}, so {binning} cannot bin them; drop --binning")
    levels = levels_in(spectra, pixels)
    if spectra.error is None:
        log.info("The input has no errors, so the noise is estimated from the spectra.")

    if spectra.bins is not None:
        name, labels = "input", renumbered(np.asarray(spectra.bins))
        if labels.max() < 0:
            raise LosvdError("the input's bin map has no bins; check the file")
        log.info("The input is already binned; its %d bins are kept.", labels.max() + 1)
    elif spectra.x is None:
        name, labels = "none", np.arange(len(spectra))
    else:
        measured, inflation = _main_arm(spectra, pixels)
        factor = 1.0 if trust_errors else noise_factor(spectra, measured)
        if factor != 1:
            log.info(
                "Binning by the scatter between pixels, which is %.2g times the errors.", factor
            )
        true = replace(levels, noise=factor * levels.noise)
        name, labels, target_snr = _assign(
            spectra, true, inflation, registry, scheme, target_snr, min_snr
        )
    data = summed_bins(spectra, pixels, levels, labels, name, bins, kept)
    return replace(data, target_snr=target_snr)


def summed_bins(
    spectra: Spectra,
    pixels: slice,
    levels: Levels,
    labels: Ints,
    name: str,
    bins: str | list[int] | None = None,
    kept: slice | None = None,
) -> BinnedSpectra:
    """Sum the spectra by their (N,) `labels`, which run from 0 without gaps; see `bin_spectra`."""
    groups = Groups(labels, levels)
    coadder = _Coadder(spectra, kept or pixels, labels, levels)
    wavelengths, everything = spectra.wavelengths[kept or pixels], np.arange(len(groups.sizes))
    needed = np.isin(wavelengths.values, spectra.wavelengths[pixels].values)
    shape = len(everything), len(wavelengths)
    on_demand = bins is not None and is_mostly_unused(shape, len(parse_bins(bins, len(everything))))
    sums = coadder.sums(everything[:: 1 + len(everything) // _SAMPLED_BINS if on_demand else 1])
    _check_resolution(_Sums(*(one[:, needed] for one in sums)), wavelengths.values[needed])
    if on_demand:
        arrays: dict[str, Any] = {
            name: BinRows(shape, float, partial(coadder.rows, name)) for name in _Sums._fields
        }
    else:
        arrays = _without_unresolved(sums)._asdict()
    x, y = (
        np.full(len(everything), np.nan) if position is None else groups.mean(position)
        for position in (spectra.x, spectra.y)
    )
    return BinnedSpectra(
        wavelengths=wavelengths,
        **arrays,
        redshift=shared_redshift(spectra, groups),
        x=x,
        y=y,
        spectrum_bin=labels,
        spectrum_signal=levels.signal,
        footprint=spectra.footprint,
        binning=name,
        psf=spectra.psf or PSF.parse(spectra.psf_fwhm),
        noise_correlation=spectra.noise_correlation,
    )


def levels_in(spectra: Spectra, pixels: slice) -> Levels:
    """Return each spectrum's signal and noise over `pixels`; for a field, in the main arm."""
    levels = measure_levels(spectra, pixels if spectra.x is None else _main_arm(spectra, pixels)[0])
    if not levels.good_pixels.any():
        low, high = spectra.wavelengths[pixels].values[[0, -1]]
        raise LosvdError(
            f"no spectrum has usable flux and errors at {low:.0f}-{high:.0f} A (observed); "
            "check the file or choose another --window"
        )
    return levels


def _main_arm(spectra: Spectra, pixels: slice) -> tuple[slice, Inflation | None]:
    """Return the `pixels` of the arm that spans most of them, and its noise inflation.

    Arms differ in their pixels' width, so an S/N per pixel means something only within one.
    """
    chosen, within = range(len(spectra.wavelengths))[pixels], spectra.wavelengths[pixels]
    arms = within.arms()
    widest = np.argmax([np.diff(np.log(within.values[arm])).sum() for arm in arms])
    part = chosen[arms[widest]]
    return slice(part.start, part.stop, part.step), spectra.inflations[widest]


def _assign(
    spectra: Spectra,
    levels: Levels,
    inflation: Inflation | None,
    registry: Registry,
    scheme: Binning | None,
    target_snr: float | None,
    min_snr: float,
) -> tuple[str, Ints, float]:
    """Return the name of the binning, the (N,) bin of each spaxel, and the target S/N."""
    assert spectra.x is not None and spectra.y is not None
    # A spaxel that lacks most of the window has no reliable mean flux, so it is left out.
    usual_pixels = np.median(levels.good_pixels[levels.good_pixels > 0])
    has_data = (levels.good_pixels >= usual_pixels / 2) & np.isfinite(spectra.x + spectra.y)
    snr = levels.signal / levels.noise
    kept = has_data & (snr >= min_snr) if scheme is None or scheme.uses_floor else has_data
    if not has_data.any():
        raise LosvdError("no spectrum with data has a finite position; check the file")
    if not kept.any():
        raise LosvdError(
            f"no spaxel reaches the S/N floor of {min_snr:g} (the best has "
            f"{snr[has_data].max():.2g}); lower --min-snr"
        )

    spaxels = _select(spectra, levels, inflation, kept)
    scheme = scheme or registry.choose(BINNING, lambda binning: binning.is_default_for(spaxels))
    if scheme is None:
        raise LosvdError(
            "; ".join(["no default binning suits; give --binning", *registry.problems])
        )
    if target_snr is None:
        target_snr = default_snr(spaxels)
        if target_snr < FULL_SNR and scheme.uses_floor and scheme.combines:
            log.info(
                "Binning to S/N %g, so as to resolve the galaxy; --snr changes it.", target_snr
            )
    assigned = registry.call(BINNING, scheme.assign, np.ndarray, spaxels, target_snr)
    if assigned.shape != (len(spaxels),) or assigned.dtype.kind not in "iu":
        raise LosvdError(
            f"binning {scheme.name} returned {assigned.dtype} of shape {assigned.shape}, not "
            f"{len(spaxels)} integers; tell its author"
        )
    if assigned.max() < 0:
        raise LosvdError(f"binning {scheme.name} put no spaxel in any bin; check its options")

    labels = np.full(len(spectra), -1)
    labels[kept] = renumbered(assigned)
    log.info(
        "Binning %s made %d bins of %d spaxels; left out: %d without data, %d under the S/N floor.",
        scheme.name,
        labels.max() + 1,
        np.count_nonzero(labels >= 0),
        np.count_nonzero(~has_data),
        np.count_nonzero(has_data & ~kept),
    )
    return scheme.name, labels, target_snr


def _select(spectra: Spectra, levels: Levels, inflation: Inflation | None, kept: Bools) -> Spaxels:
    return Spaxels(
        index=np.flatnonzero(kept),
        x=np.asarray(spectra.x, dtype=float)[kept],
        y=np.asarray(spectra.y, dtype=float)[kept],
        signal=levels.signal[kept],
        noise=levels.noise[kept],
        footprint=spectra.footprint,
        noise_inflation=inflation,
    )


def renumbered(labels: Ints) -> Ints:
    """Return labels that run from 0 without gaps, in the same order; negative ones become -1."""
    dense = np.full(labels.shape, -1)
    dense[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)[1]
    return dense


def _one_per_bin(labels: Ints, levels: Levels) -> Groups:
    """Keep the member of each bin that has the most good pixels."""
    best_first = np.argsort(-levels.good_pixels, kind="stable")
    bins, first = np.unique(labels[best_first], return_index=True)
    chosen = np.full(labels.shape, -1)
    chosen[best_first[first]] = bins
    return Groups(chosen, levels)


def _unresolved(sums: _Sums) -> Bools:
    # Surveys store arbitrary widths for spectra without data.
    return np.isnan(sums.fwhm) | np.isnan(sums.flux).all(axis=1, keepdims=True)


def _check_resolution(sums: _Sums, wavelength: Floats) -> None:
    """Refuse wavelengths at which no bin's resolution is known."""
    unknown, has_data = _unresolved(sums), ~np.isnan(sums.flux)
    uncovered = wavelength[unknown.all(axis=0) & has_data.any(axis=0)]
    if uncovered.size or np.isnan(sums.fwhm).all():
        where = f" at {uncovered[0]:.0f} A (observed)" if uncovered.size else ""
        raise LosvdError(
            f"the resolution is unknown{where}; give a --fwhm that covers the window, or narrow it"
        )
    if lost := np.count_nonzero((unknown & has_data).any(axis=1)):
        log.warning("Pixels of unknown resolution are masked in %d bins.", lost)


def _without_unresolved(sums: _Sums) -> _Sums:
    """Blank the pixels whose resolution is unknown, and make the FWHM finite throughout."""
    unknown = _unresolved(sums)
    if not unknown.any():
        return sums
    sums.flux[unknown] = sums.error[unknown] = np.nan
    own = row_medians(np.where(unknown, np.nan, sums.fwhm))
    # A bin with no pixel left is never fitted, so any width will do for it.
    usual = float(np.nanmedian(own)) if np.isfinite(own).any() else 1.0
    return sums._replace(fwhm=np.where(unknown, np.nan_to_num(own, nan=usual)[:, None], sums.fwhm))
