"""Parameter searches over trees and forests, from the splitting to the refit."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.workloads import INTELEX, Workload
from benchmarks.workloads.trees import Data, classes, real

_SIZES = {"n_estimators": [10, 25, 50], "max_depth": [4, 8, 12, None]}


def _search(model: str, grid: Any, cv: int = 5) -> Callable[[ModuleType, Data], Any]:
    def run(lib: ModuleType, data: Data) -> Any:
        estimator = getattr(lib.tree if "Tree" in model else lib.ensemble, model)(random_state=0)
        return lib.model_selection.GridSearchCV(estimator, grid, cv=cv, n_jobs=-1).fit(*data)

    return run


def _validate(lib: ModuleType, data: Data) -> Any:
    model = lib.tree.DecisionTreeClassifier(max_depth=4, random_state=0)
    return lib.model_selection.cross_validate(model, *data, scoring=["f1", "recall", "roc_auc"])


def _reaches(floor: float) -> Callable[[Data, Any], bool]:
    """Check the best score against a floor just under scikit-learn's."""
    return lambda data, search: search.best_score_ >= floor


WORKLOADS = [
    Workload(
        "forest grid of 12 sizes and depths, digits",
        real("digits"),
        _search("RandomForestClassifier", _SIZES),
        _reaches(0.96),
    ),
    Workload(
        "forest grid of 12 sizes and depths, 4000 x 20",
        classes(4000, 20),
        _search("RandomForestClassifier", _SIZES, cv=3),
        _reaches(0.89),
    ),
    Workload(
        "regression forest grid of 12 sizes and depths, wine quality",
        real("wine_quality"),
        _search("RandomForestRegressor", _SIZES, cv=3),
        _reaches(0.48),
    ),
    Workload(
        "forest grid of 6 leaf sizes and column counts, breast cancer",
        real("breast_cancer"),
        _search(
            "RandomForestClassifier", {"min_samples_leaf": [1, 3, 9], "max_features": [3, 9]}, cv=3
        ),
        _reaches(0.95),
    ),
    Workload(
        "tree grid of 20 pruning strengths, california",
        real("california"),
        _search("DecisionTreeRegressor", {"ccp_alpha": np.geomspace(1e-5, 1e-2, 20)}, cv=3),
        _reaches(0.685),
        without=(INTELEX,),
    ),
    Workload(
        "tree grid of 30 depths and criteria, pendigits",
        real("pendigits"),
        _search(
            "DecisionTreeClassifier", {"max_depth": range(2, 17), "criterion": ["gini", "entropy"]}
        ),
        _reaches(0.955),
        without=(INTELEX,),
    ),
    Workload(
        "tree cross_validate by three scores, breast cancer",
        real("breast_cancer"),
        _validate,
        lambda data, scores: min(scores[f"test_{n}"].mean() for n in ("f1", "roc_auc")) > 0.87,
        without=(INTELEX,),
    ),
]
