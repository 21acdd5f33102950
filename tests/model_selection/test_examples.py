"""Searches over nearest neighbours on real data, with known results."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline

from briskit.metrics import pairwise_distances
from briskit.model_selection import GridSearchCV, cross_val_score, validation_curve
from briskit.neighbors import KNeighborsClassifier, KNeighborsRegressor
from briskit.preprocessing import MinMaxScaler, StandardScaler
from tests.model_selection.helpers import plain_loop, split_scores

CLASSIC_GRID = [
    {"weights": ["uniform"], "n_neighbors": range(1, 11)},
    {"weights": ["distance"], "n_neighbors": range(1, 11), "p": range(1, 6)},
]


def split(load, seed):
    X, y = load(return_X_y=True)
    order = np.random.RandomState(seed).permutation(len(y))
    test, train = np.split(order, [math.ceil(0.2 * len(y))])
    return (X[train], y[train]), (X[test], y[test])


def tied_for_first(search):
    results = search.cv_results_
    return [results["params"][row] for row in np.flatnonzero(results["rank_test_score"] == 1)]


def test_classic_grid_on_iris():
    train, test = split(load_iris, 66)
    search = GridSearchCV(KNeighborsClassifier(), CLASSIC_GRID, cv=2).fit(*train)
    assert search.best_score_ == pytest.approx(0.975)
    assert search.best_params_ == {"weights": "distance", "n_neighbors": 4, "p": 3}
    assert len(tied_for_first(search)) == 4
    assert search.score(*test) == 29 / 30


def test_classic_grid_on_digits():
    train, test = split(load_digits, 6)
    search = GridSearchCV(KNeighborsClassifier(), CLASSIC_GRID, cv=3).fit(*train)
    assert search.best_score_ == pytest.approx(1417 / 1437)
    assert tied_for_first(search) == [
        {"weights": "uniform", "n_neighbors": 3},
        {"weights": "distance", "n_neighbors": 3, "p": 2},
        {"weights": "distance", "n_neighbors": 4, "p": 3},
    ]
    assert search.best_params_ == tied_for_first(search)[0]
    assert search.score(*test) == 355 / 360


def test_choosing_k_on_iris():
    train, test = split(load_iris, 3)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)}, cv=10).fit(*train)
    assert search.best_params_ == {"n_neighbors": 17}
    assert search.best_score_ == pytest.approx(0.975)
    assert search.score(*test) == 1


def test_classic_grid_equals_the_plain_loop_without_its_fits(monkeypatch):
    X, y = load_digits(return_X_y=True)
    expected = plain_loop(KNeighborsClassifier(), CLASSIC_GRID, X, y, cv=StratifiedKFold(5))
    monkeypatch.setattr("briskit.model_selection._fitting._fit_alone", None)
    search = GridSearchCV(KNeighborsClassifier(), CLASSIC_GRID).fit(X, y)
    assert_array_equal(split_scores(search), expected)


@pytest.mark.parametrize("n_jobs", [1, None])
def test_pipeline_grid_equals_the_plain_loop(n_jobs):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor())
    grid = {
        "standardscaler": [StandardScaler(copy=False), MinMaxScaler(copy=False), "passthrough"],
        "kneighborsregressor__n_neighbors": [1, 4, 15],
        "kneighborsregressor__weights": ["uniform", "distance"],
    }
    options = {"cv": KFold(3), "return_train_score": True, "refit": False, "n_jobs": n_jobs}
    search = GridSearchCV(pipeline, grid, **options).fit(X, y)
    for key, on_train in (("test_score", False), ("train_score", True)):
        expected = plain_loop(pipeline, grid, X, y, cv=KFold(3), on_train=on_train)
        assert_array_equal(split_scores(search, key), expected)


def test_a_validation_curve_is_a_cross_validation_for_each_value():
    X, y = load_iris(return_X_y=True)
    curve = validation_curve(
        KNeighborsClassifier(), X, y, param_name="n_neighbors", param_range=np.arange(1, 9)
    )
    assert_array_equal(
        curve[1], [cross_val_score(KNeighborsClassifier(k), X, y) for k in range(1, 9)]
    )


def test_precomputed_distances_give_the_same_scores():
    X, y = load_digits(return_X_y=True)
    X, y, grid = X[:300], y[:300], {"n_neighbors": [1, 3, 8]}
    direct = GridSearchCV(KNeighborsClassifier(), grid).fit(X, y)
    given = GridSearchCV(KNeighborsClassifier(), {**grid, "metric": ["precomputed"]})
    assert_array_equal(split_scores(given.fit(pairwise_distances(X), y)), split_scores(direct))
