"""The descent of rows to their leaves.

A batch of (row, tree) pairs takes each step together, without a branch, so that the processor
overlaps their reads. Many rows go through one tree at a time, and a few through many trees.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.layout import runs_down_columns
from briskit._engines.sparse_lines import Lines, lines_of
from briskit._engines.trees.forest import NODE, Forest
from briskit._primitives.references import by_reference
from briskit._primitives.vectors import Vector, load, repeat, store
from briskit._primitives.words import all_ones_if
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks

_BATCH = 256
_STEPS_PER_ROUND = 3
_BLOCK_VALUES = 1 << 17
_SPREAD_VALUES = 1 << 16
_MOST_PAIRS = 1 << 22
_SECONDS_PER_STEP = 1e-9
_MASK_BITS = 64

_NO_LINES = Lines(
    frozen(np.empty(0, np.int64)), frozen(np.empty(0, np.uint32)), frozen(np.empty(0))
)
_NO_PLACES = frozen(np.empty(0, np.uint32))
_NO_BAGS = frozen(np.empty((0, 0), np.uint8))
_NO_SUMS, _NO_LEAVES = np.empty(0), np.empty(0, np.int64)


class _Routes(NamedTuple):
    nodes: Array
    missing_left: Array
    starts: Array
    values: Array
    n_slots: int
    first_steps: int
    """The depth of a balanced tree of the usual size, which few rows fall short of."""
    is_categorical: Array
    """Empty if no split is."""
    low_members: Array
    """For each node, its members below 64 as bits."""
    high_members: Array
    """All other members, each below its node's number, sorted."""
    places: Array
    """For sparse rows, what the nodes call each column. Those that none tests share the last."""


class _Descent(NamedTuple):
    routes: _Routes
    n_rows: int
    n_held: int
    row_step: int
    column_step: int
    values: Array
    """So many rows, flat. If they are sparse, a view of ``spread``."""
    lines: Lines
    spread: Array
    """Zeros, into which a few sparse rows at a time are written."""
    bags: Array
    """If not empty, a bit for each tree and row that says to leave the pair out."""
    sums: Array
    leaves: Array
    """Filled if ``sums`` is empty."""
    batch: Array


# The parts of a batch. The last three hold only the pairs that are still descending.
_ROW, _TREE, _LEAF, _PAIR, _NODE, _OFFSET = range(0, 6 * _BATCH, _BATCH)


