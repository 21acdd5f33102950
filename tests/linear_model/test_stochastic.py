"""Without shuffling the steps are determined, so scikit-learn's are the truth."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from briskit.linear_model import SGDClassifier, SGDRegressor
from tests.linear_model.reference import classification, regression, row_weights

pytestmark = pytest.mark.filterwarnings("error")

IN_ORDER = {"shuffle": False, "tol": None, "max_iter": 3, "alpha": 0.01}
SETTINGS = [
    {},
    {"penalty": None, "learning_rate": "constant", "eta0": 0.003, "fit_intercept": False},
    {"penalty": "l1", "learning_rate": "invscaling", "eta0": 0.004, "power_t": 0.1},
    {"penalty": "elasticnet", "l1_ratio": 0.4},
    {"average": True},
    {"average": 200, "alpha": 20, "learning_rate": "constant", "eta0": 0.01},
]


def assert_same_model(ours, theirs):
    np.testing.assert_allclose(ours.coef_, theirs.coef_, 1e-6, 1e-8)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, 1e-6, 1e-8)
    assert (ours.t_, ours.n_iter_) == (theirs.t_, theirs.n_iter_)


def with_int32_indices(X):
    if hasattr(X, "indices"):
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("shape", [(300, 19, None), (300, 200, 0.05)], ids=str)
@pytest.mark.parametrize("loss", SGDRegressor.loss_functions)
def test_regressors_steps(settings, shape, loss):
    X, y = regression(*shape[:2], density=shape[2])
    X, weights = with_int32_indices(X / 3), 0.5 + row_weights(300) / 4
    options = IN_ORDER | settings | {"loss": loss}
    ours, theirs = SGDRegressor(**options), linear_model.SGDRegressor(**options)
    assert_same_model(*(model.fit(X, y, sample_weight=weights) for model in (ours, theirs)))


@pytest.mark.parametrize(
    "settings",
    [
        *SETTINGS,
        *({"loss": loss} for loss in ("log_loss", "perceptron")),
        {"loss": "modified_huber", "learning_rate": "constant", "eta0": 0.05},
        {"loss": "squared_hinge", "learning_rate": "constant", "class_weight": {0: 2, 1: 0.5}},
        {"learning_rate": "pa1", "eta0": 0.2, "penalty": None},
        {"learning_rate": "pa2", "eta0": 0.2},
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(300, 5, None), (300, 200, 0.05)], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_steps(settings, shape, n_classes):
    X, y = classification(*shape[:2], n_classes, density=shape[2])
    X, options = with_int32_indices(X), IN_ORDER | settings
    ours, theirs = (
        SGDClassifier(**options).fit(X, y),
        linear_model.SGDClassifier(**options).fit(X, y),
    )
    assert_same_model(ours, theirs)
    assert hasattr(ours, "predict_proba") == hasattr(theirs, "predict_proba")
    if hasattr(ours, "predict_proba"):
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_average_under_l1_is_the_mean_of_the_models():
    X, y = regression(40, 5)
    settings = {"penalty": "elasticnet", "alpha": 0.5, "shuffle": False, "tol": None, "max_iter": 1}
    models = [SGDRegressor(**settings).fit(X[:n], y[:n]).coef_ for n in range(1, 41)]
    averaged = SGDRegressor(**settings, average=True).fit(X, y)
    np.testing.assert_allclose(averaged.coef_, np.mean(models, axis=0), 1e-10)


@pytest.mark.parametrize("average", [False, True, 70])
def test_batches_continue_one_run_even_across_saving(average):
    X, y = classification(120, 4, 3)
    labels, settings = np.array(["c", "a", "b"])[y], IN_ORDER | {"max_iter": 1, "average": average}
    model = SGDClassifier(**settings)
    for rows in np.split(np.arange(120), [1, 50, 90]):
        model = pickle.loads(
            pickle.dumps(model.partial_fit(X[rows], labels[rows], ["a", "b", "c"]))
        )
    assert_same_model(model, SGDClassifier(**settings).fit(X, labels))
    with pytest.raises(ValueError, match=r"\['d'\]"):
        model.partial_fit(X[:1], ["d"])
    with pytest.raises(ValueError, match="classes must be passed"):
        SGDClassifier().partial_fit(X, y)


@pytest.mark.parametrize(
    "settings", [{}, {"early_stopping": True}, {"learning_rate": "adaptive"}], ids=str
)
def test_random_runs_score_as_well_as_scikit_learns(settings):
    for name, (X, y) in {
        "SGDRegressor": regression(600, 8),
        "SGDClassifier": classification(600, 8, 3),
    }.items():
        ours, theirs = (
            np.mean(
                [cls(**settings, random_state=seed).fit(X, y).score(X, y) for seed in range(20)]
            )
            for cls in (globals()[name], getattr(linear_model, name))
        )
        assert ours > theirs - 0.015


@pytest.mark.parametrize("cls", [SGDRegressor, SGDClassifier])
def test_weights_lead_where_repeated_rows_do(cls):
    X, y = classification(300, 3)
    weights = np.where(y, 1, 3)
    settings = {"average": 100_000, "tol": None, "max_iter": 999, "random_state": 0, "alpha": 1e-6}
    settings |= {"learning_rate": "constant", "eta0": 1e-3}
    weighted = cls(**settings).fit(X, y, sample_weight=weights)
    repeated = cls(**settings).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(weighted.intercept_, repeated.intercept_, atol=0.01)
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=0.01)


def floor_areas():
    rng = np.random.RandomState(0)
    X = np.c_[rng.uniform(30, 250, 500), rng.randint(1, 7, 500)]
    return X, 3 * X[:, 0] + 10 * X[:, 1] + 5 * rng.randn(500)


def test_default_steps_survive_raw_columns_and_say_so():
    X, y = floor_areas()
    with pytest.warns(ConvergenceWarning, match="StandardScaler"):
        assert SGDRegressor(random_state=0).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("n_rows", [8, 500])
def test_divergence_yields_no_model(method, n_rows):
    X, y = floor_areas()
    model = SGDRegressor(learning_rate="constant", max_iter=2)
    with pytest.raises(ValueError, match=r"diverged.*StandardScaler.*eta0"):
        getattr(model, method)(X[:n_rows], y[:n_rows])
    assert not hasattr(model, "coef_")


def test_targets_units_do_not_end_the_run_early():
    X, y = regression(100, 5)
    scores = [
        SGDRegressor(random_state=0).fit(X, u * y).score(X, u * y) for u in (1 / y.std(), 1e-9)
    ]
    assert scores[1] == pytest.approx(scores[0], abs=1e-6)


def test_too_few_epochs_warn_and_a_warm_start_goes_on():
    X, y = regression(100, 5)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = SGDRegressor(max_iter=2, warm_start=True, random_state=0).fit(X, y)
    start = model.coef_, model.intercept_
    again = SGDRegressor(random_state=0).fit(X, y, *start)
    assert_same_model(model.set_params(max_iter=1000).fit(X, y), again)
    np.testing.assert_array_equal(model.sparsify().predict(X), again.predict(X))


@pytest.mark.parametrize(
    ("form", "settings"), [(sparse.csr_array, {}), (np.asarray, {"early_stopping": True})]
)
def test_tiny_sparse_rows_and_held_out_rows_are_scikit_learns(form, settings):
    X = np.random.default_rng(0).normal(size=(40, 3))
    settings = {"shuffle": False, "tol": None, "max_iter": 3, "random_state": 1, **settings}
    ours, theirs = (
        cls(**settings).fit(form(X), X.sum(axis=1) + 5)
        for cls in (SGDRegressor, linear_model.SGDRegressor)
    )
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
