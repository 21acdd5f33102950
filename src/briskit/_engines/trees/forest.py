"""Fitted trees, laid end to end in a few flat arrays."""

import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import as_index, kernel

# A row goes to the next node if its value is at most the threshold, and else ``skip`` nodes on.
# A leaf has a NaN threshold and skips 0, so a row that has arrived stays there.
NODE = np.dtype([("threshold", np.float64), ("column", np.uint32), ("skip", np.uint32)], align=True)


class Forest(NamedTuple):
    """One or more trees. Each has its nodes in depth-first order, left side first.

    A categorical split has no threshold, and keeps there the number of its ``members``: the
    categories that take the other side from missing values.
    """

    nodes: Array
    missing_left: Array
    n_rows: Array
    weights: Array
    impurities: Array
    values: Array
    members: Array
    starts: Array
    """Each tree's first node, and then the number of nodes."""
    member_starts: Array
    """The same for the members."""
    is_categorical: Array
    """For each column."""

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return len(self.starts) - 1

    def part(self, first: int, stop: int) -> "Forest":
        """Return a view of consecutive trees."""
        starts, member_starts = self.starts[first : stop + 1], self.member_starts[first : stop + 1]
        return Forest._make(
            [
                *(array[starts[0] : starts[-1]] for array in self[:N_NODE_ARRAYS]),
                self.members[member_starts[0] : member_starts[-1]],
                starts - starts[0],
                member_starts - member_starts[0],
                self.is_categorical,
            ]
        )

    def member_counts(self) -> Array:
        """Return the number of members of each node."""
        nodes = self.nodes
        has_members = (nodes["skip"] > 0) & self.is_categorical[nodes["column"]]
        return np.where(has_members, nodes["threshold"], 0).astype(np.int64)

    def depths(self) -> Array:
        """Return each node's distance from its root."""
        depths = np.zeros(len(self.nodes), np.int64)
        _measure_depths(frozen(self.nodes), depths)
        return depths

    def importances(self) -> Array:
        """Return each column's mean share of the fall in impurity, over the trees that have any."""
        totals, falls = np.zeros((2, len(self.is_categorical)))
        losses = self.weights * self.impurities
        _add_importances(frozen(self.nodes), losses, frozen(self.starts), falls, totals)
        return totals / (totals.sum() or 1)


N_NODE_ARRAYS = 6


def empty_forest(n_nodes: int, n_slots: int, n_members: int, is_categorical: Array) -> Forest:
    """Return uninitialised room for one tree."""
    return Forest(
        np.empty(n_nodes, NODE),
        np.empty(n_nodes, bool),
        np.empty(n_nodes, np.uint32),
        np.empty(n_nodes),
        np.empty(n_nodes),
        np.empty((n_nodes, n_slots)),
        np.empty(n_members, np.int32),
        np.array([0, n_nodes]),
        np.array([0, n_members]),
        is_categorical,
    )


def link_forest(arrays: Iterable[Array], is_categorical: Array) -> Forest:
    """Return trees from their nodes' arrays and their members. Any skip but 0 marks a split."""
    nodes, *others, members = arrays
    sizes = np.empty(len(nodes) + 3, np.uint32)
    n_trees = _link(nodes, sizes)
    if n_trees < 1:
        raise ValueError("its splits and leaves do not make whole trees")
    starts = np.zeros(n_trees + 1, np.int64)
    starts[1:] = sizes[n_trees + 1 : 1 : -1].cumsum() if n_trees > 1 else len(nodes)
    forest = Forest._make([nodes, *others, members, starts, np.zeros_like(starts), is_categorical])
    if len(members):
        forest.member_starts[1:] = forest.member_counts().cumsum()[starts[1:] - 1]
    return forest


def take_nodes(trees: Forest, chosen: Array, is_split: Array) -> Forest:
    """Return the trees of the chosen nodes, in that order, with leaves where not ``is_split``."""
    arrays = [array.take(chosen, axis=0) for array in trees[:N_NODE_ARRAYS]]
    keeps_split = is_split.take(chosen)
    ends = np.flatnonzero(~keeps_split & (arrays[0]["skip"] > 0))
    arrays[0][ends], arrays[1][ends] = (np.nan, 0, 0), False
    members = trees.members[:0].copy()
    if len(trees.members):
        counts = trees.member_counts()
        firsts, counts = (counts.cumsum() - counts)[chosen], counts[chosen] * keeps_split
        shifts = (firsts - (counts.cumsum() - counts)).repeat(counts)
        members = trees.members[shifts + np.arange(len(shifts))]
    return link_forest([*arrays, members], trees.is_categorical)


