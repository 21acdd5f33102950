import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning

from briskit.linear_model import ElasticNet, Lasso, enet_path, lasso_path
from tests.linear_model.reference import (
    exact_ridge,
    optimality_error,
    penalty,
    regression,
    row_weights,
)

pytestmark = pytest.mark.filterwarnings("error")

SHAPES = {
    "small": (100, 8, None),
    "tall": (1500, 500, None),
    "wide": (50, 2000, None),
    "sparse": (600, 1500, 0.01),
    "sparse tall": (4000, 60, 0.05),
}


def largest_alpha(X, y):
    return np.abs(X.T @ (y - y.mean())).max() / len(y)


def objective(model, X, y):
    strengths = model.alpha * model.l1_ratio, model.alpha * (1 - model.l1_ratio)
    return 0.5 * np.mean((y - model.predict(X)) ** 2) + penalty(model.coef_, *strengths)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [0, 0.1, 1])
@pytest.mark.parametrize("share", [2, 0.2, 0.005])
@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "weighted, positive"])
def test_fit_meets_the_conditions_for_a_minimum(shape, l1_ratio, share, is_plain):
    n_rows, n_columns, density = SHAPES[shape]
    X, y = regression(n_rows, n_columns, density=density)
    alpha, weights = (
        share * largest_alpha(X, y),
        np.ones(n_rows) if is_plain else row_weights(n_rows),
    )
    model = ElasticNet(alpha, l1_ratio=l1_ratio, positive=not is_plain, tol=1e-10, max_iter=10**4)
    slopes = (
        weights * (model.fit(X, y, None if is_plain else weights).predict(X) - y) / weights.sum()
    )
    strengths = alpha * l1_ratio, alpha * (1 - l1_ratio)
    assert optimality_error(model.coef_, X.T @ slopes, *strengths, not is_plain) < 1e-5
    assert abs(slopes.sum()) < 1e-12
    assert is_plain or model.coef_.min() >= 0


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("tol", [1, 1e-4])
def test_gap_bounds_the_distance_from_the_minimum(shape, tol):
    n_rows, n_columns, density = SHAPES[shape]
    X, y = regression(n_rows, n_columns, density=density)
    alpha = 0.02 * largest_alpha(X, y)
    rough, best = Lasso(alpha, tol=tol).fit(X, y), Lasso(alpha, tol=1e-11).fit(X, y)
    assert objective(rough, X, y) - objective(best, X, y) <= rough.dual_gap_ + 1e-13
    assert rough.dual_gap_ <= tol * y.var()


def test_strongly_correlated_columns_converge():
    x = np.linspace(1, 3, 200)
    X, y = x[:, None] ** np.arange(1, 9), np.sin(4 * x)
    model = Lasso(1e-4).fit(X, y)
    gradient = X.T @ (model.predict(X) - y) / 200
    assert optimality_error(model.coef_, gradient, 1e-4, 0) < 1e-7


def test_no_penalty_gives_least_squares():
    X, y = regression(60, 5)
    model = Lasso(0).fit(X * [1e-9, 1, 1e9, 1, 1], y)
    np.testing.assert_allclose(model.coef_ * [1e-9, 1, 1e9, 1, 1], exact_ridge(X, y)[1:], 1e-9)


@pytest.mark.parametrize("shape", [(100, 8), (40, 900)])
def test_offsets_and_the_targets_units_change_nothing(shape):
    X, y = regression(*shape)
    X = np.round(256 * X) / 256
    wanted = Lasso(0.05, tol=1e-10).fit(X, y).coef_
    got = Lasso(0.05e-9, tol=1e-10).fit(X + 1.7e9, 1e-9 * y).coef_
    np.testing.assert_allclose(1e9 * got, wanted, atol=1e-7)


@pytest.mark.parametrize("shape", [(100, 30), (40, 900)])
def test_too_few_epochs_warn_and_a_warm_start_goes_on(shape):
    X, y = regression(*shape)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = Lasso(0.01, max_iter=1, warm_start=True).fit(X, y)
    model.set_params(max_iter=1000, tol=1e-9).fit(X, y)
    assert model.set_params(tol=1e-4).fit(X, y).n_iter_ == 0


@pytest.mark.parametrize("shape", [(20, 3), (20, 900)])
def test_constant_target_has_no_gap(shape):
    model = Lasso().fit(regression(*shape)[0], [4] * 20)
    assert (model.dual_gap_, model.intercept_, model.coef_.any()) == (0, 4, False)


def test_targets_are_fitted_apart():
    X, y = regression(50, 6)
    both = ElasticNet(0.1).fit(X, np.c_[y, X[:, 0]])
    np.testing.assert_allclose(both.coef_[1], ElasticNet(0.1).fit(X, X[:, 0]).coef_, atol=1e-12)
    np.testing.assert_array_equal(both.sparse_coef_.toarray(), both.coef_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("case", ["plain", "positive", "wide", "multi-task"])
def test_paths_are_scikit_learns(form, case):
    X, y = regression(30, 700) if case == "wide" else datasets.load_diabetes(return_X_y=True)
    y = np.c_[y, 500 * X[:, 0] - y] if case == "multi-task" else y
    options = {"alphas": 12, "eps": 0.01, "tol": 1e-12, "max_iter": 10**5}
    options["positive"] = case == "positive"
    for ours in (enet_path, lasso_path):
        got, wanted = (
            ours(form(X), y, **options),
            getattr(linear_model, ours.__name__)(X, y, **options),
        )
        np.testing.assert_allclose(got[0], wanted[0], 1e-12)
        np.testing.assert_allclose(got[1], wanted[1], 1e-5, 1e-5)


def test_tight_tol_gives_all_the_digits():
    X, y = datasets.make_regression(300, 60, effective_rank=10, random_state=0)
    model = ElasticNet(alpha=0, tol=1e-15).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=0, atol=1e-10)
