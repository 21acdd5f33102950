"""Scores of predictions, from the size of one fold of iris to a million rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.workloads import INTELEX, Workload

_NAMES = np.array(["setosa", "versicolor", "virginica"])
_REFERENCES = {
    "accuracy_score": lambda truth, predicted: np.mean(truth == predicted),
    "mean_absolute_error": lambda truth, predicted: np.mean(abs(truth - predicted)),
    "mean_squared_error": lambda truth, predicted: np.mean((truth - predicted) ** 2),
    "root_mean_squared_error": lambda truth, predicted: np.mean((truth - predicted) ** 2) ** 0.5,
    "r2_score": lambda truth, predicted: 1 - np.mean((truth - predicted) ** 2) / np.var(truth),
}


def _workload(metric: str, n_rows: int, kind: str, convert: Callable = np.asarray) -> Workload:
    def data() -> list[Any]:
        rng, shape = np.random.default_rng(0), (2, n_rows)
        pair = rng.integers(3, size=shape) if metric == "accuracy_score" else rng.random(shape)
        return [convert(y) for y in pair]

    return Workload(
        f"{metric}, {n_rows:,} {kind}",
        data,
        run=lambda lib, pair: getattr(lib.metrics, metric)(*pair),
        check=lambda pair, score: np.isclose(score, _REFERENCES[metric](*map(np.asarray, pair))),
        without=(INTELEX,),  # it leaves these functions as they are
    )


WORKLOADS = [
    *(_workload(metric, n_rows, "rows") for metric in _REFERENCES for n_rows in (30, 1_000_000)),
    _workload("accuracy_score", 300, "strings", _NAMES.take),
    _workload("accuracy_score", 50_000, "strings in a Series", lambda y: pd.Series(_NAMES[y])),
    _workload("r2_score", 300, "rows in a Series", pd.Series),
    _workload("r2_score", 100_000, "float32", np.float32),
    _workload("mean_squared_error", 400_000, "values in 4 outputs", lambda y: y.reshape(-1, 4)),
]
