"""The start and the end of a solve: a new box of bounds, and the intercept."""

import numpy as np

from briskit._engines.svm.smo import (
    BLOCKED,
    COEFFICIENT,
    FALL,
    HIGH,
    LOW,
    RESIDUAL,
    RISE,
    set_offsets,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_DUST = 1e-13  # of the largest coefficient


@kernel
def enter_box(table: Array, problem: Array, C: float, widening: float, epsilon: float) -> None:
    """Set the bounds, and start from the last solution, whose box was ``widening`` times smaller.

    ``problem`` has a line of targets, and lines of lower and upper bounds for a ``C`` of 1. With a
    widening of 0 the start is at zero.
    """
    targets, gain, curvature = problem[0], 0.0, 0.0
    for at in range(len(targets) if widening else 0):
        value = table[COEFFICIENT, at]
        gain += value * targets[at] - epsilon * abs(value)
        curvature += value * (targets[at] - table[RESIDUAL, at])
    # Only these two factors leave coefficients on their bounds, or unmoved: take the better one.
    growth = widening if 0 < curvature * (1 + widening) / 2 < gain else 1.0
    for at in range(len(targets)):
        low, high, value = problem[1, at] * C, problem[2, at] * C, table[COEFFICIENT, at]
        if not widening:
            table[COEFFICIENT, at], table[RESIDUAL, at] = 0.0, targets[at]
        elif growth != 1:
            is_low, is_high = value == table[LOW, at], value == table[HIGH, at]
            inside = min(max(value * growth, low), high)
            table[COEFFICIENT, at] = low if is_low else high if is_high else inside
            table[RESIDUAL, at] = targets[at] - growth * (targets[at] - table[RESIDUAL, at])
        table[LOW, at], table[HIGH, at] = low, high
    for at in range(table.shape[1]):
        if at >= len(targets):
            table[COEFFICIENT, at] = table[RESIDUAL, at] = table[LOW, at] = table[HIGH, at] = 0.0
        set_offsets(table, at, epsilon)


@kernel
def conclude(table: Array, count: int, epsilon: float) -> tuple[float, float]:
    """Return the gap and the intercept, which is NaN if any residual has overflowed.

    The intercept suits the free variables, or else lies in the middle of its range.
    """
    _sweep_dust(table, count, epsilon)
    pay, cost, total, n_free, check = -BLOCKED, BLOCKED, 0.0, 0, 0.0
    for at in range(count):
        residual, rise, fall = table[RESIDUAL, at], table[RISE, at], table[FALL, at]
        pay, cost = max(pay, residual + rise), min(cost, residual + fall)
        total, n_free = total + (residual + rise) * (rise == fall), n_free + (rise == fall)
        check += residual
    has_pay, has_cost = pay > -BLOCKED / 2, cost < BLOCKED / 2
    middle = (pay * has_pay + cost * has_cost) / (2 if has_pay and has_cost else 1)
    return pay - cost, (total / n_free if n_free else middle) if np.isfinite(check) else np.nan


@kernel(inline=True)
def _sweep_dust(table: Array, count: int, epsilon: float) -> None:
    """If only rounding keeps the free variables off their bounds, put them there.

    One such variable would pin the intercept to an end of its range.
    """
    lowest, highest, widest_miss = 0.0, 0.0, 0.0
    for at in range(count):
        value = table[COEFFICIENT, at]
        lowest, highest = min(lowest, value), max(highest, value)
        widest_miss = max(widest_miss, abs(value - _nearest_corner(table, at)))
    # The coefficients sum to zero, so if they all have one sign, they are all rounding.
    is_one_sided = lowest == 0 or highest == 0
    if is_one_sided or widest_miss <= _DUST * max(highest, -lowest):
        for at in range(count):
            table[COEFFICIENT, at] = 0.0 if is_one_sided else _nearest_corner(table, at)
            set_offsets(table, at, epsilon)


@kernel(inline=True)
def _nearest_corner(table: Array, at: int) -> float:
    value, low, high = table[COEFFICIENT, at], table[LOW, at], table[HIGH, at]
    return high if value > high / 2 else low if value < low / 2 else 0.0
