import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import load_iris, make_blobs
from sklearn.neighbors import kneighbors_graph

from briskit.cluster import DBSCAN


def assert_same_as_scikit_learn(X, weights=None, algorithm="auto", **settings):
    ours = DBSCAN(algorithm=algorithm, **settings).fit(X, sample_weight=weights)
    theirs = cluster.DBSCAN(**settings).fit(X, sample_weight=weights)
    np.testing.assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    return ours


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_random_jobs_get_scikit_learns_labels(seed, algorithm):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.choice([30, 700, 4000]), rng.choice([1, 2, 3, 7, 24])
    X = make_blobs(n_rows, n_columns, centers=9, cluster_std=rng.random(9) * 2, random_state=seed)[
        0
    ]
    if seed % 3 == 0:
        X = X[rng.zipf(1.3, n_rows) % n_rows]  # copies, some of them hundreds of times over
    weights = rng.integers(1, 9, n_rows) / 4 if seed % 2 else None
    for min_samples in 1, 5, 60:
        distances = np.sort(cdist(X[:50], X))[:, min(min_samples, n_rows - 1)]
        eps = distances.mean() * rng.choice([0.7, 1.1, 4]) + 1e-3
        assert_same_as_scikit_learn(X, weights, algorithm, eps=eps, min_samples=min_samples)


@pytest.mark.parametrize("eps", [0.2, 0.3, 0.4, 0.5, 0.7])
@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_pairs_on_the_boundary(eps, algorithm):
    assert_same_as_scikit_learn(load_iris().data, algorithm=algorithm, eps=eps)


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "manhattan", "eps": 0.06},
        {"metric": "minkowski", "p": 3, "eps": 0.04},
        {"metric": "haversine", "eps": 0.04},
        {"metric": "canberra", "eps": 0.06},
        {"metric": "cosine", "eps": 1e-5},
    ],
    ids=lambda settings: settings["metric"],
)
def test_other_metrics(settings):
    X = np.random.default_rng(0).random((600, 2))
    assert assert_same_as_scikit_learn(X, **settings).labels_.max() > 3


def test_precomputed_distances_and_a_graph_of_one_way_edges():
    X = np.random.default_rng(0).random((400, 2))
    for given in cdist(X, X), kneighbors_graph(X, 4, mode="distance"):
        assert_same_as_scikit_learn(given, metric="precomputed", eps=0.06, min_samples=4)


def test_sparse_rows():
    X = sparse.random_array((500, 40), density=0.05, format="csr", rng=0)
    assert sparse.issparse(assert_same_as_scikit_learn(X, eps=0.3).components_)


def test_negative_weights_count_against_their_neighbours():
    rng = np.random.default_rng(0)
    weights = rng.choice([-1, 1, 1], 900)
    assert_same_as_scikit_learn(rng.random((900, 2)), weights, eps=0.1, min_samples=12)


def test_row_of_no_weight_bridges_nothing():
    model = DBSCAN(1, min_samples=2).fit([[0], [1], [2], [3], [4]], sample_weight=[1, 1, 0, 1, 1])
    assert model.labels_.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("n_columns", [2, 20])
def test_offset_and_units_change_nothing(n_columns):
    X = make_blobs(2000, n_columns, random_state=0)[0].round(1) * 10 // 1
    eps = 1.5 if n_columns == 2 else 41.5
    wanted = DBSCAN(eps).fit_predict(X)
    assert 0 < (wanted < 0).sum() < len(X)
    assert (DBSCAN(eps).fit_predict(X + 1.7e12) == wanted).all()
    assert (DBSCAN(eps * 1e-170).fit_predict(X * 1e-170) == wanted).all()


@pytest.mark.parametrize("n_columns", [2, 20])
def test_dense_blobs_take_little_memory(n_columns):
    X = 0.1 * np.random.default_rng(0).random((8000, n_columns))
    X[4000:] += 10
    DBSCAN().fit(X)
    tracemalloc.start()
    labels = DBSCAN().fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert labels.tolist() == [0] * 4000 + [1] * 4000
    assert peak < 10e6
