"""Dividing each row by its norm, in one pass that also looks for NaN and infinity."""

import math
from typing import Any

import numpy as np

from briskit._engines.layout import BLOCK_VALUES, float_type, runs_down_columns
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

L1, L2, MAX = range(3)

# A norm between these has lost nothing to underflow or overflow.
_SAFE_LOW, _SAFE_HIGH = 1e-125, 1e125
_TILE_ROWS = 512


def unit_rows(X: Array, norm: int, in_place: bool) -> tuple[Array, bool]:
    """Return X with rows of norm 1 or 0, in its own order, and whether all of it was finite.

    ``in_place`` needs contiguous floats.
    """
    by_column, dtype = runs_down_columns(X), float_type(X)
    out = X if in_place else np.empty(X.shape, dtype, "F" if by_column else "C")
    if X.size <= BLOCK_VALUES and not by_column:
        return out, _divide_rows(None if in_place else frozen(X, dtype), norm, out)
    height = BLOCK_VALUES // X.shape[1]
    if by_column:
        columns, height = None if in_place else frozen(X.T, dtype), max(height, _TILE_ROWS)

    def divide_block(rows: slice) -> bool:
        if by_column:
            return _divide_across(columns, rows.start, rows.stop, norm, np.empty(_TILE_ROWS), out.T)
        return _divide_rows(None if in_place else frozen(X[rows], dtype), norm, out[rows])

    return out, all(run_tasks(divide_block, blocks(len(X), height), seconds=X.size * 6e-10))


def unit_sparse_rows(matrix: Any, norm: int, out: Array) -> bool:
    """Put a CSR matrix's values, over their rows' norms, in ``out``; return if all were finite."""
    data = None if out is matrix.data else frozen(matrix.data)
    starts, n_rows = frozen(matrix.indptr), matrix.shape[0]
    return all(
        run_tasks(
            lambda rows: _divide_runs(data, starts[rows.start : rows.stop + 1], norm, out),
            blocks(n_rows, BLOCK_VALUES * n_rows // max(len(out), 1)),
            seconds=len(out) * 1e-9,
        )
    )


@kernel
def _divide_rows(source: Array | None, norm: int, out: Array) -> bool:
    """No source means in place, which then still vectorises."""
    X = out if source is None else source
    is_finite = True
    for i in range(len(X)):
        is_finite &= _divide_row(X[i], norm, out[i])
    return is_finite


@kernel
def _divide_runs(source: Array | None, starts: Array, norm: int, out: Array) -> bool:
    data = out if source is None else source
    is_finite = True
    for i in range(len(starts) - 1):
        is_finite &= _divide_row(
            data[starts[i] : starts[i + 1]], norm, out[starts[i] : starts[i + 1]]
        )
    return is_finite


@kernel
def _divide_across(
    source: Array | None, first: int, stop: int, norm: int, sizes: Array, out: Array
) -> bool:
    """Work on a tile of rows at a time, with one row in each lane."""
    columns = out if source is None else source
    is_finite = True
    for start in range(first, stop, len(sizes)):
        height = min(len(sizes), stop - start)
        for i in range(height):
            sizes[i] = 0.0
        for j in range(len(columns)):
            for i in range(height):
                sizes[i] = _take_in(sizes[i], columns[j, np.uintp(start + i)], norm)
        for i in range(height):
            sizes[i] = math.sqrt(sizes[i]) if norm == L2 else sizes[i]
        for j in range(len(columns)):
            for i in range(height):
                at = np.uintp(start + i)
                out[j, at] = columns[j, at] / (sizes[i] if _is_safe(sizes[i]) else 1.0)
        for i in range(height):
            if not _is_safe(sizes[i]):
                is_finite &= _divide_with_care(out[:, start + i], norm)
    return is_finite


@kernel(inline=True)
def _divide_row(values: Array, norm: int, out: Array) -> bool:
    size = _largest(values) if norm == MAX else _sum_norm(values, norm)
    divisor = size if _is_safe(size) else 1.0
    for j in range(len(values)):
        out[j] = values[j] / divisor
    return _is_safe(size) or _divide_with_care(out, norm)


@kernel(inline=True, reorder=True)
def _sum_norm(values: Array, norm: int) -> float:
    total = 0.0
    for j in range(len(values)):
        magnitude = abs(np.float64(values[j]))
        total += magnitude * (magnitude if norm == L2 else 1.0)
    return math.sqrt(total) if norm == L2 else total


@kernel(inline=True)
def _largest(values: Array) -> Any:
    """Compare magnitudes by their bits, which vectorises and puts NaN above all."""
    bits = np.int64(0)
    for j in range(len(values)):
        bits = max(bits, np.float64(abs(values[j])).view(np.int64))
    return np.int64(bits).view(np.float64)


@kernel(inline=True)
def _take_in(total: float, value: float, norm: int) -> float:
    """Return a row's running total, which NaN never leaves, after one more value."""
    magnitude = abs(np.float64(value))
    if norm == MAX:
        return magnitude if (magnitude > total) | (magnitude != magnitude) else total
    return total + magnitude * (magnitude if norm == L2 else 1.0)


@kernel(inline=True)
def _is_safe(size: float) -> bool:
    return (size > _SAFE_LOW) & (size < _SAFE_HIGH)


@kernel(inner=True)
def _divide_with_care(row: Array, norm: int) -> bool:
    """Divide by the largest magnitude first. Return False for NaN or infinity."""
    largest, total = _largest(row), 0.0
    if not 0 < largest < math.inf:
        return largest == 0
    for j in range(len(row)):
        total = _take_in(total, row[j] / largest, norm)
    size = math.sqrt(total) if norm == L2 else total
    for j in range(len(row)):
        row[j] = row[j] / largest / size
    return True
