"""Kernel machines. A fit counts if it meets the optimality conditions."""

from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.workloads import Workload
from benchmarks.workloads._supervised import Data, Source, generated, real, words

_CHECKED_ROWS = 400
_MOST_VIOLATION = 1e-2  # ten times tol, since the peers' kernel values are float32


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X, float)


def _outputs(model: Any, X: Any, rows: Any) -> np.ndarray:
    """Return the decision values of some rows for each pair of classes, by the plain formula."""
    support, gamma = X[model.support_].astype(float), model._gamma
    values = _dense(rows.astype(float) @ support.T)
    if model.kernel == "poly":
        values = (gamma * values + model.coef0) ** model.degree
    elif model.kernel == "rbf":
        square = sparse.csr_array if sparse.issparse(X) else _dense
        sizes = [(square(part) ** 2).sum(axis=1) for part in (rows, support)]
        values = np.exp(-gamma * (np.add.outer(*sizes) - 2 * values))
    weights = _dense(model.dual_coef_)
    if len(weights) == 1:
        return values @ weights.T + model.intercept_
    ends = np.cumsum([0, *model.n_support_])
    sums = [values[:, a:b] @ weights[:, a:b].T for a, b in pairwise(ends)]
    pairs = combinations(range(len(sums)), 2)
    return np.transpose([sums[i][:, j - 1] + sums[j][:, i] for i, j in pairs]) + model.intercept_


def _is_optimal(data: Data, model: Any) -> bool:
    """Check the conditions of the last dual problem on a sample of its rows."""
    X, y = data
    coefficients, epsilon = np.zeros(len(y)), getattr(model, "epsilon", 0)
    coefficients[model.support_] = _dense(model.dual_coef_)[-1]
    rows, low, high = np.arange(len(y)), np.full(len(y), -model.C), np.full(len(y), model.C)
    if hasattr(model, "classes_"):
        rows = np.flatnonzero(np.isin(y, model.classes_[-2:]))
        y = np.where(y == model.classes_[1 if len(model.classes_) == 2 else -2], 1, -1)
        low, high = low * (y < 0), high * (y > 0)
    rows = rows[:_CHECKED_ROWS]
    errors, b = y[rows] - _outputs(model, X, X[rows])[:, -1], coefficients[rows]
    rise = (errors - np.where(b >= 0, epsilon, -epsilon))[b < high[rows] - 1e-6]
    fall = (errors + np.where(b <= 0, epsilon, -epsilon))[b > low[rows] + 1e-6]
    return rise.max(initial=0) - fall.min(initial=0) < _MOST_VIOLATION


def _fit(title: str, data: Source, name: str = "SVC", **options: Any) -> Workload:
    return Workload(
        f"{name} fit, {title}",
        data,
        lambda lib, rows: getattr(lib.svm, name)(**options).fit(*rows),
        _is_optimal,
    )


def _predict(title: str, data: Source, n_queries: int, name: str = "SVC") -> Workload:
    def check(rows: Data, answer: tuple[Any, np.ndarray]) -> bool:
        (model, got), X = answer, rows[0]
        outputs, got = _outputs(model, X, X[: min(n_queries, _CHECKED_ROWS)]), got[:_CHECKED_ROWS]
        if name == "SVR":
            return np.allclose(got, outputs[:, 0], atol=1e-4)
        first, second = np.triu_indices(len(model.classes_), 1)
        winners = np.where((outputs > 0) == (len(first) > 1), first, second)
        votes = [np.bincount(row).argmax() for row in winners]
        return np.mean(model.classes_[votes] == got) > 0.99

    return Workload(
        f"{name} predict, {title}",
        data,
        lambda lib, state: (state[0], state[0].predict(state[1])),
        check,
        lambda lib, rows: (getattr(lib.svm, name)().fit(*rows), rows[0][:n_queries]),
    )


WORKLOADS = [
    _fit("iris", real("iris")),
    _fit("digits", real("digits")),
    _fit("pendigits, C=10", real("pendigits"), C=10),
    _fit("adult, 12000 rows", real("adult", 12_000)),
    _fit("shuttle, 30000 rows", real("shuttle", 30_000)),
    _fit("1000 x 20", generated(1000, 20)),
    _fit("15000 x 10", generated(15_000, 10)),
    _fit("6000 x 30, C=100", generated(6000, 30), C=100),
    _fit("6000 x 100, float32", generated(6000, 100, 2, np.float32)),
    _fit("3000 x 784, 10 classes", generated(3000, 784, 10)),
    _fit("8000 x 16, 26 classes", generated(8000, 16, 26)),
    _fit("linear, 4000 x 20", generated(4000, 20), kernel="linear"),
    _fit("polynomial, 6000 x 50, 3 classes", generated(6000, 50, 3), kernel="poly"),
    _fit("sparse 3000 x 20000", words(3000, 20_000, unit=True)),
    _fit("california, 8000 rows", real("california", 8000), "SVR"),
    _predict("one row of digits", real("digits"), 1),
    _predict("pendigits", real("pendigits"), 10_000),
    _predict("5000 x 10", generated(5000, 10), 5000),
    _predict("3000 x 100, float32", generated(3000, 100, 2, np.float32), 3000),
    _predict("1500 x 784, 10 classes", generated(1500, 784, 10), 1500),
    _predict("4000 x 16, 26 classes", generated(4000, 16, 26), 4000),
    _predict("sparse 2000 x 20000", words(2000, 20_000, unit=True), 2000),
    _predict("california, 4000 rows", real("california", 4000), 4000, "SVR"),
]
