"""Lloyd's iteration, which keeps each cluster's sums and corrects them for the rows that move."""

from typing import Any, NamedTuple

import numpy as np

from briskit._engines.kmeans.points import Points
from briskit._engines.kmeans.sums import Sums
from briskit._runtime.arrays import Array
from briskit._runtime.compiler import kernel
from briskit._runtime.threads import check_cancelled


class Clustering(NamedTuple):
    """Centres, and the labels and inertia that are true for them."""

    centres: Array
    labels: Array
    inertia: float
    n_iterations: int
    n_filled: int
    """The number of clusters that have rows."""


def run_lloyd(
    points: Points, weights: Array, centres: Array, max_iter: int, least_shift: float, dtype: Any
) -> Clustering:
    """Iterate until no label changes, or the centres' squared moves sum to ``least_shift``.

    The weights are positive. The centres that come back are rounded to ``dtype``.
    """
    label, means, iteration = points.labeller(), _Means(points, weights, centres), 0
    while iteration < max_iter:
        check_cancelled()
        iteration += 1
        if not means.relabel(label(means.centres)) or means.move_centres() <= least_shift:
            break
    # Summing afresh sheds the rounding of all the corrections.
    exact = _Means(points, weights, means.centres)
    exact.relabel(means.labels)
    exact.move_centres()
    centres = exact.centres.astype(dtype).astype(np.float64)
    # A centre that is moved onto a row keeps that row, so this ends unless rounding decides.
    for repairs_left in range(len(centres), -1, -1):
        labels = label(centres)
        exact.move_rows(labels)
        distances = points.squared_distances(centres, labels)
        rows, empty = _rows_for_empty_clusters(distances, labels, exact.sums.counts)
        if not (rows and repairs_left):
            break
        centres[empty] = points.take(np.array(rows))
    inertia, n_filled = (
        float(np.einsum("i,i", distances, weights)),
        np.count_nonzero(exact.sums.counts),
    )
    return Clustering(centres.astype(dtype), labels, inertia, iteration, int(n_filled))


class _Means:
    """Centres, and the sums of the rows' offsets from them."""

    def __init__(self, points: Points, weights: Array, centres: Array) -> None:
        self._points, self._weights = points, weights
        self.centres = np.array(centres, np.float64, order="C")
        self.labels = np.full(points.n_rows, -1, np.int32)
        self.sums = Sums.zeros(centres.shape)

    def relabel(self, labels: Array) -> bool:
        """Take new labels, with a far row for each empty cluster. Return whether any changed."""
        has_moved = self.move_rows(labels)
        if has_moved and not self.sums.counts.all():
            distances = self._points.squared_distances(self.centres, labels)
            rows, empty = _rows_for_empty_clusters(distances, labels, self.sums.counts)
            labels = labels.copy()
            labels[rows] = empty
            self.sums.terms[empty] = self.sums.weights[empty] = 0
            self.move_rows(labels)
        return has_moved

    def move_rows(self, labels: Array) -> bool:
        """Take new labels, and return whether any changed."""
        change = self._points.sum_moves(self.labels, labels, self._weights, self.centres)
        if change:
            self.sums.add(change)
        return bool(change)

    def move_centres(self) -> float:
        """Put each centre at its cluster's mean, and return the sum of their squared moves."""
        return _move_centres(*self.sums, self.centres)


def _rows_for_empty_clusters(
    distances: Array, labels: Array, counts: Array
) -> tuple[list[int], Array]:
    """Return the farthest rows that their own clusters can spare, and the clusters to give them."""
    rows, empty, counts = list[int](), np.flatnonzero(counts == 0), counts.copy()
    if len(empty):
        n_looked_at = min(len(counts), len(distances))  # each cluster keeps back at most one
        farthest = np.sort(np.argpartition(-distances, n_looked_at - 1)[:n_looked_at])
        for row in farthest[np.argsort(-distances[farthest], kind="stable")]:
            if len(rows) < len(empty) and distances[row] > 0 and counts[labels[row]] > 1:
                counts[labels[row]] -= 1
                rows.append(row)
    return rows, empty[: len(rows)]


@kernel(inner=True, reorder=True)
def _sum_of_squares(values: Array) -> float:
    total = 0.0
    for position in range(len(values)):
        total += values[position] * values[position]
    return total


@kernel
def _move_centres(all_offsets: Array, totals: Array, counts: Array, centres: Array) -> float:
    shift = 0.0
    for cluster in range(len(centres)):
        centre, offsets, total = centres[cluster], all_offsets[cluster], totals[cluster]
        if counts[cluster] and total > 0:
            shift += _sum_of_squares(offsets) / total / total
            for column in range(len(centre)):
                moved = centre[column] + offsets[column] / total
                offsets[column] -= (moved - centre[column]) * total
                centre[column] = moved
    return shift
