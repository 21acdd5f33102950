"""Every loss, defined once: its value, slope and curvature as the prediction varies.

A loss is chosen by a branch for each vector of rows, which costs nothing measurable and spares a
compilation for each loss. Labels are -1 and 1, but for SOFTMAX they are class numbers.
"""

from typing import NamedTuple

import numpy as np

from briskit._primitives.elementary import exp, log1p
from briskit._primitives.row_tiles import WIDE, padded
from briskit._primitives.vectors import Vector, load, repeat, store, sum_lanes, where
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

SQUARED, HUBER, INSENSITIVE, SQUARED_INSENSITIVE = range(4)
LOGISTIC, HINGE, SQUARED_HINGE, MODIFIED_HUBER, SOFTMAX = range(4, 9)

Terms = tuple[Vector, Vector, Vector]


class Loss(NamedTuple):
    """A kind of loss."""

    kind: int
    threshold: float = 1.0
    """The margin of the hinge losses, and the epsilon of the Huber and insensitive ones."""


@kernel(inline=True)
def loss_terms(loss: Loss, prediction: Vector, target: Vector) -> Terms:
    """Return the value and its first two derivatives, for any loss but SOFTMAX."""
    if loss.kind < LOGISTIC:
        return _residual_terms(loss, prediction - target)
    value, slope, curvature = _margin_terms(loss, prediction * target)
    return value, slope * target, curvature


@kernel(inline=True)
def _residual_terms(loss: Loss, residual: Vector) -> Terms:
    one = repeat(1.0, residual)
    if loss.kind == SQUARED:
        return 0.5 * residual * residual, residual, one
    inner = max(-loss.threshold, min(loss.threshold, residual))
    excess = residual - inner
    is_outside = abs(excess) > 0
    if loss.kind == HUBER:
        return inner * (0.5 * inner + excess), inner, where(is_outside, 0.0, one)
    if loss.kind == INSENSITIVE:
        return abs(excess), where(is_outside, where(excess > 0, one, -one), 0.0), 0 * one
    return excess * excess, 2 * excess, where(is_outside, 2 * one, 0.0)


@kernel(inline=True)
def _margin_terms(loss: Loss, margin: Vector) -> Terms:
    one = repeat(1.0, margin)
    if loss.kind == LOGISTIC:
        odds = exp(-abs(margin))
        likelier = 1 / (1 + odds)
        rarer = odds * likelier
        return log1p(odds) - min(0.0, margin), -where(margin > 0, rarer, likelier), rarer * likelier
    shortfall, is_short = max(0.0, loss.threshold - margin), margin <= loss.threshold
    if loss.kind == HINGE:
        return shortfall, where(is_short, -one, 0.0), 0 * one
    curved = shortfall if loss.kind == SQUARED_HINGE else min(2.0, shortfall)
    curvature = where(is_short & (curved == shortfall), 2 * one, 0.0)
    return curved * (2 * shortfall - curved), -2 * curved, curvature


@kernel(inner=True)
def weigh_block(
    loss: Loss, first: int, count: int, truth: Array, margins: Array, record: Array
) -> float:
    """Return the loss of a block of rows, and turn their margins into weighted slopes.

    ``truth`` holds a row of targets and a row of weights, padded with zeros to whole vectors.
    ``record`` takes each row's weighted curvature or, for SOFTMAX, its probabilities.
    """
    total, length = repeat(0.0, WIDE), truth.shape[1]
    for i in range(0, count, WIDE):
        target, weight = load(truth, first + i, WIDE), load(truth, length + first + i, WIDE)
        if loss.kind == SOFTMAX:
            total = total + weight * _weigh_classes(target, weight, margins, i, record, first + i)
        else:
            value, slope, curvature = loss_terms(loss, load(margins, i, WIDE), target)
            total = total + weight * value
            store(margins, i, weight * slope)
            store(record, first + i, weight * curvature)
    return sum_lanes(total)


@kernel(inline=True)
def _weigh_classes(
    label: Vector, weight: Vector, margins: Array, i: int, record: Array, row: int
) -> Vector:
    n_classes, height = margins.shape
    top = repeat(-np.inf, WIDE)
    for k in range(n_classes):
        top = max(top, load(margins, k * height + i, WIDE))
    own = others = lead = repeat(0.0, WIDE)
    for k in range(n_classes):
        gap = load(margins, k * height + i, WIDE) - top
        odds = exp(gap)
        store(margins, k * height + i, odds)
        own, lead = where(label == k, odds, own), where(label == k, gap, lead)
        others = others + where(label == k, 0.0, odds)  # apart, to keep a tiny loss's digits
    share = 1 / (own + others)
    for k in range(n_classes):
        odds = load(margins, k * height + i, WIDE)
        store(record, k * record.shape[1] + row, odds * share)
        store(margins, k * height + i, weight * share * where(label == k, -others, odds))
    return log1p((own - 1) + others) - lead


def truth_table(targets: Array, weights: Array | None) -> Array:
    """Return targets and weights as :func:`weigh_block` takes them."""
    truth = np.zeros((2, padded(len(targets))))
    truth[0, : len(targets)] = targets
    truth[1, : len(targets)] = 1.0 if weights is None else weights
    return truth
