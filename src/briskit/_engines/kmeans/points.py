"""The choice of points for some rows."""

from typing import Any

import numpy as np

from briskit._engines.kmeans.dense import DensePoints
from briskit._engines.kmeans.panels import PanelPoints, pass_seconds
from briskit._engines.kmeans.screened import ScreenedPoints
from briskit._engines.kmeans.sparse import SparsePoints
from briskit._engines.spatial.dense_blocks import PANEL_ROWS
from briskit._engines.spatial.metrics import as_dense
from briskit._engines.spatial.spaces import is_mostly_zeros
from briskit._runtime.arrays import Array
from briskit._runtime.threads import blocks, run_tasks

Points = PanelPoints | ScreenedPoints | SparsePoints

_SCREEN_SECONDS, _SCREEN_SECONDS_PER_ROW = 7e-5, 4e-9
_MOST_PANEL_VALUES = 1 << 22
_BATCH_VALUES = 1 << 19


def make_points(X: Any, n_centres: int) -> Points:
    """Return the points of an array or a canonical CSR matrix, for many passes over them."""
    if is_mostly_zeros(X):
        return SparsePoints(X)
    (n_rows, n_columns), X = X.shape, as_dense(X)
    is_light = (
        n_rows * (n_columns + 6) < _MOST_PANEL_VALUES
    )  # codes and their estimates are smaller
    is_quick = pass_seconds(X.shape, n_centres) < _SCREEN_SECONDS + n_rows * _SCREEN_SECONDS_PER_ROW
    return PanelPoints(X) if is_light and is_quick else ScreenedPoints(X)


def plain_points(X: Any) -> DensePoints | SparsePoints:
    """Return the points with no set-up, for one pass."""
    return DensePoints(X) if isinstance(X, np.ndarray) else SparsePoints(X)


def nearest_centres(X: Any, centres: Array) -> Array:
    """Return the label of each row's nearest float64 centre. Ties go to the lowest index."""
    if is_mostly_zeros(X):
        return SparsePoints(X).labeller()(centres)
    (n_rows, n_columns), k = X.shape, len(centres)
    length = min(n_rows, max(_BATCH_VALUES // (n_columns + 4), 8 * k))
    seconds, kind = _quickest_for_one_pass(length, n_columns, k)
    if length == n_rows:
        return kind(as_dense(X)).labeller()(centres)
    batches = blocks(n_rows, length)
    return np.concatenate(
        run_tasks(
            lambda batch: kind(as_dense(X[batch])).labeller()(centres),
            batches,
            seconds=seconds * len(batches),
        )
    )


def measure_rows(X: Any, centres: Array) -> Array:
    """Return the squared distance from each row to its nearest float64 centre."""
    return plain_points(X).squared_distances(centres, nearest_centres(X, centres))


def _quickest_for_one_pass(n_rows: int, n_columns: int, k: int) -> tuple[float, type[DensePoints]]:
    """Return the rough time, set-up included, of the best kind of points, and that kind."""
    by_pairs = n_rows * k * (1 + n_columns // 16 + n_columns % 16 / 5) * 1e-9
    measuring = pass_seconds((max(n_rows, PANEL_ROWS), n_columns), k)
    by_panels = 6e-6 + n_rows * n_columns * 3.5e-10 + measuring
    by_screen = 1e-4 + (n_rows + k) * (n_columns + 4) * 5e-10 + measuring / 5
    if by_pairs < min(by_panels, by_screen):
        return by_pairs, DensePoints
    return (by_panels, PanelPoints) if by_panels < by_screen else (by_screen, ScreenedPoints)
