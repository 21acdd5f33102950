"""Decision trees, bagging and random forests: fitting and predicting."""

import pickle
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets

from benchmarks.workloads import INTELEX, Workload, real_data

Data = tuple[Any, Any]
Make = Callable[[ModuleType], Any]


def classes(n_rows: int, n_columns: int, n_classes: int = 2) -> Callable[[], Data]:
    """Return a maker of continuous columns, a third of them informative, and labels."""
    return lambda: datasets.make_classification(
        n_rows, n_columns, n_informative=n_columns // 3, n_classes=n_classes, random_state=0
    )


def numbers(n_rows: int, n_columns: int) -> Callable[[], Data]:
    """Return a maker of Friedman's first regression problem."""
    return lambda: datasets.make_friedman1(n_rows, n_columns, noise=1.0, random_state=0)


def real(name: str) -> Callable[[], Data]:
    """Return a maker of a real data set, bundled with scikit-learn or in ``BRISKIT_DATA``."""
    load = getattr(datasets, f"load_{name}", None)

    def shuffled() -> Data:
        X, y = load(return_X_y=True)  # type: ignore[misc]
        order = np.random.default_rng(0).permutation(len(y))
        return X[order], y[order]

    return shuffled if load else lambda: real_data(name)


def _converted(make: Callable[[], Data], convert: Callable[[Any], Any]) -> Callable[[], Data]:
    def converted() -> Data:
        X, y = make()
        return convert(X), y

    return converted


def _with_gaps(X: Any) -> Any:
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


def _ensemble(name: str, n_trees: int, **settings: Any) -> Make:
    return lambda lib: getattr(lib.ensemble, name)(
        n_estimators=n_trees, n_jobs=-1, random_state=0, **settings
    )


def _forest(n_trees: int = 100, **settings: Any) -> Make:
    return _ensemble("RandomForestClassifier", n_trees, **settings)


def _regression_forest(n_trees: int = 100, **settings: Any) -> Make:
    return _ensemble("RandomForestRegressor", n_trees, **settings)


def _tree(task: str, **settings: Any) -> Make:
    return lambda lib: getattr(lib.tree, f"DecisionTree{task}")(random_state=0, **settings)


def _multiway(name: str) -> Make:
    """scikit-learn has neither ID3 nor C4.5, and its nearest is CART with their criterion."""
    cart = _tree("Classifier", criterion="entropy")
    return lambda lib: getattr(lib.tree, name)() if hasattr(lib.tree, name) else cart(lib)


def _export(name: str, lib: ModuleType, tree: Any) -> Any:
    return getattr(lib.tree, name)(tree, max_depth=2)


def _part(data: Data, *, is_test: bool) -> Data:
    """Return the last fifth of the rows for testing, or the others for training."""
    first_test = len(data[1]) * 4 // 5
    rows = slice(first_test, None) if is_test else slice(first_test)
    return data[0][rows], data[1][rows]


def _score(y: Any, predicted: Any) -> float:
    """Return the accuracy of whole numbers, and else R²."""
    if y.dtype.kind in "iu" and predicted.dtype.kind in "iu":
        return np.mean(predicted == y)
    return 1 - np.mean((predicted - y) ** 2) / np.var(y)


def _fit(name: str, data: Callable[[], Data], make: Make, floor: float, **more: Any) -> Workload:
    """Time a fit, whose test score must reach a floor just under scikit-learn's."""

    def check(data: Data, model: Any) -> bool:
        X, y = _part(data, is_test=True)
        return _score(y, model.predict(X)) >= floor

    return Workload(
        name,
        data,
        setup=lambda lib, data: _part(data, is_test=False),
        run=lambda lib, training: make(lib).fit(*training),
        check=check,
        **more,
    )


def _predict(
    name: str, data: Callable[[], Data], make: Make, floor: float, copies: int = 1, **more: Any
) -> Workload:
    """Time the prediction of the test rows, repeated ``copies`` times."""

    def setup(lib: ModuleType, data: Data) -> tuple[Any, Any]:
        X = _part(data, is_test=True)[0]
        model = make(lib).fit(*_part(data, is_test=False))
        return model, np.tile(X, (copies, 1)) if copies > 1 else X

    def check(data: Data, predicted: Any) -> bool:
        return _score(np.tile(_part(data, is_test=True)[1], copies), predicted) >= floor

    return Workload(name, data, lambda lib, state: state[0].predict(state[1]), check, setup, **more)


_NO_INTELEX = {"without": (INTELEX,)}  # it hands these to scikit-learn
_WORDS = _converted(real("sms_spam"), sparse.csr_array)
_FRAME = _converted(real("breast_cancer"), pd.DataFrame)

