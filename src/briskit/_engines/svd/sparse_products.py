"""Threaded products of a sparse matrix with dense ones, in float64.

The dense operand is cut into panels of a few columns. A panel stays in cache while every sparse
line gathers from it. No two threads write to one place.
"""

from bisect import bisect_left
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from briskit._engines.sparse_lines import Lines, lines_of
from briskit._primitives.vectors import Vector, lane_at, load, multiply_add, repeat, store
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks, thread_count

_NARROW, _WIDE = 8, 16
_SECONDS_PER_ENTRY = 1.5e-9
_ENTRIES_PER_TASK, _ENTRIES_PER_LINE = 1 << 25, 4
_ENTRIES_PER_SUM, _MOST_PARTS = 10, 16
_AND_BACK = -1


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
        """Return ``X.T @ (X @ right)`` or ``X @ (X.T @ right)``, never storing the inner one."""
        lines = self._columns if transposed_first else self._rows
        n_entries, out = int(lines.starts[-1]), np.empty(right.shape)
        # Each part has sums of its own, so their number follows from the size alone.
        n_parts = min(max(n_entries // (_ENTRIES_PER_SUM * len(right)), 1), _MOST_PARTS)
        parts = _cut(lines, max(1 << n_parts.bit_length() - 1, n_entries // _ENTRIES_PER_TASK))
        lanes, seconds = _lanes(right), 2 * _seconds(lines)

        def fill(columns: slice) -> None:
            panel = _panel(right[:, columns], lanes)

            def add_up(part: tuple[int, int]) -> Array:
                sums = aligned_empty(panel.shape, np.float64)
                sums[:] = 0
                _multiply_lines(lines, *part, panel, sums, _AND_BACK)
                return sums

            total, *others = run_tasks(add_up, parts, seconds=seconds)
            for sums in others:
                total += sums
            out[:, columns] = total[:, : columns.stop - columns.start]

        for columns in blocks(right.shape[1], lanes):
            fill(columns)
        return out


def _multiply(right: Array, lines: Lines) -> Array:
    out, lanes = np.empty((len(lines.starts) - 1, right.shape[1])), _lanes(right)
    if 2 * len(lines.positions) < len(right):  # the panels need only the rows that are met
        places = frozen(np.arange(len(lines.positions), dtype=lines.positions.dtype))
        right, lines = right[lines.positions], lines._replace(positions=places)
    seconds = _seconds(lines)
    n_tasks = (
        max(4 * thread_count(), lines.starts[-1] // _ENTRIES_PER_TASK) if seconds > 1e-4 else 1
    )
    parts = _cut(lines, n_tasks)

    def fill(columns: slice) -> None:
        panel = _panel(right[:, columns], lanes)
        run_tasks(
            lambda part: _multiply_lines(lines, *part, panel, out, columns.start),
            parts,
            seconds=seconds,
        )

    for columns in blocks(right.shape[1], lanes):
        fill(columns)
    return out


def _lanes(right: Array) -> int:
    return 1 if right.shape[1] == 1 else _NARROW if right.shape[1] <= _NARROW else _WIDE


def _panel(columns: Array, lanes: int) -> Array:
    panel = aligned_empty((len(columns), lanes), np.float64)
    panel[:, : columns.shape[1]], panel[:, columns.shape[1] :] = columns, 0
    return frozen(panel)


def _seconds(lines: Lines) -> float:
    return _SECONDS_PER_ENTRY * (int(lines.starts[-1]) + _ENTRIES_PER_LINE * len(lines.starts))


def _cut(lines: Lines, n_parts: int) -> list[tuple[int, int]]:
    """Return runs of lines that take about equally long."""
    n_lines = len(lines.starts) - 1

    def work_before(line: int) -> int:
        return int(lines.starts[line]) + _ENTRIES_PER_LINE * line

    shares = (work_before(n_lines) * part / n_parts for part in range(1, n_parts))
    ends = (bisect_left(range(n_lines), share, key=work_before) for share in shares)
    return list(pairwise([0, *ends, n_lines]))


@kernel(inline=True)
def _multiply_lanes(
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
        if column == _AND_BACK:
            for at in range(start, stop):
                target = as_index(lines.positions[np.uintp(at)]) * lanes
                value = lines.values[np.uintp(at)]
                store(out, target, multiply_add(total, value, load(out, target, zero)))
        elif column + lanes <= stride:
            store(out, line * stride + column, total)
        else:
            for lane in range(stride - column):
                out[line, column + lane] = lane_at(total, lane)


@kernel
def _multiply_lines(
    lines: Lines, start: int, stop: int, panel: Array, out: Array, column: int
) -> None:
    """Write each line's product from ``column`` on, or add it back along the line's entries."""
    span = range(start, stop)
    if panel.shape[1] == _WIDE:
        _multiply_lanes(lines, span, panel, out, column, repeat(0.0, _WIDE))
    elif panel.shape[1] == _NARROW:
        _multiply_lanes(lines, span, panel, out, column, repeat(0.0, _NARROW))
    else:
        _multiply_lanes(lines, span, panel, out, column, repeat(0.0, 1))
