"""Bottom-up hierarchical clustering."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from sklearn.utils.validation import check_memory

from briskit._contract.inputs import check_matrix
from briskit._contract.notices import warn
from briskit._contract.params import (
    ARRAY,
    BOOLEAN,
    CALLABLE,
    NONE,
    InvalidParameterError,
    Rule,
    instance_of,
    one_of,
)
from briskit._engines.hierarchy.agglomerative import merge_all
from briskit._engines.hierarchy.connected import connected_edges, merge_along
from briskit._engines.hierarchy.dendrogram import AVERAGE, COMPLETE, SINGLE, WARD, linkage_matrix
from briskit._engines.hierarchy.pairs import Pairs
from briskit._runtime.arrays import Array
from briskit.cluster._centres import CSR, mean_variance
from briskit.cluster._hierarchy import _Hierarchy

_LINKAGES = {"ward": WARD, "complete": COMPLETE, "average": AVERAGE, "single": SINGLE}
_MEMORY = Rule("a joblib.Memory", lambda value: hasattr(value, "cache"))


class AgglomerativeClustering(_Hierarchy):
    """Keep merging the two nearest clusters, starting from single rows.

    Ward and single linkage take linear memory beyond 4,096 rows, and so does any with a
    ``connectivity``. The others keep 8 bytes for each ordered pair of rows.

    Parameters
    ----------
    n_clusters : int or None, default=2
        The number of clusters. It must be None if ``distance_threshold`` is given.
    metric : str or callable, default="euclidean"
        Any metric of :class:`~briskit.neighbors.NearestNeighbors`. Ward's must be Euclidean.
    memory : str or joblib.Memory, default=None
        Where to keep trees, so that a fit with another ``n_clusters`` reuses one.
    connectivity : array-like, sparse matrix or callable, default=None
        A square matrix whose non-zero values join the rows that may merge, or a function from X to
        one. Separate components are joined by their closest rows, with a warning.
    compute_full_tree : bool or "auto", default="auto"
        With a connectivity, False ends ``children_`` and ``distances_`` at ``n_clusters``. So does
        "auto" if the clusters number at least 100 and a fiftieth of the rows.
    linkage : {"ward", "complete", "average", "single"}, default="ward"
        The distance between clusters: from the growth of the sum of squares, or the greatest, mean
        or least distance between their rows.
    distance_threshold : float, default=None
        Merge only clusters that are nearer than this.
    compute_distances : bool, default=False
        Has no effect: ``distances_`` is always set.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    n_clusters_ : int
        The number of clusters.
    children_ : ndarray of shape (n_samples - 1, 2)
        The two parts of node ``n_samples + i``, from the bottom up. Lower nodes are rows.
    distances_ : ndarray of shape (n_samples - 1,)
        The distance between those parts.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The whole tree, as ``scipy.cluster.hierarchy.dendrogram`` takes it.
    n_connected_components_ : int
        The number of components of the connectivity.
    n_leaves_ : int
        The number of rows.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.cluster import AgglomerativeClustering
    >>> model = AgglomerativeClustering(linkage="single").fit([[0], [1], [6], [10]])
    >>> model.labels_, model.distances_
    (array([1, 1, 0, 0]), array([1., 4., 5.]))
    """

    n_connected_components_: int

    _takes_negative_distances = True  # 1 - cosine_similarity(X) has some, by rounding
    _rules: ClassVar[Mapping[str, Rule]] = {
        **_Hierarchy._rules,
        "memory": NONE | instance_of(str, "a folder") | _MEMORY,
        "connectivity": NONE | ARRAY | CALLABLE,
        "compute_full_tree": BOOLEAN | one_of("auto"),
        "linkage": one_of(*_LINKAGES),
        "compute_distances": BOOLEAN,
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree, and cut it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows, or with "precomputed" the distances between them, which may be negative.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = self._check_rows(X)
        if self.linkage == "ward" and self.metric not in ("euclidean", "l2"):
            raise InvalidParameterError(
                f"linkage='ward' needs Euclidean distances, not metric={self.metric!r}. Choose "
                "another linkage."
            )
        if self.n_clusters is None and not self.compute_full_tree:
            raise InvalidParameterError(
                "distance_threshold needs compute_full_tree=True or 'auto'."
            )
        if self.linkage in ("ward", "single") and self.metric != "precomputed":
            mean_variance(self, X)
        build = _build_tree if self.memory is None else check_memory(self.memory).cache(_build_tree)
        tree, self.n_connected_components_ = build(X, self.metric, self.linkage, self._graph(X))
        if self.n_connected_components_ > 1:
            warn(
                f"The connectivity has {self.n_connected_components_} components, which are joined "
                "by their closest rows."
            )
        self._cut(tree)
        if self._stops_early():
            n_merges = len(X) - self.n_clusters_
            self.children_, self.distances_ = self.children_[:n_merges], self.distances_[:n_merges]
        return self

    def _graph(self, X: Array) -> Any:
        if self.connectivity is None:
            return None
        given = self.connectivity(X) if callable(self.connectivity) else self.connectivity
        graph = check_matrix(given, CSR, "connectivity")
        if graph.shape != (len(X), len(X)):
            raise ValueError(
                f"connectivity has shape {graph.shape}; it needs a row and a column for each of "
                f"the {len(X)} rows of X."
            )
        return graph

    def _stops_early(self) -> bool:
        if self.connectivity is None or self.n_clusters is None:
            return False
        if self.compute_full_tree == "auto":
            return self.n_clusters >= max(100, self.n_leaves_ / 50)
        return not self.compute_full_tree


def _build_tree(X: Array, metric: Any, linkage: str, graph: Any) -> tuple[Array, int]:
    pairs = Pairs(X, metric)
    if graph is None:
        return linkage_matrix(merge_all(pairs, _LINKAGES[linkage]), len(X)), 1
    edges, n_components = connected_edges(pairs, graph)
    return linkage_matrix(merge_along(pairs, edges, _LINKAGES[linkage]), len(X)), n_components
