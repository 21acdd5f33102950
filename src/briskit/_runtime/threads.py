"""The one thread pool.

Kernels release the GIL, so plain threads run them in parallel, and survive both fork and
concurrent callers. Ctrl-C is noticed between tasks, so a task should take well under a second.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Generic, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Waking a thread takes tens of microseconds, so each one needs at least this much to do.
_SECONDS_PER_THREAD = 100e-6


class _Scope(threading.local):
    """What the calling thread has inherited from the jobs and limits around it."""

    limit: int | None = None
    stops: tuple[threading.Event, ...] = ()


_scope = _Scope()


@cache
def _core_count() -> int:
    return joblib.cpu_count()


@cache
def _openmp_runtimes() -> list[Any]:
    return ThreadpoolController().select(user_api="openmp").lib_controllers


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(1, _core_count() - 1), thread_name_prefix="briskit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count(n_jobs: int | None = None) -> int:
    """Return how many threads a job may use.

    That is every core which the process, ``OMP_NUM_THREADS``, threadpoolctl and enclosing jobs
    allow, or fewer if ``n_jobs`` says so. A negative ``n_jobs`` counts back: -2 spares one core.
    """
    limits = [_core_count(), *(runtime.num_threads for runtime in _openmp_runtimes())]
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"].partition(",")[0]))
    if _scope.limit is not None:
        limits.append(_scope.limit)
    if n_jobs is not None:
        limits.append(n_jobs if n_jobs > 0 else _core_count() + 1 + n_jobs)
    return max(1, min(limits))


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Hold the jobs that this thread starts inside the block to ``n_jobs`` threads."""
    outer = _scope.limit
    if n_jobs is not None:
        _scope.limit = thread_count(n_jobs)
    try:
        yield
    finally:
        _scope.limit = outer


def check_cancelled() -> None:
    """Raise CancelledError if a job that this thread works for has failed or been interrupted."""
    for stop in _scope.stops:
        if stop.is_set():
            raise CancelledError


def blocks(length: int, block_length: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices."""
    step = max(1, block_length)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def run_tasks(
    task: Callable[[Item], Result], items: Sequence[Item], *, seconds: float
) -> list[Result]:
    """Return ``[task(item) for item in items]``, computed on as many threads as pay.

    Parameters
    ----------
    task : callable
        May start jobs of its own; they share out the threads of this one.
    items : sequence
        Where rounding depends on the cut, cut by size alone, never by the number of threads.
    seconds : float
        A rough time for all the items on one thread. Small jobs run inline.
    """
    useful = min(len(items), seconds / _SECONDS_PER_THREAD)
    allowed = thread_count() if useful >= 2 else 1
    if allowed > 1:
        n_threads = int(min(allowed, useful))
        return _Job(task, items, inner_limit=allowed // n_threads).run(n_threads)
    results = []
    for item in items:
        check_cancelled()
        results.append(task(item))
    return results


class _Job(Generic[Item, Result]):
    """Items that the caller and some pool threads take from one queue."""

    def __init__(
        self, task: Callable[[Item], Result], items: Sequence[Item], inner_limit: int
    ) -> None:
        self._task = task
        self._items = items
        self._positions = iter(range(len(items)))
        self._results: list[Any] = [None] * len(items)
        self._errors: list[BaseException] = []
        self._inner_limit = inner_limit
        self._stop = threading.Event()
        self._stops = (*_scope.stops, self._stop)

    def run(self, n_threads: int) -> list[Result]:
        helpers: list[Future[None]] = []
        try:
            with suppress(RuntimeError):  # the interpreter is shutting down: work alone
                for _ in range(n_threads - 1):
                    helpers.append(_pool().submit(self._work))
            self._work()
            self._join(helpers)
        except BaseException:
            self._stop.set()
            self._join(helpers)
            raise
        if self._errors:
            raise next((e for e in self._errors if not isinstance(e, Exception)), self._errors[0])
        return self._results

    def _work(self) -> None:
        outer = _scope.limit, _scope.stops
        try:
            _scope.limit, _scope.stops = self._inner_limit, self._stops
            for position in self._positions:
                check_cancelled()
                self._results[position] = self._task(self._items[position])
        except BaseException as error:
            self._errors.append(error)
            self._stop.set()
        finally:
            _scope.limit, _scope.stops = outer

    @staticmethod
    def _join(helpers: list[Future[None]]) -> None:
        # Never waiting for a helper that has not started is what keeps nested jobs from deadlock.
        for helper in helpers:
            if not helper.cancel():
                helper.result()
