"""Spreading labels along a graph (Zhou and others), and from its nodes to new rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from briskit._engines.graphs.affinities import STRIP_ROWS, Affinities
from briskit._engines.graphs.products import multiply_symmetric
from briskit._engines.graphs.scaling import inverse_roots
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import blocks, check_cancelled, run_tasks

_MOST_KEPT_VALUES = 1 << 27
_BLOCK_VALUES = 1 << 17

Product = Callable[[Array], Array]
"""Multiplies vectors by the weights, each over the roots of its nodes' degrees."""


class Spread(NamedTuple):
    """How much of each class has reached each node, with a row for each class."""

    amounts: Array
    n_iterations: int
    has_converged: bool


def spread_labels(
    product: Product, seeds: Array, alpha: float, max_iter: int, tol: float
) -> Spread:
    """Mix each node's own label, if it has one, with its neighbours' amounts until they settle."""
    amounts, change = seeds, seeds.sum()
    for iteration in range(max_iter):
        if change < tol:
            return Spread(amounts, iteration, True)
        check_cancelled()
        before, amounts = amounts, alpha * product(amounts) + (1 - alpha) * seeds
        change = np.abs(amounts - before).sum()
    return Spread(amounts, max_iter, bool(change < tol))


def kernel_product(affinities: Affinities) -> Product:
    """Return the product under a kernel. Up to 1 GB of values are kept, and others recomputed."""
    n = affinities.n_rows
    cuts = blocks(n, STRIP_ROWS)
    ends = np.cumsum([0, *((rows.stop - rows.start) * (n - rows.start) for rows in cuts)])
    ends = ends[ends <= _MOST_KEPT_VALUES]
    pool = aligned_empty((int(ends[-1]),), np.float64)  # one allocation gets huge pages
    kept: dict[int, Array] = {}

    def strips(rows: slice) -> Array:
        number, shape = rows.start // STRIP_ROWS, (rows.stop - rows.start, n - rows.start)
        if number in kept:
            return kept[number]
        if number + 1 < len(ends):
            kept[number] = strip = pool[ends[number] : ends[number + 1]].reshape(shape)
        else:
            strip = np.empty(shape)
        affinities.fill_own(rows, rows.start, strip)
        return strip

    scales = inverse_roots(multiply_symmetric(strips, np.ones((1, n)))[0])
    return lambda vectors: multiply_symmetric(strips, vectors * scales) * scales


def matrix_product(weights: Any) -> Product:
    """Return the product under a float64 array or CSR matrix, which it takes over.

    A node's degree is the weight of the edges that lead to it, or 1 if there are none.
    """
    if sparse.issparse(weights):
        weights.data[weights.indices == weights.tocoo(copy=False).row] = 0
    else:
        np.fill_diagonal(weights, 0)
    degrees = np.ones(weights.shape[0]) @ weights
    scales = inverse_roots(np.where(degrees == 0, 1, degrees))
    return lambda vectors: (weights @ (vectors * scales).T).T * scales


def kernel_sums(affinities: Affinities, X: Any, shares: Array) -> Array:
    """Return, for each query, the sum of the nodes' shares weighted by the kernel."""
    n_queries, n_nodes = X.shape[0], affinities.n_rows
    height = (_BLOCK_VALUES // (n_nodes * TILE_QUERIES) + 2) * TILE_QUERIES
    if n_queries < TILE_QUERIES:
        return affinities.of_queries(X) @ shares
    with serial_blas:
        parts = run_tasks(
            lambda rows: affinities.of_queries(X[rows]) @ shares,
            blocks(n_queries, height),
            seconds=n_queries * n_nodes * affinities.nanoseconds * 1e-9,
        )
    return np.concatenate(parts)
