"""LinearSVC. A fit counts if no small move along its own coefficients lowers the objective."""

from typing import Any

import numpy as np

from benchmarks.workloads import INTELEX, Workload
from benchmarks.workloads._supervised import Data, Source, generated, real, words


def _objective(data: Data, model: Any, stretch: float) -> float:
    X, y = data
    theta = stretch * np.column_stack([model.coef_, model.intercept_])
    scores, is_own = X @ theta[:, :-1].T + theta[:, -1], y[:, None] == model.classes_[-len(theta) :]
    if model.multi_class == "ovr":
        hinges = np.maximum(1 - np.where(is_own, scores, -scores), 0)
        loss = (hinges if model.loss == "hinge" else hinges**2).sum()
    else:
        loss = ((scores + ~is_own).max(axis=1) - scores[is_own]).sum()
    return model.C * loss + (abs(theta) if model.penalty == "l1" else theta**2 / 2).sum()


def _is_optimal(data: Data, model: Any) -> bool:
    least = min(_objective(data, model, stretch) for stretch in (0.9, 0.99, 1.01, 1.1))
    return _objective(data, model, 1) < 1.001 * least


def _fit(title: str, data: Source, **options: Any) -> Workload:
    return Workload(
        f"LinearSVC fit, {title}",
        data,
        lambda lib, rows: lib.svm.LinearSVC(**options).fit(*rows),
        _is_optimal,
        without=(INTELEX,),
    )


def _embeddings() -> Data:
    rng = np.random.default_rng(0)
    X = 0.3 * rng.normal(size=(400, 768)) + rng.normal(size=(400, 20)) @ rng.normal(size=(20, 768))
    return X, (X[:, :5] + rng.normal(size=(400, 5))).argmax(axis=1)


WORKLOADS = [
    _fit("iris", real("iris")),
    _fit("digits", real("digits")),
    _fit("adult", real("adult")),
    _fit("100000 x 50", generated(100_000, 50)),
    _fit("1000 x 3000", generated(1000, 3000)),
    _fit("400 x 768, 5 classes, correlated", _embeddings),
    _fit("sparse 20000 x 50000, 10 classes", words(20_000, 50_000, 10, unit=True)),
    _fit("sparse 100000 x 20000", words(100_000, 20_000, unit=True)),
    _fit("L1, 20000 x 100", generated(20_000, 100), penalty="l1"),
    _fit("L1, sparse 20000 x 50000", words(20_000, 50_000, unit=True), penalty="l1"),
    _fit("hinge, 30000 x 30", generated(30_000, 30), loss="hinge"),
    _fit("hinge, sparse 20000 x 50000", words(20_000, 50_000, unit=True), loss="hinge"),
    _fit("Crammer-Singer, pendigits", real("pendigits"), multi_class="crammer_singer"),
]
