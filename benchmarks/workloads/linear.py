"""Linear models: tall, wide and sparse fits, and their predictions.

A check asks for the conditions of a minimum, as loosely as the peers' default tolerances need.
"""

from collections.abc import Callable
from functools import lru_cache
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import datasets

from benchmarks.workloads import INTELEX, Peer, Workload, real_data

Data = tuple[Any, Any]
Maker = Callable[[], Data]


@lru_cache(1)
def _dense_rows(n_rows: int, n_columns: int) -> np.ndarray:
    """Return columns of unit variance, each correlated with the next."""
    X = np.random.default_rng(0).standard_normal((n_rows, n_columns))
    X[:, 1:] = 0.8 * X[:, 1:] + 0.6 * X[:, :-1]
    return X


@lru_cache(1)
def _documents(n_rows: int, n_words: int, length: int) -> Any:
    """Return rows of unit length whose columns follow Zipf's law, as in tf-idf."""
    rng = np.random.default_rng(0)
    ranks = 20 * (1 + n_words / 20) ** rng.random((n_rows, length), np.float32) - 20
    ranks = np.minimum(ranks.astype(np.int32), n_words - 1)
    words = np.sort(rng.permutation(n_words).astype(np.int32)[ranks], axis=1)
    values = np.log(2 + n_rows / (1 + np.bincount(words.ravel())))[words]
    values /= np.sqrt(np.vecdot(values, values))[:, None]
    starts = np.arange(0, words.size + 1, length, np.int32)
    X = sparse.csr_matrix((values.ravel(), words.ravel(), starts), (n_rows, n_words))
    X.sum_duplicates()
    return X


def generated(*shape: int, classes: int = 0, form: Callable[[Any], Any] | None = None) -> Maker:
    """Return a maker of dense rows or, given a third size, of documents of that length."""

    def make() -> Data:
        X, rng = (_dense_rows if len(shape) == 2 else _documents)(*shape), np.random.default_rng(1)
        share = min(1, 50 / shape[1]) if len(shape) == 2 else 0.1
        size = shape[1], max(1, classes)
        scores = X @ (rng.normal(size=size) * (rng.random(size) < share))
        scores *= 3 / scores.std()
        noisy = scores + (rng.gumbel if classes else rng.normal)(size=scores.shape)
        return X if form is None else form(X), noisy.argmax(axis=1) if classes else noisy[:, 0] + 5

    return make


def real(name: str, *, scaled: bool = False) -> Maker:
    """Return a maker of a real data set."""

    def make() -> Data:
        load = getattr(datasets, f"load_{name}", None)
        X, y = load(return_X_y=True) if load else real_data(name)
        return (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9) if scaled else X, y

    return make


def _dummies() -> Data:
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(k)[rng.integers(k, size=100_000)] for k in (2, 5, 12, 31)])
    return X, X @ rng.normal(size=50) + rng.normal(size=len(X))


def _single(X: np.ndarray) -> np.ndarray:
    return X.astype(np.float32)


def _slopes(data: Data, model: Any) -> np.ndarray:
    X, y = data
    scores = X @ np.atleast_2d(model.coef_).T.astype(np.float64) + model.intercept_
    if not hasattr(model, "classes_"):
        return scores - y[:, None]
    is_own = y[:, None] == np.unique(y)
    return expit(scores) - is_own[:, 1:] if scores.shape[1] == 1 else softmax(scores, 1) - is_own


def _is_minimum(data: Data, model: Any, l1: float, l2: float) -> bool:
    """Return whether the least subgradient, for unit columns, is small beside the residuals."""
    X, coef, slopes = data[0], np.atleast_2d(model.coef_).T, _slopes(data, model)
    smooth = X.T @ slopes + l2 * coef
    least = np.where(coef != 0, smooth + l1 * np.sign(coef), np.maximum(np.abs(smooth) - l1, 0))
    squares = np.ravel((X.power(2) if sparse.issparse(X) else X**2).sum(axis=0)) + l2 + 1e-300
    spread = 1.0 if hasattr(model, "classes_") else data[1].var()
    return bool((least**2 / squares[:, None]).max() < 1e-4 * spread * len(slopes))


def _strengths(data: Data, name: str, params: dict[str, Any], model: Any) -> tuple[float, float]:
    if name == "LogisticRegression":
        strength, share = 1 / params.get("C", 1), params.get("l1_ratio", 0)
    elif name.startswith(("Lasso", "ElasticNet")):
        strength = len(data[1]) * params.get("alpha", getattr(model, "alpha_", 0))
        share = params.get("l1_ratio", 1 if "Lasso" in name else 0.5)
    elif name == "BayesianRidge":
        strength, share = model.lambda_ / model.alpha_, 0
    else:
        strength, share = getattr(model, "alpha_", name == "Ridge"), 0
    return strength * share, strength * (1 - share)


