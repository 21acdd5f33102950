"""Ward's linkage from centroids: each round merges all clusters that are each other's cheapest.

A union is never cheaper than the cheaper of its parts. So a cluster's partner stands until that
partner merges, and its old cost then remains a bound from below.
"""

import math
from typing import NamedTuple

import numpy as np

from briskit._engines.hierarchy.dendrogram import Merges
from briskit._engines.hierarchy.partners import STRIP, Field, find_partners, make_field
from briskit._engines.spatial.dense_blocks import PANEL_ROWS
from briskit._engines.spatial.tree_build import grow_tree
from briskit._primitives.distances import FusedEuclidean
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

_UNKNOWN, _GONE = -1, -2
_SEARCHES_PER_MERGE = 6
_FEWEST_SEARCHES = 48


class _Clusters(NamedTuple):
    members: Array
    sizes: Array
    heights: Array
    costs: Array
    """Half the squared height of the merge with the partner, or a bound if that is _UNKNOWN."""
    partners: Array


def merge_centroids(X: Array) -> Merges:
    """Return the merges of Ward's linkage."""
    n_rows, order = len(X), grow_tree(frozen(X)).order
    points = without_offsets(X).take(order, axis=0)
    heights, costs = np.zeros((2, n_rows))
    clusters = _Clusters(order.copy(), np.ones(n_rows), heights, costs, np.full(n_rows, _UNKNOWN))
    field = make_field(FusedEuclidean(2.0), points, 1.0, is_ward=True)
    merges, n_merged, budget = Merges.empty(n_rows - 1), 0, n_rows
    while n_merged < n_rows - 1:
        queries = np.flatnonzero(clusters.partners == _UNKNOWN)
        if len(queries) > budget:  # many lost one popular partner, and would only lose the next
            queries = np.sort(queries[clusters.costs[queries].argpartition(budget)[:budget]])
        clusters.costs[queries] = np.inf
        find_partners(field, queries, clusters.costs, clusters.partners)
        before, n_merged = n_merged, _merge_mutual(field, clusters, n_merged, merges)
        budget = max(_SEARCHES_PER_MERGE * (n_merged - before), _FEWEST_SEARCHES)
        if 2 * PANEL_ROWS < n_rows - n_merged < 0.7 * len(clusters.sizes):
            field, clusters = _compact(field, clusters)
    return merges.by_height()


def without_offsets(X: Array) -> Array:
    """Return a float64 copy in which each column is moved toward 0, so that means keep digits."""
    return np.subtract(X, np.clip(0, X.min(axis=0), X.max(axis=0)), dtype=np.float64, order="C")


def _compact(field: Field, clusters: _Clusters) -> tuple[Field, _Clusters]:
    is_left = clusters.partners != _GONE
    left = np.flatnonzero(is_left)
    places = np.append(is_left.cumsum() - 1, _UNKNOWN)
    clusters = _Clusters(*(array[left] for array in clusters))
    field = make_field(field.norm, field.points.take(left, axis=0), 1.0, is_ward=True)
    field.keys[: len(left)] = 1 / clusters.sizes
    loosest = field.keys.reshape(-1, PANEL_ROWS).max(axis=1)
    field.panel_keys[: len(loosest)] = loosest
    return field, clusters._replace(partners=places[clusters.partners])


@kernel
def _merge_mutual(field: Field, clusters: _Clusters, count: int, merges: Merges) -> int:
    members, sizes, heights, costs, partners = clusters
    first_count = count
    for a in range(len(partners)):
        b = partners[a]
        if b < 0 or partners[b] == _GONE or sizes[b] < 0 or costs[b] < costs[a]:
            continue
        heights[a] = max(math.sqrt(2 * costs[a]), heights[a], heights[b])
        merges.pairs[count, 0], merges.pairs[count, 1] = members[a], members[b]
        merges.heights[count], count = heights[a], count + 1
        size, panel, kept, gone = (
            sizes[a] + sizes[b],
            a // PANEL_ROWS,
            field.points[a],
            field.points[b],
        )
        for column in range(len(kept)):
            kept[column] += (gone[column] - kept[column]) * (sizes[b] / size)
            field.panels[panel, column, a % PANEL_ROWS] = kept[column]
            sides = field.boxes[panel // STRIP, column, :, panel % STRIP]
            sides[0], sides[1] = min(sides[0], kept[column]), max(sides[1], kept[column])
        field.panels[b // PANEL_ROWS, 0, b % PANEL_ROWS] = np.inf
        # Until the round ends, a negative size marks a cluster that has changed.
        field.keys[a], sizes[a], partners[a], partners[b] = 1 / size, -size, _UNKNOWN, _GONE
    if count > first_count:
        for a in range(len(partners)):
            if partners[a] >= 0 and (partners[partners[a]] == _GONE or sizes[partners[a]] < 0):
                partners[a] = _UNKNOWN
        for a in range(len(sizes)):
            sizes[a] = abs(sizes[a])
    return count
