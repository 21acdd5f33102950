"""Random forests: their trees, draws, out-of-bag scores and saved size."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble as theirs
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_digits, make_moons
from sklearn.inspection import partial_dependence
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split

from briskit.ensemble import RandomForestClassifier, RandomForestRegressor
from tests.tree.test_splits import assert_same_structure, problem

for_both = pytest.mark.parametrize("cls", [RandomForestClassifier, RandomForestRegressor])


def data(cls, n_rows=300):
    return problem(cls().criterion, n_rows)


def answer(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def test_worked_example_on_moons():
    X, y = make_moons(500, noise=0.1, random_state=24)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=24)
    model = RandomForestClassifier(500, random_state=24).fit(X_train, y_train)
    assert model.score(X_test, y_test) == 0.992


def test_timestamps_twenty_seconds_apart_are_separated():
    X, y = 1.7e9 + np.r_[1:21, 41:61][:, None], np.arange(40) >= 20
    assert RandomForestClassifier(random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("cls", "load"), [(RandomForestClassifier, load_digits), (RandomForestRegressor, load_diabetes)]
)
def test_as_accurate_as_scikit_learn_in_a_third_of_the_bytes(cls, load):
    X, y = load(return_X_y=True)
    ours, other = (
        make(100, oob_score=True, random_state=0).fit(X, y)
        for make in (cls, getattr(theirs, cls.__name__))
    )
    assert ours.oob_score_ >= other.oob_score_ - 0.02
    np.testing.assert_allclose(ours.feature_importances_, other.feature_importances_, atol=0.03)
    assert len(pickle.dumps(ours)) <= len(pickle.dumps(other)) / 3


@for_both
def test_forest_is_the_mean_of_trees_fitted_on_their_draws(cls):
    X, y = data(cls)
    forest = cls(7, max_features=2, random_state=0).fit(X, y)
    for tree, rows in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        assert_same_structure(tree, clone(tree).fit(X, y, np.bincount(rows, minlength=len(y))))
    for queries in (X, X[:1], sparse.csr_array(X)):
        mean = np.mean([answer(tree, queries) for tree in forest], axis=0)
        np.testing.assert_allclose(answer(forest, queries), mean, atol=1e-14)
    np.testing.assert_array_equal(forest.apply(X).T, [tree.apply(X) for tree in forest])
    paths, starts = forest.decision_path(X)
    assert (paths[:, starts[2] : starts[3]] != forest[2].decision_path(X)).nnz == 0
    importances = np.mean([tree.feature_importances_ for tree in forest], axis=0)
    np.testing.assert_allclose(forest.feature_importances_, importances)


@for_both
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_out_of_bag_answers_come_from_the_trees_that_did_not_draw_the_row(cls, form):
    X, y = data(cls, 3001)
    forest = cls(30, oob_score=True, random_state=0).fit(form(X), y)
    is_out = np.array(
        [np.bincount(rows, minlength=len(y)) == 0 for rows in forest.estimators_samples_]
    )
    answers = np.array([answer(tree, X).T for tree in forest])
    wanted = np.einsum("t...r,tr->r...", answers, is_out / is_out.sum(axis=0))
    if cls is RandomForestClassifier:
        np.testing.assert_allclose(forest.oob_decision_function_, wanted)
        assert forest.oob_score_ == np.mean(forest.oob_decision_function_.argmax(axis=1) == y)
    else:
        np.testing.assert_allclose(forest.oob_prediction_, wanted)
        assert forest.oob_score_ == pytest.approx(r2_score(y, wanted))


def test_rows_that_every_tree_drew_are_left_out_of_the_score():
    X, y = np.arange(200)[:, None] // 100, np.arange(200) // 100 + 5
    with pytest.warns(UserWarning, match="OOB"):
        forest = RandomForestRegressor(2, oob_score=True, random_state=0).fit(X, y)
    assert forest.oob_score_ == 1
    assert np.isnan(forest.oob_prediction_).any()


def test_rows_are_drawn_in_proportion_to_their_weights():
    X, y, weights = np.zeros((5, 1)), [0, 0, 0, 1, 1], np.array([0, 1, 2, 0.25, 4.75])
    forest = RandomForestClassifier(200, max_samples=200, random_state=0).fit(X, y, weights)
    shares = np.bincount(np.concatenate(forest.estimators_samples_)) / 40_000
    np.testing.assert_allclose(shares, weights / 8, atol=0.01)
    assert shares[0] == 0


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 9}])
def test_class_weights_even_out_the_classes(class_weight, bootstrap):
    X, y = np.zeros((300, 1)), np.arange(300) < 30
    forest = RandomForestClassifier(class_weight=class_weight, bootstrap=bootstrap, random_state=0)
    np.testing.assert_allclose(forest.fit(X, y).predict_proba(X[:1]), 0.5, atol=0.01)


@for_both
def test_warm_start_reaches_the_forest_of_one_fit(cls):
    X, y = data(cls)
    grown = cls(3, warm_start=True, random_state=0).fit(X, y)
    grown = pickle.loads(pickle.dumps(grown)).set_params(n_estimators=8).fit(X, y)
    np.testing.assert_array_equal(answer(grown, X), answer(cls(8, random_state=0).fit(X, y), X))
    with pytest.raises(ValueError, match="n_estimators"):
        grown.set_params(n_estimators=2).fit(X, y)
    with pytest.raises(ValueError, match="warm_start"):
        grown.set_params(n_estimators=9).fit(X[:, :2], y)


@for_both
def test_changes_to_the_list_of_trees_take_effect(cls):
    X, y = data(cls)
    forest, other = (cls(3, random_state=seed).fit(X, y) for seed in (0, 1))
    wanted = (answer(forest, X) + answer(other, X)) / 2
    forest.estimators_ += other.estimators_
    np.testing.assert_allclose(answer(pickle.loads(pickle.dumps(forest)), X), wanted)
    forest.estimators_ = [cls(1).fit(X[:, :2], y)[0]]
    with pytest.raises(ValueError, match="estimators_"):
        forest.predict(X)


def test_text_and_missing_values_need_no_preparation():
    rng = np.random.default_rng(0)
    codes, sizes = rng.integers(0, 100, 3000), rng.random(3000)
    X = pd.DataFrame(
        {"shop": [f"s{n}" for n in codes], "size": np.where(sizes < 0.2, np.nan, sizes)}
    )
    y = (rng.random(100) < 0.5)[codes] | (sizes < 0.2)
    forest = RandomForestClassifier(20, max_features=None, random_state=0).fit(X[:2000], y[:2000])
    assert forest.score(X[2000:], y[2000:]) > 0.99


def test_quantities_given_as_classes_are_refused_at_once():
    X, y = np.arange(200_000)[:, None], np.arange(200_000)
    with pytest.raises(MemoryError, match=r"200,000 classes.*use a regressor"):
        RandomForestClassifier().fit(X, y)


def test_scikit_learns_tools_take_the_forest():
    X, y = data(RandomForestRegressor)
    forest = RandomForestRegressor(10, monotonic_cst=[1, 0, 0, 0], random_state=0).fit(X, y)
    curve = partial_dependence(forest, X, [0], grid_resolution=8)["average"][0]
    assert np.diff(curve).min() >= 0 < np.ptp(curve)
