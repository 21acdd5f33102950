"""A fitted multiway tree: its arrays, its answers and its pruning."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_ROWS = 1 << 12
_SECONDS_PER_ROW = 1e-7
_TIE = 2.0**-36


class Multiway(NamedTuple):
    """Nodes in breadth-first order, so that a node's children are neighbours."""

    n_children: Array
    columns: Array
    """0 at a leaf."""
    thresholds: Array
    """NaN at a leaf, and where the branches are categories."""
    outcomes: Array
    """What leads to the node from its parent: a category, or 1 if above the threshold, else 0."""
    counts: Array
    """The weight of each class."""
    gains: Array
    gain_ratios: Array

    def first_children(self) -> Array:
        """Return where each node's children start."""
        return 1 + self.n_children.cumsum() - self.n_children

    def parents(self) -> Array:
        """Return each node's parent, which for the root is the root."""
        return np.append(0, np.arange(len(self.n_children)).repeat(self.n_children))

    def level_starts(self) -> list[int]:
        """Return the first node of each depth, and then the number of nodes."""
        firsts, starts = np.append(self.first_children(), len(self.n_children)), [0]
        while starts[-1] < len(self.n_children):
            starts.append(int(firsts[starts[-1]]))
        return starts

    def is_sound(self, n_columns: int, n_classes: int) -> bool:
        """Return whether arrays that were loaded make a tree."""
        n_nodes, whole = len(self.n_children), (self.n_children, self.columns, self.outcomes)
        return bool(
            [array.shape for array in self]
            == [(n_nodes,)] * 4 + [(n_nodes, n_classes)] + [(n_nodes,)] * 2
            and all(array.dtype == np.int64 and array.min(initial=0) >= 0 for array in whole)
            and self.n_children.max(initial=0) < n_nodes == self.n_children.sum() + 1
            and (self.first_children() > np.arange(n_nodes)).all()
            and self.columns.max() < n_columns
        )


def prune_by_errors(tree: Multiway, confidence: float) -> Multiway:
    """Make a leaf of each branch that is not expected to err less than a leaf would.

    A leaf's error rate is taken to be the upper end of its binomial confidence interval.
    """
    trials, hits = tree.counts.sum(axis=1), tree.counts.max(axis=1)
    as_leaf = trials * betaincinv(trials - hits + 1, hits, 1 - confidence)
    parents, starts = tree.parents(), tree.level_starts()
    levels = [slice(start, stop) for start, stop in pairwise(starts)]
    as_branch, is_split = np.where(tree.n_children, 0, np.inf), tree.n_children > 0
    for level in reversed(levels):
        is_split[level] = as_branch[level] < as_leaf[level] * (1 - _TIE)
        np.add.at(as_branch, parents[level], np.minimum(as_branch[level], as_leaf[level]))
    is_kept = np.ones(len(parents), bool)
    for level in levels[1:]:
        is_kept[level] = is_kept[parents[level]] & is_split[parents[level]]
    kept = Multiway._make(array[is_kept] for array in tree)
    is_leaf = ~is_split[is_kept]
    for array in (kept.n_children, kept.columns, kept.gains, kept.gain_ratios):
        array[is_leaf] = 0
    kept.thresholds[is_leaf] = np.nan
    return kept


class Router:
    """Answers from a tree, for rows in which categories are positions and NaN is missing."""

    def __init__(self, tree: Multiway) -> None:
        self.tree = Multiway._make(map(frozen, tree))
        self._firsts, self._weights = frozen(tree.first_children()), frozen(tree.counts.sum(axis=1))

    def answer(self, X: Array) -> tuple[Array, Array]:
        """Return each row's class shares, and its leaf or else the node that shares it out."""
        shares, ends = np.zeros((len(X), self.tree.counts.shape[1])), np.empty(len(X), np.int64)

        def route(rows: slice) -> None:
            values, stack = frozen(X[rows], np.float64), np.empty(len(self._firsts), np.int64)
            parts, outputs = np.empty(len(stack)), (shares[rows], ends[rows])
            _route(self.tree, self._firsts, self._weights, values, stack, parts, *outputs)

        run_tasks(route, blocks(len(X), _BLOCK_ROWS), seconds=len(X) * _SECONDS_PER_ROW)
        return shares, ends


@kernel
def _route(
    tree: Multiway,
    firsts: Array,
    weights: Array,
    X: Array,
    stack: Array,
    parts: Array,
    shares: Array,
    ends: Array,
) -> None:
    for row in range(len(X)):
        stack[0], parts[0], top, ends[row] = 0, 1.0, 1, -1
        while top:
            top -= 1
            node, part = _follow(tree, firsts, X[row], stack[top]), parts[top]
            ends[row] = node if ends[row] < 0 else ends[row]
            for child in range(firsts[node], firsts[node] + tree.n_children[node]):
                stack[top], parts[top] = child, part * (weights[child] / weights[node])
                top += 1
            for label in range(0 if tree.n_children[node] else shares.shape[1]):
                shares[row, label] += part * (tree.counts[node, label] / weights[node])


@kernel(inline=True)
def _follow(tree: Multiway, firsts: Array, values: Array, node: int) -> int:
    """Go down to a leaf, or to a node that has no branch for the row's value."""
    while tree.n_children[node]:
        value, threshold = values[tree.columns[node]], tree.thresholds[node]
        outcome = value if np.isnan(threshold) else np.float64(value > threshold)
        child, remaining = firsts[node], tree.n_children[node]
        while remaining > 1:
            half = remaining >> 1
            child += half * (tree.outcomes[child + half] <= outcome)
            remaining -= half
        if np.isnan(value) or tree.outcomes[child] != outcome:
            break
        node = child
    return node
