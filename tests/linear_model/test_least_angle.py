import numpy as np
import pytest
from sklearn import datasets, linear_model

from briskit._engines.linear.least_angle import Course, least_angle_path
from briskit.linear_model import Lars
from tests.linear_model.reference import exact_ridge, optimality_error, regression

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("units", [1, np.geomspace(1e-9, 1e9, 8)], ids=["like", "mixed"])
def test_full_path_ends_at_least_squares(seed, units):
    rng = np.random.RandomState(seed)
    X = np.round(rng.randn(60, 8) @ rng.randn(8, 8), 2)
    y = np.round(X @ rng.randn(8) + rng.randn(60), 2)
    model = Lars().fit(X * units, y)
    np.testing.assert_allclose(
        np.r_[model.intercept_, model.coef_], exact_ridge(X * units, y), 1e-7
    )


@pytest.mark.parametrize("shape", [(100, 12), (20, 45), (15, 400)])
def test_active_columns_are_equally_and_most_correlated_at_each_knot(shape):
    X, y = regression(*shape)
    model, centred = Lars().fit(X, y), X - X.mean(axis=0)
    assert model.n_iter_ == min(shape[0] - 1, shape[1])
    for step, alpha in enumerate(model.alphas_):
        sizes = np.abs(centred.T @ (y - centred @ model.coef_path_[:, step])) / len(y)
        np.testing.assert_allclose(sizes[model.active_[: step + 1]], alpha, atol=1e-10)
        assert sizes.max() <= alpha + 1e-10


@pytest.mark.parametrize("fit_path", [True, False])
def test_short_path_is_scikit_learns(fit_path):
    X, y = datasets.load_diabetes(return_X_y=True)
    settings = {"n_nonzero_coefs": 5, "fit_path": fit_path, "jitter": 9.0, "random_state": 0}
    ours, theirs = Lars(**settings).fit(X, y), linear_model.Lars(**settings).fit(X, y)
    for name in ("coef_", "intercept_", "alphas_", "n_iter_", "active_", "coef_path_"):
        np.testing.assert_allclose(
            *(np.ravel(getattr(m, name, 0)) for m in (ours, theirs)), 1e-9, 1e-9
        )


def test_copies_and_constants_stay_out():
    X, y = regression(50, 4)
    model = Lars().fit(np.c_[X, X[:, 0], np.ones(50)], y)
    assert model.n_iter_ == 4
    assert model.coef_[0] * model.coef_[4] == model.coef_[5] == 0
    merged = model.coef_[:4] + np.r_[model.coef_[4], 0, 0, 0]
    np.testing.assert_allclose(merged, exact_ridge(X, y)[1:], 1e-10)


@pytest.mark.parametrize("shape", [(60, 30), (20, 60)])
@pytest.mark.parametrize("positive", [False, True])
def test_lasso_variant_is_optimal_at_each_knot(shape, positive):
    X, y = regression(*shape, seed=3)
    gram, course = X.T @ X, Course(500, min(shape), 1e-3, True, positive)
    path = least_angle_path(gram, gram.diagonal(), X.T @ y, y @ y, course)
    assert path.levels[-1] == 1e-3
    for level, coef in zip(path.levels, path.coef, strict=True):
        assert optimality_error(coef, X.T @ (X @ coef - y), level, 0, positive) < 1e-8
