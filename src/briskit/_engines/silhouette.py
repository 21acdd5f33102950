"""Each row's mean distance to its own cluster and to the nearest other, in linear memory.

Rows are sorted by cluster, and a strip of them is measured against one window of rows at a time.
Under a compiled metric each pair is measured once: a strip also sums the columns to its right.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.dense_blocks import DenseBlocks
from briskit._engines.spatial.metrics import as_dense
from briskit._engines.spatial.spaces import DenseSpace, make_space
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_STRIP_ROWS = 16 * TILE_QUERIES
_WINDOW_ROWS = 768
_STRIPS_AT_ONCE = 16
_MOST_DISTANCES = 1 << 20
_LONGEST_TASK_SECONDS = 0.2

_Windows = Callable[[slice, int], Iterator[tuple[int, Array]]]
"""Yields a strip's distances from some row on, as the first column and a block of columns."""


class _Sums(NamedTuple):
    labels: Array
    starts: Array
    running: Array
    own: Array
    nearest: Array


def silhouettes(X: Any, labels: Array, metric: Any, options: Mapping[str, Any]) -> Array:
    """Return each row's silhouette. The labels count from 0, and none is unused."""
    order, sizes = labels.argsort(kind="stable"), np.bincount(labels)
    n_rows, starts = len(labels), np.r_[0, sizes.cumsum()]
    running, own = np.zeros((2, n_rows))
    sums = _Sums(frozen(labels[order]), frozen(starts), running, own, np.full(n_rows, np.inf))
    windows, seconds_per_row, is_symmetric = _measure_by(X, order, metric, options)
    length = min(_STRIP_ROWS, int(_LONGEST_TASK_SECONDS / (seconds_per_row or 1e-3)))
    if is_symmetric and 2 * TILE_QUERIES * len(sizes) < n_rows:
        _sum_halves(windows, length, seconds_per_row, sums)
    else:
        length = length if is_symmetric else min(length, _MOST_DISTANCES // n_rows)
        run_tasks(
            lambda strip: _sum_strip(windows, strip, np.empty(0), sums),
            blocks(n_rows, length),
            seconds=n_rows * seconds_per_row,
        )
    others = sizes[sums.labels] - 1
    with np.errstate(invalid="ignore"):
        within = own / others
        values = (sums.nearest - within) / np.maximum(sums.nearest, within)
    result = np.empty(n_rows)
    result[order] = np.where((others == 0) | (sums.nearest == within), 0, values)
    if np.isnan(result).any():
        raise ValueError("The metric gives NaN or infinity for some pair of rows. Choose another.")
    return result


def _measure_by(
    X: Any, order: Array, metric: Any, options: Mapping[str, Any]
) -> tuple[_Windows, float, bool]:
    """Return the windows of the sorted rows, the time for a row, and whether they are symmetric."""
    if metric == "precomputed":

        def given(strip: slice, start: int) -> Iterator[tuple[int, Array]]:
            rows = as_dense(X[order[strip]])
            yield 0, rows.take(order, axis=1).astype(np.float64, copy=False)

        return given, len(order) * 1e-9, False
    X = X[order]
    space = make_space(X, metric, options)
    if not isinstance(space, DenseSpace):

        def whole(strip: slice, start: int) -> Iterator[tuple[int, Array]]:
            out = np.empty((strip.stop - strip.start, len(order)))
            space.fill(space.prepare(X[strip]), slice(0, len(out)), out)
            yield 0, out

        return whole, space.seconds_per_query, False
    spans = blocks(len(order), _WINDOW_ROWS)
    panels = [DenseBlocks(space.metric.formula, space.rows.take(span)) for span in spans]

    def windowed(strip: slice, start: int) -> Iterator[tuple[int, Array]]:
        queries, n_queries = space.prepare(X[strip]), strip.stop - strip.start
        buffer = np.empty(n_queries * _WINDOW_ROWS)
        for place in range(start // _WINDOW_ROWS, len(spans)):
            first = spans[place].start
            out = buffer[: n_queries * (spans[place].stop - first)].reshape(n_queries, -1)
            panels[place].fill(queries, out, max(start - first, 0))
            yield first, out

    return windowed, space.seconds_per_query, True


def _sum_strip(windows: _Windows, strip: slice, columns: Array, sums: _Sums) -> Array:
    start = strip.start if len(columns) else 0
    for first, distances in windows(strip, start):
        _sum_window(distances, strip.start, first, start, columns, sums)
    return columns


def _sum_halves(windows: _Windows, length: int, seconds_per_row: float, sums: _Sums) -> None:
    n_rows, starts = len(sums.labels), sums.starts.tolist()
    strips = [
        slice(start + block.start, start + block.stop)
        for start, stop in pairwise(starts)
        for block in blocks(stop - start, length)
    ]
    to_cluster = np.zeros(n_rows)
    for wave in blocks(len(strips), _STRIPS_AT_ONCE):
        all_columns = run_tasks(
            lambda strip: _sum_strip(windows, strip, np.zeros(n_rows), sums),
            strips[wave],
            seconds=min(n_rows, _STRIPS_AT_ONCE * length) * seconds_per_row,
        )
        for strip, columns in zip(strips[wave], all_columns, strict=True):
            to_cluster[strip.stop :] += columns[strip.stop :]
            label = sums.labels[strip.start]
            start, stop = starts[label], starts[label + 1]
            if strip.stop == stop:
                sums.own[start:stop] += to_cluster[start:stop]
                later = sums.nearest[stop:]
                np.minimum(later, to_cluster[stop:] / (stop - start), out=later)
                to_cluster[stop:] = 0


@kernel(reorder=True)
def _sum_window(
    distances: Array, first_row: int, first_column: int, start: int, columns: Array, sums: _Sums
) -> None:
    """Add a window to its rows' sums, from a start on, and to ``columns`` if there are any."""
    start, stop = max(start, first_column), first_column + distances.shape[1]
    for row in range(first_row, first_row + len(distances)):
        line = distances[row - first_row]
        if first_column <= row < stop:
            line[row - first_column] = 0
        for label in range(sums.labels[start], sums.labels[stop - 1] + 1):
            begin, end = max(start, sums.starts[label]), min(stop, sums.starts[label + 1])
            part, total = line[begin - first_column : end - first_column], sums.running[row]
            for place in range(len(part)):
                total += part[place]
            sums.running[row] = total if end < sums.starts[label + 1] else 0
            if end == sums.starts[label + 1] and label == sums.labels[row]:
                sums.own[row] = total
            elif end == sums.starts[label + 1]:
                mean = total / (end - sums.starts[label])
                sums.nearest[row] = mean if np.isnan(mean) else min(sums.nearest[row], mean)
        part, totals = line[start - first_column :], columns[start:stop]
        for place in range(len(totals)):
            totals[place] += part[place]
