"""Nearest neighbours. Unless a name says otherwise, the time is for fitting and then querying.

Timing both together is the fair way, since libraries split the work between them differently.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris

from benchmarks.workloads import Peer, Workload, real_data

_CHECKED_QUERIES = 20
_SCIPY_NAMES = {"manhattan": "cityblock"}


class _Job(NamedTuple):
    X: Any
    Q: Any
    y: Any = None


def _split(X: Any, n_queries: int, y: Any = None) -> _Job:
    return _Job(X[n_queries:], X[:n_queries], None if y is None else y[n_queries:])


def _normal(n: int, n_queries: int, d: int, dtype: Any = np.float64) -> Callable[[], _Job]:
    return lambda: _split(
        np.random.default_rng(0).standard_normal((n + n_queries, d), dtype), n_queries
    )


def _blobs(n: int, n_queries: int, d: int) -> _Job:
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=n + n_queries)
    return _split(rng.uniform(-10, 10, (10, d))[y] + rng.normal(size=(len(y), d)), n_queries, y)


def _images(n: int, n_queries: int) -> _Job:
    """Return noisy digits, enlarged to 28 by 28 bytes."""
    rng, (digits, y) = np.random.default_rng(0), load_digits(return_X_y=True)
    picks, cells = rng.integers(len(y), size=n + n_queries), np.arange(28) * 8 // 28
    images = digits.reshape(-1, 8, 8)[picks][:, cells][:, :, cells].reshape(-1, 784)
    return _split(np.rint(images * rng.uniform(8, 15.9, images.shape)), n_queries, y[picks])


def _words(n: int, n_queries: int) -> _Job:
    """Return counts of 50,000 words with Zipf's frequencies, some 100 to a row."""
    rng, total = np.random.default_rng(0), n + n_queries
    columns = (50_000 ** rng.random(total * 120)).astype(np.int32) - 1
    rows = np.arange(total, dtype=np.int32).repeat(120)
    return _split(
        sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), (total, 50_000)), n_queries
    )


def _real(
    name: str, *, scaled: bool, store: Callable[[Any], Any] = np.asarray
) -> Callable[[], _Job]:
    def load() -> _Job:
        X, y = real_data(name)
        X = (X - X.mean(axis=0)) / X.std(axis=0) if scaled else X
        return _split(store(X), len(y) // 5, y)

    return load


def _bundled(loader: Callable[..., Any], n_queries: int) -> Callable[[], _Job]:
    def load() -> _Job:
        X, y = loader(return_X_y=True)
        order = np.random.default_rng(0).permutation(len(y))
        return _split(X[order], n_queries, y[order])

    return load


def _true_distances(job: _Job, metric: str = "euclidean", **options: Any) -> np.ndarray:
    X, Q = job.X, job.Q[:_CHECKED_QUERIES]
    if sparse.issparse(X):
        Q = Q.toarray()
        parts = (_Job(X[i : i + 1000].toarray(), Q) for i in range(0, X.shape[0], 1000))
        return np.hstack([_true_distances(part, metric, **options) for part in parts])
    return np.nan_to_num(cdist(Q, X, _SCIPY_NAMES.get(metric, metric), **options), nan=1)


def _faiss(k: int, metric: str, p: float = 2) -> Peer:
    def run(faiss: ModuleType, job: _Job) -> Any:
        X, Q = (np.ascontiguousarray(rows, np.float32) for rows in job[:2])
        if metric == "correlation":
            X, Q = (rows - rows.mean(axis=1, keepdims=True) for rows in (X, Q))
        if metric in ("cosine", "correlation"):
            X, Q = (rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] for rows in (X, Q))
        kind = {"euclidean": "L2", "manhattan": "L1", "chebyshev": "Linf", "minkowski": "Lp"}
        return faiss.knn(Q, X, k, getattr(faiss, f"METRIC_{kind.get(metric, 'INNER_PRODUCT')}"), p)

    return Peer(run)


def _pykdtree(k: int) -> Peer:
    return Peer(lambda kdtree, job: kdtree.KDTree(job.X).query(job.Q, k))


def _nearest(
    name: str, data: Callable[[], _Job], k: int, peers: str = "", **options: Any
) -> Workload:
    metric = options.get("metric", "euclidean")
    power = {"p": options["p"]} if "p" in options else {}

    def check(job: _Job, answer: Any) -> bool:
        true = _true_distances(job, metric, **power)
        found = np.take_along_axis(true, answer[1][:_CHECKED_QUERIES].reshape(len(true), k), 1)
        return np.allclose(np.sort(found), np.sort(true)[:, :k], rtol=1e-4, atol=1e-12)

    def run(lib: ModuleType, job: _Job) -> Any:
        model = lib.neighbors.NearestNeighbors(n_neighbors=k, n_jobs=-1, **options)
        return model.fit(job.X).kneighbors(job.Q)

    known = {"faiss": _faiss(k, metric, **power), "pykdtree.kdtree": _pykdtree(k)}
    chosen = {key: peer for key, peer in known.items() if key.partition(".")[0] in peers}
    return Workload(f"{name}, k={k}", data, run, check, peers=chosen)


def _within(name: str, data: Callable[[], _Job], radius: float) -> Workload:
    def check(job: _Job, answer: Any) -> bool:
        pairs = zip(_true_distances(job), answer[1], strict=False)
        return all(set(np.flatnonzero(true <= radius)) == set(found) for true, found in pairs)

    def run(lib: ModuleType, job: _Job) -> Any:
        model = lib.neighbors.NearestNeighbors(radius=radius, n_jobs=-1)
        return model.fit(job.X).radius_neighbors(job.Q)

    return Workload(name, data, run, check)


