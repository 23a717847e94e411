"""Checks a reader's flags and errors against its flux, before they are used."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from losvd.base.arrays import Floats, Ints
from losvd.base.errors import LosvdError
from losvd.data.quality import Flagged, Quality
from losvd.data.spectra import Derived, Spectra
from losvd.prepare.levels import estimate_noise, read_block, row_medians

log = logging.getLogger(__name__)

_SAMPLED_ROWS = 97
_FEWEST_PIXELS = 100
# Errors that differ from the scatter by these factors are warned of, and refused. Resampling and
# the spectral lines change the scatter by less than the first.
_NOTABLE, _IMPOSSIBLE = 3.0, 20.0
# The ratio of second differences at lags 1 and 2 is 1 for white noise, and 1/4 for smooth lines.
_ROUGH = 0.55


def sampled_rows(spectra: Spectra) -> Ints:
    """Return a few rows from all over the input."""
    # The golden ratio keeps them from lining up along a cube's edge.
    spread = np.arange(_SAMPLED_ROWS) * (np.sqrt(5) - 1) / 2 % 1 * len(spectra)
    return (
        np.arange(len(spectra)) if len(spectra) <= _SAMPLED_ROWS else np.unique(spread.astype(int))
    )


def with_checked_flags(spectra: Spectra, quality: Quality | None) -> Spectra:
    """Apply the user's reading of the flags; without one, refuse flags that drop most pixels."""
    flagged = {
        name: array
        for name in ("flux", "error")
        if isinstance(array := getattr(spectra, name), Flagged)
    }

    def read_as(sense: Quality) -> Spectra:
        changed: dict[str, Any] = {name: replace(one, sense=sense) for name, one in flagged.items()}
        return replace(spectra, **changed)

    if quality is not None or not flagged:
        return spectra if quality is None else read_as(quality)
    rows = sampled_rows(spectra)
    # Pixels without data are not counted, since they say nothing about the sense of the flags.
    usable, kept = (
        np.count_nonzero(np.nan_to_num(read_block(one, rows, slice(None))[0]))
        for one in (read_as("ignore"), spectra)
    )
    if 2 * kept < usable:
        sense = next(iter(flagged.values())).sense
        other = "zero-bad" if sense == "zero-good" else "zero-good"
        remedies = [f"{other} if it marks the good pixels instead", "ignore to do without it"]
        raise LosvdError(
            f"the file's mask drops {1 - kept / usable:.0%} of the pixels that have data; give "
            f"--quality {', or '.join(remedies + [f'{sense} if it is right'] * bool(kept))}"
        )
    return spectra


def with_checked_errors(spectra: Spectra, noise: str | None) -> Spectra:
    """Treat the errors as the user asks; if they have not, refuse errors that cannot be right."""
    if spectra.error is None or noise == "trust":
        return spectra
    rows = sampled_rows(spectra)
    has_any = _is_valid(getattr(spectra.error, "values", spectra.error)[rows, :]).any()
    if noise == "estimate":
        kept = spectra.flux
        if has_any:
            # Errors also tell which pixels are bad.
            kept = Flagged(kept, Derived(_is_valid, spectra.error), sense="zero-bad")
        elif isinstance(spectra.error, Flagged):
            kept = replace(spectra.error, values=kept)
        return replace(spectra, flux=kept, error=None)
    if not has_any and np.nan_to_num(spectra.flux[rows, :]).any():
        raise LosvdError(
            "the errors are all NaN, zero or negative; give --noise estimate, to take the noise "
            "from the spectra"
        )

    flux, error = read_block(spectra, rows, slice(None))
    assert error is not None
    ratio, is_noise = scatter_over_error(flux, error)
    if noise == "rescale":
        log.info("Multiplying the errors by %.3g, to match the scatter between pixels.", ratio)
        return replace(spectra, error=Derived(lambda sigma: ratio * sigma, spectra.error))

    off = max(ratio, 1 / ratio)
    finding = (
        f"the errors are {off:.3g} times {'smaller' if ratio > 1 else 'larger'} than the scatter "
        "between pixels"
    )
    if off > _IMPOSSIBLE and is_noise:
        raise LosvdError(
            f"{finding}, so they may be variances or in another unit than the flux; give "
            "--noise rescale to match the scatter, or --noise trust"
        )
    if off > (_NOTABLE if is_noise else _IMPOSSIBLE):
        log.warning("S/N may be wrong: %s. --noise rescale would match them to it.", finding)
    return spectra


def _is_valid(error: Floats) -> Any:
    return np.isfinite(error) & (error > 0)


def scatter_over_error(flux: Floats, error: Floats) -> tuple[float, bool]:
    """Return the median scatter / error of (N, P) spectra, and whether the scatter is noise."""
    enough = np.count_nonzero(~np.isnan(flux), axis=1) >= _FEWEST_PIXELS
    flux, error = flux[enough], error[enough]
    scatter = estimate_noise(flux)
    if not (known := np.isfinite(scatter)).any():
        return 1.0, False
    near = row_medians(np.abs(np.diff(flux, 2)))
    far = row_medians(np.abs(np.diff(flux[:, ::2], 2)))
    with np.errstate(all="ignore"):
        is_noise = np.median((near / far)[known]) > _ROUGH
    return float(np.median((scatter / row_medians(error))[known])), bool(is_noise)
