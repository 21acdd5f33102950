"""A design matrix: chosen rows of X, less an origin, with a constant column. X is not copied."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from briskit._engines.linear.columns import other_format, take_columns
from briskit._engines.linear.lazy import lazy
from briskit._engines.linear.rows import DenseRows, SparseRows
from briskit._engines.sparse_lines import lines_of
from briskit._primitives.row_tiles import WIDE, padded
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks, thread_count

NOTHING = frozen(np.empty(0))
"""Stands for absent weights, so that kernels are compiled once."""
_NO_SINGLES, _NO_PICKS = frozen(np.empty(0, np.float32)), frozen(np.empty(0, np.int64))

_ORIGIN_ROWS = 7
_TILE_VALUES = 2560  # with the coefficients and sums, within the first-level cache
_SHORTEST_TASK, _LONGEST_TASK, _TASKS = 300e-6, 0.1, 16
_SUMS_IN_HAND = 64e6  # bytes
_TINY_MATRIX = 1 << 14
_OF_PICKS = ("_csc", "_transposed")


class Scratch(NamedTuple):
    """What one task needs to read blocks of rows."""

    tile: Array
    starts: Array
    margins: Array


def is_dense_enough(X: Any) -> bool:
    """Return whether a sparse matrix takes about as much room as its array would."""
    return bool(X.nnz >= 0.4 * X.shape[0] * X.shape[1])


def best_storage(X: Any) -> Any:
    """Return a sparse matrix as an array, if it is tiny or hardly sparse."""
    if isinstance(X, np.ndarray):
        return X
    return X.toarray("C") if X.shape[0] * X.shape[1] <= _TINY_MATRIX or is_dense_enough(X) else X


class Design:
    """Rows of a float array or of a canonical sparse matrix.

    Parameters
    ----------
    X : ndarray or sparse matrix
        Its values need not be finite: any that is not shows in every sum over its row.
    picks : ndarray of int, optional
        The rows to use, in order. Weights and targets then have one entry for each of them.
    origin : ndarray, optional
        Subtracted from each row. For sparse X it must be 0 in columns that are not full.
    constant : float
        The value of the last column.
    """

    def __init__(
        self, X: Any, picks: Array | None = None, origin: Array | None = None, constant: float = 1.0
    ) -> None:
        self.is_dense = isinstance(X, np.ndarray)
        self._given, self.picks, self.constant = X, picks, constant
        self.n_rows: int = X.shape[0] if picks is None else len(picks)
        self.n_columns: int = X.shape[1]
        self.origin = np.zeros(self.n_columns) if origin is None else origin
        self.width = padded(self.n_columns + 1)
        self.row_length: float = self.width if self.is_dense else 1 + X.nnz / X.shape[0]
        self._runs_down_columns = not (self.is_dense or X.format == "csr" or self.origin.any())

    @lazy
    def X(self) -> Any:
        """Return all the rows, as an array or a CSR matrix."""
        is_ready = self.is_dense or self._given.format == "csr"
        return self._given if is_ready else other_format(self._given)

    @lazy
    def rows(self) -> Any:
        """Return the rows as kernels take them."""
        picks = _NO_PICKS if self.picks is None else frozen(self.picks, np.int64)
        return self._dense_rows(picks) if self.is_dense else self._sparse_rows(picks)

    @lazy
    def _csc(self) -> Any:
        if self._given.format == "csr":
            return other_format(self._given, self.picks)
        return self._given if self.picks is None else other_format(self.X, self.picks)

    @lazy
    def _transposed(self) -> "Design":
        return Design(self._csc.T, constant=0.0)

    def take_columns(self, columns: Array) -> Any:
        """Return some columns of the picked rows as they are, in an array or a CSC matrix."""
        if self.is_dense:
            return take_columns(self.X, self.picks, columns)
        return self._csc if len(columns) == self.n_columns else self._csc[:, columns]

    def _dense_rows(self, picks: Array) -> DenseRows:
        values, row_step, column_step = _flatten(self.X)
        origin = np.zeros(self.width)
        origin[: self.n_columns], origin[self.n_columns] = self.origin, -self.constant
        both = (values, _NO_SINGLES) if values.itemsize == 8 else (NOTHING, values)
        return DenseRows(*both, row_step, column_step, self.n_columns, picks, origin)

    def _sparse_rows(self, picks: Array) -> SparseRows:
        starts, positions, values = lines_of(self.X)
        if self.origin.any():
            values = frozen(values - self.origin[self.X.indices])
        return SparseRows(starts, positions, values, self.n_columns, picks, float(self.constant))

    def take(self, positions: Array) -> "Design":
        """Return the design of some of these rows."""
        part = object.__new__(Design)
        picks = frozen(positions if self.picks is None else self.picks[positions], np.int64)
        rows = self.rows._replace(picks=picks)
        kept = {name: value for name, value in vars(self).items() if name not in _OF_PICKS}
        vars(part).update(kept, picks=picks, n_rows=len(picks), rows=rows, _runs_down_columns=False)
        return part

    def seconds(self, n_vectors: int = 1) -> float:
        """Return a rough time for one thread to multiply by some vectors, and add up the rows."""
        if self.is_dense:
            per_value = 0.3 + 0.15 * n_vectors
        else:
            per_value = 1.5 if n_vectors == 1 else 2.5 * padded(n_vectors) / WIDE
        return 1e-9 * self.n_rows * (self.row_length * per_value + 3 * n_vectors)

    def scratch(self, n_vectors: int) -> Scratch:
        """Return the buffers of one task."""
        if not self.is_dense:
            height, tile = 4 * WIDE, np.zeros((1, padded(n_vectors)))
        else:
            # Short runs down the columns of a Fortran array would defeat the prefetcher.
            fewest = 64 if self.rows.column_step != 1 else 32 if n_vectors > 1 else WIDE
            height = padded(min(max(_TILE_VALUES // self.width, fewest), self.n_rows))
            tile = aligned_empty((height, self.width), np.float64)
        return Scratch(tile, np.empty(height, np.int64), np.zeros((n_vectors, height)))

    def zeros(self, n_vectors: int) -> Array:
        """Return vectors of zeros, in the layout that the kernels take."""
        if self.is_dense:
            return np.zeros((n_vectors, self.width))
        return np.zeros((self.n_columns + 1, 1 if n_vectors == 1 else padded(n_vectors)))

    def view(self, laid_out: Array, n_vectors: int) -> Array:
        """Return a view of shape (n_vectors, n_columns + 1) on an array from :meth:`zeros`."""
        return (laid_out if self.is_dense else laid_out.T)[:n_vectors, : self.n_columns + 1]

    def lay_out(self, vectors: Array) -> Array:
        """Return vectors of shape (n_vectors, n_columns + 1) as the kernels take them."""
        laid_out = self.zeros(len(vectors))
        self.view(laid_out, len(vectors))[:] = vectors
        return laid_out

    def multiply(self, coef: Array) -> Array:
        """Return the product of each row with each row of ``coef``, as (n_rows, n_vectors)."""
        if self._runs_down_columns:
            return self._transposed.combine(coef[:, :-1])[:, :-1].T + self.constant * coef[:, -1]
        laid_out, out, rows = self.lay_out(coef), np.empty((self.n_rows, len(coef))), self.rows
        seconds = 0.7 * self.seconds(len(coef))
        run_tasks(
            lambda cut: _multiply(
                rows, cut.start, cut.stop, laid_out, *self.scratch(len(coef)), out
            ),
            cut_rows(self.n_rows, seconds, 0),
            seconds=seconds,
        )
        return out

    def combine(self, factors: Array, *, squares: bool = False) -> Array:
        """Return the sum of the rows, or of their squares, weighted by each row of ``factors``."""
        if self._runs_down_columns and not squares:
            products = self._transposed.multiply(np.pad(factors, ((0, 0), (0, 1))))
            return np.column_stack((products.T, self.constant * factors.sum(axis=1)))
        factors, count, rows = frozen(factors, np.float64), len(factors), self.rows

        def add_up(cut: slice) -> Array:
            sums = self.zeros(count)
            _combine(rows, cut.start, cut.stop, factors, squares, *self.scratch(count), sums)
            return sums

        size = count * self.width
        return self.view(sum_over_rows(add_up, self.n_rows, 0.7 * self.seconds(count), size), count)


def typical_row(X: Any, picks: Array | None) -> Array:
    """Return an origin among the rows, which is exact for a constant column.

    For sparse X it is 0, but for full columns that lie far from 0.
    """
    n_rows = X.shape[0] if picks is None else len(picks)
    if getattr(X, "format", "") == "csc" and np.diff(X.indptr).max() < n_rows:
        return np.zeros(X.shape[1])
    rows = slice(None, None, -(-n_rows // _ORIGIN_ROWS))
    sample = X[rows if picks is None else picks[rows]]
    if isinstance(X, np.ndarray):
        return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    sample, origin = sample.tocsr(), np.zeros(X.shape[1])
    for column in np.flatnonzero(np.bincount(sample.indices) == sample.shape[0]):
        values = sample.data[sample.indices == column]
        low, high = float(values.min()), float(values.max())
        origin[column] = low if high - low < 0.3 * abs(low) else 0.0
    if origin.any():
        columns = np.flatnonzero(origin)
        counts = np.bincount(
            take_columns(X, picks, columns).tocsr().indices, minlength=len(columns)
        )
        origin[columns[counts < n_rows]] = 0.0
    return origin


def cut_rows(n_rows: int, seconds: float, size: int) -> list[slice]:
    """Cut a job into tasks by its size alone. Each returns ``size`` numbers, to be added up."""
    each = max(min(max(seconds / _TASKS, _SHORTEST_TASK), _LONGEST_TASK), size * 16e-9)
    n_tasks = 1 << max(0, int(seconds / each).bit_length() - 1)
    return blocks(n_rows, padded(-(-n_rows // n_tasks)))


def sum_over_rows(task: Callable[[slice], Array], n_rows: int, seconds: float, size: int) -> Array:
    """Return the sum of the task's results, added in an order that no thread count changes."""
    cuts = cut_rows(n_rows, seconds, size)
    if len(cuts) == 1:
        return task(cuts[0])
    n_threads = thread_count()
    in_hand = n_threads * max(1, int(_SUMS_IN_HAND / (8 * size * n_threads)))
    total: Any = None
    for wave in blocks(len(cuts), in_hand):
        parts = run_tasks(task, cuts[wave], seconds=seconds * len(cuts[wave]) / len(cuts))
        with np.errstate(invalid="ignore", over="ignore"):
            for part in parts:
                total = part if total is None else np.add(total, part, out=total)
    return total


