"""Where the work of a search runs: in the calling thread, on briskit's pool, or through joblib."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from briskit._runtime.threads import blocks, limit_threads, run_tasks, thread_count
from briskit.model_selection._recipes import Recipe, branch

Result = TypeVar("Result")
Advance = Callable[[int], None]

# Enough for the last tasks to keep every worker busy, though each cut repeats some shared work.
_TASKS_PER_WORKER = 4
# Leave-one-out has a split for every row, so splits are drawn only as they are needed.
_TASKS_IN_HAND = 256


class Task(NamedTuple):
    """Some candidates on one split."""

    split_number: int
    split: tuple[Any, Any]
    recipes: Sequence[Recipe]


class Schedule(NamedTuple):
    """The user's wishes, and what is known of the work."""

    n_jobs: int | None
    pre_dispatch: int | str | None
    n_splits: int
    has_native_scorers: bool


def run(
    work: Callable[[Task, Advance | None], Result],
    recipes: Sequence[Recipe],
    splits: Iterable[tuple[Any, Any]],
    schedule: Schedule,
    advance: Advance,
) -> Iterator[Result]:
    """Yield the results of ``work`` on tasks that cover every recipe on every split."""
    backend, default_n_jobs = get_active_backend()
    n_jobs = default_n_jobs if schedule.n_jobs is None else schedule.n_jobs
    is_native = all(step.is_native for recipe in recipes for step in recipe.steps)
    # The preference is overruled by a backend that the user has chosen.
    on_pool = is_native and type(get_active_backend(prefer="threads")[0]) is ThreadingBackend
    if n_jobs is None or (thread_count(n_jobs) if on_pool else effective_n_jobs(n_jobs)) == 1:
        for task in _tasks(splits, [recipes]):
            with limit_threads(n_jobs):
                result = work(task, advance)
            yield result
    elif on_pool:
        batches = _batches(recipes, math.ceil(thread_count(n_jobs) / schedule.n_splits))
        yield from _run_on_pool(lambda task: work(task, advance), _tasks(splits, batches), n_jobs)
    else:
        n_tasks = _TASKS_PER_WORKER * effective_n_jobs(n_jobs)
        batches = _batches(recipes, math.ceil(n_tasks / schedule.n_splits))
        parallel = Parallel(
            n_jobs=n_jobs,
            pre_dispatch=schedule.pre_dispatch or "all",
            return_as="generator" if backend.supports_return_generator else "list",
        )
        results = parallel(delayed(work)(task, None) for task in _tasks(splits, batches))
        for number, result in enumerate(results):
            advance(len(batches[number % len(batches)]))
            yield result


def _batches(recipes: Sequence[Recipe], at_least: int) -> list[Sequence[Recipe]]:
    """Keep together the recipes that share work, unless that leaves too few batches."""
    batches: list[Sequence[Recipe]] = []
    for group in branch(recipes, 0):
        n_pieces = math.ceil(at_least * len(group) / len(recipes))
        ordered = list(_depth_first(group, 0))
        batches += [
            ordered[piece] for piece in blocks(len(group), math.ceil(len(group) / n_pieces))
        ]
    return batches


def _depth_first(group: list[Recipe], depth: int) -> Iterator[Recipe]:
    """Yield the recipes so that those with the most steps in common are neighbours."""
    if len(group[0].steps) == depth + 1:
        yield from group
    else:
        for inner in branch(group, depth + 1):
            yield from _depth_first(inner, depth + 1)


def _tasks(splits: Iterable[tuple[Any, Any]], batches: list[Sequence[Recipe]]) -> Iterator[Task]:
    return (Task(number, split, batch) for number, split in enumerate(splits) for batch in batches)


def _run_on_pool(
    work: Callable[[Task], Result], tasks: Iterator[Task], n_jobs: int | None
) -> Iterator[Result]:
    config = get_config()  # each thread has its own

    def work_as_caller(task: Task) -> Result:
        with config_context(**config):
            return work(task)

    while in_hand := list(islice(tasks, _TASKS_IN_HAND)):
        # Threads that overlap inside scikit-learn's validation leave its warning filters behind.
        with limit_threads(n_jobs), warnings.catch_warnings():
            results = run_tasks(work_as_caller, in_hand, seconds=math.inf)
        yield from results
