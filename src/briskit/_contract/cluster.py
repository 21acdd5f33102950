"""Work that is handed to a Dask cluster, which joblib's active backend names."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from briskit._runtime.blas import serial_blas
from briskit._runtime.threads import limit_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


def cluster_slots(n_jobs: int | None) -> int:
    """Return how many tasks the cluster runs at once, or 0 if the work is to stay here."""
    is_dask = type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"
    return effective_n_jobs(-1) if is_dask and n_jobs != 1 else 0


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield ``work(item)`` for each item. All that ``work`` holds goes to each worker once."""
    client = get_active_backend()[0].client
    [shared] = client.scatter([confine(work)], broadcast=True, hash=False)
    parallel = Parallel(-1, batch_size=1, return_as="generator")
    yield from parallel(delayed(_apply)(shared, item) for item in items)


def confine(function: Callable[..., Result]) -> Callable[..., Result]:
    """Return a task that has the caller's settings, and keeps to the one thread that it is given.

    Dask runs a task on each of a worker's threads, so any more would be another task's.
    """
    return partial(_run_confined, get_config(), function)


def _run_confined(config: dict[str, Any], function: Callable[..., Result], *values: Any) -> Result:
    with config_context(**config), parallel_config("sequential"), limit_threads(1), serial_blas:
        return function(*values)


def _apply(work: Callable[[Item], Result], item: Item) -> Result:
    return work(item)
