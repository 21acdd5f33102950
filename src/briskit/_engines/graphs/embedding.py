"""The spectral embedding: the slowest modes of a random walk on a graph."""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.graphs.dense_graph import DenseGraph
from briskit._engines.graphs.lanczos import Goal
from briskit._engines.graphs.sparse_graph import SparseGraph
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas

_FAINT = 1e-6
"""A node with less than this share of the mean degree is lost in an eigenvector's error."""
_LEAST_EIGENVALUE = 0.1
_MOST_SWEEPS = 30


class Embedding(NamedTuple):
    """A row of coordinates for each node."""

    coordinates: Array
    n_parts: int
    """The number of connected components, lone nodes included."""
    is_converged: bool


def embed_graph(weights: Any, n_vectors: int, angle: float, seed: int) -> Embedding:
    """Return the leading eigenvectors of the random walk under symmetric weights.

    Sparse weights are non-negative. There are at least ``n_vectors`` nodes.
    """
    graph = DenseGraph(weights) if isinstance(weights, np.ndarray) else SparseGraph(weights)
    components, is_converged = graph.components(), True
    vectors = _component_vectors(components, graph.degrees, n_vectors)
    if len(vectors) < n_vectors:
        goal = Goal(n_vectors - len(vectors), vectors, angle)
        found, is_converged = graph.leading_vectors(goal, np.random.default_rng(seed))
        with serial_blas:
            vectors = np.r_[vectors, _mend_faint_nodes(graph, found[: goal.n_wanted])]
    coordinates = np.multiply(vectors.T, graph.scales[:, None], order="C")
    coordinates /= np.abs(coordinates).max() or 1
    return Embedding(coordinates, int(components.max()) + 1, is_converged)


def _component_vectors(components: Array, degrees: Array, most: int) -> Array:
    """Return the exact eigenvectors of eigenvalue 1. Surplus components share the last one."""
    sizes = np.bincount(components, degrees > 0)
    ranks = np.argsort(-sizes, kind="stable").argsort()
    count = min(int(np.count_nonzero(sizes)), most)
    vectors = (np.minimum(ranks, count - 1)[components] == np.arange(count)[:, None]) * degrees
    return np.sqrt(vectors / vectors.sum(axis=1, keepdims=True))


def _mend_faint_nodes(graph: DenseGraph | SparseGraph, vectors: Array) -> Array:
    """Recompute the entries of nodes with tiny degrees from those of their neighbours.

    The embedding divides an entry by the root of its degree, which would turn the rounding error
    at an outlier into a coordinate far larger than all the true ones.
    """
    faint = np.flatnonzero((graph.degrees < _FAINT * graph.degrees.mean()) & (graph.degrees > 0))
    if not len(faint):
        return vectors
    values = np.einsum("ij,ij->i", vectors, graph.normalised_product(vectors))
    slow, lines, scales = (
        np.flatnonzero(values > _LEAST_EIGENVALUE),
        graph.lines(faint),
        graph.scales,
    )
    walks = (vectors[slow] * scales).T.copy()
    for _ in range(_MOST_SWEEPS):
        before, walks[faint] = (
            walks[faint],
            lines @ walks / graph.degrees[faint, None] / values[slow],
        )
        if (np.abs(walks[faint] - before) <= _FAINT * np.abs(walks).max(axis=0)).all():
            break
    vectors[np.ix_(slow, faint)] = walks[faint].T / scales[faint]
    return vectors
