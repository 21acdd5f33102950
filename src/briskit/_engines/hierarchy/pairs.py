"""Distances between chosen rows of one dense table, under any metric."""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.finite import all_finite
from briskit._engines.spatial.dense_blocks import DenseBlocks
from briskit._engines.spatial.pairwise import distance_matrix
from briskit._engines.spatial.rows import Rows
from briskit._engines.spatial.spaces import DenseSpace, make_space
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks


class Pairs:
    """The rows of X under a metric. Precomputed distances are read from the upper triangle."""

    def __init__(self, X: Array, metric: Any) -> None:
        self.X, self.metric, self.n_rows = X, metric, len(X)
        self.space = space = make_space(X, metric, {})
        self.formula = space.metric.formula if isinstance(space, DenseSpace) else None
        self.norm = None if self.formula is None else self.formula.embedding()
        """The norm whose totals rank the pairs of embedded rows, if there is one."""

    @property
    def rows(self) -> Rows:
        """The rows as a compiled formula takes them."""
        assert isinstance(self.space, DenseSpace)
        return self.space.rows

    def matrix(self) -> Array:
        """Return a new symmetric matrix of all the distances."""
        matrix = _checked(distance_matrix(self.space, self.X, np.float64, is_reference=True))
        if self.formula is None:
            for block in blocks(self.n_rows, 64):
                upper = np.triu(matrix[block, block], 1)
                matrix[block, block] = upper + upper.T
                matrix[block.stop :, block] = matrix[block, block.stop :].T
        return matrix

    def to(self, targets: Array) -> Callable[[Array], Array]:
        """Return a function from some rows to their distances to the targets, laid out once."""
        if self.metric == "precomputed":
            return lambda rows: self.X[
                np.minimum.outer(rows, targets), np.maximum.outer(rows, targets)
            ].astype(np.float64)
        if self.formula is None:
            space = make_space(self.X[targets], self.metric, {})
            return lambda rows: _checked(
                distance_matrix(space, self.X[rows], np.float64, is_reference=False)
            )
        panels = DenseBlocks(self.formula, self.rows.take(targets))

        def measure(rows: Array) -> Array:
            out = np.empty((len(rows), len(targets)))
            panels.fill(self.space.prepare(self.X[rows]), out)
            return _checked(out)

        return measure

    def between(self, first: Array, second: Array) -> Array:
        """Return the distance from each of some rows to each of some others."""
        return self.to(second)(first)

    def lengths(self, edges: Array) -> Array:
        """Return the distance between the two rows of each edge."""
        lengths = np.empty(len(edges))
        if self.metric == "precomputed":
            lengths[:] = self.X[edges.min(axis=1), edges.max(axis=1)]
        elif self.norm is None:
            starts = np.flatnonzero(np.diff(edges[:, 0], prepend=-1, append=-1))
            for run in map(slice, starts[:-1], starts[1:]):
                lengths[run] = self.between(edges[run.start, :1], edges[run, 1])
        else:
            rows, edges = Rows(frozen(self.rows.values, np.float64), self.rows.sizes), frozen(edges)
            run_tasks(
                lambda block: _measure_edges(self.formula, rows, edges[block], lengths[block]),
                blocks(len(edges), 1 << 12),
                seconds=len(edges) * (rows.values.shape[1] + 10) * 1e-9,
            )
        return _checked(lengths)


def _checked(distances: Array) -> Array:
    if not all_finite(distances):
        raise ValueError(
            "The metric gives NaN or infinity for some pair of rows. Rescale X, drop the rows that "
            "it cannot measure, or choose another metric."
        )
    return distances


@kernel
def _measure_edges(formula: Any, rows: Rows, edges: Array, lengths: Array) -> None:
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        lengths[edge] = formula.measure(
            rows.values[a], rows.values[b], rows.sizes[a], rows.sizes[b]
        )
