"""What the two hierarchies share: the tree's attributes, and the cut that gives the labels."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClusterMixin

from briskit._contract.distances import METRIC, check_square_distances
from briskit._contract.estimator import Estimator
from briskit._contract.inputs import Accept, check_features
from briskit._contract.params import NONE, InvalidParameterError, Rule, integer, real
from briskit._engines.hierarchy.dendrogram import cut_tree
from briskit._runtime.arrays import Array


class _Hierarchy(ClusterMixin, Estimator):
    """A clusterer that builds a whole tree, and cuts it."""

    n_clusters: int | None
    distance_threshold: float | None
    metric: Any

    _takes_negative_distances: ClassVar[bool] = False
    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_clusters": integer(1) | NONE,
        "distance_threshold": real(0, ends="[)") | NONE,
        "metric": METRIC,
    }

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit to X, ignoring y, and return the labels."""
        return self.fit(X).labels_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_given = self.metric == "precomputed"
        tags.input_tags.positive_only = is_given and not self._takes_negative_distances
        return tags

    def _check_rows(self, X: Any) -> Array:
        self._check_parameters()
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise InvalidParameterError(
                "Give exactly one of n_clusters and distance_threshold, and set the other to None."
            )
        X = check_features(self, X, Accept(), reset=True)
        if len(X) < max(self.n_clusters or 0, 2):
            raise ValueError(
                f"X has too few rows (n_samples={len(X)}): a hierarchy needs 2, and one for each "
                f"of n_clusters={self.n_clusters}."
            )
        if self.metric == "precomputed":
            is_signed = self._takes_negative_distances  # then only the shape matters
            check_square_distances(np.broadcast_to(0.0, X.shape) if is_signed else X)
        return X

    def _cut(self, linkage_matrix: Array) -> None:
        self.linkage_matrix_, self.n_leaves_ = linkage_matrix, len(linkage_matrix) + 1
        self.children_ = linkage_matrix[:, :2].astype(np.int64)
        self.distances_ = linkage_matrix[:, 2].copy()
        self.n_clusters_ = int(
            self.n_clusters or np.count_nonzero(self.distances_ >= self.distance_threshold) + 1
        )
        self.labels_ = cut_tree(self.children_, self.n_clusters_)

    def _restore(self) -> None:
        self._check_loaded(len(self.labels_) == self.n_leaves_, "it lacks some labels")
