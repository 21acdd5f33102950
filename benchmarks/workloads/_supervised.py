"""Data that the workloads of several supervised families use."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets

from benchmarks.workloads import real_data

Data = tuple[Any, Any]
Source = Callable[[], Data]


def standardise(X: np.ndarray) -> np.ndarray:
    """Return the columns with mean 0 and, unless constant, deviation 1."""
    return (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0), X.std(axis=0), 1)


def generated(n_rows: int, n_columns: int, n_classes: int = 2, dtype: type = float) -> Source:
    """Return a source of standardised, overlapping classes."""

    def make() -> Data:
        X, y = datasets.make_classification(
            n_rows,
            n_columns,
            n_informative=min(n_columns - 2, 8 + n_columns // 8),
            n_classes=n_classes,
            random_state=0,
        )
        return standardise(X).astype(dtype), y

    return make


def real(name: str, n_rows: int | None = None) -> Source:
    """Return a source of a standardised data set: "iris", "digits" or one of ``real_data``."""

    def make() -> Data:
        load = getattr(datasets, f"load_{name}", None)
        X, y = load(return_X_y=True) if load else real_data(name)
        return standardise(X[:n_rows]), y[:n_rows]

    return make


def words(n_rows: int, n_columns: int, n_classes: int = 2, *, unit: bool = False) -> Source:
    """Return a source of sparse word counts, or with ``unit`` of rows of length 1."""

    def make() -> Data:
        rng, length = np.random.default_rng(0), 60
        y = rng.integers(n_classes, size=n_rows)
        ranks = (n_columns ** rng.random((n_rows, length))).astype(np.int64)
        columns = (ranks + (rng.random(ranks.shape) < 0.1) * 97 * y[:, None]) % n_columns
        rows = np.repeat(np.arange(n_rows), length)
        X = sparse.csr_matrix((np.ones(len(rows)), (rows, columns.ravel())), (n_rows, n_columns))
        if unit:
            X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
        return X, y

    return make
