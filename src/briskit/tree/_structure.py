"""A fitted tree's nodes, as the arrays that scikit-learn's ``tree_`` has."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from briskit._contract.inputs import check_matrix
from briskit._engines.trees.predict import Predictor
from briskit._runtime.arrays import Array, frozen
from briskit.tree._model import QUERIES, path_matrix

_NO_CHILD, _UNDEFINED = -1, -2


class Tree:
    """A read-only view of a binary tree. Nodes are numbered depth first, from 0 at the root.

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

    def __init__(
        self, predictor: Predictor, n_classes: Array, categories: Mapping[int, Array]
    ) -> None:
        self._predictor, self._tree, self._categories = predictor, predictor.forest, categories
        tree = predictor.forest
        self._is_split = tree.nodes["skip"] > 0
        self.node_count = self.capacity = len(tree.nodes)
        self.n_leaves = (self.node_count + 1) // 2
        self.n_features, self.n_outputs = len(tree.is_categorical), len(n_classes)
        self.n_classes, self.max_n_classes = n_classes, int(n_classes.max())
        self.value = frozen(tree.values).reshape(self.node_count, self.n_outputs, -1)
        self.impurity, self.weighted_n_node_samples = frozen(tree.impurities), frozen(tree.weights)
        self.missing_go_to_left = frozen(tree.missing_left).view(np.uint8)

    @cached_property
    def children_left(self) -> Array:
        return self._at_splits(np.arange(1, self.node_count + 1), _NO_CHILD)

    @cached_property
    def children_right(self) -> Array:
        return self._at_splits(np.arange(self.node_count) + self._tree.nodes["skip"], _NO_CHILD)

    @cached_property
    def feature(self) -> Array:
        return self._at_splits(self._tree.nodes["column"].astype(np.intp), _UNDEFINED)

    @cached_property
    def threshold(self) -> Array:
        thresholds = np.where(self._tree.member_counts(), np.nan, self._tree.nodes["threshold"])
        return self._at_splits(thresholds, _UNDEFINED)

    @cached_property
    def other_way_categories(self) -> dict[int, Array]:
        counts, members = self._tree.member_counts(), self._tree.members
        ends = counts.cumsum()
        return {
            node: self._categories[self.feature[node]][
                np.sort(members[ends[node] - counts[node] : ends[node]])
            ]
            for node in np.flatnonzero(counts).tolist()
        }

    @cached_property
    def n_node_samples(self) -> Array:
        return frozen(self._tree.n_rows, np.intp)

    @cached_property
    def max_depth(self) -> int:
        return int(self._tree.depths().max())

    def apply(self, X: Any) -> Array:
        """Return the leaf of each row of X, in which categories are positions among theirs."""
        return self._predictor.leaves(self._check(X)).reshape(-1)

    def predict(self, X: Any) -> Array:
        """Return the ``value`` of the leaf of each row of X."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        """Return a sparse table that has 1 where a row of X passes through a node."""
        return path_matrix(self._predictor, self._check(X))

    def compute_node_depths(self) -> Array:
        """Return each node's depth, counting the root as 1."""
        return self._tree.depths() + 1

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        """Return each column's fall in weighted impurity, as a share if ``normalize`` says so."""
        losses = self.impurity * self.weighted_n_node_samples / self.weighted_n_node_samples[0]
        return self._tree.importances() * (
            1 if normalize else losses[0] - losses[~self._is_split].sum()
        )

    def _at_splits(self, values: Array, at_leaves: int) -> Array:
        return frozen(np.where(self._is_split, values, at_leaves))

    def _check(self, X: Any) -> Any:
        X = check_matrix(X, QUERIES)
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} columns, and the tree has {self.n_features}.")
        return X
