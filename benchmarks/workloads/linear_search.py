"""Grids over the penalties of linear models, from the splitting to the refit."""

from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.workloads import INTELEX, Workload
from benchmarks.workloads.linear import NEWS, Data, Maker, generated, real


def _grid(name: str, what: str, data: Maker, values: np.ndarray, winners: list[int]) -> Workload:
    """Time a search, whose winner must be scikit-learn's.

    Where two are listed, the scores are so flat that the solvers' tolerances decide between them.
    """
    key = "C" if name == "LogisticRegression" else "alpha"

    def run(lib: ModuleType, data: Data) -> Any:
        model = getattr(lib.linear_model, name)()
        return lib.model_selection.GridSearchCV(model, {key: values}, n_jobs=-1).fit(*data)

    return Workload(
        f"{name}, {len(values)} values of {key}, {what}",
        data,
        run,
        lambda data, search: search.best_index_ in winners,
        without=(INTELEX,) * what.endswith("x 5,000"),  # its normal equations take minutes
    )


_RIDGE, _LASSO, _C = np.logspace(-2, 5, 30), np.logspace(-3, 0, 30), np.logspace(-4, 2, 20)

WORKLOADS = [
    _grid("Ridge", "diabetes", real("diabetes"), _RIDGE, [0]),
    _grid("Ridge", "100,000 x 50", generated(100_000, 50), _RIDGE, [13]),
    _grid("Ridge", "10,000 x 500", generated(10_000, 500), _RIDGE, [15]),
    _grid("Ridge", "300 x 5,000", generated(300, 5000), _RIDGE, [0]),
    _grid("Lasso", "california", real("california", scaled=True), _LASSO, [3]),
    _grid("Lasso", "100,000 x 50", generated(100_000, 50), _LASSO, [0]),
    _grid("Lasso", "200 x 2,000", generated(200, 2000), _LASSO[10:], [13]),
    _grid("ElasticNet", "10,000 x 200", generated(10_000, 200), _LASSO, [9]),
    _grid("LogisticRegression", "breast cancer", real("breast_cancer", scaled=True), _C, [11]),
    _grid("LogisticRegression", "digits", real("digits", scaled=True), _C, [8, 10]),
    _grid("LogisticRegression", "100,000 x 50", generated(100_000, 50, classes=2), _C, [14, 16]),
    _grid("LogisticRegression", "sparse 20,000 x 47,000", generated(*NEWS, classes=2), _C, [15]),
]
