"""A trial's keys: whole numbers that order a node's rows, so that a split is a cut in them.

A numeric column's keys are its codes. If some of its values are missing it has two variants, with
those last and first. A categorical column has a variant for each line of the targets, which orders
the categories by their mean. The random splitter's keys are 0 and 1.
"""

from typing import Any

import numpy as np

from briskit._engines.trees.entries import list_entries
from briskit._engines.trees.ranking import value_at
from briskit._engines.trees.sorting import POSITION, sort_words
from briskit._engines.trees.workspace import LANES, NO_KEY
from briskit._primitives.random import child_seed, random_fraction
from briskit._primitives.vectors import (
    largest_lane,
    load,
    repeat,
    set_lanes,
    smallest_lane,
    store,
    take_lane,
    where,
)
from briskit._primitives.words import gather_words
from briskit._runtime.compiler import as_index, kernel

_MEAN_STEPS = 2**31 - 2
_HIGHEST = np.int32(2**31 - 1)


@kernel(inner=True)
def load_keys(work: Any, trial: Any, may_list: int) -> None:
    """Fill in the keys of a trial's column and variant. A constant column has no variants."""
    columns = work.columns
    column, trial.n_listed = columns.layout[trial.column], 0
    if columns.is_sparse:
        list_entries(work, trial)
    else:
        _gather_codes(work, trial, column)
    trial.n_variants, trial.missing_key = trial.low < trial.high, NO_KEY
    is_plain = trial.high < column.missing_code and not columns.is_categorical[trial.column]
    is_plain &= not work.rules.is_random
    if trial.n_listed and not (may_list and is_plain and 2 * trial.n_listed < work.node.size):
        _write_listed(work, trial)
    if trial.n_variants and not is_plain:
        _recode(work, trial, column.missing_code)


@kernel(inline=True)
def _gather_codes(work: Any, trial: Any, column: Any) -> None:
    codes, rows, keys, at = work.columns.codes, work.rows, work.keys, trial.offset
    start, width = column.start, column.width
    low, high = repeat(_HIGHEST, LANES), repeat(np.int32(0), LANES)
    for i in range(0, work.node.stride, LANES):
        chunk = gather_words(codes, start, width, load(rows, i, LANES)) & ((1 << 8 * width) - 1)
        store(keys, at + i, chunk)
        low, high = min(low, chunk), max(high, chunk)
    trial.low, trial.high = smallest_lane(low), largest_lane(high)


@kernel(inline=True)
def _write_listed(work: Any, trial: Any) -> None:
    keys, words, at = work.keys, work.words, trial.offset
    for i in range(0, work.node.stride, LANES):
        store(keys, at + i, repeat(np.int32(work.columns.zero_code), LANES))
    for n in range(trial.n_listed):
        keys[at + (words[n] & POSITION)] = words[n] >> 32
    for i in range(work.node.size, work.node.stride):
        keys[at + i] = keys[at]
    trial.n_listed = 0


@kernel(inner=True)
def _recode(work: Any, trial: Any, missing_code: int) -> None:
    if work.columns.is_categorical[trial.column]:
        _order_categories(work, trial, missing_code)
        return
    if trial.high == missing_code:
        _place_missing(work, trial, missing_code)
    if work.rules.is_random:
        _cut_at_random(work, trial)


@kernel(inline=True)
def _place_missing(work: Any, trial: Any, missing_code: int) -> None:
    keys, first, stop = work.keys, trial.offset, trial.offset + work.node.stride
    highest = repeat(np.int32(0), LANES)
    for i in range(first, stop, LANES):
        chunk = load(keys, i, LANES)
        highest = max(highest, where(chunk == missing_code, 0, chunk))
    top = largest_lane(highest)
    key = trial.low - 1 if trial.variant else top + 1
    for i in range(first, stop, LANES):
        chunk = load(keys, i, LANES)
        store(keys, i, where(chunk == missing_code, key, chunk))
    trial.n_variants, trial.missing_key = 2, key
    trial.low, trial.high = min(trial.low, key), max(top, key)


