"""Classic worked examples, with their known results."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from briskit import metrics
from briskit.datasets import load_boston
from briskit.linear_model import (
    GradientDescentRegressor,
    LinearRegression,
    LogisticRegression,
    SGDRegressor,
    SimpleLinearRegression,
)
from briskit.optimize import check_gradient, gradient_descent
from briskit.preprocessing import StandardScaler
from tests.linear_model.reference import exact_ridge, logistic_terms


def boston(*, standardised=False):
    """Return the training rows and their targets, and then the test rows and theirs."""
    X, y = load_boston(return_X_y=True)
    X, y = X[y < 50], y[y < 50]
    test, train = np.split(np.random.RandomState(66).permutation(490), [123])
    X = StandardScaler().fit(X[train]).transform(X) if standardised else X
    return (X[train], y[train]), (X[test], y[test])


def near(values, tolerance=5e-7):
    return pytest.approx(values, abs=tolerance)


def test_five_points():
    line = SimpleLinearRegression().fit([1, 2, 3, 4, 5], [1, 3, 2, 3, 5])
    assert [line.slope_, line.intercept_] == near([0.8, 0.4], 1e-14)


def test_noisy_line():
    rng = np.random.RandomState(24)
    x = 2 * rng.rand(100, 1)
    model = LinearRegression().fit(x, 4 + 3 * x + rng.randn(100, 1))
    assert [model.intercept_[0], model.coef_[0, 0]] == near([4.04820801, 3.00518655], 5e-9)


def test_rooms_alone():
    (X, y), (X_test, y_test) = boston()
    line = SimpleLinearRegression().fit(X[:, 5], y)
    assert [line.slope_, line.intercept_] == near([8.089961, -28.849231])
    names = "mean_squared_error", "root_mean_squared_error", "mean_absolute_error", "r2_score"
    scores = [getattr(metrics, name)(y_test, line.predict(X_test[:, 5])) for name in names]
    assert scores == near([29.430169, 5.424958, 3.999018, 0.507165])


def test_least_squares():
    train, test = boston()
    model = LinearRegression().fit(*train)
    assert [model.score(*test), model.intercept_] == near([0.772477, 35.401938])
    wanted = [-0.090211, 0.034339, -0.086390, 0.617989, -10.064531, 3.214987, -0.028496]
    wanted += [-1.205005, 0.231656, -0.013009, -0.858108, 0.008026, -0.357060]
    assert model.coef_ == near(wanted)


def test_batch_descent():
    train, test = boston(standardised=True)
    model = GradientDescentRegressor(0.01).fit(*train)
    assert model.n_iter_ == 4283
    assert [model.score(*test), model.intercept_] == near([0.772461, 21.555858])
    with pytest.raises(ValueError, match="diverged"):
        model.fit(*boston()[0])


def test_annealed_descent_is_good_or_says_that_it_diverged():
    (train, test), scores = boston(standardised=True), []
    for seed in range(100):
        start = np.random.RandomState(seed).randn(14)
        model = GradientDescentRegressor((5, 50), batch_size=1, max_iter=10, tol=None)
        try:
            model.set_params(random_state=seed).fit(*train, start[1:], start[0])
            scores.append(model.score(*test))
        except ValueError as error:
            assert "diverged" in str(error)  # noqa: PT017
    assert 80 < len(scores) < 100
    assert np.median(scores) == near(0.765, 0.005)
    assert min(scores) > 0


def test_sgd_regressor():
    train, test = boston(standardised=True)
    models = (SGDRegressor(max_iter=10, tol=None, random_state=seed) for seed in range(100))
    scores = [model.fit(*train).score(*test) for model in models]
    assert np.percentile(scores, [5, 50, 95]) == near(0.762, 0.005)


def test_numerical_and_analytic_gradients_take_the_same_steps():
    rng = np.random.RandomState(666)
    A = np.c_[np.ones(1000), rng.rand(1000, 10)]
    y = A @ np.arange(1, 12) + rng.normal(size=1000)
    wanted = [1.1251597, 2.05312521, 2.91522497, 4.11895968, 5.05002117, 5.90494046]
    wanted += [6.97383745, 8.00088367, 8.86213468, 9.98608331, 10.90529198]
    gram, cross, square = A.T @ A / 1000, y @ A / 1000, y @ y / 1000

    def loss(theta):
        return square + theta @ (gram @ theta - 2 * cross)

    def gradient(theta):
        return 2 * (gram @ theta - cross)

    assert check_gradient(loss, gradient, np.ones(11), epsilon=0.01) < 1e-10
    for given in gradient, None:
        with pytest.warns(ConvergenceWarning):
            assert gradient_descent(loss, np.zeros(11), gradient=given, step=0.01).x == near(wanted)
    with pytest.warns(ConvergenceWarning):
        model = GradientDescentRegressor(0.01).fit(A[:, 1:], y)
    assert [model.intercept_, *model.coef_] == near(wanted, 5e-8)
    assert LinearRegression().fit(A[:, 1:], y).intercept_ == near(1.06235692, 5e-9)


def test_tens_of_millions_beside_fractions():
    rng = np.random.RandomState(0)
    X = np.c_[rng.uniform(1e6, 5e7, 200), rng.rand(200)]
    y = 1e-7 * X[:, 0] + 8 * X[:, 1] + 0.1 * rng.randn(200)
    np.testing.assert_allclose(LinearRegression().fit(X, y).coef_, exact_ridge(X, y)[1:], 1e-13)


def test_raw_age_and_income():
    rng, n = np.random.RandomState(0), 1000
    X = np.c_[rng.randint(18, 80, n), rng.lognormal(11, 0.7, n), rng.rand(n) < 0.3, rng.randn(n, 3)]
    scores = (X - X.mean(axis=0)) / X.std(axis=0) @ [1.0, 0.8, -1.0, 0.7, -0.5, 0.3]
    y = (rng.rand(n) < 1 / (1 + np.exp(-scores))).astype(int)
    model = LogisticRegression().fit(X, y)
    _, gradient, intercept_gradient = logistic_terms(model, X, y)
    assert np.abs((gradient + model.coef_) / np.abs(X).mean(axis=0)).max() < 1e-5 * n
    assert abs(intercept_gradient) < 1e-5 * n
