"""Quasi-Newton descent for a smooth loss with an L2 penalty.

L-BFGS starts from an approximate Hessian, so that the columns' units do not matter. Whenever
progress is slow and the steps since the last approximation have cost as much as a new one, it is
built anew, of the best kind that the time spent so far would have paid for. On small problems that
is Newton's method. One iteration is the run of steps under one approximation.

Along a path of penalties, the approximation and the memory of steps are kept, and a solve may start
where the earlier solutions point.
"""

import math

import numpy as np

from briskit._engines.linear.curvature import ClassPairs, Curvature, Diagonal, Shared
from briskit._engines.linear.objective import (
    Objective,
    Outcome,
    Penalty,
    Point,
    Stopping,
    search_line,
)
from briskit._engines.quasi_newton import History
from briskit._runtime.arrays import Array

_MEMORY = 12
_MOST_STEPS = 30
_STEP_SECONDS = 60e-6
_SLOW_RATE = 0.1
_FREE_STEPS = 4
_PATH_POINTS = 3


class NewtonSolver:
    """Minimises one objective under one penalty after another, keeping what it has learnt."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        self._kinds = [Diagonal, Shared] + [ClassPairs] * (objective.n_outputs > 1)
        self._step_seconds = _STEP_SECONDS + objective.seconds + 20e-9 * objective.size
        self._curvature: Curvature | None = None
        self._effort, self._most_steps = 1.0, _MOST_STEPS
        self._history, self._l2 = History(objective.size, _MEMORY), np.zeros(0)
        self._spent, self._budget = 0.0, _FREE_STEPS * self._step_seconds
        self._spent_at_renewal = 0.0
        self._path: dict[float, Array] = {}
        """The latest solutions, by the logarithm of their penalty."""
        self._n_steps = 0

    def solve(self, point: Point, penalty: Penalty, stopping: Stopping) -> Outcome:
        """Descend from the point at which the objective was last evaluated."""
        place = math.log(penalty.l2[0]) if penalty.l2[0] > 0 else None
        if self._curvature is not None:
            self._carry_over(penalty)
            # One step under a lone output's Hessian is a better guess.
            is_newton = self._curvature.is_whole and self._objective.n_outputs == 1
            if place is not None and self._n_steps > 1 and not is_newton:
                point = self._look_ahead(point, place, penalty)
        self._l2, self._n_steps = penalty.l2, 0
        outcome = self._descend(point, penalty, stopping)
        latest = list(self._path.items())[1 - _PATH_POINTS :]
        self._path = {} if place is None else dict([*latest, (place, outcome.theta)])
        return outcome

    def _carry_over(self, penalty: Penalty) -> None:
        self._history.add_curvature(np.tile(penalty.l2 - self._l2, self._objective.n_outputs))
        # A better kind is factorised anew for each penalty, so it has to pay within about one.
        self._spent /= 2
        self._spent_at_renewal -= self._spent

    def _look_ahead(self, point: Point, place: float, penalty: Penalty) -> Point:
        """Return where a polynomial through the latest solutions leads, if that is lower."""
        places = list(self._path)
        if len(places) < 2 or not 0 < (place - places[-1]) / (places[-1] - places[-2]) <= 2:
            return point
        theta = np.zeros_like(point.theta)
        for own, solution in self._path.items():
            theta += solution * math.prod((place - at) / (own - at) for at in places if at != own)
        guess = self._objective.evaluate(theta)
        is_lower = guess.loss + penalty.value(theta) < point.loss + penalty.value(point.theta)
        return guess if is_lower else self._objective.evaluate(point.theta)

    def _descend(self, point: Point, penalty: Penalty, stopping: Stopping) -> Outcome:
        for n_iter in range(1, stopping.max_iter + 1):
            if n_iter > 1 or self._curvature is None:
                self._renew()
            assert self._curvature is not None
            if self._curvature.is_whole and n_iter > 1:
                self._history.count = 0
            point, theta = self._run(point, penalty, self._curvature, self._history, stopping.tol)
            stopping.advance(1)
            if theta is not None:
                return Outcome(theta, point, n_iter, True)
        return Outcome(point.theta, point, stopping.max_iter, False)

    def _best_kind(self) -> type[Curvature]:
        budget = self._budget = max(self._budget, 0.5 * self._spent)
        affordable = [k for k in self._kinds if k.seconds(self._objective, self._effort) <= budget]
        return affordable[-1] if affordable else Diagonal

    def _renew(self) -> None:
        self._curvature = self._best_kind()(self._objective, self._effort)
        self._spent_at_renewal = self._spent

    def _is_renewal_paid_for(self) -> bool:
        price = self._best_kind().seconds(self._objective, self._effort)
        return self._spent - self._spent_at_renewal >= price

    def _run(
        self, point: Point, penalty: Penalty, curvature: Curvature, history: History, tol: float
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
            self._n_steps += 1
            if length < 0.2 and not history.count:  # the sample may have missed a rare column
                self._effort *= 4
            if length == 0:
                history.count = 0
                break
            point, before, earlier = end, gradient, decrease
            gradient = point.gradient + penalty.l2 * point.theta
            history.add(length * direction, gradient - before)
        return point, None
