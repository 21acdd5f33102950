"""Exact distances to chosen rows, and the route that simply chooses them all."""

from typing import Any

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
from briskit._runtime.compiler import kernel

BATCH = 8
"""Rows measured together, one in each lane, which hides the latency of an ordered sum."""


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
