"""Logistic regression, in which each pass returns the loss, its gradient and its curvature.

Reading the rows costs more than multiplying them, so passes are saved: the descent starts at the
solution for a sample, and takes Newton's steps wherever the Hessian is small enough to send.
"""

import math
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from briskit._contract.class_weights import class_weights
from briskit._contract.inputs import check_features
from briskit._contract.linear import naming_bad_values
from briskit._contract.single_labels import encode_among, encode_single_labels, require_two_classes
from briskit._dask.blocks import Block, Blocks
from briskit._dask.rows import (
    FINITE,
    TRUSTED,
    among,
    counted_rows,
    draw_rows,
    join_classes,
    join_draws,
)
from briskit._engines.finite import all_finite
from briskit._engines.linear.curvature import Curvature, Diagonal, Shared, whole_hessian
from briskit._engines.linear.design import Design, best_storage, typical_row
from briskit._engines.linear.losses import LOGISTIC
from briskit._engines.linear.minimiser import Minimiser, Problem
from briskit._engines.linear.newton import NewtonSolver
from briskit._engines.linear.objective import Objective, Point, Stopping
from briskit._engines.linear.proximal import ProximalSolver
from briskit._runtime.arrays import Array
from briskit.linear_model import LogisticRegression

_WIDEST_HESSIAN, _WIDEST_L1_HESSIAN = 1000, 4000
_EFFORT, _GROWTH_OF_EFFORT = 3.0, 1.3
_STEPS_PER_CURVATURE = 10
_SAMPLE_ROWS_PER_COLUMN, _SAMPLE_VALUES, _LARGEST_SHARE = 400, 4e6, 1 / 12
_ROWS_PER_PARAMETER = 20
_ROUGH = Stopping(tol=1e-3, max_iter=8)


class _Survey(NamedTuple):
    classes: Array
    totals: Array
    """The weight of each class."""
    origin: Array | None = None
    sample: Block | None = None
    """With the labels as they were given."""
    is_pinned: Any = False
    """For each column, whether a sparse block needs its origin to be 0."""


class _Reading(NamedTuple):
    """How a block becomes an objective."""

    problem: Problem
    """Without rows."""
    classes: Array
    factors: Array | None
    """Of each class's weight."""

    def pose(self, block: Block) -> Problem | None:
        """Return the problem on the block's rows, unless none has weight."""
        labels = encode_among(None, block.y, block.X.shape[0], self.classes)
        weights = block.weights
        if self.factors is not None:
            weights = self.factors[labels] * (1.0 if weights is None else weights)
        targets = 2.0 * labels - 1 if self.problem.loss.kind == LOGISTIC else labels
        rows = counted_rows(block._replace(y=targets, weights=weights), TRUSTED)
        return rows and self.problem._replace(X=rows.X, targets=rows.y, weights=rows.weights)


def fit(model: LogisticRegression, blocks: Blocks) -> None:
    """Hand the model's own solvers an objective whose rows are in blocks."""
    row = check_features(model, blocks.example(), FINITE, reset=True)
    width = row.shape[1] + 1
    quota = min(_SAMPLE_ROWS_PER_COLUMN * width, _SAMPLE_VALUES / width) / len(blocks)
    survey = blocks.merge(partial(_survey, clone(model), quota), _join_surveys)
    model.classes_ = survey.classes
    require_two_classes(model, survey.classes)
    factors, totals = None, survey.totals
    if model.class_weight is not None and totals.any():
        factors = class_weights(model.class_weight, survey.classes, np.arange(len(totals)), totals)
        totals = totals * factors
    if not totals.any():
        raise ValueError("Every sample_weight is zero, or class_weight leaves no row any weight.")
    reading = _Reading(model._pose(None, np.empty(0), None), survey.classes, factors)
    strengths = model._strengths()
    minimiser = _BlockMinimiser(blocks, reading, survey, float(totals.sum()), strengths[0] > 0)
    with naming_bad_values(row):
        if model.warm_start and hasattr(model, "coef_"):
            minimiser.start_from(*model._last_model(reading.problem.n_outputs))
        else:
            minimiser.start(survey.sample if model.max_iter else None, strengths)
        model._solve(minimiser, strengths)


class _BlockObjective(Objective):
    """The sum of the blocks' objectives. Its design has no rows."""

    curvature: Any
    """At the point that was evaluated last."""

    def __init__(
        self, blocks: Blocks, reading: _Reading, design: Design, total_weight: float, has_l1: bool
    ) -> None:
        problem = reading.problem
        super().__init__(design, problem.loss, np.empty(0), None, problem.n_outputs)
        self._blocks, self._reading, self.total_weight = blocks, reading, total_weight
        self.effort = 1.0
        if has_l1 and self.size > _WIDEST_L1_HESSIAN:
            raise ValueError(
                f"Out of core, an L1 penalty takes at most {_WIDEST_L1_HESSIAN:,} coefficients, "
                f"and this model has {self.size:,}. Use l1_ratio=0, or fewer columns."
            )
        self._kind: type[Curvature] = Shared if design.n_columns < _WIDEST_HESSIAN else Diagonal
        if has_l1 or self.size <= _WIDEST_HESSIAN:
            self._kind = whole_hessian(self)

    def evaluate(self, theta: Array) -> Point:
        frame, steering = (self.design.origin, self.design.constant), (self._kind, self.effort)
        step = partial(_evaluate, self._reading, frame, steering, theta)
        point, self.curvature = self._blocks.merge(step, _join_points)
        return point._replace(theta=theta)

    def last_curvature(self, _: Objective, effort: float) -> Any:
        """Stand in for a kind of curvature. More effort shows from the next pass on."""
        self.effort = effort
        return self.curvature


