"""The matrix product, for use inside a kernel.

A panel of the right operand is copied to the stack, and six rows at a time run down it with all
their totals in registers. The left operand is read where it lies. At the sizes of a batch that is
as quick as a BLAS tuned for the host, and it needs no limit on threads.
"""

from typing import Any

import numpy as np
from numba import types

from briskit._primitives.tiles import PANEL_BYTES, TILE_QUERIES
from briskit._primitives.vectors import (
    Vector,
    VectorType,
    load,
    multiply_add,
    primitive,
    store,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel

AS_IS, TURNED = range(2)

_NARROW_BYTES = max(32, PANEL_BYTES // 4)
_DEPTH, _HEIGHT = 128, 64 * TILE_QUERIES  # of a block, for the first- and second-level caches

Operand = tuple[Array, int, int]
"""A flat array, and the steps in it to the next row and to the next column."""


@primitive
def _zeros(array: Any, n_bytes: Any) -> Any:
    """Return a vector of so many bytes, of the array's type."""
    result = VectorType(array.dtype, 8 * n_bytes.literal_value // array.dtype.bitwidth)
    return result, lambda context, *_: context.get_value_type(result)(None)


@primitive
def _count(vector: Any) -> Any:
    """Return the number of lanes."""
    return types.intp, lambda context, *_: context.get_constant(types.intp, vector.lanes)


def _array_at(context: Any, builder: Any, dtype: Any, address: Any, length: Any) -> Any:
    view = context.make_array(types.Array(dtype, 1, "C"))(context, builder)
    step = context.get_constant(types.intp, dtype.bitwidth // 8)
    context.populate_array(
        view, data=address, shape=[length], strides=[step], itemsize=step, meminfo=None
    )
    return view._getvalue()


@primitive
def _on_stack(array: Any, n_bytes: Any) -> Any:
    """Return room for values of the array's type, which lasts as long as the calling kernel."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        length = context.get_constant(types.intp, 8 * n_bytes.literal_value // array.dtype.bitwidth)
        with builder.goto_entry_block():
            room = builder.alloca(context.get_value_type(array.dtype), length)
        room.align = 64
        return _array_at(context, builder, array.dtype, room, length)

    return types.Array(array.dtype, 1, "C"), generate


@primitive
def _flat(array: Any) -> Any:
    """Return a contiguous array as one type whatever its axes and flags, to compile only once."""
    assert array.layout == "C"

    def generate(context: Any, builder: Any, value: Any) -> Any:
        given = context.make_array(array)(context, builder, value)
        return _array_at(context, builder, array.dtype, given.data, given.nitems)

    return types.Array(array.dtype, 1, "C"), generate


_PANEL_ROOM, _TILE_ROOM = _DEPTH * PANEL_BYTES, TILE_QUERIES * PANEL_BYTES


@kernel(inline=True)
def gemm(shape: Any, left: Any, right: Any, out: Any) -> None:
    """Multiply row-major matrices, of which each starts where its array does.

    ``shape`` is (rows, columns, depth). An operand is (array, stride, ``AS_IS`` or ``TURNED``), and
    ``out`` is (array, stride, whether to add to what it holds).
    """
    one = as_index(1)
    down, across = (one, as_index(left[1])) if left[2] else (as_index(left[1]), one)
    first = _flat(left[0]), down, across
    down, across = (one, as_index(right[1])) if right[2] else (as_index(right[1]), one)
    sizes = as_index(shape[0]), as_index(shape[1]), as_index(shape[2])
    _multiply(
        sizes, first, (_flat(right[0]), down, across), _flat(out[0]), as_index(out[1]), out[2] != 0
    )


@kernel(inner=True)
def _multiply(
    shape: tuple[int, int, int], left: Operand, right: Operand, out: Array, stride: int, adds: bool
) -> None:
    n_rows, n_columns, depth = shape
    wide, narrow = _count(_zeros(out, PANEL_BYTES)), _count(_zeros(out, _NARROW_BYTES))
    panel = _on_stack(out, _PANEL_ROOM)
    tile = _on_stack(out, _TILE_ROOM)
    for top in range(0, n_rows, _HEIGHT):
        for start in range(0, depth, _DEPTH):
            length, column, keeps = min(_DEPTH, depth - start), 0, adds or start > 0
            while column < n_columns:
                lanes = wide if n_columns - column > wide - narrow else narrow
                width = min(lanes, n_columns - column)
                _pack(right, start * right[1] + column * right[2], length, width, lanes, panel)
                for row in range(top, min(top + _HEIGHT, n_rows), TILE_QUERIES):
                    height, at = min(TILE_QUERIES, n_rows - row), row * left[1] + start * left[2]
                    if lanes == wide:
                        _run_down(left, at, height, length, panel, _zeros(out, PANEL_BYTES), tile)
                    else:
                        _run_down(left, at, height, length, panel, _zeros(out, _NARROW_BYTES), tile)
                    for line in range(height):
                        at = (row + line) * stride + column
                        _copy(tile, line * wide, as_index(1), width, keeps, out, at)
                column += width


@kernel(inline=True)
def _pack(right: Operand, first: int, length: int, width: int, lanes: int, panel: Array) -> None:
    values, down, across = right
    zero = _zeros(panel, _NARROW_BYTES)
    for k in range(length):
        store(panel, (k + 1) * lanes - _count(zero), zero)
        _copy(values, first + k * down, across, width, False, panel, k * lanes)


@kernel(inline=True)
def _copy(
    source: Array, first: int, step: int, count: int, adds: bool, out: Array, at: int
) -> None:
    zero = _zeros(out, _NARROW_BYTES)
    lanes, j = _count(zero), 0
    while step == 1 and j + lanes <= count:
        store(
            out, at + j, load(source, first + j, zero) + (load(out, at + j, zero) if adds else zero)
        )
        j += lanes
    while j < count:
        value = load(source, first + j * step, 1)
        store(out, at + j, value + load(out, at + j, 1) if adds else value)
        j += 1


@kernel(inline=True)
def _run_down(
    left: Operand, first: int, height: int, length: int, panel: Array, zero: Vector, tile: Array
) -> None:
    """Fill the tile with the products of six rows; past ``height`` the last is repeated."""
    (values, down, across), last, wide = left, height - 1, _count(_zeros(tile, PANEL_BYTES))
    r1, r2, r3, r4, r5 = min(1, last), min(2, last), min(3, last), min(4, last), last
    t0 = t1 = t2 = t3 = t4 = t5 = zero
    for k in range(length):
        x, at = load(panel, k * _count(zero), zero), first + k * across
        t0 = multiply_add(x, values[np.uintp(at)], t0)
        t1 = multiply_add(x, values[np.uintp(at + r1 * down)], t1)
        t2 = multiply_add(x, values[np.uintp(at + r2 * down)], t2)
        t3 = multiply_add(x, values[np.uintp(at + r3 * down)], t3)
        t4 = multiply_add(x, values[np.uintp(at + r4 * down)], t4)
        t5 = multiply_add(x, values[np.uintp(at + r5 * down)], t5)
    store(tile, 0, t0)
    store(tile, wide, t1)
    store(tile, 2 * wide, t2)
    store(tile, 3 * wide, t3)
    store(tile, 4 * wide, t4)
    store(tile, 5 * wide, t5)
