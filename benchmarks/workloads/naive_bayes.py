"""Naive Bayes. An answer counts if its probabilities are the textbook's."""

from typing import Any

import numpy as np
from scipy import sparse, special, stats

from benchmarks.workloads import INTELEX, Workload
from benchmarks.workloads._supervised import Data, Source, generated, real, words

_CHECKED_ROWS = 50


def _counts(n_rows: int, n_columns: int, n_classes: int) -> Source:
    def make() -> Data:
        rng = np.random.default_rng(0)
        y = rng.integers(n_classes, size=n_rows)
        return rng.binomial(7, rng.uniform(0.3, 0.6, (n_classes, n_columns))[y]), y

    return make


def _log_likelihoods(name: str, members: Any, queries: np.ndarray) -> np.ndarray:
    if name == "GaussianNB":
        normal = stats.norm(members.mean(0, float), members.std(0, float))
        return normal.logpdf(queries).sum(axis=1)
    if name == "MultinomialNB":
        counts = np.ravel(members.sum(axis=0)) + 1
        return queries @ np.log(counts / counts.sum())
    return np.log([(members == row).sum(axis=0) + 1 for row in queries]).sum(axis=1) - (
        queries.shape[1] * np.log(len(members) + 8)
    )


def _is_textbook(data: Data, model: Any) -> bool:
    X, y = data
    queries = X[:_CHECKED_ROWS].toarray() if sparse.issparse(X) else X[:_CHECKED_ROWS]
    joint = [
        _log_likelihoods(type(model).__name__, X[y == label], queries) + np.log(np.mean(y == label))
        for label in model.classes_
    ]
    return np.allclose(model.predict_proba(queries), special.softmax(joint, axis=0).T, atol=1e-3)


def _fit(name: str, title: str, data: Source) -> Workload:
    return Workload(
        f"{name} fit, {title}",
        data,
        lambda lib, rows: getattr(lib.naive_bayes, name)().fit(*rows),
        _is_textbook,
        without=(INTELEX,),
    )


def _use(name: str, method: str, title: str, data: Source, n_rows: int | None = None) -> Workload:
    return Workload(
        f"{name} {method}, {title}",
        data,
        lambda lib, state: (state[0], getattr(state[0], method)(state[1])),
        lambda rows, answer: _is_textbook(rows, answer[0]),
        lambda lib, rows: (getattr(lib.naive_bayes, name)().fit(*rows), rows[0][:n_rows]),
        without=(INTELEX,),
    )


WORKLOADS = [
    _fit("GaussianNB", "iris", real("iris")),
    _fit("GaussianNB", "300000 x 20", generated(300_000, 20)),
    _fit("GaussianNB", "20000 x 300, 26 classes, float32", generated(20_000, 300, 26, np.float32)),
    _use("GaussianNB", "predict", "one row", real("iris"), 1),
    _use("GaussianNB", "predict_proba", "100000 x 20, 5 classes", generated(100_000, 20, 5)),
    _fit("MultinomialNB", "sparse 5000 x 10000", words(5000, 10_000)),
    _fit("MultinomialNB", "sparse 100000 x 50000, 20 classes", words(100_000, 50_000, 20)),
    _fit("MultinomialNB", "50000 x 100, 5 classes", _counts(50_000, 100, 5)),
    _use("MultinomialNB", "predict", "one sparse row", words(5000, 10_000), 1),
    _use("MultinomialNB", "predict", "sparse 100000 x 50000", words(100_000, 50_000)),
    _use("MultinomialNB", "predict_proba", "sparse, 20 classes", words(50_000, 50_000, 20)),
    _use("MultinomialNB", "predict", "50000 x 100, 5 classes", _counts(50_000, 100, 5)),
    _fit("CategoricalNB", "100000 x 30, 4 classes", _counts(100_000, 30, 4)),
    _use("CategoricalNB", "predict", "100000 x 30, 4 classes", _counts(100_000, 30, 4)),
]
