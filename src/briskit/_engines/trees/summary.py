"""A node's value and impurity, and its targets in the form that the search reads."""

import math
from typing import Any

import numpy as np

from briskit._engines.trees.medians import summarise_medians
from briskit._engines.trees.problem import ENTROPY, MEDIANS, POISSON
from briskit._engines.trees.workspace import LANES
from briskit._primitives.vectors import load, repeat, store, sum_lanes, where
from briskit._runtime.compiler import as_index, kernel

_FEW_ROWS = 64
# A vector pass for each class is quicker than adding row by row, if there are few enough classes.
_PASSES_PER_ROW, _ROWS_PER_PASS = LANES, 3 * LANES


@kernel(inline=True)
def summarise(work: Any, pending: Any, number: int) -> None:
    """Take up a pending node, and write all but its split as the grown node of that number."""
    node, targets, grown = work.node, work.targets, work.grown
    size = pending.stop - pending.start
    node.size, node.stride = size, (size + LANES - 1) & -LANES
    node.stamp, node.seed = work.sample.stamp + pending.start, pending.seed
    node.lower, node.upper = pending.lower, pending.upper
    root = work.sample.roots[pending.tree]
    node.total_weight, node.is_unweighted = root.total_weight, root.is_unweighted
    _gather_rows(work, pending.start, pending.tree * work.columns.n_rows)
    if targets.is_classification:
        _summarise_classes(work, number)
    else:
        _summarise_numbers(work, number)
    if len(work.rules.directions):
        _clip_value(work, number)
    grown.n_rows[number] = size
    grown.weights[number] = node.weight * root.unit
    grown.impurities[number] = (
        node.loss / (node.weight * targets.n_outputs) * targets.loss_unit if node.loss else 0
    )


@kernel(inline=True)
def _gather_rows(work: Any, start: int, first_weight: int) -> None:
    node, rows, weights = work.node, work.rows, work.weights
    tree_rows, row_weights = work.sample.rows, work.sample.weights
    total, least = 0.0, np.inf
    for i in range(node.size):
        rows[i] = row = tree_rows[start + i]
        weights[i] = weight = row_weights[first_weight + row]
        total += weight
        least = min(least, weight)
    store(rows, node.size, repeat(tree_rows[start], LANES))
    store(weights, node.size, repeat(0.0, LANES))
    node.weight, node.least_weight = total, least


@kernel(inner=True)
def sum_classes(work: Any, keys_at: int, cut: int) -> None:
    """Put in ``sums`` each class's weight among keys up to the cut or, with no keys, in all."""
    size, n_slots = work.node.size, work.targets.n_slots
    sums, slots, weights, keys = work.sums, work.slots, work.weights, work.keys
    n_present = n_slots if keys_at < 0 else work.node.n_lines
    if work.targets.n_outputs == 1 and n_present * (size + _ROWS_PER_PASS) < _PASSES_PER_ROW * size:
        for slot in range(n_slots):
            sums[slot] = 0
        for line in range(n_present):
            slot = line if keys_at < 0 else work.line_slots[line]
            sums[slot] = _sum_class(work, slot, max(keys_at, 0), 2**31 - 1 if keys_at < 0 else cut)
        return
    # Four sets of sums let a run of one class go on without waiting for each addition.
    spread = 3 if size > _FEW_ROWS else 0
    for slot in range(n_slots * (spread + 1)):
        sums[slot] = 0
    for output in range(work.targets.n_outputs):
        first = output * work.node.stride
        for i in range(size):
            is_counted = keys_at < 0 or keys[keys_at + i] <= cut
            sums[(i & spread) * n_slots + slots[first + i]] += weights[i] * is_counted
    for copy in range(1, spread + 1):
        for slot in range(n_slots):
            sums[slot] += sums[copy * n_slots + slot]


@kernel(inline=True)
def _sum_class(work: Any, slot: int, keys_at: int, cut: int) -> float:
    sums, slots, weights, keys = repeat(0.0, LANES), work.slots, work.weights, work.keys
    for at in range(0, work.node.size, LANES):
        is_counted = (load(slots, at, LANES) == slot) & (load(keys, keys_at + at, LANES) <= cut)
        sums = sums + where(is_counted, load(weights, at, LANES), 0)
    return sum_lanes(sums)


