"""What the transformers share: their base, and how they read input and write output.

Their kernels notice NaN and infinity in passing, so input is first let through untested, and is
searched for the column to blame only when a kernel has seen something.
"""

from typing import Any, NoReturn

import numpy as np
from sklearn.base import TransformerMixin

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._engines.finite import all_finite
from briskit._engines.layout import BLOCK_VALUES
from briskit._runtime.arrays import Array

DENSE = Accept(infinity=True)
CSR = Accept(sparse=("csr",), infinity=True, unsorted=True)
CSR_OR_CSC = Accept(sparse=("csr", "csc"), infinity=True, unsorted=True)


class _Transformer(TransformerMixin, Estimator):
    """A transformer whose ``fit_transform`` converts and checks its input only once."""

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Do as ``fit`` and then ``transform``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        **fit_params
            Further arguments of ``fit``.

        Returns
        -------
        ndarray or sparse matrix
            What ``transform`` returns.
        """
        if not type(self).__module__.startswith("briskit."):  # a subclass may replace either step
            return super().fit_transform(X, y, **fit_params)
        return self._fit_transform(X, **fit_params)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _fit_transform(self, X: Any) -> Any:
        raise NotImplementedError


def read_features(estimator: Any, X: Any, accept: Accept, *, reset: bool) -> Any:
    """Do as ``check_features``, but leave a large integer array to be converted block by block."""
    if type(X) is np.ndarray and X.size > BLOCK_VALUES and X.ndim == 2 and X.dtype.kind in "iub":
        check_features(estimator, X[:1], accept, reset=reset)
        return X
    return check_features(estimator, X, accept, reset=reset)


def refuse_values(X: Any, *, allow_nan: bool) -> NoReturn:
    """Raise the error that names the column of X in which a kernel met a non-finite value."""
    check_matrix(X, Accept(sparse=("csr", "csc"), nan=allow_nan))
    raise ValueError("Input X changed while it was being read.")


def may_overwrite(values: Any, X: Any, *, allow_nan: bool) -> bool:
    """Return whether kernels can write to the values, once X is known not to fail half way."""
    stored = values if type(values) is np.ndarray else values.data
    if not (stored.dtype.kind == "f" and stored.flags.behaved and stored.flags.forc):
        return False
    if not all_finite(stored, allow_nan=allow_nan):
        refuse_values(X, allow_nan=allow_nan)
    return True


def with_entries(matrix: Any, data: Array, X: Any) -> Any:
    """Return a matrix with these values and a copy of the pattern, or X if it was overwritten."""
    if data is matrix.data and np.may_share_memory(data, X.data):
        return X if X.format == matrix.format else matrix
    return type(matrix)((data, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def as_narrow_as(X: Any, result: Array) -> Array:
    """Return the result as float16 if X is, a type that kernels do not write."""
    is_half = isinstance(X, np.ndarray) and X.dtype == np.float16
    return result.astype(np.float16) if is_half else result
