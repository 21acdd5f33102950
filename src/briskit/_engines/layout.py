"""Dense matrices of any order and type, cut into blocks that kernels read straight through."""

import numpy as np
from numpy.typing import DTypeLike

from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks

Block = tuple[slice, slice]

BLOCK_VALUES = 1 << 18
_LINE_VALUES = 8
_WHOLE = [(slice(None), slice(None))]
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)


def float_type(X: Array) -> np.dtype[np.floating]:
    """Return the type of the results for X: float32 is kept, and all else becomes float64."""
    return _SINGLE if X.dtype == _SINGLE else _DOUBLE


def runs_down_columns(X: Array) -> bool:
    """Return whether a column's values lie closer together in memory than a row's."""
    return not X.flags.c_contiguous and abs(X.strides[0]) < abs(X.strides[1])


def cut_blocks(X: Array, fewest_rows: int = 1) -> list[Block]:
    """Return the rows and columns of blocks, each of them contiguous if X is."""
    if X.size <= BLOCK_VALUES:
        return _WHOLE
    n_rows, n_columns = X.shape
    if not runs_down_columns(X):
        height = max(fewest_rows, BLOCK_VALUES // n_columns)
        return [(rows, slice(None)) for rows in blocks(n_rows, height)]
    return [
        (rows, columns)
        for columns in blocks(n_columns, BLOCK_VALUES // n_rows)
        for rows in blocks(n_rows, BLOCK_VALUES)
    ]


def as_lines(block: Array, by_column: bool) -> Array:
    """Return read-only floats: one line for each column, or else one line of all the rows."""
    return frozen(block.T if by_column else block.reshape(1, -1), float_type(block))


def by_rows(X: Array, dtype: DTypeLike) -> Array:
    """Return X as ``frozen`` does, but turn columns into rows without a cache miss for each."""
    if (
        X.size < BLOCK_VALUES // 16
        or X.dtype != float_type(X)
        or not (runs_down_columns(X) and X.flags.aligned)
    ):
        return frozen(X, dtype)
    columns, out = X.T, np.empty(X.shape, X.dtype)
    columns.setflags(write=False)
    _turn(columns, out)
    return frozen(out, dtype)


@kernel
def _turn(columns: Array, out: Array) -> None:
    n_whole = len(columns) - len(columns) % _LINE_VALUES
    for first in range(0, n_whole, _LINE_VALUES):
        strip = columns[first:]
        for row in range(len(out)):
            line = out[row, first:]
            for column in range(_LINE_VALUES):
                line[column] = strip[column, row]
    for row in range(len(out)):
        for column in range(n_whole, len(columns)):
            out[row, np.uintp(column)] = columns[np.uintp(column), row]
