"""Images whose rows or bands are not spectra, but one spectrum's flux, errors and sky."""

import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np
from astropy.io import fits

from losvd import Flagged, LosvdError, Spectra, estimate_noise
from losvd.fitsio import to_sigma

from .errors import ERROR_NAMES

log = logging.getLogger(__name__)

_MOST_LAYERS = 6
# Only a label's start counts, as in "spectrum - background fit" and "sigma - weights variance".
_ROLES = {
    "ivar": "ivar|inv",
    "variance": "var",
    "sigma": "sig|err|noise|std|unc",
    "sky": "sky|back",
    "mask": "mask|qual|dq|flag",
    "flux": "spec|flux|obj|sci|data|optimal|intens",
}


def layer_labels(header: fits.Header, spectra: Spectra, given: str, reader: str) -> list[str]:
    """Return what each row holds, or nothing if the rows are separate spectra."""
    count = len(spectra)
    if given:
        labels = [] if given.lower() == "none" else given.replace(",", " ").split()
        if labels and (len(labels) != count or "flux" not in map(_role, labels)):
            raise LosvdError(
                f"{reader}.layers must name each of the {count} rows, and one of them flux; the "
                f"others may be {', '.join(list(_ROLES)[:-1])} or other"
            )
        return labels
    if not 1 < count <= _MOST_LAYERS:
        return []
    for key in ("ROW", "ARRAY", "BANDID", "LAYER"):
        labels = [str(header.get(f"{key}{number}", "")) for number in range(1, count + 1)]
        roles = set(map(_role, labels))
        if all(labels) and "flux" in roles and roles - {"flux", None}:
            return labels
    if spectra.error is None and (found := _row_of_errors(spectra)):
        row, kind = found
        guess = ["flux", *["other"] * (count - 1)]
        guess[row] = kind
        raise LosvdError(
            f"row {row + 1} looks like the errors of the first, not like another spectrum; give "
            f"-O {reader}.layers={','.join(guess)} if it is, or -O {reader}.layers=none"
        )
    return []


def layered(spectra: Spectra, labels: list[str], error: str | None = None) -> Spectra:
    """Return the N spectra of L labelled layers, which follow each other as (L * N, P) rows.

    `error` overrides the kind that the label states, and "none" leaves the errors out.
    """
    count, roles = len(spectra) // len(labels), list(map(_role, labels))

    def layer(role: Any) -> Any:
        return spectra.flux[roles.index(role) * count : (roles.index(role) + 1) * count, :]

    log.info("The layers are read as %s.", ", ".join(role or "other" for role in roles))
    flux = layer("flux") if "flux" in roles else spectra.flux[:count, :]
    kind = next((role for role in roles if role in ERROR_NAMES), None)
    stated: Any = error or kind
    return replace(
        spectra,
        flux=Flagged(flux, layer("mask")) if "mask" in roles else flux,
        error=None if kind is None or error == "none" else to_sigma(layer(kind), stated),
        sky=layer("sky")[0] if "sky" in roles else None,
    )


def _role(label: str) -> str | None:
    start = label.strip().lower()
    return next((role for role, pattern in _ROLES.items() if re.match(pattern, start)), None)


def _row_of_errors(spectra: Spectra) -> tuple[int, str] | None:
    """Return any row that matches the first row's noise as a sigma or a variance, and which."""
    values = np.asarray(spectra.flux[:, :], dtype=float)
    scatter = estimate_noise(values)
    for row in range(1, len(values)):
        known = values[row][np.isfinite(values[row])]
        if not (known.size and known.min() >= 0 and (level := np.median(known)) > 0):
            continue
        # A real spectrum would show about its photon noise, whereas an error array is smooth.
        photon_noise = scatter[0] * np.sqrt(level / abs(np.nanmedian(values[0])))
        is_smooth = not scatter[row] > 0.3 * min(level, photon_noise)
        for kind, sigma in (("sigma", level), ("variance", np.sqrt(level))):
            if is_smooth and 0.5 < sigma / scatter[0] < 2:
                return row, kind
    return None
