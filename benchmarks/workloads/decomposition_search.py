"""A scaler, PCA and nearest neighbours, searched over components and k with five folds."""

from typing import Any

import numpy as np
from sklearn.model_selection import cross_val_score

from benchmarks.workloads import Workload
from benchmarks.workloads._supervised import Data, Source, generated, real


def _scores_as_plain_fits(data: Data, search: Any) -> bool:
    plain = cross_val_score(search.best_estimator_, *data).mean()
    is_best = np.isclose(search.best_score_, search.cv_results_["mean_test_score"].max())
    return is_best and abs(plain - search.best_score_) < 2e-3


def _grid(title: str, data: Source, counts: list[int], ks: list[int]) -> Workload:
    def run(lib: Any, rows: Data) -> Any:
        pipeline = lib.pipeline.make_pipeline(
            lib.preprocessing.StandardScaler(),
            lib.decomposition.PCA(random_state=0),
            lib.neighbors.KNeighborsClassifier(),
        )
        grid = {"pca__n_components": counts, "kneighborsclassifier__n_neighbors": ks}
        return lib.model_selection.GridSearchCV(pipeline, grid, n_jobs=-1).fit(*rows)

    name = f"scaler, PCA, kNN, {len(counts)} counts x {len(ks)} k, {title}"
    return Workload(name, data, run, _scores_as_plain_fits)


WORKLOADS = [
    _grid("iris", real("iris"), [1, 2, 3, 4], [1, 3, 5, 7, 9]),
    _grid("digits", real("digits"), [5, 10, 20, 30, 40], list(range(1, 11))),
    _grid("10k x 100", generated(10_000, 100, 3), [5, 10, 20, 40], [1, 3, 5, 9, 15]),
    _grid("400 x 4096", generated(400, 4096, 4), [10, 25, 50, 100], [1, 3, 5]),
]
