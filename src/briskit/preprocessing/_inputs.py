"""Input and output as the transformers share them.

Their kernels notice NaN and infinity in passing, so input is first let through untested, and is
searched for the column to blame only when a kernel has seen something.
"""

from typing import Any, NoReturn

import numpy as np

from briskit._contract.inputs import Accept, check_features, check_matrix
from briskit._engines.finite import all_finite
from briskit._engines.layout import BLOCK_VALUES
from briskit._runtime.arrays import Array

DENSE = Accept(infinity=True)
CSR = Accept(sparse=("csr",), infinity=True)
CSR_OR_CSC = Accept(sparse=("csr", "csc"), infinity=True)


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


def with_entries(matrix: Any, data: Array) -> Any:
    """Return a matrix with these values and a copy of the pattern, unless they are its own."""
    if data is matrix.data:
        return matrix
    return type(matrix)((data, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)
