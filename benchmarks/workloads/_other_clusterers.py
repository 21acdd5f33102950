"""Mean shift, affinity propagation, spectral clustering, Birch, outliers and label spreading."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris, make_blobs, make_moons

from benchmarks.workloads import INTELEX, Workload, real_data

Labelled = tuple[np.ndarray, np.ndarray]
Data = Callable[[], Labelled]


def _blobs(n: int, d: int, k: int, spread: float = 1.0) -> Data:
    return lambda: make_blobs(n, d, centers=k, cluster_std=spread, random_state=0)


def _iris() -> Labelled:
    return load_iris(return_X_y=True)


def _digits() -> Labelled:
    X, y = load_digits(return_X_y=True)
    return X / 16, y


def _pendigits(n: int | None = None) -> Data:
    def data() -> Labelled:
        X, y = real_data("pendigits")
        return X[:n] / 100, y[:n].astype(int)

    return data


def _moons(n: int) -> Data:
    return lambda: make_moons(n, noise=0.1, random_state=0)


def _rectangle(n: int = 50_000) -> Labelled:
    X = np.random.default_rng(0).random((n, 2)) * [2, 3]
    return X, X.astype(int) @ [3, 1]


def _are_nearest(X: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> bool:
    distances = cdist(X[:300], centres)
    return np.allclose(distances[np.arange(len(distances)), labels[:300]], distances.min(axis=1))


def _mean_shift(name: str, data: Data, **options: Any) -> Workload:
    def check(rows: Labelled, model: Any) -> bool:
        X, centres = rows[0], model.cluster_centers_
        width = options.get("bandwidth") or np.sort(cdist(X, X))[:, int(0.3 * len(X)) - 1].mean()
        means = [X[distances <= width].mean(axis=0) for distances in cdist(centres[:20], X)]
        is_still = np.linalg.norm(means - centres[:20], axis=1).max() < 0.02 * width
        return is_still and _are_nearest(X, centres, model.labels_)

    return Workload(
        f"MeanShift, {name}",
        data,
        lambda lib, rows: lib.cluster.MeanShift(n_jobs=-1, **options).fit(rows[0]),
        check,
        without=(INTELEX,),
    )


def _bandwidth(name: str, data: Data) -> Workload:
    def check(rows: Labelled, width: float) -> bool:
        X, rank = rows[0], int(0.3 * len(rows[0])) - 1
        return np.isclose(width, np.partition(cdist(X, X), rank)[:, rank].mean())

    return Workload(
        f"estimate_bandwidth, {name}",
        data,
        lambda lib, rows: lib.cluster.estimate_bandwidth(rows[0], n_jobs=-1),
        check,
    )


def _affinity(name: str, data: Data, **options: Any) -> Workload:
    def check(rows: Labelled, model: Any) -> bool:
        has_converged = model.n_iter_ < model.max_iter
        return has_converged and _are_nearest(rows[0], model.cluster_centers_, model.labels_)

    return Workload(
        f"AffinityPropagation, {name}",
        data,
        lambda lib, rows: lib.cluster.AffinityPropagation(random_state=0, **options).fit(rows[0]),
        check,
        without=(INTELEX,),
    )


def _normalised_cut(weights: Any, labels: np.ndarray) -> float:
    members = (labels[:, None] == np.unique(labels)).astype(float)
    between = members.T @ (weights @ members)
    return (1 - between.diagonal() / between.sum(axis=1)).sum()


def _spectral(name: str, data: Data, k: int, **options: Any) -> Workload:
    def check(rows: Labelled, model: Any) -> bool:
        """Check that the cut is about as thin as that between the true classes."""
        found, true = (_normalised_cut(model.affinity_matrix_, y) for y in (model.labels_, rows[1]))
        return len(set(model.labels_)) == k and found <= 1.2 * true

    def run(lib: Any, rows: Labelled) -> Any:
        return lib.cluster.SpectralClustering(k, random_state=0, n_jobs=-1, **options).fit(rows[0])

    return Workload(f"SpectralClustering, {name}", data, run, check, without=(INTELEX,))


def _birch(name: str, data: Data, **options: Any) -> Workload:
    def check(rows: Labelled, model: Any) -> bool:
        nearest = cdist(rows[0][:300], model.subcluster_centers_).argmin(axis=1)
        n_held = sum(subcluster.n_samples_ for subcluster in model.root_.subclusters_)
        is_nearest = (model.subcluster_labels_[nearest] == model.labels_[:300]).all()
        return is_nearest and n_held == len(rows[0])

    return Workload(
        f"Birch, {name}",
        data,
        lambda lib, rows: lib.cluster.Birch(**options).fit(rows[0]),
        check,
        without=(INTELEX,),
    )


def _outliers(name: str, data: Data) -> Workload:
    def check(rows: Labelled, model: Any) -> bool:
        X, tree = rows[0], KDTree(rows[0])

        def reach(row: int) -> tuple[float, np.ndarray]:
            distances, near = (found[1:] for found in tree.query(X[row], 21))
            return np.maximum(distances, tree.query(X[near], 21)[0][:, -1]).mean(), near

        own, near = reach(0)
        wanted = np.mean([own / reach(row)[0] for row in near])
        return np.isclose(-model.negative_outlier_factor_[0], wanted, 1e-2)  # ties may differ

    return Workload(
        f"LocalOutlierFactor, {name}",
        data,
        lambda lib, rows: lib.neighbors.LocalOutlierFactor(n_jobs=-1).fit(rows[0]),
        check,
    )


def _spreading(name: str, data: Data, *, predicts: bool = False, **options: Any) -> Workload:
    def fit(lib: Any, rows: Labelled) -> Any:
        X, y = rows
        model = lib.semi_supervised.LabelSpreading(n_jobs=-1, **options)
        return model.fit(X, np.where(np.arange(len(y)) % 7, -1, y))

    return Workload(
        f"LabelSpreading {'predict' if predicts else 'fit'}, {name}",
        data,
        lambda lib, state: state.predict(state.X_) if predicts else fit(lib, state).transduction_,
        lambda rows, labels: (labels == rows[1]).mean() > 0.85,
        setup=fit if predicts else lambda lib, rows: rows,
        without=(INTELEX,),
    )


_NEAREST = {"affinity": "nearest_neighbors"}
WORKLOADS = [
    _mean_shift("iris", _iris),
    _mean_shift("3000 x 2", _blobs(3000, 2, 5)),
    _mean_shift("digits", _digits),
    _mean_shift("100000 x 3, binned", _blobs(100_000, 3, 8), bandwidth=2, bin_seeding=True),
    _bandwidth("5000 x 10", _blobs(5000, 10, 5)),
    _affinity("iris", _iris),
    _affinity("digits", _digits),
    _affinity("2000 x 2", _blobs(2000, 2, 8), damping=0.9),
    _affinity("pendigits 3000", _pendigits(3000), damping=0.7),
    _spectral("iris", _iris, 3),
    _spectral("rbf, digits", _digits, 10, gamma=0.5),
    _spectral("rbf, 4000 x 2", _blobs(4000, 2, 5), 5),
    _spectral("rbf, pendigits 6000", _pendigits(6000), 10, assign_labels="cluster_qr"),
    _spectral("neighbours, 10000 x 2", lambda: _rectangle(10_000), 6, **_NEAREST),
    _spectral("neighbours, 50000 x 2", _rectangle, 6, assign_labels="discretize", **_NEAREST),
    _spectral("neighbours, pendigits", _pendigits(), 10, **_NEAREST),
    _spectral("neighbours, 8000 x 20", _blobs(8000, 20, 5, 7), 5, **_NEAREST),
    _birch("iris", _iris),
    _birch("100000 x 2", _blobs(100_000, 2, 20)),
    _birch("pendigits", _pendigits(), n_clusters=10),
    _birch("20000 x 100, ungrouped", _blobs(20_000, 100, 30), threshold=9, n_clusters=None),
    _outliers("iris", _iris),
    _outliers("200000 x 2", _blobs(200_000, 2, 5)),
    _outliers("30000 x 8", _blobs(30_000, 8, 5)),
    _outliers("20000 x 50", _blobs(20_000, 50, 5)),
    _spreading("iris", _iris),
    _spreading("moons 5000", _moons(5000)),
    _spreading("pendigits", _pendigits()),
    _spreading("neighbours, moons 100000", _moons(100_000), kernel="knn"),
    _spreading("moons 5000", _moons(5000), predicts=True),
    _spreading("neighbours, pendigits", _pendigits(), predicts=True, kernel="knn"),
]
