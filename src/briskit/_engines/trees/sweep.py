"""The sums on the left of candidate splits, computed exactly."""

from typing import Any

import numpy as np

from briskit._engines.trees.gains import choose, counts_rows
from briskit._engines.trees.medians import rate_median_splits
from briskit._engines.trees.problem import MEDIANS
from briskit._engines.trees.sorting import POSITION, sort_words
from briskit._engines.trees.summary import sum_classes
from briskit._engines.trees.workspace import LANES, TABLE_WIDTH, TINY_ROWS, WIDE_LANES
from briskit._primitives.vectors import (
    convert,
    count_lanes,
    lane_numbers,
    load,
    repeat,
    set_lanes,
    store,
    sum_lanes,
    take_lane,
    where,
)
from briskit._runtime.compiler import kernel

_FLUSH_CANDIDATES = 256


@kernel(inline=True)
def list_terms(work: Any) -> None:
    """Write what each row of a tiny node adds to each row of the table."""
    node, terms, n_lines = work.node, work.terms, work.node.n_lines
    for at in range(0, node.size, WIDE_LANES):
        weights = load(work.weights, at, WIDE_LANES)
        store(terms, at, weights)
        store(terms, (n_lines + 1) * TINY_ROWS + at, repeat(1.0, weights))
        for line in range(n_lines):
            if node.by_class:
                slot = work.line_slots[line]
                output = 0 if work.targets.n_outputs == 1 else _output_of(work, slot)
                term = where(
                    load(work.slots, output * node.stride + at, weights) == slot, weights, 0
                )
            else:
                term = load(work.amounts, line * node.stride + at, weights)
            store(terms, (line + 1) * TINY_ROWS + at, term)


@kernel(inline=True)
def _output_of(work: Any, slot: int) -> int:
    return slot * work.targets.n_outputs // work.targets.n_slots


@kernel(inline=True)
def compare_pairs(work: Any, n_trials: int) -> None:
    """List a cut at every row of a tiny node, by adding up the rows whose key is not above its."""
    size, terms, table, table_keys = work.node.size, work.terms, work.table, work.table_keys
    per_trial = (size + WIDE_LANES - 1) & -WIDE_LANES
    for number in range(n_trials):
        offset = work.trials[number].offset
        for at in range(0, size, WIDE_LANES):
            keys = load(work.keys, offset + at, WIDE_LANES)
            store(table_keys, number * per_trial + at, convert(keys, np.float64))
            store(work.table_trials, number * per_trial + at, repeat(np.int32(number), keys))
    for term in range(0, work.node.n_terms, 2):
        first, second = term * TINY_ROWS, (term + 1) * TINY_ROWS
        for number in range(n_trials):
            start, high = number * per_trial, work.trials[number].high
            for at in range(start, start + size, WIDE_LANES):
                cuts = load(table_keys, at, WIDE_LANES)
                cuts = where(cuts < high, cuts, -np.inf)
                firsts = seconds = repeat(0.0, cuts)
                for i in range(size):
                    is_left = cuts >= table_keys[start + i]
                    firsts = firsts + where(is_left, repeat(terms[first + i], cuts), 0)
                    seconds = seconds + where(is_left, repeat(terms[second + i], cuts), 0)
                store(table, term * TABLE_WIDTH + at, firsts)
                store(table, (term + 1) * TABLE_WIDTH + at, seconds)
    work.cursor.n_candidates = n_trials * per_trial


@kernel(inner=True)
def sweep_window(work: Any, number: int, low: int, high: int) -> None:
    """List the cuts of a trial from one key to another, sorting only the rows between them.

    A trial whose keys are only listed is swept whole, with its other rows as one.
    """
    trial, cursor, words, size = work.trials[number], work.cursor, work.words, work.node.size
    is_medians = work.targets.criterion == MEDIANS
    n_left = n_through_zero = 0
    weight = weight_through_zero = 0.0
    if trial.n_listed:
        n_through_zero, weight_through_zero = _sum_through_zero(work, trial.n_listed)
        count = _keep_lower_words(work, trial)
    else:
        # Medians need every row in order. Otherwise, the highest key's are never on the left.
        low, high = (low - 1, high) if is_medians else (low, min(high, trial.high - 1))
        count, n_left = collect(work, trial.offset, low, high)
        weight = _sum_left(work, trial.offset, low)
    at = sort_words(work, count, high - low) if count > 1 else 0
    if is_medians:
        rate_median_splits(work, at)
    key = low
    words[at + count] = (high + 1 - low) << 32
    for i in range(at, at + count + 1):
        following, position = low + (words[i] >> 32), words[i] & POSITION
        if following != key and key < trial.high and n_left:
            _list_candidate(work, number, key, weight, n_left)
            if cursor.n_candidates == _FLUSH_CANDIDATES:
                choose(work)
        key = following
        if position == size:
            weight, n_left = weight_through_zero, n_through_zero
            for line in range(work.node.n_lines):
                slot = work.line_slots[line]
                work.sums[slot] = work.sums[work.targets.n_slots + slot]
        else:
            weight, n_left = weight + work.weights[position], n_left + 1
            _add_row(work, position)
    if len(work.rules.directions):
        choose(work)


