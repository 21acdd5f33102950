"""The kernel that grows nodes, depth first or best first, for as long as its driver allows."""

from typing import Any

import numpy as np

from briskit._engines.trees.ranking import midpoint, value_at
from briskit._engines.trees.search import find_split, restore_keys
from briskit._engines.trees.summary import summarise
from briskit._engines.trees.workspace import LANES, NO_KEY, TIE, Work
from briskit._primitives.random import child_seed
from briskit._primitives.references import by_reference
from briskit._primitives.vectors import (
    convert,
    lane_numbers,
    largest_lane,
    load,
    repeat,
    smallest_lane,
    where,
)
from briskit._runtime.compiler import as_index, kernel

_NODE_COST = 256
"""What a node takes from the budget, beside one unit for each key that it reads."""


@kernel
def grow(whole: Work) -> None:
    """Grow pending nodes into ``grown``, and set ``job.n_nodes`` and ``job.n_members``.

    The call ends when the budget or the room is spent, or before a node that the driver wants: one
    of more than ``widest`` rows, or of between ``aside_low`` and ``aside_high``.

    With ``n_shares``, it only searches one share of the next node's columns. The driver then puts
    the best of all shares in ``best``, and calls again with ``is_decided``.
    """
    work = by_reference(whole)
    job, node, spent, tree = work.job, work.node, as_index(0), -1
    job.n_nodes = job.n_members = 0
    while job.n_pending or _release_best_children(work):
        pending = work.pending[job.n_pending - 1]
        if job.n_nodes and _must_pause(work, pending.stop - pending.start, spent):
            break
        for n in range(0 if pending.tree == tree else work.sample.columns.shape[1]):
            work.column_order[n] = work.sample.columns[pending.tree, n]
        tree = pending.tree
        if not job.is_decided:
            summarise(work, pending, job.n_nodes)
            work.best.gain, work.cursor.n_drawn = -1, 0
            if _may_split(work, pending.depth):
                find_split(work)
        if job.n_shares:
            break
        job.is_decided = False
        spent += _NODE_COST + node.size * (2 + work.cursor.n_drawn)
        _record(work, pending)
    _set_thresholds(work)


@kernel(inline=True)
def _must_pause(work: Any, size: int, spent: int) -> bool:
    job, grown = work.job, work.grown
    is_wanted = size > job.widest or job.aside_low < size <= job.aside_high
    is_full = job.n_members + len(work.categories) > len(grown.members)
    return is_wanted or is_full or job.n_nodes == len(grown.nodes) or spent > job.budget


@kernel(inline=True)
def _may_split(work: Any, depth: int) -> bool:
    node, rules = work.node, work.rules
    least_weight = 2 * rules.min_weight_share * work.node.total_weight * (1 - TIE)
    is_large = node.size >= rules.min_rows_split and node.weight >= least_weight
    return is_large and depth < rules.max_depth and 0 < node.factor < np.inf


@kernel(inline=True)
def _is_worth_splitting(work: Any) -> bool:
    targets, gain = work.targets, work.best.gain
    decrease = (gain + TIE) * work.node.loss / (work.node.total_weight * targets.n_outputs)
    return gain >= 0 and decrease * targets.loss_unit >= work.rules.min_decrease


@kernel(inline=True)
def _record(work: Any, pending: Any) -> None:
    """Complete the node in hand, and put its children in its place."""
    job, number = work.job, work.job.n_nodes
    grown = work.grown.nodes[number]
    grown.threshold, grown.column, grown.skip = np.nan, 0, 0
    work.grown.missing_left[number], work.neighbours[4 * number] = False, -1
    work.places[number] = pending.start << 32 | pending.depth
    job.n_pending -= 1
    if _is_worth_splitting(work):
        grown.column, grown.skip = work.best.column, 1
        middle = pending.start + _split(work, pending.start, number)
        _push_children(work, pending, middle)
        if len(work.waiting):
            _hold_children(work)
    job.n_nodes += 1
    job.n_grown += 1


@kernel(inline=True)
def _split(work: Any, start: int, number: int) -> int:
    """Part the node's rows by the best split, describe that, and return the number on the left."""
    best = work.best
    is_categorical = work.columns.is_categorical[best.column]
    if best.trial < 0 or is_categorical:
        best.trial, work.cursor.overflow = 0, -1
        work.trials[0].column, work.trials[0].variant = best.column, best.variant
        work.trials[0].offset = 0
    restore_keys(work, best.trial)
    trial = work.trials[best.trial]
    if work.rules.is_random:
        work.grown.nodes[number].threshold = trial.threshold
    elif not is_categorical:
        _note_neighbours(work, trial, number)
    n_left = _partition(work, start, trial.offset, best.key)
    has_missing = trial.missing_key != NO_KEY
    missing_left = trial.missing_key <= best.key if has_missing else 2 * n_left > work.node.size
    work.grown.missing_left[number] = missing_left
    if is_categorical:
        work.grown.nodes[number].threshold = _list_members(work, missing_left)
    return n_left


