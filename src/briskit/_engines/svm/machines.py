"""Classifiers and regressors from the solver, for a whole path of settings at once."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.svm.platt import calibrate
from briskit._engines.svm.small_pairs import ClassRows, PathResults, solve_small_pairs
from briskit._engines.svm.solver import (
    MOST_FOR_ONE_SET,
    PROGRESS_STEPS,
    Settings,
    Solution,
    Solver,
    blank_working_set,
    row_cache,
)
from briskit._engines.svm.space import Space
from briskit._engines.svm.values import POWER, RUN, TANH, KernelForm
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.threads import blocks, limit_threads, run_tasks

# The cache is cut by this, not by the number of threads, on which the answer must not depend.
_FEWEST_PAIRS_AT_ONCE = 4
_SHORTEST_TASK_SECONDS, _LONGEST_TASK_SECONDS = 2e-4, 0.01
_HARD = 1e250  # stands for an infinite C, so that a weight of zero is still zero


class Task(NamedTuple):
    """The rows to fit, and what all the stops of a path have in common."""

    space: Space
    form: KernelForm
    ids: Array
    weights: Array
    """Each of those rows' share of C."""
    cache_values: int


class Stop(NamedTuple):
    """One setting on a path."""

    C: float
    settings: Settings
    seed: int | None = None
    """With a seed, each pair of classes is calibrated."""


class Machine(NamedTuple):
    """A fitted model. Rows are in order of class, and pairs in the one-against-one layout."""

    coefficients: Array
    intercepts: Array
    n_steps: Array
    has_converged: Array
    sigmoids: Array


def fit_regressors(task: Task, targets: Array, path: Sequence[Stop]) -> Iterator[Machine]:
    """Yield a machine for each stop."""
    low, high = targets.min(), targets.max()
    middle, n_rows = low / 2 + high / 2, len(targets)
    solver = Solver(task.space, task.form, task.ids, _memory(n_rows, task.cache_values))
    # The tolerance is in the target's units, so a target with a tiny range needs a smaller one.
    unit = min(1.0, float(high - low))
    path = [s._replace(settings=s.settings._replace(tol=s.settings.tol * unit)) for s in path]
    problem = np.array([targets - middle, -task.weights, task.weights])
    for solution in _walk(solver, task.form, problem, path):
        intercepts = np.array([solution.intercept + middle])
        counts = np.array([solution.n_steps]), np.array([solution.has_converged])
        yield Machine(solution.coefficients[None], intercepts, *counts, np.empty((2, 0)))


def fit_classifiers(task: Task, counts: Array, path: Sequence[Stop]) -> list[Machine]:
    """Return a machine for each stop. The task lists ``counts[c]`` rows of each class in turn."""
    pairs = _Pairs(task, counts, path)
    pairs.solve_small()
    pairs.solve_rest()
    sigmoids = [
        table[:, : 0 if stop.seed is None else None]
        for stop, table in zip(path, pairs.sigmoids, strict=True)
    ]
    return list(map(Machine, *pairs.results, sigmoids))


