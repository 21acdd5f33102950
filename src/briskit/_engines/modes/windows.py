"""The sum of the rows within a radius. A branch that lies wholly inside adds its stored sum."""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.tree_build import COPIES, FAN, LEAF, LEAF_ROWS, SpaceTree, grow_tree
from briskit._primitives.vectors import (
    lane_numbers,
    load,
    multiply_add,
    repeat,
    set_lanes,
    store,
    sum_lanes,
    take_lane,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks

_GROUP = 16
"""Windows that walk the tree together, so that a leaf is fetched once for them all."""
_MOST_TASK_VALUES = 1 << 29  # if no branch is pruned


class _WindowWalk(NamedTuple):
    """The nodes yet to visit, each with one bit for every window whose edge may cross it."""

    nodes: Array
    visitors: Array
    crossers: Array
    """The same bits for each branch of the node in hand."""
    is_inside: Array
    totals: Array
    """For each window, a vector of partial sums for each column, and one for the count."""


class Windows:
    """Balls of one radius over fixed, C-ordered, read-only float64 rows."""

    def __init__(self, points: Array, radius: float) -> None:
        self._tree, self._limit, self._size = grow_tree(points), radius * radius, points.size
        sums = np.zeros((len(self._tree.branches), points.shape[1] + 1, FAN))
        _sum_branches(self._tree, sums)
        self._sums = frozen(sums)

    @property
    def order(self) -> Array:
        """The row numbers, with near rows together."""
        return self._tree.order

    def means(self, centres: Array) -> tuple[Array, Array]:
        """Return the mean of the rows in each window, or 0 if it has none, and their number."""
        centres, (n_windows, n_columns) = frozen(centres), centres.shape
        out, stack = np.empty((n_windows, n_columns + 1)), self._tree.depth * FAN

        def sum_block(block: slice) -> None:
            walk = _WindowWalk(
                np.empty(stack, np.int64),
                np.empty(stack, np.uint64),
                np.empty(FAN, np.uint64),
                np.empty(LEAF_ROWS),
                aligned_empty((_GROUP, (n_columns + 1) * FAN), np.float64),
            )
            _sum_windows(self._tree, self._sums, self._limit, centres[block], walk, out[block])

        height = max(min(_MOST_TASK_VALUES // self._size, n_windows // 8), _GROUP)
        run_tasks(sum_block, blocks(n_windows, height), seconds=n_windows * self._size * 5e-11)
        return out[:, :-1] / np.maximum(out[:, -1:], 1), out[:, -1]


@kernel
def _sum_branches(tree: SpaceTree, sums: Array) -> None:
    n_columns = sums.shape[1] - 1
    for node in range(len(sums) - 1, -1, -1):
        for branch in range(FAN):
            child, start = tree.branches[node, branch], tree.cuts[node, branch]
            sums[node, n_columns, branch] = size = tree.cuts[node, branch + 1] - start
            for column in range(n_columns):
                first, total = start * n_columns + column * size, 0.0
                if child >= 0:
                    total = sum_lanes(load(sums[child], column * FAN, FAN))
                elif child == COPIES:
                    total = tree.leaves[first] * size
                else:
                    for position in range(first, first + size):
                        total += tree.leaves[position]
                sums[node, column, branch] = total


@kernel(inline=True)
def _add_whole_branches(
    boxes: Array, sums: Array, limit: float, centre: Array, totals: Array
) -> Any:
    """Add the branches that are inside a window, and return those that its edge may cross."""
    nearest = farthest = repeat(0.0, FAN)
    for column in range(len(centre)):
        below = load(boxes, 2 * column * FAN, FAN) - centre[column]
        above = centre[column] - load(boxes, (2 * column + 1) * FAN, FAN)
        near, far = max(max(below, above), 0.0), min(below, above)
        nearest, farthest = nearest + near * near, farthest + far * far
    is_inside = farthest <= limit  # rounding is monotonic, so the bounds need no slack
    if set_lanes(is_inside):
        for at in range(0, len(totals), FAN):
            store(totals, at, load(totals, at, FAN) + where(is_inside, load(sums, at, FAN), 0.0))
    return set_lanes((nearest <= limit) & ~is_inside)


@kernel(inline=True)
def _add_leaf(
    leaf: Array, size: int, limit: float, centre: Array, is_inside: Array, totals: Array
) -> None:
    squares = repeat(0.0, LEAF_ROWS)
    for column in range(len(centre)):
        gaps = load(leaf, column * size, LEAF_ROWS) - centre[column]
        squares = squares + gaps * gaps
    passed = (squares <= limit) & (lane_numbers(LEAF_ROWS) < size)
    if not set_lanes(passed):
        return
    store(is_inside, 0, where(passed, repeat(1.0, squares), 0.0))
    w0, w1 = load(is_inside, 0, FAN), load(is_inside, FAN, FAN)
    w2, w3 = load(is_inside, 2 * FAN, FAN), load(is_inside, 3 * FAN, FAN)
    for column in range(len(centre)):
        at = column * size
        part = multiply_add(load(leaf, at + FAN, FAN), w1, load(leaf, at, FAN) * w0)
        part = multiply_add(load(leaf, at + 2 * FAN, FAN), w2, part)
        part = multiply_add(load(leaf, at + 3 * FAN, FAN), w3, part)
        store(totals, column * FAN, load(totals, column * FAN, FAN) + part)
    at = len(centre) * FAN
    store(totals, at, load(totals, at, FAN) + ((w0 + w1) + (w2 + w3)))


@kernel(inline=True)
def _walk_group(
    tree: SpaceTree, sums: Array, limit: float, centres: Array, walk: _WindowWalk
) -> None:
    walk.nodes[0], walk.visitors[0], height = 0, (1 << len(centres)) - 1, as_index(1)
    while height:
        height -= 1
        node, visitors = walk.nodes[height], walk.visitors[height]
        store(walk.crossers, 0, repeat(np.uint64(0), FAN))
        while visitors:
            window, visitors = take_lane(visitors)
            centre, totals = centres[window], walk.totals[window]
            crossed = _add_whole_branches(tree.boxes[node], sums[node], limit, centre, totals)
            while crossed:
                branch, crossed = take_lane(crossed)
                walk.crossers[branch] |= np.uint64(1 << window)
        for branch in range(FAN):
            child, visitors = tree.branches[node, branch], walk.crossers[branch]
            start, stop = tree.cuts[node, branch], tree.cuts[node, branch + 1]
            if child >= 0 and visitors:
                walk.nodes[height], walk.visitors[height] = child, visitors
                height += 1
            while child == LEAF and visitors:  # a box of copies is a point, which no edge crosses
                window, visitors = take_lane(visitors)
                leaf, totals = tree.leaves[start * centres.shape[1] :], walk.totals[window]
                _add_leaf(leaf, stop - start, limit, centres[window], walk.is_inside, totals)


@kernel
def _sum_windows(
    tree: SpaceTree, sums: Array, limit: float, centres: Array, walk: _WindowWalk, out: Array
) -> None:
    for first in range(0, len(centres), _GROUP):
        group = centres[first : first + _GROUP]
        for at in range(0, len(group) * walk.totals.shape[1], FAN):
            store(walk.totals, at, repeat(0.0, FAN))
        _walk_group(tree, sums, limit, group, walk)
        for window in range(len(group)):
            for column in range(out.shape[1]):
                totals = load(walk.totals[window], column * FAN, FAN)
                out[first + window, column] = sum_lanes(totals)
