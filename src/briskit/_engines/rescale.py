"""Shifting and scaling each column, in one pass that also looks for infinities.

A map is a float64 table with the rows FACTOR, CENTRE, DIVISOR and OFFSET, and sends x to
``(x * factor - centre) / divisor + offset``. Subtracting first keeps the digits of a column with
a large offset, and dividing sends the end of a range to exactly 1.
"""

import math
from typing import Any

import numpy as np

from briskit._engines.layout import (
    BLOCK_VALUES,
    Block,
    as_lines,
    cut_blocks,
    float_type,
    runs_down_columns,
)
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

FACTOR, CENTRE, DIVISOR, OFFSET = range(4)
UNBOUNDED = (-math.inf, math.inf)

_VECTOR, _LANES = 8, 128
_FEW_VALUES = 2048


def column_map(factor: Any, centre: Any, divisor: Any, offset: Any) -> Array:
    """Return the map with these rows, each of them a number or one value for each column."""
    table = np.empty((4, np.broadcast(factor, centre, divisor, offset).size))
    table[FACTOR], table[CENTRE], table[DIVISOR], table[OFFSET] = factor, centre, divisor, offset
    return frozen(table)


def headroom(centre: Array) -> Array:
    """Return a factor for each column that keeps ``x - centre`` from overflowing."""
    return np.where(np.abs(centre) > 1e290, 0.5, 1.0)


def rescale(
    X: Array, table: Array, inverse: bool, bounds: tuple[float, float], in_place: bool
) -> tuple[Array, bool]:
    """Return X mapped and clipped, in its own order, and whether it was free of infinities.

    The map has X's number of columns, or one for all. ``in_place`` needs contiguous floats.
    """
    by_column, dtype = runs_down_columns(X), float_type(X)
    out = X if in_place else np.empty(X.shape, dtype, "F" if by_column else "C")
    if X.size <= _FEW_VALUES and not by_column:
        source = None if in_place else frozen(X, dtype)
        return out, not _map_rows(source, table, inverse, *bounds, out)
    if by_column:
        table = np.broadcast_to(table, (4, X.shape[1]))
    elif table.shape[1] < _LANES:  # lay narrow rows side by side, to fill the vectors
        width = math.lcm(table.shape[1], _VECTOR)
        tiled = aligned_empty((4, width * max(1, _LANES // width)), np.float64)
        tiled.reshape(4, -1, table.shape[1])[:] = table[:, None]
        table = frozen(tiled)

    def map_block(cut: Block) -> int:
        source = None if in_place else as_lines(X[cut], by_column)
        if by_column:
            return _map_columns(source, frozen(table[:, cut[1]]), inverse, *bounds, out[cut].T)
        return _map_rows(source, table, inverse, *bounds, out[cut].reshape(1, -1))

    return out, not any(run_tasks(map_block, cut_blocks(X), seconds=X.size * 4e-10))


def rescale_entries(matrix: Any, table: Array, inverse: bool, out: Array) -> bool:
    """Map a CSR matrix's stored values into ``out``; return whether none was infinite."""
    data, indices = frozen(matrix.data), frozen(matrix.indices)
    by_column = frozen(np.broadcast_to(table, (4, matrix.shape[1])).T)
    return not any(
        run_tasks(
            lambda cut: _map_entries(data[cut], indices[cut], by_column, inverse, out[cut]),
            blocks(len(data), BLOCK_VALUES),
            seconds=len(data) * 2e-9,
        )
    )


@kernel
def _map_rows(
    source: Array | None, table: Array, inverse: bool, low: float, high: float, out: Array
) -> bool:
    """Cycle through the map's columns. No source means in place, which then still vectorises."""
    values, results = (out if source is None else source).flat, out.flat
    width, has_infinity = table.shape[1], False
    for start in range(0, out.size, width):
        for j in range(min(width, out.size - start)):
            value = values[np.uintp(start + j)]
            has_infinity |= abs(value) == math.inf
            terms = table[FACTOR, j], table[CENTRE, j], table[DIVISOR, j], table[OFFSET, j]
            results[np.uintp(start + j)] = _clip(_map(value, terms, inverse), low, high)
    return has_infinity


@kernel
def _map_columns(
    source: Array | None, table: Array, inverse: bool, low: float, high: float, out: Array
) -> bool:
    has_infinity = False
    for j in range(len(out)):
        values, results = out[j] if source is None else source[j], out[j]
        terms = table[FACTOR, j], table[CENTRE, j], table[DIVISOR, j], table[OFFSET, j]
        for i in range(len(results)):
            has_infinity |= abs(values[i]) == math.inf
            results[i] = _clip(_map(values[i], terms, inverse), low, high)
    return has_infinity


@kernel
def _map_entries(data: Array, indices: Array, by_column: Array, inverse: bool, out: Array) -> bool:
    has_infinity = False
    for i in range(len(data)):
        has_infinity |= abs(data[i]) == math.inf
        row = by_column[np.uintp(indices[i])]
        out[i] = _map(data[i], (row[FACTOR], row[CENTRE], row[DIVISOR], row[OFFSET]), inverse)
    return has_infinity


@kernel(inline=True)
def _map(value: float, terms: tuple[float, float, float, float], inverse: bool) -> float:
    factor, centre, divisor, offset = terms
    if inverse:
        return ((value - offset) * divisor + centre) / factor
    return (value * factor - centre) / divisor + offset


@kernel(inline=True)
def _clip(value: float, low: float, high: float) -> float:
    """Keep NaN, which ``min`` and ``max`` need not."""
    value = low if value < low else value
    return high if value > high else value
