"""Sparse matrices as kernels take them."""

from typing import Any, NamedTuple

import numpy as np

from briskit._runtime.arrays import Array, frozen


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
