"""The aperture sums of a decomposed galaxy, in which each component counts by its light.

One LOSVD weights two populations by the depth of their lines, which biases its mean.
"""

import numpy as np

from losvd import Decomposition, Floats
from losvd.results import Streaming

from .aperture import Weights
from .sums import SUMS, plain_sums


def component_sums(parts: Decomposition, field: Streaming, weights: Weights) -> dict[str, Floats]:
    """Return the (A,) values of `SUMS`, each with its `_err` and `_syserr`.

    The components' maps are smooth, so each quantity's errors are taken to be fully correlated.
    """
    table, velocity = parts.table[field.numbers], parts.bins.velocity
    losvd = parts.losvd[field.numbers].swapaxes(0, 1)
    losvd = losvd / losvd.sum(axis=2, keepdims=True)
    v = losvd @ velocity
    sigma = np.sqrt(losvd @ velocity**2 - v**2)
    share, v_error, sigma_error = (
        np.array([table[name.format(number)].value for number in (1, 2)])
        for name in ("share{}", "v{}_err", "sigma{}_err")
    )

    def sums(share: Floats, v: Floats, sigma: Floats) -> Floats:
        mean = np.sum(share * v, axis=0)
        std = np.sqrt(np.sum(share * (sigma**2 + (v - mean) ** 2), axis=0))
        return plain_sums(mean - field.systemic(mean[None])[0], std, weights)

    def changed(side: int) -> list[Floats]:
        share_shift = side * np.outer([-1, 1], table["share2_err"].value)
        v_shift = side * v_error * np.sign(v - field.systemic(v)[:, None])
        return [
            sums((share + share_shift).clip(0, 1), v, sigma),
            *(sums(share, v + one * v_shift, sigma) for one in np.eye(2)[..., None]),
            # An error in the resolution widens both.
            sums(share, v, sigma + side * sigma_error),
        ]

    errors = np.linalg.norm(np.subtract(changed(1), changed(-1)), axis=0) / 2
    columns: dict[str, Floats] = {}
    for name, value, error in zip(SUMS, sums(share, v, sigma), errors, strict=True):
        columns |= {name: value, f"{name}_err": error, f"{name}_syserr": error.copy()}
    return columns
