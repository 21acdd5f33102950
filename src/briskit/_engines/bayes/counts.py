"""Counts for each class and column, and scores that are linear in a row's counts.

Sparse rows may be unsorted and hold repeats, as a text vectoriser leaves them. The kernels check
positions and values as they go, since separate passes would take longer than the work itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.bayes.posterior import IMPOSSIBLE, LANES, Scorer
from briskit._engines.layout import by_rows
from briskit._primitives.elementary import log
from briskit._primitives.gemm import AS_IS, gemm
from briskit._primitives.tiles import TILE_QUERIES
from briskit._primitives.vectors import (
    Vector,
    lane_at,
    load,
    multiply_add,
    prefetch,
    repeat,
    store,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_VALUES = 1 << 18
_FEW, _SOME, _MANY = 2, 8, 24  # the classes that one pass over a sparse row scores
_TINY = float(np.finfo(np.float64).tiny)
_VALUE_TYPES = tuple(map(np.dtype, (np.float64, np.int64)))
_DENSE_TYPES = *_VALUE_TYPES, np.dtype(np.float32)
_CONVERTED_VALUES = 1 << 14
_AHEAD = 24


class RawRows(NamedTuple):
    """The arrays of a CSR matrix, of which only the shapes have been checked."""

    starts: Array
    positions: Array
    values: Array


def raw_rows(X: Any) -> RawRows:
    """Return the arrays of a CSR matrix in types that kernels are compiled for."""
    values = frozen(X.data, X.data.dtype if X.data.dtype in _VALUE_TYPES else np.float64)
    return RawRows(frozen(X.indptr, X.indices.dtype), frozen(X.indices), values)


def count_rows(rows: Any, labels: Array, weights: Array, shape: tuple[int, int]) -> Array | None:
    """Return the weighted sum of each class's dense or raw rows, or None if an entry is bad."""
    labels, weights, is_dense = frozen(labels), frozen(weights), isinstance(rows, np.ndarray)

    def count(cut: slice) -> Array | None:
        counts = np.zeros(shape)
        if is_dense:
            is_sound = _count_dense(_dense_block(rows[cut]), labels[cut], weights[cut], counts)
        else:
            is_sound = _count_sparse(rows, cut.start, labels[cut], weights[cut], counts)
        return counts if is_sound else None

    n_values = rows.size if is_dense else len(rows.values)
    return sum_blocks(count, len(labels), n_values, shape[0] * shape[1])


