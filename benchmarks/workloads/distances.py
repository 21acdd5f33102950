"""Whole matrices of distances."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.workloads import Workload


def _matrix(metric: str, n: int, d: int, *, other: int = 0, dtype: Any = np.float64) -> Workload:
    def data() -> tuple[np.ndarray, np.ndarray | None]:
        rng = np.random.default_rng(0)
        return rng.random((n, d), dtype), rng.random((other, d), dtype) if other else None

    def check(rows: tuple[np.ndarray, np.ndarray | None], answer: np.ndarray) -> bool:
        X, Y = rows
        return np.allclose(answer[-20:], cdist(X[-20:], X if Y is None else Y, metric), atol=1e-5)

    return Workload(
        f"{metric} {n} x {other or 'itself'}, {d} {np.dtype(dtype)} columns",
        data,
        # scikit-learn is quickest at its default, where BLAS takes every core, unless SciPy works.
        lambda lib, rows: lib.metrics.pairwise_distances(
            *rows, metric=metric, n_jobs=None if metric in ("euclidean", "cosine") else -1
        ),
        check,
    )


WORKLOADS = [
    _matrix("euclidean", 150, 4),
    _matrix("euclidean", 5000, 10),
    _matrix("euclidean", 4000, 100, other=3000),
    _matrix("euclidean", 3000, 784),
    _matrix("euclidean", 2000, 784, other=3000),
    _matrix("cosine", 3000, 300, other=3000),
    _matrix("cosine", 3000, 300, dtype=np.float32),
    _matrix("cityblock", 2000, 100, other=2000),
    _matrix("correlation", 2000, 100),
]
