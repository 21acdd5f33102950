"""Bagging, by the forest's route and over any other estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.datasets import make_moons
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from briskit.ensemble import BaggingClassifier, BaggingRegressor, RandomForestClassifier
from briskit.neighbors import KNeighborsClassifier
from briskit.preprocessing import StandardScaler
from briskit.svm import SVC
from briskit.tree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor
from tests.ensemble.test_forests import answer
from tests.tree.test_splits import problem


class OwnClassifier(DecisionTreeClassifier):
    """A subclass does not take the forest's route."""


class OwnRegressor(DecisionTreeRegressor):
    pass


def test_worked_example_on_moons():
    X, y = make_moons(500, noise=0.2, random_state=24)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.25, random_state=8)
    model = BaggingClassifier(n_estimators=500, max_samples=100, random_state=24)
    assert model.fit(X_train, y_train).score(X_test, y_test) == 0.984


@pytest.mark.parametrize(
    "settings",
    [
        {"oob_score": True},
        {"max_features": 3, "max_samples": 0.5, "bootstrap": False},
        {"max_features": 0.5, "bootstrap_features": True},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("cls", "own"), [(BaggingClassifier, OwnClassifier), (BaggingRegressor, OwnRegressor)]
)
def test_forests_route_gives_what_fitting_each_member_gives(cls, own, settings):
    X, y = problem(own().criterion, 300)
    fast, plain = (
        cls(tree(max_depth=6, ccp_alpha=1e-3), 25, random_state=0, **settings).fit(X, y)
        for tree in (own.__base__, own)
    )
    np.testing.assert_allclose(answer(fast, X), answer(plain, X), atol=1e-14)
    assert getattr(fast, "oob_score_", 0) == pytest.approx(getattr(plain, "oob_score_", 0))
    members = zip(fast.estimators_, fast.estimators_features_, strict=True)
    mean = np.mean([answer(member, X[:, columns]) for member, columns in members], axis=0)
    np.testing.assert_allclose(answer(fast, X), mean, atol=1e-14)


def test_members_are_fitted_on_their_rows_and_columns():
    X, y = problem("squared_error", 100)
    base = make_pipeline(StandardScaler(), LinearRegression())
    model = BaggingRegressor(base, 4, max_features=2, random_state=0).fit(X, y)
    draws = zip(model.estimators_samples_, model.estimators_features_, strict=True)
    wanted = [base.fit(X[rows][:, cols], y[rows]).predict(X[:, cols]) for rows, cols in draws]
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), np.mean(wanted, 0))


def test_member_that_missed_a_class_gives_it_nothing():
    X, y = np.arange(6.0)[:, None], np.array(list("abcdef"))
    model = BaggingClassifier(KNeighborsClassifier(1), 30, max_samples=2, random_state=0).fit(X, y)
    chosen = [min(rows) for rows in model.estimators_samples_]
    np.testing.assert_allclose(model.predict_proba([[-1]])[0], np.bincount(chosen, None, 6) / 30)


def test_members_without_probabilities_vote():
    X, y = problem("gini", 200, n_classes=2)
    model = BaggingClassifier(RidgeClassifier(), 5, random_state=0).fit(X, y)
    for method, ours in [
        ("predict", model.predict_proba(X)[:, 1]),
        ("decision_function", model.decision_function(X)),
    ]:
        np.testing.assert_allclose(ours, np.mean([getattr(m, method)(X) for m in model], axis=0))


def test_members_may_take_text():
    X, y = [["a", "x"], ["b", "x"], ["c", "y"]] * 20, [0, 1, 0] * 20
    assert BaggingClassifier(C45Classifier(), random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("base", [None, LinearRegression()])
def test_warm_start_reaches_the_ensemble_of_one_fit(base):
    X, y = problem("squared_error", 100)
    whole, grown = (BaggingRegressor(base, n, max_features=3, random_state=0) for n in (6, 2))
    grown.set_params(warm_start=True).fit(X, y).set_params(n_estimators=6).fit(X, y)
    np.testing.assert_array_equal(grown.predict(X), whole.fit(X, y).predict(X))


def test_metadata_reaches_the_members_with_their_rows():
    class Recorder(LinearRegression):
        def fit(self, X, y, tag=None):
            self.tag_ = tag
            return super().fit(X, y)

    X, y = problem("squared_error", 30)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        BaggingRegressor(Recorder()).fit(X, y, tag=y)
    with config_context(enable_metadata_routing=True):
        model = BaggingRegressor(Recorder().set_fit_request(tag=True), 2).fit(X, y, tag=y)
    np.testing.assert_array_equal(model[1].tag_, y[model.estimators_samples_[1]])


def test_decisions_about_different_classes_are_not_averaged():
    X, y = np.arange(41.0)[:, None], [0, 1] * 20 + [2]
    model = BaggingClassifier(SVC(), max_samples=20, random_state=0).fit(X, y)
    assert model.predict_proba(X).shape == (41, 3)
    with pytest.raises(ValueError, match="no row of some class"):
        model.decision_function(X)


@pytest.mark.parametrize("setting", ["auto", ["town"]])
def test_forests_as_members_split_the_text_columns_that_they_draw(setting):
    towns = np.tile(["Ayr", "Bath", "Cork"], 20)
    X, y = pd.DataFrame({"noise": np.arange(60.0) % 2, "town": towns}), towns == "Bath"
    forest = RandomForestClassifier(3, max_depth=1, max_features=None, categorical_features=setting)
    model = BaggingClassifier(forest, 8, bootstrap_features=True, random_state=0).fit(X, y)
    for member, columns in zip(model, model.estimators_features_, strict=True):
        assert list(member.categories_) == np.flatnonzero(columns == 1).tolist()
    assert model.score(X, y) == 1
