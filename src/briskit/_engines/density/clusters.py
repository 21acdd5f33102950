"""The choice of route, and the numbering of clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from briskit._engines.density.graph import link_by_edges
from briskit._engines.density.leaves import link_by_leaves
from briskit._engines.density.streams import link_by_streams
from briskit._engines.spatial.index import NeighborIndex
from briskit._engines.spatial.spaces import DenseSpace
from briskit._primitives.distances import Minkowski
from briskit._runtime.arrays import Array, frozen

_MOST_TREE_COLUMNS = 10
_SAFE_TOTALS = 2.0**-800, 2.0**800


def find_dense_clusters(
    X: Any,
    metric: Any,
    options: Mapping[str, Any],
    algorithm: str,
    radius: float,
    weights: Array,
    enough: float,
) -> tuple[Array, Array]:
    """Return each row's cluster, or -1, and whether it is a core."""
    if metric == "euclidean" and _SAFE_TOTALS[0] < radius * radius < _SAFE_TOTALS[1]:
        # Squares are compared, so that every route rounds a pair on the boundary alike.
        metric, radius = "sqeuclidean", radius * radius
    index, weights = NeighborIndex(X, metric, options, algorithm), frozen(weights)
    space, limit = index.space, np.nan
    if isinstance(space, DenseSpace) and isinstance(space.metric.formula, Minkowski):
        limit = space.metric.formula.total_at(radius)
    is_narrow = X.shape[1] <= _MOST_TREE_COLUMNS
    fits_leaves = _SAFE_TOTALS[0] < limit < _SAFE_TOTALS[1] and weights.min() > 0
    if metric == "precomputed" and not isinstance(X, np.ndarray):
        leaders, is_core = link_by_edges(X, radius, weights, float(enough))
    elif fits_leaves and is_narrow and algorithm != "brute":
        assert isinstance(space, DenseSpace)
        norm, points = space.metric.formula.embedding(), space.rows.values
        leaders, is_core = link_by_leaves(norm, points, limit, weights, enough)
    else:
        leaders, is_core = link_by_streams(index, X, radius, weights, enough)
    numbers = np.full(len(leaders) + 1, -1)
    firsts = np.flatnonzero(leaders == np.arange(len(leaders)))
    numbers[firsts] = np.arange(len(firsts))
    return numbers[leaders], is_core
