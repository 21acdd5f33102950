"""Upper bounds on the gain of every split, from one pass that counts rows into buckets of keys.

A split's gain is ``d**2 * W / (left * right)``, where ``d`` is the sum of weighted residuals on its
left. However the rows inside a bucket are ordered, ``d`` can rise by no more than their positive
residuals, and to rise takes weight, since no residual is above the node's highest. Gain is convex,
so its greatest value in the bucket is at one of two corners: all of the rise first, or all of the
fall. With several classes, each is bounded in this way and the bounds are added.

The counts are whole numbers of a unit that suits the node. ``slack`` covers all their rounding, so
that the screen never discards the best split.
"""

import math
from typing import Any

import numpy as np

from briskit._engines.trees.gains import least_side_weight
from briskit._engines.trees.sorting import POSITION
from briskit._engines.trees.sweep import collect
from briskit._engines.trees.workspace import LANES, MOST_BUCKETS
from briskit._primitives.vectors import (
    Vector,
    convert,
    count_lanes,
    first_lane,
    lane_numbers,
    largest_lane,
    load,
    repeat,
    set_lanes,
    store,
    sum_lanes,
    take_lane,
    where,
)
from briskit._primitives.words import bit_length, repeat_last_lane, running_sum
from briskit._runtime.compiler import as_index, kernel

MOST_SCREENED_ROWS = 2**27
SPENT = -1.0
_TOTAL = 2.0**30
_POINT = 20
"""The fraction bits of a trial's scale, which is in buckets for each key."""
_SPREAD_ROWS = 128
_MOSTLY = 0.85
_NO_BUCKET = 2 * MOST_BUCKETS