class _BlockNewton(NewtonSolver):
    """Takes up the curvature that comes with each pass: at once, if it is the whole Hessian."""

    _objective: _BlockObjective

    def _renew(self) -> None:
        self._curvature = self._objective.last_curvature(self._objective, self._effort)
        self._most_steps = 1 if self._curvature.is_whole else _STEPS_PER_CURVATURE
        if self._curvature.is_whole:  # if Newton's steps go on, the sample may be at fault
            self._effort *= _GROWTH_OF_EFFORT

    def _is_renewal_paid_for(self) -> bool:
        return False


class _BlockProximal(ProximalSolver):
    """Always steps by the Hessian, since working sets would copy columns."""

    def __init__(self, objective: _BlockObjective) -> None:
        super().__init__(objective)
        self._has_hessian, self._kind = True, objective.last_curvature  # type: ignore[assignment]


class _BlockMinimiser(Minimiser):
    def __init__(
        self, blocks: Blocks, reading: _Reading, survey: _Survey, total_weight: float, has_l1: bool
    ) -> None:
        self._reading, problem = reading, reading.problem
        self._is_free = problem.has_free_intercept
        assert survey.origin is not None
        origin = np.where(survey.is_pinned | (not self._is_free), 0.0, survey.origin)
        design = Design(np.empty((0, len(origin))), None, origin, problem.constant)
        self._objective = objective = _BlockObjective(blocks, reading, design, total_weight, has_l1)
        self._solvers = {has_l1: _BlockProximal(objective) if has_l1 else _BlockNewton(objective)}

    def start(self, sample: Block | None, strengths: tuple[float, float]) -> None:
        """Start from the solution for the sample, unless that is small or leads astray."""
        objective = self._objective
        if (
            sample is not None
            and len(sample.y) >= _ROWS_PER_PARAMETER * objective.size
            and (problem := self._reading.pose(sample))
        ):
            self.start_from(*Minimiser(problem).solve(*strengths, _ROUGH)[:2])
            assert self._point is not None
            if self._point.loss < objective.total_weight * math.log(len(self._reading.classes)):
                return
        zeros = np.zeros((objective.n_outputs, objective.design.n_columns))
        self.start_from(zeros, zeros[:, 0])


def _survey(blank: Any, quota: float, block: Block) -> _Survey:
    classes, labels = encode_single_labels(blank, block.y, block.X.shape[0])
    totals = np.bincount(labels, block.weights)
    if (rows := counted_rows(block._replace(y=labels), FINITE)) is None:
        return _Survey(classes, totals)
    origin, n_rows = typical_row(rows.X, None), len(rows.y)
    sample = draw_rows(rows, np.full(n_rows, min(quota / n_rows, _LARGEST_SHARE)), 0)
    is_pinned = (origin == 0) & (not isinstance(rows.X, np.ndarray))
    return _Survey(classes, totals, origin, sample._replace(y=classes[sample.y]), is_pinned)


def _join_surveys(parts: list[_Survey]) -> _Survey:
    classes = join_classes([part.classes for part in parts])
    totals: Any = sum(among(classes, part.classes, part.totals) for part in parts)
    if not (samples := [part.sample for part in parts if part.sample is not None]):
        return _Survey(classes, totals)
    origin = max(parts, key=lambda part: part.totals.sum()).origin
    is_pinned = np.any(np.broadcast_arrays(*(part.is_pinned for part in parts)), axis=0)
    return _Survey(classes, totals, origin, join_draws(samples), is_pinned)


def _evaluate(
    reading: _Reading,
    frame: tuple[Array, float],
    steering: tuple[type[Curvature], float],
    theta: Array,
    block: Block,
) -> tuple[Point, Curvature] | None:
    if (problem := reading.pose(block)) is None:
        return None
    design, (kind, effort) = Design(best_storage(problem.X), None, *frame), steering
    objective = Objective(design, problem.loss, problem.targets, problem.weights, len(theta))
    with np.errstate(over="ignore", invalid="ignore"):
        point, curvature = objective.evaluate(theta), kind(objective, _EFFORT * effort)
    if math.isfinite(point.loss) and not all(map(all_finite, _sums(curvature).values())):
        raise FloatingPointError("The squares of the values are not finite.")
    return point._replace(theta=theta[:0]), curvature


def _sums(curvature: Curvature) -> dict[str, Array]:
    """Return a curvature's arrays, each of which is a sum over the rows."""
    return {name: part for name, part in vars(curvature).items() if isinstance(part, np.ndarray)}


def _join_points(parts: list[tuple[Point, Curvature]]) -> tuple[Point, Curvature]:
    points, curvatures = zip(*parts, strict=True)
    total = copy(curvatures[0])
    for name in _sums(total):
        setattr(total, name, sum(getattr(each, name) for each in curvatures))
    gradient: Any = sum(point.gradient for point in points)
    return Point(points[0].theta, sum(point.loss for point in points), gradient), total
