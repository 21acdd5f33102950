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


class Means:
    """Centres, and the sums of the rows' offsets from them. A subclass knows where the rows are."""

    def __init__(self, centres: Array) -> None:
        self.centres = np.array(centres, np.float64, order="C")
        self.sums = Sums.zeros(centres.shape)

    def move_centres(self) -> float:
        """Put each centre at its cluster's mean, and return the sum of their squared moves."""
        return _move_centres(*self.sums, self.centres)

    def relabel(self) -> bool:
        """Label the rows, with a far one for each empty cluster. Return whether any changed."""
        raise NotImplementedError

    def exact_centres(self) -> Array:
        """Return the clusters' means, with no rounding left from earlier steps."""
        raise NotImplementedError

    def measure(self, centres: Array) -> tuple[Any, float]:
        """Return the labels and the inertia under these centres, and count their rows."""
        raise NotImplementedError

    def spare_rows(self, centres: Array) -> tuple[Array, Array]:
        """Return the values of far rows under the centres just measured, and empty clusters."""
        raise NotImplementedError


def run_lloyd(
    points: Points, weights: Array, centres: Array, max_iter: int, least_shift: float, dtype: Any
) -> Clustering:
    """Do as :func:`iterate`, for points in memory. The weights are positive."""
    return iterate(_PointMeans(points, weights, centres), max_iter, least_shift, dtype)


def iterate(means: Means, max_iter: int, least_shift: float, dtype: Any) -> Clustering:
    """Iterate until no label changes, or the centres' squared moves sum to ``least_shift``.

    The centres that come back are rounded to ``dtype``.
    """
    iteration = 0
    while iteration < max_iter:
        check_cancelled()
        iteration += 1
        if not means.relabel() or means.move_centres() <= least_shift:
            break
    centres = means.exact_centres().astype(dtype).astype(np.float64)
    # A centre that is moved onto a row keeps that row, so this ends unless rounding decides.
    for repairs_left in range(len(centres), -1, -1):
        labels, inertia = means.measure(centres)
        if means.sums.counts.all() or not repairs_left:
            break
        rows, empty = means.spare_rows(centres)
        if not len(empty):
            break
        centres[empty] = rows
    n_filled = int(np.count_nonzero(means.sums.counts))
    return Clustering(centres.astype(dtype), labels, inertia, iteration, n_filled)


class _PointMeans(Means):
    """Keeps each row's label, and corrects the sums for the rows that move."""

    def __init__(self, points: Points, weights: Array, centres: Array) -> None:
        super().__init__(centres)
        self._points, self._weights, self._label = points, weights, points.labeller()
        self._labels = np.full(points.n_rows, -1, np.int32)

    def relabel(self) -> bool:
        return self._take_labels(self._label(self.centres))

    def exact_centres(self) -> Array:
        labels, self._labels = self._labels, np.full_like(self._labels, -1)
        self.sums = Sums.zeros(self.centres.shape)
        self._take_labels(labels)
        self.move_centres()
        return self.centres

    def measure(self, centres: Array) -> tuple[Any, float]:
        self._move_rows(self._label(centres))
        distances = self._points.squared_distances(centres, self._labels)
        return self._labels, float(np.einsum("i,i", distances, self._weights))

    def spare_rows(self, centres: Array) -> tuple[Array, Array]:
        rows, empty = self._far_rows(centres)
        return self._points.take(np.array(rows, np.int64)), empty

    def _take_labels(self, labels: Array) -> bool:
        has_moved = self._move_rows(labels)
        if has_moved and not self.sums.counts.all():
            rows, empty = self._far_rows(self.centres)
            labels = labels.copy()
            labels[rows] = empty
            self.sums.terms[empty] = self.sums.weights[empty] = 0
            self._move_rows(labels)
        return has_moved

    def _move_rows(self, labels: Array) -> bool:
        change = self._points.sum_moves(self._labels, labels, self._weights, self.centres)
        if change:
            self.sums.add(change)
        return bool(change)

    def _far_rows(self, centres: Array) -> tuple[list[int], Array]:
        distances = self._points.squared_distances(centres, self._labels)
        return rows_for_empty_clusters(distances, self._labels, self.sums.counts)


def rows_for_empty_clusters(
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
