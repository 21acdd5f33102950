"""The table of compiled metrics: from a name and its options to a formula and a preparation."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.spatial.rows import Rows, bit_rows, centred_rows, direction_rows, plain_rows
from briskit._engines.spatial.sparse_rows import (
    SparseRows,
    column_centred_sparse_rows,
    direction_sparse_rows,
    norm_sparse_rows,
    row_centred_sparse_rows,
    set_sparse_rows,
)
from briskit._primitives import distances
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory

ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
    "sokalmichener": "rogerstanimoto",
}
_FUSED_FROM_COLUMNS = 16
_LARGEST_WHOLE_P = 16


@dataclass(frozen=True)
class Metric:
    """A compiled distance, fitted to the reference rows."""

    formula: Any
    """One of the kernel types in ``_primitives.distances``."""
    dense_rows: Callable[[Array], Rows]
    sparse_rows: Callable[[Any], SparseRows] | None = None
    """None if sparse rows must be made dense first."""
    by_direction: bool = False
    """Whether the embedding scales each row to length 1."""


def _norm(formula: Any) -> Metric:
    return Metric(formula, plain_rows, lambda X: norm_sparse_rows(X, formula))


def _minkowski_formula(p: float, n_columns: int) -> Any:
    if p == 1:
        return distances.Manhattan(1.0)
    if p == 2:
        is_wide = n_columns >= _FUSED_FROM_COLUMNS
        return (distances.FusedEuclidean if is_wide else distances.Euclidean)(2.0)
    if p == math.inf:
        return distances.Chebyshev(1.0)
    is_whole = p == int(p) and p <= _LARGEST_WHOLE_P
    return (distances.WholeMinkowski if is_whole else distances.Minkowski)(float(p))


def _stretched(X: Any, p: float, stretch: Callable[[Array], Array]) -> Metric:
    """Return a norm of linearly mapped rows, measured from one of them so offsets cost nothing."""
    origin = as_dense(X[:1]).astype(np.float64)
    formula = _minkowski_formula(p, X.shape[1])
    return Metric(formula, lambda rows: plain_rows(stretch(rows - origin)))


def _minkowski(X: Any, p: float = 2, w: Any = None) -> Metric:
    if not (isinstance(p, int | float | np.number) and p > 0):
        raise ValueError(f"The Minkowski metric cannot take p={p!r}: it must be above 0.")
    if w is None:
        return _norm(_minkowski_formula(float(p), X.shape[1]))
    weights = _column_weights(w, X)
    factors = np.where(weights > 0, weights ** (1 / p), 0)
    return _stretched(X, float(p), lambda rows: rows * factors)


def _euclidean(X: Any, squared: bool = False, w: Any = None) -> Metric:
    metric = _minkowski(X, 2, w)
    if not squared:
        return metric
    formula = distances.SquaredEuclidean(2.0)
    return _norm(formula) if w is None else Metric(formula, metric.dense_rows)


def _standardised_euclidean(X: Any, V: Any = None) -> Metric:
    if V is None:
        V = as_dense(X).var(axis=0, ddof=1, dtype=np.float64)
    variances = _option_array("V", V, (X.shape[1],))
    if not (variances > 0).all():
        raise ValueError("The metric 'seuclidean' needs a variance V above 0 for every column.")
    return _minkowski(X, 2, 1 / variances)


def _mahalanobis(X: Any, VI: Any = None, V: Any = None) -> Metric:
    square = (X.shape[1], X.shape[1])
    if VI is None:
        VI = np.linalg.inv(_option_array("V", np.cov(as_dense(X).T) if V is None else V, square))
    inverse = _option_array("VI", VI, square)
    # Equilibrated, so that the small eigenvalues of mixed units keep their digits.
    units = np.sqrt(np.where(inverse.diagonal() > 0, inverse.diagonal(), 1))
    values, vectors = np.linalg.eigh((inverse + inverse.T) / 2 / np.outer(units, units))
    if values[0] < -1e-8 * values[-1]:
        raise ValueError("The metric 'mahalanobis' needs VI to be positive semi-definite.")
    root = units[:, None] * vectors * np.sqrt(values.clip(0))
    # Unlike BLAS, einsum rounds a row alike in every batch, so that equal rows stay equal.
    return _stretched(X, 2, lambda rows: np.einsum("ij,jk->ik", np.ascontiguousarray(rows), root))


def _haversine(X: Any) -> Metric:
    if X.shape[1] != 2:
        raise ValueError("The metric 'haversine' takes 2 columns: latitude, longitude in radians.")

    def on_sphere(rows: Array) -> Rows:
        latitude, longitude = np.ascontiguousarray(rows.T, np.float64)
        ring = np.cos(latitude)
        return plain_rows(
            np.c_[ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        )

    return Metric(distances.GreatCircle(2.0), on_sphere)


def _angular(X: Any, dense_rows: Any, sparse_rows: Any) -> Metric:
    formula = distances.Cosine(noise=2 * (X.shape[1] + 4) * distances.EPSILON)
    return Metric(formula, dense_rows, sparse_rows, by_direction=True)


def _correlation(X: Any, w: Any = None) -> Metric:
    if w is None:
        return _angular(X, centred_rows, row_centred_sparse_rows)
    weights = _column_weights(w, X)

    def weighted_rows(rows: Array) -> Rows:
        offsets = np.subtract(rows, rows[:, weights.argmax(), None], dtype=np.float64, order="C")
        return direction_rows((offsets - np.average(offsets, 1, weights)[:, None]) * weights**0.5)

    return _angular(X, weighted_rows, None)


def _adjusted_cosine(X: Any) -> Metric:
    if sparse.issparse(X):
        is_full = np.bincount(X.indices, minlength=X.shape[1]) * 2 > X.shape[0]
    else:
        is_full = np.ones(X.shape[1], bool)
    # The mean is kept in two parts, so that a large offset does not round it.
    full = as_dense(X[:, is_full]) if sparse.issparse(X) else X
    origin = np.zeros(X.shape[1])
    origin[is_full] = full[0]
    means = (
        np.asarray(X.astype(np.float64).mean(axis=0)).ravel() if full is not X else origin.copy()
    )
    means[is_full] = (full - origin[is_full]).mean(axis=0)
    return _angular(
        X,
        lambda rows: direction_rows(rows - origin - means),
        lambda rows: column_centred_sparse_rows(rows, origin, means, is_full),
    )


COMPILED: Mapping[str, Callable[..., Metric]] = {
    "euclidean": _euclidean,
    "sqeuclidean": lambda X, w=None: _euclidean(X, True, w),
    "manhattan": lambda X, w=None: _minkowski(X, 1, w),
    "chebyshev": lambda X, w=None: _minkowski(X, math.inf, w),
    "minkowski": _minkowski,
    "seuclidean": _standardised_euclidean,
    "mahalanobis": _mahalanobis,
    "haversine": _haversine,
    "cosine": lambda X: _angular(X, direction_rows, direction_sparse_rows),
    "correlation": _correlation,
    "adjusted_cosine": _adjusted_cosine,
    "jaccard": lambda X: Metric(distances.Jaccard(), bit_rows, set_sparse_rows),
}
"""Each entry takes the reference rows, then the metric's options by name."""


def as_dense(X: Any) -> Array:
    """Return an array as it is, or a sparse matrix as an array if that fits in memory."""
    if isinstance(X, np.ndarray):
        return X
    require_memory(
        8 * X.shape[0] * X.shape[1],
        f"This metric takes only dense rows, and a dense table of shape {X.shape}",
        "Use a metric with a sparse form, such as 'euclidean', 'manhattan' or 'cosine'.",
    )
    return X.toarray()


def _column_weights(w: Any, X: Any) -> Array:
    weights = _option_array("w", w, (X.shape[1],))
    if (weights < 0).any():
        raise ValueError("The metric's weights w must not be negative.")
    return weights


def _option_array(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    array = np.array(value, np.float64, ndmin=len(shape))
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(
            f"The metric's option {name} must be finite and of shape {shape}, not {array.shape}."
        )
    return array
