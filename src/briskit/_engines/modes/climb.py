"""From seeds to modes. All seeds step together, and those that meet go on as one."""

from typing import NamedTuple

import numpy as np

from briskit._engines.copies import distinct_rows, first_copies
from briskit._engines.modes.windows import Windows
from briskit._engines.spatial.index import NeighborIndex
from briskit._runtime.arrays import Array, frozen

_LEAST_STEP = 1e-3
"""As a share of the bandwidth."""
_BATCH_PAIRS = 1 << 16


class Modes(NamedTuple):
    """The peaks of the density, from the highest down. There are none if every seed is alone."""

    centres: Array
    n_iterations: int


def grid_seeds(X: Array, width: float, fewest_rows: int) -> Array:
    """Return the points of a grid that are nearest to enough rows."""
    cells = np.round(np.divide(X, width, dtype=np.float64))
    return cells[np.bincount(first_copies(cells), minlength=len(X)) >= fewest_rows] * width


def find_modes(X: Array, seeds: Array | None, bandwidth: float, max_iter: int) -> Modes:
    """Return the modes that the seeds, or else the rows, climb to under a flat kernel."""
    origin = _exact_origin(X)
    points = frozen(X - origin)
    windows = Windows(points, bandwidth)
    positions = points[windows.order] if seeds is None else seeds - origin
    ends, heights, n_iterations = _climb(windows, positions, _LEAST_STEP * bandwidth, max_iter)
    distinct = distinct_rows(np.c_[ends, heights])
    ends, heights = ends[distinct], heights[distinct]
    ranked = ends[np.lexsort((*ends.T[::-1], heights))[::-1]]
    return Modes(_thin_out(ranked, bandwidth) + origin, n_iterations)


def _exact_origin(X: Array) -> Array:
    """Return an offset for each column that can be subtracted without rounding (Sterbenz)."""
    low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    return np.where((high / 2 <= low) | (low / 2 >= high), low, 0.0)


def _climb(
    windows: Windows, positions: Array, least_step: float, max_iter: int
) -> tuple[Array, Array, int]:
    """Return where the climbs end, how many rows each last window held, and the longest climb."""
    ends, heights = [], []
    previous, counts = positions, np.zeros(len(positions))
    for iteration in range(max_iter + 1):
        distinct = distinct_rows(positions)
        positions, previous, old_counts = positions[distinct], previous[distinct], counts[distinct]
        means, counts = windows.means(positions)
        # Only rounding can carry a mean out of reach of all its rows, so that step is taken back.
        is_lost = (counts == 0) & (old_counts > 0)
        with np.errstate(over="ignore"):  # a seed may be anywhere
            is_short = np.linalg.norm(means - positions, axis=1) <= least_step
        is_done = (counts > 0) & (is_short | (iteration == max_iter))
        ends += [previous[is_lost], means[is_done]]
        heights += [old_counts[is_lost], counts[is_done]]
        moving = np.flatnonzero((counts > 0) & ~is_done)
        if not len(moving):
            break
        previous, positions, counts = positions[moving], means[moving], counts[moving]
    return np.concatenate(ends), np.concatenate(heights), iteration


def _thin_out(ranked: Array, bandwidth: float) -> Array:
    """Drop each point that is within the bandwidth of an earlier one that stays."""
    if len(ranked) < 2:
        return ranked
    index, stays = NeighborIndex(ranked, "euclidean", {}, "auto"), np.ones(len(ranked), bool)
    waiting, length = np.arange(len(ranked)), 4
    while len(waiting):
        batch, waiting = waiting[:length], waiting[length:]
        _, near, starts = index.within(ranked[batch], np.full(len(batch), bandwidth))
        for place in np.flatnonzero(np.diff(starts) > 1).tolist():
            if stays[batch[place]]:
                stays[near[starts[place] : starts[place + 1]]] = False
                stays[batch[place]] = True
        waiting = waiting[stays[waiting]]
        length = max(1, min(4 * length, length * max(_BATCH_PAIRS, len(ranked)) // len(near)))
    return ranked[stays]