def _specialists(name: str, params: dict[str, Any]) -> dict[str, Peer]:
    def same(lib: ModuleType, data: Data) -> Any:
        return getattr(lib, name)(**params).fit(*data)

    def sparse_logistic(lib: ModuleType, data: Data) -> Any:
        return lib.SparseLogisticRegression(1 / (params["C"] * len(data[1]))).fit(*data)

    if name in ("Lasso", "ElasticNet") and params["alpha"] == _RCV1_ALPHA:
        return {"skglm": Peer(same)}  # celer takes more than a minute
    if name in ("Lasso", "ElasticNet"):
        return {"skglm": Peer(same), "celer": Peer(same)}
    return {"skglm": Peer(sparse_logistic)} if params.get("l1_ratio") == 1 else {}


def _fit(name: str, what: str, data: Maker, **params: Any) -> Workload:
    def check(data: Data, model: Any) -> bool:
        if name.startswith("SGD"):
            return model.score(*data) > (0.7 if len(np.unique(data[1])) == 2 else 0.5)
        if "n_nonzero_coefs" in params:
            return np.count_nonzero(model.coef_) == params["n_nonzero_coefs"]
        return _is_minimum(data, model, *_strengths(data, name, params, model))

    is_patched = not name.startswith(("SGD", "Lars", "Bayes")) and not name.endswith("CV")
    if name in ("LinearRegression", "Ridge") and what.endswith("x 10,000"):
        is_patched = False  # its normal equations take more than a minute
    return Workload(
        f"{name} fit, {what}",
        data,
        lambda lib, data: getattr(lib.linear_model, name)(**params).fit(*data),
        check,
        peers=_specialists(name, params),
        without=() if is_patched else (INTELEX,),
    )


def _path(name: str, what: str, data: Maker, **params: Any) -> Workload:
    def check(data: Data, path: tuple[np.ndarray, ...]) -> bool:
        last = SimpleNamespace(coef_=path[1][:, -1], intercept_=0.0)
        strength, share = len(data[1]) * path[0][-1], params.get("l1_ratio", 1)
        return _is_minimum(data, last, strength * share, strength * (1 - share))

    return Workload(
        f"{name}, {what}",
        data,
        lambda lib, data: getattr(lib.linear_model, name)(*data, **params),
        check,
        without=(INTELEX,),
    )


def _least_squares(name: str, what: str, data: Maker) -> Workload:
    """Time a model that only briskit has, beside the others' ``LinearRegression``."""

    def run(lib: ModuleType, data: Data) -> Any:
        return getattr(lib.linear_model, name, lib.linear_model.LinearRegression)().fit(*data)

    return Workload(
        f"{name} fit, {what}, beside LinearRegression",
        data,
        run,
        lambda data, model: _is_minimum(data, model, 0.0, 0.0),
        without=(INTELEX,),
    )


def _predict(name: str, method: str, what: str, data: Maker, n_rows: int | None = None) -> Workload:
    def setup(lib: ModuleType, data: Data) -> tuple[Any, Any]:
        X, y = data
        return getattr(lib.linear_model, name)().fit(X[:2000], y[:2000]), X[:n_rows]

    def check(data: Data, answer: tuple[Any, Any]) -> bool:
        model, got = answer
        wanted = data[0][:n_rows] @ model.coef_.T + model.intercept_
        if name == "LogisticRegression":
            wanted = softmax(wanted if wanted.shape[1] > 1 else wanted * [0, 1], axis=1)
            wanted = wanted if method == "predict_proba" else wanted.argmax(axis=1)
        return np.allclose(got, wanted, atol=1e-4)

    return Workload(
        f"{name} {method}, {what}",
        data,
        lambda lib, state: (state[0], getattr(state[0], method)(state[1])),
        check,
        setup,
    )


NEWS, RCV1 = (20_000, 47_000, 75), (800_000, 47_000, 75)
_RCV1_ALPHA = 1e-4
_L1 = {"l1_ratio": 1, "solver": "liblinear", "intercept_scaling": 100}
_EPOCHS = {"max_iter": 5, "tol": None, "random_state": 0}

