"""Top-down hierarchical clustering."""

from typing import Any, Self

from briskit._engines.hierarchy.dendrogram import linkage_matrix
from briskit._engines.hierarchy.divisive import split_all
from briskit._engines.hierarchy.pairs import Pairs
from briskit.cluster._hierarchy import _Hierarchy


class DivisiveClustering(_Hierarchy):
    """Keep splitting the cluster of largest diameter around its two farthest members.

    Each row goes with the nearer of the two, and ties go to the lowest index. Memory is linear.

    Parameters
    ----------
    n_clusters : int or None, default=2
        The number of clusters. It must be None if ``distance_threshold`` is given.
    metric : str or callable, default="euclidean"
        Any metric of :class:`~briskit.neighbors.NearestNeighbors`.
    distance_threshold : float, default=None
        Split until every cluster's diameter is below this.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    n_clusters_ : int
        The number of clusters.
    children_ : ndarray of shape (n_samples - 1, 2)
        The two parts of node ``n_samples + i``, from the bottom up. Lower nodes are rows.
    distances_ : ndarray of shape (n_samples - 1,)
        The diameter of each of those nodes.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The whole tree, as ``scipy.cluster.hierarchy.dendrogram`` takes it.
    n_leaves_ : int
        The number of rows.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.cluster import DivisiveClustering
    >>> model = DivisiveClustering().fit([[0], [1], [6], [10]])
    >>> model.labels_, model.distances_
    (array([1, 1, 0, 0]), array([ 1.,  4., 10.]))
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        distance_threshold: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.distance_threshold = distance_threshold

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree, and cut it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, or with "precomputed" the distances between them.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = self._check_rows(X)
        self._cut(linkage_matrix(split_all(Pairs(X, self.metric)), len(X)))
        return self
