"""Exact distances to chosen rows, and the route that simply chooses them all."""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.rows import Rows
from briskit._primitives.vectors import (
    Vector,
    convert,
    gather,
    lane_at,
    lane_numbers,
    repeat,
    set_lanes,
    take_lane,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel, kernel_type
from briskit._runtime.threads import blocks, run_tasks

BATCH = 8
"""Rows measured together, one in each lane, which hides the latency of an ordered sum."""
_BLOCK_VALUES = 1 << 15


@kernel_type
class _KeepAll(NamedTuple):
    distances: Array
    first_row: int

    def bound(self, query: int) -> float:
        return np.inf

    def offer(self, query: int, distance: float, index: int) -> None:
        self.distances[query, self.first_row + index] = distance


def measure_all(formula: Any, rows: Rows, queries: Rows) -> Array:
    """Return the distances from a few queries to every row."""
    distances = np.empty((len(queries.sizes), len(rows.sizes)))
    run_tasks(
        lambda block: scan_all(
            formula, rows.take(block), queries, _KeepAll(distances, block.start)
        ),
        blocks(len(rows.sizes), max(_BLOCK_VALUES // rows.values.shape[1], BATCH)),
        seconds=distances.size * rows.values.shape[1] * 3e-10,
    )
    return distances


@kernel(inline=True)
def offer_rows(
    formula: Any, rows: Rows, chosen: Vector, count: int, queries: Rows, query: int, reducer: Any
) -> None:
    """Offer the rows in the first ``count`` lanes. The other lanes must hold valid rows too."""
    y, y_size = queries.values[query], queries.sizes[query]
    starts = chosen * len(y)
    total = repeat(0.0, chosen)
    for column in range(len(y)):
        x = convert(gather(rows.values, starts, column), np.float64)
        total = formula.fold(total, x, repeat(y[column], x))
    distances = formula.finish(total, gather(rows.sizes, chosen, 0), y_size)
    wanted = set_lanes(~(distances > reducer.bound(query)) & (lane_numbers(chosen) < count))
    while wanted:
        lane, wanted = take_lane(wanted)
        distance, row = lane_at(distances, lane), lane_at(chosen, lane)
        if np.isnan(distance):
            distance = formula.careful(rows.values[row], y, rows.sizes[row], y_size)
        reducer.offer(query, distance, row)


@kernel
def scan_all(formula: Any, rows: Rows, queries: Rows, reducer: Any) -> int:
    """Offer every row to every query, and return the number of pairs."""
    n_rows = len(rows.sizes)
    for query in range(len(queries.sizes)):
        for first in range(0, n_rows, BATCH):
            chosen = min(lane_numbers(BATCH) + first, n_rows - 1)
            offer_rows(formula, rows, chosen, n_rows - first, queries, query, reducer)
    return n_rows * len(queries.sizes)
