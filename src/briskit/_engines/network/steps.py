"""The compiled training loop: many steps in one call, on as many threads as join it."""

import math
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.network.layers import (
    ACTIVATION,
    LANES,
    SIZE,
    STRIDE,
    WEIGHTS,
    add_multiple,
    backward,
    compare,
    forward,
    row_start,
)
from briskit._engines.sparse_lines import Lines
from briskit._primitives.gemm import AS_IS, TURNED, gemm
from briskit._primitives.relay import finish_task, take_ticket, wait_for
from briskit._primitives.vectors import Vector, load, multiply_add, repeat, store, sum_lanes, where
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

ADAM, MOMENTUM, NESTEROV, SUM_GRADIENTS = range(4)
_MOVE_LANES = 16


class Examples(NamedTuple):
    """Training rows, dense or sparse; the other kind's arrays are empty."""

    X: Array
    lines: Lines
    targets: Array
    row_weights: Array


class Workspace(NamedTuple):
    """The weights under training, and room for one batch."""

    plan: Array
    weights: Array
    gradient: Array
    moments: Array
    units: Array
    deltas: Array
    n_blocks: int
    pieces: Array
    """For each task of the second phase: a layer, and a span of the rows of its matrix."""


class UpdateRule(NamedTuple):
    """How a gradient moves the weights."""

    method: int
    alpha: float = 0.0
    first_decay: float = 0.0
    second_decay: float = 0.0
    epsilon: float = 0.0


class Batches(NamedTuple):
    """For each step: its rows' span in ``order``, their total weight, and the learning rate."""

    order: Array
    edges: Array
    totals: Array
    rates: Array


@kernel
def take_steps(
    examples: Examples,
    work: Workspace,
    rule: UpdateRule,
    batches: Batches,
    span: tuple[int, int],
    relay: Array,
    sums: Array,
) -> None:
    """Take a span of steps. ``sums`` gets each block's loss and each piece's squared weights."""
    n_tasks = sums.shape[1]
    while True:
        ticket = take_ticket(relay)
        step, task = span[0] + ticket // n_tasks, ticket % n_tasks
        if step >= span[1]:
            return
        ids = batches.order[batches.edges[step] : batches.edges[step + 1]]
        wait_for(relay, ticket - task + (0 if task < work.n_blocks else work.n_blocks))
        if task < work.n_blocks:
            sums[step, task] = _propagate(examples, work, ids, task)
        else:
            layer, first, last = work.pieces[task - work.n_blocks]
            keeps = rule.method == SUM_GRADIENTS and step > 0
            _find_gradient(examples.lines, work, ids, layer, first, last, keeps)
            if rule.method != SUM_GRADIENTS:
                pace = batches.rates[step], 1 / batches.totals[step]
                sums[step, task] = _move_piece(work, rule, pace, layer, first, last)
        finish_task(relay)


