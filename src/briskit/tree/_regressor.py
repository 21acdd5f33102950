"""The regression tree."""

from collections.abc import Mapping
from typing import Any, ClassVar

from briskit._contract.params import Rule, one_of
from briskit._contract.scoring import Regressor
from briskit._runtime.arrays import Array
from briskit.tree._cart import _DecisionTree
from briskit.tree._training import GROWTH_RULES, REGRESSION_RULES


class DecisionTreeRegressor(Regressor, _DecisionTree):
    """Predict a number from a binary tree of tests on single columns (CART).

    Splits are exact on the values as given. Missing values go to the side that suits them best,
    and categories are split into two sets without any encoding.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
        The loss that splits reduce. A leaf predicts its mean or, for the absolute error, its
        median.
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
    monotonic_cst : array-like of shape (n_features,), default=None
        1 or -1 for a column in which the prediction may only rise or only fall, and 0 for a free
        one. It needs one output.
    categorical_features : array-like, {"auto", "from_dtype", "all"} or None, default="auto"
        The columns that are split into two sets of categories: positions, names or a mask. "auto"
        takes the text columns of a data frame, and "from_dtype" also its category columns of
        numbers.

    Attributes
    ----------
    tree_ : Tree
        The nodes, as arrays.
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
    >>> model = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [1, 2, 10, 12])
    >>> model.predict([[0], [6]]).tolist()
    [1.5, 11.0]
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **GROWTH_RULES,
        **REGRESSION_RULES,
        "splitter": one_of("best", "random"),
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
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
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the value of the leaf of each row of X; check_input has no effect."""
        return self._as_numbers(self._mean_values(X))
