"""Neighbour queries on checked rows, for any metric and storage."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from briskit._engines.spatial.planner import Planner
from briskit._engines.spatial.reducers import (
    Collector,
    Nearest,
    NearestCollector,
    Neighborhoods,
    WithinCollector,
    drop_selves,
)
from briskit._engines.spatial.select import select_from_blocks
from briskit._engines.spatial.spaces import DenseSpace, make_space, query_batches
from briskit._runtime.arrays import Array

Gathering = TypeVar("Gathering", bound=Collector)


def without_selves(indices: Array, first: int) -> Array:
    """Return which neighbours to keep, all but one for each of the rows from ``first`` on."""
    is_kept = indices != np.arange(first, first + len(indices))[:, None]
    # Among more than k earlier copies, a row does not make its own list.
    is_kept[:, -1] &= ~is_kept.all(axis=1)
    return is_kept


class NeighborIndex:
    """Exact neighbours among fixed rows. Ties go to the lowest index.

    Parameters
    ----------
    X : ndarray or canonical CSR matrix
        The reference rows, which must not change while the index is in use.
    metric : str or callable
        One of ``spaces.METRIC_NAMES``, or a function of two rows.
    options : mapping
        The metric's keyword arguments.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}
        The route, where the metric and storage allow a choice.
    """

    def __init__(self, X: Any, metric: Any, options: Mapping[str, Any], algorithm: str) -> None:
        self._X = X
        self.space = space = make_space(X, metric, options)
        self._planner = None
        if isinstance(space, DenseSpace) and space.metric.formula.embedding() is not None:
            self._planner = Planner(space, algorithm)

    def nearest(self, X: Any, k: int) -> Nearest:
        """Return the k nearest rows of each query. There must be that many."""
        collectors = self.search(X, lambda batch: NearestCollector(batch.stop - batch.start, k))
        answers = [collector.answer() for collector in collectors]
        if len(answers) == 1:
            return answers[0]
        return Nearest(*map(np.concatenate, zip(*answers, strict=True)))

    def nearest_others(self, k: int) -> Nearest:
        """Return the k nearest rows of each reference row, other than itself."""
        distances, indices = self.nearest(self._X, k + 1)
        is_kept = without_selves(indices, 0)
        return Nearest(distances[is_kept].reshape(-1, k), indices[is_kept].reshape(-1, k))

    def within(self, X: Any, radii: Array) -> Neighborhoods:
        """Return the rows no farther from each query than its radius."""
        collectors = self.search(X, lambda batch: WithinCollector(radii[batch], self.space.n_rows))
        answers = [collector.answer() for collector in collectors]
        if len(answers) == 1:
            return answers[0]
        distances, indices, starts = zip(*answers, strict=True)
        ends = np.concatenate([[0], *map(np.diff, starts)]).cumsum()
        return Neighborhoods(np.concatenate(distances), np.concatenate(indices), ends)

    def others_within(self, radii: Array) -> Neighborhoods:
        """Return the rows within each reference row's radius, other than itself."""
        return drop_selves(self.within(self._X, radii))

    def search(self, X: Any, make_collector: Callable[[slice], Gathering]) -> list[Gathering]:
        """Offer each batch of the queries to a collector of its own, and return the collectors."""
        collectors, done = [], 0
        for batch in query_batches(self.space, X):
            collectors.append(make_collector(slice(done, done + batch.shape[0])))
            queries, done = self.space.prepare(batch), done + batch.shape[0]
            if self._planner is None:
                select_from_blocks(self.space, queries, batch.shape[0], collectors[-1])
            else:
                self._planner.search(queries, collectors[-1])
        return collectors
