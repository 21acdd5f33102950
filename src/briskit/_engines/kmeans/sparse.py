"""Sparse rows, measured through their products with the centres."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.kmeans.sums import Sums, sum_moves
from briskit._engines.sparse_lines import Lines, lines_of
from briskit._primitives.vectors import (
    gather,
    lane_numbers,
    load,
    multiply_add,
    repeat,
    store,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel, kernel_type
from briskit._runtime.threads import blocks, run_tasks

_LANES = 8
_TASK_PRODUCTS = 1 << 21
_ROUNDING = 2.0**-46


class _Centres(NamedTuple):
    columns: Array
    """Shape (groups, columns, lanes): a group of centres, transposed."""
    sizes: Array


@kernel_type
class _Entries(NamedTuple):
    lines: Lines

    def add_term(self, row: int, cluster: int, weight: float, line: Array) -> None:
        for entry in range(self.lines.starts[row], self.lines.starts[1:][row]):
            line[self.lines.positions[entry]] += self.lines.values[entry] * weight


class SparsePoints:
    """The rows of a canonical CSR matrix."""

    estimate_type: Any = np.float64

    def __init__(self, X: Any) -> None:
        self._X, self.n_rows, self.n_stored = X, X.shape[0], X.nnz
        # Only a column that every row stores can have an offset, which would cancel in products.
        is_full = np.bincount(X.indices, minlength=X.shape[1]) == self.n_rows
        self._origin = frozen(X[:1].toarray()[0] * is_full, np.float64)
        self._lines = lines_of(X)
        if is_full.any():
            self._lines = self._lines._replace(values=frozen(X.data - self._origin[X.indices]))

    def take(self, rows: Array) -> Array:
        """Return some rows, dense and in float64."""
        return self._X[rows].astype(np.float64).toarray()

    def estimator(self, centres: Array) -> Callable[[slice, Array], None]:
        """Return a function that writes a block's columns of a table of squared distances."""
        packed = self._pack(centres)
        return lambda block, out: _measure_all(
            self._lines, block.start, block.stop, packed, np.empty(_LANES), out
        )

    def labeller(self) -> Callable[[Array], Array]:
        """Return a function from centres to each row's nearest. Ties go to the lowest index."""

        def label(centres: Array) -> Array:
            packed, labels = self._pack(centres), np.empty(self.n_rows, np.int32)

            def label_block(block: slice) -> None:
                least = np.full(block.stop - block.start, np.inf)
                _label_all(self._lines, block.start, packed, np.empty(_LANES), least, labels[block])

            self._for_blocks(label_block, len(packed.sizes))
            return labels

        return label

    def squared_distances(self, centres: Array, labels: Array) -> Array:
        """Return the squared distance from each row to the centre that it is labelled with."""
        centres, labels, out = frozen(centres - self._origin), frozen(labels), np.empty(self.n_rows)
        sizes = frozen(np.square(centres).sum(axis=1))
        self._for_blocks(
            lambda block: _measure_own(
                self._lines, block.start, centres, sizes, labels[block], out[block]
            ),
            _LANES,
        )
        return out

    def sum_moves(
        self, labels: Array, wanted: Array, weights: Array, centres: Array
    ) -> Sums | None:
        """Change the labels, and return any change in the clusters' offsets from their centres."""
        sums = sum_moves(
            _Entries(self._lines), self.n_stored, labels, wanted, weights, centres.shape
        )
        if sums:
            for cluster in np.flatnonzero(sums.weights):
                sums.terms[cluster] -= sums.weights[cluster] * (centres[cluster] - self._origin)
        return sums

    def _pack(self, centres: Array) -> _Centres:
        n_groups, centres = -(-len(centres) // _LANES), frozen(centres)
        columns = aligned_empty((n_groups, centres.shape[1], _LANES), np.float64)
        sizes = np.full((n_groups, _LANES), np.inf)
        run_tasks(
            lambda group: _transpose(
                centres[group * _LANES :][:_LANES], self._origin, columns[group], sizes[group]
            ),
            range(n_groups),
            seconds=columns.size * 1e-9,
        )
        return _Centres(frozen(columns), frozen(sizes.ravel()))

    def _for_blocks(self, task: Callable[[slice], None], n_centres: int) -> None:
        products = (self.n_stored + self.n_rows) * n_centres
        length = max(self.n_rows * _TASK_PRODUCTS // products, 256)
        run_tasks(task, blocks(self.n_rows, length), seconds=products * 3e-10)


@kernel
def _transpose(centres: Array, origin: Array, columns: Array, sizes: Array) -> None:
    totals = repeat(0.0, _LANES)
    starts = min(lane_numbers(_LANES), len(centres) - 1) * len(origin)
    for column in range(len(origin)):
        values = gather(centres, starts, column) - origin[column]
        store(columns, column * _LANES, values)
        totals = multiply_add(values, values, totals)
    store(sizes, 0, where(lane_numbers(_LANES) < len(centres), totals, np.inf))


@kernel(inline=True)
def _score_group(lines: Lines, row: int, centres: _Centres, group: int, scores: Array) -> None:
    """Write the squared distances to a group of centres, less the row's own squared length."""
    products, columns = repeat(0.0, _LANES), centres.columns[group]
    for entry in range(np.uint64(lines.starts[row]), np.uint64(lines.starts[row + 1])):
        values = load(columns, np.int64(lines.positions[entry]) * _LANES, _LANES)
        products = multiply_add(values, lines.values[entry], products)
    store(scores, 0, multiply_add(products, -2, load(centres.sizes, group * _LANES, _LANES)))


@kernel
def _measure_all(
    lines: Lines, start: int, stop: int, centres: _Centres, scores: Array, out: Array
) -> None:
    for row in range(start, stop):
        size = 0.0
        for value in lines.values[lines.starts[row] : lines.starts[row + 1]]:
            size += value * value
        for group in range(len(centres.columns)):
            _score_group(lines, row, centres, group, scores)
            for lane in range(min(_LANES, len(out) - group * _LANES)):
                total = scores[lane] + size
                out[group * _LANES + lane, row] = total if total > size * _ROUNDING else 0


@kernel
def _label_all(
    lines: Lines, start: int, centres: _Centres, scores: Array, least: Array, labels: Array
) -> None:
    labels[:] = 0
    for group in range(len(centres.columns)):
        for row in range(len(labels)):
            _score_group(lines, start + row, centres, group, scores)
            lowest, label = least[row], labels[row]
            for lane in range(_LANES):
                label = group * _LANES + lane if scores[lane] < lowest else label
                lowest = min(lowest, scores[lane])
            least[row], labels[row] = lowest, label


@kernel
def _measure_own(
    lines: Lines, start: int, centres: Array, sizes: Array, labels: Array, out: Array
) -> None:
    for row in range(len(labels)):
        centre, size = centres[labels[row]], sizes[labels[row]]
        stored, unseen = 0.0, size
        for entry in range(lines.starts[start + row], lines.starts[start + row + 1]):
            value = centre[lines.positions[entry]]
            stored += (lines.values[entry] - value) ** 2
            unseen -= value * value
        out[row] = stored + (unseen if unseen > size * _ROUNDING else 0)
