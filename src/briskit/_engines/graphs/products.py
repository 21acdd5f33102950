"""Products with a dense symmetric matrix, of which only the part above the diagonal is read."""

from collections.abc import Callable

import numpy as np

from briskit._engines.graphs.affinities import STRIP_ROWS
from briskit._primitives.vectors import load, multiply_add, repeat, store, sum_lanes
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, check_cancelled, run_tasks

_GROUP, _LANES, _CHUNK = 4, 8, 512
_TASK_PAIRS = 1 << 19
_MOST_TASKS = 8

Strips = Callable[[slice], Array]
"""From a strip's rows to their lines of the matrix, which may lack the columns before them."""


def multiply_symmetric(strips: Strips, vectors: Array) -> Array:
    """Return the product of some vectors with the matrix, less its diagonal."""
    vectors, n = frozen(vectors), vectors.shape[1]
    cuts = blocks(n, STRIP_ROWS)
    n_tasks = min(2 * (n * n // _TASK_PAIRS) or 1, max(_MOST_TASKS, n // 1024))

    def multiply(task: int) -> Array:
        out = np.zeros(vectors.shape)
        for rows in cuts[task::n_tasks]:
            check_cancelled()
            _add_strip(frozen(strips(rows)), rows.start, vectors, out)
        return out

    total, *others = run_tasks(multiply, range(n_tasks), seconds=n * vectors.size * 1e-10)
    for out in others:
        total += out
    return total


@kernel(inline=True)
def _add_singly(
    strip: Array, first: int, top: int, span: tuple[int, int], vectors: Array, out: Array
) -> None:
    for line in range(top, min(top + _GROUP, len(strip))):
        row, skipped = first + line, vectors.shape[1] - strip.shape[1]
        for column in range(max(span[0], row + 1), span[1]):
            weight = strip[line, column - skipped]
            for vector in range(len(vectors)):
                out[vector, row] += weight * vectors[vector, column]
                out[vector, column] += weight * vectors[vector, row]


@kernel(inline=True)
def _add_group(strip: Array, corner: int, row: int, columns: range, x: Array, out: Array) -> None:
    """Add four lines, whose column 0 would be at flat position ``corner``, and their mirror."""
    width = strip.shape[1]
    t0 = t1 = t2 = t3 = repeat(0.0, _LANES)
    x0, x1, x2, x3 = x[row], x[row + 1], x[row + 2], x[row + 3]
    for column in columns:
        at, values = corner + column, load(x, column, _LANES)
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
def _add_strip(strip: Array, first: int, vectors: Array, out: Array) -> None:
    n, width = vectors.shape[1], strip.shape[1]
    for top in range(0, len(strip), _GROUP):
        start = min(first + top + _GROUP, n)
        start += (n - start) % _LANES
        _add_singly(strip, first, top, (first + top, start), vectors, out)
        corner = top * width - (n - width)
        for chunk in range(start, n, _CHUNK):
            columns = range(chunk, min(chunk + _CHUNK, n), _LANES)
            for vector in range(len(vectors)):
                _add_group(strip, corner, first + top, columns, vectors[vector], out[vector])
