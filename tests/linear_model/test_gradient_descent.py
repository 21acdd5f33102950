import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from briskit.linear_model import GradientDescentRegressor, LinearRegression
from tests.linear_model.reference import regression, row_weights

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("shape", [(50, 3), (21, 40)])
@pytest.mark.parametrize("batch_size", [None, 1, 8])
@pytest.mark.parametrize("rate", [0.004, (0.2, 50)], ids=str)
@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "weighted, no intercept"])
def test_steps_are_the_textbooks(shape, batch_size, rate, is_plain):
    (X, y), n_rows = regression(*shape), shape[0]
    weights = np.ones(n_rows) if is_plain else 1 + row_weights(n_rows)
    A, theta, size = (
        np.c_[X, np.full(n_rows, is_plain)],
        np.zeros(shape[1] + 1),
        batch_size or n_rows,
    )
    starts, curve = range(0, n_rows, size), []
    for t, start in enumerate([*starts] * 4):
        rows = slice(start, start + size)
        slopes = 2 * (A[rows] @ theta - y[rows]) * weights[rows] / weights.mean()
        theta -= (rate if np.isscalar(rate) else rate[0] / (t + rate[1])) * slopes @ A[rows] / size
        curve += [np.average((A @ theta - y) ** 2, weights=weights)] * (start == starts[-1])
    model = GradientDescentRegressor(
        rate, batch_size=batch_size, max_iter=4, tol=None, shuffle=False
    )
    model.set_params(fit_intercept=is_plain).fit(X, y, sample_weight=None if is_plain else weights)
    np.testing.assert_allclose(np.r_[model.coef_, model.intercept_], theta, 1e-10, 1e-14)
    np.testing.assert_allclose(model.loss_curve_, curve, 1e-10)


@pytest.mark.parametrize("batch_size", [None, 1, 32])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_default_step_converges_in_any_units(batch_size, unit):
    X, y = regression(400, 5)
    X, y = X * [1e-9, 1, 1e9, 1e4, 1] + [0, 0, 0, 1.7e9, 0], unit * y
    model = GradientDescentRegressor(batch_size=batch_size, random_state=0).fit(X, y)
    assert model.score(X, y) == pytest.approx(LinearRegression().fit(X, y).score(X, y), abs=1e-4)


def test_default_step_never_raises_the_loss_of_wide_rows():
    X, y = regression(20, 300)
    curve = GradientDescentRegressor().fit(X, y).loss_curve_
    assert (np.diff(curve) <= 0).all()
    assert curve[-1] < 1e-5


@pytest.mark.parametrize("batch_size", [None, 1, 8])
@pytest.mark.parametrize("max_iter", [2, 10_000])
def test_divergence_yields_no_model(batch_size, max_iter):
    model = GradientDescentRegressor(2.0, batch_size=batch_size, max_iter=max_iter)
    with pytest.raises(ValueError, match=r"diverged: learning_rate=2.0.*StandardScaler"):
        model.fit(*regression(50, 3))
    assert not hasattr(model, "coef_")


def test_too_few_epochs_warn():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        assert GradientDescentRegressor(max_iter=3).fit(*regression(50, 3)).n_iter_ == 3


def test_constant_target_is_fitted_at_once():
    X = regression(30, 2)[0]
    np.testing.assert_array_equal(GradientDescentRegressor().fit(X, [4] * 30).predict(X), 4)
