"""What a table's leading axes leave unexplained, and which of them are only rounding."""

import numpy as np

from briskit._engines.svd.axes import Axes
from briskit._engines.svd.matrix import Table
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_VALUES = 1 << 17
_ARITHMETIC = 1e-14


def left_over(table: Table, axes: Axes, count: int) -> float:
    """Return the sum of squares of the centred rows beside the first ``count`` axes."""
    X = table.X
    if len(axes.values) == min(X.shape):
        return float(axes.values[count:] @ axes.values[count:])
    total = float(table.variances.sum()) * X.shape[0]
    difference = total - float(axes.values[:count] @ axes.values[:count])
    if difference > (1e-3 if X.dtype == np.float32 else 1e-7) * total or not isinstance(
        X, np.ndarray
    ):
        return max(difference, 0.0)
    vectors = axes.vectors[:count]

    def measure(cut: slice) -> float:
        rows = X[cut] - table.mean - table.remainder
        rows -= rows @ vectors.T @ vectors
        return float(np.einsum("ij,ij->", rows, rows))

    cuts = blocks(len(X), max(64, _BLOCK_VALUES // X.shape[1]))
    with serial_blas:
        return sum(run_tasks(measure, cuts, seconds=1e-9 * X.size * (2 + count / 25)))


def find_varying(table: Table, axes: Axes, count: int) -> Array:
    """Return which of the first ``count`` axes vary by more than rounding explains.

    Each is judged by the columns that it draws on, so a column's units do not matter. A value is
    taken to be rounded by a share of its column's deviation: an offset's rounding cannot be told
    from measurement.
    """
    share = max(_ARITHMETIC, float(np.finfo(table.X.dtype).eps))
    values, lengths = axes.values[:count], np.sqrt(table.variances * table.X.shape[0])
    if not count or values[-1] > share * lengths.sum():
        return np.ones(count, bool)
    return values > share * (np.abs(axes.vectors[:count]) @ lengths) + _ARITHMETIC**2 * values[0]
