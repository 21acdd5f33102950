"""Finding the rows that repeat an earlier one."""

import numpy as np

from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF_WORD = np.uint64(32)


def first_copies(X: Array) -> Array:
    """Return, for each dense row, the index of the first row that is equal to it."""
    words = frozen(np.add(X, 0.0, dtype=np.float64, order="C").view(np.uint64))  # -0.0 becomes 0.0
    table, firsts = np.full(2 << len(X).bit_length(), -1), np.empty(len(X), np.int64)
    _look_up_rows(words, table, firsts)
    return firsts


def distinct_rows(X: Array) -> Array:
    """Return the indices of the dense rows that repeat no earlier one."""
    return np.flatnonzero(first_copies(X) == np.arange(len(X)))


@kernel(inline=True)
def _are_equal(x: Array, y: Array) -> bool:
    column = 0
    while column < len(x) and x[column] == y[column]:
        column += 1
    return column == len(x)


@kernel
def _look_up_rows(words: Array, table: Array, firsts: Array) -> None:
    for row in range(len(words)):
        key = np.uint64(0)
        for word in words[row]:
            key = (key ^ word ^ (word >> _HALF_WORD)) * _MIXER
            key ^= key >> _HALF_WORD
        slot = np.int64(key) & (len(table) - 1)
        while table[slot] >= 0 and not _are_equal(words[table[slot]], words[row]):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = row
        firsts[row] = table[slot]
