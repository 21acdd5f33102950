"""LinearSVC reaches the optimum of each objective, by every route."""

import warnings

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn import model_selection as their_searches
from sklearn import svm as theirs
from sklearn.datasets import load_breast_cancer, make_classification, make_moons
from sklearn.exceptions import ConvergenceWarning

from briskit.model_selection import GridSearchCV
from briskit.pipeline import make_pipeline
from briskit.preprocessing import PolynomialFeatures, StandardScaler
from briskit.svm import LinearSVC

KINDS = [{}, {"penalty": "l1"}, {"loss": "hinge"}, {"multi_class": "crammer_singer"}]
pytestmark = pytest.mark.filterwarnings("error")


def problem(n_classes, n_rows=200, n_columns=8):
    X, y = make_classification(
        n_rows, n_columns, n_informative=5, n_classes=n_classes, random_state=0
    )
    if n_columns > 100:
        X = sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.1))
    return X, y


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_columns", [8, 300])
@pytest.mark.parametrize(
    "more",
    [{"fit_intercept": False}, {"class_weight": {0: 3}, "intercept_scaling": 2, "C": 0.2}],
    ids=["plain", "weighted"],
)
def test_optimum_is_liblinears(kind, n_classes, n_columns, more):
    X, y = problem(n_classes, 200, n_columns)
    weights, options = 0.5 + np.arange(200) % 3, {**kind, **more, "tol": 1e-8, "max_iter": 10**5}
    ours = LinearSVC(**options).fit(X, y, weights)
    with warnings.catch_warnings(action="ignore"):
        reference = theirs.LinearSVC(**options, random_state=0).fit(X, y, weights)
    scores = [model.decision_function(X) for model in (ours, reference)]
    np.testing.assert_allclose(*scores, atol=2e-4, strict=True)
    assert np.shape(ours.intercept_) == np.shape(reference.intercept_)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_rows_of_weight_zero_and_empty_rows_change_nothing(kind):
    X, y = problem(3)
    model = LinearSVC(**kind, C=0.1, tol=1e-8, fit_intercept=False)
    wanted = model.fit(X, y).coef_
    model.fit(np.r_[X, 1e9 * X[:3], 0 * X[:3]], np.r_[y, y[:6]], np.r_[[1] * 200, 0, 0, 0, 1, 1, 1])
    np.testing.assert_allclose(model.coef_, wanted, atol=1e-5)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_unscaled_columns_converge(loss):
    X, y = load_breast_cancer(return_X_y=True)
    model = LinearSVC(loss=loss).fit(X, y)
    rows = np.c_[X, np.ones(len(X))] * (2 * y - 1)[:, None]
    theta = np.r_[model.coef_[0], model.intercept_]
    shortfall = 1 - rows @ theta
    if loss == "hinge":  # the rows on the margin must make up the rest with multipliers in [0, 1]
        rest = theta - rows[shortfall > 1e-4].sum(axis=0)
        scale = abs(rows).max(axis=0)
        on_margin = rows[abs(shortfall) <= 1e-4] / scale
        assert abs(optimize.lsq_linear(on_margin.T, rest / scale, (0, 1), "bvls").fun).max() < 1e-3
    else:
        gradient = theta - 2 * shortfall.clip(min=0) @ rows
        assert abs(gradient / np.linalg.norm(rows, axis=0)).max() < 1e-4


def test_worked_example():
    X, y = make_moons(100, noise=0.15, random_state=666)
    model = make_pipeline(PolynomialFeatures(3), StandardScaler(), LinearSVC()).fit(X, y)
    assert model.score(X, y) == 0.96
    assert model[-1].intercept_[0] == pytest.approx(0.1963, abs=2e-4)


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("n_columns", [8, 300])
def test_shared_search_scores_as_the_plain_loop(kind, n_columns):
    X, y = problem(2, 200, n_columns)
    model, grid = (
        LinearSVC(**kind, tol=1e-8),
        {"C": [0.3, 0.01, 0.1], "fit_intercept": [True, False]},
    )
    shared, plain = (
        search(model, grid, cv=2, scoring="roc_auc").fit(X, y).cv_results_["mean_test_score"]
        for search in (GridSearchCV, their_searches.GridSearchCV)
    )
    np.testing.assert_allclose(shared, plain, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_trouble_is_reported(kind):
    X, y = problem(3)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        assert LinearSVC(**kind, max_iter=1, tol=1e-12).fit(X, y).n_iter_ == 1
    X[7, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in column 3"):
        LinearSVC(**kind).fit(X, y)


def test_l1_penalty_with_hinge_is_refused():
    with pytest.raises(ValueError, match="squared_hinge"):
        LinearSVC("l1", "hinge").fit(*problem(2))


@pytest.mark.parametrize("shape", [(40, 50), (280, 700), (330, 270)])
def test_short_correlated_rows_reach_the_optimum_in_few_steps(shape):
    rng = np.random.default_rng(0)
    X = 0.3 * rng.normal(size=shape) + rng.normal(size=(shape[0], 9)) @ rng.normal(
        size=(9, shape[1])
    )
    signs, weights = np.sign(X[:, 0] + rng.normal(size=len(X))), np.arange(len(X)) % 4
    model = LinearSVC(intercept_scaling=2).fit(X, signs, weights)
    rows, theta = (
        np.c_[X, [2] * len(X)] * signs[:, None],
        np.r_[model.coef_[0], model.intercept_ / 2],
    )
    np.testing.assert_allclose(
        2 * (weights * (1 - rows @ theta).clip(min=0)) @ rows, theta, atol=1e-6
    )
    assert model.n_iter_ < 25
