"""A test for NaN and infinity at the speed of memory."""

import numpy as np

from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_VALUES = 1 << 19
_SECONDS_PER_BYTE = 3e-11


def all_finite(values: Array, *, allow_nan: bool = False) -> bool:
    """Return whether a float32 or float64 array is free of infinities and, unless allowed, NaN."""
    flat = frozen(values.ravel(order="K"))
    if flat.size <= _BLOCK_VALUES:
        return not _count_non_finite(flat, allow_nan)
    return not any(
        run_tasks(
            lambda block: _count_non_finite(flat[block], allow_nan),
            blocks(flat.size, _BLOCK_VALUES),
            seconds=flat.nbytes * _SECONDS_PER_BYTE,
        )
    )


@kernel
def _count_non_finite(values: Array, allow_nan: bool) -> int:
    count = 0
    for i in range(len(values)):
        count += np.isinf(values[i]) if allow_nan else not np.isfinite(values[i])
    return count
