"""The whole matrix of distances."""

from typing import Any

import numpy as np

from briskit._engines.spatial.scan import measure_all
from briskit._engines.spatial.spaces import DenseSpace, ForeignSpace, Space, query_batches
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array
from briskit._runtime.memory import require_memory
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_QUERIES = 8 * TILE_QUERIES
_TASK_SECONDS = 200e-6
_LONGEST_TASK_SECONDS = 0.1
_CACHED_BYTES = 1 << 20  # copying more into panels does not pay for a few queries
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
    is_mirrored = is_reference and isinstance(space, ForeignSpace)
    if isinstance(space, DenseSpace):
        formula = space.metric.formula
        is_mirrored = is_reference and space.n_columns * formula.cost >= _MIRROR_FROM_COLUMNS
        is_large = space.rows.values.nbytes > _CACHED_BYTES
        if shape[0] < TILE_QUERIES and is_large and formula.embedding() is not None:
            return measure_all(formula, space.rows, space.prepare(X)).astype(dtype, copy=False)
    for batch in query_batches(space, X):
        span = slice(done, done + batch.shape[0])
        _fill_batch(space, space.prepare(batch), matrix, span, is_mirrored)
        done = span.stop
    return matrix


def _fill_batch(space: Any, queries: Any, matrix: Array, span: slice, is_mirrored: bool) -> None:
    """Fill a span of rows; or, if mirrored, those rows and columns from the diagonal on."""
    if isinstance(space, DenseSpace):
        _ = space.blocks  # laid out once, before the threads ask

    def fill(block: slice) -> None:
        part = matrix[span][block]
        out = part if part.dtype == np.float64 else np.empty(part.shape)
        first = span.start + block.start if is_mirrored else 0
        if is_mirrored:
            space.fill(queries, block, out, first)
        else:
            space.fill(queries, block, out)
        if out is not part:
            part[:, first:] = out[:, first:]
        if is_mirrored:
            matrix[first + len(out) :, first : first + len(out)] = out[:, first + len(out) :].T

    n_queries, length = span.stop - span.start, 1  # so a user's function sees each pair once
    if seconds := space.seconds_per_query:
        most = min(max(_TASK_SECONDS / seconds, _BLOCK_QUERIES), _LONGEST_TASK_SECONDS / seconds)
        length = int(most / TILE_QUERIES + 1) * TILE_QUERIES
    run_tasks(fill, blocks(n_queries, length), seconds=n_queries * seconds)
