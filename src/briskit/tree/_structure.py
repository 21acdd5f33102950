"""A fitted tree's ``tree_``: arrays that scripts read, and sometimes write to."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from briskit._contract.inputs import check_matrix
from briskit._engines.trees.predict import Predictor
from briskit._runtime.arrays import Array
from briskit.tree._model import QUERIES, path_matrix
from briskit.tree._node_arrays import READERS, apply_edits
from briskit.tree._shap import ReadableByShap


def _lent(name: str) -> Any:
    return property(lambda tree: tree._lend(name))


class Tree(ReadableByShap):
    """The nodes of a binary tree, numbered depth first from 0 at the root.

    Writing to the arrays changes the model. A node whose ``children_left`` is set to -1 becomes a
    leaf, but none can be given other children.

    Attributes
    ----------
    node_count, capacity, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
        The tree's sizes.
    n_classes : ndarray of shape (n_outputs,)
        The classes of each output; 1 in regression.
    children_left, children_right : ndarray of shape (node_count,)
        Each node's children; -1 at a leaf.
    feature : ndarray of shape (node_count,)
        The column that a node tests; -2 at a leaf.
    threshold : ndarray of shape (node_count,)
        Values up to this go left. It is -2 at a leaf, and NaN at a categorical split.
    missing_go_to_left : ndarray of shape (node_count,)
        Whether missing values, and categories that the node has not met, go left.
    other_way_categories : dict
        For each categorical split, the categories that go the other way from missing values.
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        Each node's prediction, or its classes' shares.
    impurity, n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
        The impurity, number and weight of the training rows in each node.
    """

    children_left, children_right = _lent("children_left"), _lent("children_right")
    feature, threshold = _lent("feature"), _lent("threshold")
    missing_go_to_left = _lent("missing_go_to_left")
    value, impurity = _lent("value"), _lent("impurity")
    n_node_samples = _lent("n_node_samples")
    weighted_n_node_samples = _lent("weighted_n_node_samples")

    def __init__(
        self,
        grown: Predictor,
        n_classes: Array,
        categories: Mapping[int, Array],
        edits: Mapping[str, Array],
    ) -> None:
        self._grown, self._categories, self._edits = grown, categories, edits
        self._predictor = Predictor(apply_edits(grown.forest, edits)) if edits else grown
        self._loans: dict[str, Array] = {}
        self.node_count = self.capacity = len(grown.forest.nodes)
        self.n_features, self.n_outputs = len(grown.forest.is_categorical), len(n_classes)
        self.n_classes, self.max_n_classes = n_classes, int(n_classes.max())

    def __reduce__(self) -> tuple[Any, ...]:
        self._take_up_edits()
        return Tree, (self._grown, self.n_classes, self._categories, self._edits)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self._take_up_edits().forest.nodes["skip"] == 0))

    @cached_property
    def max_depth(self) -> int:
        return int(self._grown.forest.depths().max())

    @cached_property
    def other_way_categories(self) -> dict[int, Array]:
        tree = self._grown.forest
        counts, columns = tree.member_counts(), tree.nodes["column"]
        ends = counts.cumsum()
        return {
            node: self._categories[columns[node]][
                np.sort(tree.members[ends[node] - counts[node] : ends[node]])
            ]
            for node in np.flatnonzero(counts).tolist()
        }

    def apply(self, X: Any) -> Array:
        """Return the leaf of each row of X, in which categories are positions among theirs."""
        return self._take_up_edits().leaves(self._check(X)).reshape(-1)

    def predict(self, X: Any) -> Array:
        """Return the ``value`` of the leaf of each row of X."""
        leaves = self.apply(X)
        return self.value[leaves, 0] if self.n_outputs == 1 else self.value[leaves]

    def decision_path(self, X: Any) -> Any:
        """Return a sparse table that has 1 where a row of X passes through a node."""
        return path_matrix(self._take_up_edits(), self._check(X))

    def compute_node_depths(self) -> Array:
        """Return each node's depth, counting the root as 1."""
        return self._grown.forest.depths() + 1

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        """Return each column's fall in weighted impurity, as a share if ``normalize`` says so."""
        tree = self._take_up_edits().forest
        losses = tree.impurities * tree.weights / tree.weights[0]
        fall = losses[0] - losses[tree.nodes["skip"] == 0].sum()
        return tree.importances() * (1 if normalize else fall)

    def _read(self, name: str) -> Array:
        edited = self._edits.get(name)
        array = READERS[name](self._grown.forest) if edited is None else edited.copy()
        if name == "value":  # it must own its memory, for its views to keep it alive
            array = array.reshape(self.node_count, self.n_outputs, -1).copy()
        return array

    def _lend(self, name: str) -> Array:
        """Return a copy, since kernels trust the nodes. Writes to it are checked when next used."""
        array = self._loans.get(name)
        return self._loans.setdefault(name, self._read(name)) if array is None else array

    def _take_up_edits(self) -> Predictor:
        """Return the predictor of the tree as the arrays now describe it."""
        if not self._loans:
            return self._predictor
        written = {
            name: array.copy()
            for name, array in self._loans.copy().items()
            if array.tobytes() != self._read(name).tobytes()
        }
        if written:
            edits = {**self._edits, **written}
            self._predictor, self._edits = Predictor(apply_edits(self._grown.forest, edits)), edits
        # An array that nobody else holds cannot change, so later predictions need not compare it.
        held_elsewhere = WeakValueDictionary(self._loans)
        self._loans.clear()
        self._loans.update(held_elsewhere)
        return self._predictor

    def _check(self, X: Any) -> Any:
        X = check_matrix(X, QUERIES)
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} columns, and the tree has {self.n_features}.")
        return X
