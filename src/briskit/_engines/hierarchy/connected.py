"""Merging along the edges of a graph, always the cheapest edge that is left.

An edge has two halves, ``2 * edge`` and ``2 * edge + 1``, each in the list of one cluster.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from briskit._engines.hierarchy.dendrogram import SINGLE, WARD, Merges
from briskit._engines.hierarchy.matrix import merged_distance
from briskit._engines.hierarchy.pairs import Pairs
from briskit._engines.hierarchy.ward import without_offsets
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, check_cancelled

_MERGES_PER_CALL = 1 << 10
_BLOCK_DISTANCES = 1 << 20


class _Graph(NamedTuple):
    owners: Array
    following: Array
    heads: Array
    costs: Array
    """Infinite for an edge that is gone."""
    winners: Array
    """A tournament: node i holds the cheaper edge of nodes 2i and 2i + 1."""
    edge_to: Array
    """During a merge, the edge from the union to each cluster, or -1."""
    sizes: Array
    centroids: Array


def connected_edges(pairs: Pairs, graph: Any) -> tuple[Array, int]:
    """Return a graph's edges, plus the shortest between each two components, and their number."""
    graph = sparse.csr_array(graph != 0)
    upper = sparse.triu(graph + graph.T, 1, format="coo")
    n_components, labels = connected_components(upper, directed=False)
    edges, order = [np.c_[upper.row, upper.col].astype(np.int64)], labels.argsort(kind="stable")
    starts = labels[order].searchsorted(np.arange(n_components + 1))
    for component in range(1, n_components):
        earlier, own = order[: starts[component]], order[starts[component] : starts[component + 1]]
        nearest, gaps = np.empty(len(earlier), np.int64), np.empty(len(earlier))
        to_own = pairs.to(own)
        for block in blocks(len(earlier), _BLOCK_DISTANCES // len(own)):
            distances = to_own(earlier[block])
            nearest[block], gaps[block] = distances.argmin(axis=1), distances.min(axis=1)
        closest = np.lexsort((gaps, labels[earlier]))[starts[:component]]
        edges.append(np.c_[earlier[closest], own[nearest[closest]]])
    return np.concatenate(edges), n_components


def merge_along(pairs: Pairs, edges: Array, linkage: int) -> Merges:
    """Return the merges, in their order, along the distinct edges of a connected graph."""
    costs, n_rows = pairs.lengths(edges), pairs.n_rows
    if linkage == SINGLE:
        return Merges(edges, costs).by_height()
    centroids = without_offsets(pairs.X) if linkage == WARD else np.empty((n_rows, 0))
    heads, edge_to = np.full((2, n_rows), -1)
    following, winners = np.empty((2, edges.size), np.int64)
    graph = _Graph(
        edges.flatten(), following, heads, costs, winners, edge_to, np.ones(n_rows), centroids
    )
    _set_up(graph)
    merges = Merges.empty(n_rows - 1)
    for steps in blocks(n_rows - 1, _MERGES_PER_CALL):
        check_cancelled()
        _merge_cheapest(graph, linkage, steps.start, steps.stop, merges)
    return merges


@kernel(inline=True)
def _play(graph: _Graph, node: int) -> int:
    left, right = graph.winners[np.uint64(2 * node)], graph.winners[np.uint64(2 * node + 1)]
    return right if graph.costs[np.uint64(right)] < graph.costs[np.uint64(left)] else left


@kernel
def _set_up(graph: _Graph) -> None:
    n_edges = len(graph.costs)
    for half in range(2 * n_edges):
        graph.following[half], graph.heads[graph.owners[half]] = (
            graph.heads[graph.owners[half]],
            half,
        )
    for node in range(2 * n_edges - 1, 0, -1):
        graph.winners[node] = node - n_edges if node >= n_edges else _play(graph, node)


@kernel(inline=True)
def _set_cost(graph: _Graph, edge: int, cost: float) -> None:
    graph.costs[edge], node = cost, (edge + len(graph.costs)) >> 1
    while node:
        winner = _play(graph, node)
        if winner == graph.winners[node] and winner != edge:
            break
        graph.winners[node], node = winner, node >> 1


@kernel(inner=True, reorder=True)
def _ward_distance(graph: _Graph, a: int, b: int) -> float:
    total = 0.0
    for column in range(graph.centroids.shape[1]):
        total += (graph.centroids[a, column] - graph.centroids[b, column]) ** 2
    return math.sqrt(2 * total / (1 / graph.sizes[a] + 1 / graph.sizes[b]))


@kernel(inline=True)
def _unite_edges(graph: _Graph, linkage: int, a: int, b: int) -> None:
    """Give a the edges of both, with one for each neighbour."""
    united = as_index(-1)
    for half in graph.heads[a], graph.heads[b]:
        while half >= 0:
            edge, other, following = half >> 1, graph.owners[half ^ 1], graph.following[half]
            twin, cost = graph.edge_to[other], graph.costs[edge]
            if cost < np.inf and twin < 0:
                graph.edge_to[other], graph.owners[half] = edge, a
                graph.following[half], united = united, half
            elif cost < np.inf:
                _set_cost(graph, edge, np.inf)
                sizes = graph.sizes[a], graph.sizes[b]
                cost = merged_distance(
                    linkage, graph.costs[twin], cost, 0.0, sizes[0], sizes[1], 1.0
                )
                _set_cost(graph, twin, cost)
            half = following
    graph.heads[a] = united


@kernel
def _merge_cheapest(graph: _Graph, linkage: int, start: int, stop: int, merges: Merges) -> None:
    for step in range(start, stop):
        edge = graph.winners[1]
        a, b = graph.owners[2 * edge], graph.owners[2 * edge + 1]
        merges.pairs[step, 0], merges.pairs[step, 1], merges.heights[step] = a, b, graph.costs[edge]
        _set_cost(graph, edge, np.inf)
        _unite_edges(graph, linkage, a, b)
        graph.sizes[a] += graph.sizes[b]
        kept, gone, share = graph.centroids[a], graph.centroids[b], graph.sizes[b] / graph.sizes[a]
        for column in range(len(kept)):
            kept[column] += (gone[column] - kept[column]) * share
        half = graph.heads[a]
        while half >= 0:
            other = graph.owners[half ^ 1]
            graph.edge_to[other] = -1
            if linkage == WARD:
                _set_cost(graph, half >> 1, _ward_distance(graph, a, other))
            half = graph.following[half]
