"""Whole rows of distances between sparse rows, through an inverted index.

A query touches only the rows that share a column with it. Each distance then follows from that
overlap and the two rows' sizes, unless that would cancel: such a pair is merged and measured.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.sparse_lines import Lines, lines_of
from briskit._engines.spatial.sparse_rows import SparseRows
from briskit._primitives.vectors import load, repeat, set_lanes, store, take_lane
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

_LANES = 8


class SparseBlocks:
    """Reference rows, by row and by column."""

    def __init__(self, formula: Any, rows: SparseRows, n_columns: int) -> None:
        starts, positions, values = rows.lines
        arrays = (
            values,
            positions.view(np.int32),
            starts.astype(sparse.get_index_dtype(maxval=len(values))),
        )
        self._columns = lines_of(sparse.csr_array(arrays, (len(starts) - 1, n_columns)).tocsc())
        self._longest = int(np.diff(starts).max())
        self._formula = formula
        self._rows = rows._replace(
            sizes=_padded(rows.sizes),
            shifts=_padded(rows.shifts),
            projections=_padded(rows.projections),
        )

    def work_per_query(self) -> float:
        """Return how many stored values a query like the reference rows touches."""
        lengths = np.diff(self._columns.starts).astype(np.float64)
        return float(np.square(lengths).sum()) / (len(self._rows.lines.starts) - 1)

    def fill(self, queries: SparseRows, block: slice, out: Array) -> None:
        """Write the distances of a block of queries."""
        longest = int(np.diff(queries.lines.starts[block.start : block.stop + 1]).max())
        merged = np.empty((2, self._longest + longest + 1))
        totals = np.zeros(len(self._rows.sizes))
        _fill_distances(
            self._formula, self._rows, self._columns, queries, block.start, totals, merged, out
        )


def _padded(values: Array) -> Array:
    return frozen(np.concatenate([values, np.zeros(_LANES)]))


@kernel(inner=True)
def _merged_distance(
    formula: Any, rows: SparseRows, row: int, queries: SparseRows, query: int, merged: Array
) -> float:
    """Lay the columns that either row stores side by side, and measure them as dense rows."""
    a, b, x, y = rows.lines, queries.lines, merged[0], merged[1]
    i, j, length, unseen = a.starts[row], b.starts[query], 0, rows.centre_size
    while i < a.starts[row + 1] or j < b.starts[query + 1]:
        in_a = np.int64(a.positions[i]) if i < a.starts[row + 1] else 1 << 40
        in_b = np.int64(b.positions[j]) if j < b.starts[query + 1] else 1 << 40
        centre = rows.centre[min(in_a, in_b)] if len(rows.centre) else 0.0
        x[length] = (a.values[i] if in_a <= in_b else 0.0) - rows.shifts[row] * centre
        y[length] = (b.values[j] if in_b <= in_a else 0.0) - queries.shifts[query] * centre
        i, j, length, unseen = (
            i + (in_a <= in_b),
            j + (in_b <= in_a),
            length + 1,
            unseen - centre**2,
        )
    # One more column stands for the centre in all the others.
    x[length] = -rows.shifts[row] * math.sqrt(max(unseen, 0.0))
    y[length] = -queries.shifts[query] * math.sqrt(max(unseen, 0.0))
    return formula.measure(x[: length + 1], y[: length + 1], rows.sizes[row], queries.sizes[query])


@kernel(inline=True)
def _add_overlaps(formula: Any, columns: Lines, queries: Lines, query: int, totals: Array) -> None:
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        column, y = np.int64(queries.positions[entry]), load(queries.values, entry, 1)
        rows = columns.positions[columns.starts[column] : columns.starts[column + 1]]
        values = columns.values[columns.starts[column] :]
        for position in range(len(rows)):
            row = np.int64(rows[position])
            store(totals, row, formula.overlap(load(totals, row, 1), load(values, position, 1), y))


@kernel
def _fill_distances(
    formula: Any,
    rows: SparseRows,
    columns: Lines,
    queries: SparseRows,
    first_query: int,
    totals: Array,
    merged: Array,
    out: Array,
) -> None:
    n_rows = out.shape[1]
    for query in range(first_query, first_query + len(out)):
        _add_overlaps(formula, columns, queries.lines, query, totals)
        shift, y_size, line = queries.shifts[query], queries.sizes[query], out[query - first_query]
        per_row_shift = queries.projections[query] - shift * rows.centre_size
        for first in range(0, n_rows, _LANES):
            overlap = load(totals, first, _LANES)
            if len(rows.centre):
                overlap = overlap - load(rows.projections, first, _LANES) * shift
                overlap = overlap - load(rows.shifts, first, _LANES) * per_row_shift
            distances = formula.from_overlap(overlap, load(rows.sizes, first, _LANES), y_size)
            if first + _LANES <= n_rows:
                store(line, first, distances)
            else:
                store(totals, first, distances)
                for row in range(first, n_rows):
                    line[row] = totals[row]
            store(totals, first, repeat(0.0, _LANES))
            doubted = set_lanes(~(distances >= 0))
            while doubted:
                lane, doubted = take_lane(doubted)
                if first + lane < n_rows:
                    line[first + lane] = _merged_distance(
                        formula, rows, first + lane, queries, query, merged
                    )
