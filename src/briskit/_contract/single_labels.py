"""The y of a classifier that predicts one label for each row."""

from typing import Any

import numpy as np

from briskit._contract.targets import encode_labels
from briskit._runtime.arrays import Array


def encode_single_labels(
    estimator: Any, y: Any, n_rows: int, kept: Array | None = None
) -> tuple[Array, Array]:
    """Return the sorted classes of the kept rows, and each such row's position among them."""
    classes, labels = encode_labels(estimator, y, n_rows)
    if len(classes) > 1:
        raise ValueError(
            f"y should be a 1d array, but has {len(classes)} columns. {type(estimator).__name__} "
            "predicts one label; wrap it in MultiOutputClassifier for several."
        )
    if kept is None:
        return classes[0], labels[0]
    present, positions = np.unique(labels[0, kept], return_inverse=True)
    return classes[0][present], positions


def predict_log_proba(self: Any, X: Any) -> Array:
    """Return the logarithm of what ``predict_proba`` gives for the rows of X."""
    with np.errstate(divide="ignore"):
        return np.log(self.predict_proba(X))


def require_two_classes(estimator: Any, classes: Array) -> None:
    """Refuse to separate fewer than two classes."""
    if len(classes) < 2:
        raise ValueError(
            f"{type(estimator).__name__} needs at least two classes, but the rows that count hold "
            f"only one class, {classes.tolist()[0]!r}."
        )


def batch_classes(known: Array | None, classes: Any) -> Array:
    """Return the classes of a ``partial_fit``: those ``known`` already, or else those given."""
    if classes is None:
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return known
    given = np.unique(classes)
    if known is not None and not np.array_equal(known, given):
        raise ValueError(
            f"classes={classes!r} is not the same as on the last call to partial_fit: {known!r}."
        )
    return given


def encode_among(estimator: Any, y: Any, n_rows: int, classes: Array) -> Array:
    """Return each row's position among classes that were fixed beforehand."""
    present, labels = encode_single_labels(estimator, y, n_rows)
    places = {label: place for place, label in enumerate(classes.tolist())}
    if strangers := [label for label in present.tolist() if label not in places]:
        raise ValueError(
            f"The labels {strangers} in y do not exist in the initial classes {classes.tolist()}. "
            "List every class in the first call to partial_fit."
        )
    return np.array([places[label] for label in present.tolist()], np.int64)[labels]
