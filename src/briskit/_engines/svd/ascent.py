"""Principal axes as the textbook defines them: climb the projected variance, deflate, repeat."""

from collections.abc import Callable

import numpy as np

from briskit._engines.svd.axes import Axes
from briskit._engines.svd.direct import axes_within, leading_eigenpairs
from briskit._engines.svd.lanczos import FINEST_TOLERANCE, ROUNDING
from briskit._engines.svd.matrix import Table
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import check_cancelled

_MOST_STEPS = 10_000
_LARGEST_GRAM = 2000


def ascent_axes(table: Table, count: int, tol: float, seed: int) -> Axes:
    """Return axes at which the gradient is within ``tol`` of the variance."""
    matrix = table.matrix(near=0)
    starts = np.random.default_rng(seed).standard_normal((count, matrix.short))
    found, converged, largest = np.empty((0, matrix.short)), True, 0.0
    with serial_blas:
        multiply = matrix.gram().dot if matrix.short <= _LARGEST_GRAM else matrix.normal
        for start in starts:
            axis, variance, is_top = _climb(multiply, found, start, tol, ROUNDING * largest)
            found, largest = np.vstack((found, axis)), max(largest, variance)
            converged &= is_top
        return axes_within(matrix, found.T, count)._replace(converged=converged)


def _climb(
    multiply: Callable[[Array], Array], found: Array, start: Array, tol: float, noise: float
) -> tuple[Array, float, bool]:
    """Maximise the variance over unit vectors that are orthogonal to those found.

    Each step is the best mixture of the gradient and the step before, so there is no learning rate.
    """
    axis, step = _add_direction(found, start)[-1], np.zeros(len(start))
    for _ in range(_MOST_STEPS):
        check_cancelled()
        image = multiply(axis[:, None])[:, 0]
        variance = float(axis @ image)
        gradient = image - variance * axis
        gradient -= found @ gradient @ found
        known = _add_direction(np.vstack((found, axis)), gradient)
        is_level = np.linalg.norm(gradient) <= max(tol, FINEST_TOLERANCE) * variance + noise
        if is_level or len(known) == len(found) + 1:
            return axis, variance, True
        span = _add_direction(known, step)[len(found) :]
        mixture = leading_eigenpairs(span @ multiply(span.T), len(span))[1][:, 0]
        step = mixture[1:] @ span[1:]
        axis = mixture[0] * axis + step
        axis /= np.linalg.norm(axis)
    return axis, variance, False


def _add_direction(rows: Array, vector: Array) -> Array:
    """Append to orthonormal rows what the vector adds to them, if that is more than rounding."""
    for least in 1e-12, 0.5:
        length = np.linalg.norm(vector)
        vector = vector - rows @ vector @ rows
        if np.linalg.norm(vector) <= least * length:
            return rows
    return np.vstack((rows, vector / np.linalg.norm(vector)))
