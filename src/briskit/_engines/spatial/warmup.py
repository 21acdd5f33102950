"""Compiles the routes that only large inputs reach. Each ``warm_up`` function is one step."""

from typing import Any

import numpy as np
from scipy import sparse

from briskit._engines.spatial.index import NeighborIndex
from briskit._engines.spatial.pairwise import distance_matrix
from briskit._engines.spatial.planner import Planner
from briskit._engines.spatial.reducers import NearestCollector, WithinCollector
from briskit._engines.spatial.spaces import DenseSpace, make_space

_NORMS: list[tuple[str, dict[str, Any]]] = [
    ("manhattan", {}),
    ("chebyshev", {}),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 1.5}),
]
_NARROW, _WIDE = 3, 64


def warm_up_narrow_euclidean() -> None:
    """Compile the default metric for few columns."""
    _run_routes("euclidean", {}, _rows(_NARROW), radius=True)
    _run_routes("euclidean", {}, _rows(_NARROW, np.float32))


def warm_up_wide_euclidean() -> None:
    """Compile the default metric for many columns."""
    _run_routes("euclidean", {}, _rows(_WIDE), radius=True)
    _run_routes("euclidean", {}, _rows(_WIDE, np.float32))


def warm_up_angles() -> None:
    """Compile the formula behind cosine, adjusted cosine and Pearson."""
    for dtype in np.float64, np.float32:
        _run_routes("cosine", {}, _rows(_WIDE, dtype))


def warm_up_norms() -> None:
    """Compile the other Minkowski norms."""
    for metric, options in _NORMS:
        _run_routes(metric, options, _rows(_NARROW))
    _run_routes("manhattan", {}, _rows(_NARROW, np.float32))


def warm_up_blocks() -> None:
    """Compile whole rows of distances, dense and sparse."""
    dense = _rows(_WIDE)[:100]
    scattered = sparse.csr_array(dense * (dense > 0.95))
    for metric, options in [("euclidean", {}), ("jaccard", {}), ("cosine", {}), *_NORMS]:
        for X in dense, dense.astype(np.float32), dense[:, :_NARROW], scattered:
            distance_matrix(make_space(X, metric, options), X, np.float64, is_reference=True)
    index = NeighborIndex(scattered, "euclidean", {}, "auto")
    index.nearest(scattered, 90)
    index.others_within(np.ones(100))


def _rows(n_columns: int, dtype: Any = np.float64) -> Any:
    return np.random.default_rng(0).random((200_000 // n_columns, n_columns), dtype)


def _run_routes(metric: str, options: dict[str, Any], X: Any, *, radius: bool = False) -> None:
    space = make_space(X, metric, options)
    assert isinstance(space, DenseSpace)
    queries = space.prepare(X[:600])
    for search in Planner(space, "auto").every_route():
        search(queries, NearestCollector(600, 1), 1e-9)
        if radius:
            search(queries, WithinCollector(np.zeros(600), len(X)), 1e-9)
