"""LOSVDs as histograms whose bins a modelling code may treat as independent.

A spectrum constrains an LOSVD's broad features far better than its fine ones, so neighbouring
velocities are strongly correlated. Here the velocity bins are about as wide as the data resolve.
Their errors are chosen so that a change in V, sigma, h3 or h4 raises the histogram's chi-squared by
as much as it raises that of the spectral fit.
"""

import logging

import numpy as np

from losvd import Fit, Floats, Ints

from .histograms import ERROR_FLOOR, bin_integrals
from .mirror_images import MirrorImages

log = logging.getLogger(__name__)

MOMENTS = ("v", "sigma", "h3", "h4")
ODD = np.array([1, 0, 1, 0])
_WIDTH = 0.7  # of the narrow LOSVDs' sigma
_TAIL = 0.002  # the share of any LOSVD that may lie beyond each end, and is put in the last bin
LEAST_CONTRACTION = 0.01
# The tolerances on the moments' inverse variances, on their correlations, and on the log ratio of
# each velocity bin's weight to the LOSVD's typical weight.
_PRECISION, _CORRELATION, _WEIGHT = 0.06, 0.3, 1.0
_LARGE_MISMATCH = 0.25  # a larger relative error in an inverse variance is penalised more steeply
_MATCHED = 0.3
_STEPS, _LONGEST_STEP = 25, 0.7
_PARTS = 6  # of each velocity bin, for derivatives
_BLOCK = 500  # bins


def velocity_edges(fit: Fit, kept: Ints, v_sys: float, width: float | None) -> Floats:
    """Return the (J + 1,) edges, in km/s, of an odd number of bins around the systemic velocity."""
    if width is None:
        narrow = np.nanquantile(np.fmin(fit.table["sigma"], fit.table["std"]).value[kept], 0.1)
        width = float(np.round(max(_WIDTH * narrow, fit.velocity_step)))
    below = np.cumsum(fit.losvd_mean[kept], axis=1)
    lit = (below.max(axis=0) > _TAIL) & (below.min(axis=0) < 1 - _TAIL)
    half = max(round(np.abs(fit.velocity[lit] - v_sys).max(initial=0) / width) + 1, 3)
    return width * (np.arange(-half, half + 2) - 0.5)


def _histograms(
    fit: Fit, kept: Ints, v_sys: float, edges: Floats, mirrors: MirrorImages, error: Floats
) -> Floats:
    """Return the (n, J) share of the light between the `edges`, averaged over mirror images.

    The images are weighted by the bins' (n,) `error`.
    """
    from scipy.ndimage import map_coordinates, spline_filter

    light = bin_integrals(fit.losvd_mean[kept])
    mean = light @ fit.velocity - v_sys
    below = spline_filter(np.pad(np.cumsum(light, axis=1), [(0, 0), (1, 0)]), mode="nearest")
    total = np.zeros((len(kept), len(edges) - 1))
    average = mirrors.average(mean, error, odd=True)[0]
    for image, share in zip(mirrors.images, mirrors.shares(error), strict=True):
        pairs = image.weights.tocoo()
        # Each LOSVD is shifted to the averaged mean velocity, or the average would be too broad.
        moved = mean[pairs.col] - image.sign * average[pairs.row]
        steps = (edges + (moved + v_sys - fit.velocity[0])[:, None]) / fit.velocity_step + 0.5
        where = np.broadcast_arrays(pairs.col[:, None], steps.clip(0, len(fit.velocity)))
        cumulative = map_coordinates(below, where, mode="nearest", prefilter=False)
        cumulative[:, 0], cumulative[:, -1] = 0, 1
        parts = np.diff(cumulative)[:, :: image.sign] * (share[pairs.row] * pairs.data)[:, None]
        np.add.at(total, pairs.row, parts)
    total = total.clip(0)
    return total / total.sum(axis=1, keepdims=True)


