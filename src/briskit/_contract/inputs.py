"""Checks on feature matrices and weights. Nothing reaches a kernel without passing here.

Plain numeric arrays, sparse matrices and pandas frames take a short route of a few microseconds.
All else goes through scikit-learn's validation, which gives the same arrays.
"""

import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.validation import check_array, validate_data

from briskit._contract.lazy_inputs import refuse_lazy
from briskit._engines.finite import all_finite
from briskit._engines.sparse_lines import CANONICAL, DAMAGED, has_distinct_indices, survey_indices
from briskit._runtime.arrays import Array

COMPRESSED = (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix)
_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Accept(NamedTuple):
    """What an estimator takes, beyond finite dense numbers."""

    sparse: tuple[str, ...] = ()
    """Of "csr" and "csc", the formats to keep. Any other becomes the first."""
    nan: bool = False
    infinity: bool = False
    """No value is checked, so NaN passes too."""
    unsorted: bool = False
    """Distinct sparse indices may stay out of order, as vectorisers leave them. Sorting is slow."""


def check_features(estimator: Any, X: Any, accept: Accept, *, reset: bool) -> Any:
    """Return X as :func:`check_matrix` does, after comparing its columns with those of the fit.

    With ``reset``, the columns are recorded in ``n_features_in_`` and ``feature_names_in_``.
    """
    values = _plain_values(X, accept)
    if values is None or not _match_plain_columns(estimator, X, values.shape[1], reset):
        try:
            # The placeholder for y says that the caller checks it.
            values = validate_data(
                estimator, X, "no_validation", reset=reset, **_conversion_options(X, accept, "X")
            )
        except ValueError as error:
            raise _blame_text_column(X, "X", error) from None
    return _check_values(values, X, accept, "X")


def check_matrix(X: Any, accept: Accept, name: str = "X") -> Any:
    """Return a non-empty 2-D float64 or float32 array, or a sound, canonical sparse matrix.

    The result may share memory with X, in any order, and may be read-only.
    """
    values = _plain_values(X, accept)
    if values is None:
        try:
            values = check_array(X, input_name=name, **_conversion_options(X, accept, name))
        except ValueError as error:
            raise _blame_text_column(X, name, error) from None
    return _check_values(values, X, accept, name)


def check_weights(sample_weight: Any, n_rows: int, *, signed: bool = False) -> Array | None:
    """Return one finite float64 weight for each row, or None for equal weights."""
    if sample_weight is None:
        return None
    refuse_lazy("This call", sample_weight)
    weights = np.asarray(sample_weight)
    if weights.dtype.kind == "c":
        raise ValueError("sample_weight has complex values; weights are counts.")
    weights = weights.astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; give one weight for each of {n_rows} rows."
        )
    if not (all_finite(weights) and (signed or weights.min() >= 0)):
        raise ValueError("sample_weight has NaN, infinite or negative values; weights are counts.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one row needs a positive weight.")
    return weights


def sparse_output(matrix: Any) -> Any:
    """Return a CSR result as a matrix or an array, as the ``sparse_interface`` setting asks."""
    is_array = get_config()["sparse_interface"] == "sparray"
    return (sparse.csr_array if is_array else sparse.csr_matrix)(matrix)


def _is_pandas_frame(X: Any) -> bool:
    return "pandas" in sys.modules and isinstance(X, sys.modules["pandas"].DataFrame)


def _plain_values(X: Any, accept: Accept) -> Any:
    """Return the floats of a non-empty numeric array, list, sparse matrix or frame, or None."""
    if type(X) in COMPRESSED:
        is_plain = X.format in accept.sparse and X.ndim == 2 and 0 not in X.shape
        return X if is_plain and X.data.dtype.kind in "fiub" else None
    if type(X) is list and X and type(X[0]) is list:
        with suppress(ValueError):  # rows of unequal length
            table = np.array(X)
            X = table.astype(np.float64, copy=False) if table.dtype.kind in "fiub" else X
    if type(X) is not np.ndarray:
        if not _is_pandas_frame(X) or not all(
            isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in set(X.dtypes.array)
        ):
            return None
        X = X.to_numpy(np.result_type(*set(X.dtypes.array), bool))
    if X.ndim != 2 or X.size == 0 or X.dtype.kind not in "fiub":
        return None
    return X if X.dtype in _FLOATS else X.astype(np.float64)


