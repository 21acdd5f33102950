"""The exact gains of candidate splits, and the choice among them.

Candidates are the columns of ``table``. Its first row is the weight on their left, or 0 for no
split. Then come the sums on their left of each line, and last, if needed, the number of rows.
They may come from several trials, unless some column is monotonic.
"""

from typing import Any

import numpy as np

from briskit._engines.trees.problem import MEDIANS, POISSON, SQUARES
from briskit._engines.trees.workspace import TABLE_WIDTH, TIE, WIDE_LANES
from briskit._primitives.elementary import log2
from briskit._primitives.vectors import (
    Vector,
    largest_lane,
    load,
    repeat,
    set_lanes,
    store,
    take_lane,
    where,
)
from briskit._runtime.compiler import kernel

_NO_GAIN = -1.0
_ROUNDING = 2.0**-44
_TINY = 1e-300


@kernel(inline=True)
def counts_rows(work: Any) -> bool:
    """Return whether the table needs its row of counts."""
    return work.rules.min_rows_leaf > 1 and not work.node.is_unweighted


@kernel(inline=True)
def least_side_weight(work: Any) -> float:
    """Return a weight that each side of a split must reach."""
    by_rows = work.rules.min_rows_leaf * work.node.least_weight
    return max(by_rows, work.rules.min_weight_share * work.node.total_weight)


@kernel(inner=True)
def choose(work: Any) -> None:
    """Empty the table, keeping its best candidate if that beats the best so far."""
    best, gains, trials, count = work.best, work.gains, work.table_trials, work.cursor.n_candidates
    work.cursor.n_candidates = 0
    store(work.table, count, repeat(0.0, WIDE_LANES))
    top = _rate(work, count, trials[0])
    if top < max(best.gain - TIE, 0.0):
        return
    winner = -1  # trials stand in the order in which they were drawn
    for first in range(0, count, WIDE_LANES):
        if 0 <= winner != trials[first]:
            break
        lanes = set_lanes(load(gains, first, WIDE_LANES) >= top - TIE)
        while lanes:
            lane, lanes = take_lane(lanes)
            winner = trials[first + lane] if winner < 0 else winner
            _offer(work, first + lane, trials[first + lane])


@kernel(inline=True)
def _offer(work: Any, candidate: int, number: int) -> None:
    """Of equal gains, the column that was drawn first wins, and then the lowest threshold."""
    best, trial = work.best, work.trials[number]
    gain, key = work.gains[candidate], np.int64(work.table_keys[candidate])
    is_earlier = trial.order < best.order or (trial.order == best.order and key < best.key)
    if gain > best.gain + TIE or (gain >= best.gain - TIE and is_earlier):
        best.column, best.variant, best.order = trial.column, trial.variant, trial.order
        best.key, best.trial, best.gain, best.pivot = key, number, gain, work.pivots[candidate]


@kernel(inline=True)
def _rate(work: Any, count: int, first_trial: int) -> float:
    """Fill in ``gains``, as shares of the node's loss, and return the greatest."""
    node, table, gains, centres = work.node, work.table, work.gains, work.centres
    weight, factor, n_lines = node.weight, node.factor, node.n_lines
    least = least_side_weight(work) * (1 - _ROUNDING)
    least_right, floor = least - weight * _ROUNDING, max(node.least_weight, weight * 2.0**-52)
    is_plain = work.targets.criterion == SQUARES
    is_limited = counts_rows(work) or len(work.rules.directions) > 0
    top = repeat(_NO_GAIN, WIDE_LANES)
    for at in range(0, count, WIDE_LANES):
        left = load(table, at, WIDE_LANES)
        right = max(weight - left, floor)
        if is_plain:
            gain = repeat(0.0, left)
            for line in range(n_lines):
                excess = load(table, (line + 1) * TABLE_WIDTH + at, left) - centres[line] * left
                gain = gain + excess * excess
            gain = gain * (factor * weight) / (left * right)
        else:
            gain = _other_gain(work, at, left, right) * factor
        if is_limited:
            gain = _apply_limits(work, at, first_trial, gain)
        gain = where((left >= least) & (weight - left >= least_right), gain, _NO_GAIN)
        store(gains, at, gain)
        top = max(gain, top)
    return largest_lane(top)


@kernel(inline=True)
def _other_gain(work: Any, at: int, left: Vector, right: Vector) -> Vector:
    """Entropy and Poisson deviance fall by the same formula. A gain that is NaN never wins."""
    table, criterion = work.table, work.targets.criterion
    if criterion == MEDIANS:
        return max(work.node.loss - load(table, TABLE_WIDTH + at, left), 0.0)
    gain, shortfall = repeat(0.0, left), repeat(1.0, left)
    for side in range(2 * work.node.n_lines):
        line, total = side >> 1, work.totals[side >> 1]
        part = load(table, (line + 1) * TABLE_WIDTH + at, left)
        part, expected = (total - part, right) if side & 1 else (part, left)
        gain = gain + part * log2(max(part / (expected * work.centres[line]), _TINY))
        shortfall = min(shortfall, part - total * _ROUNDING)
    gain = max(gain, 0.0)
    return where(shortfall > 0, gain, np.nan) if criterion == POISSON else gain


@kernel(inline=True)
def _apply_limits(work: Any, at: int, trial: int, gain: Vector) -> Vector:
    node, table, rules = work.node, work.table, work.rules
    if counts_rows(work):
        n_left = load(table, (node.n_terms - 1) * TABLE_WIDTH + at, gain)
        gain = where(min(n_left, node.size - n_left) >= rules.min_rows_leaf, gain, _NO_GAIN)
    direction = rules.directions[work.trials[trial].column] if len(rules.directions) else 0
    if direction == 0:
        return gain
    if work.targets.criterion == MEDIANS:
        left = load(table, 2 * TABLE_WIDTH + at, gain)
        right = load(table, 3 * TABLE_WIDTH + at, gain)
    else:
        weight, part = load(table, at, gain), load(table, node.n_lines * TABLE_WIDTH + at, gain)
        left, right = part / weight, (work.totals[node.n_lines - 1] - part) / (node.weight - weight)
    slack = (abs(left) + abs(right) + abs(node.offset)) * _ROUNDING
    lower, upper = node.lower - node.offset, node.upper - node.offset
    is_within = (min(left, right) + slack >= lower) & (max(left, right) - slack <= upper)
    store(work.pivots, at, min(max((left + right) * 0.5 + node.offset, node.lower), node.upper))
    return where(is_within & ((left - right) * direction <= slack), gain, _NO_GAIN)
