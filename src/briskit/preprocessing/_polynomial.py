"""Powers and products of features."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin

from briskit._contract.inputs import Accept, sparse_output
from briskit._contract.params import BOOLEAN, Rule, integer, one_of
from briskit._engines.finite import all_finite
from briskit._engines.layout import float_type
from briskit._engines.monomials import (
    Terms,
    choose_terms,
    count_entries,
    expand,
    expand_sparse,
    list_powers,
)
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit.preprocessing._transformer import _Transformer, read_features

_ACCEPT = Accept(sparse=("csr", "csc"))
_DEGREE = integer(0)
_DEGREE_PAIR = Rule(
    "a pair (lowest, highest) of them",
    lambda value: (
        (isinstance(value, tuple | list) or np.ndim(value) == 1)
        and len(value) == 2
        and all(map(_DEGREE.accepts, value))
        and value[0] <= value[1]
    ),
)
_FEW_PRODUCTS = 1 << 15
_CURE = "Lower the degree, set interaction_only=True, or use fewer columns."


class PolynomialFeatures(_Transformer):
    """Form every product of the features up to a given degree.

    The columns a, b become 1, a, b, a², ab, b² at degree 2. Sparse input stays sparse at any
    degree, and costs time only for the products that are stored.

    Parameters
    ----------
    degree : int or pair (lowest, highest), default=2
        The highest degree, or the range of degrees to keep.
    interaction_only : bool, default=False
        Keep only the products in which no feature appears twice.
    include_bias : bool, default=True
        Begin with a column of ones.
    order : {"C", "F"}, default="C"
        The memory order of dense output.

    Attributes
    ----------
    powers_ : ndarray of shape (n_output_features_, n_features_in_)
        The exponent of each input in each output.
    n_output_features_ : int
        The number of output columns.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if X had names and all were strings.

    Examples
    --------
    >>> PolynomialFeatures().fit_transform([[2, 3]])
    array([[1., 2., 3., 4., 6., 9.]])
    """

    _rules: ClassVar = {
        "degree": _DEGREE | _DEGREE_PAIR,
        "interaction_only": BOOLEAN,
        "include_bias": BOOLEAN,
        "order": one_of("C", "F"),
    }
    _derived = ("_terms",)

    def __init__(
        self,
        degree: int | tuple[int, int] = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = True,
        order: str = "C",
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.include_bias = include_bias
        self.order = order

    @property
    def powers_(self) -> Array:
        """The exponent of each input, by column, in each output, by row."""
        self._check_fitted()
        n_bytes = 8 * self._terms.size * self.n_features_in_ + 32 * self._terms.full_size
        require_memory(n_bytes, "powers_", _CURE)
        return list_powers(self._terms)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check X, and count the output columns.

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
        self._learn(X)
        return self

    def transform(self, X: Any) -> Any:
        """Return the products of each row's features.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows to expand.

        Returns
        -------
        ndarray or sparse matrix of shape (n_samples, n_output_features_)
            float32 if X is, and otherwise float64. CSC stays CSC, and other sparse input gives CSR.
        """
        self._check_fitted()
        return self._expand(read_features(self, X, _ACCEPT, reset=False))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns, such as ``"x0^2 x1"``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The inputs' names. By default those seen in ``fit``, or else x0, x1 and so on.

        Returns
        -------
        ndarray of str objects
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        products = (
            " ".join(
                f"{names[j]}^{power}" if power > 1 else str(names[j]) for j, power in f.items()
            )
            for f in self._factors()
        )
        return np.array([product or "1" for product in products], object)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_output_features_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_transform(self, X: Any) -> Any:
        return self._expand(self._learn(X))

    def _learn(self, X: Any) -> Any:
        """Choose the terms for X, and return its checked values."""
        self._check_parameters()
        values = read_features(self, X, _ACCEPT, reset=True)
        degree: Any = self.degree
        lowest, highest = (0, degree) if _DEGREE.accepts(degree) else degree
        self._form = [int(lowest), int(highest), int(self.interaction_only), int(self.include_bias)]
        if highest == 0 and not self.include_bias:
            raise ValueError("With degree 0 and include_bias=False the output would be empty.")
        self._terms = self._read_form()
        self.n_output_features_ = self._terms.size
        if self.n_output_features_ > np.iinfo(np.intp).max:
            raise ValueError(f"The output would have too many columns to be indexed. {_CURE}")
        return values

    def _read_form(self) -> Terms:
        lowest, highest, distinct, bias = self._form
        return choose_terms(self.n_features_in_, lowest, highest, bool(distinct), bool(bias))

    def _restore(self) -> None:
        numbers = [getattr(self, "n_features_in_", None), *(getattr(self, "_form", None) or [])]
        is_whole = len(numbers) == 5 and all(map(_DEGREE.accepts, numbers)) and numbers[0] != 0
        self._check_loaded(is_whole, "its degrees or its number of columns are not counts")
        self._terms = self._read_form()
        self._check_loaded(self._terms.size == self.n_output_features_, "its sizes disagree")

    def _factors(self) -> Iterator[Counter[int]]:
        """Yield, for each output, the power of each input that it holds."""
        terms = self._terms
        choose = combinations if terms.distinct else combinations_with_replacement
        for degree in [0] * terms.bias + list(terms.degrees):
            yield from map(Counter, choose(range(terms.n_columns), degree))

    def _expand(self, values: Any) -> Any:
        terms = self._terms
        if values.shape[1] != terms.n_columns:
            raise ValueError("n_features_in_ was changed after fitting. Fit again.")
        if type(values) is not np.ndarray:
            result = self._expand_sparse(values)
            self._refuse_overflow(values.data, result.data)
            return result
        # Besides the output, there are two indices and a scratch value for each term and prefix.
        n_bytes = len(values) * terms.size * float_type(values).itemsize + 24 * terms.full_size
        require_memory(n_bytes, "The table of polynomial features", _CURE)
        result = expand(values, terms, self.order == "F")
        self._refuse_overflow(values, result)
        return result

    def _refuse_overflow(self, values: Array, products: Array) -> None:
        if products.size > _FEW_PRODUCTS:  # the values are fewer, and mostly settle it
            largest = max(float(values.max(initial=1)), -float(values.min(initial=0)))
            if math.log2(largest) * self._terms.degrees.stop < np.finfo(products.dtype).maxexp:
                return
        if not all_finite(products):
            raise ValueError(
                f"Some products of the columns of X are too large for {products.dtype}. Scale the "
                "columns first, for example with StandardScaler, or lower the degree."
            )

    def _expand_sparse(self, values: Any) -> Any:
        rows = values.tocsr()
        lengths = count_entries(rows, self._terms)
        n_bytes = lengths.sum(dtype=np.float64) * (rows.dtype.itemsize + 4)
        require_memory(n_bytes, "The matrix of polynomial features", _CURE)
        shape = len(lengths), self._terms.size
        result = sparse_output(sparse.csr_array(expand_sparse(rows, self._terms, lengths), shape))
        return result.asformat(values.format)
