"""Bagging for classification."""

from functools import reduce
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from briskit._contract.scoring import Classifier
from briskit._runtime.arrays import Array
from briskit.ensemble._bagging import _Bagging
from briskit.tree import DecisionTreeClassifier


class BaggingClassifier(Classifier, _Bagging):
    """Average copies of a classifier, each fitted on a random draw of the rows and columns.

    Members that give probabilities are averaged, and others vote.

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
        The out-of-bag accuracy, if it was asked for.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        Each row's out-of-bag probabilities. NaN for a row that every member drew.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    n_classes_ : int
        Their number.

    Examples
    --------
    >>> from briskit.neighbors import KNeighborsClassifier
    >>> model = BaggingClassifier(KNeighborsClassifier(1), random_state=0)
    >>> model.fit([[0], [1], [2], [7], [8], [9]], list("aaabbb")).predict([[1], [8]]).tolist()
    ['a', 'b']
    """

    _tree_class = DecisionTreeClassifier

    def predict(self, X: Any, **params: Any) -> Array:
        """Return the likeliest class for each row of X, routing params to the members."""
        return self._as_labels(self._mean_answer("predict", X, params))

    def predict_proba(self, X: Any, **params: Any) -> Array:
        """Return the classes' mean probabilities for each row of X, routing params to members."""
        return self._mean_answer("predict_proba", X, params)

    def predict_log_proba(self, X: Any, **params: Any) -> Array:
        """Return the logarithms of the probabilities for X, routing params to the members."""
        if self._holds_forest() or not hasattr(self._base(), "predict_log_proba"):
            return self._as_log_shares(self._mean_answer("predict_log_proba", X, params))
        logarithms = self._answers("predict_log_proba", X, params)
        return reduce(np.logaddexp, logarithms) - np.log(len(self))

    @available_if(lambda self: hasattr(self._base(), "decision_function"))
    def decision_function(self, X: Any, **params: Any) -> Array:
        """Return the members' mean decision for each row of X, routing params to them."""
        return self._mean_answer("decision_function", X, params)

    def _member_method(self, method: str) -> str:
        if method in ("fit", "decision_function"):
            return method
        wanted = [method] * (method == "predict_log_proba") + ["predict_proba"]
        return next((name for name in wanted if hasattr(self._base(), name)), "predict")

    def _as_table(self, member: Any, method: str, answer: Array) -> Array:
        """Give every class a column, since a member knows only those drawn for it."""
        if method == "decision_function":
            if len(getattr(member, "classes_", self.classes_)) < self.n_classes_:
                raise ValueError(
                    "A member drew no row of some class, so the members' decisions cannot be "
                    "averaged. Use predict_proba, or raise max_samples."
                )
            return answer
        table = np.full((len(answer), self.n_classes_), -np.inf if "log" in method else 0.0)
        if method == "predict":
            table[np.arange(len(answer)), answer.astype(np.intp)] = 1
        else:
            table[:, np.asarray(member.classes_, np.intp)] = answer
        return table