def cut_back(trees: Forest, is_split: Array, max_depth: int) -> Forest:
    """Return trees without what lies below ``max_depth``, or below a node that is not split."""
    chosen, stack = np.empty((2, len(trees.nodes)), np.int64)
    stack[: trees.n_trees], is_split = trees.starts[-2::-1], is_split.copy()
    n_chosen = _reach(frozen(trees.nodes), is_split, max_depth, stack, trees.n_trees, chosen)
    return take_nodes(trees, chosen[:n_chosen], is_split)


class Plantation:
    """Collects numbered trees from any thread, without ever holding two copies of them all."""

    def __init__(self, n_trees: int) -> None:
        self._n_trees = n_trees
        self._lock = threading.Lock()
        self._waiting: dict[int, Forest] = {}
        self._arrays: list[Array] = []
        self._starts, self._member_starts = [0], [0]

    def add(self, number: int, trees: Forest) -> None:
        """Take the trees from that number on."""
        with self._lock:
            self._waiting[number] = trees
            while (following := self._waiting.pop(len(self._starts) - 1, None)) is not None:
                self._append(following)

    def forest(self) -> Forest:
        """Return all the trees."""
        for array, length in zip(self._arrays, self._lengths(), strict=True):
            array.resize((length, *array.shape[1:]), refcheck=False)
        ends = np.array(self._starts), np.array(self._member_starts)
        return Forest._make([*self._arrays, *ends, self._is_categorical])

    def _lengths(self) -> list[int]:
        return [self._starts[-1]] * N_NODE_ARRAYS + [self._member_starts[-1]]

    def _append(self, trees: Forest) -> None:
        firsts = self._lengths()
        self._starts += (firsts[0] + trees.starts[1:]).tolist()
        self._member_starts += (firsts[-1] + trees.member_starts[1:]).tolist()
        self._is_categorical = trees.is_categorical
        growth = 1.25 * self._n_trees / (len(self._starts) - 1)
        for n, (first, stop) in enumerate(zip(firsts, self._lengths(), strict=True)):
            if n == len(self._arrays) or stop > len(self._arrays[n]):
                # Room that is never written costs no memory.
                shape = (int(growth * stop) + 1, *trees[n].shape[1:])
                larger = np.empty(shape, trees[n].dtype)
                if first:
                    _as_bytes(larger[:first])[:] = _as_bytes(self._arrays[n][:first])
                self._arrays[n : n + 1] = [larger]
            _as_bytes(self._arrays[n][first:stop])[:] = _as_bytes(trees[n])


def join_forests(forests: Sequence[Forest]) -> Forest:
    """Return one forest of all the trees of several."""
    plantation, number = Plantation(sum(forest.n_trees for forest in forests)), 0
    for forest in forests:
        plantation.add(number, forest)
        number += forest.n_trees
    return plantation.forest()


def _as_bytes(array: Array) -> Array:
    """NumPy copies records field by field, and bytes at the speed of memory."""
    return array.view(np.uint8)


@kernel
def _link(nodes: Array, sizes: Array) -> int:
    """Set the skips from the order of splits and leaves. Return how many trees they make, or -1."""
    top = 2
    for position in range(len(nodes) - 1, -1, -1):
        is_split = as_index(nodes[position].skip > 0)
        left, right = sizes[np.uint64(top - 1)], sizes[np.uint64(top - 2)]
        top -= 2 * is_split
        if top < 2:
            return -1
        nodes[position].skip = is_split * (left + 1)
        sizes[np.uint64(top)] = 1 + is_split * (left + right)
        top += 1
    return top - 2


@kernel
def _measure_depths(nodes: Array, depths: Array) -> None:
    for position in range(len(nodes)):
        if nodes[position].skip:
            depths[position + 1] = depths[position + nodes[position].skip] = depths[position] + 1


@kernel
def _reach(
    nodes: Array, is_split: Array, max_depth: int, stack: Array, top: int, chosen: Array
) -> int:
    """List the nodes that splits lead to. A stack entry is a depth above a position."""
    n_chosen = 0
    while top:
        top -= 1
        depth, position = stack[top] >> 32, stack[top] & 0xFFFFFFFF
        chosen[n_chosen] = position
        n_chosen += 1
        is_split[position] &= (nodes[position].skip > 0) & (depth < max_depth)
        if is_split[position]:
            stack[top] = (depth + 1) << 32 | (position + nodes[position].skip)
            stack[top + 1] = (depth + 1) << 32 | (position + 1)
            top += 2
    return n_chosen


@kernel
def _add_importances(
    nodes: Array, losses: Array, starts: Array, falls: Array, totals: Array
) -> None:
    for tree in range(len(starts) - 1):
        whole = 0.0
        for at in range(starts[tree], starts[tree + 1]):
            if nodes[at].skip:
                fall = max(losses[at] - losses[at + 1] - losses[at + nodes[at].skip], 0.0)
                falls[nodes[at].column] += fall
                whole += fall
        for column in range(len(falls) if whole else 0):
            totals[column] += falls[column] / whole
            falls[column] = 0
