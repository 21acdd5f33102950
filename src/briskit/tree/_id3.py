"""Quinlan's ID3."""

from typing import Any

import numpy as np

from briskit._runtime.arrays import Array
from briskit.tree._multiway import _MultiwayClassifier

_MOST_CODES = 10


class ID3Classifier(_MultiwayClassifier):
    """Predict a class from a tree that has a branch for each category (ID3).

    Each node makes the test that gains most information, until it has one class or no column parts
    its rows. A numeric column is tested against a threshold. A row whose value is missing, or is a
    category that the node has not met, is shared among the branches by their weights.

    Parameters
    ----------
    max_depth : int, default=None
        The most tests between the root and a leaf. None sets no limit.
    min_samples_leaf : int, default=1
        The weight, in rows, that at least two branches of a test must have.
    min_gain : float, default=0.0
        The least information, in bits, that a test must gain.
    class_weight : dict or "balanced", default=None
        A factor for the weights of each class. "balanced" gives the classes equal totals.
    categorical_features : array-like, {"auto", "from_dtype", "all"} or None, default="auto"
        The columns that hold categories: positions, names or a mask. "from_dtype" takes those of
        text, booleans or a category type, and "auto" also those of at most 10 whole numbers.

    Attributes
    ----------
    tree_ : MultiwayTree
        The nodes, with each test's ``gain`` and ``gain_ratio``.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_classes_ : int
        Their number.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the information that is gained.
    categories_ : dict
        The sorted categories of each categorical column, by the column's position.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> X = [["sunny", "high"], ["sunny", "low"], ["rain", "high"], ["overcast", "high"]]
    >>> model = ID3Classifier().fit(X, ["no", "yes", "no", "yes"])
    >>> model.tree_.children[0]
    {'overcast': 1, 'rain': 2, 'sunny': 3}
    >>> model.predict([["overcast", "low"]]).tolist()
    ['yes']
    """

    _by_ratio = False

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
        min_gain: float = 0.0,
        class_weight: Any = None,
        categorical_features: Any = "auto",
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.min_gain = min_gain
        self.class_weight = class_weight
        self.categorical_features = categorical_features

    def _coded_columns(self, table: Array, weights: Array) -> list[int]:
        if not (isinstance(self.categorical_features, str) and self.categorical_features == "auto"):
            return []
        numeric = (n for n in range(table.shape[1]) if n not in self.categories_)
        return [n for n in numeric if _holds_codes(table[:, n][weights > 0])]


def _holds_codes(column: Array) -> bool:
    values = column[~np.isnan(column)]
    return bool((values == values.round()).all()) and len(np.unique(values)) <= _MOST_CODES
