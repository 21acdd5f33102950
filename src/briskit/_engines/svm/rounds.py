"""The outer level of the solver: working sets, the row cache and the update of all residuals."""

from typing import NamedTuple

import numpy as np

from briskit._engines.svm.smo import (
    BLOCKED,
    COEFFICIENT,
    FALL,
    N_LINES,
    RESIDUAL,
    RISE,
    RowCache,
    WorkingSet,
)
from briskit._engines.svm.values import (
    RUN,
    KernelColumns,
    KernelForm,
    KernelRows,
    fill_values,
    lay_out,
    whole_runs,
)
from briskit._primitives.tiles import TILE_QUERIES
from briskit._primitives.vectors import (
    count_lanes,
    lane_numbers,
    largest_lane,
    load,
    multiply_add,
    repeat,
    set_lanes,
    smallest_lane,
    store,
    where,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_LANES = 8


class RowChanges(NamedTuple):
    """The coefficients that a round moved: first those whose rows are not in the cache."""

    ids: Array
    amounts: Array
    slots: Array
    """Where each row is cached or is to be, or -1."""


@kernel(inner=True)
def survey(table: Array, leaders: Array) -> tuple[float, float, int, int]:
    """Return the best pay, the lowest cost, and the numbers of free and of idle variables.

    An idle variable is part of no violating pair. Variables are dealt out to interleaved groups,
    and ``leaders`` gets each group's best to raise and to lower, which costs far less than a sort.
    """
    width, n_groups = table.shape[1], leaders.shape[1]
    pays, costs = repeat(-BLOCKED, _LANES), repeat(BLOCKED, _LANES)
    for group in range(0, n_groups, _LANES):
        pay, cost = repeat(-BLOCKED, _LANES), repeat(BLOCKED, _LANES)
        rising = falling = repeat(0, _LANES)
        for at in range(group, width, n_groups):
            residual = load(table, RESIDUAL * width + at, _LANES)
            up = residual + load(table, RISE * width + at, _LANES)
            down = residual + load(table, FALL * width + at, _LANES)
            positions = lane_numbers(_LANES) + at
            rising, pay = where(up > pay, positions, rising), max(up, pay)
            falling, cost = where(down < cost, positions, falling), min(down, cost)
        store(leaders, group, rising)
        store(leaders, n_groups + group, falling)
        pays, costs = max(pay, pays), min(cost, costs)
    best_pay, lowest_cost = largest_lane(pays), smallest_lane(costs)
    n_free = n_idle = 0
    for at in range(0, width, _LANES):
        residual = load(table, RESIDUAL * width + at, _LANES)
        rise, fall = load(table, RISE * width + at, _LANES), load(table, FALL * width + at, _LANES)
        is_idle = (residual + rise < lowest_cost) & (residual + fall > best_pay)
        n_free += count_lanes(set_lanes(rise == fall))
        n_idle += count_lanes(set_lanes(is_idle))
    return best_pay, lowest_cost, n_free, n_idle


@kernel(inner=True)
def enlist(
    table: Array,
    leaders: Array,
    limits: tuple[float, float],
    earlier: Array,
    is_member: Array,
    members: Array,
) -> int:
    """Choose the leaders that violate, then the free ones of the earlier members; count them.

    ``earlier`` is room for a copy of those.
    """
    for member in range(len(earlier)):
        earlier[member] = members[member]
    best_pay, lowest_cost = limits
    n_groups, count = leaders.shape[1], 0
    for turn in range(2 * n_groups + len(earlier)):
        if turn < n_groups:
            at = leaders[0, turn]
            is_wanted = table[RESIDUAL, at] + table[RISE, at] > lowest_cost
        elif turn < 2 * n_groups:
            at = leaders[1, turn - n_groups]
            is_wanted = table[RESIDUAL, at] + table[FALL, at] < best_pay
        else:
            at = earlier[turn - 2 * n_groups]
            is_wanted = table[RISE, at] == table[FALL, at]
        if is_wanted and not is_member[at] and count < len(members):
            is_member[at], members[count] = True, at
            count += 1
    for member in range(count):
        is_member[members[member]] = False
    return count


@kernel(inner=True)
def load_members(rows: KernelRows, ids: Array, table: Array, count: int, work: WorkingSet) -> None:
    """Copy the members' variables and rows into the working set."""
    length = whole_runs(count)
    for member in range(length):
        at = work.members[member] = work.members[min(member, count - 1)]
        work.columns.ids[member], work.has_values[member] = ids[at], False
        for line in range(N_LINES):
            work.table[line, member] = table[line, at]
        if member >= count:
            work.table[RISE, member], work.table[FALL, member] = -BLOCKED, BLOCKED
    lay_out(rows, work.columns.ids[:length], work.columns.sizes, work.columns.panels)


@kernel(inner=True)
def collect_changes(
    work: WorkingSet, count: int, table: Array, cache: RowCache, keeps_all: bool, out: RowChanges
) -> tuple[int, int, int, int]:
    """Take over the members' coefficients, and find room in the cache for new rows.

    A row whose coefficient is at a bound is seldom needed again, so only such rows make way, and
    they are kept only if ``keeps_all``. Return the numbers of changes, of those whose rows must be
    computed, and of the computed and the cached ones that had moved before.
    """
    n_changes = n_fresh = fresh_repeats = cached_repeats = 0
    for wants_cached in range(2):
        n_fresh = n_changes
        for member in range(count):
            at = work.members[member]
            before, after = table[COEFFICIENT, at], work.table[COEFFICIENT, member]
            if after != before and (cache.slots[at] >= 0) == wants_cached:
                out.ids[n_changes], out.amounts[n_changes] = (
                    work.columns.ids[member],
                    after - before,
                )
                out.slots[n_changes] = cache.slots[at] if wants_cached else at
                n_changes += 1
                cached_repeats += wants_cached and before != 0
                fresh_repeats += not wants_cached and before != 0
    for member in range(count):  # so that no member's row makes way
        at = work.members[member]
        table[COEFFICIENT, at] = work.table[COEFFICIENT, member]
        table[RISE, at] = table[FALL, at] = work.table[RISE, member] == work.table[FALL, member]
    _assign_slots(table, keeps_all, cache, out.slots[:n_fresh])
    for member in range(count):
        at = work.members[member]
        table[RISE, at], table[FALL, at] = work.table[RISE, member], work.table[FALL, member]
    return n_changes, n_fresh, fresh_repeats, cached_repeats


@kernel(inline=True)
def _assign_slots(table: Array, keeps_all: bool, cache: RowCache, wanted: Array) -> None:
    """Replace each variable by the slot for its row. A member's RISE says whether it is free."""
    empty, n_slots = 0, len(cache.owners)
    while empty < n_slots and cache.owners[empty] >= 0:
        empty += 1
    victim = 0
    for change in range(len(wanted)):
        at, slot = wanted[change], -1
        if empty < n_slots and (keeps_all or table[RISE, at]):
            slot, empty = empty, empty + 1
        elif table[RISE, at]:
            while victim < n_slots and slot < 0:
                owner = cache.owners[victim]
                if table[RISE, owner] != table[FALL, owner]:
                    slot, cache.slots[owner] = victim, -1
                victim += 1
        if slot >= 0:
            cache.owners[slot], cache.slots[at] = at, slot
        wanted[change] = slot


@kernel(inner=True)
def update_residuals(
    form: KernelForm,
    rows: KernelRows,
    columns: KernelColumns,
    changes: RowChanges,
    counts: tuple[int, int],
    span: tuple[int, int],
    cached: Array,
    scratch: tuple[Array, Array],
    residuals: Array,
) -> None:
    """Take the changes' kernel rows from a span of the residuals, and cache those with a slot."""
    (n_changes, n_fresh), (first, last), (tile, strip) = counts, span, scratch
    for start in range(first, last, strip.shape[1]):
        stop = min(start + strip.shape[1], last)
        for group in range(0, n_fresh, TILE_QUERIES):
            picks = changes.ids[group : min(group + TILE_QUERIES, n_fresh)]
            fill_values(form, rows, picks, columns, (start, stop), tile, strip)
            for line in range(len(picks)):
                amount, slot = -changes.amounts[group + line], changes.slots[group + line]
                for at in range(start, stop, RUN):
                    values = load(strip[line], at - start, RUN)
                    store(residuals, at, multiply_add(values, amount, load(residuals, at, RUN)))
                    if slot >= 0:
                        store(cached[slot], at, values)
    for group in range(n_fresh, n_changes, 4):
        for at in range(first, last, RUN):
            total = load(residuals, at, RUN)
            for change in range(group, min(group + 4, n_changes)):
                values = load(cached, changes.slots[change] * cached.shape[1] + at, RUN)
                total = multiply_add(values, -changes.amounts[change], total)
            store(residuals, at, total)


@kernel(inner=True)
def combine_rows(rows: KernelRows, ids: Array, amounts: Array, weights: Array) -> None:
    """Sum multiples of rows in ``weights``: under a linear kernel, that one row stands for all."""
    for feature in range(len(weights)):
        weights[feature] = 0.0
    starts, positions, values = rows.lines
    for change in range(len(ids)):
        row, amount = ids[change], amounts[change]
        if len(starts):
            for entry in range(starts[row], starts[row + 1]):
                weights[positions[entry]] += amount * values[entry]
        else:
            for feature in range(len(weights)):
                weights[feature] += amount * rows.values[row, feature]


@kernel(inner=True, reorder=True)
def subtract_products(rows: KernelRows, ids: Array, weights: Array, residuals: Array) -> None:
    """Take from each residual its row's product with the weights."""
    starts, positions, values = rows.lines
    for at in range(len(ids)):
        row, total = np.uintp(ids[at]), 0.0
        if len(starts):
            for entry in range(np.uintp(starts[row]), np.uintp(starts[ids[at] + 1])):
                total += weights[positions[entry]] * values[entry]
        else:
            for feature in range(len(weights)):
                total += weights[feature] * rows.values[row, feature]
        residuals[at] -= total
