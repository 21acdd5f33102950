"""Attributes, votes, probabilities, weights and searches of the kernel machines."""

import signal
import sys
import time

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn import model_selection as their_searches
from sklearn import svm as theirs
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import log_loss

from briskit._engines.svm.platt import couple, fit_sigmoid
from briskit.model_selection import GridSearchCV
from briskit.svm import SVC, SVR
from tests.svm.reference import dense, gram


def blobs(n_classes, n_rows=240, n_columns=8):
    return make_classification(
        n_rows, n_columns, n_informative=6, n_classes=n_classes, random_state=1
    )


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_attributes_and_outputs_are_scikit_learns(n_classes, form, kernel):
    X, y = blobs(n_classes)
    X, options = form(X), {"kernel": kernel, "tol": 1e-8, "class_weight": "balanced", "C": 0.3}
    ours, reference = SVC(**options).fit(X, y), theirs.SVC(**options).fit(X, y)
    names = ["support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"]
    for name in names + ["class_weight_"] + ["coef_"] * (kernel == "linear"):
        got, wanted = getattr(ours, name), getattr(reference, name)
        assert (type(got), got.dtype) == (type(wanted), wanted.dtype), name
        np.testing.assert_allclose(dense(got), dense(wanted), atol=1e-3, err_msg=name)
    for change in {}, {"break_ties": True}, {"break_ties": False, "decision_function_shape": "ovo"}:
        models = ours.set_params(**change), reference.set_params(**change)
        np.testing.assert_allclose(*(m.decision_function(X) for m in models), atol=1e-3)
        np.testing.assert_array_equal(*(m.predict(X) for m in models))


@pytest.mark.parametrize("cls", [SVC, SVR])
@pytest.mark.parametrize("n_rows", [100, 1000])
def test_precomputed_and_callable_kernels_match_the_named_one(cls, n_rows):
    X, y = blobs(3, n_rows)
    weights, queries = np.arange(n_rows) % 5, X[:40] + 0.5
    named = cls(kernel="laplacian", tol=1e-9).fit(X, y, weights)
    table = cls(kernel="precomputed", tol=1e-9).fit(gram(named, X, X), y, weights)
    function = cls(kernel=lambda A, B: gram(named, A, B), tol=1e-9).fit(X.tolist(), y, weights)
    np.testing.assert_array_equal(table.support_, named.support_)
    np.testing.assert_allclose(table.dual_coef_, named.dual_coef_, atol=1e-6)
    for got in table.predict(gram(named, queries, X)), function.predict(queries):
        np.testing.assert_allclose(got, named.predict(queries), atol=1e-6)


def test_kernel_function_may_take_text():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    model = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "wxy"], [0, 0, 1, 1])
    assert model.predict(["cab", "zyx"]).tolist() == [0, 1]


def test_kernel_matrix_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="square"):
        SVC(kernel="precomputed").fit(np.ones((4, 3)), [0, 0, 1, 1])
    model = SVC(kernel=lambda A, B: np.eye(len(A))).fit(np.eye(4), [0, 0, 1, 1])
    with pytest.raises(ValueError, match="4 training rows"):
        model.predict(np.eye(2))


def test_masked_junk_does_not_move_the_default_gamma():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = ((X * X).sum(axis=1) > 1.3).astype(int)
    padded = np.r_[np.full((5, 2), -999.0), X], np.r_[[0, 0, 0, 0, 2], y], np.arange(205) >= 5
    model, wanted = SVC().fit(*padded), SVC().fit(X, y)
    np.testing.assert_array_equal(model.decision_function(X), wanted.decision_function(X))
    np.testing.assert_array_equal(model.support_, wanted.support_ + 5)


def test_class_of_weight_zero_never_wins():
    X, y = load_iris(return_X_y=True)
    assert set(SVC(class_weight={0: 0}).fit(X, y).predict(X)) == {1, 2}


def test_model_without_support_vectors_predicts_its_intercept():
    for X in np.eye(30), sparse.eye_array(30, format="csr"):
        for kernel in ("rbf", "linear"):
            model = SVR(kernel=kernel, epsilon=100).fit(X, np.arange(30.0))
            assert model.support_.size == 0
            np.testing.assert_allclose(model.predict(X), 14.5)


