import numpy as np
import pytest
from sklearn import config_context, linear_model
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

from briskit.linear_model import ElasticNetCV, LassoCV, Ridge, RidgeCV
from tests.linear_model.reference import dense, exact_ridge, regression, row_weights

pytestmark = pytest.mark.filterwarnings("error")

ALPHAS = [1e-3, 0.3, 40.0]


@pytest.mark.parametrize("shape", [(30, 4), (12, 11), (12, 12), (10, 30)])
@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "weighted, no intercept"])
@pytest.mark.parametrize("largest_unit", [1, 1e8])
def test_closed_form_equals_leaving_each_row_out(shape, is_plain, largest_unit):
    X, y = regression(*shape)
    X[:, 1] *= largest_unit
    weights = np.ones(len(y)) if is_plain else row_weights(len(y))
    model = RidgeCV(ALPHAS, fit_intercept=is_plain, store_cv_results=True).fit(X, y, weights)
    wanted = np.empty((len(y), 3))
    for row, k in np.ndindex(wanted.shape):
        ridge = Ridge(ALPHAS[k], fit_intercept=is_plain).fit(
            X, y, weights * (np.arange(len(y)) != row)
        )
        wanted[row, k] = weights[row] * (y[row] - ridge.predict(X[[row]])[0]) ** 2
    np.testing.assert_allclose(model.cv_results_, wanted, 1e-5)
    assert model.alpha_ == ALPHAS[wanted.sum(axis=0).argmin()]


def test_choice_is_refitted_exactly():
    X, y = regression(50, 3)
    model = RidgeCV(ALPHAS).fit(X + 1.7e9, y)
    np.testing.assert_allclose(model.coef_, exact_ridge(X + 1.7e9, y, model.alpha_)[1:], 1e-12)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"alpha_per_target": True},
        {"alpha_per_target": True, "scoring": "r2"},
        {"cv": 4},
        {"cv": 3, "scoring": "neg_median_absolute_error"},
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(900, 30, None), (300, 90, 0.1), (60, 500, 0.1)])
def test_ridge_choices_are_scikit_learns(settings, shape):
    X, y = regression(*shape[:2], density=shape[2])
    Y, weights = np.c_[y, np.sin(99 * y)], 1 + row_weights(len(y))
    ours = RidgeCV(ALPHAS, **settings).fit(X, Y, weights)
    theirs = linear_model.RidgeCV(ALPHAS, **settings).fit(dense(X), Y, weights)
    for name in ("alpha_", "best_score_", "coef_", "intercept_", "cv_results_"):
        np.testing.assert_allclose(getattr(ours, name, 0), getattr(theirs, name, 0), 1e-7, 1e-9)


@pytest.mark.parametrize(
    "cv",
    [
        None,
        KFold(3, shuffle=True, random_state=0),
        ShuffleSplit(3, random_state=0),
        TimeSeriesSplit(3),
    ],
    ids=lambda cv: type(cv).__name__,
)
@pytest.mark.parametrize("shape", [(200, 15, None), (60, 600, None), (300, 500, 0.05)])
def test_net_choices_are_scikit_learns(cv, shape):
    X, y = regression(*shape[:2], density=shape[2])
    settings = {"l1_ratio": [0.5, 1], "alphas": 6, "eps": 0.05, "tol": 1e-10, "max_iter": 10**5}
    weights = row_weights(len(y)) + (cv is None)  # plain folds would skip the rows of weight 0
    ours = ElasticNetCV(**settings, cv=cv).fit(X, y, weights)
    theirs = linear_model.ElasticNetCV(**settings, cv=cv).fit(dense(X), y, weights)
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-5, 1e-6)


def test_outlier_in_one_fold_costs_the_others_no_digits():
    X, y = regression(100, 4)
    clean = LassoCV(alphas=[0.1, 0.01], cv=[(np.arange(20, 100), np.arange(1, 20))]).fit(X, y)
    X[0], y[0] = 1e12, -1e12
    splits = [(train, test[test > 0]) for train, test in KFold(5).split(X)]
    got = LassoCV(alphas=[0.1, 0.01], cv=splits).fit(X, y)
    np.testing.assert_allclose(got.mse_path_[:, 0], clean.mse_path_, 1e-9)


@pytest.mark.parametrize("cls", [LassoCV, RidgeCV])
def test_groups_are_routed_to_the_splitter(cls):
    (X, y), groups = regression(60, 4), np.arange(60) % 6
    wanted = cls(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        cls(cv=GroupKFold(3)).fit(X, y, groups=groups)
    with config_context(enable_metadata_routing=True):
        got = cls(cv=GroupKFold(3)).fit(X, y, groups=groups)
    np.testing.assert_array_equal(got.coef_, wanted.coef_)


def test_split_beyond_the_rows_is_refused():
    with pytest.raises(IndexError, match="out of bounds"):
        LassoCV(cv=[([0, 1, 30], [2])]).fit(*regression(30, 2))


def test_folds_of_one_row_are_scored_by_their_squared_error():
    X, y = np.random.default_rng(0).normal(size=(12, 5)), np.arange(12.0)
    by_folds, closed = (RidgeCV([0.1, 10, 1000], cv=cv).fit(X, y) for cv in (12, None))
    assert by_folds.alpha_ == closed.alpha_ != 0.1
    assert by_folds.best_score_ == pytest.approx(closed.best_score_)


@pytest.mark.parametrize("cls", [LassoCV, RidgeCV])
def test_penalties_in_text_are_refused(cls):
    with pytest.raises(TypeError, match="alphas"):
        cls(alphas=(1, "2")).fit(np.eye(6), np.arange(6))
