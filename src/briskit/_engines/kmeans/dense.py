"""Dense rows, measured pair by pair in float64."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from briskit._engines.kmeans.sums import Sums, sum_moves
from briskit._primitives.vectors import (
    convert,
    first_lane,
    load,
    multiply_add,
    repeat,
    store,
    sum_lanes,
)
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel, kernel_type
from briskit._runtime.threads import blocks, run_tasks

_LANES = 16
_BLOCK_VALUES = 1 << 17


class DensePoints:
    """Dense rows with no set-up, which suits a few of them."""

    def __init__(self, X: Array) -> None:
        self.values = frozen(X)
        self.n_rows, self.n_stored = len(X), X.size

    def take(self, rows: Array) -> Array:
        """Return some rows in float64."""
        return self.values[rows].astype(np.float64)

    def labeller(self) -> Callable[[Array], Array]:
        """Return a function from centres to each row's nearest. Ties go to the lowest index."""

        def label(centres: Array) -> Array:
            labels = np.empty(self.n_rows, np.int32)
            _label_all(self.values, frozen(centres), labels)
            return labels

        return label

    def squared_distances(self, centres: Array, labels: Array) -> Array:
        """Return the squared distance from each row to the centre that it is labelled with."""
        centres, labels, out = frozen(centres), frozen(labels), np.empty(self.n_rows)
        run_tasks(
            lambda block: _measure_own(self.values[block], centres, labels[block], out[block]),
            blocks(self.n_rows, _BLOCK_VALUES // centres.shape[1]),
            seconds=self.n_stored * 4e-10 + self.n_rows * 1e-9,
        )
        return out

    def sum_moves(
        self, labels: Array, wanted: Array, weights: Array, centres: Array
    ) -> Sums | None:
        """Change the labels, and return any change in the clusters' offsets from their centres."""
        terms = _Offsets(self.values, frozen(centres))
        return sum_moves(terms, self.n_stored, labels, wanted, weights, centres.shape)


@kernel_type
class _Offsets(NamedTuple):
    values: Array
    centres: Array

    def add_term(self, row: int, cluster: int, weight: float, line: Array) -> None:
        x, centre, whole = self.values[row], self.centres[cluster], len(line) & -8
        for column in range(0, whole, 8):
            offsets = convert(load(x, column, 8), np.float64) - load(centre, column, 8)
            store(line, column, multiply_add(offsets, weight, load(line, column, 8)))
        for column in range(whole, len(line)):
            offset = convert(load(x, column, 1), np.float64) - load(centre, column, 1)
            store(line, column, multiply_add(offset, weight, load(line, column, 1)))


@kernel(inline=True)
def squared_distance(x: Array, centre: Array) -> float:
    """Return the squared distance, rounded alike on every route, so that ties are the same."""
    whole, total = len(x) - len(x) % _LANES, 0.0
    if whole:
        totals = repeat(0.0, _LANES)
        for column in range(0, whole, _LANES):
            gaps = convert(load(x, column, _LANES), np.float64) - load(centre, column, _LANES)
            totals = multiply_add(gaps, gaps, totals)
        total = sum_lanes(totals)
    rest = repeat(total, 1)
    for column in range(whole, len(x)):
        gap = convert(load(x, column, 1), np.float64) - load(centre, column, 1)
        rest = multiply_add(gap, gap, rest)
    return first_lane(rest)


@kernel(inner=True)
def nearest_centre(x: Array, centres: Array) -> int:
    """Return the lowest index of a nearest centre."""
    least, label = np.inf, 0
    for centre in range(len(centres)):
        total = squared_distance(x, centres[centre])
        label, least = centre if total < least else label, min(total, least)
    return label


@kernel
def _label_all(values: Array, centres: Array, labels: Array) -> None:
    for row in range(len(values)):
        labels[row] = nearest_centre(values[row], centres)


@kernel
def _measure_own(values: Array, centres: Array, labels: Array, out: Array) -> None:
    for row in range(len(values)):
        out[row] = squared_distance(values[row], centres[np.uint32(labels[row])])