class Predictor:
    """Answers from a forest, for float arrays or CSR matrices that have its columns, each once."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest
        depth = (len(forest.nodes) // forest.n_trees).bit_length() - 1
        self._routes = _Routes(
            frozen(forest.nodes),
            frozen(forest.missing_left),
            frozen(forest.starts),
            frozen(forest.values).reshape(-1),
            forest.values.shape[1],
            depth,
            *_index_members(forest),
            _NO_PLACES,
        )
        self._seconds_per_row = forest.n_trees * (depth + 5) * _SECONDS_PER_STEP

    def sums(self, X: Any, bags: Array = _NO_BAGS) -> Array:
        """Return the sums of the leaves' values. ``bags`` has each tree's rows to omit, as bits."""
        sums = np.zeros((X.shape[0], self._routes.n_slots))
        self._run(X, bags, sums)
        return sums

    def leaves(self, X: Any) -> Array:
        """Return the number of each row's leaf in each tree."""
        leaves = np.empty((X.shape[0], self.forest.n_trees), np.int64)
        self._run(X, _NO_BAGS, leaves)
        return leaves

    def paths(self, X: Any) -> tuple[Array, Array]:
        """Return the nodes that each row passes, and where each row's list starts."""
        leaves = self.leaves(X) + self.forest.starts[:-1]
        lengths = self._path_lengths[leaves].sum(axis=1)
        starts = np.append(0, lengths.cumsum())
        index = np.int32 if max(starts[-1], len(self.forest.nodes)) < 2**31 else np.int64
        passed = np.empty(starts[-1], index)
        _list_paths(self._routes.nodes, self._routes.starts, leaves, passed)
        return passed, starts.astype(index)

    @cached_property
    def _path_lengths(self) -> Array:
        return self.forest.depths() + 1

    @cached_property
    def _narrowed(self) -> tuple[_Routes, int]:
        """Routes that number only the columns which they test, and how many numbers that takes."""
        nodes = self.forest.nodes.view(np.uint8).copy().view(NODE)
        is_tested = np.zeros(len(self.forest.is_categorical), bool)
        is_tested[nodes["column"]] = True
        n_tested = np.count_nonzero(is_tested)
        places = frozen(np.where(is_tested, is_tested.cumsum() - 1, n_tested), np.uint32)
        nodes["column"] = places[nodes["column"]]
        is_categorical = self._routes.is_categorical
        if len(is_categorical):
            is_categorical = frozen(is_categorical[is_tested])
        routes = self._routes._replace(nodes=frozen(nodes), places=places)
        return routes._replace(is_categorical=is_categorical), int(n_tested) + 1

    def _run(self, X: Any, bags: Array, out: Array) -> None:
        n_rows = X.shape[0]
        lines = None if type(X) is np.ndarray else lines_of(X)
        routes, n_columns = (self._routes, X.shape[1]) if lines is None else self._narrowed
        by_column = lines is not None or (n_rows > 1 and runs_down_columns(X))

        def descend_block(rows: slice) -> None:
            n_held = n_block = rows.stop - rows.start
            flat = out[rows].reshape(-1)
            if lines is None:
                values = frozen(X[rows].T if by_column else X[rows], np.float64)
                source = values.reshape(-1), _NO_LINES, _NO_SUMS
            else:
                n_held = min(n_block, max(_SPREAD_VALUES // n_columns & -8, 8))
                spread = np.zeros(n_held * n_columns)
                starts = lines.starts[rows.start : rows.stop + 1]
                source = frozen(spread), lines._replace(starts=starts), spread
            block_bags = (
                frozen(bags[:, rows.start // 8 : rows.stop // 8 + 1]) if bags.size else bags
            )
            outputs = (flat, _NO_LEAVES) if out.dtype.kind == "f" else (_NO_SUMS, flat)
            batch = np.empty(6 * _BATCH, np.uint32)
            sizes = n_block, n_held, *((1, n_held) if by_column else (n_columns, 1))
            _descend(_Descent._make([routes, *sizes, *source, block_bags, *outputs, batch]))

        seconds = n_rows * self._seconds_per_row
        if n_rows <= 8:
            descend_block(slice(0, n_rows))
            return
        # Each block fetches every tree anew, so blocks are larger than the nearest cache.
        width = n_columns if lines is None else 1 + len(lines.values) // n_rows
        most = min(_BLOCK_VALUES // width, _MOST_PAIRS // self.forest.n_trees)
        n_blocks = max(-(-n_rows // max(most, _BATCH)), 2 if seconds > 2e-4 else 1)
        n_blocks += n_blocks % 2 * (n_blocks > 1)
        run_tasks(descend_block, blocks(n_rows, (n_rows // n_blocks + 8) & -8), seconds=seconds)


def _index_members(forest: Forest) -> tuple[Array, Array, Array]:
    if not len(forest.members):
        return frozen(np.empty(0, bool)), frozen(_NO_LEAVES), frozen(_NO_LEAVES)
    owners, members = np.arange(len(forest.nodes)).repeat(forest.member_counts()), forest.members
    is_low, masks = members < _MASK_BITS, np.zeros(len(forest.nodes), np.int64)
    np.bitwise_or.at(masks, owners[is_low], np.int64(1) << members[is_low])
    others = np.sort(np.append(owners[~is_low] << 32 | members[~is_low], -1))
    return frozen(forest.is_categorical), frozen(masks), frozen(others)


@kernel
def _descend(whole: _Descent) -> None:
    job = by_reference(whole)
    n_trees, is_sparse = len(job.routes.starts) - 1, len(job.lines.starts) > 0
    for first in range(0, job.n_rows, job.n_held):
        stop = min(first + job.n_held, job.n_rows)
        if is_sparse:
            _spread_rows(job, first, stop, 1.0)
        is_plain = not (len(job.routes.is_categorical) or _has_nan(job, first, stop))
        tree, row = as_index(0), first
        while tree < n_trees:
            count = as_index(0)
            while tree < n_trees and count < _BATCH:
                end = min(stop, row + _BATCH - count)
                count = _enlist(job, tree, row, end, first, count)
                tree, row = (tree + 1, first) if end == stop else (tree, end)
            _walk(job, count, is_plain)
            _deliver(job, count)
        if is_sparse:
            _spread_rows(job, first, stop, 0.0)


@kernel(inline=True)
def _spread_rows(job: Any, first: int, stop: int, keep: float) -> None:
    lines, places, spread, step = job.lines, job.routes.places, job.spread, job.column_step
    for row in range(first, stop):
        for entry in range(np.uint64(lines.starts[row]), np.uint64(lines.starts[row + 1])):
            at = np.uint64(places[lines.positions[entry]] * step + row - first)
            spread[at] = lines.values[entry] if keep else 0


@kernel(inline=True)
def _has_nan(job: Any, first: int, stop: int) -> bool:
    values, start, end = job.values, 0, len(job.values)
    if len(job.lines.starts):
        values, start, end = job.lines.values, job.lines.starts[first], job.lines.starts[stop]
    found = False
    for i in range(np.uint64(start), np.uint64(end)):
        found |= np.isnan(values[i])
    return found


@kernel(inline=True)
def _enlist(job: Any, tree: int, start: int, stop: int, first_held: int, count: int) -> int:
    bags = job.bags
    if not len(bags):
        for n in range(stop - start):
            _set_pair(job, count + n, tree, start + n, first_held)
        return count + stop - start
    for row in range(start, stop):
        _set_pair(job, count, tree, row, first_held)
        count += 1 - (bags[tree, row >> 3] >> (row & 7) & 1)
    return count


@kernel(inline=True)
def _set_pair(job: Any, pair: int, tree: int, row: int, first_held: int) -> None:
    batch = job.batch
    batch[_ROW + pair], batch[_TREE + pair], batch[_PAIR + pair] = row, tree, pair
    batch[_NODE + pair] = job.routes.starts[tree]
    batch[_OFFSET + pair] = (row - first_held) * job.row_step


@kernel(inline=True)
def _walk(job: Any, count: int, is_plain: bool) -> None:
    """Take a few steps at a time, and then drop the pairs that have reached a leaf."""
    batch, nodes, values = job.batch, job.routes.nodes, job.values
    n_steps, step = job.routes.first_steps, job.column_step
    while count:
        for _ in range(n_steps):
            if is_plain:
                for i in range(count):
                    at = batch[_NODE + i]
                    node = nodes[at]
                    value = values[np.uint64(batch[_OFFSET + i] + node.column * step)]
                    batch[_NODE + i] = _next_node(at, node.skip, value <= node.threshold)
            else:
                _step_with_care(job, count)
        remaining = 0
        for i in range(count):
            at, pair, offset = batch[_NODE + i], batch[_PAIR + i], batch[_OFFSET + i]
            batch[_LEAF + np.int64(pair)] = batch[_NODE + remaining] = at
            batch[_PAIR + remaining], batch[_OFFSET + remaining] = pair, offset
            remaining += nodes[at].skip != 0
        count, n_steps = remaining, _STEPS_PER_ROUND


@kernel(inline=True)
def _step_with_care(job: Any, count: int) -> None:
    """Take one step where there may be missing values or categories."""
    batch, routes, values, nodes = job.batch, job.routes, job.values, job.routes.nodes
    missing_left, masks = routes.missing_left, routes.low_members
    is_categorical, step = routes.is_categorical, job.column_step
    for i in range(count):
        at = batch[_NODE + i]
        node = nodes[at]
        value = values[np.uint64(batch[_OFFSET + i] + node.column * step)]
        goes_left = (value <= node.threshold) | (np.isnan(value) & missing_left[at])
        if len(is_categorical):
            has_members = is_categorical[node.column] & (node.skip != 0)
            is_known = has_members & (value >= 0)
            code = as_index(min(value, 2.0**31) if value > 0 else 0.0) | all_ones_if(not is_known)
            is_member = (masks[at] >> (code & 63) & 1 != 0) & (code >= 0)
            if code >= _MASK_BITS:
                is_member = _holds(routes.high_members, as_index(at) << 32 | code)
            goes_left ^= has_members & (goes_left ^ is_member ^ missing_left[at])
        batch[_NODE + i] = _next_node(at, node.skip, goes_left)


@kernel(inline=True)
def _next_node(at: int, skip: int, goes_left: bool) -> int:
    return as_index(at) + 1 + (all_ones_if(not goes_left) & (as_index(skip) - 1))


@kernel(inline=True)
def _holds(words: Array, word: int) -> bool:
    at, remaining = 0, len(words)
    while remaining > 1:
        half = remaining >> 1
        at += half * (words[at + half] <= word)
        remaining -= half
    return words[at] == word


@kernel(inline=True)
def _deliver(job: Any, count: int) -> None:
    """Each row meets the trees in their order, so its sum does not depend on the batches."""
    batch, routes, sums = job.batch, job.routes, job.sums
    n_slots = routes.n_slots
    if not len(sums):
        for i in range(count):
            tree = np.int64(batch[_TREE + i])
            at = np.int64(batch[_ROW + i]) * (len(routes.starts) - 1) + tree
            job.leaves[at] = batch[_LEAF + i] - routes.starts[tree]
        return
    slot = as_index(0)
    while slot < n_slots:
        if slot + 4 <= n_slots:
            slot += _add_slots(job, count, slot, repeat(0.0, 4), 4)
        elif slot + 2 <= n_slots:
            slot += _add_slots(job, count, slot, repeat(0.0, 2), 2)
        else:
            slot += _add_slots(job, count, slot, repeat(0.0, 1), 1)


@kernel(inline=True)
def _add_slots(job: Any, count: int, first: int, lanes: Vector, width: int) -> int:
    batch, sums, values, n_slots = job.batch, job.sums, job.routes.values, job.routes.n_slots
    for i in range(count):
        at, source = batch[_ROW + i] * n_slots + first, batch[_LEAF + i] * n_slots + first
        store(sums, at, load(sums, at, lanes) + load(values, source, lanes))
    return width


@kernel
def _list_paths(nodes: Array, starts: Array, leaves: Array, passed: Array) -> None:
    count = 0
    for row in range(len(leaves)):
        for tree in range(leaves.shape[1]):
            at, leaf = starts[tree], leaves[row, tree]
            while at < leaf:
                passed[np.uint64(count)], skip = at, nodes[np.uint64(at)].skip
                at, count = _next_node(at, skip, at + skip > leaf), count + 1
            passed[np.uint64(count)] = leaf
            count += 1


@kernel
def elect(sums: Array, first: int, n_classes: int, winners: Array) -> None:
    """Find each row's greatest of some slots. A tie goes to the lowest."""
    for row in range(len(sums)):
        winner, most = 0, sums[row, first]
        for label in range(1, n_classes):
            winner += all_ones_if(sums[row, first + label] > most) & (label - winner)
            most = max(most, sums[row, first + label])
        winners[row] = winner
