"""Cholesky factors that the units of the rows and columns do not affect."""

import numpy as np
from scipy.linalg import lapack

from briskit._runtime.arrays import Array


class ScaledCholesky:
    """The factor of a symmetric matrix plus a penalty, scaled to a unit diagonal.

    ``condition`` is the factor by which it magnifies rounding: infinite if there is no factor.
    """

    def __init__(self, matrix: Array, alpha: Array | float) -> None:
        diagonal = matrix.diagonal() + alpha
        self.condition = np.inf
        if diagonal.min() <= 0:
            return
        self._reciprocals = 1 / np.sqrt(diagonal)
        scaled = matrix * self._reciprocals
        scaled *= self._reciprocals[:, None]
        scaled.flat[:: len(scaled) + 1] = 1.0
        self._lower, failure = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True)
        if not failure:
            self.condition = 1 / max(lapack.dpocon(self._lower, 1.0, "L")[0], 1e-300)

    def solve(self, right: Array) -> Array:
        """Return the product of the inverse with a vector or a matrix."""
        scaled = lapack.dpotrs(self._lower, (right.T * self._reciprocals).T, lower=True)[0]
        return (scaled.T * self._reciprocals).T

    def unscaled(self) -> Array:
        """Return the upper factor of the matrix itself."""
        return self._lower.T / self._reciprocals


def damped_factor(matrix: Array, l2: Array | float) -> Array:
    """Return a lower Cholesky factor, with the diagonal raised by as little as will do."""
    diagonal = matrix.diagonal() + l2
    diagonal[diagonal <= 0] = 1.0
    for damping in 1e-12, 1e-8, 1e-4, 1.0:
        damped = matrix.copy()
        np.fill_diagonal(damped, diagonal * (1 + damping))
        factor, failure = lapack.dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
        if not failure and np.isfinite(factor[-1, -1]):
            return factor
    raise FloatingPointError("The Hessian is not finite.")
