"""K-means from 2 to 784 columns and 8 to 1,000 clusters."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.workloads import Peer, Workload, blobs, real_data

_ITERATIONS = 20


def _squared_distances(X: Any, centres: np.ndarray) -> np.ndarray:
    X, centres = X.astype(np.float64), centres.astype(np.float64)
    return np.asarray((X * X).sum(axis=1))[:, None] - 2 * X @ centres.T + (centres**2).sum(axis=1)


def _assign(X: Any, centres: np.ndarray) -> tuple[np.ndarray, float]:
    parts = (_squared_distances(X[i : i + 5000], centres) for i in range(0, X.shape[0], 5000))
    labels, least = zip(*((part.argmin(axis=1), part.min(axis=1)) for part in parts), strict=True)
    return np.concatenate(labels), np.concatenate(least).sum()


def _start(X: Any, k: int) -> np.ndarray:
    return X[:k].toarray() if sparse.issparse(X) else X[:k].copy()


def _lloyd_inertia(X: Any, k: int, n_iterations: int) -> float:
    centres = _start(X, k).astype(np.float64)
    for _ in range(n_iterations):
        labels = _assign(X, centres)[0]
        members = sparse.csr_array(
            (np.ones(len(labels)), (labels, range(len(labels)))), (k, len(labels))
        )
        sums, sizes = members @ X, members.sum(axis=1)
        sums = sums.toarray() if sparse.issparse(sums) else sums
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return _assign(X, centres)[1]


def _faiss(k: int) -> Peer:
    def run(faiss: ModuleType, X: np.ndarray) -> np.ndarray:
        X = X.astype(np.float32, copy=False)
        model = faiss.Kmeans(X.shape[1], k, niter=_ITERATIONS, max_points_per_centroid=len(X))
        model.train(X, init_centroids=X[:k])
        model.index.search(X, 1)
        return model.centroids

    return Peer(run)


def _iterate(name: str, data: Callable[[], Any], k: int) -> Workload:
    """Time up to 20 iterations from one start, which must beat the textbook's first five."""
    return Workload(
        f"Lloyd, {name}, k={k}",
        data,
        lambda lib, X: (
            lib.cluster.KMeans(k, init=_start(X, k), max_iter=_ITERATIONS, tol=0)
            .fit(X)
            .cluster_centers_
        ),
        lambda X, centres: _assign(X, centres)[1] <= 1.001 * _lloyd_inertia(X, k, 5),
        peers={} if "sparse" in name else {"faiss": _faiss(k)},
    )


def _fit(name: str, data: Callable[[], Any], k: int) -> Workload:
    """Time the defaults. Starts are random, so the check on the inertia is loose."""
    return Workload(
        f"defaults, {name}, k={k}",
        data,
        lambda lib, X: lib.cluster.KMeans(k, random_state=0).fit(X).cluster_centers_,
        lambda X, centres: _assign(X, centres)[1] <= 1.1 * _lloyd_inertia(X, k, 3),
    )


def _predict(name: str, data: Callable[[], Any], k: int, n_queries: int) -> Workload:
    def setup(lib: ModuleType, X: Any) -> tuple[Any, Any]:
        return lib.cluster.KMeans(k, init=X[:k]).fit(X[:k].repeat(2, axis=0)), X[:n_queries]

    return Workload(
        f"predict {name}, k={k}",
        data,
        lambda lib, fitted: fitted[0].predict(fitted[1]),
        lambda X, labels: np.array_equal(labels, _assign(X[:n_queries], X[:k])[0]),
        setup,
    )


def _uniform(n_rows: int, n_columns: int, dtype: Any = np.float64) -> Callable[[], Any]:
    return lambda: np.random.default_rng(0).random((n_rows, n_columns), dtype)


def _documents() -> Any:
    return sparse.random_array((20_000, 20_000), density=0.003, format="csr", rng=0)


WORKLOADS = [
    _iterate("1M x 2", _uniform(1_000_000, 2), 8),
    _iterate("100k x 3 float32", _uniform(100_000, 3, np.float32), 1000),
    _iterate("blobs 200k x 10", blobs(200_000, 10, 20), 30),
    _iterate("100k x 32", _uniform(100_000, 32), 16),
    _iterate("blobs 50k x 128 float32", blobs(50_000, 128, 100, np.float32), 256),
    _iterate("20k x 128 float32", _uniform(20_000, 128, np.float32), 1000),
    _iterate("blobs 20k x 784", blobs(20_000, 784, 30), 10),
    _iterate("10k x 784 float32", _uniform(10_000, 784, np.float32), 100),
    _iterate("sparse 20k x 20k", _documents, 20),
    _fit("150 x 4", blobs(150, 4, 3), 3),
    _fit("2000 x 64", blobs(2000, 64, 10), 10),
    _fit("blobs 500k x 2", blobs(500_000, 2, 8), 8),
    _fit("50k x 2", _uniform(50_000, 2), 500),
    _fit("blobs 50k x 50", blobs(50_000, 50, 100), 100),
    _fit("blobs 20k x 784", blobs(20_000, 784, 10), 10),
    _fit("pendigits", lambda: real_data("pendigits")[0], 10),
    _predict("1M x 3", _uniform(1_000_000, 3), 16, 1_000_000),
    _predict("100k x 100", _uniform(100_000, 100), 10, 100_000),
    _predict("50k x 64", _uniform(50_000, 64), 500, 50_000),
    _predict("one row", _uniform(100, 10), 8, 1),
]
