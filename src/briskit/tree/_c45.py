"""Quinlan's C4.5."""

from collections.abc import Mapping
from typing import Any, ClassVar

from briskit._contract.params import NONE, Rule, real
from briskit._engines.multiway.structure import Multiway, prune_by_errors
from briskit.tree._multiway import _MultiwayClassifier


class C45Classifier(_MultiwayClassifier):
    """Predict a class from a pruned tree of categories and thresholds (C4.5).

    Each node makes the test with the best gain ratio, among those that gain at least the mean. A
    threshold's gain is reduced by the bits that it takes to name it among those tried. A row whose
    value is missing, or is a category that the node has not met, is shared among the branches by
    their weights.

    Parameters
    ----------
    confidence : float or None, default=0.25
        A leaf's error rate is estimated as the highest at which so few errors would have this
        probability, and a branch becomes a leaf unless it is expected to err less. Lower values
        prune more, and None prunes nothing.
    max_depth : int, default=None
        The most tests between the root and a leaf. None sets no limit.
    min_samples_leaf : int, default=2
        The weight, in rows, that at least two branches of a test must have.
    min_gain : float, default=0.0
        The least information, in bits, that a test must gain.
    class_weight : dict or "balanced", default=None
        A factor for the weights of each class. "balanced" gives the classes equal totals.
    categorical_features : array-like, {"auto", "from_dtype", "all"} or None, default="auto"
        The columns that hold categories: positions, names or a mask. "auto" and "from_dtype" take
        those of text, booleans or a category type.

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
    >>> X = [["sunny", 70], ["sunny", 65], ["rain", 72], ["rain", 90], ["sunny", 95], [None, 88]]
    >>> model = C45Classifier().fit(X, ["yes", "yes", "yes", "no", "no", "no"])
    >>> model.predict([["rain", 60], ["fog", 99]]).tolist()
    ['yes', 'no']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_MultiwayClassifier._rules,
        "confidence": NONE | real(0, 0.5, "(]"),
    }
    _by_ratio = True

    def __init__(
        self,
        *,
        confidence: float | None = 0.25,
        max_depth: int | None = None,
        min_samples_leaf: int = 2,
        min_gain: float = 0.0,
        class_weight: Any = None,
        categorical_features: Any = "auto",
    ) -> None:
        self.confidence = confidence
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.min_gain = min_gain
        self.class_weight = class_weight
        self.categorical_features = categorical_features

    def _prune(self, tree: Multiway) -> Multiway:
        return tree if self.confidence is None else prune_by_errors(tree, self.confidence)