@kernel(inline=True)
def _sum_through_zero(work: Any, n_listed: int) -> tuple[int, float]:
    """Count and weigh the rows up to 0. Clear ``sums``, and put their sums after it."""
    node, words, sums, n_slots = work.node, work.words, work.sums, work.targets.n_slots
    for line in range(node.n_lines):
        slot = work.line_slots[line]
        sums[slot], sums[n_slots + slot] = 0, work.totals[line]
    first_above, n_rows, weight = (work.columns.zero_code + 1) << 32, 0, 0.0
    for output in range(work.targets.n_outputs):
        first, n_rows, weight, total = output * node.stride, node.size, node.weight, 0.0
        for n in range(n_listed):
            position, is_above = words[n] & POSITION, words[n] >= first_above
            n_rows, weight = n_rows - is_above, weight - work.weights[position] * is_above
            if node.by_class:
                sums[n_slots + work.slots[first + position]] -= work.weights[position] * is_above
            else:
                total += work.amounts[first + position] * is_above
        sums[n_slots + output] -= total
    # Beside far heavier rows, the subtraction leaves only rounding.
    return n_rows, max(weight, node.least_weight, node.weight * 2.0**-52)


@kernel(inline=True)
def _keep_lower_words(work: Any, trial: Any) -> int:
    """Drop the highest key's words, and add one past the last row for the zeros. Count them."""
    words, count = work.words, 0
    for n in range(trial.n_listed):
        words[np.uint64(count)] = word = words[n] - (trial.low << 32)
        count += word >> 32 < trial.high - trial.low
    words[count] = (work.columns.zero_code - trial.low) << 32 | work.node.size
    return count + 1


@kernel(inline=True)
def collect(work: Any, offset: int, low: int, high: int) -> tuple[int, int]:
    """List as words the rows with keys in (low, high]. Count them, and the rows before them."""
    keys, words, size = work.keys, work.words, work.node.size
    count = n_left = 0
    for at in range(0, size, LANES):
        chunk = load(keys, offset + at, LANES)
        is_row = convert(lane_numbers(LANES), np.int32) < size - at
        n_left += count_lanes(set_lanes(is_row & (chunk <= low)))
        lanes = set_lanes(is_row & (chunk > low) & (chunk <= high))
        while lanes:
            lane, lanes = take_lane(lanes)
            words[count] = (keys[offset + at + lane] - low) << 32 | (at + lane)
            count += 1
    return count, n_left


@kernel(inline=True)
def _sum_left(work: Any, offset: int, cut: int) -> float:
    """Put in ``sums`` the lines' sums over the keys up to the cut, and return their weight."""
    node, keys, weights, amounts = work.node, work.keys, work.weights, work.amounts
    weight = 0.0
    if node.by_class:
        sum_classes(work, offset, cut)
        for slot in range(work.targets.n_slots // work.targets.n_outputs):
            weight += work.sums[slot]
        return weight
    for line in range(node.n_lines):
        weight_sums = line_sums = repeat(0.0, WIDE_LANES)
        for at in range(0, node.size, WIDE_LANES):
            is_left = load(keys, offset + at, WIDE_LANES) <= cut
            weight_sums = weight_sums + where(is_left, load(weights, at, is_left), 0)
            terms = load(amounts, line * node.stride + at, is_left)
            line_sums = line_sums + where(is_left, terms, 0)
        weight, work.sums[line] = sum_lanes(weight_sums), sum_lanes(line_sums)
    return weight


@kernel(inline=True)
def _add_row(work: Any, position: int) -> None:
    node, sums, output = work.node, work.sums, 0
    while output < work.targets.n_outputs:
        at = output * node.stride + position
        if node.by_class:
            sums[work.slots[at]] += work.weights[position]
        else:
            sums[output] += work.amounts[at]
        output += 1


@kernel(inline=True)
def _list_candidate(work: Any, number: int, key: int, weight: float, n_left: int) -> None:
    node, table, place = work.node, work.table, work.cursor.n_candidates
    work.table_keys[place], work.table_trials[place], table[place] = key, number, weight
    work.cursor.n_candidates += 1
    if work.targets.criterion == MEDIANS:
        medians, length = work.median_table, node.stride + 2
        for row in range(3):
            table[(row + 1) * TABLE_WIDTH + place] = medians[row * length + n_left]
    else:
        line = 0
        while line < node.n_lines:
            table[(line + 1) * TABLE_WIDTH + place] = work.sums[work.line_slots[line]]
            line += 1
    if counts_rows(work):
        table[(node.n_terms - 1) * TABLE_WIDTH + place] = n_left
