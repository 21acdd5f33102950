"""The choice of points for some rows."""

from typing import Any

import numpy as np

from briskit._engines.kmeans.dense import DensePoints
from briskit._engines.kmeans.screened import ScreenedPoints
from briskit._engines.kmeans.sparse import SparsePoints
from briskit._engines.spatial.spaces import is_mostly_zeros
from briskit._runtime.arrays import Array
from briskit._runtime.threads import blocks, run_tasks

Points = DensePoints | SparsePoints

_LONGEST_PLAIN_PASS = 2e-4
_BATCH_VALUES = 1 << 19


def make_points(X: Any, n_centres: int) -> Points:
    """Return the points of an array or a canonical CSR matrix, for many passes over them."""
    if is_mostly_zeros(X):
        return SparsePoints(X)
    X = X if isinstance(X, np.ndarray) else X.toarray()
    is_small = _plain_seconds(X.shape, n_centres) < _LONGEST_PLAIN_PASS / 2
    return DensePoints(X) if is_small else ScreenedPoints(X)


def plain_points(X: Any) -> Points:
    """Return the points with no set-up, for one pass."""
    return DensePoints(X) if isinstance(X, np.ndarray) else SparsePoints(X)


def nearest_centres(X: Any, centres: Array) -> Array:
    """Return the label of each row's nearest float64 centre. Ties go to the lowest index."""
    if is_mostly_zeros(X):
        return SparsePoints(X).labeller()(centres)
    n_rows, n_columns = X.shape
    # Encoding a row, or a centre, costs as much as measuring it against several others.
    is_plain = min(n_rows, len(centres)) * (2 + n_columns / 16) < 2 * n_columns + 8

    def label(batch: slice) -> Array:
        rows = X[batch] if isinstance(X, np.ndarray) else X[batch].toarray()
        is_small = _plain_seconds(rows.shape, len(centres)) < _LONGEST_PLAIN_PASS
        return (DensePoints if is_plain or is_small else ScreenedPoints)(rows).labeller()(centres)

    batches = blocks(n_rows, max(_BATCH_VALUES // (n_columns + 4), 8 * len(centres)))
    return np.concatenate(run_tasks(label, batches, seconds=_plain_seconds(X.shape, len(centres))))


def measure_rows(X: Any, centres: Array) -> Array:
    """Return the squared distance from each row to its nearest float64 centre."""
    return plain_points(X).squared_distances(centres, nearest_centres(X, centres))


def _plain_seconds(shape: tuple[int, ...], n_centres: int) -> float:
    return shape[0] * n_centres * (2 + shape[1] / 16) * 1e-9
