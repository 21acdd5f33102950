"""Naive Bayes for columns of category numbers."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from briskit._contract.inputs import Accept
from briskit._contract.params import NONE, InvalidParameterError, Rule, integer
from briskit._engines.bayes.categories import category_scorer, count_categories
from briskit._engines.bayes.counts import by_column
from briskit._engines.bayes.posterior import answer
from briskit._engines.column_sums import HIGH, LOW, column_sums
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit.naive_bayes._base import NUMBERS, logarithm
from briskit.naive_bayes._discrete import _Discrete

_PLAUSIBLE_CODES = 1024


class UnknownCategoryError(ValueError, IndexError):
    """A query holds a category beyond those of the model."""


class CategoricalNB(_Discrete):
    """Naive Bayes in which each column holds one of the categories 0, 1, 2 and so on.

    Number the categories with ``OrdinalEncoder``. Fractions are rounded down.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every class's count of each category.
    force_alpha : bool, default=True
        If False, an ``alpha`` below 1e-10 is raised to that.
    fit_prior : bool, default=True
        Take the priors from the classes' shares of the rows, instead of making them equal.
    class_prior : array-like of shape (n_classes,), default=None
        The priors, which overrule ``fit_prior``.
    min_categories : int or array-like of shape (n_features,), default=None
        The fewest categories of each column, for those that only queries will hold.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_count_ : ndarray of shape (n_classes,)
        The total weight of each class's rows.
    class_log_prior_ : ndarray of shape (n_classes,)
        The logarithms of the priors.
    n_categories_ : ndarray of shape (n_features,)
        The number of categories of each column.
    category_count_ : list of ndarray of shape (n_classes, n_categories)
        For each column, the weight of each class's rows in each category.
    feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
        The logarithms of the smoothed counts' shares.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.naive_bayes import CategoricalNB
    >>> model = CategoricalNB().fit([[0, 2], [0, 1], [1, 0], [1, 0]], ["wet", "wet", "dry", "dry"])
    >>> model.predict([[0, 2], [1, 1]]).tolist()
    ['wet', 'dry']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Discrete._rules,
        "min_categories": NONE | integer(1) | NUMBERS,
    }
    _statistics = ("_counts", "_n_seen", "_n_met")
    _counts: Array
    """The counts of all the columns' categories, side by side."""
    _n_seen: Array
    _n_met: Array
    """Also counts the categories of rows without weight, which bagging goes on to ask about."""

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        super().__init__(
            alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior
        )
        self.min_categories = min_categories

    @property
    def category_count_(self) -> list[Array]:
        """For each column, the weight of each class's rows in each category."""
        return self._by_feature(self._widen(self._counts, self._n_seen, self.n_categories_))

    @property
    def feature_log_prob_(self) -> list[Array]:
        """For each column, the log probability of each category in each class."""
        return self._by_feature(self._log_probabilities)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _read(self, X: Any, *, reset: bool) -> Any:
        return self._read_counts(X, Accept(), reset)

    def _gather(self, X: Any, labels: Array, weights: Array | None, is_first: bool) -> None:
        met = np.zeros(X.shape[1], np.int64) if is_first else self._n_met
        if weights is None:
            weights = np.ones(len(labels))
        elif not weights.all():
            idle = X[weights == 0]
            is_code = idle < max(len(X), _PLAUSIBLE_CODES)  # such rows may hold any filler
            met = np.maximum(met, idle.max(axis=0, where=is_code, initial=0).astype(np.int64) + 1)
            X, labels, weights = X[weights > 0], labels[weights > 0], weights[weights > 0]
        sizes = np.maximum(np.floor(self._highest(X)) + 1, 0 if is_first else self._n_seen)
        self._require_room(sizes)
        sizes = sizes.astype(np.int64)
        counts = count_categories(X, labels, weights, _edges(sizes), len(self.classes_))
        if not is_first:
            counts += self._widen(self._counts, self._n_seen, sizes)
        self._counts, self._n_seen, self._n_met = counts, sizes, met

    def _smooth(self) -> None:
        super()._smooth()
        fewest = np.array(1 if self.min_categories is None else self.min_categories)
        if fewest.dtype.kind not in "iu" or fewest.shape not in ((), self._n_seen.shape):
            raise InvalidParameterError(
                f"min_categories={self.min_categories!r} should have integral type, with one value "
                f"or one for each of the {self.n_features_in_} columns."
            )
        sizes = self.n_categories_ = np.maximum(self._n_seen, fewest.astype(np.int64))
        self._log_probabilities = self._log_shares(sizes)

    def _log_shares(self, sizes: Array) -> Array:
        """Return the table for so many categories, of which only ``n_categories_`` share 1."""
        self._require_room(sizes)
        alpha = self._pseudocounts()[0]
        counts = self._widen(self._counts, self._n_seen, sizes) + alpha
        totals = np.add.reduceat(self._counts, _edges(self._n_seen)[:-1], axis=1)
        totals += alpha * self.n_categories_
        totals[totals == 0] = 1  # a class without rows or smoothing is impossible
        return logarithm(counts / totals.repeat(sizes, axis=1))

    def _n_answered(self) -> Array:
        return np.maximum(self.n_categories_, self._n_met)

    def _prepare(self) -> tuple[Array, Array]:
        sizes = self._n_answered()
        is_wider = (sizes > self.n_categories_).any()
        table = self._log_shares(sizes) if is_wider else self._log_probabilities
        return _edges(sizes), by_column(table)

    def _posterior(self, X: Any, prepared: Any, kind: int) -> Array:
        priors = self._log_priors()
        seconds = X.shape[1] * (2e-9 + 1e-10 * len(priors))
        result, is_sound = answer(category_scorer(X, *prepared), len(X), seconds, priors, kind)
        if not is_sound:
            highest, sizes = self._highest(X), self._n_answered()
            column = int((highest >= sizes).argmax())
            raise UnknownCategoryError(
                f"Column {self._column_name(column)} holds the category {highest[column]:.0f}, but "
                f"the model knows only 0 to {sizes[column] - 1}. Fit it with "
                "min_categories set to the full number."
            )
        return result

    def _highest(self, X: Array) -> Array:
        extremes = column_sums(X)
        if extremes[LOW].min() < 0:
            raise self._negative_values(int(extremes[LOW].argmin()))
        return extremes[HIGH]

    def _require_room(self, sizes: Array) -> None:
        n_bytes = 8.0 * sizes.sum(dtype=float) * (5 * len(self.classes_) + 2)
        if n_bytes > 1e8:
            column = self._column_name(int(sizes.argmax()))
            what = f"Counting {sizes.max():,.0f} categories in column {column}"
            require_memory(n_bytes, what, "Number them from 0, with OrdinalEncoder.")

    @staticmethod
    def _widen(counts: Array, sizes: Array, new_sizes: Array) -> Array:
        """Return the counts with zeros added for each column's new categories."""
        edges, new_edges = _edges(sizes), _edges(new_sizes)
        wider = np.zeros((len(counts), new_edges[-1]))
        wider[:, np.arange(edges[-1]) + (new_edges - edges)[:-1].repeat(sizes)] = counts
        return wider

    def _by_feature(self, table: Array) -> list[Array]:
        return [table[:, start:stop] for start, stop in pairwise(_edges(self.n_categories_))]

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        n_classes, seen, sizes = len(self.classes_), self._n_seen, self.n_categories_
        is_sound = seen.shape == sizes.shape and ((seen > 0) & (seen <= sizes)).all()
        self._check_loaded(bool(is_sound), "its numbers of categories disagree")
        return {
            "n_categories_": (self.n_features_in_,),
            "_n_met": (self.n_features_in_,),
            "class_log_prior_": (n_classes,),
            "_counts": (n_classes, seen.sum()),
            "_log_probabilities": (n_classes, sizes.sum()),
        }


def _edges(sizes: Array) -> Array:
    edges = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=edges[1:])
    return edges
