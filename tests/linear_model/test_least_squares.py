import json
import os
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.exceptions import ConvergenceWarning

from briskit.linear_model import (
    BayesianRidge,
    Lars,
    Lasso,
    LassoCV,
    LinearRegression,
    LogisticRegression,
    RANSACRegressor,
    Ridge,
    RidgeCV,
    SimpleLinearRegression,
)
from tests.linear_model.reference import (
    dense,
    exact_ridge,
    optimality_error,
    regression,
    row_weights,
)

pytestmark = pytest.mark.filterwarnings("error")

NIST_SETS = ["Norris", "Pontius", "Longley", "Filip", *(f"Wampler{n}" for n in range(1, 6))]


def parameters(model):
    return np.r_[model.intercept_, model.coef_]


def by_svd(X, y, alpha, weights=None):
    """Return the shortest solution, for columns in like units."""
    X, roots = dense(X), np.sqrt(np.ones(len(y)) if weights is None else weights)
    x_mean, y_mean = np.average(X, 0, weights), np.average(y, 0, weights)
    left, singular, right = np.linalg.svd((X - x_mean) * roots[:, None], full_matrices=False)
    factors = (singular > 1e-10 * singular[0]) * singular / (singular**2 + alpha + 1e-300)
    coef = right.T @ (factors * (left.T @ ((y - y_mean) * roots)))
    return np.r_[y_mean - x_mean @ coef, coef]


@pytest.mark.parametrize("name", NIST_SETS)
def test_certified_digits(name):
    path = Path(os.environ.get("BRISKIT_DATA", ""), "nist.json")
    if not path.is_file():
        pytest.skip("needs nist.json in the folder that BRISKIT_DATA names")
    case = json.loads(path.read_text())[name]
    X = np.array(case["X"])
    X = X ** np.arange(1, case["degree"] + 1) if case.get("degree") else X
    got = parameters(LinearRegression().fit(X, case["y"]))
    np.testing.assert_allclose(got, case["certified"], 1e-7 if name == "Filip" else 1e-11)


