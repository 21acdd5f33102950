"""The distance from each row to its k-th nearest, in linear memory however large k is."""

import numpy as np

from briskit._engines.spatial.index import NeighborIndex
from briskit._engines.spatial.spaces import make_space
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array
from briskit._runtime.threads import blocks, run_tasks

_BLOCK_PAIRS = 1 << 17
_BATCH_NEIGHBORS = 1 << 21
# Keeping one neighbour costs as much as measuring, and selecting among, this many pairs.
_PAIRS_PER_NEIGHBOR = 64


def kth_distances(X: Array, k: int) -> Array:
    """Return each dense row's Euclidean distance to its k-th nearest, itself being the first."""
    n_rows, out = len(X), np.empty(len(X))
    if k * _PAIRS_PER_NEIGHBOR < n_rows:
        index = NeighborIndex(X, "euclidean", {}, "auto")
        for batch in blocks(n_rows, _BATCH_NEIGHBORS // k):
            out[batch] = index.nearest(X[batch], k).distances[:, -1]
        return out
    space = make_space(X, "euclidean", {})
    queries = space.prepare(X)

    def select(block: slice) -> None:
        distances = np.empty((block.stop - block.start, n_rows))
        space.fill(queries, block, distances)
        distances.partition(k - 1)
        out[block] = distances[:, k - 1]

    height = (_BLOCK_PAIRS // (n_rows * TILE_QUERIES) + 1) * TILE_QUERIES
    run_tasks(select, blocks(n_rows, height), seconds=n_rows * 2 * space.seconds_per_query)
    return out
