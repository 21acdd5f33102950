"""Bagging for regression."""

from typing import Any

from briskit._contract.scoring import Regressor
from briskit._runtime.arrays import Array
from briskit.ensemble._bagging import _Bagging
from briskit.tree import DecisionTreeRegressor


class BaggingRegressor(Regressor, _Bagging):
    """Average copies of a regressor, each fitted on a random draw of the rows and columns.

    Parameters
    ----------
    estimator : estimator, default=None
        The estimator to copy. None is briskit's decision tree, which is grown as a forest's are.
    n_estimators : int, default=10
        The number of members.
    max_samples : int or float, default=None
        How many rows are drawn for each member: a count, a share of the total weight, or as many
        as there are.
    max_features : int or float, default=1.0
        How many columns are drawn for each member: a count or a share.
    bootstrap : bool, default=True
        Rows are drawn with replacement.
    bootstrap_features : bool, default=False
        Columns are drawn with replacement.
    oob_score : bool, default=False
        Score each row by the members that did not draw it.
    warm_start : bool, default=False
        A fit keeps the members that there are, and adds more up to ``n_estimators``.
    n_jobs : int, default=None
        The most threads for briskit's estimators, where None means every allowed core. For other
        estimators, the number of joblib's workers.
    random_state : int, RandomState or None, default=None
        Decides the draws, and seeds the members.
    verbose : int, default=0
        Above 0, a fit shows a progress bar.

    Attributes
    ----------
    estimator_ : estimator
        The unfitted estimator that the members are copies of.
    estimators_ : list of estimators
        The fitted members.
    estimators_samples_, estimators_features_ : list of ndarray
        The rows and the columns that were drawn for each.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.
    oob_score_ : float
        The out-of-bag R², if it was asked for.
    oob_prediction_ : ndarray of shape (n_samples,)
        Each row's out-of-bag prediction. NaN for a row that every member drew.

    Examples
    --------
    >>> X = [[x] for x in range(100)]
    >>> model = BaggingRegressor(random_state=0).fit(X, [x // 50 for x in range(100)])
    >>> model.predict([[10], [90]]).tolist()
    [0.0, 1.0]
    """

    _tree_class = DecisionTreeRegressor

    def predict(self, X: Any, **params: Any) -> Array:
        """Return the members' mean prediction for each row of X, routing params to them."""
        means = self._mean_answer("predict", X, params)
        return self._as_numbers(means)
