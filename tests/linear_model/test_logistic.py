import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning

from briskit.linear_model import LogisticRegression
from tests.linear_model.reference import (
    classification,
    logistic_terms,
    optimality_error,
    penalty,
    row_weights,
)

pytestmark = pytest.mark.filterwarnings("error")

SHAPES = {
    "small": (200, 5, None),
    "tall": (24_000, 11, None),
    "wide": (60, 700, None),
    "very wide": (50, 2100, None),
    "sparse": (300, 700, 0.02),
    "sparse tall": (3000, 40, 0.1),
}


def objective(model, X, y, l1=0.0, l2=1.0):
    return logistic_terms(model, X, y)[0] + penalty(model.coef_, l1, l2)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "weighted, no intercept"])
def test_fit_meets_the_conditions_for_a_minimum(shape, n_classes, l1_ratio, is_plain):
    n_rows, n_columns, density = SHAPES[shape]
    X, y = classification(n_rows, n_columns, n_classes, density=density)
    weights = None if is_plain else row_weights(n_rows)
    model = LogisticRegression(l1_ratio=l1_ratio, fit_intercept=is_plain, tol=1e-8)
    _, gradient, intercept_gradient = logistic_terms(model.fit(X, y, weights), X, y, weights)
    assert optimality_error(model.coef_, gradient, l1_ratio, 1 - l1_ratio) < 1e-6 * n_rows
    assert np.abs(intercept_gradient if is_plain else model.intercept_).max() < 1e-6 * n_rows


@pytest.mark.parametrize("name", ["breast_cancer", "wine", "iris"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_defaults_reach_the_minimum_on_raw_columns(name, form):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    best = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    ours = LogisticRegression().fit(form(X), y)
    assert objective(ours, X, y) == pytest.approx(objective(best, X, y), rel=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_units_and_offsets_change_no_probability_without_a_penalty(n_classes):
    X, y = classification(2000, 4, n_classes)
    X = np.round(64 * X) / 64
    moved = X * [1e-9, 1, 1e9, 64] + [0, 0, 0, 1.7e9]
    wanted = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    got = LogisticRegression(C=np.inf).fit(moved, y).predict_proba(moved)
    np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_rare_column_is_fitted_although_samples_miss_it():
    X, y = classification(60_000, 6)
    X[:, 0] = 0
    X[[5, 77, 901], 0], y[[5, 77, 901]] = 1e4, [1, 1, 0]
    best = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert objective(LogisticRegression().fit(X, y), X, y) < objective(best, X, y) + 1e-3


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_liblinear_penalises_the_intercept(l1_ratio):
    X, y = classification(150, 4)
    settings = {"solver": "liblinear", "intercept_scaling": 0.3, "tol": 1e-9, "l1_ratio": l1_ratio}
    ours = LogisticRegression(**settings).fit(X + 2, y)
    theirs = linear_model.LogisticRegression(**settings, max_iter=10_000).fit(X + 2, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        ours.fit(*classification(50, 3, 3))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": None}, {"C": np.inf}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
    ],
)
def test_penalty_is_another_spelling(old, new):
    X, y = classification(100, 4)
    assert (
        LogisticRegression(**old).fit(X, y).coef_ == LogisticRegression(**new).fit(X, y).coef_
    ).all()


def test_class_weights_are_row_weights():
    X, y = classification(200, 4, 3)
    by_class = LogisticRegression(class_weight={0: 3, 2: 0.5}).fit(X, y)
    by_row = LogisticRegression().fit(X, y, np.array([3, 1, 0.5])[y])
    np.testing.assert_array_equal(by_class.coef_, by_row.coef_)


def test_separable_classes_without_a_penalty_give_a_finite_model():
    X, y = datasets.load_iris(return_X_y=True)
    model = LogisticRegression(C=np.inf).fit(X, y == 0)
    assert np.isfinite(model.coef_).all()
    assert model.score(X, y == 0) == 1


def test_too_few_iterations_warn_and_a_warm_start_goes_on():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = LogisticRegression(max_iter=1, warm_start=True).fit(X, y)
    model.set_params(max_iter=100).fit(X, y)
    assert model.fit(X, y).n_iter_ == 1


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_rows", [3, 30_001])
def test_probabilities_are_the_softmax_even_far_out(n_classes, n_rows):
    model = LogisticRegression().fit(*classification(200, 3, n_classes))
    X = classification(n_rows, 3)[0] * np.geomspace(0.1, 1e4, n_rows)[:, None]
    scores = X @ model.coef_.T + model.intercept_
    scores = np.c_[np.zeros(n_rows), scores] if n_classes == 2 else scores
    wanted = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_log_proba(X), wanted, 1e-9, 1e-11)
    np.testing.assert_allclose(model.predict_proba(X), np.exp(wanted), 1e-9, 1e-300)
    np.testing.assert_array_equal(model.sparsify().predict(X), scores.argmax(axis=1))


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", [(300, 4, 2), (300, 4, 3), (300, 900, 2)])
def test_values_whose_squares_overflow_are_refused(shape, l1_ratio):
    X = 1e200 * np.random.default_rng(0).random(shape[:2])
    with pytest.raises(ValueError, match="overflow"):
        LogisticRegression(l1_ratio=l1_ratio).fit(X, np.arange(300) % shape[2])
