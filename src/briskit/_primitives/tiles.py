"""The register tile: a few queries against one panel of rows, column by column.

A panel holds consecutive rows transposed, so that one load fetches one column of them all. Every
total of the tile stays in a register until the last column.
"""

from typing import Any

import numpy as np

from briskit._primitives.host import REGISTER_BYTES, REGISTER_COUNT
from briskit._primitives.vectors import Vector, load, repeat, store
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

TILE_QUERIES = 6
PANEL_BYTES = REGISTER_BYTES * REGISTER_COUNT // 8
"""The size of one column of a panel: with six queries, totals fill three registers in four."""


@kernel(inline=True)
def fold_columns(
    form: Any, initial: Vector, panels: Array, panel: int, queries: Any, first: int, span: range
) -> tuple[Vector, ...]:
    """Run ``form.fold`` over a span of columns, and return the totals of six queries.

    ``panels`` has shape (panels, columns, lanes), and ``queries`` is a matrix or a tuple of rows.
    Past the last query, the last is repeated.
    """
    n_columns, lanes = panels.shape[1:]
    last = len(queries) - 1
    q0, q1, q2 = queries[first], queries[min(first + 1, last)], queries[min(first + 2, last)]
    q3, q4 = queries[min(first + 3, last)], queries[min(first + 4, last)]
    q5 = queries[min(first + 5, last)]
    t0 = t1 = t2 = t3 = t4 = t5 = initial
    for column in span:
        word = np.uint64(column)  # spares the test for a negative index
        x = load(panels, (panel * n_columns + column) * lanes, initial)
        t0 = form.fold(t0, x, repeat(q0[word], x))
        t1 = form.fold(t1, x, repeat(q1[word], x))
        t2 = form.fold(t2, x, repeat(q2[word], x))
        t3 = form.fold(t3, x, repeat(q3[word], x))
        t4 = form.fold(t4, x, repeat(q4[word], x))
        t5 = form.fold(t5, x, repeat(q5[word], x))
    return t0, t1, t2, t3, t4, t5


@kernel(inline=True)
def fold_tile(
    form: Any, initial: Vector, panels: Array, panel: int, queries: Array, first: int, out: Array
) -> None:
    """Fold all the columns, and write one row of ``out`` for each of six queries."""
    totals = fold_columns(form, initial, panels, panel, queries, first, range(panels.shape[1]))
    for query in range(TILE_QUERIES):
        store(out, query * panels.shape[2], totals[query])
