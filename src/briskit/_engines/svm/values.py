"""Kernel values of a few rows against a run of columns: all that fitting and predicting need.

A *total* is folded over the features, and a *link* turns it into the kernel's value. Storage, fold
and link are chosen at run time, once for hundreds of values, so that one compilation serves all.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.sparse_lines import Lines
from briskit._primitives.distances import Cosine, FusedEuclidean, Manhattan
from briskit._primitives.elementary import exp2
from briskit._primitives.tiles import PANEL_BYTES, TILE_QUERIES, fold_tile
from briskit._primitives.vectors import Vector, lane_at, load, multiply_add, repeat, store
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

DENSE, SPARSE, TABLE = range(3)
PRODUCT, SQUARED_GAP, ABSOLUTE_GAP = range(3)
IDENTITY, DECAY, DECAY_FROM_PRODUCT, POWER, TANH = range(5)

PANEL_ROWS = PANEL_BYTES // 8
RUN = max(16, PANEL_ROWS)
"""Columns come in multiples of this, the last one repeated to fill up."""
SPREAD_LANES = 8
"""The sparse rows in hand are spread out side by side, with this many places for each feature."""
_LOG2_E = 1 / math.log(2)


class KernelForm(NamedTuple):
    """How kernel values are computed."""

    storage: int
    fold: int
    link: int
    gamma: float
    coef0: float
    degree: int


class KernelRows(NamedTuple):
    """Rows in one kind of storage; the other's arrays are empty."""

    values: Array
    """Dense rows, or a table of totals."""
    lines: Lines
    sizes: Array
    """Squared lengths."""


class KernelColumns(NamedTuple):
    """Some rows, chosen by ``ids`` and laid out for others to be compared with them."""

    ids: Array
    sizes: Array
    panels: Array
    lines: Lines


@kernel(inline=True)
def whole_runs(count: int) -> int:
    """Return the number of columns, padding included, that ``count`` rows take."""
    return (count + RUN - 1) // RUN * RUN


