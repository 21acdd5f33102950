"""Products with a dense symmetric matrix, of which only the part above the diagonal is read."""

from collections.abc import Callable

import numpy as np

from briskit._engines.graphs.affinities import STRIP_ROWS
from briskit._primitives.vectors import load, multiply_add, prefetch, repeat, store, sum_lanes
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, check_cancelled, run_tasks

_GROUP, _LANES, _CHUNK = 4, 8, 512
_TASK_PAIRS = 1 << 19
_USUAL_TASKS, _MOST_TASKS = 8, 32
"""Each task has an output of its own, so only large jobs get more than the usual number."""

Strips = Callable[[slice], Array]
"""From a strip's rows to their lines of the matrix, which may lack the columns before them."""


def multiply_symmetric(strips: Strips, vectors: Array) -> Array:
    """Return the product of some vectors with the matrix, less its diagonal."""
    n = vectors.shape[1]
    padded = aligned_empty((len(vectors), n + -n % _LANES), np.float64)
    padded[:, :n] = vectors
    cuts = blocks(n, STRIP_ROWS)
    n_tasks = min(2 * (n * n // _TASK_PAIRS) or 1, max(_USUAL_TASKS, n // 1024), _MOST_TASKS)

    def multiply(task: int) -> Array:
        out = aligned_empty(padded.shape, np.float64)
        out.fill(0)
        for rows in cuts[task::n_tasks]:
            check_cancelled()
            _add_strip(frozen(strips(rows)), (rows.start, n), padded, out)
        return out

    total, *others = run_tasks(multiply, range(n_tasks), seconds=n * vectors.size * 1e-10)
    for out in others:
        total += out
    return total[:, :n]


@kernel(inline=True)
def _add_singly(weights: Array, row: int, first: int, vectors: Array, out: Array) -> None:
    """Add a row's weights to the columns from ``first`` on, and their mirror."""
    for vector in range(len(vectors)):
        own, total = vectors[vector, row], 0.0
        values, sums = vectors[vector][first:], out[vector][first:]
        for at in range(len(weights)):
            total += weights[at] * values[at]
            sums[at] += weights[at] * own
        out[vector, row] += total


@kernel(inline=True)
def _add_group(
    strip: Array, corner: int, ahead: int, row: int, columns: range, x: Array, out: Array
) -> None:
    """Add four lines, whose column 0 would be at flat position ``corner``, and their mirror."""
    width = strip.shape[1]
    t0 = t1 = t2 = t3 = repeat(0.0, _LANES)
    x0, x1, x2, x3 = x[row], x[row + 1], x[row + 2], x[row + 3]
    for column in columns:
        at, values = corner + column, load(x, column, _LANES)
        prefetch(strip, at + ahead)
        w0, w1 = load(strip, at, _LANES), load(strip, at + width, _LANES)
        w2, w3 = load(strip, at + 2 * width, _LANES), load(strip, at + 3 * width, _LANES)
        t0, t1 = multiply_add(w0, values, t0), multiply_add(w1, values, t1)
        t2, t3 = multiply_add(w2, values, t2), multiply_add(w3, values, t3)
        mirrored = multiply_add(w1, x1, multiply_add(w0, x0, load(out, column, _LANES)))
        store(out, column, multiply_add(w3, x3, multiply_add(w2, x2, mirrored)))
    out[row] += sum_lanes(t0)
    out[row + 1] += sum_lanes(t1)
    out[row + 2] += sum_lanes(t2)
    out[row + 3] += sum_lanes(t3)


@kernel
def _add_strip(strip: Array, span: tuple[int, int], vectors: Array, out: Array) -> None:
    (first, n), width = span, strip.shape[1]
    skipped, stop = n - width, n - n % _LANES
    for top in range(0, len(strip), _GROUP):
        start = min((first + top) // _LANES * _LANES + _LANES, n)
        for line in range(top, min(top + _GROUP, len(strip))):
            for low, high in (first + line + 1, start), (max(start, stop), n):
                weights = strip[line][low - skipped : high - skipped]
                _add_singly(weights, first + line, low, vectors, out)
        corner, row = top * width - skipped, first + top
        for chunk in range(start, stop, _CHUNK):
            columns = range(chunk, min(chunk + _CHUNK, stop), _LANES)
            leap = _CHUNK if chunk + _CHUNK < stop else _GROUP * width + start - chunk
            for vector in range(len(vectors)):
                ahead = vector % _GROUP * width + leap  # each pass fetches a line of the next chunk
                _add_group(strip, corner, ahead, row, columns, vectors[vector], out[vector])
