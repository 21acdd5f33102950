"""The data of a search, and the rows of it that belong to one fold."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, indexable  # both are in the public reference

from briskit._runtime.arrays import Array


class Sample(NamedTuple):
    """Some rows of features, with their targets if there are any."""

    X: Any
    y: Any


class Metadata:
    """Keyword arguments, of which those with one entry for each row are cut along with the rows."""

    def __init__(self, values: Mapping[str, Any], X: Any) -> None:
        n_rows = _length(X) if values else None
        self._per_row = {name for name, value in values.items() if _length(value) == n_rows}
        self.values = {
            name: indexable(value)[0] if name in self._per_row else value
            for name, value in values.items()
        }

    def cut(self, rows: Array) -> dict[str, Any]:
        """Return the arguments for the given rows."""
        return {name: self.cut_one(name, rows) for name in self.values}

    def cut_one(self, name: str, rows: Array) -> Any:
        """Return the named argument for the given rows."""
        return _take(self.values[name], rows) if name in self._per_row else self.values[name]


class Dataset(NamedTuple):
    """Everything that is cut into folds."""

    X: Any
    y: Any
    fit_params: Metadata
    score_params: Mapping[str, Metadata]
    """By the name of the scorer."""
    trains: Sequence[Array]
    """The training rows of every split, if an estimator can share work between them."""
    memo: dict[Any, Any]


class Fold:
    """One split of a data set."""

    def __init__(self, data: Dataset, number: int, train: Any, test: Any) -> None:
        self.data, self.number = data, number
        self.train, self.test = _positions(train), _positions(test)

    def cut(self, rows: Array, is_pairwise: bool) -> Sample:
        """Return a new copy of the given rows. A pairwise X keeps the training columns only."""
        X, y = self.data.X, self.data.y
        X = _take_block(X, rows, self.train) if is_pairwise else _take(X, rows)
        return Sample(X, None if y is None else _take(y, rows))


def choose_splitter(cv: Any, estimator: Any, y: Any) -> Any:
    """Return the splitter that ``cv`` stands for, which is stratified if there are classes."""
    with np.errstate(invalid="ignore"):  # huge floats are cast to see whether they are labels
        return check_cv(cv, y, classifier=is_classifier(estimator))


def training_positions(X: Any, splits: Sequence[tuple[Any, Any]]) -> list[Array]:
    """Return the training rows of every split, or nothing if X has no rows to count."""
    n_rows = _length(X)
    return [as_positions(train, n_rows) for train, _ in splits] if n_rows else []


def count_values(X: Any) -> int:
    """Return how many entries X stores. Those of a list of rows are reckoned from its first."""
    if sparse.issparse(X):
        return X.nnz
    if hasattr(X, "shape"):
        return math.prod(X.shape)
    return len(X) * (_length(X[0]) or 1) if isinstance(X, (list, tuple)) and X else 0


def as_positions(rows: Any, n_rows: int) -> Array:
    """Return one side of a split as positions from 0 that a kernel can trust."""
    positions = _positions(rows)
    if positions.ndim != 1 or positions.dtype.kind not in "iu":
        raise IndexError("Each side of a split must be a list of row numbers, or a mask.")
    lowest = positions.min(initial=0)
    if lowest < -n_rows or positions.max(initial=0) >= n_rows:
        raise IndexError(f"A split holds a row number that is out of bounds for {n_rows} rows.")
    return positions.astype(np.int64, copy=False) % n_rows if lowest < 0 else positions


def _positions(rows: Any) -> Array:
    rows = np.asarray(rows)
    if rows.dtype == bool:
        return np.flatnonzero(rows)
    return rows if rows.size else rows.astype(np.intp)


def _length(value: Any) -> int | None:
    if isinstance(value, (str, bytes, Mapping)) or hasattr(value, "fit"):
        return None
    if hasattr(value, "shape"):
        return value.shape[0] if len(value.shape) else None
    if hasattr(value, "__len__"):
        return len(value)
    return _length(np.asarray(value)) if hasattr(value, "__array__") else None


def _take(values: Any, rows: Array) -> Any:
    if type(values) is np.ndarray:
        return values.take(rows, axis=0) if values.flags.c_contiguous else values[rows]
    if hasattr(values, "iloc"):
        return values.take(rows)
    return _safe_indexing(values, rows)


def _take_block(X: Any, rows: Array, columns: Array) -> Any:
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) < 2 or shape[0] != shape[1]:
        found = f"has shape {shape}" if shape else f"is a {type(X).__name__}"
        raise ValueError(
            "The estimator takes precomputed distances or kernel values, so X must be a square "
            f"array or sparse matrix, but it {found}."
        )
    return (X if sparse.issparse(X) else np.asarray(X))[np.ix_(rows, columns)]
