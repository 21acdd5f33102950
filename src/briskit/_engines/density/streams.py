"""DBSCAN under any metric, from the stream of pairs that a radius query offers.

One pass nearly always suffices. A row is offered its neighbours in turn and keeps them until it
has enough to be a core. From then on it joins those that are known to be cores. Of two cores, the
one that sees the other last therefore either has kept it or joins it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskit._engines.spatial.index import NeighborIndex
from briskit._primitives.sets import find_root, flatten_sets, join_sets, replace_if
from briskit._runtime.arrays import Array, frozen
from briskit._runtime.compiler import kernel, kernel_type

_MOST_KEPT = 32


class _Rows(NamedTuple):
    weights: Array
    totals: Array
    is_core: Array
    parents: Array
    """For a core, its set. In the last pass, for another row, the lowest root within reach."""
    n_offered: Array
    kept: Array


_COUNT, _JOIN, _BORDER = range(3)


@kernel_type
class _LinkCores(NamedTuple):
    rows: _Rows
    queries: Array
    """The row that each query is."""
    radius: float
    enough: float
    stage: int

    def bound(self, query: int) -> float:
        return self.radius

    def most_wanted(self) -> int:
        return len(self.rows.parents)

    def wants(self, query: int, index: int) -> bool:
        rows, own = self.rows, self.queries[query]
        if self.stage == _BORDER:
            return rows.is_core[index] != 0 and rows.parents[index] < rows.parents[own]
        if not rows.is_core[own]:
            return index != own
        return rows.is_core[index] != 0 and (
            find_root(rows.parents, index) != find_root(rows.parents, own)
        )

    def offer(self, query: int, distance: float, index: int) -> None:
        if distance <= self.radius and self.wants(query, index):
            _take_neighbor(self, self.queries[query], index)


@kernel(inner=True)
def _take_neighbor(link: _LinkCores, own: int, other: int) -> None:
    rows = link.rows
    if link.stage == _BORDER:
        rows.parents[own] = rows.parents[other]
    elif rows.is_core[own]:
        join_sets(rows.parents, own, other)
    else:
        rows.kept[own, min(rows.n_offered[own], rows.kept.shape[1] - 1)] = other
        rows.n_offered[own] += 1
        rows.totals[own] += rows.weights[other]
        if rows.totals[own] >= link.enough:
            replace_if(rows.is_core, own, 0, 1)


class _LinkCollector:
    k = n_found = 0

    def __init__(self, link: _LinkCores) -> None:
        self._link = link

    def collect(self, block: slice, visit: Callable[[Any], int]) -> int:
        return visit(self._link._replace(queries=self._link.queries[block]))

    def subset(self, queries: slice | Array) -> "_LinkCollector":
        """Return a collector for a trial, which leaves no trace."""
        rows = self._link.rows
        scratch = _Rows(rows.weights, *(array.copy() for array in rows[1:]))
        picked = frozen(self._link.queries[queries])
        return _LinkCollector(self._link._replace(rows=scratch, queries=picked))


def link_by_streams(
    index: NeighborIndex, X: Any, radius: float, weights: Array, enough: float
) -> tuple[Array, Array]:
    """Return the first core of each row's cluster, or the number of rows, and the cores."""
    n_rows = len(weights)
    sure = float(enough) if weights.min() >= 0 else np.inf  # or else a total may fall again
    rows = _Rows(
        weights,
        np.where(weights == 0, -np.inf, weights),
        (weights >= sure).view(np.uint8),
        np.arange(n_rows),
        np.zeros(n_rows, np.int64),
        np.empty((n_rows, int(min(enough + 1, _MOST_KEPT))), np.int64),
    )

    def run(stage: int, queries: Array) -> None:
        def collector(batch: slice) -> _LinkCollector:
            own = frozen(queries[batch])
            return _LinkCollector(_LinkCores(rows, own, float(radius), sure, stage))

        if len(queries):
            index.search(X if len(queries) == n_rows else X[queries], collector)

    run(_COUNT, np.arange(n_rows))
    rows.is_core[:] = rows.totals >= enough
    is_core, kept_too_few = rows.is_core.view(bool), rows.n_offered > rows.kept.shape[1]
    _join_kept(rows)
    run(_JOIN, np.flatnonzero(is_core & kept_too_few))
    flatten_sets(rows.parents)
    _attach_kept(rows)
    run(_BORDER, np.flatnonzero(~is_core & kept_too_few))
    return rows.parents, is_core


@kernel
def _join_kept(rows: _Rows) -> None:
    for own in range(len(rows.parents)):
        for other in rows.kept[own][: rows.n_offered[own]]:
            if rows.is_core[own] and rows.is_core[other]:
                join_sets(rows.parents, own, other)


@kernel
def _attach_kept(rows: _Rows) -> None:
    for own in range(len(rows.parents)):
        if not rows.is_core[own]:
            rows.parents[own] = len(rows.parents)
            for other in rows.kept[own][: rows.n_offered[own]]:
                if rows.is_core[other]:
                    rows.parents[own] = min(rows.parents[own], rows.parents[other])
