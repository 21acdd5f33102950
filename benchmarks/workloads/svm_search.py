"""Grids over ``C`` and ``gamma``, with five folds and the refit."""

from typing import Any

import numpy as np
from sklearn.model_selection import cross_val_score

from benchmarks.workloads import Workload
from benchmarks.workloads._supervised import Data, Source, generated, real


def _scores_as_plain_fits(data: Data, search: Any) -> bool:
    means = search.cv_results_["mean_test_score"]
    plain = cross_val_score(search.best_estimator_, *data).mean()
    return np.isclose(search.best_score_, means.max()) and abs(plain - search.best_score_) < 2e-3


def _grid(title: str, data: Source, gammas: list[float], name: str = "SVC") -> Workload:
    grid = {"C": [0.1, 1, 10, 100], "gamma": gammas}
    return Workload(
        f"{name}, 4 C x {len(gammas)} gamma, {title}",
        data,
        lambda lib, rows: lib.model_selection.GridSearchCV(
            getattr(lib.svm, name)(), grid, n_jobs=-1
        ).fit(*rows),
        _scores_as_plain_fits,
    )


WORKLOADS = [
    _grid("iris", real("iris"), [0.001, 0.01, 0.1, 1]),
    _grid("digits", real("digits"), [0.001, 0.003, 0.01, 0.03]),
    _grid("3000 x 20", generated(3000, 20), [0.003, 0.03, 0.3]),
    _grid("1200 x 400, 3 classes", generated(1200, 400, 3), [0.0003, 0.001, 0.003]),
    _grid("california, 2000 rows", real("california", 2000), [0.01, 0.1, 1], "SVR"),
]
