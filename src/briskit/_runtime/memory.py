"""Refusal of jobs that cannot fit in memory, before they allocate."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@cache
def _capacity() -> int:
    physical = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # no container, or its limit reads "max"
        return min(physical, int(_CONTAINER_LIMIT.read_text()))
    return physical


def require_memory(n_bytes: float, what: str, cure: str) -> None:
    """Raise MemoryError, with the figure and the cure, if ``what`` needs more than there is."""
    if n_bytes > _capacity():
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, but this machine has "
            f"{_capacity() / 1e9:,.1f} GB. {cure}"
        )
