"""Arrays as kernels take them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_CACHE_LINE = 64


def frozen(array: Array, dtype: DTypeLike | None = None) -> Array:
    """Return a read-only C-contiguous view, copying only if the layout or type demands it.

    Numba compiles a kernel again for each layout and for read-only input, so every array that a
    kernel only reads passes through here.
    """
    view = np.asarray(array, dtype, order="C")
    view = view.view() if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return an uninitialised array that starts on a cache line, so that no vector spans two."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    buffer = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % _CACHE_LINE)
