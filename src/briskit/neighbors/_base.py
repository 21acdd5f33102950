"""What the neighbour estimators share: the index, and queries for the k nearest."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from briskit._contract.distances import (
    SEARCH_RULES,
    accepted_by,
    check_graph_format,
    check_precomputed,
    check_square_distances,
    resolve_metric,
    tag_metric,
)
from briskit._contract.estimator import Estimator
from briskit._contract.inputs import check_features, check_matrix, sparse_output
from briskit._contract.params import (
    NONE,
    Rule,
    check_parameters,
    integer,
    one_of,
)
from briskit._engines.spatial.index import NeighborIndex
from briskit._engines.spatial.reducers import Nearest
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads

MODE = {"mode": one_of("connectivity", "distance")}
_COUNT = {"n_neighbors": integer(1)}


class _Neighbors(Estimator):
    """An estimator that keeps its training rows, and finds the nearest of them."""

    n_neighbors: int | None
    algorithm: str
    metric: Any
    p: float | None
    metric_params: dict[str, Any] | None
    n_jobs: int | None
    _rows: Any

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_neighbors": integer(1) | NONE,
        **SEARCH_RULES,
    }
    _derived = ("_index",)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows of each query. Ties go to the lowest index.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. None means the training rows, none of which is its own neighbour.
        n_neighbors : int, default=None
            How many to find, if not the estimator's own number.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            In ascending order. Only with ``return_distance``.
        indices : ndarray of shape (n_queries, n_neighbors)
            The neighbours' positions among the training rows.
        """
        nearest, k = self._find_nearest(X, n_neighbors)
        distances, indices = (
            array if array.flags.writeable else array[:, :k].copy() for array in nearest
        )
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return the graph that joins each query to its nearest training rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. None means the training rows, none of which is its own neighbour.
        n_neighbors : int, default=None
            How many to join, if not the estimator's own number.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or its length.

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit_)
            Each row's edges are stored from the nearest on.
        """
        check_parameters("kneighbors_graph", MODE, locals())
        distances, indices = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(distances.ravel(), indices.ravel(), starts, mode)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tag_metric(tags, self.metric)

    def _fit_rows(self, X: Any) -> None:
        self._check_parameters()
        X = _rows_held_by(X)
        check_graph_format(X, self.metric)
        with limit_threads(self.n_jobs):
            rows = check_features(self, X, accepted_by(self.metric), reset=True)
            if self.metric == "precomputed":
                check_square_distances(rows)
            self.effective_metric_, self.effective_metric_params_ = self._resolve_metric()
            self._rows, self.n_samples_fit_ = rows, rows.shape[0]
            self._build_index()

    def _resolve_metric(self) -> tuple[Any, dict[str, Any]]:
        return resolve_metric(self.metric, self.p, self.metric_params)

    def _build_index(self) -> None:
        self._index = NeighborIndex(
            self._rows, self.effective_metric_, self.effective_metric_params_, self.algorithm
        )

    def _restore(self) -> None:
        self._rows = check_matrix(self._rows, accepted_by(self.effective_metric_))
        shape = self.n_samples_fit_, self.n_features_in_
        self._check_loaded(self._rows.shape == shape, "its training rows have another shape")
        if self.effective_metric_ == "precomputed":
            check_square_distances(self._rows)
        self._build_index()

    def _check_queries(self, X: Any) -> Any:
        check_graph_format(X, self.effective_metric_)
        queries = check_features(self, X, accepted_by(self.effective_metric_), reset=False)
        if self.effective_metric_ == "precomputed":
            check_precomputed(queries)
        return queries

    def _find_nearest(self, X: Any, n_neighbors: int | None = None) -> tuple[Nearest, int]:
        """Return at least k neighbours of each query, and k. Only shared lists are read-only."""
        self._check_fitted()
        k: Any = self.n_neighbors if n_neighbors is None else n_neighbors
        check_parameters(type(self).__name__, _COUNT, {"n_neighbors": k})
        k = int(k)
        with limit_threads(self.n_jobs):
            queries = self._rows if X is None else self._check_queries(X)
            self._check_enough_rows(queries, k, X is None)
            return (
                self._index.nearest_others(k) if X is None else self._index.nearest(queries, k)
            ), k

    def _check_enough_rows(self, queries: Any, k: int, excludes_self: bool) -> None:
        available = self.n_samples_fit_
        if self.effective_metric_ == "precomputed" and sparse.issparse(queries):
            available = int(np.diff(queries.indptr).min())
        if k > available - excludes_self:
            raise ValueError(
                f"n_neighbors={k} is too many: a query has only {available - excludes_self} "
                f"training rows to choose from (n_samples_fit = {self.n_samples_fit_}). Lower "
                "n_neighbors, or fit on more rows."
            )

    def _graph(self, distances: Array, indices: Array, starts: Array, mode: str) -> Any:
        if mode == "connectivity":
            distances.fill(1)
        shape = len(starts) - 1, self.n_samples_fit_
        return sparse_output(sparse.csr_array((distances, indices, starts), shape=shape))


def _rows_held_by(X: Any) -> Any:
    """Return the rows of a fitted neighbours estimator or a tree, and anything else as it is."""
    if isinstance(X, BaseEstimator):
        check_is_fitted(X)
        return X._rows if isinstance(X, _Neighbors) else getattr(X, "_fit_X", X)
    return np.asarray(X.data) if hasattr(X, "query_radius") else X
