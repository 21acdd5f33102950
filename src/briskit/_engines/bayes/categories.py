"""Columns of category numbers, read as sparse rows with a single count in each column's range."""

import numpy as np

from briskit._engines.bayes.counts import RawRows, count_rows, linear_scorer, sum_blocks
from briskit._engines.bayes.posterior import Scorer
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks

_CHUNK_VALUES = 1 << 15


def count_categories(
    X: Array, labels: Array, weights: Array, edges: Array, n_classes: int
) -> Array:
    """Return each class's counts, with column j's categories from ``edges[j]`` to the next edge."""
    shape = n_classes, int(edges[-1])

    def count(cut: slice) -> Array:
        total, rows = np.zeros(shape), range(cut.start, cut.stop)
        for chunk in blocks(len(rows), max(_CHUNK_VALUES, 4 * total.size) // X.shape[1]):
            span = slice(cut.start + chunk.start, cut.start + chunk.stop)
            part = count_rows(_as_rows(X[span], edges), labels[span], weights[span], shape)
            assert part is not None
            total += part
        return total

    counts = sum_blocks(count, len(X), X.size, n_classes * shape[1])
    assert counts is not None
    return counts


def category_scorer(X: Array, edges: Array, table: Array) -> Scorer:
    """Return a scorer that adds up the table's line for each of a row's categories."""
    return lambda start, stop, scores: linear_scorer(_as_rows(X[start:stop], edges), table)(
        0, stop - start, scores
    )


def _as_rows(X: Array, edges: Array) -> RawRows:
    starts, positions, ones = (
        np.empty(len(X) + 1, np.int64),
        np.empty(X.size, np.int64),
        np.empty(X.size),
    )
    _encode(
        frozen(X, X.dtype if X.dtype == np.int64 else np.float64), edges, starts, positions, ones
    )
    return RawRows(frozen(starts), frozen(positions), frozen(ones))


@kernel
def _encode(X: Array, edges: Array, starts: Array, positions: Array, ones: Array) -> None:
    """Give a value outside its column's range the position -1, which the sparse kernels refuse."""
    n_columns, starts[0] = X.shape[1], 0
    for row in range(len(X)):
        starts[row + 1] = (row + 1) * n_columns
        places, counts = positions[row * n_columns :], ones[row * n_columns :]
        for column in range(n_columns):
            value = X[row, column]
            is_known = (value >= 0) & (value < edges[column + 1] - edges[column])
            places[column], counts[column] = (
                edges[column] + np.int64(value) if is_known else -1,
                1.0,
            )
