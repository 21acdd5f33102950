"""Gradients against differences, and whole fits against scikit-learn's from the same seed."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network as theirs
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from briskit._engines.network.model import Network
from briskit._engines.network.training import Trainer
from briskit.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def problem(kind, n_rows=230, n_columns=7):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.6)
    scores = X[:, :4] + 0.3 * rng.normal(size=(n_rows, 4))
    y = {
        "binary": np.where(scores[:, 0] > 0, "yes", "no"),
        "classes": scores.argmax(axis=1),
        "labels": (scores > 0).astype(int),
        "number": scores[:, 0],
        "numbers": scores,
        "counts": np.floor(abs(scores[:, 0])),
    }[kind]
    cls = MLPClassifier if kind in ("binary", "classes", "labels") else MLPRegressor
    return cls, {"loss": "poisson"} if kind == "counts" else {}, X, y


def assert_same_fit(ours, reference, X, tolerance=1e-8):
    for name, wanted in vars(reference).items():
        if name in ("coefs_", "intercepts_"):
            for pair in zip(getattr(ours, name), wanted, strict=True):
                np.testing.assert_allclose(*pair, atol=tolerance, strict=True)
        elif name.endswith("_") and name != "classes_":
            assert getattr(ours, name) == pytest.approx(wanted, abs=tolerance), name
    for rows in X, X[[5]]:
        method = "predict_proba" if hasattr(ours, "classes_") else "predict"
        answers = (getattr(model, method)(rows) for model in (ours, reference))
        np.testing.assert_allclose(*answers, atol=10 * tolerance, strict=True)
    if hasattr(ours, "classes_"):
        np.testing.assert_array_equal(ours.predict(X), reference.predict(X))


@pytest.mark.parametrize("hidden", ["identity", "relu", "logistic", "tanh"])
@pytest.mark.parametrize("output", ["identity", "logistic", "exp", "softmax"])
@pytest.mark.parametrize("sizes", [[5, 3], [5, 9, 1], [5, 1, 8, 3]])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_gradient_matches_central_differences(hidden, output, sizes, form):
    rng = np.random.default_rng(0)
    X = form(rng.normal(size=(29, 5)) * (rng.random((29, 5)) < 0.7))
    network = Network(sizes, (hidden, output), float)
    targets, weights = rng.dirichlet(np.ones(sizes[-1]), 29), rng.uniform(0.5, 2, 29)
    evaluate = Trainer(network, X, targets, weights, 14, np.empty((2, 0))).objective(0.3)
    point = 0.5 * rng.normal(size=len(network.weights))
    steps = 1e-6 * np.eye(len(point))
    wanted = [(evaluate(point + step)[0] - evaluate(point - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(evaluate(point)[1], wanted, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("kind", ["binary", "classes", "labels", "number", "numbers", "counts"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hidden_layer_sizes": (9, 1, 4), "activation": "tanh", "batch_size": 17, "alpha": 0.5},
        {"hidden_layer_sizes": (), "shuffle": False, "tol": 0.01, "n_iter_no_change": 3},
        {"solver": "sgd", "activation": "logistic", "learning_rate": "invscaling"},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.1, "n_iter_no_change": 2},
        {"solver": "sgd", "nesterovs_momentum": False, "activation": "identity"},
        {"early_stopping": True, "learning_rate_init": 0.02, "n_iter_no_change": 2},
    ],
)
def test_epochs_are_scikit_learns(kind, options):
    cls, more, X, y = problem(kind)
    options, weights = (
        {"random_state": 1, "max_iter": 25, **options, **more},
        1 + np.arange(230) % 3,
    )
    models = (c(**options).fit(X, y, weights) for c in (cls, getattr(theirs, cls.__name__)))
    assert_same_fit(*models, X)


@pytest.mark.parametrize("kind", ["binary", "classes", "number", "counts"])
def test_lbfgs_follows_scikit_learns_path(kind):
    cls, more, X, y = problem(kind, 1100)
    options = {"solver": "lbfgs", "max_iter": 8, "random_state": 0, "alpha": 2, **more}
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        ours = cls(**options).fit(X, y)
    assert_same_fit(ours, getattr(theirs, cls.__name__)(**options).fit(X, y), X, 1e-6)
    assert not hasattr(ours, "partial_fit")


def test_lbfgs_solves_several_outputs_exactly():
    _, _, X, y = problem("numbers")
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=0, tol=1e-9).fit(X, y)
    wanted = np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0]
    np.testing.assert_allclose(model.coefs_[0], wanted[:-1], atol=1e-4)
    assert model.loss_ == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_large_network_is_right_and_threads_change_no_bit(form, dtype):
    _, _, X, y = problem("classes", 410, 900)
    options = {"hidden_layer_sizes": (160, 40), "max_iter": 2, "random_state": 0, "solver": "sgd"}
    X, fits = form(X.astype(dtype)), []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            fits.append(MLPClassifier(**options).fit(X, y))
    assert_same_fit(*fits, X, 0)
    assert_same_fit(fits[0], theirs.MLPClassifier(**options).fit(X, y), X, 1e-5)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_partial_fit_goes_on_across_pickling(solver):
    _, _, X, y = problem("classes")
    ours, reference = (
        c(solver=solver, random_state=0) for c in (MLPClassifier, theirs.MLPClassifier)
    )
    for rows in np.array_split(np.argsort(y), 6):
        ours = pickle.loads(pickle.dumps(ours.partial_fit(X[rows], y[rows], classes=range(4))))
        reference.partial_fit(X[rows], y[rows], classes=range(4))
    assert_same_fit(ours, reference, X)
    with pytest.raises(ValueError, match=r"\[7\]"):
        ours.partial_fit(X[:1], [7])
    with pytest.raises(ValueError, match="non-finite"):
        ours.partial_fit(np.full((4, 7), 1e308), range(4))
    assert_same_fit(ours, reference, X)


def test_warm_start_goes_on_with_the_same_classes():
    _, _, X, y = problem("classes")
    options = {"warm_start": True, "max_iter": 4, "random_state": 0}
    ours, reference = (
        c(**options).fit(X, y).fit(X, y) for c in (MLPClassifier, theirs.MLPClassifier)
    )
    assert_same_fit(ours, reference, X)
    with pytest.raises(ValueError, match="warm_start"):
        ours.fit(X, y % 3)


def test_edited_weights_are_used():
    _, _, X, y = problem("number")
    model = MLPRegressor(max_iter=2).fit(X, y)
    before = model.predict(X)
    model.intercepts_[1] += 1
    np.testing.assert_allclose(model.predict(X), before + 1)
    model.coefs_[1] = np.zeros((100, 1))
    np.testing.assert_allclose(model.predict(X), model.intercepts_[1][0])
    model.coefs_[0] = np.zeros((7, 99))
    with pytest.raises(ValueError, match="do not fit together"):
        model.predict(X)


def test_divergence_is_reported_at_once():
    _, _, X, y = problem("number")
    model = MLPRegressor(solver="sgd", max_iter=10**9, n_iter_no_change=np.inf, random_state=0)
    with pytest.raises(ValueError, match="StandardScaler"):
        model.fit(X * 1e9, y * 1e9)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model.set_params(early_stopping=True).fit(X * 1e9, y * 1e9)


def test_dead_weights_never_become_subnormal():
    X, y = np.zeros((8, 3), np.float32), np.arange(8.0)
    model = MLPRegressor(
        alpha=1, tol=0, n_iter_no_change=np.inf, max_iter=4000, random_state=0
    ).fit(X, y)
    assert np.median(abs(model.coefs_[0])) == 0
    for values in model.coefs_[0], model._moments:
        assert abs(values[values != 0]).min(initial=1) >= np.finfo(np.float32).tiny


def test_impossible_requests_are_refused():
    _, _, X, y = problem("number")
    with pytest.raises(MemoryError, match="hidden_layer_sizes"):
        MLPRegressor(hidden_layer_sizes=(10**7, 10**7)).fit(X, y)
    with pytest.raises(ValueError, match="negative"):
        MLPRegressor("poisson").fit(X, y)
    with pytest.raises(ValueError, match="validation_fraction"):
        MLPRegressor(early_stopping=True).fit(X[:9], y[:9])
    with pytest.raises(ValueError, match="2 outputs"):
        MLPRegressor().partial_fit(X, y).partial_fit(X, np.c_[y, y])
