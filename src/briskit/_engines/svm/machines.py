"""Classifiers and regressors from the solver, for a whole path of settings at once."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from briskit._engines.svm.platt import calibrate
from briskit._engines.svm.solver import Settings, Solution, Solver
from briskit._engines.svm.space import Space
from briskit._engines.svm.values import POWER, RUN, TANH, KernelForm
from briskit._runtime.arrays import Array, aligned_empty
from briskit._runtime.threads import limit_threads, run_tasks, thread_count

# The cache is cut by this, not by the number of threads, on which the answer must not depend.
_FEWEST_PAIRS_AT_ONCE = 4


class Task(NamedTuple):
    """The rows to fit, and what all the stops of a path have in common."""

    space: Space
    form: KernelForm
    weights: Array
    """Each row's share of C."""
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
    memory = _memory(n_rows, task.cache_values)
    solver = Solver(
        task.space, task.form, np.arange(n_rows), targets - middle, memory, len(path) > 1
    )
    # The tolerance is in the target's units, so a target with a tiny range needs a smaller one.
    unit = min(1.0, float(high - low))
    path = [s._replace(settings=s.settings._replace(tol=s.settings.tol * unit)) for s in path]
    for solution in _walk(solver, task.form, -task.weights, task.weights, path):
        intercepts = np.array([solution.intercept + middle])
        counts = np.array([solution.n_steps]), np.array([solution.has_converged])
        yield Machine(solution.coefficients[None], intercepts, *counts, np.empty((2, 0)))


def fit_classifiers(task: Task, order: Array, counts: Array, path: Sequence[Stop]) -> list[Machine]:
    """Return a machine for each stop. ``order`` lists the ``counts[c]`` rows of each class."""
    ends = counts.cumsum().tolist()
    segments = [slice(end - count, end) for end, count in zip(ends, counts.tolist(), strict=True)]
    pairs = list(combinations(range(len(counts)), 2))
    machines = [_blank_machine(len(counts), len(order), stop) for stop in path]
    longest = sum(sorted(counts.tolist())[-2:])
    share = min(task.cache_values // min(len(pairs), _FEWEST_PAIRS_AT_ONCE), (longest + RUN) ** 2)
    spare_memory: list[Array] = []

    def fit_pair(number: int) -> None:
        first, second = pairs[number]
        ids = np.concatenate([order[segments[first]], order[segments[second]]])
        cut, signs = counts[first], np.ones(len(ids))
        signs[cut:] = -1
        bounds = task.weights[ids] * signs
        low, high = np.minimum(bounds, 0), np.maximum(bounds, 0)
        try:
            memory = spare_memory.pop()
        except IndexError:
            memory = _memory(longest, share)
        solver = Solver(task.space, task.form, ids, signs, memory, len(path) > 1)
        for machine, solution in zip(
            machines, _walk(solver, task.form, low, high, path), strict=True
        ):
            machine.coefficients[second - 1, segments[first]] = solution.coefficients[:cut]
            machine.coefficients[first, segments[second]] = solution.coefficients[cut:]
            machine.intercepts[number], machine.n_steps[number] = solution[1:3]
            machine.has_converged[number] = solution.has_converged
        for machine, stop in zip(machines, path, strict=True):
            if stop.seed is not None:
                box, settings = _box(low, high, stop.C), stop.settings._replace(advance=None)
                machine.sigmoids[:, number] = calibrate(
                    solver, box, signs, settings, [stop.seed, number]
                )
        spare_memory.append(memory)

    length = 2 * len(order) / len(counts)
    pair_seconds = length * length / 5 * task.space.value_cost(task.form) * 1e-9 * len(path)
    # Threads would only queue for the interpreter if pairs took less than its share of them.
    seconds = len(pairs) * pair_seconds if pair_seconds > 6e-5 else 0.0
    at_once = max(1, task.cache_values // max(1, share))
    with limit_threads(at_once if seconds and at_once < min(len(pairs), thread_count()) else None):
        run_tasks(fit_pair, range(len(pairs)), seconds=seconds)
    return machines


def _walk(
    solver: Solver, form: KernelForm, low: Array, high: Array, path: Sequence[Stop]
) -> Iterator[Solution]:
    """Solve at each stop, from the last one's solution wherever that leads to the same optimum."""
    is_convex = form.link != TANH and (form.link != POWER or form.coef0 >= 0)
    for number, stop in enumerate(path):
        growth = 0.0
        if number and is_convex and stop.settings.max_steps < 0 and np.isfinite(path[number - 1].C):
            growth = solver.best_growth(stop.C / path[number - 1].C, stop.settings.epsilon)
        yield solver.solve(*_box(low, high, stop.C), stop.settings, growth)


def _box(low: Array, high: Array, C: float) -> tuple[Array, Array]:
    C = min(C, 1e250)  # a hard margin, with zero still zero
    return low * C, high * C


def _memory(n_rows: int, most_values: int) -> Array:
    return aligned_empty((min((n_rows + RUN) ** 2, most_values),), np.float64)


def _blank_machine(n_classes: int, n_rows: int, stop: Stop) -> Machine:
    n_pairs = n_classes * (n_classes - 1) // 2
    return Machine(
        np.zeros((n_classes - 1, n_rows)),
        np.empty(n_pairs),
        np.empty(n_pairs, np.int32),
        np.empty(n_pairs, bool),
        np.empty((2, 0 if stop.seed is None else n_pairs)),
    )
