"""Kernel values between rows, a strip at a time or as a whole matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from briskit._engines.spatial.metrics import as_dense
from briskit._engines.svm.space import Kernel, Space
from briskit._engines.svm.values import RUN, KernelColumns, KernelForm, KernelRows, fill_values
from briskit._primitives.tiles import TILE_QUERIES
from briskit._runtime.arrays import Array, aligned_empty, frozen
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import blocks, run_tasks

STRIP_ROWS = 96
"""A multiple of both a tile's rows and a run's columns."""
_MIRROR_FROM_NANOSECONDS = 3


class Affinities:
    """The kernel values of queries against fixed rows, dense or sparse."""

    def __init__(self, X: Any, function: Kernel) -> None:
        self.n_rows, self._space = X.shape[0], Space(X, function.name)
        self._form = self._space.form_of(function)
        self._columns = self._space.columns(np.arange(self.n_rows))
        self.nanoseconds = self._space.value_cost(self._form)
        """The rough time of one value."""

    def fill_own(self, rows: slice, first: int, out: Array) -> None:
        """Write the values of some of the rows against those from ``first``, a strip's start."""
        self._fill(self._space.rows, np.arange(rows.start, rows.stop), first, out)

    def of_queries(self, X: Any) -> Array:
        """Return the values of other rows against all of these."""
        out = np.empty((X.shape[0], self.n_rows))
        self._fill(self._space.prepare(X), np.arange(len(out)), 0, out)
        return out

    def _fill(self, rows: KernelRows, picks: Array, first: int, out: Array) -> None:
        scratch = self._space.borrow_scratch()
        _fill_lines(self._form, rows, picks, self._columns, first, scratch, out)
        self._space.return_scratch(scratch)


def kernel_matrix(X: Any, function: Kernel) -> Array:
    """Return the values of one of the SVM's kernels between all the rows."""
    affinities, n = Affinities(X, function), X.shape[0]
    matrix = aligned_empty((n, n), np.float64)
    is_mirrored = affinities.nanoseconds >= _MIRROR_FROM_NANOSECONDS

    def fill(rows: slice) -> None:
        affinities.fill_own(rows, rows.start * is_mirrored, matrix[rows])
        if is_mirrored:
            matrix[rows.stop :, rows] = matrix[rows, rows.stop :].T

    run_tasks(fill, blocks(n, STRIP_ROWS), seconds=n * n * affinities.nanoseconds * 1e-9)
    return matrix


def chi_squared_matrix(X: Any, finish: Callable[[Array], Array]) -> Array:
    """Return a function of the chi-squared distances between all the non-negative rows."""
    columns, n = frozen(as_dense(X).T, np.float64), X.shape[0]
    matrix = np.zeros((n, n))

    def fill(rows: slice) -> None:
        _add_chi_squared(columns, rows.start, matrix[rows])
        matrix[rows] = finish(matrix[rows])

    run_tasks(fill, blocks(n, TILE_QUERIES), seconds=n * columns.size * 5e-10)
    return matrix


@kernel
def _fill_lines(
    form: KernelForm,
    rows: KernelRows,
    picks: Array,
    columns: KernelColumns,
    first: int,
    scratch: tuple[Array, Array],
    out: Array,
) -> None:
    """Write the values from column ``first`` on, so that they end where the lines of out do."""
    tile, lines = scratch
    n_columns = columns.ids[-1] + 1  # the padding repeats the last
    for start in range(first, n_columns, lines.shape[1]):
        length = min(lines.shape[1], n_columns - start)
        span = start, start + (length + RUN - 1) // RUN * RUN
        for top in range(0, len(picks), TILE_QUERIES):
            group = picks[top : top + TILE_QUERIES]
            fill_values(form, rows, group, columns, span, tile, lines)
            for line in range(len(group)):
                source, target = lines[line], out[top + line][out.shape[1] - n_columns + start :]
                for at in range(length):
                    target[at] = source[at]


@kernel
def _add_chi_squared(columns: Array, first: int, out: Array) -> None:
    for place in range(len(out)):
        totals = out[place]
        for feature in range(len(columns)):
            values, own = columns[feature], columns[feature, first + place]
            for other in range(len(totals)):
                gap, mass = values[other] - own, values[other] + own
                totals[other] += gap * gap / (mass if mass > 0 else 1.0)
