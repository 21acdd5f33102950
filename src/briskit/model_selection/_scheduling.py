"""Where the work of a search runs: in the calling thread, on briskit's pool, or through joblib."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle, islice
from time import perf_counter, process_time
from typing import Any, NamedTuple, TypeVar

from joblib import effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from briskit._contract.cluster import cluster_slots, spread
from briskit._runtime.threads import blocks, limit_threads, run_tasks, thread_count
from briskit.model_selection._recipes import Recipe, branch, paths

Result = TypeVar("Result")
Advance = Callable[[int], None]

# Enough for the last tasks to keep every worker busy, though each cut repeats some shared work.
_TASKS_PER_WORKER = 4
# Leave-one-out has a split for every row, so splits are drawn only as they are needed.
_TASKS_IN_HAND = 256
# Each fold in flight holds its own copy of X, so large ones run side by side only on request.
_MOST_VALUES_UNASKED = 4_000_000
# A candidate that is done sooner than this holds the GIL for most of its time.
_SECONDS_IN_PYTHON = 200e-6
_BUSY_SHARE = 0.9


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
    n_values: int
    """How many numbers X holds."""
    has_native_scorers: bool


def run(
    work: Callable[[Task, Advance | None], Result],
    recipes: Sequence[Recipe],
    splits: Iterable[tuple[Any, Any]],
    schedule: Schedule,
    advance: Advance,
) -> Iterator[Result]:
    """Yield the results of ``work`` on tasks that cover every recipe on every split."""
    if n_slots := cluster_slots(schedule.n_jobs):
        return _run_on_cluster(work, recipes, splits, n_slots / schedule.n_splits, advance)
    n_jobs = get_active_backend()[1] if schedule.n_jobs is None else schedule.n_jobs
    is_native = all(step.is_native for recipe in recipes for step in recipe.steps)
    # A backend that the user has chosen overrules the preference.
    if is_native and type(get_active_backend(prefer="threads")[0]) is ThreadingBackend:
        is_safe = schedule.has_native_scorers and schedule.n_values <= _MOST_VALUES_UNASKED
        n_threads = thread_count(n_jobs) if n_jobs is not None or is_safe else 1
        # Kernels spread a shared fit better than a cut that would repeat it.
        shares = any(recipe.steps[-1].shares_work for recipe in recipes)
        batches = _batches(recipes, 1 if shares else math.ceil(n_threads / schedule.n_splits))
    elif n_jobs in (None, 1) or effective_n_jobs(n_jobs) == 1:
        n_threads, batches = 1, [recipes]
    else:
        return _run_on_joblib(work, recipes, splits, schedule._replace(n_jobs=n_jobs), advance)
    return _run_here(lambda task: work(task, advance), _tasks(splits, batches), n_jobs, n_threads)


def _run_here(
    work: Callable[[Task], Result], tasks: Iterator[Task], n_jobs: int | None, n_threads: int
) -> Iterator[Result]:
    """Run tasks one at a time, until one shows that several at once would finish sooner."""
    for task in tasks:
        start, cpu_start = perf_counter(), process_time()
        with limit_threads(n_jobs):
            result = work(task)
        seconds, cpu_seconds = perf_counter() - start, process_time() - cpu_start
        yield result
        has_idle_cores = n_threads > 1 and cpu_seconds < _BUSY_SHARE * n_threads * seconds
        if has_idle_cores and seconds > _SECONDS_IN_PYTHON * len(task.recipes):
            yield from _run_on_pool(work, tasks, n_threads)


def _run_on_pool(
    work: Callable[[Task], Result], tasks: Iterator[Task], n_threads: int
) -> Iterator[Result]:
    config = get_config()  # each thread has its own

    def work_as_caller(task: Task) -> Result:
        with config_context(**config):
            return work(task)

    while in_hand := list(islice(tasks, _TASKS_IN_HAND)):
        # Threads that overlap inside scikit-learn's validation leave its warning filters behind.
        with limit_threads(n_threads), warnings.catch_warnings():
            results = run_tasks(work_as_caller, in_hand, seconds=math.inf)
        yield from results


def _run_on_joblib(
    work: Callable[[Task, None], Result],
    recipes: Sequence[Recipe],
    splits: Iterable[tuple[Any, Any]],
    schedule: Schedule,
    advance: Advance,
) -> Iterator[Result]:
    n_tasks = _TASKS_PER_WORKER * effective_n_jobs(schedule.n_jobs)
    batches = _batches(recipes, math.ceil(n_tasks / schedule.n_splits))
    parallel = Parallel(
        n_jobs=schedule.n_jobs,
        pre_dispatch=schedule.pre_dispatch or "all",
        return_as="generator" if get_active_backend()[0].supports_return_generator else "list",
    )
    results = parallel(delayed(work)(task, None) for task in _tasks(splits, batches))
    for result, batch in zip(results, cycle(batches)):
        advance(len(batch))
        yield result


def _run_on_cluster(
    work: Callable[[Task, None], Result],
    recipes: Sequence[Recipe],
    splits: Iterable[tuple[Any, Any]],
    slots_per_split: float,
    advance: Advance,
) -> Iterator[Result]:
    """Repeat shared work only where a worker would otherwise have none.

    A path is never cut, since its scores would then depend on the size of the cluster.
    """
    led_by = {path[0].position: path for path in paths(recipes)}
    leaders = _batches([path[0] for path in led_by.values()], max(1, int(slots_per_split)))
    batches = [[each for leader in batch for each in led_by[leader.position]] for batch in leaders]
    results = spread(lambda task: work(task, None), _tasks(splits, batches))
    for result, batch in zip(results, cycle(batches)):
        advance(len(batch))
        yield result


def _batches(recipes: Sequence[Recipe], at_least: int) -> list[Sequence[Recipe]]:
    """Keep together the recipes that share work, unless that leaves too few batches."""
    batches: list[Sequence[Recipe]] = []
    for group in branch(recipes, 0):
        n_pieces = math.ceil(at_least * len(group) / len(recipes))
        ordered = list(_depth_first(group, 0))
        batches += [ordered[cut] for cut in blocks(len(group), math.ceil(len(group) / n_pieces))]
    return batches


def _depth_first(group: list[Recipe], depth: int) -> Iterator[Recipe]:
    """Yield the recipes so that those with the most steps in common are neighbours."""
    if len(group[0].steps) == depth + 1:
        yield from group
    else:
        for inner in branch(group, depth + 1):
            yield from _depth_first(inner, depth + 1)


def _tasks(
    splits: Iterable[tuple[Any, Any]], batches: Sequence[Sequence[Recipe]]
) -> Iterator[Task]:
    return (Task(number, split, batch) for number, split in enumerate(splits) for batch in batches)
