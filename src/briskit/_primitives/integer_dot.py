"""Dot products of the small integers packed into each 32-bit lane.

One instruction does two 16-bit or four 8-bit multiplications per lane, where float32 does one.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from briskit._primitives.host import FEATURES, REGISTER_BYTES
from briskit._primitives.vectors import call_llvm, pick_lanes, primitive

_BITS = 8 * REGISTER_BYTES
_WORDS = ir.VectorType(ir.IntType(32), _BITS // 32)

HAS_BYTE_DOT = {512: "avx512vnni", 256: "avxvnni"}.get(_BITS) in FEATURES
"""Whether :func:`add_byte_dot` is one instruction. Elsewhere it is right, but not worth using."""
HAS_NARROW_DOT = _BITS >= 256
"""Whether :func:`add_narrow_dot` is quick."""


@primitive
def add_pair_dot(totals: Any, a: Any, b: Any) -> Any:
    """Add to each int32 lane the dot product of the two int16 in that lane of ``a`` and ``b``."""

    def emit(builder: Any, total: Any, x: Any, y: Any) -> Any:
        x, y = _split(builder, x, 16), _split(builder, y, 16)
        if HAS_BYTE_DOT:
            return call_llvm(builder, f"llvm.x86.avx512.vpdpwssd.{_BITS}", _WORDS, total, x, y)
        name = {512: "avx512.pmaddw.d.512", 256: "avx2.pmadd.wd"}.get(_BITS)
        if name is None:
            return _add_products(builder, total, x, y, builder.sext)
        return builder.add(total, call_llvm(builder, f"llvm.x86.{name}", _WORDS, x, y))

    return totals, _by_register(emit)


@primitive
def add_byte_dot(totals: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each int32 lane the dot product of its four unsigned and four signed bytes."""

    def emit(builder: Any, total: Any, x: Any, y: Any) -> Any:
        x, y = _split(builder, x, 8), _split(builder, y, 8)
        if HAS_BYTE_DOT:
            return call_llvm(builder, f"llvm.x86.avx512.vpdpbusd.{_BITS}", _WORDS, total, x, y)
        return _add_products(builder, total, x, y, builder.zext)

    return totals, _by_register(emit)


@primitive
def add_narrow_dot(totals: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each int16 the dot product of its two unsigned and two signed bytes, wrapping round.

    The unsigned bytes must be below 128, or the dot product itself could saturate.
    """

    def emit(builder: Any, total: Any, x: Any, y: Any) -> Any:
        total, x, y = _split(builder, total, 16), _split(builder, x, 8), _split(builder, y, 8)
        name = {512: "avx512.pmaddubs.w.512", 256: "avx2.pmadd.ub.sw"}.get(_BITS)
        if name is None:
            total = _add_products(builder, total, x, y, builder.zext)
        else:
            total = builder.add(total, call_llvm(builder, f"llvm.x86.{name}", total.type, x, y))
        return builder.bitcast(total, _WORDS)

    return totals, _by_register(emit)


def _split(builder: Any, words: Any, bits: int) -> Any:
    return builder.bitcast(words, ir.VectorType(ir.IntType(bits), _BITS // bits))


def _add_products(builder: Any, total: Any, x: Any, y: Any, extend_x: Callable[..., Any]) -> Any:
    wide = ir.VectorType(total.type.element, x.type.count)
    products = builder.mul(extend_x(x, wide), builder.sext(y, wide))
    per_word = wide.count // total.type.count
    for part in range(per_word):
        lanes = range(part, wide.count, per_word)
        total = builder.add(total, pick_lanes(builder, products, products, lanes))
    return total


def _by_register(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Apply ``emit``, which handles one register, to a vector of 1, 2, 4 or 8 registers."""

    def generate(context: Any, builder: Any, *vectors: Any) -> Any:
        count = vectors[0].type.count
        if count == _WORDS.count:
            return emit(builder, *vectors)
        low, high = (
            generate(context, builder, *(pick_lanes(builder, v, v, half) for v in vectors))
            for half in (range(count // 2), range(count // 2, count))
        )
        return pick_lanes(builder, low, high, range(count))

    return generate
