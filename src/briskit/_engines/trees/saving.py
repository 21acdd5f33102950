"""A forest as a few narrow arrays, without what can be derived."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.trees.forest import N_NODE_ARRAYS, Forest, cut_back, empty_forest, link_forest
from briskit._engines.trees.problem import UNLIMITED
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

SAVED_ARRAYS = (
    *("flags", "columns", "thresholds", "members"),
    *("leaf_rows", "weights", "impurities", "values"),
)
_IS_SPLIT, _MISSING_LEFT, _IS_IMPURE = 1, 2, 4
_GROUP_VALUES = 1 << 16
_SECONDS_PER_VALUE = 2e-9


class _Packed(NamedTuple):
    """What only splits, only leaves or only impure nodes have. Each ends in a spare entry."""

    columns: Array
    thresholds: Array
    leaf_rows: Array
    impurities: Array


def pack_forest(forest: Forest, *, has_shares: bool) -> dict[str, Array]:
    """Return the arrays to save. Weights and class shares are kept as leaves' counts, if exact."""
    n_splits = np.count_nonzero(forest.nodes["skip"])
    if 2 * n_splits + forest.n_trees < len(forest.nodes):
        # Pruning by hand leaves nodes that no split leads to.
        whole = cut_back(forest, np.ones(len(forest.nodes), bool), UNLIMITED)
        return pack_forest(whole, has_shares=has_shares)
    forest, n_leaves = Forest._make(map(frozen, forest)), n_splits + forest.n_trees
    flags, weights, values = np.empty(len(forest.nodes), np.uint8), forest.weights, forest.values
    packed = _Packed(
        np.empty(n_splits + 1, np.uint32),
        np.empty(n_splits + 1),
        np.empty(n_leaves + 1, np.uint32),
        np.empty(len(flags) + 1),
    )
    n_impure = _pack_nodes(forest, flags, packed)
    if (counts := _as_counts(forest, None)) is not None:
        shares = _as_counts(forest, values) if has_shares else None
        weights, values = counts[:, 0], values if shares is None else shares
    return {
        "flags": flags,
        "columns": _narrow(packed.columns[:-1]),
        "thresholds": packed.thresholds[:-1],
        "members": _narrow(forest.members),
        "leaf_rows": _narrow(packed.leaf_rows[:-1]),
        "weights": weights,
        "impurities": packed.impurities[:n_impure],
        "values": values,
    }


def _as_counts(forest: Forest, shares: Array | None) -> Array | None:
    """Return the leaves' weights, or shares of them, as whole numbers if those give all back."""

    def count(nodes: slice, leaves: slice) -> Array | None:
        own = np.ones((nodes.stop - nodes.start, 1)) if shares is None else shares[nodes]
        counts = np.empty((leaves.stop - leaves.start, own.shape[1]), np.uint32)
        is_exact = _count_shares(forest.nodes[nodes], forest.weights[nodes], frozen(own), counts)
        return _narrow(counts) if is_exact else None

    parts = _map_groups(count, forest, 1 if shares is None else shares.shape[1])
    return None if any(part is None for part in parts) else np.concatenate(parts)


