"""Sums and products of vectors that keep what rounding takes, for about 32 digits."""

from typing import Any

from briskit._primitives.vectors import Vector, call_llvm, primitive, repeat, sum_lanes
from briskit._runtime.compiler import kernel

Pair = tuple[Vector, Vector]
"""A value and a far smaller correction."""


@primitive
def _fused(a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c`` rounded once, in software if the host lacks the instruction."""
    name = f"llvm.fma.v{a.lanes}f64"
    return a, lambda _, builder, *abc: call_llvm(builder, name, abc[0].type, *abc)


@kernel(inline=True)
def add_product(total: Pair, a: Vector, b: Vector) -> Pair:
    """Return ``total + a * b``."""
    (high, low), product = total, a * b
    rounded = high + product
    taken = rounded - high
    lost = (high - (rounded - taken)) + (product - taken)
    return rounded, low + (lost + _fused(a, b, -product))


@kernel(inline=True)
def sum_pair_lanes(pair: Pair) -> Pair:
    """Return the sum of the lanes, in one lane."""
    high, low = pair
    grid = 64 * sum_lanes(abs(high))
    coarse = (high + grid) - grid  # so few bits that they add up exactly
    return repeat(sum_lanes(coarse), 1), repeat(sum_lanes((high - coarse) + low), 1)
