"""Holding BLAS to one thread.

OpenBLAS's workers spin for a tenth of a second after each threaded call, on the cores that our own
threads need, and its rounding depends on their number.
"""

import os
import threading
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController


@cache
def _libraries() -> list[Any]:
    """Return the libraries with a pool of their own, whose limit holds for the whole process."""
    import_module("scipy.linalg")  # it brings a second library
    return ThreadpoolController().select(threading_layer="pthreads").lib_controllers


def _set_limit(library: Any, threads: int) -> None:
    library.set_num_threads(threads)
    # threadpoolctl would now ignore all other threads, and one of them may end the block.
    OpenBLASController.clear_controlling_thread()


class _SerialBlas:
    """Counts its users, so that overlapping blocks restore the limits once, and rightly."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limits: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limits = [(library, library.num_threads) for library in _libraries()]
                for library, _ in self._limits:
                    _set_limit(library, 1)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users = max(0, self._users - 1)
            if self._users == 0:
                self._restore()

    def _restore(self) -> None:
        while self._limits:
            _set_limit(*self._limits.pop())

    def _start_afresh(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._restore()


serial_blas = _SerialBlas()
"""Inside ``with serial_blas:``, BLAS and LAPACK use the calling thread alone. Blocks may nest."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas._start_afresh)