WORKLOADS = [
    _fit("forest fit, iris", real("iris"), _forest(), 0.92),
    _fit("forest fit, breast cancer data frame", _FRAME, _forest(), 0.92),
    _fit("forest fit, digits", real("digits"), _forest(), 0.96),
    _fit("forest fit, pendigits", real("pendigits"), _forest(), 0.985),
    _fit("forest fit, adult", real("adult"), _forest(50), 0.85),
    _fit("forest fit, shuttle, out-of-bag score", real("shuttle"), _forest(oob_score=True), 0.999),
    _fit("forest fit, sparse SMS words", _WORDS, _forest(), 0.97, **_NO_INTELEX),
    _fit("forest fit, 20000 x 30", classes(25_000, 30), _forest(30), 0.915),
    _fit(
        "forest fit, 200000 x 20 float32, depth 10",
        _converted(classes(250_000, 20), np.float32),
        _forest(10, max_depth=10),
        0.885,
    ),
    _fit("forest fit, 2000 x 1000, 5 classes", classes(2500, 1000, 5), _forest(50), 0.2),
    _fit(
        "forest fit, 10000 x 30, entropy",
        classes(12_500, 30, 3),
        _forest(30, criterion="entropy"),
        0.88,
        **_NO_INTELEX,
    ),
    _fit(
        "forest fit, 10000 x 30, missing values",
        _converted(classes(12_500, 30), _with_gaps),
        _forest(30),
        0.875,
        **_NO_INTELEX,
    ),
    _fit("regression forest fit, diabetes", real("diabetes"), _regression_forest(), 0.35),
    _fit("regression forest fit, california", real("california"), _regression_forest(30), 0.795),
    _fit("regression forest fit, wine quality", real("wine_quality"), _regression_forest(), 0.55),
    _fit(
        "regression forest fit, 50000 x 20, leaves of 5",
        numbers(62_500, 20),
        _regression_forest(10, min_samples_leaf=5, max_features=0.33),
        0.9,
    ),
    _fit(
        "bagging fit, 5000 x 20",
        classes(6250, 20),
        _ensemble("BaggingClassifier", 30),
        0.88,
        **_NO_INTELEX,
    ),
    _fit("tree fit, iris", real("iris"), _tree("Classifier"), 0.92, **_NO_INTELEX),
    _fit("tree fit, adult", real("adult"), _tree("Classifier"), 0.81, **_NO_INTELEX),
    _fit("tree fit, 50000 x 30", classes(62_500, 30), _tree("Classifier"), 0.895, **_NO_INTELEX),
    _fit(
        "regression tree fit, california, pruned",
        real("california"),
        _tree("Regressor", ccp_alpha=3e-4),
        0.7,
        **_NO_INTELEX,
    ),
    _fit(
        "regression tree fit, 10000 x 10, absolute error",
        numbers(12_500, 10),
        _tree("Regressor", criterion="absolute_error"),
        0.755,
        **_NO_INTELEX,
    ),
    _fit(
        "tree fit, sparse SMS words, entropy",
        _WORDS,
        _tree("Classifier", criterion="entropy"),
        0.94,
        **_NO_INTELEX,
    ),
    _fit(
        "regression bagging fit, california",
        real("california"),
        _ensemble("BaggingRegressor", 10),
        0.77,
        **_NO_INTELEX,
    ),
    _fit(
        "ID3 fit, 20000 x 20, beside an entropy tree",
        classes(25_000, 20),
        _multiway("ID3Classifier"),
        0.83,
        **_NO_INTELEX,
    ),
    _fit(
        "C4.5 fit, pendigits, beside an entropy tree",
        real("pendigits"),
        _multiway("C45Classifier"),
        0.94,
        **_NO_INTELEX,
    ),
    Workload(
        "forest pickle and load, pendigits",
        real("pendigits"),
        setup=lambda lib, data: _forest()(lib).fit(*data),
        run=lambda lib, model: pickle.loads(pickle.dumps(model)),
        check=lambda data, model: _score(data[1], model.predict(data[0])) > 0.999,
        **_NO_INTELEX,
    ),
    *(
        Workload(
            f"{name}, three levels of a tree of adult",
            real("adult"),
            setup=lambda lib, data: _tree("Classifier")(lib).fit(*data),
            run=partial(_export, name),
            check=lambda data, text: str(text).count("<=") == 7,
            **_NO_INTELEX,
        )
        for name in ("export_text", "export_graphviz", "plot_tree")
    ),
    Workload(
        "forest predict, one row of digits",
        real("digits"),
        setup=lambda lib, data: (_forest()(lib).fit(*data), data[0][:1]),
        run=lambda lib, state: state[0].predict(state[1]),
        check=lambda data, predicted: predicted == data[1][:1],
    ),
    _predict("forest predict, 360 rows of digits", real("digits"), _forest(), 0.96),
    _predict("forest predict, 44000 rows of pendigits", real("pendigits"), _forest(), 0.985, 20),
    _predict("forest predict, 9800 rows of adult", real("adult"), _forest(50), 0.85),
    _predict("forest predict, 100000 x 30", classes(25_000, 30), _forest(30), 0.915, 20),
    _predict("forest predict, sparse SMS words", _WORDS, _forest(), 0.97, **_NO_INTELEX),
    _predict(
        "regression forest predict, 41000 rows of california",
        real("california"),
        _regression_forest(30),
        0.795,
        10,
    ),
    _predict(
        "tree predict, 1000000 x 20",
        classes(25_000, 20),
        _tree("Classifier"),
        0.835,
        200,
        **_NO_INTELEX,
    ),
]
