"""Orthogonal rotations that make each loading large or small."""

import numpy as np

from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import check_cancelled

_MOST_STEPS, _TOLERANCE = 1000, 1e-10


def rotate(loadings: Array, *, varimax: bool) -> Array:
    """Maximise the variance of each factor's squared loadings, or else all their fourth powers.

    Each step takes the rotation that is nearest to the criterion's gradient.
    """
    unit = np.abs(loadings).max(initial=0)
    if len(loadings) < 2 or unit == 0:
        return loadings
    start = rotated = loadings / unit
    reached = 0.0
    with serial_blas:
        for _ in range(_MOST_STEPS):
            check_cancelled()
            squares = rotated * rotated
            if varimax:
                squares -= squares.mean(axis=1, keepdims=True)
            left, values, right = np.linalg.svd((rotated * squares) @ start.T)
            rotated = left @ right @ start
            if values.sum() <= reached * (1 + _TOLERANCE):
                break
            reached = values.sum()
    return rotated * unit
