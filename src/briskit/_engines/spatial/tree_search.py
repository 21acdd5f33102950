"""The tree route: one traversal, nearest branch first, over boxes (kd) or balls."""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.reducers import Collector
from briskit._engines.spatial.rows import Rows, inverse_lengths
from briskit._engines.spatial.tree_build import COPIES, EMPTY, FAN, LEAF_ROWS, SpaceTree, grow_tree
from briskit._primitives.distances import Manhattan
from briskit._primitives.vectors import (
    Vector,
    convert,
    count_lanes,
    first_lane,
    lane_at,
    lane_numbers,
    load,
    prefetch,
    reinterpret,
    repeat,
    set_lanes,
    smallest_lane,
    store,
    take_lane,
    where,
)
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import as_index, kernel, kernel_type
from briskit._runtime.threads import blocks, run_tasks

_LARGEST_KEY = float(np.finfo(np.float64).max)
_TASK_SECONDS = 0.02
_MOST_TASK_PAIRS = 1 << 17
_CACHED_BYTES = 1 << 19
_FEWEST_GROUPED = 512
_BALL_SLACK = 2.0**-30
_WORTH_RANKING = 5


@kernel_type
class Boxes(NamedTuple):
    """Bounds from each branch's bounding box. Rounding is monotonic, so they need no slack."""

    corners: Array

    def least_totals(self, norm: Any, node: int, point: Array) -> Vector:
        """Return, for each branch of a node, a total that none of its points is below."""
        total = zero = repeat(0.0, FAN)
        for column in range(len(point)):
            start = (node * len(point) + column) * 2 * FAN
            low = convert(load(self.corners, start, FAN), np.float64)
            high = convert(load(self.corners, start + FAN, FAN), np.float64)
            y = repeat(point[column], zero)
            total = norm.fold(total, min(max(y, low), high), y)
        return total


@kernel_type
class Balls(NamedTuple):
    """Bounds from each branch's bounding ball, by the triangle inequality."""

    centres: Array
    radii: Array

    def least_totals(self, norm: Any, node: int, point: Array) -> Vector:
        """Return, for each branch of a node, a total that none of its points is below."""
        total = zero = repeat(0.0, FAN)
        for column in range(len(point)):
            centres = load(self.centres, (node * len(point) + column) * FAN, FAN)
            total = norm.fold(total, centres, repeat(point[column], zero))
        to_centre = norm.from_embedding(total)
        gap = to_centre * (1 - _BALL_SLACK) - load(self.radii, node * FAN, FAN)
        return norm.fold(zero, where((gap > 0) & (to_centre < np.inf), gap, 0), zero)


class _Walk(NamedTuple):
    """The order of the queries; for each level a node and its branches' keys; a leaf's totals."""

    turns: Array
    nodes: Array
    keys: Array
    totals: Array


