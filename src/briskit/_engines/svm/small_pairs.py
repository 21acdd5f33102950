"""Pairs of classes that fit in one working set, solved for a whole path in one compiled call.

Each takes microseconds, so a driver's time would go to the interpreter. A pair that proves hard is
left to the general solver.
"""

from typing import NamedTuple

import numpy as np

from briskit._engines.svm.boxes import conclude, enter_box
from briskit._engines.svm.smo import COEFFICIENT, DIAGONAL, RowCache, WorkingSet, descend
from briskit._engines.svm.values import KernelForm, KernelRows, lay_out, whole_runs
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel

_MOST_STEPS_PER_ROW = 40


class ClassRows(NamedTuple):
    """Rows in order of class, of which class ``c`` has those from ``edges[c]`` to the next edge."""

    ids: Array
    edges: Array
    weights: Array
    diagonal: Array


class PathResults(NamedTuple):
    """The fields of a machine, for each stop of a path."""

    coefficients: Array
    intercepts: Array
    n_steps: Array
    has_converged: Array


@kernel
def solve_small_pairs(
    form: KernelForm,
    rows: KernelRows,
    classes: ClassRows,
    pairs: Array,
    stops: Array,
    room: tuple[WorkingSet, RowCache, Array, Array],
    out: PathResults,
) -> None:
    """Solve each pair (number, first, second) at each stop (C, widening, tol, most steps)."""
    work, cache, problem, tile = room
    table, edges = work.table, classes.edges
    for pair in range(len(pairs)):
        number, first, second = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
        cut = edges[first + 1] - edges[first]
        count, shift = cut + edges[second + 1] - edges[second], edges[second] - cut
        length = whole_runs(count)
        for at in range(length):
            place = edges[first] + at if at < cut else shift + min(at, count - 1)
            weight = classes.weights[place] if at < count else 0.0
            problem[0, at] = 1.0 if at < cut else -1.0
            problem[1, at], problem[2, at] = (0.0, weight) if at < cut else (-weight, 0.0)
            work.columns.ids[at], table[DIAGONAL, at] = classes.ids[place], classes.diagonal[place]
            work.has_values[at] = False
        for at in range(length, problem.shape[1]):
            problem[0, at] = problem[1, at] = problem[2, at] = 0.0
        lay_out(rows, work.columns.ids[:length], work.columns.sizes, work.columns.panels)
        for stop in range(len(stops)):
            tol, most_steps = stops[stop, 2], int(min(stops[stop, 3], _MOST_STEPS_PER_ROW * count))
            enter_box(table, problem, stops[stop, 0], stops[stop, 1], np.float64(0))
            goal = np.float64(0), 0.999 * tol, most_steps
            out.n_steps[stop, number] = descend(form, rows, work, cache, tile, length, goal)
            gap, out.intercepts[stop, number] = conclude(table, count, 0.0)
            if not (gap <= tol and np.isfinite(out.intercepts[stop, number])):
                break
            out.has_converged[stop, number] = True
            for at in range(count):
                line, place = (second - 1, edges[first] + at) if at < cut else (first, shift + at)
                out.coefficients[stop, line, place] = table[COEFFICIENT, at]
