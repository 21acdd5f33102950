"""Adding rows to the tree, one by one, since each may change where the next belongs."""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.birch.tree import (
    BRANCHING,
    LANES,
    N_NODES,
    NONE,
    ROOT,
    FeatureTree,
    node_width,
    with_room,
)
from briskit._engines.spatial.metrics import as_dense
from briskit._primitives.references import by_reference
from briskit._primitives.vectors import (
    lane_numbers,
    load,
    multiply_add,
    repeat,
    set_lanes,
    smallest_lane,
    store,
    take_lane,
    where,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, check_cancelled

_BATCH_VALUES = 1 << 22


class _BirchScratch(NamedTuple):
    path: Array
    """The entries that lead to the row in hand, from the root's down."""
    point: Array
    squares: Array
    other_squares: Array


def insert_rows(tree: FeatureTree, X: Any, threshold: float) -> FeatureTree:
    """Return a new tree that also holds some dense or CSR rows."""
    (n_rows, n_columns), width = X.shape, node_width(tree)
    tree = with_room(tree, len(tree.sizes) + 2)
    for batch in blocks(n_rows, _BATCH_VALUES // (width * (n_columns + 8))):
        check_cancelled()
        rows = as_dense(X[batch])
        rows = np.subtract(rows, tree.origin, order="C")  # writable, as the scratch point is
        while True:
            path = np.empty(len(tree.sizes), np.int64)
            scratch = _BirchScratch(path, np.empty(n_columns), *np.empty((2, width)))
            rows = rows[_insert_rows(tree, rows, threshold * threshold, scratch) :]
            if not len(rows):
                break
            tree = with_room(tree, 2 * len(tree.sizes))
    return with_room(tree, int(tree.header[N_NODES]))


@kernel(inner=True)
def _measure_node(tree: Any, first: int, size: int, point: Array, squares: Array) -> int:
    """Write the squared distances to a node's entries, and return the slot of the nearest."""
    least = repeat(np.inf, LANES)
    for slot in range(0, size, LANES):
        total, panel = repeat(0.0, LANES), tree.panels[(first + slot) // LANES]
        for column in range(len(point)):
            gaps = load(panel, column * LANES, LANES) - point[column]
            total = multiply_add(gaps, gaps, total)
        total = where(lane_numbers(LANES) < size - slot, total, np.inf)
        store(squares, slot, total)
        least = min(total, least)
    nearest, smallest = as_index(0), smallest_lane(least)
    for slot in range((size - 1) // LANES * LANES, -1, -LANES):
        lanes = set_lanes(load(squares, slot, LANES) == smallest)
        nearest = slot + take_lane(lanes)[0] if lanes else nearest
    return nearest


@kernel(inner=True)
def _absorb(tree: Any, entry: int, mean: Array, count: int, scatter: float) -> None:
    panel, lane = tree.panels[entry // LANES], np.uint64(entry % LANES)
    share, square = count / (tree.counts[entry] + count), 0.0
    for column in range(len(mean)):
        gap = mean[column] - panel[column, lane]
        panel[column, lane] += gap * share
        square += gap * gap
    tree.scatters[entry] += scatter + square * share * tree.counts[entry]
    tree.counts[entry] += count


@kernel(inner=True)
def _start_entry(tree: Any, entry: int, mean: Array, count: int, scatter: float) -> None:
    panel, lane = tree.panels[entry // LANES], np.uint64(entry % LANES)
    for column in range(len(mean)):
        panel[column, lane] = mean[column]
    tree.counts[entry], tree.scatters[entry] = count, scatter


@kernel(inner=True)
def _read_mean(tree: Any, entry: int, out: Array) -> None:
    panel, lane = tree.panels[entry // LANES], np.uint64(entry % LANES)
    for column in range(len(out)):
        out[column] = panel[column, lane]


@kernel(inner=True)
def _adopt(tree: Any, entry: int, node: int, width: int, point: Array) -> None:
    """Make an entry the parent of a node, and the sum of its entries."""
    tree.children[entry] = node
    for member in range(node * width, node * width + tree.sizes[node]):
        _read_mean(tree, member, point)
        if member == node * width:
            _start_entry(tree, entry, point, tree.counts[member], tree.scatters[member])
        else:
            _absorb(tree, entry, point, tree.counts[member], tree.scatters[member])


@kernel(inline=True)
def _split(tree: Any, node: int, scratch: _BirchScratch) -> int:
    """Part a node's entries between its farthest two, and return the node of the second."""
    width, size, point = len(scratch.squares), tree.sizes[node], scratch.point
    first, widest, left, right = node * width, 0.0, as_index(0), as_index(0)
    for slot in range(size):
        _read_mean(tree, first + slot, point)
        _measure_node(tree, first, size, point, scratch.squares)
        for other in range(slot + 1, size):
            if scratch.squares[other] > widest:
                widest, left, right = scratch.squares[other], slot, other
    _read_mean(tree, first + left, point)
    _measure_node(tree, first, size, point, scratch.squares)
    _read_mean(tree, first + right, point)
    _measure_node(tree, first, size, point, scratch.other_squares)
    twin = tree.header[N_NODES]
    tree.header[N_NODES], tree.sizes[node] = twin + 1, 0
    if tree.children[first] == NONE:
        tree.next_leaves[twin], tree.next_leaves[node] = tree.next_leaves[node], twin
    for slot in range(size):
        home = node if slot == left or scratch.squares[slot] < scratch.other_squares[slot] else twin
        source, target = first + slot, home * width + tree.sizes[home]
        tree.sizes[home] += 1
        _read_mean(tree, source, point)
        _start_entry(tree, target, point, tree.counts[source], tree.scatters[source])
        tree.children[target] = tree.children[source]
    return twin


@kernel(inline=True)
def _split_upwards(tree: Any, node: int, level: int, scratch: _BirchScratch) -> int:
    """Split overfull nodes from a leaf up, and return how much of the path still lacks the row."""
    width = len(scratch.squares)
    while tree.sizes[node] > tree.header[BRANCHING]:
        twin = _split(tree, node, scratch)
        if level:
            level -= 1
            entry = scratch.path[level]
        else:
            root = tree.header[ROOT] = tree.header[N_NODES]
            entry, tree.header[N_NODES], tree.sizes[root] = root * width, root + 1, 1
        _adopt(tree, entry, node, width, scratch.point)
        node = entry // width
        _adopt(tree, node * width + tree.sizes[node], twin, width, scratch.point)
        tree.sizes[node] += 1
    return level


@kernel
def _insert_rows(arrays: FeatureTree, rows: Array, limit: float, scratch: _BirchScratch) -> int:
    """Return how many rows went in before the tree ran short of nodes."""
    tree, width, one = by_reference(arrays), len(scratch.squares), as_index(1)
    for number in range(len(rows)):
        row, child, level = rows[number], tree.header[ROOT], as_index(-1)
        while child != NONE:
            node, level = child, level + 1
            size = tree.sizes[node]
            slot = _measure_node(tree, node * width, size, row, scratch.squares)
            entry = scratch.path[level] = node * width + slot
            child = tree.children[entry]
        count = tree.counts[entry]
        scatter = tree.scatters[entry] + scratch.squares[slot] * count / (count + 1)
        if size and scatter <= limit * (count + 1):
            level += 1
        elif tree.header[N_NODES] + level + 2 > len(tree.sizes):
            return number
        else:
            _start_entry(tree, node * width + size, row, one, np.float64(0))
            tree.children[node * width + size], tree.sizes[node] = NONE, size + 1
            level = _split_upwards(tree, node, level, scratch)
        for step in range(level):
            _absorb(tree, scratch.path[step], row, one, np.float64(0))
    return len(rows)
