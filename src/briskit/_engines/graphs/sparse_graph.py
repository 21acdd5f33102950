"""A graph with few edges.

One with many true dimensions mixes fast, so a polynomial of low degree finds its eigenvectors,
while its factors would fill up. One with few dimensions is the opposite.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from briskit._engines.graphs.dense_graph import DenseGraph, is_small
from briskit._engines.graphs.lanczos import Estimate, Goal, Operator, improve
from briskit._engines.graphs.scaling import SHIFT, inverse_roots, iterate_inverse
from briskit._engines.sparse_lines import Lines, lines_of
from briskit._primitives.vectors import load, multiply_add, repeat, store
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.blas import serial_blas
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import check_cancelled, run_tasks

_LANES = 8
_SORTED_RUN = 256
_GROWTH = 3.0
"""The logarithm of what one polynomial does to the ratio of the largest eigenvalue to the cut."""
_STEPS = 5


class SparseGraph:
    """A symmetric, canonical CSR matrix of non-negative weights."""

    def __init__(self, weights: Any) -> None:
        self.weights = weights = sparse.csr_array(weights, dtype=np.float64, copy=True)
        weights.data[weights.indices == _row_numbers(weights)] = 0
        weights.eliminate_zeros()
        self.degrees = weights.sum(axis=1)
        self.scales = inverse_roots(self.degrees)

    def components(self) -> Array:
        """Return the number of each node's connected component."""
        return connected_components(self.weights, connection="strong")[1]  # needs no transpose

    def lines(self, nodes: Array) -> Any:
        """Return some nodes' weights to the others."""
        return self.weights[nodes]

    def normalised_product(self, vectors: Array) -> Array:
        """Return the product with the weights, each over the roots of its nodes' degrees."""
        return vectors * self.scales @ self.weights * self.scales

    def leading_vectors(self, goal: Goal, generator: np.random.Generator) -> Estimate:
        """Return eigenvectors of the normalised weights."""
        n, width = len(self.degrees), -(-(goal.n_wanted + 2) // _LANES) * _LANES
        if is_small(n, goal):
            return DenseGraph(self.weights.toarray()).leading_vectors(goal, generator)
        order, front = self._local_order()
        matrix, scales = self.weights[order], self.scales[order]
        places = np.empty(n, matrix.indices.dtype)
        places[order] = np.arange(n)
        matrix.indices = places[matrix.indices]
        matrix.data *= scales[matrix.indices]
        matrix.data *= scales.repeat(np.diff(matrix.indptr))
        goal = goal._replace(known=goal.known[:, order])
        # In products with the matrix: the factorisation's dense fronts, and its fixed costs.
        budget = front**3 / matrix.nnz + 2000
        with serial_blas:
            found = _filter(lines_of(matrix), generator.random((width, n)) - 0.5, goal, budget)
        if not found.is_converged:
            found = _invert(matrix, found, goal)
        return found._replace(vectors=found.vectors[: goal.n_wanted, places])

    def _local_order(self) -> tuple[Array, float]:
        """Return an order that keeps neighbours close, and how far apart it leaves them."""
        order, n = reverse_cuthill_mckee(self.weights, symmetric_mode=True), len(self.degrees)
        places, ends = order.argsort(), self.weights.indices[:: self.weights.nnz // 1000 + 1]
        starts = _row_numbers(self.weights)[:: self.weights.nnz // 1000 + 1]
        front = 2 * float(np.abs(places[starts] - places[ends]).mean())
        # Lines of equal length come together, so that the end of each is predictable.
        keys = np.arange(n) // _SORTED_RUN * n + np.diff(self.weights.indptr)[order]
        return order[keys.argsort(kind="stable")], front


def _row_numbers(matrix: Any) -> Array:
    return np.arange(matrix.shape[0], dtype=matrix.indices.dtype).repeat(np.diff(matrix.indptr))


def _filter(lines: Lines, vectors: Array, goal: Goal, budget: float) -> Estimate:
    """Run Lanczos under polynomials that are small below the eigenvalues reached so far."""
    plain = Operator(partial(_chebyshev, lines, 1, 1.0), 1e-12)
    found = improve(plain, vectors, goal, _STEPS)
    while not found.is_converged:
        last = found.vectors[-_LANES:]
        cut = min(max(float(plain.apply(last)[-1] @ last[-1]), -0.5), 1 - 1e-15)
        degree = int(_GROWTH / math.acosh((3 - cut) / (1 + cut))) + 1
        budget -= (degree + 20) * _STEPS
        if budget < 0:
            break
        operator = Operator(partial(_chebyshev, lines, degree, cut), 1e-12 * degree**2)
        found = improve(operator, found.vectors, goal, _STEPS)
    return found


def _invert(matrix: Any, found: Estimate, goal: Goal) -> Estimate:
    shifted = (1 + SHIFT) * sparse.eye_array(matrix.shape[0], format="csr") - matrix
    factor = splu(shifted.T, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    found = found._replace(vectors=found.vectors[: goal.n_wanted + 2])
    return iterate_inverse(lambda vectors: factor.solve(vectors.T).T, found, goal)


def _chebyshev(lines: Lines, degree: int, cut: float, vectors: Array) -> Array:
    """Apply the Chebyshev polynomial of the matrix that stays within 1 from -1 up to the cut."""
    out, slope, offset = np.empty(vectors.shape, order="F"), 2 / (1 + cut), (1 - cut) / (1 + cut)

    def recur(first: int) -> None:
        current, previous = aligned_empty((2, vectors.shape[1], _LANES), np.float64)
        current[:], previous[:] = vectors[first : first + _LANES].T, 0
        for step in range(degree):
            check_cancelled()
            factor = 2 if step else 1
            _recur(lines, factor * slope, factor * offset, current, previous)
            current, previous = previous, current
        out[first : first + _LANES] = current.T

    seconds = degree * len(lines.values) * len(vectors) * 1e-10
    run_tasks(recur, range(0, len(vectors), _LANES), seconds=seconds)
    return out


@kernel
def _recur(lines: Lines, slope: float, offset: float, current: Array, previous: Array) -> None:
    """Replace ``previous`` with ``(slope * matrix + offset) @ current - previous``."""
    for row in range(len(current)):
        total = repeat(0.0, _LANES)
        for at in range(np.uint64(lines.starts[row]), np.uint64(lines.starts[row + 1])):
            neighbor = load(current, np.intp(lines.positions[at]) * _LANES, _LANES)
            total = multiply_add(neighbor, lines.values[at], total)
        own = load(current, row * _LANES, _LANES) * offset - load(previous, row * _LANES, _LANES)
        store(previous, row * _LANES, multiply_add(total, slope, own))