def _graph(function: str, name: str, data: Callable[[], _Job], size: float) -> Workload:
    def check(job: _Job, graph: Any) -> bool:
        true = np.sort(_true_distances(_Job(job.X, job.X))[0])[1:]
        true = true[: int(size)] if function == "kneighbors_graph" else true[true <= size]
        return np.allclose(np.sort(graph[[0]].data), true)

    def run(lib: ModuleType, job: _Job) -> Any:
        return getattr(lib.neighbors, function)(job.X, size, mode="distance", n_jobs=-1)

    return Workload(f"{function}, {name}", data, run, check)


def _predicting(
    name: str, data: Callable[[], _Job], *, regress: bool = False, fitted: bool = False
) -> Workload:
    def fit(lib: ModuleType, job: _Job) -> tuple[Any, _Job]:
        kind = lib.neighbors.KNeighborsRegressor if regress else lib.neighbors.KNeighborsClassifier
        # For one row, joblib's threads would only slow scikit-learn down.
        return kind(n_jobs=None if fitted else -1).fit(job.X, job.y), job

    def predict(lib: ModuleType, state: tuple[Any, _Job]) -> Any:
        return state[0].predict(state[1].Q)

    def check(job: _Job, answer: Any) -> bool:
        votes = job.y[_true_distances(job).argsort(kind="stable")[:, :5]]
        true = votes.mean(axis=1) if regress else [np.bincount(row).argmax() for row in votes]
        return np.isclose(answer[:_CHECKED_QUERIES], true).mean() >= 0.9  # peers break ties freely

    if fitted:
        return Workload(name, data, predict, check, setup=fit)
    return Workload(name, data, lambda lib, job: predict(lib, fit(lib, job)), check)


def _frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def _bits() -> _Job:
    return _split(np.random.default_rng(0).random((11_000, 256)) < 0.15, 1000)


_BOTH = "faiss pykdtree"

WORKLOADS = [
    _nearest("1M x 2, 200k queries", _normal(1_000_000, 200_000, 2), 5, "pykdtree"),
    _nearest("100k x 3, 100k queries", _normal(100_000, 100_000, 3), 10, "pykdtree"),
    _nearest("200k x 3 float32, 50k queries", _normal(200_000, 50_000, 3, "f"), 1, "pykdtree"),
    _nearest("50k x 3, 10k queries", _normal(50_000, 10_000, 3), 100, "pykdtree"),
    _nearest("50k x 8, 5k queries", _normal(50_000, 5000, 8), 5, _BOTH),
    _nearest("50k x 20, 5k queries", _normal(50_000, 5000, 20), 10, "faiss"),
    _nearest("50k x 64, 5k queries", _normal(50_000, 5000, 64), 10, "faiss"),
    _nearest("100k x 128 float32, 2k queries", _normal(100_000, 2000, 128, "f"), 10, "faiss"),
    _nearest("blobs 20k x 200, 2k queries", lambda: _blobs(20_000, 2000, 200), 50, "faiss"),
    _nearest("20k x 784, 2k queries", _normal(20_000, 2000, 784), 10, "faiss"),
    _nearest("images 20k x 784, 2k queries", lambda: _images(20_000, 2000), 5, "faiss"),
    _nearest("pendigits", _real("pendigits", scaled=False), 5, _BOTH),
    _nearest("shuttle", _real("shuttle", scaled=False), 5, _BOTH),
    _nearest("adult, scaled", _real("adult", scaled=True), 15, "faiss"),
    _nearest("Manhattan 100k x 3", _normal(100_000, 20_000, 3), 5, metric="manhattan"),
    _nearest("Manhattan 20k x 64", _normal(20_000, 1000, 64), 5, "faiss", metric="manhattan"),
    _nearest("Chebyshev 20k x 32", _normal(20_000, 1000, 32), 5, "faiss", metric="chebyshev"),
    _nearest("p=3 10k x 32", _normal(10_000, 500, 32), 5, "faiss", metric="minkowski", p=3),
    _nearest("p=1.5 10k x 32", _normal(10_000, 500, 32), 5, "faiss", metric="minkowski", p=1.5),
    _nearest("cosine 20k x 300", _normal(20_000, 2000, 300), 10, "faiss", metric="cosine"),
    _nearest("Pearson 20k x 50", _normal(20_000, 1000, 50), 10, "faiss", metric="correlation"),
    _nearest("Jaccard 10k x 256", _bits, 5, metric="jaccard"),
    _nearest("sparse cosine 20k x 50k", lambda: _words(20_000, 1000), 10, metric="cosine"),
    _nearest("sparse SMS spam", _real("sms_spam", scaled=False, store=sparse.csr_matrix), 5),
    _within("radius 100k x 3, 20k queries", _normal(100_000, 20_000, 3), 0.2),
    _within("radius 50k x 32, 2k queries", _normal(50_000, 2000, 32), 5.0),
    _graph("kneighbors_graph", "20k x 10, k=15", _normal(20_000, 0, 10), 15),
    _graph("radius_neighbors_graph", "10k x 16", _normal(10_000, 0, 16), 3.5),
    _predicting("classify iris", _bundled(load_iris, 30)),
    _predicting("classify digits", _bundled(load_digits, 360)),
    _predicting("classify wine quality frame", _real("wine_quality", scaled=True, store=_frame)),
    _predicting("regress California", _real("california", scaled=True), regress=True),
    _predicting("predict one row, iris", _bundled(load_iris, 1), fitted=True),
    _predicting("predict one row, 100k x 50", lambda: _blobs(100_000, 1, 50), fitted=True),
]
