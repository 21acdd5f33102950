"""Multilayer perceptrons, for a fixed number of epochs. A fit counts if its loss is low enough."""

from typing import Any

import numpy as np

from benchmarks.workloads import INTELEX, Workload
from benchmarks.workloads._supervised import Data, Source, generated, real, words


def _model(lib: Any, name: str, **options: Any) -> Any:
    return getattr(lib.neural_network, name)(random_state=0, **options)


def _fit(
    title: str, data: Source, loss: float, name: str = "MLPClassifier", **options: Any
) -> Workload:
    """``loss`` is what scikit-learn 1.9 reaches."""
    return Workload(
        f"{name} fit, {title}",
        data,
        lambda lib, rows: _model(lib, name, **options).fit(*rows),
        lambda _, model: model.loss_ < 1.05 * loss,
        without=(INTELEX,),
    )


def _predict(title: str, data: Source, n_rows: int) -> Workload:
    def check(rows: Data, answer: tuple[Any, np.ndarray]) -> bool:
        (model, got), X = answer, rows[0][:n_rows]
        hidden = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
        return np.mean((hidden @ model.coefs_[1] + model.intercepts_[1]).argmax(1) == got) > 0.999

    return Workload(
        f"MLPClassifier predict, {title}",
        data,
        lambda lib, state: (state[0], state[0].predict(state[1])),
        check,
        lambda lib, rows: (_model(lib, "MLPClassifier", max_iter=1).fit(*rows), rows[0][:n_rows]),
        without=(INTELEX,),
    )


WORKLOADS = [
    _fit("iris", real("iris"), 0.13),
    _fit("digits", real("digits"), 0.00483),
    _fit("adult, 10 epochs", real("adult"), 0.295, max_iter=10),
    _fit("pendigits, early stopping", real("pendigits"), 0.0216, early_stopping=True),
    _fit("10000 x 50, float32, 20 epochs", generated(10_000, 50, 3, np.float32), 0.21, max_iter=20),
    _fit("5000 x 784, 10 classes, 10 epochs", generated(5000, 784, 10), 0.346, max_iter=10),
    _fit("sparse 3000 x 10000, 3 epochs", words(3000, 10_000, 4, unit=True), 1.28, max_iter=3),
    _fit(
        "layers 256 and 128",
        generated(5000, 50),
        0.0926,
        hidden_layer_sizes=(256, 128),
        max_iter=10,
    ),
    _fit("SGD and tanh", generated(5000, 20), 0.532, solver="sgd", activation="tanh", max_iter=30),
    _fit("L-BFGS", generated(3000, 20, 3), 0.0787, solver="lbfgs", max_iter=30),
    _fit("california, 20 epochs", real("california"), 0.173, "MLPRegressor", max_iter=20),
    _predict("one row of digits", real("digits"), 1),
    _predict("100000 x 20, 5 classes", generated(100_000, 20, 5), 100_000),
]