@kernel
def lay_out(rows: KernelRows, ids: Array, sizes: Array, panels: Array) -> None:
    """Write the sizes and, if there are any, the panels of the given rows."""
    for at in range(len(ids)):
        row = np.uintp(ids[at])
        sizes[at] = rows.sizes[row]
        panel, lane = np.uintp(at // PANEL_ROWS), np.uintp(at % PANEL_ROWS)
        for feature in range(panels.shape[1]):
            panels[panel, feature, lane] = rows.values[row, feature]


@kernel(inner=True)
def fill_values(
    form: KernelForm,
    rows: KernelRows,
    picks: Array,
    columns: KernelColumns,
    span: tuple[int, int],
    scratch: Array,
    out: Array,
) -> None:
    """Write a line of ``out`` for each of up to six picked rows, against a span of the columns.

    ``scratch`` holds a tile for dense rows. For sparse ones it is all zeros, before and after.
    """
    start, stop = span
    if form.storage == TABLE:
        _look_up(rows.values, picks, columns.ids[start:stop], out)
    elif form.storage == SPARSE and form.fold == PRODUCT:
        _sparse_products(rows.lines, picks, columns.lines, columns.ids[start:stop], scratch, out)
    elif form.storage == SPARSE:
        is_squared = form.fold == SQUARED_GAP
        _sparse_gaps(is_squared, rows.lines, picks, columns.lines, columns.ids[start:stop], out)
    else:
        panels = columns.panels[start // PANEL_ROWS : stop // PANEL_ROWS]
        if form.fold == PRODUCT:
            _dense_totals(Cosine(1.0, 0.0), rows.values, picks, panels, scratch, out)
        elif form.fold == SQUARED_GAP:
            _dense_totals(FusedEuclidean(2.0, 0.0), rows.values, picks, panels, scratch, out)
        else:
            _dense_totals(Manhattan(1.0, 0.0), rows.values, picks, panels, scratch, out)
    if form.link != IDENTITY:
        for line in range(len(picks)):
            _link(form, rows.sizes[picks[line]], columns.sizes[start:stop], out[line])


@kernel(inline=True)
def _link(form: KernelForm, size: float, sizes: Array, totals: Array) -> None:
    rate = form.gamma * _LOG2_E
    for at in range(0, len(sizes), RUN):
        x = load(totals, at, RUN)
        if form.link == POWER:
            x = _raise(multiply_add(x, form.gamma, form.coef0), form.degree)
        else:
            if form.link == DECAY_FROM_PRODUCT:
                x = multiply_add(x, -2.0, load(sizes, at, RUN) + size)
            elif form.link == TANH:
                x = multiply_add(x, form.gamma, form.coef0)
            x = exp2(x * (2 * _LOG2_E if form.link == TANH else -rate))
            if form.link == TANH:
                x = 1.0 - 2.0 / (x + 1.0)
        store(totals, at, x)


@kernel(inline=True)
def _raise(base: Vector, degree: int) -> Vector:
    result = repeat(1.0, base)
    while degree:
        if degree & 1:
            result = result * base
        base, degree = base * base, degree >> 1
    return result


@kernel(inline=True)
def _dense_totals(
    form: Any, values: Array, picks: Array, panels: Array, tile: Array, out: Array
) -> None:
    zero = repeat(0.0, PANEL_ROWS)
    if len(picks) == 1:
        _fold_one_row(form, zero, values[picks[0]], panels, out)
        return
    last = len(picks) - 1
    picked = (
        values[picks[0]],
        values[picks[1]],
        values[picks[min(2, last)]],
        values[picks[min(3, last)]],
        values[picks[min(4, last)]],
        values[picks[last]],
    )
    for panel in range(len(panels)):
        fold_tile(form, zero, panels, panel, picked, 0, tile)  # type: ignore[arg-type]
        for line in range(TILE_QUERIES):
            totals = load(tile, line * PANEL_ROWS, zero)
            store(out, line * out.shape[1] + panel * PANEL_ROWS, totals)


@kernel(inline=True)
def _fold_one_row(form: Any, zero: Vector, row: Array, panels: Array, out: Array) -> None:
    """Take four panels at a time, since each total has to wait for its previous term."""
    last, length = len(panels) - 1, len(row) * PANEL_ROWS
    for p0 in range(0, len(panels), 4):
        p1, p2, p3 = min(p0 + 1, last), min(p0 + 2, last), min(p0 + 3, last)
        t0 = t1 = t2 = t3 = zero
        for feature in range(len(row)):
            y, at = repeat(row[feature], zero), feature * PANEL_ROWS
            t0 = form.fold(t0, load(panels, p0 * length + at, zero), y)
            t1 = form.fold(t1, load(panels, p1 * length + at, zero), y)
            t2 = form.fold(t2, load(panels, p2 * length + at, zero), y)
            t3 = form.fold(t3, load(panels, p3 * length + at, zero), y)
        store(out, p0 * PANEL_ROWS, t0)
        store(out, p1 * PANEL_ROWS, t1)
        store(out, p2 * PANEL_ROWS, t2)
        store(out, p3 * PANEL_ROWS, t3)


@kernel(inline=True)
def _look_up(table: Array, picks: Array, ids: Array, out: Array) -> None:
    for line in range(len(picks)):
        totals = table[picks[line]]
        for at in range(len(ids)):
            out[line, at] = totals[np.uintp(ids[at])]


@kernel(inline=True)
def _sparse_products(
    rows: Lines, picks: Array, columns: Lines, ids: Array, spread: Array, out: Array
) -> None:
    _spread(rows, picks, 1.0, spread)
    for at in range(len(ids)):
        start, stop = columns.starts[ids[at]], columns.starts[ids[at] + 1]
        t0 = t1 = t2 = t3 = repeat(0.0, SPREAD_LANES)
        rest = stop - (stop - start) % 4
        for entry in range(start, rest, 4):  # four totals, since each waits for its previous term
            t0, t1 = (
                _add_entry(columns, entry, spread, t0),
                _add_entry(columns, entry + 1, spread, t1),
            )
            t2 = _add_entry(columns, entry + 2, spread, t2)
            t3 = _add_entry(columns, entry + 3, spread, t3)
        for entry in range(rest, stop):
            t0 = _add_entry(columns, entry, spread, t0)
        totals = (t0 + t1) + (t2 + t3)
        for line in range(len(picks)):
            out[line, at] = lane_at(totals, line)
    _spread(rows, picks, 0.0, spread)


@kernel(inline=True)
def _add_entry(columns: Lines, entry: int, spread: Array, totals: Vector) -> Vector:
    picked = load(spread, np.intp(columns.positions[np.uintp(entry)]) * SPREAD_LANES, totals)
    return multiply_add(picked, columns.values[np.uintp(entry)], totals)


@kernel(inline=True)
def _spread(rows: Lines, picks: Array, factor: float, spread: Array) -> None:
    for line in range(len(picks)):
        for entry in range(rows.starts[picks[line]], rows.starts[picks[line] + 1]):
            spread[rows.positions[entry] * SPREAD_LANES + line] = factor * rows.values[entry]


@kernel(inline=True)
def _sparse_gaps(
    is_squared: bool, rows: Lines, picks: Array, columns: Lines, ids: Array, out: Array
) -> None:
    """Merge each pair of rows, which is slower than products but cancels nothing."""
    past_all = 1 << 32
    for line in range(len(picks)):
        for at in range(len(ids)):
            i, i_stop = rows.starts[picks[line]], rows.starts[picks[line] + 1]
            j, j_stop = columns.starts[ids[at]], columns.starts[ids[at] + 1]
            total = 0.0
            while i < i_stop or j < j_stop:
                mine = np.intp(rows.positions[i]) if i < i_stop else past_all
                theirs = np.intp(columns.positions[j]) if j < j_stop else past_all
                gap = rows.values[i] if mine <= theirs else 0.0
                gap -= columns.values[j] if theirs <= mine else 0.0
                total += gap * gap if is_squared else abs(gap)
                i, j = i + (mine <= theirs), j + (theirs <= mine)
            out[line, at] = total
