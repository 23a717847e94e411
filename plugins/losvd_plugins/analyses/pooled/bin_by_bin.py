"""Compares a pooled fit with each bin's own spectrum."""

from typing import NamedTuple

import numpy as np

from losvd import Floats, Ints, PixelStatus

from .observations import Observations
from .solver import PooledFit


class BinFits(NamedTuple):
    """B bins, on the whole wavelength axis of the data; NaN outside the windows.

    Attributes:
        continuum, model: (B, P) in the data's unit.
        status: (B, P) values of `PixelStatus`.
        snr, chi2: (B,) per pixel, and reduced, with the errors as stated.
        offset, error: (B, D) by how much the bin's spectrum alone would move each parameter of all
            the nodes that it sees. NaN where the spectrum does not constrain it.
    """

    continuum: Floats
    model: Floats
    status: Ints
    snr: Floats
    chi2: Floats
    offset: Floats
    error: Floats


def bin_by_bin(fit: PooledFit, bins: Observations, mixing: Floats, spread: Floats) -> BinFits:
    """Compare the fit with B bins, whose light comes from the nodes by this (B, S) mixing.

    While one parameter is free, the others keep within their (B, D) `spread` of the fit.
    """
    likelihood = fit.likelihood
    lines = likelihood.lines(fit.weights, mixing)
    data, scatter = bins.independent(lines), bins.noise[:, None]
    # Row n of the spectra is that of a unit of the n-th coefficient.
    spectra = data.along(likelihood.spectra(fit.weights))
    slopes = likelihood.stars.slopes(fit.parameters)
    changes = np.stack([mixing @ one.reshape(len(one), -1) / scatter for one in slopes], axis=1)
    changes *= spread[..., None]
    pull = np.matvec(changes, data.along(data.lines - lines) / scatter @ spectra.T)
    covariance = np.linalg.inv(
        changes @ (spectra @ spectra.T) @ changes.mT + np.eye(spread.shape[1])
    )
    variance = np.einsum("bii->bi", covariance)
    precision = np.where(variance < 1 - 1e-9, 1 / variance - 1, np.nan)
    offset = spread * np.matvec(covariance, pull) / variance / precision

    model, used = bins.continuum * (1 + lines), bins.used
    squares = np.where(used, (bins.flux - model) / bins.error, 0) ** 2
    freedom = used.sum(axis=1) - data.smooth.shape[1] - fit.freedom / len(likelihood.mixing)
    snr = np.ma.median(np.ma.array(bins.flux / bins.error, mask=~used), axis=1).filled(np.nan)
    status = np.select(
        [used, bins.outliers], [PixelStatus.FITTED, PixelStatus.OUTLIER], PixelStatus.MASKED
    )
    return BinFits(
        bins.on_whole_axis(bins.continuum, np.nan),
        bins.on_whole_axis(model, np.nan),
        bins.on_whole_axis(status.astype(np.uint8), PixelStatus.OUTSIDE),
        snr,
        squares.sum(axis=1) / freedom.clip(1),
        offset,
        spread * precision**-0.5,
    )
