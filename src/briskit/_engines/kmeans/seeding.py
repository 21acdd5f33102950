"""Greedy k-means++: each centre is the best of a few rows drawn by their squared distance."""

import math

import numpy as np

from briskit._engines.kmeans.points import Points
from briskit._primitives.random import random_fraction
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

_CHUNK = 512
"""Rows with one sum of potential, so that a draw reads only the sums and one chunk."""
_BLOCK_VALUES = 1 << 19


def draw_centres(points: Points, weights: Array, n_centres: int, seed: int) -> Array:
    """Return the numbers of the rows to start from. The weights are in (0, 1]."""
    # A tile scores six rows for the price of one, so the usual 2 + ln k trials are rounded up.
    n_trials = TILE_QUERIES * math.ceil((2 + int(math.log(n_centres))) / TILE_QUERIES)
    n_rows, dtype = points.n_rows, points.estimate_type
    n_chunks = -(-n_rows // _CHUNK)
    shares = frozen(weights, dtype)
    distances = aligned_empty((n_trials, n_chunks * _CHUNK), dtype)
    closest, potentials = np.ones(n_rows, dtype), np.empty((n_trials, n_chunks))
    trials, chosen = np.empty(n_trials, np.int64), np.empty(n_centres, np.int64)
    work = points.n_stored + 8 * n_rows
    cuts = blocks(n_rows, max(n_rows * _BLOCK_VALUES // work // _CHUNK, 1) * _CHUNK)

    def try_rows() -> int:
        estimate = points.estimator(points.take(trials))

        def try_block(block: slice) -> None:
            estimate(block, distances)
            _sum_potentials(distances, closest, shares, block.start, block.stop, potentials)

        run_tasks(try_block, cuts, seconds=work * 2e-10)
        return int(potentials.sum(axis=1).argmin())

    by_chunk = np.add.reduceat(shares, range(0, n_rows, _CHUNK), dtype=np.float64)
    _draw_rows(by_chunk, closest, shares, seed, 0, trials)
    trials[:], closest[:] = trials[0], np.inf
    for step in range(n_centres):
        best = try_rows()
        chosen[step] = trials[best]
        np.minimum(closest, distances[best, :n_rows], out=closest)
        _draw_rows(potentials[best], closest, shares, seed, (step + 1) * n_trials, trials)
    return chosen


@kernel(reorder=True)
def _sum_potentials(
    distances: Array, closest: Array, shares: Array, start: int, stop: int, out: Array
) -> None:
    for first in range(start, stop, _CHUNK):
        old, weights = closest[first : first + _CHUNK], shares[first:]
        for trial in range(len(distances)):
            new, total = distances[trial][first:], shares.dtype.type(0)
            for row in range(len(old)):
                total += weights[row] * (new[row] if new[row] < old[row] else old[row])
            out[trial, first // _CHUNK] = total


@kernel
def _draw_rows(
    by_chunk: Array, closest: Array, shares: Array, seed: int, position: int, trials: Array
) -> None:
    total = 0.0
    for potential in by_chunk:
        total += potential
    for trial in range(len(trials)):
        left, chunk = random_fraction(seed, position + trial) * total, 0
        while chunk < len(by_chunk) - 1 and left >= by_chunk[chunk]:
            left, chunk = left - by_chunk[chunk], chunk + 1
        trials[trial] = chunk * _CHUNK
        for row in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, len(closest))):
            if left >= 0 and closest[row] > 0:
                trials[trial], left = row, left - closest[row] * shares[row]