def sum_blocks(count: Any, n_rows: int, n_values: int, n_counts: int) -> Array | None:
    """Add up tables of counts from blocks of rows, each with far more values than counts."""
    n_blocks = 1 << (n_values // max(_BLOCK_VALUES, 8 * n_counts)).bit_length()
    total, *others = run_tasks(
        count, blocks(n_rows, -(-n_rows // n_blocks)), seconds=n_values * 1e-9
    )
    for part in others:
        total = None if total is None or part is None else np.add(total, part, out=total)
    return total


def log_shares(counts: Array, alpha: Array) -> Array:
    """Return the logarithm of each smoothed count's share of its line."""
    counts, alpha, out = frozen(counts), frozen(alpha), np.empty(counts.shape)
    cuts = blocks(len(counts), (1 << 15) // len(alpha))
    run_tasks(lambda cut: _log_shares(counts[cut], alpha, out[cut]), cuts, seconds=out.size * 2e-9)
    return out


def by_column(log_probabilities: Array) -> Array:
    """Return a (classes, columns) table turned round, made finite and padded to whole vectors."""
    n_classes, n_columns = log_probabilities.shape
    lanes = _FEW if n_classes <= _FEW else _SOME if n_classes <= _SOME else _MANY
    table = aligned_empty((n_columns, -(-n_classes // lanes) * lanes), np.float64)
    _turn(frozen(log_probabilities, np.float64), table)
    return frozen(table)


def linear_scorer(rows: Any, table: Array) -> Scorer:
    """Return a scorer of the products of dense or raw rows with a table from ``by_column``."""

    def score(start: int, stop: int, scores: Array) -> bool:
        if isinstance(rows, RawRows):
            return _score_sparse(rows, start, stop, table, scores)
        height = min(max(TILE_QUERIES, _CONVERTED_VALUES // len(table)), stop - start)
        room = np.empty((height, len(table))), np.empty((height, len(scores)))
        _score_dense(_dense_block(rows[start:stop]), table, *room, scores)
        return True

    return score


def _dense_block(rows: Array) -> Array:
    return by_rows(rows, rows.dtype if rows.dtype in _DENSE_TYPES else np.float64)


@kernel
def _score_dense(X: Array, table: Array, tile: Array, products: Array, scores: Array) -> None:
    n_columns, n_classes = len(table), len(scores)
    for first in range(0, len(X), len(tile)):
        rows = X[first : first + len(tile)]
        for row in range(len(rows)):
            for column in range(n_columns):
                tile[row, column] = rows[row, column]
        left, right = (tile, n_columns, AS_IS), (table, table.shape[1], AS_IS)
        gemm((len(rows), n_classes, n_columns), left, right, (products, n_classes, 0))
        for label in range(n_classes):
            line = scores[label, first:]
            for row in range(len(rows)):
                line[row] = products[row, label]


@kernel
def _count_dense(X: Array, labels: Array, weights: Array, counts: Array) -> bool:
    n_bad = 0
    for row in range(len(X)):
        line, weight = counts[labels[row]], weights[row]
        for column in range(X.shape[1]):
            value = X[row, column]
            line[column] += weight * value
            n_bad += not ((value >= 0) & (value < np.inf))
    return n_bad == 0


@kernel(inline=True)
def _entries(rows: RawRows, row: int) -> tuple[Any, Any, bool]:
    start, stop = rows.starts[row], rows.starts[row + 1]
    return np.uintp(start), np.uintp(stop), 0 <= start <= stop <= len(rows.values)


@kernel
def _count_sparse(rows: RawRows, first: int, labels: Array, weights: Array, counts: Array) -> bool:
    for row in range(len(labels)):
        start, stop, is_sound = _entries(rows, first + row)
        if not is_sound:
            return False
        line, weight = counts[labels[row]], weights[row]
        for entry in range(start, stop):
            column, value = np.uintp(np.intp(rows.positions[entry])), rows.values[entry]
            if column >= np.uintp(len(line)) or not 0 <= value < np.inf:
                return False
            line[column] += weight * value
    return True


@kernel
def _score_sparse(rows: RawRows, first: int, last: int, table: Array, scores: Array) -> bool:
    if table.shape[1] == _FEW:
        return _score_in_lanes(rows, range(first, last), table, repeat(0.0, _FEW), _FEW, scores)
    if table.shape[1] == _SOME:
        return _score_in_lanes(rows, range(first, last), table, repeat(0.0, _SOME), _SOME, scores)
    return _score_in_lanes(rows, range(first, last), table, repeat(0.0, _MANY), _MANY, scores)


@kernel(inline=True)
def _score_in_lanes(
    rows: RawRows, span: range, table: Array, zero: Vector, lanes: int, scores: Array
) -> bool:
    last = np.uintp(len(rows.values) - 1)
    for place, row in enumerate(span):
        start, stop, is_sound = _entries(rows, row)
        if not is_sound:
            return False
        for label in range(0, len(scores), lanes):
            total = zero
            for entry in range(start, stop):
                column = np.intp(rows.positions[entry])
                if np.uintp(column) >= np.uintp(len(table)):
                    return False
                later = rows.positions[min(entry + np.uintp(_AHEAD), last)]
                for lane in range(0, lanes if lanes > _FEW else 0, _SOME):
                    prefetch(table, np.intp(later) * table.shape[1] + label + lane)
                terms = load(table, column * table.shape[1] + label, zero)
                total = multiply_add(terms, rows.values[entry], total)
            for lane in range(min(lanes, len(scores) - label)):
                scores[label + lane, place] = lane_at(total, lane)
    return True


@kernel(reorder=True)
def _log_shares(counts: Array, alpha: Array, out: Array) -> None:
    n_columns = len(alpha)
    for label in range(len(counts)):
        line, total = out[label], 0.0
        for column in range(n_columns):
            line[column] = counts[label, column] + alpha[column]
            total += line[column]
        log_total = math.log(total) if total > 0 else 0.0
        whole = n_columns - n_columns % LANES
        for column in range(0, whole, LANES):
            x = load(line, column, LANES)
            store(line, column, where(x >= _TINY, log(x) - log_total, -np.inf))
        for column in range(whole, n_columns):
            line[column] = math.log(line[column]) - log_total


@kernel
def _turn(lines: Array, table: Array) -> None:
    for column in range(len(table)):
        for label in range(table.shape[1]):
            table[column, label] = (
                max(lines[label, column], IMPOSSIBLE) if label < len(lines) else 0
            )
