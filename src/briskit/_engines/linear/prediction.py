"""The outputs of a linear model. A lone output reads X where it lies, at the speed of memory."""

from functools import partial
from typing import Any

import numpy as np

from briskit._engines.finite import all_finite
from briskit._engines.linear.design import Design
from briskit._engines.linear.rows import sparse_dot
from briskit._primitives.vectors import (
    Vector,
    convert,
    lane_numbers,
    load,
    multiply_add,
    prefetch,
    repeat,
    store,
    sum_lanes,
    where,
)
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_LANES = 8
_FEW_PRODUCTS = 1 << 14
_BLOCK_BYTES, _SECONDS_PER_BYTE = 1 << 22, 4e-11
_STRIP_ROWS = 2048  # whose sums stay in the first-level cache
_VALUES_AHEAD = 512
_SHORT_ROW = 12


def linear_values(X: Any, coef: Array, intercept: Any) -> tuple[Array, bool]:
    """Return ``X @ coef.T + intercept`` in float64, and False if X may hold NaN or infinity."""
    n_rows, n_columns = X.shape
    is_dense, n_outputs = type(X) is np.ndarray, coef.size // n_columns
    if is_dense and n_rows * coef.size <= _FEW_PRODUCTS and all_finite(X):
        return X.dot(coef.T) + intercept, True
    if n_outputs == 1 and (X.flags.forc and X.flags.aligned if is_dense else X.format == "csr"):
        values = np.empty((n_rows, *coef.shape[:-1]))
        model = frozen(coef.reshape(-1), np.float64), float(np.asarray(intercept).item())
        return values, _fill(X, model, values.reshape(-1))
    if not is_dense and (X.format == "csc" or n_rows * n_outputs < n_columns // 100):
        values = X @ coef.T + intercept
    else:
        theta = np.empty((n_outputs, n_columns + 1))
        theta[:, :-1], theta[:, -1] = coef, intercept
        values = Design(X).multiply(theta).reshape(-1, *coef.shape[:-1])
    return values, all_finite(values)


def _fill(X: Any, model: tuple[Array, float], out: Array) -> bool:
    """Write a lone output, and return whether it is finite."""
    fill: Any
    if type(X) is not np.ndarray:
        fill = partial(_along_sparse_rows, frozen(X.indptr), frozen(X.indices), frozen(X.data))
        n_bytes, fewest_rows = 24 * len(X.data) + 32 * len(out), 1
    elif X.flags.c_contiguous:
        fill, n_bytes, fewest_rows = partial(_along_rows, frozen(X)), X.nbytes, 1
    else:
        fill, n_bytes, fewest_rows = partial(_down_columns, frozen(X.T)), X.nbytes, 512
    if n_bytes <= _BLOCK_BYTES:
        return fill(0, *model, out) == 0
    height = max(len(out) * _BLOCK_BYTES // n_bytes, fewest_rows)
    flaws = run_tasks(
        lambda cut: fill(cut.start, *model, out[cut]),
        blocks(len(out), height),
        seconds=n_bytes * _SECONDS_PER_BYTE,
    )
    return sum(flaws) == 0


# Each kernel fills `out` from the row `first` on, and returns 0 if all is finite, and else NaN.


@kernel(inline=True)
def _wide(X: Array, at: int) -> Vector:
    return convert(load(X, at, _LANES), np.float64)


@kernel
def _along_rows(X: Array, first: int, coef: Array, intercept: float, out: Array) -> float:
    width, flaw = len(coef), 0.0
    if width < _LANES:
        for i in range(len(out)):
            row, value = X[first + i], intercept
            for j in range(width):
                value += row[j] * coef[j]
            out[i], flaw = value, flaw + (value - value)
        return flaw
    # The last vector ends with the row, so some of its lanes have been counted already.
    last = width - _LANES
    n_leading = (width - 1) // _LANES * _LANES
    tail = where(lane_numbers(_LANES) + last < n_leading, 0.0, load(coef, last, _LANES))
    for i in range(len(out)):
        start = (first + i) * width
        prefetch(X, start + last + _VALUES_AHEAD)
        even, odd = _wide(X, start + last) * tail, repeat(0.0, _LANES)
        for j in range(0, n_leading, _LANES):
            prefetch(X, start + j + _VALUES_AHEAD)
            even, odd = multiply_add(_wide(X, start + j), load(coef, j, _LANES), odd), even
        value = out[i] = sum_lanes(even + odd) + intercept
        flaw += value - value
    return flaw


@kernel
def _down_columns(columns: Array, first: int, coef: Array, intercept: float, out: Array) -> float:
    length, flaws = columns.shape[1], repeat(0.0, _LANES)
    n_whole, last = len(out) - len(out) % _LANES, len(coef) - 1
    for top in range(0, n_whole, _STRIP_ROWS):
        for j in range(0, len(coef), 4):
            j1, j2, j3 = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            w0, w1 = coef[j], coef[j1] * (j1 > j)
            w2, w3 = coef[j2] * (j2 > j1), coef[j3] * (j3 > j2)
            for i in range(top, min(top + _STRIP_ROWS, n_whole), _LANES):
                total = load(out, i, _LANES) if j else repeat(intercept, _LANES)
                total = multiply_add(_wide(columns, j * length + first + i), w0, total)
                total = multiply_add(_wide(columns, j1 * length + first + i), w1, total)
                total = multiply_add(_wide(columns, j2 * length + first + i), w2, total)
                total = multiply_add(_wide(columns, j3 * length + first + i), w3, total)
                store(out, i, total)
                if j3 == last:
                    flaws = flaws + (total - total)
    flaw = sum_lanes(flaws)
    for i in range(n_whole, len(out)):
        value = intercept
        for j in range(len(coef)):
            value += columns[j, first + i] * coef[j]
        out[i], flaw = value, flaw + (value - value)
    return flaw


@kernel
def _along_sparse_rows(
    starts: Array,
    positions: Array,
    values: Array,
    first: int,
    coef: Array,
    intercept: float,
    out: Array,
) -> float:
    # On short rows the time goes to mispredicted ends of loops, so they take a single loop.
    flaw, are_short = 0.0, len(values) < _SHORT_ROW * len(starts)
    for i in range(len(out)):
        start, stop, value = starts[first + i], starts[first + i + 1], intercept
        if are_short:
            for at in range(np.uintp(start), np.uintp(stop)):
                value += values[at] * coef[np.uintp(positions[at])]
        else:
            value += sparse_dot(positions[start:stop], values[start:stop], coef)
        out[i], flaw = value, flaw + (value - value)
    return flaw
