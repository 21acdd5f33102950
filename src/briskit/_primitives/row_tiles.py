"""Products with a tile: a few float64 rows, staged in cache and padded to whole vectors.

A tile's width and the number of its rows in use are multiples of ``WIDE``.
"""

from briskit._primitives.host import REGISTER_BYTES
from briskit._primitives.vectors import (
    convert,
    gather,
    lane_numbers,
    load,
    multiply_add,
    prefetch,
    repeat,
    store,
    sum_lanes,
    where,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

WIDE = max(8, REGISTER_BYTES // 4)
"""Lanes enough for two registers, so that four totals hide the latency of multiply-add."""
_ROWS_AHEAD = 8


def padded(length: int) -> int:
    """Round up to whole vectors."""
    return -(-length // WIDE) * WIDE


@kernel(inner=True)
def stage_rows(
    values: Array, starts: Array, step: int, n_columns: int, origin: Array, tile: Array
) -> None:
    """Fill ``tile[i, j]`` with ``values[starts[i] + j * step] - origin[j]``.

    From ``n_columns`` on, the values count as 0.
    """
    width, last = tile.shape[1], len(starts) - 1
    n_adjacent = n_columns - n_columns % WIDE if step == 1 else 0
    for i in range(len(starts) if n_adjacent else 0):
        start = starts[i]
        ahead = starts[i + _ROWS_AHEAD] if i + _ROWS_AHEAD <= last else start + _ROWS_AHEAD * width
        for j in range(0, n_adjacent, WIDE):
            prefetch(values, ahead + j)
            x = convert(load(values, start + j, WIDE), tile.dtype)
            store(tile, i * width + j, x - load(origin, j, WIDE))
    for j in range(n_adjacent, width, WIDE):
        columns = lane_numbers(WIDE) + j
        offsets, centre = min(columns, n_columns - 1) * step, load(origin, j, WIDE)
        last_safe = len(values) - j - WIDE if step == 1 else -1
        for i in range(len(starts)):
            if starts[i] <= last_safe:  # what lies beyond the row is read, and then masked
                x = convert(load(values, starts[i] + j, WIDE), tile.dtype)
            else:
                x = convert(gather(values, offsets, starts[i]), tile.dtype)
            store(tile, i * width + j, where(columns < n_columns, x, 0.0) - centre)


@kernel(inner=True)
def dot_rows(tile: Array, count: int, coef: Array, out: Array) -> None:
    """Set ``out[k, i]`` to the product of ``coef[k]`` and row i, for i below ``count``."""
    width = tile.shape[1]
    for i in range(0, count, 4):
        for k in range(len(coef)):
            t0 = t1 = t2 = t3 = repeat(0.0, WIDE)
            for j in range(0, width, WIDE):
                w, at = load(coef, k * width + j, WIDE), i * width + j
                t0 = multiply_add(load(tile, at, WIDE), w, t0)
                t1 = multiply_add(load(tile, at + width, WIDE), w, t1)
                t2 = multiply_add(load(tile, at + 2 * width, WIDE), w, t2)
                t3 = multiply_add(load(tile, at + 3 * width, WIDE), w, t3)
            out[k, i], out[k, i + 1] = sum_lanes(t0), sum_lanes(t1)
            out[k, i + 2], out[k, i + 3] = sum_lanes(t2), sum_lanes(t3)


@kernel(inline=True)
def _add_four_sums(
    tile: Array,
    count: int,
    column: int,
    factors: Array,
    first: int,
    steps: tuple[int, int],
    out: Array,
) -> None:
    """Add to four rows of ``out``; ``steps`` lead to the next of their factors and the next row."""
    width, (across, down) = tile.shape[1], steps
    t0 = t1 = t2 = t3 = repeat(0.0, WIDE)
    for i in range(count):
        x, at = load(tile, i * width + column, WIDE), first * across + i * down
        t0 = multiply_add(x, sum_lanes(load(factors, at, 1)), t0)
        t1 = multiply_add(x, sum_lanes(load(factors, at + across, 1)), t1)
        t2 = multiply_add(x, sum_lanes(load(factors, at + 2 * across, 1)), t2)
        t3 = multiply_add(x, sum_lanes(load(factors, at + 3 * across, 1)), t3)
    at = first * width + column
    store(out, at, load(out, at, WIDE) + t0)
    store(out, at + width, load(out, at + width, WIDE) + t1)
    store(out, at + 2 * width, load(out, at + 2 * width, WIDE) + t2)
    store(out, at + 3 * width, load(out, at + 3 * width, WIDE) + t3)


@kernel(inner=True)
def add_rows(tile: Array, count: int, factors: Array, out: Array) -> None:
    """Add ``factors[k, i]`` times row i to ``out[k]``, for i below ``count``."""
    width, n_grouped = tile.shape[1], len(out) - len(out) % 4
    for j in range(0, width, WIDE):
        for k in range(0, n_grouped, 4):
            _add_four_sums(tile, count, j, factors, k, (factors.shape[1], 1), out)
        for k in range(n_grouped, len(out)):
            t0 = t1 = t2 = t3 = repeat(0.0, WIDE)
            for i in range(0, count, 4):
                at = i * width + j
                t0 = multiply_add(load(tile, at, WIDE), factors[k, i], t0)
                t1 = multiply_add(load(tile, at + width, WIDE), factors[k, i + 1], t1)
                t2 = multiply_add(load(tile, at + 2 * width, WIDE), factors[k, i + 2], t2)
                t3 = multiply_add(load(tile, at + 3 * width, WIDE), factors[k, i + 3], t3)
            store(out, k * width + j, load(out, k * width + j, WIDE) + ((t0 + t1) + (t2 + t3)))


@kernel(inner=True)
def add_gram(tile: Array, count: int, n_columns: int, out: Array) -> None:
    """Add the products of the tile's first columns to ``out``, on and below its diagonal."""
    width = tile.shape[1]
    for j in range(0, width, WIDE):
        for k in range(j, n_columns, 4):
            _add_four_sums(tile, count, j, tile, k, (1, width), out)


@kernel(inline=True)
def scale_row(tile: Array, row: int, factor: float) -> None:
    """Multiply one row in place."""
    for at in range(row * tile.shape[1], (row + 1) * tile.shape[1], WIDE):
        store(tile, at, load(tile, at, WIDE) * factor)
