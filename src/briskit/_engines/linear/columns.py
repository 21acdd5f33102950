"""Threaded copies of some columns of a matrix, or of a sparse matrix in its other format."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.sparse_lines import lines_of
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks, thread_count

_BLOCK_VALUES = 1 << 15
_VALUES_PER_TASK = 2e7


def take_columns(X: Any, picks: Array | None, columns: Array) -> Any:
    """Return a copy of some columns of the picked rows. A sparse X is best given as CSC."""
    if not isinstance(X, np.ndarray):
        return X[:, columns] if picks is None else X[:, columns][picks]
    if not X.flags.c_contiguous:
        return X[:, columns] if picks is None else X[np.ix_(picks, columns)]
    out = np.empty((len(X) if picks is None else len(picks), len(columns)), X.dtype)
    rows = np.arange(len(X)) if picks is None else picks
    source, rows, columns = frozen(X), frozen(rows, np.int64), frozen(columns, np.int64)
    cuts = blocks(len(out), _BLOCK_VALUES // max(1, len(columns)))
    run_tasks(
        lambda cut: _gather(source, rows[cut], columns, out[cut]), cuts, seconds=2e-9 * out.size
    )
    return out


def other_format(X: Any, picks: Array | None = None) -> Any:
    """Return the picked rows of a CSR matrix as CSC, or a CSC matrix as CSR, in float64."""
    by_row = X if X.format == "csr" else X.T
    lines, (n_rows, n_columns) = lines_of(by_row), by_row.shape
    rows = frozen(np.arange(n_rows) if picks is None else picks, np.int64)
    if max(len(rows), X.nnz * -(-len(rows) // n_rows)) >= 2**31:
        return (X if picks is None else X[picks]).asformat("csc" if X.format == "csr" else "csr")
    # The cut changes nothing in the result. Each task has a counter for every column.
    n_tasks = max(thread_count(), int(X.nnz / _VALUES_PER_TASK)) if X.nnz > 4 * n_columns else 1
    cuts, seconds = blocks(len(rows), -(-len(rows) // n_tasks)), 1e-9 * X.nnz
    ends = np.zeros((len(cuts), n_columns), np.int64)
    tasks = list(zip(cuts, ends, strict=True))
    run_tasks(lambda task: _count(*lines[:2], rows[task[0]], task[1]), tasks, seconds=seconds)
    starts = np.zeros(n_columns + 1, np.int64)
    np.cumsum(ends.sum(axis=0), out=starts[1:])
    ends[:] = starts[:-1] + (ends.cumsum(axis=0) - ends)
    out = np.empty(starts[-1]), np.empty(starts[-1], np.int32)
    run_tasks(
        lambda task: _scatter(*lines, rows[task[0]], task[0].start, task[1], *out),
        tasks,
        seconds=4 * seconds,
    )
    narrow = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    result = sparse.csc_array((*out, narrow), (len(rows), n_columns))
    return result if X.format == "csr" else result.T


@kernel
def _gather(X: Array, rows: Array, columns: Array, out: Array) -> None:
    for i in range(len(rows)):
        row = X[rows[i]]
        for j in range(len(columns)):
            out[i, j] = row[np.uintp(columns[j])]


@kernel
def _count(starts: Array, positions: Array, rows: Array, counts: Array) -> None:
    for row in rows:
        for at in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            counts[positions[at]] += 1


@kernel
def _scatter(
    starts: Array,
    positions: Array,
    values: Array,
    rows: Array,
    first: int,
    ends: Array,
    new_values: Array,
    new_positions: Array,
) -> None:
    for i in range(len(rows)):
        for at in range(np.uintp(starts[rows[i]]), np.uintp(starts[rows[i] + 1])):
            place = np.uintp(ends[positions[at]])
            new_values[place], new_positions[place] = values[at], first + i
            ends[positions[at]] += 1
