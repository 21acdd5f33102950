"""The forward and backward passes over a block of rows, and the losses."""

import math

import numpy as np

from briskit._engines.sparse_lines import Lines
from briskit._primitives.elementary import exp
from briskit._primitives.gemm import AS_IS, TURNED, gemm
from briskit._primitives.vectors import load, store, where
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

ACTIVATIONS = "identity", "relu", "logistic", "tanh", "exp", "softmax"
IDENTITY, RELU, LOGISTIC, TANH, EXP, SOFTMAX = range(6)
SIZE, STRIDE, UNITS, WEIGHTS, ACTIVATION = range(5)
"""The columns of a plan, which has a line for each layer, the input included.

A layer's units start at UNITS, and take STRIDE places for each row. The matrix that leads out of
the layer starts at WEIGHTS. A sparse input has the stride 0.
"""
LANES = 8
"""Blocks have room for a multiple of this many rows, so that whole vectors cover each layer."""


@kernel(inline=True)
def row_start(plan: Array, layer: int, row: int) -> int:
    """Return where a row's units of one layer start."""
    return plan[layer, UNITS] + row * plan[layer, STRIDE]


@kernel(inner=True)
def forward(
    plan: Array, weights: Array, X: Array, lines: Lines, ids: Array, units: Array, first: int
) -> None:
    """Fill the units of the rows ``ids``. The last layer is left before its activation."""
    n_rows, stride = len(ids), plan[0, STRIDE]
    below = units[row_start(plan, 0, first) :]
    for row in range(n_rows if stride else 0):
        source, target = X[ids[row]], below[row * stride :]
        for column in range(len(source)):
            target[column] = source[column]
    for layer in range(1, len(plan)):
        depth, size = plan[layer - 1, SIZE], plan[layer, SIZE]
        above, matrix = units[row_start(plan, layer, first) :], weights[plan[layer - 1, WEIGHTS] :]
        if stride:
            for row in range(n_rows):
                below[row * stride + depth] = 1
        if not stride:
            _sparse_product(lines, ids, matrix, depth, size, above, plan[layer, STRIDE])
        elif size == 1 or n_rows == 1:
            _thin_product(
                below, stride, matrix, (n_rows, size, depth + 1), above, plan[layer, STRIDE]
            )
        else:
            left, right = (below, stride, AS_IS), (matrix, size, AS_IS)
            gemm((n_rows, size, depth + 1), left, right, (above, plan[layer, STRIDE], 0))
        below, stride = above, plan[layer, STRIDE]
        if layer < len(plan) - 1:
            activate(plan[layer, ACTIVATION], above, n_rows, stride)


@kernel(inner=True, reorder=True)
def add_multiple(factor: float, source: Array, target: Array) -> None:
    """Add a multiple of the start of ``source`` to all of ``target``."""
    factor = target.dtype.type(factor)
    for at in range(len(target)):
        target[at] += factor * source[at]


@kernel(inline=True)
def _sparse_product(
    lines: Lines, ids: Array, matrix: Array, depth: int, size: int, out: Array, stride: int
) -> None:
    biases = matrix[depth * size :]
    for row in range(len(ids)):
        target = out[row * stride : row * stride + size]
        for unit in range(size):
            target[unit] = biases[unit]
        for entry in range(lines.starts[ids[row]], lines.starts[ids[row] + 1]):
            add_multiple(lines.values[entry], matrix[lines.positions[entry] * size :], target)


@kernel(inner=True, reorder=True)
def _thin_product(
    left: Array, stride: int, matrix: Array, shape: tuple[int, int, int], out: Array, step: int
) -> None:
    """Multiply with one row or one column, where packing would take most of the time."""
    n_rows, size, depth = shape
    for row in range(n_rows):
        source, target = left[row * stride :], out[row * step : row * step + size]
        for unit in range(size):
            target[unit] = 0
        if size == 1:
            total = target[0]
            for at in range(depth):
                total += source[at] * matrix[at]
            target[0] = total
        else:
            for at in range(depth):
                add_multiple(np.float64(source[at]), matrix[at * size :], target)


