"""Phases of tasks, shared out among threads that stay inside one kernel.

Handing a task to the pool takes tens of microseconds, and a ticket a tenth of one. Each thread
takes the next ticket, waits until the earlier phases are finished, and does that task. It only ever
waits for tasks that are under way, so any number of threads, joining at any time, finish the job.
"""

import ctypes
import sys
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types

from briskit._primitives.vectors import call_llvm, primitive
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_TAKEN, _FINISHED = 0, 16  # on separate cache lines
_PATIENT_LOOKS = 1 << 14

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
binding.add_symbol("briskit_yield", ctypes.cast(_yield, ctypes.c_void_p).value)


def new_relay() -> Array:
    """Return the counters of one job."""
    return np.zeros(2 * _FINISHED, np.int64)


def _address(context: Any, builder: Any, kind: Any, counters: Any, position: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, counters).data, [position])


@primitive
def _count_up(counters: Any, position: Any) -> Any:
    return types.int64, lambda context, builder, *place: builder.atomic_rmw(
        "add", _address(context, builder, counters, *place), ir.IntType(64)(1), "acq_rel"
    )


@primitive
def _read(counters: Any, position: Any) -> Any:
    return types.int64, lambda context, builder, *place: builder.load_atomic(
        _address(context, builder, counters, *place), "acquire", 8
    )


@primitive
def _give_way() -> Any:
    return types.int32, lambda _, builder: call_llvm(builder, "briskit_yield", ir.IntType(32))


@kernel(inline=True)
def take_ticket(relay: Array) -> int:
    """Return the number of the next task that no thread has taken."""
    return _count_up(relay, _TAKEN)


@kernel(inline=True)
def wait_for(relay: Array, n_tasks: int) -> None:
    """Return once that many tasks are finished, with all that they wrote visible."""
    n_looks = 0
    while _read(relay, _FINISHED) < n_tasks:
        n_looks += 1
        if n_looks > _PATIENT_LOOKS:  # the thread with the task may need this core
            _give_way()


@kernel(inline=True)
def finish_task(relay: Array) -> None:
    """Report the task of the last ticket as done."""
    _count_up(relay, _FINISHED)