@kernel(inline=True)
def _prepare(work: Any) -> None:
    """Give each row a cell, by class or by sign, and a load: its residual above its weight."""
    node, scales, cells, loads = work.node, work.scales, work.cells, work.loads
    weights, amounts, slots, size = work.weights, work.amounts, work.slots, node.size
    wanted = min(int(math.sqrt(size / node.n_lines) * 4), size // 2, MOST_BUCKETS)
    node.n_buckets = n_buckets = max(wanted & -LANES, LANES)
    per_weight = _TOTAL / node.weight
    per_amount = per_weight if node.by_class else _TOTAL / node.spread
    totals = repeat(np.int32(0), LANES)
    for at in range(0, size, LANES):
        is_row = convert(lane_numbers(LANES), np.int32) < size - at
        counted = where(is_row, convert(load(weights, at, LANES) * per_weight, np.int32) + 1, 0)
        totals, load_words = totals + counted, convert(counted, np.int64)
        if node.by_class:
            store(cells, at, load(slots, at, LANES) * n_buckets)
        else:
            amount = convert(load(amounts, at, LANES) * per_amount, np.int32)
            store(cells, at, (amount >> 31) & n_buckets)
            load_words = load_words | convert(max(amount, -amount), np.int64) << 32
        store(loads, at, load_words)
    scales.total = first_lane(repeat_last_lane(running_sum(totals)))
    scales.slack = 4 * size + 2048 + (0 if node.by_class else abs(work.totals[0]) * per_amount)
    scales.least = least_side_weight(work) * per_weight * (1 - 1e-6)
    scales.per_rise = per_weight / (per_amount * max(node.highest, 1e-300))
    scales.per_fall = per_weight / (per_amount * max(-node.lowest, 1e-300))
    scales.unit = node.factor * per_weight / per_amount / per_amount * (scales.total - scales.slack)
    scales.unit *= 1 + 1e-5 + 2e-7 * node.n_lines
    scales.guess = scales.has_cell_loads = 0


@kernel(inline=True)
def screen_trial(work: Any, number: int) -> None:
    """Bound the gains in each of a trial's buckets, and raise the guess at the best gain."""
    if not work.node.n_buckets:
        _prepare(work)
    trial = work.trials[number]
    spread = _count_rows(work, number)
    scales, histogram, bounds, node = work.scales, work.histogram, work.bounds, work.node
    top = guess = repeat(np.float32(0), LANES)
    weight_before = excess_before = repeat(np.int32(0), LANES)
    for line in range(node.n_lines):
        work.carries[line] = 0
    for at in range(0, trial.n_buckets, LANES):
        rises, falls = load(histogram, at, LANES), load(histogram, node.n_buckets + at, LANES)
        inside = _weigh_classes(work, at) if node.by_class else convert(rises + falls, np.int32)
        weight_through = weight_before + running_sum(inside)
        weight_before = repeat_last_lane(weight_through)
        through, after = _floats(weight_through), _floats(scales.total - weight_through)
        bucket = convert(lane_numbers(LANES), np.int32) + at
        # A bucket of one key has no cut inside it, so none of its rows can come before another.
        loose = where(bucket == trial.common_bucket, 0, inside)
        before = _floats(weight_through - loose)
        if node.by_class:
            bound, squares = _bound_classes(
                work, at, trial.is_exact, loose, (before, through, after)
            )
        else:
            store(histogram, at, repeat(0, LANES))
            store(histogram, node.n_buckets + at, repeat(0, LANES))
            rise, fall = convert(rises >> 32, np.int32), convert(falls >> 32, np.int32)
            excess_through = excess_before + running_sum(rise - fall)
            excess_before, excess = repeat_last_lane(excess_through), _floats(excess_through)
            moves = _floats(where(loose > 0, rise, 0)), _floats(where(loose > 0, fall, 0))
            costs = moves[0] * scales.per_rise, moves[1] * scales.per_fall
            per_most = min(scales.per_rise, scales.per_fall)
            squares = excess * excess
            if trial.is_exact:
                bound = _corner(scales, abs(excess), min(through, after), per_most)
            else:
                bound = _corners(scales, excess, moves, costs, (before, after), per_most)
        is_cut = ((bucket & spread) == spread) & ((inside + spread) > 0)
        bound = where(is_cut, bound * scales.unit, SPENT)
        store(bounds, number * MOST_BUCKETS + at, bound)
        top = max(bound, top)
        is_allowed = is_cut & (min(through, after) >= max(scales.least, 1.0))
        guess = max(where(is_allowed, squares / (through * after), 0), guess)
    trial.bound = largest_lane(top)
    scales.guess = max(scales.guess, largest_lane(guess) * scales.unit * (1 - 1e-4))


@kernel(inline=True)
def _floats(vector: Vector) -> Vector:
    return convert(vector, np.float32)


@kernel(inline=True)
def _count_rows(work: Any, number: int) -> int:
    """Fill the histogram, by the route that suits the keys, and return their spread."""
    trial = work.trials[number]
    trial.common, n_others = _list_uncommon(work, trial)
    spread = _lay_out_buckets(work, trial, n_others)
    if n_others:
        _fill_around(work, trial, n_others)
    else:
        _fill_histogram(work, trial, spread)
    return spread


@kernel(inline=True)
def _lay_out_buckets(work: Any, trial: Any, n_listed: int) -> int:
    """Set how keys map to buckets. Return 3 if each key has four, and else 0.

    With few keys, dealing the rows among four buckets lets additions to one key overlap.
    """
    n_buckets, span = work.node.n_buckets, trial.high - trial.low + 1
    if n_listed:
        n_buckets = min(n_buckets, (n_listed + LANES) & -LANES)
    trial.is_exact, trial.common_bucket = span <= n_buckets, _NO_BUCKET
    if trial.is_exact:
        copies = (
            4 if 4 * span <= n_buckets and work.node.size >= _SPREAD_ROWS and not n_listed else 1
        )
        trial.shift, trial.scale = 0, copies << _POINT
        trial.n_buckets = (span * copies + LANES - 1) & -LANES
        return copies - 1
    trial.shift, trial.n_buckets = max(0, bit_length(span - 1) - _POINT), n_buckets
    n_plain = n_buckets - 2 * (n_listed > 0)  # the common key cuts its bucket in three
    trial.scale = int((n_plain << _POINT) / (((span - 1) >> trial.shift) + 1))
    if n_listed:
        trial.common_bucket = ((trial.common >> trial.shift) * trial.scale >> _POINT) + 1
    return 0


@kernel(inline=True)
def _fill_histogram(work: Any, trial: Any, spread: int) -> None:
    keys, cells, buckets, loads = work.keys, work.cells, work.buckets, work.loads
    offset, low, shift, scale = trial.offset, trial.low, trial.shift, trial.scale
    histogram, size = work.histogram, work.node.size
    deal = convert(lane_numbers(LANES), np.int32) & spread
    for at in range(0, size, LANES):
        bucket = ((load(keys, offset + at, LANES) - low) >> shift) * scale >> _POINT
        store(buckets, at, bucket + deal + load(cells, at, LANES))
    for i in range(size):
        histogram[buckets[i]] += loads[i]


@kernel(inline=True)
def _list_uncommon(work: Any, trial: Any) -> tuple[int, int]:
    """If most rows have the zero's key or the lowest, return it, and list and count the others.

    All these keys are counted from the lowest.
    """
    keys, node, n_lowest = work.keys, work.node, 0
    if trial.n_listed or node.size < _SPREAD_ROWS:
        for n in range(trial.n_listed):
            work.words[n] -= trial.low << 32
        return work.columns.zero_code - trial.low, trial.n_listed
    for at in range(trial.offset, trial.offset + _SPREAD_ROWS, LANES):
        n_lowest += count_lanes(set_lanes(load(keys, at, LANES) == trial.low))
    is_common = n_lowest > _MOSTLY * _SPREAD_ROWS
    return 0, collect(work, trial.offset, trial.low, trial.high)[0] if is_common else 0


@kernel(inline=True)
def _fill_around(work: Any, trial: Any, n_others: int) -> None:
    """Put the node's whole load in the common key's bucket, and move the listed rows out of it."""
    node, words, histogram, cell_loads = work.node, work.words, work.histogram, work.cell_loads
    cells, loads, shift, scale = work.cells, work.loads, trial.shift, trial.scale
    common, is_cut = trial.common, not trial.is_exact
    home = trial.common_bucket if is_cut else common
    for line in range(node.n_lines if node.by_class else 2):
        cell = (work.line_slots[line] if node.by_class else line) * node.n_buckets
        if not work.scales.has_cell_loads:
            cell_loads[line] = _sum_cell(work, cell)
        histogram[cell + home] = cell_loads[line]
    work.scales.has_cell_loads = True
    for n in range(n_others):
        i, key = words[n] & POSITION, words[n] >> 32
        bucket = ((key >> shift) * scale >> _POINT) + is_cut * ((key >= common) + (key > common))
        histogram[np.uint64(cells[i] + bucket)] += loads[i]
        histogram[np.uint64(cells[i] + home)] -= loads[i]


@kernel(inline=True)
def _sum_cell(work: Any, cell: int) -> int:
    sums, cells, loads = repeat(0, LANES), work.cells, work.loads
    for at in range(0, work.node.size, LANES):
        sums = sums + where(load(cells, at, LANES) == cell, load(loads, at, LANES), 0)
    return sum_lanes(sums)


@kernel(inline=True)
def _weigh_classes(work: Any, at: int) -> Vector:
    inside = repeat(0, LANES)
    for line in range(work.node.n_lines):
        first = work.line_slots[line] * work.node.n_buckets
        inside = inside + load(work.histogram, first + at, LANES)
    return convert(inside, np.int32)


@kernel(inline=True)
def _bound_classes(
    work: Any, at: int, is_exact: int, loose: Vector, weights: tuple[Vector, Vector, Vector]
) -> tuple[Vector, Vector]:
    """Return the buckets' bounds, and the sums of squared excesses at their ends."""
    (before, through, after), scales = weights, work.scales
    bound = squares = repeat(np.float32(0), LANES)
    for line in range(work.node.n_lines):
        first, share = work.line_slots[line] * work.node.n_buckets + at, work.centres[line]
        own = convert(load(work.histogram, first, LANES), np.int32)
        store(work.histogram, first, repeat(0, LANES))
        own_through = running_sum(own) + work.carries[line]
        work.carries[line] = first_lane(repeat_last_lane(own_through))
        excess = _floats(own_through) - through * share
        squares = squares + excess * excess
        if is_exact:
            bound = bound + _corner(scales, abs(excess), min(through, after), 1.0)
        else:
            own = min(own, loose)
            costs = _floats(own), _floats(loose - own)
            moves = costs[0] * (1 - share), costs[1] * share
            bound = bound + _corners(scales, excess, moves, costs, (before, after), 1.0)
    return bound, squares


@kernel(inline=True)
def _corners(
    scales: Any,
    excess: Vector,
    moves: tuple[Vector, Vector],
    costs: tuple[Vector, Vector],
    outside: tuple[Vector, Vector],
    per_most: float,
) -> Vector:
    """Bound a bucket, from the excess at its end, its rise and fall, and the weight they take."""
    (rise, fall), (rising, falling), (before, after) = moves, costs, outside
    peak = _corner(scales, max(excess + fall, 0), min(before + rising, after + falling), per_most)
    trough = _corner(scales, max(rise - excess, 0), min(before + falling, after + rising), per_most)
    return max(peak, trough)


@kernel(inline=True)
def _corner(scales: Any, excess: Vector, lighter: Vector, per_most: float) -> Vector:
    """Bound the gain from the excess, and the weight of the lighter side."""
    excess, total = excess + scales.slack, scales.total - scales.slack
    lighter = min(max(max(lighter - scales.slack, scales.least), excess * per_most), total / 2)
    return excess * excess / (lighter * (total - lighter))


@kernel(inline=True)
def take_window(work: Any, number: int, cutoff: float) -> tuple[int, int]:
    """Return the keys that span the first run of buckets whose bounds reach the cutoff."""
    trial, bounds, start = work.trials[number], work.bounds, number * MOST_BUCKETS
    longest_step = 0 if trial.is_exact else 2 + trial.n_buckets // 16
    first = last = as_index(-1)
    for at in range(0, trial.n_buckets, LANES):
        lanes = set_lanes(load(bounds, start + at, LANES) >= cutoff)
        while lanes:
            lane, lanes = take_lane(lanes)
            first = at + lane if first < 0 else first
            last = at + lane if last < 0 or at + lane <= last + longest_step else last
    top = repeat(np.float32(SPENT), LANES)
    for at in range(0, trial.n_buckets, LANES):
        bucket = convert(lane_numbers(LANES), np.int32) + at
        bound = where((bucket >= first) & (bucket <= last), SPENT, load(bounds, start + at, LANES))
        store(bounds, start + at, bound)
        top = max(bound, top)
    trial.bound = largest_lane(top)
    high = min(_first_key(trial, last + 1) - 1, trial.high)
    return high if trial.is_exact else _first_key(trial, first), high


@kernel(inline=True)
def _first_key(trial: Any, bucket: int) -> int:
    past = bucket - trial.common_bucket
    plain = math.ceil(((bucket - 2 * (past >= 0)) << _POINT) / trial.scale) << trial.shift
    return trial.low + (plain if past < 0 else max(plain, trial.common + (past > 0)))