class _Pairs:
    """The problems of all the pairs of classes, and their results at every stop."""

    def __init__(self, task: Task, counts: Array, path: Sequence[Stop]) -> None:
        self._task, self._path, sizes = task, path, counts.tolist()
        self._edges = [0, *accumulate(sizes)]
        self._pairs = list(combinations(range(len(sizes)), 2))
        self._lengths = [sizes[first] + sizes[second] for first, second in self._pairs]
        shape = len(path), len(self._pairs)
        coefficients = np.zeros((len(path), len(sizes) - 1, len(task.ids)))
        self.results = PathResults(
            coefficients, np.empty(shape), np.empty(shape, np.int32), np.zeros(shape, bool)
        )
        self.sigmoids = np.empty((len(path), 2, len(self._pairs)))

    def solve_small(self) -> None:
        """Solve the pairs that fit in one working set, unless they prove hard."""
        space, form, ids, weights, _ = self._task
        numbers = [at for at, length in enumerate(self._lengths) if length <= MOST_FOR_ONE_SET]
        if not numbers:
            return
        size = -(-max(self._lengths[at] for at in numbers) // RUN) * RUN
        pairs = np.array([(at, *self._pairs[at]) for at in numbers])
        classes = ClassRows(ids, np.array(self._edges), weights, space.diagonal(form, ids))
        stops = np.array(
            [
                (min(C, _HARD), widening, how.tol, math.inf if how.max_steps < 0 else how.max_steps)
                for (C, how, _), widening in zip(
                    self._path, _widenings(form, self._path), strict=True
                )
            ]
        )
        spare_rooms: list[Any] = []

        def solve(cut: slice) -> None:
            try:
                room = spare_rooms.pop()
            except IndexError:
                work, cache = (
                    blank_working_set(space, form, size, False),
                    row_cache(np.empty(0), 0, size),
                )
                room = work, cache, np.empty((3, size)), space.borrow_scratch()[0]
            solve_small_pairs(form, space.rows, classes, pairs[cut], stops, room, self.results)
            spare_rooms.append(room)

        seconds = self._pair_seconds(size)
        at_once = min(
            max(_SHORTEST_TASK_SECONDS / seconds, len(pairs) / 16), _LONGEST_TASK_SECONDS / seconds
        )
        run_tasks(solve, blocks(len(pairs), math.ceil(at_once)), seconds=seconds * len(pairs))
        if advance := self._path[0].settings.advance:
            advance(PROGRESS_STEPS * len(stops) * int(self.results.has_converged[-1].sum()))

    def solve_rest(self) -> None:
        """Solve the other pairs, and calibrate all that ask for it."""
        calibrates = any(stop.seed is not None for stop in self._path)
        is_solved = self.results.has_converged[-1].tolist()
        numbers = [at for at in range(len(self._pairs)) if calibrates or not is_solved[at]]
        if not numbers:
            return
        numbers.sort(key=lambda at: -self._lengths[at])
        longest, cache_values = self._lengths[numbers[0]], self._task.cache_values
        share = min(
            cache_values // min(len(self._pairs), _FEWEST_PAIRS_AT_ONCE), (longest + RUN) ** 2
        )
        spare_memory: list[Array] = []

        def fit(number: int) -> None:
            try:
                memory = spare_memory.pop()
            except IndexError:
                memory = _memory(longest, share)
            self._fit_pair(number, memory, is_solved[number])
            spare_memory.append(memory)

        seconds = sum(self._pair_seconds(self._lengths[at]) for at in numbers)
        with limit_threads(
            max(1, cache_values // max(1, share)) if len(numbers) > _FEWEST_PAIRS_AT_ONCE else None
        ):
            run_tasks(fit, numbers, seconds=seconds)

    def _pair_seconds(self, length: int) -> float:
        task = self._task
        return 1e-9 * length**2 * (0.2 * task.space.value_cost(task.form) + 0.2 * len(self._path))

    def _fit_pair(self, number: int, memory: Array, is_solved: bool) -> None:
        task, results, (first, second) = self._task, self.results, self._pairs[number]
        own, other = (slice(*self._edges[label : label + 2]) for label in (first, second))
        ids, cut = np.concatenate([task.ids[own], task.ids[other]]), own.stop - own.start
        problem = np.zeros((3, len(ids)))
        problem[0, :cut], problem[2, :cut] = 1, task.weights[own]
        problem[0, cut:], problem[1, cut:] = -1, -task.weights[other]
        solver = Solver(task.space, task.form, ids, memory)
        for at, solution in enumerate(
            () if is_solved else _walk(solver, task.form, problem, self._path)
        ):
            results.coefficients[at, second - 1, own] = solution.coefficients[:cut]
            results.coefficients[at, first, other] = solution.coefficients[cut:]
            for field, value in zip(results[1:], solution[1:], strict=True):
                field[at, number] = value
        for at, (C, settings, seed) in enumerate(self._path):
            if seed is not None:
                quietly = settings._replace(advance=None)
                self.sigmoids[at, :, number] = calibrate(
                    solver, problem, min(C, _HARD), quietly, [seed, number]
                )


def _walk(
    solver: Solver, form: KernelForm, problem: Array, path: Sequence[Stop]
) -> Iterator[Solution]:
    if len(path) > 1:
        solver.expect_reuse()
    for stop, widening in zip(path, _widenings(form, path), strict=True):
        yield solver.solve(problem, min(stop.C, _HARD), widening, stop.settings)


def _widenings(form: KernelForm, path: Sequence[Stop]) -> list[float]:
    """Return each stop's factor on C, or 0 where a warm start might lead to another answer."""
    is_convex = form.link != TANH and (form.link != POWER or form.coef0 >= 0)
    return [0.0] + [
        stop.C / last.C if is_convex and stop.settings.max_steps < 0 and stop.C < _HARD else 0.0
        for last, stop in pairwise(path)
    ]


def _memory(n_rows: int, most_values: int) -> Array:
    return aligned_empty((min((n_rows + RUN) ** 2, most_values),), np.float64)
