"""The likelihood of the modes' weights and of the systematics that the bins share.

With L_0 the mean template's lines and L_1 ... L_K the library's components, each at V velocities,
a node's spectrum is 1 + sum_kv X_kv L_kv. The bins' spectra are linear in the nodes' X.
"""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from losvd import Bools, Floats, Ints

from .field import Field
from .observations import Whitened

# The curvature leaves out directions that hold under this share of a derivative's power.
_NEGLIGIBLE = 3e-5


class Dictionary(NamedTuple):
    """The spectra that all bins are sums of, at V velocities; see `SharedModel`.

    Attributes:
        stars: (1 + K, V, P).
        errors, kind, is_uniform: (V, m, P), (m,) and (m,), of the systematics.
    """

    stars: Floats
    errors: Floats
    kind: Ints
    is_uniform: Bools


class Stars(Protocol):
    """What D parameters at each of S nodes mean."""

    def coefficients(self, parameters: Floats) -> Floats:
        """Return the (S, 1 + K, V) X, for (S, D) parameters."""

    def slopes(self, parameters: Floats) -> Iterator[Floats]:
        """Yield the (S, 1 + K, V) derivatives of X by each parameter in turn."""


class Expansion(NamedTuple):
    """The (W,) gradient of half of chi-squared, and its (W, W) Gauss-Newton curvature."""

    gradient: Floats
    curvature: Floats


class Likelihood:
    """Of W weights: the field's M, and then the m systematics in units of their priors."""

    def __init__(
        self, data: Whitened, dictionary: Dictionary, mixing: Floats, field: Field, stars: Stars
    ) -> None:
        """`mixing` is (B, S): each node's share of each bin's light."""
        self.data, self.dictionary, self.mixing = data, dictionary, mixing
        self.field, self.stars = field, stars
        self._target = data.across @ data.along(data.lines)
        self._mixing = data.across @ mixing
        self._spectra = data.along(dictionary.stars).reshape(-1, len(data.weight))
        self._errors = data.along(dictionary.errors)
        self._relevance = np.linalg.norm(self._mixing, axis=0).astype(np.float32)[:, None]

    def of_data(self, data: Whitened) -> "Likelihood":
        """Return the likelihood of the same model, for spectra that were calibrated anew."""
        return Likelihood(data, self.dictionary, self.mixing, self.field, self.stars)

    def lines(self, weights: Floats, mixing: Floats | None = None) -> Floats:
        """Return the (B, P) model, over the continuum and minus 1; `mixing` replaces its own."""
        mixed = _mix(self.mixing if mixing is None else mixing, self._nodes(weights))
        return _flat(mixed) @ self.spectra(weights)

    def spectra(self, weights: Floats) -> Floats:
        """Return the (N, P) spectrum of each X at unit value, with the systematics in `weights`."""
        spectra = self.dictionary.stars.reshape(-1, len(self.data.weight))
        return self._corrected(spectra, self.dictionary.errors, weights)

    def gain(self, weights: Floats) -> float:
        """Return by how much chi-squared is lower than for spectra without lines."""
        return float(np.sum(self._target**2)) - self.chi2(weights)

    def chi2(self, weights: Floats) -> float:
        """Return the chi-squared of all the bins."""
        spectra = self._corrected(self._spectra, self._errors, weights)
        return float(
            np.sum((self._mixing @ _flat(self._nodes(weights)) @ spectra - self._target) ** 2)
        )

    def gradient(self, weights: Floats, mixing: Floats) -> Floats:
        """Return the (W,) gradient of half of chi-squared, for the residuals of another mixing."""
        slopes = self.stars.slopes(self.field.evaluate(weights))
        mixed = _mix(self.data.across @ mixing, self._nodes(weights))
        return self._gradient(weights, list(map(_flat, slopes)), mixed)

    def expand(self, weights: Floats) -> Expansion:
        """Return the expansion about these weights."""
        slopes = list(map(_flat, self.stars.slopes(self.field.evaluate(weights))))
        mixing, blocks = self._mixing.astype(np.float32), self.field.blocks
        # The curvature must be of the same corrected templates as the gradient. Otherwise steps
        # overshoot where the depth of the lines is degenerate with the systematics.
        root, axes = _factorised(self._corrected(self._spectra, self._errors, weights))
        # Each parameter changes the spectra in a few directions only, wherever it is changed.
        directions, responses = [], []
        for slope, modes in zip(slopes, self.field.modes, strict=True):
            change = slope @ root
            directions.append(_leading(change * self._relevance))
            shapes = (directions[-1] @ change.T)[..., None] * modes.values.astype(np.float32)
            responses.append((mixing @ shapes).astype(float))

        curvature = np.zeros((len(weights),) * 2)
        for number, (own, response) in enumerate(zip(directions, responses, strict=True)):
            rows = response.reshape(-1, response.shape[-1]).T
            for other in range(number + 1):
                turned = (own @ directions[other].T).astype(float) @ _flat(responses[other])
                curvature[blocks[number], blocks[other]] = rows @ turned.reshape(len(rows.T), -1)

        # Likewise the bins' LOSVDs, which carry the systematics, are sums of a few.
        mixed = _mix(self._mixing, self._nodes(weights))
        losvds = mixed[:, 0]
        patterns = _leading((losvds @ root[: losvds.shape[1]]).T)
        errors = _mix((patterns @ losvds).astype(np.float32), self._errors)
        shared = slice(self.field.size, None)
        for one in errors.astype(float):
            curvature[shared, shared] += one @ one.T
        projected = errors @ axes.T
        for block, own, response in zip(blocks, directions, responses, strict=True):
            curvature[shared, block] = np.tensordot(
                projected @ own.T, patterns @ response, ([2, 0], [0, 1])
            )
        curvature = np.tril(curvature)
        curvature += np.tril(curvature, -1).T
        return Expansion(self._gradient(weights, slopes, mixed), curvature)

    def _gradient(self, weights: Floats, slopes: list[Floats], mixed: Floats) -> Floats:
        """`mixed` is (B, 1 + K, V): the X of the whitened bins."""
        spectra = self._corrected(self._spectra, self._errors, weights)
        residual = _flat(mixed) @ spectra - self._target
        pull = self._mixing.T @ (residual @ spectra.T)
        by_mode = [
            np.einsum("sn,sn->s", pull, slope) @ modes.values
            for slope, modes in zip(slopes, self.field.modes, strict=True)
        ]
        by_error = np.matvec(self._errors, (mixed[:, 0].T @ residual).astype(np.float32))
        return np.concatenate([*by_mode, by_error.sum(axis=0, dtype=float)])

    def _nodes(self, weights: Floats) -> Floats:
        return self.stars.coefficients(self.field.evaluate(weights))

    def _corrected(self, spectra: Floats, errors: Floats, weights: Floats) -> Floats:
        """Return the (N, P) spectra, with the systematics added to the mean template."""
        corrected = spectra.copy()
        corrected[: len(errors)] += weights[self.field.size :].astype(np.float32) @ errors
        return corrected


