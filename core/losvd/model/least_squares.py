"""Small linear least-squares steps, by normal equations, which are ample for these matrices."""

import numpy as np

from losvd.arrays import Floats


def solve_normal(matrix: Floats, right: Floats) -> Floats:
    """Solve normal equations, even where a long gap leaves a polynomial undetermined."""
    return np.linalg.solve(matrix + 1e-12 * np.diag(np.diag(matrix)), right)


def linear_fit(columns: Floats, values: Floats, weight: Floats) -> Floats:
    """Return the (n,) weighted least-squares coefficients of (P, n) `columns`."""
    weighted = columns * weight[:, None]
    return solve_normal(weighted.T @ weighted, weighted.T @ (values * weight))


def orthonormal(columns: Floats) -> Floats:
    """Return an orthonormal basis of (P, n) `columns`, without their degenerate directions."""
    scaled = columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    strength, directions = np.linalg.eigh(scaled.T @ scaled)
    real = strength > 1e-11 * strength[-1]
    return scaled @ (directions[:, real] / np.sqrt(strength[real]))


def absorbed_directions(free: Floats, shrunk: Floats) -> Floats:
    """Return Q, such that integrating out these terms leaves |r|^2 - |Q' r|^2 of a residual r.

    Args:
        free: (P, n) orthonormal terms with flat priors.
        shrunk: (P, m) terms whose coefficients have unit normal priors.
    """
    rest = shrunk - free @ (free.T @ shrunk)
    strength, directions = np.linalg.eigh(rest.T @ rest)
    return np.hstack([free, rest @ (directions / np.sqrt(1 + strength))])
