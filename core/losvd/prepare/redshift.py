"""Measures the redshift of an input from its brightest spectra, or asks for it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from losvd.base.arrays import MILKY_WAY, SPEED_OF_LIGHT, Floats, Ints
from losvd.base.errors import LosvdError
from losvd.data.emission import EmissionLine
from losvd.data.library import Library
from losvd.data.spectra import Spectra
from losvd.prepare.coadding import Groups, coadd
from losvd.prepare.emission_matching import emission_redshift
from losvd.prepare.levels import measure_levels, read_block, rough_levels
from losvd.prepare.line_matching import Correlator

_SAMPLES = 8
_MOST_SPAXELS = 1600
_ONE_GALAXY = 700.0  # km/s; the largest offset from the median velocity that rotation explains


def measure_redshift(spectra: Spectra, library: Library) -> float:
    """Return the redshift of the stars, between -0.005 and 0.5.

    The brightest rows, or separate patches of a cube, are measured one by one and must agree.

    Raises:
        LosvdError: if the measurement is doubtful.
    """
    correlator = Correlator(spectra.wavelengths, library)

    def measure(flux: Floats, error: Floats) -> float:
        match = correlator.match(flux, error)
        return match.redshift if match and match.is_secure else np.nan

    return _common_redshift(spectra, measure, "between -0.005 and 0.5 matches the absorption lines")


def measure_gas_redshift(spectra: Spectra, lines: Sequence[EmissionLine]) -> float:
    """Return the redshift of the emission lines, in the same way.

    Raises:
        LosvdError: if the measurement is doubtful.
    """
    measure = partial(emission_redshift, spectra.wavelengths, lines)
    return _common_redshift(spectra, measure, "matches the emission lines")


def _common_redshift(
    spectra: Spectra, measure: Callable[[Floats, Floats], float], sought: str
) -> float:
    """Return the redshift on which the brightest spectra agree; `measure` gives NaN for none."""
    is_field = spectra.x is not None
    samples = _choose_samples(spectra)
    found = np.array(list(map(measure, *_sums(spectra, samples))))
    if np.isnan(found).all() and len(samples) > 1:
        found = np.array(list(map(measure, *_sums(spectra, [np.concatenate(samples)]))))
    found = found[np.isfinite(found)]
    if not found.size:
        raise _not_measured(f"no redshift {sought} clearly")

    if is_field:
        is_star = np.abs(found) * SPEED_OF_LIGHT < MILKY_WAY
        if 2 * is_star.sum() > found.size:
            raise _not_measured(f"z = {np.median(found[is_star]):.5f} could be a foreground star's")
        found = found[~is_star]
    middle = np.sort(found)[found.size // 2]
    agree = np.abs(np.log1p(found) - np.log1p(middle)) * SPEED_OF_LIGHT < _ONE_GALAXY
    # A field may hold a second galaxy, but every row is going to be fitted at this redshift.
    if agree.mean() < (0.75 if is_field else 1):
        raise _not_measured(
            f"the brightest spectra range from z = {found.min():.4f} to {found.max():.4f}",
            "" if is_field else ", and --bins for the rows that have it",
        )
    return float(found[agree].mean())


def _not_measured(reason: str, further: str = "") -> LosvdError:
    return LosvdError(f"could not measure the redshift: {reason}; give --redshift{further}")


def _choose_samples(spectra: Spectra) -> list[Ints]:
    """Return the rows to sum for each separate measurement."""
    levels = rough_levels(spectra)
    merit = levels.signal if spectra.x is not None else levels.signal / levels.noise
    usable = np.flatnonzero(np.isfinite(merit if spectra.x is None else merit + spectra.x))
    if not usable.size:
        raise _not_measured("no spectrum has usable flux and errors")
    ranked = usable[np.argsort(-merit[usable], kind="stable")]
    if spectra.x is None or spectra.y is None:
        return list(ranked[:_SAMPLES, None])

    # The patches have equal areas, so that even a bright star affects only a few of them.
    bright = ranked[: max(ranked.size // 4, 100)]
    patches: list[Ints] = [bright[:: (bright.size - 1) // _MOST_SPAXELS + 1]]
    while len(patches) < _SAMPLES and min(map(len, patches)) > 1:
        patches = [half for patch in patches for half in _halve(patch, spectra.x, spectra.y)]
    return patches


def _halve(rows: Ints, x: Floats, y: Floats) -> list[Ints]:
    longer = max(x[rows], y[rows], key=np.ptp)
    return np.array_split(rows[np.argsort(longer, kind="stable")], 2)


def _sums(spectra: Spectra, samples: list[Ints]) -> tuple[Floats, Floats]:
    """Return the (samples, P) summed flux and error."""
    rows, labels = np.concatenate(samples), np.repeat(range(len(samples)), list(map(len, samples)))
    order, everything = np.argsort(rows), slice(None)
    chosen = Spectra(spectra.wavelengths, *read_block(spectra, rows[order], everything))
    levels = measure_levels(chosen, everything)
    return coadd(chosen, everything, Groups(labels[order], levels), levels.noise)
