"""Candidates that share a growth are the models that their own fits give."""

import pickle

import numpy as np
import pytest
from sklearn import model_selection as theirs
from sklearn.base import clone

from briskit._engines.trees.builder import Builder
from briskit.ensemble import RandomForestClassifier, RandomForestRegressor
from briskit.model_selection import GridSearchCV
from briskit.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tests.ensemble.test_forests import answer
from tests.tree.test_splits import problem

SIZES = {"n_estimators": [2, 5], "max_depth": [1, 4, None]}
CUTS = {"max_depth": [3, None], "min_samples_split": [2, 0.1], "ccp_alpha": [0, 0.004, 0.02]}


@pytest.fixture
def grown(monkeypatch):
    """The seed of every tree that is grown."""
    grow, seeds = Builder.grow, []
    monkeypatch.setattr(Builder, "grow", lambda *given: seeds.extend(given[2]) or grow(*given))
    return seeds


@pytest.mark.parametrize(
    ("model", "grid", "n_grown"),
    [
        (RandomForestClassifier(), SIZES, 5),
        (RandomForestClassifier(class_weight="balanced_subsample"), SIZES | CUTS, 5),
        (RandomForestRegressor(categorical_features=[1]), SIZES | {"max_features": [1, 1.0]}, 10),
        (RandomForestRegressor(max_leaf_nodes=9), SIZES, 15),
        (RandomForestRegressor(25, max_samples=50), {"oob_score": [False, True], **CUTS}, 25),
        (DecisionTreeClassifier(splitter="random"), CUTS, 1),
        (DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0]), CUTS | {"random_state": [0, 1]}, 2),
    ],
)
def test_candidates_equal_their_own_fits(model, grid, n_grown, grown):
    X, y = problem(model.criterion, 300)
    X[::7, 2], weights = np.nan, np.random.default_rng(0).integers(0, 3, 300)
    model = clone(model).set_params(random_state=0)
    candidates = [clone(model).set_params(**settings) for settings in theirs.ParameterGrid(grid)]
    alone = [clone(candidate).fit(X, y, weights) for candidate in candidates]
    grown.clear()
    order = list(model.__briskit_fit_candidates__(candidates, X, y, sample_weight=weights))
    assert (sorted(order), len(grown)) == (list(range(len(alone))), n_grown)
    for shared, own in zip(candidates, alone, strict=True):
        np.testing.assert_array_equal(answer(shared, X), answer(own, X))
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(shared)).apply(X), own.apply(X))
        np.testing.assert_array_equal(shared.feature_importances_, own.feature_importances_)
        assert getattr(shared, "oob_score_", None) == getattr(own, "oob_score_", None)


@pytest.mark.parametrize(
    ("cls", "grid", "per_fold"),
    [(RandomForestClassifier, SIZES, 5), (DecisionTreeRegressor, CUTS, 1)],
)
def test_search_grows_once_a_fold_and_gives_the_scores_of_the_plain_loop(
    cls, grid, per_fold, grown
):
    X, y = problem("gini", 200)
    ours = GridSearchCV(cls(random_state=0), grid, cv=3, refit=False).fit(X, y).cv_results_
    assert len(grown) == 3 * per_fold
    plain = theirs.GridSearchCV(cls(random_state=0), grid, cv=3).fit(X, y).cv_results_
    np.testing.assert_array_equal(ours["mean_test_score"], plain["mean_test_score"])