def _match_plain_columns(estimator: Any, X: Any, n_columns: int, reset: bool) -> bool:
    """Record or confirm the columns; return False if a warning or an error may be due."""
    names = X.columns.tolist() if hasattr(X, "columns") else None
    if names is not None and set(map(type, names)) == {int}:
        names = None
    if not reset:
        fitted = getattr(estimator, "feature_names_in_", None)
        return n_columns == getattr(estimator, "n_features_in_", None) and names == (
            None if fitted is None else fitted.tolist()
        )
    if names is None:
        vars(estimator).pop("feature_names_in_", None)
    elif set(map(type, names)) == {str} and len(set(names)) == n_columns:
        estimator.feature_names_in_ = np.array(names, object)
    else:
        return False
    estimator.n_features_in_ = n_columns
    return True


def _conversion_options(X: Any, accept: Accept, name: str) -> dict[str, Any]:
    refuse_lazy("This call", X)
    if sparse.issparse(X) and X.format in ("csr", "csc") and X.ndim == 2:
        check_structure(X, name)  # before SciPy's conversions, which trust it
    return {
        "accept_sparse": list(accept.sparse) or False,
        "dtype": list(_FLOATS),
        "ensure_all_finite": False,
    }


def check_structure(matrix: Any, name: str) -> bool:
    """Return whether a CSR or CSC matrix is canonical; raise if its indices point outside it."""
    state = survey_indices(matrix)
    if state == DAMAGED:
        raise ValueError(
            f"The sparse matrix {name} is damaged: its indices do not fit its shape "
            f"{matrix.shape}. Build it again."
        )
    return state == CANONICAL


def _blame_text_column(X: Any, name: str, error: ValueError) -> ValueError:
    """Return an error that names the column with text in it, if that is what went wrong."""
    if not str(error).startswith(("could not convert string", "Cannot cast")):
        return error
    table = np.asarray(X, object)
    for position, column in enumerate(table.T if table.ndim == 2 else []):
        try:
            np.array([value for value in column if isinstance(value, str)], np.float64)
        except ValueError as cause:
            return ValueError(
                f"Column {_column_label(X, position)} of {name} holds text ({cause}). Encode it, "
                "for example with OneHotEncoder, or drop it."
            )
    return error


def _check_values(values: Any, X: Any, accept: Accept, name: str) -> Any:
    if type(values) is np.ndarray or not sparse.issparse(values):
        stored = values = np.asarray(values)
    else:
        values = _canonical(values, name, accept.unsorted)
        stored = values.data
    if not (accept.infinity or all_finite(stored, allow_nan=accept.nan)):
        bad = np.isinf(stored) if accept.nan else ~np.isfinite(stored)
        column = np.nonzero(bad)[1][0] if stored is values else values.tocoo().col[bad][0]
        kind = "NaN" if np.isnan(stored[bad][0]) else "infinity"
        raise ValueError(
            f"Input {name} contains {kind} in column {_column_label(X, int(column))}. Replace such "
            "values, for example with SimpleImputer, or drop their rows."
        )
    return values


def _canonical(matrix: Any, name: str, may_be_unsorted: bool) -> Any:
    """Return the matrix in floats, with sorted, distinct indices, leaving the caller's as it is."""
    is_canonical = check_structure(matrix, name)
    # A fresh header, because the caller's may hold an outdated has_canonical_format.
    header = object.__new__(type(matrix))
    vars(header).update(vars(matrix))
    header.has_canonical_format = header.has_sorted_indices = is_canonical
    if header.data.dtype not in _FLOATS:
        header.data = header.data.astype(np.float64)
    if not (is_canonical or (may_be_unsorted and has_distinct_indices(header))):
        header = header.copy()
        header.sum_duplicates()
    return header


def _column_label(X: Any, position: int) -> str:
    return repr(list(X.columns)[position]) if hasattr(X, "columns") else str(position)
