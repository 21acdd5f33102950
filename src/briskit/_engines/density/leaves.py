"""DBSCAN in few dimensions, a leaf of the space tree at a time.

Points go by their positions in the tree. A branch too small for any two of its points to be out
of reach is a *clique*: with enough weight it is all cores, and one cluster, without measuring.
"""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.tree_build import EMPTY, FAN, LEAF_ROWS, SpaceTree, grow_tree
from briskit._primitives.sets import find_root, flatten_sets, join_sets
from briskit._primitives.vectors import (
    Vector,
    convert,
    count_lanes,
    lane_numbers,
    load,
    repeat,
    set_lanes,
    sum_lanes,
    take_lane,
    where,
)
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks

_COUNT, _JOIN_WITHIN, _JOIN_BETWEEN, _BORDER = range(4)
_NO_CORES, _SEVERAL = -1, -2
_MOST_TASK_NODES = 256


class _Problem(NamedTuple):
    norm: Any
    tree: SpaceTree
    limit: float
    enough: float
    weights: Array
    """By position, and padded; or empty if all are 1."""


class _State(NamedTuple):
    cores: Array
    """For each leaf, a bit for each point that is a core. A leaf of copies is its first point."""
    anchors: Array
    """For each branch, a core that all its others are joined to, _NO_CORES or _SEVERAL."""
    masses: Array
    """For each clique, its weight; 0 for other branches."""
    parents: Array
    is_core: Array
    leaders: Array
    """For each point, the first row of its cluster."""


class _Scratch(NamedTuple):
    stack: Array
    totals: Array


