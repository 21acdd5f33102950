"""Threaded products of a sparse matrix with dense ones, in float64.

The dense operand is cut into panels of a few columns. A panel stays in cache while every sparse
line gathers from it, and each result is written once, so threads share nothing.
"""

from functools import cached_property
from typing import Any

import numpy as np

from briskit._engines.sparse_lines import Lines, lines_of
from briskit._primitives.vectors import Vector, lane_at, load, multiply_add, repeat, store
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks, thread_count

_NARROW, _WIDE = 8, 16
_SECONDS_PER_ENTRY = 1.5e-9
_ENTRIES_PER_TASK = 1 << 22


class SparseProducts:
    """A canonical CSR or CSC matrix, which is stored the other way too once that is needed."""

    def __init__(self, X: Any) -> None:
        self._X = X

    @cached_property
    def _rows(self) -> Lines:
        return lines_of(self._X.tocsr())

    @cached_property
    def _columns(self) -> Lines:
        return lines_of(self._X.tocsc())

    def times(self, right: Array) -> Array:
        """Return ``X @ right``."""
        return _multiply(right, self._rows)

    def transposed_times(self, right: Array) -> Array:
        """Return ``X.T @ right``."""
        return _multiply(right, self._columns)

    def there_and_back(self, right: Array, *, transposed_first: bool) -> Array:
        """Return ``X.T @ (X @ right)`` or ``X @ (X.T @ right)``, never holding the inner whole."""
        both = self._rows, self._columns
        return _multiply(right, *(both[::-1] if transposed_first else both))


def _multiply(right: Array, *factors: Lines) -> Array:
    """Multiply by each of the factors in turn."""
    n_columns = right.shape[1]
    out = np.empty((len(factors[-1].starts) - 1, n_columns))
    lanes = 1 if n_columns == 1 else _NARROW if n_columns <= _NARROW else _WIDE
    panel = aligned_empty((len(right), lanes), np.float64)
    between = [aligned_empty((len(f.starts) - 1, lanes), np.float64) for f in factors[:-1]]
    for columns in blocks(n_columns, lanes):
        width = columns.stop - columns.start
        panel[:, :width] = right[:, columns]
        panel[:, width:] = 0
        source = panel
        for lines, target in zip(factors[:-1], between, strict=True):
            _multiply_panel(lines, source, target, 0)
            source = target
        _multiply_panel(factors[-1], source, out, columns.start)
    return out


def _multiply_panel(lines: Lines, panel: Array, out: Array, column: int) -> None:
    panel, n_entries = frozen(panel), int(lines.starts[-1])
    seconds = _SECONDS_PER_ENTRY * (n_entries + 4 * len(out))
    ends = [0, len(out)]
    if seconds > 1e-4:
        n_tasks = max(4 * thread_count(), n_entries // _ENTRIES_PER_TASK)
        ends[1:1] = lines.starts.searchsorted(np.arange(1, n_tasks) * n_entries // n_tasks).tolist()
    run_tasks(
        lambda task: _gather(lines, ends[task], ends[task + 1], panel, out, column),
        range(len(ends) - 1),
        seconds=seconds,
    )


@kernel(inline=True)
def _gather_lanes(
    lines: Lines, span: range, panel: Array, out: Array, column: int, zero: Vector
) -> None:
    lanes, stride = panel.shape[1], out.shape[1]
    for line in span:
        start, stop = lines.starts[line], lines.starts[line + 1]
        even = odd = zero
        for at in range(start + 1, stop, 2):
            a, b = np.uintp(at - 1), np.uintp(at)
            first = load(panel, as_index(lines.positions[a]) * lanes, zero)
            second = load(panel, as_index(lines.positions[b]) * lanes, zero)
            even = multiply_add(first, lines.values[a], even)
            odd = multiply_add(second, lines.values[b], odd)
        if (stop - start) & 1:
            last = load(panel, as_index(lines.positions[stop - 1]) * lanes, zero)
            even = multiply_add(last, lines.values[stop - 1], even)
        total = even + odd
        if column + lanes <= stride:
            store(out, line * stride + column, total)
        else:
            for lane in range(stride - column):
                out[line, column + lane] = lane_at(total, lane)


@kernel
def _gather(lines: Lines, start: int, stop: int, panel: Array, out: Array, column: int) -> None:
    span = range(start, stop)
    if panel.shape[1] == _WIDE:
        _gather_lanes(lines, span, panel, out, column, repeat(0.0, _WIDE))
    elif panel.shape[1] == _NARROW:
        _gather_lanes(lines, span, panel, out, column, repeat(0.0, _NARROW))
    else:
        _gather_lanes(lines, span, panel, out, column, repeat(0.0, 1))
