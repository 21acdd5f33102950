"""BIRCH."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import check_features
from briskit._contract.notices import warn
from briskit._contract.params import BOOLEAN, NONE, Rule, instance_of, integer, real
from briskit._engines.birch import tree as trees
from briskit._engines.birch.insertion import insert_rows
from briskit._engines.spatial.metrics import as_dense
from briskit._engines.svm.space import middle_row
from briskit._runtime.arrays import Array
from briskit.cluster._agglomerative import AgglomerativeClustering
from briskit.cluster._assignment import checked_centres, label_rows
from briskit.cluster._birch_views import BirchNode
from briskit.cluster._centres import CSR, distances_to, mean_variance

_SAMPLED_ROWS = 15


class Birch(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, Estimator):
    """Sum up the rows in one pass as many small subclusters, and then cluster those.

    The result depends on the order of the rows.

    Parameters
    ----------
    threshold : float, default=0.5
        The largest radius of a subcluster: the root of its rows' mean squared distance from
        its centre.
    branching_factor : int, default=50
        The most subclusters in a node of the tree. The first ``partial_fit`` fixes it.
    n_clusters : int, clusterer or None, default=3
        How the subclusters are grouped: into this many by Ward's method, by a clone of this
        clusterer, or not at all.
    compute_labels : bool, default=True
        Whether a fit labels its rows.

    Attributes
    ----------
    subcluster_centers_ : ndarray of shape (n_subclusters, n_features)
        The centres of the subclusters, leaf by leaf.
    subcluster_labels_ : ndarray of shape (n_subclusters,)
        The cluster of each.
    labels_ : ndarray of shape (n_samples,)
        For each row of the last batch, the cluster of its nearest subcluster.
    root_ : node
        A read-only view of the tree, through ``subclusters_`` and their ``child_``.
    dummy_leaf_ : node
        An empty node, from which ``next_leaf_`` leads through the leaves.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.cluster import Birch
    >>> model = Birch(n_clusters=None).fit([[0], [1], [10], [10.5]])
    >>> model.subcluster_centers_.ravel(), model.labels_
    (array([ 0.5 , 10.25]), array([0, 0, 1, 1]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "threshold": real(0, ends="()"),
        "branching_factor": integer(2),
        "n_clusters": integer(1) | instance_of(ClusterMixin, "a clusterer") | NONE,
        "compute_labels": BOOLEAN,
    }

    def __init__(
        self,
        *,
        threshold: float = 0.5,
        branching_factor: int = 50,
        n_clusters: Any = 3,
        compute_labels: bool = True,
    ) -> None:
        self.threshold = threshold
        self.branching_factor = branching_factor
        self.n_clusters = n_clusters
        self.compute_labels = compute_labels

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build a new tree, and cluster its subclusters.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to cluster.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        return self._add_rows(X, is_first=True)

    def partial_fit(self, X: Any = None, y: Any = None) -> Self:
        """Add rows to the tree, and cluster its subclusters anew.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
            More rows. With None, only the subclusters are clustered, as ``n_clusters`` now says.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        if X is not None:
            return self._add_rows(X, is_first=not self.__sklearn_is_fitted__())
        self._check_fitted()
        self.subcluster_labels_ = self._group_subclusters()
        return self

    def predict(self, X: Any) -> Array:
        """Return, for each row of X, the cluster of its nearest subcluster."""
        self._check_fitted()
        return self._label(check_features(self, X, CSR, reset=False))

    def transform(self, X: Any) -> Array:
        """Return the distance from each row of X to each subcluster's centre."""
        self._check_fitted()
        X = check_features(self, X, CSR, reset=False)
        return distances_to(checked_centres(self.subcluster_centers_, X), X)

    @property
    def root_(self) -> BirchNode:
        """A read-only view of the tree's root."""
        return BirchNode(self._tree, int(self._tree.header[trees.ROOT]))

    @property
    def dummy_leaf_(self) -> BirchNode:
        """A read-only view of an empty node before the first leaf."""
        return BirchNode(self._tree, trees.NONE)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _tree(self) -> trees.FeatureTree:
        return trees.FeatureTree(**self._tree_arrays)

    @property
    def _n_features_out(self) -> int:
        return len(self.subcluster_centers_)

    def _add_rows(self, X: Any, *, is_first: bool) -> Self:
        X = check_features(self, X, CSR, reset=is_first)
        mean_variance(self, X)
        if is_first:
            origin = middle_row(as_dense(X[:: X.shape[0] // _SAMPLED_ROWS + 1]))
            tree, dtype = trees.empty_tree(origin, self.branching_factor), X.dtype
        else:
            tree, dtype = self._tree, self.subcluster_centers_.dtype
        tree = insert_rows(tree, X, float(self.threshold))
        centres = trees.means_of(tree, trees.entries_of(tree, trees.leaves_of(tree)))
        self._tree_arrays: dict[str, Array] = tree._asdict()
        self.subcluster_centers_: Array = centres.astype(dtype, copy=False)
        self.subcluster_labels_ = self._group_subclusters()
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_ = self._label(X)
        return self

    def _group_subclusters(self) -> Array:
        centres, wanted = self.subcluster_centers_, self.n_clusters
        if isinstance(wanted, ClusterMixin):
            return np.asarray(clone(wanted).fit_predict(centres))
        if wanted is not None and len(centres) >= max(wanted, 2):
            return AgglomerativeClustering(wanted).fit(centres).labels_
        if wanted is not None and len(centres) < wanted:
            warn(
                f"There are only {len(centres)} subclusters, fewer than n_clusters={wanted}. "
                "Lower threshold.",
                ConvergenceWarning,
            )
        return np.arange(len(centres))

    def _label(self, X: Any) -> Array:
        return self.subcluster_labels_[label_rows(X, self.subcluster_centers_)]

    def _restore(self) -> None:
        tree, centres = self._tree, self.subcluster_centers_
        is_whole = centres.shape == (len(self.subcluster_labels_), self.n_features_in_)
        self._check_loaded(is_whole and bool(np.isfinite(centres).all()), "it lacks centres")
        is_sound = trees.is_sound(tree) and len(tree.origin) == self.n_features_in_
        self._check_loaded(is_sound, "its tree is broken")