def moment_information(fit: Fit, kept: Ints) -> Floats:
    """Return (n, 4, 4), half the curvature of the likelihood's chi-squared in the `MOMENTS`."""
    if "moment_information" in fit.other_arrays:
        return np.asarray(fit.array("moment_information")[kept], dtype=float)
    # For results without that array, use the errors with the prior's contribution removed.
    precision = np.column_stack([fit.table[f"{name}_err"].value[kept] for name in MOMENTS])
    precision = precision.clip(1e-4) ** -2.0
    for column, name in enumerate(MOMENTS):
        if f"{name}_contraction" in fit.table.colnames:
            narrowed = np.nan_to_num(fit.table[f"{name}_contraction"].value[kept], nan=1)
            precision[:, column] *= narrowed.clip(LEAST_CONTRACTION)
    return precision[:, None] * np.eye(len(MOMENTS))


def independent_histograms(
    fit: Fit,
    kept: Ints,
    v_sys: float,
    edges: Floats,
    mirrors: MirrorImages,
    v: Floats,
    sigma: Floats,
) -> tuple[Floats, Floats]:
    """Return the (n, J) light between the `edges`, averaged over mirror images, and its errors.

    `v` and `sigma` are the (n,) moments of those averages, and velocities are from `v_sys`.
    """
    from losvd.stats import losvd_slopes

    information, count = moment_information(fit, kept), len(edges) - 1
    error, information = information[:, 0, 0] ** -0.5, mirrors.information(information, ODD)
    fine = np.linspace(edges[0], edges[-1], _PARTS * count + 1)
    light = _histograms(fit, kept, v_sys, fine, mirrors, error)
    weights, missed = [], 0
    for start in range(0, len(kept), _BLOCK):
        rows = slice(start, start + _BLOCK)
        bins = zip(light[rows], v[rows], sigma[rows], strict=True)
        slopes = np.array([losvd_slopes((fine[1:] + fine[:-1]) / 2, *one) for one in bins])
        slopes = slopes.reshape(-1, len(MOMENTS), count, _PARTS).sum(axis=3)
        weights.append(_weights(slopes, information[rows]))
        ratio = np.matvec(slopes**2, weights[-1]) / information[rows].diagonal(axis1=1, axis2=2)
        missed += int(np.sum(np.abs(ratio - 1).max(axis=1) > _MATCHED))
    log.info(
        "Velocity bins: %d of %.0f km/s. In %d of %d LOSVDs, their errors give the likelihood's "
        "chi-squared to %.0f%% for all four moments.",
        *(count, edges[1] - edges[0], len(kept) - missed, len(kept), 100 * _MATCHED),
    )
    return light.reshape(-1, count, _PARTS).sum(axis=2), np.concatenate(weights) ** -0.5


def _weights(slopes: Floats, information: Floats) -> Floats:
    """Return the most uniform (n, J) weights W for which slopes W slopes' is `information`."""
    first, second = np.triu_indices(len(MOMENTS))
    scale = np.sqrt(information.diagonal(axis1=1, axis2=2).clip(1e-30))
    tolerance = (
        scale[:, first] * scale[:, second] * np.where(first == second, _PRECISION, _CORRELATION)
    )
    design = slopes[:, first] * slopes[:, second] / tolerance[..., None]
    wanted = information[:, first, second] / tolerance
    usual = np.log(scale**2 / np.sum(slopes**2, axis=2).clip(1e-30)).mean(axis=1, keepdims=True)
    change = np.zeros((len(slopes), slopes.shape[2]))
    # Gauss-Newton steps in the weights' logarithms, solved among the ten products.
    for _ in range(_STEPS):
        jacobian = design * np.exp(usual + change)[:, None]
        residual = wanted - jacobian.sum(axis=2)
        # The four cannot always be matched. Penalising large errors steeply keeps the worst small.
        excess = (first == second) * (residual * _PRECISION / _LARGE_MISMATCH) ** 2
        jacobian *= (1 + 3 * excess)[..., None]
        residual = residual * (1 + excess) + np.matvec(jacobian, change)
        normal = jacobian @ jacobian.mT + np.eye(len(first)) / _WEIGHT**2
        step = np.vecmat(np.linalg.solve(normal, residual[..., None])[..., 0], jacobian) - change
        change += step / (1 + np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP)
    weights = np.exp(usual + change)
    # Without this limit, the later floor on the errors would lower the largest weights.
    return np.maximum(weights, ERROR_FLOOR**2 * weights.max(axis=1, keepdims=True))
