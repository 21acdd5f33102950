"""The best test on each column, in each node of a level.

Information is counted in bits times weight: ``w log w`` of a set, less that of each of its parts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.trees.ranking import RankedColumns, midpoint, read_code, value_at
from briskit._engines.trees.sorting import POSITION, sort_words
from briskit._engines.trees.workspace import RADIX_BITS, WIDE_LANES
from briskit._primitives.references import by_reference
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

GAIN, SPLIT_INFORMATION, THRESHOLD = range(3)
TIE = 2.0**-36
"""Gains, in bits, and shares of a weight that differ by less than this differ only by rounding."""

_SIDE_SHARE, _LARGEST_SIDE_DEMAND = 0.1, 25.0
_SECONDS_PER_VALUE = 1e-8
_VALUES_PER_TASK = 1 << 17
_WHOLE_WEIGHTS = np.arange(1 << 15)
_W_LOG_W = frozen(_WHOLE_WEIGHTS * np.log2(np.maximum(_WHOLE_WEIGHTS, 1)))
# The entries that share a code and a class, or else one entry. ``row`` is any that has the code.
_GROUP = np.dtype([("weight", "f8"), ("code", "i4"), ("label", "u4"), ("row", "i8")], align=True)


class Level(NamedTuple):
    """The entries of the nodes that may yet be split, one node after another."""

    rows: Array
    weights: Array
    labels: Array
    owners: Array
    """Each entry's node, counted within the level."""
    starts: Array
    """Each node's first entry, and then their number."""
    may_vary: Array
    """For each column and node. Rating clears it where it finds the column constant."""


class Demands(NamedTuple):
    """What a test must meet."""

    least_weight: float
    """Of at least two of its branches."""
    is_wary: bool
    """As in C4.5, a threshold pays for having been chosen, and must cut off a sizeable side."""


class _Rater(NamedTuple):
    level: Level
    columns: RankedColumns
    demands: Demands
    w_log_w: Array
    words: Array
    digit_counts: Array
    groups: Array
    whole: Array
    """Each class's weight among the node's entries whose value is known."""
    part: Array


