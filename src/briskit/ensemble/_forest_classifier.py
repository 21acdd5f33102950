"""The random forest for classification."""

from collections.abc import Mapping
from typing import Any, ClassVar

from briskit._contract.params import Rule, one_of
from briskit._contract.scoring import Classifier
from briskit._runtime.arrays import Array
from briskit.ensemble._forest import _RandomForest
from briskit.tree import DecisionTreeClassifier
from briskit.tree._training import CLASSIFICATION_RULES


class RandomForestClassifier(Classifier, _RandomForest):
    """Average many classification trees, each grown on a random draw of the rows.

    Splits are exact on the values as given. Missing values and categories need no preparation.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity that splits reduce. The last two are the same.
    max_depth : int, default=None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        The fewest rows of a node that is split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows of a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
        How many columns each node draws to choose its split from: a count, a share, a function of
        their number, or all. More are drawn if all of those are constant.
    max_leaf_nodes : int, default=None
        The most leaves. With a limit, the splits that gain most are made first.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, weighted by the node's share of all rows, that a split must
        bring.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning. 0 prunes nothing.
    bootstrap : bool, default=True
        Each tree is grown on rows drawn with replacement, in proportion to their weights. Otherwise
        each has all rows.
    max_samples : int or float, default=None
        How many rows are drawn for each tree: a count, a share of the total weight, or as many as
        there are.
    oob_score : bool or callable, default=False
        Score each row by the trees that did not draw it, with accuracy or with a function
        ``metric(y_true, y_pred)``.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.
    random_state : int, RandomState or None, default=None
        Decides the draws of rows and columns.
    verbose : int, default=0
        Above 0, a fit shows a progress bar.
    warm_start : bool, default=False
        A fit keeps the trees that there are, and adds more up to ``n_estimators``.
    class_weight : dict, list of dicts or {"balanced", "balanced_subsample"}, default=None
        A factor for the weights of each class, with one dict for each output. The presets give the
        classes equal totals, among all rows or among those of each tree.
    monotonic_cst : array-like of shape (n_features,), default=None
        1 or -1 for a column in which the share of the second class may only rise or only fall, and
        0 for a free one. It needs one output and two classes.
    categorical_features : array-like, {"auto", "from_dtype", "all"} or None, default="auto"
        The columns that are split into two sets of categories: positions, names or a mask. "auto"
        takes the text columns of a data frame, and "from_dtype" also its category columns of
        numbers.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
        The trees, made on first use as views of the forest.
    estimator_ : DecisionTreeClassifier
        An unfitted tree of the same kind.
    estimators_samples_ : list of ndarray
        The rows that were drawn for each tree.
    oob_score_ : float
        The out-of-bag score, if it was asked for.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each row's out-of-bag class shares, with a further axis for several outputs. NaN for a row
        that every tree drew.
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

    Examples
    --------
    >>> model = RandomForestClassifier(random_state=0).fit([[0], [1], [8], [9]], list("aabb"))
    >>> model.predict([[0.5], [10]]).tolist()
    ['a', 'b']
    """

    _tree_class = DecisionTreeClassifier
    _rules: ClassVar[Mapping[str, Rule]] = {
        **_RandomForest._rules,
        **CLASSIFICATION_RULES,
        "class_weight": CLASSIFICATION_RULES["class_weight"] | one_of("balanced_subsample"),
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
        categorical_features: Any = "auto",
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features

    def predict(self, X: Any) -> Array:
        """Return the class with the greatest mean share for each row of X."""
        return self._as_labels(self._mean_values(X))

    def predict_proba(self, X: Any) -> Any:
        """Return the mean over the trees of the classes' shares, for each row of X."""
        return self._as_shares(self._mean_values(X))

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithms of the classes' mean shares, for each row of X."""
        return self._as_log_shares(self._mean_values(X))
