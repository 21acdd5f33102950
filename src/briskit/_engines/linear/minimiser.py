"""The fit of a linear model to any smooth loss, under one elastic-net penalty after another.

The objective is ``sum(weights * loss) + l1 * |coef|_1 + l2 * |coef|_2**2 / 2``.
"""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.linear.design import Design, best_storage, typical_row
from briskit._engines.linear.losses import SOFTMAX, Loss
from briskit._engines.linear.newton import NewtonSolver
from briskit._engines.linear.objective import Objective, Penalty, Point, Stopping
from briskit._engines.linear.proximal import ProximalSolver
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas

_THINNING, _ROWS_PER_PARAMETER, _FEWEST_ROWS = 12, 20, 1500
_ROUGH = Stopping(tol=1e-2, max_iter=8)


class Problem(NamedTuple):
    """What is fitted, apart from the penalty."""

    X: Any
    """A float array or a canonical sparse matrix. It need not have been checked for NaN."""
    targets: Array
    weights: Array | None
    loss: Loss
    """Any with a continuous slope."""
    n_outputs: int = 1
    """The number of classes, for SOFTMAX."""
    fit_intercept: bool = True
    intercept_scaling: float | None = None
    """If given, the intercept is the penalised coefficient of a column with this value."""

    @property
    def has_free_intercept(self) -> bool:
        """Whether there is an intercept that is not penalised."""
        return self.fit_intercept and self.intercept_scaling is None

    @property
    def constant(self) -> float:
        """The value of the design's last column."""
        return float(self.intercept_scaling or 1) if self.fit_intercept else 0.0


class Solution(NamedTuple):
    """A fitted model, with a row of ``coef`` for each output."""

    coef: Array
    intercept: Array
    n_iter: int
    converged: bool


class Minimiser:
    """Solves a problem, starting each time from the last solution.

    It raises FloatingPointError if X is not finite, or is so large that its squares are not.
    """

    def __init__(self, problem: Problem) -> None:
        X, targets, weights, picks = best_storage(problem.X), problem.targets, problem.weights, None
        if weights is not None and not weights.all():
            picks = np.flatnonzero(weights)
            targets, weights = targets[picks], weights[picks]
        self._is_free = problem.has_free_intercept
        origin = typical_row(X, picks) if self._is_free else None
        design = Design(X, picks, origin, problem.constant)
        loss = Loss(problem.loss.kind, float(problem.loss.threshold))
        self._objective = Objective(design, loss, targets, weights, problem.n_outputs)
        self._solvers: dict[bool, NewtonSolver | ProximalSolver] = {}
        self._point: Point | None = None

    def start_from(self, coef: Array, intercept: Array) -> None:
        """Make the next solve start from this model."""
        design = self._objective.design
        last = (intercept + coef @ design.origin) / (design.constant or np.inf)
        self._point = _evaluate_finite(self._objective, np.column_stack((coef, last)))

    def solve(self, l1: float, l2: float, stopping: Stopping) -> Solution:
        """Return the minimum under this penalty."""
        objective, design = self._objective, self._objective.design
        penalty = Penalty(*np.repeat([[float(l1)], [float(l2)]], design.n_columns + 1, axis=1))
        if self._is_free:
            penalty.l1[-1] = penalty.l2[-1] = 0.0
        if (l1 > 0) not in self._solvers:
            self._solvers[l1 > 0] = _solver(objective, penalty)
        with serial_blas, np.errstate(over="ignore", invalid="ignore"):
            point = self._point or _first_point(objective, penalty, stopping.max_iter > 0)
            if l1 == 0 and len(point.theta) > 1 and not _is_balanced(point.theta):
                point = objective.evaluate(point.theta - point.theta.mean(axis=0))
            theta, self._point, *ending = self._solvers[l1 > 0].solve(point, penalty, stopping)
            coef = np.ascontiguousarray(theta[:, :-1])
            intercept = theta[:, -1] * design.constant - coef @ design.origin
        if self._is_free and objective.loss.kind == SOFTMAX:
            intercept -= intercept.mean()
        return Solution(coef, intercept, *ending)  # type: ignore[arg-type]


def _solver(objective: Objective, penalty: Penalty) -> NewtonSolver | ProximalSolver:
    return ProximalSolver(objective) if penalty.l1[0] > 0 else NewtonSolver(objective)


def _is_balanced(theta: Array) -> bool:
    """Return whether the classes' parameters sum to 0, as they do under an L2 penalty."""
    return bool((np.abs(theta.sum(axis=0)) <= 1e-9 * np.abs(theta).max(axis=0)).all())


def _evaluate_finite(objective: Objective, theta: Array) -> Point:
    point = objective.evaluate(theta)
    if not np.isfinite(point.gradient).all():
        raise FloatingPointError("The gradient is not finite.")
    return point


def _first_point(objective: Objective, penalty: Penalty, may_descend: bool) -> Point:
    """Return the point at 0 or, for many rows, at the rough solution for a sample of them."""
    design, zeros = objective.design, np.zeros((objective.n_outputs, len(penalty.l1)))
    count = design.n_rows // _THINNING
    if not may_descend or count < max(_FEWEST_ROWS, _ROWS_PER_PARAMETER * objective.size):
        return _evaluate_finite(objective, zeros)
    picks = _THINNING * np.arange(count) + np.random.default_rng(0).integers(_THINNING, size=count)
    weights = objective.weights[picks]
    weights *= objective.total_weight / weights.sum()
    sample = Objective(
        design.take(picks), objective.loss, objective.targets[picks], weights, objective.n_outputs
    )
    rough = _solver(sample, penalty).solve(_first_point(sample, penalty, True), penalty, _ROUGH)
    point = _evaluate_finite(objective, rough.theta)
    # A sample that lacks a class, or can be separated, may lead far astray.
    is_astray = point.loss > 2 * rough.point.loss and point.loss > sample.evaluate(zeros).loss
    return objective.evaluate(zeros) if is_astray else point