class Tree:
    """Reference rows in a space tree."""

    def __init__(self, formula: Any, rows: Rows, by_direction: bool, *, balls: bool) -> None:
        self._formula, self._rows, self._by_direction = formula, rows, by_direction
        self._norm = formula.embedding()
        points = self._embed(rows)
        self._tree = grow_tree(points)
        # Below p = 1 there is no triangle inequality.
        use_balls = balls and self._norm.p >= 1
        self._regions = self._find_balls(points) if use_balls else Boxes(self._tree.boxes)

    def search(self, queries: Rows, collector: Collector, seconds_per_query: float) -> int:
        """Offer each query its neighbours, and return the number of nodes and leaves visited."""

        def search_block(block: slice) -> int:
            own, depth = queries.take(block), self._tree.depth
            points = self._embed(own)
            turns = self._group_by_region(points)
            walk = _Walk(turns, np.empty(depth, int), np.empty(depth * FAN), np.empty(LEAF_ROWS))
            exact = _Exact(self._formula, self._rows, own, not self._by_direction)
            return collector.collect(
                block,
                lambda reducer: _search_tree(
                    self._norm, self._tree, self._regions, points, exact, walk, reducer
                ),
            )

        n_queries = len(queries.sizes)
        seconds = seconds_per_query * n_queries
        length = int(min(_TASK_SECONDS, max(seconds / 8, 1e-4)) / seconds_per_query)
        cuts = blocks(n_queries, min(length, _MOST_TASK_PAIRS // max(collector.k, 8)))
        return sum(run_tasks(search_block, cuts, seconds=seconds))

    def _group_by_region(self, points: Array) -> Array:
        """Return an order of the queries in which each finds its part of the tree in the cache."""
        if len(points) < _FEWEST_GROUPED or self._tree.leaves.nbytes < _CACHED_BYTES:
            return np.arange(len(points))
        regions = np.empty(len(points), np.uint8)
        _find_regions(Manhattan(), self._tree, Boxes(self._tree.boxes), points, regions)
        return regions.argsort(kind="stable")

    def _embed(self, rows: Rows) -> Array:
        if not self._by_direction:
            return rows.values
        return frozen(rows.values * inverse_lengths(rows.sizes)[:, None])

    def _find_balls(self, points: Array) -> Balls:
        tree = self._tree
        centres = tree.boxes[:, :, 0].astype(np.float64) / 2 + tree.boxes[:, :, 1] / 2
        by_branch, radii = frozen(centres.transpose(0, 2, 1)), np.empty(tree.branches.shape)
        run_tasks(
            lambda nodes: _measure_radii(
                self._norm, points, tree.order, tree.cuts[nodes], by_branch[nodes], radii[nodes]
            ),
            blocks(len(radii), 64),
            seconds=points.size * tree.depth * 2e-9,
        )
        return Balls(frozen(centres), frozen(radii))


class _Exact(NamedTuple):
    """What it takes to measure a pair whose total in the tree does not settle its distance."""

    formula: Any
    rows: Rows
    queries: Rows
    equal_points_tie: bool


@kernel
def _measure_radii(
    norm: Any, points: Array, order: Array, cuts: Array, centres: Array, radii: Array
) -> None:
    for node in range(len(cuts)):
        for branch in range(FAN):
            radius = 0.0
            for row in order[cuts[node, branch] : cuts[node, branch + 1]]:
                radius = max(radius, norm.measure(points[row], centres[node, branch], 0.0, 0.0))
            radii[node, branch] = radius * (1 + _BALL_SLACK)


@kernel(inline=True)
def _least_lanes(totals: Vector, count: int, wanted: int) -> Any:
    """Return the lanes of about the least totals, whose distances rule most of the others out."""
    # The high half of a float orders it nearly enough, and the lane in the low bits breaks ties.
    lanes = convert(lane_numbers(LEAF_ROWS), np.int32)
    keys = (convert(reinterpret(totals) >> 32, np.int32) & -LEAF_ROWS) | lanes
    keys = where(lanes < count, keys, 2**31 - 1)
    ranks = repeat(np.int32(0), keys)
    for lane in range(LEAF_ROWS):
        ranks = ranks - ((lane_at(keys, lane) - keys) >> 31)
    return set_lanes(ranks < wanted)


@kernel(inline=True)
def _search_leaf(
    norm: Any,
    tree: SpaceTree,
    node: int,
    branch: int,
    point: Array,
    limit: float,
    exact: _Exact,
    query: int,
    totals: Array,
    reducer: Any,
) -> None:
    start, size = tree.cuts[node, branch], tree.cuts[node, branch + 1] - tree.cuts[node, branch]
    prefetch(tree.order, start)
    prefetch(tree.order, start + size // 2)
    prefetch(tree.order, start + size - 1)
    count = size
    if tree.branches[node, branch] == COPIES and exact.equal_points_tie:
        count = min(size, reducer.most_wanted())
    for first in range(0, count, LEAF_ROWS):
        total = repeat(0.0, LEAF_ROWS)
        for column in range(len(point)):
            x = load(tree.leaves, start * len(point) + column * size + first, LEAF_ROWS)
            total = norm.fold(total, convert(x, np.float64), repeat(point[column], total))
        store(totals, 0, total)
        present = np.uint64((1 << min(count - first, LEAF_ROWS)) - 1)
        passed, put_off = set_lanes(total <= limit) & present, np.uint64(0)
        if count_lanes(passed) > reducer.most_wanted() + _WORTH_RANKING:
            put_off = passed & ~_least_lanes(
                total, min(count - first, LEAF_ROWS), reducer.most_wanted()
            )
            passed ^= put_off
        while passed:
            lane, passed = take_lane(passed)
            row = tree.order[start + first + lane]
            distance = first_lane(exact.formula.from_embedding(load(totals, lane, 1)))
            if np.isnan(distance):
                x, y = exact.rows.values[row], exact.queries.values[query]
                sizes = exact.rows.sizes[row], exact.queries.sizes[query]
                distance = exact.formula.measure(x, y, sizes[0], sizes[1])
            reducer.offer(query, distance, row)
            if put_off and not passed:
                limit = exact.formula.reach(reducer.bound(query))
                passed = put_off & set_lanes(load(totals, 0, LEAF_ROWS) <= limit)
                put_off = np.uint64(0)


@kernel(inline=True)
def _branch_keys(norm: Any, tree: SpaceTree, regions: Any, node: int, point: Array) -> Vector:
    """Return the branches' bounds, with the branch in the low bits. Infinity stands for none."""
    bounds = min(regions.least_totals(norm, node, point), _LARGEST_KEY)
    keys = reinterpret((reinterpret(bounds) & -FAN) | lane_numbers(FAN))
    return where(load(tree.branches, node * FAN, FAN) == EMPTY, np.inf, keys)


@kernel(inline=True)
def _bits_of(value: float) -> int:
    return first_lane(reinterpret(repeat(value, 1)))


@kernel
def _find_regions(norm: Any, tree: SpaceTree, boxes: Boxes, points: Array, regions: Array) -> None:
    for query in range(len(points)):
        node = region = as_index(0)
        for _ in range(2):
            key = smallest_lane(_branch_keys(norm, tree, boxes, node, points[query]))
            branch = _bits_of(key) & (FAN - 1)
            node, region = max(tree.branches[node, branch], 0), region * FAN + branch
        regions[query] = region


@kernel
def _search_tree(
    norm: Any,
    tree: SpaceTree,
    regions: Any,
    points: Array,
    exact: _Exact,
    walk: _Walk,
    reducer: Any,
) -> int:
    visits = 0
    for query in walk.turns:
        point, limit = points[query], exact.formula.reach(reducer.bound(query))
        level = node = as_index(0)
        keys = _branch_keys(norm, tree, regions, node, point)
        while True:
            key = smallest_lane(keys)
            if _bits_of(key) > _bits_of(min(limit, _LARGEST_KEY)) | (FAN - 1):
                if level == 0:
                    break
                level -= 1
                node, keys = walk.nodes[level], load(walk.keys, level * FAN, FAN)
                continue
            visits += 1
            keys, branch = where(keys == key, np.inf, keys), _bits_of(key) & (FAN - 1)
            child = tree.branches[node, branch]
            if child >= 0:
                walk.nodes[level] = node
                store(walk.keys, level * FAN, keys)
                level, node = level + 1, child
                keys = _branch_keys(norm, tree, regions, node, point)
            else:
                _search_leaf(
                    norm, tree, node, branch, point, limit, exact, query, walk.totals, reducer
                )
                limit = exact.formula.reach(reducer.bound(query))
    return visits
