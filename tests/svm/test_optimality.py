"""The solver reaches the optimum, by every route."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm as theirs
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from briskit._engines.svm import solver
from briskit.svm import SVC, SVR, _training
from tests.svm.reference import dual_objective, gram, violation

KERNELS = ["linear", "poly", "rbf", "laplacian", "sigmoid"]
pytestmark = pytest.mark.filterwarnings("error")


def noisy(n_rows, n_columns=8, n_classes=2):
    return make_classification(
        n_rows, n_columns, n_informative=5, n_classes=n_classes, flip_y=0.1, random_state=n_rows
    )


def thinned(X, density=0.1):
    return sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < density))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n_rows", [2, 17, 300, 1100])
@pytest.mark.parametrize("form", [np.array, thinned])
def test_conditions_hold_and_predictions_are_the_expansion(kernel, n_rows, form):
    X, y = noisy(max(n_rows, 50), 40)
    X, y = form(X[:n_rows]), np.r_[0, 1, y[2:n_rows]]
    queries = form(noisy(51, 40)[0])
    for model, targets in (SVC(), y), (SVR(), y + np.sin(np.arange(n_rows))):
        model.set_params(kernel=kernel, coef0=0.3).fit(X, targets)
        assert violation(model, X, targets) <= model.tol
        sums = model.dual_coef_ @ gram(model, model.support_vectors_, queries) + model.intercept_
        output = getattr(model, "decision_function", model.predict)
        np.testing.assert_allclose(output(queries), sums[0], rtol=1e-10, atol=1e-10)
        np.testing.assert_allclose(output(queries[[3]]), sums[0, 3], rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("cache_size", [1e-3, 0.5, 200])
@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("n_columns", [8, 120])
def test_hard_problem_has_libsvms_objective(cache_size, shrinking, n_columns):
    X, y = noisy(1300, n_columns)
    weights = np.random.default_rng(0).uniform(0.1, 2, len(y))
    options = {"C": 30, "class_weight": {0: 2}, "gamma": 0.1 / n_columns}
    model = SVC(cache_size=cache_size, shrinking=shrinking, **options).fit(X, y, weights)
    wanted = dual_objective(theirs.SVC(**options).fit(X, y, weights), X, y, weights)
    assert violation(model, X, y, weights) <= model.tol
    assert dual_objective(model, X, y, weights) == pytest.approx(wanted, rel=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [np.array, thinned])
def test_wide_classes_share_one_table(kernel, form, monkeypatch):
    tables, tabulate = [], _training.tabulate
    monkeypatch.setattr(_training, "tabulate", lambda *a: tables.append(a) or tabulate(*a))
    X, y = noisy(900, 300, 4)
    X, y = form(X), y.clip(max=2)  # one pair fits in a working set, and two do not
    assert violation(SVC(kernel=kernel, coef0=0.3).fit(X, y), X, y) <= 1e-3
    assert len(tables) == 1


@pytest.mark.parametrize("seed", range(25))
def test_random_settings_reach_a_tight_tolerance(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (rng.integers(20, 700), rng.integers(1, 6))).astype(float)  # many twins
    y, weights = rng.integers(0, 3, len(X)), rng.uniform(0.5, 2, len(X))
    model = SVC() if seed % 2 else SVR(epsilon=rng.choice([0, 0.3, 5]))
    model.set_params(kernel=KERNELS[seed % 5], C=10 ** rng.uniform(-3, 0.5), tol=1e-7, degree=2)
    assert violation(model.fit(X, y, weights), X, y, weights) <= 1.001e-7


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_threads_change_no_bit(n_classes):
    X, y = noisy(2400, 12, n_classes)
    fits = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            fits.append(SVC(C=5, cache_size=2).fit(X, y).decision_function(X))
    np.testing.assert_array_equal(*fits)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
def test_offset_changes_nothing(kernel):
    X, y = noisy(200)
    X, options = np.round(X * 64) / 64, {"kernel": kernel, "gamma": 0.1, "tol": 1e-8}
    wanted = SVC(**options).fit(X, y).decision_function(X)
    got = SVC(**options).fit(X + 1.7e9, y).decision_function(X + 1.7e9)
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.parametrize(
    "form", [np.array, lambda X: sparse.csr_array(np.pad(X, [(0, 0), (0, 99)]))]
)
def test_distant_clusters_keep_their_fine_structure(form):
    X, y = noisy(200)
    X[::2, 0] += 1.7e9
    assert violation(SVC(gamma=0.1).fit(form(X), y), X, y) <= 1e-3


def test_very_wide_sparse_rows_meet_features_unseen_in_training():
    X, y = noisy(150, 60)
    X = thinned(X).tocoo()
    X = sparse.csr_array((X.data, (X.row, X.col * 1000 + X.row // 100)), (150, 60_000))
    for kernel in ("rbf", "laplacian", "linear"):
        model = SVC(kernel=kernel, gamma=0.05).fit(X[:100], y[:100])
        used = np.unique(X.indices)
        values = gram(model, model.support_vectors_[:, used], X[:, used])
        wanted = (model.dual_coef_ @ values)[0] + model.intercept_
        np.testing.assert_allclose(model.decision_function(X), wanted, atol=1e-12)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1.7e9)])
def test_regression_follows_the_targets_units(scale, offset):
    X = noisy(200)[0]
    y = np.round(np.sin(X[:, 0]) * 64) / 64
    got = SVR(C=scale, epsilon=0.1 * scale).fit(X, y * scale + offset).predict(X)
    np.testing.assert_allclose((got - offset) / scale, SVR().fit(X, y).predict(X), atol=1e-2)


def test_unscaled_columns_converge_when_they_can():
    X, y = load_breast_cancer(return_X_y=True)
    assert violation(SVC(kernel="linear").fit(X, y), X, y) <= 1.01e-3


def test_hopeless_scales_end_with_advice(monkeypatch):
    monkeypatch.setattr(solver, "patience", lambda n_rows: 300)
    X, y = noisy(600)
    with pytest.warns(ConvergenceWarning, match="StandardScaler"):
        model = SVC(kernel="linear").fit(X * 10.0 ** np.arange(8), y)
    assert model.fit_status_ == 1


def test_max_iter_is_obeyed():
    with pytest.warns(ConvergenceWarning, match="max_iter=7"):
        assert SVC(max_iter=7).fit(*noisy(900)).n_iter_.tolist() == [7]


@pytest.mark.parametrize("gamma", ["scale", 1.0])
def test_overflow_is_refused(gamma):
    X, y = noisy(100)
    with pytest.raises(ValueError, match="StandardScaler"):
        SVC(kernel="poly", gamma=gamma).fit(X * 1e200, y)


def test_hard_margin():
    model = SVC(kernel="linear", C=np.inf).fit([[0.0], [1], [3], [9]], [0, 0, 1, 1])
    np.testing.assert_allclose([model.coef_[0, 0], model.intercept_[0]], [1, -2])
