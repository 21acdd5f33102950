"""Chains of nearest neighbours on the square matrix of distances.

A merge changes a column, and writing one would miss the cache at every row. So a row replays the
merges that it has missed when it is next read. Ties are broken as SciPy breaks them.
"""

import math
from typing import NamedTuple

import numpy as np

from briskit._engines.hierarchy.dendrogram import AVERAGE, COMPLETE, SINGLE, Merges
from briskit._primitives.vectors import load, set_lanes, smallest_lane, take_lane
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, check_cancelled

_LANES = 32
_VALUES_PER_CALL = 1 << 24


class _Chain(NamedTuple):
    links: Array
    """The chain's length, then its clusters, each the nearest of the one before."""
    sizes: Array
    replayed: Array
    merged_sizes: Array


def merge_by_matrix(distances: Array, linkage: int) -> Merges:
    """Return the merges for a finite, symmetric matrix, which is used up."""
    n_rows = len(distances)
    np.fill_diagonal(distances, np.inf)
    merges = Merges.empty(n_rows - 1)
    links, replayed = np.zeros(n_rows + 1, np.int64), np.zeros(n_rows, np.int64)
    chain = _Chain(links, np.ones(n_rows), replayed, np.empty((n_rows, 2)))
    for steps in blocks(n_rows - 1, _VALUES_PER_CALL // n_rows):
        check_cancelled()
        _follow_chain(distances, linkage, chain, steps.start, steps.stop, merges)
    return merges.by_height()


@kernel(inline=True)
def merged_distance(
    linkage: int, to_a: float, to_b: float, gap: float, size_a: float, size_b: float, size: float
) -> float:
    """Return the distance from a cluster of some size to the union of two that are a gap apart."""
    if linkage == COMPLETE:
        return max(to_a, to_b)
    if linkage == SINGLE:
        return min(to_a, to_b)
    if linkage == AVERAGE:
        merged = (size_a * to_a + size_b * to_b) / (size_a + size_b)
    else:
        share = 1 / (size_a + size_b + size)
        square = (size + size_a) * share * to_a * to_a + (size + size_b) * share * to_b * to_b
        merged = math.sqrt(max(square - size * share * gap * gap, 0))
    return max(merged, min(to_a, to_b))  # a chain would loop if rounding brought the union nearer


@kernel(inline=True)
def _replay(row: Array, own: int, linkage: int, chain: _Chain, step: int, merges: Merges) -> None:
    size = chain.sizes[own]
    for past in range(np.uint64(chain.replayed[own]), np.uint64(step)):
        a, b = np.uint64(merges.pairs[past, 0]), np.uint64(merges.pairs[past, 1])
        size_a, size_b = chain.merged_sizes[past, 0], chain.merged_sizes[past, 1]
        gap = merges.heights[past]
        row[a], row[b] = np.inf, merged_distance(linkage, row[a], row[b], gap, size_a, size_b, size)
    chain.replayed[own] = step


@kernel(inline=True)
def _first_least(row: Array) -> int:
    whole, least, place = len(row) - len(row) % _LANES, np.inf, 0
    for first in range(0, whole, _LANES):
        values = load(row, first, _LANES)
        if set_lanes(values < least):
            least = smallest_lane(values)
            place = first + take_lane(set_lanes(values == least))[0]
    for column in range(whole, len(row)):
        if row[column] < least:
            least, place = row[column], column
    return place


@kernel
def _follow_chain(
    distances: Array, linkage: int, chain: _Chain, start: int, stop: int, merges: Merges
) -> None:
    links, sizes = chain.links, chain.sizes
    for step in range(start, stop):
        if links[0] == 0:
            links[0] = 1
            while sizes[links[1]] == 0:  # the lowest cluster left is never below the last start
                links[1] += 1
        while True:
            top, row = links[links[0]], distances[links[links[0]]]
            _replay(row, top, linkage, chain, step, merges)
            nearest, previous = _first_least(row), links[links[0] - 1]
            if links[0] > 1 and row[previous] <= row[nearest]:
                break
            links[0] += 1
            links[links[0]] = nearest
        links[0] -= 2
        _replay(distances[previous], previous, linkage, chain, step, merges)
        a, b, gap = min(top, previous), max(top, previous), row[previous]
        to_a, to_b, size_a, size_b = distances[a], distances[b], sizes[a], sizes[b]
        for other in range(len(sizes)):
            to_b[other] = merged_distance(
                linkage, to_a[other], to_b[other], gap, size_a, size_b, sizes[other]
            )
        to_b[a] = to_b[b] = np.inf
        merges.pairs[step, 0], merges.pairs[step, 1], merges.heights[step] = a, b, gap
        chain.merged_sizes[step, 0], chain.merged_sizes[step, 1] = size_a, size_b
        sizes[a], sizes[b], chain.replayed[b] = 0, size_a + size_b, step + 1
