import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from briskit._engines.kmeans import points
from briskit.cluster import KMeans


@pytest.fixture(params=["as chosen", "screened"])
def route(request, monkeypatch):
    if request.param == "screened":
        monkeypatch.setattr(points, "PanelPoints", points.ScreenedPoints)


def textbook_lloyd(X, centres, weights, n_iterations):
    for _ in range(n_iterations):
        squares = cdist(X, centres, "sqeuclidean")
        labels = squares.argmin(axis=1)
        empty = np.setdiff1d(range(len(centres)), labels)
        labels[np.argsort(-squares.min(axis=1))[: len(empty)]] = empty
        centres = np.array(
            [np.average(X[labels == c], 0, weights[labels == c]) for c in range(len(centres))]
        )
    return centres


def assert_true_for_its_centres(model, X, weights=None):
    squares = cdist(X, model.cluster_centers_, "sqeuclidean")
    own = squares[np.arange(len(X)), model.labels_]
    np.testing.assert_allclose(own, squares.min(axis=1), rtol=1e-12)
    assert model.inertia_ == pytest.approx(own.sum() if weights is None else own @ weights, 1e-10)


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "k"),
    [(90, 3, 4), (5000, 2, 13), (4000, 40, 9), (3000, 13, 100), (60_000, 3, 130), (30_000, 17, 80)],
)
def test_iterates_are_those_of_the_textbook(n_rows, n_columns, k):
    X = make_blobs(n_rows, n_columns, centers=k // 2, random_state=0)[0]
    weights = np.random.default_rng(0).random(n_rows) + 0.1
    model = KMeans(k, init=X[:k], max_iter=7, tol=0).fit(X, sample_weight=weights)
    wanted = textbook_lloyd(X, X[:k], weights, 7)
    np.testing.assert_allclose(model.cluster_centers_, wanted, atol=1e-11)
    assert_true_for_its_centres(model, X, weights)
    assert (model.predict(X) == model.labels_).all()


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
def test_it_stops_where_scikit_learn_does(tol):
    X = np.random.default_rng(0).random((6000, 4))
    ours, theirs = (cls(10, init=X[:10], tol=tol).fit(X) for cls in (KMeans, cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_
    assert (ours.labels_ == theirs.labels_).all()
    assert ours.score(X[:99]) == pytest.approx(theirs.score(X[:99]))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))


@pytest.mark.parametrize("n_columns", [2, 20])
@pytest.mark.parametrize(
    "distort",
    [
        lambda X: X + 1.7e9,
        lambda X: X * 1e-90,
        lambda X: X + 1e9 * (np.arange(len(X)) % 2)[:, None],
        lambda X: np.r_[X, X[:2] * 1e25, X[2:3] * 1e60],
        lambda X: (X > 0).astype(float) + (X > 5),
        lambda X: (X + 1000).astype(np.float32),
    ],
    ids=["offset", "tiny", "two far groups", "outliers", "ties", "float32"],
)
def test_awkward_rows_get_true_labels_and_no_empty_cluster(distort, n_columns, route):
    X = distort(make_blobs(9000, n_columns, centers=30, random_state=1)[0])
    model = KMeans(8, random_state=0, tol=0).fit(X)
    assert_true_for_its_centres(model, X)
    assert set(model.labels_) == set(range(8))
    assert (model.predict(X) == model.labels_).all()
    assert [model.predict(row[None])[0] for row in X[-50:]] == model.labels_[-50:].tolist()
    means = [X[model.labels_ == c].mean(axis=0, dtype=np.longdouble) for c in range(8)]
    rounding = 1000 * np.finfo(X.dtype).eps
    least = rounding * np.median(np.abs(X).max(axis=1))
    np.testing.assert_allclose(model.cluster_centers_, np.array(means, float), rounding, least)


@pytest.mark.parametrize("n_columns", [3, 16, 45])
@pytest.mark.parametrize("k", [1, 7, 20])
def test_every_route_settles_near_ties_alike(n_columns, k):
    rng = np.random.default_rng(0)
    centres = rng.permuted(np.tile(rng.random(n_columns), (k, 1)), axis=1)
    X = rng.random((77, 1)) * np.ones(n_columns)  # as far from each centre, but for rounding
    wanted = points.DensePoints(X).labeller()(centres)
    for kind in points.PanelPoints, points.ScreenedPoints:
        assert (kind(X).labeller()(centres) == wanted).all()


def test_sparse_rows_follow_the_dense_iterates_despite_an_offset():
    X = sparse.random_array((900, 200), density=0.04, rng=0).toarray()
    X[:, 7] = 1.7e9 + np.arange(900) % 3
    start = X[:110].reshape(11, 10, -1).mean(axis=1)
    dense = KMeans(11, init=start).fit(X)
    model = KMeans(11, init=start).fit(sparse.csr_array(X))
    np.testing.assert_allclose(model.cluster_centers_, dense.cluster_centers_, 1e-12, 1e-9)
    assert_true_for_its_centres(model, X)
    np.testing.assert_allclose(model.transform(sparse.csr_array(X)), model.transform(X))
    assert_true_for_its_centres(KMeans(11, random_state=0).fit(sparse.csr_array(X)), X)


@pytest.mark.parametrize("n_rows", [40, 20_000])
@pytest.mark.parametrize("max_iter", [1, 300])
def test_centres_that_start_far_away_or_together_all_get_rows(n_rows, max_iter, route):
    X = np.random.default_rng(0).random((n_rows, 2))
    start = [[0.5, 0.5], [0.5, 0.5], [1e3, 0], [1e40, 1e40], [0, 0]]
    model = KMeans(5, init=start, max_iter=max_iter).fit(X)
    assert set(model.labels_) == set(range(5))
    assert_true_for_its_centres(model, X)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("copies", [4, 3000])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_more_clusters_than_distinct_rows(form, copies, init, route):
    X = np.tile(np.eye(3, 14) * 0.1, (copies, 1))
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        model = KMeans(5, init=init, n_init=2, random_state=0).fit(form(X))
    assert model.inertia_ < 1e-25
    assert len(set(model.labels_[:3])) == 3


@pytest.mark.parametrize("n_columns", [2, 30])
def test_seeding_is_as_good_as_scikit_learns(n_columns, route):
    X = make_blobs(4000, n_columns, centers=25, cluster_std=0.3, random_state=0)[0]
    ours, theirs = (
        np.mean([cls(25, max_iter=1, random_state=seed).fit(X).inertia_ for seed in range(12)])
        for cls in (KMeans, cluster.KMeans)
    )
    assert ours < 1.05 * theirs


def test_worked_example():
    X = make_blobs(1000, 2, centers=4, random_state=8)[0]
    inertias = [KMeans(k, n_init=10, random_state=24).fit(X).inertia_ for k in (3, 4, 5, 6)]
    assert inertias[:2] == pytest.approx([11295.1397, 2004.1183], abs=1e-4)
    assert 1821 <= inertias[2] <= 1862
    assert 1645 <= inertias[3] <= 1736


def test_one_thread_and_two_give_the_same_centres():
    X = np.random.default_rng(0).random((200_000, 4), np.float32)
    centres = []
    for threads in 1, 2:
        with threadpool_limits(threads):
            centres.append(KMeans(40, max_iter=10, random_state=0).fit(X).cluster_centers_)
    assert (centres[0] == centres[1]).all()


@pytest.mark.parametrize(
    ("model", "X", "words"),
    [
        (KMeans(3), [[0], [1]], "Lower n_clusters"),
        (KMeans(2, init=[[0, 0]]), [[0, 0], [1, 1]], "init has shape"),
        (KMeans(2), [[0], [1e200], [3e200]], "Rescale X"),
    ],
)
def test_refusals(model, X, words):
    with pytest.raises(ValueError, match=words):
        model.fit(X)
