"""Every clusterer but k-means, and the silhouette."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.distance import cdist

from benchmarks.workloads import (
    BASELINE,
    INTELEX,
    Peer,
    Workload,
    _other_clusterers,
    blobs,
    real_data,
)


def _dbscan(
    name: str, data: Callable[[], Any], eps: float, min_samples: int, *, narrow: bool = True
) -> Workload:
    def run(lib: ModuleType, X: np.ndarray) -> np.ndarray:
        return lib.cluster.DBSCAN(eps, min_samples=min_samples, n_jobs=-1).fit(X).labels_

    def check(X: np.ndarray, labels: np.ndarray) -> bool:
        """Check the definition around a sample of the rows."""
        picks = np.arange(0, len(X), len(X) // 25)
        for row, distances in zip(picks, cdist(X[picks], X), strict=True):
            near = np.flatnonzero(distances <= eps)
            around = X[distances <= 2 * eps]
            cores = near[:200][(cdist(X[near[:200]], around) <= eps).sum(axis=1) >= min_samples]
            if len(near) >= min_samples and not (labels[cores] == labels[row]).all():
                return False
            if (labels[row] >= 0) != (len(cores) > 0):
                return False
        return True

    package = Peer(lambda lib, X: lib.DBSCAN(X, eps, min_samples)[0])
    return Workload(
        f"DBSCAN, {name}", data, run, check, peers={"dbscan": package} if narrow else {}
    )


def _linkage(linkage: str, name: str, data: Callable[[], Any]) -> Workload:
    def run(lib: ModuleType, X: np.ndarray) -> np.ndarray:
        return (
            lib.cluster.AgglomerativeClustering(linkage=linkage, compute_distances=True)
            .fit(X)
            .distances_
        )

    def fastcluster(lib: ModuleType, X: np.ndarray) -> np.ndarray:
        is_linear = linkage == "single" or (linkage == "ward" and X.shape[1] < 10)
        return (lib.linkage_vector if is_linear else lib.linkage)(X, linkage)[:, 2]

    return Workload(
        f"{linkage} linkage, {name}",
        data,
        run,
        lambda X, heights: np.allclose(heights, hierarchy.linkage(X, linkage)[:, 2]),
        peers={"fastcluster": Peer(fastcluster)},
        without=(INTELEX,),
    )


def _image() -> tuple[np.ndarray, Any]:
    places = np.indices((150, 150)).reshape(2, -1).T
    edges = KDTree(places).query_pairs(1, output_type="ndarray").T
    shades = np.sin(places / 20) + np.random.default_rng(0).normal(0, 0.1, places.shape)
    return shades, sparse.csr_array((np.ones(edges.shape[1]), edges), (len(places),) * 2)


def _are_regions(image: tuple[np.ndarray, Any], labels: np.ndarray) -> bool:
    return all(
        connected_components(image[1][labels == c][:, labels == c])[0] == 1 for c in range(20)
    )


def _divisive(name: str, data: Callable[[], Any]) -> Workload:
    def check(X: np.ndarray, heights: np.ndarray) -> bool:
        corners = X[ConvexHull(X).vertices]
        return np.isclose(heights[-1], cdist(corners, corners).max())

    return Workload(
        f"DivisiveClustering, {name}",
        data,
        lambda lib, X: lib.cluster.DivisiveClustering().fit(X).distances_,
        check,
        without=(BASELINE, INTELEX),
    )


def _silhouette(name: str, data: Callable[[], Any], metric: str) -> Workload:
    def check(X: np.ndarray, values: np.ndarray) -> bool:
        labels = np.arange(len(X)) % 10
        sums, sizes = np.bincount(labels, cdist(X[:1], X, metric)[0]), np.bincount(labels)
        a, b = sums[0] / (sizes[0] - 1), (sums / sizes)[1:].min()
        return np.isclose(values[0], (b - a) / max(a, b))

    return Workload(
        f"silhouette, {metric}, {name}",
        data,
        lambda lib, X: lib.metrics.silhouette_samples(
            X, np.arange(len(X)) % 10, metric=metric, n_jobs=-1
        ),
        check,
        without=(INTELEX,),
    )


WORKLOADS = [
    _dbscan("150 x 4", blobs(150, 4, 3), 1, 5),
    _dbscan("100k x 2, dense", blobs(100_000, 2, 10), 0.3, 10),
    _dbscan("200k x 2, thin", blobs(200_000, 2, 100), 0.06, 5),
    _dbscan("100k x 3", blobs(100_000, 3, 20), 0.4, 10),
    _dbscan("50k x 8", blobs(50_000, 8, 20), 1.8, 10),
    _dbscan("pendigits", lambda: real_data("pendigits")[0], 30.5, 8),
    _dbscan("20k x 50", blobs(20_000, 50, 20), 8.5, 5, narrow=False),
    _dbscan("10k x 300", blobs(10_000, 300, 10), 22.5, 5, narrow=False),
    _linkage("ward", "150 x 4", blobs(150, 4, 3)),
    _linkage("ward", "12k x 3", blobs(12_000, 3, 10)),
    _linkage("ward", "6k x 100", blobs(6000, 100, 1)),
    _linkage("single", "12k x 2", blobs(12_000, 2, 10)),
    _linkage("single", "6k x 50", blobs(6000, 50, 10)),
    _linkage("average", "8k x 10", blobs(8000, 10, 10)),
    _linkage("complete", "4k x 200", blobs(4000, 200, 10)),
    Workload(
        "ward linkage along the pixels of a 150 x 150 image",
        _image,
        lambda lib, image: lib.cluster.AgglomerativeClustering(
            20, connectivity=image[1]
        ).fit_predict(image[0]),
        _are_regions,
        without=(INTELEX,),
    ),
    _silhouette("150 x 4", blobs(150, 4, 3), "euclidean"),
    _silhouette("15k x 2", blobs(15_000, 2, 10), "euclidean"),
    _silhouette("10k x 100", blobs(10_000, 100, 10), "euclidean"),
    _silhouette("5k x 784", blobs(5000, 784, 10), "cosine"),
    _silhouette("8k x 30", blobs(8000, 30, 10), "cityblock"),
    Workload(
        "silhouette_score, 5k x 20",
        blobs(5000, 20, 1),
        lambda lib, X: lib.metrics.silhouette_score(X, X[:, 0] > np.median(X[:, 0]), n_jobs=-1),
        lambda X, score: 0.02 < score < 0.05,  # halving one of 20 equal spreads
        without=(INTELEX,),
    ),
    _divisive("20k x 3", blobs(20_000, 3, 10)),
    *_other_clusterers.WORKLOADS,
]
