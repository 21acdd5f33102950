import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics.pairwise import nan_euclidean_distances

from briskit._engines.spatial import spaces
from briskit.metrics import pairwise_distances
from tests.spatial.reference import assert_true, awkward_tables, true_distances

COMPILED = [
    *((name, {}) for name in ("euclidean", "manhattan", "chebyshev", "jaccard")),
    *((name, {}) for name in ("cosine", "correlation", "adjusted_cosine")),
    *(("minkowski", {"p": p}) for p in (0.5, 3, 2.5, 500)),
]
for_each_compiled = pytest.mark.parametrize(("metric", "options"), COMPILED, ids=str)


def table(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).random((n_rows, n_columns))


@pytest.mark.parametrize(
    ("d", "wanted"), [(1, 1), (2, 2**0.5), (3, 3**0.5), (64, 8), (10_000, 100)]
)
def test_distance_grows_with_the_root_of_the_dimension(d, wanted):
    assert pairwise_distances(np.zeros((1, d)), np.ones((1, d))) == wanted


@for_each_compiled
def test_dense_rows_keep_their_digits(metric, options):
    for X in awkward_tables(75, 37).values():
        distances = pairwise_distances(X[:13], X, metric, **options)
        assert_true(distances, true_distances(X[:13], X, metric, **options), metric)


@for_each_compiled
def test_sparse_rows_keep_their_digits(metric, options):
    is_stored = table(45, 150) < 0.04
    is_stored[:, 0] = is_stored[1] = True
    is_stored[2:4] = False
    is_stored[5] = is_stored[4]
    for values in awkward_tables(45, 150).values():
        X = values * is_stored
        X[6] = X[7]
        true = true_distances(X[:13], X, metric, **options)
        for queries in sparse.coo_array(X[:13]), X[:13]:
            assert_true(
                pairwise_distances(queries, sparse.csr_array(X), metric, **options), true, metric
            )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_matrix_of_one_set_is_symmetric_with_a_zero_diagonal(metric, dtype, monkeypatch):
    monkeypatch.setattr(spaces, "_BATCH_VALUES", 33_000)
    X = table(700, 100).astype(dtype)
    distances = pairwise_distances(X, metric=metric)
    assert distances.dtype == dtype
    assert not distances.diagonal().any()
    np.testing.assert_array_equal(distances, distances.T)
    np.testing.assert_array_equal(distances, pairwise_distances(X, X.copy(), metric))


@pytest.mark.parametrize("p", [0.5, 1.5, 3, 7.25])
def test_one_whole_step_is_exactly_that_long(p):
    steps = np.c_[np.arange(50.0), np.zeros(50)]
    np.testing.assert_array_equal(
        pairwise_distances(steps, [[0, 0]], "minkowski", p=p), steps[:, :1]
    )


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((name, {}) for name in ("braycurtis", "canberra", "hamming", "sqeuclidean", "cityblock")),
        *((name, {"w": [0, 1, 2, 3.5]}) for name in ("euclidean", "chebyshev", "sqeuclidean")),
        ("minkowski", {"p": 3, "w": [0, 1, 2, 3.5]}),
        ("seuclidean", {"V": [1, 2, 3, 4]}),
        ("mahalanobis", {"VI": np.cov(table(4, 9))}),
    ],
    ids=lambda value: str(value)[:12],
)
def test_scipys_metrics(metric, options):
    X, Y = table(9, 4).round(1), table(21, 4, seed=1).round(1)
    got = pairwise_distances(X, Y, metric, **options)
    np.testing.assert_allclose(got, cdist(X, Y, metric, **options), rtol=1e-12)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_learned_metrics_ignore_units_and_offsets(metric):
    X = (table(30, 3) * 1024).round()
    got = pairwise_distances(X * [2.0**-30, 1, 2.0**30] + [0, 1.7e9, 0], metric=metric)
    np.testing.assert_allclose(got, squareform(pdist(X, metric)), rtol=1e-7)


