"""Block Lanczos, for the leading eigenvectors of a symmetric operator."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from briskit._runtime.arrays import Array

_CHECK_GROWTH = 1.2
_WORST_CONDITION = 1e10


class Goal(NamedTuple):
    """Which eigenvectors are sought."""

    n_wanted: int
    known: Array
    """Orthonormal eigenvectors to stay clear of."""
    angle: float
    """How far the span of those found may be from the true one."""


class Operator(NamedTuple):
    """A symmetric linear map of vectors."""

    apply: Callable[[Array], Array]
    resolution: float
    """The relative residual below which eigenvalues count as equal."""


class Estimate(NamedTuple):
    """Orthonormal vectors, from that of the largest eigenvalue down."""

    vectors: Array
    is_converged: bool


def improve(operator: Operator, vectors: Array, goal: Goal, n_steps: int) -> Estimate:
    """Return the best vectors in the Krylov space of some others, more than ``goal.n_wanted``."""
    (width, n), n_known = vectors.shape, len(goal.known)
    n_steps = min(n_steps, (n - n_known) // width - 1)
    basis = np.empty((n_known + n_steps * width, n))
    basis[:n_known] = goal.known
    projected, next_check = np.zeros((n_steps * width,) * 2), 1.0
    rest = vectors - vectors @ goal.known.T @ goal.known
    for step in range(1, n_steps + 1):
        size = step * width
        start, stop = n_known + size - width, n_known + size
        basis[start:stop] = _orthonormal(rest, basis[:start])
        rest = operator.apply(basis[start:stop])
        overlaps = rest @ basis[:stop].T
        rest -= overlaps @ basis[:stop]
        projected[size - width : size, :size] = overlaps[:, n_known:]
        if step < next_check and step < n_steps:
            continue
        next_check = step * _CHECK_GROWTH
        values, mixes = leading_pairs(projected[:size, :size], width)
        residuals = np.linalg.norm(mixes[: goal.n_wanted, -width:] @ rest, axis=1)
        wanted = values[: goal.n_wanted]
        allowed = goal.angle * (wanted - values[goal.n_wanted]) + operator.resolution * abs(wanted)
        if is_converged := bool((residuals <= allowed).all()):
            break
    return Estimate(mixes @ basis[n_known:stop], is_converged)


def leading_pairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """Return the largest eigenvalues of a lower triangle, descending, and their vectors."""
    # The drivers that compute only some of the pairs can fail on tight clusters.
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    return values[::-1][:count], np.ascontiguousarray(vectors.T[::-1][:count])


def _orthonormal(vectors: Array, basis: Array) -> Array:
    """Return as many orthonormal vectors, clear of a basis that these are nearly clear of."""
    vectors = _whiten(vectors)
    for _ in range(3):
        overlaps = vectors @ basis.T
        vectors = _whiten(vectors - overlaps @ basis)
        if np.square(overlaps).sum() < 0.5:
            break
    return vectors


def _whiten(vectors: Array) -> Array:
    values, mixes = np.linalg.eigh(vectors @ vectors.T)
    if values[0] * _WORST_CONDITION > values[-1] > 1e-200:
        return (mixes / np.sqrt(values)).T @ vectors
    return linalg.qr(vectors.T, mode="economic", check_finite=False)[0].T
