"""Hyvärinen's approximate Newton steps, on all the sources at once or one at a time."""

from typing import NamedTuple

import numpy as np

from briskit._engines.ica.contrasts import Expectations
from briskit._engines.svd.bases import extend
from briskit._engines.svd.direct import leading_eigenpairs
from briskit._runtime.arrays import Array
from briskit._runtime.threads import check_cancelled

_LEAST_EIGENVALUE = 1e-5


class Rotation(NamedTuple):
    """The orthogonal matrix that unmixes whitened rows."""

    matrix: Array
    n_iter: int
    converged: bool


def unmix_together(expectations: Expectations, start: Array, tol: float, max_iter: int) -> Rotation:
    """Step until no row's cosine with its last direction is ``tol`` or more from 1."""
    matrix = _nearest_orthogonal(start)
    for n_iter in range(1, max_iter + 1):
        last, matrix = matrix, _nearest_orthogonal(_step(expectations, matrix))
        if _turn(matrix, last) < tol:
            return Rotation(matrix, n_iter, True)
    return Rotation(matrix, max_iter, False)


def unmix_in_turn(expectations: Expectations, start: Array, tol: float, max_iter: int) -> Rotation:
    """Find each source beside those before it. The count is that of the slowest."""
    found, most, converged = start[:0], 0, True
    for first in start:
        row = _unit_beside(first[None], start[:0])
        for n_iter in range(1, max_iter + 1):
            last, row = row, _unit_beside(_step(expectations, row), found)
            most = max(most, n_iter)
            if _turn(row, last) < tol:
                break
        else:
            converged = False
        found = np.vstack((found, row))
    return Rotation(found, most, converged)


def _step(expectations: Expectations, rows: Array) -> Array:
    check_cancelled()
    products, slopes = expectations(rows)
    stepped = products - slopes[:, None] * rows
    if not np.isfinite(stepped).all():
        raise ValueError("The contrast function gave NaN or infinity. Whiten X, or change fun.")
    return stepped


def _turn(rows: Array, last: Array) -> float:
    return float(np.abs(np.abs((rows * last).sum(axis=1)) - 1).max())


def _nearest_orthogonal(matrix: Array) -> Array:
    matrix = matrix / (np.abs(matrix).max() or 1.0)
    values, vectors = leading_eigenpairs(matrix @ matrix.T, len(matrix))
    if values[-1] > _LEAST_EIGENVALUE * values[0]:
        return (vectors / np.sqrt(values)) @ (vectors.T @ matrix)
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _unit_beside(row: Array, found: Array) -> Array:
    rest = row - row @ found.T @ found
    length = np.linalg.norm(rest)
    return rest / length if length > 1e-4 * np.linalg.norm(row) else extend(found.T, row.T).T