@pytest.mark.parametrize("degree", [2, 5, 8, 11])
@pytest.mark.parametrize("alpha", [0, 1e-6, 10])
@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "weighted, no intercept"])
def test_polynomials_match_rational_arithmetic(degree, alpha, is_plain):
    rng = np.random.default_rng(degree)
    X, y = rng.uniform(1, 9, (50, 1)) ** np.arange(1, degree + 1), rng.normal(size=50)
    weights = None if is_plain else row_weights(50)
    model = Ridge(alpha, fit_intercept=is_plain).fit(X, y, weights)
    np.testing.assert_allclose(parameters(model), exact_ridge(X, y, alpha, weights, is_plain), 1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", "CF")
def test_units_and_offsets_cost_no_digits(dtype, order):
    X, y = regression(80, 4)
    X = np.asarray(X * [1e-9, 1e7, 1e4, 0.01] + [0, 0, 1.7e9, 48], dtype, order)
    model = LinearRegression().fit(X, y)
    np.testing.assert_allclose(parameters(model), exact_ridge(X, y), 1e-11)
    assert model.rank_ == 4


def test_sparse_rows_are_refined_and_centred_too():
    rng = np.random.default_rng(0)
    x, X = rng.random(500) * (rng.random(500) < 0.5), np.zeros((500, 40))
    X[:, :7], X[:, 7] = x[:, None] ** np.arange(1, 8), 1.7e9 + rng.integers(100, size=500)
    y = rng.normal(size=500)
    wanted = np.r_[exact_ridge(X[:, :8], y), np.zeros(32)]
    np.testing.assert_allclose(
        parameters(LinearRegression().fit(sparse.csr_array(X), y)), wanted, 1e-10
    )


@pytest.mark.parametrize("shape", [(300, 8), (9000, 37), (40, 39), (40, 40), (25, 900)])
@pytest.mark.parametrize("alpha", [0, 1e-4, 3])
@pytest.mark.parametrize("flaw", ["none", "collinear", "constant", "repeated row", "weights"])
def test_solution_is_the_shortest(shape, alpha, flaw):
    X, y = regression(*shape)
    weights = row_weights(len(y)) if flaw == "weights" else None
    if flaw == "collinear":
        X[:, 0], X[:, 1] = X[:, 2] + 273.15, X[:, 3] - 2 * X[:, 4]
    elif flaw == "constant":
        X[:, 5] = 0.1
    elif flaw == "repeated row":
        X[1] = X[0]
    model = (Ridge(alpha) if alpha else LinearRegression()).fit(X, y, weights)
    np.testing.assert_allclose(parameters(model), by_svd(X, y, alpha, weights), 1e-7, 1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_dummies_are_collinear_beside_columns_in_any_units(form):
    rng = np.random.default_rng(0)
    dummies = np.hstack([np.eye(k)[rng.integers(k, size=3000)] for k in (3, 20, 7)])
    Z, y = regression(3000, 2)
    model = LinearRegression().fit(form(np.c_[Z * [1e-9, 1e9], dummies]), y)
    wanted = by_svd(np.c_[Z, dummies], y, 0)
    np.testing.assert_allclose(model.coef_ * np.r_[1e-9, 1e9, np.ones(30)], wanted[1:], 1e-7, 1e-9)
    assert model.rank_ == 29


def test_collinear_float32_columns_are_not_fitted_to_their_rounding():
    X, y = regression(500, 3)
    X[:, 2] = X[:, 0] + X[:, 1]
    got = LinearRegression().fit(X.astype(np.float32), y)
    np.testing.assert_allclose(parameters(got), by_svd(X, y, 0), 1e-5)


@pytest.mark.parametrize("alpha", [0, 1])
def test_wide_rows_in_mixed_units(alpha):
    X, y = regression(6, 9)
    X *= np.geomspace(1e-3, 1e9, 9)
    wanted = exact_ridge(X, y, alpha or 1e-40)
    got = Ridge(alpha).fit(X, y)
    np.testing.assert_allclose(got.coef_, wanted[1:], 1e-7, 1e-10 * np.abs(wanted[1:]).max())
    np.testing.assert_allclose(got.predict(X), wanted[0] + X @ wanted[1:], 1e-8)


def test_tol_sets_the_cutoff():
    X, y = regression(100, 3)
    X[:, 2] = X[:, 1] + 1e-4 * X[:, 2]
    assert [LinearRegression(tol=tol).fit(X, y).rank_ for tol in (None, 1e-6, 1e-3)] == [3, 3, 2]


@pytest.mark.parametrize("shape", [(50, 4), (5, 9), (1, 3)])
def test_singular_values_survive_saving(shape):
    X, y = regression(*shape)
    model = pickle.loads(pickle.dumps(LinearRegression().fit(X, y)))
    np.testing.assert_allclose(model.singular_, np.linalg.svd(X - X.mean(0))[1], 1e-10, 1e-12)
    assert not hasattr(model.set_params(positive=True).fit(X, y), "singular_")


@pytest.mark.parametrize("shape", [(900, 700), (600, 900), (60, 3000)])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_large_sparse_rows(shape, alpha):
    X, y = regression(*shape, density=0.01)
    weights = 1 + row_weights(len(y))
    model = Ridge(alpha, tol=1e-11).fit(X, y, weights)
    np.testing.assert_allclose(parameters(model), by_svd(X, y, alpha, weights), 1e-6, 1e-6)


def test_iteration_that_is_cut_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = Ridge(max_iter=2).fit(*regression(3000, 2500, density=0.004))
    assert (model.solver_, model.n_iter_.tolist()) == ("sparse_cg", [2])


def test_each_target_has_its_own_penalty():
    X, y = regression(40, 3)
    Y, alphas = np.c_[y, X[:, 0] ** 2, -y], [5, 0, 0.1]
    model = Ridge(alphas).fit(X, Y)
    wanted = [exact_ridge(X, column, alpha) for column, alpha in zip(Y.T, alphas, strict=True)]
    np.testing.assert_allclose(np.c_[model.intercept_, model.coef_], wanted, 1e-12)


@pytest.mark.parametrize("shape", [(200, 30), (20, 50), (20, 2100)])
@pytest.mark.parametrize("alpha", [0, 2])
def test_positive_coefficients(shape, alpha):
    X, y = regression(*shape)
    coef = Ridge(alpha, positive=True, tol=1e-12).fit(X, y).coef_
    gradient = (X - X.mean(0)).T @ ((X - X.mean(0)) @ coef - y) + alpha * coef
    assert coef.min() >= 0
    assert optimality_error(coef, gradient, 0, 0, positive=True) < 1e-4


def test_positive_coefficients_in_mixed_units():
    X, y = regression(200, 12)
    units = np.geomspace(1e-9, 1e9, 12)
    got = LinearRegression(positive=True, fit_intercept=False).fit(X * units, y).coef_
    np.testing.assert_allclose(got * units, optimize.nnls(X, y)[0], 1e-10)


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        Ridge(),
        RidgeCV(),
        Lasso(0.01),
        LassoCV(),
        Lars(),
        BayesianRidge(),
        LogisticRegression(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("order", "CF")
def test_tall_rows_are_not_copied(model, order):
    X, y = regression(50_000, 100)
    X, y = np.asarray(X, np.float32, order), (y > 3).astype(int)
    model.fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * X.nbytes


def test_values_whose_squares_overflow_are_refused():
    X, y = regression(30, 2)
    with pytest.raises(ValueError, match="Rescale"):
        LinearRegression().fit(1e200 * X, y)


def test_simple_line_takes_one_feature():
    x, y, weights = 1.7e9 + np.arange(9.0), np.arange(9.0) ** 2, row_weights(9)
    line = pickle.loads(pickle.dumps(SimpleLinearRegression().fit(x, y, weights)))
    wanted = exact_ridge(x[:, None], y, 0, weights)
    np.testing.assert_allclose([line.intercept_, line.slope_], wanted, 1e-13)
    np.testing.assert_array_equal(line.predict(x.tolist()), line.predict(x[:, None]))
    assert SimpleLinearRegression().fit([2, 2], [1, 5]).predict([7]) == 3
    with pytest.raises(ValueError, match="use LinearRegression"):
        line.fit(np.ones((9, 2)), y)
    with pytest.raises(ValueError, match="NaN"):
        line.fit([1, np.nan], [1, 2])


def test_ransac_infers_its_sample_size():
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = X @ [1, 2] + 50 * (np.arange(60) < 6)
    model = RANSACRegressor(LinearRegression(), random_state=0).fit(X, y)
    np.testing.assert_allclose(model.estimator_.coef_, [1, 2])


def test_ridge_names_the_solver_that_was_asked_for():
    assert Ridge(solver="svd").fit(np.eye(3), [1, 2, 3]).solver_ == "svd"
