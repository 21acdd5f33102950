"""Single linkage, whose merges are the edges of a minimum spanning tree."""

import numpy as np

from briskit._engines.hierarchy.dendrogram import Merges
from briskit._engines.hierarchy.pairs import Pairs
from briskit._engines.hierarchy.partners import find_partners, make_field
from briskit._engines.spatial.dense_blocks import PANEL_ROWS
from briskit._engines.spatial.rows import inverse_lengths
from briskit._engines.spatial.tree_build import grow_tree
from briskit._primitives.distances import Cosine
from briskit._primitives.sets import find_root, flatten_sets, join_sets
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import check_cancelled

_SCOUT_EVERY = 32


def merge_spanning(pairs: Pairs) -> Merges:
    """Return the merges of single linkage."""
    is_angular = isinstance(pairs.formula, Cosine)
    if pairs.norm is None or (is_angular and not pairs.rows.sizes.all()):
        return _grow_one_tree(pairs).by_height()
    points = pairs.rows.values
    if is_angular:
        points = points * inverse_lengths(pairs.rows.sizes)[:, None]
    order = grow_tree(frozen(points)).order
    edges = order[_join_forests(pairs, points.take(order, axis=0).astype(np.float64, copy=False))]
    return Merges(edges, pairs.lengths(edges)).by_height()


def _grow_one_tree(pairs: Pairs) -> Merges:
    """Prim's method, which needs only one row of distances at a time."""
    merges, newest = Merges.empty(pairs.n_rows - 1), np.array([0])
    outside = np.arange(1, pairs.n_rows)
    gaps, sources = np.full(len(outside), np.inf), np.zeros(len(outside), np.int64)
    # Compiled distances are cheaper to repeat than their rows are to lay out again.
    to_all = None if pairs.formula is None else pairs.to(np.arange(pairs.n_rows))
    for step in range(len(outside)):
        check_cancelled()
        distances = to_all(newest)[0].take(outside) if to_all else pairs.between(newest, outside)[0]
        sources[distances < gaps] = newest
        best = np.minimum(gaps, distances, out=gaps).argmin()
        merges.pairs[step], merges.heights[step] = (sources[best], outside[best]), gaps[best]
        newest[0] = outside[best]
        for array in outside, gaps, sources:
            array[best] = array[-1]
        outside, gaps, sources = outside[:-1], gaps[:-1], sources[:-1]
    return merges


def _join_forests(pairs: Pairs, points: Array) -> Array:
    """Borůvka's method: in each round, every component takes its shortest edge to another."""
    n_rows = len(points)
    field = make_field(pairs.norm, points, -1.0, is_ward=False)
    components, partners = np.arange(n_rows), np.full(n_rows, -1)
    costs = np.zeros(n_rows)  # a bound from below where the partner is not known
    edges, n_edges = np.empty((n_rows - 1, 2), np.int64), 0
    while n_edges < n_rows - 1:
        field.keys[:n_rows] = components
        keys = field.keys.reshape(-1, PANEL_ROWS)
        field.panel_keys[: len(keys)] = np.where((keys == keys[:, :1]).all(axis=1), keys[:, 0], -1)
        shortest, is_known = np.full(n_rows, np.inf), partners >= 0
        np.minimum.at(shortest, components[is_known], costs[is_known])
        # A few scouts go first, since the edges that they find spare the others most of the search.
        for stride in (_SCOUT_EVERY, 1) if n_edges else (1,):
            queries = np.flatnonzero((partners < 0) & (costs < shortest[components]))[::stride]
            costs[queries] = shortest[components[queries]]
            find_partners(field, queries, costs, partners)
            np.minimum.at(shortest, components[queries], costs[queries])
        best = np.flatnonzero((partners >= 0) & (costs == shortest[components]))
        best = best[np.unique(components[best], return_index=True)[1]]
        before, n_edges = n_edges, _add_edges(best, partners, components, edges, n_edges)
        if n_edges == before:
            raise ValueError("The distances between some rows overflow float64. Rescale X.")
        flatten_sets(components)
        partners[components[partners] == components] = -1
    return edges


@kernel
def _add_edges(points: Array, partners: Array, parents: Array, edges: Array, count: int) -> int:
    for point in points:
        if find_root(parents, point) != find_root(parents, partners[point]):
            join_sets(parents, point, partners[point])
            edges[count, 0], edges[count, 1], count = point, partners[point], count + 1
    return count
