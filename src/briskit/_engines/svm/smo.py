"""Sequential minimal optimisation inside a working set, with second-order choice of pairs.

Raising a coefficient pays ``residual + RISE``, and lowering it costs ``residual + FALL``. Those
offsets hold the kink of ``epsilon |b|``, or are huge at a bound, so the loops have no branches.
At the optimum no row pays more than any other costs; the excess is the *gap*.
"""

from typing import NamedTuple

import numpy as np

from briskit._engines.svm.values import RUN, KernelColumns, KernelForm, KernelRows, fill_values
from briskit._primitives.vectors import (
    Vector,
    first_lane,
    lane_numbers,
    largest_lane,
    load,
    multiply_add,
    reinterpret,
    repeat,
    smallest_lane,
    store,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel

# The lines of a table of variables.
COEFFICIENT, RESIDUAL, LOW, HIGH, RISE, FALL, DIAGONAL = range(7)
N_LINES = 7
BLOCKED = 1e300
MOST_MEMBERS = 1 << 10
_LANES = RUN // 2


class WorkingSet(NamedTuple):
    """The variables of one round, and the kernel values among them, fetched as they are needed."""

    members: Array
    table: Array
    columns: KernelColumns
    values: Array
    has_values: Array
    together: int
    """How many members' values are computed at a time."""
    gathers: bool
    """Whether picking values out of a cached row is quicker than computing them."""


class RowCache(NamedTuple):
    """Whole rows of kernel values."""

    values: Array
    slots: Array
    """For each variable, its line of ``values``, or -1."""
    owners: Array


@kernel(inline=True)
def set_offsets(table: Array, at: int, epsilon: float) -> None:
    """Bring a variable's RISE and FALL in line with its coefficient."""
    value = table[COEFFICIENT, at]
    table[RISE, at] = -BLOCKED if value >= table[HIGH, at] else -epsilon if value >= 0 else epsilon
    table[FALL, at] = BLOCKED if value <= table[LOW, at] else epsilon if value <= 0 else -epsilon


@kernel(inner=True)
def descend(
    form: KernelForm,
    rows: KernelRows,
    work: WorkingSet,
    cache: RowCache,
    scratch: Array,
    length: int,
    goal: tuple[float, float, int],
) -> int:
    """Step until the gap among the first ``length`` members is small; return the number of steps.

    ``goal`` holds epsilon, the gap to reach and the most steps to take.
    """
    epsilon, small_gap, most_steps = goal
    table, values = work.table, work.values
    rising_row = falling_row = table[DIAGONAL]  # any finite row, for a first step of zero
    falling, step, n_steps = as_index(0), 0.0, 0
    while True:
        rising, cheapest = _apply_step(table, rising_row, falling_row, step, length)
        pay = table[RESIDUAL, rising] + table[RISE, rising]
        if n_steps >= most_steps or not pay - cheapest > small_gap:
            return n_steps
        for side in range(2):  # a loop, so that the code for kernel values is there only once
            member = falling if side else rising
            if not work.has_values[member]:
                _fetch(form, rows, work, cache, scratch, member, length)
            if not side:
                falling = _best_partner(table, values[rising], rising, pay, length)
        rising_row, falling_row = values[rising], values[falling]
        step = _move_pair(table, rising, falling, rising_row[falling], epsilon)
        if not step > 0:
            return n_steps
        n_steps += 1


@kernel(inline=True)
def _fetch(
    form: KernelForm,
    rows: KernelRows,
    work: WorkingSet,
    cache: RowCache,
    scratch: Array,
    member: int,
    length: int,
) -> None:
    slot = cache.slots[work.members[member]]
    if slot >= 0 and work.gathers:
        first, count = member, as_index(1)
        _gather(cache.values[slot], work.members[:length], work.values[member])
    else:
        first, count = min(member - member % work.together, length - work.together), work.together
        picks, out = work.columns.ids[first : first + count], work.values[first:]
        fill_values(form, rows, picks, work.columns, (as_index(0), length), scratch, out)
    _mark(work.has_values[first : first + count])


# These loops stand apart, or `fill_values` would be optimised once more inside `_fetch`.


@kernel(inline=True)
def _gather(whole_row: Array, members: Array, line: Array) -> None:
    for at in range(len(members)):
        line[at] = whole_row[np.uintp(members[at])]


@kernel(inline=True)
def _mark(flags: Array) -> None:
    for at in range(len(flags)):
        flags[at] = True


@kernel(inline=True)
def _tagged(x: Vector, positions: Vector) -> Vector:
    """Put positions in the last bits, so that a maximum also says where it is."""
    return reinterpret((reinterpret(x) & -MOST_MEMBERS) | positions)


@kernel(inline=True)
def _tag_of_largest(tagged: Vector) -> int:
    return first_lane(reinterpret(repeat(largest_lane(tagged), 1))) & (MOST_MEMBERS - 1)


@kernel(inline=True)
def _apply_step(
    table: Array, rising_row: Array, falling_row: Array, step: float, length: int
) -> tuple[int, float]:
    """Update the residuals; return the variable that pays most to raise, and the lowest cost."""
    width, positions = table.shape[1], lane_numbers(_LANES)
    best, cheapest = _tagged(repeat(-2 * BLOCKED, _LANES), positions), repeat(BLOCKED, _LANES)
    for at in range(0, length, _LANES):
        change = load(falling_row, at, _LANES) - load(rising_row, at, _LANES)
        residual = multiply_add(change, step, load(table, RESIDUAL * width + at, _LANES))
        store(table, RESIDUAL * width + at, residual)
        best = max(_tagged(residual + load(table, RISE * width + at, _LANES), positions), best)
        cheapest = min(residual + load(table, FALL * width + at, _LANES), cheapest)
        positions = positions + _LANES
    return _tag_of_largest(best), smallest_lane(cheapest)


@kernel(inline=True)
def _best_partner(table: Array, row: Array, rising: int, pay: float, length: int) -> int:
    """Return the variable whose fall, beside the rise of the given one, gains most."""
    width, positions = table.shape[1], lane_numbers(_LANES)
    own = table[DIAGONAL, rising]
    flattest = _least_curvature(own)
    best = positions - (1 << 62)
    for at in range(0, length, _LANES):
        cost = load(table, RESIDUAL * width + at, _LANES) + load(table, FALL * width + at, _LANES)
        profit = max(pay - cost, 0.0)
        sizes = load(table, DIAGONAL * width + at, _LANES) + own
        curvature = max(multiply_add(load(row, at, _LANES), -2.0, sizes), flattest)
        # A float's bits are nearly its logarithm, so this ranks as profit ** 2 / curvature does.
        gain = reinterpret(profit) - (reinterpret(curvature) >> 1)
        best = max((gain & -MOST_MEMBERS) | positions, best)
        positions = positions + _LANES
    return largest_lane(best) & (MOST_MEMBERS - 1)


@kernel(inline=True)
def _least_curvature(diagonal: float) -> float:
    """Return what stands in for no curvature, as between equal rows, or for a negative one."""
    return abs(diagonal) * 2.0**-48 + 1e-100


@kernel(inline=True)
def _move_pair(table: Array, rising: int, falling: int, shared: float, epsilon: float) -> float:
    """Take the best step that passes no bound and no kink, and return its length."""
    up, down = table[COEFFICIENT, rising], table[COEFFICIENT, falling]
    profit = table[RESIDUAL, rising] + table[RISE, rising]
    profit -= table[RESIDUAL, falling] + table[FALL, falling]
    curvature = table[DIAGONAL, rising] + table[DIAGONAL, falling] - 2 * shared
    ceiling = 0.0 if up < 0 else table[HIGH, rising]
    floor = 0.0 if down > 0 else table[LOW, falling]
    step = profit / max(curvature, _least_curvature(table[DIAGONAL, rising]))
    step = min(step, ceiling - up, down - floor)
    if step > 0:
        table[COEFFICIENT, rising] = ceiling if step == ceiling - up else min(up + step, ceiling)
        table[COEFFICIENT, falling] = floor if step == down - floor else max(down - step, floor)
        set_offsets(table, rising, epsilon)
        set_offsets(table, falling, epsilon)
    return step
