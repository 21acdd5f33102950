"""Sparse matrices as kernels take them."""

from typing import Any, NamedTuple

import numpy as np

from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

DAMAGED, UNTIDY, CANONICAL = range(3)
"""Indices point outside the matrix; or are unsorted or repeated; or neither."""
_MARKS_PER_ENTRY = 16


class Lines(NamedTuple):
    """The rows of a CSR matrix or the columns of a CSC one.

    Positions are unsigned, which spares kernels the test for a negative index.
    """

    starts: Array
    positions: Array
    values: Array


def lines_of(matrix: Any) -> Lines:
    """Return the arrays of a canonical CSR or CSC matrix, with float64 values."""
    if max(matrix.shape) > 2**32:
        raise ValueError(f"A sparse matrix of shape {matrix.shape} has a side above 2**32.")
    positions = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return Lines(frozen(matrix.indptr, np.int64), frozen(positions), frozen(matrix.data, float))


def survey_indices(matrix: Any) -> int:
    """Return the state of the indices of a CSR or CSC matrix, whatever its own flags say."""
    n_lines, line_length = matrix.shape if matrix.format == "csr" else matrix.shape[::-1]
    starts, positions = matrix.indptr, matrix.indices
    is_whole = starts.shape == (n_lines + 1,) and positions.shape == (len(matrix.data),)
    if not (is_whole and starts.dtype.kind == positions.dtype.kind == "i"):
        return DAMAGED
    return _survey(frozen(starts), frozen(positions), int(line_length))


def has_distinct_indices(matrix: Any) -> bool:
    """Return whether one pass shows that no line of an undamaged matrix repeats an index."""
    starts, positions = frozen(matrix.indptr), frozen(matrix.indices)
    line_length = matrix.shape[matrix.format == "csr"]
    is_tight = starts[-1] == len(positions) and line_length < _MARKS_PER_ENTRY * len(positions)
    return bool(is_tight and not _has_repeats(starts, positions, np.zeros(line_length, np.int64)))


@kernel
def _has_repeats(starts: Array, positions: Array, last_lines: Array) -> bool:
    found = False
    for line in range(1, len(starts)):
        for position in positions[starts[line - 1] : starts[line]]:
            found |= last_lines[np.uint64(position)] == line
            last_lines[np.uint64(position)] = line
    return found


@kernel
def _survey(starts: Array, positions: Array, line_length: int) -> int:
    n_lines = len(starts) - 1
    is_damaged = starts[0] != 0 or starts[n_lines] > len(positions)
    for line in range(n_lines):
        is_damaged |= starts[line + 1] < starts[line]
    if is_damaged:
        return DAMAGED
    if len(positions) == 0:
        return CANONICAL
    # One flat loop is vectorised. The steps from one line to the next are then taken back.
    lowest = highest = positions[0]
    n_falls, later = 0, positions[1:]
    for at in range(len(later)):
        lowest, highest = min(lowest, later[at]), max(highest, later[at])
        n_falls += later[at] <= positions[at]
    for line in range(1, n_lines):
        at = starts[line]
        if 0 < at < starts[line + 1]:
            n_falls -= positions[at] <= positions[at - 1]
    if lowest < 0 or highest >= line_length:
        return DAMAGED
    return UNTIDY if n_falls or starts[n_lines] < len(positions) else CANONICAL
