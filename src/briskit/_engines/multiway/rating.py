"""The best test on one column, in each node of a level.

Information is counted in bits times weight: ``w log w`` of a set, less that of each of its parts.
"""

import math
from typing import NamedTuple

import numpy as np

from briskit._engines.trees.ranking import midpoint
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

GAIN, SPLIT_INFORMATION, THRESHOLD = range(3)
TIE = 2.0**-36
"""Gains, in bits, and shares of a weight that differ by less than this differ only by rounding."""

_ENTRY = 0xFFFFFFFF
_SIDE_SHARE, _LARGEST_SIDE_DEMAND = 0.1, 25.0


class Level(NamedTuple):
    """The entries of the nodes that may yet be split."""

    rows: Array
    weights: Array
    labels: Array
    owners: Array
    """Each entry's node, counted within the level."""
    starts: Array
    """Where each node's entries would start if they were in order, and then their number."""


class Demands(NamedTuple):
    """What a test must meet."""

    least_weight: float
    """Of at least two of its branches."""
    is_wary: bool
    """As in C4.5, a threshold pays for having been chosen, and must cut off a sizeable side."""


def rate_column(
    level: Level, codes: Array, values: Array, n_classes: int, demands: Demands
) -> Array:
    """Return a row of ratings for each node, whose gain is negative if it has no test.

    ``codes`` rank the rows, and are -1 where a value is missing. ``values`` has the value of each
    code, and is empty if the codes are categories.
    """
    words = (codes[level.rows] + np.int64(1)) << 32 | np.arange(len(level.rows))
    words.sort()
    ratings, sums = np.empty((len(level.starts) - 1, 3)), np.empty((2, n_classes))
    places, grouped = level.starts.copy(), np.empty_like(words)
    _rate_nodes(level, frozen(words), frozen(values), demands, places, grouped, sums, ratings)
    return ratings


@kernel
def _rate_nodes(
    level: Level,
    words: Array,
    values: Array,
    demands: Demands,
    places: Array,
    grouped: Array,
    sums: Array,
    ratings: Array,
) -> None:
    for word in words:
        owner = level.owners[word & _ENTRY]
        grouped[places[owner]] = word
        places[owner] += 1
    for node in range(len(ratings)):
        first, stop, missing = level.starts[node], level.starts[node + 1], 0.0
        while first < stop and grouped[first] <= _ENTRY:
            missing += level.weights[grouped[first]]
            first += 1
        known, rating = grouped[first:stop], ratings[node]
        weight = _sum_classes(level, known, sums[0])
        if len(values):
            gain, parts, rating[THRESHOLD] = _best_threshold(level, known, values, demands, sums)
        else:
            gain, parts = _branch_on_categories(level, known, demands, sums)
            rating[THRESHOLD] = np.nan
        weight += missing
        rating[GAIN] = gain / weight
        rating[SPLIT_INFORMATION] = (_w_log_w(weight) - parts - _w_log_w(missing)) / weight


@kernel(inline=True)
def _w_log_w(weight: float) -> float:
    return weight * math.log2(weight) if weight > 0 else 0.0


@kernel(inner=True)
def _weigh(sums: Array) -> tuple[float, float]:
    """Return the weight and the information of some classes' weights."""
    weight = parts = 0.0
    for part in sums:
        weight, parts = weight + part, parts + _w_log_w(part)
    return weight, _w_log_w(weight) - parts


@kernel(inner=True)
def _sum_classes(level: Level, words: Array, sums: Array) -> float:
    for label in range(len(sums)):
        sums[label] = 0
    total = 0.0
    for word in words:
        sums[level.labels[word & _ENTRY]] += level.weights[word & _ENTRY]
        total += level.weights[word & _ENTRY]
    return total


@kernel(inner=True)
def _branch_on_categories(
    level: Level, words: Array, demands: Demands, sums: Array
) -> tuple[float, float]:
    """Return the information gained, and the sum of ``w log w`` over the branches."""
    gain, parts, n_heavy, first = _weigh(sums[0])[1], 0.0, 0, 0
    for stop in range(1, len(words) + 1):
        if stop == len(words) or words[stop] >> 32 != words[first] >> 32:
            _sum_classes(level, words[first:stop], sums[1])
            weight, information = _weigh(sums[1])
            gain, parts, first = gain - information, parts + _w_log_w(weight), stop
            n_heavy += weight >= demands.least_weight * (1 - TIE)
    return max(gain, 0.0) if n_heavy >= 2 else -np.inf, parts


@kernel(inner=True)
def _best_threshold(
    level: Level, words: Array, values: Array, demands: Demands, sums: Array
) -> tuple[float, float, float]:
    """Return the same for the threshold that gains most, and that. Of equals, the lowest wins."""
    right, left = sums[0], sums[1]
    total, information = _weigh(right)
    least = min(_SIDE_SHARE * total / len(right), _LARGEST_SIDE_DEMAND) * demands.is_wary
    least = max(least, demands.least_weight) * (1 - TIE)
    weight = _sum_classes(level, words[:0], left)
    best, parts, threshold, n_tried = -np.inf, 0.0, np.nan, 0
    for i in range(len(words) - 1):
        entry, code, following = words[i] & _ENTRY, words[i] >> 32, words[i + 1] >> 32
        left[level.labels[entry]] += level.weights[entry]
        right[level.labels[entry]] -= level.weights[entry]
        weight += level.weights[entry]
        if code == following or min(weight, total - weight) < least:
            continue
        n_tried += 1
        gain = max(information - _weigh(left)[1] - _weigh(right)[1], 0.0)
        if gain > best + TIE * total:
            best, parts = gain, _w_log_w(weight) + _w_log_w(total - weight)
            threshold = midpoint(values[code - 1], values[following - 1])
    return best - math.log2(max(n_tried, 1)) * demands.is_wary, parts, threshold
