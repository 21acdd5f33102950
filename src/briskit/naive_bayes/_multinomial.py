"""Naive Bayes for counts, such as those of words."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._contract.params import Rule, real
from briskit._engines.bayes.counts import by_column, count_rows, linear_scorer, log_shares, raw_rows
from briskit._engines.bayes.posterior import answer
from briskit._runtime.arrays import Array
from briskit.naive_bayes._base import NUMBERS
from briskit.naive_bayes._discrete import _Discrete

_FINITE, _UNCHECKED = Accept(sparse=("csr",)), Accept(infinity=True)
_CSR_CLASSES = sparse.csr_array, sparse.csr_matrix


class MultinomialNB(_Discrete):
    """Naive Bayes in which each class draws a row's counts from one distribution over the columns.

    Parameters
    ----------
    alpha : float or array-like of shape (n_features,), default=1.0
        Added to every class's count of each column.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that.
    fit_prior : bool, default=True
        Take the priors from the classes' shares of the rows, instead of making them equal.
    class_prior : array-like of shape (n_classes,), default=None
        The priors, which overrule ``fit_prior``.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_count_ : ndarray of shape (n_classes,)
        The total weight of each class's rows.
    class_log_prior_ : ndarray of shape (n_classes,)
        The logarithms of the priors.
    feature_count_ : ndarray of shape (n_classes, n_features)
        The weighted sum of each class's rows.
    feature_log_prob_ : ndarray of shape (n_classes, n_features)
        The logarithms of the smoothed counts' shares.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.naive_bayes import MultinomialNB
    >>> model = MultinomialNB().fit([[3, 0, 1], [2, 1, 0], [0, 4, 1]], ["ham", "ham", "spam"])
    >>> model.predict([[0, 3, 0]]).tolist()
    ['spam']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Discrete._rules,
        "alpha": real(0, ends="[)") | NUMBERS,
    }
    _statistics = ("feature_count_",)
    feature_count_: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Any, *, reset: bool) -> Any:
        if type(X) is np.ndarray:
            return self._read_counts(X, _UNCHECKED, reset)
        if _is_plain_csr(X) and "feature_names_in_" not in vars(self):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        return check_features(self, X, _FINITE, reset=reset)

    def _gather(self, X: Any, labels: Array, weights: Array | None, is_first: bool) -> None:
        weights = np.ones(len(labels)) if weights is None else weights
        rows = X if isinstance(X, np.ndarray) else raw_rows(X)
        counts = count_rows(rows, labels, weights, (len(self.classes_), X.shape[1]))
        if counts is None:
            X = check_matrix(X, _FINITE)  # sums repeated entries, which may leave none negative
            if len(columns := (X < 0).nonzero()[1]):
                raise self._negative_values(int(columns[0]))
            return self._gather(X, labels, weights, is_first)
        self.feature_count_ = counts if is_first else counts + self.feature_count_
        return None

    def _smooth(self) -> None:
        super()._smooth()
        self.feature_log_prob_ = log_shares(self.feature_count_, self._pseudocounts())

    def _prepare(self) -> Array:
        return by_column(self.feature_log_prob_)

    def _posterior(self, X: Any, prepared: Any, kind: int) -> Array:
        priors, n_rows = self._log_priors(), X.shape[0]
        rows: Any = X if isinstance(X, np.ndarray) else raw_rows(X)
        n_values = X.size if rows is X else 2 * len(rows.values)
        seconds = n_values / n_rows * (4e-10 + 5e-11 * len(priors))
        result, is_sound = answer(linear_scorer(rows, prepared), n_rows, seconds, priors, kind)
        if not is_sound:
            check_matrix(X, _FINITE)
        return result

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        table = len(self.classes_), self.n_features_in_
        return {"feature_count_": table, "feature_log_prob_": table, "class_log_prior_": table[:1]}


def _is_plain_csr(X: Any) -> bool:
    """Return whether X is a CSR matrix whose arrays have the right lengths and kinds."""
    return (
        type(X) in _CSR_CLASSES
        and len(shape := X.shape) == 2
        and 0 not in shape
        and X.data.dtype.kind in "fiub"
        and X.indptr.dtype == X.indices.dtype
        and X.indptr.shape == (shape[0] + 1,)
        and X.indptr[0] == 0
        and X.data.shape == X.indices.shape == (X.data.size,)
    )
