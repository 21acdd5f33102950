"""The classification tree."""

from collections.abc import Mapping
from typing import Any, ClassVar

from briskit._contract.params import Rule, one_of
from briskit._contract.scoring import Classifier
from briskit._runtime.arrays import Array
from briskit.tree._cart import NOT_METADATA, _DecisionTree
from briskit.tree._training import CLASSIFICATION_RULES, GROWTH_RULES


class DecisionTreeClassifier(Classifier, _DecisionTree):
    """Predict a class from a binary tree of tests on single columns (CART).

    Splits are exact on the values as given. Missing values go to the side that suits them best,
    and categories are split into two sets without any encoding.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits reduce. The last two are the same.
    splitter : {"best", "random"}, default="best"
        Each column offers its best split, or one at a random threshold.
    max_depth : int, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows of a node that is split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows of a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        How many columns each node draws to choose its split from: a count, a share, a function of
        their number, or all. More are drawn if all of those are constant.
    max_leaf_nodes : int, default=None
        The most leaves. With a limit, the splits that gain most are made first.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, weighted by the node's share of all rows, that a split must
        bring.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing.
    random_state : int, RandomState or None, default=None
        Decides which columns are drawn, and which of equally good splits is made.
    class_weight : dict, list of dicts or "balanced", default=None
        A factor for the weights of each class, with one dict for each output. "balanced" gives the
        classes equal totals.
    monotonic_cst : array-like of shape (n_features,), default=None
        1 or -1 for a column in which the share of the second class may only rise or only fall, and
        0 for a free one. It needs one output and two classes.
    categorical_features : array-like, {"auto", "from_dtype", "all"} or None, default="auto"
        The columns that are split into two sets of categories: positions, names or a mask. "auto"
        takes the text columns of a data frame, and "from_dtype" also its category columns of
        numbers.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as arrays.
    classes_ : ndarray of shape (n_classes,), or a list of those
        The sorted labels of each output.
    n_classes_ : int, or ndarray of shape (n_outputs,)
        Their number.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the fall in impurity.
    categories_ : dict
        The sorted categories of each categorical column, by the column's position.
    n_features_in_, n_outputs_ : int
        The number of training columns, and of outputs.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns' names, if they were all strings.
    max_features_ : int
        ``max_features`` as a count.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"colour": ["red", "green", "blue", "red"], "size": [1, 2, 3, 4]})
    >>> DecisionTreeClassifier().fit(X, list("abba")).predict(X).tolist()
    ['a', 'b', 'b', 'a']
    """

    __metadata_request__predict_proba: ClassVar[dict[str, str]] = NOT_METADATA
    _rules: ClassVar[Mapping[str, Rule]] = {
        **GROWTH_RULES,
        **CLASSIFICATION_RULES,
        "splitter": one_of("best", "random"),
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = "auto",
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the commonest class in the leaf of each row of X; check_input has no effect."""
        return self._as_labels(self._mean_values(X))

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return the classes' shares of the leaf of each row of X; check_input has no effect."""
        return self._as_shares(self._mean_values(X))

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of the classes' shares of the leaf of each row of X."""
        return self._as_log_shares(self._mean_values(X))
