"""Neighbour queries without targets."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from briskit._contract.params import NONE, InvalidParameterError, Rule, check_parameters, real
from briskit._engines.spatial.reducers import Neighborhoods, sort_by_distance
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads
from briskit.neighbors._base import MODE, _Neighbors


class NearestNeighbors(_Neighbors):
    """Find the training rows that are nearest to a query, or within a radius of it.

    Answers are exact, and the same for every ``algorithm``. The model refers to the array that
    it was fitted on, so pass a copy if you will change that array.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many neighbours :meth:`kneighbors` finds.
    radius : float, default=1.0
        How far :meth:`radius_neighbors` reaches.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        The route to the answer; "auto" tries them on a sample and takes the fastest. Beyond 8
        columns, a tree that is asked for is used only if it wins that trial. Sparse rows, and
        metrics that no tree can bound, always go by brute force.
    leaf_size : int, default=30
        Has no effect: a leaf is sized to the processor's vectors.
    metric : str or callable, default="minkowski"
        Compiled: "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "seuclidean",
        "mahalanobis", "haversine", "cosine", "adjusted_cosine" (cosine after subtracting each
        column's training mean), "correlation" (one less Pearson's) and "jaccard". Also SciPy's
        other metrics, "nan_euclidean", a function of two rows, a ``DistanceMetric``, or
        "precomputed", for which X holds the distances to the training rows.
    p : float, default=2
        The power of the Minkowski metric, from above 0 to infinity.
    metric_params : dict, default=None
        The metric's options, such as the column weights ``w``.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric, with Minkowski's special cases under their own names.
    effective_metric_params_ : dict
        Its options.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.
    n_samples_fit_ : int
        The number of training rows.

    Examples
    --------
    >>> from briskit.neighbors import NearestNeighbors
    >>> index = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [9, 9]])
    >>> index.kneighbors([[3, 0]])
    (array([[3., 4.]]), array([[0, 1]]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_Neighbors._rules, "radius": real(0) | NONE}

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Take X as the rows to search among.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, or with "precomputed" the distances between them.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit_rows(X)
        return self

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows no farther from each query than the radius.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. None means the training rows, none of which is its own neighbour.
        radius : float or array-like of shape (n_queries,), default=None
            How far to reach, if not the estimator's own radius.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Order each query's neighbours by distance, instead of by index.

        Returns
        -------
        distances : ndarray of shape (n_queries,)
            An array of distances for each query. Only with ``return_distance``.
        indices : ndarray of shape (n_queries,)
            An array of positions among the training rows for each query.
        """
        distances, indices, starts = self._find_within(X, radius, sort_results)
        if return_distance:
            return _ragged(distances, starts), _ragged(indices, starts)
        return _ragged(indices, starts)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return the graph that joins each query to the training rows within the radius.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. None means the training rows, none of which is its own neighbour.
        radius : float or array-like of shape (n_queries,), default=None
            How far to reach, if not the estimator's own radius.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether an edge holds 1 or its length.
        sort_results : bool, default=False
            Store each row's edges by length, instead of by index.

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit_)
            The graph.
        """
        check_parameters("radius_neighbors_graph", MODE, locals())
        return self._graph(*self._find_within(X, radius, sort_results), mode)

    def _find_within(self, X: Any, radius: Any, by_distance: bool) -> Neighborhoods:
        self._check_fitted()
        with limit_threads(self.n_jobs):
            queries = self._rows if X is None else self._check_queries(X)
            radii = _check_radii(self.radius if radius is None else radius, queries.shape[0])
            found = (
                self._index.others_within(radii)
                if X is None
                else self._index.within(queries, radii)
            )
            if by_distance:
                sort_by_distance(found)
        return found


def _check_radii(radius: Any, n_queries: int) -> Array:
    radii = np.asarray(radius)
    if (
        radii.dtype.kind not in "fiu"
        or radii.shape not in ((), (n_queries,))
        or not radii.min() >= 0
    ):
        raise InvalidParameterError(
            f"NearestNeighbors cannot take radius={radius!r}: it must be a number of at least 0, "
            f"or one for each of the {n_queries} queries."
        )
    return np.full(n_queries, radii, np.float64)


def _ragged(values: Array, starts: Array) -> Array:
    runs = [values[start:stop] for start, stop in pairwise(starts.tolist())]
    return np.fromiter(runs, object, len(runs))
