"""The matrix product, for use inside a kernel.

A panel of the right operand is copied to the stack, and six rows at a time run down it with all
their totals in registers. The left operand is read where it lies. At the sizes of a batch that is
as quick as a BLAS tuned for the host, and it needs no limit on threads.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils

from briskit._primitives.tiles import PANEL_BYTES, TILE_QUERIES
from briskit._primitives.vectors import (
    Vector,
    VectorType,
    call_llvm,
    load,
    multiply_add,
    pick_lanes,
    primitive,
    store,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel

AS_IS, TURNED = range(2)

_NARROW_BYTES = max(32, PANEL_BYTES // 4)
_DEPTH, _HEIGHT = 128, 64 * TILE_QUERIES  # of a block, for the first- and second-level caches
_PANEL_ROOM = _DEPTH * PANEL_BYTES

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


def _masked(
    context: Any, builder: Any, array: Any, vector: Any, *span: Any
) -> tuple[str, Any, Any, Any]:
    """Return an intrinsic's suffix, address, alignment and mask for (values, start, count)."""
    (values, start, count), word, lanes = span, ir.IntType(32), vector.type.count
    view = context.make_array(array)(context, builder, values)
    if config.BOUNDSCHECK:
        for position in start, builder.add(start, builder.sub(count, count.type(1))):
            cgutils.do_boundscheck(context, builder, position, view.nitems)
    numbers = ir.VectorType(word, lanes)(list(range(lanes)))
    counts = builder.insert_element(numbers, builder.trunc(count, word), word(0))
    mask = builder.icmp_signed("<", numbers, pick_lanes(builder, counts, counts, [0] * lanes))
    suffix = f"v{lanes}{vector.type.element.intrinsic_name}.p0"
    return suffix, builder.gep(view.data, [start]), word(1), mask


@primitive
def _load_first(array: Any, start: Any, count: Any, zero: Any) -> Any:
    """Read so many lanes; the rest are those of ``zero``."""

    def generate(context: Any, builder: Any, *arguments: Any) -> Any:
        *span, rest = arguments
        suffix, *place = _masked(context, builder, array, rest, *span)
        return call_llvm(builder, f"llvm.masked.load.{suffix}", rest.type, *place, rest)

    return zero, generate


@primitive
def _store_first(array: Any, start: Any, count: Any, vector: Any) -> Any:
    """Write so many lanes."""

    def generate(context: Any, builder: Any, *arguments: Any) -> None:
        *span, lanes = arguments
        suffix, *place = _masked(context, builder, array, lanes, *span)
        call_llvm(builder, f"llvm.masked.store.{suffix}", ir.VoidType(), lanes, *place)

    return types.void, generate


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
    wide, narrow, panel = (
        _zeros(out, PANEL_BYTES),
        _zeros(out, _NARROW_BYTES),
        _on_stack(out, _PANEL_ROOM),
    )
    for top in range(0, n_rows, _HEIGHT):
        for start in range(0, depth, _DEPTH):
            column, keeps = as_index(0), adds or start > 0
            while column < n_columns:
                corner = top, column, start
                sizes = min(_HEIGHT, n_rows - top), n_columns - column, min(_DEPTH, depth - start)
                if 2 * sizes[1] > _count(wide):
                    column += _multiply_panel(
                        corner, sizes, left, right, (out, stride, keeps), panel, wide
                    )
                else:
                    column += _multiply_panel(
                        corner, sizes, left, right, (out, stride, keeps), panel, narrow
                    )


@kernel(inline=True)
def _multiply_panel(
    corner: tuple[int, int, int],
    sizes: tuple[int, int, int],
    left: Operand,
    right: Operand,
    target: tuple[Array, int, bool],
    panel: Array,
    zero: Vector,
) -> int:
    """Multiply a block, for as many columns as ``zero`` has lanes, and return their number."""
    (top, column, start), (values, down, across), (out, stride, keeps) = corner, left, target
    width, last = min(sizes[1], _count(zero)), top + sizes[0] - 1
    _pack(right, start * right[1] + column * right[2], sizes[2], width, panel, zero)
    for r0 in range(top, last + 1, TILE_QUERIES):
        # Past the last row, the last is repeated.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        t0 = t1 = t2 = t3 = t4 = t5 = zero
        for k in range(sizes[2]):
            x, at = load(panel, k * _count(zero), zero), (start + k) * across
            t0 = multiply_add(x, values[np.uintp(at + r0 * down)], t0)
            t1 = multiply_add(x, values[np.uintp(at + r1 * down)], t1)
            t2 = multiply_add(x, values[np.uintp(at + r2 * down)], t2)
            t3 = multiply_add(x, values[np.uintp(at + r3 * down)], t3)
            t4 = multiply_add(x, values[np.uintp(at + r4 * down)], t4)
            t5 = multiply_add(x, values[np.uintp(at + r5 * down)], t5)
        if keeps:
            t0 = t0 + _load_first(out, r0 * stride + column, width, zero)
            t1 = t1 + _load_first(out, r1 * stride + column, width, zero)
            t2 = t2 + _load_first(out, r2 * stride + column, width, zero)
            t3 = t3 + _load_first(out, r3 * stride + column, width, zero)
            t4 = t4 + _load_first(out, r4 * stride + column, width, zero)
            t5 = t5 + _load_first(out, r5 * stride + column, width, zero)
        _store_first(out, r0 * stride + column, width, t0)
        _store_first(out, r1 * stride + column, width, t1)
        _store_first(out, r2 * stride + column, width, t2)
        _store_first(out, r3 * stride + column, width, t3)
        _store_first(out, r4 * stride + column, width, t4)
        _store_first(out, r5 * stride + column, width, t5)
    return width


@kernel(inline=True)
def _pack(right: Operand, first: int, length: int, width: int, panel: Array, zero: Vector) -> None:
    values, down, across = right
    for k in range(length):
        at, start = k * _count(zero), first + k * down
        store(panel, at, _load_first(values, start, width, zero) if across == 1 else zero)
        for j in range(0 if across == 1 else width):
            panel[np.uintp(at + j)] = values[np.uintp(start + j * across)]
