"""The route for distances that come ready-made, in whole rows or in a sparse graph."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.sparse_lines import Lines, lines_of
from briskit._engines.spatial.reducers import Collector
from briskit._engines.spatial.spaces import PrecomputedSpace, Space
from briskit._primitives.tiles import TILE_QUERIES
from briskit._primitives.vectors import load, set_lanes, take_lane
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_DISTANCES = 1 << 16
_TASK_SECONDS = 1e-3
_LANES = 32


def select_from_blocks(space: Space, queries: Any, n_queries: int, collector: Collector) -> None:
    """Offer each query its row of distances, holding only a few rows at a time."""
    if isinstance(space, PrecomputedSpace) and sparse.issparse(queries):
        _select_from_graph(lines_of(queries), collector)
        return
    at_once = max(_BLOCK_DISTANCES // (space.n_rows * TILE_QUERIES), 1) * TILE_QUERIES

    def select(block: slice) -> None:
        buffer = np.empty((min(at_once, block.stop - block.start), space.n_rows))

        def visit(reducer: Any) -> int:
            for part in blocks(block.stop - block.start, at_once):
                out = buffer[: part.stop - part.start]
                space.fill(queries, slice(block.start + part.start, block.start + part.stop), out)
                _offer_distances(frozen(out), part.start, reducer)
            return 0

        collector.collect(block, visit)

    rounds = int(_TASK_SECONDS / (at_once * space.seconds_per_query or np.inf)) + 1
    seconds = n_queries * space.seconds_per_query
    run_tasks(select, blocks(n_queries, rounds * at_once), seconds=seconds)


def _select_from_graph(graph: Lines, collector: Collector) -> None:
    n_queries, n_stored = len(graph.starts) - 1, len(graph.values)

    def select(block: slice) -> None:
        own = graph._replace(starts=graph.starts[block.start : block.stop + 1])
        collector.collect(block, lambda reducer: _offer_stored(own, reducer))

    per_block = _BLOCK_DISTANCES * n_queries // (n_stored + n_queries)
    run_tasks(select, blocks(n_queries, per_block), seconds=n_stored * 5e-9)


@kernel
def _offer_distances(distances: Array, first_query: int, reducer: Any) -> None:
    n_rows = distances.shape[1]
    for line in range(len(distances)):
        query = first_query + line
        for first in range(0, n_rows, _LANES):
            if first + _LANES <= n_rows:
                values = load(distances, line * n_rows + first, _LANES)
                # Rows come in order, so a tie with a full list of neighbours has already lost.
                bound = reducer.bound(query)
                is_full = bound < np.inf and reducer.most_wanted() < n_rows
                wanted = set_lanes(~(values >= bound if is_full else values > bound))
            else:
                wanted = np.uint64((1 << (n_rows - first)) - 1)
            while wanted:
                lane, wanted = take_lane(wanted)
                distance = distances[line, first + lane]
                # A foreign metric may be undefined for a pair, which is then as far as can be.
                reducer.offer(query, np.inf if np.isnan(distance) else distance, first + lane)


@kernel
def _offer_stored(graph: Lines, reducer: Any) -> int:
    for query in range(len(graph.starts) - 1):
        for entry in range(graph.starts[query], graph.starts[query + 1]):
            reducer.offer(query, graph.values[entry], np.int64(graph.positions[entry]))
    return 0
