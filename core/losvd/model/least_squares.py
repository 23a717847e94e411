"""Small linear least-squares steps, by normal equations, which are ample for these matrices."""

import numpy as np
from scipy.linalg import lapack

from losvd.base.arrays import Floats, Ints
from losvd.kernels import leaf_kernel


@leaf_kernel
def put_columns(shapes: Floats, factor: Floats, first: int, columns: Floats) -> int:
    """Write (P, n) `shapes` times (P,) `factor` from the `first` column on; return the next."""
    count = shapes.shape[1]
    for pixel in range(len(shapes)):
        source, target = shapes[pixel], columns[pixel, first : first + count]
        for column in range(count):
            target[column] = factor[pixel] * source[column]
    return first + count


def add_products(columns: Floats, local: int, places: Ints, products: Floats) -> None:
    """Add N' N to `products` at (n,) `places`; the first `local` of (P, n) N are mostly zero."""
    own = np.zeros((len(places), len(places)), columns.dtype)
    np.matmul(columns[:, local:].T, columns[:, local:], out=own[local:, local:])
    _complete_and_add(columns, local, own, places, products)


@leaf_kernel
def _complete_and_add(
    columns: Floats, local: int, own: Floats, places: Ints, products: Floats
) -> None:
    for pixel in range(len(columns)):
        for first in range(local):
            value = columns[pixel, first]
            if value != 0:
                source, target = columns[pixel], own[first]
                for second in range(len(source)):
                    target[second] += value * source[second]
    for first in range(len(places)):
        for second in range(len(places)):
            value = own[second, first] if second < local <= first else own[first, second]
            products[places[first], places[second]] += value


def inverse_root(products: Floats, scale: float | Floats = np.inf, rounding: float = 0) -> Floats:
    """Return the triangular R for which R' R is the posterior covariance of linear coefficients.

    For columns N, `products` is N' N. The coefficients have normal priors of this `scale`.
    The products have a relative error of `rounding`.
    """
    # A small ridge regularises any coefficient that a long gap in the data leaves undetermined.
    precision = products.copy()
    ridge = (1e-11 + 8 * rounding) * np.diag(products) + 1e-30
    precision.flat[:: len(precision) + 1] += scale**-2.0 + ridge
    if not len(precision):
        return precision
    factor, failed = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the normal equations are not positive definite")
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def linear_fit(columns: Floats, values: Floats, weight: Floats) -> Floats:
    """Return the (n,) weighted least-squares coefficients of (P, n) `columns`."""
    weighted = columns * weight[:, None]
    root = inverse_root(weighted.T @ weighted)
    return root.T @ (root @ (weighted.T @ (values * weight)))


def orthonormal(columns: Floats) -> Floats:
    """Return (P, n) orthonormal columns with the same span; a redundant one comes out as zero."""
    return columns @ inverse_root(columns.T @ columns).T
