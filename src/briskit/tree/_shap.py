"""The form in which SHAP's TreeExplainer reads a tree of another library: a dict of arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from briskit._runtime.arrays import Array

_SPARE_BITS_OF_A_FLOAT32_MIDPOINT = (1 << 20) - 1


def _thresholds(tree: Any) -> Array:
    """Return thresholds that part the rows as ours do, after SHAP has rounded those to float32.

    A value that is midway between two others goes left, so the threshold must round as it does.
    """
    if tree.other_way_categories:
        raise ValueError(
            "SHAP's TreeExplainer cannot read categorical splits. Encode the categories before "
            "fitting, or use shap.Explainer(model.predict, X)."
        )
    exact = tree.threshold
    is_of_float32 = exact.view(np.int64) & _SPARE_BITS_OF_A_FLOAT32_MIDPOINT == 0
    return np.where(is_of_float32, exact, exact.astype(np.float32))


_ENTRIES: Mapping[str, Callable[[Any], Array]] = {
    "children_left": lambda tree: tree.children_left,
    "children_right": lambda tree: tree.children_right,
    "children_default": lambda tree: np.where(
        tree.missing_go_to_left, tree.children_left, tree.children_right
    ),
    "features": lambda tree: tree.feature,
    "thresholds": _thresholds,
    "values": lambda tree: tree.value.reshape(tree.node_count, -1),
    "node_sample_weight": lambda tree: tree.weighted_n_node_samples.copy(),  # SHAP overwrites it
}


class ReadableByShap(dict[str, Array]):
    """A tree that answers to SHAP's keys, and otherwise behaves as a plain object."""

    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]
    __repr__ = object.__repr__

    def __bool__(self) -> bool:
        return True

    def __contains__(self, key: object) -> bool:
        return key in _ENTRIES

    def __missing__(self, key: str) -> Array:
        return _ENTRIES[key](self)
