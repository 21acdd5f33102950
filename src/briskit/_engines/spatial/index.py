"""Neighbour queries on checked rows, for any metric and storage."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from briskit._engines.spatial.planner import Planner
from briskit._engines.spatial.reducers import (
    Collector,
    Nearest,
    NearestCollector,
    Neighborhoods,
    WithinCollector,
)
from briskit._engines.spatial.select import select_from_blocks
from briskit._engines.spatial.spaces import DenseSpace, make_space, query_batches
from briskit._runtime.arrays import Array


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
        self._space = space = make_space(X, metric, options)
        self._planner = None
        if isinstance(space, DenseSpace) and space.metric.formula.embedding() is not None:
            self._planner = Planner(space, algorithm)

    def nearest(self, X: Any, k: int) -> Nearest:
        """Return the k nearest rows of each query. There must be that many."""
        answers = []
        for batch in query_batches(self._space, X):
            collector = NearestCollector(batch.shape[0], k)
            self._search(batch, collector)
            answers.append(collector.answer())
        if len(answers) == 1:
            return answers[0]
        return Nearest(*map(np.concatenate, zip(*answers, strict=True)))

    def nearest_others(self, k: int) -> Nearest:
        """Return the k nearest rows of each reference row, other than itself."""
        distances, indices = self.nearest(self._X, k + 1)
        is_dropped = indices == np.arange(len(indices))[:, None]
        # Among more than k earlier copies, a row does not make its own list.
        is_dropped[:, -1] |= ~is_dropped.any(axis=1)
        return Nearest(distances[~is_dropped].reshape(-1, k), indices[~is_dropped].reshape(-1, k))

    def within(self, X: Any, radii: Array) -> Neighborhoods:
        """Return the rows no farther from each query than its radius."""
        answers, done = [], 0
        for batch in query_batches(self._space, X):
            collector = WithinCollector(radii[done : done + batch.shape[0]], self._space.n_rows)
            self._search(batch, collector)
            answers.append(collector.answer())
            done += batch.shape[0]
        if len(answers) == 1:
            return answers[0]
        distances, indices, starts = zip(*answers, strict=True)
        ends = np.concatenate([[0], *map(np.diff, starts)]).cumsum()
        return Neighborhoods(np.concatenate(distances), np.concatenate(indices), ends)

    def others_within(self, radii: Array) -> Neighborhoods:
        """Return the rows within each reference row's radius, other than itself."""
        distances, indices, starts = self.within(self._X, radii)
        is_other = indices != np.arange(len(radii)).repeat(np.diff(starts))
        dropped = np.flatnonzero(~is_other).searchsorted(starts)
        return Neighborhoods(distances[is_other], indices[is_other], starts - dropped)

    def _search(self, X: Any, collector: Collector) -> None:
        queries = self._space.prepare(X)
        if self._planner is None:
            select_from_blocks(self._space, queries, X.shape[0], collector)
        else:
            self._planner.search(queries, collector)
