"""Beta divergences between X and the product of its factors, and the halves of their gradients."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from briskit._engines.nmf.problem import stored_values
from briskit._engines.sparse_lines import Lines, lines_of
from briskit._engines.topics.documents import LANES, padded_rows
from briskit._primitives.vectors import load, multiply_add, prefetch, repeat, store, sum_lanes
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import as_index, kernel
from briskit._runtime.threads import blocks, run_tasks

_TILE_VALUES, _TILE_ROWS, _ENTRIES_PER_TASK = 1 << 17, 256, 1 << 15
_ENTRIES_AHEAD = 12
_LEAST_MODEL = 1e-30
# Below this share of the squares of X, an error found from products has lost too many digits.
_CANCELLED = 1e-6


def squared_loss(X: Any, W: Array, Ht: Array, cross: Array, model_squares: float) -> float:
    """Return half the squared error, given ``X @ Ht`` and the sum of the model's squares."""
    values = stored_values(X).ravel("K")
    parts = (values[part].astype(float, copy=False) for part in blocks(len(values), _TILE_VALUES))
    squares = sum(part @ part for part in parts)
    error = squares - 2 * np.vdot(cross, W) + model_squares
    if error < _CANCELLED * squares and isinstance(X, np.ndarray):
        return Divergence(X, 2).loss(W, Ht)
    return max(error, 0.0) / 2


def least_model(X: Any) -> float:
    """Return the floor of the model's values, which X is divided by."""
    return _LEAST_MODEL * (float(stored_values(X).max(initial=0)) or 1.0)


class Divergence:
    """The divergence of a dense or sparse X from ``left @ right.T``, found a tile at a time."""

    def __init__(self, X: Any, beta: float) -> None:
        self._X, self._beta, self._is_dense = X, beta, isinstance(X, np.ndarray)
        self._floor = least_model(X)
        if not self._is_dense:
            self._lines = lines_of(X.tocsr())

    def cuts(self, count: int) -> tuple[list[slice], float]:
        """Return the rows of each task, and a rough time for them all."""
        n_rows, n_columns = self._X.shape
        if not self._is_dense and self._beta == 1:
            n_entries = self._X.nnz + n_rows
            return blocks(
                n_rows, _ENTRIES_PER_TASK * n_rows // n_entries
            ), 3e-10 * count * n_entries
        step = max(min(_TILE_ROWS, 8 + n_rows // 4), _TILE_VALUES // n_columns)
        return blocks(n_rows, step), 1e-9 * n_rows * n_columns * (1 + count / 20)

    def pulls(self, rows: slice, left: Array, right: Array) -> tuple[Array, Array | None]:
        """Return what raises some rows of ``left``, and what lowers them, unless beta is 1.

        X is sparse, and both factors' rows are padded to whole vectors.
        """
        up = np.zeros_like(left[rows])
        self._visit_entries(rows, left, right, up)
        if self._beta == 1:
            return up, None
        down = np.zeros_like(up)
        for columns, model in self._tiles(rows, left, right):
            down += np.maximum(model, self._floor, out=model) ** (self._beta - 1) @ right[columns]
        return up, down

    def loss(self, left: Array, right: Array) -> float:
        """Return the divergence."""
        beta = self._beta
        if not self._is_dense:
            left, right = padded_rows(left), padded_rows(right)

        def loss_of(rows: slice) -> float:
            tiles = self._tiles(rows, left, right)
            if self._is_dense:
                return sum(self._terms(self._X[rows, columns], model) for columns, model in tiles)
            x, model = self._visit_entries(rows, left, right, np.zeros_like(left[rows]))
            everywhere = sum((tile**beta).sum() for _, tile in tiles)
            return self._terms(x, model) + (everywhere - (model**beta).sum()) / beta

        cuts, seconds = self.cuts(left.shape[1])
        total = sum(run_tasks(loss_of, cuts, seconds=3 * seconds))
        if beta == 1 and not self._is_dense:
            total += left.sum(axis=0) @ right.sum(axis=0)
        return max(float(total), 0.0)

    def _terms(self, x: Array, model: Array) -> float:
        beta, x = self._beta, x.astype(float, copy=False)
        if beta == 2:
            return ((x - model) ** 2).sum() / 2
        model = np.maximum(model, self._floor)
        if beta == 1:
            return (x * np.log(np.maximum(x, self._floor) / model) - x + model).sum()
        if beta == 0:
            return (x / model - np.log(x / model) - 1).sum()
        terms = x**beta + model ** (beta - 1) * ((beta - 1) * model - beta * x)
        return terms.sum() / (beta * (beta - 1))

    def _tiles(self, rows: slice, left: Array, right: Array) -> Iterator[tuple[slice, Array]]:
        """Yield pieces of the model, laid out as X is. A sparse X under beta 1 needs none."""
        if not self._is_dense and self._beta == 1:
            return
        is_turned = self._is_dense and self._X.strides[0] < self._X.strides[1]
        for columns in blocks(len(right), _TILE_VALUES // (rows.stop - rows.start)):
            a, b = left[rows], right[columns]
            yield columns, (b @ a.T).T if is_turned else a @ b.T

    def _visit_entries(
        self, rows: slice, left: Array, right: Array, up: Array
    ) -> tuple[Array, Array]:
        """Add the pulls of some rows' entries, and return those entries and the model there."""
        lines = self._lines._replace(starts=self._lines.starts[rows.start : rows.stop + 1])
        x = lines.values[lines.starts[0] : lines.starts[-1]]
        model, form = np.empty(len(x)), (float(self._beta), self._floor)
        _pull_entries(lines, frozen(left[rows]), frozen(right), form, model, up)
        return x, model


@kernel
def _pull_entries(
    lines: Lines, left: Array, right: Array, form: tuple[float, float], models: Array, up: Array
) -> None:
    (beta, floor), width, last = form, left.shape[1], len(lines.positions) - 1
    for i in range(len(left)):
        for entry in range(lines.starts[i], lines.starts[i + 1]):
            at, totals = as_index(lines.positions[np.uintp(entry)]) * width, repeat(0.0, LANES)
            ahead = as_index(lines.positions[np.uintp(min(entry + _ENTRIES_AHEAD, last))]) * width
            for t in range(0, width, LANES):
                prefetch(right, ahead + t)
                totals = multiply_add(
                    load(left, i * width + t, LANES), load(right, at + t, LANES), totals
                )
            model = models[np.uintp(entry - lines.starts[0])] = max(sum_lanes(totals), floor)
            weight = lines.values[np.uintp(entry)] * (
                1 / model if beta == 1 else model ** (beta - 2)
            )
            for t in range(0, width, LANES):
                total = load(up, i * width + t, LANES)
                store(up, i * width + t, multiply_add(load(right, at + t, LANES), weight, total))
