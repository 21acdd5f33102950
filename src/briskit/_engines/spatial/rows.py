"""Dense rows as the compiled distances take them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

# Squared lengths in this range can be multiplied together.
LEAST_SIZE, GREATEST_SIZE = 2.0**-400, 2.0**400
_BLOCK_VALUES = 1 << 17


class Rows(NamedTuple):
    """A C-ordered matrix, and one number for each row whose meaning is the metric's."""

    values: Array
    sizes: Array

    def take(self, chosen: slice | Array) -> "Rows":
        """Return some of the rows."""
        return Rows(frozen(self.values[chosen]), frozen(self.sizes[chosen]))


def plain_rows(X: Array) -> Rows:
    """Return the rows as they are."""
    return Rows(frozen(X), frozen(np.zeros(len(X))))


def bit_rows(X: Array) -> Rows:
    """Return one bit for each non-zero value, with the number of bits as the size."""
    packed = np.zeros((len(X), -(-X.shape[1] // 32) * 4), np.uint8)

    def pack(block: slice) -> None:
        bits = np.packbits(X[block] != 0, axis=1)
        packed[block, : bits.shape[1]] = bits

    _for_blocks(X, pack)
    counts = np.bitwise_count(packed.view(np.uint32)).sum(axis=1, dtype=np.float64)
    return Rows(frozen(packed.view(np.int32)), frozen(counts))


def direction_rows(X: Array) -> Rows:
    """Return the rows with their squared lengths, rescaling any too long or short to square."""
    values, sizes = frozen(X), np.empty(len(X))
    _for_blocks(X, lambda block: _measure_rows(values[block], sizes[block]))
    suspects = np.flatnonzero((sizes < LEAST_SIZE) | (sizes > GREATEST_SIZE))
    if len(suspects) and values[suspects].any():
        values = values.copy()
        exponents = np.frexp(np.abs(values[suspects]).max(axis=1, keepdims=True))[1]
        values[suspects] = np.ldexp(values[suspects], -exponents)
        _measure_rows(frozen(values), sizes)
    return Rows(frozen(values), frozen(sizes))


def centred_rows(X: Array) -> Rows:
    """Return the direction of each row once its own mean is subtracted."""
    values, centred = frozen(X), np.empty(X.shape)
    shrink = 2.0 ** -(X.shape[1].bit_length() + 2)
    _for_blocks(X, lambda block: _centre_rows(values[block], shrink, centred[block]))
    return direction_rows(centred)


def inverse_lengths(sizes: Array) -> Array:
    """Return the factor that brings each row to length 1, or 0 for a row of zeros."""
    return np.divide(1, np.sqrt(sizes), out=np.zeros(len(sizes)), where=sizes > 0)


def _for_blocks(X: Array, task: Callable[[slice], None]) -> None:
    run_tasks(task, blocks(len(X), _BLOCK_VALUES // X.shape[1]), seconds=X.size * 5e-10)


@kernel(reorder=True)
def _measure_rows(values: Array, sizes: Array) -> None:
    for i in range(len(values)):
        row, total = values[i], 0.0
        for column in range(len(row)):
            total += np.float64(row[column]) * np.float64(row[column])
        sizes[i] = total


@kernel
def _centre_rows(values: Array, shrink: float, out: Array) -> None:
    # Measuring from the first value makes a constant row exactly zero, and multiplying by the
    # count, instead of dividing the sum by it, keeps integers exact. Shrinking averts overflow.
    count = values.shape[1]
    for i in range(len(values)):
        row, centred, total = values[i], out[i], 0.0
        for column in range(count):
            centred[column] = row[column] * shrink - row[0] * shrink
            total += centred[column]
        for column in range(count):
            centred[column] = centred[column] * count - total
