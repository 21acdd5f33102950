"""Parameter search and cross-validation, from the splitting to the refit."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold

from benchmarks.workloads import INTELEX, Workload, real_data

Data = tuple[Any, Any]

CLASSIC_GRID = [
    {"weights": ["uniform"], "n_neighbors": range(1, 11)},
    {"weights": ["distance"], "n_neighbors": range(1, 11), "p": range(1, 6)},
]
VOTES = {"n_neighbors": [1, 3, 5, 9, 15, 25], "weights": ["uniform", "distance"]}
# Libraries order equally distant neighbours differently, which moves a few votes.
_TIES = 0.015


def _digits() -> Data:
    return datasets.load_digits(return_X_y=True)


def _iris() -> Data:
    return datasets.load_iris(return_X_y=True)


def _cancer_frame() -> Data:
    return datasets.load_breast_cancer(return_X_y=True, as_frame=True)


def _generated(n_rows: int, n_columns: int, dtype: type = np.float64) -> Callable[[], Data]:
    def make() -> Data:
        X, y = datasets.make_classification(n_rows, n_columns, n_informative=6, random_state=0)
        return X.astype(dtype), y

    return make


def _knn_score(data: Data, params: dict[str, Any], *, scale: bool, regress: bool = False) -> float:
    """Return the mean score over five folds of nearest neighbours by brute force."""
    X, y = np.asarray(data[0], np.float64), np.asarray(data[1])
    params = {name.rpartition("__")[2]: value for name, value in params.items()}
    k, scores = params.get("n_neighbors", 5), []
    for train, test in (KFold(5) if regress else StratifiedKFold(5)).split(X, y):
        Z = X / np.where(np.ptp(X[train], axis=0), X[train].std(axis=0), 1) if scale else X
        distances = cdist(Z[test], Z[train], "minkowski", p=params.get("p", 2))
        nearest = distances.argpartition(k, axis=1)[:, :k]
        weights = np.ones(nearest.shape)
        if params.get("weights") == "distance":
            weights /= np.take_along_axis(distances, nearest, axis=1) + 1e-100
        targets = y[train][nearest]
        if regress:
            scores.append(-np.mean((np.average(targets, 1, weights) - y[test]) ** 2))
        else:
            classes = np.unique(y)
            votes = [(weights * (targets == label)).sum(axis=1) for label in classes]
            scores.append(np.mean(classes[np.argmax(votes, axis=0)] == y[test]))
    return float(np.mean(scores))


def _is_close(score: float, expected: float) -> bool:
    return abs(score - expected) <= _TIES * abs(expected)


def _check_search(*, scale: bool = False, regress: bool = False) -> Callable[[Data, Any], bool]:
    def check(data: Data, search: Any) -> bool:
        means, candidates = search.cv_results_["mean_test_score"], search.cv_results_["params"]
        return np.isclose(search.best_score_, means.max()) and all(
            _is_close(means[row], _knn_score(data, candidates[row], scale=scale, regress=regress))
            for row in {search.best_index_, len(means) - 1}
        )

    return check


def _scaled(lib: ModuleType, model: Any) -> Any:
    return lib.pipeline.Pipeline([("scale", lib.preprocessing.StandardScaler()), ("model", model)])


def _grid(grid: Any) -> Callable[[ModuleType, Data], Any]:
    return lambda lib, data: lib.model_selection.GridSearchCV(
        lib.neighbors.KNeighborsClassifier(), grid, n_jobs=-1
    ).fit(*data)


def _pipeline_grid(model: str, **options: Any) -> Callable[[ModuleType, Data], Any]:
    grid = {f"model__{name}": values for name, values in VOTES.items()}
    return lambda lib, data: lib.model_selection.GridSearchCV(
        _scaled(lib, getattr(lib.neighbors, model)()), grid, n_jobs=-1, **options
    ).fit(*data)


def _randomized(lib: ModuleType, data: Data) -> Any:
    space = {"n_neighbors": range(1, 40), "weights": ["uniform", "distance"], "p": [1, 2]}
    return lib.model_selection.RandomizedSearchCV(
        lib.neighbors.KNeighborsClassifier(), space, n_iter=20, random_state=0, n_jobs=-1
    ).fit(*data)


def _curve(lib: ModuleType, data: Data) -> Any:
    model = lib.neighbors.KNeighborsClassifier()
    return lib.model_selection.validation_curve(
        model, *data, param_name="n_neighbors", param_range=range(1, 21), n_jobs=-1
    )


def _cross_val_score(n_jobs: int | None) -> Callable[[ModuleType, Data], Any]:
    return lambda lib, data: lib.model_selection.cross_val_score(
        lib.neighbors.KNeighborsClassifier(), *data, n_jobs=n_jobs
    )


def _check_scores(data: Data, scores: Any) -> bool:
    return _is_close(scores.mean(), _knn_score(data, {}, scale=False))


_STRENGTHS = {"model__C": np.logspace(-3, 1, 9)}


def _borrowed_grid(lib: ModuleType, data: Data) -> Any:
    pipeline = _scaled(lib, LogisticRegression())
    return lib.model_selection.GridSearchCV(pipeline, _STRENGTHS, n_jobs=-1).fit(*data)


def _check_borrowed(data: Data, search: Any) -> bool:
    X, y = data
    C, scores = ParameterGrid(_STRENGTHS)[search.best_index_]["model__C"], []
    for train, test in StratifiedKFold(5).split(X, y):
        Z = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
        scores.append(LogisticRegression(C=C).fit(Z[train], y[train]).score(Z[test], y[test]))
    return abs(search.best_score_ - np.mean(scores)) < 1e-3


WORKLOADS = [
    Workload(
        "classic 60-candidate kNN grid, digits", _digits, _grid(CLASSIC_GRID), _check_search()
    ),
    Workload("classic 60-candidate kNN grid, iris", _iris, _grid(CLASSIC_GRID), _check_search()),
    Workload(
        "kNN grid of 12, 10000 x 50 float32",
        _generated(10_000, 50, np.float32),
        _grid(VOTES),
        _check_search(),
    ),
    Workload(
        "scaler and kNN grid of 12, pendigits",
        lambda: real_data("pendigits"),
        _pipeline_grid("KNeighborsClassifier"),
        _check_search(scale=True),
    ),
    Workload(
        "scaler and kNN grid of 12, breast cancer data frame",
        _cancer_frame,
        _pipeline_grid("KNeighborsClassifier"),
        _check_search(scale=True),
    ),
    Workload(
        "scaler and kNN regression grid of 12, wine quality",
        lambda: real_data("wine_quality"),
        _pipeline_grid("KNeighborsRegressor", scoring="neg_mean_squared_error"),
        _check_search(scale=True, regress=True),
    ),
    Workload("randomized kNN search of 20, digits", _digits, _randomized, _check_search()),
    Workload(
        "kNN validation_curve of 20, digits",
        _digits,
        _curve,
        lambda data, curves: _check_scores(data, curves[1][4]) and (curves[0][0] == 1).all(),
    ),
    Workload(
        "kNN cross_val_score, 10000 x 20",
        _generated(10_000, 20),
        _cross_val_score(-1),
        _check_scores,
    ),
    # Workers would only slow the others down on so small a job.
    Workload("kNN cross_val_score, iris", _iris, _cross_val_score(None), _check_scores),
    Workload(
        "scaler and scikit-learn's LogisticRegression grid of 9, 20000 x 40",
        _generated(20_000, 40),
        _borrowed_grid,
        _check_borrowed,
        without=(INTELEX,),
    ),
]
