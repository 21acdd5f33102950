"""DBSCAN."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from briskit._contract.distances import (
    SEARCH_RULES,
    accepted_by,
    check_square_distances,
    resolve_metric,
    tag_metric,
)
from briskit._contract.estimator import Estimator
from briskit._contract.inputs import check_features, check_weights
from briskit._contract.params import Rule, integer, real
from briskit._engines.density.clusters import find_dense_clusters
from briskit._runtime.arrays import Array
from briskit._runtime.threads import limit_threads


class DBSCAN(ClusterMixin, Estimator):
    """Find regions of high density, of any shape, and leave the other rows as noise.

    A row with enough neighbours is a core, and cores that are neighbours share a cluster. Clusters
    are numbered by their first cores. Another row goes to the first cluster with a core among its
    neighbours. Memory is linear in the rows, whatever ``eps`` is.

    Parameters
    ----------
    eps : float, default=0.5
        The greatest distance between neighbours.
    min_samples : int, default=5
        The weight of neighbours, its own included, that makes a row a core.
    metric : str or callable, default="euclidean"
        Any symmetric metric of :class:`~briskit.neighbors.NearestNeighbors`.
    metric_params : dict, default=None
        The metric's options.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        The route to the neighbours. All give the same labels.
    leaf_size : int, default=30
        Has no effect: a leaf is sized to the processor's vectors.
    p : float, default=None
        The power of the Minkowski metric. None means 2.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
        The positions of the cores.
    components_ : {ndarray, sparse matrix} of shape (n_core_samples, n_features)
        A copy of the cores.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.cluster import DBSCAN
    >>> DBSCAN(eps=1, min_samples=2).fit_predict([[0], [1], [2], [5], [8], [9]])
    array([ 0,  0,  0, -1,  1,  1])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "eps": real(0, ends="(]"),
        "min_samples": integer(1),
        **SEARCH_RULES,
    }

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or with "precomputed" the distances between them.
        y : None
            Not used.
        sample_weight : array-like of shape (n_samples,), default=None
            How many rows each one counts for. A row of weight 0 is never a core, and a negative
            weight counts against its neighbours.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        with limit_threads(self.n_jobs):
            X = check_features(self, X, accepted_by(self.metric), reset=True)
            if self.metric == "precomputed":
                check_square_distances(X)
            weights = check_weights(sample_weight, X.shape[0], signed=True)
            self.labels_, is_core = find_dense_clusters(
                X,
                *resolve_metric(self.metric, self.p, self.metric_params),
                self.algorithm,
                float(self.eps),
                np.ones(X.shape[0]) if weights is None else weights,
                self.min_samples,
            )
        self._n_rows = X.shape[0]
        self.core_sample_indices_ = cores = np.flatnonzero(is_core)
        self.components_ = X.take(cores, axis=0) if isinstance(X, np.ndarray) else X[cores]
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit to X with its sample_weight, ignoring y, and return the labels."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def __sklearn_tags__(self) -> Any:
        return tag_metric(super().__sklearn_tags__(), self.metric)

    def _restore(self) -> None:
        self._check_loaded(len(self.labels_) == self._n_rows, "it lacks some labels")
