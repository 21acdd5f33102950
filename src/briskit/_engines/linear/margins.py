"""Linear classifiers of widest margin, for a rising series of ``C``, each by its quickest route."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.linear.design import Design, best_storage
from briskit._engines.linear.dual import DualAscent, DualRows, dual_rows
from briskit._engines.linear.finite_newton import MOST_COLUMNS, MOST_VALUES, FiniteNewton
from briskit._engines.linear.interior import minimise_hinge
from briskit._engines.linear.losses import SQUARED_HINGE, Loss
from briskit._engines.linear.minimiser import Minimiser, Problem, Solution
from briskit._engines.linear.objective import Stopping
from briskit._engines.linear.row_newton import RowNewton
from briskit._engines.linear.row_products import dense_row_products
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import run_tasks

L2_SQUARED_HINGE, L1_SQUARED_HINGE, L2_HINGE, CRAMMER_SINGER = range(4)
_TRIAL_PASSES = 40  # about the price of a second-order method, which takes over after them
_MOST_INTERIOR_COLUMNS = 3000
_INTERIOR_OVERHEAD = 60_000  # that method's time in the interpreter, in visits to a row
_MOST_PRODUCT_ROWS = 3000
_ROWS_PER_PASS, _FEWEST_PASSES = 25, 10  # the products of the rows cost a pass for every so many


class Task(NamedTuple):
    """What is fitted, apart from ``C``."""

    X: Any
    labels: Array
    weights: Array | None
    own_factors: Array
    """For each class, a factor on its rows' weights while it stands against the rest."""
    kind: int
    constant: float
    """The value of the intercept's column, or 0."""
    seed: int


def fit_margins(task: Task, path: Sequence[tuple[float, Stopping]]) -> list[Solution]:
    """Return a model for each ``C``. Raise FloatingPointError unless X has finite squares."""
    design = Design(best_storage(task.X), constant=task.constant)
    n_classes, n_columns = len(task.own_factors), design.n_columns
    suits_dual = not design.is_dense or design.n_rows < n_columns or _is_short(design.X)
    is_small = design.n_rows * n_columns <= MOST_VALUES and n_columns <= MOST_COLUMNS
    has_first_route = task.kind >= L2_HINGE or (
        task.kind == L2_SQUARED_HINGE and (suits_dual or is_small)
    )
    rows = dual_rows(design) if has_first_route else None
    weights = np.ones(design.n_rows) if task.weights is None else task.weights
    if task.kind == CRAMMER_SINGER:
        assert rows is not None
        ascent = DualAscent(
            rows, task.labels, weights, (n_classes, n_columns + 1), False, task.seed
        )
        endings = (ascent.solve(C, stopping) for C, stopping in path)
        return [_solution(design, _contrast(ascent.theta), *ending) for ending in endings]

    products = cache(lambda: dense_row_products(design.X, None, np.zeros(n_columns)))

    def separate(label: int) -> list[Solution]:
        is_own, factor = task.labels == label, task.own_factors[label]
        own_weights = weights if factor == 1 else np.where(is_own, factor * weights, weights)
        signs = 2.0 * is_own - 1
        lights = _light_solvers(task, rows, products, signs, own_weights) if rows else iter(())
        return list(_walk(task, design, lights, signs, own_weights, path))

    labels, seconds = range(n_classes == 2, n_classes), design.seconds()
    # On small data a class mostly holds the interpreter, so threads would only queue for it.
    is_spread = seconds > (2e-5 if has_first_route else 5e-5)
    with serial_blas:
        paths = run_tasks(separate, labels, seconds=20 * seconds * len(labels) * is_spread)
    return [_stack(parts) for parts in zip(*paths, strict=True)]


def _is_short(X: Any) -> bool:
    return X.shape[0] <= min(2 * X.shape[1], _MOST_PRODUCT_ROWS)


def _light_solvers(
    task: Task, rows: DualRows, products: Callable[[], Array], signs: Array, weights: Array
) -> Iterator[tuple[DualAscent | FiniteNewton | RowNewton, int]]:
    """Yield the solvers to try in turn, each with the iterations that it is worth."""
    n_rows, size = len(rows.dense), task.X.shape[1] + 1
    if task.kind == L2_HINGE:
        trial = _TRIAL_PASSES + size // 2 + _INTERIOR_OVERHEAD // len(signs)
        trial = trial if size <= _MOST_INTERIOR_COLUMNS else sys.maxsize
        yield DualAscent(rows, signs, weights, (1, size), False, task.seed), trial
    elif size <= min(n_rows, MOST_COLUMNS) + 1:
        yield FiniteNewton(rows, signs, weights), _TRIAL_PASSES
    elif not (n_rows and _is_short(rows.dense)):
        yield DualAscent(rows, signs, weights, (1, size), True, task.seed), _TRIAL_PASSES
    else:
        if (trial := min(n_rows // _ROWS_PER_PASS, _TRIAL_PASSES)) >= _FEWEST_PASSES:
            yield DualAscent(rows, signs, weights, (1, size), True, task.seed), trial
        yield RowNewton(rows, products(), signs, weights), 5 * _TRIAL_PASSES


def _walk(
    task: Task,
    design: Design,
    lights: Iterator[tuple[Any, int]],
    signs: Array,
    weights: Array,
    path: Sequence[tuple[float, Stopping]],
) -> Iterator[Solution]:
    """Keep to each light solver for as long as it converges quickly, and then use the sure one."""
    (light, trial), minimiser = next(lights, (None, 0)), None
    for C, stopping in path:
        start = None
        while light is not None:
            ending = light.solve(C, stopping._replace(max_iter=min(trial, stopping.max_iter)))
            start = _solution(design, light.theta, *ending)
            if start.converged or start.n_iter >= stopping.max_iter:
                break
            light, trial = next(lights, (None, 0))
        if start is not None and light is not None:
            yield start
            continue
        if task.kind == L2_HINGE:
            kept = np.flatnonzero(weights)
            theta, *end = minimise_hinge(
                design.take(kept), signs[kept], C * weights[kept], stopping
            )
            yield _solution(design, theta[None], *end)
            continue
        if minimiser is None:
            intercept = task.constant > 0, task.constant or None
            minimiser = Minimiser(
                Problem(design.X, signs, weights, Loss(SQUARED_HINGE), 1, *intercept)
            )
        if start is not None:
            minimiser.start_from(start.coef, start.intercept)
        strengths = (1 / C, 0.0) if task.kind == L1_SQUARED_HINGE else (0.0, 1 / C)
        yield minimiser.solve(*strengths, stopping)


def _contrast(theta: Array) -> Array:
    return theta[1:] - theta[:1] if len(theta) == 2 else theta


def _solution(design: Design, theta: Array, n_iter: int, converged: Any) -> Solution:
    return Solution(theta[:, :-1].copy(), theta[:, -1] * design.constant, n_iter, converged)


def _stack(parts: Sequence[Solution]) -> Solution:
    coef, intercept, n_iter, converged = zip(*parts, strict=True)
    return Solution(np.concatenate(coef), np.concatenate(intercept), max(n_iter), all(converged))
