"""Filling, scaling and one-hot coding: all that is learned from a table's rows before a model."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features
from briskit._contract.params import ARRAY, NONE, Rule, one_of
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit.preprocessing import MinMaxScaler, StandardScaler

_MOST_CATEGORIES = 50
_SCALERS = {"standard": StandardScaler, "minmax": MinMaxScaler}
_WITH_BLANKS = Accept(nan=True)
_BLANK_CODE = -2


class TableEncoder(TransformerMixin, Estimator):
    """Turn numbers with blanks, and codes of categories, into columns that any model takes.

    A blank number takes its column's median. A category gets a column of its own, blank included,
    if it is among the 50 commonest; any other has 0 in all of them.

    Parameters
    ----------
    categorical : sequence of int, default=()
        The columns that hold codes.
    scaling : {"standard", "minmax"} or None, default=None
        How the numbers are scaled.

    Attributes
    ----------
    medians_ : ndarray
        For each column of numbers.
    categories_ : list of ndarray
        For each column of codes, those that have a column in the output.
    scaler_ : StandardScaler, MinMaxScaler or None
        Fitted to the numbers.

    Examples
    --------
    >>> TableEncoder([1]).fit_transform([[1, 7], [float("nan"), 8], [5, 7]])
    array([[1., 1., 0.],
           [3., 0., 1.],
           [5., 1., 0.]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "categorical": ARRAY,
        "scaling": NONE | one_of(*_SCALERS),
    }

    def __init__(self, categorical: Sequence[int] = (), scaling: str | None = None) -> None:
        self.categorical = categorical
        self.scaling = scaling

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the medians, categories and scales of X, ignoring y."""
        self._check_parameters()
        numbers, codes = self._split(check_features(self, X, _WITH_BLANKS, reset=True))
        filled = (column[~np.isnan(column)] for column in numbers.T)
        self.medians_ = np.array([np.median(column) if len(column) else 0.0 for column in filled])
        self.categories_ = [_commonest(column) for column in codes.T]
        self.scaler_ = None
        if self.scaling and numbers.size:
            self.scaler_ = _SCALERS[self.scaling]().fit(self._fill(numbers))
        return self

    def transform(self, X: Any) -> Array:
        """Return the numbers of X, and after them its categories."""
        self._check_fitted()
        numbers, codes = self._split(check_features(self, X, _WITH_BLANKS, reset=False))
        start, numbers = numbers.shape[1], self._fill(numbers)
        shape = len(numbers), start + sum(map(len, self.categories_))
        require_memory(8 * shape[0] * shape[1], "The encoded table", "Leave out some categories.")
        out = np.zeros(shape)
        out[:, :start] = numbers if self.scaler_ is None else self.scaler_.transform(numbers)
        for column, known in zip(codes.T, self.categories_, strict=True):
            places = known.searchsorted(column).clip(max=len(known) - 1)
            out[np.arange(len(out)), start + places] = known[places] == column
            start += len(known)
        return out

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _split(self, X: Array) -> tuple[Array, Array]:
        categorical = list(self.categorical)
        codes = np.nan_to_num(X[:, categorical], copy=False, nan=_BLANK_CODE)
        return np.delete(X, categorical, axis=1), codes

    def _fill(self, numbers: Array) -> Array:
        return np.where(np.isnan(numbers), self.medians_, numbers)

    def _restore(self) -> None:
        n_columns = len(self.medians_) + len(self.categories_)
        self._check_loaded(n_columns == self.n_features_in_, "it lacks some columns")


def _commonest(codes: Array) -> Array:
    distinct, counts = np.unique(codes, return_counts=True)
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
