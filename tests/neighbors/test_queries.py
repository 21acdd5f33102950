import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as reference
from sklearn.metrics import DistanceMetric

from briskit._engines.spatial import spaces
from briskit._engines.spatial.screen import Screen
from briskit._engines.spatial.tree_search import Tree
from briskit.metrics import pairwise_distances
from briskit.neighbors import NearestNeighbors

ALGORITHMS = ["auto", "brute", "kd_tree", "ball_tree"]


def table(n_rows, n_columns=3, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns))


def assert_ranks(answer, matrix):
    order = matrix.argsort(kind="stable")[:, : answer[1].shape[1]]
    np.testing.assert_array_equal(answer[1], order)
    np.testing.assert_allclose(answer[0], np.take_along_axis(matrix, order, 1), rtol=1e-13)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.data(), st.sampled_from(ALGORITHMS), st.integers(1, 90), st.integers(1, 4))
def test_ties_go_to_the_lowest_index(data, algorithm, n_rows, n_columns):
    X = data.draw(arrays(np.int8, (n_rows + 3, n_columns), elements=st.integers(-2, 2)))
    model = NearestNeighbors(algorithm=algorithm).fit(X[3:])
    assert_ranks(model.kneighbors(X[:5], data.draw(st.integers(1, n_rows))), cdist(X[:5], X[3:]))


def test_timestamp_column_costs_no_digits():
    X = table(600, 20)
    X[:, 0] = 1.7e9 + np.random.default_rng(0).integers(0, 600, 600)
    assert_ranks(NearestNeighbors().fit(X[:500]).kneighbors(X[500:]), cdist(X[500:], X[:500]))


def test_training_row_is_at_distance_exactly_zero():
    X = 100 * table(200, 30)
    assert not NearestNeighbors().fit(X).kneighbors(X.copy())[0][:, 0].any()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard", "canberra"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_queries_rank_as_the_matrix_does(metric, form):
    X = form(np.random.default_rng(0).poisson(0.05, (310, 90)).astype(float))
    model, matrix = (
        NearestNeighbors(metric=metric).fit(X[10:]),
        pairwise_distances(X[:10], X[10:], metric),
    )
    for k in (1, 7, 300):
        assert_ranks(model.kneighbors(X[:10], k), matrix)


def test_row_is_not_its_own_neighbour_but_its_copies_are():
    X = table(9)[np.arange(100) % 9]
    model, matrix = NearestNeighbors(radius=1).fit(X), cdist(X, X)
    np.fill_diagonal(matrix, np.inf)
    for k in (3, 20, 99):
        assert_ranks(model.kneighbors(n_neighbors=k), matrix)
    np.testing.assert_array_equal(model.radius_neighbors_graph().toarray(), matrix <= 1)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("queries", [None, table(400, seed=1)], ids=["own", "other"])
def test_graphs_and_radius_match_scikit_learn(mode, queries, monkeypatch):
    monkeypatch.setattr(spaces, "_BATCH_VALUES", 500)
    ours, theirs = (cls().fit(table(900)) for cls in (NearestNeighbors, reference.NearestNeighbors))
    for method, options in [("kneighbors_graph", {}), ("radius_neighbors_graph", {"radius": 1.3})]:
        got, wanted = (getattr(m, method)(queries, mode=mode, **options) for m in (ours, theirs))
        assert type(got) is type(wanted)
        np.testing.assert_allclose(got.toarray(), wanted.toarray())
    got, wanted = (m.radius_neighbors(queries, 2.5, sort_results=True) for m in (ours, theirs))
    np.testing.assert_allclose(*(np.concatenate(answer[0]) for answer in (got, wanted)))
    assert [row.tolist() for row in got[1]] == [row.tolist() for row in wanted[1]]


def test_precomputed_distances_dense_and_sparse():
    X, Q = table(80), table(20, seed=1)
    direct, model = NearestNeighbors().fit(X), NearestNeighbors(metric="precomputed")
    for form in (
        lambda rows: cdist(rows, X),
        lambda rows: direct.kneighbors_graph(rows, 30, "distance"),
    ):
        model.fit(form(X))
        assert_ranks(model.kneighbors(form(Q)), cdist(Q, X))
        assert_ranks(model.kneighbors(), cdist(X, X) + np.diag(np.full(80, np.inf)))
        found = model.radius_neighbors_graph(form(Q), 0.6).toarray()
        np.testing.assert_array_equal(found, cdist(Q, X) <= 0.6)
    with pytest.raises(ValueError, match="only 30"):
        model.kneighbors(form(Q), 31)


