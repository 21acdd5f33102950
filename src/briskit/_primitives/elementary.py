"""Logarithms, exponentials and powers of vectors, which LLVM would compute lane by lane."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from briskit._primitives.vectors import Vector, multiply_add, primitive, reinterpret, where
from briskit._runtime.compiler import kernel


class _FloatFormat(NamedTuple):
    fraction_bits: int
    bias: int
    rounder: float
    """Adding this rounds to a whole number, which can then be read from the low bits."""
    rounder_bits: int
    root_half_bits: int
    log_series: tuple[float, ...]
    exp_series: tuple[float, ...]


def _describe(dtype: Any, log_terms: int, exp_terms: int) -> _FloatFormat:
    info = np.finfo(dtype)
    rounder = 1.5 * 2.0**info.nmant
    bits = np.array([rounder, math.sqrt(0.5)], dtype).view(f"i{info.bits // 8}").tolist()
    return _FloatFormat(
        info.nmant,
        info.maxexp - 1,
        rounder,
        bits[0],
        bits[1],
        tuple(2 / math.log(2) / (2 * n + 1) for n in reversed(range(log_terms))),
        tuple(math.log(2) ** n / math.factorial(n) for n in reversed(range(exp_terms))),
    )


_FORMATS = {32: _describe(np.float32, 4, 8), 64: _describe(np.float64, 10, 14)}
_LN_2 = math.log(2)
# So few bits that its product with an exponent is exact in float32, and what that leaves of ln 2.
_LN_2_HEAD, _LN_2_TAIL = 355 / 512, -2.1219444005469058e-4


@primitive
def _format_of(vector: Any) -> Any:
    value = _FORMATS[vector.dtype.bitwidth]
    kind = numba.typeof(value)
    return kind, lambda context, builder, _: context.get_constant_generic(builder, kind, value)


@kernel(inline=True)
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    total = multiply_add(x, coefficients[0], coefficients[1])
    for n in range(2, len(coefficients)):
        total = multiply_add(total, x, coefficients[n])
    return total


@kernel(inline=True)
def log2(x: Vector) -> Vector:
    """Return the binary logarithm of positive normal numbers, to a few units in the last place."""
    form = _format_of(x)
    bits = reinterpret(x)
    exponent = (bits - form.root_half_bits) >> form.fraction_bits
    near_one = reinterpret(bits - (exponent << form.fraction_bits))
    ratio = (near_one - 1) / (near_one + 1)
    whole = reinterpret(exponent + form.rounder_bits) - form.rounder
    return multiply_add(ratio, _polynomial(ratio * ratio, form.log_series), whole)


@kernel(inline=True)
def log(x: Vector) -> Vector:
    """Return the natural logarithm of positive normal numbers."""
    return log2(x) * _LN_2


@kernel(inline=True)
def log1p(x: Vector) -> Vector:
    """Return ``log(1 + x)`` for finite ``x > -1``, keeping the digits of a tiny ``x``."""
    rounded = x + 1
    return log(rounded) + (x - (rounded - 1)) / rounded


@kernel(inline=True)
def _scaled_exp2(fraction: Vector, shifted_whole: Vector) -> Vector:
    form = _format_of(fraction)
    whole_power = reinterpret((reinterpret(shifted_whole) + form.bias) << form.fraction_bits)
    return _polynomial(fraction, form.exp_series) * whole_power


@kernel(inline=True)
def exp2(x: Vector) -> Vector:
    """Return two to the power ``x``: 0 below the normal range, infinite from near its top."""
    form = _format_of(x)
    x = min(form.bias + 1, max(-form.bias, x))
    shifted = x + form.rounder
    return _scaled_exp2(x - (shifted - form.rounder), shifted)


@kernel(inline=True)
def exp(x: Vector) -> Vector:
    """Return e to the power ``x``, with the range of :func:`exp2`. NaN stays NaN."""
    form = _format_of(x)
    x = min((form.bias + 1) * _LN_2, max(-form.bias * _LN_2, x))
    shifted = multiply_add(x, 1 / _LN_2, form.rounder)
    whole = shifted - form.rounder
    rest = multiply_add(whole, -_LN_2_TAIL, multiply_add(whole, -_LN_2_HEAD, x))
    return _scaled_exp2(rest * (1 / _LN_2), shifted)


@kernel(inline=True)
def power(x: Vector, exponent: float) -> Vector:
    """Return ``x ** exponent`` for ``x`` that is 0 or positive and normal, and ``exponent > 0``."""
    return where((x > 0) & (x < np.inf), exp2(log2(x) * exponent), x)