@kernel(inline=True)
def _cut_at_random(work: Any, trial: Any) -> None:
    """Draw a threshold between the extreme values, and a side for missing ones."""
    columns, keys, rows, at = work.columns, work.keys, work.rows, trial.offset
    seed, missing_key = child_seed(work.node.seed, 2 + trial.column), trial.missing_key
    low_key, high_key = trial.low, trial.high - (missing_key != NO_KEY)
    low, high = _value_of_key(work, trial, low_key), _value_of_key(work, trial, high_key)
    share = random_fraction(seed, as_index(0))
    threshold = low * (1 - share) + high * share
    trial.threshold = threshold = threshold if low <= threshold < high else low
    missing_side = low == high or random_fraction(seed, as_index(1)) < 0.5
    # Each value that is read narrows the keys in doubt, so only a few are read.
    for first in range(0, work.node.size, LANES):
        chunk = load(keys, at + first, LANES)
        lanes = set_lanes((chunk > low_key) & (chunk < high_key))
        while lanes:
            lane, lanes = take_lane(lanes)
            key = as_index(keys[at + first + lane])
            is_left = value_at(columns, trial.column, rows[first + lane], key) <= threshold
            low_key = max(low_key, key if is_left else 0)
            high_key = min(high_key, high_key if is_left else key)
            lanes &= set_lanes((chunk > low_key) & (chunk < high_key))
    for first in range(at, at + work.node.stride, LANES):
        chunk = load(keys, first, LANES)
        sides = where(chunk > low_key, repeat(np.int32(1), LANES), 0)
        store(keys, first, where(chunk == missing_key, np.int32(missing_side), sides))
    trial.low, trial.high, trial.n_variants = 0, 1, 1
    trial.missing_key = NO_KEY if missing_key == NO_KEY else np.int64(missing_side)


@kernel(inline=True)
def _value_of_key(work: Any, trial: Any, key: int) -> float:
    for first in range(0, work.node.size, LANES):
        lanes = set_lanes(load(work.keys, trial.offset + first, LANES) == key)
        if lanes:
            lane, _ = take_lane(lanes)
            return value_at(work.columns, trial.column, work.rows[first + lane], key)
    return np.nan


@kernel(inline=True)
def _order_categories(work: Any, trial: Any, missing_code: int) -> None:
    """Key the categories by their mean. With one line, the best subset is then a cut."""
    node, keys, words, sums = work.node, work.keys, work.words, work.category_sums
    count = _sum_categories(work, trial)
    seed, is_random = child_seed(node.seed, 2 + trial.column), work.rules.is_random
    low, high = np.inf, -np.inf
    for n in range(count):
        at = 2 * work.categories[n]
        mean = random_fraction(seed, at + 1) if is_random else sums[at + 1] / sums[at]
        sums[at + 1], low, high = mean, min(low, mean), max(high, mean)
    for n in range(count):
        at = 2 * work.categories[n]
        step = (sums[at + 1] - low) / (high - low) * _MEAN_STEPS if low < high else 0.0
        words[n] = int(step + 0.25) << 32 | work.categories[n]
        sums[at] = sums[at + 1] = 0
    first = sort_words(work, count, as_index(_MEAN_STEPS))
    cut = random_fraction(seed, as_index(0)) * (count - 1)
    for n in range(count):
        code = words[first + n] & POSITION
        work.category_keys[code] = key = np.int64(n > cut) if is_random else n
        trial.missing_key = key if code == missing_code else trial.missing_key
    for i in range(trial.offset, trial.offset + node.stride):
        keys[i] = work.category_keys[keys[i]]
    work.cursor.n_categories, trial.low, trial.high = count, 0, 1 if is_random else count - 1
    is_two_classes = node.by_class and node.n_lines == 2
    trial.n_variants = 1 if is_random or count == 2 or is_two_classes else node.n_lines


@kernel(inline=True)
def _sum_categories(work: Any, trial: Any) -> int:
    """List the categories that are present, with their weights and their sums in one line."""
    node, keys, sums, weights = work.node, work.keys, work.category_sums, work.weights
    count, slot = 0, work.line_slots[trial.variant]
    first = slot * work.targets.n_outputs // work.targets.n_slots * node.stride
    for i in range(node.size):
        code = keys[trial.offset + i]
        work.categories[count] = code
        count += sums[2 * code] == 0
        sums[2 * code] += weights[i]
        if node.by_class:
            sums[2 * code + 1] += weights[i] * (work.slots[first + i] == slot)
        else:
            sums[2 * code + 1] += work.amounts[first + i]
    return count