@kernel(inline=True)
def _note_neighbours(work: Any, trial: Any, number: int) -> None:
    """Note the rows on either side of the cut. Their values are read later, so reads overlap."""
    keys, cut = work.keys, work.best.key
    below, above = repeat(np.int32(NO_KEY), LANES), repeat(np.int32(2**31 - 1), LANES)
    below_at = above_at = repeat(np.int32(0), LANES)
    for at in range(0, work.node.size, LANES):
        chunk, places = load(keys, trial.offset + at, LANES), convert(lane_numbers(LANES), np.int32)
        is_below, is_above = (chunk <= cut) & (chunk > below), (chunk > cut) & (chunk < above)
        below, below_at = where(is_below, chunk, below), where(is_below, places + at, below_at)
        above, above_at = where(is_above, chunk, above), where(is_above, places + at, above_at)
    low, high = largest_lane(below), smallest_lane(above)
    if trial.missing_key == low or trial.missing_key == high:
        work.grown.nodes[number].threshold = np.inf if trial.missing_key == high else -np.inf
        return
    neighbours, at = work.neighbours, 4 * number
    neighbours[at] = work.rows[largest_lane(where(below == low, below_at, 0))]
    neighbours[at + 1] = work.rows[largest_lane(where(above == high, above_at, 0))]
    neighbours[at + 2], neighbours[at + 3] = low, high


@kernel(inline=True)
def _set_thresholds(work: Any) -> None:
    nodes, neighbours = work.grown.nodes, work.neighbours
    for number in range(work.job.n_nodes):
        at, column = 4 * number, nodes[number].column
        if neighbours[at] >= 0:
            low = value_at(work.columns, column, neighbours[at], neighbours[at + 2])
            high = value_at(work.columns, column, neighbours[at + 1], neighbours[at + 3])
            nodes[number].threshold = midpoint(low, high)


@kernel(inline=True)
def _partition(work: Any, start: int, offset: int, cut: int) -> int:
    """Part the tree's rows without a branch, keeping their order."""
    keys, rows, tree_rows, size = work.keys, work.rows, work.sample.rows, work.node.size
    n_left = 0
    for i in range(size):
        tree_rows[start + n_left] = rows[i - n_left] = rows[i]
        n_left += keys[offset + i] <= cut
    for i in range(size - n_left):
        tree_rows[start + n_left + i] = rows[i]
    return n_left


@kernel(inline=True)
def _list_members(work: Any, missing_left: bool) -> int:
    job, first = work.job, work.job.n_members
    for n in range(work.cursor.n_categories):
        category = work.categories[n]
        if (work.category_keys[category] <= work.best.key) != missing_left:
            work.grown.members[job.n_members] = category
            job.n_members += 1
    return job.n_members - first


@kernel(inline=True)
def _push_children(work: Any, parent: Any, middle: int) -> None:
    """Turn the parent's entry into its right child's, with the left child's on top."""
    job, best, directions = work.job, work.best, work.rules.directions
    left, right = work.pending[job.n_pending + 1], parent
    left.start, left.stop, left.seed = parent.start, middle, child_seed(parent.seed, as_index(0))
    left.tree = parent.tree
    left.depth, left.lower, left.upper = parent.depth + 1, parent.lower, parent.upper
    right.start, right.seed, right.depth = middle, child_seed(parent.seed, as_index(1)), left.depth
    job.n_pending += 2
    direction = directions[best.column] if len(directions) else 0
    if direction > 0:
        left.upper = right.lower = best.pivot
    elif direction < 0:
        left.lower = right.upper = best.pivot


@kernel(inline=True)
def _hold_children(work: Any) -> None:
    """Move the two newest nodes to a heap, ordered by the gain of their parent."""
    job, gains, parents = work.job, work.waiting_gains, work.waiting_parents
    job.n_pending -= 2
    for side in range(2):
        work.waiting[2 * job.n_grown + side] = work.pending[job.n_pending + side]
    hole, gain = job.n_waiting, work.best.gain * work.node.loss
    while hole and gain > gains[(hole - 1) >> 1] * (1 + TIE):
        above = (hole - 1) >> 1
        gains[hole], parents[hole], hole = gains[above], parents[above], above
    gains[hole], parents[hole] = gain, job.n_grown
    job.n_waiting += 1


@kernel(inline=True)
def _release_best_children(work: Any) -> bool:
    """Make the children of the best held split pending, if another leaf is allowed."""
    job, gains, parents = work.job, work.waiting_gains, work.waiting_parents
    if job.n_waiting == 0 or job.n_leaves >= work.rules.max_leaves:
        return False
    for side in range(2):
        work.pending[side] = work.waiting[2 * parents[0] + side]
    job.n_pending, job.n_leaves, job.n_waiting = 2, job.n_leaves + 1, job.n_waiting - 1
    hole, last = 0, job.n_waiting
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        child += child + 1 < last and gains[child + 1] > gains[child] * (1 + TIE)
        if gains[last] > gains[child] * (1 + TIE):
            break
        gains[hole], parents[hole], hole = gains[child], parents[child], child
    gains[hole], parents[hole] = gains[last], parents[last]
    return True