def link_by_leaves(
    norm: Any, points: Array, limit: float, weights: Array, enough: float
) -> tuple[Array, Array]:
    """Return the first core of each row's cluster, or the number of rows, and the cores."""
    tree, n_rows = grow_tree(points), len(points)
    placed = (
        np.r_[weights[tree.order], np.zeros(LEAF_ROWS)] if (weights != 1).any() else weights[:0]
    )
    problem = _Problem(norm, tree, float(limit), float(enough), frozen(placed))
    shape = tree.branches.shape
    state = _State(
        np.zeros(shape, np.uint64),
        np.full(shape, _SEVERAL),
        np.zeros(shape),
        np.arange(n_rows),
        np.zeros(n_rows, bool),
        np.full(n_rows, n_rows),
    )

    def visit_leaves(stage: int) -> None:
        def visit(nodes: slice) -> None:
            scratch = _Scratch(np.empty(tree.depth * FAN + 1, np.int64), np.empty(LEAF_ROWS))
            _visit_leaves(problem, state, stage, nodes.start, nodes.stop, scratch)

        per_task = min(shape[0] // 16, _MOST_TASK_NODES >> min(points.shape[1] // 2, 8))
        run_tasks(visit, blocks(shape[0], per_task), seconds=points.size * 1e-8)

    _settle_cliques(problem, state)
    visit_leaves(_COUNT)
    visit_leaves(_JOIN_WITHIN)
    _anchor_nodes(tree, state)
    visit_leaves(_JOIN_BETWEEN)
    flatten_sets(state.parents)
    _lead_clusters(tree.order, state)
    visit_leaves(_BORDER)
    leaders, is_core = np.empty(n_rows, np.int64), np.empty(n_rows, bool)
    _unsort(tree, state, leaders, is_core)
    return leaders, is_core


@kernel(inline=True)
def _sides(tree: SpaceTree, node: int, column: int) -> tuple[Vector, Vector]:
    start = (node * tree.boxes.shape[1] + column) * 2 * FAN
    lows, highs = load(tree.boxes, start, FAN), load(tree.boxes, start + FAN, FAN)
    return convert(lows, np.float64), convert(highs, np.float64)


@kernel
def _settle_cliques(problem: _Problem, state: _State) -> None:
    """Weigh the cliques, and make each that is heavy enough one cluster of cores."""
    tree, zero = problem.tree, repeat(0.0, FAN)
    for node in range(len(tree.branches)):
        diameters = zero
        for column in range(tree.boxes.shape[1]):
            lows, highs = _sides(tree, node, column)
            diameters = problem.norm.fold(diameters, highs, lows)
        for branch in range(FAN):
            start, stop = tree.cuts[node, branch], tree.cuts[node, branch + 1]
            if start == stop:
                state.anchors[node, branch] = _NO_CORES
            elif set_lanes(diameters <= problem.limit) >> np.uint64(branch) & np.uint64(1):
                mass = 0.0 if len(problem.weights) else float(stop - start)
                for weight in problem.weights[start:stop]:
                    mass += weight
                state.masses[node, branch] = mass
                if mass >= problem.enough or state.is_core[start]:  # or inside one that is
                    if not state.is_core[start]:
                        state.is_core[start:stop], state.parents[start:stop] = True, start
                    state.anchors[node, branch] = start


@kernel(inline=True)
def _near_branches(problem: _Problem, node: int, own_node: int, own_branch: int) -> Any:
    """Return a bit for each branch of a node whose box is within reach of a leaf's box."""
    tree, totals, zero = problem.tree, repeat(0.0, FAN), repeat(0.0, FAN)
    for column in range(tree.boxes.shape[1]):
        lows, highs = _sides(tree, node, column)
        low, high = tree.boxes[own_node, column, :, own_branch]
        totals = problem.norm.fold(totals, max(max(lows - high, low - highs), 0), zero)
    return set_lanes((totals <= problem.limit) & (load(tree.branches, node * FAN, FAN) > EMPTY))


@kernel(inline=True)
def _span(tree: SpaceTree, leaf: int) -> tuple[int, int]:
    start = tree.cuts[leaf // FAN, leaf % FAN]
    return start, tree.cuts[leaf // FAN, leaf % FAN + 1] - start


@kernel(inline=True)
def _present(size: int) -> Any:
    return np.uint64((1 << size) - 1 if size <= LEAF_ROWS else 1)


@kernel(inline=True)
def _near_box(problem: _Problem, own: int, other: int) -> Any:
    """Return a bit for each point of one leaf that is within reach of another leaf's box."""
    tree, totals = problem.tree, repeat(0.0, LEAF_ROWS)
    (start, size), n_columns = _span(tree, own), tree.boxes.shape[1]
    for column in range(n_columns):
        x = convert(load(tree.leaves, start * n_columns + column * size, LEAF_ROWS), np.float64)
        low, high = tree.boxes[other // FAN, column, :, other % FAN]
        totals = problem.norm.fold(totals, min(max(x, low), high), x)
    return set_lanes(totals <= problem.limit)


@kernel(inline=True)
def _in_reach(problem: _Problem, own: tuple[int, int], lane: int, other: tuple[int, int]) -> Vector:
    """Return which lanes of another leaf's span are within reach of one point."""
    leaves, n_columns = problem.tree.leaves, problem.tree.boxes.shape[1]
    totals = repeat(0.0, LEAF_ROWS)
    for column in range(n_columns):
        x = convert(load(leaves, other[0] * n_columns + column * other[1], LEAF_ROWS), np.float64)
        y = np.float64(leaves[np.uint64(own[0] * n_columns + column * own[1] + lane)])
        totals = problem.norm.fold(totals, x, repeat(y, x))
    return totals <= problem.limit


@kernel(inline=True)
def _count(
    problem: _Problem, state: _State, own: int, other: int, lanes: Any, totals: Array
) -> Any:
    """Add another leaf's weight within reach of some points. Return those that have enough."""
    own_span, (start, size) = _span(problem.tree, own), _span(problem.tree, other)
    present, satisfied = _present(size), np.uint64(0)
    while lanes:
        lane, lanes = take_lane(lanes)
        is_near = _in_reach(problem, own_span, lane, (start, size))
        weight = float(count_lanes(set_lanes(is_near) & present))
        if size > LEAF_ROWS:
            weight *= state.masses[other // FAN, other % FAN]
        elif len(problem.weights):
            weights = where(
                lane_numbers(LEAF_ROWS) < size, load(problem.weights, start, is_near), 0
            )
            weight = sum_lanes(where(is_near, weights, 0))
        totals[lane] += weight
        satisfied |= np.uint64(totals[lane] >= problem.enough) << np.uint64(lane)
    return satisfied


@kernel(inline=True)
def _join(problem: _Problem, state: _State, own: int, other: int, lanes: Any) -> None:
    """Join some cores to the cores of another leaf that are within their reach."""
    own_span, span = _span(problem.tree, own), _span(problem.tree, other)
    cores, is_whole = state.cores.flat[other], state.anchors.flat[other] >= 0
    while lanes:
        lane, lanes = take_lane(lanes)
        near = set_lanes(_in_reach(problem, own_span, lane, span)) & cores
        while near:
            other_lane, near = take_lane(near)
            join_sets(state.parents, own_span[0] + lane, span[0] + other_lane)
            if is_whole and state.anchors.flat[own] >= 0:
                return
            if is_whole:
                break


@kernel(inline=True)
def _join_within(problem: _Problem, state: _State, leaf: int) -> None:
    """Join a leaf's cores by flooding from each that is left, and anchor it if one flood does."""
    span, left, n_floods = _span(problem.tree, leaf), state.cores.flat[leaf], 0
    anchor = _NO_CORES
    while left:
        seed, rest = take_lane(left)
        front, left, anchor, n_floods = left ^ rest, rest, span[0] + seed, n_floods + 1
        while front:
            lane, front = take_lane(front)
            state.parents[span[0] + lane] = anchor
            if left:
                near = set_lanes(_in_reach(problem, span, lane, span)) & left
                front, left = front | near, left ^ near
    state.anchors.flat[leaf] = anchor if n_floods <= 1 else _SEVERAL


@kernel(inline=True)
def _attach(problem: _Problem, state: _State, own: int, other: int, lanes: Any) -> None:
    """Give some points the lowest cluster among another leaf's cores within their reach."""
    own_span, span = _span(problem.tree, own), _span(problem.tree, other)
    while lanes:
        lane, lanes = take_lane(lanes)
        near = set_lanes(_in_reach(problem, own_span, lane, span)) & state.cores.flat[other]
        while near:
            other_lane, near = take_lane(near)
            leader = state.leaders[span[0] + other_lane]
            state.leaders[own_span[0] + lane] = min(state.leaders[own_span[0] + lane], leader)


@kernel(inline=True)
def _may_matter(tree: SpaceTree, state: _State, stage: int, own: int, other: int) -> bool:
    if stage == _COUNT:
        return other != own
    anchor, own_anchor = state.anchors.flat[other], state.anchors.flat[own]
    if anchor == _NO_CORES or stage == _BORDER:
        return anchor != _NO_CORES
    if _span(tree, other)[0] >= _span(tree, own)[0]:  # the later leaf of a pair does the joining
        return False
    return min(anchor, own_anchor) < 0 or (
        find_root(state.parents, anchor) != find_root(state.parents, own_anchor)
    )


@kernel(inner=True)
def _visit_neighbors(
    problem: _Problem, state: _State, stage: int, own: int, lanes: Any, scratch: _Scratch
) -> Any:
    """Take some points of a leaf past every leaf in reach. Return those that still lack weight."""
    tree, stack, depth = problem.tree, scratch.stack, 0
    node, other = as_index(0), own if stage == _COUNT else -1
    while lanes:
        if other >= 0:
            near = _near_box(problem, own, other) & lanes
            if stage == _COUNT:
                lanes ^= _count(problem, state, own, other, near, scratch.totals)
            elif stage == _BORDER:
                _attach(problem, state, own, other, near)
            else:
                _join(problem, state, own, other, near)
            other = -1
        elif node >= 0:
            branches = _near_branches(problem, node, own // FAN, own % FAN)
            while branches:
                branch, branches = take_lane(branches)
                stack[depth], depth = node * FAN + branch, depth + 1
            node = -1
        elif depth:
            depth -= 1
            if _may_matter(tree, state, stage, own, stack[depth]):
                node = tree.branches.flat[stack[depth]]
                other = stack[depth] if node < 0 else -1
        else:
            break
    return lanes


@kernel
def _visit_leaves(
    problem: _Problem, state: _State, stage: int, first: int, stop: int, scratch: _Scratch
) -> None:
    for leaf in range(first * FAN, stop * FAN):
        start, size = _span(problem.tree, leaf)
        if problem.tree.branches.flat[leaf] >= 0 or size == 0:
            continue
        present, cores = _present(size), state.cores.flat[leaf]
        if stage == _JOIN_WITHIN:
            if state.anchors.flat[leaf] < 0:
                _join_within(problem, state, leaf)
            continue
        lanes = cores if stage == _JOIN_BETWEEN else present ^ cores
        if stage == _COUNT:
            scratch.totals[:] = 0
            lanes = np.uint64(0) if state.is_core[start] else present
        lacking = _visit_neighbors(problem, state, stage, leaf, lanes, scratch)
        if stage == _COUNT:
            state.cores.flat[leaf] = cores = present ^ lacking
            for lane in range(size if lanes else 0):
                state.is_core[start + lane] = cores >> np.uint64(
                    lane * (size <= LEAF_ROWS)
                ) & np.uint64(1)
                if size > LEAF_ROWS and cores:
                    state.parents[start + lane] = start
        elif stage == _BORDER and size > LEAF_ROWS:
            state.leaders[start : start + size] = state.leaders[start]


@kernel
def _anchor_nodes(tree: SpaceTree, state: _State) -> None:
    """Mark the nodes that have no cores."""
    for branch in range(tree.branches.size - 1, -1, -1):
        node = tree.branches.flat[branch]
        if node >= 0 and not set_lanes(~(load(state.anchors, node * FAN, FAN) == _NO_CORES)):
            state.anchors.flat[branch] = _NO_CORES


@kernel
def _lead_clusters(order: Array, state: _State) -> None:
    leaders, roots = state.leaders, state.parents
    for position in range(len(order)):
        if state.is_core[position]:
            leaders[roots[position]] = min(leaders[roots[position]], order[position])
    for position in range(len(order)):
        leaders[position] = leaders[roots[position]]


@kernel
def _unsort(tree: SpaceTree, state: _State, leaders: Array, is_core: Array) -> None:
    for position in range(len(leaders)):
        row = np.uint64(tree.order[position])
        leaders[row], is_core[row] = state.leaders[position], state.is_core[position]
