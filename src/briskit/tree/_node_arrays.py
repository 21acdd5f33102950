"""A tree as the arrays that scikit-learn's ``tree_`` has, and back again."""

from collections.abc import Callable, Mapping

import numpy as np

from briskit._engines.trees.forest import Forest
from briskit._runtime.arrays import Array

NO_CHILD, _UNDEFINED = -1, -2


def _at_splits(tree: Forest, values: Array, at_leaves: int) -> Array:
    return np.where(tree.nodes["skip"] > 0, values, at_leaves)


def _onwards(tree: Forest, steps: Array | int) -> Array:
    return _at_splits(tree, np.arange(len(tree.nodes)) + steps, NO_CHILD)


def _thresholds(tree: Forest) -> Array:
    thresholds = np.where(tree.member_counts(), np.nan, tree.nodes["threshold"])
    return _at_splits(tree, thresholds, _UNDEFINED)


READERS: Mapping[str, Callable[[Forest], Array]] = {
    "children_left": lambda tree: _onwards(tree, 1),
    "children_right": lambda tree: _onwards(tree, tree.nodes["skip"]),
    "feature": lambda tree: _at_splits(tree, tree.nodes["column"].astype(np.intp), _UNDEFINED),
    "threshold": _thresholds,
    "missing_go_to_left": lambda tree: tree.missing_left.astype(np.uint8),
    "value": lambda tree: tree.values.copy(),
    "impurity": lambda tree: tree.impurities.copy(),
    "n_node_samples": lambda tree: tree.n_rows.astype(np.intp),
    "weighted_n_node_samples": lambda tree: tree.weights.copy(),
}
"""Each returns a new array."""


def apply_edits(grown: Forest, edits: Mapping[str, Array]) -> Forest:
    """Return the tree with some arrays replaced. What is cut off stays, to keep the numbering."""
    before = {name: read(grown) for name, read in READERS.items()}
    after = before | {name: np.reshape(edits[name], before[name].shape) for name in edits}
    is_split, counts = after["children_left"] != NO_CHILD, grown.member_counts()
    for name in ("children_left", "children_right"):
        if (after[name] != before[name])[is_split].any():
            raise ValueError(
                f"tree_.{name} was changed at a split. A node can be made a leaf, by setting its "
                "children_left to -1, but cannot be given other children."
            )
    moved = is_split & (after["feature"] != before["feature"])
    numeric = np.flatnonzero(~grown.is_categorical)
    if counts[moved].any() or not np.isin(after["feature"][moved], numeric).all():
        raise ValueError(
            "tree_.feature can be changed at a split only from one numeric column to another."
        )
    nodes = grown.nodes.copy()
    nodes["threshold"] = np.where(is_split, np.where(counts, counts, after["threshold"]), np.nan)
    nodes["column"], nodes["skip"] = after["feature"] * is_split, nodes["skip"] * is_split
    members = grown.members[is_split.repeat(counts)]
    return grown._replace(
        nodes=nodes,
        missing_left=is_split & (after["missing_go_to_left"] != 0),
        n_rows=after["n_node_samples"].astype(np.uint32),
        weights=after["weighted_n_node_samples"].astype(np.float64),
        impurities=after["impurity"].astype(np.float64),
        values=after["value"].astype(np.float64),
        members=members,
        member_starts=np.array([0, len(members)]),
    )
