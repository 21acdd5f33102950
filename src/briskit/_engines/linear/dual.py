"""Coordinate ascent on the duals of the hinge losses, one row at a time in random order.

The objective is ``|theta|**2 / 2 + C * sum(weights * loss)``, with the intercept in ``theta``. Rows
that are far from mattering are set aside until the others' violation has fallen tenfold.
"""

from typing import NamedTuple

import numpy as np

from briskit._engines.either_rows import either_rows, square_lengths
from briskit._engines.linear.design import Design
from briskit._engines.linear.objective import Stopping
from briskit._engines.linear.rows import sparse_add, sparse_dot
from briskit._engines.sparse_lines import Lines
from briskit._primitives.random import random_below
from briskit._primitives.row_tiles import WIDE, padded
from briskit._primitives.vectors import (
    count_lanes,
    lane_numbers,
    largest_lane,
    load,
    multiply_add,
    prefetch,
    repeat,
    set_lanes,
    smallest_lane,
    store,
    sum_lanes,
    where,
)
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import check_cancelled

_CALL_VALUES = 2e7
_RECALL_SHARE = 0.1
_IDLE = -1.0
_AHEAD = 4


class DualRows(NamedTuple):
    """Dense or sparse rows, followed by a constant."""

    dense: Array
    lines: Lines
    constant: float
    sizes: Array
    """Squared lengths."""


class _Dual(NamedTuple):
    n_outputs: int
    targets: Array
    bounds: Array
    is_squared: bool
    multipliers: Array
    """One for each row or, for Crammer and Singer's loss, each row's share-out of its bound."""
    theta: Array
    """One line or, for several outputs, a padded line of them for each column."""
    order: Array
    scores: Array


def dual_rows(design: Design) -> DualRows:
    """Return the design's rows. Raise FloatingPointError if their squares are not finite."""
    dense, lines = either_rows(design.X, np.float64)
    sizes = np.empty(design.n_rows)
    square_lengths(dense, lines, sizes)
    if not np.isfinite(sizes).all():
        raise FloatingPointError("The rows' lengths are not finite.")
    return DualRows(dense, lines, design.constant, sizes + design.constant**2)