@pytest.mark.parametrize("metric", ["dice", "rogerstanimoto", "russellrao", "yule", "jaccard"])
def test_metrics_of_sets(metric):
    X = table(20, 70) < 0.4
    np.testing.assert_allclose(pairwise_distances(X, metric=metric), squareform(pdist(X, metric)))


def test_missing_values():
    X = np.where(table(30, 4, seed=1) < 0.4, np.nan, table(30, 4))
    got = pairwise_distances(X[:9], X, "nan_euclidean")
    np.testing.assert_allclose(got, nan_euclidean_distances(X[:9], X), atol=1e-7)
    allowed = pairwise_distances(X[:9], X, "manhattan", ensure_all_finite="allow-nan")
    np.testing.assert_allclose(allowed, cdist(X[:9], X, "cityblock"))


def test_function_of_any_objects():
    got = pairwise_distances(["a", "bcd"], ["ef"], lambda a, b, unit: unit * len(a + b), unit=2)
    assert got.tolist() == [[6], [10]]


@pytest.mark.parametrize(
    ("arguments", "wording"),
    [
        ({"Y": [[1, 2, 3]]}, "2 columns and Y has 3"),
        ({"Y": [[1, np.nan]]}, "Y contains NaN in column 1"),
        ({"metric": "euclid"}, "metric='euclid'"),
        ({"metric": "cosine", "p": 3}, "no option 'p'"),
        ({"metric": "minkowski", "p": 0}, "p=0"),
        ({"metric": "minkowski", "w": [1]}, "option w"),
        ({"metric": "minkowski", "w": [1, -1]}, "negative"),
        ({"metric": "seuclidean", "Y": [[0, 0]]}, "needs its option V"),
        ({"metric": "precomputed"}, "one column for each"),
        ({"metric": "pyfunc"}, "option func"),
    ],
)
def test_refusals_name_the_cause(arguments, wording):
    with pytest.raises(ValueError, match=wording):
        pairwise_distances(table(3, 2), **arguments)


def test_matrix_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"32,000\.0 GB"):
        pairwise_distances(np.zeros((2_000_000, 1)))


@pytest.mark.parametrize("metric", ["cosine", "correlation", "russellrao"])
def test_diagonal_is_zero_even_for_an_empty_row(metric):
    assert not pairwise_distances([[0, 0], [1, 0], [0, 0]], metric=metric).diagonal().any()


def test_weighted_correlation():
    X = np.random.default_rng(0).random((9, 5))
    options = {"metric": "correlation", "w": [1, 0, 2, 3, 0.5]}
    np.testing.assert_allclose(pairwise_distances(X, **options), cdist(X, X, **options), atol=1e-14)


def test_function_sees_each_pair_of_one_set_once():
    pairs = []
    got = pairwise_distances([[1], [2], [4]], metric=lambda a, b: pairs.append(1) or b[0] - a[0])
    assert (got.tolist(), len(pairs)) == ([[0, 1, 3], [1, 0, 2], [3, 2, 0]], 6)


def test_few_queries_get_the_distances_that_many_do():
    X = np.random.default_rng(0).random((5001, 30))
    assert (pairwise_distances(X[:2], X) == pairwise_distances(X[:9], X)[:2]).all()


def test_function_gets_the_rows_in_their_own_type():
    X = np.array([[True, True], [True, False]])
    assert pairwise_distances(X, X[:1], lambda a, b: (a & b).sum()).tolist() == [[2], [1]]


def test_squared_norms_may_be_given():
    assert pairwise_distances([[0, 0]], [[3, 4]], Y_norm_squared=[[25]]) == 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["jaccard", "dice"])
def test_boolean_metric_warns_only_if_it_loses_something(metric):
    counts = np.array([[2, 0, 1], [1, 1, 0]])
    with pytest.warns(DataConversionWarning, match=metric):
        distances = pairwise_distances(counts, metric=metric)
    np.testing.assert_array_equal(distances, pairwise_distances(counts.clip(0, 1), metric=metric))
