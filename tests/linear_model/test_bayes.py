import numpy as np
import pytest
from sklearn import linear_model

from briskit.linear_model import BayesianRidge
from tests.linear_model.reference import exact_ridge, regression, row_weights

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("shape", [(200, 6), (15, 40)])
@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "weighted, no intercept"])
def test_updates_and_deviations_are_scikit_learns(shape, is_plain):
    X, y = regression(*shape)
    weights = None if is_plain else row_weights(len(y))
    settings = {"compute_score": True, "fit_intercept": is_plain, "lambda_init": 1.0}
    ours = BayesianRidge(**settings).fit(X, y, weights)
    theirs = linear_model.BayesianRidge(**settings).fit(X, y, weights)
    for name in ("coef_", "intercept_", "alpha_", "lambda_", "sigma_", "scores_", "n_iter_"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(theirs, name), 1e-6, 1e-9, err_msg=name
        )
    np.testing.assert_allclose(ours.predict(X + 1, True), theirs.predict(X + 1, True), 1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e7])
def test_targets_units_change_nothing_without_a_prior(unit):
    X, y = regression(100, 5)
    flat = dict.fromkeys(("alpha_1", "alpha_2", "lambda_1", "lambda_2"), 0)
    wanted = BayesianRidge(**flat).fit(X, y).coef_
    np.testing.assert_allclose(BayesianRidge(**flat).fit(X, unit * y).coef_ / unit, wanted, 1e-5)


def test_large_targets_are_fitted_with_defaults():
    X, y = regression(100, 5)
    assert BayesianRidge().fit(X, 1e8 * y).score(X, 1e8 * y) > 0.9


def test_mean_is_the_ridge_solution_in_mixed_units():
    X, y = regression(80, 4)
    X = X * [1e-3, 1, 1e9, 1e4] + [0, 0, 0, 1.7e9]
    model = BayesianRidge().fit(X, y)
    np.testing.assert_allclose(
        model.coef_, exact_ridge(X, y, model.lambda_ / model.alpha_)[1:], 1e-9
    )


@pytest.mark.parametrize("units", [[5, 1, 2e4, 1], [1e6, 1, 1, 1], [1e-6, 1, 1e6, 1e3]])
def test_highest_peak_of_the_evidence_is_found_in_mixed_units(units):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 4))
    X, y = X * units, 1e4 * (X @ [1, -2, 0.5, 1] + rng.normal(0, 0.5, 300))
    peaks = [
        BayesianRidge(lambda_init=first, compute_score=True).fit(X, y).scores_[-1]
        for first in np.geomspace(1e-24, 1e6, 16)
    ]
    model = BayesianRidge(compute_score=True).fit(X, y)
    assert model.scores_[-1] > max(peaks) - 0.1
    assert model.score(X, y) > 0.9