def test_sigmoid_minimises_platts_loss():
    rng = np.random.default_rng(0)
    is_positive = rng.random(300) < 0.3
    values = is_positive + rng.normal(size=300)
    n = is_positive.sum()
    labels = np.where(is_positive, (n + 1) / (n + 2), 1 / (302 - n))

    def loss(point):
        p = 1 / (1 + np.exp(point[0] * values + point[1]))
        return -(labels * np.log(p) + (1 - labels) * np.log(1 - p)).sum()

    wanted = optimize.minimize(loss, [0, 0]).x
    np.testing.assert_allclose(fit_sigmoid(values, is_positive), wanted, atol=1e-5)


def test_coupling_recovers_consistent_probabilities():
    truth = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    first, second = np.triu_indices(5, 1)
    odds = np.log(truth[:, first] / truth[:, second])
    np.testing.assert_allclose(couple(odds, -np.ones(10), np.zeros(10), 5), truth, atol=1e-12)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_as_good_as_libsvms(n_classes):
    X, y = blobs(n_classes, 1400)
    ours, reference = (
        cls(probability=True, random_state=0).fit(X[:700], y[:700]) for cls in (SVC, theirs.SVC)
    )
    losses = [log_loss(y[700:], model.predict_proba(X[700:])) for model in (ours, reference)]
    assert losses[0] < 1.03 * losses[1]
    np.testing.assert_allclose(ours.probA_, reference.probA_, rtol=0.25)
    np.testing.assert_array_equal(ours.dual_coef_, SVC().fit(X[:700], y[:700]).dual_coef_)
    assert not hasattr(SVC(), "predict_proba")


@pytest.mark.parametrize(
    ("model", "n_classes", "n_rows", "n_columns", "more"),
    [
        (SVC(tol=1e-7), 3, 200, 8, {"class_weight": [None, {0: 3}], "kernel": ["rbf", "sigmoid"]}),
        (SVC(tol=1e-7), 2, 1200, 100, {"kernel": ["rbf", "laplacian"]}),
        (SVC(tol=1e-7, probability=True, random_state=0), 3, 150, 8, {}),
        (SVR(tol=1e-7), 3, 200, 60, {"epsilon": [0.1, 0.4], "kernel": ["rbf", "poly"]}),
    ],
)
def test_shared_search_scores_as_the_plain_loop(model, n_classes, n_rows, n_columns, more):
    X, y = blobs(n_classes, n_rows, n_columns)
    grid = {"C": [10, 0.1, 1], "gamma": ["scale", 0.01, 0.003], **more}
    options = {"cv": 2, "scoring": "neg_log_loss" if model.probability is True else None}
    weights = np.arange(n_rows) % 4
    shared, plain = (
        search(model, grid, **options).fit(X, y, sample_weight=weights).cv_results_
        for search in (GridSearchCV, their_searches.GridSearchCV)
    )
    np.testing.assert_allclose(shared["mean_test_score"], plain["mean_test_score"], atol=1e-5)


def test_warm_starts_save_steps():
    X, y = blobs(2, 900)
    path = [SVC(C=C) for C in np.geomspace(1, 2, 8)]
    assert sorted(SVC.__briskit_fit_candidates__(path, X, y)) == list(range(8))
    assert path[-1].n_iter_ < 0.8 * SVC(C=2).fit(X, y).n_iter_


def test_verbose_shows_a_bar_that_fills(capsys):
    SVC(verbose=True).fit(*blobs(3))
    assert "300/300" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="needs an interval timer")
def test_interrupt_stops_a_long_fit():
    X, y = blobs(2, 100_000, 30)
    SVC().fit(X[:900], y[:900])
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        start = time.process_time()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            SVC(C=100).fit(X, np.random.default_rng(0).permutation(y))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    assert time.process_time() - start < 10


@pytest.mark.parametrize("seed", range(6))
def test_intercept_without_free_vectors_is_the_middle_of_its_range(seed):
    """Warm starts leave rounding on a coefficient, which must not count as being free."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 3))
    y = X @ [1, -2, 0.5] + rng.normal(size=80)
    path = [SVR(C=C, epsilon=e, tol=1e-9) for C in (0.001, 0.003, 0.1, 10) for e in (0, 0.5, 3, 20)]
    for position in SVR.__briskit_fit_candidates__(path, X, y):
        model = path[position]
        wanted = theirs.SVR(**model.get_params()).fit(X, y)
        np.testing.assert_allclose(model.predict(X), wanted.predict(X), atol=1e-3)
