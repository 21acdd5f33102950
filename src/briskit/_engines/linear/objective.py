"""The summed loss of a linear model and its gradient, in one pass over the rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.linear.design import Design, Scratch, sum_over_rows
from briskit._engines.linear.lazy import lazy
from briskit._engines.linear.losses import Loss, truth_table, weigh_block
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import check_cancelled

_SUFFICIENT_SHARE = 1e-4
_ROUNDING = 1e-14
_MOST_TRIALS = 40


class Point(NamedTuple):
    """Parameters, of shape (n_outputs, n_columns + 1), with the loss and its gradient there."""

    theta: Array
    loss: float
    gradient: Array


class Penalty(NamedTuple):
    """``sum(l1 * abs(theta) + l2 * theta**2 / 2)``, with a strength for each column."""

    l1: Array
    l2: Array

    def value(self, theta: Array) -> float:
        """Return the penalty of some parameters."""
        lasso = (np.abs(theta) @ self.l1).sum() if len(self.l1) and self.l1[0] else 0.0
        return float(lasso + 0.5 * np.vdot(theta, self.l2 * theta))


class Stopping(NamedTuple):
    """When a solver stops."""

    tol: float
    max_iter: int
    advance: Callable[[int], None] = lambda steps: None
    """Is told of each iteration."""


class Outcome(NamedTuple):
    """Where a solver stopped."""

    theta: Array
    point: Point
    """The last that was evaluated, from which another solve can start."""
    n_iter: int
    converged: bool


class Objective:
    """A loss summed over weighted rows. ``record`` is as the last evaluation left it."""

    def __init__(
        self, design: Design, loss: Loss, targets: Array, weights: Array | None, n_outputs: int
    ) -> None:
        self.design, self.loss, self.n_outputs = design, loss, n_outputs
        self.truth = truth_table(targets, weights)
        self.record = np.empty((n_outputs, self.truth.shape[1]))
        self.targets, self.weights = self.truth[:, : design.n_rows]
        self.total_weight = design.n_rows if weights is None else float(weights.sum())
        self.size = n_outputs * (design.n_columns + 1)
        self.seconds = design.seconds(n_outputs) + 3e-9 * n_outputs * design.n_rows

    @lazy
    def _scratch(self) -> Scratch:
        """Return buffers for a pass in one piece, which is so short that making them would tell."""
        return self.design.scratch(self.n_outputs)

    def evaluate(self, theta: Array) -> Point:
        """Return the point at these parameters."""
        check_cancelled()
        design, count = self.design, self.n_outputs
        coef, rows = design.lay_out(theta), design.rows

        def add_up(cut: slice) -> Array:
            sums = np.zeros(coef.size + 1)
            gradient = sums[:-1].reshape(coef.shape)
            sums[-1] = _sweep(
                rows,
                (cut.start, cut.stop),
                *self.loss,
                coef,
                self.truth,
                *(
                    self._scratch
                    if cut.stop - cut.start == design.n_rows
                    else design.scratch(count)
                ),
                gradient,
                self.record,
            )
            return sums

        sums = sum_over_rows(add_up, design.n_rows, self.seconds, coef.size)
        gradient = np.ascontiguousarray(design.view(sums[:-1].reshape(coef.shape), count))
        return Point(theta, float(sums[-1]), gradient)

    def negligible(self, value: float, tol: float) -> float:
        """Return the predicted decrease of the objective at which to stop.

        It bounds the root mean square of the gradient in units in which the Hessian is the
        identity, so no column's units matter. The floor ends a descent towards a loss of 0.
        """
        share = min(0.02 * self.size * tol * tol, 0.05 * tol)
        return max(share, 1e-28) * (value + 1e-3 * self.total_weight)


def backtrack(
    value_at: Callable[[float], tuple[float, Any]], value: float, slope: float
) -> tuple[float, Any]:
    """Return a step length that lowers the value enough, and what else ``value_at`` gave there.

    The length is 0 if there is none. A change within rounding passes, so that the gradient can
    lead on where the value no longer tells.
    """
    length = 1.0
    for _ in range(_MOST_TRIALS):
        trial, state = value_at(length)
        if trial <= value + _SUFFICIENT_SHARE * length * slope + _ROUNDING * value:
            return length, state
        excess = trial - value - length * slope
        lowest = -0.5 * slope * length / excess if math.isfinite(excess) else 0.0
        length *= min(max(lowest, 0.05), 0.5)
    return 0.0, None


def search_line(
    objective: Objective, penalty: Penalty, point: Point, direction: Array, slope: float
) -> tuple[float, Point]:
    """Return the length of a step that lowers the penalised objective, and its end."""

    def value_at(length: float) -> tuple[float, Point]:
        trial = objective.evaluate(point.theta + length * direction)
        return trial.loss + penalty.value(trial.theta), trial

    length, end = backtrack(value_at, point.loss + penalty.value(point.theta), slope)
    return length, end or objective.evaluate(point.theta)


@kernel
def _sweep(
    rows: Any,
    span: tuple[int, int],
    kind: int,
    threshold: float,
    coef: Array,
    truth: Array,
    tile: Array,
    starts: Array,
    margins: Array,
    gradient: Array,
    record: Array,
) -> float:
    total, (start, stop) = 0.0, span
    for first in range(start, stop, len(starts)):
        block = first, min(len(starts), stop - first)
        rows.stage_block(block, tile, starts)
        rows.multiply_block(block, tile, coef, margins)
        total += weigh_block(Loss(kind, threshold), first, block[1], truth, margins, record)
        rows.add_block(block, tile, margins, False, gradient)
    return total