@kernel(inline=True)
def _propagate(examples: Examples, work: Workspace, batch: Array, block: int) -> float:
    height = -(-len(batch) // (work.n_blocks * LANES)) * LANES
    plan, first, top = work.plan, block * height, len(work.plan) - 1
    ids = batch[first : first + height]
    if not len(ids):
        return 0.0
    forward(plan, work.weights, examples.X, examples.lines, ids, work.units, first)
    outputs, deltas = (
        work.units[row_start(plan, top, first) :],
        work.deltas[row_start(plan, top, first) :],
    )
    kind = plan[top, ACTIVATION]
    loss = compare(kind, examples.targets, examples.row_weights, ids, outputs, deltas)
    backward(plan, work.weights, work.units, work.deltas, first, len(ids))
    return loss


@kernel(inline=True)
def _find_gradient(
    lines: Lines, work: Workspace, ids: Array, layer: int, first: int, last: int, keeps: bool
) -> None:
    plan = work.plan
    size, stride, step = plan[layer + 1, SIZE], plan[layer, STRIDE], plan[layer + 1, STRIDE]
    inputs, deltas = (
        work.units[row_start(plan, layer, 0) :],
        work.deltas[row_start(plan, layer + 1, 0) :],
    )
    out = work.gradient[plan[layer, WEIGHTS] + first * size : plan[layer, WEIGHTS] + last * size]
    if stride and size > 1:
        left, right = (inputs[first:], stride, TURNED), (deltas, step, AS_IS)
        gemm((last - first, size, len(ids)), left, right, (out, size, keeps))
        return
    for at in range(0 if keeps else len(out)):
        out[at] = 0
    for row in range(len(ids)):
        delta = deltas[row * step :]
        if stride:
            add_multiple(np.float64(delta[0]), inputs[row * stride + first :], out)
            continue
        stop = lines.starts[ids[row] + 1]
        for entry in range(_first_entry(lines, ids[row], first), stop):
            place = (np.intp(lines.positions[entry]) - first) * size
            if place >= len(out):
                break
            add_multiple(lines.values[entry], delta, out[place : place + size])
        if last > plan[layer, SIZE]:
            add_multiple(np.float64(1), delta, out[len(out) - size :])


@kernel(inline=True)
def _first_entry(lines: Lines, row: int, column: int) -> int:
    low, high = lines.starts[row], lines.starts[row + 1]
    while low < high:
        middle = (low + high) >> 1
        is_before = lines.positions[middle] < column
        low, high = middle + 1 if is_before else low, high if is_before else middle
    return low


@kernel(inline=True)
def _move_piece(
    work: Workspace, rule: UpdateRule, pace: tuple[float, float], layer: int, first: int, last: int
) -> float:
    """Move the weights, then the biases, which have no penalty; return the former's squares."""
    origin, size = work.plan[layer, WEIGHTS], work.plan[layer + 1, SIZE]
    start, total, zero = origin + first * size, 0.0, work.weights.dtype.type(0)
    for is_bias in range(2):
        stop = origin + (last if is_bias else min(last, work.plan[layer, SIZE])) * size
        alpha, whole = 0.0 if is_bias else rule.alpha, stop - (stop - start) % _MOVE_LANES
        squares, rest = repeat(zero, _MOVE_LANES), repeat(zero, 1)
        for at in range(start, whole, _MOVE_LANES):
            squares = _move(work, rule, pace, alpha, at, squares)
        for at in range(whole, stop):
            rest = _move(work, rule, pace, alpha, at, rest)
        start, total = stop, total if is_bias else np.float64(sum_lanes(squares) + sum_lanes(rest))
    return total


@kernel(inline=True)
def _move(
    work: Workspace, rule: UpdateRule, pace: Any, alpha: float, at: int, squares: Vector
) -> Vector:
    (rate, share), weight = pace, load(work.weights, at, squares)
    slope = multiply_add(weight, alpha, load(work.gradient, at, squares)) * share
    drift = load(work.moments, at, squares) * rule.first_decay
    # The weights of dead units decay without end, and subnormal numbers are slow.
    least = math.sqrt(np.finfo(work.weights.dtype).tiny)
    if rule.method == ADAM:
        drift, second = multiply_add(slope, 1 - rule.first_decay, drift), len(work.weights) + at
        spread = load(work.moments, second, squares) * rule.second_decay
        spread = multiply_add(slope * slope, 1 - rule.second_decay, spread)
        store(work.moments, second, where(spread < 2 * least * least, 0.0, spread))
        change = drift * -rate / (math.sqrt(spread) + rule.epsilon)
    else:
        change = drift = multiply_add(slope, -rate, drift)
        if rule.method == NESTEROV:
            change = multiply_add(slope, -rate, drift * rule.first_decay)
    store(work.moments, at, where(abs(drift) < least, 0.0, drift))
    store(work.weights, at, where(abs(weight + change) < least, 0.0, weight + change))
    return multiply_add(weight, weight, squares)
