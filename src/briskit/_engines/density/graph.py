"""DBSCAN on a given graph of distances, whose edges may go one way only."""

from typing import Any

import numpy as np

from briskit._engines.sparse_lines import Lines, lines_of
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel


def link_by_edges(graph: Any, radius: float, weights: Array, enough: float) -> tuple[Array, Array]:
    """Return the first core that leads to each row, or the number of rows, and the cores."""
    n_rows = len(weights)
    leaders, is_core = np.full(n_rows, n_rows), np.empty(n_rows, bool)
    _flood(lines_of(graph), radius, weights, enough, np.empty(n_rows, np.int64), is_core, leaders)
    return leaders, is_core


@kernel
def _flood(
    graph: Lines,
    radius: float,
    weights: Array,
    enough: float,
    stack: Array,
    is_core: Array,
    leaders: Array,
) -> None:
    n_rows = len(weights)
    for row in range(n_rows):
        total = weights[row]
        for edge in range(graph.starts[row], graph.starts[row + 1]):
            if graph.values[edge] <= radius and graph.positions[edge] != row:
                total += weights[graph.positions[edge]]
        is_core[row] = total >= enough and weights[row] != 0
    for seed in range(n_rows):
        if is_core[seed] and leaders[seed] == n_rows:
            leaders[seed], stack[0], depth = seed, seed, 1
            while depth:
                row, depth = stack[depth - 1], depth - 1
                for edge in range(graph.starts[row], graph.starts[row + 1]):
                    other = graph.positions[edge]
                    if graph.values[edge] <= radius and leaders[other] == n_rows:
                        leaders[other], stack[depth] = seed, other
                        depth += is_core[other]
