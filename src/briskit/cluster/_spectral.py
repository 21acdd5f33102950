"""Spectral clustering."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from briskit._contract.estimator import Estimator
from briskit._contract.inputs import check_features
from briskit._contract.notices import warn
from briskit._contract.params import (
    CALLABLE,
    N_JOBS,
    NONE,
    VERBOSE,
    Rule,
    instance_of,
    integer,
    one_of,
    real,
)
from briskit._contract.randomness import RANDOM_STATE, draw_seed
from briskit._engines.copies import first_copies
from briskit._engines.graphs.embedding import embed_graph
from briskit._engines.graphs.rounding import round_by_pivots, round_by_turning
from briskit._runtime.arrays import Array
from briskit._runtime.blas import serial_blas
from briskit._runtime.progress import progress_bar
from briskit._runtime.threads import limit_threads
from briskit.cluster import _spectral_affinities as affinities
from briskit.cluster._centres import CSR
from briskit.cluster._kmeans import KMeans

_PRECOMPUTED = ("precomputed", "precomputed_nearest_neighbors")
_USUAL_ANGLE = 1e-6


class SpectralClustering(ClusterMixin, Estimator):
    """Cut a graph of affinities where it is thin, by clustering its leading eigenvectors.

    A kernel's affinities take memory quadratic in the rows; those of nearest neighbours, linear.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    eigen_solver : {"arpack", "lobpcg", "amg"}, default=None
        Has no effect: block Lanczos finds the eigenvectors, by the route that suits the graph.
    n_components : int, default=None
        The number of eigenvectors, if not ``n_clusters``. "discretize" and "cluster_qr" make one
        cluster for each.
    random_state : int, RandomState or None, default=None
        The seed of the eigenvectors' start and of the labelling.
    n_init : int, default=10
        The number of k-means starts.
    gamma : float, default=1.0
        The coefficient of the "rbf", "laplacian", "poly", "sigmoid" and "chi2" kernels.
    affinity : str or callable, default="rbf"
        A kernel: "rbf", "laplacian", "linear", "cosine", "poly" or "polynomial", "sigmoid", "chi2",
        "additive_chi2", or a function of two rows. Or "nearest_neighbors"; "precomputed", for
        which X holds the affinities; or "precomputed_nearest_neighbors", for which it holds
        distances. Affinities should not be negative.
    n_neighbors : int, default=10
        How many nearest rows each is joined to, counting itself.
    eigen_tol : float or "auto", default="auto"
        The angle by which the eigenvectors' span may be off. "auto" is 1e-6.
    assign_labels : {"kmeans", "discretize", "cluster_qr"}, default="kmeans"
        Label by k-means, by Yu and Shi's rotation, or by a pivoted QR, which needs no seed.
    degree : float, default=3
        The power of the "poly" kernel.
    coef0 : float, default=1
        The constant of the "poly" and "sigmoid" kernels.
    kernel_params : dict, default=None
        Keyword arguments for an ``affinity`` that is a function.
    n_jobs : int, default=None
        The most threads to use. None means every allowed core.
    verbose : bool, default=False
        Show a progress bar over the two stages: the affinities, and the cut.

    Attributes
    ----------
    affinity_matrix_ : {ndarray, sparse matrix} of shape (n_samples, n_samples)
        The affinities.
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    n_features_in_ : int
        The number of training columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they were all strings.

    Examples
    --------
    >>> from briskit.cluster import SpectralClustering
    >>> labels = SpectralClustering(2).fit_predict([[0], [1], [2], [3], [6], [7]])
    >>> labels == labels[0]
    array([ True,  True,  True,  True, False, False])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_clusters": integer(1),
        "eigen_solver": one_of("arpack", "lobpcg", "amg") | NONE,
        "n_components": integer(1) | NONE,
        "random_state": RANDOM_STATE,
        "n_init": integer(1),
        "gamma": real(0, ends="[)"),
        "affinity": one_of(*affinities.KERNELS, "nearest_neighbors", *_PRECOMPUTED) | CALLABLE,
        "n_neighbors": integer(1),
        "eigen_tol": real(0, ends="[)") | one_of("auto"),
        "assign_labels": one_of("kmeans", "discretize", "cluster_qr"),
        "degree": real(0, ends="[)"),
        "coef0": real(ends="()"),
        "kernel_params": instance_of(dict, "a dict") | NONE,
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int = 10,
        gamma: float = 1.0,
        affinity: Any = "rbf",
        n_neighbors: int = 10,
        eigen_tol: Any = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to cluster, or the square of their precomputed affinities or distances.
        y : None
            Not used.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        n_vectors, show = int(self.n_components or self.n_clusters), bool(self.verbose)
        with limit_threads(self.n_jobs), progress_bar(2, "stages", show=show) as advance:
            X = check_features(self, X, CSR, reset=True)
            if X.shape[0] < max(n_vectors, self.n_clusters, 2):
                raise ValueError(
                    f"X has too few rows (n_samples={X.shape[0]}): it needs two, and one for each "
                    f"of n_clusters={self.n_clusters} and n_components={self.n_components}."
                )
            self.affinity_matrix_, seed = self._affinities(X), draw_seed(self.random_state)
            advance(1)
            labels = self._label_copies(X)
            self.labels_ = (
                self._assign(self._embed(n_vectors, seed), seed) if labels is None else labels
            )
            advance(1)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit to X, ignoring y, and return the labels."""
        return self.fit(X).labels_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.affinity in _PRECOMPUTED
        return tags

    def _affinities(self, X: Any) -> Any:
        if self.affinity == "precomputed":
            return X
        if self.affinity in ("nearest_neighbors", "precomputed_nearest_neighbors"):
            metric = "precomputed" if self.affinity in _PRECOMPUTED else "euclidean"
            return affinities.neighbor_affinities(X, self.n_neighbors, metric)
        affinities.require_square_memory(X.shape[0])
        if callable(self.affinity):
            return affinities.called_affinities(X, self.affinity, self.kernel_params or {})
        return affinities.kernel_affinities(X, self.affinity, self.gamma, self.coef0, self.degree)

    def _label_copies(self, X: Any) -> Array | None:
        """Return a label for each distinct row if they are too few: a cut would part copies."""
        if self.affinity in _PRECOMPUTED:
            return None
        if not isinstance(X, np.ndarray):
            X = X @ np.random.default_rng(0).normal(size=(X.shape[1], 2))  # keeps rows distinct
        distinct, labels = np.unique(first_copies(X), return_inverse=True)
        if len(distinct) >= self.n_clusters:
            return None
        warn(
            f"X has only {len(distinct)} distinct rows, fewer than n_clusters={self.n_clusters}, "
            "so each is a cluster. Lower n_clusters.",
            ConvergenceWarning,
        )
        return labels

    def _embed(self, n_vectors: int, seed: int) -> Array:
        weights = self.affinity_matrix_
        if self.affinity == "precomputed":
            weights = affinities.as_weights(weights)
        angle = _USUAL_ANGLE if self.eigen_tol == "auto" else float(self.eigen_tol)
        embedding = embed_graph(weights, n_vectors, angle, seed)
        if embedding.n_parts > self.n_clusters:
            warn(
                f"The graph is not fully connected: it has {embedding.n_parts} parts, which "
                f"n_clusters={self.n_clusters} can only group arbitrarily. Lower gamma, raise "
                "n_neighbors, or scale X."
            )
        if not embedding.is_converged:
            message = "The eigenvectors did not converge. Raise eigen_tol, or lower gamma."
            warn(message, ConvergenceWarning)
        return embedding.coordinates

    def _assign(self, coordinates: Array, seed: int) -> Array:
        if self.assign_labels == "kmeans":
            model = KMeans(self.n_clusters, n_init=self.n_init, random_state=seed)
            return model.fit(coordinates).labels_
        with serial_blas:
            if self.assign_labels == "cluster_qr":
                return round_by_pivots(coordinates)
            return round_by_turning(coordinates, seed)

    def _restore(self) -> None:
        is_whole = self.affinity_matrix_.shape == (len(self.labels_),) * 2
        self._check_loaded(is_whole, "its labels do not match its affinities")
