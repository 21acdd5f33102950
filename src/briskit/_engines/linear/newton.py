"""Quasi-Newton descent for a smooth loss with an L2 penalty.

L-BFGS starts from an approximate Hessian, so that the columns' units do not matter. Whenever
progress is slow and the steps since the last approximation have cost as much as a new one, it is
built anew, of the best kind that the time spent so far would have paid for. On small problems that
is Newton's method. One iteration is the run of steps under one approximation.
"""

import numpy as np

from briskit._engines.linear.curvature import ClassPairs, Curvature, Diagonal, Inverse, Shared
from briskit._engines.linear.objective import (
    Objective,
    Outcome,
    Penalty,
    Point,
    Stopping,
    search_line,
)
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_MEMORY = 12
_MOST_STEPS = 30
_STEP_SECONDS = 60e-6
_SLOW_RATE = 0.1
_FREE_STEPS = 4


class _History:
    """The latest steps, and the changes of the gradient along them."""

    def __init__(self, size: int) -> None:
        self._steps, self._changes = np.empty((2, _MEMORY, size))
        self._products, self._shares = np.empty((2, _MEMORY))
        self.count = 0

    def add(self, step: Array, change: Array) -> None:
        product, slot = np.vdot(step, change), self.count % _MEMORY
        if product > 0:
            self._steps[slot], self._changes[slot] = step.ravel(), change.ravel()
            self._products[slot] = product
            self.count += 1

    def direction(self, gradient: Array, inverse: Inverse, *, rescale: bool) -> Array:
        """Return the step, by the two-loop recursion."""
        if self.count == 0:
            return -inverse(gradient)
        rest, latest = -gradient, (self.count - 1) % _MEMORY
        _unwind(self._steps, self._changes, self._products, self.count, self._shares, rest.ravel())
        step = np.ascontiguousarray(inverse(rest))
        if rescale:
            change = self._changes[latest].reshape(gradient.shape)
            step *= self._products[latest] / np.vdot(change, inverse(change))
        _rewind(self._steps, self._changes, self._products, self.count, self._shares, step.ravel())
        return step


class NewtonSolver:
    """Minimises one objective under one penalty after another, keeping what it has learnt."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._kinds = [Diagonal, Shared] + [ClassPairs] * (objective.n_outputs > 1)
        self._step_seconds = _STEP_SECONDS + objective.seconds + 20e-9 * objective.size
        self._curvature: Curvature | None = None
        self._effort, self._most_steps = 1.0, _MOST_STEPS
        self._spent = 0.0
        self._spent_at_renewal = 0.0

    def solve(self, point: Point, penalty: Penalty, stopping: Stopping) -> Outcome:
        """Descend from the point at which the objective was last evaluated."""
        history = _History(self._objective.size)
        for n_iter in range(1, stopping.max_iter + 1):
            if n_iter > 1 or self._curvature is None:
                self._renew()
            assert self._curvature is not None
            if self._curvature.is_whole:
                history.count = 0
            point, theta = self._run(point, penalty, self._curvature, history, stopping.tol)
            stopping.advance(1)
            if theta is not None:
                return Outcome(theta, point, n_iter, True)
        return Outcome(point.theta, point, stopping.max_iter, False)

    def _best_kind(self) -> type[Curvature]:
        budget = max(_FREE_STEPS * self._step_seconds, 0.5 * self._spent)
        affordable = [k for k in self._kinds if k.seconds(self._objective, self._effort) <= budget]
        return affordable[-1] if affordable else Diagonal

    def _renew(self) -> None:
        self._curvature = self._best_kind()(self._objective, self._effort)
        self._spent_at_renewal = self._spent

    def _is_renewal_paid_for(self) -> bool:
        price = self._best_kind().seconds(self._objective, self._effort)
        return self._spent - self._spent_at_renewal >= price

    def _run(
        self, point: Point, penalty: Penalty, curvature: Curvature, history: _History, tol: float
    ) -> tuple[Point, Array | None]:
        """Take steps under one approximation. Also return the minimum, if that is reached."""
        inverse, earlier = curvature.inverse(penalty.l2), np.inf
        gradient = point.gradient + penalty.l2 * point.theta
        for n_steps in range(self._most_steps):
            direction = history.direction(gradient, inverse, rescale=not curvature.is_whole)
            if len(direction) > 1:
                direction -= direction.sum(axis=0) / len(direction)
            decrease = -0.5 * float(np.vdot(gradient, direction))
            value = point.loss + penalty.value(point.theta)
            if decrease <= self._objective.negligible(value, tol):
                return point, point.theta + direction
            if n_steps and decrease > _SLOW_RATE * earlier and self._is_renewal_paid_for():
                break
            length, end = search_line(self._objective, penalty, point, direction, -2 * decrease)
            self._spent += self._step_seconds
            if length < 0.2 and not history.count:  # the sample may have missed a rare column
                self._effort *= 4
            if length == 0:
                history.count = 0
                break
            point, before, earlier = end, gradient, decrease
            gradient = point.gradient + penalty.l2 * point.theta
            history.add(length * direction, gradient - before)
        return point, None


@kernel(reorder=True)
def _unwind(
    steps: Array, changes: Array, products: Array, count: int, shares: Array, vector: Array
) -> None:
    for age in range(min(count, _MEMORY)):
        slot, product = (count - 1 - age) % _MEMORY, 0.0
        for j in range(len(vector)):
            product += steps[slot, j] * vector[j]
        share = shares[slot] = product / products[slot]
        for j in range(len(vector)):
            vector[j] -= share * changes[slot, j]


@kernel(reorder=True)
def _rewind(
    steps: Array, changes: Array, products: Array, count: int, shares: Array, vector: Array
) -> None:
    for number in range(max(0, count - _MEMORY), count):
        slot, product = number % _MEMORY, 0.0
        for j in range(len(vector)):
            product += changes[slot, j] * vector[j]
        share = shares[slot] - product / products[slot]
        for j in range(len(vector)):
            vector[j] += share * steps[slot, j]
