"""Scalers, Normalizer and PolynomialFeatures."""

from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.workloads import Workload, real_data

_CHECKED_ROWS = 20


def _dense(n_rows: int, n_columns: int, dtype: type = np.float64) -> np.ndarray:
    return (100 * np.random.default_rng(0).random((n_rows, n_columns))).astype(dtype)


def _frame(n_rows: int, n_columns: int) -> pd.DataFrame:
    return pd.DataFrame(_dense(n_rows, n_columns)).add_prefix("x")


def _with_gaps(n_rows: int, n_columns: int) -> np.ndarray:
    X = _dense(n_rows, n_columns)
    return np.where(X < 5, np.nan, X)


def _sparse(n_rows: int, n_columns: int, density: float) -> Any:
    return sparse.random_array((n_rows, n_columns), density=density, format="csr", rng=0)


def _unsorted(n_rows: int, n_columns: int, density: float) -> Any:
    """Return rows whose indices are out of order, as a vectoriser's are."""
    return _sparse(n_rows, n_columns, density)[:, np.random.default_rng(0).permutation(n_columns)]


def _head(X: Any) -> np.ndarray:
    rows = X[:_CHECKED_ROWS]
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)


def _standardised(X: Any, with_mean: bool = True) -> np.ndarray:
    if sparse.issparse(X):
        mean, variance = X.mean(axis=0), (X * X).mean(axis=0) - X.mean(axis=0) ** 2
    else:
        mean, variance = (f(np.asarray(X, np.float64), axis=0) for f in (np.nanmean, np.nanvar))
    return (_head(X) - with_mean * mean) / np.sqrt(np.where(variance > 0, variance, 1))


def _in_unit_range(X: Any) -> np.ndarray:
    low, high = (f(np.asarray(X, np.float64), axis=0) for f in (np.nanmin, np.nanmax))
    return (_head(X) - low) / np.where(high > low, high - low, 1)


def _normalised(X: Any, norm: str = "l2") -> np.ndarray:
    order = {"l1": 1, "l2": 2, "max": np.inf}[norm]
    sizes = np.linalg.norm(_head(X), order, axis=1, keepdims=True)
    return _head(X) / np.where(sizes > 0, sizes, 1)


def _products(X: Any, degree: int = 2, order: str = "C") -> np.ndarray:
    rows = _head(X)
    levels = (
        rows[:, list(combinations_with_replacement(range(X.shape[1]), d))].prod(axis=2)
        for d in range(1, degree + 1)
    )
    return np.hstack([np.ones((len(rows), 1)), *levels])


_REFERENCES = {
    "StandardScaler": _standardised,
    "MinMaxScaler": _in_unit_range,
    "Normalizer": _normalised,
    "PolynomialFeatures": _products,
}


def _workload(name: str, step: str, label: str, data: Callable, **options: Any) -> Workload:
    def setup(lib: ModuleType, X: Any) -> Callable[[], Any]:
        transformer = getattr(lib.preprocessing, name)(**options).fit(X)
        if step == "one row":
            return partial(transformer.transform, X[:1])
        return partial(getattr(transformer, step), X)

    def check(X: Any, answer: Any) -> bool:
        got = _head(answer.transform(X) if step == "fit" else answer)
        want = _REFERENCES[name](X, **options)[: 1 if step == "one row" else None]
        return got.shape == want.shape and np.allclose(got, want, 1e-5, 1e-5, equal_nan=True)

    settings = "".join(f", {key}={value}" for key, value in options.items())
    return Workload(f"{name} {step}, {label}{settings}", data, lambda _, call: call(), check, setup)


_TABLES = {
    "150 x 4": partial(_dense, 150, 4),
    "1,000,000 x 3": partial(_dense, 1_000_000, 3),
    "200,000 x 50 float32": partial(_dense, 200_000, 50, np.float32),
    "100,000 x 20 frame": partial(_frame, 100_000, 20),
    "10,000 x 784 uint8": partial(_dense, 10_000, 784, np.uint8),
    "100 x 20,000": partial(_dense, 100, 20_000),
    "adult": lambda: real_data("adult")[0],
}
_LARGE = "200,000 x 50", partial(_dense, 200_000, 50)
_SPARSE = "40,000 x 20,000 sparse", partial(_sparse, 40_000, 20_000, 0.0025)
_SCALERS = "StandardScaler", "MinMaxScaler"
_polynomial = partial(_workload, "PolynomialFeatures", "fit_transform")

WORKLOADS = [
    *(_workload(name, "one row", "10 columns", partial(_dense, 150, 10)) for name in _REFERENCES),
    *(
        _workload(name, "fit_transform", *table)
        for name in (*_SCALERS, "Normalizer")
        for table in _TABLES.items()
    ),
    *(_workload(name, step, *_LARGE) for name in _SCALERS for step in ("fit", "transform")),
    _workload("StandardScaler", "fit", "100,000 x 20 with NaN", partial(_with_gaps, 100_000, 20)),
    _workload("StandardScaler", "fit_transform", *_SPARSE, with_mean=False),
    _workload("Normalizer", "fit_transform", *_SPARSE),
    _workload(
        "Normalizer",
        "transform",
        "20,000 x 20,000 sparse, unsorted",
        partial(_unsorted, 20_000, 20_000, 0.0025),
    ),
    _workload("Normalizer", "transform", *_LARGE, norm="max"),
    _polynomial("150 x 4", partial(_dense, 150, 4)),
    _polynomial("100,000 x 1", partial(_dense, 100_000, 1), degree=10),
    _polynomial("200,000 x 2", partial(_dense, 200_000, 2), degree=3),
    _polynomial("100,000 x 10 float32", partial(_dense, 100_000, 10, np.float32)),
    _polynomial("100,000 x 10", partial(_dense, 100_000, 10), order="F"),
    _polynomial("20,000 x 13 frame", partial(_frame, 20_000, 13), degree=3),
    _polynomial("2,000 x 100", partial(_dense, 2_000, 100)),
    _polynomial("20,000 x 500 sparse", partial(_sparse, 20_000, 500, 0.04)),
]
