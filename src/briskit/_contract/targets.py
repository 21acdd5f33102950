"""Checks on the y of a fit."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from briskit._contract.inputs import Accept, check_matrix
from briskit._contract.lazy_inputs import refuse_lazy
from briskit._contract.notices import warn
from briskit._runtime.arrays import Array

_LONGEST_LOOKUP = 1 << 16


def check_numeric_targets(estimator: Any, y: Any, n_rows: int) -> Array:
    """Return finite float64 or float32 targets, one or several for each row."""
    targets = _as_targets(estimator, y, n_rows)
    table = y if targets.ndim == 2 and hasattr(y, "columns") else targets.reshape(n_rows, -1)
    return check_matrix(table, Accept(), "y").reshape(targets.shape)


def encode_labels(estimator: Any, y: Any, n_rows: int) -> tuple[list[Array], Array]:
    """Return each output's sorted classes, and a row of positions among them for each output."""
    labels = _as_targets(estimator, y, n_rows)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected; pass y.ravel()."
        warn(message, DataConversionWarning)
    classes, codes = zip(*map(_encode_column, labels.reshape(n_rows, -1).T), strict=True)
    return list(classes), np.array(codes, np.int64)


def _as_targets(estimator: Any, y: Any, n_rows: int) -> Array:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    refuse_lazy("This call", y)
    targets = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if targets.ndim not in (1, 2) or len(targets) != n_rows or targets.size == 0:
        raise ValueError(
            f"X has {n_rows} rows and y has shape {targets.shape}: inconsistent numbers of "
            "samples. Give one target, or one row of targets, for each row of X."
        )
    return targets


def _encode_column(labels: Array) -> tuple[Array, Array]:
    if labels.dtype.kind == "O":
        return _encode_objects(labels)
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < _LONGEST_LOOKUP:
        positions = labels.astype(np.intp)
        is_present = np.bincount(positions) > 0
        return np.flatnonzero(is_present).astype(labels.dtype), (is_present.cumsum() - 1)[positions]
    classes = np.unique(labels)
    if labels.dtype.kind in "fc":
        check_matrix(classes[:, None], Accept(), "y")
        if (classes != classes.round()).any():
            raise ValueError(
                "Unknown label type: y holds continuous values, and a classifier needs classes. "
                "Use a regressor, or turn the values into labels."
            )
    return classes, classes.searchsorted(labels)


def _encode_objects(labels: Array) -> tuple[Array, Array]:
    listed = labels.tolist()
    distinct = set(listed)
    if not all(isinstance(label, str) for label in distinct):
        odd = next(label for label in distinct if not isinstance(label, str))
        raise ValueError(
            f"Unknown label type: y holds objects, such as {odd!r}, that are not strings. Drop the "
            "rows with no label, and give numeric labels a numeric type, as in y.astype(int)."
        )
    positions = {label: position for position, label in enumerate(sorted(distinct))}
    codes = np.fromiter(map(positions.__getitem__, listed), np.int64, len(listed))
    return np.array(list(positions), object), codes
