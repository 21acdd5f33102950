"""Dense or sparse rows in one form, so that a kernel is compiled once for both."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from briskit._engines.layout import by_rows
from briskit._engines.sparse_lines import Lines, lines_of
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

NO_LINES = Lines(*(frozen(np.empty(0, kind)) for kind in (np.int64, np.uint32, np.float64)))


def either_rows(X: Any, dtype: DTypeLike) -> tuple[Array, Lines]:
    """Return the rows of an array or a canonical CSR matrix, and nothing of the other kind."""
    if isinstance(X, np.ndarray):
        return by_rows(X, dtype), NO_LINES
    return frozen(np.empty((0, 0), dtype)), lines_of(X)


@kernel(reorder=True)
def square_lengths(dense: Array, lines: Lines, sizes: Array) -> None:
    """Write each row's sum of squares."""
    starts, _, values = lines
    for row in range(len(sizes)):
        line, total = dense[row] if len(dense) else values[starts[row] : starts[row + 1]], 0.0
        for at in range(len(line)):
            total += line[at] * line[at]
        sizes[row] = total