def _flatten(X: Array) -> tuple[Array, int, int]:
    """Return the memory that X spans, and the steps in it to the next row and the next column."""
    if X.flags.c_contiguous:
        return frozen(X.reshape(-1)), X.shape[1], 1
    if X.flags.f_contiguous:
        return frozen(X.T.reshape(-1)), 1, X.shape[0]
    if not X.flags.aligned or any(step < 0 or step % X.itemsize for step in X.strides):
        return _flatten(X.copy("C"))
    row_step, column_step = (step // X.itemsize for step in X.strides)
    span = (X.shape[0] - 1) * row_step + (X.shape[1] - 1) * column_step + 1
    return frozen(as_strided(X, (span,), (X.itemsize,))), row_step, column_step


@kernel
def _multiply(
    rows: Any,
    start: int,
    stop: int,
    coef: Array,
    tile: Array,
    starts: Array,
    margins: Array,
    out: Array,
) -> None:
    for first in range(start, stop, len(starts)):
        block = first, min(len(starts), stop - first)
        rows.stage_block(block, tile, starts)
        rows.multiply_block(block, tile, coef, margins)
        lines = out[first:]
        for k in range(len(margins)):
            for i in range(block[1]):
                lines[i, k] = margins[k, i]


@kernel
def _combine(
    rows: Any,
    start: int,
    stop: int,
    factors: Array,
    squares: bool,
    tile: Array,
    starts: Array,
    margins: Array,
    sums: Array,
) -> None:
    for first in range(start, stop, len(starts)):
        block = first, min(len(starts), stop - first)
        for k in range(len(margins)):
            line = factors[k, first:]
            for i in range(block[1]):
                margins[k, i] = line[i]
        rows.stage_block(block, tile, starts)
        rows.add_block(block, tile, margins, squares, sums)
