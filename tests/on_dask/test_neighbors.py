"""Neighbours among rows that stay in Dask."""

import pickle

import dask
import numpy as np
import pytest
from sklearn.base import clone

from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from tests.on_dask.tables import cut, cut_sparse, dense, table

X, NUMBERS, LABELS = table()
GRID = np.round(X[:, :3])  # most distances are tied
WORDS = np.array(["ant", "bee", "wasp"])[LABELS]
QUERIES = (0, 20, 30)


def test_ties_go_to_the_lowest_index_across_workers(client):
    distances = np.sqrt(((GRID[:50, None] - GRID) ** 2).sum(axis=2))
    wanted = distances.argsort(axis=1, kind="stable")[:, :9]
    model = NearestNeighbors(n_neighbors=9).fit(cut(GRID))
    for got in (
        model.kneighbors(GRID[:50]),
        dask.compute(*model.kneighbors(cut(GRID[:50], QUERIES))),
    ):
        np.testing.assert_array_equal(got[1], wanted)
        np.testing.assert_array_equal(got[0], np.take_along_axis(distances, wanted, 1))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (KNeighborsClassifier(4), WORDS),
        (KNeighborsClassifier(weights="distance", p=1), np.column_stack((LABELS, X[:, 0] > 0))),
        (KNeighborsRegressor(weights=lambda distances: 1 / (1 + distances)), NUMBERS),
        (KNeighborsRegressor(70, metric="chebyshev"), X[:, 3:5]),
    ],
)
def test_votes(model, y):
    got, wanted = clone(model).fit(cut(GRID), cut(y)), clone(model).fit(GRID, y)
    for name in filter(lambda name: hasattr(model, name), ("predict", "predict_proba")):
        expected = getattr(wanted, name)(GRID[:50])
        np.testing.assert_equal(getattr(got, name)(GRID[:50]), expected)
        np.testing.assert_equal(
            dask.compute(getattr(got, name)(cut(GRID[:50], QUERIES)))[0], expected
        )


def test_training_rows_are_not_their_own_neighbours():
    got, wanted = NearestNeighbors().fit(cut(GRID, (200, 0, 3, 397))), NearestNeighbors().fit(GRID)
    np.testing.assert_equal(dask.compute(*got.kneighbors()), wanted.kneighbors())
    graphs = got.kneighbors_graph(n_neighbors=2).compute(), wanted.kneighbors_graph(n_neighbors=2)
    np.testing.assert_array_equal(*map(dense, graphs))


def test_sparse_rows_and_a_refit_in_memory():
    model = KNeighborsClassifier(metric="cosine").fit(cut_sparse(X), WORDS)
    assert model.score(X[::9], WORDS[::9]) == model.fit(X, WORDS).score(X[::9], WORDS[::9])
    assert pickle.loads(pickle.dumps(model)).n_samples_fit_ == 600


def test_what_needs_all_the_rows_is_refused():
    model = NearestNeighbors().fit(cut(X))
    with pytest.raises(TypeError, match="Fit the model where it is needed"):
        pickle.dumps(model)
    with pytest.raises(TypeError, match="needs the training rows in memory"):
        model.radius_neighbors(X)
    with pytest.raises(ValueError, match="n_neighbors=601 is too many"):
        model.kneighbors(X, 601)
    with pytest.raises(TypeError, match="Give V in metric_params"):
        NearestNeighbors(metric="seuclidean").fit(cut(X))
