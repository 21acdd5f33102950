"""Proximal Newton descent for a smooth loss with an L1 or elastic-net penalty.

Each step minimises a quadratic model of the loss, with the penalty, by coordinate descent. Where
the whole Hessian is cheap it is the model. Otherwise the steps keep to a working set of columns,
one class at a time, and a pass over all the columns then finds those that should join it.
"""

import numpy as np

from briskit._engines.linear.coordinates import Descent, Goal, gram_quadratic
from briskit._engines.linear.curvature import require_finite, whole_hessian
from briskit._engines.linear.losses import Loss, weigh_block
from briskit._engines.linear.objective import (
    Objective,
    Outcome,
    Penalty,
    Point,
    Stopping,
    backtrack,
    search_line,
)
from briskit._engines.linear.working_set import WorkingSet, choose_columns
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import as_index, kernel

_HESSIAN_GOAL, _COLUMNS_GOAL = Goal(2000, share=1e-8), Goal(50, share=0.01)
_PASSES_PER_HESSIAN, _FREE_SECONDS = 12, 3e-3
_MOST_SWEEPS = 20
_SLOW_RATE = 0.05


class ProximalSolver:
    """Minimises one objective under one penalty after another, keeping what it has learnt."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self._kind = objective, whole_hessian(objective)
        budget = _FREE_SECONDS + _PASSES_PER_HESSIAN * objective.seconds
        self._has_hessian = self._kind.seconds(objective, 1.0) <= budget
        self._hessian: Array | None = None
        self._effort, self._last_decrease = 1.0, np.inf
        self._spread: Array | None = None

    def solve(self, point: Point, penalty: Penalty, stopping: Stopping) -> Outcome:
        """Descend from the point at which the objective was last evaluated."""
        step = self._step_by_hessian if self._has_hessian else self._step_by_columns
        self._last_decrease = np.inf
        for n_iter in range(1, stopping.max_iter + 1):
            value = point.loss + penalty.value(point.theta)
            point, theta = step(point, penalty, self._objective.negligible(value, stopping.tol))
            stopping.advance(1)
            if theta is not None:
                return Outcome(theta, point, n_iter, True)
        return Outcome(point.theta, point, stopping.max_iter, False)

    def _step_by_hessian(
        self, point: Point, penalty: Penalty, negligible: float
    ) -> tuple[Point, Array | None]:
        """Return the next point, and the minimum if that is reached."""
        if self._hessian is None:
            self._hessian = self._kind(self._objective, self._effort).matrix.copy()
            self._hessian.flat[:: len(self._hessian) + 1] *= 1 + 1e-9
        theta, gradient = point.theta, point.gradient
        descent = Descent(gram_quadratic(self._hessian), theta.ravel(), -gradient.ravel(), 0, False)
        descent.run(np.tile(penalty.l1, len(theta)), np.tile(penalty.l2, len(theta)), _HESSIAN_GOAL)
        target = descent.coef.reshape(theta.shape).copy()
        slope = _slope(gradient, theta, target, penalty)
        if -0.5 * slope <= negligible:
            return point, target
        length, end = search_line(self._objective, penalty, point, target - theta, slope)
        is_slow = -slope > _SLOW_RATE * self._last_decrease
        if length < 1 or (is_slow and -slope < 1e-4 * point.loss):  # then the sample is at fault
            self._effort *= 2
        if length < 1 or is_slow or -slope > 1e-3 * point.loss:
            self._hessian = None
        self._last_decrease = -slope
        return end, None

    def _step_by_columns(
        self, point: Point, penalty: Penalty, negligible: float
    ) -> tuple[Point, Array | None]:
        """Return the next point, and the minimum if that is reached."""
        objective, theta = self._objective, point.theta.copy()
        if self._spread is None:
            squares = objective.design.combine(objective.weights[None], squares=True)[0]
            require_finite(squares)
            self._spread = np.sqrt(np.where(squares > 0, squares, np.inf))
        is_active = theta.any(axis=0) | (penalty.l1 == 0)
        violation = (np.abs(point.gradient).max(axis=0) - penalty.l1) / self._spread
        columns = choose_columns(objective.design, is_active, violation)
        part = _Restriction(objective, columns, theta, penalty)
        gains = [part.sweep()]
        while gains[-1] > max(negligible, _SLOW_RATE * gains[0]) and len(gains) < _MOST_SWEEPS:
            gains.append(part.sweep())
        theta[:, columns] = part.theta
        end = objective.evaluate(theta)
        return end, theta if gains[0] <= negligible else None


class _Restriction:
    """The problem on a working set, with the margins of the rows kept up to date."""

    def __init__(
        self, objective: Objective, columns: Array, theta: Array, penalty: Penalty
    ) -> None:
        self._objective, self._n_rows = objective, objective.design.n_rows
        self._set = WorkingSet(objective.design, columns)
        self._penalty = Penalty(penalty.l1[columns], penalty.l2[columns])
        self._is_centred = penalty.l1[-1] == 0 and objective.design.constant == 1
        self.theta = theta[:, columns]
        self._margins = np.zeros(objective.record.shape)
        self._margins[:, : self._n_rows] = self.theta @ self._set.lines
        self._loss, self._slopes = self._weigh()

    def sweep(self) -> float:
        """Take one step for each output, and return the decrease that the models predicted."""
        return sum(self._step(k) for k in range(len(self.theta)))

    def _weigh(self) -> tuple[float, Array]:
        objective, slopes = self._objective, self._margins.copy()
        loss = _weigh_all(*objective.loss, objective.truth, slopes, objective.record)
        return loss, slopes[:, : self._n_rows]

    def _target(self, k: int, gradient: Array) -> Array:
        """Return the minimum of the model. A free intercept is solved for, by centring."""
        objective, theta = self._objective, self.theta[k]
        record = objective.record[k, : self._n_rows]
        curvatures = record if len(self.theta) == 1 else objective.weights * record * (1 - record)
        curvatures = curvatures + 1e-10 * objective.weights
        quadratic, means = self._set.quadratic(curvatures, centre=self._is_centred)
        if self._is_centred:
            means[-1], quadratic.diagonal[-1] = 1.0, 0.0
        descent = Descent(quadratic, theta, means * gradient[-1] - gradient, 0, False)
        descent.run(*self._penalty, _COLUMNS_GOAL)
        target = descent.coef
        if self._is_centred:
            shift = means[:-1] @ (target[:-1] - theta[:-1])
            target[-1] = theta[-1] - shift - gradient[-1] / curvatures.sum()
        return target

    def _step(self, k: int) -> float:
        lines, penalty, theta = self._set.lines, self._penalty, self.theta[k].copy()
        gradient = lines @ self._slopes[k]
        target = self._target(k, gradient)
        slope = _slope(gradient, theta, target, penalty)
        start, change = self._margins[k, : self._n_rows].copy(), (target - theta) @ lines

        def value_at(length: float) -> tuple[float, None]:
            self._margins[k, : self._n_rows] = start + length * change
            self.theta[k] = theta + length * (target - theta)
            self._loss, self._slopes = self._weigh()
            return self._loss + penalty.value(self.theta[k]), None

        if slope < 0 and backtrack(value_at, self._loss + penalty.value(theta), slope)[0] == 0:
            value_at(0.0)
        return -0.5 * slope


def _slope(gradient: Array, theta: Array, target: Array, penalty: Penalty) -> float:
    """Return a bound on the objective's slope on the way to the target."""
    smooth = np.vdot(gradient + penalty.l2 * theta, target - theta)
    return float(smooth + (penalty.l1 * (np.abs(target) - np.abs(theta))).sum())


@kernel
def _weigh_all(kind: int, threshold: float, truth: Array, margins: Array, record: Array) -> float:
    return weigh_block(Loss(kind, threshold), as_index(0), truth.shape[1], truth, margins, record)
