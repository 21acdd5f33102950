"""The whole matrix of distances."""

from typing import Any

import numpy as np

from briskit._engines.spatial.spaces import DenseSpace, Space, query_batches
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_QUERIES = 8 * TILE_QUERIES
_TASK_SECONDS = 200e-6
_LONGEST_TASK_SECONDS = 0.1
_MIRROR_FROM_COLUMNS = 48  # below this, copying a distance costs as much as computing it


def distance_matrix(space: Space, X: Any, dtype: Any, *, is_reference: bool) -> Array:
    """Return the distance from each row of X to each reference row; X may be those rows."""
    shape = X.shape[0], space.n_rows
    require_memory(
        np.dtype(dtype).itemsize * shape[0] * shape[1],
        f"A matrix of {shape[0]:,} by {shape[1]:,} distances",
        "Use NearestNeighbors, which never builds it, or pass fewer rows at a time.",
    )
    matrix, done = np.empty(shape, dtype), 0
    is_mirrored = (
        is_reference
        and isinstance(space, DenseSpace)
        and space.n_columns * space.metric.formula.cost >= _MIRROR_FROM_COLUMNS
    )
    for batch in query_batches(space, X):
        part = matrix[done : done + batch.shape[0]]
        _fill_batch(space, space.prepare(batch), part, done if is_mirrored else None)
        done += len(part)
    if is_mirrored:
        run_tasks(
            lambda block: _mirror_rows(matrix, block.start, block.stop),
            blocks(len(matrix), _BLOCK_QUERIES),
            seconds=matrix.size * 5e-10,
        )
    return matrix


def _fill_batch(space: Space, queries: Any, matrix: Array, diagonal: int | None) -> None:
    """Fill the rows of a batch; only from the diagonal on, if its first column is given."""
    if isinstance(space, DenseSpace):
        panels = space.blocks

    def fill(block: slice) -> None:
        part = matrix[block]
        out = part if part.dtype == np.float64 else np.empty(part.shape)
        first = 0 if diagonal is None else diagonal + block.start
        if isinstance(space, DenseSpace):
            panels.fill(queries.take(block), out, first)
        else:
            space.fill(queries, block, out)
        if out is not part:
            part[:, first:] = out[:, first:]

    per_query = space.seconds_per_query or _LONGEST_TASK_SECONDS / _BLOCK_QUERIES
    length = min(max(_TASK_SECONDS / per_query, _BLOCK_QUERIES), _LONGEST_TASK_SECONDS / per_query)
    cuts = blocks(len(matrix), int(length / TILE_QUERIES + 1) * TILE_QUERIES)
    run_tasks(fill, cuts, seconds=len(matrix) * space.seconds_per_query)


@kernel
def _mirror_rows(matrix: Array, first: int, stop: int) -> None:
    for corner in range(0, stop, 16):
        for row in range(first, stop):
            for column in range(corner, min(corner + 16, row)):
                matrix[row, column] = matrix[column, row]