@kernel(inner=True)
def activate(kind: int, values: Array, n_rows: int, stride: int) -> None:
    """Apply an activation in place. A softmax takes each row's whole stride."""
    if kind == RELU:
        for at in range(0, n_rows * stride, LANES):
            store(values, at, max(0.0, load(values, at, LANES)))
        return
    for row in range(n_rows if kind == SOFTMAX else 0):
        _subtract_largest(values[row * stride : (row + 1) * stride])
    for at in range(0, 0 if kind == IDENTITY else n_rows * stride, LANES):
        x = load(values, at, LANES)
        y = exp(x * (-1.0 if kind == LOGISTIC else 2.0 if kind == TANH else 1.0))
        if kind == LOGISTIC:
            y = 1.0 / (y + 1.0)
        elif kind == TANH:
            series = x + x * (x * x) * (x * x * (2 / 15) - 1 / 3)
            y = where(abs(x) < 0.01, series, 1.0 - 2.0 / (y + 1.0))
        store(values, at, y)
    for row in range(n_rows if kind == SOFTMAX else 0):
        _divide_by_sum(values[row * stride : (row + 1) * stride])


@kernel(inline=True)
def _subtract_largest(line: Array) -> None:
    largest = line[0]
    for unit in range(len(line)):
        largest = max(largest, line[unit])
    for unit in range(len(line)):
        line[unit] -= largest


@kernel(inline=True)
def _divide_by_sum(line: Array) -> None:
    total = 0.0
    for unit in range(len(line)):
        total += line[unit]
    share = 1 / total
    for unit in range(len(line)):
        line[unit] *= share


@kernel(inline=True)
def compare(
    kind: int, targets: Array, row_weights: Array, ids: Array, outputs: Array, deltas: Array
) -> float:
    """Activate the outputs, write the loss's slopes to ``deltas``, and return the weighted loss."""
    size, total = targets.shape[1], 0.0
    for at in range(len(ids) * size):
        deltas[at] = outputs[at]
    activate(kind, outputs, len(ids), size)
    for row in range(len(ids)):
        wanted, weight = targets[ids[row]], row_weights[ids[row]]
        got, logits = outputs[row * size :], deltas[row * size :]
        total += weight * _loss(kind, wanted, got, logits)
        for unit in range(size):
            logits[unit] = weight * (got[unit] - wanted[unit])
    return total


@kernel(inline=True)
def _loss(kind: int, wanted: Array, got: Array, logits: Array) -> float:
    """Take logarithms only of the likeliest outcome, whose probability cannot round to 0."""
    loss = 0.0
    if kind == SOFTMAX:
        largest, likeliest = logits[0], got[0]
        for unit in range(len(wanted)):
            largest, likeliest = max(largest, logits[unit]), max(likeliest, got[unit])
            loss -= wanted[unit] * logits[unit]
        return loss + largest - math.log(np.float64(likeliest))
    for unit in range(len(wanted)):
        t, y, z = np.float64(wanted[unit]), np.float64(got[unit]), np.float64(logits[unit])
        if kind == LOGISTIC:
            loss += max(z, 0.0) - t * z - math.log(max(y, 1 - y))
        elif kind == EXP:
            loss += y + (t * (math.log(t) - z - 1) if t > 0 else 0.0)
        else:
            loss += (y - t) * (y - t) / 2
    return loss


@kernel(inline=True)
def backward(
    plan: Array, weights: Array, units: Array, deltas: Array, first: int, n_rows: int
) -> None:
    """Carry the output's deltas back to every hidden layer."""
    for layer in range(len(plan) - 2, 0, -1):
        size, stride, depth = plan[layer, SIZE], plan[layer, STRIDE], plan[layer + 1, SIZE]
        above, own = (
            deltas[row_start(plan, layer + 1, first) :],
            deltas[row_start(plan, layer, first) :],
        )
        matrix, step = weights[plan[layer, WEIGHTS] :], plan[layer + 1, STRIDE]
        if depth == 1:
            for row in range(n_rows):
                target, factor = own[row * stride :], above[row * step]
                for unit in range(size):
                    target[unit] = factor * matrix[unit]
        else:
            right = matrix, depth, TURNED
            gemm((n_rows, size, depth), (above, step, AS_IS), right, (own, stride, 0))
        kind, values = plan[layer, ACTIVATION], units[row_start(plan, layer, first) :]
        for at in range(0, 0 if kind == IDENTITY else n_rows * stride, LANES):
            y, delta = load(values, at, LANES), load(own, at, LANES)
            if kind == RELU:
                store(own, at, where(y > 0.0, delta, 0.0))
            else:
                store(own, at, delta * (1.0 - y) * (y if kind == LOGISTIC else y + 1.0))
