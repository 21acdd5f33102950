"""What the fits share: checking a block, drawing some of its rows, and merging parts."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from briskit._contract.inputs import Accept, check_matrix
from briskit._dask.blocks import Block
from briskit._engines.moments import ColumnMoments, merge_moments
from briskit._runtime.arrays import Array

FINITE = Accept(sparse=("csr",))
TRUSTED = Accept(sparse=("csr",), infinity=True)
"""For the passes that follow one which has checked the values."""


def counted_rows(block: Block, accept: Accept) -> Block | None:
    """Return the rows that have weight, with X checked, or None if there are none."""
    X, y, weights = check_matrix(block.X, accept), block.y, block.weights
    if weights is None or weights.all():
        return block._replace(X=X)
    kept = np.flatnonzero(weights)
    if not len(kept):
        return None
    return Block(X[kept], None if y is None else y[kept], weights[kept], block.number)


def weights_of(block: Block) -> Array:
    """Return a weight for each row."""
    return np.ones(block.X.shape[0]) if block.weights is None else block.weights


def draw_rows(block: Block, chances: Array, seed: int) -> Block:
    """Return rows drawn systematically with these chances, and weighted to stand for all."""
    chances = np.minimum(chances, 1.0)
    start = np.random.default_rng([seed, block.number]).random()
    rows = np.flatnonzero(np.diff(np.floor(start + chances.cumsum()), prepend=0))
    y = None if block.y is None else block.y[rows]
    return Block(block.X[rows], y, weights_of(block)[rows] / chances[rows], block.number)


def join_draws(draws: Sequence[Block]) -> Block:
    """Return the rows of several draws as one."""
    tables, y, weights, numbers = zip(*draws, strict=True)
    if any(map(sparse.issparse, tables)):
        X = sparse.vstack([sparse.csr_array(table) for table in tables], "csr")
    else:
        X = np.concatenate(tables)
    return Block(
        X, None if y[0] is None else np.concatenate(y), np.concatenate(weights), numbers[0]
    )


def join_moments(parts: Sequence[ColumnMoments]) -> ColumnMoments:
    """Return the moments of all the parts' rows."""
    return reduce(merge_moments, parts)


def join_classes(parts: Sequence[Array]) -> Array:
    """Return the sorted classes of all the parts."""
    return np.unique(np.concatenate(parts))


def among(classes: Array, own: Array, table: Array) -> Array:
    """Return a table that has a line for each of its own classes, with zeros for the others."""
    wider = np.zeros((len(classes), *table.shape[1:]))
    wider[classes.searchsorted(own)] = table
    return wider


def outline(n_rows: int, row: Any) -> Any:
    """Return a stand-in of no size, for code that needs only the shape and type of all the rows."""
    shape = n_rows, row.shape[1]
    if sparse.issparse(row):
        return sparse.coo_array(shape, dtype=row.dtype)
    return np.broadcast_to(np.array(np.nan, row.dtype), shape)
