"""The tree as flat arrays.

An entry sums up its rows by their count, mean and scatter, which, unlike sums of squares, lose
nothing far from the origin. Node n owns the entries from ``n * width``, and uses ``sizes[n]``.
"""

from typing import NamedTuple

import numpy as np

from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.memory import require_memory

LANES = 16
NONE = -1
N_NODES, ROOT, BRANCHING = range(3)


class FeatureTree(NamedTuple):
    """Node 0 is always the first leaf."""

    header: Array
    """Indexed by N_NODES, ROOT and BRANCHING."""
    origin: Array
    """What is subtracted from every row."""
    sizes: Array
    next_leaves: Array
    children: Array
    counts: Array
    scatters: Array
    """The sum of the squared distances to the mean."""
    panels: Array
    """Column c of entry e's mean is at ``[e // LANES, c, e % LANES]``."""


def node_width(tree: FeatureTree) -> int:
    """Return the room in a node, which holds one entry too many until it is split."""
    return (int(tree.header[BRANCHING]) // LANES + 1) * LANES


def empty_tree(origin: Array, branching: int) -> FeatureTree:
    """Return a tree of one leaf without entries."""
    none, panels = np.empty(0, np.int64), np.empty((0, len(origin), LANES))
    header = np.array([0, 0, branching], np.int64)
    tree = with_room(FeatureTree(header, origin, none, none, none, none, none, panels), 1)
    tree.header[N_NODES] = 1
    return tree


def with_room(tree: FeatureTree, capacity: int) -> FeatureTree:
    """Return a writable copy that can hold so many nodes."""
    n_columns, n_entries = len(tree.origin), capacity * node_width(tree)
    require_memory(
        8 * n_entries * (n_columns + 3) + tree.panels.nbytes,
        f"A tree of up to {n_entries:,} subclusters with {n_columns:,} columns",
        "Raise threshold, lower branching_factor, or use fewer columns.",
    )
    shapes = [(capacity,)] * 2 + [(n_entries,)] * 3 + [(n_entries // LANES, n_columns, LANES)]
    arrays = []
    for old, shape, blank in zip(tree[2:], shapes, (0, NONE, NONE, 0, 0.0, 0.0), strict=True):
        new, n_kept = aligned_empty(shape, type(blank)), min(len(old), shape[0])
        new[:n_kept], new[n_kept:] = old[:n_kept], blank
        arrays.append(new)
    return FeatureTree(tree.header.copy(), tree.origin.copy(), *arrays)


def entries_of(tree: FeatureTree, nodes: Array) -> Array:
    """Return the entries that some nodes use, node by node."""
    slots = np.arange(node_width(tree))
    return (nodes[:, None] * len(slots) + slots)[slots < tree.sizes[nodes, None]]


def means_of(tree: FeatureTree, entries: Array) -> Array:
    """Return the mean of each entry's rows."""
    return tree.panels[entries // LANES, :, entries % LANES] + tree.origin


def leaves_of(tree: FeatureTree) -> Array:
    """Return the leaves in order."""
    following, leaves = tree.next_leaves.tolist(), [0]
    while following[leaves[-1]] != NONE and len(leaves) <= len(following):
        leaves.append(following[leaves[-1]])
    return np.array(leaves)


def is_sound(tree: FeatureTree) -> bool:
    """Return whether loaded arrays make a tree, with no spare nodes, that kernels can walk."""
    if tree.header.shape != (3,) or any(a.dtype != np.int64 for a in (tree.header, *tree[2:6])):
        return False
    (n_nodes, root, branching), n_columns = tree.header.tolist(), tree.origin.size
    n_entries = n_nodes * node_width(tree)
    shapes = [(n_columns,), *[(n_nodes,)] * 2, *[(n_entries,)] * 3]
    if [a.shape for a in tree[1:]] != [*shapes, (n_entries // LANES, n_columns, LANES)]:
        return False
    children = tree.children[entries_of(tree, np.arange(n_nodes))]
    return bool(
        branching >= 2
        and np.array_equal(np.sort(np.r_[root, children[children != NONE]]), np.arange(n_nodes))
        and ((tree.sizes >= 1) & (tree.sizes <= branching)).all()
        and ((tree.next_leaves >= NONE) & (tree.next_leaves < n_nodes)).all()
    )
