"""Scaling rows to length 1."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from briskit._contract.inputs import Accept
from briskit._contract.params import BOOLEAN, one_of
from briskit._engines.unit_rows import L1, L2, MAX, unit_rows, unit_sparse_rows
from briskit.preprocessing._transformer import (
    CSR,
    _Transformer,
    as_narrow_as,
    may_overwrite,
    read_features,
    refuse_values,
    with_entries,
)

_NORMS = {"l1": L1, "l2": L2, "max": MAX}


class Normalizer(OneToOneFeatureMixin, _Transformer):
    """Divide each row by its norm.

    Rows of zeros stay as they are. Every other row gets norm 1, however small or large its values.
    Nothing is learned, so ``transform`` works without ``fit``.

    Parameters
    ----------
    norm : {"l2", "l1", "max"}, default="l2"
        The Euclidean length, the sum of magnitudes, or the largest magnitude.
    copy : bool, default=True
        If False, a writable, contiguous float array or CSR matrix is overwritten.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had names and all were strings.

    Examples
    --------
    >>> Normalizer().fit_transform([[3, 4]])
    array([[0.6, 0.8]])
    """

    _rules: ClassVar = {"norm": one_of(*_NORMS), "copy": BOOLEAN}

    def __init__(self, norm: str = "l2", *, copy: bool = True) -> None:
        self.norm = norm
        self.copy = copy

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and X, and record its columns.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._check_parameters()
        read_features(self, X, Accept(sparse=("csr", "csc"), unsorted=True), reset=True)
        return self

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Return X with each row divided by its norm.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to scale.
        copy : bool, default=None
            Overrides the parameter ``copy``.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_features)
            Of the float type of X, or else float64.
        """
        if not (isinstance(self.norm, str) and self.norm in _NORMS):
            self._check_parameters()
        values = read_features(self, X, CSR, reset=False)
        return self._divide(values, X, self.copy if copy is None else copy)

    def _fit_transform(self, X: Any) -> Any:
        self._check_parameters()
        return self._divide(read_features(self, X, CSR, reset=True), X, self.copy)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.requires_fit = False
        return tags

    def _divide(self, values: Any, X: Any, copy: bool) -> Any:
        in_place = not copy and may_overwrite(values, X, allow_nan=False)
        if type(values) is np.ndarray:
            result, is_finite = unit_rows(values, _NORMS[self.norm], in_place)
            result = as_narrow_as(X, result)
        else:
            data = values.data if in_place else np.empty(len(values.data), values.dtype)
            is_finite = unit_sparse_rows(values, _NORMS[self.norm], data)
            result = with_entries(values, data, X)
        if not is_finite:
            refuse_values(X, allow_nan=False)
        return result
