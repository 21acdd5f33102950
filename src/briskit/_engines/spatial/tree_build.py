"""Growing a space tree: kd splits, gathered eight to a node so that one vector bounds them all."""

from typing import NamedTuple

import numpy as np

from briskit._primitives.vectors import count_lanes, load, set_lanes
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks

FAN = 8
LEAF_ROWS = 32
LEAF, COPIES, EMPTY = -1, -2, -3
"""What a branch is, if not a node. COPIES is a leaf of equal points, of any length."""

_SAMPLE = 16
_TASK_ROWS = 1 << 15


class SpaceTree(NamedTuple):
    """Branch b of node n holds ``order[cuts[n, b]:cuts[n, b + 1]]``. The root is node 0."""

    branches: Array
    cuts: Array
    order: Array
    """Row numbers, ascending within a leaf."""
    leaves: Array
    """Each leaf's points, transposed, from its first cut times the number of columns."""
    boxes: Array
    """Shape (nodes, columns, 2, FAN): the least and the greatest value in each branch."""
    depth: int


class _Scratch(NamedTuple):
    spare: Array
    lows: Array
    highs: Array
    keys: Array


def grow_tree(points: Array) -> SpaceTree:
    """Return the tree of a C-ordered, read-only matrix. It suits every norm."""
    n_rows, n_columns = points.shape
    order, spare = np.arange(n_rows), np.empty(n_rows, np.int64)
    spans, levels, n_nodes = np.array([[0, n_rows]]), [], 0
    while len(spans):
        branches, cuts = _split_level(points, order, spare, frozen(spans))
        n_nodes += len(spans)
        is_node = (branches == LEAF) & (np.diff(cuts) > LEAF_ROWS)
        spans = np.c_[cuts[:, :-1][is_node], cuts[:, 1:][is_node]]
        branches[is_node] = n_nodes + np.arange(len(spans))
        levels.append((branches, cuts))
    branches, cuts = (frozen(np.concatenate(arrays)) for arrays in zip(*levels, strict=True))

    # A leaf is read in whole vectors, so the last one is followed by padding.
    leaves = np.empty(n_rows * n_columns + LEAF_ROWS, points.dtype)
    leaves[-LEAF_ROWS:] = 0
    boxes = aligned_empty((n_nodes, n_columns, 2, FAN), points.dtype)
    tree = SpaceTree(branches, cuts, frozen(order), leaves, boxes, len(levels))
    run_tasks(
        lambda nodes: _fill_leaves(points, tree, nodes.start, nodes.stop),
        blocks(n_nodes, _TASK_ROWS // (FAN * LEAF_ROWS)),
        seconds=points.size * 2e-9,
    )
    _enclose_nodes(branches, boxes)
    return tree._replace(leaves=frozen(leaves), boxes=frozen(boxes))


def _split_level(points: Array, order: Array, spare: Array, spans: Array) -> tuple[Array, Array]:
    branches, cuts = (
        np.empty((len(spans), FAN), np.int64),
        np.empty((len(spans), FAN + 1), np.int64),
    )
    n_rows = int((spans[:, 1] - spans[:, 0]).sum())

    def split(nodes: slice) -> None:
        lows, highs = np.empty((2, points.shape[1]), points.dtype)
        scratch = _Scratch(spare, lows, highs, np.empty(_SAMPLE))
        _split_nodes(points, order, spans[nodes], scratch, branches[nodes], cuts[nodes])

    per_task = len(spans) * min(_TASK_ROWS, n_rows // 4) // n_rows
    run_tasks(split, blocks(len(spans), per_task), seconds=n_rows * 6e-9)
    return branches, cuts


@kernel(inline=True)
def _split_from_sample(points: Array, rows: Array, scratch: _Scratch) -> tuple[int, float]:
    """Return the widest column of a sample, or -1, and a value that about halves the sample."""
    lows, highs, keys = scratch.lows, scratch.highs, scratch.keys
    for column in range(len(lows)):
        lows[column] = highs[column] = points[rows[0], column]
    for pick in range(1, _SAMPLE):
        point = points[rows[pick * (len(rows) - 1) // (_SAMPLE - 1)]]
        for column in range(len(lows)):
            lows[column] = min(lows[column], point[column])
            highs[column] = max(highs[column], point[column])
    widest, width = -1, 0.0
    for column in range(len(lows)):
        if highs[column] - lows[column] > width:
            widest, width = column, highs[column] - lows[column]
    for pick in range(_SAMPLE):
        keys[pick] = points[rows[pick * (len(rows) - 1) // (_SAMPLE - 1)], widest]
    sample, best = load(keys, 0, _SAMPLE), _SAMPLE * _SAMPLE
    for pick in range(_SAMPLE):
        imbalance = abs(count_lanes(set_lanes(sample < keys[pick])) - _SAMPLE // 2)
        best = min(best, imbalance * _SAMPLE + pick)
    return widest, keys[best % _SAMPLE]


@kernel(inline=True)
def _split_off_odd_one(points: Array, rows: Array) -> tuple[int, float]:
    """Return a column and value that part the first row from some other, or -1 if all are equal."""
    first = points[rows[0]]
    for row in rows:
        for column in range(len(first)):
            if points[row, column] != first[column]:
                value = np.float64(first[column])
                return column, np.nextafter(value, np.inf) if points[row, column] > value else value
    return -1, 0.0


@kernel(inline=True)
def _partition(points: Array, rows: Array, spare: Array, column: int, value: float) -> int:
    """Move the rows below the value to the front, keeping their order, and return their number."""
    n_below = np.uint64(0)
    for position in range(len(rows)):
        row = rows[position]
        rows[n_below] = spare[np.uint64(position) - n_below] = row
        n_below += np.uint64(points[np.uint64(row), np.uint64(column)] < value)
    rest = rows[as_index(n_below) :]
    for position in range(len(rest)):
        rest[position] = spare[position]
    return as_index(n_below)


@kernel
def _split_nodes(
    points: Array, order: Array, spans: Array, scratch: _Scratch, branches: Array, all_cuts: Array
) -> None:
    for node in range(len(spans)):
        kinds, cuts = branches[node], all_cuts[node]
        for branch in range(FAN):
            kinds[branch], cuts[branch + 1] = EMPTY, spans[node, 1]
        kinds[0], cuts[0] = LEAF, spans[node, 0]
        while kinds[FAN - 1] == EMPTY:
            largest, size = -1, LEAF_ROWS
            for branch in range(FAN):
                if kinds[branch] == LEAF and cuts[branch + 1] - cuts[branch] > size:
                    largest, size = branch, cuts[branch + 1] - cuts[branch]
            if largest < 0:
                break
            rows = order[cuts[largest] : cuts[largest + 1]]
            column, value = _split_from_sample(points, rows, scratch)
            if column < 0:
                column, value = _split_off_odd_one(points, rows)
            if column < 0:
                kinds[largest] = COPIES
                continue
            n_below = _partition(points, rows, scratch.spare[cuts[largest] :], column, value)
            for branch in range(FAN - 1, largest, -1):
                kinds[branch], cuts[branch] = kinds[branch - 1], cuts[branch - 1]
            cuts[largest + 1] += n_below


@kernel
def _fill_leaves(points: Array, tree: SpaceTree, first: int, stop: int) -> None:
    n_columns = points.shape[1]
    for node in range(first, stop):
        for branch in range(FAN):
            kind, start = tree.branches[node, branch], tree.cuts[node, branch]
            if kind >= 0:
                continue
            rows = tree.order[start : tree.cuts[node, branch + 1]]
            leaf = tree.leaves[start * n_columns :]
            for column in range(n_columns):
                low = high = points[tree.order[min(start, len(tree.order) - 1)], column]
                values = leaf[column * len(rows) :]
                for position in range(len(rows)):
                    values[position] = value = points[np.uint64(rows[position]), column]
                    low, high = min(low, value), max(high, value)
                tree.boxes[node, column, 0, branch], tree.boxes[node, column, 1, branch] = low, high


@kernel
def _enclose_nodes(branches: Array, boxes: Array) -> None:
    for node in range(len(branches) - 1, -1, -1):
        for branch in range(FAN):
            child = branches[node, branch]
            for column in range(boxes.shape[1] if child >= 0 else 0):
                low, high = boxes[child, column, 0, 0], boxes[child, column, 1, 0]
                for part in range(1, FAN):
                    if branches[child, part] != EMPTY:
                        low = min(low, boxes[child, column, 0, part])
                        high = max(high, boxes[child, column, 1, part])
                boxes[node, column, 0, branch], boxes[node, column, 1, branch] = low, high