WORKLOADS = [
    _fit("LinearRegression", "diabetes", real("diabetes")),
    _fit("LinearRegression", "california", real("california")),
    _fit("LinearRegression", "1,000,000 x 20", generated(1_000_000, 20)),
    _fit("LinearRegression", "200,000 x 100", generated(200_000, 100)),
    _fit("LinearRegression", "200,000 x 100, float32", generated(200_000, 100, form=_single)),
    _fit("LinearRegression", "100,000 x 50 collinear dummies", _dummies),
    _fit("LinearRegression", "500 x 10,000", generated(500, 10_000)),
    _fit("LinearRegression", "sparse 100,000 x 5,000", generated(100_000, 5000, 30)),
    _fit("Ridge", "diabetes", real("diabetes")),
    _fit("Ridge", "200,000 x 100, Fortran", generated(200_000, 100, form=np.asfortranarray)),
    _fit("Ridge", "20,000 x 1,000", generated(20_000, 1000)),
    _fit("Ridge", "500 x 10,000", generated(500, 10_000)),
    _fit("Ridge", "sparse 20,000 x 47,000", generated(*NEWS)),
    _fit("RidgeCV", "100,000 x 50", generated(100_000, 50), alphas=np.logspace(-3, 3, 13)),
    _fit("RidgeCV", "500 x 10,000", generated(500, 10_000), alphas=np.logspace(-3, 3, 13)),
    _fit("Lasso", "diabetes", real("diabetes"), alpha=0.05),
    _fit("Lasso", "200,000 x 100", generated(200_000, 100), alpha=0.01),
    _fit("Lasso", "20,000 x 1,000", generated(20_000, 1000), alpha=0.02),
    _fit("Lasso", "500 x 10,000", generated(500, 10_000), alpha=0.05),
    _fit("Lasso", "sparse 20,000 x 47,000", generated(*NEWS), alpha=3e-4),
    _fit("ElasticNet", "200,000 x 100, float32", generated(200_000, 100, form=_single), alpha=0.01),
    _fit("ElasticNet", "500 x 10,000", generated(500, 10_000), alpha=0.1),
    _fit("ElasticNet", "CSC 20,000 x 47,000", generated(*NEWS, form=sparse.csc_matrix), alpha=1e-3),
    _fit("LassoCV", "diabetes", real("diabetes")),
    _fit("LassoCV", "100,000 x 50", generated(100_000, 50), n_jobs=-1),
    _fit("LassoCV", "200 x 2,000", generated(200, 2000), eps=0.01, n_jobs=-1),
    _fit("ElasticNetCV", "20,000 x 100", generated(20_000, 100), n_jobs=-1),
    _path("lasso_path", "500 x 2,000", generated(500, 2000), eps=0.02),
    _path("enet_path", "20,000 x 100", generated(20_000, 100), l1_ratio=0.5),
    _least_squares("SimpleLinearRegression", "1,000,000 rows", generated(1_000_000, 1)),
    _least_squares("GradientDescentRegressor", "100,000 x 20", generated(100_000, 20)),
    _fit("Lars", "100,000 x 50", generated(100_000, 50)),
    _fit("Lars", "500 x 10,000", generated(500, 10_000), n_nonzero_coefs=50),
    _fit("BayesianRidge", "100,000 x 50", generated(100_000, 50)),
    _fit("LogisticRegression", "iris", real("iris")),
    _fit("LogisticRegression", "digits", real("digits", scaled=True)),
    _fit("LogisticRegression", "adult, unscaled", real("adult")),
    _fit("LogisticRegression", "pendigits", real("pendigits", scaled=True)),
    _fit("LogisticRegression", "1,000,000 x 20", generated(1_000_000, 20, classes=2)),
    _fit(
        "LogisticRegression",
        "200,000 x 100, float32",
        generated(200_000, 100, classes=2, form=_single),
    ),
    _fit("LogisticRegression", "200,000 x 100, 10 classes", generated(200_000, 100, classes=10)),
    _fit("LogisticRegression", "500 x 10,000", generated(500, 10_000, classes=2)),
    _fit("LogisticRegression", "sparse 20,000 x 47,000", generated(*NEWS, classes=2)),
    _fit("LogisticRegression", "sparse 20,000 x 47,000, 20 classes", generated(*NEWS, classes=20)),
    _fit(
        "LogisticRegression", "L1, 100,000 x 50", generated(100_000, 50, classes=2), C=0.01, **_L1
    ),
    _fit("LogisticRegression", "L1, 500 x 10,000", generated(500, 10_000, classes=2), C=0.1, **_L1),
    _fit(
        "LogisticRegression", "L1, sparse 20,000 x 47,000", generated(*NEWS, classes=2), C=1, **_L1
    ),
    _fit("SGDRegressor", "1,000,000 x 20", generated(1_000_000, 20), **_EPOCHS),
    _fit("SGDClassifier", "iris", real("iris", scaled=True), random_state=0),
    _fit("SGDClassifier", "200,000 x 100", generated(200_000, 100, classes=2), **_EPOCHS),
    _fit(
        "SGDClassifier",
        "100,000 x 50, 10 classes",
        generated(100_000, 50, classes=10),
        n_jobs=-1,
        **_EPOCHS,
    ),
    _fit("SGDClassifier", "sparse 20,000 x 47,000", generated(*NEWS, classes=2), **_EPOCHS),
    _predict("LinearRegression", "predict", "one row", real("diabetes"), 1),
    _predict("LinearRegression", "predict", "1,000,000 x 20", generated(1_000_000, 20)),
    _predict("LogisticRegression", "predict", "one row", real("iris"), 1),
    _predict(
        "LogisticRegression", "predict", "1,000,000 x 20", generated(1_000_000, 20, classes=2)
    ),
    _predict(
        "LogisticRegression",
        "predict_proba",
        "200,000 x 100, 10 classes",
        generated(200_000, 100, classes=10),
    ),
    _fit("Ridge", "sparse 800,000 x 47,000", generated(*RCV1)),
    _fit("Lasso", "sparse 800,000 x 47,000", generated(*RCV1), alpha=_RCV1_ALPHA),
    _fit("LogisticRegression", "sparse 800,000 x 47,000", generated(*RCV1, classes=2)),
    _fit("SGDClassifier", "sparse 800,000 x 47,000", generated(*RCV1, classes=2), **_EPOCHS),
]
