"""The moments of each class, and the scores of independent normal columns."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from briskit._engines.bayes.posterior import LANES, Scorer
from briskit._engines.layout import by_rows
from briskit._engines.moments import ColumnMoments, column_moments, merge_moments
from briskit._primitives.vectors import load, multiply_add, repeat, store
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_VALUES = 1 << 17
_FEWEST_ROWS = 256
_ROWS = 2 * LANES
_FEATURES = 128  # transposed at a time, to stay in the first-level cache


class Normals(NamedTuple):
    """For each class and column, the mean and the inverse deviation; 0 leaves a column out."""

    means: Array
    sharpness: Array


def no_moments(n_classes: int, n_columns: int) -> Array:
    """Return the table, of shape (classes, 4, columns), for no rows at all."""
    return np.zeros((n_classes, len(ColumnMoments._fields), n_columns))


def add_class_moments(table: Array, X: Array, labels: Array, weights: Array | None) -> Array:
    """Return a table of each class's moments with more rows added. All weights are positive."""
    n_classes, n_columns = len(table), X.shape[1]
    small_labels = labels.astype(np.min_scalar_type(n_classes))  # which NumPy sorts by radix

    def measure(rows: slice) -> list[tuple[int, ColumnMoments]]:
        order, block = np.argsort(small_labels[rows], kind="stable"), by_rows(X[rows], X.dtype)
        ends = np.bincount(labels[rows]).cumsum().tolist()
        parts = []
        for label, (start, stop) in enumerate(zip([0, *ends], ends, strict=False)):
            if start < stop:
                ids = order[start:stop]
                own = None if weights is None else weights[rows][ids]
                parts.append((label, column_moments(block.take(ids, axis=0), own)))
        return parts

    height = max(_BLOCK_VALUES // n_columns, _FEWEST_ROWS) * min(n_classes, 16)
    table = table.copy()
    for parts in run_tasks(measure, blocks(len(X), height), seconds=X.size * 1e-9):
        for label, moments in parts:
            has_rows = table[label, 0, 0] > 0
            table[label] = (
                merge_moments(ColumnMoments(*table[label]), moments) if has_rows else moments
            )
    return table


def pooled_deviations(table: Array) -> Array:
    """Return each column's deviation over all the classes."""
    seen = (ColumnMoments(*moments) for moments in table if moments[0, 0] > 0)
    return reduce(merge_moments, seen).deviation


def gaussian_scorer(X: Array, normals: Normals) -> Scorer:
    """Return a scorer of minus half the sum of squared standard scores."""

    def score(start: int, stop: int, scores: Array) -> bool:
        _score(by_rows(X[start:stop], X.dtype), normals, np.empty((_FEATURES, _ROWS)), scores)
        return True

    return score


@kernel
def _score(X: Array, normals: Normals, tile: Array, scores: Array) -> None:
    (n_rows, n_columns), (means, sharpness) = X.shape, normals
    for first in range(0, n_rows, _ROWS):
        for column in range(0, n_columns, _FEATURES):
            depth = min(_FEATURES, n_columns - column)
            for lane in range(min(_ROWS, n_rows - first)):
                row = X[first + lane, column:]
                for j in range(depth):
                    tile[j, lane] = row[j]
            for label in range(len(scores)):
                mean, sharp = means[label, column:], sharpness[label, column:]
                total = repeat(0.0, _ROWS)
                for j in range(depth):
                    z = (load(tile, j * _ROWS, _ROWS) - mean[j]) * sharp[j]
                    total = multiply_add(z, z, total)
                earlier = load(scores[label], first, _ROWS) if column else repeat(0.0, _ROWS)
                store(scores[label], first, multiply_add(total, -0.5, earlier))
