"""Cost-complexity pruning, which removes the weakest link again and again."""

from typing import NamedTuple

import numpy as np

from briskit._engines.trees.forest import Forest
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import run_tasks

_SECONDS_PER_NODE = 2e-7


class PruningPath(NamedTuple):
    """How one tree shrinks as the price of a leaf rises."""

    node_alphas: Array
    """The price at which each node becomes a leaf; infinite if it goes with an ancestor."""
    alphas: Array
    """0, and then the price of each step."""
    impurities: Array
    """The leaves' total weighted impurity at each of those."""


class _Branches(NamedTuple):
    """For each node, the part of the tree below it that still stands."""

    parents: Array
    n_leaves: Array
    savings: Array
    """The impurity that its leaves have less than it."""


def pruning_path(tree: Forest) -> PruningPath:
    """Return the path of a forest of one tree."""
    n_nodes, nodes = len(tree.nodes), frozen(tree.nodes)
    risks = tree.impurities * (tree.weights / tree.weights[0])
    branches = _Branches(
        np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64), np.empty(n_nodes)
    )
    path = PruningPath(np.full(n_nodes, np.inf), np.zeros(n_nodes), np.zeros(n_nodes))
    path.impurities[0] = risks[nodes["skip"] == 0].sum()
    _measure_branches(nodes, risks, branches)
    splits = np.flatnonzero(nodes["skip"])
    prices = branches.savings[splits] / (branches.n_leaves[splits] - 1)
    order = prices.argsort(kind="stable")  # a sorted list is a heap
    n_steps = _cut_weakest_links(nodes, branches, prices[order], splits[order], path)
    return PruningPath(path.node_alphas, path.alphas[:n_steps], path.impurities[:n_steps])


def node_alphas(forest: Forest) -> Array:
    """Return the price at which each node of each tree becomes a leaf."""
    parts = run_tasks(
        lambda tree: pruning_path(forest.part(tree, tree + 1)).node_alphas,
        range(forest.n_trees),
        seconds=len(forest.nodes) * _SECONDS_PER_NODE,
    )
    return np.concatenate(parts)


@kernel
def _measure_branches(nodes: Array, risks: Array, branches: _Branches) -> None:
    parents, n_leaves, savings = branches
    parents[0] = -1
    for at in range(len(nodes) - 1, -1, -1):
        n_leaves[at], savings[at] = 1, 0
        if nodes[at].skip:
            left, right = at + 1, at + nodes[at].skip
            parents[left] = parents[right] = at
            n_leaves[at] = n_leaves[left] + n_leaves[right]
            own = max(risks[at] - risks[left] - risks[right], 0.0)
            savings[at] = own + savings[left] + savings[right]


@kernel
def _cut_weakest_links(
    nodes: Array, branches: _Branches, prices: Array, heap: Array, path: PruningPath
) -> int:
    """Cutting a branch only raises its ancestors' prices, so each is updated when it comes up."""
    parents, n_leaves, savings = branches
    size, n_steps = len(heap), 1
    while size:
        at = heap[0]
        price = savings[at] / (n_leaves[at] - 1)
        if n_leaves[at] > 1 and price > prices[0]:
            _sink(prices, heap, size, price, at)
            continue
        size -= 1
        _sink(prices, heap, size, prices[size], heap[size])
        if n_leaves[at] == 1:
            continue
        lost, saved, above = n_leaves[at] - 1, savings[at], parents[at]
        path.node_alphas[at] = path.alphas[n_steps] = max(price, path.alphas[n_steps - 1])
        path.impurities[n_steps] = path.impurities[n_steps - 1] + saved
        n_steps += 1
        while above >= 0:
            n_leaves[above] -= lost
            savings[above] -= saved
            above = parents[above]
        below, n_open = at, 1
        while n_open:
            n_leaves[below] = 1
            n_open += 1 if nodes[below].skip else -1
            below += 1
    return n_steps


@kernel(inline=True)
def _sink(prices: Array, heap: Array, size: int, price: float, node: int) -> None:
    """Put a node in the place of the cheapest. Of equal prices, the lower node comes first."""
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        other = min(child + 1, size - 1)
        child = other if (prices[other], heap[other]) < (prices[child], heap[child]) else child
        if (price, node) < (prices[child], heap[child]):
            break
        prices[hole], heap[hole], hole = prices[child], heap[child], child
    prices[hole], heap[hole] = price, node