def _map_groups(work: Callable[[slice, slice], Any], forest: Forest, width: int) -> list[Any]:
    """Call ``work`` on the nodes and the leaves of as many trees at a time as stay in the cache."""
    starts, n_values = forest.starts.tolist(), len(forest.nodes) * width

    def work_on(trees: slice) -> Any:
        first, stop = starts[trees.start], starts[trees.stop]
        return work(slice(first, stop), slice((first + trees.start) // 2, (stop + trees.stop) // 2))

    groups = blocks(forest.n_trees, _GROUP_VALUES * forest.n_trees // n_values)
    return run_tasks(work_on, groups, seconds=n_values * _SECONDS_PER_VALUE)


def unpack_forest(saved: Mapping[str, Array], n_slots: int, is_categorical: Array) -> Forest:
    """Return the forest, or raise a ValueError that says how the arrays disagree."""
    flags, columns, members = saved["flags"], saved["columns"], saved["members"]
    _require(all(a.dtype.kind == "u" and a.ndim == 1 for a in (flags, columns, members)), "indices")
    n_splits, n_impure = (np.count_nonzero(flags & flag) for flag in (_IS_SPLIT, _IS_IMPURE))
    _require(columns.shape == saved["thresholds"].shape == (n_splits,), "splits")
    _require(columns.max(initial=0) < len(is_categorical), "columns")
    _require(saved["impurities"].shape == (n_impure,), "impurities")
    _require(saved["leaf_rows"].shape == (len(flags) - n_splits,), "leaf_rows")
    if len(members) or is_categorical.any():
        counts = saved["thresholds"][is_categorical[columns]]
        _require((counts >= 1).all() and np.floor(counts).sum() == len(members), "categories")
    packed = _Packed(
        _with_spare(columns, 0, np.uint32),
        _with_spare(saved["thresholds"], np.nan, np.float64),
        _with_spare(saved["leaf_rows"], 0, np.uint32),
        _with_spare(saved["impurities"], 0, np.float64),
    )
    trees = empty_forest(len(flags), n_slots, 0, is_categorical)
    _unpack_nodes(frozen(flags, np.uint8), packed, trees)
    trees = link_forest([*trees[:N_NODE_ARRAYS], members.astype(np.int32)], is_categorical)

    shapes = {"leaf_rows": (), "weights": (), "values": (n_slots,)}
    is_counts = {name: saved[name].dtype.kind == "u" for name in shapes}
    for name, shape in shapes.items():
        _require(saved[name].shape == (len(flags) - is_counts[name] * n_splits, *shape), name)

    def fill(nodes: slice, leaves: slice) -> None:
        def restore(name: str, array: Array) -> None:
            if is_counts[name]:
                counts = frozen(saved[name][leaves], np.uint32).reshape(-1, array[0].size)
                _add_children(frozen(trees.nodes[nodes]), counts, array.reshape(len(array), -1))
            else:
                array[:] = saved[name][nodes]

        weights, values = trees.weights[nodes], trees.values[nodes]
        restore("leaf_rows", weights)
        trees.n_rows[nodes] = weights
        restore("weights", weights)
        restore("values", values)
        if is_counts["values"]:
            _divide_rows(values, frozen(weights))

    _map_groups(fill, trees, n_slots)
    return trees


def _with_spare(array: Array, spare: float, dtype: type) -> Array:
    return np.concatenate([array, [spare]], dtype=dtype, casting="unsafe")


def _require(is_sound: bool | np.bool_, what: str) -> None:
    if not is_sound:
        raise ValueError(f"its {what} do not match its nodes")


def _narrow(whole_numbers: Array) -> Array:
    return whole_numbers.astype(np.min_scalar_type(int(whole_numbers.max(initial=0))))


# Splits and leaves alternate at random, so these loops write for both and then step on for one.


@kernel
def _pack_nodes(forest: Forest, flags: Array, packed: _Packed) -> int:
    """Return the number of impure nodes."""
    split = leaf = impure = np.uint64(0)
    for at in range(len(flags)):
        node, impurity = forest.nodes[at], forest.impurities[at]
        is_split, is_impure = np.uint64(node.skip != 0), np.uint64(impurity != 0)
        flags[at] = is_split + forest.missing_left[at] * _MISSING_LEFT + is_impure * _IS_IMPURE
        packed.columns[split], packed.thresholds[split] = node.column, node.threshold
        packed.leaf_rows[leaf], packed.impurities[impure] = forest.n_rows[at], impurity
        split, leaf, impure = split + is_split, leaf + (is_split ^ np.uint64(1)), impure + is_impure
    return int(impure)


@kernel
def _unpack_nodes(flags: Array, packed: _Packed, trees: Forest) -> None:
    split = impure = 0
    for at in range(len(flags)):
        node, is_split = trees.nodes[at], flags[at] & _IS_SPLIT
        is_impure = flags[at] & _IS_IMPURE != 0
        own_split = np.uint64(split if is_split else len(packed.columns) - 1)
        node.column, node.threshold = packed.columns[own_split], packed.thresholds[own_split]
        node.skip, trees.missing_left[at] = is_split, is_split & (flags[at] & _MISSING_LEFT != 0)
        trees.impurities[at] = packed.impurities[
            impure if is_impure else len(packed.impurities) - 1
        ]
        split, impure = split + is_split, impure + is_impure


@kernel
def _count_shares(nodes: Array, weights: Array, shares: Array, counts: Array) -> bool:
    is_exact, leaf = True, 0
    for at in range(len(nodes)):
        is_leaf, weight = nodes[at].skip == 0, weights[at]
        left, right = np.uint64(at + 1 - is_leaf), np.uint64(at + nodes[at].skip)
        for n in range(shares.shape[1]):
            count = np.rint(shares[at, n] * weight)
            below = np.rint(shares[left, n] * weights[left]) + np.rint(
                shares[right, n] * weights[right]
            )
            is_exact &= (count / weight == shares[at, n]) & (is_leaf | (below == count))
            is_exact &= (count >= 0) & (count < 2.0**32)
            counts[np.uint64(leaf), n] = min(count, 2.0**32 - 1) if count > 0 else 0
        leaf += is_leaf
        if not is_exact:
            break
    return is_exact


@kernel
def _add_children(nodes: Array, of_leaves: Array, sums: Array) -> None:
    leaf = len(of_leaves)
    for at in range(len(nodes) - 1, -1, -1):
        skip, own = nodes[at].skip, sums[np.uint64(at)]
        if skip:
            left, right = sums[np.uint64(at + 1)], sums[np.uint64(at + skip)]
            for n in range(len(own)):
                own[n] = left[n] + right[n]
        else:
            leaf -= 1
            for n in range(len(own)):
                own[n] = of_leaves[np.uint64(leaf), n]


@kernel
def _divide_rows(values: Array, weights: Array) -> None:
    for at in range(len(values)):
        for n in range(values.shape[1]):
            values[at, n] /= weights[at]