@kernel(inline=True)
def _summarise_classes(work: Any, number: int) -> None:
    node, targets, rows, slots = work.node, work.targets, work.rows, work.slots
    codes, sums, weight = targets.codes, work.sums, node.weight
    for output in range(targets.n_outputs):
        first, first_code = output * node.stride, output * work.columns.n_rows
        for i in range(node.size):
            slots[first + i] = codes[first_code + rows[i]]
    sum_classes(work, as_index(-1), as_index(0))
    n_lines, loss, n_classes = 0, 0.0, targets.n_slots // targets.n_outputs
    for first in range(0, targets.n_slots, n_classes):
        total = 0.0
        for slot in range(first, first + n_classes):
            total += sums[slot]
        for slot in range(first, first + n_classes):
            work.grown.values[number, slot] = share = sums[slot] / total
            if share:
                work.line_slots[n_lines], work.totals[n_lines] = slot, sums[slot]
                work.centres[n_lines] = share
                n_lines += 1
                loss += sums[slot] * (
                    -math.log2(share) if targets.criterion == ENTROPY else 1 - share
                )
    node.loss, node.factor, node.offset = loss, 1 / loss, 0.0
    node.n_lines, node.by_class = n_lines, True
    if n_lines == 2 and targets.n_outputs == 1 and targets.criterion != ENTROPY:
        _regress_on_second_class(work, weight)


@kernel(inline=True)
def _regress_on_second_class(work: Any, weight: float) -> None:
    """Gini impurity with two classes is twice the variance of a target of 0 and 1."""
    node, amounts, weights, slots = work.node, work.amounts, work.weights, work.slots
    second, highest, lowest = work.line_slots[1], work.centres[0], -work.centres[1]
    for i in range(node.size):
        amounts[i] = weights[i] * (highest if slots[i] == second else lowest)
    store(amounts, node.size, repeat(0.0, LANES))
    node.spread = node.loss = -2 * weight * highest * lowest
    node.highest, node.lowest, node.offset, node.factor = highest, lowest, -lowest, 2 / node.loss
    node.n_lines, node.by_class = 1, False
    work.line_slots[0], work.totals[0], work.centres[0] = 0, 0.0, 0.0


@kernel(inline=True)
def _summarise_numbers(work: Any, number: int) -> None:
    node, targets = work.node, work.targets
    loss = 0.0
    for output in range(targets.n_outputs):
        part, value = _centre(work, output), node.offset
        if targets.criterion == POISSON:
            part = _uncentre(work, output)
        elif targets.criterion == MEDIANS:
            part, value = summarise_medians(work, output)
        work.grown.values[number, output] = value * targets.unit
        loss += part
    node.loss, node.factor = loss, (math.log(2) if targets.criterion == POISSON else 1) / loss
    node.n_lines, node.by_class = targets.n_outputs, False


@kernel(inline=True)
def _centre(work: Any, output: int) -> float:
    """Fill an output's amounts with weighted residuals, and return their sum of squares."""
    node, rows, weights, amounts = work.node, work.rows, work.weights, work.amounts
    numbers, at, first = work.targets.numbers, output * node.stride, output * work.columns.n_rows
    origin, total, highest, lowest = numbers[first + rows[0]], 0.0, 0.0, 0.0
    for i in range(node.size):
        amounts[at + i] = offset = numbers[first + rows[i]] - origin
        total += weights[i] * offset
        highest, lowest = max(highest, offset), min(lowest, offset)
    mean, total, spread, squares = total / node.weight, 0.0, 0.0, 0.0
    for i in range(node.size):
        residual = amounts[at + i] - mean
        amounts[at + i] = amount = weights[i] * residual
        total += amount
        spread += abs(amount)
        squares += amount * residual
    store(amounts, at + node.size, repeat(0.0, LANES))
    centre = total / node.weight
    work.line_slots[output], work.totals[output], work.centres[output] = output, total, centre
    node.highest, node.lowest, node.spread = highest - mean, lowest - mean, spread
    node.offset = origin + mean
    return squares


@kernel(inline=True)
def _uncentre(work: Any, output: int) -> float:
    """Fill an output's amounts with weighted targets, and return half their Poisson deviance."""
    node, rows, weights, amounts = work.node, work.rows, work.weights, work.amounts
    numbers, at, first = work.targets.numbers, output * node.stride, output * work.columns.n_rows
    mean, total, loss = node.offset, 0.0, 0.0
    for i in range(node.size):
        target = numbers[first + rows[i]]
        amounts[at + i] = weights[i] * target
        total += weights[i] * target
        excess = target - mean
        loss += weights[i] * ((target * math.log1p(excess / mean) if target else 0.0) - excess)
    work.totals[output], work.centres[output], node.offset = total, mean, 0.0
    return max(loss, 0.0)


@kernel(inline=True)
def _clip_value(work: Any, number: int) -> None:
    """Hold the value, or the second class's share, within the monotonic bounds."""
    values, last, unit = work.grown.values, work.targets.n_slots - 1, work.targets.unit
    value = min(max(values[number, last], work.node.lower * unit), work.node.upper * unit)
    if value != values[number, last]:
        values[number, 0] = 1 - value
        values[number, last] = value
