"""From a spectral embedding to labels, by turning it so that each row lies near an axis."""

import numpy as np
from scipy import linalg

from briskit._runtime.arrays import Array

_MOST_TURNS = 21


def round_by_pivots(coordinates: Array) -> Array:
    """Take the axes from the rows that pivoted QR picks (Damle, Minden and Ying)."""
    _, pivots = linalg.qr(coordinates.T, mode="r", pivoting=True, check_finite=False)
    turn = _nearest_rotation(coordinates[pivots[: coordinates.shape[1]]].T)
    return np.abs(coordinates @ turn).argmax(axis=1)


def round_by_turning(coordinates: Array, seed: int) -> Array:
    """Alternate between the best labels and the best rotation (Yu and Shi)."""
    directions = _unit(_unit(coordinates, axis=0), axis=1)
    (n_rows, n_axes), placed = directions.shape, directions.any(axis=1)
    turn, overlaps = np.empty((n_axes, n_axes)), np.where(placed, 0.0, np.inf)
    row = (np.random.default_rng(seed).random(n_rows) + placed).argmax()
    for axis in range(n_axes):
        turn[:, axis] = directions[row]
        overlaps += np.abs(directions @ directions[row])
        row = overlaps.argmin()
    labels = np.full(n_rows, -1)
    for _ in range(_MOST_TURNS):
        before, labels = labels, (directions @ turn).argmax(axis=1)
        if np.array_equal(before, labels):
            break
        turn = _nearest_rotation(np.array([np.bincount(labels, x, n_axes) for x in directions.T]))
    return labels


def _nearest_rotation(matrix: Array) -> Array:
    left, _, right = linalg.svd(matrix, lapack_driver="gesvd")
    return left @ right


def _unit(matrix: Array, axis: int) -> Array:
    lengths = np.linalg.norm(matrix, axis=axis, keepdims=True)
    return matrix / np.where(lengths > 0, lengths, 1)
