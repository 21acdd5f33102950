"""What ID3 and C4.5 share."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import entr
from sklearn.utils.validation import column_or_1d

from briskit._contract import single_labels
from briskit._contract.categories import (
    CATEGORICAL_FEATURES,
    Categories,
    count_categories,
    encode_categories,
    learn_categories,
)
from briskit._contract.class_weights import CLASS_WEIGHT, class_weights
from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_weights
from briskit._contract.params import NONE, Rule, integer, real
from briskit._contract.scoring import Classifier
from briskit._contract.targets import encode_labels
from briskit._engines.multiway.grow import Settings, grow_multiway
from briskit._engines.multiway.structure import Multiway, Router
from briskit._runtime.arrays import Array, frozen
from briskit.tree._training import limit

_TABLES = Accept(nan=True)


class MultiwayTree:
    """A read-only view of a multiway tree. Nodes are numbered level by level, from 0 at the root.

    Attributes
    ----------
    node_count, n_leaves, max_depth : int
        The tree's sizes.
    feature : ndarray of shape (node_count,)
        The column that a node tests; -2 at a leaf.
    threshold : ndarray of shape (node_count,)
        The threshold of a numeric test. It is -2 at a leaf, and NaN at a categorical test.
    children : list of dict
        For each node, its children by outcome: a category, or else "<=" and ">".
    gain, gain_ratio : ndarray of shape (node_count,)
        The information that a node's test gains, in bits, and that over the information in the
        sizes of its branches; 0 at a leaf.
    value : ndarray of shape (node_count, 1, n_classes)
        The classes' shares of each node.
    impurity, weighted_n_node_samples : ndarray of shape (node_count,)
        The entropy and the weight of the training rows in each node.
    """

    def __init__(self, tree: Multiway, categories: Categories) -> None:
        self._tree, self._categories, is_leaf = tree, categories, tree.n_children == 0
        self.node_count, self.n_leaves = len(is_leaf), int(is_leaf.sum())
        self.max_depth = len(tree.level_starts()) - 2
        self.feature = frozen(np.where(is_leaf, -2, tree.columns))
        self.threshold = frozen(np.where(is_leaf, -2, tree.thresholds))
        self.gain, self.gain_ratio = tree.gains, tree.gain_ratios
        self.weighted_n_node_samples = frozen(tree.counts.sum(axis=1))
        self.value = frozen(tree.counts / self.weighted_n_node_samples[:, None])[:, None]
        self.impurity = frozen(entr(self.value[:, 0]).sum(axis=1) / np.log(2) + 0.0)

    @cached_property
    def children(self) -> list[dict[Any, int]]:
        children: list[dict[Any, int]] = [{} for _ in range(self.node_count)]
        for child, parent in enumerate(self._tree.parents()[1:].tolist(), 1):
            outcomes = self._categories.get(self.feature[parent], ("<=", ">"))
            children[parent][outcomes[self._tree.outcomes[child]]] = child
        return children


class _MultiwayClassifier(Classifier, Estimator):
    """A classification tree that has a branch for each category."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "max_depth": NONE | integer(1),
        "min_samples_leaf": integer(1),
        "min_gain": real(0, ends="[)"),
        "class_weight": CLASS_WEIGHT,
        "categorical_features": CATEGORICAL_FEATURES,
    }
    _derived: ClassVar[tuple[str, ...]] = ("_router", "tree_")
    _by_ratio: ClassVar[bool]
    max_depth: int | None
    min_samples_leaf: int
    min_gain: float
    class_weight: Any
    categorical_features: Any
    n_features_in_: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows, of numbers or text. NaN or None marks a missing value.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each counts as. If the mean of those above 0 is under 1, that mean
            counts as one row.

        Returns
        -------
        self
            The fitted tree.
        """
        self._check_parameters()
        table, self.categories_ = self._learn_table(X, self.categorical_features)
        y = None if y is None else column_or_1d(y, warn=True)
        [self.classes_], [labels] = encode_labels(self, y, len(table))
        self.n_classes_ = len(self.classes_)
        given = check_weights(sample_weight, len(table))
        weights = class_weights(self.class_weight, self.classes_, labels, given)[labels]
        weights *= 1 if given is None else given
        if not weights.any():
            raise ValueError("With this class_weight and sample_weight, no row has any weight.")
        if coded := self._coded_columns(table, weights):
            table, self.categories_ = self._learn_table(X, [*self.categories_, *coded])
        unit = min(1.0, weights.sum() / np.count_nonzero(weights))
        limits = limit(self.max_depth), float(self.min_samples_leaf), self.min_gain
        n_categories = count_categories(self.categories_, table.shape[1])
        settings = Settings(self._by_ratio, *limits)
        tree = grow_multiway(table, n_categories, labels, self.n_classes_, weights / unit, settings)
        tree = self._prune(tree)
        self._hold(tree._replace(counts=tree.counts * unit))
        return self

    def predict(self, X: Any) -> Array:
        """Return the class with the greatest share for each row of X."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(winners)

    def predict_proba(self, X: Any) -> Array:
        """Return the classes' shares of the leaves that each row of X is dealt among."""
        return self._answer(X)[0]

    predict_log_proba = single_labels.predict_log_proba

    def apply(self, X: Any) -> Array:
        """Return the leaf of each row of X, or else the first node that has no branch for it."""
        return self._answer(X)[1]

    def get_depth(self) -> int:
        """Return the greatest number of tests between the root and a leaf."""
        self._check_fitted()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        self._check_fitted()
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the information that is gained."""
        self._check_fitted()
        gains = self.tree_.gain * self.tree_.weighted_n_node_samples
        totals = np.bincount(self._router.tree.columns, gains, self.n_features_in_)
        return totals / (totals.sum() or 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        arrays = self._router.tree._asdict() if self.__sklearn_is_fitted__() else {}
        return super().__getstate__() | {f"_tree_{name}": array for name, array in arrays.items()}

    def _restore(self) -> None:
        tree = Multiway._make(self.__dict__.pop(f"_tree_{name}") for name in Multiway._fields)
        is_sound = tree.is_sound(self.n_features_in_, len(self.classes_))
        self._check_loaded(is_sound, "its arrays do not make a tree")
        self._hold(tree)

    def _hold(self, tree: Multiway) -> None:
        self._router = Router(tree)
        self.tree_ = MultiwayTree(self._router.tree, self.categories_)

    def _learn_table(self, X: Any, setting: Any) -> tuple[Array, Categories]:
        return learn_categories(self, X, setting, _TABLES, eager=True)

    def _coded_columns(self, table: Array, weights: Array) -> list[int]:
        """Return the numeric columns to treat as categories."""
        return []

    def _prune(self, tree: Multiway) -> Multiway:
        return tree

    def _answer(self, X: Any) -> tuple[Array, Array]:
        self._check_fitted()
        return self._router.answer(encode_categories(self, X, self.categories_, _TABLES))
