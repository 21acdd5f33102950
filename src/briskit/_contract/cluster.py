"""Work that is handed to a Dask cluster."""

import pickle
import threading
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

_TASKS_IN_HAND = 128


class Parcel:
    """A function and all that it holds, sealed as they are now, and opened once on each worker.

    It runs under the sender's settings and on one thread: Dask runs a task on each of a worker's
    threads, so any more would be another task's. It does not tell Dask its size, so that it is
    brought to the blocks, and not they to it.
    """

    def __init__(self, sealed: bytes) -> None:
        self._sealed, self._lock = sealed, threading.Lock()
        self._opened: tuple[dict[str, Any], Callable[..., Any]] | None = None

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Parcel":
        """Seal a function."""
        import cloudpickle  # comes with Dask

        return cls(cloudpickle.dumps((get_config(), function)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self._sealed,)

    def __call__(self, *values: Any) -> Any:
        """Call the function."""
        with parallel_config("sequential"), limit_threads(1), serial_blas:
            with self._lock:
                config, function = self._opened = self._opened or pickle.loads(self._sealed)
            with config_context(**config):
                return function(*values)


def cluster_slots(n_jobs: int | None) -> int:
    """Return how many tasks joblib's Dask backend runs at once, or 0 if the work stays here."""
    is_dask = type(get_active_backend()[0]).__name__ == "DaskDistributedBackend"
    return effective_n_jobs(-1) if is_dask and n_jobs != 1 else 0


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield ``work(item)`` for each item, from joblib's Dask backend.

    All that ``work`` holds goes to each worker once.
    """
    # Dask drops a copy that no task is waiting for, so many tasks are kept in hand.
    in_hand = _TASKS_IN_HAND + 2 * effective_n_jobs(-1)
    parallel = Parallel(-1, batch_size=1, pre_dispatch=in_hand, return_as="generator")
    [parcel] = get_active_backend()[0].client.scatter([Parcel.of(work)], broadcast=True, hash=False)
    # Among the arguments, Dask would take an item's tuples apart.
    yield from parallel(delayed(partial(_deliver, item))(parcel) for item in items)


def _deliver(item: Any, parcel: Parcel) -> Any:
    return parcel(item)