def rate_columns(level: Level, columns: RankedColumns, n_classes: int, demands: Demands) -> Array:
    """Return the ratings of each column in each node. The gain is negative if there is no test."""
    ratings = np.empty((len(columns.layout), len(level.starts) - 1, 3))
    room = int(np.diff(level.starts).max(initial=0)) + WIDE_LANES

    def rate(block: slice) -> None:
        sorting = np.empty(2 * room, np.int64), np.empty(1 << RADIX_BITS, np.int32)
        scratch = *sorting, np.empty(room, _GROUP), np.empty(n_classes), np.empty(n_classes)
        rater = _Rater._make([level, columns, demands, _W_LOG_W, *scratch])
        _rate_block(rater, block.start, ratings[block])

    cuts = blocks(len(ratings), _VALUES_PER_TASK // (len(level.rows) + 1))
    run_tasks(rate, cuts, seconds=len(level.rows) * len(ratings) * _SECONDS_PER_VALUE)
    return ratings


@kernel
def _rate_block(whole: _Rater, first_column: int, ratings: Array) -> None:
    rater = by_reference(whole)
    starts, may_vary = rater.level.starts, rater.level.may_vary
    for place in range(len(ratings)):
        for node in range(len(starts) - 1):
            rating, column = ratings[place, node], first_column + place
            rating[GAIN], rating[SPLIT_INFORMATION], rating[THRESHOLD] = -np.inf, 0, np.nan
            size = (starts[node + 1] - starts[node]) * may_vary[column, node]
            n_groups = _group_entries(rater, column, starts[node], size)
            may_vary[column, node] = n_groups > 0
            if n_groups:
                _rate(rater, column, n_groups, rating)


@kernel(inline=True)
def _group_entries(rater: Any, number: int, start: int, size: int) -> int:
    """List a node's groups in the order of their codes. Count them, unless all codes are equal."""
    level, words, groups, column = (
        rater.level,
        rater.words,
        rater.groups,
        rater.columns.layout[number],
    )
    rows, labels, weights = level.rows[start:], level.labels[start:], level.weights[start:]
    low, high, n_classes = 2**31, 0, len(rater.whole)
    for i in range(size):
        words[i] = code = read_code(rater.columns.codes, column, rows[i])
        low, high = min(low, code), max(high, code)
    if low >= high:
        return 0
    n_cells = (high - low + 1) * n_classes
    if n_cells > size:
        for i in range(size):
            words[i] = (words[i] - low) << 32 | i
        first = sort_words(rater, size, high - low)
        for n in range(size):
            group, i = groups[n], words[first + n] & POSITION
            group.code, group.label = low + (words[first + n] >> 32), labels[i]
            group.weight, group.row = weights[i], rows[i]
        return size
    for cell in range(n_cells):
        groups[cell].weight = 0
    for i in range(size):
        group = groups[np.uint64((words[i] - low) * n_classes + labels[i])]
        group.weight, group.row = group.weight + weights[i], rows[i]
    count = 0
    for offset in range(high - low + 1):
        for label in range(n_classes):
            counted, group = groups[offset * n_classes + label], groups[count]
            group.weight, group.row = counted.weight, counted.row
            group.code, group.label = low + offset, label
            count += group.weight > 0
    return count


@kernel(inline=True)
def _rate(rater: Any, column: int, n_groups: int, rating: Array) -> None:
    groups, missing_code = rater.groups, rater.columns.layout[column].missing_code
    n_known, missing = n_groups, 0.0
    while n_known and groups[n_known - 1].code == missing_code:
        n_known -= 1
        missing += groups[n_known].weight
    weight, information = _weigh(rater, groups[:n_known], rater.whole)
    if rater.columns.is_categorical[column]:
        gain, parts = _branch_on_categories(rater, groups[:n_known], information)
    else:
        gain, parts, cut = _best_threshold(rater, groups[:n_known], weight, information)
        if cut:
            low = value_at(rater.columns, column, groups[cut - 1].row, groups[cut - 1].code)
            high = value_at(rater.columns, column, groups[cut].row, groups[cut].code)
            rating[THRESHOLD] = midpoint(low, high)
    weight += missing
    rating[GAIN] = gain / weight
    parts += _w_log_w(rater, missing)
    rating[SPLIT_INFORMATION] = (_w_log_w(rater, weight) - parts) / weight


@kernel(inline=True)
def _w_log_w(rater: Any, weight: float) -> float:
    whole = int(min(weight, len(rater.w_log_w) - 1.0))
    if weight <= 0:
        return 0.0
    return rater.w_log_w[np.uint64(whole)] if whole == weight else weight * math.log2(weight)


@kernel(inline=True)
def _weigh(rater: Any, groups: Array, sums: Array) -> tuple[float, float]:
    """Put each class's weight in ``sums``. Return the groups' weight and their information."""
    for label in range(len(sums)):
        sums[label] = 0
    for n in range(len(groups)):
        sums[groups[n].label] += groups[n].weight
    weight = parts = 0.0
    for part in sums:
        weight, parts = weight + part, parts + _w_log_w(rater, part)
    return weight, _w_log_w(rater, weight) - parts


@kernel(inline=True)
def _branch_on_categories(rater: Any, groups: Array, information: float) -> tuple[float, float]:
    """Return the information gained, and the sum of ``w log w`` over the branches."""
    parts, n_heavy, first = 0.0, 0, 0
    for stop in range(1, len(groups) + 1):
        if stop == len(groups) or groups[stop].code != groups[first].code:
            weight, left_over = _weigh(rater, groups[first:stop], rater.part)
            information, parts, first = (
                information - left_over,
                parts + _w_log_w(rater, weight),
                stop,
            )
            n_heavy += weight >= rater.demands.least_weight * (1 - TIE)
    return max(information, 0.0) if n_heavy >= 2 else -np.inf, parts


@kernel(inline=True)
def _best_threshold(
    rater: Any, groups: Array, total: float, information: float
) -> tuple[float, float, int]:
    """Return the same for the best cut, and the groups on its left. Of equals, the lowest wins."""
    whole, left, demands = rater.whole, rater.part, rater.demands
    least = min(_SIDE_SHARE * total / len(whole), _LARGEST_SIDE_DEMAND) * demands.is_wary
    least = max(least, demands.least_weight) * (1 - TIE)
    for label in range(len(left)):
        left[label] = 0
    best, best_parts, cut, n_tried, weight = -np.inf, 0.0, 0, 0, 0.0
    of_classes = _w_log_w(rater, total) - information  # the sum of w log w over sides and classes
    for n in range(len(groups) - 1):
        label, step = groups[n].label, groups[n].weight
        before, after = left[label], left[label] + step
        of_classes += (_w_log_w(rater, after) - _w_log_w(rater, before)) + (
            _w_log_w(rater, whole[label] - after) - _w_log_w(rater, whole[label] - before)
        )
        left[label], weight = after, weight + step
        parts = _w_log_w(rater, weight) + _w_log_w(rater, total - weight)
        is_cut = (groups[n].code != groups[n + 1].code) & (min(weight, total - weight) >= least)
        gain = max(information - parts + of_classes, 0.0)
        n_tried += is_cut
        if is_cut & (gain > best + TIE * total):
            best, best_parts, cut = gain, parts, n + 1
    return best - math.log2(max(n_tried, 1)) * demands.is_wary, best_parts, cut
