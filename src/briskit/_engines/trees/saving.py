"""A forest as a few narrow arrays, without what can be derived."""

from collections.abc import Mapping

import numpy as np

from briskit._engines.trees.forest import NODE, Forest, cut_back, link_forest
from briskit._engines.trees.problem import UNLIMITED
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

SAVED_ARRAYS = (
    *("flags", "columns", "thresholds", "members"),
    *("leaf_rows", "weights", "impurities", "values"),
)
_IS_SPLIT, _MISSING_LEFT, _IS_IMPURE = np.uint8(1), np.uint8(2), np.uint8(4)


def pack_forest(forest: Forest, *, has_shares: bool) -> dict[str, Array]:
    """Return the arrays to save. Weights and class shares are kept as leaves' counts, if exact."""
    if 2 * np.count_nonzero(forest.nodes["skip"]) + forest.n_trees < len(forest.nodes):
        # Pruning by hand leaves nodes that no split leads to.
        forest = cut_back(forest, np.ones(len(forest.nodes), bool), UNLIMITED)
    nodes, weights, values = frozen(forest.nodes), forest.weights, forest.values
    is_split, is_impure = nodes["skip"] > 0, forest.impurities != 0
    splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)
    if weights.max() < 2**32:
        counts = _narrow(weights[leaves])
        if np.array_equal(_sum_up(nodes, counts[:, None])[:, 0], weights):
            shares = _narrow(np.rint(values[leaves] * counts[:, None])) if has_shares else None
            if shares is not None and np.array_equal(
                _sum_up(nodes, shares) / weights[:, None], values
            ):
                values = shares
            weights = counts
    return {
        "flags": is_split * _IS_SPLIT
        | forest.missing_left * _MISSING_LEFT
        | is_impure * _IS_IMPURE,
        "columns": _narrow(nodes["column"][splits]),
        "thresholds": nodes["threshold"][splits],
        "members": _narrow(forest.members),
        "leaf_rows": _narrow(forest.n_rows[leaves]),
        "weights": weights,
        "impurities": forest.impurities[is_impure],
        "values": values,
    }


def unpack_forest(saved: Mapping[str, Array], n_slots: int, is_categorical: Array) -> Forest:
    """Return the forest, or raise a ValueError that says how the arrays disagree."""
    flags, columns, members = saved["flags"], saved["columns"], saved["members"]
    _require(all(a.dtype.kind == "u" and a.ndim == 1 for a in (flags, columns, members)), "indices")
    splits, impure = np.flatnonzero(flags & _IS_SPLIT), np.flatnonzero(flags & _IS_IMPURE)
    _require(columns.shape == saved["thresholds"].shape == splits.shape, "splits")
    _require(columns.max(initial=0) < len(is_categorical), "columns")
    _require(saved["impurities"].shape == impure.shape, "impurities")
    counts = saved["thresholds"][is_categorical[columns]]
    _require((counts >= 1).all() and np.floor(counts).sum() == len(members), "categories")
    nodes, impurities = np.zeros(len(flags), NODE), np.zeros(len(flags))
    nodes["threshold"], impurities[impure] = np.nan, saved["impurities"]
    nodes["threshold"][splits], nodes["column"][splits] = saved["thresholds"], columns
    nodes["skip"] = flags & _IS_SPLIT
    missing_left = (flags & (_IS_SPLIT | _MISSING_LEFT)) == _IS_SPLIT | _MISSING_LEFT
    blanks = [impurities] * 4
    forest = link_forest([nodes, missing_left, *blanks, members.astype(np.int32)], is_categorical)

    def of_all_nodes(name: str, *shape: int) -> Array:
        is_counts = saved[name].dtype.kind == "u"
        _require(saved[name].shape == (len(flags) - is_counts * len(splits), *shape), name)
        if not is_counts:
            return np.array(saved[name], np.float64, order="C")
        return _sum_up(frozen(nodes), saved[name].reshape(len(saved[name]), -1)).reshape(-1, *shape)

    weights, values = of_all_nodes("weights"), of_all_nodes("values", n_slots)
    if saved["values"].dtype.kind == "u":
        values /= weights[:, None]
    n_rows = of_all_nodes("leaf_rows").astype(np.uint32)
    return forest._replace(n_rows=n_rows, weights=weights, values=values)


def _require(is_sound: bool | np.bool_, what: str) -> None:
    if not is_sound:
        raise ValueError(f"its {what} do not match its nodes")


def _narrow(whole_numbers: Array) -> Array:
    return whole_numbers.astype(np.min_scalar_type(int(whole_numbers.max(initial=0))))


def _sum_up(nodes: Array, of_leaves: Array) -> Array:
    sums = np.empty((len(nodes), of_leaves.shape[1]))
    _add_children(nodes, frozen(of_leaves, np.uint32), sums)
    return sums


@kernel
def _add_children(nodes: Array, of_leaves: Array, sums: Array) -> None:
    leaf = len(of_leaves)
    for at in range(len(nodes) - 1, -1, -1):
        skip = nodes[at].skip
        leaf -= skip == 0
        for n in range(sums.shape[1]):
            sums[at, n] = sums[at + 1, n] + sums[at + skip, n] if skip else of_leaves[leaf, n]
