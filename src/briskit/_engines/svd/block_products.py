"""Products of one block, by our own register tiles wherever they beat BLAS."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from briskit._primitives.gemm import AS_IS, TURNED, gemm
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel

_LEAST_PRODUCT = 10**6  # up to here, OpenBLAS does not repack its operands either
_FEWEST_COLUMNS = 8
_FEWEST_TURNED, _LONGEST_STEP_BYTES = 24, 4096


def multiply(left: Array, right: Array, out: Array | None = None) -> Array:
    """Return ``left @ right``, of one float type. Any ``out`` is in C order."""
    if left.size * right.shape[1] <= _LEAST_PRODUCT or not _suits_tiles(left, right):
        return np.matmul(left, right, out)
    shape = len(left), right.shape[1], len(right)
    out = np.empty(shape[:2], left.dtype) if out is None else out
    _multiply(shape, _operand(left), _operand(right), out)
    return out


def _suits_tiles(left: Array, right: Array) -> bool:
    # The tiles read the left operand where it lies, which is slow if its steps are long.
    if left.strides[1] == left.itemsize:
        return right.shape[1] >= _FEWEST_COLUMNS
    return (
        left.strides[1] <= _LONGEST_STEP_BYTES
        and min(*left.shape, right.shape[1]) >= _FEWEST_TURNED
    )


def _operand(matrix: Array) -> tuple[Array, int, int]:
    is_turned = matrix.strides[1] != matrix.itemsize
    lines = matrix.T if is_turned else matrix
    (n_lines, length), (step, is_uneven) = lines.shape, divmod(lines.strides[0], lines.itemsize)
    if lines.flags.c_contiguous or is_uneven or step < length or lines.strides[1] != lines.itemsize:
        flat, step = frozen(lines).ravel(), length
    else:
        flat = frozen(as_strided(lines, ((n_lines - 1) * step + length,), (lines.itemsize,)))
    return flat, step, TURNED if is_turned else AS_IS


@kernel
def _multiply(
    shape: tuple[int, int, int],
    left: tuple[Array, int, int],
    right: tuple[Array, int, int],
    out: Array,
) -> None:
    gemm(shape, left, right, (out, shape[1], 0))