def test_function_as_the_metric():
    def gap(x, y, column):
        return abs(x[column] - y[column])

    X = table(40)
    for metric, extra in [(gap, {}), ("pyfunc", {"func": gap})]:
        model = NearestNeighbors(metric=metric, metric_params={"column": 1, **extra}).fit(X)
        assert_ranks(model.kneighbors(X[:5]), cdist(X[:5, 1:2], X[:, 1:2]))


@pytest.mark.parametrize(("true_columns", "route"), [(2, Tree), (30, Screen)])
def test_auto_takes_a_tree_only_where_it_prunes(true_columns, route):
    X = table(30_000, true_columns) @ table(true_columns, 30)
    model = NearestNeighbors().fit(X)
    assert_ranks([part[:9] for part in model.kneighbors(X[:8000])], cdist(X[:9], X))
    assert isinstance(model._index._planner._plans[5].search.__self__, route)


@pytest.mark.parametrize("metric", ["euclidean", "jaccard"])
def test_no_query_builds_the_whole_matrix(metric):
    X = table(6000, 20).clip(0)
    model = NearestNeighbors(metric=metric, n_jobs=2)
    model.fit(X).kneighbors()  # compiles
    tracemalloc.start()
    model.fit(X).kneighbors()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 30


@pytest.mark.parametrize(
    ("ask", "wording"),
    [
        (lambda model: model.kneighbors(n_neighbors=10), "only 9"),
        (lambda model: model.kneighbors(table(1), 11), "only 10"),
        (lambda model: model.kneighbors(n_neighbors=0), "n_neighbors=0"),
        (lambda model: model.kneighbors_graph(mode="length"), "mode='length'"),
        (lambda model: model.radius_neighbors(radius=-1), "radius=-1"),
        (lambda model: model.radius_neighbors(radius=np.nan), "radius=nan"),
        (lambda model: model.radius_neighbors(radius=[1, 2]), "one for each of the 10"),
        (lambda model: model.set_params(metric="haversine").fit(table(9)), "2 columns"),
        (lambda model: model.set_params(metric="precomputed").fit(table(3)), "Negative"),
        (lambda model: model.set_params(metric="precomputed").fit(table(4) ** 2), "square"),
    ],
)
def test_refusals_name_the_cause(ask, wording):
    with pytest.raises(ValueError, match=wording):
        ask(NearestNeighbors().fit(table(10)))


def test_answer_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="Lower n_neighbors"):
        NearestNeighbors().fit(table(1_000_000, 1)).kneighbors(n_neighbors=900_000)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("euclidean", {}),
        ("canberra", {}),
        ("minkowski", {"p": 3}),
        ("minkowski", {"p": 1, "w": [1.0, 0.0, 5.0]}),
        ("seuclidean", {"V": [1.0, 2.0, 9.0]}),
        ("mahalanobis", {"V": np.eye(3) + 1}),
        ("pyfunc", {"func": lambda a, b, by: by * abs(a - b).sum(), "by": 2}),
    ],
)
def test_a_metric_object_measures_as_it_would_itself(name, options):
    X, metric = np.random.default_rng(0).random((20, 3)), DistanceMetric.get_metric(name, **options)
    distances, _ = NearestNeighbors(metric=metric).fit(X).kneighbors(X)
    np.testing.assert_allclose(distances, np.sort(metric.pairwise(X))[:, :5])


@pytest.mark.parametrize("form", [sparse.dok_array, sparse.bsr_array, sparse.dia_array])
def test_formats_that_lose_distances_of_zero_are_refused(form):
    distances, model = 1 - np.eye(3), NearestNeighbors(n_neighbors=1, metric="precomputed")
    for use in model.fit, model.fit(distances).kneighbors:
        with pytest.raises(TypeError, match="zeros"):
            use(form(distances))


@pytest.mark.parametrize("algorithm", ["kd_tree", "ball_tree"])
def test_a_tree_that_cannot_prune_is_not_walked(algorithm):
    X = np.random.default_rng(0).random((500, 100))
    model = NearestNeighbors(algorithm=algorithm).fit(X)
    model.kneighbors()
    assert "_tree" not in vars(model._index._planner)