class DualAscent:
    """Solves one problem for a rising series of ``C``, each time from the last solution.

    With one output the targets are -1 and 1. With more they are class numbers, and the loss is
    Crammer and Singer's: the largest hinge against any other class.
    """

    def __init__(
        self,
        rows: DualRows,
        targets: Array,
        weights: Array,
        shape: tuple[int, int],
        is_squared: bool,
        seed: int,
    ) -> None:
        self._rows, self._weights, self._seed = rows, weights, seed
        self._is_squared = is_squared
        self._targets = targets.astype(np.int64)
        self._order = np.flatnonzero((weights > 0) & (rows.sizes > 0))
        n_outputs, lanes = shape[0], 1 if shape[0] == 1 else padded(shape[0])
        self._multipliers, self._C = np.zeros((len(targets), lanes)), 0.0
        self._laid_out = aligned_empty(shape if n_outputs == 1 else (shape[1], lanes), float)
        self._laid_out[:] = 0
        self.theta = self._laid_out if n_outputs == 1 else self._laid_out.T[:n_outputs]

    def solve(self, C: float, stopping: Stopping) -> tuple[int, bool]:
        """Return the work done, in passes over all the rows, and whether it was enough."""
        rows, order, n_outputs = self._rows, self._order, len(self.theta)
        if n_outputs > 1:
            own = np.arange(len(self._targets)), self._targets
            self._multipliers[own] += (C - self._C) * self._weights
        self._C, scores = C, np.empty(self._multipliers.shape[1])
        problem = n_outputs, self._targets, C * self._weights, self._is_squared
        dual = _Dual(*problem, self._multipliers, self._laid_out, order, scores)
        row_values = 20 + (rows.dense.size + 4 * len(rows.lines.values)) / len(rows.sizes)
        most, n_visits, n_passes = stopping.max_iter * len(order), 0, 0
        state = np.array([len(order), np.inf, np.inf])
        while state[0] and n_visits < most:
            check_cancelled()
            stop = min(most, n_visits + int(_CALL_VALUES / row_values / n_outputs) + 1)
            n_visits = _ascend(rows, dual, float(stopping.tol), self._seed, n_visits, stop, state)
            earlier, n_passes = n_passes, min(stopping.max_iter, -(-n_visits // len(order)))
            stopping.advance(n_passes - earlier)
        return n_passes, not state[0]


@kernel
def _ascend(
    rows: DualRows, dual: _Dual, tol: float, seed: int, n_visits: int, stop: int, state: Array
) -> int:
    """Sweep until ``n_visits`` reaches ``stop``, and return it.

    ``state`` holds the number of rows in play, which is 0 at the optimum, the last sweep's largest
    violation, and the violation at which all rows are recalled.
    """
    order, count, slack, recall = dual.order, int(state[0]), state[1], state[2]
    while count and n_visits < stop:
        for last in range(count - 1, 0, -1):
            other = random_below(seed, n_visits + last, last + 1)
            order[last], order[other] = order[other], order[last]
        is_whole, worst, n_kept = count == len(order), 0.0, 0
        for at in range(count):
            row = order[at]
            _fetch(rows, order[min(at + _AHEAD, count - 1)])
            if dual.n_outputs == 1:
                violation = _visit_for_two(rows, dual, row, slack)
            else:
                violation = _visit_for_many(rows, dual, row, slack)
            if violation != _IDLE:
                order[at], order[n_kept] = order[n_kept], row
                worst, n_kept = max(worst, violation), n_kept + 1
        n_visits, count, slack = n_visits + count, n_kept, worst
        if is_whole:
            count, recall = count if worst > tol else 0, max(tol, _RECALL_SHARE * worst)
        elif worst <= recall:
            count = len(order)
    state[0], state[1], state[2] = count, slack, recall
    return n_visits


@kernel(inline=True)
def _fetch(rows: DualRows, row: int) -> None:
    if len(rows.dense):
        for at in range(0, min(rows.dense.shape[1] + 7, 64), 8):
            prefetch(rows.dense, row * rows.dense.shape[1] + at)
    else:
        start = rows.lines.starts[row]
        for at in range(start, min(rows.lines.starts[row + 1], start + 64), 8):
            prefetch(rows.lines.values, at)
            prefetch(rows.lines.positions, at)


@kernel(inner=True, reorder=True)
def dual_row_product(rows: DualRows, row: int, vector: Array) -> float:
    """Return a row's product with a vector."""
    total = rows.constant * vector[-1]
    if not len(rows.dense):
        start, stop = rows.lines.starts[row], rows.lines.starts[row + 1]
        positions, values = rows.lines.positions[start:stop], rows.lines.values[start:stop]
        return total + sparse_dot(positions, values, vector)
    for column in range(rows.dense.shape[1]):
        total += rows.dense[row, column] * vector[column]
    return total


@kernel(inner=True, reorder=True)
def add_dual_row(rows: DualRows, row: int, factor: float, vector: Array) -> None:
    """Add a multiple of a row to a vector."""
    vector[-1] += factor * rows.constant
    if not len(rows.dense):
        start, stop = rows.lines.starts[row], rows.lines.starts[row + 1]
        positions, values = rows.lines.positions[start:stop], rows.lines.values[start:stop]
        sparse_add(positions, values, factor, False, vector)
    for column in range(rows.dense.shape[1]):
        vector[column] += factor * rows.dense[row, column]


@kernel(inline=True)
def _visit_for_two(rows: DualRows, dual: _Dual, row: int, slack: float) -> float:
    """Solve for one row's multiplier, and return its earlier violation or ``_IDLE``."""
    sign, before, bound = dual.targets[row], dual.multipliers[row, 0], dual.bounds[row]
    ridge, ceiling = (0.5 / bound, np.inf) if dual.is_squared else (0.0, bound)
    gain = 1 - sign * dual_row_product(rows, row, dual.theta[0]) - ridge * before
    if (before <= 0 and gain <= 0) or (before >= ceiling and gain >= 0):
        return _IDLE if abs(gain) > slack else 0.0
    after = min(max(before + gain / (rows.sizes[row] + ridge), 0.0), ceiling)
    dual.multipliers[row, 0] = after
    add_dual_row(rows, row, sign * (after - before), dual.theta[0])
    return abs(gain)


@kernel(inline=True)
def _entry(rows: DualRows, row: int, at: int) -> tuple[int, float]:
    if len(rows.dense):
        return at, rows.dense[row, np.uintp(at)]
    return as_index(rows.lines.positions[np.uintp(at)]), rows.lines.values[np.uintp(at)]


@kernel(inline=True)
def _visit_for_many(rows: DualRows, dual: _Dual, row: int, slack: float) -> float:
    """Share a row's bound out among the classes whose scores, with the margin, are highest."""
    shares, scores, theta, lanes = dual.multipliers[row], dual.scores, dual.theta, len(dual.scores)
    first, stop, last = 0, rows.dense.shape[1], theta.size - lanes
    if not len(rows.dense):
        first, stop = rows.lines.starts[row], rows.lines.starts[row + 1]
    lowest_held = repeat(np.inf, WIDE)
    highest = highest_other = repeat(-np.inf, WIDE)
    for k in range(0, lanes, WIDE):
        total, classes = load(theta, last + k, WIDE) * rows.constant, lane_numbers(WIDE) + k
        for at in range(first, stop):
            column, value = _entry(rows, row, at)
            total = multiply_add(load(theta, column * lanes + k, WIDE), value, total)
        total = where(classes == dual.targets[row], total, total + 1.0)
        total, is_held = (
            where(classes < dual.n_outputs, total, -np.inf),
            load(shares, k, WIDE) > 0.0,
        )
        lowest_held, highest = min(where(is_held, total, np.inf), lowest_held), max(total, highest)
        highest_other = max(where(is_held, -np.inf, total), highest_other)
        store(scores, k, total)
    top = largest_lane(highest)
    violation = top - smallest_lane(lowest_held)
    if violation == 0:
        return _IDLE if top - largest_lane(highest_other) > slack else 0.0
    for k in range(0, lanes, WIDE):
        store(scores, k, load(shares, k, WIDE) + (load(scores, k, WIDE) - top) / rows.sizes[row])
    level = _water_level(scores, dual.bounds[row])
    for k in range(0, lanes, WIDE):
        after = max(load(scores, k, WIDE) - level, 0.0)
        change = load(shares, k, WIDE) - after
        store(shares, k, after)
        store(theta, last + k, multiply_add(change, rows.constant, load(theta, last + k, WIDE)))
        for at in range(first, stop if set_lanes(abs(change) > 0.0) else first):
            column, value = _entry(rows, row, at)
            place = column * lanes + k
            store(theta, place, multiply_add(change, value, load(theta, place, WIDE)))
    return violation


@kernel(inline=True)
def _water_level(heights: Array, volume: float) -> float:
    """Return the level above which the heights add up to the volume (Michelot's iteration)."""
    level, n_earlier = -np.inf, len(heights) + 1
    for k in range(0, len(heights), WIDE):
        level = max(level, largest_lane(load(heights, k, WIDE)) - volume)
    while True:
        totals, count = repeat(0.0, WIDE), 0
        for k in range(0, len(heights), WIDE):
            is_above = load(heights, k, WIDE) > level
            totals = totals + where(is_above, load(heights, k, WIDE), 0.0)
            count += count_lanes(set_lanes(is_above))
        if not 0 < count < n_earlier:
            return level
        level, n_earlier = (sum_lanes(totals) - volume) / count, count
