"""From merges to SciPy's linkage matrix, and from that to labels."""

import heapq
from typing import NamedTuple

import numpy as np

from briskit._primitives.sets import find_root, join_sets
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

SINGLE, COMPLETE, AVERAGE, WARD = range(4)


class Merges(NamedTuple):
    """For each merge, a row of either cluster and the distance between the clusters."""

    pairs: Array
    heights: Array

    @classmethod
    def empty(cls, count: int) -> "Merges":
        """Return room for some merges."""
        return cls(np.empty((count, 2), np.int64), np.empty(count))

    def by_height(self) -> "Merges":
        """Return the merges from the lowest up, with ties in their present order."""
        order = self.heights.argsort(kind="stable")
        return Merges(self.pairs.take(order, axis=0), self.heights[order])


def linkage_matrix(merges: Merges, n_rows: int) -> Array:
    """Return two nodes, a height and a size for each merge that joins different clusters."""
    matrix = np.empty((n_rows - 1, 4))
    pairs, heights = map(frozen, merges)
    _number_nodes(pairs, heights, np.arange(n_rows), np.arange(n_rows), matrix)
    return matrix


def cut_tree(children: Array, n_clusters: int) -> Array:
    """Return the labels once the last merges are undone, numbered as scikit-learn's are."""
    n_rows = len(children) + 1
    negated_tops = [2 - 2 * n_rows]
    for first, second in (-children[n_rows - n_clusters :][::-1]).tolist():
        heapq.heappush(negated_tops, first)
        heapq.heappushpop(negated_tops, second)
    labels = np.empty(2 * n_rows - 1, np.int64)
    labels[np.negative(negated_tops)] = np.arange(n_clusters)
    _hand_down(frozen(children[: n_rows - n_clusters]), n_rows, labels)
    return labels[:n_rows].copy()


@kernel
def _number_nodes(pairs: Array, heights: Array, parents: Array, nodes: Array, out: Array) -> None:
    n_rows, count = len(parents), 0
    for merge in range(len(pairs)):
        first, second = find_root(parents, pairs[merge, 0]), find_root(parents, pairs[merge, 1])
        if first != second:
            low, high = min(nodes[first], nodes[second]), max(nodes[first], nodes[second])
            out[count, 0], out[count, 1], out[count, 2], out[count, 3] = (
                low,
                high,
                heights[merge],
                0,
            )
            for node in low, high:
                out[count, 3] += out[node - n_rows, 3] if node >= n_rows else 1
            nodes[join_sets(parents, first, second)] = n_rows + count
            count += 1


@kernel
def _hand_down(children: Array, n_rows: int, labels: Array) -> None:
    for merge in range(len(children) - 1, -1, -1):
        labels[children[merge, 0]] = labels[children[merge, 1]] = labels[n_rows + merge]