def _flat(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _mix(shares: Floats, values: Floats) -> Floats:
    return (shares @ _flat(values)).reshape(len(shares), *values.shape[1:])


def _factorised(spectra: Floats) -> tuple[Floats, Floats]:
    """Return (N, P) spectra as (N, n) coefficients of (n, P) orthonormal axes, in single precision.

    The templates span far fewer directions than they have pixels.
    """
    power, axes = np.linalg.eigh(spectra @ spectra.T)
    kept = power > 1e-7 * power[-1]
    size, axes = np.sqrt(power[kept]), axes[:, kept]
    return (axes * size).astype(np.float32), ((axes / size).T @ spectra).astype(np.float32)


def _leading(matrix: Floats) -> Floats:
    """Return the (r, n) orthonormal vectors that span the rows of an (m, n) matrix of low rank."""
    products = (matrix.T @ matrix).astype(float)
    least = _NEGLIGIBLE * np.trace(products)
    # A pivoted Cholesky factorisation stops at the rank, where a full eigendecomposition cannot.
    factor, pivots, rank, _ = lapack.dpstrf(products, tol=least / 100)
    rows = np.triu(factor[: max(rank, 1)])[:, np.argsort(pivots)]
    _, size, axes = np.linalg.svd(rows, full_matrices=False)
    return axes[: max(np.sum(size**2 > least), 1)].astype(matrix.dtype)
