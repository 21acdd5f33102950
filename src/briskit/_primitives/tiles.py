"""The register tile: a few queries against one panel of rows, column by column.

A panel holds consecutive rows transposed, so that one load fetches one column of them all. Every
total of the tile stays in a register until the last column.
"""

from typing import Any

from briskit._primitives.host import REGISTER_BYTES, REGISTER_COUNT
from briskit._primitives.vectors import Vector, load, repeat, store
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

TILE_QUERIES = 6
PANEL_BYTES = REGISTER_BYTES * REGISTER_COUNT // 8
"""The size of one column of a panel: with six queries, totals fill three registers in four."""


@kernel(inline=True)
def fold_tile(
    form: Any, initial: Vector, panels: Array, panel: int, queries: Array, first: int, out: Array
) -> None:
    """Run ``form.fold`` over the columns, and write one row of ``out`` for each of six queries.

    ``panels`` has shape (panels, columns, lanes). Past the last query, the last is repeated.
    """
    n_columns, lanes = panels.shape[1:]
    last = len(queries) - 1
    q0, q1, q2 = queries[first], queries[min(first + 1, last)], queries[min(first + 2, last)]
    q3, q4 = queries[min(first + 3, last)], queries[min(first + 4, last)]
    q5 = queries[min(first + 5, last)]
    t0 = t1 = t2 = t3 = t4 = t5 = initial
    for column in range(n_columns):
        x = load(panels, (panel * n_columns + column) * lanes, initial)
        t0 = form.fold(t0, x, repeat(q0[column], x))
        t1 = form.fold(t1, x, repeat(q1[column], x))
        t2 = form.fold(t2, x, repeat(q2[column], x))
        t3 = form.fold(t3, x, repeat(q3[column], x))
        t4 = form.fold(t4, x, repeat(q4[column], x))
        t5 = form.fold(t5, x, repeat(q5[column], x))
    store(out, 0, t0)
    store(out, lanes, t1)
    store(out, 2 * lanes, t2)
    store(out, 3 * lanes, t3)
    store(out, 4 * lanes, t4)
    store(out, 5 * lanes, t5)
