"""BLAS's matrix product, from inside a kernel. Its caller holds BLAS to one thread."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from briskit._primitives.vectors import call_llvm, primitive

# Linking by name, not by address, is what lets the callers be cached.
_SYMBOLS = {types.float32: "sgemm", types.float64: "dgemm"}
for _name in _SYMBOLS.values():
    _address = get_cython_function_address("scipy.linalg.cython_blas", _name)
    binding.add_symbol(f"briskit_{_name}", _address)

AS_IS, TURNED = ord("N"), ord("T")


@primitive
def gemm(shape: Any, left: Any, right: Any, out: Any) -> Any:
    """Multiply row-major matrices, of which each starts where its flat array does.

    ``shape`` is (rows, columns, depth). An operand is (array, stride, ``AS_IS`` or ``TURNED``), and
    ``out`` is (array, stride, the factor on what it holds).
    """
    dtype = out[0].dtype
    assert left[0].dtype == right[0].dtype == dtype

    def generate(context: Any, builder: Any, *tuples: Any) -> None:
        def pointer(value: Any, kind: Any, wanted: Any) -> Any:
            if isinstance(kind, types.Array):
                address = context.make_array(kind)(context, builder, value).data
            else:
                # Little-endian, so 64 bits also read rightly as BLAS's 32, or as a letter.
                cast = context.cast(builder, value, kind, wanted)
                address = cgutils.alloca_once_value(builder, cast)
            return builder.bitcast(address, cgutils.voidptr_t)

        def pointers(values: Any, kinds: Any, last: Any) -> list[Any]:
            items = cgutils.unpack_tuple(builder, values)
            return list(map(pointer, items, kinds, (types.int64, types.int64, last)))

        lasts = types.int64, types.int64, types.int64, dtype
        (rows, columns, depth), a, b, c = map(pointers, tuples, (shape, left, right, out), lasts)
        one = pointer(context.get_constant(dtype, 1), dtype, dtype)
        # BLAS is column-major, so it computes the transpose, from the operands in reverse.
        arguments = b[2], a[2], columns, rows, depth, one, *b[:2], *a[:2], c[2], *c[:2]
        call_llvm(builder, f"briskit_{_SYMBOLS[dtype]}", ir.VoidType(), *arguments)

    return types.void, generate
